#include "libop/event/open.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "libop/base/file.h"

#define UNKNOWN_PARANOIA (-100)
/* The kernel itself goes no higher. Debian's and Ubuntu's then shut out all but CAP_SYS_ADMIN. */
#define HIGHEST_UPSTREAM_PARANOIA 2

int op_perf_open(const struct perf_event_attr *attr, struct op_perf_scope scope)
{
	/* A copy, since the kernel writes to an attribute whose size it dislikes. */
	struct perf_event_attr sized = *attr;
	unsigned long flags = PERF_FLAG_FD_CLOEXEC | (scope.cgroup ? PERF_FLAG_PID_CGROUP : 0);

	sized.size = sizeof(sized);
	return (int)syscall(SYS_perf_event_open, &sized, scope.pid, scope.cpu, -1, flags);
}

long op_perf_setting(const char *name, long fallback)
{
	OP_AUTO_FREE char *path = op_asprintf("/proc/sys/kernel/perf_event_%s", name);
	OP_AUTO_FREE char *text = op_file_read_value(AT_FDCWD, path);

	return text ? strtol(text, NULL, 10) : fallback;
}

void op_perf_allow_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

struct op_error *op_perf_permission_error(int code, const char *name,
					  const struct perf_event_attr *attr,
					  struct op_perf_scope scope, long paranoid)
{
	const char *capability =
		paranoid > HIGHEST_UPSTREAM_PARANOIA ? "CAP_SYS_ADMIN" : "CAP_PERFMON";
	bool wide = scope.cgroup || scope.pid == -1;
	long needed = wide ? 0 : attr->exclude_kernel ? 2 : 1;
	const char *where = scope.cgroup ? " in a cgroup" :
			    wide	 ? " on the whole machine" :
			    needed == 1	 ? " in the kernel" :
					   "";

	if (!wide && scope.pid > 0 && kill(scope.pid, 0) < 0 && errno == EPERM)
		return op_error_new(code,
				    "no permission to watch process %d, which is another user's; "
				    "run as that user or as root",
				    scope.pid);
	if (paranoid > needed && geteuid() != 0)
		return op_error_new(code,
				    "no permission to count %s%s while perf_event_paranoid is %ld; "
				    "run as root or with %s, or "
				    "`sysctl kernel.perf_event_paranoid=%ld`",
				    name, where, paranoid, capability, needed);
	return op_error_new(code,
			    "no permission to count %s%s; run with %s, and in a container let its "
			    "seccomp profile allow perf_event_open",
			    name, where, capability);
}

static struct op_error *unsupported_error(int code, const char *name,
					  const struct perf_event_attr *attr)
{
	long max_rate = op_perf_setting("max_sample_rate", 0);

	if (code == EINVAL && attr->freq && max_rate > 0 && attr->sample_freq > (uint64_t)max_rate)
		return op_error_new(code,
				    "cannot sample %s at %" PRIu64 " Hz, as the kernel allows %ld; "
				    "ask for less, or raise kernel.perf_event_max_sample_rate",
				    name, (uint64_t)attr->sample_freq, max_rate);
	return op_error_new(code,
			    "this machine cannot %s %s; `ophelp` lists the events that it can",
			    attr->sample_period ? "sample" : "count", name);
}

struct op_error *op_perf_error(int code, const char *name, const struct perf_event_attr *attr,
			       struct op_perf_scope scope)
{
	switch (code) {
	case EACCES:
	case EPERM:
		return op_perf_permission_error(code, name, attr, scope,
						op_perf_setting("paranoid", UNKNOWN_PARANOIA));
	case ENOENT:
	case EOPNOTSUPP:
	case EINVAL:
	case ENXIO:
		return unsupported_error(code, name, attr);
	case ENODEV:
		if (scope.cpu < 0)
			return unsupported_error(code, name, attr);
		return op_error_new(code, "cannot count %s on CPU %d, which is offline or lacks it",
				    name, scope.cpu);
	case ESRCH:
		return op_error_new(code, "there is no process %d", scope.pid);
	case EMFILE:
	case ENFILE:
		return op_error_new(code,
				    "out of file descriptors for %s, which takes one for each "
				    "thread and CPU; raise `ulimit -Hn`, or ask for fewer events",
				    name);
	case EBUSY:
		return op_error_new(code,
				    "cannot count %s, as another program holds the counters for "
				    "itself; stop it, or use cpu-clock",
				    name);
	case ENOSYS:
		return op_error_new(code, "this kernel or sandbox has no perf_event_open; "
					  "in a container, add CAP_PERFMON and let its seccomp "
					  "profile allow the call; otherwise use a kernel built "
					  "with CONFIG_PERF_EVENTS");
	default:
		errno = code;
		return op_error_errno("cannot open the event %s", name);
	}
}
