# Names for generated code, and for text that was moved.

load ../lib

setup() {
	scratch_setup
	workload generated generated
}

teardown() {
	if [ -s pid ]; then rm -rf "/tmp/perf-$(head -n 1 pid).map"; fi
	scratch_teardown
}

# record [OPERF_OPTION...] COMMAND...: leaves report.csv, and operf's messages in `messages`.
record() {
	operf "$@" >pid 2>messages
	opreport -l --format=csv >report.csv
	cat messages report.csv
}

has_samples() {
	opreport --format=csv >so-far.csv 2>/dev/null && [ "$(samples <so-far.csv)" -ge "$1" ]
}

named() {
	share "symbol=$1" <report.csv
}

@test "a jitdump's times tell apart two functions at one address" {
	record -e cpu-clock ./generated dump 400
	assert_within 3 "$(named first)" 33.3
	assert_within 3 "$(named second)" 66.7
}

@test "so they do when the dump is written long after the samples" {
	record --flush-interval=0.2 ./generated buffered-dump 600
	assert_that "$(named first) > 25 && $(named first) < 35"
	assert_that "$(named second) > 58 && $(named second) < 69"
}

@test "a perf map is followed, and what cannot be dated is left unnamed" {
	record ./generated map 700
	assert_that "$(named first) > 22 && $(named first) < 35"
	assert_that "$(named second) > 58 && $(named second) < 69"
}

@test "a perf map that is written at exit names earlier flushes" {
	record --flush-interval=0.1 ./generated buffered-map 200
	assert_within 4 "$(named first)" 33.3
	assert_within 4 "$(named second)" 66.7
}

@test "moved code keeps its name and lines, and leaves none behind" {
	record ./generated moves 300
	assert_within 4 "$(named mover)" 66.7
	assert_within 4 "$(named 'anon*')" 33.3
	opreport -l -g | grep -q 'script.src:42 .* mover$'
}

@test "file names that Node.js garbled are taken from the function's name, if they fit it" {
	for mode in spoilt spoilt-18; do
		record ./generated $mode 100
		opreport -l -g -f >out
		grep -E '/home/user/my scripts/a.js:7 .* JS:\*own ' out
		grep -E 'no location information.* JS:\*other ' out
	done
}

@test "a dump of 200,000 functions costs the session only those that ran" {
	mkdir elsewhere
	record ./generated crowd 200 elsewhere
	for name in f0 f99999 f199998; do assert_that "$(samples symbol=$name <report.csv) > 150"; done
	[ "$(cat oprofile_data/samples/current/*/* | wc -c)" -lt 20000 ]
}

@test "an address that changes hands all the time costs no names" {
	record ./generated restless 0
	assert_that "$(named 'anon*') < 2"
	assert_that "$(named steady) > 25 && $(named odd) > 10 && $(named even) > 10"
}

@test "rubbish in a map or a dump costs only its own names, and is reported" {
	for mode in garbled-map garbled-dump; do
		record ./generated $mode 200
		rm -f "/tmp/perf-$(cat pid).map"
		assert_that "$(named first) > 85"
		grep -q garbled messages
		opreport --stats | grep -q garbled
	done
}

# refused REASON COMMAND: the command puts something at $map.
refused() {
	# shellcheck disable=SC2016
	record ./generated silent 250 'map=/tmp/perf-$TARGET.map; '"$2"
	rm -rf "/tmp/perf-$(cat pid).map"
	grep -q "$1" messages
	assert_that "$(named 'anon*') > 80"
}

# shellcheck disable=SC2016
@test "a link, a FIFO, a leftover or a huge file in a map's place is refused, and reported" {
	printf '%x ffffffff secret\n' $(seq $((0x7f0000000000)) $((0xffffffff)) $((0x800000000000))) >secret
	refused 'is a link' 'ln -s "$PWD/secret" $map'
	refused 'not a regular file' 'mkfifo $map'
	refused 'older than the process' 'cp secret $map.new; touch -d "1 hour ago" $map.new; mv $map.new $map'
	refused 'not text' 'truncate -s 8G $map'
}

@test "so is another user's file" {
	need_root
	# shellcheck disable=SC2016
	refused 'belongs to user 65534' 'echo 0 ffffffff secret >$map.new; chown 65534 $map.new; mv $map.new $map'
}

@test "a container's perf map is found under its own pid, and its names outlive it" {
	need_root
	unshare -mpf --mount-proc true || skip "cannot make namespaces"
	exec 4<generated
	operf unshare -mpf --mount-proc sh -c 'mount -t tmpfs tmp /tmp && exec /proc/self/fd/4 map 500'
	assert_that "$(opreport -l --format=csv | share symbol=second) > 55"
}

@test "Node.js functions are named by either file, and keep their native callers" {
	need node
	echo 'function spin(n) { let s = 0; for (let i = 0; i < n; i++) s = (s * 31 + i) | 0; return s; }
		const start = process.cpuUsage(), span = Math.max(2e6, 12 * (start.user + start.system));
		console.log(process.pid); while (process.cpuUsage(start).user < span) spin(1e6);' >spin.js
	for flag in --perf-basic-prof --perf-prof; do
		record -g node $flag spin.js
		rm -f "/tmp/perf-$(cat pid).map"
		assert_that "$(opreport -l --frames=native --format=csv | share 'symbol=*spin *') > 80"
	done
	opexport --format=folded --frames=native | grep -q 'node::Start.*spin '
}

@test "text moved onto anonymous pages keeps its names only if it is the same" {
	workload moved_text moved_text
	for how in mremap mprotect; do
		record ./moved_text $how 600
		assert_that "$(share image=*moved_text symbol=hot <report.csv) > 90"
	done
	record ./moved_text other 600
	assert_that "$(named hot) < 1 && $(named 'anon*') > 90"
}

@test "so does text that was moved before profiling began" {
	local flags
	for flags in "" -fuse-ld=lld; do
		workload moved_text moved_text $flags || skip "cannot link with $flags"
		background ./moved_text mremap 30000 >moved
		wait_until grep -q moved moved
		operf --pid "$BACKGROUND_PID" --flush-interval=0.1 3>&- &
		BACKGROUND_PIDS+=" $!"
		wait_until has_samples 300
		kill -INT $!
		wait $!
		kill "$BACKGROUND_PID"
		assert_that "$(opreport -l --format=csv | share symbol=hot) > 90"
		rm -r moved oprofile_data
	done
}

@test "--keep-code shows code that nobody announced" {
	record --keep-code ./generated silent 300
	opannotate --assembly | grep -E '^ +[0-9]+ +[0-9.]+ :.*(dec|jne|subs|b\.ne)'
}
