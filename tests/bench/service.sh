#!/bin/bash
# The daemon with the service's settings, while real programs keep every CPU busy.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

start_service

# busy_cpus SECONDS
busy_cpus() {
	local cpu pids=()
	for ((cpu = 0; cpu < $(nproc); cpu++)); do
		in_cgroup "$SOURCE/tests/workloads/real-programs" "$1" &
		pids+=($!)
	done
	wait "${pids[@]}"
	opcontrol --config=config --dump
}

# Each program is read and its symbols kept once in a session's month, so that is shown apart.
busy_cpus "$BENCH_SECONDS"
daemon_before=$(daemon_seconds) load_before=$(load_seconds) bytes_before=$(bytes session/samples)
busy_cpus $((2 * BENCH_SECONDS))
spent=$(calc "$(daemon_seconds) - $daemon_before")
load=$(calc "$(load_seconds) - $load_before")

# Against the CPU time that the load got, which is the machine's when nothing else runs on it.
row "service: share of the busy machine" "$(calc "100 * $spent / ($load + $spent)")" - % "<=0.12"
row "service: CPU to start and first meet these programs" "$daemon_before" - s
row "service: peak memory" "$(daemon_memory)" - MB
row "service: journal for each busy CPU-hour" \
	"$(calc "($(bytes session/samples) - $bytes_before) / $load * 3600 / 1048576")" - MB

# The peer is the same recording with its processes summed and without the load by the second.
copysession session with 60
copysession session without 60 without-processes
row "service: journal, beside one without processes" "$(bytes with/samples/current/journal)" \
	"$(bytes without/samples/current/journal)" bytes "ratio<=1.5"
tendsession with seal
tendsession without seal
row "service: sealed to the minute, likewise" "$(bytes with/samples)" "$(bytes without/samples)" \
	bytes "ratio<=1.5"
