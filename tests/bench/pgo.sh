#!/bin/bash
# What a build gains from `opexport --format=llvm`, by the recipe in doc/exporting.md. The program
# is the Duktape JavaScript engine, from Debian's duktape-dev. It is profiled on other inputs than
# those that it is timed on.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
need clang taskset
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

# Both at once on one CPU, so that a change in the machine's speed meets them alike.
cpu=$(sed -nE 's/^Cpus_allowed_list:\s*([0-9]+).*/\1/p' /proc/self/status)
for ((pair = 0; pair < 2 * BENCH_PAIRS + 1; pair++)); do
	measure ours taskset -c "$cpu" ./tuned "$script; work(2, 2)" &
	measure peer taskset -c "$cpu" ./plain "$script; work(2, 2)"
	wait $!
done
cmp ours.out peer.out
row "Duktape built with its own profile, beside plain -O2" "$(median ours cpu)" "$(median peer cpu)" s
