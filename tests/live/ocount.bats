# ocount and ophelp on this machine's kernel.

load ../lib

# count EVENT <BRIEF: the sum of its rows.
count() {
	awk -F, -v event="$1" '{ name = $(NF > 2 ? NF - 2 : 1) } NF > 2 && index(name, event) == 1 {
		sum += $(NF - 1) } END { printf "%.0f\n", sum }'
}

has_threads() {
	[ "$(find "/proc/$1/task" -mindepth 1 -maxdepth 1 | wc -l)" = "$2" ]
}

# Starts `faulting` with two threads that wait for a line on descriptor 8.
start_waiting_threads() {
	workload faulting faulting
	mkfifo gate
	exec 8<>gate
	background ./faulting --threads gate 3000 1000
	wait_until has_threads "$BACKGROUND_PID" 3
}

# attach OCOUNT_OPTION...: returns once it counts.
attach() {
	background ocount "$@" >counts 2>messages
	wait_until grep -q Ctrl-C messages
}

@test "every event that ophelp lists is counted or sampled" {
	ophelp >list
	grep -q '^cpu-clock: ' list
	for event in $(sed -n 's/: (counter: all)$//p' list | head -n 20); do
		ophelp --ignore-count --check-events "$event" || ophelp --check-events "$event:1000000"
	done
	[[ $(ophelp --get-default-event) =~ ^(cycles|cpu-clock):[0-9]+:0:[01]:1$ ]]
	ophelp --check-events "$(ophelp --get-default-event)"
}

@test "a command's faults are counted, with those of its children, in OProfile's layout" {
	workload faulting faulting
	ocount -e page-faults sh -c './faulting 3000; ./faulting 2000' >table
	grep -qE '^Events were actively counted for [0-9]+ nanoseconds\.$' table
	grep -qE '^Event counts \(actual\) for /.*/sh:$' table
	grep -qx $'\tEvent                    Count                    % time counted' table
	grep -qE $'^\tpage-faults[:01 ]* 5,[0-4][0-9]{2} +100\\.00$' table
}

@test "the rows of the CPUs add up" {
	workload faulting faulting
	ocount --brief --separate-cpu -e faults ./faulting 3000 >counts
	[ "$(wc -l <counts)" = "$(getconf _NPROCESSORS_ONLN)" ]
	assert_within 100 "$(count faults <counts)" 3100
}

@test "the command keeps its output and its exit status" {
	# shellcheck disable=SC2016
	run -7 --separate-stderr ocount -f counts sh -c 'echo "$1"; exit 7' sh '$(x) -e'
	[ "$output" = "\$(x) -e" ]
	grep -q 'Event counts' counts
	run -139 ocount sh -c 'kill -SEGV $$'
	run -127 ocount no-such-command
	printf 'neither a script nor a program\n' >text
	chmod +x text
	cp counts before
	run -126 ocount -f counts ./text
	cmp counts before
}

@test "a refused event or file does not run the command" {
	run -1 ocount -e page-fualts touch ran
	[[ $output == *"did you mean page-faults?"* ]]
	run -1 ocount -f no/such/folder touch ran
	[ ! -e ran ]
}

@test "a process is counted by thread until it ends" {
	start_waiting_threads
	attach --brief -e faults --process-list "$BACKGROUND_PID,$BACKGROUND_PID" --separate-thread
	printf 'xx' >&8
	wait "$BACKGROUND_PID"
	mapfile -t faults < <(cut -d, -f3 counts | sort -n)
	[ ${#faults[@]} = 3 ]
	assert_within 50 "${faults[1]}" 1050
	assert_within 50 "${faults[2]}" 3050
}

@test "a thread is counted alone" {
	start_waiting_threads
	wait_until grep -qx faulting "/proc/$BACKGROUND_PID/comm"
	tid=$(grep -lx 1000 "/proc/$BACKGROUND_PID"/task/*/comm | cut -d/ -f5)
	attach --brief -e faults --thread-list "$tid"
	printf 'xx' >&8
	wait "$BACKGROUND_PID"
	assert_within 50 "$(count faults <counts)" 1050
}

@test "an interrupt prints the counts" {
	start_waiting_threads
	attach -p "$BACKGROUND_PID"
	kill -INT "$BACKGROUND_PID"
	wait "$BACKGROUND_PID"
	grep -q '^Event counts (actual) for process' counts
}

@test "intervals start from zero, and stop when asked" {
	need_root
	ocount --cpu-list 0 -e cpu-clock --time-interval 90:3 --brief-format >counts
	[ "$(grep -cE '^t:[0-9]+\.[0-9]$' counts)" = 3 ]
	assert_that "$(count cpu-clock <counts) >= 0.299e9"
	workload faulting faulting
	ocount -b -e faults -i 100 sh -c './faulting 3000; sleep 0.3' >counts
	[ "$(grep -c '^timestamp,' counts)" -ge 2 ]
	assert_within 250 "$(count faults <counts)" 3250
}

@test "a plain user counts user space, and is told" {
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" = 2 ] || skip "perf_event_paranoid is not 2"
	user_setup ocount
	run -0 as_user ocount -b -e faults true
	[[ $output == *"user space only"*"faults:0:0:1,"* ]]
	run -1 as_user ocount --system-wide
	[[ $output == *"no permission"*"run as root"* ]]
}

@test "wrong targets are refused" {
	run -1 ocount
	[[ $output == *"nothing to count"* ]]
	run -1 ocount -s -p 1
	[[ $output == *"only one of"* ]]
	run -1 ocount -p 2147483647
	[[ $output == *"no process 2147483647"* ]]
	run -1 ocount -C 2-1
	run -1 ocount -i soon true
	run -1 ocount -t true
}
