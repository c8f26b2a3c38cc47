#!/bin/bash
# Short recordings in each form. Those by perf itself, where it is there, add its other records.
set -eu
maker=$(mktemp)
trap 'rm -f "$maker"' EXIT
cc -D_GNU_SOURCE -o "$maker" "$SOURCE/tests/workloads/mkperf.c" -lzstd
"$maker" --round-size=10 --hybrid --stacks --build-id=0123456789abcdef 2 >file
"$maker" --round-size=10 --pipe --stacks --build-id=0123456789abcdef 2 >pipe
"$maker" --round-size=10 --zstd=81 2 >packed
"$maker" --round-size=10 --zstd=83 --pipe 2 >packed-pipe
"$maker" --round-size=10 --stacks --deferred --leaked=8 2 >deferred
env -i PATH=/usr/bin:/bin perf record -q -N --no-bpf-event -e page-faults -c 15 --call-graph dwarf,256 -o - true >real ||
	rm -f real
