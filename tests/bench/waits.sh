#!/bin/bash
# What --wall costs: a pipe ping-pong on one CPU, and PostgreSQL under pgbench.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
[ "$(id -u)" = 0 ] || skip "the BPF programs need root"
workload waiting waiting
trips=$((BENCH_SECONDS * 40000))
last_cpu=$(($(nproc) - 1))

# ping_pong SERIES [PROFILER...]: the nanoseconds of CPU time for a round trip.
ping_pong() {
	keep "$1" "$("${@:2}" taskset -c $last_cpu ./waiting ping-pong $trips 2>>errors | tail -n 1)"
}

slowdown() {
	calc "100 * ($(median "$1") / $(median "$2") - 1)"
}

for ((run = 0; run < 3 * BENCH_PAIRS; run++)); do
	ping_pong alone
	ping_pong ours operf --wall
	ping_pong polled setpriv --bounding-set=-sys_admin,-bpf operf --wall
done
row "ping-pong under --wall is slower by" "$(slowdown ours alone)" - % "<=15"
row "the same without BPF" "$(slowdown polled alone)" - %

postgres=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
[ -x "$postgres/pgbench" ] || skip "Debian's postgresql is not installed"
need_cgroup
database=$(mktemp -d /var/tmp/oplens-postgres.XXXXXX)
at_exit "rm -rf $database"
chown 65534 "$database"
export PATH=$postgres:$PATH PGHOST=$database PGUSER=nobody PGDATABASE=postgres

as_nobody() {
	in_cgroup env -C "$database" setpriv --reuid=65534 --regid=65534 --clear-groups "$@" >>errors
}

as_nobody initdb --no-sync --auth=trust --locale=C data
as_nobody pg_ctl start -D data -l log -o "-k $database -c listen_addresses= -c autovacuum=off"
at_exit "as_nobody pg_ctl stop -D data -m immediate"
pgbench --initialize --quiet 2>>errors

cgroup_cpu_us() {
	awk '$1 == "usage_usec" { print $2 }' "$CGROUP/cpu.stat"
}

# The microseconds of CPU for each transaction, of the server and the client, are left in `used`.
transactions() {
	local before count=$((BENCH_SECONDS * 1000))
	before=$(cgroup_cpu_us)
	in_cgroup pgbench --no-vacuum --select-only --client=4 --transactions=$count >>errors
	calc "($(cgroup_cpu_us) - $before) / (4 * $count)" >used
}

# service SERIES [OPTION]: with the service's settings. The recorder's own CPU is added.
service() {
	record_ours recorder "$WORK/session" transactions --frequency=99 --callgraph=512 "${@:2}"
	keep "$1" "$(calc "$(cat used) + $(values recorder cpu | tail -n 1) * 1e3 / (4 * $BENCH_SECONDS)")"
}

with_wall() { service with --wall; }
without_wall() { service without; }

for _ in 1 2 3; do pairs with_wall without_wall; done
row "CPU for a transaction of pgbench, with --wall in the service" "$(median with)" "$(median without)" us
row "which is more by" "$(slowdown with without)" - %
