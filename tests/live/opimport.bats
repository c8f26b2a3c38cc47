#!/usr/bin/env bats
# opimport of what perf has just recorded on this machine.

load ../lib
load ../import

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	workload three_to_one three_to_one -fomit-frame-pointer
	export PATH=$BATS_FILE_TMPDIR:$PATH
}

setup() {
	scratch_setup
	need perf
	need_root
}

record() {
	perf record -q --no-bpf-event -N -e cpu-clock -F 2000 "$@"
}

csv() {
	opreport --format=csv "$@" 2>/dev/null
}

@test "several events over many processes, compressed, have perf report's counts" {
	record -z -e page-faults -- sh -c 'for i in 1 2 3 4 5 6 7 8; do ls -R /usr/include | sort | cksum; done; three_to_one 20'
	assert_equals_perf perf.data
	assert_that "$(csv --session-dir=compared -l | samples symbol=three_parts) > 0"
}

@test "a pipe from perf has no build-ids, yet files that have not changed are named" {
	record -o - three_to_one 50 | tee piped.data | opimport -
	assert_that "$(csv -l | share symbol=three_parts) > 50"
	assert_equals_perf piped.data
}

@test "a group that its leader samples has perf report's counts" {
	perf record -q --no-bpf-event -N -c 500000 -e '{cpu-clock,page-faults}:S' ls -R /usr/include >/dev/null
	assert_equals_perf perf.data
	grep -q page-faults our.counts
}

@test "the folder that perf's threads write has perf report's counts" {
	perf record -h 2>&1 | grep -q -e --threads || skip "this perf has no --threads"
	record --threads -z -- sh -c 'three_to_one 20 & three_to_one 20; wait'
	assert_equals_perf perf.data
}

@test "copied stacks are unwound" {
	record --call-graph dwarf three_to_one 50
	opimport perf.data
	opreport -c | grep -B2 -E '^[0-9].* three_parts$' | grep -q ' main$'
}

@test "a program that was replaced during the recording does not get the new one's names" {
	cp "$BATS_FILE_TMPDIR/three_to_one" prog
	workload three_to_one next -Dthree_parts=impostor -fomit-frame-pointer -Wl,--build-id=0x1234567890
	record -- sh -c './prog 30; mv next prog'
	opimport perf.data
	csv -l >report.csv
	assert_that "$(share 'image=*/prog' <report.csv) > 50"
	[ "$(samples symbol=impostor <report.csv)" = 0 ]
}
