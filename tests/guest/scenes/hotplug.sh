# CPU 1 is offline when the daemon starts, comes, goes and comes again.
# shellcheck shell=dash
# machine: smp
# program: three_to_one three_to_one.c
set_cpu1() {
	echo "$1" >/sys/devices/system/cpu/cpu1/online
}

# run_as NAME CPU_MASK
run_as() {
	cp /programs/three_to_one "/tmp/$1"
	taskset "$2" "/tmp/$1" 50
}

set_cpu1 0
start --separate=cpu
set_cpu1 1
run_as plugged 2
set_cpu1 0
run_as alone 1
set_cpu1 1
run_as replugged 2
opcontrol --shutdown
for cpu in 0 1; do opreport --session-dir="$SESSION" -l --format=csv cpu:$cpu >cpu$cpu.csv; done
