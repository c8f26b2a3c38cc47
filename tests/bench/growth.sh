#!/bin/bash
# How the CPU time of reports grows with ten times the samples, images, symbols and days. The peer's
# column holds the smaller session's figure. growth.c says what the sessions are like.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

# session NAME SAMPLES IMAGES SYMBOLS_AN_IMAGE DAYS
session() {
	local run
	"$BUILD/tests/bench/growth" "$@"
	for ((run = 0; run < BENCH_PAIRS; run++)); do
		measure "$1.symbol" opreport -l --session-dir="$1"
		measure "$1.tree" opreport --tree --session-dir="$1"
	done
	[ "$(awk '/^[0-9]+ / { sum += $1 } END { print sum }' "$1.symbol.out")" = $(($2 * $5)) ] || {
		echo "bench: the report of $1 lacks samples" >&2
		exit 1
	}
}

grow() {
	local kind
	session "$@"
	for kind in symbol tree; do
		row "ten times the $1: by $kind, CPU" "$(median "$1.$kind" cpu)" \
			"$(median "${base:-base}.$kind" cpu)" s "ratio<=10"
	done
}

make -s -C "$BUILD" tests/bench/growth >&2
session base 100000 20 2000 1
grow samples 1000000 20 2000 1
grow images 100000 200 2000 1
grow symbols 100000 20 20000 1
grow days 100000 20 2000 10

# A machine that builds software meets this many programs in a month.
session few 40000 2000 20 1
base=few grow programs 400000 20000 20 1

# code_growth WHAT COMMAND...: for a tool that seeks the code of each program.
code_growth() {
	local size
	for size in few programs; do
		rm -rf archive
		measure "$size.$2" "${@:2}" --session-dir=$size
	done
	row "ten times the programs: $1, CPU" "$(median "programs.$2" cpu)" "$(median "few.$2" cpu)" s \
		"ratio<=10"
}

code_growth "XML with details" opreport --xml --details
code_growth "an archive" oparchive -o archive
