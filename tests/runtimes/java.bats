# HotSpot's frames, read from JVMs that have no agent and no flag for the profiler's sake.

load ../lib
load ../stacks
load runtimes

PROGRAMS=$SOURCE/tests/runtimes/java
AGENT=$BUILD/libopagent/.libs/libjvmti_oprofile.so
WORK='Shares\.main\(String\[\]\);Shares\.work\(int\);Shares\.'

# Each version runs what the system's compiler made for the oldest.
setup_file() {
	need javac cc
	local jdk
	jdk=$(dirname "$(realpath "$(command -v javac)")")/..
	export CLASSPATH
	CLASSPATH=$(mktemp -d /tmp/oplens-classes.XXXXXX)
	javac -J-XX:TieredStopAtLevel=1 --release 11 -d "$CLASSPATH" "$PROGRAMS"/[SU]*.java
	cc -O2 -shared -fPIC -I"$jdk/include" -I"$jdk/include/linux" -o "$CLASSPATH/libshares.so" \
		"$PROGRAMS/shares.c"
	chmod -R a+rX "$CLASSPATH"
	unset JAVA_TOOL_OPTIONS
}

teardown_file() {
	if [[ ${CLASSPATH:-} = /tmp/oplens-classes.* ]]; then rm -rf "$CLASSPATH"; fi
}

# use_java [VERSION]: also sets SHARES to the command that runs Shares.
use_java() {
	use_runtime openjdk java "$@"
	SHARES=("$RUNTIME" -XX:+UseG1GC -Djava.library.path="$CLASSPATH" -XX:CompileCommand=quiet
		'-XX:CompileCommand=exclude,Shares::interpreted' Shares)
}

profile() {
	operf --events=cpu-clock:1000000 "$@"
}

# share_within REGEX OF_REGEX: the percentage of the stacks that match the second.
share_within() {
	awk "BEGIN { print 100 * $(stack_share "$1") / $(stack_share "$2") }"
}

line_of() {
	grep -n "// $1\$" "$PROGRAMS/Shares.java" | cut -d: -f1
}

# assert_true_paths [REGEX]: of the stacks that match it, or that are cut or have a nameless frame.
assert_true_paths() {
	local main='^[^;]*;[^[].*;JavaMain;.*;call_stub;'
	assert_that "$(share_within "$main$WORK(compiled|interpreted|inlines|copies|callsC)\(" "${1:-;Shares\.work}|truncated|\[Java\]") >= 95"
	assert_stacks "${WORK}compiled\(long, int\[\], String\) " '> 5'
	assert_stacks "${WORK}interpreted\(long\) " '> 5'
	assert_stacks "${WORK}inlines\(long\);Shares\.inlined\(long\) " '> 2'
	assert_stacks "${WORK}copies\(int\[\]\);[^;]*arraycopy(_avx3)? " '> 0.5'
	assert_stacks ';Shares\.callsC\(\);Shares..Lambda[^;]*;Shares\.lambda[^;]*;Shares\.throughC\(int\);Java_Shares_throughC;works_in_c ' '> 0.5'
	assert_stacks ';Java_Shares_throughC;.*;call_stub;Shares\.calledBack\(long\);Shares\.compiled\(' '> 0.5'
	# A JVM runs its first stubs before it can be read, and those count as script.starting.
	assert_stacks ';anon ' "== $(stack_share ';JNI_CreateJavaVM.*;anon ')"
}

check_running_jvm() {
	local name own
	need_cgroup
	background "${SHARES[@]}" 60000 stop >own 2>jvm.err
	wait_until grep -q ready own
	profile_running 1.5
	touch stop
	wait "$BACKGROUND_PID"
	assert_true_paths ';JavaMain;'
	while read -r name own; do
		assert_within 3 "$(share_within "$WORK$name\(" "$WORK")" "$own"
	done < <(grep ' [0-9]' own)
	[ "$(grep -c ' [0-9]' own)" = 5 ]
}

@test "a JVM that is older than the daemon has its true paths and shares" {
	use_java
	check_running_jvm
}

@test "so has the oldest JDK" {
	use_java 11
	check_running_jvm
}

@test "so has the newest JDK" {
	use_java 25
	check_running_jvm
}

@test "a plain user gets the stacks, and interpreted, compiled and inlined methods have lines" {
	use_java
	user_setup operf
	as_user "$RUNTIME" -version || skip "a plain user cannot run this JDK"
	machine_has sampling as_user || skip "a plain user may not sample here"
	as_user operf --events=cpu-clock:1000000 -g "${SHARES[@]}" 900
	assert_true_paths
	opreport -l --details -g --format=csv >report.csv
	for method in compiled interpreted inlined; do
		grep -E "Shares\.$method\(.*,Shares\.java,($(line_of "in $method")|$(($(line_of "in $method") - 1)))\$" report.csv
	done
	opannotate --source --search-dirs="$PROGRAMS" | grep -E '^ *[1-9][0-9]* .*// in interpreted'
}

# inlines() does nothing but call inlined(), and the JVM knows where that is only if it is asked to.
@test "a sample that may be in an inlined method is counted, unless the JVM recorded all inlining" {
	local missed='Shares\.inlines\(long\) '
	use_java
	profile -g "$RUNTIME" -Xbatch "${SHARES[@]:1}" 800
	assert_that "$(share_within "$missed" 'Shares\.inlines\(') < 15"
	assert_that "100 * $(account script.inlined) / $(account stored) > 1 + $(stack_share "$missed")"
	run -0 opreport -l
	[[ $output == *"inlined"*"approximate"*"-XX:+DebugNonSafepoints"* ]]

	# The loops of methods that call nothing are certain.
	profile -g "$RUNTIME" -Xbatch -XX:-Inline "${SHARES[@]:1}" 400
	assert_that "100 * $(account script.inlined) / $(account stored) < 0.5 * $(stack_share 'Shares\.(compiled|inlined)\([^;]* ')"

	profile -g "$RUNTIME" -Xbatch -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints "${SHARES[@]:1}" 600
	assert_that "$(share_within "$missed" 'Shares\.inlines\(') < 15 && $(account script.inlined) == 0"
}

@test "the agent does not take one intrinsic of method handles for another" {
	use_java
	[ -e "$AGENT" ] || skip "the Java agent was not built"
	JITDUMPDIR=$PWD "$RUNTIME" -agentpath:"$AGENT" -Xshare:off "${SHARES[@]:1}" 1
	grep -rqaF 'MethodHandle.<intrinsic>(...)' opagent-*
	run -1 grep -rqaE 'MethodHandle\.(linkTo|invokeBasic)' opagent-*
}

@test "a flat profile names generated code, with a row for a method whatever its tier" {
	use_java
	profile "${SHARES[@]}" 700
	opreport -l --format=csv >report.csv
	[ "$(grep -cF 'Shares.compiled(' report.csv)" = 1 ]
	assert_that "$(share 'symbol=Shares.compiled(long, int[], String)' <report.csv) > 10"
	assert_that "$(share 'symbol=Interpreter' <report.csv) > 5"
	assert_that "$(share 'image=anon*' <report.csv) < 1"
}

@test "a JVM in a container has its names" {
	use_java
	need_root
	unshare --mount --pid --fork true || skip "namespaces cannot be made here"
	profile -g unshare --mount --pid --fork --mount-proc "${SHARES[@]}" 700
	assert_true_paths
}

# Each class runs in a thread of its own name, and takes the addresses of the one before.
@test "code that is unloaded has its own name or none, and never its successor's" {
	use_java
	for options in -XX:+UsePerfData -XX:-UsePerfData; do
		profile -g --separate-thread "$RUNTIME" -Xbatch -Xmx32m -XX:+UseSerialGC \
			-XX:-TieredCompilation -XX:CompileThreshold=100 "$options" Unloads 50
		opreport -l --format=csv | grep ',Copy[0-9]*,' >rows
		[ "$(wc -l <rows)" -ge 20 ]
		run -1 grep -P 'Unloads\$(Copy\d+)\..*,(?!\1)Copy\d+,' rows
		# They ran, so they have names or a counted reason.
		assert_that "$(account script.changed) + $(grep -c 'Unloads.Copy' rows || true) >= 10"
	done
}

@test "javac's stacks are whole, and its compiled methods have the names that the agent gives" {
	use_java
	[ -e "$AGENT" ] || skip "the Java agent was not built"
	JITDUMPDIR=$PWD profile -g "${RUNTIME}c" -J-agentpath:"$AGENT" -d . "$PROGRAMS"/[SU]*.java
	assert_that "$(share_within truncated ';com\.sun\.tools\.javac\.|truncated') <= 5"
	folded >ours
	STACKS_OF=--frames=native folded >agents
	python3 "$PROGRAMS/compare.py" ours agents >compared
	read -r agreeing differing <compared
	assert_that "$agreeing > 50 && $differing <= $(account 'script.changed') + $(account script.unreadable)" ||
		{ cat compared; false; }
}

@test "a virtual thread's stack goes on into its carrier's, or ends where the rest is on the heap" {
	use_java 25
	"${RUNTIME}c" -J-XX:TieredStopAtLevel=1 -d . "$PROGRAMS/Virtual.java"
	profile -g "$RUNTIME" -cp . Virtual
	assert_stacks ';java\.lang\.VirtualThread\.runContinuation\(\);.*;Virtual\.stays\(\);.*Virtual\.spin\(long\) ' '> 5'
	assert_stacks ';Virtual\.deep\(int\);.*Virtual\.spin\(long\) ' '> 5'
	assert_that "$(account stack.switched) > 20"
	assert_that "$(account stack.bad_frame) < 0.02 * $(account stored)"
}

@test "a JVM that is not known gets native frames, a counted reason and advice" {
	use_java 8
	run -0 profile -g "$RUNTIME" -version
	[[ $output = *"Java in "*"only native frames"*"-agentpath:"* ]]
	assert_that "$(account script.version) > 0"
	assert_stacks ';JavaMain;' '> 10'
}
