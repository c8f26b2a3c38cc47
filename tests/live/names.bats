# Real samples keep their names when the files that they came from change or go away.
# shellcheck disable=SC2016

load ../lib
load ../symbols

# A version manager's shim needs the real HOME.
setup_file() {
	PYTHON=$(python3 -c 'import sys; print(sys.executable)' || true)
	export PYTHON
}

# report [OPTION...]: by symbol, into report.csv; its warnings go to `warnings`.
report() {
	opreport --session-dir="$SESSION" -l --format=csv "$@" >report.csv 2>warnings
}

profile() {
	operf --session-dir="$SESSION" --events=cpu-clock:500000 "$@"
}

# assert_share LEAST COLUMN=PATTERN...
assert_share() {
	assert_that "$(share "${@:2}" <report.csv) >= $1" || { head report.csv warnings; return 1; }
}

@test "programs and libraries from every linker have the same names and lines" {
	need ld.lld mold
	for flags in "-fuse-ld=bfd -no-pie" "-fuse-ld=lld -pie" "-fuse-ld=mold -pie"; do
		workload named libnamed.so -DLIBRARY -shared -fPIC "${flags% *}"
		# shellcheck disable=SC2086
		workload named app -DWITH_LIBRARY $flags "$PWD/libnamed.so"
		profile sh -c './app hot; ./app library; ./app stub'
		report
		assert_share 20 'image=*/app' symbol=hot
		assert_share 20 'image=*/libnamed.so' symbol=library_loop
		assert_share 20 'symbol=*empty*'
		assert_that "$(share symbol=_init <report.csv) < 1"
		report --details --debug-info --inline
		assert_share 20 symbol=mix 'file=*/named.c' "line=$(line_of 'the hot line')"
	done
}

@test "a program that was upgraded and then deleted has each build's names" {
	workload named app -DHOT=hot_old
	workload named next -DHOT=hot_new -Wl,--build-id=none
	profile sh -c './app hot 200 && mv next app && ./app hot 200'
	rm app
	mv "$SESSION" moved && SESSION=moved
	report
	assert_share 40 "image=$PWD/app" symbol=hot_old
	assert_share 40 "image=$PWD/app" symbol=hot_new
	run -1 grep -F "$PWD/app" warnings
}

# hot_old and hot_new, which differ only in a function's name. They run for $1 ms of CPU, or 100.
renamed_programs() {
	for name in hot_old hot_new; do
		echo "#include <stdlib.h>
			#include <time.h>
			void $name(void) { for (volatile long i = 0; i < 1e6; i++); }
			int main(int argc, char **argv) {
				while (clock() < (argc > 1 ? atol(argv[1]) : 100) * 1000) $name();
			}" >renamed.c
		cc -fuse-ld=bfd -Wl,--build-id renamed.c -o $name
	done
}

@test "a function that was only renamed, which keeps the build-id, has the name that it ran under" {
	renamed_programs
	cp hot_old app
	profile --keep=none ./app
	cp hot_new app
	report
	[ "$(samples 'symbol=hot_*' <report.csv)" = 0 ]
	profile ./hot_old
	profile ./hot_new
	report
	assert_share 80 symbol=hot_new
	profile --keep=binaries sh -c './app && sleep 2 && mv hot_old app && ./app'
	rm app hot_new
	report
	assert_share 15 "image=$PWD/app" symbol=hot_old
	assert_share 15 "image=$PWD/app" symbol=hot_new
	opannotate --session-dir="$SESSION" --assembly -i hot_old | grep -q '<hot_old>:'
}

@test "a run that a renamed build replaced before it was looked at takes none of that build's names" {
	renamed_programs
	cp hot_old app
	profile sh -c 'kill -STOP $PPID; ./app 150; mv hot_new app; sleep 0.1; ./app 50; kill -CONT $PPID'
	report
	assert_share 10 "image=$PWD/app" symbol=hot_new
	assert_share 45 "image=$PWD/app" "symbol=$PWD/app"
	opreport --session-dir="$SESSION" --stats | grep -q 'not identified when it was sampled'
}

@test "a renamed build and the one that it replaced keep their own names while both run" {
	need_root
	renamed_programs
	cp hot_old app
	profile sh -c 'start() { ./app $1 & until [ /proc/$!/exe -ef app ]; do
			sleep 0.01; done; sleep 0.1; }
		kill -STOP $PPID; start 1500; mv hot_new app; start 500; kill -CONT $PPID; wait'
	report
	assert_share 55 "image=$PWD/app" symbol=hot_old
	assert_share 15 "image=$PWD/app" symbol=hot_new
}

@test "kept files leave a small disk's room to the samples" {
	need_root
	unshare --mount true || skip "needs mount namespaces"
	workload named app
	head -c 480K /dev/zero >padding
	objcopy --add-section .padding=padding app
	mkdir disk
	run -0 unshare --mount sh -ec 'mount -t tmpfs -o size=600k,mode=755 tmpfs disk
		operf --session-dir=disk --keep=binaries ./app
		opreport --session-dir=disk -l --format=csv >report.csv
		df --output=avail -k disk | tail -n 1 >left'
	[[ $output == *"a copy of $PWD/app: the disk is nearly full"* ]]
	assert_that "$(cat left) > 200"
	assert_share 80 symbol=hot
}

@test "with nothing kept, a rebuilt program is not named from the new build" {
	workload named app
	profile --keep=none ./app
	report
	assert_share 80 symbol=hot
	workload named app -DHOT=impostor
	report
	assert_share 80 "symbol=$PWD/app"
	grep -q 'is not the build that was sampled' warnings
}

@test "kept binaries give lines once the program has gone" {
	workload named app
	profile --keep=binaries ./app
	rm app
	report --details --debug-info
	assert_share 50 symbol=hot "line=$(line_of 'the hot line')"
}

@test "a container's programs have their own names after it exits" {
	need_root
	unshare --mount --pid --fork true || skip "cannot make namespaces"
	mkdir root
	workload named server -DHOT=on_the_host
	workload named bound -DHOT=bound_over_it
	workload named inside -DHOT=from_its_debug_file -static
	profile unshare --mount --pid --fork --mount-proc sh -ec '
		mount --bind bound server; ./server hot 300
		mount -t tmpfs none root
		objcopy --only-keep-debug inside root/app.debug; strip inside -o root/app; rm inside
		chroot root /app hot 300'
	rm bound
	report
	assert_share 30 "image=$PWD/server" symbol=bound_over_it
	assert_share 30 'image=*/app' symbol=from_its_debug_file
}

@test "the vDSO is an image with names" {
	grep -qxE 'tsc|kvm-clock|arch_sys_counter|hyperv_clocksource_tsc_page' \
		/sys/devices/system/clocksource/*/current_clocksource || skip "this clock does not use the vDSO"
	workload named app
	profile ./app clock 200
	report
	assert_that "$(samples 'image=[vdso]' <report.csv) > 0"
	# Some kernels export only a jump to a local function, which then has its address for a name.
	assert_that "$(share 'image=[vdso]' 'symbol=*clock_gettime' <report.csv) + \
		$(share 'symbol=[vdso]+0x*' <report.csv) >= 0.9 * $(share 'image=[vdso]' <report.csv)"
}

# The counts by image and symbol, from each tool, of all that has a name in a symbol table.
counts_agree_with_perf() {
	perf report -i perf.data --stdio -n --no-demangle --sort dso,sym -t $'\t' 2>/dev/null |
		awk -F ' *\t *' '/^ *[0-9]/ { sub(/ +$/, ""); print $3, substr($4, 5), $2 }' >theirs.all
	report --merge=all --demangle=none --format=json
	jq -r '.[] | "\(.image | split("/")[-1]) \(.symbol) \(.samples)"' report.csv >ours.all
	for side in ours theirs; do
		sed 's/^\[kernel.kallsyms\]/kallsyms/' $side.all | awk 'NF == 3 && $1 !~ /^\[/ &&
			$2 !~ /^0x|^0+$|\+0x|^[\/[]|@plt$|^\.i?plt|^_init$|_text_start$/ { sum[$1 " " $2] += $3 }
			END { for (key in sum) print key, sum[key] }' | sort >$side
	done
	[ "$(wc -l <theirs)" -gt 100 ]
	diff <(grep -v '^kallsyms ' ours) <(grep -v '^kallsyms ' theirs)
	# Where perf shows the mark at a section's start, ours has a row more.
	[ -z "$(comm -13 ours theirs)" ]
}

@test "on real programs, counts equal perf's, and lines and inlined calls llvm-symbolizer's" {
	need perf llvm-symbolizer jq g++ sqlite3
	[ -n "$PYTHON" ] || skip "python3 is not installed"
	mkdir bin && ln -s "$PYTHON" bin/python3
	PATH=$PWD/bin:$PATH perf record -q -N -o perf.data -e cpu-clock -F 1000 -- \
		"$SOURCE/tests/workloads/real-programs" 0 || skip "perf cannot record here"
	opimport --session-dir="$SESSION" perf.data
	counts_agree_with_perf

	report --merge=all --details --debug-info --format=json
	jq -r '.[] | select(.line > 0 and .image != "/proc/kallsyms") | .image' report.csv | sort -u >images
	libc_has_debug_file || skip "the counts agree, but the C library's debug package is not installed"
	[ -s images ]
	while read -r image; do
		[ -f "$image" ] || continue
		jq -r --arg image "$image" '.[] | select(.image == $image) | .address' report.csv |
			sort -u >addresses
		agrees_with_llvm addresses "$image"
	done <images
}
