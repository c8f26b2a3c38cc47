# A command under operf, ocount, optop or optrace gets the signals that it would get alone, once.

load ../lib

setup_file() {
	workload signalled "$BATS_FILE_TMPDIR/signalled"
}

setup() {
	scratch_setup
	machine_has sampling || skip "this user may not sample"
	cp "$BATS_FILE_TMPDIR/signalled" .
}

teardown() {
	touch stop
	if [ -n "${TOOL:-}" ]; then kill -KILL -- "-$TOOL" 2>/dev/null || true; fi
	scratch_teardown
}

has_heard() {
	[ "$(grep -cxE '[0-9]{2}' heard)" -ge "$1" ]
}

# start TOOL...: in a process group of its own.
start() {
	setsid "$@" sh -c 'exec ./signalled >heard' >output 3>&- &
	TOOL=$!
	wait_until grep -qs ready heard
}

# outlasts_signals TOOL...: each signal goes to the tool, and then to its group.
outlasts_signals() {
	local signal target expected=(ready) status=0
	start "$@"
	for signal in HUP INT QUIT USR1 TERM; do
		for target in "$TOOL" "-$TOOL"; do
			kill -$signal -- "$target"
			expected+=("$(printf %02d "$(kill -l $signal)")")
			wait_until has_heard $((${#expected[@]} - 1))
			# Once this has been passed on, so has all that came before it.
			kill -USR2 "$TOOL"
			expected+=("$(kill -l USR2)")
			wait_until has_heard $((${#expected[@]} - 1))
		done
	done
	# Longer than a tool that lost patience would wait.
	sleep 2.5
	run -1 has_ended "$TOOL"
	touch stop
	wait "$TOOL" || status=$?
	printf '%s\n' "${expected[@]}" | diff - heard
	echo $status >status
}

@test "operf waits for a command that outlives its signals, and samples on" {
	outlasts_signals operf
	[ "$(<status)" = 5 ]
}

@test "so does ocount" {
	outlasts_signals ocount -e task-clock
	[ "$(<status)" = 5 ]
	grep -q task-clock output
}

@test "so does optop" {
	outlasts_signals optop
}

@test "so does optrace" {
	need_root
	need_uprobes
	outlasts_signals optrace --count ./signalled:tell --
	[ "$(<status)" = 5 ]
	grep -qx ' *20  ./signalled:tell' output
}

@test "under nohup, a command that catches SIGHUP gets it" {
	start nohup operf
	kill -HUP "$TOOL"
	wait_until grep -qx 01 heard
}

@test "optop ends its command with one SIGTERM, and waits" {
	start optop -n 3 -i 500ms
	wait_until has_heard 1
	sleep 2.5
	run -1 has_ended "$TOOL"
	touch stop
	wait "$TOOL"
	[ "$(<heard)" = $'ready\n15' ]
}

@test "a reader that has seen enough does not part the tool from its command" {
	local command='sleep 0.5; exit 5'
	run -0 bash -c "ocount -i 50 -e task-clock sh -c 'sleep 0.5; touch done' 2>/dev/null | true; test -e done"
	[ "$(id -u)" = 0 ] && [ -d /sys/bus/event_source/devices/uprobe ] || return 0
	run -5 bash -c "set -o pipefail; optrace libc:malloc -- sh -c '$command' | true"
}
