#!/bin/bash
# What recording costs, by the daemon and by perf record, on real programs at 1 kHz.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
need perf
need_cgroup

# add_cpu SERIES: keeps the CPU of its latest recording and report together.
add_cpu() {
	keep "$1.total" "$(calc "$(values "$1" cpu | tail -n 1) + $(values "$1.report" cpu | tail -n 1)")"
}

ours() {
	local session=$BENCH_CACHE/$kind.session samples report=(-l)
	if [ "$kind" = stacks ]; then report=(-c); fi
	record_ours "ours.$kind" "$session" real_programs "${OUR_OPTIONS[@]}"
	keep "ours.$kind.symbols" "$(bytes "$session/symbols")"
	measure "ours.$kind.report" opreport --session-dir="$session" "${report[@]}"
	add_cpu "ours.$kind"
	samples=$(opreport --session-dir="$session" --format=csv |
		awk -f "$SOURCE/tests/csv-sum.awk" samples)
	keep "ours.$kind.samples" "$samples"
	keep "ours.$kind.bytes" "$(calc "$(bytes "$session/samples/current") / $samples")"
}

peer() {
	local data=$BENCH_CACHE/$kind.data samples
	record_perf "peer.$kind" "$data" real_programs "${PERF_OPTIONS[@]}"
	keep "peer.$kind.symbols" "$(bytes "$data.debug")"
	measure "peer.$kind.report" perf --buildid-dir "$data.debug" report -i "$data" --stdio \
		--no-inline --sort dso,sym
	add_cpu "peer.$kind"
	samples=$(perf report -i "$data" --stats | awk '$1 == "SAMPLE" && !seen++ { print $3 }')
	keep "peer.$kind.samples" "$samples"
	keep "peer.$kind.bytes" "$(calc "$(bytes "$data") / $samples")"
}

# compare MEASURE SERIES FIELD UNIT [TARGET]
compare() {
	row "$kind: $1" "$(median "ours.$kind$2" "$3")" "$(median "peer.$kind$2" "$3")" "${@:4}"
}

# One fixed piece of arithmetic, timed in turn under neither profiler and in the cgroup of each, while
# both run: a machine's speed drifts by more than the cost that is being measured.
timed_turns() {
	local round turn took
	for ((round = 0; round < BENCH_SECONDS * BENCH_PAIRS * 6; round++)); do
		for ((turn = round; turn < round + 3; turn++)); do
			case $((turn % 3)) in
			0) took[0]=$(./fixed_work) ;;
			1) took[1]=$(CGROUP=$our_cgroup in_cgroup ./fixed_work) ;;
			2) took[2]=$(in_cgroup ./fixed_work) ;;
			esac
		done
		keep "ours.$kind.slowdown" "$(calc "100 * ${took[1]} / ${took[0]} - 100")"
		keep "peer.$kind.slowdown" "$(calc "100 * ${took[2]} / ${took[0]} - 100")"
		keep "$kind.excess" "$(calc "100 * (${took[1]} - ${took[2]}) / ${took[0]}")"
	done
}

measure_slowdown() {
	# perf copies as much of each stack as we do.
	local options=("${PERF_OPTIONS[@]/dwarf/dwarf,32768}")
	opcontrol --start --session-dir="$WORK/$kind.session" --cgroup="$our_cgroup" "${OUR_OPTIONS[@]}" \
		>/dev/null
	record_perf unused "$WORK/perf.data" timed_turns "${options[@]}"
	opcontrol --shutdown >/dev/null
	rm "$WORK/perf.data"
}

# The order statistics that hold the true median with 95% confidence.
interval() {
	values "$1" | sort -g | awk '{ value[NR] = $1 }
		END { low = int(NR / 2 - 0.98 * sqrt(NR)); printf "%+.2f to %+.2f", value[low], value[NR + 1 - low] }'
}

our_cgroup=$(cgroup_create && echo "$CGROUP")
at_exit "CGROUP=$our_cgroup cgroup_remove"
at_exit "opcontrol --shutdown >/dev/null 2>&1"
workload fixed_work fixed_work
for kind in flat stacks; do
	cpu_target=0.12 memory_target=10 bytes_target=1.3
	if [ $kind = stacks ]; then cpu_target=0.15 memory_target=28 bytes_target=7; fi
	set_recording_options $kind
	pairs ours peer
	touch "$BENCH_CACHE/$kind.done"
	measure_slowdown

	compare "samples" .samples wall ''
	compare "CPU, record" '' cpu s 'ratio<=1'
	compare "CPU, record plus first report" .total wall s "ratio<=$cpu_target"
	compare "recorder's peak memory" '' memory MB "<=$memory_target"
	compare "sample files, a sample" .bytes wall B "<=$bytes_target"
	row "$kind: kept symbols (perf keeps binaries)" "$(calc "$(median "ours.$kind.symbols") / 1e6")" \
		"$(calc "$(median "peer.$kind.symbols") / 1e6")" MB "<=5"
	compare "workload's slowdown" .slowdown wall % "<=$(median "peer.$kind.slowdown")"
	note "ours less perf's, turn by turn: $(interval "$kind.excess") points, with 95% confidence"
done
