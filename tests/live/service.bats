#!/usr/bin/env bats
# The daemon as a service, and as root among other users.

load ../lib
load daemon

# as_member COMMAND...: as nobody, in the group 4242 as well.
as_member() {
	setpriv --reuid=65534 --regid=65534 --groups=4242 env HOME="$USER_HOME" \
		PATH="$USER_HOME/bin:/usr/bin:/bin" "$@"
}

# A session of root's on a path that another user can follow.
setup_reachable_session() {
	need_root
	user_setup opcontrol oprofiled opreport
	chown 0:0 "$USER_HOME"
	chmod 755 "$USER_HOME"
	SESSION=$USER_HOME/session
}

@test "the service runs within its unit's capabilities, and opcontrol changes its settings" {
	need_cgroup
	need setpriv
	local bound
	bound=$(sed -n 's/^CapabilityBoundingSet=//p' "$SOURCE/daemon/service/oprofiled.service.in" |
		xargs | sed 's/CAP_/,+/g; s/ //g')
	cp "$SOURCE/daemon/service/daemonrc" config
	opcontrol --config=config --session-dir="$SESSION" --cgroup="$CGROUP"
	CGROUP='' background setpriv --bounding-set="-all${bound,,}" oprofiled --foreground --config=config
	wait_until opcontrol --session-dir="$SESSION" --dump

	run -0 opcontrol --session-dir="$SESSION" --status
	[[ $output == "Daemon running: pid $BACKGROUND_PID"*"depth: 512"*"Frequency: 99"$'\n'* ]]
	[[ $output == *$'Maximum age: 30d\nMaximum size: 2G\n'*"Settings file: $PWD/config"* ]]
	run -1 opcontrol --session-dir="$SESSION" --max-age=1w
	[[ $output == *"only opcontrol --config=$PWD/config changes"* ]]
	run -0 opcontrol --config=config --max-age=1w
	[[ $output == *"$PWD/config take effect"* && ! -e .oprofile/daemonrc ]]
	grep -A1 '^# The oldest' config | grep -qx MAX_AGE=7d

	in_cgroup setpriv --reuid=65534 awk 'BEGIN { for (i = 0; i < 1e7; i++) sum += i }'
	opcontrol --config=config --shutdown
	wait "$BACKGROUND_PID"
	opreport --session-dir="$SESSION" --format=csv >report.csv
	assert_that "$(share "image=$(realpath "$(command -v awk)")" <report.csv) > 30"
}

@test "the service tells its manager when it is ready" {
	need_cgroup
	need python3
	python3 - "$SESSION" "$CGROUP" <<-'END'
		import os, socket, subprocess, sys
		manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
		name = f"oplens-test-{os.getpid()}"
		manager.bind("\0" + name)
		manager.settimeout(30)
		daemon = subprocess.Popen(
		    ["oprofiled", "--foreground", "--session-dir", sys.argv[1], "--cgroup", sys.argv[2]],
		    env={**os.environ, "NOTIFY_SOCKET": "@" + name})
		try:
		    assert manager.recv(100) == b"READY=1"
		finally:
		    daemon.terminate()
		sys.exit(daemon.wait())
	END
}

@test "no thread keeps a capability that it does not need" {
	daemon_start
	# CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_KILL, CAP_SETGID, CAP_SETUID, CAP_NET_ADMIN,
	# CAP_SYS_MODULE, CAP_SYS_RAWIO, CAP_MKNOD
	local unneeded=$((1 << 0 | 1 << 1 | 7 << 5 | 1 << 12 | 1 << 16 | 1 << 17 | 1 << 27)) sets mask
	mapfile -t sets < <(awk '/^Cap(Prm|Eff|Bnd)/ { print $2 }' "/proc/$DAEMON_PID"/task/*/status)
	[ ${#sets[@]} -ge 6 ]
	for mask in "${sets[@]}"; do [ $((0x$mask & unneeded)) = 0 ]; done
	grep -q '^NoNewPrivs:.1' "/proc/$DAEMON_PID/status"
}

@test "a session is private, and a refused user is told so" {
	setup_reachable_session
	daemon_start
	work
	opcontrol --dump
	for action in --status --dump --shutdown --reset; do
		run -1 as_user opcontrol --session-dir="$SESSION" $action
		[[ $output == *"permission denied"*--group* && ${#lines[@]} == 1 ]]
	done
	run -1 as_user opreport --session-dir="$SESSION"
	[[ ${output,,} == *permission* ]]

	chmod 755 "$SESSION"
	chmod 666 "$SESSION/oprofiled.sock"
	run -1 as_user opcontrol --session-dir="$SESSION" --status
	[[ $output == *"the daemon is private"* ]]
}

@test "--group lets its members read and dump, and no more" {
	setup_reachable_session
	daemon_start
	work
	daemon_stop
	daemon_start --group=4242
	work
	as_member opcontrol --session-dir="$SESSION" --dump
	[[ $(as_member opcontrol --session-dir="$SESSION" --status) == *"Group: 4242"* ]]
	[ "$(as_member opreport --session-dir="$SESSION" -l --format=csv | samples)" = "$(total)" ]
	for action in --stop --shutdown --reset --save=mine; do
		run -1 as_member opcontrol --session-dir="$SESSION" $action
		[[ $output == *"may only use --status and --dump"* ]]
	done
	run -1 as_user opcontrol --session-dir="$SESSION" --dump

	daemon_stop
	HOME=$BATS_TEST_TMPDIR/other opcontrol --session-dir="$SESSION" --save=shared
	as_member opreport --session-dir="$SESSION" session:shared
	daemon_start --group=none
	run -1 as_member opreport --session-dir="$SESSION" session:shared
}

@test "a folder that another user could write is refused, and not stored" {
	need_cgroup
	mkdir -m 777 open
	run -1 opcontrol --session-dir=open --cgroup="$CGROUP" --start
	[[ $output == *"$PWD/open"* && ${#lines[@]} == 1 && ! -e .oprofile/daemonrc ]]
}

@test "a plain user is told of an unwritable folder, and of the missing privilege" {
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" -gt 0 ] || skip "anyone may sample here"
	user_setup opcontrol oprofiled
	run -1 as_user opcontrol --session-dir=/usr/session
	[[ $output == *"cannot write the session folder /usr/session"*--session-dir ]]
	run -1 as_user opcontrol --session-dir=session --start
	[[ $output == *root* && ${#lines[@]} == 1 ]]
}
