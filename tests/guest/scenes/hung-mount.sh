# A program runs from a mount that has stopped answering, beside one that does not.
# shellcheck shell=dash
# program: three_to_one three_to_one.c
# program: slow_mount slow_mount.c
# modules: fuse
load_module fuse
mkdir /tmp/slow
slow_mount /tmp/slow /programs/three_to_one &
server=$!
until grep -q /tmp/slow /proc/mounts; do sleep 0.1; done

# Its code is in memory before the mount hangs, and the daemon first meets it afterwards.
/tmp/slow/stuck 100000 &
stuck=$!
sleep 0.3
kill -STOP $server $stuck
start --callgraph=16 --frequency=199
kill -CONT $stuck
three_to_one 8
timeout 60 opcontrol --dump
opreport --session-dir="$SESSION" --format=csv >hung.csv
kill -CONT $server
sleep 0.5
opcontrol --dump
sleep 1
kill -KILL $stuck
report
cp "$SESSION/samples/oprofiled.log" daemon.log
kill $server
umount -l /tmp/slow
