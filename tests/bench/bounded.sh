#!/bin/bash
# The daemon's memory and descriptors stay flat under loads that make it keep state. Each load runs
# for two like halves; the peer of the figure after the second is the figure after the first.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
need_cgroup
workload pressure pressure

half() {
	local end=$((SECONDS + BENCH_SECONDS))
	while [ $SECONDS -lt $end ]; do in_cgroup ./pressure "$mode" "$count"; done
	opcontrol --dump
	keep "$mode.$1.memory" "$(daemon_memory)"
	# Without the first of each file, since mapped files are held for a while, up to a limit.
	keep "$mode.$1.descriptors" "$(find -L "${DAEMON[@]/%//fd}" -mindepth 1 -maxdepth 1 -printf '%y %D:%i\n' |
		awk '$1 != "f" || seen[$2]++' | wc -l)"
}

both_halves() {
	# shellcheck disable=SC2119
	find_daemon
	half first
	half second
}

# bounded TITLE MODE COUNT
bounded() {
	mode=$2 count=$3
	record_ours "$mode" "$WORK/session" both_halves
	row "$1: peak resident" "$(median "$mode.second.memory")" "$(median "$mode.first.memory")" \
		MB 'ratio<=1.1'
	row "$1: descriptors" "$(median "$mode.second.descriptors")" \
		"$(median "$mode.first.descriptors")" '' 'ratio<=1.1'
	row "$1: [unknown]" "$(opreport --session-dir="$WORK/session" --format=csv |
		awk -f "$SOURCE/tests/csv-sum.awk" percent 'image=[unknown]')" - % '<=0.1'
}

note "the peer is the daemon itself, halfway through"
bounded "1,000 execs a second" execs $((BENCH_SECONDS * 1000))
bounded "10,000 threads" threads 10000
bounded "60,000 mappings" mappings 60000
bounded "churned JIT regions" churn 30000
