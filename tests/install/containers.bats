#!/usr/bin/env bats
# The image, run as doc/containers.md and the DaemonSet say. It records only the cgroup /work, which
# holds the test's other containers.

load ../lib
load ../fleet/fleet
load packages
load containers

SERVICE=(oprofiled --foreground --config=/etc/oprofile/daemonrc)

setup() {
	need_root
	need podman runc debootstrap jq /usr/bin/python3
	grep -qw overlay /proc/filesystems || skip "needs overlayfs"
	[ -e /sys/kernel/btf/vmlinux ] || skip "needs a kernel with BTF"
	install_setup
	need_deb
	engine_start "$BATS_FILE_TMPDIR/storage"
	podman image exists work || build_images
	mkdir "$CGROUP/work"
	# Podman's seccomp profile, with containerd's rule for the two calls that sampling needs.
	jq 'def allow($call; $with): { names: [$call], action: "SCMP_ACT_ALLOW", includes: { caps: [$with] } };
		.syscalls |= map(.names -= ["bpf", "perf_event_open"]) +
			[allow("bpf"; "CAP_BPF"), allow("perf_event_open"; "CAP_PERFMON")]' \
		/usr/share/containers/seccomp.json >seccomp.json
	AS_DOCKER=(--security-opt=seccomp=seccomp.json)
	if [ "$(</proc/sys/kernel/perf_event_paranoid)" -gt 2 ]; then AS_DOCKER+=(--cap-add=SYS_ADMIN); fi
}

teardown() {
	engine_stop
	scratch_teardown
}

# The workload's programs are in no other image, and only their owner may read the native one.
build_images() {
	local root python
	root=$("$BATS_TEST_DIRNAME/debian-root")
	podman import --quiet "$root" base
	quietly image_build --build-arg=BASE=base --build-context=package="${DEB%/*}" \
		--file="$SOURCE/packaging/Containerfile" --tag=oplens:0.2.0 "${DEB%/*}"

	python=$(readlink /usr/bin/python3)
	mkdir -p work/opt
	workload three_to_one work/opt/three_to_one
	chmod 700 work/opt/three_to_one
	cp "$BATS_TEST_DIRNAME/spin.py" work/opt
	# shellcheck disable=SC2046
	cp -rL --parents /usr/bin/python3 "/usr/lib/$python"/{os.py,encodings} \
		$(ldd /usr/bin/python3 | sed -n 's|.* => \(/usr\)\?\(/lib[^ ]*\).*|/usr\2|p') work
	printf 'FROM base\nCOPY usr /usr\nCOPY --chown=1234 opt /opt\n' >Containerfile
	quietly image_build --file=Containerfile --tag=work work
}

# work OPTION... SCRIPT: in a container that is removed when it ends.
work() {
	podman run --rm --network=none --cgroup-parent=/work --user=1234 "${@:1:$#-1}" work sh -ec "${*: -1}"
}

# documented_run [SED_SCRIPT]: the manual's line, with the history in ./history.
documented_run() {
	local words
	mkdir -p history
	read -ra words < <(sed -n '/^docker run /,/[^\\]$/p' "$SOURCE/doc/containers.md" | tr '\\\n' '  ' |
		sed "s|=/var/lib/oprofile:|=$PWD/history:|; s/ --restart=[^ ]*//; ${1:-}" && echo)
	podman run "${AS_DOCKER[@]}" "${words[@]:2}" "${SERVICE[@]}" --cgroup=/work
	wait_until podman exec oplens opcontrol --system --dump
}

# pod_run CONTAINER NETWORK [ARGUMENT...]
pod_run() {
	local words
	"$BATS_TEST_DIRNAME/pod-arguments" "$SOURCE/packaging/daemonset.yaml" "$1" "$PWD/node" \
		spec.nodeName=node-7 destination="--pyroscope=$STANDIN" credentials='Bearer abc' >words
	mapfile -t words <words
	podman run --detach --network="$2" "${AS_DOCKER[@]}" "${words[@]}" "${@:3}"
}

# assert_named RUNNER...: the history, as the tools that this runs read it. Each turn of three_to_one
# must last several sampling periods: one of about 10 ms keeps step with 99 Hz, and hides a function.
assert_named() {
	"$@" opreport --system -l --format=csv >symbols.csv
	assert_that "$(samples 'application=*python3' 'symbol=spin*' <symbols.csv) > 20"
	assert_that "$(samples image=/opt/three_to_one symbol=three_parts <symbols.csv) > 10"
	"$@" opexport --system --format=folded >stacks
	grep ';_start;.*;<module>;outer;spin[; ]' stacks
	grep ';_start;.*;main;three_parts[; ]' stacks
}

@test "it names a Python and a native program in other containers, also when they have gone" {
	# One is running before the recorder starts, and the other comes and goes.
	mkfifo -m 666 go
	early=$(work --detach --volume="$PWD/go:/go" --workdir=/opt \
		'exec python3 -Bc "open(\"/go\").read(); import spin; open(\"/go\").read()"')
	documented_run
	echo >go
	work --cidfile=late '/opt/three_to_one 1200; head -c 2G /dev/zero >/dev/null'
	echo >go
	podman rm --force --ignore --time=30 "$early"
	podman exec oplens opcontrol --system --dump

	assert_named podman exec oplens
	assert_that "$(samples 'image=*kallsyms' 'symbol=*_zero' <symbols.csv) + \
		$(samples 'image=*kallsyms' 'symbol=*clear*' <symbols.csv) + \
		$(samples 'image=*kallsyms' 'symbol=*rep_stos*' <symbols.csv) > 0"
	podman exec oplens opreport --system -l "cgroup:/work/*$early*" | grep -w spin
	podman exec oplens opreport --system -l "cgroup:/work/*$(<late)*" | grep -w three_parts
	podman logs oplens &>log
	run -1 grep -e warning -e error log

	podman stop oplens
	[ "$(podman inspect --format='{{.State.ExitCode}}' oplens)" = 0 ]
	podman rm oplens
	assert_named podman run --rm --network=none --volume="$PWD/history:/var/lib/oprofile:ro" oplens:0.2.0
}

@test "it says which privilege it was not given" {
	documented_run 's/ --cap-add=\(SYS_PTRACE\|DAC_READ_SEARCH\)//g'
	run -0 podman logs oplens
	[[ $output == *--cap-add=SYS_PTRACE* && $output == *--cap-add=DAC_READ_SEARCH* ]]
	# The whole machine, so with no stacks.
	run -0 podman run --rm --network=none --pid=host --cap-add=SYS_ADMIN,SYS_PTRACE oplens:0.2.0 \
		operf --system-wide --session-dir=/tmp/session true
	[[ $output == *"-v /sys/fs/cgroup:/sys/fs/cgroup:ro"* ]]
}

@test "the DaemonSet's recorder and sender bring a container's functions to the server" {
	/usr/bin/python3 -c 'import yaml' || skip "python3-yaml is not installed"
	CGROUP=$CGROUP/engine standin
	pod_run prepare none
	[ "$(podman wait prepare)" = 0 ]
	# A kubelet starts both at once, so the sender may find no history yet.
	pod_run sender host --interval=1s
	pod_run recorder none --cgroup=/work
	wait_until podman exec recorder opcontrol --system --dump
	work 'python3 /opt/spin.py; /opt/three_to_one 1200'
	# The minute that is being recorded is sent only when it is over.
	podman stop recorder
	wait_until grep -q ';main;three_parts' requests
	wait_until grep -q '"service":"python3".*;Py_RunMain;' requests
	jq -se 'all(.labels.host == "node-7" and .authorization == "Bearer abc")' requests
	[ "$(podman inspect --format='{{.State.Status}}' sender)" = running ]
	compgen -G 'node/var/lib/opexport/pod/oplens/*'

	# A new pod has another host name, and carries on with the same history.
	podman rm recorder
	pod_run recorder none --cgroup=/work
	wait_until podman exec recorder opcontrol --system --dump
	assert_named podman exec recorder
}
