#include "libprobe/arm/follower.h"

#include <errno.h>

#include "daemon/host/door.h"
#include "libop/base/hash.h"
#include "libop/base/proc.h"
#include "libop/base/text.h"
#include "libprobe/plan/planner.h"

struct process {
	int32_t pid; /* 0 stands for all */
	struct pr_image_refs armed, hooked;
	struct pr_fd_vec links;
	struct pr_breakpoint_vec breakpoints;
	bool has_changed, has_execed, has_lost_leader;
	bool needs_probes; /* it is new, or has a new thread or a file that has some */
	bool is_held; /* when it was last looked at */
	bool was_let_go;
	UT_hash_handle hh;
};

struct pr_follower {
	struct pr_follower_options options;
	struct opd_door *door;
	struct process everywhere;
	struct process *processes;
	struct op_u32_vec changed;
	struct pr_closer closer;
	struct op_error *error;
	uint64_t late_count;
	bool has_started, has_let_go, has_told_of_hidden;
};

struct pr_follower *pr_follower_create(const struct pr_follower_options *options)
{
	struct pr_follower *follower = op_new(struct pr_follower);

	follower->options = *options;
	follower->door = options->plan->catalog->search->door;
	/* A command that runs already has had another worker, which may have let some go. */
	follower->has_let_go = options->is_held && options->target.kind != OPD_TARGET_COMMAND;
	return follower;
}

static void disarm(struct pr_follower *follower, struct process *process)
{
	pr_closer_take(&follower->closer, &process->links);
	pr_breakpoints_clear(&process->breakpoints);
	op_vec_deinit(&process->armed);
	op_vec_deinit(&process->hooked);
}

static void forget(struct pr_follower *follower, struct process *process)
{
	disarm(follower, process);
	HASH_DEL(follower->processes, process);
	free(process);
}

void pr_follower_destroy(struct pr_follower *follower)
{
	if (!follower)
		return;
	for (struct process *process = follower->processes, *next; process; process = next) {
		next = process->hh.next;
		forget(follower, process);
	}
	disarm(follower, &follower->everywhere);
	pr_closer_deinit(&follower->closer);
	op_vec_deinit(&follower->changed);
	op_error_destroy(follower->error);
	free(follower);
}

static void keep_error(struct pr_follower *follower, struct op_error *error)
{
	if (follower->error)
		op_error_destroy(error);
	else
		follower->error = error;
}

static void arm(struct pr_follower *follower, struct process *process, struct pr_image *image)
{
	size_t count = process->links.count;

	if (pr_image_refs_has(&process->armed, image))
		return;
	op_vec_push(&process->armed, image);
	keep_error(follower,
		   pr_traps_arm(follower->options.traps, image, process->pid, &process->links));
	follower->late_count +=
		follower->has_started && !process->is_held && process->links.count > count;
}

static void arm_all_files(struct pr_follower *follower, struct process *process)
{
	op_for_each (image, &follower->options.plan->planned)
		if (!(*image)->is_kernel)
			arm(follower, process, *image);
}

/* Plans the file if a probe is meant for it. NULL if it is no file that can be opened. */
static struct pr_image *meet(struct pr_follower *follower, int32_t pid,
			     const struct opd_mmap *mapping)
{
	struct pr_plan *plan = follower->options.plan;
	struct pr_image *image = pr_catalog_mapped(plan->catalog, pid, mapping);

	if (!image)
		return NULL;
	pr_plan_add_image(plan, image);
	op_for_each (site, &plan->sites)
		(*site)->was_mapped |= (*site)->image == image;
	return image;
}

static struct process *mark_changed(struct pr_follower *follower, int32_t pid)
{
	struct process *process;

	HASH_FIND(hh, follower->processes, &pid, sizeof(pid), process);
	if (!process) {
		process = op_new(struct process);
		process->pid = pid;
		HASH_ADD(hh, follower->processes, pid, sizeof(pid), process);
	}
	if (!process->has_changed)
		op_vec_push(&follower->changed, (uint32_t)pid);
	process->has_changed = true;
	return process;
}

static void want_breakpoints(const struct pr_follower *follower, const struct opd_snapshot *now,
			     const struct opd_mmap *mapping, const struct pr_image *image,
			     struct pr_breakpoint_vec *ret)
{
	op_for_each (site, &follower->options.plan->sites) {
		uint64_t offset = (*site)->file_offset - mapping->file_offset;

		if ((*site)->image == image && offset < mapping->end - mapping->start)
			op_for_each (thread, &now->threads)
				op_vec_push(ret,
					    { *site, mapping->start + offset, thread->tid, { 0 } });
	}
}

/* By the names that its program imports or exports. */
static bool uses_ptrace(struct opd_door *door, int32_t pid)
{
	enum { MAX_NAMES_SIZE = 64 << 20 };
	static const char *const signs[] = { "ptrace", "__asan_init", "__lsan_init" };
	OP_AUTO_FREE char *path = op_asprintf("/proc/%d/exe", pid);
	OP_AUTO_CLOSE int fd = opd_door_open_file(door, &(struct opd_file_request){ path, -1 });
	OP_CLEANUP(op_elf_deinit) struct op_elf elf = { 0 };
	OP_AUTO(op_error) *error = op_elf_init(&elf, fd);
	OP_AUTO_BUF names = { 0 };

	if (error)
		return false;
	op_elf_load_sections(&elf);
	op_elf_read_section(&elf, op_elf_section_named(&elf, ".dynstr"), MAX_NAMES_SIZE, &names);
	for (size_t i = 0; names.count && i < OP_ARRAY_SIZE(signs); i++)
		if (memmem(names.items, names.count, signs[i], strlen(signs[i]) + 1))
			return true;
	return false;
}

/* Just after an exec, the one image that names no interpreter is the loader, or needs none. */
static void hook_loader(struct pr_follower *follower, struct process *process,
			struct pr_image *image, bool is_fresh)
{
	const char *name = strrchr(image->path, '/');

	if (!process->is_held || process->was_let_go || !follower->options.plan->has_libraries ||
	    op_elf_header_of_type(&image->elf, PT_INTERP) ||
	    pr_image_refs_has(&process->hooked, image) ||
	    (!is_fresh && (!name || strncmp(name, "/ld-", strlen("/ld-")) != 0)) ||
	    uses_ptrace(follower->door, process->pid))
		return;
	op_vec_push(&process->hooked, image);
	pr_traps_arm_loader(follower->options.traps, image, process->pid, &process->links);
}

/* One that was let go has children that were never held. */
static bool is_held(const struct pr_follower *follower, int32_t pid)
{
	if (!follower->has_let_go)
		return follower->options.is_held;

	OP_AUTO_FREE char *status = op_proc_read(pid, "status");
	uint64_t tracer_pid;

	return status && op_proc_number(status, "TracerPid", 0, 10, &tracer_pid) &&
	       tracer_pid == (uint64_t)follower->options.supervisor_pid;
}

/* Whether it runs, but the kernel shows its memory to root alone: see PR_SET_DUMPABLE in prctl(2).
 */
static bool is_hidden(int32_t pid, const struct opd_snapshot *now)
{
	op_for_each (thread, &now->threads) {
		OP_AUTO_FREE char *link = op_asprintf("/proc/%d/task/%d/exe", pid, thread->tid);
		char first;

		if (readlink(link, &first, 1) < 0 && errno == EACCES &&
		    opd_thread_lives((uint32_t)thread->tid))
			return true;
	}
	return false;
}

/* No breakpoint can be set in such a process, but those that it has go on working until an exec. */
static void keep_hidden(struct pr_follower *follower, struct process *process)
{
	if (process->needs_probes && !follower->has_told_of_hidden) {
		follower->has_told_of_hidden = true;
		op_notify(
			follower->options.plan->resolver->notifier, OP_WARNING,
			"process %d is not dumpable, so hits in the threads, children and libraries "
			"that are new since it became so are missed; probing them needs root",
			process->pid);
	}
	if (process->has_execed)
		disarm(follower, process);
	process->needs_probes = process->has_execed = false;
	/* One that is ending will send no more records, so it is looked at until it has gone. */
	process->has_changed = process->has_lost_leader;
}

/* Returns whether it is to be looked at again. */
static bool look_at(struct pr_follower *follower, struct process *process)
{
	const struct pr_follower_options *options = &follower->options;
	OP_CLEANUP(opd_snapshot_deinit) struct opd_snapshot now = { 0 };
	OP_AUTO_FREE struct pr_breakpoint_vec wanted = { 0 };

	if (!opd_linux_host.snapshot(follower->door, process->pid, &now) || !now.mappings.count) {
		if (!options->traps && is_hidden(process->pid, &now)) {
			keep_hidden(follower, process);
			return process->has_changed;
		}
		follower->late_count += follower->has_started &&
					(!options->is_held || follower->has_let_go) &&
					!process->armed.count && options->traps;
		forget(follower, process);
		return false;
	}
	process->is_held = is_held(follower, process->pid);
	/* Links follow a process's first thread through an exec, but not its successor. */
	if (process->has_execed && (process->has_lost_leader || !options->traps)) {
		disarm(follower, process);
		process->has_lost_leader = false;
	}
	op_for_each (mapping, &now.mappings) {
		struct pr_image *image = meet(follower, process->pid, mapping);

		if (image && options->traps) {
			arm(follower, process, image);
			hook_loader(follower, process, image, process->has_execed);
		} else if (image) {
			want_breakpoints(follower, &now, mapping, image, &wanted);
		}
	}
	if (!options->traps)
		keep_error(follower, pr_breakpoints_update(options->breakpoints,
							   &process->breakpoints, &wanted));
	else if (!process->is_held || process->was_let_go)
		arm_all_files(follower, process);
	process->has_changed = process->has_execed = process->needs_probes = false;
	return false;
}

static bool is_in_target(const struct pr_follower *follower, int32_t pid)
{
	OP_AUTO_FREE struct op_u32_vec members = { 0 };

	if (follower->options.cgroup_fd < 0)
		return pid != getpid() && pid != follower->options.supervisor_pid;
	pr_cgroup_processes(follower->options.cgroup_fd, &members);
	op_for_each (member, &members)
		if (*member == (uint32_t)pid)
			return true;
	return false;
}

static void meet_anywhere(struct pr_follower *follower, int32_t pid, const struct opd_mmap *mapping)
{
	struct pr_plan *plan = follower->options.plan;

	if (!pr_plan_wants_file(plan, mapping->path))
		return;

	struct pr_image *image = pr_catalog_mapped(plan->catalog, pid, mapping);

	if (image && !pr_image_refs_has(&plan->planned, image) && is_in_target(follower, pid))
		arm(follower, &follower->everywhere, meet(follower, pid, mapping));
}

static void scan_everywhere(struct pr_follower *follower)
{
	OP_AUTO_FREE struct op_u32_vec pids = { 0 };

	op_for_each (site, &follower->options.plan->sites)
		(*site)->was_mapped = true;
	arm_all_files(follower, &follower->everywhere);
	if (follower->options.cgroup_fd >= 0)
		pr_cgroup_processes(follower->options.cgroup_fd, &pids);
	else if (follower->options.plan->has_libraries)
		opd_linux_host.list_processes(NULL, &pids);
	op_for_each (pid, &pids) {
		OP_CLEANUP(opd_snapshot_deinit) struct opd_snapshot now = { 0 };

		if (opd_linux_host.snapshot(follower->door, (int32_t)*pid, &now))
			op_for_each (mapping, &now.mappings)
				meet_anywhere(follower, (int32_t)*pid, mapping);
	}
}

static void mark_family(struct pr_follower *follower)
{
	OP_AUTO_FREE struct op_u32_vec pids = { 0 };

	opd_target_processes(&follower->options.target, &pids);
	op_for_each (pid, &pids)
		mark_changed(follower, (int32_t)*pid)->needs_probes = true;
}

struct op_error *pr_follower_start(struct pr_follower *follower)
{
	const struct pr_follower_options *options = &follower->options;
	bool is_command = options->target.kind == OPD_TARGET_COMMAND;

	if (options->plan->has_kernel)
		arm(follower, &follower->everywhere, pr_catalog_kernel(options->plan->catalog));
	if (options->plan->has_files && !opd_target_is_tasks(&options->target))
		scan_everywhere(follower);
	else if (options->plan->has_files && !is_command)
		mark_family(follower);
	else if (options->plan->has_files && !options->is_held && options->traps)
		arm_all_files(follower, mark_changed(follower, options->target.pid));
	/* Until its exec, a command is a copy of this program. */
	if (!is_command)
		keep_error(follower, pr_follower_act(follower));
	follower->has_started = true;
	return op_steal(follower->error);
}

/* The file is met at once, as the process may be gone before it can be looked at. */
static void take_mapping(struct pr_follower *follower, int32_t pid, const struct opd_mmap *mapping)
{
	const struct pr_plan *plan = follower->options.plan;
	struct pr_image *image = meet(follower, pid, mapping);
	bool is_wanted = image ? pr_image_refs_has(&plan->planned, image) :
				 mapping->inode && pr_plan_wants_file(plan, mapping->path);

	if (image || is_wanted)
		mark_changed(follower, pid)->needs_probes |= is_wanted;
}

void pr_follower_take_record(struct pr_follower *follower, const struct opd_record *record)
{
	bool is_leader = record->pid == record->tid;
	struct process *process;

	if (!follower->options.plan->has_files || record->pid <= 0)
		return;
	if (!opd_target_is_tasks(&follower->options.target)) {
		if (record->type == PERF_RECORD_MMAP)
			meet_anywhere(follower, record->pid, &record->mmap);
	} else if (record->type == PERF_RECORD_MMAP) {
		take_mapping(follower, record->pid, &record->mmap);
	} else if (record->type == PERF_RECORD_FORK && (is_leader || !follower->options.traps)) {
		mark_changed(follower, record->pid)->needs_probes = true;
	} else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		mark_changed(follower, record->pid)->has_execed = true;
	} else if (record->type == PERF_RECORD_EXIT) {
		HASH_FIND(hh, follower->processes, &record->pid, sizeof(record->pid), process);
		if (process && (is_leader || process->has_lost_leader))
			mark_changed(follower, record->pid)->has_lost_leader = true;
	}
}

bool pr_follower_lets_go(struct pr_follower *follower, int32_t pid)
{
	struct process *process = mark_changed(follower, pid);

	/* It may have been looked at in the middle of its exec. */
	process->has_execed = true;
	process->was_let_go = uses_ptrace(follower->door, pid);
	follower->has_let_go |= process->was_let_go;
	return process->was_let_go;
}

void pr_follower_note_loss(struct pr_follower *follower)
{
	for (struct process *process = follower->processes; process; process = process->hh.next)
		mark_changed(follower, process->pid);
}

struct op_error *pr_follower_act(struct pr_follower *follower)
{
	size_t kept = 0;

	op_for_each (pid, &follower->changed) {
		struct process *process;

		HASH_FIND(hh, follower->processes, pid, sizeof(*pid), process);
		if (process && look_at(follower, process))
			follower->changed.items[kept++] = *pid;
	}
	follower->changed.count = kept;
	return op_steal(follower->error);
}

uint64_t pr_follower_late_count(const struct pr_follower *follower)
{
	return follower->late_count;
}
