#!/usr/bin/env bats
# Installed from a clone or a package, with the source deleted, the product does its job.

load ../lib
load packages

setup() {
	install_setup
}

teardown() {
	scratch_teardown
	# distcheck leaves folders that cannot be written.
	chmod -R u+w "$BATS_TEST_TMPDIR"
}

# does_its_job PREFIX [OPCONTROL_OPTION...]
does_its_job() {
	cd "$BATS_TEST_TMPDIR" || return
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

# Only the BPF programs can capture Python's frames, and there is no clang on this PATH to make them.
carries_bpf_programs() {
	[[ $(id -u) = 0 && -e /sys/kernel/btf/vmlinux && -x /usr/bin/python3 ]] || return 0
	PATH=$1/bin operf -g --session-dir=python /usr/bin/python3 "$BATS_TEST_DIRNAME/spin.py"
	opexport --session-dir=python --format=folded | grep ';outer;spin'
}

@test "from a clone of a git URL, in a prefix that is then moved" {
	clone source
	quietly make -s install
	# The tarball lacks nothing but git's own files.
	diff <(git -C ../.. ls-files | grep -vE '(^|/)\.git[a-z]*$' | sort |
		comm -23 - <(tar -tf "$TARBALL" | cut -d/ -f2- | sort)) /dev/null
	# Had the build been in the source tree, it would have left the same files there.
	made=$(find . ! -type d -printf '%P\n')
	git -C ../.. check-ignore --stdin <<<"$made" | diff <(echo "$made") -
	[ "$(git -C ../.. status --porcelain)" = '?? _build/' ]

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

@test "the tarball passes distcheck" {
	unpack_tarball
	configure_in source
	quietly make -s distcheck DISTCHECK_CONFIGURE_FLAGS="-q --disable-dependency-tracking"
}

@test "from the Debian package, which lintian accepts" {
	need lintian
	need_deb
	lintian --allow-root --fail-on error,warning "$DEB"
	run -0 dpkg-deb -f "$DEB" Depends Recommends
	[[ $output == *libpopt* && $output != *binutils* && $output != *clang* ]]
	dpkg-deb -R "$DEB" root
	grep -qx /etc/oprofile/daemonrc root/DEBIAN/conffiles
	does_its_job "$PWD/root/usr" --config="$PWD/root/etc/oprofile/daemonrc"
	carries_bpf_programs "$PWD/root/usr"
}

# Fedora's clang is newer than Debian's, so this is where the kernel's verifier meets a newer one's code.
@test "from the RPM, which rpmbuild makes from the tarball" {
	need rpmbuild rpm2cpio cpio
	need_tarball
	if command -v clang-19 >/dev/null; then export CLANG=clang-19; fi
	version=$(tar -tf "$TARBALL" | sed -n '1s|/.*||p')
	cp "$TARBALL" "$version.tar.gz"
	# Debian's packages are not in rpm's database, so BuildRequires is judged by the next test.
	quietly rpmbuild -tb --nodeps --define "_topdir $PWD/source" --define "_builddir $PWD" \
		--define '_binary_payload w1.gzdio' "$version.tar.gz"
	mv source/RPMS/*/"$version"-1.*.rpm oplens.rpm
	rm -rf "$version"
	run -0 rpm -qp --requires oplens.rpm
	[[ $output == *libpopt* && $output != *libbfd* && $output != *clang* ]]
	[ "$(rpm -qp --configfiles oplens.rpm)" = /etc/oprofile/daemonrc ]
	mkdir root
	rpm2cpio oplens.rpm | cpio --quiet -id -D root
	grep -q '^ExecStart=/usr/bin/oprofiled .*=/etc/oprofile/daemonrc$' root/usr/lib/systemd/system/oprofiled.service
	does_its_job "$PWD/root/usr" --config="$PWD/root/etc/oprofile/daemonrc"
	carries_bpf_programs "$PWD/root/usr"
}

@test "the RPM asks for all that install-deps would install with dnf, but for the autotools" {
	need rpmspec apt-get
	"$SOURCE/build-aux/install-deps" --list | grep -vx -e autoconf -e automake -e libtool |
		awk 'NR == FNR { name[$1] = $2; next } { print $1 in name ? name[$1] : $1 }' \
			"$SOURCE/build-aux/package-names" - | sort -u | some_lines >wanted
	rpmspec -q --buildrequires "$SOURCE/packaging/oplens.spec" | sort | comm -13 - wanted | diff - /dev/null
}

@test "the package installs, runs as its unit says, and purges, in a throw-away system" {
	need unshare
	need_cgroup
	need_deb
	run unshare --mount --propagation=private "$BATS_TEST_DIRNAME/throw-away-system" "$DEB" 3>&-
	[ "$status" != 77 ] || skip "cannot lay overlays over /usr, /etc and /var"
	[ "$status" = 0 ]
}

# If a user and a release have both changed the file, dpkg stops to ask, and an unattended upgrade fails.
@test "the settings file is shipped as it was in the first release" {
	[ "$(md5sum <"$SOURCE/daemon/service/daemonrc")" = "f429c4bd56d95ea6492fbc0c13c9d5a8  -" ]
}
