#!/usr/bin/env bats
# opannotate and oparchive on real samples.

load ../lib
load ../annotate

# Each sampled address, from annotated assembly and from a detailed report.
annotated_addresses() {
	sed -n 's/^ *[0-9]\+ \+[0-9.]\+ : *\([0-9a-f]\+\):\t.*/\1/p' | sort -u
}

reported_addresses() {
	sed -n 's/^  0*\([0-9a-f]\+\) .*/\1/p' | sort -u
}

@test "samples fall on the hot lines, and on whole instructions" {
	build_app -O2
	operf -d "$SESSION" ./app 200000000
	share=$(annotate -s -x | awk '/inlined \*\/$|loop \*\/$/ && $1 + 0 { sum += $2 } END { print sum }')
	assert_that "$share > 95"
	diff <(annotate -a -x | annotated_addresses) <(opreport --session-dir="$SESSION" -d -x | reported_addresses)
}

@test "an archive has the vDSO, the kernel's names and a binary that only the session kept" {
	cat >clock.c <<-'END'
		#include <time.h>
		int main(void)
		{
			struct timespec now;
			while (clock() < CLOCKS_PER_SEC / 3)
				for (int i = 0; i < 20; i++)
					clock_gettime(CLOCK_MONOTONIC, &now);
		}
	END
	cc -g -Wl,--build-id=none -o clock clock.c
	operf -d "$SESSION" --keep=binaries ./clock
	rm clock
	opreport --session-dir="$SESSION" -l >before
	oparchive --session-dir="$SESSION" -o kept
	rm -r "$SESSION"
	opreport archive:kept -l | diff -u before -
	[ -f 'kept/[vdso]' ]
	opannotate -a archive:kept 'lib-image:*vdso*,*/clock' >out
	grep -F '[vdso]:     file format' out
	run -1 grep 'no code' out
}

@test "code that a JIT announced, or that was only saved, is disassembled" {
	need node
	echo 'function hot(n) { let s = 0; for (let i = 0; i < n; i++) s = (s * 31 + i) | 0; return s; }
		for (let k = 0; k < 200; k++) hot(1e6);' >hot.js
	# Node.js writes its dump late, so what early flushes hold is named afterwards.
	operf -d "$SESSION" --flush-interval=0.1 node --perf-prof hot.js
	opreport --session-dir="$SESSION" -lw | awk '/ JS:.*hot / { print $1 }' | sort | uniq -d >twice
	[ ! -s twice ]
	annotate -sa -t 20 >out
	grep -E '^[0-9a-f]+ <.*hot.*>: ' out
	grep -F ':function hot(n)' out
	run -1 grep -E '^ *[0-9]+ .*(no code|\(bad\)|\.byte)' out
	operf -d "$SESSION" --keep-code node hot.js
	annotate -a -t 20 >out
	grep -E '^[0-9a-f]+ <anon ' out
	assert_that "$(grep -v 'no code' out | margin_sum) > 0.8 * $(margin_sum <out)"
}
