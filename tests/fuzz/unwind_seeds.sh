#!/bin/bash
# Small libraries that are mostly code, so that walks begin in it.
set -eu
for flags in -O0 -O2; do
	cc $flags -shared -fPIC -nostdlib -s -Wl,-z,noseparate-code -Wl,-z,norelro -Wl,-z,max-page-size=16 \
		-o "stacks$flags" "$SOURCE/tests/workloads/stacks.c"
done
