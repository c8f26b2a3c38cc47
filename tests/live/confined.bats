# The worker that parses what programs offer has no privilege, and is replaced when it dies.
load ../lib
load daemon

setup_file() {
	workload three_to_one "$BATS_FILE_TMPDIR/three_to_one"
}

setup() {
	scratch_setup
	need_root
	need pgrep
	PATH=$BATS_FILE_TMPDIR:$PATH
}

# assert_confined PID [CAPABILITY_MASK]: in every thread.
assert_confined() {
	local status
	for status in "/proc/$1"/task/*/status; do
		grep -q '^Seccomp:.2' "$status"
		grep -q '^NoNewPrivs:.1' "$status"
		[ $((0x$(awk '/^CapPrm/ { print $2 }' "$status") & ~${2:-0})) = 0 ]
	done
}

has_new_worker() {
	local worker
	worker=$(worker_of "$1") && [ "$worker" != "$2" ] && grep -q '^Seccomp:.2' "/proc/$worker/status"
}

maps_rings() {
	grep -q perf_event "/proc/$1/maps"
}

@test "only the daemon's worker has the rings, and it has no capability" {
	daemon_start --callgraph=32
	worker=$(worker_of "$DAEMON_PID")
	assert_confined "$worker"
	maps_rings "$worker"
	run -1 maps_rings "$DAEMON_PID"
	work
	opcontrol --dump
	has_samples
}

@test "the workers of operf and optop are confined too, and their commands are not" {
	for tool in operf 'optop --plain'; do
		# shellcheck disable=SC2086
		background $tool sh -c 'grep ^Seccomp: /proc/self/status >command.new; mv command.new command; exec sleep 60' 5>stray
		wait_until test -e command
		worker=$(worker_of "$BACKGROUND_PID")
		assert_confined "$worker"
		maps_rings "$worker"
		[ -z "$(find "/proc/$worker/fd" -lname '*stray')" ]
		grep ^Seccomp: /proc/self/status | diff - command
		rm command
		kill "$BACKGROUND_PID"
		wait_until has_ended "$worker"
	done
}

@test "a daemon's worker that is killed comes back, and what it had flushed stays" {
	daemon_start
	work
	opcontrol --dump
	before=$(total)
	worker=$(worker_of "$DAEMON_PID")
	kill -KILL "$worker"
	wait_until has_new_worker "$DAEMON_PID" "$worker"
	wait_until opcontrol --dump
	[ "$(total)" -ge "$before" ]
	work
	opcontrol --stop
	[ "$(total)" -gt "$before" ]
	grep 'worker process ended (Killed).*new worker' "$SESSION/samples/oprofiled.log"

	worker=$(worker_of "$DAEMON_PID")
	# opcontrol waits for the new worker, and does not take the daemon for gone.
	kill -STOP "$DAEMON_PID"
	kill -KILL "$worker"
	(sleep 0.3 && kill -CONT "$DAEMON_PID") 3>&- &
	run -0 opcontrol --status
	grep -x "Daemon paused: pid $DAEMON_PID" <<<"$output"
}

@test "operf's worker that is killed comes back to the same run, and the command never knows" {
	cp "$BATS_FILE_TMPDIR/three_to_one" first
	cp first second
	mkfifo go
	background operf -g -d "$SESSION" --flush-interval=100ms sh -c './first 30; read -r _ <go; ./second 30; exit 7' 2>messages
	wait_until has_samples
	worker=$(worker_of "$BACKGROUND_PID")
	kill -KILL "$worker"
	wait_until has_new_worker "$BACKGROUND_PID" "$worker"
	wait_until maps_rings "$(worker_of "$BACKGROUND_PID")"
	echo >go
	wait "$BACKGROUND_PID" || ended=$?
	[ "$ended" = 7 ]
	grep 'carrying on with a new worker' messages
	opreport --session-dir="$SESSION" -l --format=csv >report.csv
	[ "$(samples 'application=*/first' <report.csv)" -gt 0 ]
	[ "$(samples 'application=*/second' symbol=three_parts <report.csv)" -gt 0 ]
	[ ! -e "$SESSION/samples/previous" ]
	assert_within 10 "$(sed -n 's/^stored .*: //p' "$SESSION/samples/operf.log")" "$(samples <report.csv)"
}

@test "root's reports are confined, and still leave their file whole" {
	printf 'app /bin/app\n' >rows
	seq -f '1 function_with_a_long_name_%g' 5000 >>rows
	mksession "$SESSION" <rows
	mkfifo report
	exec 5<>report
	background opreport --session-dir="$SESSION" -l -t 0 -o report 5<&-
	read -r _ <&5
	# CAP_DAC_READ_SEARCH and CAP_SYSLOG.
	assert_confined "$BACKGROUND_PID" $((1 << 2 | 1 << 34))
	exec 5<&-

	mkdir theirs
	chown 65534 theirs
	opreport --session-dir="$SESSION" -l -t 0 -o theirs/report.txt
	[ "$(grep -c long_name theirs/report.txt)" = 5000 ]
	run -1 opreport --session-dir="$SESSION" -o theirs/failed.txt image:none
	[ "$(ls -A theirs)" = report.txt ]
}
