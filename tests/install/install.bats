#!/usr/bin/env bats
# Installed from a tarball, a package or a clone, with the source deleted, the product does its job.
# Every build is unoptimised and lies two folders below its source, as distcheck's does, so that
# ccache compiles each file once for them all.

load ../lib

setup_file() {
	export CCACHE_DIR=$BATS_FILE_TMPDIR/ccache CCACHE_BASEDIR=$BATS_FILE_TMPDIR CC=gcc
	if command -v ccache >/dev/null; then CC="ccache gcc"; fi
	# The package is linked as Debian links it, and the rest by what is quickest.
	if command -v ld.lld >/dev/null; then export LDFLAGS=-fuse-ld=lld; fi
	MAKEFLAGS=-j$(nproc)
	export MAKEFLAGS CFLAGS=-O0 TARBALL=$BATS_FILE_TMPDIR/oplens.tar.gz
	export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_SYSTEM=/dev/null
	unset MAKELEVEL MFLAGS
}

setup() {
	scratch_setup
	CCACHE_BASEDIR=$BATS_TEST_TMPDIR
	PATH=${PATH//"$BUILD/bin:"/}
}

teardown() {
	scratch_teardown
	# distcheck leaves folders that cannot be written.
	chmod -R u+w "$BATS_TEST_TMPDIR"
}

# build_in SOURCE_FOLDER: installs in ./prefix, and stays in the build folder.
build_in() {
	local prefix=$PWD/prefix
	mkdir -p "$1/_build/sub"
	cd "$1/_build/sub" || return
	../../configure -q --disable-dependency-tracking --prefix="$prefix"
	make -s install >/dev/null
}

unpack_tarball() {
	mkdir source
	tar -xf "$TARBALL" -C source --strip-components=1
}

# does_its_job PREFIX [OPCONTROL_OPTION...]
does_its_job() {
	cd "$BATS_TEST_TMPDIR" || return
	chmod -R u+w source
	rm -rf source
	PATH=$1/bin:$PATH
	for command in "$1"/bin/*; do
		"$command" --version >/dev/null
		[ -e "$1/share/bash-completion/completions/${command##*/}" ]
		compgen -G "$1/share/man/man?/${command##*/}.*"
	done
	cat >hot.c <<-'END'
		__attribute__((noinline)) void hot(void) { for (volatile long i = 0; i < 300000000; i++); }
		int main(void) { hot(); }
	END
	cc -O1 -o hot hot.c
	if cgroup_create; then
		opcontrol "${@:2}" --session-dir="$SESSION" --cgroup="$CGROUP" --start 3>&-
		DAEMON_PID=$(opcontrol "${@:2}" --status | sed -n 's/^Daemon running: pid //p')
		[ "$(readlink "/proc/$DAEMON_PID/exe")" = "$1/bin/oprofiled" ]
		in_cgroup ./hot
		opcontrol "${@:2}" --shutdown
	else
		operf --session-dir="$SESSION" ./hot
	fi
	opreport --session-dir="$SESSION" -l --format=csv >report.csv
	assert_that "$(share symbol=hot <report.csv) > 80"
}

@test "from a clone of a git URL" {
	need git
	git -C "$SOURCE" rev-parse --git-dir >/dev/null 2>&1 || skip "this is no git checkout"
	git -c safe.directory='*' clone -q "file://$SOURCE" source
	(cd source && ./autogen.sh >/dev/null)
	build_in source
	make -s dist-gzip >/dev/null
	cp oplens-*.tar.gz "$TARBALL"
	# The tarball lacks nothing but git's own files.
	diff <(git -C ../.. ls-files | grep -vE '(^|/)\.git[a-z]*$' | sort |
		comm -23 - <(tar -tf "$TARBALL" | cut -d/ -f2- | sort)) /dev/null
	does_its_job "$BATS_TEST_TMPDIR/prefix"
}

@test "from the tarball, which passes distcheck, in a prefix that is then moved" {
	[ -f "$TARBALL" ] || skip "needs the tarball that is made from a git checkout"
	unpack_tarball
	build_in source
	make -s distcheck DISTCHECK_CONFIGURE_FLAGS="-q --disable-dependency-tracking" >log 2>&1 ||
		{ tail -n 60 log; false; }
	cd "$BATS_TEST_TMPDIR"
	echo MAX_AGE=1d >>prefix/etc/oprofile/daemonrc
	make -s -C source/_build/sub install-service
	grep -qx MAX_AGE=1d prefix/etc/oprofile/daemonrc
	if command -v systemd-analyze >/dev/null; then
		run -0 systemd-analyze verify --man=no prefix/lib/systemd/system/oprofiled.service
		[ -z "$output" ]
	fi
	mv prefix moved
	does_its_job "$PWD/moved"
}

@test "from the Debian package, which lintian accepts" {
	[ -f "$TARBALL" ] || skip "needs the tarball that is made from a git checkout"
	need dpkg-buildpackage dh lintian
	unpack_tarball
	unset LDFLAGS
	(cd source && DEB_BUILD_OPTIONS="nocheck noautodbgsym terse parallel=$(nproc)" \
		DEB_CFLAGS_SET=$CFLAGS DEB_CPPFLAGS_SET='' dpkg-buildpackage -b -d -uc -us -z1) >log 2>&1 ||
		{ tail -n 60 log; false; }
	cp oplens_*.deb "$BATS_FILE_TMPDIR/oplens.deb"
	lintian --allow-root --fail-on error,warning oplens_*.deb
	run -0 dpkg-deb -f oplens_*.deb Depends
	[[ $output == *libpopt* && $output != *binutils* ]]
	dpkg-deb -R oplens_*.deb root
	grep -qx /etc/oprofile/daemonrc root/DEBIAN/conffiles
	does_its_job "$PWD/root/usr" --config="$PWD/root/etc/oprofile/daemonrc"
}

@test "the package installs, runs as its unit says, and purges, in a throw-away system" {
	[ -f "$BATS_FILE_TMPDIR/oplens.deb" ] || skip "needs the package"
	need unshare
	need_cgroup
	run unshare --mount --propagation=private "$BATS_TEST_DIRNAME/throw-away-system" \
		"$BATS_FILE_TMPDIR/oplens.deb" 3>&-
	[ "$status" != 77 ] || skip "cannot lay overlays over /usr, /etc and /var"
	[ "$status" = 0 ]
}

@test "the service runs under a booted systemd, through a kill and a power cut" {
	[ -n "${OPLENS_BOOT:-}" ] || skip "ten minutes of making and emulating a system: set OPLENS_BOOT=1"
	[ -f "$BATS_FILE_TMPDIR/oplens.deb" ] || skip "needs the package"
	[ "$(id -u)" = 0 ] || skip "debootstrap needs root"
	need debootstrap mkfs.ext4
	"$BATS_TEST_DIRNAME/booted-system" "$BATS_FILE_TMPDIR/oplens.deb" 3>&-
}
