#include "daemon/frames/placer.h"

#include "libop/base/file.h"

enum { MAX_OPEN_MEMORIES = 64, MEMORY_IDLE_ROUNDS = 20 };

/* One of the two parts of the kernel's call chain. */
struct chain {
	const uint64_t *addresses;
	uint32_t length;
};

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
static bool chain_is_full(const struct opd_sample *sample)
{
	uint32_t room = sample->setup.max_callchain ?: PERF_MAX_STACK_DEPTH;

	return chain_part(sample, (uint64_t)PERF_CONTEXT_KERNEL).length +
		       chain_part(sample, (uint64_t)PERF_CONTEXT_USER).length >=
	       room;
}

static bool add_kernel_frame(struct opd_placer *placer, uint64_t runtime_addr, uint64_t time_ns)
{
	struct opd_frame frame = { .runtime_addr = runtime_addr };

	if (!opd_kernel_locate(placer->kernel, time_ns, &frame))
		return false;
	if (frame.image->stored_flush != placer->tracker->files.flush)
		opd_offer_kernel_image(&placer->tracker->files.offers, placer->tracker->files.flush,
				       frame.image);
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

	if (!mapping || opd_tracker_doubts(placer->tracker, placer->process))
		return NULL;
	if (mapping->origin &&
	    opd_is_moved_text(&placer->moved_pages,
			      &(struct opd_moved_query){ &placer->tracker->files,
							 placer->process->exec_id, live_tid(placer),
							 mapping, runtime_addr }))
		mapping = mapping->origin;
	if (mapping->prepared_flush != placer->tracker->files.flush)
		opd_files_prepare(&placer->tracker->files, live_tid(placer), mapping);
	return mapping;
}

static int open_mapping(void *context, const struct opd_mapping *mapping)
{
	struct opd_placer *placer = context;

	return opd_files_open_often(&placer->tracker->files, live_tid(placer), mapping);
}

static void close_memories(struct opd_placer *placer)
{
	op_for_each (memory, &placer->memories)
		op_cleanup_close(&memory->fd);
	op_table_deinit(&placer->memories);
}

static void close_idle_memories(struct opd_placer *placer)
{
	uint32_t kept = 0;

	op_for_each (memory, &placer->memories)
		if (memory->fd >= 0 && memory->idle_rounds++ < MEMORY_IDLE_ROUNDS)
			placer->memories.items[kept++] = *memory;
		else
			op_cleanup_close(&memory->fd);
	if (kept == placer->memories.count)
		return;
	placer->memories.count = kept;
	op_table_reindex(&placer->memories, sizeof(struct opd_open_memory),
			 offsetof(struct opd_open_memory, fd));
}

static bool read_memory(void *context, uint64_t runtime_addr, void *ret, size_t size)
{
	struct opd_placer *placer = context;
	const struct opd_host *host = placer->host;

	if (!host->open_memory)
		return host->read_memory &&
		       host->read_memory(host->context, live_tid(placer), runtime_addr, ret, size);

	uint32_t id = op_table_find(&placer->memories, fd, { placer->process->exec_id });

	if (id == OP_NONE) {
		if (placer->memories.count == MAX_OPEN_MEMORIES)
			close_memories(placer);
		id = op_table_id(&placer->memories, fd,
				 { placer->process->exec_id,
				   host->open_memory(host->context, live_tid(placer)) });
	}

	struct opd_open_memory *memory = &placer->memories.items[id];
	bool was_read = op_read_at(memory->fd, ret, size, runtime_addr);

	/* Opened through a thread that was exiting, it may read nothing, and so is opened anew. */
	memory->idle_rounds = was_read ? 0 : MEMORY_IDLE_ROUNDS;
	return was_read;
}

static bool is_in_doubt(struct opd_placer *placer, uint64_t runtime_addr, uint64_t time_ns)
{
	struct opd_mapping *mapping = opd_maps_find(placer->process->maps, runtime_addr);

	return mapping && !opd_tracker_confirm(placer->tracker, placer->process, mapping,
					       runtime_addr, time_ns);
}

static inline struct opd_frame frame_in(const struct opd_mapping *mapping, uint64_t runtime_addr)
{
	return (struct opd_frame){ mapping->image, opd_mapping_offset(mapping, runtime_addr),
				   runtime_addr, mapping->made_start, mapping->made_end };
}

static bool add_user_frame(struct opd_placer *placer, uint64_t runtime_addr)
{
	const struct opd_mapping *mapping = find_mapping(placer, runtime_addr);

	if (mapping)
		op_vec_push(&placer->frames, frame_in(mapping, runtime_addr));
	return mapping;
}

/* Adds the frames of `user_stack` from `first` on that lie in the mapping, and returns the next. */
static size_t add_callers_in(struct opd_placer *placer, const struct opd_mapping *mapping,
			     size_t first)
{
	const struct opd_native_frame *native = placer->user_stack.items;
	const struct opd_mapping in = *mapping;
	size_t i = first, count = placer->user_stack.count;

	op_vec_reserve(&placer->frames, placer->frames.count + count - first);
	for (struct opd_frame *next = placer->frames.items + placer->frames.count;
	     i < count && native[i].runtime_addr - in.start < in.end - in.start; i++)
		*next++ = frame_in(&in, native[i].runtime_addr);
	placer->frames.count += i - first;
	return i;
}

/* Adds the frames of `user_stack` from `first` on. False if one has no mapping to be trusted. */
static bool add_user_callers(struct opd_placer *placer, size_t first, uint64_t time_ns)
{
	struct opd_process *process = placer->process;

	for (size_t i = first; i < placer->user_stack.count;) {
		uint64_t runtime_addr = placer->user_stack.items[i++].runtime_addr;
		struct opd_mapping *mapping = opd_maps_find(process->maps, runtime_addr);

		if (!mapping ||
		    !opd_tracker_confirm_caller(placer->tracker, process, mapping, runtime_addr,
						time_ns) ||
		    !add_user_frame(placer, runtime_addr))
			return false;
		/* Otherwise, what holds for one address in it may not hold for the next. */
		if (!process->reading && !mapping->origin)
			i = add_callers_in(placer, mapping, i);
	}
	return true;
}

static void add_unknown_frame(struct opd_placer *placer, uint64_t runtime_addr)
{
	/* The upper half of the address space is the kernel's. */
	if (placer->kernel->is_concealed && (int64_t)runtime_addr < 0)
		runtime_addr = 0;
	op_vec_push(
		&placer->frames,
		{ .image = placer->unknown, .offset = runtime_addr, .runtime_addr = runtime_addr });
}

/* Returns why it is unknown, or 0. */
static enum op_counter add_leaf(struct opd_placer *placer, const struct opd_record *record,
				uint64_t ip)
{
	enum opd_mode mode = opd_sample_mode(placer->host, record);

	if (mode == OPD_MODE_USER && is_in_doubt(placer, ip, record->time_ns)) {
		add_unknown_frame(placer, ip);
		return OP_UNKNOWN_UNCONFIRMED;
	}
	if (mode == OPD_MODE_USER ?
		    add_user_frame(placer, ip) :
		    mode == OPD_MODE_KERNEL && add_kernel_frame(placer, ip, record->time_ns))
		return 0;
	if (mode == OPD_MODE_USER && opd_sample_is_outside(placer->host, record)) {
		op_vec_push(&placer->frames, { .image = placer->outside });
		return OP_UNKNOWN_OUTSIDE;
	}
	add_unknown_frame(placer, ip);
	if (mode == OPD_MODE_USER)
		return opd_tracker_doubts(placer->tracker, placer->process) ? OP_UNKNOWN_MAPS_LOST :
									      OP_UNKNOWN_NO_MAPPING;
	return mode == OPD_MODE_KERNEL ? OP_UNKNOWN_KERNEL : OP_UNKNOWN_GUEST;
}

/* Fills `user_stack` with the user's stack, the innermost first, and returns how it ended. */
static enum op_counter walk_user_stack(struct opd_placer *placer, const struct opd_record *record)
{
	struct chain chain = chain_part(&record->sample, (uint64_t)PERF_CONTEXT_USER);
	struct opd_walk_request request = {
		.sample = &record->sample,
		.chain = chain.addresses,
		.chain_length = chain.length,
		.chain_is_full = chain_is_full(&record->sample),
		.is_precise = opd_sample_mode(placer->host, record) == OPD_MODE_USER &&
			      record->sample.setup.is_precise,
		.machine = placer->host->machine,
		.max_frames = placer->options->stack_depth,
		.space = { find_mapping, open_mapping, read_memory, placer },
		.step = placer->scripts.host ? opd_scripts_step : NULL,
		.step_context = &placer->scripts,
	};

	return opd_unwind(&placer->rules, &request, &placer->user_stack);
}

/* For a sample in the kernel: whether there is nothing in user space to return to. */
static bool has_no_user_stack(const struct opd_thread *thread, const struct opd_sample *sample)
{
	uint32_t length = chain_part(sample, (uint64_t)PERF_CONTEXT_USER).length;

	if (sample->user_stack_size || length > 1)
		return false;
	/* Within exec, the registers are still those of the program that has gone. */
	if (thread->exited || thread->process->is_starting)
		return true;
	if (chain_part(sample, OPD_CONTEXT_USER_DEFERRED).addresses)
		return false;
	if (sample->setup.wants_user_regs)
		return !sample->user_abi;
	return !length && (!sample->setup.omits_user_chain || !thread->process->program);
}

/* Adds those from `first` on in the kernel's chain, and the user's. */
static enum op_counter add_callers_from(struct opd_placer *placer, const struct opd_thread *thread,
					const struct opd_record *record, uint32_t first)
{
	struct chain chain = chain_part(&record->sample, (uint64_t)PERF_CONTEXT_KERNEL);
	bool in_kernel = opd_sample_mode(placer->host, record) == OPD_MODE_KERNEL;

	for (uint32_t i = first; in_kernel && i < chain.length; i++)
		if (!add_kernel_frame(placer, chain.addresses[i] - 1, record->time_ns))
			add_unknown_frame(placer, chain.addresses[i] - 1);
	if (in_kernel && chain.length && has_no_user_stack(thread, &record->sample))
		return chain_is_full(&record->sample) ? OP_STACK_DEPTH : OP_STACK_WHOLE;
	thread->process->is_starting = false;

	enum op_counter end = walk_user_stack(placer, record);

	placer->first_user_frame = placer->frames.count - !in_kernel;
	return add_user_callers(placer, !in_kernel, record->time_ns) ? end : OP_STACK_NO_MAPPING;
}

static enum op_counter add_callers(struct opd_placer *placer, const struct opd_thread *thread,
				   const struct opd_record *record)
{
	const struct opd_stack_setup *setup = &record->sample.setup;

	if (setup->is_shed)
		return OP_STACK_SHED;
	if (!setup->is_precise || opd_sample_mode(placer->host, record) != OPD_MODE_KERNEL ||
	    setup->omits_kernel_chain)
		return add_callers_from(placer, thread, record, 1);

	struct chain chain = chain_part(&record->sample, (uint64_t)PERF_CONTEXT_KERNEL);
	struct opd_kernel_callers callers =
		opd_kernel_callers_of(&placer->kernel_functions, placer->host, record->sample.ip,
				      chain.addresses, chain.length);

	if (callers.is_proved)
		return add_callers_from(placer, thread, record, callers.first);
	if (callers.first < chain.length)
		add_callers_from(placer, thread, record, callers.first);
	return OP_STACK_SKID;
}

static bool has_stack(const struct opd_placer *placer, const struct opd_record *record)
{
	return placer->options->stack_depth && !record->sample.setup.is_shed;
}

/* With no stack, a runtime is asked only about generated code. */
static bool may_have_script(const struct opd_placer *placer, const struct opd_record *record)
{
	if (!placer->finds_scripts || opd_tracker_doubts(placer->tracker, placer->process))
		return false;
	return has_stack(placer, record) ||
	       placer->frames.items->image->known.kind == OP_IMAGE_ANON;
}

static void add_script_frames(struct opd_placer *placer, struct opd_placed *placed)
{
	const struct opd_sample *sample = &placed->record->sample;
	const struct opd_space space = { find_mapping, open_mapping, read_memory, placer };

	if (!has_stack(placer, placed->record))
		op_vec_push(&placer->user_stack, { sample->ip });
	if (!placer->user_stack.count)
		return;

	struct opd_vm_sample seen = {
		.record = placed->record,
		.arch = opd_arch_find(placer->host->machine, PERF_SAMPLE_REGS_ABI_64),
		.native = placer->user_stack.items,
		.native_count = (uint32_t)(placer->frames.count - placer->first_user_frame),
		.native_end = has_stack(placer, placed->record) ? placed->stack_end : 0,
		.stack = { sample->user_stack, placer->user_stack.items->sp,
			   sample->user_stack_size, sample->stack_pieces,
			   sample->stack_piece_count },
		.space = &space,
	};

	placed->script = opd_scripts_merge(&placer->scripts, &seen, &placer->frames);
	if (placed->script == OP_SCRIPT_DEPTH && placed->stack_end)
		placed->stack_end = OP_STACK_DEPTH;
}

static void place_unsampled(struct opd_placer *placer, struct opd_placed *ret)
{
	opd_scripts_begin(&placer->scripts, NULL, false);
	op_vec_push(&placer->frames, { .image = placer->unsampled });
	ret->frames = placer->frames.items;
	ret->frame_count = 1;
	ret->unknown = OP_UNKNOWN_UNSAMPLED;
	ret->stack_end = OP_STACK_NO_USER_STATE;
}

void opd_placer_place(struct opd_placer *placer, const struct opd_thread *thread,
		      const struct opd_record *record, uint64_t returned_from,
		      struct opd_placed *ret)
{
	uint32_t depth = placer->options->stack_depth;

	*ret = (struct opd_placed){ record, thread };
	placer->frames.count = placer->user_stack.count = placer->first_user_frame = 0;
	placer->process = thread->process;
	if (record->sample.setup.is_unsampled) {
		place_unsampled(placer, ret);
		return;
	}
	ret->unknown = add_leaf(placer, record, returned_from ? returned_from : record->sample.ip);
	opd_scripts_begin(&placer->scripts,
			  may_have_script(placer, record) ? thread->process : NULL,
			  has_stack(placer, record));
	if (depth) {
		if (returned_from)
			add_leaf(placer, record, record->sample.ip - 1);
		/* Its callers would be found by the rules of a file that may have gone. */
		ret->stack_end = ret->unknown == OP_UNKNOWN_UNCONFIRMED ?
					 OP_STACK_NO_MAPPING :
					 add_callers(placer, thread, record);
	}
	if (placer->scripts.host)
		add_script_frames(placer, ret);
	if (depth && placer->frames.count > depth) {
		placer->frames.count = depth;
		ret->stack_end = OP_STACK_DEPTH;
	}
	ret->frames = placer->frames.items;
	ret->frame_count = (uint32_t)placer->frames.count;
}

void opd_placer_init(struct opd_placer *placer, const struct opd_collect_options *options,
		     struct opd_tracker *tracker, struct opd_kernel *kernel)
{
	*placer = (struct opd_placer){ tracker->host, options, tracker, kernel };
	placer->unknown = opd_image_create(&(struct op_image){ .name = "[unknown]" });
	placer->outside = opd_image_create(&(struct op_image){ .name = "[" OPD_OUTSIDE "]" });
	placer->unsampled = opd_image_create(&(struct op_image){ .name = OP_UNSAMPLED_NAME });
	placer->rules.tables_budget = OPD_UNWIND_TABLES_BUDGET;
	placer->scripts.vms.tracker = tracker;
	placer->scripts.vms.captures = options->stack_depth;
	placer->scripts.keeps_code = options->keep_code;
	kernel->is_concealed = options->conceals_kernel;
}

void opd_placer_deinit(struct opd_placer *placer)
{
	opd_image_unref(placer->unknown);
	opd_image_unref(placer->outside);
	opd_image_unref(placer->unsampled);
	close_memories(placer);
	opd_rules_deinit(&placer->rules);
	opd_scripts_deinit(&placer->scripts);
	op_table_deinit(&placer->moved_pages);
	op_vec_deinit(&placer->kernel_functions.starts);
	op_vec_deinit(&placer->user_stack);
	op_vec_deinit(&placer->frames);
}

void opd_placer_end_round(struct opd_placer *placer)
{
	close_idle_memories(placer);
	opd_rules_close_files(&placer->rules);
}
