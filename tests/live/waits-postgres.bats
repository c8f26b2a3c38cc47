# What a transaction of PostgreSQL waits for, under pgbench. The server has only a unix socket.

load ../lib
load ../bpf
load ../waits

as_nobody() {
	setpriv --reuid=65534 --regid=65534 --clear-groups env HOME="$DATABASE" "$@"
}

# The database lies in /var/tmp, as /tmp may be in memory, where nothing waits for a disk.
setup_file() {
	POSTGRES=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
	[ -x "$POSTGRES/pgbench" ] || skip "Debian's postgresql is not installed"
	need_wait_hooks
	DATABASE=$(mktemp -d /var/tmp/oplens-postgres.XXXXXX)
	export DATABASE PATH=$POSTGRES:$PATH PGHOST=$DATABASE PGUSER=nobody PGDATABASE=postgres
	chown 65534 "$DATABASE"
	cd "$DATABASE" || return
	as_nobody initdb --no-sync --auth=trust --locale=C data
	as_nobody pg_ctl start -D data -l log -o "-k $DATABASE -c listen_addresses= -c autovacuum=off" 3>&-
	psql -c 'create table counters as select generate_series(0, 7) as id, 0 as value'
}

teardown_file() {
	[ -n "${DATABASE:-}" ] || return 0
	cd "$DATABASE" && as_nobody pg_ctl stop -D data -m immediate
	rm -rf "$DATABASE"
}

# profile CLIENTS <SCRIPT: the two commands. The report's table is left in `rows`.
profile() {
	cat >script
	operf --wall --pid="$(head -n 1 "$DATABASE/data/postmaster.pid")" \
		pgbench --no-vacuum --client="$1" --time=2 --file=script
	opreport --wall -l | grep '^[0-9]' >rows
	head rows
}

@test "a row lock is the main cost of a transaction that waits for it" {
	profile 6 <<-'END'
		begin;
		update counters set value = value + 1 where id = 0;
		select pg_sleep(0.02);
		commit;
	END
	head -n 1 rows | grep -E ' (XactLockTableWait|LockTuple) '
	assert_that "$(awk '/ (XactLockTableWait|LockTuple) / { share += $2 } END { print share }' rows) > 50"
}

@test "fdatasync is the main cost of a transaction that only commits" {
	local start_us=${EPOCHREALTIME/./}
	dd if=/dev/zero of="$DATABASE/trial" bs=8K count=200 oflag=dsync status=none
	((${EPOCHREALTIME/./} - start_us > 200 * 100)) || skip "this disk syncs in under 100 microseconds"
	profile 1 <<<'update counters set value = value + 1 where id = 1;'
	# The client's own turn, for which the server waits in secure_read, is no part of the transaction.
	grep -v ' secure_read ' rows | head -n 1 | grep ' fdatasync '
	assert_that "$(spent ';XLogFlush;.*;fdatasync;.*sys_fdatasync;' event:uninterruptible) > 0"
}
