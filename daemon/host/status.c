/* The clocks, and what /proc tells of a process's user, root, age and CPU time. */
#include <ctype.h>

#include "daemon/host/linux.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/base/text.h"

/* In /proc/PID/stat. */
enum { CHILDREN_USER_PLACE = 14, CHILDREN_SYSTEM_PLACE = 15, START_TIME_PLACE = 20 };

#define MAX_STAT_SIZE (16 << 20)

/* A CPU's line has user, nice, system, idle, iowait, irq, softirq and steal. */
enum { COLUMN_IDLE = 3, COLUMN_STEAL = 7 };

int64_t opd_linux_wall_offset_ns(void *context OP_UNUSED)
{
	for (;;) {
		uint64_t before_ns = op_clock_ns(CLOCK_MONOTONIC),
			 wall_ns = op_clock_ns(CLOCK_REALTIME);

		/* Or the thread was put aside between the two clocks. */
		if (op_clock_ns(CLOCK_MONOTONIC) - before_ns < 20 * OP_MILLISECOND)
			return (int64_t)(wall_ns - before_ns);
	}
}

int opd_linux_open_root(void *context, int32_t pid)
{
	return opd_door_open_proc(context, "/proc/%d/root", pid ?: getpid());
}

/* 0 if it cannot be read. */
static uint64_t start_wall_ns(int32_t pid, int64_t wall_offset_ns)
{
	OP_AUTO_FREE char *status = op_proc_read(pid, "stat");
	uint64_t ticks; /* of a clock that runs during a suspend */

	if (!op_proc_stat_number(status, START_TIME_PLACE, &ticks))
		return 0;

	uint64_t suspended_ns = op_clock_ns(CLOCK_BOOTTIME) - op_clock_ns(CLOCK_MONOTONIC);

	return ticks * (OP_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)) - suspended_ns +
	       (uint64_t)wall_offset_ns;
}

/* Whether an absolute path leads to the same file from that root as from ours. */
static bool is_shared(int root_fd, const char *path)
{
	struct stat ours, theirs;

	return lstat(path, &ours) == 0 &&
	       !fstatat(root_fd, path + 1, &theirs, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) &&
	       op_is_same_file(&ours, &theirs);
}

bool opd_linux_describe_process(void *context, int32_t pid, int32_t tid,
				struct opd_process_info *ret)
{
	OP_AUTO_FREE char *status = op_proc_read(tid, "status");
	uint64_t uid, inner_pid = 0, parent_pid = 0;

	if (!status || !op_proc_number(status, "Uid", OP_PROC_LAST, 10, &uid))
		return false;
	/* A zombie has no memory to tell of. */
	*ret = (struct opd_process_info){ (uid_t)uid, .is_alive = strstr(status, "\nVmSize:") };
	if (!ret->is_alive)
		return true;
	op_proc_number(status, "NStgid", OP_PROC_LAST, 10, &inner_pid);
	ret->inner_pid = (int32_t)inner_pid;
	op_proc_number(status, "PPid", OP_PROC_LAST, 10, &parent_pid);
	ret->parent_pid = (int32_t)parent_pid;

	OP_AUTO_CLOSE int root_fd = opd_linux_open_root(context, tid);

	ret->shares_our_tmp = is_shared(root_fd, "/tmp");
	ret->has_other_root = root_fd >= 0 && !is_shared(root_fd, "/");
	ret->began_wall_ns = start_wall_ns(pid, opd_linux_wall_offset_ns(context));
	return true;
}

/* Anyone may read any process's clock. */
bool opd_linux_cpu_time(void *context OP_UNUSED, int32_t pid, uint64_t *ret_ns)
{
	clockid_t clock;
	struct timespec time;

	if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time))
		return false;
	*ret_ns = op_timespec_ns(time);
	return true;
}

uint64_t opd_linux_children_time_ns(void *context OP_UNUSED, int32_t pid)
{
	OP_AUTO_FREE char *stat = op_proc_read(pid, "stat");
	uint64_t user = 0, system = 0;

	op_proc_stat_number(stat, CHILDREN_USER_PLACE, &user);
	op_proc_stat_number(stat, CHILDREN_SYSTEM_PLACE, &system);
	return (user + system) * (OP_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

void opd_linux_list_unused_times(void *context OP_UNUSED, bool with_idle, struct op_u64_vec *ret_ns)
{
	int first = with_idle ? COLUMN_IDLE : COLUMN_STEAL;
	OP_AUTO_BUF file = { 0 };
	OP_AUTO(op_error) *error = op_file_read(AT_FDCWD, "/proc/stat", MAX_STAT_SIZE, &file);
	char *text = op_buf_text(&file), *line;

	while (!error && (line = op_next_line(&text)) && op_starts_with(line, "cpu")) {
		if (!isdigit((unsigned char)line[3]))
			continue;

		uint64_t cpu = strtoull(line + 3, &line, 10), ticks = 0;

		for (int column = 0; column <= COLUMN_STEAL; column++) {
			uint64_t value = strtoull(line, &line, 10);

			ticks += column >= first ? value : 0;
		}
		while (ret_ns->count <= cpu)
			op_vec_push(ret_ns, 0);
		ret_ns->items[cpu] = ticks * OPD_UNUSED_TIME_GRAIN_NS;
	}
}
