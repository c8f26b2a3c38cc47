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

# One fixed piece of arithmetic, timed while sampling is on and, just before and after, while it is
# not: a machine's speed drifts by more than the cost that is being measured.
sampled_work() {
	local round plain sampled
	for ((round = 0; round < BENCH_SECONDS * 2; round++)); do
		plain=$(./fixed_work)
		sampled=$(in_cgroup ./fixed_work)
		keep "$series" "$(calc "200 * $sampled / ($plain + $(./fixed_work)) - 100")"
	done
}

our_slowdown() {
	series=ours.$kind.slowdown
	record_ours unused "$WORK/session" sampled_work "${OUR_OPTIONS[@]}"
}

peer_slowdown() {
	series=peer.$kind.slowdown
	record_perf unused "$WORK/perf.data" sampled_work "${PERF_OPTIONS[@]}"
}

spread() {
	values "$1.$kind.slowdown" | sort -g | awk '{ value[NR] = $1 }
		END { printf "%.1f to %.1f %%", value[int(NR / 4) + 1], value[NR - int(NR / 4)] }'
}

workload fixed_work fixed_work
for kind in flat stacks; do
	memory_target=12 bytes_target=2
	if [ $kind = stacks ]; then memory_target=64 bytes_target=10; fi
	set_recording_options $kind
	pairs ours peer
	touch "$BENCH_CACHE/$kind.done"
	pairs our_slowdown peer_slowdown

	compare "samples" .samples wall ''
	compare "CPU, record" '' cpu s 'ratio<=1'
	compare "CPU, record plus first report" .total wall s 'ratio<=0.5'
	compare "recorder's peak memory" '' memory MB "<=$memory_target"
	compare "sample files, a sample" .bytes wall B "<=$bytes_target"
	row "$kind: kept symbols (perf keeps binaries)" "$(calc "$(median "ours.$kind.symbols") / 1e6")" \
		"$(calc "$(median "peer.$kind.symbols") / 1e6")" MB
	compare "workload's slowdown" .slowdown wall % "<=$(median "peer.$kind.slowdown")"
	note "middle half of the readings: ours $(spread ours), perf's $(spread peer)"
done
