# What every bats file loads. OPLENS_BUILD is the build folder; each test gets a scratch folder as
# its working directory and HOME. A file with its own setup or teardown calls scratch_setup or
# scratch_teardown from it.
# shellcheck shell=bash

bats_require_minimum_version 1.5.0

SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=${OPLENS_BUILD:-$SOURCE/build}
# Outside test files, which a checkout need not have.
SHARED=${OPLENS_SHARED:-$SOURCE/../shared}
PATH=$BUILD/bin:$PATH
export SOURCE BUILD SHARED PATH
unset DEBUGINFOD_URLS CGROUP USER_ID
# shellcheck source=cgroup.bash
. "$SOURCE/tests/cgroup.bash"

# The time for which a hypervisor has withheld this machine's CPUs.
stolen_ms() {
	local fields
	read -ra fields </proc/stat
	echo $((fields[8] * 10))
}

# No sample is taken while a CPU is withheld, but clocks run on. So a test that then missed a bound
# is run once more, against the same bound, and the log says so. Exact counts get no second try.
repeat_if_stalled() {
	[ -z "${BATS_TEST_COMPLETED:-}" ] && [ "${BATS_TEST_TRY_NUMBER:-}" = 1 ] || return 0
	local missed stolen=$(($(stolen_ms) - ${STOLEN_BEFORE_MS:-0}))
	missed=$(sed -n 's/^not true: //p' "$BATS_OUT" | tail -n 1)
	[[ -n ${STOLEN_BEFORE_MS:-} && $stolen -ge 50 && -n $missed && $missed != *==* ]] || return 0
	echo "# repeated: $BATS_TEST_DESCRIPTION: the hypervisor took $stolen ms, and not $missed" >&3
	export BATS_TEST_RETRIES=1
}

scratch_setup() {
	STOLEN_BEFORE_MS=$(stolen_ms)
	export HOME=$BATS_TEST_TMPDIR SESSION=$BATS_TEST_TMPDIR/session
	cd "$BATS_TEST_TMPDIR" || return
}

# Ends what daemon_start and background began, and removes the cgroup and the user's folder.
scratch_teardown() {
	local pid
	repeat_if_stalled
	for pid in ${DAEMON_PID:-} ${BACKGROUND_PIDS:-}; do
		if kill -KILL "$pid" 2>/dev/null; then wait_until has_ended "$pid"; fi
	done
	cgroup_remove
	if [ -n "${USER_HOME:-}" ]; then rm -rf "$USER_HOME"; fi
}

setup() {
	scratch_setup
}

teardown() {
	scratch_teardown
}

# need COMMAND...: skips the test unless each is installed.
need() {
	local command
	for command; do
		command -v "$command" >/dev/null || skip "$command is not installed"
	done
}

need_root() {
	[ "$(id -u)" = 0 ] || skip "needs root"
}

need_uprobes() {
	[ -d /sys/bus/event_source/devices/uprobe ] || skip "this kernel has no uprobes"
}

# built_with FEATURE: as config.h has it, without HAVE_.
built_with() {
	grep -q "^#define HAVE_$1 1" "$BUILD/config.h"
}

# machine_has sampling|counters|breakpoints [RUNNER]: asks the kernel, perhaps through as_user. A skip
# is decided by this and by the functions above, and never by what the product says.
machine_has() {
	local asker=${USER_HOME:-$BATS_TEST_TMPDIR}/.machine_has
	[ -x "$asker" ] || WORKLOAD_CC=cc workload machine_has "$asker" || exit
	"${@:2}" "$asker" "$1"
}

libc_has_debug_file() {
	local id
	id=$(readelf -n "$(cc -print-file-name=libc.so.6)" | sed -n 's/.*Build ID: //p')
	[ -f "/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug" ]
}

# workload NAME OUTPUT [FLAG...]: compiles tests/workloads/NAME.c.
workload() {
	"${WORKLOAD_CC:-cc}" -D_GNU_SOURCE -O2 -g -pthread -o "$2" "$SOURCE/tests/workloads/$1.c" "${@:3}"
}

# Sets CGROUP, or skips the test. in_cgroup then runs a command there.
need_cgroup() {
	[ -n "${CGROUP:-}" ] || cgroup_create || skip "a private cgroup needs root and cgroup v2"
}

# wait_until COMMAND...: fails if it has not succeeded in about 30 seconds.
wait_until() {
	local deadline=$((SECONDS + 30))
	until "$@"; do
		[ $SECONDS -lt $deadline ] || { echo "gave up waiting for: $*" >&2; return 1; }
		sleep 0.02
	done
}

has_ended() {
	! grep -qs '^State:.[^ZX]' "/proc/$1"/task/*/status
}

# background COMMAND...: starts a program, in the cgroup if there is one, and sets BACKGROUND_PID.
background() {
	if [ -n "${CGROUP:-}" ]; then exec_in_cgroup "$@"; else exec "$@"; fi 3>&- &
	export BACKGROUND_PID=$!
	BACKGROUND_PIDS+=" $!"
}

# has_run PID TICKS
has_run() {
	[ "$(ticks_of "$1")" -ge "$2" ]
}

ticks_of() {
	awk '{ print $14 + $15 }' "/proc/$1/stat"
}

# daemon_start [OPCONTROL_OPTION...]: samples the private cgroup into SESSION. Sets DAEMON_PID.
daemon_start() {
	need_cgroup
	daemon_start_machine --cgroup="$CGROUP" "$@"
}

# The same for the whole machine, where other people's programs run: never with --callgraph.
daemon_start_machine() {
	need_root
	opcontrol --session-dir="$SESSION" "$@" --start 3>&- || return
	DAEMON_PID=$(opcontrol --status | sed -n 's/^Daemon [a-z]*: pid //p')
	[ -n "$DAEMON_PID" ]
}

# worker_of PID: the child of a recorder that reads the rings, as root.
worker_of() {
	pgrep -P "$1" -x oplens-worker
}

daemon_stop() {
	opcontrol --shutdown && wait_until has_ended "$DAEMON_PID" && DAEMON_PID=
}

# user_setup COMMAND...: moves to USER_HOME, a folder of the user whom as_user becomes, and puts
# copies of these commands of ours there, as that user may be unable to reach the build.
user_setup() {
	USER_HOME=$(mktemp -d /tmp/oplens-user.XXXXXX)
	mkdir "$USER_HOME/bin"
	(cd "$BUILD/bin" && cp -- "$@" "$USER_HOME/bin") || return
	if [ "$(id -u)" = 0 ]; then chown -R "${USER_ID:-65534}:65534" "$USER_HOME"; fi
	cd "$USER_HOME" || return
}

# as_user COMMAND...: as USER_ID or nobody, or as whoever runs the tests if that is not root.
as_user() {
	local drop=()
	if [ "$(id -u)" = 0 ]; then
		drop=(setpriv --reuid="${USER_ID:-65534}" --regid=65534 --clear-groups)
	fi
	"${drop[@]}" env HOME="$USER_HOME" PATH="$USER_HOME/bin:/usr/bin:/bin" "$@"
}

# The lowest CPU that this test may run on.
first_cpu() {
	awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status
}

# no_result WHY: how a helper fails that is called as $(helper), where its status is lost. It prints a
# word that is no number, breaks all arithmetic, and does not equal that of another call.
no_result() {
	echo "no result: $1" >&2
	echo "failed@$BASHPID"
	return 1
}

# some_lines <TEXT: the text, unless there is none; two empty lists would pass for equal.
some_lines() {
	grep '' || no_result "the list is empty"
}

# csv_sum FIELD [COLUMN=PATTERN...] <CSV
csv_sum() {
	awk -f "$SOURCE/tests/csv-sum.awk" "$@" || no_result "there is no table with: $*"
}

# samples [COLUMN=PATTERN...] <CSV: the samples in the matching rows of `opreport --format=csv`.
# In a pattern only * is special: samples 'image=anon (tgid:*' symbol=hot <report.csv
samples() {
	csv_sum samples "$@"
}

# share [COLUMN=PATTERN...] <CSV: the same rows' percentage.
share() {
	csv_sum percent "$@"
}

# account COUNTER [OPREPORT_OPTION...]: its value in opreport --stats.
account() {
	local table
	table=$(opreport --stats --format=csv "${@:2}" 2>/dev/null) || no_result "opreport --stats failed" || return
	# A counter that stayed at zero has no row, and neither has one that is misspelt.
	[[ $1 == *'*'* || $table == *"$1,"* ]] || grep -qF "\"$1\"" "$SOURCE/libop/store/account.h" ||
		no_result "there is no counter $1" || return
	csv_sum value "counter=$1" <<<"$table"
}

# Whether the kernel jumps through thunks that it lists nowhere: see the limits in doc/symbols.md.
has_unlisted_thunks() {
	grep -qs 'Aligned branch/return thunks' /sys/devices/system/cpu/vulnerabilities/indirect_target_selection
}

# unknown_samples [OPREPORT_OPTION...]: those in no known mapping. Such thunks take about 0.1% of the
# kernel's samples, so where they exist they excuse 1% of those, and two more for chance in a short run.
unknown_samples() {
	local table all kernel thunks=0
	table=$(opreport --format=csv "$@" 2>/dev/null) || no_result "opreport failed" || return
	all=$(samples 'image=[unknown]' <<<"$table")
	if has_unlisted_thunks; then
		kernel=$(samples 'image=*kallsyms' <<<"$table")
		thunks=$(account unknown.kernel "$@")
		thunks=$((thunks < 2 + kernel / 100 ? thunks : 2 + kernel / 100))
	fi
	echo $((all - thunks))
}

# assert_that EXPRESSION: a comparison of numbers, which may have fractions. awk would take a word for
# 0, and `1 +  + 2` for a sum, so neither is let through.
assert_that() {
	local word='(^|[^0-9.[:alpha:]_])[[:alpha:]_]+([^([:alpha:]_]|$)' gap='(^|[-+*/(<>=&|]) +[-+] '
	[[ ! $1 =~ $word && ! $1 =~ $gap ]] || { echo "a number is missing: $1" >&2; return 1; }
	awk "BEGIN { exit !($1) }" || { echo "not true: $1" >&2; return 1; }
}

# assert_within POINTS ACTUAL EXPECTED
assert_within() {
	assert_that "($2) >= ($3) - $1 && ($2) <= ($3) + $1"
}
