# optrace on real processes, all of them its own or the test's.

load ../lib
load ../trace

setup_file() {
	build_traced
}

setup() {
	scratch_setup
	need jq
	need_root
	need_uprobes
	cp "$PROGRAMS"/* .
}

# trace ARGUMENT...: the hits go to the file `hits`, and the warnings to `warnings`.
trace() {
	optrace --format=json -o hits "$@" 2>warnings || { cat warnings; return 1; }
}

# trace_in_background ARGUMENT...: sets TRACER once the probes are armed.
trace_in_background() {
	optrace --format=json -o hits "$@" 2>warnings 3>&- &
	TRACER=$!
	BACKGROUND_PIDS+=" $!"
	wait_until grep -q Tracing warnings
}

# code_of PID: a checksum of the program's code as it is in memory.
code_of() {
	local range
	range=$(awk '$2 ~ /x/ { print $1; exit }' "/proc/$1/maps")
	dd if="/proc/$1/mem" iflag=skip_bytes,count_bytes skip=$((0x${range%-*})) \
		count=$((0x${range#*-} - 0x${range%-*})) status=none | cksum
}

code_is() {
	[ "$(code_of "$1")" = "$2" ]
}

runs_traced() {
	grep -qs 'r-xp.*libc' "/proc/$1/maps" && [ "$(cat "/proc/$1/comm")" = traced ]
}

@test "C++ calls are counted by demangled name, inlined or not, and a return is filtered" {
	for program in ./calls ./calls-O0; do
		optrace --count 'Baz::Foo::do*' '*vector<*>::push_back' -- $program >table
		cat table
		grep -qx ' *5  Baz::Foo::dolart' table
		grep -qx ' *5  Baz::Foo::dofizz' table
		[ "$(awk '/::push_back$/ { n += $1 } END { print n }' table)" = 10 ]
		run -1 grep _Z table
		trace 'Baz::Foo::dofizz%return' --if 'retval == 2' -- $program
		is 'map([.probe, .function, .values])' \
			'[["Baz::Foo::dofizz%return","Baz::Foo::dofizz",{"retval":2}]]'
	done
}

@test "an exception passes through a function with a return probe" {
	[ "$(trace picky%return -- ./calls)" = '5 5 15 121' ]
	is 'map(.values.retval)' '[10,20,40,50]'
}

@test "a tail call is followed to its return, and an exception passes through it" {
	c++ -g -O2 -o tails "$SOURCE/tests/workloads/tail_calls.cpp"
	[ "$(trace direct%return -- ./tails)" = "$(./tails)" ]
	is 'map(.values.retval)' '[10,20,40,-1]'
	[ "$(trace --count '*%return' -- ./tails)" = "$(./tails)" ]
	is 'map({(.function): .count}) | add | [.direct, .inner, .picky, .indirect]' '[4,3,12,null]'
	grep -q 'misses' warnings
}

@test "a return address is replaced only on request" {
	c++ -g -O2 -o tails "$SOURCE/tests/workloads/tail_calls.cpp"
	refuses --uretprobe indirect%return -- ./tails
	trace --uretprobe --stack=3 indirect%return picky -- ./tails calm
	# The stack is cut where the kernel has replaced the address, and says so.
	is '[.[0].stack[].symbol, .[0].stack_truncated, .[1].values.retval]' '["picky",true,10]'
}

@test "a Go function is counted once a call, although its stack moves under a return probe" {
	need go
	cat >deep.go <<-'END'
		package main

		//go:noinline
		func deep(n int) int {
			var room [200]int
			room[n%200] = n
			if n == 0 {
				return 0
			}
			return deep(n-1) + room[n%200]
		}

		func main() { deep(299) }
	END
	go build deep.go
	trace --count main.deep main.deep%return -- ./deep
	is 'map(.count)' '[300,300]'
	go build -ldflags=-w deep.go
	trace --count main.deep -- ./deep
	is 'map(.count)' '[300]'
}

@test "arguments, members, bit fields, locals and untouched globals are read" {
	need clang
	WORKLOAD_CC=clang workload traced traced-clang -O0
	for program in ./traced ./traced-O0 ./traced-clang; do
		trace 'inspect turn name=shape->next->name shape->tag x=shape->corners[1].x shape->area
			shape->tilt shape->id generation untouched.text shape->next->next->id' \
			'note amount' 'inspect@/the middle/ doubled' -- $program values
		is '.[0].values | map(.)' '[1,"inner","four",-3,2.5,-7,9,40,"never read",null]'
		is '.[4:8] | map([.probe, (.values | .turn // .amount // .doubled)])' \
			'[["inspect",2],["note",4],["inspect:6",4],["note",104]]'
		is 'map(.time) | . == sort' true
	done
}

@test "a filter reads values that are not printed, and compares strings" {
	trace inspect --if 'shape->name ~ "squ*" && turn > 1 && !(turn & 1)' -- ./traced values
	is 'map([.probe, .values])' '[["inspect",{}]]'
}

@test "a stack needs no frame pointers, and goes through libc" {
	need ping
	trace --stack libc:inet_pton -- ping -6 -c 1 ::1 || [ -s hits ]
	is '.[0].stack | [.[0].symbol, (map(.symbol) | index("getaddrinfo") as $i | $i > 0)]' \
		'["inet_pton",true]'
	is '.[0].stack | (map(.symbol) | index("getaddrinfo")) as $i | .[$i + 1].image | test("ping")' true
}

@test "stacks are right at a return, in an inlined copy, and under a tail call's return probe" {
	trace --stack=3 note step%return relay%return step -- ./traced values
	stack() {
		is "map(select(.probe == \"$1\"))[0] | [.stack[].symbol]" "$2"
	}
	stack note '["note","inspect","main"]'
	stack relay%return '["relay","outer","main"]'
	stack step '["step","outer","main"]'
	trace --stack=3 step%return -- ./traced values
	stack step%return '["step","outer","main"]'
}

@test "threads and children are followed, and the command's exit status is kept" {
	trace 'step n' -- ./traced family
	is '[map(.values.n), (map(.pid) | unique | length), (map(.tid) | unique | length)]' \
		'[[1,2,3,0],3,4]'
	run -7 optrace --count ./traced:step -- \
		sh -c 'for i in $(seq 30); do ./traced steps 3 & done; wait; exit 7'
	[[ $output == *' 90  ./traced:step' ]]
}

@test "signals and job control reach a held command" {
	cat >script <<-'END'
		trap 'echo caught' USR1
		kill -USR1 $$
		(until grep -q '^State:.[Tt]' /proc/$$/status; do :; done; ./traced steps 1; kill -CONT $$) &
		kill -STOP $$
		./traced steps 2
		kill -TERM $$
	END
	run -143 optrace --format=json -o hits './traced:step n' -- sh script
	[ "$output" = caught ]
	is 'map(.values.n)' '[0,0,1]'
}

@test "another process that runs the same file is not touched" {
	background ./traced forever
	wait_until runs_traced "$BACKGROUND_PID"
	before=$(code_of "$BACKGROUND_PID")
	export -f code_of
	trace ./traced:step -- bash -c "./traced steps 2; code_of $BACKGROUND_PID >during"
	[ "$(cat during)" = "$before" ]
	is length 2
}

@test "a library that dlopen loads misses no hit, even in its constructor" {
	trace 'usdt:my_events:run arg1 arg2 text=arg3:string arg4' usdt:life:loaded \
		'plugin:plugin_prepare state' -- ./traced load "$PWD/libplugin.so"
	is '.[0:3] | map([.probe, .values[]])' \
		'[["plugin:plugin_prepare",7],["usdt:life:loaded"],["usdt:my_events:run",1,-5,"hello",7]]'
	is length 6
	[ ! -s warnings ]
}

@test "an event is recorded once in each channel, unless --rest or --exclude says otherwise" {
	channels() {
		trace "${@:2}" -- ./traced load ./libplugin.so
		is 'map(select(.values.arg1 == 1) | .channel)' "$1"
	}
	channels '["default"]' 'usdt:my_events:*' 'usdt:*'
	channels '["a","b"]' --channel a 'usdt:my_events:*' --channel b 'usdt:*'
	channels '["a"]' --channel a 'usdt:my_events:*' --channel b 'usdt:*' --rest
	is 'map(select(.channel == "b") | .probe) | unique' '["usdt:life:loaded"]'
	channels '["a"]' --channel a 'usdt:my_events:*' --channel b --exclude 'my_events:*' 'usdt:*'
	channels '["b"]' --channel a 'usdt:my_events:*' --if 'arg1 == 2' --channel b --rest 'usdt:*'
}

@test "--overwrite keeps only the newest" {
	trace --overwrite --buffer-size=4K 'step n' -- ./traced steps 500
	is '[length > 5, length < 50, .[-1].values.n, .[0].values.n + length]' '[true,true,499,500]'
	grep -q 'older hits of the channel default were overwritten' warnings
}

@test "hits that find the buffer full are counted" {
	# optrace is stopped while its target runs.
	background sh -c 'until [ -e go ]; do sleep 0.02; done; exec ./traced steps 2000'
	trace_in_background --buffer-size=4K ./traced:step --pid "$BACKGROUND_PID"
	kill -STOP "$TRACER"
	touch go
	wait "$BACKGROUND_PID"
	kill -CONT "$TRACER"
	wait "$TRACER"
	lost=$(sed -n 's/.*lost \([0-9]*\) hits.*/\1/p' warnings)
	[ "$lost" -gt 0 ]
	is "length + $lost" 2000
}

@test "a library's probe that never matched is reported at the end" {
	trace libabsent:work 'usdt:absent:*' ./libplugin.so:plugin_run -- ./traced steps 1
	[ "$(grep -c 'never matched' warnings)" = 3 ]
}

@test "a tracepoint gives its fields, for the command alone, and openat its file's name" {
	grep -q ' perf_syscall_enter$' /proc/kallsyms ||
		skip "this kernel has no tracepoints for system calls"
	background ./traced forever
	trace tracepoint:syscalls:sys_enter_openat tracepoint:sched:sched_process_exec \
		--if 'filename ~ "*traced" || filename ~ "/nonexistent/*"' -- sh -c './traced open; true'
	is 'map([.comm, .values.filename, .values.dfd])' \
		'[["traced","./traced",null],["traced","/nonexistent/untouched",-100]]'
	trace 'tracepoint:syscalls:sys_enter_*sleep' -- sh -c 'sleep 0.1; true'
	is 'map(.comm)' '["sleep"]'
}

@test "--session-dir stores hits as samples, with their stacks" {
	optrace --stack --session-dir="$SESSION" step relay%return -- ./traced values
	opreport --session-dir="$SESSION" -l --format=csv >report.csv
	[ "$(samples symbol=step <report.csv)" = 3 ]
	[ "$(samples symbol=relay <report.csv)" = 3 ]
	opreport --session-dir="$SESSION" --callgraph | grep -q outer
}

@test "a running process is traced until it ends, and is left as it was by kill -9" {
	background ./traced forever
	wait_until runs_traced "$BACKGROUND_PID"
	before=$(code_of "$BACKGROUND_PID")
	trace_in_background --stack 'step n' relay%return --pid "$BACKGROUND_PID"
	wait_until grep -q '"outer"' hits
	run ! code_is "$BACKGROUND_PID" "$before"
	kill -KILL "$TRACER"
	wait_until code_is "$BACKGROUND_PID" "$before"
	rm warnings
	trace_in_background --count step --pid "$BACKGROUND_PID"
	touch stop
	wait "$BACKGROUND_PID"
	wait "$TRACER"
	is 'map(.probe)' '["step"]'
}

@test "--pid follows the children that exist already, in files and in the kernel" {
	background sh -c 'sh -c "./traced forever; :"; :'
	has_grandchild() { pgrep -x traced -P "$(pgrep -P "$BACKGROUND_PID")" >worker; }
	wait_until has_grandchild
	BACKGROUND_PIDS+=" $(<worker)"
	local master=$BACKGROUND_PID
	background ./traced forever
	trace_in_background ./traced:step tracepoint:sched:sched_switch --pid "$master"
	wait_until grep -q traced:step hits
	wait_until grep -q sched_switch hits
	kill -TERM "$TRACER"
	wait "$TRACER"
	is 'map(.pid) | unique' "[$(<worker)]"
	run -1 grep warning warnings
}

@test "a child that outlives the command is named" {
	trace ./traced:step -- sh -c './traced forever 3>&- & echo $! >child; ./traced steps 1'
	BACKGROUND_PIDS+=" $(<child)"
	grep "(pid $(<child)) outlived the command" warnings
}

@test "so is one that outlives a command which --duration ends, even if it is an orphan" {
	# On a busy machine, the time may be up before the command has started both.
	for time in 300ms 3s 20s; do
		trace --duration=$time ./traced:step -- sh -c '(./traced forever 3>&- & echo $! >orphan)
			./traced forever 3>&- & echo $! >child; touch ready; wait'
		BACKGROUND_PIDS+=" $(cat child orphan || true)"
		[ ! -e ready ] || break
	done
	grep "(pid $(<child)).* outlived the command" warnings
	grep "(pid $(<orphan)).* outlived the command" warnings
}

@test "a command runs on unharmed after optrace is killed" {
	background optrace --format=json -o hits ./traced:step ./traced:relay%return 'usdt:*' -- \
		sh -c './traced forever && ./traced load ./libplugin.so && touch finished'
	wait_until grep -qs relay hits
	kill -KILL "$BACKGROUND_PID"
	wait_until has_ended "$BACKGROUND_PID"
	touch stop
	wait_until test -e finished
}

@test "a cgroup's processes are traced, however short their lives, and no others" {
	need_cgroup
	trace_in_background './traced:step n' --cgroup "$CGROUP"
	./traced steps 5
	in_cgroup ./traced family
	kill -TERM "$TRACER"
	wait "$TRACER"
	is 'map(.values.n)' '[1,2,3,0]'
}

@test "without root, hardware breakpoints serve, and what needs more says so" {
	user_setup optrace
	cp "$PROGRAMS"/* .
	machine_has breakpoints as_user || skip "users have no hardware breakpoints here"
	as_user optrace --format=json --stack=2 'step n' step%return -- ./traced family >hits
	is 'map(.values[])' '[1,1,2,2,3,3,0,0]'
	is '.[2].stack | map(.symbol)' '["step","in_thread"]'
	as_user optrace --format=json 'plugin:plugin_prepare state' -- ./traced load ./libplugin.so >hits
	is 'map(.values.state)' '[7,7]'
	as_user optrace --format=json relay%return -- ./traced values >hits
	is 'map(.values.retval) | length' 3
	OPTRACE=(as_user optrace)
	refuses 'hardware breakpoints; more need root' '*' -- ./calls-O0
	refuses 'needs root' 'inspect shape->id' -- ./traced
	refuses 'needs root' tracepoint:sched:sched_switch -- ./traced
	refuses 'need root' ./traced:step --cgroup /
}

@test "a plain user's program that becomes non-dumpable keeps its probes, and is told of once" {
	user_setup optrace
	machine_has breakpoints as_user || skip "users have no hardware breakpoints here"
	workload undumpable undumpable
	for mode in threads children; do
		as_user optrace --format=json --count step -- ./undumpable $mode >hits 2>warnings
		is 'map(.count)' '[4]'
		[ "$(grep -c 'not dumpable' warnings)" = 1 ]
	done
	as_user optrace --format=json --count step -- ./undumpable alone >hits 2>warnings
	is 'map(.count)' '[4]'
	[ ! -s warnings ]
}
