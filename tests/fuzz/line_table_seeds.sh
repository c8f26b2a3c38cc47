#!/bin/bash
# A line table in each version of DWARF.
set -eu

for version in 3 4 5; do
	cc -D_GNU_SOURCE -O2 -gdwarf-$version "$SOURCE/tests/workloads/named.c" -o program
	objcopy --dump-section .debug_line="version-$version" program
done
rm program
