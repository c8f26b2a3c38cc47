# The reader of a trace may be slow or stuck, and nothing else waits for it.

load ../lib
load ../trace

setup_file() {
	workload traced "$BATS_FILE_TMPDIR/traced"
}

setup() {
	scratch_setup
	need jq
	need_root
	need_uprobes
	cp "$BATS_FILE_TMPDIR/traced" .
	mkfifo pipe
	# The reader takes nothing until there is a file `read`.
	background sh -c 'exec <pipe; until [ -e read ]; do sleep 0.02; done; exec cat >hits'
	READER=$BACKGROUND_PID
	# This makes each hit 2 KB long.
	WIDE="./traced:step $(printf 'n%.0s' {1..2000})=n"
}

# trace_to_pipe ERRORS ARGUMENT...: sets TRACER.
trace_to_pipe() {
	optrace --format=json "${@:2}" >pipe 2>"$1" 3>&- &
	TRACER=$!
	BACKGROUND_PIDS+=" $!"
}

read_all() {
	touch read
	wait "$READER"
	wait "$TRACER"
}

# The sum of the hits that the warnings count.
missing() {
	grep -o '[0-9]* hits' warnings | awk '{ sum += $1 } END { print sum + 0 }'
}

@test "a command forks and ends while its trace is not read, and no hit is lost" {
	trace_to_pipe warnings './traced:step n' -- sh -c './traced steps 3000; ./traced steps 1; touch ended'
	wait_until test -e ended
	read_all
	is 'map(.values.n) == [range(3000), 0]' true
	[ ! -s warnings ]
}

@test "a warning that has the same reader holds up nothing either" {
	workload traced_plugin libplugin.so -shared -fPIC
	# Whatever room the hits leave in the pipe is filled, and the library then causes a warning.
	trace_to_pipe pipe ./traced:step 'plugin:plugin_prepare no_such_value' -- sh -c './traced steps 3000
		dd if=/dev/zero of=pipe bs=1 count=65536 oflag=nonblock 2>/dev/null
		./traced load ./libplugin.so; touch ended'
	wait_until test -e ended
	read_all
	grep -aq 'warning.*no_such_value' hits
}

@test "hits beyond what is kept for the reader are counted" {
	trace_to_pipe warnings "$WIDE" -- sh -c './traced steps 12000; sleep 0.02; touch ended'
	wait_until test -e ended
	read_all
	grep 'read too slowly' warnings
	[ $(($(wc -l <hits) + $(missing))) = 12000 ]
}

@test "--duration ends a command whose trace is not read" {
	trace_to_pipe warnings --duration=1s "$WIDE" -- sh -c 'echo $$ >pid; ./traced steps 100; exec sleep 600'
	wait_until test -s pid
	BACKGROUND_PIDS+=" $(<pid)"
	wait_until has_ended "$(<pid)"
	read_all
}

@test "a child that outlives the command runs on while the trace is not read" {
	trace_to_pipe warnings "$WIDE" -- sh -c './traced steps 100
		(while [ -e /proc/$$ ]; do sleep 0.02; done; sleep 0.02; touch ended) >/dev/null &'
	wait_until test -e ended
	read_all
	is length 100
}

@test "SIGTERM ends optrace although its reader is stuck, and the unread hits are counted" {
	for last in 'exec sleep 600' true; do
		rm -f pid
		# The second time, the signal comes when only the reader is waited for.
		trace_to_pipe warnings "$WIDE" -- sh -c "./traced steps 100; echo \$\$ >pid; $last"
		wait_until test -s pid
		BACKGROUND_PIDS+=" $(<pid)"
		[ "$last" != true ] || wait_until has_ended "$(<pid)"
		kill -TERM "$TRACER"
		wait_until has_ended "$TRACER"
		unread=$((${unread:-0} + $(missing)))
	done
	touch read
	wait "$READER"
	is "length + $unread" 200
}
