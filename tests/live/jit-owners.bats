# Generated code is named by the right process's files, whoever wrote them and whatever holds it.

load ../lib

USER_TIME=cpu-clock:1000000:0:0:1

setup() {
	scratch_setup
	workload descended descended
}

teardown() {
	if [ -s maps ]; then xargs rm -f <maps; fi
	scratch_teardown
}

record() {
	operf --events="$USER_TIME" ./descended "$@" >>maps
	opreport -l --format=csv | tee report.csv
}

named() {
	share "symbol=$1" <report.csv
}

@test "a child and a grandchild have the names that were announced before they were forked" {
	for mode in child grandchild; do
		record $mode 200
		assert_that "$(named announced) > 90"
	done
}

@test "so has a child that was forked before recording began" {
	background ./descended stopped 300 >maps 2>child
	wait_until test -s child
	child=$(cat child) BACKGROUND_PIDS+=" $child"
	wait_until grep -q '^State:.T' "/proc/$child/status"
	operf --events="$USER_TIME" --pid "$child" 2>messages 3>&- &
	wait_until grep -q 'started' messages
	kill -CONT "$child"
	wait $!
	opreport -l --format=csv | tee report.csv
	assert_that "$(named announced) > 90"
}

@test "what a parent announces after the fork does not name its child's code" {
	record replaced 200
	assert_that "$(named announced) > 90 && $(named later) == 0"
}

@test "what a child announces takes the place of its parent's name" {
	record own 300
	assert_within 10 "$(named announced)" 50
	assert_within 10 "$(named later)" 50
}

@test "a map that root wrote names the process after it has dropped root" {
	need_root
	record nobody 200
	assert_that "$(named announced) > 90"
}

@test "a map's last line needs no newline once the process has ended, unless it was cut short" {
	record unended 200
	assert_that "$(named announced) > 90"
	record cut 200
	assert_that "$(named 'anon*') > 90"
}

@test "code in a file that is mapped twice has its announced names" {
	for mode in dual dual-unlinked; do
		record $mode 200 code
		assert_that "$(share "image=[$PWD/code] *" symbol=announced <report.csv) > 90"
	done
}
