#!/bin/bash
# The profiler's own CPU at 1 kHz on Python, beside austin's. Ours has the native frames too.
# shellcheck source=../runtimes/conda.bash
. "$(dirname "$0")/../runtimes/conda.bash"
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
need /usr/bin/python3
[ "$(id -u)" = 0 ] || skip "capturing with BPF needs root"
austin=$(conda_prefix austin austin=3.7) || skip "$austin"

# watch SERIES PROFILER...: its last word is followed by the pid of a load that is running already.
watch() {
	/usr/bin/python3 "$SOURCE/tests/runtimes/python/nested.py" "$BENCH_SECONDS" &
	local load=$!
	sleep 0.2
	measure "$@" $load
	wait $load
}

ours() { watch ours operf -g --frequency=1000 --pid; }
peer() { watch peer "$austin/bin/austin" --sleepless --interval=1ms --output=austin.out --pid; }

pairs ours peer
row "CPU, recording Python" "$(median ours cpu)" "$(median peer cpu)" s "ratio<=0.5"
row "its share of the load's" "$(calc "100 * $(median ours cpu) / $BENCH_SECONDS")" \
	"$(calc "100 * $(median peer cpu) / $BENCH_SECONDS")" %
row "stacks with all Python frames" \
	"$(opreport --stats 2>/dev/null | awk '$1 == "script.whole" { print $3 + 0 }')" - % ">=95"
