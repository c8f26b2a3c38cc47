#!/usr/bin/env bats
# ./run-tests itself, in a checkout whose build and one suite are stand-ins.

load ../lib

setup() {
	scratch_setup
	mkdir -p checkout/build-aux
	cp "$SOURCE/run-tests" checkout
	cd checkout || return
	echo true >build-aux/install-deps
	echo 'mkdir -p build && touch build/made' >build-aux/build-tree
	touch build-aux/lint
	chmod +x build-aux/*
}

@test "each skipped test is listed with its reason, from bats and from cmocka" {
	printf '%s\n' 'ok 1 one # skip needs root' 'needs a disk' 'not ok 2 # SKIP two' 'ok 3 three' >tap
	printf '#!/bin/sh\ncat tap\n' >build-aux/lint
	./run-tests lint >out
	grep -qx '  lint: one: needs root' out
	grep -qx '  lint: two: needs a disk' out
	grep -qx '1 passed, 0 failed, 2 skipped' out
}

@test "what sudo ./run-tests makes is left to the checkout's owner, whether it passes or not" {
	need_root
	for status_wanted in 0 1; do
		printf '#!/bin/sh\necho ok 1; exit %d\n' $status_wanted >build-aux/lint
		rm -rf build
		chown -R 65534:65534 .
		run "-$status_wanted" env SUDO_UID=65534 SUDO_GID=65534 ./run-tests lint
		[[ -e build/made && -e build/test-logs/lint/all.log ]]
		[ -z "$(find . -uid 0)" ]
	done
}
