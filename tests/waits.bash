# Made sessions that have waits.
# shellcheck shell=bash

# 10 s of a server with two threads that work, and three that are parked.
server_rows() {
	local libc=/lib/libc.so.6 out='kernel!do_syscall_64 kernel!schedule kernel!__schedule'
	local latch="WaitLatch WaitEventSetWait $libc!epoll_wait $out"
	cat <<-EOF
		app /srv/db
		2000 main update parse
		event off-cpu mask=1
		1000x10000000 main update XactLockTableWait LockAcquire ProcSleep $latch
		100x10000000 main read_query WaitEventSetWait $libc!epoll_wait $out
		app /srv/db comm=parked idle=1
		3x10000000000 worker next_job $libc!pthread_cond_wait $libc!futex_wait $out
		app /srv/db
		event off-cpu mask=2
		500x10000000 main commit flush_log $libc!fdatasync $out
		event off-cpu mask=4
		200x10000000 main update parse kernel!irqentry_exit kernel!schedule kernel!__schedule
	EOF
}
