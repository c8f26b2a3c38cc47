#!/bin/bash
# Reports by symbol, with source lines and with inlined stacks beside perf: on real programs, on the
# largest binary at hand, and on a small and a large optimised C++ program with debug data.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

need perf
: "${BENCH_PATIENCE:=10}"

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

# patiently MEASURE SERIES TARGET PERF_COMMAND...: a row whose peer may never finish.
patiently() {
	if measure "$2.peer" timeout "$BENCH_PATIENCE" "${@:4}" 2>/dev/null; then
		row "$1" "$(median "$2")" "$(median "$2.peer")" s "$3"
	elif [ $? = 124 ]; then
		row "$1" "$(median "$2")" - s "$3"
		note "perf had not finished that after $BENCH_PATIENCE s"
	else
		row "$1" "$(median "$2")" - s "$3"
		note "perf failed at that: $(head -n 1 "$2.peer.err")"
	fi
}

# stacks SERIES MEASURE TARGET
stacks() {
	local run
	for ((run = 0; run < BENCH_PAIRS; run++)); do
		measure "$1.graph" opreport -c --session-dir="$SESSION"
		measure "$1.inlined" opreport --tree --inline --threshold=0 --session-dir="$SESSION"
	done
	row "$2: call graph" "$(median "$1.graph")" - s
	patiently "$2: every inlined stack" "$1.inlined" "$3" \
		perf --buildid-dir "$PERF_DATA.debug" script --inline -i "$PERF_DATA"
}

recording flat
compare real "real programs" "ratio<=0.038" "ratio<=0.027"
patiently "real programs: with lines" real.lines "<=0.3" "${perf_report[@]}" --sort dso,sym,srcline
recording stacks
stacks real "real programs" "<=1"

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

# The standard library's templates, inlined many levels deep.
need g++
g++ -O2 -g -o templates "$SOURCE/tests/workloads/templates.cc"
templates() {
	in_cgroup ./templates "$((BENCH_SECONDS / 3))" >/dev/null
}
SESSION=$WORK/templates.session PERF_DATA=$WORK/templates.data
set_recording_options stacks
record_ours shared "$SESSION" templates "${OUR_OPTIONS[@]}"
record_perf shared "$PERF_DATA" templates "${PERF_OPTIONS[@]}"
stacks templates "C++ with -O2 -g" "<=1"
row "C++ with -O2 -g: sample files" "$(calc "$(bytes "$SESSION/samples") / 1e6")" \
	"$(calc "$(bytes "$PERF_DATA") / 1e6")" MB

# HotSpot is over a million lines of C++. Here its optimising compiler does nearly all the work.
need java readelf
libjvm=$(dirname "$(realpath "$(command -v java)")")/../lib/server/libjvm.so
id=$(readelf -n "$libjvm" | sed -n 's/.*Build ID: //p')
[ -e "/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug" ] ||
	skip "the JDK's debug package is not installed; run build-aux/install-deps bench"
hotspot() {
	in_cgroup timeout "$((BENCH_SECONDS * 2 / 3))" java -Xcomp -XX:-TieredCompilation \
		"$SOURCE/tests/workloads/Hot.java" >/dev/null || [ $? = 124 ]
}
SESSION=$WORK/hotspot.session PERF_DATA=$WORK/hotspot.data
record_ours shared "$SESSION" hotspot "${OUR_OPTIONS[@]}"
record_perf shared "$PERF_DATA" hotspot "${PERF_OPTIONS[@]}"
stacks hotspot HotSpot ''
row "HotSpot: every inlined stack, memory" "$(median hotspot.inlined memory)" - MB
row "HotSpot: sample files" "$(calc "$(bytes "$SESSION/samples") / 1e6")" \
	"$(calc "$(bytes "$PERF_DATA") / 1e6")" MB
