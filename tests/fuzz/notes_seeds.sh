#!/bin/bash
set -eu
# record KIND: 104 bytes, of which the last 32 are what the note holds.
record() {
	printf '\x09\0\0\0\0\0\x68\0'
	head -c 36 /dev/zero
	printf '%b\0\0\0\x20' "\\x0$1"
	head -c 35 /dev/zero
	printf '\x10'
	head -c 19 /dev/zero
}
for kind in 1 2 3 1; do record $kind; done >each_kind
