#include "daemon/frames/jit/runtime.h"

#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"

enum {
	MAX_SLICES = 1 << 14,
	MAX_CHANGES = 1 << 16,
	LEAST_PRUNED_CODES = 4096,
	/* Codes are pruned after each such step. */
	BUDGET_STEP = 128 * 1024,
};

/* Where a source is behind the samples, its changes are not known in time, so slices are short. */
#define BLIND_SLICE_NS (50 * OP_MILLISECOND)
#define MAX_SEARCH_INTERVAL_NS OP_SECOND

struct opd_runtime *opd_runtime_create(const struct opd_host *host,
				       const struct opd_process *process,
				       struct opd_jit_clock clock)
{
	struct opd_runtime *runtime = op_new(struct opd_runtime);

	runtime->life = process->life;
	runtime->program =
		op_strdup(process->program ? op_basename(process->program) : "a process");
	runtime->first_seen_ns = clock.now_ns;
	runtime->owner.host = host;
	runtime->owner.pid = process->pid;
	runtime->owner.parent_pid = process->parent_pid;
	memcpy(runtime->ancestors, process->ancestors, sizeof(runtime->ancestors));
	if (process->began_ns)
		runtime->owner.began_wall_ns = process->began_ns + (uint64_t)clock.wall_offset_ns;
	return runtime;
}

void opd_runtime_destroy(struct opd_runtime *runtime)
{
	if (!runtime)
		return;
	for (size_t i = 0; i < runtime->source_count; i++)
		opd_jit_source_destroy(runtime->sources[i]);
	op_vec_deinit(&runtime->slices);
	op_vec_deinit(&runtime->changes);
	op_vec_deinit(&runtime->open);
	free(runtime->program);
	free(runtime);
}

/* Whose files are sought: the process's own, or with a time of forking, an ancestor's. */
struct search {
	struct opd_runtime *runtime;
	const struct opd_follow_options *options;
	const struct opd_jit_owner *owner;
	uint64_t forked_ns;
};

static bool has_format(const struct opd_runtime *runtime, const struct opd_jit_format *format,
		       uint64_t forked_ns)
{
	for (size_t i = 0; i < runtime->source_count; i++)
		if (runtime->sources[i]->format == format &&
		    runtime->sources[i]->forked_ns == forked_ns)
			return true;
	return false;
}

static bool has_inode(const struct opd_runtime *runtime, uint64_t inode)
{
	for (size_t i = 0; i < runtime->source_count; i++)
		if (runtime->sources[i]->inode == inode)
			return true;
	return false;
}

static void complain(const struct opd_runtime *runtime, const struct opd_follow_options *options,
		     const struct opd_jit_format *format, const char *path, const char *reason)
{
	OP_AUTO_FREE char *text =
		op_asprintf("the %s %s of %s (pid %" PRId32 ") leaves code unnamed: %s",
			    format->title, path, runtime->program, runtime->owner.pid, reason);

	opd_collector_note(options->collector, options->time_ns, text);
}

static bool comes_before(const struct opd_jit_source *source, const struct opd_jit_source *other)
{
	if (source->forked_ns != other->forked_ns)
		return !source->forked_ns ||
		       (other->forked_ns && source->forked_ns > other->forked_ns);
	return source->format == &opd_jitdump_format;
}

/* Takes the source. Returns false if there was no room for it. */
static bool insert_source(struct opd_runtime *runtime, struct opd_jit_source *source)
{
	size_t alike = 0, place = runtime->source_count;
	size_t room = source->forked_ns ? OPD_MAX_JIT_SOURCES - OPD_MAX_OWN_JIT_SOURCES :
					  OPD_MAX_OWN_JIT_SOURCES;
	bool is_known = has_inode(runtime, source->inode);

	for (size_t i = 0; i < runtime->source_count; i++)
		alike += !runtime->sources[i]->forked_ns == !source->forked_ns;
	if (is_known || alike == room) {
		opd_jit_source_destroy(source);
		return is_known;
	}
	source->number = (uint32_t)runtime->source_count++;
	for (; place && comes_before(source, runtime->sources[place - 1]); place--)
		runtime->sources[place] = runtime->sources[place - 1];
	runtime->sources[place] = source;
	return true;
}

void opd_runtime_inherit(struct opd_runtime *runtime, const struct opd_runtime *ancestor,
			 uint64_t forked_ns)
{
	for (size_t i = 0; i < ancestor->source_count && !ancestor->sources[i]->forked_ns; i++) {
		struct opd_jit_source *copy = opd_jit_source_copy(ancestor->sources[i]);

		if (!copy)
			continue;
		copy->forked_ns = forked_ns;
		insert_source(runtime, copy);
	}
}

/* Takes the error, or else the descriptor if there is one. */
static void add_source(const struct search *search, const struct opd_jit_format *format,
		       const char *path, struct op_error *error, int fd)
{
	if (error)
		complain(search->runtime, search->options, format, path, error->message);
	op_error_destroy(error);
	if (fd < 0)
		return;

	struct opd_jit_source *source = opd_jit_source_create(format, fd, path);

	source->forked_ns = search->forked_ns;
	if (!insert_source(search->runtime, source))
		complain(search->runtime, search->options, format, path,
			 "the process has four such files already");
}

static void search_tmp(const struct search *search, const struct opd_jit_format *format,
		       const char *prefix, const char *suffix)
{
	OP_AUTO_FREE char *path =
		op_asprintf("/tmp/%s-%" PRId32 ".%s", prefix, search->owner->inner_pid, suffix);
	int fd;
	struct op_error *error = opd_jit_open_in_tmp(search->owner, path, &fd);

	add_source(search, format, path, error, fd);
}

static void search_mappings(const struct search *search)
{
	const struct opd_process *process = search->options->process;
	const struct opd_maps *maps = process ? process->maps : NULL;
	/* A child has its parent's mapping too, so the name must tell whose each is. */
	OP_AUTO_FREE char *name = op_asprintf("jit-%" PRId32 ".dump", search->owner->inner_pid);

	for (size_t i = 0; maps && i < maps->mappings.count; i++) {
		const struct opd_mapping *mapping = maps->mappings.items[i];
		const char *path = mapping->image->known.name;
		int fd;

		if (mapping->image->known.kind != OP_IMAGE_FILE ||
		    strcmp(op_basename(path), name) != 0 ||
		    has_inode(search->runtime, mapping->image->file.inode))
			continue;

		struct op_error *error = opd_jit_open_mapped(search->owner, mapping, &fd);

		add_source(search, &opd_jitdump_format, path, error, fd);
	}
}

static void search_files(const struct search *search)
{
	search_mappings(search);
	/* Where /tmp is mounted noexec, a dump there cannot be mapped. */
	if (!has_format(search->runtime, &opd_jitdump_format, search->forked_ns))
		search_tmp(search, &opd_jitdump_format, "jit", "dump");
	search_tmp(search, &opd_perf_map_format, "perf", "map");
}

/* Its files are sought as the child sees them, but under its own pid and age. */
static void search_ancestor(struct opd_runtime *runtime, const struct opd_follow_options *options,
			    const struct opd_ancestor *ancestor)
{
	struct opd_jit_owner seen = { runtime->owner.host, .pid = ancestor->pid,
				      .tid = ancestor->pid };
	struct opd_jit_owner owner = runtime->owner;
	uint64_t wall_offset_ns = (uint64_t)options->clock.wall_offset_ns;

	if (has_format(runtime, &opd_perf_map_format, ancestor->forked_ns) ||
	    has_format(runtime, &opd_jitdump_format, ancestor->forked_ns))
		return;
	opd_jit_owner_refresh(&seen, options->clock.wall_offset_ns);
	/* Its pid has gone to a later process. */
	if (seen.began_wall_ns > ancestor->forked_ns + wall_offset_ns + OP_SECOND / 10)
		return;
	owner.inner_pid = seen.inner_pid;
	owner.began_wall_ns =
		ancestor->began_ns ? ancestor->began_ns + wall_offset_ns : seen.began_wall_ns;
	if (owner.began_wall_ns)
		search_files(&(struct search){ runtime, options, &owner, ancestor->forked_ns });
}

static void search(struct opd_runtime *runtime, const struct opd_follow_options *options)
{
	uint64_t now_ns = options->clock.now_ns;

	runtime->next_search_ns =
		now_ns + OP_MIN((now_ns - runtime->first_seen_ns) / 4, MAX_SEARCH_INTERVAL_NS);
	/* Once it has gone, its pid may be another's. */
	runtime->owner.tid = options->process ? options->tid : -1;
	opd_jit_owner_refresh(&runtime->owner, options->clock.wall_offset_ns);
	search_files(&(struct search){ runtime, options, &runtime->owner, 0 });
	for (size_t i = 0; i < OPD_MAX_ANCESTORS && runtime->ancestors[i].pid; i++)
		search_ancestor(runtime, options, &runtime->ancestors[i]);
}

static void note_change(struct opd_runtime *runtime, uint64_t time_ns, uint64_t after_ns)
{
	struct op_u64_vec *changes = &runtime->changes;

	if (time_ns > after_ns && changes->count < MAX_CHANGES &&
	    (!changes->count || changes->items[changes->count - 1] != time_ns))
		op_vec_push(changes, time_ns);
}

static int compare_latest_first(const void *a, const void *b)
{
	return OP_COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* The time of the earliest sample that may still be asked about. */
static uint64_t horizon_ns(const struct opd_runtime *runtime, uint64_t time_ns)
{
	op_for_each (slice, &runtime->slices)
		time_ns = OP_MIN(time_ns, slice->first_ns);
	op_for_each (question, &runtime->open)
		time_ns = OP_MIN(time_ns, question->first_ns);
	return time_ns;
}

static void prune_if_due(const struct opd_runtime *runtime, struct opd_jit_source *source,
			 const struct opd_follow_options *options)
{
	size_t count = source->codes.count, limit = options->max_codes;
	uint64_t time_ns = source->forked_ns ? source->forked_ns : options->time_ns;

	if (count > limit + limit / 2 || count > 2 * source->pruned_count + LEAST_PRUNED_CODES)
		opd_jit_source_prune(source, horizon_ns(runtime, time_ns), limit);
}

static void follow_source(struct opd_runtime *runtime, struct opd_jit_source *source,
			  const struct opd_follow_options *options)
{
	const struct opd_host *host = runtime->owner.host;

	source->writer_has_ended |= options->has_ended;
	if (!host->may_read(host->context, source->fd))
		return;
	/* Each source gets one step, whatever the others have spent. */
	do {
		uint32_t last_serial = source->last_serial;
		uint64_t offset = source->offset;

		opd_jit_source_follow(source, options->clock, BUDGET_STEP);
		for (size_t i = source->codes.count;
		     i-- && source->codes.items[i].serial > last_serial;) {
			note_change(runtime, source->codes.items[i].certain_ns, options->time_ns);
			note_change(runtime, source->codes.items[i].possible_ns, options->time_ns);
		}
		prune_if_due(runtime, source, options);
		if (source->offset == offset)
			break;
		*options->budget -=
			OP_MIN(*options->budget, OP_MIN(source->offset - offset, BUDGET_STEP));
	} while (*options->budget && source->offset < source->size);
	if (source->complaint)
		complain(runtime, options, source->format, source->path,
			 op_steal(source->complaint));
}

void opd_runtime_follow(struct opd_runtime *runtime, const struct opd_follow_options *options)
{
	if (options->must_search || options->clock.now_ns >= runtime->next_search_ns)
		search(runtime, options);
	for (size_t i = 0; i < runtime->source_count; i++)
		follow_source(runtime, runtime->sources[i], options);
	op_vec_sort(&runtime->changes, compare_latest_first);
	/* What was just read may date a change to the time since the last sample. */
	if (runtime->source_count)
		runtime->slice_end_ns = 0;
}

static uint64_t slice_end(struct opd_runtime *runtime, uint64_t time_ns)
{
	struct op_u64_vec *changes = &runtime->changes;
	uint64_t end_ns = UINT64_MAX;

	while (changes->count && changes->items[changes->count - 1] <= time_ns)
		changes->count--;
	if (changes->count)
		end_ns = changes->items[changes->count - 1];
	for (size_t i = 0; i < runtime->source_count; i++)
		if (runtime->sources[i]->known_until_ns < time_ns &&
		    !runtime->sources[i]->is_abandoned)
			end_ns = OP_MIN(end_ns, time_ns + BLIND_SLICE_NS);
	return end_ns;
}

static uint32_t era_at(struct opd_runtime *runtime, uint64_t time_ns)
{
	/* It doubles with each 32nd of the budget, so that the last eras last for days. */
	size_t doublings = OP_MIN(runtime->open.count / (OPD_MAX_OPEN_QUESTIONS / 32), 24);

	if (time_ns >= runtime->era_began_ns + (runtime->least_era_ns << doublings)) {
		runtime->era++;
		runtime->era_began_ns = time_ns;
	}
	return runtime->era;
}

uint32_t opd_runtime_slice(struct opd_runtime *runtime, uint64_t time_ns)
{
	if (!runtime->slices.count ||
	    (time_ns >= runtime->slice_end_ns && runtime->slices.count < MAX_SLICES)) {
		op_vec_push(&runtime->slices, { time_ns, time_ns, era_at(runtime, time_ns) });
		runtime->slice_end_ns = slice_end(runtime, time_ns);
	}

	struct opd_slice *slice = &runtime->slices.items[runtime->slices.count - 1];

	slice->first_ns = OP_MIN(slice->first_ns, time_ns);
	slice->last_ns = OP_MAX(slice->last_ns, time_ns);
	return (uint32_t)runtime->slices.count - 1;
}

size_t opd_runtime_code_count(const struct opd_runtime *runtime)
{
	size_t count = 0;

	for (size_t i = 0; i < runtime->source_count; i++)
		count += runtime->sources[i]->codes.count;
	return count;
}
