# For tests of the tools that read sessions: sessions made from text (see tools/mksession.c).
# shellcheck shell=bash

export TZ=UTC

# make_session [NAME] <ROWS
make_session() {
	mksession "$SESSION" "$@"
}

report() {
	opreport --session-dir="$SESSION" "$@"
}

# expect ARGUMENT... <TEXT: the report is exactly this, after its lines on the CPU and the events.
expect() {
	cat >expected.txt
	report "$@" >actual.txt || return
	sed '/^CPU: /d; /^Counted /d' actual.txt | diff -u expected.txt -
}

# refused PART ARGUMENT...: opreport fails with one line that holds PART, and prints no report.
refused() {
	local status=0
	report "${@:2}" >refused.out 2>refused.err || status=$?
	cat refused.err
	[ "$status" = 1 ] && [ ! -s refused.out ] && grep '^opreport error: ' refused.err | grep -qF -- "$1"
}

# total ARGUMENT...: the samples in the report.
total() {
	report --format=csv "$@" | samples
}

# Two applications, with a library, the kernel, anonymous code, recursion and a cut stack.
demo_rows() {
	cat <<-'EOF'
		app /src/demo/app cgroup=/system.slice/app.service
		300 main left hot+4
		100 main right hot+12
		50 main rec rec rec hot+4
		150 main left /lib/libw.so!lib_spin
		60 main /lib/libw.so!lib_read kernel!read_zero
		40 ... anon@77!?
		app /src/demo/tool cgroup=/user.slice/session-1.scope comm=worker
		200 main parse
		100 main /lib/libw.so!lib_read kernel!read_zero
	EOF
}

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
