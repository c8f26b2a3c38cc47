#!/usr/bin/env bats
# A fleet in three real ClickHouse servers and a real ZooKeeper. The first two have the same {shard}.

load ../lib
load fleet

can_run() {
	[ -n "$CLICKHOUSE_SERVER" ] && [ -e "$ZOOKEEPER_JAR" ] && command -v java >/dev/null
}

# configure SHARD...: the three servers, with these as the shards of the cluster "changing".
configure() {
	local ports clusters i
	read -ra ports <<<"$PORTS"
	clusters=$(cluster_xml twins "$PORT1 $PORT2" && cluster_xml uneven "$PORT1 $PORT2" "$PORT3" &&
		cluster_xml crossed "$PORT1 $PORT3" "$PORT2" && cluster_xml changing "$@")
	for i in 1 2 3; do
		shard_configure "$BATS_FILE_TMPDIR/$i" "${ports[i]}" "${ports[i + 3]}" "$clusters" "
			<zookeeper><node><host>127.0.0.1</host><port>${ports[0]}</port></node>
			<session_timeout_ms>10000</session_timeout_ms></zookeeper>
			<distributed_ddl><path>/ddl</path></distributed_ddl>
			<interserver_http_host>127.0.0.1</interserver_http_host>
			<interserver_http_port>${ports[i + 6]}</interserver_http_port>
			<macros><shard>$((i / 3))</shard><replica>server$i</replica></macros>"
	done
}

setup_file() {
	can_run || return 0
	local ports i
	mapfile -t ports < <(free_ports 10)
	export PORTS=${ports[*]} PORT1=${ports[4]} PORT2=${ports[5]} PORT3=${ports[6]}
	export URL1=http://127.0.0.1:${ports[1]} URL2=http://127.0.0.1:${ports[2]} URL3=http://127.0.0.1:${ports[3]}
	zookeeper_start "$BATS_FILE_TMPDIR/zookeeper" "${ports[0]}"
	configure "$PORT1" "$PORT2"
	for i in 1 2 3; do shard_start "$BATS_FILE_TMPDIR/$i"; done
}

teardown_file() {
	local server
	for server in 1 2 3 zookeeper; do shard_kill "$BATS_FILE_TMPDIR/$server"; done
}

setup() {
	can_run || skip "clickhouse-server, libzookeeper-java or java is not installed"
	scratch_setup
	[ -e "$BATS_FILE_TMPDIR/2/pid" ] || shard_start "$BATS_FILE_TMPDIR/2"
	DATABASE=test$BATS_TEST_NUMBER
}

# send URL HOST [OPTION...]
send() {
	opexport --session-dir="$SESSION" --clickhouse="$1/$DATABASE" --label host="$2" "${@:3}"
}

# host_of_shard SHARD NTH: a name whose rows go to that one of two shards.
host_of_shard() {
	sql "$URL1" "SELECT concat('h', toString(number)) AS h FROM numbers(99) WHERE cityHash64(h) % 2 = $1 LIMIT $2, 1"
}

total_at() {
	opreport --clickhouse="$1/$DATABASE" --format=csv "${@:2}" | samples
}

# all_count SAMPLES URL...: at once, with no time for a replica to catch up.
all_count() {
	local url
	for url in "${@:2}"; do
		prints "$1" total_at "$url" || return
		prints "$1" total_at "$url" -l --inclusive || return
		prints "$1" sql "$url/?database=$DATABASE" 'SELECT sum(samples) FROM live_counts' || return
	done
}

@test "what hosts send to either replica is on both, even when one is killed in the middle" {
	local sender
	SESSION=$PWD/other flush "$DAY" 528
	SESSION=$PWD/other send "$URL1" a --cluster=twins
	flush "$DAY" 562
	send "$URL2" b
	all_count 1090 "$URL1" "$URL2"
	OPLENS_CREDENTIALS=reader:open:sesame prints 562 total_at "$URL1" host:b

	flush $((DAY + 10)) 10
	tend seal
	standin --relay="$URL1" --on='account (hour, time' --do=wait
	send "$STANDIN" b --http-retries=0 --http-timeout=10s 2>sender.err 3>&- &
	sender=$!
	wait_until test -e waiting
	shard_kill "$BATS_FILE_TMPDIR/2"
	touch go
	wait $sender && false
	grep -qi 'error: .*\(quorum\|too slow\)' sender.err
	all_count 1090 "$URL1"
	shard_start "$BATS_FILE_TMPDIR/2"
	all_count 1090 "$URL2"
	wait_until send "$URL1" b --http-retries=0
	all_count 1100 "$URL2" "$URL1"
}

@test "hosts that send at once all count" {
	local host pids=() pid
	send "$URL1" a --cluster=twins --create-tables
	for host in 1 2 3; do
		SESSION=$PWD/$host
		flush "$DAY" $((1 << host))
		send "$URL1" "web$host" 3>&- &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid"; done
	all_count 14 "$URL2"
}

@test "where shards are uneven, a report says that a replica is behind" {
	warns() { total_at "$URL2" 2>&1 | grep -q 'a replica is .* behind'; }
	flush "$DAY" 1
	send "$URL1" a --cluster=uneven --create-tables
	sql "$URL2" "SYSTEM STOP FETCHES $DATABASE.counts_local"
	send "$URL1" "$(host_of_shard 0 1)"
	wait_until warns
	sql "$URL2" "SYSTEM START FETCHES $DATABASE.counts_local"
	wait_until all_count 1 "$URL2" "$URL3"
}

@test "a cluster whose macros make one table of two shards is refused" {
	flush "$DAY" 1
	fails 'the same {shard} macro' send "$URL1" a --cluster=crossed
}

# The first release made the same tables for any cluster: those that one without replicas gets.
@test "tables that are not replicated are refused on replicas, and are converted whole" {
	local host name table url
	for host in 1 2 3 4; do
		SESSION=$PWD/$host
		flush $((DAY + host * 3600)) $((1 << host))
		if ((host % 2)); then tend seal; fi
		name=$(host_of_shard $((host / 3)) "$host")
		send "$URL1" "$name" --cluster=changing
	done
	# Without internal_replication, both replicas would have a host's rows.
	for table in counts totals account batches; do
		sql "$URL1" "INSERT INTO $DATABASE.${table}_local SELECT * FROM
			remote('127.0.0.1:$PORT2', $DATABASE.${table}_local) WHERE host = (SELECT min(host) FROM
			remote('127.0.0.1:$PORT2', $DATABASE.batches_local))"
	done
	configure "$PORT1 $PORT2"
	for url in "$URL1" "$URL2"; do sql "$url" 'SYSTEM RELOAD CONFIG'; done
	fails 'are not replicated' opreport --clickhouse="$URL1/$DATABASE"
	fails 'are not replicated' send "$URL2" "$name"

	standin --relay="$URL1" --on='.counts_replicated SELECT' --do=unanswered
	fails 'cannot convert' send "$STANDIN" "$name" --create-tables --http-retries=0
	send "$URL1" "$name" --create-tables
	fails 'with the URL of each' opreport --clickhouse="$URL1/$DATABASE"
	send "$URL2" "$name" --create-tables
	wait_until all_count 30 "$URL2" "$URL1"
	prints 30 account stored --clickhouse="$URL1/$DATABASE"
	send "$URL1" "$name" | grep -q '^Nothing new'
}
