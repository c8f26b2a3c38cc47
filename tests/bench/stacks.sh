#!/bin/bash
# Every report of stacks, on random ones 100 deep that share next to nothing: its time and memory for
# 200,000, and its growth from 20,000. Then a million ordinary stacks, and the refusal of too many.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

# repeat SERIES SESSION COMMAND...
repeat() {
	local run
	for ((run = 0; run < BENCH_PAIRS; run++)); do
		measure "$1" sh -c 'exec "$@" >/dev/null' sh "${@:3}" --session-dir="$2"
	done
}

# random SERIES COMMAND...
random() {
	repeat "$1.small" small "${@:2}"
	repeat "$1" large "${@:2}"
	row "${*:2}" "$(median "$1")" - s "<=2"
	row "${*:2}, memory" "$(median "$1" memory)" - MB "<=256"
	row "${*:2}, CPU beside a tenth of the stacks" "$(median "$1" cpu)" "$(median "$1.small" cpu)" s "ratio<=11"
}

# refusal SERIES MEASURE MESSAGE COMMAND...
refusal() {
	measure "$1" sh -c '! "$@"' sh "${@:4}"
	grep -q "$3" "$1.err"
	row "$2" "$(median "$1")" - s
	row "$2, memory" "$(median "$1" memory)" - MB
}

mkstacks small 20000 23 90 100 >/dev/null
shape=$(mkstacks large 200000 23 90 100)
note "$shape, in $(calc "int($(bytes large/samples) / 1e5) / 10") MB"
random graph opreport -c
random inclusive opreport -l --inclusive
random tree opreport --tree
random callers opreport --tree=callers
random page opreport --format=html
random svg opreport --format=svg
random folded opexport --format=folded
random pprof opexport --format=pprof
random callgrind opexport --format=callgrind
refusal rows "refusing a tree of every stack" 'million rows' opreport --tree --threshold=0 --session-dir=large
[ -z "${BENCH_QUICK:-}" ] || exit 0

# Its programs do not exist, so all is summed, and then there is nothing to show it beside.
mkstacks million 1000000 20011 4 >/dev/null
repeat annotate million sh -c '"$@" 2>&1 | grep -q step_0' sh opannotate --inclusive --assembly
row "opannotate --inclusive, a million stacks" "$(median annotate)" - s "<=2"
row "opannotate --inclusive, a million stacks, memory" "$(median annotate memory)" - MB "<=256"

mkstacks excess 120000 23 90 1000 >/dev/null
refusal frames "refusing 120 million frames" 'million distinct stack frames' opreport -c --session-dir=excess
