#!/usr/bin/env bats
# A fleet in two real ClickHouse servers. Each test has its own database.

load ../lib
load ../twins
load fleet

setup_file() {
	if [ -n "$CLICKHOUSE_SERVER" ]; then cluster_start "$BATS_FILE_TMPDIR"; fi
}

teardown_file() {
	cluster_stop
}

setup() {
	[ -n "$CLICKHOUSE_SERVER" ] || skip "clickhouse-server is not installed"
	scratch_setup
	[ -e "$SHARD2/pid" ] || shard_start "$SHARD2"
	DATABASE=test$BATS_TEST_NUMBER
	FLEET=$URL1/$DATABASE
}

# send HOST [OPTION...]
send() {
	opexport --session-dir="$SESSION" --clickhouse="$FLEET" --label host="$1" "${@:2}"
}

fleet() {
	opreport --clickhouse="$FLEET" "$@"
}

fleet_total() {
	fleet --format=csv "$@" | samples
}

ask() {
	sql "$URL1/?database=$DATABASE" "$1"
}

# By the report, by the report with stacks, and by the view.
all_count() {
	prints "$1" fleet_total
	prints "$1" fleet_total -l --inclusive
	prints "$1" ask 'SELECT sum(samples) FROM live_counts'
}

shard() {
	opexport --clickhouse="$URL2/$DATABASE" --cluster=pair --create-tables
	opexport --clickhouse="$FLEET" --cluster=pair --create-tables
}

# A host whose rows go to the second shard.
far_host() {
	ask "SELECT concat('h', toString(number)) AS h FROM numbers(99) WHERE cityHash64(h) % 2 LIMIT 1"
}

same_report() {
	diff -u <(report "$@" | sort) <(fleet "$@" | sort)
}

@test "a fleet has rows by process and by host, in the first release's tables too" {
	shard
	printf '%s\n' 'app /demo/python' '3 main old' | mksession older
	SESSION=older send a
	sql "$URL1/" "DROP TABLE $DATABASE.processes"
	sql "$URL2/" "DROP TABLE $DATABASE.processes"
	sql "$URL1/" "DROP TABLE $DATABASE.processes_local"
	sql "$URL2/" "DROP TABLE $DATABASE.processes_local"
	prints 3 fleet_total --by=process

	printf '%s\n' 'app /demo/python tgid=11 started=1600000000 main=/srv/web.py' '20 main serve' \
		'app /demo/python' '5 main serve' | make_session
	fails --create-tables send a
	opexport --clickhouse="$URL2/$DATABASE" --create-tables
	send a
	send "$(far_host)"
	fleet --by=process --format=csv >rows.csv
	prints 20 samples tgid=11 host=a main=/srv/web.py started=2020-09-13T12:26:40Z <rows.csv
	prints 8 samples tgid= host=a <rows.csv
	fleet --by=process | grep -q " python web.py (11) on $(far_host)\$"
	prints 40 fleet_total tgid:11
	prints 20 fleet_total -l tgid:11 host:a
	prints 28 samples host=a < <(fleet --by=host --format=csv)
	prints 25 samples "host=$(far_host)" < <(fleet --by=host --timeline --format=csv)
	[ "$(fleet --by=thread --format=csv | wc -l)" = 2 ]
}

@test "each report of a fleet of one is the host's own" {
	{ demo_rows | grep -v anon; echo '40 ... cut'; echo '9 _ZN2ns1fEi'; echo 'tally kernel.lost 1'; } |
		make_session
	send a
	same_report
	same_report -l
	same_report -l -D none
	same_report -c
	same_report --tree --focus=left
	same_report --by=cgroup
	same_report --by=thread comm:worker
	same_report -l -x
	same_report -l image:tool
	same_report -l lib-image:libw.so
	same_report -l 'image-exclude:to*' cgroup:system.slice
	same_report --stats
	fleet --format=html -o page.html
	grep -q lib_spin page.html
}

@test "a fleet carries waits and knows idle threads, and its CPU time has neither" {
	server_rows | make_session
	send a
	prints 2000 fleet_total
	same_report -l
	same_report --wall
	same_report --wall --idle=show --by=thread
	same_report --wall --tree
	same_report event:uninterruptible
	fleet --wall -n | grep -q '50.0000  XactLockTableWait'
}

@test "a difference keeps static functions of one name apart, however the program is linked" {
	build_twins a.c b.c
	printf '%s\n' "app $PWD/twins" "900 $(work_of a)" "100 $(work_of b)" | make_session
	send old
	build_twins b.c a.c
	SESSION=$PWD/other
	printf '%s\n' "app $PWD/twins" "100 $(work_of a)" "900 $(work_of b)" | make_session
	send new
	fleet -l '{' host:old '}' '{' host:new '}' | tee difference
	grep -E '^900 +90.0000 +\+800.0+\* +work \[b.c\]$' difference
	grep -E '^100 +10.0000 +-88.8889\* +work \[a.c\]$' difference
	prints 1000 fleet_total -l -i work host:new
}

@test "hosts on two shards add up, and are chosen by name, label, event and time" {
	local host
	shard
	for host in 1 2 3 4 5 6; do
		SESSION=$PWD/$host
		make_session <<-END
			window $DAY 60
			$host main kernel@$host!read_zero
			$((host * 10)) main anon@$host!jitted
			window $((DAY + 60)) 60
			$((host * 100)) main later
			event faults
			1000 main touch
		END
		send "web1$host" --label role=$((host % 2)) --label "zone=z$((host / 4))"
	done
	[ "$(sql "$URL1" "SELECT count() FROM $DATABASE.counts_local")" -gt 0 ]
	[ "$(sql "$URL2" "SELECT count() FROM $DATABASE.counts_local")" -gt 0 ]
	prints 2331 fleet_total event:cpu-clock
	FLEET=$URL2/$DATABASE prints 6000 fleet_total event:faults
	prints 333 fleet_total event:cpu-clock 'host:web1[12]'
	prints 999 fleet_total event:cpu-clock label:role=1
	prints 555 fleet_total event:cpu-clock label:role=1 label:zone=z1
	prints 2331 fleet_total event:cpu-clock label:zone=z0,zone=z1
	prints 231 fleet_total until:@$((DAY + 60))
	prints 2100 fleet_total event:cpu-clock since:@$((DAY + 61))
	fleet -l event:cpu-clock >symbols
	prints 1 grep -c '^21 .* read_zero' symbols
	prints 1 grep -c '^210 .* anon .* jitted' symbols
	fleet --timeline --interval=1m event:cpu-clock | grep -q '00:01:00 .* 2100 '
	fleet -l event:cpu-clock '{' host:web11 until:@$((DAY + 60)) '}' '{' host:web12 '}' | grep -q '+++.* later'
	fails 'has none from such hosts' fleet host:db
	fails 'no such samples' fleet image:nothing
}

@test "no total changes through sealing, merging, expiry and a reset" {
	flush "$DAY" 1
	flush $((DAY + 10)) 2
	send a
	send a | grep -q '^Nothing new'
	flush $((DAY + 20)) 4
	send a
	all_count 7
	flush $((DAY + 30)) 8
	tend seal
	send a
	all_count 15
	prints 1 ask 'SELECT count() FROM live_batches'
	prints 12 fleet_total -l since:@$((DAY + 20)) image:app 2>warnings
	[ ! -s warnings ]

	flush $((DAY + 3600)) 16
	send a
	flush $((DAY + 7200)) 32
	tend seal
	tend maintain $((DAY + 3 * 86400))
	[ -d "$SESSION/samples/current/00000001-00000006.merged" ]
	send a
	all_count 63
	send a --resend
	all_count 63

	flush $((DAY + 9 * 86400)) 64 1000
	tend seal
	tend maintain $((DAY + 9 * 86400 + 1010)) 500
	prints 64 total
	send a --resend
	all_count 127
	tend reset
	flush "$DAY" 128
	send a
	all_count 255
}

@test "a merged day that is there by the minute stays so" {
	flush "$DAY" 1 700
	tend seal
	flush $((DAY + 3600)) 2
	flush $((DAY + 4800)) 4
	tend seal
	send a
	tend maintain $((DAY + 3 * 86400))
	send a | grep -q '^Nothing new'
	prints 4 fleet_total since:@$((DAY + 4000))
}

@test "saved sessions and racing senders count once" {
	flush "$DAY" 1
	send a
	flush $((DAY + 10)) 2
	tend save old
	flush "$DAY" 4
	local pids=() pid
	for pid in 1 2 3; do
		send a 'session:*' --resend 3>&- &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid"; done
	all_count 7
}

@test "names and labels that improve replace the old ones" {
	make_session <<<'5 main anon@7!?'
	send a --label stage=old
	fleet -l | grep -q '^5 .* anon$'
	make_session <<<'1 main anon@7!late'
	tend seal
	send a --label stage=old
	fleet -l | grep -q '^6 .* late$'
	send a --label stage=new --resend
	all_count 6
	prints 6 fleet_total label:stage=new
	fails 'has none' fleet label:stage=old
}

@test "a name that was stored after its samples were sealed is sent with them" {
	make_session <<<'5 main anon@7!?'
	tend seal
	make_session <<<'1 main anon@7!late'
	send a
	fleet -l | grep -q '^6 .* late$'
}

@test "a flush that a power cut took back is replaced, and a damaged epoch replaces nothing" {
	flush "$DAY" 1
	cp -a "$SESSION" before
	flush $((DAY + 10)) 100
	send a
	rm -r "$SESSION" && mv before "$SESSION"
	flush $((DAY + 500)) 2
	send a
	all_count 3
	tend seal
	rm "$SESSION"/samples/current/*/{stacks,*-app}
	send a 2>&1 | grep -q 'the server has more'
	all_count 3
}

@test "a renamed machine does not count twice in silence" {
	flush "$DAY" 1
	send former-name
	fails 'keep --label host=former-name' opexport --session-dir="$SESSION" --clickhouse="$FLEET"
	tend reset
	flush "$DAY" 2
	opexport --session-dir="$SESSION" --clickhouse="$FLEET"
	prints 2 fleet_total "host:$(uname -n)"
}

@test "a shard that is killed in the middle of a send leaves no trace in any total" {
	shard
	local host sender
	host=$(far_host)
	flush "$DAY" 1
	send "$host"
	flush $((DAY + 10)) 2
	tend seal
	standin --relay="$URL1" --on='account (hour, time' --do=wait
	FLEET=$STANDIN/$DATABASE send "$host" --http-retries=0 2>sender.err 3>&- &
	sender=$!
	wait_until test -e waiting
	prints 4 ask 'SELECT sum(samples) FROM counts'
	all_count 1
	shard_kill "$SHARD2"
	touch go
	wait $sender && false
	grep -q '^opexport error: ' sender.err
	fails answered fleet --http-retries=0
	shard_start "$SHARD2"
	all_count 1
	send "$host"
	all_count 3
}

@test "a request that is repeated, or whose answer is lost, counts once" {
	local fault total=0
	for fault in 'counts (/twice' 'batches (host/twice' 'counts (/unanswered' 'batches (host/unanswered'; do
		flush $((DAY + total * 10)) 1
		total=$((total + 1))
		send a --create-tables
		standin --relay="$URL1" --on="${fault%/*}" --do="${fault#*/}"
		FLEET=$STANDIN/$DATABASE send a
		prints $total fleet_total
	done
	[ "$(ask 'SELECT sum(samples) FROM counts')" -gt 4 ]
}

@test "--follow goes on through an outage, a restart and a save, with no gap" {
	FLEET=$URL2/$DATABASE
	local follow=(opexport --session-dir="$SESSION" --clickhouse="$FLEET" --follow --interval=100ms --http-retries=0)
	background "${follow[@]}" 2>log
	wait_until grep -q 'waiting for samples' log
	flush "$DAY" 1
	wait_until prints 1 fleet_total
	shard_kill "$SHARD2"
	flush $((DAY + 10)) 2
	tend seal
	wait_until grep -q 'the samples wait in the session' log
	shard_start "$SHARD2"
	wait_until prints 3 fleet_total
	flush $((DAY + 20)) 4
	wait_until prints 7 fleet_total
	kill "$BACKGROUND_PID"
	wait_until has_ended "$BACKGROUND_PID"
	flush $((DAY + 30)) 8
	tend save incident
	make_session never-followed <<<'1000 other'
	flush $((DAY + 40)) 16
	background "${follow[@]}"
	wait_until prints 31 fleet_total
}

@test "--follow sends the sessions that were begun and saved within an outage" {
	FLEET=$URL2/$DATABASE
	local follow=(opexport --session-dir="$SESSION" --clickhouse="$FLEET" --follow --interval=100ms --http-retries=0)
	make_session before-following <<<'1000 other'
	flush "$DAY" 1
	background "${follow[@]}" 2>log
	wait_until grep -q 'session:before-following is from before' log
	shard_kill "$SHARD2"
	wait_until grep -q 'the samples wait in the session' log
	tend save previous-2
	flush $((DAY + 10)) 2
	tend save previous
	shard_start "$SHARD2"
	wait_until grep -q 'up to date' log
	prints 3 fleet_total
	# The same while no follower runs.
	kill "$BACKGROUND_PID"
	wait_until has_ended "$BACKGROUND_PID"
	flush "$EPOCHSECONDS" 4 1
	tend save unseen
	sleep 1
	background "${follow[@]}"
	wait_until prints 7 fleet_total
}

@test "a cluster with replicas and no ZooKeeper is refused, and nothing is made" {
	flush "$DAY" 1
	fails 'lacks ZooKeeper or Keeper' send a --cluster=twins
	prints 0 sql "$URL1" "SELECT count() FROM system.databases WHERE name = '$DATABASE'"
}

@test "names and labels stay text, and out of every statement" {
	local odd="x'); DROP TABLE counts; --\\\`\$"
	make_session <<<"app /bin/it's cgroup=/%27%22%5c"$'\n'"5 main %27);DROP%09TABLE%0a%ff%5c"
	standin --relay="$URL1"
	FLEET=$STANDIN/$DATABASE
	send "$odd" --label "note=$odd"
	same_report -l
	prints 5 fleet_total "host:$odd" "label:note=$odd" "image:it's"
	prints "$odd" ask 'SELECT host FROM batches FORMAT TabSeparatedRaw'
	run -1 grep -e DROP -e "it's" requests
}

@test "a user who may only read can report, with the right password" {
	flush "$DAY" 1
	send a
	printf '\xef\xbb\xbfreader:open:sesame\r\n\r\n' >secret
	prints 1 fleet_total --credentials=secret host:a
	OPLENS_CREDENTIALS=reader:guess fails answered fleet
	run -1 grep guess failure.err
	fails eadonly send b --credentials=secret
}

@test "missing tables, clusters and rows are named" {
	flush "$DAY" 5
	fails 'makes the tables' fleet
	fails 'no cluster called other' send a --cluster=other
	fails 'with the URL of each' send a --cluster=pair
	FLEET=$URL2/$DATABASE send a --cluster=pair
	prints 5 fleet_total
	DATABASE=${DATABASE}single
	FLEET=$URL1/$DATABASE
	send a
	fails 'made without --cluster' send a --cluster=pair
	ask 'TRUNCATE TABLE symbols'
	fails 'the table symbols lacks' fleet -l
	ask 'TRUNCATE TABLE counts'
	fails '' fleet
	grep -q 'the hosts sent 5 samples' failure.err
	fails '' fleet image:app since:@$((DAY + 1))
	grep -q 'the hosts sent 5 samples' failure.err
	send a --resend
	all_count 5
}

@test "the manual's SQL runs, on one server and on two" {
	local example
	awk '/^```sql/ { n++; next_is_sql = 1; next } /^```/ { next_is_sql = 0 }
		next_is_sql { print >"example" n ".sql" }' "$SOURCE/doc/fleet.md"
	{ echo "window $((EPOCHSECONDS - 100)) 10"; demo_rows; } | make_session
	for DATABASE in "$DATABASE" "${DATABASE}sharded"; do
		FLEET=$URL1/$DATABASE
		if [[ $DATABASE == *sharded ]]; then shard; fi
		send web1 --label role=web
		for example in example*.sql; do
			if grep -q ^SELECT "$example" || [[ $DATABASE != *sharded ]]; then
				ask "$(<"$example")" >"$example.out" || { cat "$example.out"; false; }
			fi
		done
		grep -qx $'hot\t450' example1.sql.out
		grep -q $'^web1\t.*\t1$' example2.sql.out
		grep -qx $'left\t300' example3.sql.out
		all_count 1000
	done
}

@test "a script's frames come back from the fleet as they are in the session" {
	need /usr/bin/python3
	machine_has sampling || skip "nothing may be sampled"
	operf -g --session-dir="$SESSION" /usr/bin/python3 "$SOURCE/tests/runtimes/python/nested.py" 0.4
	send web
	for frames in mixed script; do
		opreport --session-dir="$SESSION" --tree -t 20 --frames=$frames | grep -w -e nested.py -e PyEval_EvalCode >own
		fleet --tree -t 20 --frames=$frames | grep -w -e nested.py -e PyEval_EvalCode | diff own -
	done
	run -1 fleet --frames=native
	[[ $output == *"does not hold the native frames"* ]]
}
