# A private cgroup, so that a profiler sees, and copies stacks from, only what a test started.
# shellcheck shell=bash

# Sets CGROUP to a new cgroup's folder, and CGROUP_NAME to its path below the mount. Fails without
# root or cgroup v2.
cgroup_create() {
	local mount own
	mount=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/self/mounts)
	own=$(sed -n 's/^0:://p' /proc/self/cgroup)
	[ -n "$mount" ] && CGROUP=$(mktemp -d "$mount${own%/}/oplens-XXXXXX" 2>/dev/null) || return
	chmod 755 "$CGROUP"
	export CGROUP CGROUP_NAME=${CGROUP#"$mount"}
}

# exec_in_cgroup COMMAND...: replaces the calling shell.
exec_in_cgroup() {
	echo "$BASHPID" >"$CGROUP/cgroup.procs" && exec "$@"
}

# in_cgroup COMMAND...
in_cgroup() {
	(exec_in_cgroup "$@")
}

# Ends whatever is left in the cgroup, and removes it.
cgroup_remove() {
	[ -n "${CGROUP:-}" ] || return 0
	for _ in {1..200}; do
		if rmdir "$CGROUP" 2>/dev/null || [ ! -d "$CGROUP" ]; then
			CGROUP=
			return
		fi
		xargs -r kill -KILL <"$CGROUP/cgroup.procs" 2>/dev/null || true
		sleep 0.05
	done
	return 1
}
