# What the tests of where samples land have in common.
# shellcheck shell=bash

# Ends the daemon, and leaves opreport's rows in images.csv and symbols.csv. Sets TOTAL.
stop_and_report() {
	daemon_stop
	opreport --session-dir="$SESSION" --format=csv >images.csv
	opreport --session-dir="$SESSION" --format=csv -l >symbols.csv
	head -n 25 images.csv symbols.csv
	opreport --session-dir="$SESSION" --stats
	TOTAL=$(samples <images.csv)
}

is_stopped() {
	grep -qs '^State:.T' "/proc/$1"/task/*/status
}

# before_daemon COMMAND...: starts a workload that stops itself, then the daemon, and lets it finish.
before_daemon() {
	need_cgroup
	background "$@"
	wait_until is_stopped "$BACKGROUND_PID"
	daemon_start >&2
	kill -CONT "$BACKGROUND_PID"
	wait "$BACKGROUND_PID"
}

user_samples() {
	echo $((TOTAL - $(samples 'image=*kallsyms' <images.csv)))
}

assert_little_unknown() {
	assert_that "$(unknown_samples --session-dir="$SESSION") <= 0.001 * $TOTAL"
	assert_that "$(samples 'image=[unknown]' <images.csv) <= 0.01 * $TOTAL"
}

# assert_matches_clock SAMPLES NANOSECONDS...: each part's share of the parts' samples is within 2
# points of its share of their time, and the parts have nearly all the samples of user space.
assert_matches_clock() {
	local parts=("$@") i all_samples=0 all_ns=0
	for ((i = 0; i < $#; i += 2)); do
		all_samples=$((all_samples + parts[i])) all_ns=$((all_ns + parts[i + 1]))
	done
	assert_that "$all_samples >= 500 && $all_samples >= 0.97 * $(user_samples)"
	for ((i = 0; i < $#; i += 2)); do
		assert_within 2 "100 * ${parts[i]} / $all_samples" "100 * ${parts[i + 1]} / $all_ns"
	done
}

# assert_all_in_hot PROGRAM PERCENT: that much of user space is hot(), of and in that program.
assert_all_in_hot() {
	local hot
	hot=$(samples "application=*$1" "image=*$1" symbol=hot <symbols.csv)
	assert_that "$hot >= 200 && 100 * $hot >= $2 * $(user_samples)"
	assert_little_unknown
}
