#!/usr/bin/env bats
# opgprof, judged by the real gprof.

load ../lib
load ../report
load ../annotate

setup() {
	scratch_setup
	need cc readelf gprof
	build_app
}

convert() {
	opgprof --session-dir="$SESSION" "$@"
}

# flat FUNCTION [BINARY]: its own samples and its calls, as gprof reads them.
flat() {
	gprof -bp "${2:-app}" gmon.out | awk -v name="$1" '$NF == name { printf "%.0f %d\n", $3, (NF > 4 ? $4 : 0) }'
}

@test "gprof reads the samples, and the arcs of stacks" {
	app_rows | make_session
	convert
	gprof -bp app | grep -x 'Each sample counts as 1 samples.'
	[ "$(flat hot)" = "900 900" ]
	[ "$(flat cold)" = "100 1000" ]
	gprof -bq app | grep -E '^\[[0-9]\] +100.0 +0.00 +1000.00 +main'
	gprof -blp app | grep -E ' 300.00 .*hot \(app.c:15 '
}

@test "recursion counts once, and imported arcs are kept" {
	printf 'app %s\n10 main+4 hot+4 hot+8 hot+4 hot\n5 cold\narc 7 main+4 cold\n' "$APP" | make_session
	convert
	gprof -bq app | grep -E ' 10\+10 +hot'
	[ "$(flat cold)" = "5 7" ]
}

@test "counts beyond 16 bits are whole, and those beyond gprof are refused" {
	printf 'app %s\n1000000 main+4 hot+4\n3 hot+8\n65536 cold\n' "$APP" | make_session
	convert
	[ "$(flat hot)" = "1000003 1000000" ]
	[ "$(flat cold)" = "65536 0" ]
	cp gmon.out earlier
	printf 'app %s\n3000000000 hot\n' "$APP" | make_session
	fails_with 'more samples than gprof can count' convert
	cmp gmon.out earlier
}

@test "a function's last byte is not given to the next" {
	need nm
	build_app -Os
	while read -r _ size _ name; do
		echo "10 $name+$((0x$size - 1))"
	done < <(nm -S app | grep -E ' (hot|cold|main)$') | sed "1i app $APP" | make_session
	convert
	[ "$(flat hot),$(flat cold),$(flat main)" = "10 0,10 0,10 0" ]
}

@test "it takes the program, or the library that is named" {
	cc -shared -fPIC -o lib.so src/app.c
	{ app_rows; echo "40 $PWD/lib.so!hot"; echo '5 kernel!read_zero'; } | make_session
	convert -t 20
	[ "$(flat hot)" = "900 900" ]
	[ "$(flat cold)" = "0 900" ]
	convert lib.so
	[ "$(flat hot lib.so)" = "40 0" ]
}

@test "several programs or events are refused by name" {
	{ app_rows; echo 'event cycles'; echo '4 hot'; echo 'app /bin/other'; echo '5 main'; } | make_session
	fails_with '/bin/other' convert
	fails_with 'cycles' convert app
	[ ! -e gmon.out ]
	convert app event:cycles
	[ "$(flat hot)" = "4 0" ]
}

@test "a part of a function counts under that function, and never under a neighbour" {
	cat >parts.c <<-'EOF'
		volatile int sink;
		void before(void) { sink = 1; }
		static __attribute__((used)) void part(void) __asm__("busy.part.0");
		static void part(void) { sink = 2; }
		static __attribute__((used)) void clone(void) __asm__("gone.isra.0");
		static void clone(void) { sink = 3; }
		void busy(void) { part(); }
		int main(void) { busy(); }
	EOF
	cc -O0 -o parts parts.c
	printf '%s\n' "app $PWD/parts" '70 main+4 busy+4 busy.part.0+4' '20 main+4 busy+4' \
		'10 main+4 before+4' '5 gone.isra.0+4' | make_session
	convert 2>warnings
	[ "$(flat busy parts)" = "90 90" ]
	[ "$(flat before parts)" = "10 10" ]
	grep '5 samples in functions such as gone.isra.0 are left out' warnings
}
