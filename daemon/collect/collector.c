#include "daemon/collect/collector.h"

#include "libop/base/clock.h"
#include "libop/base/text.h"

/* For each pack. */
enum {
	MAX_CONTEXTS = 16384,
	MAX_REGIONS = 4096,
	FULL_ROWS = 1 << 17,
	FULL_IMAGES = MAX_REGIONS / 2,
	FULL_STRINGS_SIZE = 4 << 20,
};

enum { MAX_NOTES = 256 };

static void clear_caches(struct opd_collector *collector)
{
	for (size_t i = 0; i < OPD_CACHED_PATHS; i++)
		collector->paths[i].nodes.count = 0;
	for (size_t i = 0; i < OPD_CACHED_IMAGES; i++)
		opd_image_unref(op_steal(collector->images[i].image));
	memset(collector->contexts, 0, sizeof(collector->contexts));
}

static void begin_pack(struct opd_collector *collector)
{
	struct op_pack *pack = op_pack_create();

	collector->batch = op_new(struct opd_batch);
	collector->batch->pack = pack;
	clear_caches(collector);
	op_table_clear(&collector->regions);
	op_for_each (event, &collector->lasting->events)
		op_pack_event(pack, event);
}

void opd_collector_init(struct opd_collector *collector, const struct opd_collect_options *options,
			const struct opd_tracker *tracker, struct opd_cgroups *cgroups,
			struct op_notifier notifier)
{
	const struct opd_host *host = tracker->host;
	int64_t wall_offset_ns = host->wall_offset_ns(host->context);

	*collector = (struct opd_collector){
		.options = options,
		.notifier = notifier,
		.files = &tracker->files,
		.cgroups = cgroups,
		.processes = { host, &tracker->tasks },
		.nonce =
			(uint64_t)wall_offset_ns + (host->now_ns ? host->now_ns(host->context) : 0),
		.machine = host->machine,
		.lasting = op_pack_create(),
	};
	opd_timeline_init(&collector->timeline, options->window_ns, wall_offset_ns);
	begin_pack(collector);
}

void opd_collector_deinit(struct opd_collector *collector)
{
	clear_caches(collector);
	opd_batch_destroy(collector->batch);
	op_pack_destroy(collector->lasting);
	opd_processes_deinit(&collector->processes);
	opd_idle_deinit(&collector->idle);
	op_table_deinit(&collector->regions);
	op_vec_deinit(&collector->running);
	for (size_t i = 0; i < OPD_CACHED_PATHS; i++) {
		op_vec_deinit(&collector->paths[i].places);
		op_vec_deinit(&collector->paths[i].nodes);
	}
}

uint32_t opd_collector_event(struct opd_collector *collector, const struct op_event_info *event)
{
	uint32_t id = op_pack_event(collector->lasting, event);

	op_pack_event(collector->batch->pack, event);
	if (id == collector->running.count)
		op_vec_push(&collector->running, { 0 });
	return id;
}

void opd_collector_set_fact(struct opd_collector *collector, const char *key, const char *value)
{
	op_pack_set_fact(collector->lasting, key, value);
}

static uint32_t window_at(struct opd_collector *collector, uint64_t time_ns)
{
	return opd_timeline_window(&collector->timeline, collector->batch->pack, time_ns);
}

void opd_collector_note(struct opd_collector *collector, uint64_t time_ns, const char *text)
{
	uint32_t made = collector->lasting->notes.count;

	if (made > MAX_NOTES)
		return;
	if (made == MAX_NOTES)
		text = "there was more to remark on; later remarks are left out";
	op_pack_note(collector->lasting, 0, text);
	if (collector->lasting->notes.count == made)
		return;
	op_pack_note(collector->batch->pack, window_at(collector, time_ns), text);
	op_notify(collector->notifier, OP_WARNING, "%s", text);
}

static void tally(struct opd_collector *collector, uint32_t window, uint32_t event,
		  enum op_counter counter, uint64_t value)
{
	op_pack_tally(collector->batch->pack,
		      &(struct op_tally){ window, event, counter, .value = value });
}

void opd_collector_tally(struct opd_collector *collector, uint32_t event, uint64_t time_ns,
			 enum op_counter counter, uint64_t value)
{
	if (value)
		tally(collector, window_at(collector, time_ns), event, counter, value);
}

void opd_collector_drop(struct opd_collector *collector, uint32_t event, uint64_t time_ns,
			enum op_counter reason, uint32_t count)
{
	opd_collector_tally(collector, event, time_ns, OP_RECEIVED, count);
	opd_collector_tally(collector, event, time_ns, reason, count);
}

static void tally_running(struct opd_collector *collector)
{
	for (uint32_t event = 0; event < collector->running.count; event++) {
		struct opd_running_tally *running = &collector->running.items[event];
		uint32_t window = collector->running_window;

		tally(collector, window, event, OP_RECEIVED, running->stored);
		tally(collector, window, event, OP_STORED, running->stored);
		tally(collector, window, event, OP_STACK_WHOLE, running->whole_stacks);
		*running = (struct opd_running_tally){ 0 };
	}
}

const char *opd_application_of(const struct opd_thread *thread, char buffer[OPD_COMM_SIZE + 2])
{
	const struct opd_process *process = thread->process;

	if (process->program)
		return process->program;
	if (!process->pid && !*thread->comm)
		return "[swapper]";
	if (!*thread->comm)
		return process->pid < 0 ? "[exiting]" : "[unknown]";
	/* kworker/3:1 and its like are one application. */
	snprintf(buffer, OPD_COMM_SIZE + 2, "[%.*s]", (int)strcspn(thread->comm + 1, "/") + 1,
		 thread->comm);
	return buffer;
}

static bool passes_filter(const struct opd_collector *collector, const char *path)
{
	const struct op_string_vec *filter = &collector->options->image_filter;

	return !filter->count || op_glob_matches_any(filter, path);
}

/* A sample has the cgroup of one controller, perf_event, which few use under cgroup v1. */
static const char *cgroup_of(struct opd_collector *collector, const struct opd_process *process,
			     uint64_t cgroup_id)
{
	const char *path = opd_cgroups_path(collector->cgroups, cgroup_id);

	if (!collector->processes.host->v1_cgroup || (*path && strcmp(path, "/") != 0))
		return path;

	const char *v1_path =
		opd_processes_v1_cgroup(&collector->processes, collector->batch->pack, process);

	return *v1_path ? v1_path : path;
}

static const struct opd_cached_context *find_context(struct opd_collector *collector,
						     const struct opd_thread *thread,
						     const struct opd_record *record)
{
	const struct opd_collect_options *options = collector->options;
	struct op_pack *pack = collector->batch->pack;
	int32_t cpu = options->separate_cpu ? record->cpu : OP_NOT_SEPARATED;
	char buffer[OPD_COMM_SIZE + 2];
	struct opd_cached_context *cached =
		&collector->contexts[thread->serial % OPD_CACHED_CONTEXTS];

	if (cached->thread_serial == thread->serial && cached->renames == thread->renames &&
	    cached->cpu == cpu && cached->cgroup_id == record->sample.cgroup_id)
		return cached;

	struct op_context context = {
		.application = opd_application_of(thread, buffer),
		.cgroup = cgroup_of(collector, thread->process, record->sample.cgroup_id),
		.comm = thread->comm,
		.tgid = options->separate_thread ? thread->process->pid : OP_NOT_SEPARATED,
		.tid = options->separate_thread ? thread->tid : OP_NOT_SEPARATED,
		.cpu = cpu,
	};

	*cached = (struct opd_cached_context){ thread->serial,
					       record->sample.cgroup_id,
					       thread->renames,
					       cpu,
					       .passes_filter = passes_filter(collector,
									      context.application),
					       .overflows = pack->contexts.count >= MAX_CONTEXTS };
	if (cached->overflows)
		context = (struct op_context){
			OP_OVERFLOW_NAME, "", OP_OVERFLOW_NAME, OP_NOT_SEPARATED, OP_NOT_SEPARATED,
			OP_NOT_SEPARATED, 0
		};
	cached->runner = opd_processes_runner(&collector->processes,
					      cached->overflows ? NULL : thread->process,
					      op_pack_context(pack, &context));
	return cached;
}

static uint32_t add_image(struct opd_collector *collector, const struct op_image *row,
			  struct opd_image *image)
{
	struct opd_batch *batch = collector->batch;
	uint32_t id = op_pack_image(batch->pack, row);

	if (id == batch->images.count)
		op_vec_push(&batch->images, image ? opd_image_ref(image) : NULL);
	return id;
}

static uint32_t add_region(struct opd_collector *collector, uint64_t exec_id,
			   struct op_image region)
{
	uint64_t identity[] = { collector->nonce, exec_id };
	uint64_t hash = op_hash64(identity, sizeof(identity));

	region.kind = OP_IMAGE_ANON;
	region.id = op_id_from_bytes(&hash, sizeof(hash));
	region.machine = collector->machine;
	return add_image(collector, &region, NULL);
}

static uint32_t region_image(struct opd_collector *collector, const struct opd_process *process,
			     const struct opd_frame *frame)
{
	struct opd_region region = { process->exec_id, frame->region_start, frame->region_end,
				     frame->image->serial, OP_NONE };
	uint32_t known = op_table_find(&collector->regions, image, region);

	if (known != OP_NONE)
		return collector->regions.items[known].image;
	if (collector->regions.count >= MAX_REGIONS)
		return add_image(collector, &(struct op_image){ .name = OP_OVERFLOW_NAME }, NULL);

	struct op_image row = { .name = frame->image->known.name,
				.start = region.start,
				.end = region.end,
				.tgid = process->pid };

	region.image = add_region(collector, process->exec_id, row);
	op_table_id(&collector->regions, image, region);
	return region.image;
}

static uint32_t enter_image(struct opd_collector *collector, struct opd_image *image)
{
	struct op_image row = image->known;

	/* Until they are identified, two files under one path are told apart by this. */
	if (image->stamp)
		row.id = op_id_from_bytes(&image->serial, sizeof(image->serial));

	/* A script is known by its path alone, so nothing will identify it later. */
	uint32_t id = add_image(collector, &row, row.kind == OP_IMAGE_SCRIPT ? NULL : image);

	image->stored_flush = collector->files->flush;
	if (row.kind == OP_IMAGE_BPF)
		op_pack_symbol(collector->batch->pack,
			       &(struct op_symbol){
				       row.name, 0, id,
				       .size = (uint32_t)(image->file.end - image->file.start) });
	return id;
}

uint32_t opd_collector_image(struct opd_collector *collector, const struct opd_process *process,
			     const struct opd_frame *frame)
{
	if (frame->image->known.kind == OP_IMAGE_ANON)
		return region_image(collector, process, frame);

	struct opd_cached_image *cached =
		&collector->images[(uintptr_t)frame->image / sizeof(*frame->image) %
				   OPD_CACHED_IMAGES];

	if (cached->image != frame->image) {
		opd_image_unref(cached->image);
		*cached = (struct opd_cached_image){ opd_image_ref(frame->image),
						     enter_image(collector, frame->image) };
	}
	return cached->id;
}

/* The callers of a sample, as far as they are not those of the path, take its place. */
static void follow_callers(struct opd_collector *collector, const struct opd_placed *sample,
			   struct opd_last_callers *path)
{
	const struct opd_frame *outermost = &sample->frames[sample->frame_count - 1];
	const struct opd_image *last_file = NULL; /* one image stands for many anonymous regions */
	uint32_t depth = sample->frame_count - 1, image = 0;
	size_t shared = OP_MIN(path->nodes.count, depth);

	op_vec_reserve(&path->places, depth);
	op_vec_reserve(&path->nodes, depth);

	struct op_location *places = path->places.items;

	for (uint32_t i = 0; i < depth; i++) {
		const struct opd_frame *frame = outermost - i;

		if (frame->image != last_file) {
			image = opd_collector_image(collector, sample->thread->process, frame);
			last_file = frame->image->known.kind == OP_IMAGE_ANON ? NULL : frame->image;
		}
		if (i < shared && places[i].offset == frame->offset && places[i].image == image)
			continue;
		shared = OP_MIN(shared, i);
		places[i] = (struct op_location){ frame->offset, image };
	}
	path->places.count = depth;
	path->nodes.count = shared;
}

/* A thread's samples share most of their outer frames, so only the rest are looked up. */
static uint32_t callers_of(struct opd_collector *collector, const struct opd_placed *sample)
{
	struct op_pack *pack = collector->batch->pack;
	struct opd_last_callers *path =
		&collector->paths[sample->thread->serial % OPD_CACHED_PATHS];
	uint32_t top = sample->stack_end == OP_STACK_WHOLE ? OP_STACK_ROOT : OP_STACK_CUT;

	if (path->top != top)
		path->nodes.count = 0;
	path->top = top;
	follow_callers(collector, sample, path);

	size_t first = path->nodes.count;
	uint32_t node = first ? path->nodes.items[first - 1] : top, location = 0;

	/* These look-ups do not depend on each other, so their cache misses can overlap. */
	if (first == path->places.count)
		return node;
	op_table_prefetch(&pack->locations.untyped, path->places.items + first,
			  OP_MIN(path->places.count - first, OP_TABLE_BATCH),
			  sizeof(struct op_location), sizeof(struct op_location));
	for (size_t i = first; i < path->places.count; i++) {
		const struct op_location *place = &path->places.items[i];

		/* A recursion repeats its place. */
		if (i == first || memcmp(place, place - 1, sizeof(*place)) != 0)
			location = op_set_id(&pack->locations, *place);
		path->nodes.items[i] = node = op_pack_stack(pack, node, location);
	}
	path->nodes.count = path->places.count;
	return node;
}

static void account_for(struct opd_collector *collector, const struct opd_placed *sample,
			const struct op_count *count, uint32_t image)
{
	const struct op_pack *pack = collector->batch->pack;

	if (count->window != collector->running_window) {
		tally_running(collector);
		collector->running_window = count->window;
	}
	collector->running.items[count->event].stored += count->samples;
	if (sample->stack_end == OP_STACK_WHOLE)
		collector->running.items[count->event].whole_stacks += count->samples;
	else if (sample->stack_end)
		tally(collector, count->window, count->event, sample->stack_end, count->samples);
	if (sample->script)
		tally(collector, count->window, count->event, sample->script, count->samples);
	if (sample->unknown)
		tally(collector, count->window, count->event, sample->unknown, count->samples);
	if (sample->frames->image->known.kind == OP_IMAGE_ANON &&
	    pack->images.items[image].kind != OP_IMAGE_ANON)
		tally(collector, count->window, count->event, OP_OVERFLOW_ANON, count->samples);
}

static const struct opd_frame *native_leaf(const struct opd_placed *sample)
{
	const struct opd_frame *frame = sample->frames;

	while (frame->image->known.kind == OP_IMAGE_SCRIPT &&
	       frame + 1 < sample->frames + sample->frame_count)
		frame++;
	return frame;
}

bool opd_collector_count(struct opd_collector *collector, const struct opd_placed *sample)
{
	const struct opd_record *record = sample->record;
	const struct opd_thread *thread = sample->thread;
	const struct opd_cached_context *context = find_context(collector, thread, record);

	if (!context->passes_filter &&
	    !passes_filter(collector, native_leaf(sample)->image->known.name)) {
		opd_collector_drop(collector, record->event, record->time_ns, OP_DROPPED_FILTERED,
				   record->sample.count);
		return false;
	}

	struct op_pack *pack = collector->batch->pack;
	uint32_t image = opd_collector_image(collector, thread->process, sample->frames);
	uint32_t window = window_at(collector, record->time_ns);
	struct op_count with_stack;
	/* It is written where it will stay, since copying what was just written stalls the CPU. */
	struct op_count *count = sample->stack_end ? &with_stack :
						     op_intake_add(&collector->intake, pack, image,
								   sample->frames->offset);

	*count = (struct op_count){
		.window = window,
		.event = record->event,
		.context = context->runner,
		.callers = OP_STACK_UNRECORDED,
		.samples = record->sample.count,
		.period = record->sample.weight,
	};

	if (sample->stack_end || sample->frame_count > 1) {
		count->location = op_set_id(&pack->locations, { sample->frames->offset, image });
		count->callers = callers_of(collector, sample);
		if (opd_event_is_sleep(&pack->events.items[count->event]))
			opd_idle_hold(&collector->idle, thread->tid, count);
		else
			op_pack_count(pack, count);
	}
	opd_processes_count(&collector->processes, pack, &collector->timeline, record->time_ns,
			    count);
	account_for(collector, sample, count, image);
	if (context->overflows)
		tally(collector, window, count->event, OP_OVERFLOW_CONTEXT, count->samples);
	return true;
}

void opd_collector_count_unsampled(struct opd_collector *collector,
				   const struct opd_task_label *label, uint64_t time_ns,
				   struct op_count count)
{
	struct op_pack *pack = collector->batch->pack;
	int32_t pid = collector->options->separate_thread ? label->pid : OP_NOT_SEPARATED;
	const struct opd_process *process =
		opd_tasks_process(collector->processes.tasks, label->pid);
	bool is_same = process && process->program && !strcmp(process->program, label->application);
	struct op_context context = {
		.application = label->application,
		.cgroup = cgroup_of(collector, process, label->cgroup_id),
		.comm = label->comm,
		.tgid = pid,
		.tid = pid,
		.cpu = OP_NOT_SEPARATED,
	};
	uint32_t image =
		add_image(collector, &(struct op_image){ .name = OP_UNSAMPLED_NAME }, NULL);

	count.window = window_at(collector, time_ns);
	count.context = opd_processes_runner(&collector->processes, is_same ? process : NULL,
					     op_pack_context(pack, &context));
	count.location = op_set_id(&pack->locations, { .image = image });
	count.callers = collector->options->stack_depth ? OP_STACK_ROOT : OP_STACK_UNRECORDED;
	op_pack_count(pack, &count);
	opd_processes_count(&collector->processes, pack, &collector->timeline, time_ns, &count);
	tally(collector, count.window, count.event, OP_RECEIVED, count.samples);
	tally(collector, count.window, count.event, OP_STORED, count.samples);
	tally(collector, count.window, count.event, OP_UNKNOWN_UNSAMPLED, count.samples);
}

void opd_collector_drain(struct opd_collector *collector)
{
	op_intake_drain(&collector->intake, collector->batch->pack);
}

bool opd_collector_is_full(const struct opd_collector *collector)
{
	const struct op_pack *pack = collector->batch->pack;

	return pack->counts.count + collector->idle.sleeps.count + pack->stacks.count / 2 >=
		       FULL_ROWS ||
	       pack->images.count >= FULL_IMAGES || pack->contexts.count >= MAX_CONTEXTS / 2 ||
	       pack->strings.total_size >= FULL_STRINGS_SIZE ||
	       opd_processes_is_full(&collector->processes, pack);
}

/* Growing a table hashes all of its rows again. */
static void expect_as_much(struct op_pack *pack, const struct op_pack *last)
{
	op_table_expect(&pack->locations, last->locations.count);
	op_table_expect(&pack->stacks.forks, last->stacks.forks.count);
	op_table_expect(&pack->counts, last->counts.count);
}

struct opd_batch *opd_collector_take(struct opd_collector *collector, uint64_t time_ns)
{
	struct opd_batch *batch = collector->batch;

	tally_running(collector);
	opd_timeline_close(&collector->timeline, batch->pack, time_ns);
	op_table_reindex(&batch->pack->windows, sizeof(struct op_span), sizeof(struct op_span));
	opd_idle_release(&collector->idle, &collector->processes, batch->pack);
	opd_processes_close(&collector->processes, batch->pack, collector->timeline.wall_offset_ns);
	op_for_each (fact, &collector->lasting->facts)
		op_pack_set_fact(batch->pack, fact->key, fact->value);
	begin_pack(collector);
	expect_as_much(collector->batch->pack, batch->pack);
	return batch;
}
