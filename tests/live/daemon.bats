#!/usr/bin/env bats
# The daemon's life, through opcontrol.

load ../lib
load daemon

teardown() {
	opcontrol --deinit >/dev/null 2>&1 || true
	if mountpoint -q small; then
		if [ -n "${DAEMON_PID:-}" ]; then wait_until has_ended "$DAEMON_PID"; fi
		umount small
	fi
	scratch_teardown
}

@test "the line from 2004 works as typed" {
	need_root
	opcontrol --session-dir="$SESSION"
	opcontrol --reset
	run -0 opcontrol -V --event=CPU_CLK_UNHALTED:50000:0:1:1 --no-vmlinux --start
	[[ $output == *"Using log file $SESSION/samples/oprofiled.log"$'\nDaemon started.\nProfiler running.' ]]
	cp "$(realpath "$(command -v awk)")" my-awk
	./my-awk 'BEGIN { for (i = 0; i < 3e6; i++) sum += i }'
	run -0 opcontrol -V --shutdown
	[ "$output" = $'Stopping profiling.\nKilling daemon.' ]
	[[ $(opreport --session-dir="$SESSION") == *my-awk* ]]
}

@test "a paused daemon samples nothing, and a dump has all that came before it" {
	need_cgroup
	run -0 opcontrol --session-dir="$SESSION" --cgroup="$CGROUP" --flush-interval=1h start-daemon
	[[ $output == *"Using default event: "* && $(opcontrol status) == "Daemon paused: pid "* ]]
	work
	opcontrol dump
	[ "$(total)" = 0 ]
	opcontrol start
	work
	opcontrol dump
	local dumped
	dumped=$(total)
	[ "$dumped" -gt 10 ]
	[ "$(opcontrol stop)" = "Stopping profiling." ]
	work
	opcontrol shutdown
	[ "$(total)" = "$dumped" ]
}

@test "a crowd of dumps costs no sample" {
	daemon_start
	background awk 'BEGIN { while (1); }'
	local pids=() pid
	kill -STOP "$DAEMON_PID"
	for _ in {1..30}; do
		opcontrol --dump 3>&- &
		pids+=($!)
	done
	kill -CONT "$DAEMON_PID"
	for pid in "${pids[@]}"; do wait "$pid"; done
	work
	daemon_stop
	run -0 opreport --session-dir="$SESSION" --stats
	[[ $output == *"samples stored"* ]]
	run -1 grep -E '[1-9].*could not keep up' <<<"$output"
}

@test "--shutdown returns once the daemon has gone and the session is sealed" {
	daemon_start
	work
	opcontrol --shutdown
	has_ended "$DAEMON_PID"
	[[ ! -s $SESSION/samples/current/journal && ! -e $SESSION/oprofiled.sock ]]
	has_samples
	grep -q 'shut down$' "$SESSION/samples/oprofiled.log"
}

@test "--save and --reset work with a daemon and without, and names outlive them" {
	daemon_start
	work
	opcontrol --save=one
	[[ $(total session:one) -gt 10 && $(total) == 0 ]]
	work
	run -1 opcontrol --save=one
	[ "$(opcontrol --reset)" = "Signalling daemon... done" ]
	[ "$(total)" = 0 ]
	work
	daemon_stop
	opcontrol save two
	opcontrol reset
	[[ $(total session:one) -gt 10 && $(total session:two) -gt 10 && $(total) == 0 ]]
}

@test "changes under a live daemon wait in daemonrc_new" {
	daemon_start --frequency=500
	run -0 opcontrol --frequency=200 --session-dir=other
	[[ $output == *daemonrc_new* ]]
	grep -qx FREQUENCY=500 .oprofile/daemonrc
	[[ $(opcontrol --status) == "Daemon running"*"Frequency: 500"*"--frequency=200" ]]
	daemon_stop
	opcontrol --start
	[[ $(opcontrol --status) == "Daemon running"*"Session-dir: $PWD/other"*"Frequency: 200"* ]]
	[ ! -e .oprofile/daemonrc_new ]
}

@test "a second daemon is refused, and a second --start is harmless" {
	daemon_start
	run -1 oprofiled --session-dir="$SESSION" --cgroup="$CGROUP"
	[[ $output == *"already running"*"pid $DAEMON_PID"*--shutdown* && ${#lines[@]} == 1 ]]
	run -0 opcontrol --session-dir="$SESSION" --start
	[[ $output == *"already running"*"Profiler running." && ! -e .oprofile/daemonrc_new ]]
}

@test "after kill -9 what was dumped is there once, and --start carries on" {
	daemon_start
	work
	opcontrol --dump
	local dumped
	dumped=$(total)
	kill -KILL "$DAEMON_PID"
	run -0 opcontrol --start
	[[ $output == *"did not shut down"*"Profiler running." ]]
	opcontrol --dump
	[[ $dumped -gt 10 && $(total) == "$dumped" ]]
	work
	opcontrol --shutdown
	[ "$(total)" -gt $((dumped + 10)) ]
}

@test "on a full disk --dump fails, the daemon counts what it drops, and it recovers" {
	need_cgroup
	mkdir small
	mount -t tmpfs -o size=16m,mode=700 tmpfs small || skip "cannot mount a tmpfs"
	SESSION=$PWD/small/session
	daemon_start --keep=none
	work
	opcontrol --dump
	run ! dd if=/dev/zero of=small/filler bs=64k
	# The journal's last page may have room for a few more flushes.
	local written
	for _ in {1..30}; do
		written=$(total)
		work
		opcontrol --dump 2>error || break
	done
	grep -q 'not on disk.*No space left' error
	[[ $written -gt 10 && $(total) == "$written" ]]
	rm small/filler
	work
	opcontrol --dump
	daemon_stop
	[ "$(total)" -gt $((written + 10)) ]
	opreport --session-dir="$SESSION" --stats 2>&1 | grep -E '[1-9].*disk was full'
	opreport --session-dir="$SESSION" --stats >report
	opreport --session-dir="$SESSION" --timeline >>report
	grep -E '[1-9][0-9]* samples could not be written to disk' report
	run -1 grep -i 'sampling was off' report
}

@test "a daemon that ends on a full disk fails, and still counts what it dropped" {
	need_cgroup
	mkdir small
	mount -t tmpfs -o size=16m,mode=700 tmpfs small || skip "cannot mount a tmpfs"
	SESSION=$PWD/small/session
	daemon_start --keep=none --flush-interval=1h
	work
	opcontrol --dump
	run ! dd if=/dev/zero of=small/filler bs=64k
	for _ in {1..30}; do
		work
		opcontrol --dump || break
	done
	# A smaller flush than the one that failed might fit in the journal's last page.
	for _ in {1..5}; do work; done
	in_cgroup ls -lR /usr/include >/dev/null
	run -1 opcontrol --shutdown
	[[ $output == *"No space left"* ]]
	[ "$(account dropped.unwritten --session-dir="$SESSION")" -gt 20 ]
	opreport --session-dir="$SESSION" --timeline | grep 'could not be written'
}

@test "a cgroup that is removed and made again is followed" {
	daemon_start --callgraph=8
	rmdir "$CGROUP"
	mkdir "$CGROUP"
	wait_until grep -q 'new worker' "$SESSION/samples/oprofiled.log"
	work
	opcontrol --dump
	has_samples
	opreport --session-dir="$SESSION" --stats | grep 'was removed and made again'
}

@test "a worker that starts while the cgroup is gone waits for it" {
	need_root
	daemon_start --callgraph=8
	rmdir "$CGROUP"
	kill -KILL "$(pgrep -P "$DAEMON_PID" -x oplens-worker)"
	wait_until grep -q 'new worker' "$SESSION/samples/oprofiled.log"
	opcontrol --dump
	mkdir "$CGROUP"
	wait_until grep -q 'a new one; carrying on' "$SESSION/samples/oprofiled.log"
	work
	opcontrol --dump
	has_samples
}

@test "a long path with spaces, and a moved prefix" {
	mkdir -p moved
	cp "$BUILD"/bin/{opcontrol,oprofiled} moved
	SESSION="$PWD/a b/$(printf 'long%.0s' {1..50})"
	PATH=$PWD/moved:$PATH daemon_start
	[ "$(readlink "/proc/$DAEMON_PID/exe")" = "$PWD/moved/oprofiled" ]
	work
	daemon_stop
	has_samples
}

@test "the daemon holds nothing of its caller's" {
	daemon_start 7>stray <"$BATS_TEST_FILENAME"
	run -0 readlink "/proc/$DAEMON_PID"/fd/{0,1,2} "/proc/$DAEMON_PID/cwd"
	[ "${lines[*]}" = "/dev/null /dev/null /dev/null /" ]
	[ -z "$(find "/proc/$DAEMON_PID/fd" -lname '*stray')" ]
}

is_in_state() {
	[[ $(opcontrol --status) == "Daemon $1"* ]]
}

@test "OProfile's options and signals" {
	need_cgroup
	opcontrol --session-dir="$SESSION"
	oprofiled --session-dir="$SESSION" --cgroup="$CGROUP" --no-vmlinux --separate-kernel=1 \
		--events=cpu-clock:0:0:500000:0:1:1, -r 0,1 -x none
	run -0 opcontrol --status
	[[ $output == *$'Event 0: cpu-clock:500000:0:1:1\nSeparate options: library kernel\n'* ]]
	DAEMON_PID=${lines[0]##* }
	kill -USR2 "$DAEMON_PID"
	wait_until is_in_state paused
	kill -USR1 "$DAEMON_PID"
	wait_until is_in_state running
	work
	kill -HUP "$DAEMON_PID"
	wait_until has_samples
	kill -TERM "$DAEMON_PID"
	wait_until has_ended "$DAEMON_PID"
}

@test "a daemon whose folder is removed ends" {
	daemon_start
	rm -r "$SESSION"
	wait_until has_ended "$DAEMON_PID"
}

@test "samples are kept after their files were removed from under the daemon" {
	daemon_start
	local path
	for path in samples/current/journal samples/current samples; do
		work
		opcontrol --dump
		rm -r "${SESSION:?}/$path"
		work
		opcontrol --dump
		[ "$(total)" -gt 10 ]
	done
	rm -r "$SESSION/samples/current"
	work
	daemon_stop
	[ "$(total)" -gt 10 ]
	grep -q 'were removed' "$SESSION/samples/oprofiled.log"
}

@test "and from under operf, whose command cleans the whole folder away" {
	local path
	for path in "$SESSION/samples/current" "$SESSION"; do
		# shellcheck disable=SC2016
		operf --session-dir="$SESSION" --flush-interval=100ms sh -c '
			until [ -e "$SESSION/samples/current/journal" ]; do sleep 0.05; done
			until rm -r "$1"; do :; done
			awk "BEGIN { for (i = 0; i < 3e6; i++) sum += i }"' sh "$path"
		[ "$(total)" -gt 10 ]
	done
}
