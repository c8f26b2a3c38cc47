# All of the time, where that takes a PMU or a machine of our own.

load ../lib
load guest

# counter NAME FILE
counter() {
	awk -f "$SOURCE/tests/csv-sum.awk" value "counter=$1" <"$2"
}

# assert_adds_up WHO PERIOD POINTS
assert_adds_up() {
	local cycles
	cycles=$(awk -F, '/^cycles/ { print $2 }' "$1-count.csv")
	assert_within "$3" "100 * $2 * $(counter stored "$1-stats.csv") / $cycles" 100
}

@test "the cycles of short processes are sampled for root, and measured for a plain user" {
	scene short-tasks
	assert_adds_up root 20000000 25
	[ "$(counter unsampled root-stats.csv)" = 0 ]
	assert_adds_up user 2000000 15
	assert_that "$(counter unsampled user-stats.csv) > 0"
}

@test "an idle CPU's softirqs are in the profile, and its idling is not" {
	scene idle-softirqs
	assert_that "$(samples 'application=[swapper]' <symbols.csv) > 10"
	assert_that "$(counter dropped.idle stats.csv) > 10"
	[ "$(samples 'symbol=default_idle*' <symbols.csv)" = 0 ]
	[ "$(samples 'symbol=*cpu_idle' <symbols.csv)" = 0 ]
}
