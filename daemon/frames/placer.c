#include "daemon/frames/placer.h"

#define OUTSIDE "outside"

enum mode { MODE_USER, MODE_KERNEL, MODE_GUEST };

/* One of the two parts of the kernel's call chain. */
struct chain {
	const uint64_t *addresses;
	uint32_t length;
};

static enum mode mode_of(const struct opd_placer *placer, const struct opd_record *record)
{
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_KERNEL)
		return MODE_GUEST;
	/* A counter's skid can carry a sample across a system call, but not its address. */
	if (placer->options->host->snapshot && sizeof(void *) == 8)
		return record->sample.ip >> 63 ? MODE_KERNEL : MODE_USER;
	return mode == PERF_RECORD_MISC_USER ? MODE_USER : MODE_KERNEL;
}

static struct chain chain_part(const struct opd_sample *sample, uint64_t context)
{
	struct chain part = { 0 };
	uint32_t at = 0;

	while (at < sample->callchain_length && sample->callchain[at] != context)
		at++;
	if (at++ == sample->callchain_length)
		return part;
	part.addresses = sample->callchain + at;
	while (at + part.length < sample->callchain_length &&
	       part.addresses[part.length] < (uint64_t)PERF_CONTEXT_MAX)
		part.length++;
	return part;
}

/* Whether the kernel ended the chain because it had no more room. */
static bool chain_is_full(const struct opd_stream *stream, const struct opd_sample *sample)
{
	uint32_t room = stream->attr.sample_max_stack ? stream->attr.sample_max_stack :
							PERF_MAX_STACK_DEPTH;

	return chain_part(sample, (uint64_t)PERF_CONTEXT_KERNEL).length +
		       chain_part(sample, (uint64_t)PERF_CONTEXT_USER).length >=
	       room;
}

static bool add_kernel_frame(struct opd_placer *placer, uint64_t runtime_addr, uint64_t time_ns)
{
	struct opd_frame frame = { .runtime_addr = runtime_addr };
	uint32_t pack_serial = placer->collector->pack_serial;

	if (!opd_kernel_locate(placer->kernel, time_ns, &frame))
		return false;
	if (frame.image->pack_serial != pack_serial)
		opd_files_prepare_kernel(&placer->tracker->files, frame.image, pack_serial);
	op_vec_push(&placer->frames, frame);
	return true;
}

static int32_t live_tid(const struct opd_placer *placer)
{
	return opd_process_live_tid(&placer->tracker->tasks, placer->process);
}

static const struct opd_mapping *find_mapping(void *context, uint64_t runtime_addr)
{
	struct opd_placer *placer = context;
	struct opd_mapping *mapping = opd_maps_find(placer->process->maps, runtime_addr);
	uint32_t pack_serial = placer->collector->pack_serial;

	if (!mapping || opd_tracker_doubts(placer->tracker, placer->process))
		return NULL;
	if (mapping->origin &&
	    opd_is_moved_text(&placer->moved_pages,
			      &(struct opd_moved_query){ &placer->tracker->files,
							 placer->process->life, live_tid(placer),
							 mapping, runtime_addr }))
		mapping = mapping->origin;
	if (mapping->tried_pack != pack_serial)
		opd_files_prepare(&placer->tracker->files, live_tid(placer), mapping, pack_serial);
	return mapping;
}

static int open_mapping(void *context, const struct opd_mapping *mapping)
{
	struct opd_placer *placer = context;

	return opd_files_open(&placer->tracker->files, live_tid(placer), mapping);
}

static bool read_memory(void *context, uint64_t runtime_addr, void *ret, size_t size)
{
	const struct opd_placer *placer = context;
	const struct opd_host *host = placer->options->host;

	return host->read_memory &&
	       host->read_memory(host->context, live_tid(placer), runtime_addr, ret, size);
}

static bool confirm_caller(struct opd_placer *placer, uint64_t runtime_addr, uint64_t time_ns)
{
	struct opd_mapping *mapping = opd_maps_find(placer->process->maps, runtime_addr);

	return mapping && opd_tracker_confirm_caller(placer->tracker, placer->process, mapping,
						     runtime_addr, time_ns);
}

static bool add_user_frame(struct opd_placer *placer, uint64_t runtime_addr)
{
	const struct opd_mapping *mapping = find_mapping(placer, runtime_addr);

	if (!mapping)
		return false;
	op_vec_push(&placer->frames, { mapping->image, opd_mapping_offset(mapping, runtime_addr),
				       runtime_addr, mapping->made_start, mapping->made_end });
	return true;
}

static void add_unknown_frame(struct opd_placer *placer, uint64_t runtime_addr)
{
	op_vec_push(
		&placer->frames,
		{ .image = placer->unknown, .offset = runtime_addr, .runtime_addr = runtime_addr });
}

static bool is_outside(const struct opd_placer *placer, const struct opd_record *record)
{
	return !record->pid && placer->options->host->hides_processes;
}

/* Returns why it is unknown, or 0. */
static enum op_counter add_leaf(struct opd_placer *placer, const struct opd_record *record,
				uint64_t ip)
{
	enum mode mode = mode_of(placer, record);

	if (mode == MODE_USER ?
		    add_user_frame(placer, ip) :
		    mode == MODE_KERNEL && add_kernel_frame(placer, ip, record->time_ns))
		return 0;
	if (mode == MODE_USER && is_outside(placer, record)) {
		op_vec_push(&placer->frames, { .image = placer->outside });
		return OP_UNKNOWN_OUTSIDE;
	}
	add_unknown_frame(placer, ip);
	if (mode == MODE_USER)
		return opd_tracker_doubts(placer->tracker, placer->process) ? OP_UNKNOWN_MAPS_LOST :
									      OP_UNKNOWN_NO_MAPPING;
	return mode == MODE_KERNEL ? OP_UNKNOWN_KERNEL : OP_UNKNOWN_GUEST;
}

/* Fills `user_stack` with the user's stack, the innermost first, and returns how it ended. */
static enum op_counter walk_user_stack(struct opd_placer *placer, const struct opd_record *record)
{
	const struct opd_stream *stream = &placer->streams->all.items[record->stream];
	struct chain chain = chain_part(&record->sample, (uint64_t)PERF_CONTEXT_USER);
	struct opd_walk_request request = {
		.sample = &record->sample,
		.chain = chain.addresses,
		.chain_length = chain.length,
		.chain_is_full = chain_is_full(stream, &record->sample),
		.is_precise = mode_of(placer, record) == MODE_USER &&
			      opd_sample_is_precise(&stream->attr, record),
		.machine = placer->options->host->machine,
		.max_frames = placer->options->collect.stack_depth,
		.space = { find_mapping, open_mapping, read_memory, placer },
	};

	return opd_unwind(&placer->rules, &request, &placer->user_stack);
}

/* For a sample in the kernel: whether there is nothing in user space to return to. */
static bool has_no_user_stack(const struct opd_stream *stream, const struct opd_thread *thread,
			      const struct opd_sample *sample)
{
	uint32_t length = chain_part(sample, (uint64_t)PERF_CONTEXT_USER).length;

	if (sample->user_stack_size || length > 1)
		return false;
	/* Within exec, the registers are still those of the program that has gone. */
	if (thread->exited || thread->process->is_starting)
		return true;
	if (chain_part(sample, OPD_CONTEXT_USER_DEFERRED).addresses)
		return false;
	if (stream->attr.sample_type & PERF_SAMPLE_REGS_USER)
		return !sample->user_abi;
	return !length && (!stream->attr.exclude_callchain_user || !thread->process->program);
}

/* Adds those from `first` on in the kernel's chain, and the user's. */
static enum op_counter add_callers_from(struct opd_placer *placer, const struct opd_thread *thread,
					const struct opd_record *record, uint32_t first)
{
	const struct opd_stream *stream = &placer->streams->all.items[record->stream];
	struct chain chain = chain_part(&record->sample, (uint64_t)PERF_CONTEXT_KERNEL);
	bool in_kernel = mode_of(placer, record) == MODE_KERNEL;

	for (uint32_t i = first; in_kernel && i < chain.length; i++)
		if (!add_kernel_frame(placer, chain.addresses[i] - 1, record->time_ns))
			add_unknown_frame(placer, chain.addresses[i] - 1);
	if (in_kernel && chain.length && has_no_user_stack(stream, thread, &record->sample))
		return chain_is_full(stream, &record->sample) ? OP_STACK_DEPTH : OP_STACK_WHOLE;
	thread->process->is_starting = false;

	enum op_counter end = walk_user_stack(placer, record);

	for (size_t i = !in_kernel; i < placer->user_stack.count; i++) {
		uint64_t runtime_addr = placer->user_stack.items[i].runtime_addr;

		if (!confirm_caller(placer, runtime_addr, record->time_ns) ||
		    !add_user_frame(placer, runtime_addr))
			return OP_STACK_NO_MAPPING;
	}
	return end;
}

static enum op_counter add_callers(struct opd_placer *placer, const struct opd_thread *thread,
				   const struct opd_record *record)
{
	const struct opd_stream *stream = &placer->streams->all.items[record->stream];

	if (stream->sheds_stacks)
		return OP_STACK_SHED;
	if (!opd_sample_is_precise(&stream->attr, record) ||
	    mode_of(placer, record) != MODE_KERNEL || stream->attr.exclude_callchain_kernel)
		return add_callers_from(placer, thread, record, 1);

	struct chain chain = chain_part(&record->sample, (uint64_t)PERF_CONTEXT_KERNEL);
	struct opd_kernel_callers callers =
		opd_kernel_callers_of(&placer->kernel_functions, placer->options->host,
				      record->sample.ip, chain.addresses, chain.length);

	if (callers.is_proved)
		return add_callers_from(placer, thread, record, callers.first);
	if (callers.first < chain.length)
		add_callers_from(placer, thread, record, callers.first);
	return OP_STACK_SKID;
}

static bool observer_wants(const struct opd_placer *placer, const struct opd_placed *placed)
{
	const struct opd_observer *observer = &placer->options->observer;
	char buffer[OPD_COMM_SIZE + 2];
	struct opd_observed observed = {
		.record = placed->record,
		.comm = placed->thread->comm,
		.application = opd_application_of(placed->thread, buffer),
		.frames = placed->frames,
		.frame_count = placed->frame_count,
		.stack_cut = placed->stack_end && placed->stack_end != OP_STACK_WHOLE,
	};

	return observer->sample(observer->context, &observed);
}

static void count(struct opd_placer *placer, const struct opd_placed *placed)
{
	if (placer->options->host->is_live)
		op_for_each (frame, &placer->frames)
			if (frame->image->known.kind == OP_IMAGE_ANON)
				opd_jit_mark(&placer->jit, placer->process, placed->record->time_ns,
					     frame == placer->frames.items, frame);
	opd_collector_count(placer->collector, placed);
}

static void place(void *context, struct opd_thread *thread, const struct opd_record *record)
{
	struct opd_placer *placer = context;
	const struct opd_observer *observer = &placer->options->observer;
	uint64_t returned_from =
		observer->returned_from ? observer->returned_from(observer->context, record) : 0;
	uint32_t depth = placer->options->collect.stack_depth;
	struct opd_placed placed = {
		.record = record,
		.thread = thread,
		.event = placer->streams->all.items[record->stream].event,
	};

	placer->frames.count = 0;
	placer->process = thread->process;
	placed.unknown =
		add_leaf(placer, record, returned_from ? returned_from : record->sample.ip);
	if (depth) {
		if (returned_from)
			add_leaf(placer, record, record->sample.ip - 1);
		placed.stack_end = add_callers(placer, thread, record);
		if (placer->frames.count > depth) {
			placer->frames.count = depth;
			placed.stack_end = OP_STACK_DEPTH;
		}
	}
	placed.frames = placer->frames.items;
	placed.frame_count = (uint32_t)placer->frames.count;
	if (observer->sample && !observer_wants(placer, &placed))
		opd_collector_drop(placer->collector, placed.event, record->time_ns,
				   OP_DROPPED_FILTERED);
	else
		count(placer, &placed);
}

void opd_placer_init(struct opd_placer *placer)
{
	placer->unknown = opd_image_create(&(struct op_image){ .name = "[unknown]" });
	placer->outside = opd_image_create(&(struct op_image){ .name = "[" OUTSIDE "]" });
	placer->jit = (struct opd_jit){ placer->options->host, &placer->options->collect,
					&placer->tracker->tasks, placer->collector };
	opd_jit_begin_round(&placer->jit);
	placer->rules.tables_budget = OPD_UNWIND_TABLES_BUDGET;
	placer->tracker->place = place;
	placer->tracker->context = placer;
}

void opd_placer_deinit(struct opd_placer *placer)
{
	opd_image_unref(placer->unknown);
	opd_image_unref(placer->outside);
	opd_rules_deinit(&placer->rules);
	opd_jit_deinit(&placer->jit);
	op_table_deinit(&placer->moved_pages);
	op_vec_deinit(&placer->kernel_functions.starts);
	op_vec_deinit(&placer->user_stack);
	op_vec_deinit(&placer->frames);
}

void opd_placer_end_round(struct opd_placer *placer)
{
	opd_rules_close_files(&placer->rules);
	opd_jit_begin_round(&placer->jit);
}

/* Processes that share the pid 0 cannot be told apart, so they are one, and it has no map. */
static void place_outside(struct opd_placer *placer, const struct opd_record *record)
{
	struct opd_thread *thread = opd_tasks_get(&placer->tracker->tasks, 0, 0, record->time_ns);

	if (!*thread->comm) {
		opd_thread_rename(thread, OUTSIDE);
		opd_collector_note(
			placer->collector, record->time_ns,
			"processes outside this PID namespace cannot be told apart, and are counted as [" OUTSIDE
			"]; to name them, record in the host's (docker run --pid=host)");
	}
	place(placer, thread, record);
}

/* The idle task is also charged with the interrupts and softirqs that an idle CPU takes. */
static bool is_idling(const struct opd_placer *placer, const struct opd_record *record)
{
	if (record->pid)
		return false;
	if (!placer->kernel->idle_routines.count)
		return !is_outside(placer, record);
	return opd_kernel_is_idle_routine(placer->kernel, record->sample.ip);
}

void opd_placer_accept(struct opd_placer *placer, const struct opd_record *record)
{
	uint32_t event = placer->streams->all.items[record->stream].event;
	enum mode mode = mode_of(placer, record);
	uint64_t user_addr = mode == MODE_USER ? record->sample.ip : 0;

	if (event == OP_NONE)
		return;
	if (mode == MODE_KERNEL && is_idling(placer, record) &&
	    !placer->options->collect.keep_idle) {
		opd_collector_drop(placer->collector, event, record->time_ns, OP_DROPPED_IDLE);
		return;
	}
	if (is_outside(placer, record)) {
		place_outside(placer, record);
		return;
	}
	opd_tracker_sample(placer->tracker, record, user_addr);
}
