# Ten events for seven counters.
# shellcheck shell=dash
# program: three_to_one three_to_one.c
pmu=$(basename /sys/bus/event_source/devices/armv8*)
for i in 0 1 2 3 4 5 6 7 8 9; do
	set -- "$@" "--event=$pmu/event=0x11,name=turn$i/:$((2000000 + i * 1009))"
done
start "$@"
three_to_one 25
report
