#!/bin/bash
set -eu
cc -D_GNU_SOURCE -O2 -o generated "$SOURCE/tests/workloads/generated.c"
./generated moves 1 >/dev/null
rm generated
printf '1000 10 first\r\n0x1008 0x20 second name\n\n1000 10 ' >map
