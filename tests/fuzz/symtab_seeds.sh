#!/bin/bash
# The kept symbols of a small program, without their checksum.
set -eu

cc -D_GNU_SOURCE -O2 "$SOURCE/tests/workloads/named.c" -o program
symbolize keep --session=session program
head -c -16 session/symbols/*.symbols >table
rm -r program session
