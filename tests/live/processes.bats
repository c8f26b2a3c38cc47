# Processes are followed through forks, execs, renames and exits, however many and however brief.

load ../lib
load attribution

# The daemon may hold each file that any process maps, once; identity.bats checks the limit on those.
descriptors() {
	find -L "/proc/$(worker_of "$DAEMON_PID")/fd" -mindepth 1 -maxdepth 1 -printf '%y %D:%i\n' 2>/dev/null |
		awk '$1 != "f" || seen[$2]++' | wc -l
}

# under_pressure MODE COUNT [OPCONTROL_OPTION...]: also checks that the daemon holds no descriptor for each.
under_pressure() {
	local before
	workload pressure pressure
	daemon_start "${@:3}"
	before=$(descriptors)
	in_cgroup ./pressure "$1" "$2"
	opcontrol --dump
	assert_that "$(descriptors) <= $before + 32"
	stop_and_report
}

@test "short-lived forks of a parent that began before the daemon are named" {
	workload lifetimes lifetimes
	before_daemon ./lifetimes --stop forks
	stop_and_report
	assert_all_in_hot lifetimes 99
}

@test "a thread is named after its main thread has exited" {
	workload lifetimes lifetimes
	daemon_start
	in_cgroup ./lifetimes orphan
	stop_and_report
	assert_all_in_hot lifetimes 98
}

@test "so it is when the main thread exited before the daemon began" {
	workload lifetimes lifetimes
	before_daemon ./lifetimes --stop orphan
	stop_and_report
	assert_all_in_hot lifetimes 98
}

@test "and when its file can be had only through that thread" {
	workload lifetimes lifetimes
	need_cgroup
	background ./lifetimes --stop orphan
	wait_until is_stopped "$BACKGROUND_PID"
	rm lifetimes
	daemon_start
	kill -CONT "$BACKGROUND_PID"
	wait "$BACKGROUND_PID"
	stop_and_report
	assert_all_in_hot lifetimes 98
}

@test "tasks that rename themselves keep their mappings and their application" {
	workload lifetimes lifetimes
	daemon_start
	in_cgroup ./lifetimes renamed
	stop_and_report
	assert_all_in_hot lifetimes 98
}

@test "a program that a shell script starts is its own application" {
	workload lifetimes lifetimes
	printf '#!/bin/sh\n./lifetimes plain\nexec ./lifetimes plain\n' >wrapper
	chmod +x wrapper
	daemon_start
	in_cgroup ./wrapper
	stop_and_report
	assert_all_in_hot lifetimes 98
}

@test "of 3,000 short processes at most 0.1% of samples are unknown" {
	local options=()
	# Thunks count here too. They take half of the limit, which 1,000 samples cannot tell from all of it.
	if has_unlisted_thunks; then options=(--frequency=10000); fi
	under_pressure execs 3000 "${options[@]}"
	assert_that "$TOTAL >= 1000"
	assert_that "$(samples 'image=[unknown]' <images.csv) <= 0.001 * $TOTAL"
	assert_that "$(share 'application=*pressure' <images.csv) >= 99"
	assert_that "$(samples 'image=*pressure' symbol=hot <symbols.csv) > 0"
}

@test "10,000 threads at once are named" {
	[ "$(ulimit -u)" = unlimited ] || [ "$(ulimit -u)" -gt 12000 ] || skip "ulimit -u is too low"
	under_pressure threads 10000
	assert_all_in_hot pressure 75
}

@test "code among 60,000 mappings is found" {
	under_pressure mappings 60000
	assert_little_unknown
	assert_that "$(samples 'image=anon (tgid:*' <images.csv) >= 50"
}

@test "a JIT that churns regions loses no sample" {
	under_pressure churn 10000
	assert_little_unknown
	assert_that "$(samples 'image=anon*' <images.csv) >= 0.9 * $(user_samples)"
}

@test "the whole machine is profiled with OProfile's own options" {
	need_root
	workload lifetimes lifetimes
	opcontrol --session-dir="$SESSION"
	opcontrol --reset
	daemon_start_machine -V --event=CPU_CLK_UNHALTED:500000:0:1:1 --no-vmlinux
	./lifetimes plain
	opcontrol -V --shutdown
	opreport --session-dir="$SESSION" >report
	grep -E '^ *[0-9]{3,} +[0-9.]+ lifetimes$' report
}
