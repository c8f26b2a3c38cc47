# The emulated instruction counter overflows at most once a tick, so its count is no lower.
# shellcheck shell=dash
# program: three_to_one three_to_one.c
start --event=CPU_CYCLES:2000000:0:1:1 --event=instructions:600000
three_to_one 50
report
opreport --session-dir="$SESSION" -l --layout=table >table.txt
