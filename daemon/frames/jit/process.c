#include "daemon/frames/jit/process.h"

#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"

enum {
	MAX_INTERVALS = 1 << 14,
	MAX_CHANGES = 1 << 16,
	LEAST_PRUNED_CODES = 4096,
	/* Codes are pruned after each such step. */
	BUDGET_STEP = 128 * 1024,
};

/* While a file lags behind the samples, it is not known where to cut, so intervals are short. */
#define BLIND_INTERVAL_NS (50 * OP_MILLISECOND)
#define MAX_SEARCH_INTERVAL_NS OP_SECOND

struct opd_jit_process *opd_jit_process_create(const struct opd_host *host,
					       const struct opd_process *process,
					       struct opd_jit_clock clock)
{
	struct opd_jit_process *jitted = op_new(struct opd_jit_process);

	jitted->exec_id = process->exec_id;
	jitted->program = op_strdup(process->program ? op_basename(process->program) : "a process");
	jitted->first_seen_ns = clock.now_ns;
	jitted->owner.host = host;
	jitted->owner.pid = process->pid;
	jitted->owner.parent_pid = process->parent_pid;
	memcpy(jitted->ancestors, process->ancestors, sizeof(jitted->ancestors));
	if (process->began_ns)
		jitted->owner.began_wall_ns = process->began_ns + (uint64_t)clock.wall_offset_ns;
	return jitted;
}

void opd_jit_process_destroy(struct opd_jit_process *jitted)
{
	if (!jitted)
		return;
	for (size_t i = 0; i < jitted->file_count; i++)
		opd_jit_file_destroy(jitted->files[i]);
	op_vec_deinit(&jitted->intervals);
	op_vec_deinit(&jitted->changes);
	op_vec_deinit(&jitted->open);
	free(jitted->program);
	free(jitted);
}

/* Whose files are sought: the process's own, or with a time of forking, an ancestor's. */
struct search {
	struct opd_jit_process *jitted;
	const struct opd_follow_options *options;
	const struct opd_jit_owner *owner;
	uint64_t forked_ns;
};

static struct opd_jit_file *file_of(const struct opd_jit_process *jitted,
				    const struct opd_jit_format *format, uint64_t forked_ns)
{
	for (size_t i = 0; i < jitted->file_count; i++)
		if (jitted->files[i]->format == format && jitted->files[i]->forked_ns == forked_ns)
			return jitted->files[i];
	return NULL;
}

static bool has_inode(const struct opd_jit_process *jitted, uint64_t inode)
{
	for (size_t i = 0; i < jitted->file_count; i++)
		if (jitted->files[i]->inode == inode)
			return true;
	return false;
}

static void complain(const struct opd_jit_process *jitted, const struct opd_follow_options *options,
		     const struct opd_jit_format *format, const char *path, const char *reason)
{
	op_vec_push(options->notes,
		    op_asprintf("the %s %s of %s (pid %" PRId32 ") leaves code unnamed: %s",
				format->title, path, jitted->program, jitted->owner.pid, reason));
}

static bool comes_before(const struct opd_jit_file *file, const struct opd_jit_file *other)
{
	if (file->forked_ns != other->forked_ns)
		return !file->forked_ns || (other->forked_ns && file->forked_ns > other->forked_ns);
	return file->format == &opd_jitdump_format;
}

/* Takes the file. Returns false if there was no room for it. */
static bool insert_file(struct opd_jit_process *jitted, struct opd_jit_file *file)
{
	size_t alike = 0, place = jitted->file_count;
	size_t room =
		file->forked_ns ? OPD_MAX_JIT_FILES - OPD_MAX_OWN_JIT_FILES : OPD_MAX_OWN_JIT_FILES;
	bool is_known = has_inode(jitted, file->inode);
	struct opd_jit_file *earlier = file_of(jitted, file->format, file->forked_ns);

	/* A process has one map, which some JITs write under another name and then rename. */
	if (!is_known && earlier && file->format == &opd_perf_map_format) {
		opd_jit_file_take_over(earlier, file);
		return true;
	}
	for (size_t i = 0; i < jitted->file_count; i++)
		alike += !jitted->files[i]->forked_ns == !file->forked_ns;
	if (is_known || alike == room) {
		opd_jit_file_destroy(file);
		return is_known;
	}
	file->number = (uint32_t)jitted->file_count++;
	for (; place && comes_before(file, jitted->files[place - 1]); place--)
		jitted->files[place] = jitted->files[place - 1];
	jitted->files[place] = file;
	return true;
}

void opd_jit_process_inherit(struct opd_jit_process *jitted, const struct opd_jit_process *ancestor,
			     uint64_t forked_ns)
{
	for (size_t i = 0; i < ancestor->file_count && !ancestor->files[i]->forked_ns; i++) {
		struct opd_jit_file *copy = opd_jit_file_copy(ancestor->files[i]);

		if (!copy)
			continue;
		copy->forked_ns = forked_ns;
		insert_file(jitted, copy);
	}
}

/* Takes the error, or else the descriptor if there is one. */
static void add_file(const struct search *search, const struct opd_jit_format *format,
		     const char *path, struct op_error *error, int fd)
{
	if (error)
		complain(search->jitted, search->options, format, path, error->message);
	op_error_destroy(error);
	if (fd < 0)
		return;

	struct opd_jit_file *file = opd_jit_file_create(search->owner->host, format, fd, path);

	file->forked_ns = search->forked_ns;
	if (!insert_file(search->jitted, file))
		complain(search->jitted, search->options, format, path,
			 "the process has four such files already");
}

static void search_tmp(const struct search *search, const struct opd_jit_format *format,
		       const char *prefix, const char *suffix)
{
	OP_AUTO_FREE char *path =
		op_asprintf("/tmp/%s-%" PRId32 ".%s", prefix, search->owner->inner_pid, suffix);
	int fd;
	struct op_error *error = opd_jit_open_in_tmp(search->owner, path, &fd);

	add_file(search, format, path, error, fd);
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
		    has_inode(search->jitted, mapping->image->file.inode))
			continue;

		struct op_error *error = opd_jit_open_mapped(search->owner, mapping, &fd);

		add_file(search, &opd_jitdump_format, path, error, fd);
	}
}

static void search_files(const struct search *search)
{
	search_mappings(search);
	/* Where /tmp is mounted noexec, a dump there cannot be mapped. */
	if (!file_of(search->jitted, &opd_jitdump_format, search->forked_ns))
		search_tmp(search, &opd_jitdump_format, "jit", "dump");
	search_tmp(search, &opd_perf_map_format, "perf", "map");
}

/* Its files are sought as the child sees them, but under its own pid and age. */
static void search_ancestor(struct opd_jit_process *jitted,
			    const struct opd_follow_options *options,
			    const struct opd_ancestor *ancestor)
{
	struct opd_jit_owner seen = { jitted->owner.host, .pid = ancestor->pid,
				      .tid = ancestor->pid };
	struct opd_jit_owner owner = jitted->owner;
	uint64_t wall_offset_ns = (uint64_t)options->clock.wall_offset_ns;

	if (file_of(jitted, &opd_perf_map_format, ancestor->forked_ns) ||
	    file_of(jitted, &opd_jitdump_format, ancestor->forked_ns))
		return;
	opd_jit_owner_refresh(&seen);
	/* Its pid has gone to a later process. */
	if (seen.began_wall_ns > ancestor->forked_ns + wall_offset_ns + OP_SECOND / 10)
		return;
	owner.inner_pid = seen.inner_pid;
	owner.began_wall_ns =
		ancestor->began_ns ? ancestor->began_ns + wall_offset_ns : seen.began_wall_ns;
	if (owner.began_wall_ns)
		search_files(&(struct search){ jitted, options, &owner, ancestor->forked_ns });
}

static void search(struct opd_jit_process *jitted, const struct opd_follow_options *options)
{
	uint64_t now_ns = options->clock.now_ns;

	jitted->next_search_ns =
		now_ns + OP_MIN((now_ns - jitted->first_seen_ns) / 4, MAX_SEARCH_INTERVAL_NS);
	/* Once it has gone, its pid may be another's. */
	jitted->owner.tid = options->process ? options->tid : -1;
	opd_jit_owner_refresh(&jitted->owner);
	search_files(&(struct search){ jitted, options, &jitted->owner, 0 });
	for (size_t i = 0; i < OPD_MAX_ANCESTORS && jitted->ancestors[i].pid; i++)
		search_ancestor(jitted, options, &jitted->ancestors[i]);
}

static void note_change(struct opd_jit_process *jitted, uint64_t time_ns, uint64_t after_ns)
{
	struct op_u64_vec *changes = &jitted->changes;

	if (time_ns > after_ns && changes->count < MAX_CHANGES &&
	    (!changes->count || changes->items[changes->count - 1] != time_ns))
		op_vec_push(changes, time_ns);
}

static int compare_latest_first(const void *a, const void *b)
{
	return OP_COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* The time of the earliest sample that may still be asked about. */
static uint64_t horizon_ns(const struct opd_jit_process *jitted, uint64_t time_ns)
{
	op_for_each (interval, &jitted->intervals)
		time_ns = OP_MIN(time_ns, interval->first_ns);
	op_for_each (question, &jitted->open)
		time_ns = OP_MIN(time_ns, question->first_ns);
	return time_ns;
}

static void prune_if_due(const struct opd_jit_process *jitted, struct opd_jit_file *file,
			 const struct opd_follow_options *options)
{
	size_t count = file->codes.count, limit = options->max_codes;
	uint64_t time_ns = file->forked_ns ? file->forked_ns : options->time_ns;

	if (count > limit + limit / 2 || count > 2 * file->pruned_count + LEAST_PRUNED_CODES)
		opd_jit_file_prune(file, horizon_ns(jitted, time_ns), limit);
}

static void follow_file(struct opd_jit_process *jitted, struct opd_jit_file *file,
			const struct opd_follow_options *options)
{
	const struct opd_host *host = jitted->owner.host;

	file->writer_has_ended |= options->has_ended;
	if (!host->may_read(host->context, file->fd))
		return;
	/* Each file gets one step, whatever the others have spent. */
	do {
		uint32_t last_serial = file->last_serial;
		uint64_t offset = file->offset;

		opd_jit_file_follow(file, options->clock, BUDGET_STEP);
		for (size_t i = file->codes.count;
		     i-- && file->codes.items[i].serial > last_serial;) {
			note_change(jitted, file->codes.items[i].certain_ns, options->time_ns);
			note_change(jitted, file->codes.items[i].possible_ns, options->time_ns);
		}
		prune_if_due(jitted, file, options);
		if (file->offset == offset)
			break;
		*options->budget -=
			OP_MIN(*options->budget, OP_MIN(file->offset - offset, BUDGET_STEP));
	} while (*options->budget && file->offset < file->size);
	if (file->complaint)
		complain(jitted, options, file->format, file->path, op_steal(file->complaint));
}

void opd_jit_process_follow(struct opd_jit_process *jitted,
			    const struct opd_follow_options *options)
{
	if (options->must_search || options->clock.now_ns >= jitted->next_search_ns)
		search(jitted, options);
	for (size_t i = 0; i < jitted->file_count; i++)
		follow_file(jitted, jitted->files[i], options);
	op_vec_sort(&jitted->changes, compare_latest_first);
	/* What was just read may date a change to the time since the last sample. */
	if (jitted->file_count)
		jitted->interval_end_ns = 0;
}

static uint64_t interval_end(struct opd_jit_process *jitted, uint64_t time_ns)
{
	struct op_u64_vec *changes = &jitted->changes;
	uint64_t end_ns = UINT64_MAX;

	while (changes->count && changes->items[changes->count - 1] <= time_ns)
		changes->count--;
	if (changes->count)
		end_ns = changes->items[changes->count - 1];
	for (size_t i = 0; i < jitted->file_count; i++)
		if (jitted->files[i]->known_until_ns < time_ns && !jitted->files[i]->is_abandoned)
			end_ns = OP_MIN(end_ns, time_ns + BLIND_INTERVAL_NS);
	return end_ns;
}

static uint32_t generation_at(struct opd_jit_process *jitted, uint64_t time_ns)
{
	/* A generation's length doubles with each 32nd of the limit on open questions. */
	size_t doublings = OP_MIN(jitted->open.count / (OPD_MAX_OPEN_QUESTIONS / 32), 24);

	if (time_ns >= jitted->generation_began_ns + (jitted->least_generation_ns << doublings)) {
		jitted->generation++;
		jitted->generation_began_ns = time_ns;
	}
	return jitted->generation;
}

uint32_t opd_jit_process_interval(struct opd_jit_process *jitted, uint64_t time_ns)
{
	if (!jitted->intervals.count ||
	    (time_ns >= jitted->interval_end_ns && jitted->intervals.count < MAX_INTERVALS)) {
		op_vec_push(&jitted->intervals,
			    { time_ns, time_ns, generation_at(jitted, time_ns) });
		jitted->interval_end_ns = interval_end(jitted, time_ns);
	}

	struct opd_jit_interval *interval = &jitted->intervals.items[jitted->intervals.count - 1];

	interval->first_ns = OP_MIN(interval->first_ns, time_ns);
	interval->last_ns = OP_MAX(interval->last_ns, time_ns);
	return (uint32_t)jitted->intervals.count - 1;
}

size_t opd_jit_process_code_count(const struct opd_jit_process *jitted)
{
	size_t count = 0;

	for (size_t i = 0; i < jitted->file_count; i++)
		count += jitted->files[i]->codes.count;
	return count;
}
