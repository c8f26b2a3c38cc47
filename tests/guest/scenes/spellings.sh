# The cycle counter by raw code, by sysfs terms and by libpfm4's name, with modes.
# shellcheck shell=dash
# program: three_to_one three_to_one.c
pmu=$(basename /sys/bus/event_source/devices/armv8*)
start --event=r11:1000000 --event="$pmu/event=0x11,name=by_terms/:2000000" \
	--event=arm_ac57::CPU_CYCLES:4000000:0:0:1 --event=cycles:1000000:0:1:0
three_to_one 10
report
