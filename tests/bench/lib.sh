# What every benchmark begins with: `. "$(dirname "$0")/lib.sh"`. It then runs under `set -eu` in a
# scratch folder, WORK, which is also HOME, with the built commands on PATH. For example:
#
#	recording flat
#	ours() { measure ours opreport -l --session-dir="$SESSION"; }
#	peer() { measure peer perf report -i "$PERF_DATA" --stdio --sort dso,sym; }
#	pairs ours peer
#	row "report by symbol" "$(median ours wall)" "$(median peer wall)" s "ratio<=0.333"
#
# BENCH_SECONDS (15) is the length of a load and BENCH_PAIRS (3) the number of pairs; BENCH_QUICK=1
# makes them 3 and 1. BENCH_CACHE names a folder that keeps the shared recordings between runs.
# shellcheck shell=bash
set -euo pipefail

SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
BUILD=${OPLENS_BUILD:-$SOURCE/build}
WORK=$(mktemp -d "${TMPDIR:-/tmp}/oplens-bench.XXXXXX")
if [ -n "${BENCH_QUICK:-}" ]; then : "${BENCH_SECONDS:=3}" "${BENCH_PAIRS:=1}"; fi
: "${BENCH_SECONDS:=15}" "${BENCH_PAIRS:=3}" "${BENCH_CACHE:=$WORK/cache}"
# A version manager's shim would be profiled in place of the interpreter, and needs the real HOME.
if python=$(python3 -c 'import sys; print(sys.executable)' 2>/dev/null); then
	mkdir "$WORK/bin" && ln -s "$python" "$WORK/bin/python3"
fi
export SOURCE BUILD WORK HOME=$WORK PATH=$BUILD/bin:$WORK/bin:$PATH LC_ALL=C
unset DEBUGINFOD_URLS CGROUP
# shellcheck source=../cgroup.bash
. "$SOURCE/tests/cgroup.bash"

exit_commands=()
# at_exit COMMAND: evaluated when the script ends, latest first. Use it in place of a trap.
at_exit() {
	exit_commands=("$1" "${exit_commands[@]}")
}

finish() {
	local command
	for command in "${exit_commands[@]}"; do eval "$command" || true; done
	cgroup_remove
	if [ -z "${BENCH_TABLE:-}" ] && [ -s "$table" ]; then
		awk -f "$SOURCE/tests/bench/table.awk" "$table"
	fi
	rm -rf "$WORK"
}

table=${BENCH_TABLE:-$WORK/table}
trap finish EXIT
mkdir -p "$BENCH_CACHE" "$WORK/series"
BENCH_CACHE=$(realpath "$BENCH_CACHE")
cd "$WORK"
cc -O2 -o meter "$SOURCE/tests/bench/meter.c"

note() {
	echo "  ($*)" >>"$table"
}

skip() {
	note "skipped: $*"
	exit 0
}

need() {
	local command
	for command; do command -v "$command" >/dev/null || skip "$command is not installed"; done
}

# Sets CGROUP; in_cgroup then runs a command there.
need_cgroup() {
	[ -n "${CGROUP:-}" ] || cgroup_create || skip "a private cgroup needs root and cgroup v2"
}

# workload NAME OUTPUT [FLAG...]: compiles tests/workloads/NAME.c.
workload() {
	cc -D_GNU_SOURCE -O2 -g -pthread -o "$2" "$SOURCE/tests/workloads/$1.c" "${@:3}"
}

# find_daemon [OPCONTROL_OPTION...]: sets DAEMON to the folders in /proc of its opener and its worker.
find_daemon() {
	local opener
	opener=$(opcontrol "$@" --status | sed -n 's/^Daemon running: pid //p')
	DAEMON=("/proc/$opener" "/proc/$(pgrep -P "$opener" -x oplens-worker)")
}

# Their peak resident sizes, summed, in MB.
daemon_memory() {
	awk '$1 == "VmHWM:" { sum += $2 } END { print sum * 1024 / 1e6 }' "${DAEMON[@]/%//status}"
}

# Their CPU time so far, with that of the opener's BPF programs.
daemon_seconds() {
	{
		cat "${DAEMON[0]}"/task/*/schedstat "${DAEMON[1]}"/task/*/schedstat
		cat "${DAEMON[0]}"/fdinfo/* 2>/dev/null | sed -n 's/^run_time_ns://p'
	} | awk '{ sum += $1 } END { printf "%.6f\n", sum / 1e9 }'
}

# The CPU time of the private cgroup so far.
load_seconds() {
	awk '$1 == "usage_usec" { printf "%.6f\n", $2 / 1e6 }' "$CGROUP/cpu.stat"
}

# Starts the daemon on the private cgroup with the service's settings, which are in ./config.
start_service() {
	local timing
	need_cgroup
	# The kernel times BPF programs while this meter waits for the script to end.
	exec {timing}> >("$WORK/meter" /dev/null cat)
	cp "$SOURCE/daemon/service/daemonrc" config
	opcontrol --config=config --session-dir="$WORK/session" --cgroup="$CGROUP" --start >/dev/null \
		{timing}>&-
	at_exit "opcontrol --config=config --deinit >/dev/null"
	find_daemon --config=config
}

# calc EXPRESSION: floating-point arithmetic.
calc() {
	awk "BEGIN { printf \"%.10g\n\", ($1) }"
}

# bytes PATH...: the size of the files there.
bytes() {
	find "$@" -type f -printf '%s\n' | awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

# measure SERIES COMMAND...: runs a program, and adds to the series its wall time, and the CPU and
# peak memory (rings included) of all the processes that it starts. Its output is left in SERIES.out
# and SERIES.err.
measure() {
	"$WORK/meter" "$WORK/series/$1" "${@:2}" >"$WORK/$1.out" 2>"$WORK/$1.err" || {
		local status=$?
		echo "bench: failed with status $status: ${*:2}" >&2
		tail -n 20 "$WORK/$1.err" >&2
		return $status
	}
}

# keep SERIES NUMBER: adds a figure that was measured some other way.
keep() {
	echo "$2" >>"$WORK/series/$1"
}

# values SERIES [wall|cpu|memory]: one a line, in seconds or MB.
values() {
	local -A column=([wall]=1 [cpu]=2 [memory]=3)
	cut -d ' ' -f "${column[${2:-wall}]}" "$WORK/series/$1"
}

# median SERIES [wall|cpu|memory]
median() {
	values "$@" | sort -g | awk '{ value[NR] = $1 }
		END { printf "%.10g\n", (value[int((NR + 1) / 2)] + value[int(NR / 2) + 1]) / 2 }'
}

# pairs FUNCTION FUNCTION: calls both BENCH_PAIRS times, taking turns to go first.
pairs() {
	local pair
	for ((pair = 0; pair < BENCH_PAIRS; pair++)); do
		if ((pair % 2)); then "$2"; "$1"; else "$1"; "$2"; fi
	done
}

# row MEASURE OURS PEER UNIT [TARGET]: a line of the table. PEER is - where there is none. TARGET
# bounds our figure (<=12, >=5000000) or ours divided by the peer's (ratio<=0.5, ratio>=3).
row() {
	awk -v measure="$1" -v ours="$2" -v peer="$3" -v unit="${4:+ $4}" -v target="${5:-}" '
		function figure(value) { return sprintf(value + 0 >= 100 ? "%.0f" : "%.3g", value) }
		BEGIN {
			if (ours !~ /^-?[0-9]/) {
				print "bench: no figure for " measure >"/dev/stderr"
				exit 1
			}
			ratio = peer + 0 > 0 ? ours / peer : "-"
			by_ratio = sub(/^ratio */, "", target)
			if (target ~ /^[<>]=/) {
				sign = substr(target, 1, 2)
				bound = substr(target, 3) + 0
				value = by_ratio ? ratio : ours + 0
				verdict = (sign == "<=" ? value <= bound : value >= bound) ? "met" : "MISSED"
				if (value == "-")
					verdict = "no peer"
				target = by_ratio ? "ratio " sign " " bound : sign " " figure(bound) unit
			}
			printf "  %s\t%s\t%s\t%s\t%s\t%s\n", measure, figure(ours) unit,
				peer == "-" ? "-" : figure(peer) unit, ratio == "-" ? "-" : figure(ratio),
				target, verdict
		}' >>"$table"
}

# The standard load: g++, Python, Node.js, SQLite and xz in a loop, in the private cgroup.
real_programs() {
	in_cgroup "$SOURCE/tests/workloads/real-programs" "$BENCH_SECONDS"
}

# measure_during LOAD SERIES COMMAND...: measures a profiler but not its load. The profiler runs
# $WORK/gate once it is sampling; the function LOAD then runs apart from it, and the gate returns.
measure_during() {
	local profiler status=0 ready finished
	rm -f "$WORK"/gate*
	mkfifo "$WORK/gate.ready" "$WORK/gate.finished"
	# shellcheck disable=SC2016
	printf '#!/bin/sh\n{ echo >"$0.ready"; read -r _ || true; } <"$0.finished"\n' >"$WORK/gate"
	chmod +x "$WORK/gate"
	measure "${@:2}" &
	profiler=$!
	# Opened after the fork, so that the gate sees the end of the file if this script dies.
	exec {ready}<>"$WORK/gate.ready" {finished}<>"$WORK/gate.finished"
	until read -r -t 0.2 -u "$ready"; do
		kill -0 $profiler 2>/dev/null || return 1
	done
	"$1" || status=$?
	exec {ready}>&- {finished}>&-
	wait $profiler && return $status
}

# record_ours SERIES SESSION LOAD [OPCONTROL_OPTION...]: a new session of the cgroup, by the daemon.
record_ours() {
	need_cgroup
	rm -rf "$2" "$HOME/.oprofile"
	# shellcheck disable=SC2016
	measure_during "$3" "$1" sh -c 'opcontrol --start "$@" || exit
		trap : INT TERM; "$WORK/gate"; exec opcontrol --shutdown' sh \
		--session-dir="$2" --cgroup="$CGROUP" "${@:4}"
}

# record_perf SERIES FILE LOAD [PERF_OPTION...]: the same by perf, at 1 kHz on cpu-clock unless the
# options hold a -F. Its build-id cache, in which it keeps symbols, starts empty and is FILE.debug.
record_perf() {
	need perf
	need_cgroup
	rm -rf "$2" "$2.debug"
	measure_during "$3" "$1" perf --buildid-dir "$2.debug" record -o "$2" -a -e cpu-clock \
		-G "$CGROUP_NAME" -F 1000 "${@:4}" -- "$WORK/gate"
}

# set_recording_options flat|stacks: sets OUR_OPTIONS and PERF_OPTIONS to like settings.
set_recording_options() {
	OUR_OPTIONS=(--event=cpu-clock:1000000) PERF_OPTIONS=()
	if [ "$1" = stacks ]; then
		OUR_OPTIONS+=(--callgraph=127) PERF_OPTIONS+=(--call-graph dwarf)
	fi
}

# recording flat|stacks: sets SESSION and PERF_DATA to recordings of real_programs, by the daemon and
# by perf. All benchmarks share them, so copy one before changing it.
recording() {
	SESSION=$BENCH_CACHE/$1.session PERF_DATA=$BENCH_CACHE/$1.data
	[ ! -e "$BENCH_CACHE/$1.done" ] || return 0
	set_recording_options "$1"
	record_ours shared "$SESSION" real_programs "${OUR_OPTIONS[@]}"
	record_perf shared "$PERF_DATA" real_programs "${PERF_OPTIONS[@]}"
	touch "$BENCH_CACHE/$1.done"
}
