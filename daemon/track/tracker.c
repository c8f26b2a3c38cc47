#include "daemon/track/tracker.h"

#include <utlist.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/text.h"

enum {
	MAX_WAITING_SIZE = 2 << 20,
	MAX_MAPPINGS = 1 << 17,
	MAX_LINGERING_MAPPINGS = 64,
	MAX_NEW_MAPPINGS = 1 << 14,
	/* A process is not read again for this many times the cost of its last reading. */
	READING_BACKOFF = 20,
	CHECK_BACKOFF = 500, /* the same, when nothing is known to be wrong */
};

#define SWEEP_INTERVAL_NS OP_MINUTE
/* A process that needs a reading gets it up to this long before it is due. */
#define READING_ADVANCE_NS (100 * OP_MILLISECOND)

struct opd_reading {
	struct opd_tracker *tracker;
	struct opd_process *process;
	uint64_t began_ns, ended_ns;
	char *program;
	struct opd_ancestor parent;
	struct opd_maps *maps;
	OP_VEC(struct opd_thread_info) threads;
	struct opd_reading *prev, *next;
};

bool opd_tracker_doubts(const struct opd_tracker *tracker, const struct opd_process *process)
{
	return process->whole_since_ns < tracker->lost_time_ns;
}

static void reading_destroy(struct opd_reading *reading)
{
	opd_maps_unref(reading->maps);
	op_vec_deinit(&reading->threads);
	free(reading->program);
	free(reading);
}

static void drop_reading(struct opd_tracker *tracker, struct opd_process *process)
{
	struct opd_reading *reading = op_steal(process->reading);

	if (!reading)
		return;
	DL_DELETE(tracker->readings, reading);
	reading_destroy(reading);
}

static void release(struct opd_tracker *tracker, const struct opd_process *process,
		    struct opd_record *sample)
{
	const struct opd_thread *thread = opd_tasks_thread(&tracker->tasks, sample->tid);
	struct opd_released *released = op_new(struct opd_released);

	if (!thread || thread->process != process)
		thread = process->threads;
	*released = (struct opd_released){ sample, *thread, *process };
	released->thread.process = &released->process;
	released->thread.next = NULL;
	released->process.threads = &released->thread;
	released->process.maps = opd_maps_ref(process->maps);
	released->process.program = process->program ? op_strdup(process->program) : NULL;
	op_vec_push(&tracker->released, released);
	tracker->waiting_size -= opd_sample_copy_size(sample);
}

void opd_tracker_forget_released(struct opd_tracker *tracker)
{
	op_for_each (released, &tracker->released) {
		opd_maps_unref((*released)->process.maps);
		free((*released)->process.program);
		free((*released)->sample);
		free(*released);
	}
	op_vec_deinit(&tracker->released);
}

/* Releases the samples that wait on an address in the range; an end of 0 is no end. */
static void release_range(struct opd_tracker *tracker, struct opd_process *process, uint64_t start,
			  uint64_t end)
{
	size_t kept = 0;

	op_for_each (waiting, &process->waiting) {
		if (waiting->user_addr < start || waiting->user_addr > end - 1) {
			process->waiting.items[kept++] = *waiting;
			continue;
		}
		release(tracker, process, waiting->sample);
	}
	process->waiting.count = kept;
}

static void release_all(struct opd_tracker *tracker, struct opd_process *process)
{
	release_range(tracker, process, 0, 0);
}

/* Before an exec, an exit or a reuse of the pid: a pending reading may show what came after. */
static void end_address_space(void *context, struct opd_process *process)
{
	drop_reading(context, process);
	release_all(context, process);
}

void opd_tracker_init(struct opd_tracker *tracker, const struct opd_host *host,
		      struct opd_image_sink sink)
{
	*tracker = (struct opd_tracker){ .host = host };
	tracker->confirmer = (struct opd_confirmer){ &tracker->files, &tracker->tasks, .round = 1 };
	opd_files_init(&tracker->files, host, sink);
	tracker->tasks.process_ends = end_address_space;
	tracker->tasks.context = tracker;
}

void opd_tracker_deinit(struct opd_tracker *tracker)
{
	opd_tasks_deinit(&tracker->tasks);
	opd_tracker_forget_released(tracker);
	opd_files_deinit(&tracker->files);
	op_vec_deinit(&tracker->new_mappings);
	opd_confirmer_deinit(&tracker->confirmer);
}

static void add_mapping(struct opd_tracker *tracker, struct opd_maps **maps,
			const struct opd_record *record)
{
	const struct opd_mmap *mapping = &record->mmap;

	if (mapping->executable)
		opd_maps_insert(maps, mapping,
				opd_files_image(&tracker->files, record->tid, mapping),
				record->time_ns);
	else
		opd_maps_remove(maps, mapping->start, mapping->end);
}

static void take_read_mapping(void *context, const struct opd_mmap *mapping)
{
	struct opd_reading *reading = context;
	struct opd_image *image =
		opd_files_image(&reading->tracker->files, reading->process->pid, mapping);

	opd_maps_insert_like(&reading->maps, reading->process->maps, mapping, image,
			     reading->began_ns);
}

static void begin_reading(struct opd_tracker *tracker, struct opd_process *process)
{
	const struct opd_host *host = tracker->host;

	if (!host->has_processes || process->reading || process->pid <= 0)
		return;
	struct opd_reading *reading = op_new(struct opd_reading);
	OP_CLEANUP(opd_snapshot_deinit)
	struct opd_snapshot snapshot = { .take_mapping = take_read_mapping, .context = reading };

	*reading =
		(struct opd_reading){ tracker, process, .began_ns = host->now_ns(host->context) };
	bool found = host->snapshot(host->context, process->pid, &snapshot);

	reading->ended_ns = host->now_ns(host->context);
	uint64_t cost_ns = reading->ended_ns - reading->began_ns;

	process->next_reading_ns = reading->ended_ns + READING_BACKOFF * cost_ns;
	process->next_check_ns = reading->ended_ns + CHECK_BACKOFF * cost_ns;
	process->may_have_moved_code = process->has_stale_caller = false;
	if (!found) {
		reading_destroy(reading);
		return;
	}
	reading->program = snapshot.program ? op_strdup(snapshot.program) : NULL;
	reading->parent =
		(struct opd_ancestor){ snapshot.forked_from_pid, .forked_ns = snapshot.forked_ns };
	op_for_each (thread, &snapshot.threads)
		op_vec_push(&reading->threads, *thread);
	process->reading = reading;
	DL_APPEND(tracker->readings, reading);
}

/* Its records are followed all the same, since it may yet be moved there. */
static bool is_outside(const struct opd_tracker *tracker, int32_t pid)
{
	const struct opd_host *host = tracker->host;

	return tracker->cgroup && host->is_outside_cgroup(host->context, pid, tracker->cgroup);
}

void opd_tracker_scan(struct opd_tracker *tracker, int32_t pid)
{
	const struct opd_host *host = tracker->host;
	OP_AUTO_FREE struct op_u32_vec pids = { 0 };

	if (!host->has_processes)
		return;
	if (pid >= 0)
		op_vec_push(&pids, (uint32_t)pid);
	else if (host->list_processes)
		host->list_processes(host->context, &pids);
	op_for_each (each, &pids) {
		uint64_t now_ns = host->now_ns(host->context);

		begin_reading(tracker,
			      opd_tasks_get(&tracker->tasks, (int32_t)*each, (int32_t)*each, now_ns)
				      ->process);
	}
}

struct opd_process opd_tracker_preview(const struct opd_process *process)
{
	struct opd_process read = *process;

	if (process->reading) {
		read.maps = process->reading->maps;
		read.program = process->reading->program;
	}
	return read;
}

static void apply_threads(struct opd_tracker *tracker, const struct opd_reading *reading)
{
	struct opd_process *process = reading->process;
	struct opd_thread *thread;

	op_for_each (info, &reading->threads) {
		thread = opd_tasks_thread(&tracker->tasks, info->tid);
		if (thread && thread->process != process)
			continue;
		thread = opd_tasks_get(&tracker->tasks, process->pid, info->tid, reading->ended_ns);
		opd_thread_rename(thread, info->comm);
	}
	DL_FOREACH (process->threads, thread)
		if (!thread->exited && thread->seen_time_ns < reading->began_ns)
			opd_tasks_set_exited(&tracker->tasks, thread, true);
}

static void apply_reading(struct opd_tracker *tracker, struct opd_reading *reading)
{
	struct opd_process *process = reading->process;
	struct opd_maps *old = process->maps;
	bool doubted = opd_tracker_doubts(tracker, process);

	process->maps = opd_maps_merge(doubted ? NULL : old, reading->maps);
	opd_maps_unref(old);
	if (reading->program && (doubted || !process->program))
		opd_process_set_program(process, reading->program,
					opd_path_length(reading->program));
	if (!process->began_ns)
		process->ancestors[0] = reading->parent;
	process->whole_since_ns = reading->began_ns;
	process->has_unseen_mappings = false;
	apply_threads(tracker, reading);
	end_address_space(tracker, process);
}

void opd_tracker_advance(struct opd_tracker *tracker, uint64_t time_ns)
{
	while (tracker->readings && tracker->readings->ended_ns <= time_ns)
		apply_reading(tracker, tracker->readings);
}

void opd_tracker_settle(struct opd_tracker *tracker)
{
	struct opd_process *process, *next;

	opd_tracker_advance(tracker, UINT64_MAX);
	HASH_ITER (hh, tracker->tasks.processes, process, next)
		release_all(tracker, process);
}

/* The round's samples have been placed, so only a process that goes on can need its files later. */
static void hold_new_files(struct opd_tracker *tracker)
{
	uint64_t judged_exec_id = 0;
	bool is_wanted = false;

	op_for_each (key, &tracker->new_mappings) {
		struct opd_process *process = opd_tasks_process(&tracker->tasks, (int32_t)key->pid);

		if (!process || process->exec_id != key->exec_id ||
		    opd_process_has_ended(&tracker->tasks, process))
			continue;

		struct opd_mapping *mapping = opd_maps_find(process->maps, key->start);

		if (key->exec_id != judged_exec_id)
			is_wanted = !is_outside(tracker, process->pid);
		judged_exec_id = key->exec_id;
		if (mapping && is_wanted)
			opd_files_hold(&tracker->files,
				       opd_process_live_tid(&tracker->tasks, process), mapping);
	}
	tracker->new_mappings.count = 0;
}

static void end_round(struct opd_tracker *tracker, uint64_t time_ns)
{
	hold_new_files(tracker);
	opd_holds_sweep(&tracker->files.holds, &tracker->tasks, time_ns);
	opd_confirmer_end_round(&tracker->confirmer);
}

void opd_tracker_sweep(struct opd_tracker *tracker, uint64_t time_ns)
{
	const struct opd_host *host = tracker->host;
	OP_AUTO_FREE struct op_u32_vec pids = { 0 };
	OP_AUTO_TABLE(uint32_t) alive = { 0 };
	struct opd_thread *thread, *next;

	end_round(tracker, time_ns);
	opd_tasks_reap(&tracker->tasks, time_ns);
	if (time_ns < tracker->next_sweep_ns || time_ns > INT64_MAX || !host->list_processes)
		return;
	bool is_first = !tracker->next_sweep_ns;

	tracker->next_sweep_ns = time_ns + SWEEP_INTERVAL_NS;
	if (is_first)
		return;
	host->list_processes(host->context, &pids);
	op_for_each (pid, &pids)
		op_set_id(&alive, *pid);
	HASH_ITER (hh, tracker->tasks.threads, thread, next)
		if (!thread->exited &&
		    op_set_find(&alive, (uint32_t)thread->process->pid) == OP_NONE) {
			thread->seen_time_ns = time_ns;
			opd_tasks_set_exited(&tracker->tasks, thread, true);
		}
}

static void exit_other_threads(struct opd_tracker *tracker, struct opd_process *process,
			       const struct opd_thread *spared)
{
	struct opd_thread *thread;

	DL_FOREACH (process->threads, thread)
		if (thread != spared && !thread->exited)
			opd_tasks_set_exited(&tracker->tasks, thread, true);
}

static void inherit(struct opd_process *child, const struct opd_process *parent)
{
	child->maps = opd_maps_ref(parent->maps);
	child->program = parent->program ? op_strdup(parent->program) : NULL;
	child->ancestors[0] = (struct opd_ancestor){ parent->pid, parent->exec_id, parent->began_ns,
						     child->began_ns };
	memcpy(child->ancestors + 1, parent->ancestors,
	       (OPD_MAX_ANCESTORS - 1) * sizeof(*child->ancestors));
	child->whole_since_ns = parent->whole_since_ns;
	child->has_unseen_mappings = parent->has_unseen_mappings;
}

void opd_tracker_fork(struct opd_tracker *tracker, const struct opd_record *record)
{
	struct opd_tasks *tasks = &tracker->tasks;
	bool is_process = record->pid != record->parent.pid && record->pid == record->tid;
	struct opd_process *old = is_process ? opd_tasks_process(tasks, record->pid) : NULL;

	if (old) {
		end_address_space(tracker, old);
		exit_other_threads(tracker, old, NULL);
		opd_tasks_unlist(tasks, old);
	}
	struct opd_thread *child = opd_tasks_get(tasks, record->pid, record->tid, record->time_ns);
	const struct opd_thread *parent_thread = opd_tasks_thread(tasks, record->parent.tid);
	struct opd_process *parent = opd_tasks_process(tasks, record->parent.pid);

	opd_tasks_set_exited(tasks, child, false);
	if (parent_thread)
		opd_thread_rename(child, parent_thread->comm);
	/* perf makes up such records for processes that ran before it; their mappings follow. */
	if (!is_process || (record->misc & PERF_RECORD_MISC_FORK_EXEC))
		return;
	child->process->parent_pid = record->parent.pid;
	child->process->began_ns = record->time_ns;
	if (parent) {
		inherit(child->process, parent);
		parent->last_fork_ns = record->time_ns;
	}
	/* A parent is likely to fork again, and its children may not live to be read. */
	if (!parent && record->parent.pid > 0)
		parent = opd_tasks_get(tasks, record->parent.pid, record->parent.pid,
				       record->time_ns)
				 ->process;
	if (parent && (parent->has_unseen_mappings || opd_tracker_doubts(tracker, parent)) &&
	    record->time_ns >= parent->next_reading_ns)
		begin_reading(tracker, parent);
}

/* A process lingers for the kernel's samples of its exit, which need no map. */
static void drop_large_map(struct opd_tracker *tracker, struct opd_process *process)
{
	if (opd_maps_count(process->maps) <= MAX_LINGERING_MAPPINGS ||
	    !opd_process_has_ended(&tracker->tasks, process))
		return;
	end_address_space(tracker, process);
	opd_maps_unref(op_steal(process->maps));
	process->has_unseen_mappings = true;
}

void opd_tracker_exit(struct opd_tracker *tracker, const struct opd_record *record)
{
	struct opd_thread *thread = opd_tasks_thread(&tracker->tasks, record->tid);

	if (thread && thread->process->pid == record->pid) {
		thread->seen_time_ns = record->time_ns;
		opd_tasks_set_exited(&tracker->tasks, thread, true);
		if (!thread->process->reading)
			release_all(tracker, thread->process);
		drop_large_map(tracker, thread->process);
	}
	opd_tasks_reap(&tracker->tasks, record->time_ns);
}

void opd_tracker_comm(struct opd_tracker *tracker, const struct opd_record *record)
{
	struct opd_thread *thread =
		opd_tasks_get(&tracker->tasks, record->pid, record->tid, record->time_ns);
	struct opd_process *process = thread->process;

	if (record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		drop_reading(tracker, process);
		/* With no program of its own, what it did in the kernel was to start the next. */
		release_range(tracker, process, !process->program, 0);
		exit_other_threads(tracker, process, thread);
		opd_tasks_set_exited(&tracker->tasks, thread, false);
		opd_maps_unref(op_steal(process->maps));
		process->exec_id = ++tracker->tasks.last_exec_id;
		process->program_state = OPD_PROGRAM_IS_NEXT;
		process->is_starting = true;
		memset(process->ancestors, 0, sizeof(process->ancestors));
		process->has_unseen_mappings = process->may_have_moved_code = false;
		process->whole_since_ns = process->began_ns = record->time_ns;
		process->next_reading_ns = process->next_check_ns = 0;
	} else if ((record->may_be_exec || !record->time_ns) && record->pid == record->tid) {
		process->program_state = OPD_PROGRAM_MAY_BE_NEXT;
	}
	opd_thread_rename(thread, record->comm);
}

static bool is_program(const struct opd_tracker *tracker, const struct opd_thread *thread,
		       const char *path)
{
	const struct opd_process *process = thread->process;

	if (path[0] != '/' || path[1] == '/')
		return false;
	if (process->program_state == OPD_PROGRAM_MAY_BE_NEXT &&
	    op_starts_with(op_basename(path), thread->comm))
		return true;
	/* With no host to ask, the first file that is no library is the best there is. */
	return process->program_state == OPD_PROGRAM_IS_NEXT ||
	       (!process->program && !tracker->host->has_processes &&
		!strstr(op_basename(path), ".so"));
}

void opd_tracker_mmap(struct opd_tracker *tracker, const struct opd_record *record)
{
	const struct opd_mmap *mapping = &record->mmap;
	struct opd_thread *thread =
		opd_tasks_get(&tracker->tasks, record->pid, record->tid, record->time_ns);
	struct opd_process *process = thread->process;

	if (mapping->start >= mapping->end)
		return;
	release_range(tracker, process, mapping->start, mapping->end);
	if (opd_maps_count(process->maps) >= MAX_MAPPINGS) {
		opd_maps_unref(op_steal(process->maps));
		process->has_unseen_mappings = true;
	}
	add_mapping(tracker, &process->maps, record);
	if (process->reading && record->time_ns >= process->reading->began_ns)
		add_mapping(tracker, &process->reading->maps, record);
	if (!mapping->executable)
		return;

	struct opd_mapping *made = opd_maps_find(process->maps, mapping->start);

	made->parent_pid = process->parent_pid;
	if (made->image->known.kind == OP_IMAGE_ANON)
		process->may_have_moved_code = true;
	else if (made->image->known.kind == OP_IMAGE_FILE && tracker->host->may_hold &&
		 tracker->new_mappings.count < MAX_NEW_MAPPINGS)
		op_vec_push(&tracker->new_mappings,
			    { process->exec_id, mapping->start, process->pid });
	if (is_program(tracker, thread, mapping->path)) {
		opd_process_set_program(process, mapping->path, opd_path_length(mapping->path));
		if (!process->reading)
			release_all(tracker, process);
	}
}

static bool wants_reading(const struct opd_tracker *tracker, const struct opd_thread *thread,
			  bool is_unmapped, uint64_t time_ns)
{
	const struct opd_process *process = thread->process;

	if (time_ns < process->next_reading_ns || thread->exited)
		return false;
	return is_unmapped || process->has_unseen_mappings || process->has_stale_caller ||
	       opd_tracker_doubts(tracker, process) ||
	       (process->may_have_moved_code && time_ns >= process->next_check_ns);
}

/* Has the process read, since the mapping has changed. Returns NULL if it had to be given up. */
static struct opd_mapping *follow_change(struct opd_tracker *tracker, struct opd_process *process,
					 struct opd_mapping *mapping)
{
	const struct opd_host *host = tracker->host;

	if (process->next_reading_ns > host->now_ns(host->context) + READING_ADVANCE_NS) {
		opd_maps_remove(&process->maps, mapping->start, mapping->end);
		return NULL;
	}
	begin_reading(tracker, process);
	if (!process->reading)
		process->unreadable_round = tracker->confirmer.round;
	return mapping;
}

/* The process may be ending as its samples are placed, so the reading is left to its next one. */
bool opd_tracker_confirm(struct opd_tracker *tracker, struct opd_process *process,
			 struct opd_mapping *mapping, uint64_t runtime_addr, uint64_t time_ns)
{
	if (opd_confirmer_finds_change(&tracker->confirmer, process, mapping) && !process->reading)
		process->has_stale_caller = true;
	/* A reading that is later than the sample confirms it too. */
	return !mapping->is_in_doubt || time_ns <= process->whole_since_ns ||
	       (process->reading &&
		opd_mappings_agree(mapping, opd_maps_find(process->reading->maps, runtime_addr),
				   runtime_addr));
}

bool opd_tracker_confirm_caller(struct opd_tracker *tracker, struct opd_process *process,
				struct opd_mapping *mapping, uint64_t runtime_addr,
				uint64_t time_ns)
{
	if (!opd_tracker_confirm(tracker, process, mapping, runtime_addr, time_ns))
		return false;
	if (!process->reading || mapping->image->known.kind != OP_IMAGE_FILE)
		return true;

	const struct opd_mapping *read = opd_maps_find(process->reading->maps, runtime_addr);

	return !read || read->image->known.kind != OP_IMAGE_ANON;
}

static bool must_wait(const struct opd_tracker *tracker, const struct opd_process *process,
		      const struct opd_mapping *mapping, uint64_t user_addr)
{
	if (process->program_state == OPD_PROGRAM_IS_NEXT)
		return true;
	if (!process->reading)
		return false;
	if (process->has_unseen_mappings || opd_tracker_doubts(tracker, process))
		return true;

	const struct opd_mapping *read = opd_maps_find(process->reading->maps, user_addr);

	return read && !opd_mappings_agree(mapping, read, user_addr);
}

struct opd_thread *opd_tracker_sample(struct opd_tracker *tracker, const struct opd_record *record,
				      uint64_t user_addr)
{
	struct opd_thread *thread =
		opd_tasks_get(&tracker->tasks, record->pid, record->tid, record->time_ns);
	struct opd_process *process = thread->process;
	struct opd_mapping *mapping = NULL;

	if (tracker->host->has_processes && process->program_state != OPD_PROGRAM_IS_NEXT) {
		mapping = user_addr ? opd_maps_find(process->maps, user_addr) : NULL;
		if (wants_reading(tracker, thread, user_addr && !mapping, record->time_ns))
			begin_reading(tracker, process);
		if (mapping && opd_confirmer_finds_change(&tracker->confirmer, process, mapping) &&
		    !process->reading)
			mapping = follow_change(tracker, process, mapping);
	}
	if (thread->exited)
		opd_tasks_set_exited(&tracker->tasks, thread, true);
	if (!must_wait(tracker, process, mapping, user_addr) ||
	    tracker->waiting_size >= MAX_WAITING_SIZE)
		return thread;
	op_vec_push(&process->waiting, { opd_sample_copy(record), user_addr });
	tracker->waiting_size += opd_sample_copy_size(record);
	return NULL;
}
