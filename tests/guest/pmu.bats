# Hardware counters, on an emulated PMU. Each test judges a scene of scenes/.

load ../lib
load guest

# assert_three_to_one CSV LEAST_SAMPLES POINTS [COLUMN=PATTERN...]
assert_three_to_one() {
	local three one
	three=$(samples symbol=three_parts "${@:4}" <"$1")
	one=$(samples symbol=one_part "${@:4}" <"$1")
	echo "${*:4}: $three to $one"
	assert_that "$three + $one >= $2"
	assert_within "$3" "100 * $three / ($three + $one)" 75
}

# counter EVENT NAME
counter() {
	awk -f "$SOURCE/tests/csv-sum.awk" value "event=$1" "counter=$2" <stats.csv
}

assert_account_holds() {
	[ "$(counter "$1" received)" = $(($(counter "$1" stored) + $(counter "$1" dropped))) ]
	[ "$(counter "$1" stored)" = "$(samples "event=$1" <symbols.csv)" ]
}

@test "the default event is cycles, sampled on the whole machine" {
	scene cycles
	grep -q '^CPU: ARM Cortex-A57' images.txt
	grep -q '^Counted cycles events' images.txt
	assert_three_to_one symbols.csv 1000 2 event=cycles
	assert_account_holds cycles
	assert_that "$(samples 'image=*kallsyms' <symbols.csv) > 0"
	assert_that "$(share 'image=[unknown]' <symbols.csv) <= 0.1"
	[ ! -s warnings ]
}

@test "the guest's session reads the same on this machine" {
	scene cycles
	opreport --session-dir=session -l --format=csv >here.csv
	diff <(grep _part symbols.csv) <(grep _part here.csv)
}

@test "cycles and instructions are sampled at once, and shown side by side" {
	scene two-events
	grep -q '^CPU_CYCLES:.*|instructions:.*|$' images.txt
	grep -qE '^ +[0-9]+ +[0-9.]+ +[0-9]+ +[0-9.]+ three_to_one$' images.txt
	assert_three_to_one symbols.csv 1000 2 event=CPU_CYCLES
	assert_three_to_one symbols.csv 500 2 event=instructions
	assert_account_holds instructions
	# 200 million turns of a two-instruction loop; the interrupts' own are counted too.
	assert_within 33 "$(samples event=instructions 'symbol=*_part*' <symbols.csv)" 667
}

@test "reports and ocount show the instructions a cycle, of which the guest runs an eighth" {
	scene two-events
	cat table.txt
	grep -qw IPC table.txt
	assert_within 0.02 "$(awk '/three_parts/ { print $7 }' table.txt)" 0.125
	scene ocount
	assert_within 0.01 "$(sed -n 's/^IPC: //p' ratio.txt)" 0.125
}

@test "raw codes, sysfs terms and libpfm4's names count the same, each in its modes" {
	scene spellings
	assert_three_to_one symbols.csv 600 2 event=r11
	assert_three_to_one symbols.csv 300 2 event=by_terms
	assert_three_to_one symbols.csv 400 2 event=arm_ac57::CPU_CYCLES
	grep -q '^Counted arm_ac57::CPU_CYCLES .*user space only' images.txt
	grep -q '^Counted cycles .*kernel only' images.txt
	# An interrupt may come just after the CPU has changed mode.
	assert_that "$(share event=cycles 'image=*kallsyms' <symbols.csv) > 90"
	assert_that "$(share event=arm_ac57::CPU_CYCLES 'image=*kallsyms' <symbols.csv) < 10"
}

@test "ten events take turns on seven counters, and the report says so" {
	scene multiplex
	for event in turn{0..9}; do
		assert_within 3 "100 * $(counter "$event" time.running_ns) / $(counter "$event" time.enabled_ns)" 70
		grep -q "^Counted $event .*multiplexed" images.txt
	done
	assert_three_to_one symbols.csv 4000 2
}

@test "throttling is reported" {
	scene throttle
	assert_that "$(counter cycles throttles) > 50"
	grep -qi throttl warnings
	assert_account_holds cycles
}

@test "a module's samples are under its name and symbols" {
	scene modules
	assert_that "$(samples 'application=*use_wp512' image=wp512 'symbol=wp512_*' <symbols.csv) > 200"
}

@test "modules that come and go keep their own samples and symbols" {
	scene modules
	for module in md4 rmd160; do
		own=$(samples "application=*use_$module" "image=$module" "symbol=${module}_*" <symbols.csv)
		unknown=$(samples "application=*use_$module" 'image=[unknown]' <symbols.csv)
		# Until the rings are next drained, a sample could be either module's.
		assert_that "$own > 800 && $unknown <= 250"
		[ "$(samples "image=$module" <symbols.csv)" = \
			"$(samples "application=*use_$module" "image=$module" <symbols.csv)" ]
	done
}

@test "with the kernel's addresses hidden, its samples are kept without names" {
	scene hidden-kernel
	assert_account_holds cycles
	assert_that "$(samples 'application=*busybox' 'image=*kallsyms' <symbols.csv) > 100"
	[ "$(samples symbol=__arch_clear_user <symbols.csv)" = 0 ]
	grep -q kptr_restrict log warnings stats.txt
}

@test "a CPU is sampled when it first comes online, and again when replugged" {
	scene hotplug
	for application in plugged replugged; do
		assert_that "$(samples "application=*/$application" symbol=three_parts <cpu1.csv) > 30"
	done
	assert_that "$(samples 'application=*/alone' symbol=three_parts <cpu0.csv) > 30"
	[ "$(samples 'application=*/alone' <cpu1.csv)" = 0 ]
}

@test "a plain user samples and counts cycles in user space, until the kernel forbids it" {
	scene plain-user
	grep -q 'user space only' operf.txt
	assert_three_to_one symbols.csv 1000 2 event=cycles
	grep -q 'user space only' ocount.txt
	grep -q '^cycles:0:0:1,' ocount.csv
	grep -q 'no permission.*perf_event_paranoid is 3' refusal.txt
	[ "$(cat refusal.status)" != 0 ]
}

@test "where a plain user can sample nothing, they are told of operf --user, which serves them" {
	scene plain-user
	grep -q 'sudo /bin/operf --user=nobody true$' refusal.txt
	grep -q "is 4.*sudo /bin/operf --user=nobody -g sh -c 'exit 0'$" refusal4.txt
	[ "$(grep -Ec '^.{15}no ' check.txt)" = 7 ]
	grep -q 'sudo operf --user=nobody' check.txt
	[ "$(grep -Ec '^(Your commands|Whole machine|Counters|Kernel names) +yes ' check-root.txt)" = 4 ]
	[ "$(cat who)" = nobody ]
	[ ! -s not-theirs ]
	assert_that "$(samples symbol=three_parts <granted.csv) > 0"
	grep -q main tree.txt
	# The kernel and a module are named, at the fixed addresses that stand for their own.
	grep -Eq '^ffffffffc000[0-9a-f]{4} .* wp512_' granted.txt
	grep -Eq '^ffffffff8[12][0-9a-f]{6} .*kallsyms +[a-z_]+' granted.txt
	[ "$(grep -E '^ffff' granted.txt | grep -Evc '^ffffffff(8[12]|c0)')" = 0 ]
}

@test "ocount counts instructions exactly, and cycles as the clock has them" {
	scene ocount
	grep -qE $'^\tcycles +[0-9,]+ +100\\.00$' default.txt
	mapfile -t counts < <(cut -d, -f2 actual.csv)
	# 40 million turns of a two-instruction loop, and the program's start.
	assert_within 200000 "${counts[0]}" 80200000
	assert_within 0.01 "${counts[1]} / ${counts[2]}" 1
	[ "$(grep -c '^cycles,[0-9]*,100.00$' system.csv)" = 3 ]
}

@test "ocount scales up what was multiplexed" {
	scene ocount
	grep -q '^Event counts (scaled)' scaled.txt
	[ "$(grep -c $'^\tcycles' scaled.txt)" = 10 ]
	whole=$(grep ^cycles actual.csv | cut -d, -f2)
	while read -r _ count percent; do
		assert_within 0.02 "${count//,/} / $whole" 1
		assert_within 3 "$percent" 70
	done < <(grep $'^\tcycles' scaled.txt)
}

@test "ophelp lists what the PMU has, and opcontrol refuses the rest by name" {
	scene ophelp
	for event in cycles instructions INST_RETIRED CPU_CLK_UNHALTED; do
		grep -q "^$event: " list.txt
	done
	for event in cache-misses L1D_CACHE_REFILL; do
		run -1 grep "^$event: " list.txt
		grep -q "cannot count $event" refusals
	done
	grep -q 'cannot sample cycles as precisely' refusals
	grep -q '^cycles:[0-9]*:0:1:1$' default.txt
	grep -q '^L1D_CACHE_REFILL: ' ca53.txt
}
