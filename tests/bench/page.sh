#!/bin/bash
# The report page for a million samples with stacks, and for a recording of real programs.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

need node "${OPLENS_CHROMIUM:-chromium}"
[ -d "$SOURCE/build-aux/js/node_modules/puppeteer-core" ] ||
	skip "puppeteer-core is not installed; run build-aux/install-deps npm"

# time_page SERIES TITLE
time_page() {
	local round drawn inverted
	for ((round = 0; round < BENCH_PAIRS; round++)); do
		measure "$1" opreport --session-dir="$SESSION" --format=html -o "$1.html"
		node "$SOURCE/tests/browser/draw-time.mjs" "$1.html" >seconds
		read -r drawn inverted <seconds
		keep "$1.drawn" "$drawn"
		keep "$1.inverted" "$inverted"
	done
	row "$2: page written" "$(median "$1")" - s "<=2"
	row "$2: page written, CPU" "$(median "$1" cpu)" - s
	row "$2: page size" "$(calc "$(bytes "$1.html") / 1e6")" - MB "<=10"
	row "$2: page drawn" "$(median "$1.drawn")" - s "<=1"
	row "$2: page inverted" "$(median "$1.inverted")" - s
}

# time_generated SERIES TITLE RARE
time_generated() {
	local shape
	SESSION=$WORK/$1
	shape=$(mkstacks "$SESSION" 1000000 20011 "$3")
	time_page "$1" "$2"
	note "generated over 20,000 functions: $shape"
}

time_generated million "a million samples" 4
if [ -z "${BENCH_QUICK:-}" ]; then
	time_generated scattered "a million, widely scattered" 10
fi

recording stacks
time_page real "real programs"
