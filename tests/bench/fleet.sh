#!/bin/bash
# An hour of 100 simulated hosts (see fleet.c), in two ClickHouse shards on this machine. Four,
# which between them run every service, are sent; the server copies their rows under other names.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=../fleet/servers.bash
. "$SOURCE/tests/fleet/servers.bash"

[ -n "$CLICKHOUSE_SERVER" ] || skip "clickhouse-server is not installed"
sent=4 copies=25 start=1700006400
if [ -n "${BENCH_QUICK:-}" ]; then copies=2; fi
hosts=$((sent * copies))
cc -D_GNU_SOURCE -O2 -I"$SOURCE" -o simulate "$SOURCE/tests/bench/fleet.c" "$BUILD/libop.a" -lpopt -lzstd -lm
at_exit cluster_stop
cluster_start "$WORK"
for url in "$URL1" "$URL2"; do opexport --clickhouse="$url/fleet" --cluster=pair --create-tables 2>/dev/null; done

samples=0
for ((host = 0; host < sent; host++)); do
	./simulate session $((host * 5)) $start
	measure send opexport --session-dir=session --clickhouse="$URL1/fleet" --label host=web$host
	samples=$((samples + copies * $(opreport --session-dir=session --format=csv | awk -f "$SOURCE/tests/csv-sum.awk" samples)))
	rm -r session
done
# As the server's own merges would leave the dictionaries in time.
for url in "$URL1" "$URL2"; do
	for name in symbols stacks; do sql "$url" "OPTIMIZE TABLE fleet.${name}_local FINAL"; done
done
for name in counts totals account batches; do
	columns=$(sql "$URL1" "DESCRIBE TABLE fleet.$name" | cut -f 1 | paste -sd ,)
	for ((copy = 1; copy < copies; copy++)); do
		values=${columns/host,batch/concat(host, \'-$copy\'), intHash64(batch + $copy)}
		sql "$URL1/?insert_distributed_sync=1" \
			"INSERT INTO fleet.$name SELECT $values FROM fleet.$name WHERE host IN ('web0', 'web1', 'web2', 'web3')"
	done
done

servers_cpu() {
	awk -v hz="$(getconf CLK_TCK)" '{ sum += $14 + $15 } END { print sum / hz }' \
		"/proc/$(<"$SHARD1/pid")/stat" "/proc/$(<"$SHARD2/pid")/stat"
}

hour=(--clickhouse="$URL1/fleet" "since:@$start" "until:@$((start + 3600))")
[ "$(opreport "${hour[@]}" -l --format=csv | awk -f "$SOURCE/tests/csv-sum.awk" samples)" = $samples ]
for ((pair = 0; pair < BENCH_PAIRS; pair++)); do
	before=$(servers_cpu)
	measure symbols opreport "${hour[@]}" -l
	keep engine "$(calc "$(servers_cpu) - $before")"
	measure part opreport "${hour[@]:0:2}" "until:@$((start + 3540))" -l
	measure images opreport "${hour[@]}"
	measure graph opreport "${hour[@]}" -c image:service7
done

# stored COLUMN CONDITION: a sum over the parts of both shards.
stored() {
	local query="SELECT sum($1) FROM system.parts WHERE database = 'fleet' AND active AND $2"
	calc "$(sql "$URL1" "$query") + $(sql "$URL2" "$query")"
}
timed="table IN ('counts_local', 'totals_local', 'account_local', 'batches_local')"

row "top symbols, $hosts hosts for an hour" "$(median symbols)" - s "<=2"
row "its CPU in the servers" "$(median engine)" - s
row "its CPU in opreport" "$(median symbols cpu)" - s
row "top symbols for 59 minutes of that hour" "$(median part)" - s
row "by image" "$(median images)" - s
row "one service's call graph" "$(median graph)" - s
row "CPU to send a host's hour" "$(median send cpu)" - s
row "memory to send it" "$(median send memory)" - MB
row "rows of counts for a host's hour" "$(calc "$(stored rows "table = 'counts_local'") / $hosts")" - ""
row "stored for a host's hour" "$(calc "$(stored bytes_on_disk "$timed") / $hosts / 1000")" - kB
row "stored names and stacks" "$(calc "$(stored bytes_on_disk "NOT $timed") / 1000000")" - MB
note "$samples samples"
