# Waits on a kernel that has no sched_exit_tp, with a kprobe and without BPF.
# shellcheck shell=dash
# program: waiting waiting.c

operf --verbose --wall --session-dir=parts waiting parts >parts.clock 2>parts.log
operf --wall --session-dir=stuck waiting stuck 500 >stuck.clock
operf --wall --session-dir=vfork waiting vfork 300 >vfork.clock
chown nobody .
as_nobody "operf --wall --session-dir=user waiting parts" >user.clock
