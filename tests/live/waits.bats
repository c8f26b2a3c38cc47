# Recording the time off the CPU: with BPF, and as a plain user without it.

load ../lib
load ../bpf
load ../waits

setup_file() {
	cd "$BATS_FILE_TMPDIR" && workload waiting waiting
}

setup() {
	scratch_setup
	cp "$BATS_FILE_TMPDIR/waiting" .
}

teardown() {
	scratch_teardown
	if [ -n "${QUOTA_GROUP:-}" ]; then wait_until rmdir "$QUOTA_GROUP"; fi
}

become_user() {
	user_setup operf
	cp "$BATS_FILE_TMPDIR/waiting" .
	machine_has sampling as_user || skip "a plain user may sample nothing here"
}

# user_operf ARGUMENT...: the session is then ours, so that our reports trust it.
user_operf() {
	as_user operf "$@" && chown -R "$(id -u)" oprofile_data
}

is_blocked() {
	[ "$(grep -l '^State:.S' "/proc/$1"/task/*/status | wc -l)" = 2 ]
}

is_past() {
	[ "$(date +%s%3N)" -gt "$1" ]
}

# covered_ms [ARGUMENT...]: the milliseconds that the session covers.
covered_ms() {
	opreport --stats "$@" 2>/dev/null | awk -F '[()]' '/^Covers/ { print $2 * ($2 ~ /ms/ ? 1 : 1000) }'
}

@test "work, naps, a lock and a read each have their wall time" {
	need_wait_hooks
	operf --wall ./waiting parts >clock
	assert_parts 3
	assert_that "$(spent ';block_in_read;.*;vfs_read;[^;]*pipe_read ' event:asleep) > 450"
	assert_that "$(spent 'bpf|;schedule[; ]' event:off-cpu) == 0"
	assert_that "$(account unsampled) + $(account kernel.lost) == 0"
}

@test "so they have for a plain user" {
	become_user
	user_operf --wall ./waiting parts >clock
	assert_parts 6
}

@test "short waits are not charged to the long ones between them" {
	need_wait_hooks
	operf --wall ./waiting mixed >clock
	assert_parts 3
}

@test "nor are they for a plain user, whose stacks are whole with frame pointers too" {
	become_user
	workload waiting waiting -O0
	user_operf --wall ./waiting mixed >clock
	assert_parts 6
}

@test "waits that are too short for a look are not charged to those that are seen" {
	become_user
	user_operf --wall ./waiting blinks >clock
	assert_that "$(spent ';doze[; ]' event:asleep) < $(own doze) + 0.2 * $(own blink)"
	assert_that "$(spent ';doze[; ]' event:asleep) > 0.7 * 400 * 2"
	assert_that "$(spent ';blink[; ]|unsampled') > 0.7 * $(own blink)"
}

assert_never_waking_thread() {
	assert_within 100 "$(spent ';stay;never_wake[; ]')" "$(own all)"
	assert_that "$(IDLE=hide spent ';never_wake' event:asleep) == 0"
	# This one worked first, and then slept through whole flushes.
	assert_within 30 "$(IDLE=hide spent ';doze;' event:asleep)" 900
}

@test "a thread that never wakes is counted once, however many flushes it spans, and is idle" {
	need_wait_hooks
	operf --wall --flush-interval=200ms ./waiting stuck 900 >clock
	assert_never_waking_thread
}

@test "so it is for a plain user" {
	become_user
	user_operf --wall --flush-interval=200ms ./waiting stuck 900 >clock
	assert_never_waking_thread
}

# assert_blocked_before OPERF...
assert_blocked_before() {
	wait_until is_blocked "$BACKGROUND_PID"
	"$@" --wall --flush-interval=200ms --pid="$BACKGROUND_PID" sleep 0.7
	assert_within 0.1 "$(spent ';stay;never_wake[; ]') / $(covered_ms)" 1
	assert_within 0.1 "$(spent ';main;.*block_in_read[; ]') / $(covered_ms)" 1
}

@test "threads that were blocked before the recording count from its start, and strangers do not" {
	need_wait_hooks
	background ./waiting woken 1000000
	background ./waiting stuck 0
	assert_blocked_before operf
	assert_that "$(spent ';nap') == 0"
}

@test "so they do for a plain user" {
	become_user
	mkfifo pid
	# shellcheck disable=SC2016
	as_user sh -c 'echo $$; exec ./waiting stuck 0' >pid 3>&- &
	read -r BACKGROUND_PID <pid
	BACKGROUND_PIDS+=" $BACKGROUND_PID"
	assert_blocked_before user_operf
}

@test "so they do for root without BPF" {
	need_root
	need_sampling_without_bpf
	background ./waiting stuck 0
	assert_blocked_before without_bpf operf
}

@test "off-cpu can be recorded alone, at a period of its own, and tells an uninterruptible wait" {
	machine_has sampling || skip "nothing may be sampled here"
	operf --event=off-cpu:500000 ./waiting vfork 300 >clock
	opreport --stats >stats
	run -1 grep cpu-clock stats
	grep -q 'off-cpu.*uninterruptible.* count 500000' stats
	opexport --format=folded event:uninterruptible >stacks
	assert_that "$(awk '/wait_for_child|vfork/ { periods += $NF } END { print periods + 0 }' stacks) >= 2 * 290"
}

assert_starved() {
	assert_that "$(spent ';work[; ]' event:runnable) > 150"
	assert_within 6 "100 * $(spent ';work[; ]' event:runnable) / $(own work)" "100 - 100 * 200 / $(own work)"
	assert_that "$(spent ';work[; ]' event:asleep) == 0"
}

@test "a thread that its neighbours starve is waiting for a CPU" {
	need_wait_hooks
	background taskset -c "$(first_cpu)" ./waiting spin 100000
	background taskset -c "$(first_cpu)" ./waiting spin 100000
	taskset -c "$(first_cpu)" operf --wall ./waiting spin 200 >clock
	assert_starved
}

@test "so it is for a plain user, beside neighbours" {
	become_user
	background taskset -c "$(first_cpu)" ./waiting spin 100000
	background taskset -c "$(first_cpu)" ./waiting spin 100000
	taskset -pc "$(first_cpu)" "$BASHPID"
	user_operf --wall ./waiting spin 200 >clock
	assert_starved
}

# Sets QUOTA_GROUP to a cgroup that may use a fifth of a CPU.
need_quota() {
	local v1
	v1=$(awk '$3 == "cgroup" && $4 ~ /(^|,)cpu(,|$)/ { print $2; exit }' /proc/self/mounts)
	if [ -n "$v1" ]; then
		QUOTA_GROUP=$(mktemp -d "$v1/oplens-XXXXXX") && echo 20000 >"$QUOTA_GROUP/cpu.cfs_quota_us"
	else
		need_cgroup
		[ -e "$CGROUP/cpu.max" ] && echo 20000 >"$CGROUP/cpu.max"
	fi || skip "no cgroup can be given a CPU quota here"
}

@test "so is a thread that has used up its quota" {
	need_wait_hooks
	need_quota
	# shellcheck disable=SC2016
	operf --wall sh -c 'echo $$ >"$0/cgroup.procs" && exec ./waiting spin 200' "${QUOTA_GROUP:-$CGROUP}" >clock
	assert_that "$(own work) > 700"
	assert_that "$(spent ';work[; ]' event:runnable) > 0.9 * ($(own work) - 200)"
	assert_that "$(spent ';work[; ]' event:asleep) == 0"
}

# assert_queued_after_waking POINTS OPERF...: it has the lowest priority, so waking does not run it.
assert_queued_after_waking() {
	[ -e /proc/self/schedstat ] || skip "the kernel does not time its run queues"
	background taskset -c "$(first_cpu)" ./waiting spin 100000
	"${@:2}" --wall taskset -c "$(first_cpu)" chrt --batch 0 ./waiting woken 300 >clock
	assert_that "$(own queued) > $(own nap) / 2"
	assert_within "$1" "100 * $(spent ';nap[; ]' event:runnable) / $(spent ';nap[; ]')" "100 * $(own queued) / $(own nap)"
}

@test "the time from a wake-up until the thread runs is waiting for a CPU, and not sleep" {
	need_wait_hooks
	assert_queued_after_waking 10 operf
}

@test "so it is for a plain user, after a wake-up" {
	become_user
	assert_queued_after_waking 15 user_operf
}

@test "the daemon records a cgroup's waits, and neither a stranger's nor those of a pause" {
	need_wait_hooks
	background ./waiting woken 1000000
	need_cgroup
	background ./waiting stuck 0
	wait_until is_blocked "$BACKGROUND_PID"
	daemon_start --wall
	opcontrol --status | grep -qx 'Wall time: yes'
	in_cgroup ./waiting vfork 200 >clock
	opcontrol --stop
	in_cgroup ./waiting mixed >/dev/null
	opcontrol --start
	daemon_stop
	export STACKS_SESSION=$SESSION
	assert_that "$(spent ';wait_for_child;' event:uninterruptible) >= 195"
	assert_that "$(spent ';wait_for_child;' event:uninterruptible) <= $(own wait_for_child) + 5"
	assert_that "$(spent ';never_wake;') >= 200"
	assert_that "$(spent ';nap;|;doze;') == 0"
}

@test "the daemon splits a long wait at a minute's end" {
	need_wait_hooks
	need_cgroup
	workload shifted_clock shifted.so -shared -fPIC
	background ./waiting stuck 0
	wait_until is_blocked "$BACKGROUND_PID"
	local now_ms shift_ms minute side
	now_ms=$(date +%s%3N)
	minute=$(((now_ms / 60000 + 2) * 60))
	shift_ms=$((minute * 1000 - 2500 - now_ms))
	CLOCK_SHIFT_MS=$shift_ms LD_PRELOAD=$PWD/shifted.so daemon_start --wall --frequency=99
	[ "$(date +%s%3N)" -lt $((now_ms + 2200)) ] || skip "the machine is too busy to start the daemon in time"
	wait_until is_past $((now_ms + 3200))
	daemon_stop
	for side in "until:@$minute" "since:@$minute"; do
		opreport --session-dir="$SESSION" --wall --idle=show -l --format=csv "$side" >rows
		assert_within 50 "$(csv_sum period symbol=never_wake <rows) / 1e6" \
			"$(covered_ms --session-dir="$SESSION" "$side")"
	done
}

# assert_script_waits RUNNER...: functions that wait briefly, and through several flushes.
assert_script_waits() {
	"$@"
	assert_that "$(spent '[;:]brief;' event:off-cpu) > 150"
	assert_within 60 "$(spent '[;:]lengthy;' event:asleep)" 700
}

write_python() {
	cat >waits.py <<-'END'
		import time
		def brief(): time.sleep(0.001)
		def lengthy(): time.sleep(0.7)
		for _ in range(400): brief()
		lengthy()
	END
}

@test "waits have Python's frames, even before they end" {
	need_wait_hooks
	need /usr/bin/python3
	write_python
	assert_script_waits operf --wall --flush-interval=200ms /usr/bin/python3 waits.py
}

@test "so they have for a plain user, in Python" {
	need /usr/bin/python3
	become_user
	write_python
	assert_script_waits user_operf --wall --flush-interval=200ms /usr/bin/python3 waits.py
}

@test "what cannot be recorded is refused, with the way out" {
	run -1 operf --event=off-cpu:10 true
	[[ $output == *"from 100000 to"* ]]
	run -1 operf --event=off-cpu::4 true
	[[ $output == *"takes only a count"* ]]
	run -1 operf --event=off-cpu,off-cpu:200000 true
	[[ $output == *"only once"* ]]
	run ! ocount --events=off-cpu true
	[[ $output == *"operf --wall"* ]]
	need_cgroup
	need_sampling_without_bpf
	run -1 without_bpf operf --wall --cgroup="$CGROUP" true
	[[ $output == *"a command or --pid needs neither"* ]]
}

@test "waits have the frames of Ruby, Perl and Node.js, even before they end" {
	need_wait_hooks
	need ruby perl node
	assert_script_waits operf --wall --flush-interval=200ms ruby --disable-gems -e '
		def brief() = sleep(0.001)
		def lengthy() = sleep(0.7)
		400.times { brief }
		lengthy'
	assert_script_waits operf --wall --flush-interval=200ms perl -e '
		sub brief { select undef, undef, undef, 0.001 }
		sub lengthy { select undef, undef, undef, 0.7 }
		brief() for 1 .. 400;
		lengthy()'
	assert_script_waits operf --wall --flush-interval=200ms node -e '
		const cell = new Int32Array(new SharedArrayBuffer(4));
		function brief() { Atomics.wait(cell, 0, 0, 1); }
		function lengthy() { Atomics.wait(cell, 0, 0, 700); }
		for (let i = 0; i < 400; i++) brief();
		lengthy();
		// V8 is asked for names after the sample, so it must still be there.
		setTimeout(() => {}, 500);'
}

@test "and those of PHP" {
	need_wait_hooks
	need php
	# shellcheck disable=SC2016
	assert_script_waits operf --wall --flush-interval=200ms php -n -r '
		function brief() { usleep(1000); }
		function lengthy() { usleep(700000); }
		for ($i = 0; $i < 400; $i++) brief();
		lengthy();'
}

@test "samples that are read only once Node.js has gone have their frames or a counted reason" {
	need_wait_hooks
	need node
	operf --wall node -e '
		const cell = new Int32Array(new SharedArrayBuffer(4));
		function last() { Atomics.wait(cell, 0, 0, 30); process.kill(process.pid, "SIGKILL"); }
		setTimeout(last, 400);' || true
	assert_that "$(spent 'AtomicsWait|FutexEmulation' event:asleep) >= 25"
	assert_that "$(spent '[;:]last;' event:asleep) + $(account script.unreadable event:asleep) >= 25"
}

@test "so has the last wait of a worker whose heap goes before its process does" {
	need_wait_hooks
	need node
	cat >worker.js <<-'END'
		const { Worker, isMainThread } = require("worker_threads");
		function last() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300); }
		if (isMainThread) new Worker(__filename).on("exit", () => setTimeout(() => {}, 300));
		else last();
	END
	operf --wall node worker.js
	assert_that "$(spent '[;:]last;' event:asleep) + $(account script.changed event:asleep) + \
		$(account script.unreadable event:asleep) >= 280"
}

@test "a wait that goes on deep in Ruby has the names of its outermost frames" {
	need_wait_hooks
	need ruby
	local script
	script=$(printf 'long%.0s' {1..30}).rb
	printf '%s\n' 'def down(n) = n == 0 ? sleep(0.7) : down(n - 1)' 'def top() = down(200)' top >"$script"
	operf --wall --flush-interval=200ms ruby --disable-gems "$script"
	assert_that "$(spent '[;:]top;' event:asleep) > 600"
}
