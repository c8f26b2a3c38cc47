# operf leaves a JVM as it is, and the JVMTI agent serves those who load it. What is read from a JVM
# is tested in tests/runtimes.

load ../lib

AGENT=$BUILD/libopagent/.libs/libjvmti_oprofile.so

setup_file() {
	need java javac
	export CLASSPATH
	CLASSPATH=$(mktemp -d /tmp/oplens-classes.XXXXXX)
	javac -d "$CLASSPATH" "$SOURCE/tests/workloads/Hot.java"
	chmod -R a+rX "$CLASSPATH"
	unset JAVA_TOOL_OPTIONS JITDUMPDIR
}

teardown_file() {
	if [[ ${CLASSPATH:-} = /tmp/oplens-classes.* ]]; then rm -rf "$CLASSPATH"; fi
}

need_agent() {
	[ -e "$AGENT" ] || skip "the Java agent was not built"
	export JITDUMPDIR=$PWD
}

profile() {
	operf --session-dir="$SESSION" --events=cpu-clock:1000000 "$@"
}

report() {
	opreport --session-dir="$SESSION" -l --format=csv "$@" >report.csv
}

assert_hot_is_one_row() {
	report
	assert_that "$(samples 'symbol=Hot.hot(long, int[], String)' <report.csv) > 150"
	[ "$(grep -cF 'Hot.hot(' report.csv)" = 1 ] || { head report.csv; false; }
}

@test "a JVM's environment and output are its own" {
	run -1 profile printenv JAVA_TOOL_OPTIONS
	profile -g sh -c 'java -version 2>profiled'
	java -version 2>&1 | cmp - profiled
}

@test "a script's JVM can write a class archive" {
	java -XX:ArchiveClassesAtExit=probe.jsa -version || skip "this JVM writes no class archives"
	echo 'exec java -XX:ArchiveClassesAtExit=classes.jsa -version' >start
	profile sh start
	[ -s classes.jsa ]
}

@test "options that once chose how a JVM was changed are still accepted" {
	profile --attach-jvm --no-java-agent java Hot 400
	assert_hot_is_one_row
	run -0 operf --help
	[[ $output != *jvm* && $output != *java* ]]
}

@test "a settings file that asks for attaching still starts the daemon" {
	mkdir -p "$HOME/.oprofile"
	echo ATTACH_JVM=yes >"$HOME/.oprofile/daemonrc"
	run -0 --separate-stderr opcontrol --status
	[ -z "$stderr" ]
	daemon_start --attach-jvm
	daemon_stop
	opcontrol --attach-jvm=no
}

@test "with the agent a method is one row, and has lines and code" {
	need_agent
	line=$(grep -n 'the hot line' "$SOURCE/tests/workloads/Hot.java" | cut -d: -f1)
	for stacks in --callgraph=0 -g; do
		profile "$stacks" java -agentpath:"$AGENT" Hot 400
		assert_hot_is_one_row
		report -g --details
		grep -E "Hot.java[:,]$line" report.csv
		opannotate --session-dir="$SESSION" --assembly -i 'Hot.hot(long, int[], String)' >code
		opexport --session-dir="$SESSION" --format=folded | grep -v truncated | grep -F ';Hot.hot('
		grep -E '^ *[1-9][0-9]* .*(mul|madd|add|shr|lsr)' code || { head -n 40 code; false; }
	done
}

@test "perf reads the agent's dump too" {
	need perf
	need_agent
	perf record -q -k mono -e cpu-clock java -agentpath:"$AGENT" Hot 500 ||
		skip "perf cannot record here"
	perf inject --jit -i perf.data -o named.data
	perf report -i named.data --stdio | grep -F 'Hot.hot(long, int[], String)'
}
