#!/usr/bin/env bats
# The unit's restrictions leave the daemon what it uses.

load ../lib

# system_calls NAME...: these, with each @group spelt out.
system_calls() {
	local name members
	for name; do
		if [[ $name == @* ]]; then
			mapfile -t members < <(systemd-analyze syscall-filter "$name" | sed -n 's/^  *\([a-z_@]\)/\1/p')
			system_calls "${members[@]}"
		else
			echo "$name"
		fi
	done
}

@test "every system call of the service passes the unit's filter" {
	need strace systemd-analyze
	need_cgroup
	local filter
	read -ra filter < <(sed -n 's/^SystemCallFilter=//p' "$BUILD/oprofiled.service" | xargs)
	cp "$SOURCE/daemon/service/daemonrc" config
	opcontrol --config=config --session-dir="$SESSION" --cgroup="$CGROUP" --group=4242 --keep-code
	CGROUP='' background strace -f -qq -o trace oprofiled --foreground --config=config
	wait_until opcontrol --config=config --dump
	DAEMON_PID=$(opcontrol --config=config --status | sed -n 's/^Daemon running: pid //p')
	in_cgroup "$SOURCE/tests/workloads/real-programs" 2
	for action in --save=first --reset --shutdown; do opcontrol --config=config $action; done
	wait "$BACKGROUND_PID"

	sed -nE 's/^[0-9]+ +([a-z_0-9]+)\(.*/\1/p' trace | sort -u >used
	grep -qx perf_event_open used
	system_calls "${filter[@]}" | sort -u | comm -23 used - | diff - /dev/null
}
