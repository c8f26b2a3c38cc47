#!/bin/bash
# Counting the calls of a small C++ program, from start to finish, beside bpftrace.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
need bpftrace c++
[ "$(id -u)" = 0 ] || skip "probes need root"

# Without optimisation, since bpftrace cannot see inlined copies.
c++ -g -O0 -o a.out "$SOURCE/tests/workloads/traced_calls.cpp"

ours() {
	measure ours optrace --count 'Baz::Foo::do*' '*vector<*>::push_back' -- ./a.out
	[ "$(awk '/::/ { n += $1 } END { print n }' ours.out)" = 20 ]
}

peer() {
	measure peer bpftrace -c "$WORK/a.out" -e "uprobe:$WORK/a.out:_ZN3Baz3Foo6do*,
		uprobe:$WORK/a.out:_ZNSt6vector*9push_back* { @[probe] = count(); }"
	[ "$(awk '/^@/ { n += $NF } END { print n }' peer.out)" = 20 ]
}

pairs ours peer
row "counting calls, wall time" "$(median ours wall)" "$(median peer wall)" s "ratio<=0.5"
row "counting calls, memory" "$(median ours memory)" "$(median peer memory)" MB "ratio<=0.25"
