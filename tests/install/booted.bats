#!/usr/bin/env bats
# The Debian package in an emulated Debian, with its own kernel and systemd.

load ../lib
load packages

FIRST_RELEASE=1f19359

setup() {
	[ -n "${OPLENS_BOOT:-}" ] || skip "ten minutes of making and emulating a system: set OPLENS_BOOT=1"
	need_root
	need debootstrap mkfs.ext4
	install_setup
	need_deb
}

# play SCENE LAST_WORDS...: in the file's folder, where the system is made only once.
play() {
	cd "$BATS_FILE_TMPDIR" && "$BATS_TEST_DIRNAME/booted-system" "$DEB" "$@" 3>&-
}

@test "the service runs under a booted systemd, through a kill and a power cut" {
	play power-cut "Cutting the power" "All is well"
}

@test "a running service is upgraded from the first release, with its history, settings and sender" {
	need_checkout
	git -C "$SOURCE" cat-file -e $FIRST_RELEASE || skip "this checkout lacks the first release"
	git -C "$SOURCE" archive --prefix=source/ $FIRST_RELEASE | tar -x
	build_deb source "$BATS_FILE_TMPDIR/files/first-release.deb"
	play upgrade "All is well"
}
