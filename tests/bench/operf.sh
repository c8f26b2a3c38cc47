#!/bin/bash
# How long operf takes to start its command, beside perf record.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
need perf

# start_time SERIES PROFILER...: milliseconds until the command reads the clock.
start_time() {
	local before after
	# The kernel switches its scheduler hooks off a second after the last event, and on slowly.
	sleep 1.2
	before=$(date +%s%N)
	after=$("${@:2}" date +%s%N 2>/dev/null)
	keep "$1" "$(calc "$((after - before)) / 1e6")"
}

ours() { start_time "ours-$kind" operf "${our_options[@]}"; }
peer() { start_time "peer-$kind" perf record -N -o perf.data -e cpu-clock -F 999 "${perf_options[@]}" --; }

for kind in flat stacks; do
	our_options=() perf_options=()
	if [ $kind = stacks ]; then our_options=(-g) perf_options=(--call-graph dwarf); fi
	pairs ours peer
	row "operf starts its command, $kind" "$(median "ours-$kind")" "$(median "peer-$kind")" ms "<=50"
done
