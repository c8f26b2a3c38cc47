#!/bin/bash
# Annotating the assembly of Python's interpreter, beside perf annotate on the same recording. perf
# runs once, and is stopped after BENCH_PEER_LIMIT seconds (60), which then stand as its time.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

need perf python3 objdump
recording flat
opimport --session-dir="$WORK/imported" "$PERF_DATA" 2>import.err
python=$(opreport --session-dir="$WORK/imported" -m all -f |
	awk '$NF ~ /\/(lib)?python3[^\/]*$/ && !found++ { print $NF }')
[ -n "$python" ] || skip "the recording has no samples in Python"

for ((run = 0; run < BENCH_PAIRS; run++)); do
	measure ours opannotate --session-dir="$WORK/imported" --assembly "lib-image:$python"
done
limit=${BENCH_PEER_LIMIT:-60}
# shellcheck disable=SC2016
measure peer sh -c 'timeout "$@" || [ $? = 124 ]' sh "$limit" \
	perf --buildid-dir "$PERF_DATA.debug" annotate -i "$PERF_DATA" --stdio --dsos "${python##*/}"
row "annotate Python's assembly" "$(median ours wall)" "$(median peer wall)" s "ratio<=0.02"
note "functions annotated: $(grep -c '^[0-9a-f]* <' ours.out), and by perf" \
	"$(grep -c 'Source code & Disassembly' peer.out || true) within its limit of $limit s"
