# What every bats file loads. OPLENS_BUILD is the build folder; each test gets a scratch folder as
# its working directory and HOME.
# shellcheck shell=bash

bats_require_minimum_version 1.5.0

SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=${OPLENS_BUILD:-$SOURCE/build}
# Outside test files, which a checkout need not have.
SHARED=${OPLENS_SHARED:-$SOURCE/../shared}
PATH=$BUILD/bin:$PATH
export SOURCE BUILD SHARED PATH
unset DEBUGINFOD_URLS

scratch_setup() {
	export HOME=$BATS_TEST_TMPDIR
	cd "$BATS_TEST_TMPDIR" || return
}

setup() {
	scratch_setup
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

# workload NAME OUTPUT [FLAG...]: compiles tests/workloads/NAME.c.
workload() {
	"${WORKLOAD_CC:-cc}" -D_GNU_SOURCE -O2 -g -pthread -o "$2" "$SOURCE/tests/workloads/$1.c" "${@:3}"
}
