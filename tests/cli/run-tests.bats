#!/usr/bin/env bats
# ./run-tests itself, in a checkout whose build and one suite are stand-ins.

load ../lib

@test "what sudo ./run-tests makes is left to the checkout's owner, whether it passes or not" {
	need_root
	mkdir -p checkout/build-aux
	cp "$SOURCE/run-tests" checkout
	cd checkout
	echo true >build-aux/install-deps
	echo 'mkdir -p build && touch build/made' >build-aux/build-tree
	chmod +x build-aux/*
	for status_wanted in 0 1; do
		printf '#!/bin/sh\necho ok 1; exit %d\n' $status_wanted >build-aux/lint
		chmod +x build-aux/lint
		rm -rf build
		chown -R 65534:65534 .
		run "-$status_wanted" env SUDO_UID=65534 SUDO_GID=65534 ./run-tests lint
		[[ -e build/made && -e build/test-logs/lint/all.log ]]
		[ -z "$(find . -uid 0)" ]
	done
}
