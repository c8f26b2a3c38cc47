# Stacks as the BPF source copies them, for each kind of target.

load ../lib
load ../bpf
load ../stacks

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	workload large_stacks large -fomit-frame-pointer -fno-stack-clash-protection
	export PATH=$BATS_FILE_TMPDIR:$PATH
}

setup() {
	scratch_setup
	need_bpf_source
}

# repeated NAME COUNT: as a folded stack has it.
repeated() {
	local i
	for ((i = 0; i < $2; i++)); do printf '%s;' "$1"; done
}

@test "stacks are whole past untouched pages" {
	operf -g large hole 200
	assert_stacks ';_start;.*;main;hole;hot[; ]' '> 90'
	operf -g large holes 200
	assert_stacks ";_start;.*;main;$(repeated holes 10)hot[; ]" '> 90'
}

@test "stacks are whole past 64 KB, in the first thread and in others" {
	operf -g --frequency=199 large tall 400
	assert_stacks ";_start;.*;main;$(repeated tall 10)hot[; ]" '> 90'
	operf -g --frequency=199 large thread 400
	assert_stacks "^large;[^[]*;second;$(repeated tall 10)hot[; ]" '> 90'
}

@test "stacks are whole from a signal's handler that has a stack of its own" {
	operf -g large signal 200
	assert_stacks ';_start;.*;main;signals;.*;handler;hot[; ]' '> 90'
}

@test "a stack past the limit is cut, and so is one past --stack-size" {
	operf -g large huge 200
	assert_stacks '^large;\[truncated\];tall;tall;hot[; ]' '> 90'
	assert_that "$(account stack.copy_end) > 150"
	operf -g --stack-size=8K large tall 200
	assert_stacks '^large;\[truncated\];tall;hot[; ]' '> 90'
}

@test "so they are for a process that runs already" {
	background large hole 100000
	timeout --preserve-status -s INT 1 operf -g --pid=$!
	assert_stacks ';main;hole;hot[; ]' '> 90'
}

@test "so they are for a cgroup, and a stranger leaves no trace" {
	background large holes 100000
	daemon_start --callgraph=64 --frequency=499
	in_cgroup large hole 300
	daemon_stop
	STACKS_SESSION=$SESSION assert_stacks ';main;hole;hot[; ]' '> 80'
	STACKS_SESSION=$SESSION assert_stacks holes '== 0'
}

@test "so they are for events that follow tasks" {
	run -0 operf -V -g -e cpu-clock -e page-faults:1000 sh -c 'large hole 200; true'
	[[ $output == *"events follow tasks"* ]]
	STACKS_OF=event:cpu-clock assert_stacks ';main;hole;hot[; ]' '> 85'
}

@test "so they are in a PID namespace" {
	unshare --pid --fork --mount-proc true || skip "cannot make a PID namespace"
	unshare --pid --fork --mount-proc operf -g large hole 200
	assert_stacks ';main;hole;hot[; ]' '> 90'
}

@test "without the kernel's BTF, the kernel copies the stacks of the target alone" {
	unshare --mount true || skip "cannot make a mount namespace"
	run -0 unshare --mount sh -c 'mount --bind /dev/null /sys/kernel/btf/vmlinux &&
		exec operf -V -g large tall 200'
	[[ $output == *"stacks are taken without BPF"* && $output == *"events watch whole CPUs"* ]]
	assert_stacks '^large;\[truncated\];tall;tall;hot[; ]' '> 90'
}

@test "a full ring costs stacks or samples, which are counted, and gives no wrong stack" {
	operf -g -e cpu-clock --frequency=2000 --ring-size=256K large tall 300
	assert_that "$(account stack.shed) > 0"
	# About 600 are due, and a lost note is no sample.
	taken="$(account received) + $(account kernel.lost)"
	assert_that "$taken > 400 && $taken < 900"
	assert_stacks ';tall;hot[; ]' "== $(stack_share ";main;$(repeated tall 10)hot[; ]")"
}

# assert_captured_unaided PYTHON: once one run has been seen, the worker is stopped, and so can
# plan for none of the short runs that follow, nor for their forks.
assert_captured_unaided() {
	cat >short.py <<-'END'
		import os, time
		def work():
		    while time.process_time() < 0.04: sum(range(1000))
		if os.fork(): os.wait()
		else: work()
	END
	operf -g sh -c '"$0" -S -c "while __import__(\"time\").process_time() < 0.3: pass"
		worker=$(pgrep -P $PPID -x oplens-worker)
		kill -STOP $worker
		for run in 1 2 3 4 5; do "$0" -S short.py; done
		kill -CONT $worker' "$1"
	assert_stacks ';work[; ]' '> 15'
}

@test "later runs of a program, and their forks, are captured with no word from the worker" {
	[ -x /usr/bin/python3 ] || skip "needs Debian's python3"
	assert_captured_unaided /usr/bin/python3
}

@test "so they are when the runtime is a library" {
	printf '%s\n' 5.17 "$(uname -r)" | sort -CV || skip "the kernel is older than 5.17"
	library=$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_config_var("INSTSONAME"))') ||
		skip "needs Debian's python3"
	cc -x c -o embeds - "-l:$library" <<<'int Py_BytesMain(int, char **);
		int main(int argc, char **argv) { return Py_BytesMain(argc, argv); }' || skip "needs libpython"
	assert_captured_unaided ./embeds
}

# shellcheck disable=SC2016
@test "samples that the kernel skips in calls on a BPF map are counted, and sleep is not" {
	workload map_updates map_updates
	for stacks in '' -g; do
		operf $stacks --events=cpu-clock:1000000 ./map_updates 600
		assert_that "$(account kernel.skipped) > 60"
		assert_within 90 "$(($(account stored) + $(account 'kernel.*')))" 600
	done
	operf sh -c 'for i in $(seq 30); do large hole 3; sleep 0.004; done'
	assert_that "$(account kernel.skipped) == 0"
}
