# CPU 1 is offline when the daemon starts, comes, goes and comes again.
# shellcheck shell=dash
# machine: smp
# program: three_to_one three_to_one.c
set_cpu1() {
	echo "$1" >/sys/devices/system/cpu/cpu1/online
}

# plug_cpu1 NTH_TIME: the daemon looks for new CPUs about once a second, and logs each.
plug_cpu1() {
	local tries=0
	set_cpu1 1
	until [ "$(grep -c 'CPU 1 came online' "$SESSION/samples/oprofiled.log")" -ge "$1" ]; do
		tries=$((tries + 1))
		[ $tries -le 300 ]
		sleep 0.1
	done
}

# run_as NAME CPU_MASK
run_as() {
	cp /programs/three_to_one "/tmp/$1"
	taskset "$2" "/tmp/$1" 50
}

set_cpu1 0
start --separate=cpu
plug_cpu1 1
run_as plugged 2
set_cpu1 0
run_as alone 1
plug_cpu1 2
run_as replugged 2
opcontrol --shutdown
for cpu in 0 1; do opreport --session-dir="$SESSION" -l --format=csv cpu:$cpu >cpu$cpu.csv; done
