#!/bin/bash
# The pipeline alone, replaying from memory on one core: its rate, and how that and its memory grow.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

make -s -C "$BUILD" tests/bench/replay >/dev/null
samples=$((BENCH_SECONDS * 200000))

# replay SERIES ARGUMENT...: keeps the rate in SERIES and the memory in SERIES.memory.
replay() {
	local pair rate memory
	for ((pair = 0; pair < BENCH_PAIRS; pair++)); do
		read -r rate memory < <("$BUILD/tests/bench/replay" "${@:2}")
		keep "$1" "$rate"
		keep "$1.memory" "$memory"
	done
}

# growth WHAT ARGUMENT...: beside the first run, for which the peer's column stands.
growth() {
	replay grown flat "${@:2}"
	row "rate at $1" "$(calc "$(median grown) / 1e6")" "$(calc "$(median flat) / 1e6")" M/s "ratio>=0.5"
	rm "$WORK/series/grown"
}

replay flat flat "$samples" 2 20 50
replay unwind unwind $((samples / 10))
row "replay, flat" "$(calc "$(median flat) / 1e6")" - M/s ">=5"
row "replay, unwinding" "$(calc "$(median unwind) / 1e3")" - k/s ">=1000"
replay wide unwind $((samples / 10)) 256
row "replay, unwinding at 256 CPUs (99 Hz makes 25.3 k/s)" "$(calc "$(median wide) / 1e3")" - k/s ">=25.3"
growth "10 times the samples" $((samples * 10)) 2 20 50
growth "10 times the processes" "$samples" 2 200 50
growth "10 times the images" "$samples" 2 20 500
growth "256 CPUs" "$samples" 256 20 50
replay days flat "$samples" 2 200 2000 3
replay month flat $((samples * 10)) 2 200 2000 30
row "memory over 30 days, beside 3" "$(median month.memory)" "$(median days.memory)" MB "ratio<=1.15"
note "in the rows on growth the peer is the smaller run; the days are sampled thinly"
