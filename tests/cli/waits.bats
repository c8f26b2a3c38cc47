# Waits in the tools that read: --wall, event:off-cpu and --idle, on made sessions.
load ../lib
load ../report

export LC_ALL=C.UTF-8 COLUMNS=100

LIBC=/lib/libc.so.6
OUT='kernel!do_syscall_64 kernel!schedule kernel!__schedule'

# rows ARGUMENT...: each row's share and all that follows it.
rows() {
	report -n "$@" | sed -E 's/^ *[0-9]+ +//; s/ +/ /g'
}

# waiter FRAME...: the function and the call that such a sleep is reported as.
waiter() {
	rm -rf "$SESSION"
	printf '1 x\nevent off-cpu mask=1\n9x1000000000 %s\n' "$*" | make_session
	report event:off-cpu -n 2>/dev/null | sed -E 's/.* ([^ ]+ \[asleep.*)/\1/'
}

@test "without --wall, a session with waits reads as one without" {
	server_rows | head -n 2 | make_session
	local words
	for words in '' -l -c --tree --timeline '-l --format=csv' '-l --layout=table'; do
		read -ra words <<<"$words"
		report "${words[@]}" >>without
	done
	rm -r "$SESSION"
	{ server_rows; echo 'tally kernel.lost 500'; } | make_session
	for words in '' -l -c --tree --timeline '-l --format=csv' '-l --layout=table'; do
		read -ra words <<<"$words"
		report "${words[@]}" >>with 2>&1
	done
	diff -u without with
}

@test "--wall names what was waited for, and how" {
	server_rows | make_session
	expect --wall 2>notes <<'EOF'
Wall time: 20.00 s, 10.0% on a CPU, 55.0% asleep, 25.0% uninterruptible, 10.0% waiting for a CPU
samples  %        symbol name
10000    50.0000  XactLockTableWait [asleep in WaitLatch]
5000     25.0000  flush_log [uninterruptible in fdatasync]
4000     20.0000  parse [50% running, 50% runnable]
1000      5.0000  read_query [asleep in WaitEventSetWait]
EOF
	grep -qx 'opreport: threads that only idled are left out: 30.00 s, or 60% of all; --idle=show brings them back' notes
	report --wall --layout=table >table
	grep -q '^20.00 s of wall time' table
	grep -q '^25.0% *5.00 s .* flush_log *uninterruptible in fdatasync$' table
	report --wall --inclusive | grep -Eq '^0 +0 +18000 +90.0000 .*__schedule'
	report --wall --timeline | grep -Eq ' 10s +3800 +2.00  ##\.{11}DDDDDRR '
	report --wall --by=thread --idle=show | grep -q '60.0000 parked \[asleep\]'
}

# cpu_only START [NAME]: ten seconds that were recorded without waits.
cpu_only() {
	printf 'window %s 10\napp /srv/db\n9000 main update parse\n' "$1" | make_session "${@:2}"
}

@test "--wall takes only the part of a history that has waits, and says so" {
	server_rows | make_session
	report --wall --layout=table >whole 2>notes
	run -1 grep 'only part' notes
	cpu_only 1700000600
	report --wall --layout=table 2>notes | diff -u whole -
	grep -qx 'opreport: only part of this was recorded with waits (10s of 20s), so wall time is of that part alone' notes
	report --wall --layout=table until:@1700000300 2>notes | grep -q '^20.00 s of wall time'
	run -1 grep 'only part' notes
	run -1 report --wall since:@1700000300
	[[ $output == *"none were recorded"* ]]
	# CPU time is still of all, and in one column.
	report -l -n | grep -Eq '^11000 +100.0+ +parse'
}

@test "so it does among sessions, even of the same time" {
	server_rows | make_session with
	cpu_only 1700000000 without
	report --wall session:with >whole
	report --wall session:with,without 2>notes | diff -u whole -
	grep -q 'only part of this was recorded with waits, so' notes
	cpu_only 1700000600 later
	report --wall '{' session:with '}' '{' session:with '}' >whole
	report --wall '{' session:with '}' '{' session:later,with '}' | diff -u whole -
}

@test "a wait counts for the function that asked for it" {
	[ "$(waiter main nap "$LIBC!nanosleep" "$LIBC!clock_nanosleep" "$OUT")" = 'nap [asleep in nanosleep]' ]
	[ "$(waiter main block_in_read "$LIBC!read")" = 'block_in_read [asleep in read]' ]
	[ "$(waiter main nap 'sleep%20[C]' "$LIBC!ppoll")" = 'nap [asleep in sleep [C]]' ]
	[ "$(waiter main load '[node:fs]!readSync' "$LIBC!read")" = 'load [asleep in readSync]' ]
	[ "$(waiter '[JVM]!call_stub' java.lang.ref.ReferenceQueue.remove "$LIBC!read")" = 'java.lang.ref.ReferenceQueue.remove [asleep in read]' ]
	[ "$(waiter main wait_for_lock "$LIBC!pthread_mutex_lock" "$OUT")" = 'wait_for_lock [asleep in pthread_mutex_lock]' ]
	[ "$(waiter update LockTuple '?' ProcSleep WaitLatch "$LIBC!poll")" = 'LockTuple [asleep in WaitLatch]' ]
	[ "$(waiter '?' '?' "$LIBC!nanosleep" "$LIBC!clock_nanosleep" "$OUT")" = 'nanosleep [asleep in clock_nanosleep]' ]
	[ "$(waiter 'anon@1!Shop.pay' 'anon@1!java.lang.Thread.sleep' "$LIBC!poll")" = 'Shop.pay [asleep in java.lang.Thread.sleep]' ]
	[ "$(waiter 'kernel!kthread' 'kernel!kswapd' 'kernel!schedule' 'kernel!__schedule')" = 'kswapd [asleep]' ]
}

@test "event: takes the waits alone, or one kind of them" {
	server_rows | make_session
	[ "$(rows event:off-cpu | head -n 1)" = '55.5556 XactLockTableWait [asleep in WaitLatch]' ]
	[ "$(rows event:runnable)" = '100.000 parse [waiting for a CPU]' ]
	[ "$(rows event:off-cpu unit-mask:2)" = '100.000 flush_log [uninterruptible in fdatasync]' ]
	[ "$(rows event:off-cpu unit-mask:6)" = "$(rows --wall event:uninterruptible,runnable)" ]
	[ "$(rows --wall -i flush_log)" = '100.000 flush_log [uninterruptible in fdatasync]' ]
	[ "$(rows --wall --focus=fdatasync)" = '100.000 flush_log [uninterruptible in fdatasync]' ]
	[ "$(rows --wall -x /srv/db)" = "$(rows --wall)" ]
	report --stats | grep -qx 'Event off-cpu, waiting for a CPU'
}

@test "records have the fields of CPU time, and every thread" {
	server_rows | make_session
	[ "$(report --wall -l --format=csv | head -n 1)" = "$(report -l --format=csv | head -n 1)" ]
	diff -u - <(report --wall -l --format=csv -n | cut -d, -f1,4,6-8) <<'EOF'
wall,next_job,60.0000,30000000000,1
wall,XactLockTableWait,20.0000,10000000000,1
wall,flush_log,10.0000,5000000000,2
wall,parse,8.0000,4000000000,0
wall,read_query,2.0000,1000000000,1
EOF
	report event:off-cpu --idle=hide -l --format=csv | cut -d, -f1,4,6-8 |
		grep -qx off-cpu,parse,11.1111,2000000000,4
	report --wall --xml | grep -q '<count>30000</count>'
}

@test "--wall says what it lacks" {
	demo_rows | make_session cpu
	refused 'none were recorded; record with operf --wall' --wall session:cpu
	refused 'event:off-cpu matches no sampled event' event:off-cpu session:cpu
	{ echo 'event cycles'; server_rows; } | make_session cycles
	refused 'with cycles, which is not a time; event:off-cpu shows' --wall session:cycles
	rows event:off-cpu session:cycles | grep -q XactLockTableWait
	printf 'tally stored 0\nevent off-cpu mask=1\n1x1000000000 main nap\n' | make_session
	refused 'there were only waits' -l
	refused '--idle takes auto, show or hide' --wall --idle=no
}

@test "where nothing but waits was recorded, they are shown unasked" {
	printf 'event off-cpu mask=1\n1x1000000000 main nap\n' | make_session
	[ "$(rows -l)" = '100.000 nap [asleep]' ]
	[ "$(rows --wall)" = '100.000 nap [asleep]' ]
}

@test "a wait for a lock is never idleness, and a helper's one job does not bring back its sleep" {
	make_session <<-EOF
		app /bin/db
		10000 main serve
		event off-cpu mask=1
		1x1000000000 main tidy
		app /bin/db idle=1
		1x9000000000 main tidy
		1x10000000000 main serve $LIBC!pthread_mutex_lock
		1x10000000000 anon@1!Pool.run anon@1!java.util.concurrent.locks.LockSupport.park
	EOF
	diff -u - <(rows --wall | sed -E 's/ (db|anon.*\)) / /') <<'EOF'
95.2381 serve [50% running, 50% asleep]
4.7619 tidy [asleep]
EOF
}

@test "idle threads are shown when they are all that there is" {
	printf '1 main\napp /src/demo/app idle=1\nevent off-cpu mask=1\n1x9999000000 main nap\n' | make_session
	[ "$(rows --wall 2>notes | head -n 1)" = '99.9900 nap [asleep]' ]
	[ ! -s notes ]
	[ "$(rows --wall --idle=hide)" = '100.000 main' ]
	refused 'only idled; --idle=show' event:off-cpu --idle=hide
}

@test "the middle of a long wait is no idleness, but the rest of a pool is" {
	make_session <<-EOF
		window 1700000000 40
		app /bin/app
		9000 main work
		app /bin/app comm=pool
		30000 loop job
		event off-cpu mask=1
		1x10000000000 loop next_job
		app /bin/app comm=pool idle=1
		48x40000000000 loop next_job
		app /bin/app
		1x1000000000 main fetch
		app /bin/app idle=1
		3x10000000000 main fetch
	EOF
	diff -u - <(rows --wall) <<'EOF'
38.7500 fetch [asleep]
37.5000 job
12.5000 next_job [asleep]
11.2500 work
EOF
}

@test "a difference and its gate see a wait that grew, whatever idle threads do" {
	server_rows | make_session old
	server_rows | sed 's/^500x/1500x/' | make_session
	report -l --fail-above=10% '{' session:old '}' '{' '}'
	run -3 report --wall --layout=table --fail-above=40% '{' session:old '}' '{' '}'
	[[ $output == *'20.00 s → 30.00 s of wall time'* && $output == *'+10.00 s'*flush_log* ]]
	run -3 report --wall --format=csv --fail-above=40% '{' session:old '}' '{' '}'
	report --fail-above=10% -o page.html '{' session:old '}' '{' '}'
	report --wall --per=second '{' session:old '}' '{' '}' | grep -q 'old 2.000 threads, new 3.000 threads'
}

@test "a program that now only waits is compared with its idle threads on both sides" {
	server_rows | make_session old
	printf '1 main\napp /srv/db idle=1\nevent off-cpu mask=1\n6000x10000000 main stuck\n' | make_session
	report --wall '{' session:old '}' '{' '}' | grep -q 'old 50.00 s, new 60.00 s'
	report --wall '{' '}' '{' session:old '}' | grep -q 'old 60.00 s, new 50.00 s'
}

@test "exports keep whole stacks, and an archive keeps the waits" {
	server_rows | make_session
	opexport --session-dir="$SESSION" -f folded --wall >stacks
	grep -qx 'db;main;commit;flush_log;fdatasync;do_syscall_64;schedule;__schedule 5000' stacks
	grep -qx 'db;main;update;parse 2000' stacks
	[ "$(opexport --session-dir="$SESSION" -f folded)" = 'db;main;update;parse 2000' ]
	run -1 opexport --session-dir="$SESSION" -f llvm --wall
	[[ $output == *'leave out --wall'* ]]
	report --wall --format=svg | grep -q '<title>\[uninterruptible\]: 500 samples, 25.00%'
	oparchive --session-dir="$SESSION" -o kept
	diff -u <(report --wall --idle=show) <(opreport --wall --idle=show archive:kept)
}

@test "opannotate and opgprof put a wait at the call that made it" {
	need cc gprof objdump
	printf '%s\n' '#include <unistd.h>' 'void nap(void) {' 'usleep(1);' '}' 'int main(void) { nap(); }' >nap.c
	cc -g -O0 -o nap nap.c
	local start after
	start=$(nm nap | awk '$3 == "nap" { print $1 }')
	after=$(objdump --disassemble=nap nap | awk '/usleep/ { getline; sub(":", "", $1); print $1; exit }')
	make_session <<-EOF
		app $PWD/nap
		100 main
		event off-cpu mask=1
		3x100000000 main nap+$((0x$after - 0x$start - 1)) $LIBC!usleep $OUT
	EOF
	opannotate --session-dir="$SESSION" --wall --source | grep -Eq '^ *300 +75.0000 :usleep'
	opannotate --session-dir="$SESSION" --wall --assembly | grep -Eq '^ *300 +75.0000 :.*usleep'
	opgprof --session-dir="$SESSION" --wall
	gprof -b -p nap | grep -Eq '^ *75.00 .* nap$'
}

@test "the classic layout scales the counts of a difference, whose noise is that of the real samples" {
	# sleeper NAME SAMPLES [LINE]: 1 ms a sample on the CPU, and 100 ms a sample asleep.
	sleeper() {
		printf '%s\n' 'app /app' '1000 work' 'event off-cpu mask=1' "${2}x100000000 nap" "${@:3}" | make_session "$1"
	}
	sleeper old 10 '2x100000000 gone'
	sleeper new 15
	local sides=('{' session:old '}' '{' session:new '}')
	report --wall -ln "${sides[@]}" >out
	[ "$(awk '{ print $1, $4 }' out | xargs)" = '1500 nap 1000 work 200 gone' ]
	run -0 report --wall --fail-above=10 -i nap "${sides[@]}"
	[[ $output == *'noise could explain that'* ]]
	sleeper two 15 'app /other' '1x100000000 nap'
	[ "$(report --wall -n --by=application '{' session:old '}' '{' session:two '}' | awk '{ print $1 }' | xargs)" = '2500 100' ]
}

@test "a span that takes more than was asked says so, even if that is under a second at each end" {
	printf '%s\n' 'window 1700000000.5 2' 'app /app' '100 work' 'event off-cpu mask=1' '10x100000000 nap' | make_session
	report --wall -l since:@1700000001 until:@1700000002 2>&1 |
		grep -F '(2s), which is more than was asked: waits are kept no finer'
	report --wall -l since:@1700000000 until:@1700000003 2>told
	[ ! -s told ]
}
