#!/bin/bash
# opimport's rate and memory on generated flat recordings, beside perf report on the same files.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
need perf
workload mkperf mkperf -lzstd

ours() {
	rm -rf session
	measure "ours-$millions" opimport --session-dir=session perf.data
}

peer() { measure "peer-$millions" perf report -i perf.data --stdio --sort dso; }
rate() { calc "$millions / $(median "$1-$millions")"; }

# Both are long enough to fill the tables once, so any difference in memory is growth.
largest=12
if [ -n "${BENCH_QUICK:-}" ]; then largest=6; fi
for millions in 3 $largest; do
	./mkperf $((millions * 1000)) >perf.data
	pairs ours peer
	row "opimport of $millions million samples" "$(rate ours)" "$(rate peer)" "million/s" ">=1"
	row "its peak memory" "$(median "ours-$millions" memory)" "$(median "peer-$millions" memory)" MB
done
row "opimport's memory, the longer file over the shorter" \
	"$(calc "$(median "ours-$largest" memory) / $(median ours-3 memory)")" - times "<=1.25"
