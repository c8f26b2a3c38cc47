# Counting, with enough counters and with too few.
# shellcheck shell=dash
# program: three_to_one three_to_one.c
ocount three_to_one 1 >default.txt
ocount -b -e INST_RETIRED:0:0:1,cycles,cpu-clock three_to_one 10 >actual.csv
ocount -e cycles,cycles,cycles,cycles,cycles,cycles,cycles,cycles,cycles,cycles three_to_one 10 \
	>scaled.txt
ocount -b -s -e cycles -i 100:3 >system.csv
ocount -e cycles,instructions three_to_one 10 >ratio.txt
