#include "tests/replay/machine.h"

#include <sys/mman.h>

#include "libop/base/file.h"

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
			  .open_image = open_image,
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
