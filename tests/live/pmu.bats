# The host's own hardware counters, where it has them. tests/guest covers an emulated PMU.

load ../lib

setup() {
	scratch_setup
	machine_has counters || skip "this machine has no hardware counters"
	workload three_to_one three_to_one
}

@test "the host's PMU samples cycles and instructions in proportion" {
	operf --events=cycles:1000003,instructions:1000003 ./three_to_one 500
	opreport -l --format=csv >symbols.csv
	[ "$(samples event=cpu-clock <symbols.csv)" = 0 ]
	for event in cycles instructions; do
		three=$(samples event=$event symbol=three_parts <symbols.csv)
		one=$(samples event=$event symbol=one_part <symbols.csv)
		assert_that "$three + $one > 500"
		# What shares the core changes the cycles that a loop takes, and not its instructions.
		if [ $event = cycles ]; then points=8; else points=2; fi
		assert_within $points "100 * $three / ($three + $one)" 75
	done
}

@test "the host's PMU counts a loop's instructions" {
	ocount --brief-format -e instructions:u ./three_to_one 100 >counts
	# 400 million turns of two instructions, or of three where the compiler tests apart.
	assert_that "$(cut -d, -f2 counts) >= 0.79e9 && $(cut -d, -f2 counts) <= 1.22e9"
}
