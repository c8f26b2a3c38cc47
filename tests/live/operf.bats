#!/usr/bin/env bats
# operf on real programs: its targets, its manners towards the command, and its account.

load ../lib

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	for name in three_to_one relay fault_rates; do workload $name $name; done
	export PATH=$BATS_FILE_TMPDIR:$PATH
}

setup() {
	scratch_setup
	[ "$(id -u)" = 0 ] || [ "$(cat /proc/sys/kernel/perf_event_paranoid)" -le 2 ] ||
		skip "needs root, or kernel.perf_event_paranoid at most 2"
}

csv() {
	opreport --format=csv "$@" 2>/dev/null
}

# Starts operf in the background as OPERF, and waits until it samples.
start_operf() {
	operf "$@" 2>operf.err 3>&- &
	OPERF=$!
	BACKGROUND_PIDS+=" $OPERF"
	wait_until grep -qs 'Profiler started' operf.err
}

# The command comes before the worker.
child_of() {
	cut -d' ' -f1 "/proc/$1/task/$1/children"
}

@test "a command's samples are shared as its work is, under its own name behind a shell" {
	operf -e cpu-clock --frequency=4000 sh -c 'three_to_one 400; true'
	csv -l 'image:*/three_to_one' >report.csv
	assert_within 5 "$(share symbol=three_parts <report.csv)" 75
	[ "$(account received)" = "$(account stored)" ]
}

@test "the command keeps its input, output, arguments and exit status" {
	run -7 --separate-stderr operf -g sh -c 'cat; echo "$@"; exit 7' sh --callgraph -V <<<in
	[ "$output" = $'in\n--callgraph -V' ]
	# shellcheck disable=SC2154
	[[ $stderr == *"Profiler started"*"Profiling done."*"following status: 7"* ]]
	run -139 operf --callgraph sh -c 'kill -SEGV $$'
}

@test "each run replaces the last, which becomes previous, unless it appends or cannot start" {
	operf -e page-faults:1 three_to_one 1
	local first
	first=$(csv | samples)
	printf '#!/nowhere\n' >broken
	chmod +x broken
	run -127 operf ./broken
	run -127 operf no-such-command
	run -126 operf ./oprofile_data
	[ "$(csv | samples)" = "$first" ]
	[ ! -e oprofile_data/samples/previous ]
	operf -e page-faults:1 --append three_to_one 1
	assert_within 20 "$(csv | samples)" $((2 * first))
	operf -e page-faults:1 three_to_one 1
	assert_within 10 "$(csv | samples)" "$first"
	assert_within 20 "$(csv session:previous | samples)" $((2 * first))
}

@test "a count is a period, even for a software event" {
	operf -e page-faults:10 -d counted three_to_one 1
	csv --session-dir=counted >report.csv
	assert_that "$(awk -f "$SOURCE/tests/csv-sum.awk" period <report.csv) == 10 * $(samples <report.csv)"
	assert_that "$(samples <report.csv) < 20"
}

@test "at a frequency, shares follow the periods and not the samples" {
	operf -e page-faults --frequency=1000 fault_rates >expected
	assert_within 5 "$(csv -l | share symbol=often)" "$(cat expected)"
}

@test "an interrupt ends the command and keeps the profile" {
	for signal in INT TERM; do
		start_operf three_to_one 100000
		local child
		child=$(child_of $OPERF)
		BACKGROUND_PIDS+=" $child"
		wait_until has_run "$child" 15
		kill -$signal $OPERF
		wait $OPERF || [ $? -gt 128 ]
		has_ended "$child"
		assert_that "$(csv | samples 'image=*/three_to_one') > 80"
		rm operf.err
	done
}

@test "reports work while it runs, and --pid leaves its target running" {
	background three_to_one 100000
	start_operf --pid "$BACKGROUND_PID" --flush-interval=100ms
	has_names() { csv -l | grep -q three_parts; }
	wait_until has_names
	kill -INT $OPERF
	wait $OPERF
	run ! has_ended "$BACKGROUND_PID"
}

@test "--pid counts each thread once though threads come and go, and ends with its target" {
	background relay gate >relay.out
	wait_until grep -q ready relay.out
	ulimit -S -n 64
	start_operf --pid "$BACKGROUND_PID" -e page-faults:1
	touch gate
	wait $OPERF
	[ "$(csv -l | samples symbol=counted)" = "$(tail -n 1 relay.out)" ]
}

@test "--cgroup takes what runs there and nothing else, and ends when it is removed" {
	need_cgroup
	start_operf --cgroup="$CGROUP"
	cp "$BATS_FILE_TMPDIR/three_to_one" outsider
	./outsider 20
	in_cgroup three_to_one 50
	cgroup_remove
	wait $OPERF
	csv >report.csv
	assert_that "$(share 'image=*/three_to_one' <report.csv) > 80"
	[ "$(samples 'application=*/outsider' <report.csv)" = 0 ]
}

@test "--system-wide runs for as long as a command does, with threads and CPUs apart" {
	need_root
	operf --system-wide -t -c three_to_one 300
	assert_that "$(csv -l | samples symbol=three_parts) > 20"
}

@test "a plain user profiles user space, is told so, and needs no locked memory to spare" {
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" = 2 ] || skip "kernel.perf_event_paranoid is not 2"
	# The kernel's allowance for rings is the user's, and other tests may be spending nobody's.
	export USER_ID=65533
	user_setup operf opreport
	cp "$BATS_FILE_TMPDIR/three_to_one" .
	run -0 as_user sh -c 'ulimit -l 0; exec operf -g ./three_to_one 50'
	[[ $output == *"user space"* ]]
	assert_that "$(as_user opreport -l --format=csv | share symbol=three_parts) > 50"
	run -2 as_user operf --system-wide true
	[[ $output == *root* ]]
}

@test "a plain user who meets what sudo recorded is told the way out" {
	need_root
	user_setup operf
	as_user operf true
	SUDO_UID=65534 operf true
	run -1 as_user operf touch ran
	[[ $output == *"Permission denied; "*sudo*--session-dir* ]]
	[ ! -e ran ]
}

@test "what a stalled operf loses is counted, and costs no names" {
	start_operf -e cpu-clock --frequency=4000 --ring-size=4K sh -c \
		'touch began; until [ -e go ]; do sleep 0.02; done; three_to_one 50; touch over; exec three_to_one 50'
	wait_until test -e began
	kill -STOP $OPERF
	touch go
	wait_until test -e over
	kill -CONT $OPERF
	wait $OPERF
	grep -q 'WARNING: Lost samples detected' operf.err
	assert_that "$(account kernel.lost) > 100"
	[ "$(unknown_samples)" = 0 ]
}

@test "when the ring of stacks is too small, stacks are shed and counted" {
	start_operf -e cpu-clock -g --frequency=10000 --ring-size=128K three_to_one 100000
	child=$(child_of $OPERF)
	BACKGROUND_PIDS+=" $child"
	wait_until has_run "$child" 1
	# Stacks are shed for 20 ms, in which a busy machine may not run the child on that CPU.
	for _ in 1 2 3 4; do
		kill -STOP $OPERF
		wait_until has_run "$child" $(($(ticks_of "$child") + 15))
		kill -CONT $OPERF
		wait_until has_run "$child" $(($(ticks_of "$child") + 5))
	done
	kill "$child"
	wait $OPERF || [ $? = 143 ]
	assert_that "$(account stack.shed) > 0"
	[ "$(account received)" = "$(account stored)" ]
}

@test "bad command lines are refused before the command runs" {
	for case in ":nothing to profile" "-s -p 1:only one of" "--pid=x:--pid takes" \
		"-e cylces touch ran:cycles" "--frequency=0 touch ran:--frequency" \
		"--unwind=magic touch ran:dwarf" "--callgraph=x touch ran:--callgraph" \
		"-k missing touch ran:--vmlinux" "--cgroup=/no/such touch ran:cgroup" \
		"--pid 4194305:no process" "--frequncy=1 touch ran:did you mean"; do
		# shellcheck disable=SC2086
		run -1 operf ${case%%:*}
		[[ $output == *"${case#*:}"* ]]
	done
	[ ! -e ran ]
	[ ! -e oprofile_data ]
}
