# CPython's frames. tests/runtimes/matrix runs these with every version.

load ../lib
load ../stacks
load runtimes

scripts=$SOURCE/tests/runtimes/python

# use_python [VERSION]
use_python() {
	use_runtime python python3 "$@"
	workload python_native native.so -shared -fPIC
	export PYTHONDONTWRITEBYTECODE=1
}

python_is_from() {
	"$RUNTIME" -c "import sys; sys.exit(sys.version_info < (3, $1))"
}

# scene NAME SECONDS [PYTHON_OPTION...]
scene() {
	operf -g "$RUNTIME" "${@:3}" "$scripts/scenes.py" "$1" "$2"
}

# A plain user's time in the kernel is counted, but has no samples.
sampled() {
	echo "($(account stored) - $(account unsampled))"
}

# Each takes a sixth of the time.
assert_mixed_scenes() {
	local native='(;[^;]+)*'
	assert_script_stacks ';<module>;mixed;generators;in_generator;spin ' '> 5'
	assert_script_stacks ';mixed;tasks;run;.*;outer_task;inner_task;spin ' '> 5'
	assert_script_stacks '_bootstrap;.*<lambda>;in_thread;spin ' '> 5'
	assert_script_stacks ';mixed;forks;in_child;spin ' '> 5'
	assert_script_stacks ';mixed;größe_函数;spin ' '> 5'
	assert_stacks ";_start$native;callbacks$native;ffi_call$native;native_calls_back$native;[^;]*called_back$native;spin[; ]" '> 5'
	assert_that "$(account stack.whole) >= 0.95 * $(sampled)"
}

# Of the samples in native.so, the percentage whose Python caller is not the one that calls that side.
wrong_share() {
	folded | awk -v left=";$1;.*native_left " -v right=";$2;.*native_right " '
		/native_(left|right) / { all += $NF; if ($0 !~ left && $0 !~ right) wrong += $NF }
		END { if (all < 300) exit 1; print 100 * wrong / all }' || no_result "there are too few samples"
}

check_running_program() {
	need_cgroup
	background "$RUNTIME" "$scripts/shares.py" heavy.log
	wait_until test -s heavy.log
	profile_running 2
	assert_stacks ';_start;.*;<module>;(.*;)?main;(.*;)?(heavy|light)[; ]' '>= 95'
	assert_script_stacks '^[^;]*;<module>;main;(heavy|light;(Worker\.)?__init__);spin ' '>= 95'
	assert_within 3 "$(script_share ';main;heavy[; ]')" "$(<heavy.log)"
}

@test "a program that was started before the daemon has whole stacks, with the shares of its own clock" {
	need_bpf_source
	use_python
	check_running_program
}

@test "so it does in the oldest version" {
	need_bpf_source
	use_python 3.8
	check_running_program
}

@test "so it does in the newest version" {
	need_bpf_source
	use_python 3.15
	check_running_program
}

@test "generators, tasks, callbacks through C, threads and forks have their frames in order" {
	need_bpf_source
	use_python
	scene mixed 1.2
	assert_mixed_scenes
}

@test "each instruction has the line that Python itself gives it" {
	use_python
	read -r right wrong < <("$RUNTIME" "$scripts/lines.py" | pylines)
	assert_that "$right > 1000 && $wrong == 0"
}

@test "functions that alternate every 0.1 ms are not mixed up" {
	need_bpf_source
	use_python
	scene alternate 1
	assert_that "$(wrong_share left right) < 0.5"
}

@test "a function that takes over another's addresses gets its own name" {
	need_bpf_source
	use_python
	scene reuse 0.7
	assert_that "$(wrong_share made_one made_two) == 0"
}

@test "so does one whose path differs from the other's only at its start" {
	need_bpf_source
	use_python
	scene twins 0.7
	opreport -l --frames=script --format=csv >report.csv
	assert_within 15 "$(share 'image=/l/*' <report.csv)" "$(share 'image=/r/*' <report.csv)"
	assert_that "$(share 'image=/l/*' <report.csv) > 30"
}

@test "a function that is compiled again with only its lines moved has the new lines" {
	need_bpf_source
	use_python
	python_is_from 10 || skip "this Python keeps no hash of a function's lines"
	scene edited 0.8
	opreport -l --details -g --frames=script --format=csv >report.csv
	for line in {5..12}; do
		assert_within 5 "$(share symbol=loop "line=$line" <report.csv)" 12
	done
}

@test "a process that lives 20 ms is named" {
	need_bpf_source
	use_python
	printf 'def brief():\n    for _ in range(500_000): pass\nbrief()\n' >brief.py
	operf -g bash -c '"$0" -S -c "import time; time.sleep(0.5)"; for _ in {1..20}; do "$0" -S brief.py; done' "$RUNTIME"
	assert_script_stacks ';<module>;brief ' '> 20'
	assert_script_stacks '\[Python\]' '< 1'
}

@test "frames beyond those that are captured cut the stack, and are counted" {
	need_bpf_source
	use_python
	scene deep 0.3
	assert_script_stacks '^[^;]*;\[truncated\];(deep;)+spin ' '> 50'
	assert_that "$(account stack.depth) + $(account stack.copy_end) > 150"
}

@test "the trampolines of -X perf hide no caller" {
	need_bpf_source
	use_python
	python_is_from 12 || use_python 3.15
	"$RUNTIME" -X perf -c 'import os, sys; os.remove(f"/tmp/perf-{os.getpid()}.map")' ||
		skip "this Python was built without trampolines"
	operf -g sh -c '"$@" & wait; echo $! >pid' sh "$RUNTIME" -X perf "$scripts/scenes.py" generators 0.6
	rm -f "/tmp/perf-$(<pid).map"
	assert_stacks ';_start;.*;<module>;.*;generators;.*;in_generator;.*;spin[; ]' '> 50'
	assert_that "$(account stack.whole) >= 0.95 * $(sampled)"
}

@test "an embedded libpython has its frames" {
	need_bpf_source
	use_python
	need /usr/bin/python3-config
	[ "$RUNTIME_IS" = debian ] || skip "only the system's libpython is linked here"
	# shellcheck disable=SC2046
	workload python_embedder embedder $(/usr/bin/python3-config --includes --ldflags --embed)
	operf -g ./embedder $'def embedded():\n for _ in range(30_000_000): pass\nembedded()'
	assert_stacks ';main;PyRun_SimpleString.*;<module>;embedded[; ]' '> 80'
}

@test "a program in a container has its frames" {
	need_bpf_source
	use_python
	unshare --pid --fork --mount true || skip "namespaces cannot be made"
	mkdir inner
	operf -g unshare --pid --fork --mount sh -c \
		'mount -t tmpfs none inner && cp "$1" inner && "$0" inner/scenes.py generators 0.6' \
		"$RUNTIME" "$scripts/scenes.py"
	assert_script_stacks ';<module>;generators;in_generator;spin ' '> 50'
}

# A folder to run the system's Python in, once /usr is mounted there. Its /etc/passwd is a script.
make_root() {
	mkdir -p root/etc root/usr
	ln -s usr/lib usr/lib64 root
	printf 'for turn in range(3_000_000): pass\n' >root/etc/passwd
	chmod -R a+rX root
}

@test "a script in a container is not annotated from this machine's file of that path" {
	need_bpf_source
	use_python
	[ "$RUNTIME_IS" = debian ] || skip "only the system's Python lies in /usr"
	unshare --mount true || skip "namespaces cannot be made"
	make_root
	operf -g unshare --mount sh -c \
		'mount --rbind /usr root/usr && exec chroot root "$0" /etc/passwd' "$RUNTIME"
	run opannotate --source --frames=script
	[[ $output != *root:* && $output == *"/etc/passwd may be in a container"* ]]
	run -0 opannotate --source --frames=script --search-dirs=root
	[[ $output == *"for turn in range"* ]]
}

@test "nor is it if its process has gone before it is looked at, though this machine's script is" {
	need_bpf_source
	use_python
	[ "$RUNTIME_IS" = debian ] || skip "only the system's Python lies in /usr"
	unshare --mount true || skip "namespaces cannot be made"
	user_setup opannotate
	make_root
	chmod a+rx .
	# The first run has the runtime found. The others come and go while the recorder is stopped.
	cat >runs.sh <<-'EOF'
		"$1" -S -c 'import time; time.sleep(0.5)'
		mount --rbind /usr root/usr
		worker=$(pgrep -P $PPID -x oplens-worker)
		printf 'for turn in range(2_000_000): pass  # brief\n' >brief.py
		kill -STOP "$worker" || exit
		chroot root "$1" -S /etc/passwd
		"$1" -S "$PWD/brief.py"
		kill -CONT "$worker"
	EOF
	operf -g unshare --mount sh runs.sh "$RUNTIME"
	run opannotate --source --frames=script
	[[ $output != *root:* && $output == *"/etc/passwd may be in a container"* && $output == *"# brief"* ]]
}

@test "Flask under gunicorn has whole stacks, through a C extension" {
	need_bpf_source
	need_cgroup
	use_python
	need curl
	[ "$RUNTIME_IS" = debian ] || skip "only the system's Python has Flask"
	"$RUNTIME" -c 'import flask, gunicorn, markupsafe._speedups' || skip "Flask or gunicorn is not installed"
	background "$RUNTIME" -m gunicorn --workers 2 --bind unix:web.socket --pythonpath "$scripts" web:app
	wait_until curl -sf --unix-socket web.socket http://localhost/
	CGROUP='' background curl -s -o /dev/null --unix-socket web.socket 'http://localhost/?[1-100000]'
	profile_running 1.5
	assert_stacks ';_start;.*;Arbiter.spawn_worker;.*;Flask.wsgi_app;.*;slow_handler;render_rows;' '> 70'
	assert_that "$(account stack.whole --session-dir="$SESSION") >= 0.95 * $(account stored --session-dir="$SESSION")"
	assert_script_stacks '^[^;]*;_run_module_as_main;' '>= 95'
	opreport --session-dir="$SESSION" --format=csv >images.csv
	assert_that "$(share 'image=*_speedups*' <images.csv) > 5"
}

@test "a plain user gets the frames, and is told that they are approximate" {
	use_python
	user_setup operf opreport
	cp "$scripts/scenes.py" "$BATS_TEST_TMPDIR/native.so" .
	as_user "$RUNTIME" -c '' || skip "a plain user cannot run $RUNTIME"
	machine_has sampling as_user || skip "a plain user may not sample"
	as_user operf -g "$RUNTIME" scenes.py mixed 1.2
	assert_mixed_scenes
	assert_that "$(account script.approximate) > 0.8 * $(sampled)"
	run -0 as_user opreport -l
	[[ $output == *"script frames are approximate"* ]]
}

@test "so does root without BPF, whose readers are confined" {
	need_root
	need_sampling_without_bpf
	use_python
	without_bpf operf -g "$RUNTIME" "$scripts/scenes.py" alternate 0.6
	assert_that "$(account script.approximate) > 0.8 * $(sampled)"
	assert_stacks ';alternate;(.*;)?(left|right);.*native_(left|right) ' '> 50'
}

@test "reports show a script as an image with lines, and --frames chooses the view" {
	need_bpf_source
	use_python
	cp "$scripts/shares.py" .
	sed -i 's/10\*\*9/120/' shares.py
	operf -g "$RUNTIME" "$PWD/shares.py" heavy.log
	for frames in mixed script native; do opreport -l --frames=$frames --format=csv >$frames.csv; done
	assert_that "$(share 'image=*/shares.py' symbol=spin <mixed.csv) > 15"
	assert_that "$(share 'image=*/shares.py' symbol=spin <script.csv) > 75"
	assert_that "$(samples 'image=*.py' <native.csv) == 0"
	assert_that "$(samples <script.csv) == $(samples <mixed.csv) && $(samples <native.csv) == $(samples <mixed.csv)"
	assert_that "$(share symbol=_PyEval_EvalFrameDefault <native.csv) > 15"
	assert_that "$(share symbol=_PyEval_EvalFrameDefault <mixed.csv) < 5"
	opannotate --source --frames=script >annotated
	assert_that "$(awk '/# the hot line/ { print $2 + 0; exit }' annotated) > 40"
	oparchive -o archive
	opreport -l --frames=native --format=csv archive:archive >archived.csv
	assert_that "$(samples symbol=_PyEval_EvalFrameDefault <archived.csv) == $(samples symbol=_PyEval_EvalFrameDefault <native.csv)"
}

@test "a script is annotated only if the user who ran it could read it" {
	need_bpf_source
	use_python
	user_setup opreport
	as_user "$RUNTIME" -c '' || skip "a plain user cannot run $RUNTIME"
	printf 'a secret\nand another\n' >"$BATS_TEST_TMPDIR/private.py"
	chmod 600 "$BATS_TEST_TMPDIR/private.py"
	printf 'exec(compile("for _ in range(9_000_000): pass", "%s", "exec"))\nfor _ in range(9_000_000): pass  # mine\n' \
		"$BATS_TEST_TMPDIR/private.py" >own.py
	chown 65534 own.py && chmod 600 own.py
	operf -g --session-dir="$SESSION" setpriv --reuid=65534 --regid=65534 --clear-groups "$RUNTIME" "$PWD/own.py"
	run -0 opannotate --source --session-dir="$SESSION"
	[[ $output == *"# mine"* && $output == *private.py* && $output != *secret* ]]
}

@test "a version that is not known gets native frames, a count and advice" {
	once_in_matrix
	workload python_future python4 -rdynamic
	operf -g ./python4
	assert_stacks ';main;(burn;)?PyEval_EvalCode[; ]' '> 80'
	assert_that "$(account script.version) > 0.8 * $(account stored)"
	run -0 opreport --stats
	[[ $output == *"Python 3.99 in "*"not known"*"-X perf"* ]]
}
