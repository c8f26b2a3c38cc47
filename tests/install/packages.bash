# What the files of this folder share: the tarball and the Debian package, each made once.
# Every build is unoptimised and lies two folders below its source, as distcheck's does, so that
# ccache compiles each file once for them all.
# shellcheck shell=bash

TARBALL=$BATS_SUITE_TMPDIR/oplens.tar.gz DEB=$BATS_SUITE_TMPDIR/package/oplens_new.deb

install_setup() {
	# Tests have a HOME of their own, and what is downloaded is kept in the real one.
	export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache}
	scratch_setup
	PATH=${PATH//"$BUILD/bin:"/}
	export CCACHE_DIR=$BATS_SUITE_TMPDIR/ccache CCACHE_BASEDIR=$BATS_TEST_TMPDIR CC=gcc
	# rpmbuild changes LANG.
	export CCACHE_SLOPPINESS=locale
	if command -v ccache >/dev/null; then export CC="ccache gcc" CLANG="ccache clang"; fi
	# The Debian package is linked as Debian links it, and the rest by what is quickest.
	if command -v ld.lld >/dev/null; then export LDFLAGS=-fuse-ld=lld; fi
	MAKEFLAGS=-j$(nproc)
	export MAKEFLAGS CFLAGS=-O0 GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_SYSTEM=/dev/null
	unset MAKELEVEL MFLAGS
}

# quietly COMMAND...: shows the end of its output only if it fails.
quietly() {
	"$@" >"$BATS_TEST_TMPDIR/log" 2>&1 || { tail -n 60 "$BATS_TEST_TMPDIR/log" && return 1; }
}

need_checkout() {
	need git
	git -C "$SOURCE" rev-parse --git-dir >/dev/null 2>&1 || skip "this is no git checkout"
}

# configure_in SOURCE_FOLDER: for the prefix ./prefix, and stays in the build folder.
configure_in() {
	local prefix=$PWD/prefix
	mkdir -p "$1/_build/sub"
	cd "$1/_build/sub" || return
	../../configure -q --disable-dependency-tracking --prefix="$prefix"
}

# clone FOLDER: leaves it configured, and the tarball made from it.
clone() {
	need_checkout
	git -c safe.directory='*' clone -q "file://$SOURCE" "$1"
	(cd "$1" && ./autogen.sh >/dev/null)
	configure_in "$1"
	quietly make -s dist-gzip
	cp oplens-*.tar.gz "$TARBALL"
}

need_tarball() {
	[ -f "$TARBALL" ] || clone clone
	cd "$BATS_TEST_TMPDIR" || return
}

unpack_tarball() {
	need_tarball
	mkdir source
	tar -xf "$TARBALL" -C source --strip-components=1
}

# build_deb SOURCE_FOLDER PACKAGE
build_deb() {
	need dpkg-buildpackage dh
	(cd "$1" && unset LDFLAGS && DEB_BUILD_OPTIONS="nocheck noautodbgsym terse parallel=$(nproc)" \
		DEB_CFLAGS_SET=$CFLAGS DEB_CPPFLAGS_SET='' quietly dpkg-buildpackage -b -d -uc -us -z1)
	mkdir -p "${2%/*}"
	mv "$1"/../oplens_*.deb "$2"
	rm -rf "$1"
}

need_deb() {
	[ ! -f "$DEB" ] || return 0
	unpack_tarball
	build_deb source "$DEB"
}
