# optrace --latency, --slower-than, --duration and --weight. A busy machine only makes calls longer, so
# times are held to lower bounds, and to the program's own clock.

load ../lib
load ../trace

setup_file() {
	c++ -g -O2 -pthread -o "$BATS_FILE_TMPDIR/timed" "$SOURCE/tests/workloads/timed_calls.cpp"
	c++ -g -O0 -pthread -o "$BATS_FILE_TMPDIR/timed-O0" "$SOURCE/tests/workloads/timed_calls.cpp"
}

setup() {
	scratch_setup
	need jq
	need_root
	need_uprobes
	cp "$BATS_FILE_TMPDIR"/timed* .
}

trace() {
	optrace --format=json -o hits "$@" 2>warnings || { cat warnings; return 1; }
	cat warnings >&2
}

COUNTS='map({(.function): .count}) | add'

@test "each function has its count, total, percentiles and maximum, as the program's clock has them" {
	trace --latency serve -- ./timed uneven | sort -n >own
	is 'map(keys_unsorted)' '[["function","count","total_ns","median_ns","p99_ns","max_ns"]]'
	is '.[0] | [.function, .count, .median_ns >= 200000, .max_ns >= 3e8, .total_ns >= 3.198e8]' \
		'["serve",100,true,true,true]'
	is ".[0] | [.median_ns <= 1.008 * $(sed -n 50p own), .p99_ns <= 1.008 * $(sed -n 99p own),
		.max_ns <= $(sed -n 100p own), .total_ns <= $(jq -s add own)] | all" true
	[ ! -s warnings ]
}

@test "the text has a row and a histogram, whose counts add up" {
	optrace --latency -o text serve hang -- ./timed threads
	cat text
	grep -Eqx ' +100( +[0-9.]+ [mu]?s){4}  serve' text
	grep -Eqx ' +0( +-){4}  hang' text
	[ "$(awk '$3 == "to" { calls += $6 } END { print calls }' text)" = 100 ]
}

@test "each level of a recursion, and each thread, is timed by itself" {
	trace --latency descend -- ./timed recursion
	is '.[0] | [.count, .median_ns >= 5e6, .median_ns < .max_ns, .max_ns >= 1e7, .total_ns >= 5.5e7]' \
		'[10,true,true,true,true]'
	trace --slower-than=499us 'serve request retval' -- ./timed threads
	is '[length, (map(.tid) | unique | length), all(.values.retval == .values.request + 6)]' '[100,4,true]'
}

@test "a call that an exception or longjmp ends is counted, and is not taken for the next one's start" {
	for program in ./timed ./timed-O0; do
		trace --slower-than=1ns forwards risky -- $program broken
		is 'map([.function, .values.how]) | sort' \
			'[["forwards",0],["forwards",0],["risky",0],["risky",0],["risky",0],["risky",0]]'
		grep -q 'calls of forwards that were not timed: 4 never returned' warnings
		grep -q 'calls of risky that were not timed: 4 never returned' warnings
	done
}

@test "tail calls are followed, round a loop and into a library, or are counted" {
	trace --latency ping nap doze -- ./timed tails
	is "$COUNTS | [.ping, .nap, .doze]" '[1,2,1]'
	is 'map({(.function): .median_ns}) | add | [.ping >= 5e6, .nap >= 2e6, .doze >= 2e6] | all' true
	grep -q 'calls of nap that were not timed: 1 left by a tail call' warnings
	trace --slower-than=1ms doze -- ./timed tails
	is 'map([.stack[0:2][].symbol, .values])' '[["doze","main",{"microseconds":2000,"retval":0}]]'
	trace --latency --uretprobe nap -- ./timed tails
	is "$COUNTS" '{"nap":3}'
}

@test "a Go call is timed although its stack moves and it changes threads, and a panic passes" {
	need go
	go build -o goroutines "$SOURCE/tests/workloads/timed_calls.go"
	[ "$(trace --latency --uretprobe main.handle main.deep -- ./goroutines)" = 1225 ]
	is "$COUNTS | [.\"main.handle\", .\"main.deep\"]" '[18,900]'
	is 'all(.median_ns >= 2e6)' true
	[ "$(cat warnings)" = "$(grep 'main.handle that were not timed: 2 never returned[^;]*$' warnings)" ]
}

@test "--slower-than prints only slow calls, with their arguments, result and stack" {
	for program in ./timed ./timed-O0; do
		trace --slower-than=299ms serve -- $program uneven >own
		is 'all(.duration_ns > 2.99e8)' true
		is 'map(select(.values.request == 42) | [.values, .stack[0].symbol, any(.stack[]; .symbol == "main")])' \
			'[[{"request":42,"name":"the slow one","microseconds":300000,"retval":54},"serve",true]]'
	done
	optrace --slower-than=1us 'serve name' --if 'retval == 54 && request < 49 && duration > 1000' \
		-o text -- ./timed uneven >own
	[ "$(grep -c took text)" = 1 ]
	grep -Eq ' serve took [0-9.]+ m?s name="the slow one"$' text
}

@test "quick calls take no room for stacks, so a slow one among many is not lost" {
	trace --slower-than=299ms quick -- ./timed flood 20000
	is 'map(select(.values.n < 0) | .stack[0:2] | map(.symbol))' '[["quick","main"]]'
	[ ! -s warnings ]
}

@test "no call is timed across lost hits" {
	# The worker is stopped, so that the ring fills. Every call returns its argument, so the entry of
	# one and the return of another would differ.
	cat >stall.c <<-'END'
		#include <signal.h>
		#include <stdlib.h>
		#include <unistd.h>
		__attribute__((noipa)) int echo(int n, int worker)
		{
			if (worker) {
				kill(worker, SIGCONT);
				usleep(300000);
			}
			return n;
		}
		int main(int argc, char **argv)
		{
			kill(atoi(argv[1]), SIGSTOP);
			for (int n = 0; n < 500; n++)
				echo(n, n == 499 ? atoi(argv[1]) : 0);
			return 0;
		}
	END
	cc -g -O2 -o stall stall.c
	# shellcheck disable=SC2016
	trace --slower-than=1ns --stack-size=256 --buffer-size=8K './stall:echo n retval' -- \
		sh -c 'exec ./stall "$(pgrep -P $PPID oplens-worker)"'
	is '[length > 0, length < 500, all(.values.n == .values.retval)]' '[true,true,true]'
	grep -q 'lost [0-9]* hits' warnings
}

@test "--duration ends a command, and counts the call that was still open" {
	background ./timed hang >own
	wait_until grep -q hanging own
	trace --duration=0.2 --count hang --pid "$BACKGROUND_PID"
	kill -0 "$BACKGROUND_PID"
	trace --duration=2s --latency hang -- ./timed hang
	is "$COUNTS" '{"hang":0}'
	grep -q 'calls of hang that were not timed: 1 had not returned when tracing ended$' warnings
	run -3 optrace --duration=1h --count libc:exit -- sh -c 'exit 3'
}

@test "of a running process, only the calls at the two ends of the trace go untimed" {
	background ./timed steady
	wait_until grep -q timed "/proc/$BACKGROUND_PID/maps"
	trace --duration=0.5 --slower-than=1h serve --pid "$BACKGROUND_PID"
	sed -E 's/1 (had not returned|returned with no entry)//g' warnings >rest
	run -1 grep -E '[0-9]+ (never|had|returned|left|ran)' rest
}

@test "the manual's recipe for who allocates counts bytes" {
	sed -n '/^## Who allocates/,/opreport/ s/^    //p' "$SOURCE/doc/tracing.md" |
		sed 's|\./a\.out|./timed allocate|' >recipe
	bash -e recipe
	opexport --session-dir=mallocs --format=folded --weight=period >folded
	[ "$(awk '/allocate_much/ { bytes += $NF } END { print bytes }' folded)" = 3000000 ]
	[ "$(awk '/allocate_often/ { bytes += $NF } END { print bytes }' folded)" = 16000 ]
}

@test "a weight that is negative is counted, and a call can weigh its duration" {
	trace --session-dir=s --weight=n quick -- ./timed flood 1002
	grep -q '1 hits were not stored' warnings
	[ "$(opreport --session-dir=s --format=csv | csv_sum period)" = $((999 * 1000 / 2 + 1001)) ]
	trace --session-dir=s --latency --weight=duration descend -- ./timed recursion
	is '.[0].total_ns' "$(opreport --session-dir=s --format=csv | csv_sum period)"
}

@test "a plain user times calls with hardware breakpoints" {
	user_setup optrace
	machine_has breakpoints as_user || skip "users have no hardware breakpoints here"
	cp "$BATS_FILE_TMPDIR/timed" .
	as_user optrace --format=json -o hits --latency serve -- ./timed threads
	is '.[0] | [.count, .median_ns >= 5e5]' '[100,true]'
	as_user optrace --format=json -o hits --slower-than=9ms descend --if 'depth == 10' -- ./timed recursion
	is 'map([.values.depth, .stack[0:2][].symbol])' '[[10,"descend","main"]]'
}
