#!/usr/bin/env bats
# Which process it was, and in which seconds.

load ../lib
load ../report

teardown() {
	scratch_teardown
	if [ -n "${V1_CGROUP:-}" ]; then rmdir "$V1_CGROUP"; fi
}

moment() {
	date -u -d "@$1" +%FT%TZ
}

@test "a spike of 5 s in one of three like workers is traced a week later" {
	need_cgroup
	workload like_workers like_workers
	cp "$SOURCE/daemon/service/daemonrc" config
	opcontrol --config=config --session-dir="$PWD/live" --cgroup="$CGROUP"
	CGROUP='' background oprofiled --foreground --config=config
	wait_until opcontrol --config=config --dump
	local pid second spent_ms span first_row
	read -r pid second spent_ms < <(in_cgroup ./like_workers | tail -1)
	opcontrol --config=config --dump
	copysession live "$SESSION" $((7 * 24 * 60))
	tendsession "$SESSION" maintain "$(date +%s)" $((30 * 86400))
	[ ! -e "$SESSION/samples/current/journal" ]
	second=$((second - 7 * 86400))
	span=("since:$(moment $second)" "until:$(moment $((second + 5)))")

	# Its pid, from what is known at first: about when it was.
	first_row=$(report --by=process --format=csv since:-8d until:-6d | sed -n 2p)
	[[ $first_row == *"/like_workers,"*",$pid,"* ]]

	# Its seconds.
	report --by=process --interval=1s --format=csv "since:$(moment $((second - 3)))" >seconds.csv 2>told
	[ ! -s told ]
	local at samples spike=0
	for ((at = second - 1; at <= second + 5; at++)); do
		samples=$(samples "start=$(moment $at)" "end=$(moment $((at + 1)))" "tgid=$pid" <seconds.csv)
		if ((at < second || at == second + 5)); then
			assert_that "$samples < 20"
		else
			assert_that "$samples > $spent_ms / 10 / 5 / 4"
			spike=$((spike + samples))
		fi
	done
	assert_within "$spent_ms / 10 / 5 + 10" "$spike" "$spent_ms / 10"
	[ "$(report --by=process --format=csv "${span[@]}" | samples "tgid=$pid")" = "$spike" ]

	# Its function, which is kept to the minute.
	report -l --format=csv "tgid:$pid" "${span[@]}" >functions.csv 2>told
	grep -q 'which is more than was asked' told
	assert_within "$spike / 10 + 5" "$(samples symbol=run_away <functions.csv)" "$spike"
	[ "$(report -l --by=process --format=csv | samples symbol=run_away)" = \
		"$(samples symbol=run_away <functions.csv)" ]

	# Unasked, the workers are one.
	[ "$(report -l --format=csv | grep -c ',serve,')" = 1 ]
}

@test "a storm of execs is summed under its application" {
	machine_has sampling || skip "this user may not sample"
	workload one_of_three one_of_three
	operf -d "$SESSION" bash -c './one_of_three first 700 & echo $! >pid
		for ((i = 0; i < 400; i++)); do /bin/true; done; wait'
	report --by=process --format=csv >report.csv
	assert_that "$(samples "tgid=$(<pid)" <report.csv) > 500"
	assert_that "$(grep -c '/true,' report.csv) < 20 && $(samples 'application=*/true' tgid= <report.csv) > 20"
	[ "$(samples <report.csv)" = "$(total)" ]
}

@test "under cgroup v1 a process has the cgroup of its controllers" {
	need_root
	local mount own id=0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
	mount=$(awk '$3 == "cgroup" && $4 ~ /(^|,)cpu(,|$)/ { print $2; exit }' /proc/self/mounts)
	[ -n "$mount" ] && grep -qx '0::/' /proc/self/cgroup || skip "cgroup v1 does not manage this machine"
	own=$(sed -nE 's/^[0-9]+:([^:]*,)?cpu(,[^:]*)?://p' /proc/self/cgroup)
	mkdir "$mount${own%/}/oplens$$-$id.scope" || skip "cgroup v1 is read-only here"
	V1_CGROUP=$mount${own%/}/oplens$$-$id.scope
	workload one_of_three one_of_three
	operf -d "$SESSION" sh -c "echo \$\$ >$V1_CGROUP/cgroup.procs; exec ./one_of_three first 600"
	assert_that "$(report --by=cgroup --format=csv | share "cgroup=*/oplens$$-$id.scope") > 70"
	report --by=cgroup | grep -q "/oplens$$-0123456789ab.scope\$"
}

@test "optop lists processes, and chooses one" {
	machine_has sampling || skip "this user may not sample"
	workload one_of_three one_of_three
	optop -b --by=process sh -c './one_of_three first 300 & echo $! >pid; ./one_of_three second 300; wait' >shown
	grep -q " one_of_three ($(<pid))\$" shown
	background ./one_of_three third 20000
	optop -n 2 -i 300ms "tgid:$BACKGROUND_PID" | grep -q ' third$'
}
