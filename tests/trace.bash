# What the tests of optrace share. The programs are built once for each file of tests.
# shellcheck shell=bash

# build_traced: traced (with -O2), traced-O0, calls, calls-O0 and libplugin.so, in $PROGRAMS.
build_traced() {
	export PROGRAMS=$BATS_FILE_TMPDIR
	workload traced "$PROGRAMS/traced"
	workload traced "$PROGRAMS/traced-O0" -O0
	workload traced_plugin "$PROGRAMS/libplugin.so" -shared -fPIC
	c++ -g -O2 -o "$PROGRAMS/calls" "$SOURCE/tests/workloads/traced_calls.cpp"
	c++ -g -O0 -o "$PROGRAMS/calls-O0" "$SOURCE/tests/workloads/traced_calls.cpp"
}

# is FILTER EXPECTED [FILE]: jq's filter, over all the lines of JSON as one array, gives that.
is() {
	local actual
	actual=$(jq -cs "$1" "${3:-hits}") || return
	[ "$actual" = "$2" ] || { printf '%s\n  expected %s\n  but got  %s\n' "$1" "$2" "$actual"; return 1; }
}

# refuses PART ARGUMENT...: optrace fails with that in its one line, and prints nothing else.
refuses() {
	local status=0
	"${OPTRACE[@]:-optrace}" "${@:2}" >refused.out 2>refused.err || status=$?
	cat refused.err
	[ $status != 0 ] && [ ! -s refused.out ] && [ "$(wc -l <refused.err)" = 1 ] &&
		grep -qF -- "$1" refused.err
}
