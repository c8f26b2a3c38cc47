#include "daemon/source/import/oprofile.h"

#include <errno.h>
#include <inttypes.h>

#include "daemon/source/import/oprofile_abi.h"
#include "daemon/source/import/oprofile_images.h"
#include "daemon/source/import/oprofile_log.h"
#include "daemon/source/import/oprofile_tree.h"
#include "daemon/source/import/search.h"
#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/event/names.h"

#define MAX_LOG_SIZE ((size_t)64 << 20)
#define MAX_FILE_SIZE ((size_t)1 << 30)
#define HIGHEST_MHZ 1e6

/*
 * Files are read in this order. Most ends of an arc are return addresses, which the pack wants less
 * one; those that are not show first, as a sampled place or as the entry to the kernel.
 */
enum stage { STAGE_SAMPLES, STAGE_KERNEL_ENTRIES, STAGE_ARCS, STAGE_COUNT };

struct known_mtime {
	const char *path; /* interned in the pack */
	uint64_t mtime_s;
};

struct opd_oprofile {
	struct opd_import_options options; /* its image path is our own */
	char *archive_kallsyms;
	struct opd_oprofile_tree tree;
	struct opd_oprofile_abi abi;
	struct op_pack *pack;
	uint32_t window;
	struct opd_oprofile_images images;
	OP_TABLE(struct known_mtime) mtimes; /* for callees, whose own the file lacks */
	OP_TABLE(struct op_location) exact; /* places that are no return address */
	struct op_buf contents;
};

/* A sample file that is being read. */
struct source {
	struct opd_oprofile_path path;
	struct opd_oprofile_file file;
	uint32_t event, context;
};

static void note(struct opd_oprofile *session, const char *file, const char *problem)
{
	OP_AUTO_FREE char *text = op_asprintf("%s/%s %s", session->tree.folder, file, problem);

	op_pack_note(session->pack, session->window, text);
	op_notify(session->options.notifier, OP_WARNING, "%s", text);
}

static uint32_t add_event(struct op_pack *pack, const struct opd_oprofile_path *path)
{
	const struct op_event_alias *alias = op_event_alias_find(path->event);
	const struct op_generic_event *generic =
		op_generic_event_find(alias && alias->meaning ? alias->meaning : path->event);

	return op_pack_event(pack, &(struct op_event_info){
					   .name = path->event,
					   .description = generic ? generic->description :
								    "as OProfile recorded it",
					   .unit_mask = path->unit_mask,
					   .count = path->count,
					   .flags = OP_EVENT_KERNEL | OP_EVENT_USER,
				   });
}

static uint32_t add_context(struct op_pack *pack, const struct opd_oprofile_path *path)
{
	return op_pack_context(pack, &(struct op_context){
					     .application = path->application.name,
					     .comm = op_basename(path->application.name),
					     .tgid = path->tgid,
					     .tid = path->tid,
					     .cpu = path->cpu,
				     });
}

static struct known_mtime *mtime_of(struct opd_oprofile *session, const char *path)
{
	return op_table_row(&session->mtimes, mtime_s,
			    { .path = op_intern(&session->pack->strings, path) });
}

static struct opd_oprofile_image image_of(struct opd_oprofile *session,
					  const struct opd_oprofile_place *place, bool is_kernel,
					  uint64_t mtime_s)
{
	return *opd_oprofile_image(&session->images,
				   &(struct opd_oprofile_source){ place, is_kernel, mtime_s });
}

/* With no vmlinux OProfile knew no start, and stored whole addresses. */
static struct op_location locate(const struct opd_oprofile_image *image, uint64_t key)
{
	uint64_t offset = key > UINT32_MAX && image->base ? key : image->base + key;

	if (image->kind == OP_IMAGE_ANON)
		offset &= OP_ANON_OFFSET_MASK;
	return (struct op_location){ .offset = offset, .image = image->id };
}

static void add_samples(struct opd_oprofile *session, struct source *source)
{
	struct op_pack *pack = session->pack;
	struct opd_oprofile_image image = image_of(session, &source->path.image,
						   source->file.is_kernel, source->file.mtime_s);
	struct op_tally total = { .window = session->window, .event = source->event };
	uint64_t key, samples;

	while (opd_oprofile_file_next(&source->file, &key, &samples)) {
		struct op_location place = locate(&image, key);

		op_set_id(&session->exact, place);
		op_pack_count(pack,
			      &(struct op_count){
				      .window = session->window,
				      .event = source->event,
				      .context = source->context,
				      .location = op_pack_location(pack, place.image, place.offset),
				      .callers = OP_STACK_UNRECORDED,
				      .samples = samples,
				      .period = samples * OP_MAX(source->path.count, 1),
			      });
		total.value += samples;
	}
	total.counter = OP_RECEIVED;
	op_pack_tally(pack, &total);
	total.counter = OP_STORED;
	op_pack_tally(pack, &total);
}

static uint32_t add_arc_end(struct opd_oprofile *session, struct op_location place)
{
	bool is_return = place.offset && op_set_find(&session->exact, place) == OP_NONE;

	return op_pack_location(session->pack, place.image, place.offset - is_return);
}

static void add_arcs(struct opd_oprofile *session, struct source *source, enum stage stage)
{
	const struct opd_oprofile_path *path = &source->path;
	struct opd_oprofile_file *file = &source->file;
	struct opd_oprofile_image caller =
		image_of(session, &path->image, file->is_kernel, file->mtime_s);
	uint64_t callee_mtime_s = !strcmp(path->callee.name, path->image.name) ?
					  file->mtime_s :
					  mtime_of(session, path->callee.name)->mtime_s;
	struct opd_oprofile_image callee =
		image_of(session, &path->callee, file->callee_is_kernel, callee_mtime_s);
	uint64_t key, samples;

	while (opd_oprofile_file_next(file, &key, &samples)) {
		struct op_location from = locate(&caller, key >> 32);

		if (stage == STAGE_KERNEL_ENTRIES)
			op_set_id(&session->exact, from);
		op_pack_arc(session->pack,
			    &(struct op_arc){
				    .window = session->window,
				    .event = source->event,
				    .context = source->context,
				    .caller = add_arc_end(session, from),
				    .callee = add_arc_end(session, locate(&callee, (uint32_t)key)),
				    .samples = samples,
			    });
	}
}

static enum stage stage_of(const struct source *source)
{
	if (!source->path.has_arcs)
		return STAGE_SAMPLES;
	return source->file.callee_is_kernel && !source->file.is_kernel ? STAGE_KERNEL_ENTRIES :
									  STAGE_ARCS;
}

static void note_facts(struct opd_oprofile *session, const struct source *source)
{
	const struct opd_oprofile_path *path = &source->path;

	mtime_of(session, path->image.name)->mtime_s = source->file.mtime_s;
	if (source->file.mhz > 0 && source->file.mhz < HIGHEST_MHZ) {
		OP_AUTO_FREE char *mhz = op_asprintf("%g", source->file.mhz);

		op_pack_set_fact(session->pack, OP_FACT_CPU_MHZ, mhz);
	}
	/* Without --separate, every image is its own application. */
	if (strcmp(path->application.name, path->image.name) != 0 &&
	    path->image.kind != OPD_OPROFILE_ANON)
		op_pack_set_fact(session->pack, OP_FACT_GROUPING, "kernel");
}

static struct op_error *load(struct opd_oprofile *session, const char *name, struct source *ret)
{
	OP_AUTO_FREE char *path = op_asprintf("%s/%s", session->tree.folder, name);

	session->contents.count = 0;
	OP_TRY(op_error_prefix(op_file_read(AT_FDCWD, path, MAX_FILE_SIZE, &session->contents),
			       "cannot be read"));
	return opd_oprofile_file_init(&ret->file, &session->abi, session->contents.items,
				      session->contents.count);
}

/* The first stage sees every file, and is the one to complain. */
static void read_file(struct opd_oprofile *session, const char *name, enum stage stage)
{
	OP_AUTO_FREE char *parts = op_strdup(name);
	bool is_first = stage == STAGE_SAMPLES;
	struct source source;

	if (!opd_oprofile_path_parse(parts, &source.path)) {
		if (is_first && !op_ends_with(name, ".jo"))
			note(session, name, "is not named as a sample file is, and is left out");
		return;
	}
	if (!is_first && !source.path.has_arcs)
		return;

	OP_AUTO(op_error) *error = op_error_advise(load(session, name, &source), "it is left out");

	if (is_first && (error || source.file.is_cut))
		note(session, name,
		     error ? error->message :
			     "is cut off; the samples before the cut are imported");
	if (error)
		return;
	if (is_first)
		note_facts(session, &source);
	if (stage_of(&source) != stage)
		return;
	source.event = add_event(session->pack, &source.path);
	source.context = add_context(session->pack, &source.path);
	if (is_first)
		add_samples(session, &source);
	else
		add_arcs(session, &source, stage);
}

static void read_jit_names(struct opd_oprofile *session, const char *name)
{
	OP_AUTO_FREE char *path = op_asprintf("%s/%s", session->tree.folder, name);
	OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, path);

	if (fd >= 0)
		opd_oprofile_add_jit_names(&session->images,
					   (int32_t)strtol(op_basename(name), NULL, 10), fd);
}

static struct op_error *read_files(struct opd_oprofile *session)
{
	const struct op_string_vec *files = &session->tree.files;

	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		for (size_t i = 0; i < files->count; i++) {
			op_progress_report(session->options.progress, "Reading",
					   stage * files->count + i, STAGE_COUNT * files->count);
			read_file(session, files->items[i], stage);
		}
	op_for_each (name, files)
		if (op_ends_with(*name, ".jo"))
			read_jit_names(session, *name);
	if (!session->pack->counts.count)
		return op_error_new(ENODATA, "%s holds no samples that can be read",
				    session->tree.folder);
	return NULL;
}

/* The log does not say of which event the lost samples were. */
static void add_losses(struct opd_oprofile *session, const struct opd_oprofile_run *run)
{
	uint32_t event = session->pack->events.count == 1 ? 0 : OP_NONE;
	const struct op_tally tallies[] = {
		{ session->window, event, OP_KERNEL_LOST, .value = run->lost_by_kernel },
		{ session->window, event, OP_DROPPED_BY_OPROFILE, .value = run->dropped },
		{ session->window, event, OP_RECEIVED, .value = run->dropped },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(tallies); i++)
		if (tallies[i].value)
			op_pack_tally(session->pack, &tallies[i]);
}

/* The daemon's totals outlast a reset, and sample files may be damaged, so none need match. */
static void note_unmatched_losses(struct opd_oprofile *session, const char *log_name,
				  const struct opd_oprofile_log *log)
{
	uint64_t lost = 0, stored = 0;

	op_for_each (run, log) {
		lost += run->lost_by_kernel + run->dropped;
		stored += run->stored;
	}

	OP_AUTO_FREE char *problem =
		op_asprintf("tells of %" PRIu64 " lost samples beside %" PRIu64
			    " stored ones, but none of its runs stored what this session holds, so "
			    "they are not in its account",
			    lost, stored);

	if (lost)
		note(session, log_name, problem);
}

static void read_logs(struct opd_oprofile *session)
{
	static const char *const names[] = { "../operf.log", "../oprofiled.log" };
	OP_AUTO_FREE struct opd_oprofile_log first = { 0 };
	OP_AUTO_FREE struct opd_oprofile_log second = { 0 };
	struct opd_oprofile_log *logs[] = { &first, &second };
	uint64_t stored = op_pack_total(session->pack, OP_NONE, OP_STORED);
	struct opd_oprofile_run run;

	for (size_t i = 0; i < OP_ARRAY_SIZE(names); i++) {
		OP_AUTO_FREE char *path = op_asprintf("%s/%s", session->tree.folder, names[i]);
		OP_AUTO_BUF text = { 0 };
		OP_AUTO(op_error) *error = op_file_read(AT_FDCWD, path, MAX_LOG_SIZE, &text);

		if (error && error->code != ENOENT)
			note(session, names[i], "cannot be read, so lost samples may go uncounted");
		if (!error)
			opd_oprofile_log_parse(op_buf_text(&text), logs[i]);
		if (opd_oprofile_log_match(logs[i], stored, &run)) {
			add_losses(session, &run);
			return;
		}
	}
	for (size_t i = 0; i < OP_ARRAY_SIZE(names); i++)
		note_unmatched_losses(session, names[i], logs[i]);
}

static struct op_error *read_abi(struct opd_oprofile *session)
{
	const char *path = session->options.abi_path ?: session->tree.abi_path;
	OP_AUTO_BUF text = { 0 };
	OP_AUTO(op_error) *error = NULL;

	if (session->options.abi_path)
		op_buf_puts(&text, session->options.abi_text);
	else
		error = op_file_read(AT_FDCWD, path, OPD_MAX_ABI_SIZE, &text);
	session->abi = opd_oprofile_abi_default();
	if (!error)
		return opd_oprofile_abi_parse(op_buf_text(&text), path, &session->abi);
	return error->code == ENOENT ? NULL : op_steal(error);
}

static struct op_error *widen_search(struct opd_oprofile *session,
				     const struct opd_import_options *given)
{
	struct opd_import_options *options = &session->options;
	const char *archive = session->tree.archive;

	op_for_each (folder, &given->image_path)
		op_vec_push(&options->image_path, op_strdup(*folder));
	/* A name alone is too little to go by, once the mtime is not asked for. */
	if (!options->force)
		op_vec_push(&options->image_path, op_strdup(session->tree.beside));
	if (options->kallsyms && !opd_search_kallsyms(options->door, options->kallsyms, "_text"))
		return op_error_new(EINVAL,
				    "%s does not give the address of _text; copy /proc/kallsyms as "
				    "root, under the kernel that was recorded",
				    options->kallsyms);
	if (!archive)
		return NULL;
	session->archive_kallsyms = op_asprintf("%s" OP_KERNEL_NAME, archive);
	options->root = options->root ?: archive;
	options->kallsyms = options->kallsyms ?: session->archive_kallsyms;
	return NULL;
}

struct op_error *opd_oprofile_open(const char *path, const struct opd_import_options *options,
				   struct opd_oprofile **ret)
{
	OP_AUTO(opd_oprofile) *session = op_new(struct opd_oprofile);

	session->options = *options;
	session->options.image_path = (struct op_string_vec){ 0 };
	session->pack = op_pack_create();
	OP_TRY(opd_oprofile_tree_init(&session->tree, path, options->session));
	OP_TRY(read_abi(session));
	OP_TRY(widen_search(session, options));
	session->window = op_pack_window(session->pack, session->tree.span);
	op_pack_cover(session->pack, session->tree.span);
	op_pack_set_fact(session->pack, OP_FACT_GROUPING, "none");
	session->images = (struct opd_oprofile_images){
		.options = &session->options,
		.pack = session->pack,
		.session_id = op_id_from_hash(&session->tree.span, sizeof(session->tree.span)),
	};
	OP_TRY(read_files(session));
	read_logs(session);
	*ret = op_steal(session);
	return NULL;
}

void opd_oprofile_destroy(struct opd_oprofile *session)
{
	if (!session)
		return;
	op_string_vec_deinit(&session->options.image_path);
	free(session->archive_kallsyms);
	opd_oprofile_tree_deinit(&session->tree);
	op_pack_destroy(session->pack);
	op_table_deinit(&session->images.rows);
	op_table_deinit(&session->mtimes);
	op_table_deinit(&session->exact);
	op_vec_deinit(&session->contents);
	free(session);
}

struct op_error *opd_oprofile_run(struct opd_oprofile *session, struct op_writer *writer)
{
	if (session->options.show_pack)
		session->options.show_pack(session->options.show_context, session->pack);
	if (!writer)
		return NULL;
	opd_oprofile_keep_images(&session->images, writer);
	OP_TRY(op_writer_append(writer, session->pack));
	return op_writer_seal(writer);
}
