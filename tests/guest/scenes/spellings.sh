# The cycle counter by raw code, by sysfs terms and by libpfm4's name, with modes.
# shellcheck shell=dash
# program: three_to_one three_to_one.c
pmu=$(basename /sys/bus/event_source/devices/armv8*)
# The third must not keep step with the tick or the others, whose interrupts would hide its samples.
start --event=r11:1000000 --event="$pmu/event=0x11,name=by_terms/:2000000" \
	--event=arm_ac57::CPU_CYCLES:1370003:0:0:1 --event=cycles:1000000:0:1:0
three_to_one 30
report
