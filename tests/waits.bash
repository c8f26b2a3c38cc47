# Judging recorded waits. Each function reads the session in ./oprofile_data, or in $STACKS_SESSION.
# shellcheck shell=bash

# wall_stacks [SPECIFICATION]: folded, in milliseconds.
wall_stacks() {
	opexport --session-dir="${STACKS_SESSION:-oprofile_data}" --format=folded --wall --weight=period \
		--idle="${IDLE:-show}" "$@" 2>/dev/null | awk '{ $NF = sprintf("%.3f", $NF / 1e6); print }'
}

# spent REGEX [SPECIFICATION]: the milliseconds of the stacks that match.
spent() {
	wall_stacks "${@:2}" | pattern=$1 awk '$0 ~ ENVIRON["pattern"] { ms += $NF } END { print ms + 0 }'
}

# own NAME: a figure that tests/workloads/waiting.c printed to the file `clock`.
own() {
	awk -v name="$1" '$1 == name { print $2; found = 1 } END { exit !found }' "${CLOCK:-clock}" || no_result "no $1"
}

# assert_parts POINTS: each part that the program timed has its share of the whole, with a whole stack.
assert_parts() {
	local part ms all
	all=$(awk '{ all += $2 } END { print all }' "${CLOCK:-clock}")
	while read -r part ms; do
		assert_within "$1" "100 * $(spent ";_start;.*;main;(.*;)?timed;${part}[; ]") / $all" "100 * $ms / $all" ||
			{ echo "for $part in:"; wall_stacks | cut -c 1-300; return 1; }
	done <"${CLOCK:-clock}"
}

need_wait_hooks() {
	need_bpf_source
	grep -aq btf_trace_sched_exit_tp /sys/kernel/btf/vmlinux || [ -d /sys/bus/event_source/devices/kprobe ] ||
		skip "the kernel has neither sched_exit_tp nor kprobes"
}
