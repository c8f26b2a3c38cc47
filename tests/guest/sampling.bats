# All of the time, where that takes a PMU or a machine of our own.

load ../lib
load guest

# counter NAME FILE
counter() {
	awk -f "$SOURCE/tests/csv-sum.awk" value "counter=$1" <"$2"
}

# sampled_percent WHO PERIOD: of the cycles that ocount found.
sampled_percent() {
	echo "100 * $2 * $(counter stored "$1-stats.csv") / $(awk -F, '/^cycles/ { print $2 }' "$1-count.csv")"
}

@test "the cycles of short processes are sampled for root, and measured for a plain user" {
	scene short-tasks
	# A CPU's counter also has the end of each exit, and the kernel's work for the recorder.
	assert_within 25 "$(sampled_percent root 2000000)" 120
	[ "$(counter unsampled root-stats.csv)" = 0 ]
	assert_within 20 "$(sampled_percent user 500000)" 100
	assert_that "$(counter unsampled user-stats.csv) > 0"
}

@test "an idle CPU's softirqs are in the profile, and its idling is not" {
	scene idle-softirqs
	assert_that "$(samples 'application=[swapper]' <symbols.csv) > 0"
	assert_that "$(counter dropped.idle stats.csv) > 10"
	[ "$(samples 'symbol=default_idle*' <symbols.csv)" = 0 ]
	[ "$(samples 'symbol=*cpu_idle' <symbols.csv)" = 0 ]
}
