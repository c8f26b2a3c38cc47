# A user without privilege, at upstream's default and at Debian's.
# shellcheck shell=dash
# program: three_to_one three_to_one.c
# program: kernel_hash kernel_hash.c
# modules: algif_hash wp512
chown nobody .
as_nobody 'operf three_to_one 20' 2>operf.txt
as_nobody 'opreport -l --format=csv' >symbols.csv
as_nobody 'ocount -b three_to_one 1' >ocount.csv 2>ocount.txt
sysctl -qw kernel.perf_event_paranoid=3
as_nobody 'operf true' 2>refusal.txt || echo $? >refusal.status
as_nobody 'opcontrol --check' >check.txt
opcontrol --check >check-root.txt

load_module algif_hash wp512
operf --user=nobody -g -d granted sh -c 'id -un >who; three_to_one 5; kernel_hash wp512 100'
find granted ! -user nobody >not-theirs
as_nobody 'opreport --session-dir=granted -l --format=csv' >granted.csv
as_nobody 'opreport --session-dir=granted -l -w' >granted.txt
as_nobody 'opreport --session-dir=granted --tree' >tree.txt
sysctl -qw kernel.perf_event_paranoid=4
as_nobody "operf -g sh -c 'exit 0'" 2>refusal4.txt || true
