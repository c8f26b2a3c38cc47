# Processes that each end before a period of cycles does, counted and then sampled.
# shellcheck shell=dash
chown nobody .
# shellcheck disable=SC2016
echo 'for i in $(seq 100); do /bin/true; done' >job
as_nobody 'ocount -b -e cycles sh job' >user-count.csv
as_nobody 'operf -d user -e cycles:500000 sh job'
as_nobody 'opreport --session-dir=user --stats --format=csv' >user-stats.csv
chown root .
ocount -b -e cycles sh job >root-count.csv
operf -d root -e cycles:2000000 sh job
opreport --session-dir=root --stats --format=csv >root-stats.csv
