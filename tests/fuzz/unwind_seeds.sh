#!/bin/bash
# Small libraries that are mostly code, so that walks begin in it.
set -eu
for flags in -O0 -O2; do
	cc $flags -shared -fPIC -nostdlib -s -Wl,-z,noseparate-code -Wl,-z,norelro -Wl,-z,max-page-size=16 \
		-o "stacks$flags" "$SOURCE/tests/workloads/stacks.c"
done
# With rules only in a compressed .debug_frame, and with none.
for flags in "-g1 -gz" -s; do
	# shellcheck disable=SC2086
	cc -O2 $flags -fno-asynchronous-unwind-tables -fno-unwind-tables -shared -fPIC -nostdlib \
		-Wl,-z,noseparate-code -Wl,-z,norelro -Wl,-z,max-page-size=16 \
		-o "ruleless${flags// /}" "$SOURCE/tests/workloads/stacks.c"
done
