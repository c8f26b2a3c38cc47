#!/bin/bash
# The daemon with the service's settings, beside 200 Python workers and then a JVM of 500 threads.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
need /usr/bin/python3 javac

# crowd NAME COMMAND...: the command's last argument is added: for how many seconds it runs.
crowd() {
	local load daemon_before load_before spent used
	in_cgroup "${@:2}" $((3 * BENCH_SECONDS + 2)) &
	load=$!
	sleep "$BENCH_SECONDS"
	daemon_before=$(daemon_seconds) load_before=$(load_seconds)
	sleep $((2 * BENCH_SECONDS))
	opcontrol --config=config --dump
	spent=$(calc "$(daemon_seconds) - $daemon_before")
	used=$(calc "$(load_seconds) - $load_before")
	wait $load
	row "$1: the service's share" "$(calc "100 * $spent / ($used + $spent)")" - % "<=0.12"
	row "$1: its peak memory so far" "$(daemon_memory)" - MB
}

javac -d . "$SOURCE/tests/workloads/Crowd.java"
start_service
crowd "200 Python workers" /usr/bin/python3 "$SOURCE/tests/workloads/crowd.py" 200
crowd "a JVM of 500 threads" java -Xmx1g -cp . Crowd 500
row "stacks that are whole" "$(opreport --session-dir=session --stats |
	awk '$1 == "stack.whole" { print $3 + 0 }')" - % ">=95"
