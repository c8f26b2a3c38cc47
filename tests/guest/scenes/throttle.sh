# Ten times the samples that the kernel allows.
# shellcheck shell=dash
# program: three_to_one three_to_one.c
limit_sample_rate 1000
start --event=cycles:100000
three_to_one 5
report
