#include "libprobe/arm/restart.h"

#include <elf.h>
#include <errno.h>
#include <linux/audit.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "libop/base/alloc.h"
#include "libop/base/clock.h"
#include "libop/base/proc.h"

enum { RED_ZONE_SIZE = 128, EPOLL_PWAIT2 = 441 };

#if defined(__x86_64__)
#define NATIVE_CALLS AUDIT_ARCH_X86_64
enum { RESTART_UNLESS_HANDLED = -514, CODE_SEGMENT_32 = 0x23, CLOSE_32 = 6 };

static bool move_registers(pid_t tid, struct user_regs_struct *registers, bool writes)
{
	return !ptrace(writes ? PTRACE_SETREGS : PTRACE_GETREGS, tid, NULL, registers);
}

static void set_argument(pid_t tid, unsigned index, uint64_t value)
{
	struct user_regs_struct all;
	typeof(all.rdi) *arguments[] = { &all.rdi, &all.rsi, &all.rdx, &all.r10, &all.r8 };

	if (!move_registers(tid, &all, false))
		return;
	*arguments[index] = value;
	move_registers(tid, &all, true);
}

/* close() has done its work even if it fails so. */
static bool was_interrupted(pid_t tid)
{
	struct user_regs_struct all;

	return move_registers(tid, &all, false) && (int)all.rax == -EINTR &&
	       (int)all.orig_rax >= 0 &&
	       all.orig_rax != (all.cs == CODE_SEGMENT_32 ? CLOSE_32 : SYS_close);
}

/* The kernel looks at the result after the stop, and rewinds the thread itself. */
static bool rewind_call(const struct pr_restart *restart)
{
	struct user_regs_struct all;

	if (!move_registers(restart->tid, &all, false))
		return false;
	all.rax = (unsigned long long)RESTART_UNLESS_HANDLED;
	return move_registers(restart->tid, &all, true);
}
#elif defined(__aarch64__)
#define NATIVE_CALLS AUDIT_ARCH_AARCH64

static bool move_registers(pid_t tid, struct user_regs_struct *registers, bool writes)
{
	struct iovec all = { registers, sizeof(*registers) };

	return !ptrace(writes ? PTRACE_SETREGSET : PTRACE_GETREGSET, tid, NT_PRSTATUS, &all) &&
	       all.iov_len == sizeof(*registers);
}

static void set_argument(pid_t tid, unsigned index, uint64_t value)
{
	struct user_regs_struct all;

	if (!move_registers(tid, &all, false))
		return;
	all.regs[index] = value;
	move_registers(tid, &all, true);
}

static bool was_interrupted(pid_t tid)
{
	struct user_regs_struct all;

	return move_registers(tid, &all, false) && (int64_t)all.regs[0] == -EINTR &&
	       all.regs[8] != SYS_close;
}

/* The result has replaced the first argument, so only a call that was seen can be made again. */
static bool rewind_call(const struct pr_restart *restart)
{
	struct user_regs_struct all;

	if (restart->state == PR_CALL_UNKNOWN || !move_registers(restart->tid, &all, false) ||
	    all.pc != restart->pc)
		return false;
	all.regs[0] = restart->first_argument;
	all.pc -= 4;
	return move_registers(restart->tid, &all, true);
}
#else
#define NATIVE_CALLS 0

/* No probe can be placed on other processors, so nothing is held there. */
#define set_argument(tid, index, value) ((void)(index), (void)(value))
#define was_interrupted(tid) false
#define rewind_call(restart) false
#endif

static uint64_t status_number(const char *status, const char *key, int base)
{
	uint64_t number = 0;

	op_proc_number(status ?: "", key, 0, base, &number);
	return number;
}

static uint64_t switches_in(const char *status)
{
	return status_number(status, "voluntary_ctxt_switches", 10);
}

void pr_restart_look(struct pr_restart *restart)
{
	if (pr_restart_needs_calls(restart))
		return;

	OP_AUTO_FREE char *status = op_proc_read(restart->tid, "status");

	if (!status || !strstr(status, "\nState:\tS")) {
		restart->state = PR_CALL_UNKNOWN;
		return;
	}
	if (restart->state == PR_CALL_ASLEEP && restart->switches == switches_in(status))
		return;

	/* The call's number, its six arguments, the stack pointer and the address. */
	OP_AUTO_FREE char *call = op_proc_read(restart->tid, "syscall");
	const char *first = call ? strchr(call, ' ') : NULL;

	restart->state = PR_CALL_ASLEEP;
	restart->switches = switches_in(status);
	restart->start_ns = op_clock_ns(CLOCK_MONOTONIC);
	restart->first_argument = first ? strtoull(first, NULL, 16) : 0;
	restart->pc = first ? strtoull(strrchr(call, ' '), NULL, 16) : 0;
}

static bool is_ignored(const char *status, int number)
{
	if (!number || status_number(status, "SigIgn", 16) >> (number - 1) & 1)
		return true;
	return !(status_number(status, "SigCgt", 16) >> (number - 1) & 1) &&
	       (number == SIGCHLD || number == SIGCONT || number == SIGURG || number == SIGWINCH);
}

void pr_restart_on_signal(struct pr_restart *restart, int number)
{
	bool is_rewound = restart->state == PR_CALL_REWOUND;

	if (!is_rewound && !was_interrupted(restart->tid)) {
		restart->state = PR_CALL_UNKNOWN;
		return;
	}

	OP_AUTO_FREE char *status = op_proc_read(restart->tid, "status");

	/* This stop is one more switch. After any other, it is no longer the call that was seen. */
	if (restart->state == PR_CALL_ASLEEP && switches_in(status) != restart->switches + 1)
		restart->state = PR_CALL_UNKNOWN;
	if (restart->state == PR_CALL_UNKNOWN)
		restart->start_ns = op_clock_ns(CLOCK_MONOTONIC);
	restart->state = is_ignored(status, number) && (is_rewound || rewind_call(restart)) ?
				 PR_CALL_REWOUND :
				 PR_CALL_UNKNOWN;
}

/* The calls that fail with EINTR and take a relative timeout, and which argument that is. */
static unsigned timeout_argument(uint64_t number, bool *ret_is_timespec)
{
	switch (number) {
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
		*ret_is_timespec = false;
		return 3;
#ifdef SYS_semtimedop
	case SYS_semtimedop:
#endif
	case EPOLL_PWAIT2:
		return 3;
	case SYS_rt_sigtimedwait:
		return 2;
	case SYS_io_getevents:
		return 4;
	default:
		return 0;
	}
}

/* The program's own may be constant, so the new one is put below its stack. Returns where. */
static uint64_t shorten_timespec(pid_t tid, uint64_t address, uint64_t stack_pointer,
				 uint64_t elapsed_ns)
{
	uint64_t room = (stack_pointer - RED_ZONE_SIZE - sizeof(struct timespec)) & ~UINT64_C(15);
	struct timespec time;
	struct iovec ours = { &time, sizeof(time) };
	struct iovec theirs = { (void *)(uintptr_t)address, sizeof(time) };

	if (process_vm_readv(tid, &ours, 1, &theirs, 1, 0) != sizeof(time) || time.tv_sec > INT_MAX)
		return address;

	uint64_t left_ns = (uint64_t)time.tv_sec * OP_SECOND + (uint64_t)time.tv_nsec;

	left_ns -= OP_MIN(left_ns, elapsed_ns);
	time = op_timespec_of(left_ns);
	theirs.iov_base = (void *)(uintptr_t)room;
	return process_vm_writev(tid, &ours, 1, &theirs, 1, 0) == sizeof(time) ? room : address;
}

static void shorten_timeout(struct pr_restart *restart, const struct __ptrace_syscall_info *call)
{
	uint64_t elapsed_ns = op_clock_ns(CLOCK_MONOTONIC) - restart->start_ns;
	bool is_timespec = true;
	unsigned index =
		call->arch == NATIVE_CALLS ? timeout_argument(call->entry.nr, &is_timespec) : 0;
	uint64_t value = call->entry.args[index];

	if (!index || (is_timespec ? !value : (int)value <= 0))
		return;
	restart->changed_argument = index;
	restart->original_value = value;
	if (is_timespec)
		value = shorten_timespec(restart->tid, value, call->stack_pointer, elapsed_ns);
	else
		value = (uint32_t)value -
			OP_MIN((uint64_t)(uint32_t)value, elapsed_ns / OP_MILLISECOND);
	set_argument(restart->tid, index, value);
}

void pr_restart_on_call(struct pr_restart *restart, const struct __ptrace_syscall_info *call)
{
	if (call->op == PTRACE_SYSCALL_INFO_ENTRY) {
		if (restart->state == PR_CALL_REWOUND)
			shorten_timeout(restart, call);
		else
			restart->start_ns = op_clock_ns(CLOCK_MONOTONIC);
		restart->state = PR_CALL_ENTERED;
		restart->first_argument = call->entry.args[0];
		restart->pc = call->instruction_pointer;
		return;
	}
	if (restart->changed_argument)
		set_argument(restart->tid, restart->changed_argument, restart->original_value);
	restart->changed_argument = 0;
	restart->state = restart->state == PR_CALL_ENTERED && call->exit.rval == -EINTR ?
				 PR_CALL_INTERRUPTED :
				 PR_CALL_UNKNOWN;
}
