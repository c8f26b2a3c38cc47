#!/bin/bash
set -eu
sed 's/9, 9/3, 4/; s/int main/int rb_iseq_eval(void) { return !burn(ruby_run_node, 1); }\n&/' \
	"$SOURCE/tests/workloads/ruby_future.c" |
	cc -D_GNU_SOURCE -I"$SOURCE/tests/workloads" -O2 -s -rdynamic -x c -o file -
