#!/bin/bash
set -eu
# counter NAME FIRST_BYTE: an entry of 56 bytes, with its name at 20 and its value at 48.
counter() {
	printf '\x38\0\0\0\x14\0\0\0\0\0\0\0\0\0\0\0\x30\0\0\0%s\0\0\0\0\0\0%s\0\0\0\0\0\0\0' "$1" "$2"
}
{
	printf '\xca\xfe\xc0\xc0%20s\x20\0\0\0\2\0\0\0' ''
	counter sun.rt.createVmEndTime x
	counter sun.rt.jvmCapabilities 1
} >ready
