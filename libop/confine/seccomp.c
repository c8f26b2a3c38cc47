#include "libop/confine/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "libop/base/procmap.h"
#include "libop/base/text.h"

/* A name that this architecture lacks is passed over. */
static const char always[] =
	/* Descriptors that it has. Without socket(), it can talk only to the peers that it has. */
	"read write readv writev pread64 pwrite64 lseek _llseek close dup dup2 dup3 fcntl fcntl64 "
	"ftruncate ftruncate64 fallocate fsync fdatasync flock sendfile sendfile64 copy_file_range "
	"fadvise64 fadvise64_64 sendmsg recvmsg sendto recvfrom accept4 getsockopt shutdown "
	"pipe2 eventfd2 memfd_create signalfd4 timerfd_create timerfd_settime timerfd_settime64 "
	/* Looking at files. */
	"stat stat64 lstat lstat64 fstat fstat64 newfstatat fstatat64 statx statfs statfs64 "
	"fstatfs fstatfs64 getdents64 readlink readlinkat access faccessat faccessat2 getxattr "
	"lgetxattr fgetxattr getcwd umask "
	/* Memory, threads, signals and waiting. */
	"brk mmap mmap2 munmap mremap mprotect madvise futex futex_time64 set_robust_list rseq "
	"sched_yield sched_getaffinity exit exit_group rt_sigaction rt_sigprocmask rt_sigreturn "
	"sigreturn rt_sigpending rt_sigtimedwait sigaltstack restart_syscall poll ppoll "
	"ppoll_time64 select _newselect pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait "
	"nanosleep clock_nanosleep clock_nanosleep_time64 wait4 "
	/* Asking about itself. */
	"getpid gettid getppid getpgrp getpgid getuid geteuid getgid getegid getgroups getuid32 "
	"geteuid32 getgid32 getegid32 getgroups32 getrusage getpriority getrlimit ugetrlimit uname "
	"sysinfo getrandom time gettimeofday clock_gettime clock_gettime64 clock_getres";

/* Landlock bounds these. It would not bound chmod or chown. */
static const char in_folders[] = "open openat openat2 mkdir mkdirat rename renameat renameat2 link "
				 "linkat unlink unlinkat rmdir syncfs";

static const char on_network[] = "socket socketpair connect bind getsockname getpeername "
				 "setsockopt sendmmsg recvmmsg";

/* Not TIOCSTI, which would type into the terminal's shell. */
static const unsigned long requests[] = {
	OP_PROCMAP_QUERY,
	TCGETS,
	TCSETS,
	TCSETSW,
	TCSETSF,
	TCFLSH,
	TCSBRK,
	TIOCGWINSZ,
	TIOCGPGRP,
	FIONREAD,
	FIONBIO,
	FS_IOC_GETVERSION,
	PERF_EVENT_IOC_ENABLE,
	PERF_EVENT_IOC_DISABLE,
	PERF_EVENT_IOC_ID,
	PERF_EVENT_IOC_SET_OUTPUT,
};

struct filter {
	scmp_filter_ctx context;
	int failure; /* the first, as a negative errno value */
};

/* `condition` may be NULL. */
static void add(struct filter *filter, uint32_t action, const char *name,
		const struct scmp_arg_cmp *condition)
{
	int number = seccomp_syscall_resolve_name(name);

	if (number >= 0 && !filter->failure)
		filter->failure = seccomp_rule_add_array(filter->context, action, number,
							 condition ? 1 : 0, condition);
}

static void allow_all(struct filter *filter, const char *list)
{
	OP_AUTO_STRINGS names = { 0 };

	op_split(list, ' ', &names);
	op_for_each (name, &names)
		add(filter, SCMP_ACT_ALLOW, *name, NULL);
}

/* Allows the call if those bits of an argument, which is an int, have that value. */
static void allow_if(struct filter *filter, const char *name, unsigned argument, uint32_t bits,
		     uint32_t value)
{
	add(filter, SCMP_ACT_ALLOW, name,
	    &(struct scmp_arg_cmp){ argument, SCMP_CMP_MASKED_EQ, bits, value });
}

static void add_rules(struct filter *filter, const struct op_confinement *confinement,
		      bool has_landlock)
{
	allow_all(filter, always);
	/* A filter cannot see clone3's flags. The C library then makes its threads with clone. */
	add(filter, SCMP_ACT_ERRNO(ENOSYS), "clone3", NULL);
	allow_if(filter, "clone", 0, CLONE_THREAD, CLONE_THREAD);
	allow_if(filter, "kill", 0, UINT32_MAX, (uint32_t)getpid());
	allow_if(filter, "tgkill", 0, UINT32_MAX, (uint32_t)getpid());
	allow_if(filter, "prlimit64", 0, UINT32_MAX, 0);
	allow_if(filter, "setpriority", 1, UINT32_MAX, 0);
	allow_if(filter, "sched_setaffinity", 0, UINT32_MAX, 0);
	allow_if(filter, "sched_setattr", 0, UINT32_MAX, 0);
	allow_if(filter, "prctl", 0, UINT32_MAX, PR_SET_NAME);
	for (size_t i = 0; i < OP_ARRAY_SIZE(requests); i++)
		allow_if(filter, "ioctl", 1, UINT32_MAX, (uint32_t)requests[i]);
	if (confinement->uses_network)
		allow_all(filter, on_network);
	if (confinement->shares_files && geteuid() != 0)
		allow_all(filter, "fchmod fchown fchown32");
	if (confinement->folder_count) {
		allow_all(filter, in_folders);
		/* An archive's copies, and debuginfod's, bear their originals' times. */
		if (confinement->reach == OP_READS_EVERYTHING)
			allow_all(filter, "utimensat utimensat_time64");
		return;
	}
	allow_if(filter, "open", 1, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY);
	allow_if(filter, "openat", 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY);
	/* Nor can it see openat2's flags. */
	add(filter, has_landlock ? SCMP_ACT_ALLOW : SCMP_ACT_ERRNO(ENOSYS), "openat2", NULL);
}

struct op_error *op_seccomp_restrict(const struct op_confinement *confinement, bool has_landlock)
{
	if (prctl(PR_GET_SECCOMP, 0UL, 0UL, 0UL, 0UL) < 0)
		return op_error_new(ENOSYS,
				    "this kernel has no seccomp, so system calls are not filtered");
	struct filter filter = { seccomp_init(SCMP_ACT_ERRNO(EPERM)) };

	if (!filter.context)
		op_out_of_memory();
	/* Otherwise the kernel may slow the process down, to guard it against Spectre. */
	seccomp_attr_set(filter.context, SCMP_FLTATR_CTL_SSB, 1);
	add_rules(&filter, confinement, has_landlock);
	if (!filter.failure)
		filter.failure = seccomp_load(filter.context);
	seccomp_release(filter.context);
	errno = -filter.failure;
	return errno ? op_error_errno("cannot filter this process's system calls") : NULL;
}
