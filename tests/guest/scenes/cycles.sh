# The default event.
# shellcheck shell=dash
# program: three_to_one three_to_one.c
start
three_to_one 20
report
