#!/bin/bash
# A month of history: 64 CPUs at 99 Hz, with 2,000 images. month.c says how it is scaled. The one
# hour that has every address is read in each form that an hour takes as it ages.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

days=30
[ -z "${BENCH_QUICK:-}" ] || days=3
end=$(date -u -d 2025-01-31 +%s)
hour=(since:2025-01-30T23:00:00Z until:2025-01-31T00:00:00Z)
generator=$BUILD/tests/bench/month

# report SERIES MEASURE ARGUMENT...
report() {
	local run
	for ((run = 0; run < BENCH_PAIRS; run++)); do
		measure "$1" opreport --session-dir=session "${@:3}"
	done
	row "$2" "$(median "$1" wall)" - s "<=1"
	row "$2, CPU" "$(median "$1" cpu)" - s
	row "$2, memory" "$(median "$1" memory)" - MB "<=256"
}

# upkeep SERIES MEASURE SECONDS_AFTER_THE_END
upkeep() {
	measure "$1" "$generator" maintain session $((end + $3))
	row "$2, CPU" "$(median "$1" cpu)" - s
	row "$2, memory" "$(median "$1" memory)" - MB "<=12"
}

make -s -C "$BUILD" tests/bench/month >&2
"$generator" write session $days "$end"
note "$days days, with $((days * 86400 * 64 * 99)) samples; only the hour that is read has all its addresses"

report month_journal "the month by image, with a long journal"
report hour_journal "an hour by symbol, partly in the journal" -l "${hour[@]}"
upkeep seal "sealing that journal" 1
report month "the month by image"
report hour_sealed "an hour by symbol, kept to the minute" -l "${hour[@]}"
upkeep merge "merging its day" $((86400 + 1))
report hour_merged "an hour by symbol, from a merged day" -l "${hour[@]}"

note "that hour has $(grep -c '^[0-9]' hour_merged.out) rows by application and symbol"

# The column of samples must add up to all that were written.
total=$(awk '/^ *[0-9]+ / { sum += $1 } END { printf "%.0f", sum }' month.out)
[ "$total" = $((days * 86400 * 64 * 99)) ] || {
	echo "bench: the month has $total samples" >&2
	exit 1
}
