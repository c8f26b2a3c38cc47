# optrace and opimport as root: what parses has no privilege, and gives the same results.
load ../lib
load ../trace
load ../import

OWNER=65533

setup_file() {
	workload traced "$BATS_FILE_TMPDIR/traced"
	workload traced_plugin "$BATS_FILE_TMPDIR/libplugin.so" -shared -fPIC
	workload mkperf "$BATS_FILE_TMPDIR/mkperf" -lzstd
}

setup() {
	scratch_setup
	need_root
	need jq pgrep
	cp "$BATS_FILE_TMPDIR"/{traced,libplugin.so,mkperf} .
}

# has_confined_worker PID [NOT_THIS_ONE]: sets WORKER.
has_confined_worker() {
	WORKER=$(worker_of "$1") && [ "$WORKER" != "${2:-}" ] &&
		grep -q '^Seccomp:.2' "/proc/$WORKER/status"
}

assert_powerless() {
	[ "$(cat "/proc/$1"/task/*/status | grep -E '^(CapPrm|NoNewPrivs|Seccomp):' | sort -u | xargs)" = \
		'CapPrm: 0000000000000000 NoNewPrivs: 1 Seccomp: 2' ]
}

# Makes the working folder, and all in it, another user's alone.
make_private() {
	chown -R $OWNER .
	chmod -R go= .
}

@test "only optrace's worker has the rings and the target's files, and it has no capability" {
	need_uprobes
	background optrace --format=json -o hits --stack ./traced:step -- ./traced forever
	wait_until grep -qs outer hits
	has_confined_worker "$BACKGROUND_PID"
	assert_powerless "$WORKER"
	grep -q perf_event "/proc/$WORKER/maps"
	run -1 grep -E 'perf_event|/traced$' "/proc/$BACKGROUND_PID/maps"
	[ -z "$(find "/proc/$BACKGROUND_PID/fd" -lname '*/traced')" ]
	grep ^Seccomp: "/proc/$(pgrep -P "$BACKGROUND_PID" -x traced)/status" >filter
	grep ^Seccomp: /proc/self/status | diff - filter
	touch stop
	wait "$BACKGROUND_PID"
}

@test "optrace reads a program, its library, debug file and source that are another user's alone" {
	need_uprobes
	need objcopy
	# The owner must be able to reach what the program names.
	user_setup optrace
	cp "$BATS_FILE_TMPDIR"/{traced,libplugin.so} .
	printf 'int hot(int n)\n{\n\treturn n + 12345;\n}\nint main(void) { return !hot(7); }\n' >app.c
	cc -g -o app app.c
	objcopy --only-keep-debug app app.debug
	objcopy --strip-all --add-gnu-debuglink=app.debug app
	make_private
	run -0 optrace --lines=hot -- ./app
	[[ $output == *12345* ]]
	optrace --format=json -o hits 'hot n' -- ./app
	is 'map(.values.n)' '[7]'
	optrace --format=json -o hits --stack --session-dir=session 'plugin:plugin_prepare state' -- \
		./traced load ./libplugin.so
	is 'map([.values.state, .stack[0].symbol])' '[[7,"plugin_prepare"],[7,"plugin_prepare"]]'
	opreport --session-dir=session -l --format=csv >report.csv
	[ "$(samples symbol=plugin_prepare <report.csv)" = 2 ]
}

@test "a worker of optrace that is killed while it holds the command comes back" {
	need_uprobes
	mkfifo first second
	optrace --format=json -o hits ./traced:step plugin:plugin_prepare -- bash -c \
		'./traced steps 1; read -r <first; ./traced steps 1; touch passed; read -r <second
		./traced load ./libplugin.so; exit 7' 2>warnings 3>&- &
	local tool=$! status=0 command
	BACKGROUND_PIDS+=" $tool"
	wait_until grep -qs step hits
	has_confined_worker $tool
	command=$(pgrep -P $tool -x bash)
	BACKGROUND_PIDS+=" $command"
	kill -STOP "$WORKER"
	echo >first
	wait_until grep -q '^State:.t' "/proc/$command/status"
	kill -KILL "$WORKER"
	wait_until test -e passed
	wait_until grep -q 'Killed.*new worker' warnings
	has_confined_worker $tool "$WORKER"
	assert_powerless "$WORKER"
	echo >second
	wait $tool || status=$?
	[ $status = 7 ]
	is 'map(select(.probe | test("plugin_prepare"))) | length' 2
}

@test "an orphan of a command that is not held is still probed" {
	need_uprobes
	mkfifo gate
	background optrace --no-hold --format=json -o hits ./traced:step -- \
		sh -c '(./traced forever & echo $! >orphan); read -r line <gate'
	wait_until grep -qs step hits
	echo >gate
	BACKGROUND_PIDS+=" $(<orphan)"
	wait "$BACKGROUND_PID"
	touch stop
}

@test "opimport parses in a worker that has no capability" {
	mkfifo pipe
	background opimport --session-dir="$SESSION" pipe
	exec 5>pipe
	wait_until has_confined_worker "$BACKGROUND_PID"
	assert_powerless "$WORKER"
	./mkperf 2 >&5
	exec 5>&-
	wait "$BACKGROUND_PID"
	[ "$(opreport --session-dir="$SESSION" --format=csv | samples)" = 2000 ]
}

@test "opimport reads recordings and programs that are another user's alone" {
	local offset
	offset=$(offset_of traced main)
	./mkperf --build-id="$(readelf -n traced | sed -n 's/.*Build ID: //p')" --offset="$offset" 2 >perf.data
	mkdir -p root/opt
	mv traced root/opt/prog
	touch -d @1500000000 root/opt/prog
	sample_file 'old/samples/current/{root}/opt/prog/{dep}/{root}/opt/prog/CYCLES.1000.0.all.all.all' \
		1500000000 0 0 "$offset" 10
	make_private
	opimport --session-dir=first --image-path=root/opt perf.data
	opimport --session-dir=second --root=root old
	rm -r root
	[ "$(opreport --session-dir=first -l --format=csv | samples symbol=main)" -gt 0 ]
	[ "$(opreport --session-dir=second -l --format=csv | samples symbol=main)" = 10 ]
}

@test "input that is refused leaves no session folder" {
	run -1 opimport --session-dir=new traced
	run -1 optrace --session-dir=new absent -- ./traced steps 1
	[ ! -e new ]
}
