# What the tests of languages' runtimes share. A file loads ../lib, ../stacks and this.
# shellcheck shell=bash

# shellcheck source=conda.bash
. "$SOURCE/tests/runtimes/conda.bash"
# shellcheck source=../bpf.bash
. "$SOURCE/tests/bpf.bash"

# use_runtime PACKAGE COMMAND [VERSION]: sets RUNTIME to the command's path, and RUNTIME_IS to its
# version, which is "debian" for the system's own; or skips the test. With no VERSION it is the one
# that the matrix chose, or else the system's. A test that names one is left out of the matrix.
use_runtime() {
	local prefix=/usr package
	[ -z "${3:-}" ] || [ -z "${RUNTIME_VERSION:-}" ] || skip "the matrix chooses the version"
	RUNTIME_IS=${3:-${RUNTIME_VERSION:-debian}}
	package=$1=$RUNTIME_IS
	[[ $package != python=*t ]] || package=python-freethreading=${RUNTIME_IS%t}
	[ "$RUNTIME_IS" = debian ] || prefix=$(conda_prefix "$1-$RUNTIME_IS" "$package") || skip "$prefix"
	RUNTIME=$prefix/bin/$2
	[ -x "$RUNTIME" ] || skip "$RUNTIME is not installed"
}

# For a test that no version of a runtime bears on.
once_in_matrix() {
	[ "${RUNTIME_VERSION:-debian}" = debian ] || skip "it is the same for every version"
}

# cgroup_has_used MICROSECONDS: of CPU time, since the cgroup was made.
cgroup_has_used() {
	read_cgroup_cpu
	[ "$CGROUP_CPU_US" -ge "$1" ]
}

# Sets CGROUP_CPU_US. It is polled, so it starts no process.
read_cgroup_cpu() {
	read -r _ CGROUP_CPU_US <"$CGROUP/cpu.stat"
}

# profile_running SECONDS [OPCONTROL_OPTION...]: the daemon records stacks at 1 kHz, of what already
# runs in the private cgroup, until that has used so much more CPU time. Sets STACKS_SESSION.
profile_running() {
	local from_us until_us step_us
	daemon_start --callgraph=512 --event=cpu-clock:1000000 "${@:2}" || return
	read_cgroup_cpu
	from_us=$CGROUP_CPU_US
	until_us=$(awk "BEGIN { printf \"%d\", $from_us + $1 * 1e6 }")
	# In steps, so that a busy machine is no failure for as long as the program gets on.
	for ((step_us = from_us + 100000; step_us <= until_us; step_us += 100000)); do
		cgroup_has_used $step_us || sleep 0.09
		wait_until cgroup_has_used $step_us || return
	done
	daemon_stop
	export STACKS_SESSION=$SESSION
}

# script_share REGEX: as stack_share, of stacks that have only their script frames.
script_share() {
	STACKS_OF=--frames=script stack_share "$1"
}

# assert_script_stacks REGEX COMPARISON
assert_script_stacks() {
	STACKS_OF=--frames=script assert_stacks "$@"
}
