#include "daemon/frames/jit/jit.h"

#include "daemon/frames/jit/naming.h"
#include "libop/base/clock.h"

enum {
	MAX_RUNTIMES = 512,
	MAX_REGION_NAMES_SIZE = 1 << 20,
	/* For all runtimes together. */
	ROUND_BUDGET = 4 << 20,
	PACK_BUDGET = 256 << 20,
	MAX_CODES = 1 << 20,
	MAX_OPEN_QUESTIONS = 4 * OPD_MAX_OPEN_QUESTIONS,
	MAX_SOURCE_CODES = 1 << 18,
};

static void drop_runtime(struct opd_jit *jit, struct opd_runtime *runtime)
{
	HASH_DEL(jit->runtimes, runtime);
	opd_runtime_destroy(runtime);
}

void opd_jit_deinit(struct opd_jit *jit)
{
	while (jit->runtimes)
		drop_runtime(jit, jit->runtimes);
	opd_attacher_destroy(jit->attacher);
	op_vec_deinit(&jit->by_image);
	opd_code_pages_clear(&jit->pages);
	op_interner_deinit(&jit->region_names);
}

static struct opd_jit_clock read_clock(const struct opd_host *host)
{
	return (struct opd_jit_clock){ host->now_ns(host->context),
				       host->wall_offset_ns(host->context) };
}

static struct opd_runtime *runtime_of(struct opd_jit *jit, const struct opd_process *process,
				      uint64_t time_ns)
{
	struct opd_runtime *runtime;

	HASH_FIND(hh, jit->runtimes, &process->life, sizeof(process->life), runtime);
	if (runtime)
		return runtime;
	if (HASH_COUNT(jit->runtimes) >= MAX_RUNTIMES) {
		opd_collector_note(
			jit->collector, time_ns,
			"more than 512 processes ran anonymous code at once, and the code of the rest has no names");
		return NULL;
	}
	runtime = opd_runtime_create(jit->host, process, read_clock(jit->host));
	/* Each era repeats the stacks that pass through its code. */
	runtime->least_era_ns = jit->options->stack_depth ? OP_SECOND : 50 * OP_MILLISECOND;
	runtime->followed_round = jit->round - 1;
	for (size_t i = 0; i < OPD_MAX_ANCESTORS; i++) {
		const struct opd_ancestor *ancestor = &process->ancestors[i];
		const struct opd_runtime *known;

		HASH_FIND(hh, jit->runtimes, &ancestor->life, sizeof(ancestor->life), known);
		if (known)
			opd_runtime_inherit(runtime, known, ancestor->forked_ns);
	}
	HASH_ADD(hh, jit->runtimes, life, sizeof(runtime->life), runtime);
	if (jit->options->attach_jvm)
		opd_attacher_offer(&jit->attacher, jit->host, process);
	return runtime;
}

static struct opd_follow_options follow_options(struct opd_jit *jit,
						const struct opd_process *process, uint64_t time_ns)
{
	return (struct opd_follow_options){
		.process = process,
		.tid = process ? opd_process_live_tid(jit->tasks, process) : -1,
		.time_ns = time_ns,
		.clock = read_clock(jit->host),
		.budget = &jit->budget,
		.max_codes = jit->max_codes ? jit->max_codes : MAX_SOURCE_CODES,
		.collector = jit->collector,
	};
}

void opd_jit_mark(struct opd_jit *jit, const struct opd_process *process, uint64_t time_ns,
		  bool is_leaf, struct opd_frame *frame)
{
	struct opd_runtime *runtime = runtime_of(jit, process, time_ns);
	uint32_t image = opd_collector_image(jit->collector, process, frame);

	/* The second is an overflow row, and the third a region too large for versions. */
	if (!runtime || jit->collector->batch->pack->images.items[image].kind != OP_IMAGE_ANON ||
	    frame->region_end - frame->region_start > OP_ANON_OFFSET_MASK)
		return;
	if (runtime->followed_round != jit->round) {
		struct opd_follow_options options = follow_options(jit, process, time_ns);

		opd_runtime_follow(runtime, &options);
		runtime->followed_round = jit->round;
	}
	while (jit->by_image.count <= image)
		op_vec_push(&jit->by_image, NULL);
	jit->by_image.items[image] = runtime;
	frame->offset |= (uint64_t)opd_runtime_slice(runtime, time_ns) << OP_ANON_OFFSET_BITS;
	if (is_leaf && jit->options->keep_code)
		opd_code_pages_save(&jit->pages, jit->host, process->life,
				    opd_process_live_tid(jit->tasks, process), frame->runtime_addr);
}

/* The process, while it is in that life. */
static const struct opd_process *process_of(const struct opd_jit *jit,
					    const struct opd_runtime *runtime)
{
	const struct opd_process *process = opd_tasks_process(jit->tasks, runtime->owner.pid);

	return process && process->life == runtime->life ? process : NULL;
}

/* A map has no times, so only reading it now tells what the child has from what comes later. */
static void follow_if_forked(struct opd_jit *jit, struct opd_runtime *runtime)
{
	const struct opd_process *process = process_of(jit, runtime);

	if (!process || process->last_fork_ns == runtime->followed_fork_ns)
		return;

	struct opd_follow_options options = follow_options(jit, process, process->last_fork_ns);

	runtime->followed_fork_ns = process->last_fork_ns;
	opd_runtime_follow(runtime, &options);
}

void opd_jit_begin_round(struct opd_jit *jit)
{
	size_t code_count = 0, source_count = 0;

	for (struct opd_runtime *runtime = jit->runtimes; runtime; runtime = runtime->hh.next) {
		follow_if_forked(jit, runtime);
		code_count += opd_runtime_code_count(runtime);
		source_count += runtime->source_count;
	}
	if (code_count > MAX_CODES && source_count)
		jit->max_codes = OP_MIN(MAX_CODES / source_count, MAX_SOURCE_CODES);
	else if (code_count < MAX_CODES / 2)
		jit->max_codes = 0;
	jit->budget = ROUND_BUDGET;
	jit->round++;
}

/* Adds a question for each marked location to its runtime's open ones. */
static void ask(struct opd_jit *jit, const struct op_pack *pack)
{
	for (uint32_t id = 0; id < pack->locations.count; id++) {
		const struct op_location *location = &pack->locations.items[id];
		struct opd_runtime *runtime = location->image < jit->by_image.count ?
						      jit->by_image.items[location->image] :
						      NULL;

		if (!runtime)
			continue;

		const struct op_image *image = &pack->images.items[location->image];
		struct opd_slice slice =
			runtime->slices.items[location->offset >> OP_ANON_OFFSET_BITS];
		bool has_room = jit->region_names.total_size < MAX_REGION_NAMES_SIZE;

		op_vec_push(&runtime->open,
			    { image->start + (location->offset & OP_ANON_OFFSET_MASK),
			      slice.first_ns, slice.last_ns, .region_start = image->start,
			      .region_end = image->end,
			      .region_name =
				      has_room ? op_intern(&jit->region_names, image->name) : NULL,
			      .era = slice.era, .location = id });
	}
}

void opd_jit_name_pack(struct opd_jit *jit, uint64_t time_ns)
{
	size_t open_room = MAX_OPEN_QUESTIONS;
	struct opd_runtime *runtime, *next;

	jit->budget = PACK_BUDGET;
	opd_attacher_report(jit->attacher, jit->collector, time_ns);
	ask(jit, jit->collector->batch->pack);
	HASH_ITER (hh, jit->runtimes, runtime, next) {
		const struct opd_process *process = process_of(jit, runtime);
		struct opd_follow_options options = follow_options(jit, process, time_ns);
		bool is_over = !process || opd_process_has_ended(jit->tasks, process);
		struct opd_naming naming = {
			runtime, jit->collector, &jit->pages,
			time_ns, is_over,	 OP_MIN(open_room, OPD_MAX_OPEN_QUESTIONS)
		};

		options.must_search = true;
		options.has_ended = is_over;
		if (runtime->open.count) {
			opd_runtime_follow(runtime, &options);
			opd_name_runtime(&naming);
		}
		open_room -= runtime->open.count;
		runtime->slices.count = 0;
		if (is_over)
			drop_runtime(jit, runtime);
	}
	jit->by_image.count = 0;
	opd_code_pages_clear(&jit->pages);
	if (!jit->runtimes)
		op_interner_deinit(&jit->region_names);
}
