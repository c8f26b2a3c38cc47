# A user without privilege, at upstream's default and at Debian's.
# shellcheck shell=dash
# program: three_to_one three_to_one.c
chown nobody .
as_nobody 'operf three_to_one 20' 2>operf.txt
as_nobody 'opreport -l --format=csv' >symbols.csv
as_nobody 'ocount -b three_to_one 1' >ocount.csv 2>ocount.txt
sysctl -qw kernel.perf_event_paranoid=3
as_nobody 'operf true' 2>refusal.txt || echo $? >refusal.status
