#!/bin/bash
# Reports by symbol and with source lines beside perf report: on real programs, and on the largest
# binary at hand.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

need perf
: "${BENCH_PATIENCE:=20}"

# Drops a session's own files from the page cache, as on the morning after.
forget() {
	find "$1" -type f -exec dd if={} iflag=nocache count=0 status=none \;
}

ours() {
	forget "$SESSION"
	measure "$name.first" opreport -l --session-dir="$SESSION"
	measure "$name.again" opreport -l --session-dir="$SESSION"
	measure "$name.lines" opreport -d -g --inline --session-dir="$SESSION"
}

perf_report=(perf --buildid-dir "" report --stdio -i "")
peer() {
	measure "$name.peer" "${perf_report[@]}" --sort dso,sym
}

compare() {
	name=$1
	perf_report[2]=$PERF_DATA.debug perf_report[6]=$PERF_DATA
	pairs ours peer
	row "$2: by symbol, first" "$(median "$name.first")" "$(median "$name.peer")" s "${3:-}"
	row "$2: by symbol, again" "$(median "$name.again")" "$(median "$name.peer")" s "${4:-}"
	row "$2: by symbol, peak memory" "$(median "$name.again" memory)" \
		"$(median "$name.peer" memory)" MB
	row "$2: kept symbols" "$(calc "$(bytes "$SESSION/symbols") / 1e6")" \
		"$(calc "$(bytes "$PERF_DATA.debug") / 1e6")" MB
}

recording flat
compare real "real programs" "ratio<=0.333" "ratio<=0.1"
if measure peer.lines timeout "$BENCH_PATIENCE" "${perf_report[@]}" --sort dso,sym,srcline 2>/dev/null; then
	row "real programs: with lines" "$(median real.lines)" "$(median peer.lines)" s "<=0.3"
else
	row "real programs: with lines" "$(median real.lines)" - s "<=0.3"
	note "perf report with lines had not finished after $BENCH_PATIENCE s"
fi

# Node.js is one file with over 100,000 symbols.
need node
large_binary() {
	in_cgroup node -e 'for (const end = Date.now() + 1000 * process.argv[1]; Date.now() < end;)
		new Function("return " + JSON.stringify([Object.keys(process).sort(), Math.random()]))()
		' "$((BENCH_SECONDS / 3))"
}
SESSION=$WORK/large.session PERF_DATA=$WORK/large.data
set_recording_options flat
record_ours shared "$SESSION" large_binary "${OUR_OPTIONS[@]}"
record_perf shared "$PERF_DATA" large_binary
compare large "Node.js alone"
row "Node.js alone: with lines" "$(median large.lines)" - s "<=0.3"
