# A sample is named from the very code that ran: whatever its build-id, and whatever holds it.
# shellcheck disable=SC2016

load ../lib

ONE_ID=-Wl,--build-id=0x0123456789abcdef0123456789abcdef01234567

library() {
	workload housed "$1" -DLIBRARY -shared -fPIC -fno-stack-protector -Wl,-e,outer "${@:2}"
}

record() {
	operf --events=cpu-clock:500000:0:0:1 "$@"
}

report() {
	opreport -l --format=csv "$@" 2>warnings | tee report.csv
}

# named IMAGE SYMBOL: their percentage in the last report.
named() {
	share "image=*$1" "symbol=$2" <report.csv
}

# assert_whole PATTERN: nine stacks in ten match it.
assert_whole() {
	opexport --format=folded | awk -v wanted="$1" '{ print; all += $NF } $0 ~ wanted { good += $NF }
		END { exit !(all > 100 && good >= 0.9 * all) }'
}

# two_programs [FLAG...]: `one`, with the flags, and `two`. They have one build-id.
two_programs() {
	workload housed one -DINNER=in_one "$ONE_ID" "$@"
	workload housed two -DINNER=in_two "$ONE_ID"
}

@test "programs with one build-id have their own names and stacks, with the same code or not" {
	for padding in -DPADDED -UPADDED; do
		two_programs $padding
		record -g sh -c './one plain 150; ./two plain 150'
		rm one two
		assert_whole '^one;.*main;.*outer;in_one|^two;.*main;.*outer;in_two'
	done
}

@test "so they have when they take turns at one path" {
	two_programs -DPADDED
	record sh -c 'cp one app; ./app plain 200; sleep 0.2; cp two app; ./app plain 200'
	report
	assert_that "$(named app in_one) > 35 && $(named app in_two) > 35"
}

@test "so have Go programs whose build-id is redacted" {
	need go
	for name in one two; do
		echo "package main
			//go:noinline
			func $name() (sum int) { for i := 0; i < 4e8; i++ { sum += i }; return }
			func main() { $name() }" >$name.go
		GOCACHE=$PWD/cache go build -ldflags='-s -buildid=redacted -B 0x0123456789abcdef' $name.go
	done
	record sh -c './one; ./two'
	report
	assert_that "$(named one main.one) > 20 && $(named two main.two) > 20"
}

@test "a report refuses another program with the build-id, and that one's debug file" {
	two_programs -DPADDED -fno-toplevel-reorder
	strip -o app one
	record --keep=none ./app plain 100
	mkdir -p right wrong/.build-id/01 debug/.build-id/01
	cp one right/app
	cp two wrong/app
	objcopy --only-keep-debug one debug/.build-id/01/23456789abcdef0123456789abcdef01234567.debug
	objcopy --only-keep-debug two wrong/.build-id/01/23456789abcdef0123456789abcdef01234567.debug
	for folder in right debug; do
		report --image-path=$folder
		assert_that "$(named app in_one) > 80"
	done
	report --image-path=wrong
	assert_that "$(named app 'app+0x*') > 80"
	cp two app
	report
	grep -q 'not the build that was sampled' warnings
}

@test "a copy without DWARF, or without section headers, is matched with the whole file" {
	mkdir whole
	workload housed whole/app -Wl,-z,noseparate-code
	strip --strip-debug -o app whole/app
	record --keep=none ./app plain 100
	opreport -l -g --image-path=whole | grep 'housed.c:[0-9]* .* inner$'
	# e_shoff
	head -c 8 /dev/zero | dd of=app bs=1 seek=40 conv=notrunc status=none
	record --keep=none ./app plain 100
	report --image-path=whole
	assert_that "$(named app inner) > 80"
}

@test "a stripped copy has the names that were kept of an unstripped one" {
	workload housed whole
	strip -o bare whole
	record sh -c './whole plain 100; ./bare plain 100'
	rm whole bare
	report
	assert_that "$(named bare inner) > 35"
}

@test "a rebuild that was deleted before it could be opened takes no other build's names" {
	two_programs
	record sh -c 'mv one app; ./app plain 100; sleep 0.3; mv two app
		kill -STOP $PPID; ./app plain 300; rm app; kill -CONT $PPID'
	report
	assert_within 12 "$(named app in_one)" 25
	opreport --stats | grep 'not identified when it was sampled'
}

@test "code that mremap put over an unloaded library has none of its names" {
	workload housed housed
	library old.so
	for file in '' code; do
		record ./housed remapped 250 ./old.so $file
		report
		assert_within 5 "$(share 'image=*old.so' <report.csv)" 33
		assert_within 5 "$(share 'image=*(tgid:*' <report.csv)" 66
	done
}

@test "nor has it as a caller" {
	workload housed housed
	library old.so
	record -g ./housed remapped-caller 250 ./old.so
	opexport --format=folded | awk '{ print } /anon.*;outer;inner/ { moved += $NF } /outer;outer/ { old += $NF }
		END { exit !(moved > 500 && old <= 0.02 * moved) }'
}

@test "nor in a process that ends before it can be asked, where the samples are counted as unconfirmed" {
	workload housed housed
	library old.so
	for file in '' code; do
		record sh -c "for i in \$(seq 20); do ./housed remapped-unused 4 ./old.so $file; done"
		report
		assert_that "$(samples 'image=*old.so' symbol=outer <report.csv) == 0"
		assert_that "$(samples 'image=*(tgid:*' <report.csv) + $(account unknown.unconfirmed) > 200"
	done
}

@test "nor in a program that makes the system call itself, and has no anonymous code" {
	cat >direct.c <<-'END'
		#include <sys/syscall.h>
		#include <unistd.h>
		void *mremap(void *from, size_t size, size_t new_size, int flags, void *to)
		{
			return (void *)syscall(SYS_mremap, from, size, new_size, flags, to);
		}
	END
	workload housed housed -w direct.c
	library old.so
	record ./housed remapped-unused 500 ./old.so code
	report
	assert_that "$(named old.so outer) < 25"
	assert_that "$(share 'image=*(tgid:*' <report.csv) > 60"
}

@test "short processes that have moved nothing keep the names in their libraries" {
	workload housed housed
	library old.so
	record sh -c 'for i in $(seq 20); do ./housed library 8 ./old.so; done'
	report
	assert_that "$(samples 'image=*old.so' symbol=inner <report.csv) > 200"
	assert_that "$(account unknown.unconfirmed) == 0"
	# Here there is code to move, but the loader would not unload what it began with.
	record sh -c 'for i in $(seq 20); do LD_PRELOAD=./old.so ./housed library-and-code 8 ./old.so; done'
	report
	assert_that "$(samples 'image=*old.so' symbol=inner <report.csv) > 200"
	assert_that "$(account unknown.unconfirmed) == 0"
}

# short_runs FOLDER: a script that runs twelve programs there, and deletes each after 60 ms.
short_runs() {
	echo "for i in 1 2 3 4 5 6 7 8 9 10 11 12; do cp housed $1/p\$i; $1/p\$i plain 60; rm $1/p\$i; done"
}

@test "at 99 Hz, programs that were deleted after 60 ms have their names" {
	workload housed housed
	operf --frequency=99 sh -c "$(short_runs .)"
	report
	assert_that "$(share 'image=*/p*' symbol=inner <report.csv) >= 0.8 * $(share "image=$PWD/p*" <report.csv)"
	assert_that "$(samples symbol=inner <report.csv) >= 40"
}

@test "so they have on a mount, which is not kept busy" {
	need_root
	unshare --mount true || skip "needs mount namespaces"
	workload housed housed
	mkdir disk
	operf --frequency=99 unshare --mount sh -ec \
		"mount -t tmpfs tmpfs disk; $(short_runs disk); cp housed disk; disk/housed plain 60; umount disk"
	report
	assert_that "$(samples symbol=inner <report.csv) >= 0.8 * $(samples "image=$PWD/disk/*" <report.csv)"
	assert_that "$(samples symbol=inner <report.csv) >= 40"
}

@test "so they have under a daemon that has long met no new file" {
	workload housed housed
	daemon_start --frequency=99
	sleep 2.2
	in_cgroup sh -c "$(short_runs .)"
	opcontrol --dump
	report --session-dir="$SESSION"
	assert_that "$(samples symbol=inner <report.csv) >= 0.8 * $(samples "image=$PWD/p*" <report.csv)"
	assert_that "$(samples symbol=inner <report.csv) >= 40"
}

holds() {
	[ -n "$(find "/proc/$(worker_of "$DAEMON_PID")/fd" -lname "$PWD/$1")" ]
}

@test "the daemon of a cgroup holds no file for the processes outside it" {
	cp "$(command -v sleep)" inside
	cp "$(command -v sleep)" outside
	daemon_start
	CGROUP='' background ./outside 30
	background ./inside 30
	wait_until holds inside
	opcontrol --dump
	run holds outside
	[ "$status" = 1 ]
}

holds_nothing_deleted() {
	[ -z "$(find "/proc/$(worker_of "$DAEMON_PID")/fd" -lname "$PWD/* (deleted)")" ]
}

@test "the daemon holds a bounded number of files, and lets go of deleted ones" {
	workload housed housed
	for i in {1..150}; do cp "$(command -v sleep)" "sleep$i"; done
	daemon_start
	before=$(find "/proc/$(worker_of "$DAEMON_PID")/fd" | wc -l)
	in_cgroup sh -c 'for i in sleep*; do ./$i 1 & done; wait'
	assert_that "$(find "/proc/$(worker_of "$DAEMON_PID")/fd" | wc -l) <= $before + 128 + 16"
	rm sleep*
	wait_until holds_nothing_deleted
	in_cgroup ./housed plain 100
	rm housed
	opcontrol --stop
	wait_until holds_nothing_deleted
}

@test "a program and a library in a memfd, and an unlinked library, have names and stacks" {
	workload housed housed
	library lib.so
	for mode in memfd-program memfd-library unlinked; do
		record -g ./housed $mode 150 lib.so
		assert_whole ';main;.*outer;inner'
	done
}

@test "so they have for a plain user, as has a library that was deleted long before it ran" {
	user_setup operf
	workload housed housed
	for mode in memfd-program memfd-library unlinked late; do
		library lib.so
		# Small copies, so that a busy machine fills no ring and no stack is shed.
		as_user operf --events=cpu-clock:500000:0:0:1 -g --stack-size=4096 \
			./housed $mode 150 ./lib.so
		assert_whole ';main;.*outer;inner'
	done
}

@test "and one that only a fork of the process that loaded it still maps" {
	user_setup operf
	workload housed housed
	library lib.so
	as_user operf --events=cpu-clock:500000:0:0:1 -g --stack-size=4096 \
		sh -c './housed inherited 150 ./lib.so | cat'
	assert_whole ';main;.*outer;inner'
}

# zip_member ZIP NAME FILE: stores the file as zipalign would, and prints where it begins.
zip_member() {
	local size padding
	size=$(stat -c %s "$1")
	padding=$((-(size + 30 + ${#2}) & 65535))
	{
		printf 'PK\3\4'
		head -c 22 /dev/zero
		printf '%b' "$(printf '\\x%02x' ${#2} 0 $((padding & 255)) $((padding >> 8)))" "$2"
		head -c $padding /dev/zero
		cat "$3"
	} >>"$1"
	echo $((size + 30 + ${#2} + padding))
}

@test "a library that is mapped from within a zip has its names, stacks and lines" {
	workload housed housed
	library a.so -DINNER=in_a
	library b.so -DINNER=in_b -DPADDED
	: >app.apk
	a=$(zip_member app.apk lib/a.so a.so) b=$(zip_member app.apk lib/b.so b.so)
	rm a.so b.so
	record -g sh -c "./housed member 150 app.apk $a; ./housed member 150 app.apk $b"
	assert_whole ';main;.*outer;in_[ab]'
	opreport -l -g | grep 'housed.c:[0-9]* .* in_b$'
	rm app.apk
	report
	assert_that "$(named 'app.apk!/lib/a.so' in_a) > 35 && $(named 'app.apk!/lib/b.so' in_b) > 35"
}

@test "so has one that was appended to a program" {
	workload housed housed
	library lib.so -DINNER=appended
	truncate -s 1M housed
	cat lib.so >>housed
	record -g ./housed member 150 housed 1048576
	assert_whole ';main;.*outer;appended'
	report
	assert_that "$(named 'housed!/0x100000' appended) > 80"
}

@test "stripped programs that differ only in their debug files have their own names" {
	two_programs
	for name in one two; do
		objcopy --only-keep-debug $name $name.dbg
		objcopy --strip-all --add-gnu-debuglink=$name.dbg $name
	done
	record sh -c './one plain 200; ./two plain 200'
	report
	assert_that "$(named one in_one) > 35 && $(named two in_two) > 35"
	record --keep=none ./one plain 100
	rm one
	mv two.dbg one.debug
	run -1 grep in_two <(report)
}

# split NAME...: strips each, with no link, and puts its debug file beside it.
split() {
	for name; do
		objcopy --only-keep-debug "$name" "$name.debug"
		strip "$name"
	done
}

@test "with no checksum, a debug file is refused if the build-id is seen to be another program's too" {
	workload housed one -DINNER=in_one "$ONE_ID"
	workload housed two -DINNER=in_two -DSALT=2 "$ONE_ID"
	split one two
	record ./one plain 100
	report
	assert_that "$(named one in_one) > 80"
	cp two.debug one.debug
	for keep in symbols binaries none; do
		record --keep=$keep sh -c './one plain 100; ./two plain 100'
		report -g
		assert_that "$(named one 'one+0x*') > 35 && $(named one in_two) == 0"
		opreport --stats | tr -s ' \n' ' ' | grep 'another program with the same build-id'
	done
}

@test "and if its functions lie elsewhere, though the other program never ran" {
	local short='static void short_one(void) {}'
	local long='static void long_one(void) { for (volatile int i = 0; i < 1e8; i++); }'
	local main='int main(void) { short_one(); long_one(); }'
	need cc
	cc -O0 "$ONE_ID" -o one -x c - <<<"$short $long $main"
	cc -O0 "$ONE_ID" -o two -x c - <<<"$long $short $main"
	split one two
	cp two.debug one.debug
	record ./one
	report
	assert_that "$(named one 'one+0x*') > 80"
}
