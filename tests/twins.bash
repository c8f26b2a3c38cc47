# A program with static namesakes.
# shellcheck shell=bash

# Two files, each with a static function `work`. The arguments give the order of linking.
build_twins() {
	need cc nm
	for name in a b; do
		echo "static int work(int n) { return n + '$name'; } int $name(int n) { return work(n); }" >$name.c
	done
	echo 'int a(int), b(int); int main(void) { return a(1) + b(2); }' >main.c
	cc -O0 -o twins main.c "$@"
}

# work_of FILE: a frame in that file's `work`, which lies just before its other function.
work_of() {
	local start address
	start=$(nm twins | awk '$3 == "_start" { print $1 }')
	address=$(nm -n twins | awk -v name="$1" '$3 == name { print before } { before = $1 }')
	echo "_start+$((0x$address - 0x$start + 4))"
}
