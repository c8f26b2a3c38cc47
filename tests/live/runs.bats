# Earlier runs, copies of a session folder, and recorders that are killed.
load ../lib

setup_file() {
	workload three_to_one "$BATS_FILE_TMPDIR/three_to_one"
}

setup() {
	scratch_setup
	machine_has sampling || skip "this machine does not allow sampling"
	PATH=$BATS_FILE_TMPDIR:$PATH
}

csv() {
	opreport --format=csv "$@" 2>/dev/null
}

# record NAME [OPERF_OPTION...]: a short run of a program with that name.
record() {
	[ -x "$1" ] || cp "$BATS_FILE_TMPDIR/three_to_one" "$1"
	operf -e page-faults:1 "${@:2}" "./$1" 1 >/dev/null
}

# holds NAME [OPREPORT_ARGUMENT...]: every sample is of that program.
holds() {
	assert_within 0.01 "$(csv "${@:2}" | share "application=*/$1")" 100
}

# sessions [OPREPORT_ARGUMENT...]: their names on one line.
sessions() {
	csv --sessions --no-header "$@" | cut -d, -f1 | xargs
}

has_samples() {
	csv "$@" >report.csv && [ "$(samples <report.csv)" -gt 0 ]
}

@test "earlier runs stay, with their names, and --sessions lists them" {
	need jq
	for name in a b c d; do record $name; done
	rm a b c d
	holds d
	holds c session:previous
	holds a session:previous-3
	assert_that "$(csv -l session:previous-3 | samples 'image=*/a' 'symbol=(no symbols)') == 0"
	[ "$(sessions)" = "current previous previous-2 previous-3" ]
	[ "$(sessions 'session:previous-*')" = "previous-2 previous-3" ]
	[ "$(csv --sessions | samples session=previous)" = "$(csv session:previous | samples)" ]
	opreport --sessions --format=json | jq -e '.[2] | .session == "previous-2" and .command == "./b"
		and .recorder == "operf" and .events == "page-faults" and .bytes > 0 and .start <= .end'
	run -0 opreport --sessions --session=oprofile_data
	[[ ${lines[0]} == session*started*samples*command && ${lines[4]} == previous-3*operf*./a ]]
	run -1 opreport --sessions --format=html
	run -1 opreport --sessions since:1h
	run -1 opreport --sessions --session-dir=nowhere
	[[ $output == *"holds no session"* ]]
}

@test "operf says when a run goes, and removes only its own" {
	record saved
	opcontrol --session-dir=oprofile_data --save=previous
	record displaced
	workload mkperf mkperf -lzstd
	./mkperf 1 >perf.data
	opimport perf.data
	record a --keep-runs=1M
	record b --keep-runs=1M
	record c --keep-runs=1M
	run -0 record d --keep-runs=1M
	[[ $output == *"removed session:previous-3 ("*"more than 1M"* ]]
	[ "$(sessions)" = "current previous previous-2 previous-4 previous-6 previous-5" ]
	holds b session:previous-2
	[ "$(csv session:previous-4 | samples)" = 1000 ]
	holds saved session:previous-5
	holds displaced session:previous-6
	run -1 operf --keep-runs=some true
}

@test "runs without samples leave the last good one where it is, and say so" {
	record good
	for _ in 1 2; do
		run -0 operf -e page-faults:100000000 true
		[[ $output == *"still show the run before it"* ]]
	done
	holds good
	[ "$(sessions)" = current ]
}

copy_with_cp() { cp -r oprofile_data copy/; }
copy_with_tar() { tar -c oprofile_data | tar -x -C copy; }
copy_with_rsync() { rsync -a oprofile_data copy/; }

@test "a folder that is copied twice shows the new run, whole, and can be recorded into" {
	for tool in cp tar $(command -v rsync >/dev/null && echo rsync); do
		rm -rf oprofile_data copy
		mkdir copy
		record old
		record old --append
		"copy_with_$tool"
		record new
		"copy_with_$tool"
		holds new --session-dir=copy/oprofile_data
		[ "$(csv --session-dir=copy/oprofile_data | samples)" = "$(csv | samples)" ]
		run -0 opreport --session-dir=copy/oprofile_data
		[[ $output == *"parts of an earlier recording"*"set aside"* ]]
		record new --append -d copy/oprofile_data
		holds new --session-dir=copy/oprofile_data
		holds old --session-dir=copy/oprofile_data session:set-aside
	done
}

@test "a second copy that cp -r has put inside the first is pointed out" {
	record old
	cp -r oprofile_data copy
	record new
	cp -r oprofile_data copy
	run -0 opreport --session-dir=copy
	[[ $output == *"not the latest recording"*"--session-dir=copy/oprofile_data"* ]]
}

# survives_a_kill COMMAND...: it records into SESSION. Its first flush covers a few seconds at most,
# by its own clock, and is there once it has been killed.
survives_a_kill() {
	"$@" >/dev/null 3>&- &
	local recorder=$!
	BACKGROUND_PIDS+=" $recorder"
	wait_until has_samples --session-dir="$SESSION"
	kill -KILL "$recorder"
	wait_until has_ended "$recorder"
	has_samples --session-dir="$SESSION"
	assert_flushed_soon
}

assert_flushed_soon() {
	local start end
	IFS=, read -r _ start end _ < <(csv --sessions --no-header --session-dir="$SESSION")
	assert_that "$(date -d "$end" +%s) - $(date -d "$start" +%s) < 9"
}

# Calls tick() a hundred times a second, until the test ends.
start_caller() {
	cc -x c -o caller - <<-'END'
		#include <unistd.h>
		__attribute__((noinline)) void tick(void) { for (volatile int i = 0; i < 100000; i++); }
		int main(void) { for (;;) tick(), usleep(10000); }
	END
	background ./caller
	wait_until grep -qx caller "/proc/$BACKGROUND_PID/comm"
}

@test "operf keeps what it had sampled when it is killed" {
	start_caller
	survives_a_kill operf -d "$SESSION" --pid "$BACKGROUND_PID"
}

@test "optrace keeps the hits that it had seen when it is killed, and its earlier runs" {
	need_root
	need_uprobes
	start_caller
	survives_a_kill optrace --session-dir="$SESSION" --pid "$BACKGROUND_PID" tick
	for _ in 1 2; do optrace --session-dir="$SESSION" main -- three_to_one 1; done
	[ "$(sessions --session-dir="$SESSION")" = "current previous previous-2" ]
	holds caller --session-dir="$SESSION" session:previous-2
}

@test "the daemon's first flush comes as soon as operf's" {
	need_cgroup
	start_caller
	daemon_start
	wait_until has_samples --session-dir="$SESSION"
	assert_flushed_soon
}

@test "opimport keeps what had come through a pipe when it is killed" {
	workload mkperf mkperf -lzstd
	./mkperf --pipe 8 >stream
	mkfifo pipe
	opimport --session-dir="$SESSION" pipe 3>&- &
	BACKGROUND_PIDS+=" $!"
	local importer=$! size
	size=$(stat -c %s stream)
	exec 4>pipe
	head -c $((size / 2)) stream >&4
	wait_until test -e "$SESSION/writer.lock"
	sleep 3
	tail -c +$((size / 2 + 1)) stream >&4
	wait_until has_samples --session-dir="$SESSION"
	kill -KILL "$importer"
	wait_until has_ended "$importer"
	has_samples --session-dir="$SESSION"
}
