# opexport on sessions that are made from text. Each format is read by its real consumer.
load ../lib
load ../report
load ../export

two_events() {
	make_session <<-'EOF'
		event cycles count=1000
		app /src/demo/app tgid=7 tid=8 cpu=0
		30 main hot
		5x14000 main cold
		event cache-misses count=10
		7 main cold
	EOF
}

@test "folded stacks are in order, with the application first and a cut root marked" {
	demo_rows | make_session
	export_as folded >actual.txt
	diff -u - actual.txt <<-'EOF'
		app;[truncated];anon (tgid:77 range:0x40000000-0x400fffff) 40
		app;main;left;hot 300
		app;main;left;lib_spin 150
		app;main;lib_read;read_zero 60
		app;main;rec;rec;rec;hot 50
		app;main;right;hot 100
		tool;main;lib_read;read_zero 100
		tool;main;parse 200
	EOF
	export_as folded -o file.txt
	cmp actual.txt file.txt
}

@test "specifications, filters and demangling apply, and functions of one name are one frame" {
	demo_rows | make_session
	[ "$(export_as folded /src/demo/tool --ignore=parse)" = "tool;main;lib_read;read_zero 100" ]
	[ "$(export_as folded --focus=right)" = "app;main;right;hot 100" ]
	make_session old <<<$'app /a\n1 f'
	make_session <<<$'app /a\n2 main _ZN3geo4areaEd\n3 main twin\n4 main twin#2'
	[ "$(export_as folded)" = $'a;main;geo::area(double) 2\na;main;twin 7' ]
	export_as folded --demangle=none | grep -qx 'a;main;_ZN3geo4areaEd 2'
}

@test "a format of one event takes the first, and says how to choose" {
	two_events
	run -0 --separate-stderr export_as folded
	[ "$output" = $'app;main;cold 24\napp;main;hot 11' ]
	[[ $stderr == *"only cycles is written"*"event:cache-misses"* ]]
	[ "$(export_as folded event:cycles --weight=samples)" = $'app;main;cold 5\napp;main;hot 30' ]
	run -0 export_as folded event:cache-misses
	[ "$output" = "app;main;cold 7" ]
	[ "$(export_as folded event:cycles --weight=period)" = $'app;main;cold 70000\napp;main;hot 30000' ]
}

@test "where periods vary, the default has opreport's shares and its total" {
	make_session <<<$'event cycles frequency=99\n90x1000 main idle\n10x81000 main busy\n1x1 main rare'
	run -0 --separate-stderr export_as folded
	[ "$output" = $'app;main;busy 91\napp;main;idle 10' ]
	[[ $stderr == *"the periods of cycles vary"* ]]
	export_as callgrind | grep -qx '\(summary\|totals\): 101'
}

@test "pprof reads opreport's samples, with lines, mappings and labels" {
	need go jq
	demo_rows | make_session
	export_as pprof -o cpu.pb.gz
	gzip -t cpu.pb.gz
	diff <(own_in_opreport) <(own_in_pprof cpu.pb.gz)
	[ "$(own_in_pprof cpu.pb.gz -tagfocus=thread=worker)" = $'100 read_zero\n200 parse' ]
	pprof -raw cpu.pb.gz >raw.txt
	grep -q '^samples/count cpu/nanoseconds' raw.txt
	grep -q 'cgroup:\[/system.slice/app.service\]' raw.txt
	grep -qE '^1: .* /src/demo/app [0-9a-f]{32} \[FN\]\[FL\]\[LN\]' raw.txt
	grep -q ': 0x120c M=1 hot /src/demo/demo.c:181 s=180' raw.txt
	grep -qF '[truncated]' raw.txt
	export_as pprof | cmp - cpu.pb.gz
}

@test "pprof and callgrind hold every event" {
	need go callgrind_annotate
	two_events
	export_as pprof -o both.pb.gz
	pprof -raw both.pb.gz >raw.txt
	grep -qF 'cycles_samples/count cycles/count[dflt] cache_misses_samples/count cache_misses/count' raw.txt
	grep -qE '^ +30 +30000 +0 +0:' raw.txt
	grep -qE '^ +5 +70000 +7 +70:' raw.txt
	grep -qE 'cpu:\[0\] pid:\[7\] .*tid:\[8\]' raw.txt
	export_as callgrind --weight=samples -o both.out
	[ "$(own_in_callgrind both.out --show=cycles)" = $'30 hot\n5 cold' ]
	[ "$(own_in_callgrind both.out --show=cache_misses)" = '7 cold' ]
}

@test "callgrind_annotate reads opreport's own and inclusive samples, recursion counting once" {
	need callgrind_annotate jq
	{ demo_rows; echo "11 main ping pong ping pong hot"; } | make_session
	export_as callgrind -o callgrind.out
	diff <(own_in_opreport) <(own_in_callgrind callgrind.out)
	diff <(own_in_opreport --inclusive) <(own_in_callgrind callgrind.out --inclusive=yes)
	run -0 --separate-stderr callgrind_annotate --tree=both callgrind.out
	[ -z "$stderr" ]
	[[ $output == *"1,011 (100.0%)  PROGRAM TOTALS"* ]]
}

@test "an LLVM profile is of one binary that has lines" {
	demo_rows | make_session
	run -1 export_as llvm
	[[ $output == *"these samples are in 2 (/src/demo/app, /src/demo/tool)"* ]]
	[ "$(export_as llvm /src/demo/app)" = $'hot:450:0\n 0: 350\n 1: 100' ]
	export_as llvm lib-image:/lib/libw.so | grep -q '^lib_spin:150:'
	make_session old </dev/null
	workload three_to_one bare -g0
	make_session <<<"app $PWD/bare"$'\n5 three_parts'
	run -1 export_as llvm
	[[ $output == *"needs source lines"*"-gline-tables-only"* ]]
}

@test "no name breaks a format or reaches a terminal" {
	need go callgrind_annotate llvm-profdata
	hostile_rows | make_session
	export_as folded -o folded.txt
	[ "$(wc -l <folded.txt)" = 8 ]
	[ "$(grep -cE '^\\x23[^;]*;main;[^;]+ [0-9]+$' folded.txt)" = 8 ]
	grep -qF ';ends\x2012 16' folded.txt
	export_as pprof -o hostile.pb.gz
	pprof -raw hostile.pb.gz >pprof.txt
	own_in_pprof hostile.pb.gz >pprof.own
	export_as callgrind -o callgrind.txt
	run -0 --separate-stderr callgrind_annotate callgrind.txt
	[ -z "$stderr" ]
	own_in_callgrind callgrind.txt >callgrind.own
	grep -qxF "32 (7) <script>\"'&" callgrind.own
	export_as llvm -o llvm.txt
	llvm-profdata merge --sample --text llvm.txt | sed -nE 's/^[^ :]+:([0-9]+):[0-9]+$/\1/p' >llvm.own
	for file in *.own; do
		[ "$(cut -d ' ' -f 1 "$file" | sort -n | xargs)" = "1 2 4 8 16 32 64 128" ]
	done
	run -1 env LC_ALL=C grep -n '[^[:print:]]' ./*.txt
}

@test "a failed export leaves the old file alone, and no other" {
	demo_rows | make_session
	mkdir out
	echo old >out/file
	run -1 export_as llvm -o out/file
	run -1 export_as folded -o out/new image:/no/such
	limited() { trap '' XFSZ; ulimit -f 0; export_as "$@"; }
	run -1 limited pprof -o out/file
	[[ $output == *"cannot write"* ]]
	[ "$(ls -A out)" = file ]
	[ "$(cat out/file)" = old ]
	run -1 export_as callgrind -o /dev/full
}

@test "a missing format, a difference and binary output on a terminal are refused" {
	need script
	demo_rows | make_session
	run -1 opexport --session-dir="$SESSION"
	[[ $output == *"--format=folded, pprof, callgrind or llvm"* ]]
	run -1 export_as svg
	run -1 export_as folded '{' '}' '{' '}'
	run -1 export_as llvm --weight=period
	run -1 script -qec "opexport --session-dir=session --format=pprof" /dev/null </dev/null
	[[ $output == *"the output is a terminal; use -o FILE"* ]]
}
