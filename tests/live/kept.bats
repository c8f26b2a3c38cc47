# What a session keeps of the symbols of programs that come and go, and what it gives up first.

load ../lib
load daemon

# padding COUNT: padding.o, with so many functions that never run and have long names.
padding() {
	awk -v count="$1" 'BEGIN {
		for (i = 0; i < count; i++) {
			name = sprintf("never_%d_%0150d", i, 0)
			printf ".type %s, %%function\n%s: .fill 16\n.size %s, 16\n", name, name, name
		}
		print ".section .note.GNU-stack, \"\", %progbits" }' | cc -c -x assembler -o padding.o -
	workload one_of_three main.o -c
}

# program NAME NUMBER: a build of its own. `NAME first MS` and `NAME second MS` run one function.
program() {
	cc -o "$1" main.o padding.o -Wl,--build-id="0x$(printf %040x $((0xabc000 + $2)))"
}

# named SYMBOL [OPTION...]: its samples in SESSION.
named() {
	opreport --session-dir="$SESSION" -l --format=csv "${@:2}" | samples "symbol=$1"
}

# assert_all_named IMAGE [OPTION...]
assert_all_named() {
	opreport --session-dir="$SESSION" -l --format=csv "${@:2}" >all.csv
	[ "$(samples "image=$1" <all.csv)" -gt 0 ]
	[ "$(samples "image=$1" "symbol=$PWD/*" <all.csv)" = 0 ]
}

kib() {
	du -sk "$1" | cut -f 1
}

is_smaller() {
	opcontrol --dump && [ "$(kib "$1")" -lt "$2" ]
}

@test "a finished run keeps only what its samples need, and every run keeps its names" {
	padding 10000
	program app 1
	operf -g --session-dir="$SESSION" ./app first 100
	[ "$(kib "$SESSION/symbols")" -lt 300 ]
	operf -g --session-dir="$SESSION" ./app second 100
	operf --session-dir=other ./app third 100
	[ "$(kib "$SESSION/symbols")" -lt 300 ]
	opreport --session-dir="$SESSION" -c session:previous >with-file
	rm app
	opreport --session-dir="$SESSION" -c session:previous | diff - with-file
	[ "$(named first session:previous)" -gt 20 ]
	[ "$(named second)" -gt 20 ]
	# Two folders' tables of one build, each trimmed to other functions.
	oparchive --session-dir=other -o archive
	opreport --session-dir="$SESSION" -l '{' archive:archive '}' '{' '}' >both
	grep -w second both
	grep -w third both
}

@test "sessions of several folders keep their names in one archive, which does not grow by repeats" {
	padding 1000
	program app 1
	for name in first second third; do
		operf --session-dir=$name ./app $name 100
		operf --session-dir=$name ./app $name 1
		mv $name/samples/{previous,$name}
	done
	rm app
	add() { oparchive --session-dir="$1" -o archive "session:$1"; }
	for name in first second third; do add $name; done
	cp -r archive/var/lib/oprofile/symbols before
	add first
	diff -r before archive/var/lib/oprofile/symbols
	for name in first second third; do
		opreport --session-dir=$name -l --format=csv session:$name >own.csv
		[ "$(samples "symbol=$name" <own.csv)" -gt 20 ]
		opreport -l --format=csv archive:archive session:$name | diff - own.csv
	done
}

@test "a stripped copy that runs later takes no name from earlier samples" {
	need strip
	padding 1000
	program app 1
	operf --session-dir="$SESSION" ./app first 100
	strip app
	operf --session-dir="$SESSION" ./app second 100
	rm app
	[ "$(named first session:previous)" -gt 20 ]
}

@test "a stripped copy's later samples are named from the unstripped file that is still there" {
	need strip
	padding 1000
	program app 1
	strip -o bare app
	operf --session-dir="$SESSION" ./app first 100
	operf --session-dir="$SESSION" --append ./bare second 100
	[ "$(named second)" -gt 20 ]
}

@test "a debug file that was missing for one run names that run once it is back" {
	need objcopy
	padding 1000
	program full 1
	objcopy --only-keep-debug full app.dbg
	objcopy --strip-all --add-gnu-debuglink=app.dbg full app
	rm full
	operf --session-dir="$SESSION" ./app first 100
	mv app.dbg elsewhere
	operf --session-dir="$SESSION" --append ./app second 100
	operf --session-dir="$SESSION" --append ./app third 100
	[ "$(named first)" -gt 20 ]
	[ "$(named second)" = 0 ]
	mv elsewhere app.dbg
	[ "$(named second)" -gt 20 ]
}

@test "with no room for its whole table, a running program's names are kept at each flush" {
	padding 400
	program app 1
	mkfifo go
	daemon_start --event=cpu-clock:1000000:0:0:1 --keep-quota=64K
	background ./app first 100 await go second 100 await go
	wait_until has_run "$BACKGROUND_PID" 8
	opcontrol --dump
	sleep 1.5
	echo >go
	wait_until has_run "$BACKGROUND_PID" 18
	opcontrol --dump
	rm app
	[ "$(named second)" -gt 50 ]
}

@test "nor does it then keep the program's mount busy" {
	need_root
	unshare --mount true || skip "needs mount namespaces"
	padding 400
	program app 1
	mkdir disk
	operf --session-dir="$SESSION" --keep-quota=64K unshare --mount sh -ec \
		'mount -t tmpfs tmpfs disk; mv app disk; disk/app first 300 second 100; sleep 0.5; umount disk'
	[ "$(named second)" -gt 50 ]
}

@test "a dead program's table is trimmed, and a later run of it is named too" {
	padding 30000
	program app 1
	daemon_start --event=cpu-clock:1000000:0:0:1
	in_cgroup ./app first 100
	opcontrol --dump
	[ "$(kib "$SESSION/symbols")" -gt 5000 ]
	wait_until is_smaller "$SESSION/symbols" 2500
	opcontrol --save=early
	in_cgroup ./app second 100
	opcontrol --dump
	rm app
	[ "$(named second)" -gt 20 ]
	daemon_stop
	[ "$(kib "$SESSION/symbols")" -lt 300 ]
	[ "$(named first session:early)" -gt 20 ]
	[ "$(named second)" -gt 20 ]
}

@test "short-lived programs stay within --max-size, and lose neither samples nor names" {
	padding 10000
	for i in {1..20}; do program "test$i" "$i"; done
	daemon_start --event=cpu-clock:1000000 --max-size=6M
	for i in {1..20}; do
		in_cgroup "./test$i" first 30
		[ "$(kib "$SESSION")" -le $((6144 + 2048)) ] # a file that is being written
	done
	opcontrol --dump
	[ "$(kib "$SESSION")" -le 6144 ]
	rm test*
	assert_all_named '*/test*'
	daemon_stop
	before=$(total)
	daemon_start --event=cpu-clock:1000000 --max-size=6M
	work
	daemon_stop
	[ "$(total)" -gt "$before" ]
	assert_all_named '*/test*'
}

@test "dead programs do not use up the quota of the one that matters" {
	padding 10000
	for i in {1..6}; do program "test$i" "$i"; done
	program server 100
	daemon_start --event=cpu-clock:1000000:0:0:1 --keep-quota=4M
	for i in {1..6}; do in_cgroup "./test$i" first 30; done
	in_cgroup ./server second 200
	opcontrol --dump
	rm test*
	program server 101
	[ "$(named second)" -gt 50 ]
	assert_all_named '*/test*'
}

@test "when even trimmed tables pass the quota, those with the fewest samples go" {
	padding 200
	for i in {1..14}; do program "test$i" "$i"; done
	program server 100
	program late 101
	operf --session-dir="$SESSION" --event=cpu-clock:1000000:0:0:1 --keep-quota=48K \
		sh -c './server second 200; for test in ./test*; do $test first 15; done; ./late third 200'
	rm test* server late
	[ "$(kib "$SESSION/symbols")" -le 52 ]
	[ "$(named second)" -gt 50 ]
	[ "$(named third)" -gt 50 ]
}
