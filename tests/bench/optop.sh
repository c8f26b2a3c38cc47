#!/bin/bash
# The CPU that optop takes to name and show its samples each second, and all that it takes, once it
# has met the programs.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

need_cgroup

# The nanoseconds that optop's threads have run. With a name, only that thread's.
used() {
	local pid task
	for pid in "$top" $(pgrep -P "$top"); do
		for task in /proc/"$pid"/task/*; do
			if [ $# = 0 ] || [ "$(cat "$task/comm")" = "$1" ]; then cat "$task/schedstat"; fi
		done
	done | awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

# watch MEASURE LOAD: the load runs twice, and the second time counts.
watch() {
	local all view start
	optop --plain --cgroup="$CGROUP" >tables &
	top=$!
	at_exit "kill $top 2>/dev/null"
	BENCH_SECONDS=5 "$2"
	all=$(used) view=$(used oplens-view) start=$(date +%s%N)
	"$2"
	local elapsed=$(($(date +%s%N) - start))
	row "$1: optop's view, of one CPU" "$(calc "100 * ($(used oplens-view) - $view) / $elapsed")" - % "<=0.5"
	row "$1: all of optop, of one CPU" "$(calc "100 * ($(used) - $all) / $elapsed")" - %
	kill $top
	wait $top || true
	grep -q '%' tables
}

# Node.js is one file with over 100,000 symbols.
large_binary() {
	in_cgroup node -e 'for (const end = Date.now() + 1000 * process.argv[1]; Date.now() < end;)
		JSON.parse(JSON.stringify([Object.keys(process).sort(), Math.random()]))' "$BENCH_SECONDS"
}

need node pgrep
watch "Node.js alone" large_binary
watch "real programs" real_programs
