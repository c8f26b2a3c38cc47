# libopagent, as a runtime's author uses it: installed, found by pkg-config, and run without root.

load ../lib

setup_file() {
	export PREFIX
	PREFIX=$(mktemp -d /tmp/oplens-prefix.XXXXXX)
	chmod 755 "$PREFIX"
	make -s -C "$BUILD" DESTDIR="$PREFIX" install-opagentLTLIBRARIES install-includeHEADERS \
		install-pkgconfigDATA >/dev/null 2>&1
	# The installation is moved as a packager would move it, and so are the paths in this file.
	sed -E "s|^(includedir\|libdir)=|&$PREFIX|" "$BUILD/opagent.pc" >"$PREFIX/opagent.pc"
	read -ra options < <(PKG_CONFIG_PATH=$PREFIX pkg-config --cflags --libs opagent)
	workload announcer "$PREFIX/announcer" "${options[@]}"
}

teardown_file() {
	rm -rf "$PREFIX"
}

teardown() {
	if [ -n "${pid:-}" ]; then rm -f "/tmp/jit-$pid.dump"; fi
	scratch_teardown
}

assert_announced() {
	opreport --session-dir="$1" -l -g --format=csv >report.csv
	cat report.csv
	assert_within 6 "$(share symbol=first <report.csv)" 20
	assert_within 6 "$(share symbol=second <report.csv)" 40
	assert_within 6 "$(share symbol=of_child <report.csv)" 20
	assert_within 6 "$(share 'image=anon*' <report.csv)" 100
	grep second report.csv | grep 'script.toy[:,]42'
}

@test "the library has OProfile's name and symbol version, and needs only libc" {
	library=$BUILD/libopagent/.libs/libopagent.so
	readelf -d "$library" | grep -F 'soname: [libopagent.so.1]'
	[ "$(nm -D --defined-only "$library" | grep -c ' T ')" = 7 ]
	[ "$(nm -D --defined-only "$library" | grep -c ' T op_.*@@OPAGENT_1.0$')" = 7 ]
	run -1 grep -Ev 'lib(c|pthread)\.so|ld-linux' <(readelf -d "$library" | grep NEEDED)
}

@test "names and lines follow loads, unloads and a fork, for an ordinary user" {
	user_setup operf
	machine_has sampling as_user || skip "this user may not sample"
	as_user env JITDUMPDIR="$USER_HOME" operf -e cpu-clock:1000000 "$PREFIX/announcer" run
	assert_announced "$USER_HOME/oprofile_data"
}

@test "bad arguments fail with EINVAL, silently" {
	JITDUMPDIR=$PWD run -0 "$PREFIX/announcer" errors
	[ "$(stat -c %s:%a opagent-*/"jit-$output.dump")" = 88:600 ]
}

@test "threads with a handle each share one dump, and lose no record" {
	JITDUMPDIR=$PWD "$PREFIX/announcer" threads
	[ "$(grep -ao many opagent-*/jit-*.dump | wc -l)" = 8000 ]
	[ "$(find . -name '*.dump' | wc -l)" = 1 ]
}

@test "the dump is in /tmp, and never ends on a block boundary" {
	pid=$("$PREFIX/announcer" sizes)
	[ -s "/tmp/jit-$pid.dump" ]
}

@test "a link in the dump's place is left alone" {
	pid=$(sh -c 'ln -s "$PWD/target" /tmp/jit-$$.dump; exec "$0" errors' "$PREFIX/announcer")
	[ ! -e target ]
	dump=$(echo /tmp/opagent-*/"jit-$pid.dump")
	[ "$(stat -c %a "${dump%/*}")" = 700 ]
	rm -r "${dump%/*}"
}

@test "a program that closes every descriptor finds no records in its own files" {
	JITDUMPDIR=$PWD "$PREFIX/announcer" closes
	grep -q later opagent-*/jit-*.dump
}

@test "old dumps of ended processes are removed, and nothing else" {
	export JITDUMPDIR=$PWD
	old=$("$PREFIX/announcer" errors)
	held=$("$PREFIX/announcer" errors)
	recent=$("$PREFIX/announcer" errors)
	head -c 100 /dev/zero >jit-1.dump
	touch -d '2 days ago' jit-1.dump ./*/"jit-$old.dump" ./*/"jit-$held.dump"
	flock -s ./*/"jit-$held.dump" "$PREFIX/announcer" errors
	ls jit-1.dump ./*/"jit-$held.dump" ./*/"jit-$recent.dump"
	[ "$(find . -name 'opagent-*' | wc -l)" = 3 ]
}
