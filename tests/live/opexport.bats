# opexport on real samples of inlined C++, and what clang makes of them.
load ../lib
load ../export

for_profiling=(-O2 -gline-tables-only -fdebug-info-for-profiling)

setup() {
	scratch_setup
	need clang++ jq
	cp "$SOURCE/tests/workloads/branchy.cc" .
	clang++ "${for_profiling[@]}" -o branchy branchy.cc
	operf -g -F 4000 -d "$SESSION" ./branchy 40
}

@test "pprof and callgrind_annotate agree with opreport, with and without inlined frames" {
	need go callgrind_annotate
	export_as folded --inline | grep -qE ';main;Run::Run\(unsigned long\);common\(unsigned long\) [0-9]+$'
	export_as pprof -o cpu.pb.gz
	diff <(own_in_opreport --inline) <(own_in_pprof cpu.pb.gz)
	diff <(own_in_opreport) <(own_in_pprof cpu.pb.gz -noinlines)
	pprof -raw cpu.pb.gz | grep -qE "^1: .*/branchy $(readelf -n branchy | sed -n 's/.*Build ID: //p') "
	export_as callgrind -o plain.out
	export_as callgrind --inline -o inline.out
	diff <(own_in_opreport) <(own_in_callgrind plain.out)
	diff <(own_in_opreport --inline) <(own_in_callgrind inline.out)
	callgrind_annotate inline.out | grep -E '^ *[0-9,]+ \(.*sink = sink / '
}

@test "clang applies the weights of lines, inlined calls and discriminators" {
	need llvm-profdata
	export_as llvm -o branchy.prof ./branchy
	cat branchy.prof
	llvm-profdata merge --sample --text branchy.prof >merged.prof
	[ "$(awk -F : '/^[^ ]/ { sum += $2 } END { print sum }' merged.prof)" = \
		"$(opreport --session-dir="$SESSION" --format=csv | samples 'image=*branchy')" ]

	local call inner
	call=$(sed -nE 's/^ (3\.[0-9]+): _ZL6commonm:[0-9]+$/\1/p' branchy.prof)
	inner=$(sed -nE 's/^  2: ([0-9]+)$/\1/p' branchy.prof)
	[ -n "$call" ]
	grep -q '^_ZN3RunC2Em:' branchy.prof
	clang++ "${for_profiling[@]}" -fprofile-sample-use=branchy.prof -Rpass-analysis=sample-profile \
		-S -emit-llvm -o branchy.ll branchy.cc 2>remarks.txt
	cat remarks.txt
	grep -qF "Applied $inner samples from profile (offset: 2)" remarks.txt
	grep -qE 'Applied [0-9]+ samples from profile \(offset: 2\.[0-9]+\)' remarks.txt
	grep -q '"branch_weights"' branchy.ll
}
