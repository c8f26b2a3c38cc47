#include "daemon/frames/jit/jit.h"

#include "daemon/frames/jit/naming.h"
#include "libop/base/clock.h"

enum {
	MAX_PROCESSES = 512,
	MAX_REGION_NAMES_SIZE = 1 << 20,
	/* For all processes together. */
	ROUND_BUDGET = 4 << 20,
	PACK_BUDGET = 256 << 20,
	MAX_CODES = 1 << 20,
	MAX_OPEN_QUESTIONS = 4 * OPD_MAX_OPEN_QUESTIONS,
	MAX_FILE_CODES = 1 << 18,
};

static void drop_process(struct opd_jit *jit, struct opd_jit_process *jitted)
{
	HASH_DEL(jit->processes, jitted);
	opd_jit_process_destroy(jitted);
}

void opd_jit_init(struct opd_jit *jit, const struct opd_host *host,
		  const struct opd_collect_options *options, const struct opd_tasks *tasks)
{
	*jit = (struct opd_jit){ host, options, tasks, .round = 1, .budget = ROUND_BUDGET };
}

void opd_jit_deinit(struct opd_jit *jit)
{
	op_string_vec_deinit(&jit->notes);
	while (jit->processes)
		drop_process(jit, jit->processes);
	op_vec_deinit(&jit->by_image);
	opd_code_pages_clear(&jit->pages);
	op_interner_deinit(&jit->region_names);
}

static struct opd_jit_clock read_clock(const struct opd_host *host)
{
	return (struct opd_jit_clock){ host->now_ns(host->context),
				       host->wall_offset_ns(host->context) };
}

static struct opd_jit_process *jitted_of(struct opd_jit *jit, const struct opd_process *process)
{
	struct opd_jit_process *jitted;

	HASH_FIND(hh, jit->processes, &process->exec_id, sizeof(process->exec_id), jitted);
	if (jitted)
		return jitted;
	if (HASH_COUNT(jit->processes) >= MAX_PROCESSES) {
		if (!jit->notes.count)
			op_vec_push(
				&jit->notes,
				op_strdup(
					"more than 512 processes ran anonymous code at once, and the code of the rest has no names"));
		return NULL;
	}
	jitted = opd_jit_process_create(jit->host, process, read_clock(jit->host));
	/* Each generation stores again the stacks that pass through open code, so make fewer. */
	jitted->least_generation_ns = jit->options->stack_depth ? OP_SECOND : 50 * OP_MILLISECOND;
	jitted->followed_round = jit->round - 1;
	for (size_t i = 0; i < OPD_MAX_ANCESTORS; i++) {
		const struct opd_ancestor *ancestor = &process->ancestors[i];
		const struct opd_jit_process *known;

		HASH_FIND(hh, jit->processes, &ancestor->exec_id, sizeof(ancestor->exec_id), known);
		if (known)
			opd_jit_process_inherit(jitted, known, ancestor->forked_ns);
	}
	HASH_ADD(hh, jit->processes, exec_id, sizeof(jitted->exec_id), jitted);
	return jitted;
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
		.max_codes = jit->max_codes ? jit->max_codes : MAX_FILE_CODES,
		.notes = &jit->notes,
	};
}

void opd_jit_mark(struct opd_jit *jit, const struct opd_process *process, uint64_t time_ns,
		  uint32_t image, bool is_leaf, struct opd_frame *frame)
{
	struct opd_jit_process *jitted = jitted_of(jit, process);

	/* So large a region leaves no room for versions in its offsets. */
	if (!jitted || frame->region_end - frame->region_start > OP_ANON_OFFSET_MASK)
		return;
	if (jitted->followed_round != jit->round) {
		struct opd_follow_options options = follow_options(jit, process, time_ns);

		opd_jit_process_follow(jitted, &options);
		jitted->followed_round = jit->round;
	}
	while (jit->by_image.count <= image)
		op_vec_push(&jit->by_image, NULL);
	jit->by_image.items[image] = jitted;
	frame->offset |= (uint64_t)opd_jit_process_interval(jitted, time_ns) << OP_ANON_OFFSET_BITS;
	if (is_leaf && jit->options->keep_code)
		opd_code_pages_save(&jit->pages, jit->host, process->exec_id,
				    opd_process_live_tid(jit->tasks, process), frame->runtime_addr);
}

/* NULL once the process has gone or has called exec. */
static const struct opd_process *process_of(const struct opd_jit *jit,
					    const struct opd_jit_process *jitted)
{
	const struct opd_process *process = opd_tasks_process(jit->tasks, jitted->owner.pid);

	return process && process->exec_id == jitted->exec_id ? process : NULL;
}

/* A map has no times, so only reading it now tells what the child has from what comes later. */
static void follow_if_forked(struct opd_jit *jit, struct opd_jit_process *jitted)
{
	const struct opd_process *process = process_of(jit, jitted);

	if (!process || process->last_fork_ns == jitted->followed_fork_ns)
		return;

	struct opd_follow_options options = follow_options(jit, process, process->last_fork_ns);

	jitted->followed_fork_ns = process->last_fork_ns;
	opd_jit_process_follow(jitted, &options);
}

void opd_jit_begin_round(struct opd_jit *jit)
{
	size_t code_count = 0, file_count = 0;

	for (struct opd_jit_process *jitted = jit->processes; jitted; jitted = jitted->hh.next) {
		follow_if_forked(jit, jitted);
		code_count += opd_jit_process_code_count(jitted);
		file_count += jitted->file_count;
	}
	if (code_count > MAX_CODES && file_count)
		jit->max_codes = OP_MIN(MAX_CODES / file_count, MAX_FILE_CODES);
	else if (code_count < MAX_CODES / 2)
		jit->max_codes = 0;
	jit->budget = ROUND_BUDGET;
	jit->round++;
}

/* Adds a question for each marked location to its process's open ones. */
static void ask(struct opd_jit *jit, const struct op_pack *pack)
{
	for (uint32_t id = 0; id < pack->locations.count; id++) {
		const struct op_location *location = &pack->locations.items[id];
		struct opd_jit_process *jitted = location->image < jit->by_image.count ?
							 jit->by_image.items[location->image] :
							 NULL;

		if (!jitted)
			continue;

		const struct op_image *image = &pack->images.items[location->image];
		struct opd_jit_interval interval =
			jitted->intervals.items[location->offset >> OP_ANON_OFFSET_BITS];
		bool has_room = jit->region_names.total_size < MAX_REGION_NAMES_SIZE;

		jitted->region_id = image->id;
		op_vec_push(&jitted->open,
			    { image->start + (location->offset & OP_ANON_OFFSET_MASK),
			      interval.first_ns, interval.last_ns, .region_start = image->start,
			      .region_end = image->end,
			      .region_name =
				      has_room ? op_intern(&jit->region_names, image->name) : NULL,
			      .generation = interval.generation, .location = id });
	}
}

void opd_jit_name_pack(struct opd_jit *jit, struct op_pack *pack, uint64_t time_ns)
{
	size_t open_room = MAX_OPEN_QUESTIONS;
	struct opd_jit_process *jitted, *next;

	jit->budget = PACK_BUDGET;
	ask(jit, pack);
	HASH_ITER (hh, jit->processes, jitted, next) {
		const struct opd_process *process = process_of(jit, jitted);
		struct opd_follow_options options = follow_options(jit, process, time_ns);
		bool is_over = !process || opd_process_has_ended(jit->tasks, process);
		struct opd_naming naming = {
			jitted,	     pack,    &jit->notes,
			&jit->pages, is_over, OP_MIN(open_room, OPD_MAX_OPEN_QUESTIONS)
		};

		options.must_search = true;
		options.has_ended = is_over;
		if (jitted->open.count) {
			opd_jit_process_follow(jitted, &options);
			opd_jit_name_process(&naming);
		}
		open_room -= jitted->open.count;
		jitted->intervals.count = 0;
		if (is_over)
			drop_process(jit, jitted);
	}
	jit->by_image.count = 0;
	opd_code_pages_clear(&jit->pages);
	if (!jit->processes)
		op_interner_deinit(&jit->region_names);
}
