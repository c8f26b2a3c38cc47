# Java methods have names, whether operf starts the JVM or attaches to it.

load ../lib

AGENT=$BUILD/libopagent/.libs/libjvmti_oprofile.so

setup_file() {
	need java javac
	[ -e "$AGENT" ] || skip "the Java agent was not built"
	export CLASSPATH
	CLASSPATH=$(mktemp -d /tmp/oplens-classes.XXXXXX)
	javac -d "$CLASSPATH" "$SOURCE/tests/workloads/Hot.java"
	chmod -R a+rX "$CLASSPATH"
	unset JAVA_TOOL_OPTIONS JITDUMPDIR
}

teardown_file() {
	if [[ ${CLASSPATH:-} = /tmp/oplens-classes.* ]]; then rm -rf "$CLASSPATH"; fi
}

teardown() {
	if [ -n "${BACKGROUND_PID:-}" ]; then
		rm -f "/tmp/jit-$BACKGROUND_PID.dump" "/tmp/.java_pid$BACKGROUND_PID"
	fi
	scratch_teardown
}

profile() {
	operf --session-dir="$SESSION" --events=cpu-clock:1000000 "$@"
}

report() {
	opreport --session-dir="$SESSION" -l --format=csv "$@" >report.csv
}

# Of the samples in generated code, of which there must be some.
assert_hot_is_named() {
	report
	hot=$(samples 'symbol=Hot.hot(long, int[], String)' <report.csv)
	assert_that "$hot > 50 && $hot > 0.8 * $(samples 'image=anon*' <report.csv)" ||
		{ head report.csv; return 1; }
}

# start_jvm COMMAND...: it runs until stop_jvm.
start_jvm() {
	background "$@" Hot 60000 hot "$CLASSPATH/stop-$BATS_TEST_NUMBER" >jvm.out 2>jvm.err
	wait_until grep -q ready jvm.out
}

# A JVM that was wrongly signalled has died, or has printed its threads.
stop_jvm() {
	touch "$CLASSPATH/stop-$BATS_TEST_NUMBER"
	wait "$BACKGROUND_PID"
	[ "$(cat jvm.out)" = $'ready\ndone' ]
}

has_hot_samples() {
	report 2>/dev/null && assert_that "$(samples 'symbol=Hot.hot*' <report.csv) > 200" 2>/dev/null
}

# attach_until PID COMMAND...
attach_until() {
	operf --session-dir="$SESSION" --events=cpu-clock:1000000 --flush-interval=1 --attach-jvm \
		--pid "$1" 2>operf.err 3>&- &
	local operf=$!
	BACKGROUND_PIDS+=" $operf"
	wait_until "${@:2}" || { cat operf.err; return 1; }
	kill -INT $operf
	wait $operf
}

@test "a JVM that a script starts has names and lines, keeps its options, and leaves no dump" {
	JAVA_TOOL_OPTIONS=-Dmine=kept run -0 --separate-stderr \
		profile sh -c 'echo $$ >pid; exec java Hot 1000'
	[ "$output" = "done kept" ]
	assert_hot_is_named
	report -g --details
	grep -E "Hot.java[:,]$(grep -n 'the hot line' "$SOURCE/tests/workloads/Hot.java" | cut -d: -f1)" report.csv
	[ ! -e "/tmp/jit-$(cat pid).dump" ]
}

@test "stacks go from the vDSO through Java to their root" {
	profile -g java Hot 1000 clock
	opexport --session-dir="$SESSION" --format=folded >folded
	read -r whole all < <(awk '/vdso/ { all += $NF }
		/vdso/ && /;Hot.clock\(\);/ && !/truncated/ { whole += $NF }
		END { print whole + 0, all + 0 }' folded)
	report
	assert_that "$(share 'image=[vdso]' <report.csv) > 10"
	assert_that "$all > 100 && $whole > 0.8 * $all"
}

@test "perf reads the agent's dump too" {
	need perf
	JITDUMPDIR=$PWD perf record -q -k mono -e cpu-clock java -agentpath:"$AGENT" Hot 500 ||
		skip "perf cannot record here"
	perf inject --jit -i perf.data -o named.data
	perf report -i named.data --stdio | grep -F 'Hot.hot(long, int[], String)'
}

@test "an installation that was moved somewhere private serves a JVM of another user" {
	need_root
	make -s -C "$BUILD" DESTDIR="$PWD/staged" install-opagentLTLIBRARIES >/dev/null 2>&1
	mv staged "moved here"
	bin="$PWD/moved here$(sed -n 's/^prefix = //p' "$BUILD/Makefile")/bin"
	mkdir -p "$bin"
	cp "$BUILD/bin/operf" "$bin"
	PATH=$bin:$PATH profile setpriv --reuid=65534 --regid=65534 --clear-groups java Hot 700
	assert_hot_is_named
}

@test "without the agent, or with --no-java-agent, the environment is left alone" {
	run -1 profile --no-java-agent printenv JAVA_TOOL_OPTIONS
	[ ! -e "$(sed -n 's/^libdir=//p' "$BUILD/opagent.pc")/libjvmti_oprofile.so" ] ||
		skip "an agent is installed"
	cp "$BUILD/bin/operf" .
	run -0 ./operf java Hot 1
	[[ $output = *"Java methods will have no names"*done* && $output != *Picked* ]]
}

@test "a JVM that writes a class archive, and so takes no agent, still starts" {
	java -XX:ArchiveClassesAtExit=probe.jsa -version || skip "this JVM writes no class archives"
	run -0 profile java -XX:ArchiveClassesAtExit=classes.jsa -version
	[[ $output = *"Java methods will have no names"*ArchiveClassesAtExit* ]]
}

@test "--attach-jvm names the methods of another user's JVM" {
	need_root
	start_jvm setpriv --reuid=65534 --regid=65534 --clear-groups java
	attach_until "$BACKGROUND_PID" has_hot_samples
	[ ! -e "/tmp/.attach_pid$BACKGROUND_PID" ]
	stop_jvm
}

@test "the daemon attaches with the capabilities that it keeps" {
	daemon_start --attach-jvm --event=cpu-clock:1000000 --flush-interval=1
	start_jvm setpriv --reuid=65534 --regid=65534 --clear-groups java
	wait_until has_hot_samples
	stop_jvm
	daemon_stop
}

@test "--attach-jvm lends the agent to a JVM in a container" {
	need_root
	unshare --mount --pid --fork true || skip "namespaces cannot be made here"
	start_jvm unshare --mount --pid --fork --kill-child --mount-proc sh -c '
		mount -t tmpfs none "$0" && cd "$CLASSPATH" && mount -t tmpfs none /tmp &&
		mkdir "$CLASSPATH" && mount --no-canonicalize --bind . "$CLASSPATH" && exec java "$@"' \
		"${AGENT%/*}"
	read -r jvm <"/proc/$BACKGROUND_PID/task/$BACKGROUND_PID/children" || true
	attach_until "$jvm" has_hot_samples
	run ! compgen -G "/proc/$jvm/root/tmp/.*.so"
	stop_jvm
}

@test "--attach-jvm finds the counters of a JVM in a chroot" {
	need_root
	unshare --mount true || skip "namespaces cannot be made here"
	mkdir root
	start_jvm unshare --mount sh -c 'mount --rbind / root && exec chroot root java "$@"' sh
	attach_until "$BACKGROUND_PID" has_hot_samples
	stop_jvm
}

@test "--attach-jvm needs no signal for a JVM with -Xrs" {
	start_jvm java -Xrs
	attach_until "$BACKGROUND_PID" has_hot_samples
	stop_jvm
}

@test "--attach-jvm leaves alone a JVM that forbids it, and says so" {
	start_jvm java -XX:+DisableAttachMechanism
	attach_until "$BACKGROUND_PID" grep -q 'cannot attach.*DisableAttachMechanism' operf.err
	stop_jvm
}

@test "--attach-jvm leaves alone a JVM that is not known to be ready" {
	start_jvm java -Xrs -XX:+DisableAttachMechanism -XX:-UsePerfData
	attach_until "$BACKGROUND_PID" grep -q 'cannot attach.*no counters' operf.err
	stop_jvm
}
