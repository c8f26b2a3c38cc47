#!/usr/bin/env bats
# All of a job's time is in its profile, however short its tasks, and nobody else's is.

load ../lib
load ../bpf

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	for name in mixed_job three_to_one other_recorder; do workload $name $name; done
	export PATH=$BATS_FILE_TMPDIR:$PATH
}

csv() {
	opreport --format=csv "$@" 2>/dev/null
}

plain_user_setup() {
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" = 2 ] || skip "kernel.perf_event_paranoid is not 2"
	user_setup operf ocount
	cp "$BATS_FILE_TMPDIR"/{mixed_job,three_to_one} bin/
}

# set_group_id PROGRAM COPY
set_group_id() {
	need_root
	[[ $(findmnt -no OPTIONS -T .) != *nosuid* ]] || skip "this folder is mounted nosuid"
	grep -q '^NoNewPrivs:.0' /proc/self/status || skip "no exec may gain privileges here"
	install -m 2755 -g 4242 "$BATS_FILE_TMPDIR/$1" "$2"
}

# assert_true_to_clock POINTS: the profile against what mixed_job wrote to `clock`.
assert_true_to_clock() {
	local long_share all_ms
	read -r long_share all_ms <clock
	csv -l >symbols.csv
	assert_within "$1" "$(share symbol=long_work <symbols.csv)" "$long_share"
	# A hypervisor's pauses are sampled, and are not on the job's clock.
	assert_that "$(samples <symbols.csv) > 0.9 * $all_ms && $(samples <symbols.csv) < 1.5 * $all_ms"
	assert_within 5 "100 * $(account time.cpu_ns) / 1e6 / $all_ms" 100
}

# A parent that only waits, as SERVER, and a child that is busy already.
start_server() {
	background "$@" sh -c 'three_to_one 100000 & echo $$ $! >pids; wait'
	wait_until test -s pids
	read -r SERVER worker <pids
	BACKGROUND_PIDS+=" $worker $SERVER"
}

@test "root's samples of short threads and processes are where their time went" {
	need_root
	for kind in threads processes; do
		operf -e cpu-clock mixed_job $kind >clock
		assert_true_to_clock 3
		assert_that "$(share symbol=short_work <symbols.csv) > 20"
		[ "$(account unsampled)" = 0 ]
	done
}

@test "so they are with stacks, and for set-group-ID children, and a busy stranger leaves no trace" {
	need_bpf
	set_group_id mixed_job privileged
	background three_to_one 100000
	operf -g -e cpu-clock mixed_job "$PWD/privileged" >clock
	assert_true_to_clock 3
	assert_that "$(share 'application=*/privileged' symbol=short_work <symbols.csv) > 10"
	[ "$(samples 'application=*/three_to_one' <symbols.csv)" = 0 ]
	[ "$(account dropped)" = 0 ]
	run -1 grep -r three_to_one oprofile_data
}

@test "without BPF, whole CPUs are watched only for samples that have no stacks" {
	need_bpf
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" -le 2 ] || skip "CAP_PERFMON is not enough here"
	background three_to_one 100000
	run -0 without_bpf operf -V -g -e cpu-clock true
	[[ $output == *"events follow tasks"* ]]
	without_bpf operf -e cpu-clock mixed_job processes >clock
	assert_true_to_clock 3
	[ "$(account unsampled)" = 0 ]
	[ "$(samples 'application=*/three_to_one' <symbols.csv)" = 0 ]
}

@test "the command's cgroups are those that it would have had" {
	need_root
	[ "$(operf cat /proc/self/cgroup)" = "$(cat /proc/self/cgroup)" ]
}

@test "a plain user's shares stay true, with a row for the time that has no samples" {
	plain_user_setup
	cp bin/mixed_job brief
	as_user operf -g -e cpu-clock mixed_job "$PWD/brief" >clock
	assert_true_to_clock 5
	assert_that "$(share 'application=*/brief' 'image=[unsampled]' <symbols.csv) > 30"
	[ "$(account unsampled)" = "$(samples 'image=[unsampled]' <symbols.csv)" ]
	opexport --format=folded 2>/dev/null | grep -q '^brief;\[unsampled\] '
}

@test "a plain user's short threads, and set-group-ID children, are in that row" {
	plain_user_setup
	as_user operf -e cpu-clock mixed_job threads >clock
	assert_true_to_clock 5
	set_group_id three_to_one privileged
	as_user operf -e cpu-clock sh -c './privileged 150; true'
	assert_that "$(csv | share 'application=[privileged]' 'image=[unsampled]') > 30"
}

@test "the kernel's time is in that row only if it was asked for" {
	plain_user_setup
	as_user operf -e cpu-clock dd if=/dev/zero of=/dev/null bs=1M count=4000
	assert_that "$(csv | share 'application=*/dd' 'image=[unsampled]') > 80"
	# dd alone may have no sample in user space, and an empty run is not stored.
	as_user operf -e cpu-clock:1000000:0:0:1 bash -c \
		'for _ in {1..30000}; do :; done; exec dd if=/dev/zero of=/dev/null bs=1M count=4000'
	[ "$(account unsampled)" -le 1 ]
}

@test "so it is for other events, whose periods no short task completes" {
	plain_user_setup
	job='for i in $(seq 200); do /bin/true; done'
	as_user operf -e page-faults:1 sh -c "$job"
	faults=$(account stored)
	as_user operf -e page-faults:200 sh -c "$job"
	assert_within 10 "100 * 200 * $(account stored) / $faults" 100
}

@test "--pid follows the children that exist already" {
	need_root
	start_server env
	operf -g --pid "$SERVER" sleep 0.5
	assert_that "$(csv -l | share symbol=three_parts) > 50"
	[ "$(csv | samples 'application=*/operf')" = 0 ]
}

@test "so it does for a plain user, and in ocount" {
	plain_user_setup
	drop=()
	if [ "$(id -u)" = 0 ]; then drop=(setpriv --reuid=65534 --regid=65534 --clear-groups); fi
	start_server "${drop[@]}" env PATH="$USER_HOME/bin:$PATH"
	as_user operf --pid "$SERVER" sleep 0.5
	assert_that "$(csv -l | share symbol=three_parts) > 50"
	as_user ocount -b -e task-clock -p "$SERVER" -i 500:1 >count.csv
	assert_that "$(awk -F, '/^task-clock/ { print $2 }' count.csv) > 1e6"
}

@test "a child that outlives the command is named" {
	plain_user_setup
	for user in env as_user; do
		rm -rf oprofile_data pid
		$user operf sh -c 'sleep 60 & echo $! >pid' 2>err 3>&-
		BACKGROUND_PIDS+=" $(cat pid)"
		grep -q "(pid $(cat pid)) outlived the command" err
		run -0 $user operf sh -c 'sleep 0.01 & wait'
		[[ $output != *outlived* ]]
	done
}

@test "another recorder's records are as they would be without us" {
	need_root
	operf other_recorder
}

@test "a run whose time is all in that row is kept when the next is made" {
	plain_user_setup
	as_user operf -e cpu-clock dd if=/dev/urandom of=/dev/null bs=16M count=2
	as_user operf -e cpu-clock mixed_job threads >clock
	assert_that "$(csv session:previous | share 'application=*/dd') > 90"
}
