#!/bin/bash
# What a build gains from `opexport --format=llvm`, by the recipe in doc/exporting.md. The program
# is the Duktape JavaScript engine, from Debian's duktape-dev. It is profiled on other inputs than
# those that it is timed on.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
need clang
engine=/usr/share/duktape
[ -f $engine/duktape.c ] || skip "duktape-dev is not installed"

# build OUTPUT [FLAG...]
build() {
	clang -O2 -gline-tables-only -fdebug-info-for-profiling "${@:2}" -I$engine -o "$1" \
		$engine/duktape.c "$SOURCE/tests/bench/pgo/host.c" -lm
}

script=$(<"$SOURCE/tests/bench/pgo/work.js")
build plain
operf -F 10000 ./plain "$script; work(1, $BENCH_SECONDS)" >/dev/null 2>&1
opexport --format=llvm -o plain.prof ./plain 2>/dev/null
build tuned -fprofile-sample-use=plain.prof -mllvm -sample-profile-use-profi

ours() { measure ours ./tuned "$script; work(2, 3)"; }
peer() { measure peer ./plain "$script; work(2, 3)"; }
pairs ours peer
pairs ours peer
cmp ours.out peer.out
row "Duktape built with its own profile, beside plain -O2" "$(median ours cpu)" "$(median peer cpu)" s
