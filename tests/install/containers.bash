# A podman of the test's own. It has its own storage and mounts, and takes the test's cgroup for the
# root of cgroup v2, so the machine's containers and cgroups stay as they are.
# shellcheck shell=bash

# engine_start STORAGE_FOLDER
engine_start() {
	need_cgroup
	mkdir -p "$CGROUP/engine" "$1"
	# Podman refuses a long path here.
	ENGINE_STORAGE=$1 ENGINE_RUN=$(mktemp -d /tmp/oplens-podman.XXXXXX)
	cat >"$ENGINE_RUN/containers.conf" <<-END
		[containers]
		pids_limit = 0
		default_ulimits = ["nofile=1024:4096", "nproc=4096:4096"]
		log_driver = "k8s-file"
		[engine]
		runtime = "runc"
		cgroup_manager = "cgroupfs"
		events_logger = "none"
		lock_type = "file"
		tmp_dir = "$ENGINE_RUN/tmp"
		[network]
		network_config_dir = "$ENGINE_RUN/networks"
	END
	# shellcheck disable=SC2016
	background unshare --mount --cgroup sh -ec 'umount -l /sys/fs/cgroup
		mount -t cgroup2 cgroup2 /sys/fs/cgroup
		echo $$ >/sys/fs/cgroup/engine/cgroup.procs
		exec sleep infinity'
	ENGINE_PID=$BACKGROUND_PID
	wait_until grep -qx sleep "/proc/$ENGINE_PID/comm"
}

podman() (
	export CONTAINERS_CONF=$ENGINE_RUN/containers.conf
	CGROUP=$CGROUP/engine exec_in_cgroup nsenter --target="$ENGINE_PID" --mount --cgroup --wd="$PWD" \
		podman --root="$ENGINE_STORAGE" --runroot="$ENGINE_RUN/run" --storage-driver=overlay \
		--log-level=error "$@" 3>&-
)

# Podman's own limits are higher than a root without CAP_SYS_RESOURCE may set.
image_build() {
	podman build --pull=never --layers=false --network=host --ulimit=nofile=1024:4096 \
		--ulimit=nproc=4096:4096 "$@"
}

engine_stop() {
	[ -n "${ENGINE_PID:-}" ] || return 0
	podman rm --all --force --time=0 >/dev/null
	find "$CGROUP" -mindepth 1 -depth -type d | while read -r folder; do
		CGROUP=$folder cgroup_remove
	done
	# The images stay for the next engine, but the database names this one's folders.
	rm -rf "$ENGINE_RUN" "$ENGINE_STORAGE/libpod"
}
