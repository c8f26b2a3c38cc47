#include "daemon/host/linux.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "daemon/host/opener.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"

#define FIRST_PID_NAMESPACE_INODE 0xeffffffcU /* PROC_PID_INIT_INO */

static uint64_t now_ns(void *context OP_UNUSED)
{
	return op_clock_ns(CLOCK_MONOTONIC);
}

static int open_file(void *context, const struct opd_file_request *file)
{
	return opd_door_open_file(context, file);
}

/* Looking for a name elsewhere may hang, and so is left to the opener. */
static bool tmp_is_local(void)
{
	static struct statfs tmp;

	return (tmp.f_type || !statfs("/tmp", &tmp)) && opd_is_local_system(&tmp);
}

static bool tmp_lacks_file(void *context OP_UNUSED, const char *path)
{
	struct statx status;

	return tmp_is_local() &&
	       statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC, 0, &status) &&
	       errno == ENOENT;
}

static int open_mapped(void *context, int32_t pid, const struct opd_mmap *mapping)
{
	char link[OPD_PROC_LINK_SIZE];

	opd_linux_mapping_link(pid, mapping, link);
	return open_file(context,
			 &(struct opd_file_request){ link, -1, .device = mapping->device });
}

static bool stat_file(void *context OP_UNUSED, int fd, struct stat *ret,
		      uint64_t *ret_birth_wall_ns)
{
	struct statx more;

	if (ret_birth_wall_ns)
		*ret_birth_wall_ns = statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &more) ||
						     !(more.stx_mask & STATX_BTIME) ?
					     0 :
					     (uint64_t)more.stx_btime.tv_sec * OP_SECOND +
						     more.stx_btime.tv_nsec;
	return !fstat(fd, ret);
}

static void list_family(void *context OP_UNUSED, int32_t pid, struct op_u32_vec *ret)
{
	op_proc_list_family(pid, ret);
}

static char *process_name(void *context OP_UNUSED, int32_t pid)
{
	return op_proc_read(pid, "comm");
}

static char *working_folder(void *context, int32_t pid)
{
	struct opd_reply reply;

	opd_door_ask(context, &(struct opd_request){ OPD_FIND_FOLDER, pid }, -1, 0, &reply);
	return reply.error || *reply.text != '/' ? NULL : op_strdup(reply.text);
}

static char *cgroup_path(void *context, uint64_t id)
{
	struct opd_request request = { OPD_FIND_CGROUP, .number = id };
	struct opd_reply reply;

	opd_door_ask(context, &request, -1, 0, &reply);
	return reply.error ? NULL : op_strdup(reply.text);
}

static int open_kallsyms(void *context, const char *path)
{
	return opd_door_open_proc(context, "%s", path);
}

static bool may_read(void *context, int fd)
{
	return opd_door_may_read(context, fd);
}

static int open_memory(void *context, int32_t pid)
{
	return opd_door_open_proc(context, "/proc/%d/mem", pid);
}

static bool plan_capture(void *context, int32_t pid, const struct opd_capture_plan *plan,
			 const struct opd_mmap *text, uint64_t load_bias)
{
	struct opd_request request = { OPD_PLAN_CAPTURE, pid,
				       .capture = { *plan, text->inode, text->start, load_bias } };
	struct opd_reply reply;

	opd_door_ask(context, &request, -1, 0, &reply);
	return !reply.error;
}

const struct opd_host opd_linux_host = {
	.machine = OPD_NATIVE_MACHINE,
	.kallsyms_path = "/proc/kallsyms",
	.is_live = true,
	.has_processes = true,
	.kernel_has_top_bit = sizeof(void *) == 8,
	.wall_offset_ns = opd_linux_wall_offset_ns,
	.now_ns = now_ns,
	.list_processes = opd_linux_list_processes,
	.snapshot = opd_linux_snapshot,
	.describe_process = opd_linux_describe_process,
	.open_mapped = open_mapped,
	.open_image = opd_linux_open_image,
	.check_mapping = opd_linux_check_mapping,
	.may_hold = opd_linux_may_hold,
	.open_vdso = opd_linux_open_vdso,
	.open_root = opd_linux_open_root,
	.working_folder = working_folder,
	.open_file = open_file,
	.tmp_lacks_file = tmp_lacks_file,
	.stat_file = stat_file,
	.may_read = may_read,
	.read_memory = opd_linux_read_memory,
	.open_memory = open_memory,
	.plan_capture = plan_capture,
	.cgroup_path = cgroup_path,
	.is_outside_cgroup = opd_linux_is_outside_cgroup,
	.list_family = list_family,
	.process_name = process_name,
	.cpu_time = opd_linux_cpu_time,
	.children_time_ns = opd_linux_children_time_ns,
	.list_unused_times = opd_linux_list_unused_times,
	.open_kallsyms = open_kallsyms,
	.describe_kernel = opd_linux_describe_kernel,
	.list_modules = opd_linux_list_modules,
	.module_stamp = opd_linux_module_stamp,
	.list_generated_code = opd_linux_list_generated_code,
	.list_kernel_functions = opd_linux_list_kernel_functions,
	.list_idle_routines = opd_linux_list_idle_routines,
};

/* NSpid has our pid in each namespace from that of /proc inward. */
static bool proc_is_of_outer_namespace(void)
{
	OP_AUTO_BUF status = { 0 };

	op_error_destroy(op_file_read(AT_FDCWD, "/proc/self/status", 1 << 20, &status));

	const char *pids = strstr(op_buf_text(&status), "\nNSpid:\t");

	if (!pids)
		return false;
	pids += strlen("\nNSpid:\t");
	return pids[strspn(pids, "0123456789")] == '\t';
}

struct opd_host opd_linux_host_from_here(struct opd_door *door)
{
	struct opd_host host = opd_linux_host;
	struct stat status;

	host.context = door;
	host.v1_cgroup = opd_linux_has_v1_cgroups() ? opd_linux_v1_cgroup : NULL;
	host.hides_processes =
		!stat("/proc/self/ns/pid", &status) && status.st_ino != FIRST_PID_NAMESPACE_INODE;
	if (!host.hides_processes || !proc_is_of_outer_namespace())
		return host;
	/* Our pids name other processes there. Images are checked, so they may still be sought. */
	host.is_live = host.has_processes = false;
	host.list_processes = NULL;
	host.snapshot = NULL;
	host.v1_cgroup = NULL;
	host.check_mapping = NULL;
	host.may_hold = NULL;
	host.open_root = NULL;
	host.working_folder = NULL;
	host.read_memory = NULL;
	host.open_memory = NULL;
	return host;
}

bool opd_linux_clock_is_shifted(void)
{
	OP_AUTO_BUF text = { 0 };

	op_error_destroy(op_file_read(AT_FDCWD, "/proc/self/timens_offsets", 4096, &text));

	/* The first line is "monotonic SECONDS NANOSECONDS". */
	const char *line = op_buf_text(&text);

	return strcspn(line, "123456789") < strcspn(line, "\n") && !strncmp(line, "monotonic", 9);
}
