/* Processes as /proc shows them. */
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "daemon/host/linux.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/base/text.h"

enum {
	MAPS_CHUNK_SIZE = 32 * 1024, /* several times the longest line */
	MAX_SEGMENT_GAP = 2 << 20,
	/* Places in stat. */
	PARENT_PLACE = 2,
	FLAGS_PLACE = 7,
	START_TIME_PLACE = 20,
	NO_EXEC_FLAG = 0x40, /* PF_FORKNOEXEC */
	KERNEL_THREAD_FLAG = 0x00200000, /* PF_KTHREAD */
};

static void list_numbers(int dir_fd, const char *path, struct op_u32_vec *ret)
{
	OP_AUTO_STRINGS names = { 0 };
	uint64_t number;

	op_error_destroy(op_list_dir(dir_fd, path, &names));
	op_for_each (name, &names)
		if (op_parse_u64(*name, &number) && number <= INT32_MAX)
			op_vec_push(ret, (uint32_t)number);
}

void opd_linux_list_processes(void *context OP_UNUSED, struct op_u32_vec *ret)
{
	list_numbers(AT_FDCWD, "/proc", ret);
}

/* Reads a number and steps over the one character after it. */
static uint64_t take_number(char **text, int base)
{
	uint64_t number = strtoull(*text, text, base);

	*text += **text != '\0';
	return number;
}

/* The kernel writes a newline in a path as \012. */
static void unescape(char *path)
{
	for (char *at = path; (at = strstr(at, "\\012")); at++) {
		*at = '\n';
		memmove(at + 1, at + 4, strlen(at + 4) + 1);
	}
}

static bool parse_line(char *line, struct opd_mmap *ret)
{
	ret->start = take_number(&line, 16);
	ret->end = take_number(&line, 16);
	if (strnlen(line, 5) < 5 || ret->start >= ret->end)
		return false;
	ret->executable = line[2] == 'x';
	ret->shared = line[3] == 's';
	line += 5;
	ret->file_offset = take_number(&line, 16);

	unsigned major = (unsigned)take_number(&line, 16), minor = (unsigned)take_number(&line, 16);

	ret->device = makedev(major, minor);
	ret->inode = take_number(&line, 10);
	line += strspn(line, " ");
	unescape(line);
	ret->path = line;
	return true;
}

/* Anonymous code straight after a part of a file may be the next part, moved there. */
static void add_likely_origin(struct opd_snapshot *snapshot, const struct opd_mmap *mapping,
			      struct opd_mmap before)
{
	bool is_anonymous = !*mapping->path || op_starts_with(mapping->path, "/anon_hugepage") ||
			    op_starts_with(mapping->path, "[anon:");

	if (!is_anonymous || !before.inode || mapping->start - before.end > MAX_SEGMENT_GAP)
		return;
	before.file_offset += mapping->start - before.start;
	before.start = mapping->start;
	before.end = mapping->end;
	before.executable = true;
	opd_snapshot_add(snapshot, before);
}

void opd_parse_maps(char *text, struct opd_snapshot *ret)
{
	struct opd_mmap before = { 0 };

	for (char *line; (line = strsep(&text, "\n"));) {
		struct opd_mmap mapping = { 0 };

		if (!parse_line(line, &mapping))
			continue;
		if (mapping.executable) {
			add_likely_origin(ret, &mapping, before);
			opd_snapshot_add(ret, mapping);
		}
		before = mapping;
	}
}

/* In pieces, since the text can run to many megabytes, little of which is about code. */
static void read_maps(struct opd_door *door, int32_t pid, uint32_t tid, struct opd_snapshot *ret)
{
	OP_AUTO_CLOSE int fd = opd_door_open_proc(door, "/proc/%d/task/%u/maps", pid, tid);
	OP_AUTO_FREE char *chunk = op_malloc(MAPS_CHUNK_SIZE);
	size_t held = 0;
	ssize_t got;

	while (fd >= 0 && (got = read(fd, chunk + held, MAPS_CHUNK_SIZE - held)) > 0) {
		char *end = chunk + held + got, *last = memrchr(chunk, '\n', (size_t)(end - chunk));

		held = (size_t)(end - chunk);
		if (!last)
			continue;
		*last++ = '\0';
		opd_parse_maps(chunk, ret);
		held = (size_t)(end - last);
		memmove(chunk, last, held);
	}
}

/* Most of a machine's processes are such, and `stat` has all that there is to know of them. */
static bool read_kernel_thread(int32_t pid, const char *status, struct opd_snapshot *ret)
{
	struct opd_thread_info thread = { .tid = pid };
	uint64_t flags;

	if (!op_proc_stat_number(status, FLAGS_PLACE, &flags) || !(flags & KERNEL_THREAD_FLAG))
		return false;

	const char *name = status + strcspn(status, "(") + 1;

	snprintf(thread.comm, sizeof(thread.comm), "%.*s", (int)(strrchr(status, ')') - name),
		 name);
	op_vec_push(&ret->threads, thread);
	return true;
}

static bool read_program(struct opd_door *door, int32_t pid, int32_t tid, char ret[PATH_MAX])
{
	char link[OPD_PROC_LINK_SIZE];

	snprintf(link, sizeof(link), "/proc/%d/task/%d/exe", pid, tid);
	return opd_door_read_link(door, link, ret);
}

/* It comes after the maps are read, so that an exec meanwhile is noticed. */
static void read_descent(struct opd_door *door, int process_fd, struct opd_snapshot *ret)
{
	OP_AUTO_FREE char *status = op_file_read_value(process_fd, "stat");
	uint64_t flags, parent_pid, ticks; /* of a clock that runs during a suspend */
	char parents[PATH_MAX];

	if (!op_proc_stat_number(status, FLAGS_PLACE, &flags) || !(flags & NO_EXEC_FLAG) ||
	    !op_proc_stat_number(status, PARENT_PLACE, &parent_pid) ||
	    !op_proc_stat_number(status, START_TIME_PLACE, &ticks))
		return;
	/* An orphan's parent is not the one that forked it. */
	if (!read_program(door, (int32_t)parent_pid, (int32_t)parent_pid, parents) ||
	    strcmp(parents, ret->program) != 0)
		return;

	uint64_t suspended_ns = op_clock_ns(CLOCK_BOOTTIME) - op_clock_ns(CLOCK_MONOTONIC);
	uint64_t boot_ns = (ticks + 1) * (OP_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));

	ret->forked_from_pid = (int32_t)parent_pid;
	ret->forked_ns = boot_ns - suspended_ns;
}

/* A main thread that has exited is still listed, but shows nothing. It is left out. */
static void read_thread(struct opd_door *door, int32_t pid, int process_fd, uint32_t tid,
			struct opd_snapshot *ret)
{
	struct opd_thread_info thread = { .tid = (int32_t)tid };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "task/%u/comm", tid);

	OP_AUTO_FREE char *comm = op_file_read_value(process_fd, path);

	if (!comm)
		return;
	snprintf(thread.comm, sizeof(thread.comm), "%s", comm);

	bool shows_program = !ret->program && read_program(door, pid, thread.tid, path);

	if (!ret->program && !shows_program && (errno == ENOENT || errno == ESRCH))
		return;
	op_vec_push(&ret->threads, thread);
	if (!shows_program)
		return;
	read_maps(door, pid, tid, ret);
	if (ret->has_mappings)
		ret->program = op_intern(&ret->strings, path);
}

/* A process that ends while its maps are read cuts them short, with no error. */
static bool still_has_memory(struct opd_door *door, int32_t pid,
			     const struct opd_snapshot *snapshot)
{
	char program[PATH_MAX];

	op_for_each (thread, &snapshot->threads)
		if (read_program(door, pid, thread->tid, program))
			return true;
	return false;
}

bool opd_linux_snapshot(void *context, int32_t pid, struct opd_snapshot *ret)
{
	OP_AUTO_FREE char *path = op_asprintf("/proc/%d", pid);
	OP_AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	OP_AUTO_FREE struct op_u32_vec tids = { 0 };
	OP_AUTO_FREE char *status = fd < 0 ? NULL : op_file_read_value(fd, "stat");

	if (!status)
		return false;
	if (read_kernel_thread(pid, status, ret))
		return true;
	list_numbers(fd, "task", &tids);
	op_for_each (tid, &tids)
		read_thread(context, pid, fd, *tid, ret);
	if (!ret->program)
		return false;
	read_descent(context, fd, ret);
	return still_has_memory(context, pid, ret);
}
