#include "tests/replay/machine.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/text.h"

static int64_t wall_offset_ns(void *context)
{
	return ((struct replay_machine *)context)->wall_offset_ns;
}

static uint64_t now_ns(void *context)
{
	return ++((struct replay_machine *)context)->now_ns;
}

static void list_processes(void *context, struct op_u32_vec *ret)
{
	op_for_each (process, &((struct replay_machine *)context)->processes)
		if (process->program)
			op_vec_push(ret, (uint32_t)process->pid);
}

static bool snapshot(void *context, int32_t pid, struct opd_snapshot *ret)
{
	struct replay_machine *machine = context;
	const struct replay_process *process = op_table_row(&machine->processes, program, { pid });

	ret->program = process->program;
	op_for_each (thread, &process->threads)
		op_vec_push(&ret->threads, *thread);
	op_for_each (mapping, &process->mappings)
		opd_snapshot_add(ret, *mapping);
	return process->program;
}

static int open_image(void *context, int32_t pid OP_UNUSED, const struct opd_mmap *mapping,
		      uint64_t time_ns OP_UNUSED)
{
	op_for_each (file, &((struct replay_machine *)context)->files)
		if (file->inode == mapping->inode && file->fd >= 0)
			return dup(file->fd);
	return -1;
}

static bool describe_process(void *context, int32_t pid, int32_t tid OP_UNUSED,
			     struct opd_process_info *ret)
{
	struct replay_machine *machine = context;
	uint32_t row = op_table_find(&machine->processes, program, { pid });

	*ret = (struct opd_process_info){ geteuid(), true, pid, .shares_our_tmp = true };
	return row != OP_NONE && machine->processes.items[row].program;
}

/* No process has a root of its own, and a jitdump is found by its path. */
static int open_root(void *context OP_UNUSED, int32_t pid OP_UNUSED)
{
	return -1;
}

static int open_mapped(void *context OP_UNUSED, int32_t pid OP_UNUSED,
		       const struct opd_mmap *mapping OP_UNUSED)
{
	return -1;
}

static int open_file(void *context, const struct opd_file_request *request)
{
	op_for_each (file, &((struct replay_machine *)context)->jit_files)
		if (!strcmp(file->path, request->path))
			return dup(file->fd);
	errno = ENOENT;
	return -1;
}

static bool stat_file(void *context, int fd, struct stat *ret, uint64_t *ret_birth_wall_ns)
{
	if (fstat(fd, ret))
		return false;
	op_for_each (file, &((struct replay_machine *)context)->jit_files) {
		if (file->inode != ret->st_ino)
			continue;
		ret->st_mtim = ret->st_ctim = op_timespec_of(file->written_wall_ns);
		if (ret_birth_wall_ns)
			*ret_birth_wall_ns = file->born_wall_ns;
	}
	return true;
}

static bool may_read(void *context OP_UNUSED, int fd OP_UNUSED)
{
	return true;
}

static void describe_kernel(void *context OP_UNUSED, struct opd_kernel_info *ret)
{
	*ret = (struct opd_kernel_info){ .boot_id = op_id_from_bytes("boot", 4),
					 .text_start = REPLAY_KERNEL_TEXT,
					 .text_end = REPLAY_KERNEL_TEXT + 0x1000000 };
}

static void list_idle_routines(void *context OP_UNUSED, struct opd_kernel_region_vec *ret)
{
	op_vec_push(ret, { .start = REPLAY_KERNEL_TEXT, .end = REPLAY_KERNEL_TEXT + 0x100 });
}

static void list_modules(void *context, struct opd_kernel_region_vec *ret)
{
	op_for_each (module, &((struct replay_machine *)context)->modules)
		op_vec_push(ret, *module);
}

void replay_machine_init(struct replay_machine *machine)
{
	*machine = (struct replay_machine){
		.host = { .context = machine,
			  .machine = OPD_NATIVE_MACHINE,
			  .kernel_has_top_bit = true,
			  .has_processes = true,
			  .wall_offset_ns = wall_offset_ns,
			  .now_ns = now_ns,
			  .list_processes = list_processes,
			  .snapshot = snapshot,
			  .describe_process = describe_process,
			  .open_image = open_image,
			  .open_mapped = open_mapped,
			  .open_root = open_root,
			  .open_file = open_file,
			  .stat_file = stat_file,
			  .may_read = may_read,
			  .describe_kernel = describe_kernel,
			  .list_idle_routines = list_idle_routines,
			  .list_modules = list_modules },
	};
}

void replay_machine_deinit(struct replay_machine *machine)
{
	op_for_each (process, &machine->processes)
		replay_machine_reset(machine, process->pid, NULL);
	op_for_each (file, &machine->files)
		op_cleanup_close(&file->fd);
	op_for_each (file, &machine->jit_files)
		close(file->fd);
	op_table_deinit(&machine->jit_files);
	op_table_deinit(&machine->processes);
	op_table_deinit(&machine->files);
	op_vec_deinit(&machine->modules);
}

struct replay_process *replay_machine_reset(struct replay_machine *machine, int64_t pid,
					    const char *program)
{
	struct replay_process *process = op_table_row(&machine->processes, program, { pid });

	process->program = program;
	op_vec_deinit(&process->threads);
	op_vec_deinit(&process->mappings);
	return process;
}

void replay_machine_write(struct replay_machine *machine, uint64_t inode, const char *contents)
{
	struct replay_file *file = op_table_row(&machine->files, fd, { inode, -1 });

	op_cleanup_close(&file->fd);
	if (!contents)
		return;
	file->fd = memfd_create("image", MFD_CLOEXEC);
	if (!op_write_all(file->fd, contents, strlen(contents)))
		abort();
}

static void put_jitdump_header(struct op_buf *buf, uint64_t time_ns)
{
	const uint32_t words[] = { 0x4a695444, 1, 40, OPD_NATIVE_MACHINE, 0, 1 };

	op_buf_append(buf, words, sizeof(words));
	op_buf_append(buf, (uint64_t[]){ time_ns, 0 }, 16);
}

static void put_code_load(struct op_buf *buf, uint64_t time_ns, uint64_t start, uint64_t size,
			  const char *name, uint32_t pid)
{
	const uint64_t fields[] = { time_ns, pid, start, start, size, 0 };

	op_buf_uint(buf, 0, 4);
	op_buf_uint(buf, 8 + sizeof(fields) + strlen(name) + 1 + size, 4);
	op_buf_append(buf, fields, sizeof(fields));
	op_buf_append(buf, name, strlen(name) + 1);
	memset(op_buf_extend(buf, size), 0, size);
}

void replay_machine_announce(struct replay_machine *machine, const char *path, uint64_t start,
			     uint64_t size, const char *name, bool is_by_fork)
{
	struct replay_jit_file *file = op_table_row(&machine->jit_files, fd, { path, -1 });
	uint64_t time_ns = machine->now_ns += OP_MILLISECOND;
	bool is_map = op_ends_with(path, ".map");
	OP_AUTO_BUF bytes = { 0 };
	struct stat status;

	file->written_wall_ns = time_ns + (uint64_t)machine->wall_offset_ns;
	if (file->fd < 0) {
		file->fd = memfd_create("jit", MFD_CLOEXEC);
		file->born_wall_ns = file->written_wall_ns;
		if (!is_map)
			put_jitdump_header(&bytes, time_ns);
	}
	if (is_map)
		op_buf_printf(&bytes, "%" PRIx64 " %" PRIx64 " %s\n", start, size, name);
	else
		put_code_load(&bytes, time_ns, start, size, name, 1 + is_by_fork);
	if (!op_write_all(file->fd, bytes.items, bytes.count) || fstat(file->fd, &status))
		abort();
	file->inode = status.st_ino;
}

void replay_machine_withdraw(struct replay_machine *machine, const char *path, bool unlinks)
{
	struct replay_jit_file *file = op_table_row(&machine->jit_files, fd, { path, -1 });

	if (unlinks)
		op_cleanup_close(&file->fd);
	else if (ftruncate(file->fd, 0) || lseek(file->fd, 0, SEEK_SET))
		abort();
}
