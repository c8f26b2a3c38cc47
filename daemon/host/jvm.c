#include "daemon/host/jvm.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

#include "libop/base/cursor.h"
#include "libop/base/proc.h"
#include "libop/base/text.h"

enum { MAX_MAPS_SIZE = 64 << 20, MAX_COUNTERS_SIZE = 2 << 20, FIRST_ENTRY_FIELD = 24 };

void opd_jvm_deinit(struct opd_jvm *jvm)
{
	op_cleanup_close(&jvm->root_fd);
	free(op_steal(jvm->counters_path));
}

/* False if libjvm is not among them. */
static bool read_mappings(struct opd_jvm *jvm, char *maps)
{
	OP_AUTO_FREE char *dump = op_asprintf("/jit-%" PRId32 ".dump", jvm->inner_pid);
	OP_AUTO_FREE char *counters = op_asprintf("/%" PRId32, jvm->inner_pid);
	bool has_libjvm = false;

	for (const char *line; (line = op_next_line(&maps));) {
		const char *path = strchrnul(line, '/'), *folder = strstr(path, "/hsperfdata_");

		has_libjvm |= strstr(path, "/libjvm.so") != NULL;
		jvm->has_jitdump |= strstr(path, dump) != NULL;
		/* They are in its /tmp, but the path shown may begin outside its chroot. */
		if (!jvm->counters_path && folder && op_ends_with(folder, counters))
			jvm->counters_path = op_asprintf("/tmp%s", folder);
	}
	return has_libjvm;
}

struct op_error *opd_jvm_read_status(struct opd_jvm *jvm)
{
	OP_AUTO_FREE char *status = op_proc_read(jvm->pid, "status");
	uint64_t inner_pid = 0, uid = 0, gid = 0, caught = 0;

	if (!status || !strstr(status, "\nVmSize:"))
		return op_error_new(ESRCH, "it has ended");
	op_proc_number(status, "NStgid", OP_PROC_LAST, 10, &inner_pid);
	op_proc_number(status, "Uid", 1, 10, &uid);
	op_proc_number(status, "Gid", 1, 10, &gid);
	op_proc_number(status, "SigCgt", 0, 16, &caught);
	jvm->inner_pid = (int32_t)inner_pid ?: jvm->pid;
	jvm->uid = (uid_t)uid;
	jvm->gid = (gid_t)gid;
	jvm->catches_quit = caught >> (SIGQUIT - 1) & 1;
	jvm->is_stopped = strcasestr(status, "\nState:\tT");
	return NULL;
}

struct op_error *opd_jvm_inspect(struct opd_jvm *jvm)
{
	OP_AUTO_FREE char *maps_path = op_asprintf("/proc/%" PRId32 "/maps", jvm->pid);
	OP_AUTO_BUF maps = { 0 };

	OP_TRY(opd_jvm_read_status(jvm));
	jvm->root_fd = op_proc_open_root(jvm->pid);
	if (jvm->root_fd < 0)
		return op_error_errno("cannot open its root folder");
	OP_TRY(op_file_read(AT_FDCWD, maps_path, MAX_MAPS_SIZE, &maps));
	if (!read_mappings(jvm, (char *)op_buf_text(&maps)))
		return op_error_new(ESRCH, "it is no longer a JVM");
	return NULL;
}

int opd_jvm_find(const struct opd_jvm *jvm, const char *path)
{
	return op_file_find_in_root(jvm->root_fd, path, 0);
}

/*
 * The layout is PerfDataPrologue and PerfDataEntry in HotSpot's perfMemory.hpp. The cursor has
 * failed if there is no such counter.
 */
static struct op_cursor find_counter(const uint8_t *bytes, size_t size, const char *name)
{
	struct op_cursor prologue = op_cursor_over(bytes, size);

	op_cursor_seek(&prologue, FIRST_ENTRY_FIELD);
	for (uint64_t at = op_cursor_u32(&prologue); at && at < size;) {
		struct op_cursor entry = op_cursor_over(bytes + at, size - (size_t)at);
		uint32_t length = op_cursor_u32(&entry), name_offset = op_cursor_u32(&entry);

		op_cursor_u64(&entry);

		uint32_t data_offset = op_cursor_u32(&entry);

		if (entry.failed || length > entry.size || name_offset >= length)
			break;
		entry.size = length;
		op_cursor_seek(&entry, name_offset);

		const char *found = op_cursor_string(&entry);

		op_cursor_seek(&entry, data_offset);
		if (!entry.failed && !strcmp(found, name))
			return entry;
		at += length;
	}
	return (struct op_cursor){ .failed = true };
}

enum opd_jvm_state opd_jvm_parse_counters(const uint8_t *bytes, size_t size)
{
	struct op_cursor started = find_counter(bytes, size, "sun.rt.createVmEndTime");
	struct op_cursor capabilities = find_counter(bytes, size, "sun.rt.jvmCapabilities");

	if (size < 4 || memcmp(bytes, "\xca\xfe\xc0\xc0", 4) != 0)
		return OPD_JVM_UNKNOWN;
	if (!op_cursor_u64(&started))
		return OPD_JVM_STARTING;
	return op_cursor_u8(&capabilities) == '1' ? OPD_JVM_READY : OPD_JVM_FORBIDS;
}

enum opd_jvm_state opd_jvm_state(const struct opd_jvm *jvm)
{
	OP_AUTO_CLOSE int path_fd = jvm->counters_path ? opd_jvm_find(jvm, jvm->counters_path) : -1;
	OP_AUTO_CLOSE int fd = path_fd < 0 ? -1 : op_file_reopen_regular(path_fd);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != jvm->uid)
		return OPD_JVM_UNKNOWN;

	size_t size = (size_t)OP_MIN(status.st_size, MAX_COUNTERS_SIZE);
	OP_AUTO_FREE uint8_t *bytes = op_malloc(size);

	return op_read_at(fd, bytes, size, 0) ? opd_jvm_parse_counters(bytes, size) :
						OPD_JVM_UNKNOWN;
}
