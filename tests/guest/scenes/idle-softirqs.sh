# Datagrams that one CPU sends are received by the other, which has nothing else to do.
# shellcheck shell=dash
# machine: smp
# program: udp_flood udp_flood.c
ip link set lo up
echo 2 >/sys/class/net/lo/queues/rx-0/rps_cpus
# The recorder, which is slow here, keeps off the CPU that is to be idle.
taskset 1 operf --system-wide -e cpu-clock -F 250 udp_flood 5000
echo 0 >/sys/class/net/lo/queues/rx-0/rps_cpus
opreport -l --format=csv >symbols.csv
opreport --stats --format=csv >stats.csv
