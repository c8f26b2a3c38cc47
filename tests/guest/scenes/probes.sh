# kprobes, which the host may lack, and probes in files on a kernel that takes one at a time.
# shellcheck shell=dash
# program: traced traced.c
# program: libplugin.so traced_plugin.c -shared -fPIC -idirafter /usr/include/x86_64-linux-gnu -idirafter /usr/include/aarch64-linux-gnu
# program: waiter waiter.c
# program: tail_to_library tail_to_library.c -O2
trace() {
	optrace --format=json -o "$@"
}

trace entry.json --stack 'kernel:do_sys_openat2 path=arg2:string' -- traced open
trace return.json --stack 'do_sys_openat2%return retval:s32' --if 'retval == -2' -- traced open
trace module.json --count 'kernel:v9fs_vfs_lookup' -- sh -c '! cat /results/absent'
trace family.json 'step n' -- traced family
trace values.json --stack 'inspect turn shape->name untouched.text' 'inspect:6 doubled' \
	'inspect%return' 'relay%return' -- traced values
trace plugin.json 'usdt:*' -- traced load /programs/libplugin.so
trace vfork.json --count 'libc:execve' -- /programs/traced family
trace waiter.json --count wait_beside_children -- waiter
trace latency.json --latency step kernel:do_sys_openat2 -- traced steps 3
trace tails.json --latency nap -- tail_to_library
trace slow.json --slower-than=1ns relay -- traced values
as_nobody "optrace --format=json 'step n' -- traced family" >breakpoints.json

optrace --format=json -o everywhere.json --system-wide '/programs/traced:step n' \
	'do_sys_openat2 path=arg2:string' tracepoint:sched:sched_process_exec 2>everywhere.err &
until grep -q Tracing everywhere.err; do sleep 0.1; done
traced steps 2
traced open
kill $!
wait $!

optrace -o killed.txt --system-wide do_sys_openat2 2>killed.err &
until grep -q Tracing killed.err; do sleep 0.1; done
mount -t debugfs none /sys/kernel/debug
cp /sys/kernel/debug/kprobes/list armed.txt
kill -9 $!
wait $! || true
while grep -q do_sys_openat2 /sys/kernel/debug/kprobes/list; do sleep 0.1; done
cat /sys/kernel/tracing/kprobe_events /sys/kernel/tracing/uprobe_events >left.txt
umount /sys/kernel/debug
