#include "libpp/annotate/archive.h"

#include <errno.h>
#include <sys/sendfile.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/elf/debuglink.h"
#include "libop/elf/inspect.h"
#include "libop/elf/keep.h"
#include "libop/store/folder.h"
#include "libop/store/layout.h"
#include "libpp/annotate/annotate.h"
#include "libpp/annotate/builds.h"
#include "libpp/annotate/earlier.h"
#include "libpp/annotate/kept.h"
#include "libpp/annotate/tree.h"
#include "libpp/symbol/binary.h"
#include "libpp/symbol/finder.h"

#define PRIVATE_FILE 0600
#define COPY_SIZE (1 << 30)

enum use { UNUSED, ON_STACK, SAMPLED };

/* A place in the archive, and the file that has it. */
struct taken {
	const char *place;

	const char *path;
};

/* A build that a new session has. Each session has its own for a script. */
struct build {
	struct op_id build;

	const char *name;
	struct op_id id;
	uint64_t mtime_wall_ns;
};

struct archive {
	const struct pp_profile *profile;
	const struct pp_archive_options *options;
	struct op_notifier notifier;
	struct pp_search search;
	char *vmlinux; /* the absolute path that the user or the recording gave; or NULL */
	struct pp_tree tree;
	struct op_writer *writer; /* NULL if files are only listed */
	char *session_dir; /* the writer's */
	struct op_interner strings;
	OP_TABLE(struct taken) taken;
	struct pp_earlier earlier;
	OP_TABLE(const char *) sessions; /* the new ones; interned */
	OP_TABLE(struct build) builds;
};

static void archive_deinit(struct archive *archive)
{
	op_table_deinit(&archive->builds);
	op_table_deinit(&archive->sessions);
	pp_earlier_deinit(&archive->earlier);
	op_table_deinit(&archive->taken);
	op_interner_deinit(&archive->strings);
	op_writer_destroy(archive->writer);
	pp_tree_deinit(&archive->tree);
	free(archive->session_dir);
	free(archive->vmlinux);
}

static void list(const struct archive *archive, const char *path)
{
	OP_AUTO_FREE char *safe = op_printable(path);

	if (archive->options->listing)
		fprintf(archive->options->listing, "%s\n", safe);
}

/* The time comes along, since it tells whether a source is newer than its binary. */
static struct op_error *copy_file(void *context, int to)
{
	int from = *(int *)context;
	struct stat status;

	if (fstat(from, &status) < 0)
		return op_error_errno("cannot copy it");
	for (off_t offset = 0; offset < status.st_size;) {
		ssize_t copied = sendfile(to, from, &offset,
					  (size_t)OP_MIN(status.st_size - offset, COPY_SIZE));

		if (copied == 0)
			return op_error_new(EIO, "the original shrank while it was being copied");
		if (copied < 0 && errno != EINTR)
			return op_error_errno("cannot copy it");
	}
	futimens(to, (struct timespec[]){ status.st_atim, status.st_mtim });
	return NULL;
}

/* A path that a profiled program chose can be made to lead elsewhere after it has been checked. */
static struct op_error *reopen(const char *path, const struct stat *checked, int *ret_fd)
{
	struct stat status;

	*ret_fd = op_file_open_regular(AT_FDCWD, path);
	if (*ret_fd < 0 || fstat(*ret_fd, &status))
		return op_error_errno("cannot read %s", path);
	if (checked && !op_is_same_file(&status, checked))
		return op_error_new(ESTALE,
				    "%s was replaced while the archive was being made; try again",
				    path);
	return NULL;
}

/* Whether the new archive has something else than this file at a place. */
static bool is_taken_by_other(struct archive *archive, const char *wanted_place, const char *path)
{
	OP_AUTO_FREE char *place = pp_path_in_tree(wanted_place);
	uint32_t id = op_table_find(&archive->taken, path,
				    { .place = op_intern(&archive->strings, place) });

	if (id == OP_NONE || !strcmp(archive->taken.items[id].path, path))
		return false;
	if (!archive->writer)
		return true;
	OP_AUTO_CLOSE int copy = op_file_open_regular(archive->tree.fd, place);
	OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, path);
	struct op_id ids[2] = { 0 };
	OP_AUTO(op_error) *error =
		op_file_content_id(copy, &ids[0]) ?: op_file_content_id(fd, &ids[1]);

	return error || !op_id_equal(&ids[0], &ids[1]);
}

/*
 * Fails with EEXIST if another file has the place. `checked` is NULL for the session's own files.
 */
static struct op_error *take(struct archive *archive, const char *path, const struct stat *checked,
			     const char *wanted_place)
{
	OP_AUTO_FREE char *place = pp_path_in_tree(wanted_place);
	struct taken *taken = op_table_row(&archive->taken, path,
					   { .place = op_intern(&archive->strings, place) });

	if (taken->path)
		return !is_taken_by_other(archive, place, path) ?
			       NULL :
			       op_error_new(EEXIST, "%s is left out, as %s has its place", path,
					    taken->path);
	taken->path = op_intern(&archive->strings, path);
	/* The vDSO is read from memory. */
	list(archive, op_starts_with(path, "/proc/self/fd/") ? place : path);
	if (!archive->writer)
		return NULL;
	OP_AUTO_CLOSE int fd = -1;

	OP_TRY(reopen(path, checked, &fd));
	return pp_tree_add(
		&archive->tree,
		&(struct pp_tree_file){ .path = place, .fill = copy_file, .context = &fd });
}

static struct op_error *excuse_collision(const struct archive *archive, struct op_error *error)
{
	if (!error || error->code != EEXIST)
		return error;
	op_notify_error(archive->notifier, error);
	return NULL;
}

/* The session's own copy of one of the image's files, or NULL. The caller frees it. */
static char *find_kept(const struct archive *archive, const struct op_id *id, const char *suffix)
{
	op_for_each (folder, &archive->search.session_dirs) {
		OP_AUTO_FREE char *path = pp_kept_path(*folder, id, suffix);

		if (access(path, F_OK) == 0)
			return op_steal(path);
	}
	return NULL;
}

static struct op_error *take_kept(struct archive *archive, const char *path)
{
	OP_AUTO_FREE char *place =
		op_asprintf(OP_DEFAULT_SESSION_DIR "/" OP_SYMBOLS_DIR "/%s", op_basename(path));

	return take(archive, path, NULL, place);
}

static bool is_kept(const struct archive *archive, const struct op_image *image, const char *path)
{
	OP_AUTO_FREE char *binary = find_kept(archive, &image->id, OP_KEPT_BINARY);
	OP_AUTO_FREE char *debug = find_kept(archive, &image->id, OP_KEPT_DEBUG);

	return (binary && !strcmp(binary, path)) || (debug && !strcmp(debug, path));
}

static struct op_error *keep(struct archive *archive, const struct op_image *image,
			     const struct pp_archived_file *file, enum op_keep_mode mode)
{
	const struct op_keep_options options = { mode, UINT64_MAX / 2 };

	if (!archive->writer)
		return NULL;
	if (!file)
		return op_keep_kallsyms(archive->writer, &options, image, OP_KERNEL_NAME);
	OP_AUTO_CLOSE int fd = -1;
	OP_AUTO_CLOSE int root_fd =
		pp_earlier_place(&archive->earlier, file->path) ?
			op_file_find(AT_FDCWD, archive->earlier.root, O_DIRECTORY) :
			-1;

	OP_TRY(reopen(file->path, &file->status, &fd));
	return op_keep_file(archive->writer, &options, image, fd, root_fd);
}

static bool is_path(const char *path, const struct pp_archived_file *file)
{
	return path && !strcmp(path, file->path);
}

/* Where a file is sought by its build-id; or NULL. The dwz and split files lie beside the DWARF. */
static char *place_by_build_id(struct pp_binary *binary, const struct pp_archived_file *file)
{
	const struct op_id *build_id = &pp_binary_image(binary)->build_id;
	const char *code = pp_binary_path(binary), *debug = pp_binary_debug_path(binary);
	const struct pp_archived_file *dwarf = NULL;

	if (!build_id->size)
		return NULL;
	op_for_each (each, pp_binary_files(binary))
		if (each < file && is_path(debug, each))
			dwarf = each;
	if (!dwarf)
		return op_build_id_path(OP_DEBUG_DIR, build_id,
					is_path(code, file) ? "" : ".debug");
	OP_AUTO_FREE char *place =
		op_build_id_path(OP_DEBUG_DIR, build_id, is_path(code, dwarf) ? "" : ".debug");

	if (op_ends_with(file->archived_path, ".dwp"))
		return op_asprintf("%s.dwp", place);
	return op_asprintf("%.*s%s", (int)(op_basename(place) - place), place,
			   file->archived_path +
				   (op_basename(dwarf->archived_path) - dwarf->archived_path));
}

/* Another build has its path, so it goes where it will be sought by identity. */
static struct op_error *take_by_identity(struct archive *archive, struct pp_binary *binary,
					 const struct pp_archived_file *file)
{
	const struct op_image *image = pp_binary_image(binary);
	OP_AUTO_FREE char *place = place_by_build_id(binary, file);

	if (is_path(pp_binary_path(binary), file) && image->kind == OP_IMAGE_FILE &&
	    (!place || is_taken_by_other(archive, place, file->path))) {
		list(archive, file->path);
		return keep(archive, image, file, OP_KEEP_BINARIES);
	}
	return place ? excuse_collision(archive, take(archive, file->path, &file->status, place)) :
		       NULL;
}

/* `*has_moved` is set once one of the image's files has gone by identity, as the rest must follow.
 */
static struct op_error *take_image_file(struct archive *archive, struct pp_binary *binary,
					const struct pp_archived_file *file, bool *has_moved)
{
	const struct op_image *image = pp_binary_image(binary);
	bool is_code = is_path(pp_binary_path(binary), file);
	bool is_vmlinux = is_code && image->kind == OP_IMAGE_KERNEL && archive->vmlinux;

	/* Without a build-id, only its place vouches for a kept copy. */
	if (!image->build_id.size && is_kept(archive, image, file->path))
		return take_kept(archive, file->path);
	if (*has_moved && image->build_id.size)
		return take_by_identity(archive, binary, file);
	OP_AUTO(op_error) *error = take(archive, file->path, &file->status,
					is_vmlinux ? archive->vmlinux : file->archived_path);

	if (!error || error->code != EEXIST)
		return op_steal(error);
	if (!image->build_id.size && (!is_code || image->kind != OP_IMAGE_FILE))
		return excuse_collision(archive, op_steal(error));
	*has_moved = true;
	return take_by_identity(archive, binary, file);
}

static bool earlier_has_code(const struct archive *archive, uint32_t id)
{
	if (!archive->earlier.root)
		return false;
	OP_AUTO(pp_binary) *binary =
		pp_binary_create(archive->profile->pack, id, &archive->earlier.search);

	return pp_binary_path(binary);
}

static struct op_error *take_image(struct archive *archive, uint32_t id, enum use use)
{
	const struct pp_profile *profile = archive->profile;
	const struct op_image *image = &profile->pack->images.items[id];
	OP_AUTO(pp_binary) *binary = pp_binary_create(profile->pack, id, &archive->search);
	OP_AUTO_FREE char *symbols = find_kept(archive, &image->id, OP_KEPT_SYMBOLS);
	bool is_named = profile->names->images.items[id].state <= PP_IMAGE_STRIPPED;

	if (symbols)
		OP_TRY(take_kept(archive, symbols));
	if (use == ON_STACK && profile->exclude_dependent) {
		if (!symbols && image->kind == OP_IMAGE_FILE && pp_binary_path(binary))
			op_notify_error(archive->notifier,
					keep(archive, image, pp_binary_files(binary)->items,
					     OP_KEEP_SYMBOLS));
		return NULL;
	}
	const struct pp_archived_file_vec *files = pp_binary_files(binary);
	bool has_moved = false;

	op_notify_error(archive->notifier, pp_binary_denial(binary));
	if (files->count && archive->writer)
		OP_TRY(op_keep_owners(archive->writer, &image->id, pp_binary_owners(binary)));
	op_for_each (file, files)
		OP_TRY(take_image_file(archive, binary, file, &has_moved));
	/* Then its names can only have come from the kernel that is running. */
	if (image->kind == OP_IMAGE_KERNEL && is_named && !symbols && !files->count) {
		list(archive, OP_KERNEL_NAME);
		return keep(archive, image, NULL, OP_KEEP_SYMBOLS);
	}
	if (image->kind == OP_IMAGE_FILE && use == SAMPLED && is_named && !pp_binary_path(binary) &&
	    !earlier_has_code(archive, id))
		op_notify_error(archive->notifier,
				op_error_prefix(pp_binary_require(binary),
						"the archive has names but no code for %s",
						profile->images.items[id].label.full));
	return NULL;
}

static struct op_error *take_images(struct archive *archive)
{
	const struct pp_profile *profile = archive->profile;
	const struct op_pack *pack = profile->pack;
	OP_AUTO_FREE uint8_t *uses = op_calloc(pack->images.count, 1);
	OP_AUTO_FREE bool *seen = op_calloc(pack->stacks.count, sizeof(bool));

	op_for_each (count, &pack->counts)
		for (uint32_t node = count->callers; op_stack_is_node(node) && !seen[node];
		     node = op_pack_node(pack, node).parent) {
			seen[node] = true;
			uses[pp_profile_image(profile, op_pack_node(pack, node).location)] =
				ON_STACK;
		}
	op_for_each (arc, &pack->arcs) {
		uses[pp_profile_image(profile, arc->caller)] = ON_STACK;
		uses[pp_profile_image(profile, arc->callee)] = ON_STACK;
	}
	op_for_each (count, &pack->counts)
		uses[pp_profile_image(profile, count->location)] = SAMPLED;
	for (uint32_t id = 0; id < pack->images.count; id++)
		if (uses[id] && pack->images.items[id].id.size &&
		    pack->images.items[id].kind != OP_IMAGE_ANON)
			OP_TRY(take_image(archive, id, uses[id]));
	return NULL;
}

/* If the new archive would replace a file of this earlier build, they all move out of its way. */
static struct op_error *preserve_image(struct archive *archive, const struct op_pack *pack,
				       uint32_t id)
{
	const struct pp_earlier *earlier = &archive->earlier;
	OP_AUTO(pp_binary) *binary = pp_binary_create(pack, id, &earlier->search);
	bool is_in_the_way = false;

	op_for_each (file, pp_binary_files(binary)) {
		const char *place = pp_earlier_place(earlier, file->path);

		is_in_the_way |= place && is_taken_by_other(archive, place, file->path);
	}
	if (!is_in_the_way)
		return NULL;
	OP_TRY(op_keep_owners(archive->writer, &pack->images.items[id].id,
			      pp_binary_owners(binary)));
	op_for_each (file, pp_binary_files(binary))
		if (pp_earlier_place(earlier, file->path))
			OP_TRY(take_by_identity(archive, binary, file));
	return NULL;
}

/* A session that is replaced may still need its builds, which may by now be nowhere else. */
static struct op_error *preserve_earlier(struct archive *archive)
{
	OP_AUTO(op_pack) *done = op_pack_create();

	op_for_each (session, &archive->earlier.sessions) {
		const char *name = op_intern(&archive->strings, session->name);
		bool stays = op_set_find(&archive->sessions, name) == OP_NONE;

		for (uint32_t id = 0; id < session->pack->images.count; id++) {
			const struct op_image *image = &session->pack->images.items[id];
			uint32_t done_count = done->images.count;

			if (!image->id.size || image->kind == OP_IMAGE_ANON ||
			    (!stays &&
			     op_table_find(&archive->builds, name, { image->id }) == OP_NONE) ||
			    op_pack_image(done, image) != done_count)
				continue;
			OP_TRY(preserve_image(archive, session->pack, id));
			if (archive->writer)
				OP_TRY(pp_kept_inherit(archive->writer, archive->session_dir,
						       &archive->earlier.search, &image->id));
		}
	}
	return NULL;
}

static struct op_error *fill_nothing(void *context OP_UNUSED, int fd OP_UNUSED)
{
	return NULL;
}

static struct op_error *mark_newcomers(struct archive *archive)
{
	op_for_each (build, &archive->builds) {
		OP_AUTO_FREE char *place = pp_build_newcomer_place(&build->build);

		if (!pp_earlier_has_build(&archive->earlier, &build->build))
			OP_TRY(pp_tree_add(
				&archive->tree,
				&(struct pp_tree_file){ .path = place, .fill = fill_nothing }));
	}
	return NULL;
}

/* See builds.h. The plain paths of an earlier archive belong to the builds that it began with. */
static struct op_error *take_source(struct archive *archive, const struct op_image *image,
				    const struct pp_source_file *file)
{
	if (!archive->earlier.root && !is_taken_by_other(archive, file->name, file->path))
		return excuse_collision(archive,
					take(archive, file->path, &file->status, file->name));
	op_for_each (build, &archive->builds) {
		if (!op_id_equal(&build->id, &image->id) ||
		    (!image->id.size && strcmp(build->name, image->name) != 0))
			continue;
		/* Unless this one is known to be no later than the build, the earlier copy is
		 * better. */
		if ((!build->mtime_wall_ns || pp_source_is_newer(file, build->mtime_wall_ns)) &&
		    pp_earlier_has_source(&archive->earlier, &build->build, file->name))
			continue;
		OP_AUTO_FREE char *place = pp_build_source_place(&build->build, file->name);

		OP_TRY(excuse_collision(archive, take(archive, file->path, &file->status, place)));
	}
	return NULL;
}

/* Every file that has a line in a sampled function, so that assembly can show its source too. */
static struct op_error *take_sources(struct archive *archive)
{
	const struct pp_profile *profile = archive->profile;
	OP_AUTO(pp_annotator) *annotator =
		pp_annotator_create(profile, archive->options->load, &archive->options->sources);
	OP_AUTO_FREE struct op_u32_vec functions = { 0 };
	const struct pp_source_file *missing = NULL;
	size_t missing_count = 0;

	for (uint32_t id = 0; id < profile->names->functions.count; id++)
		if (pp_annotator_samples(annotator, id).count)
			op_vec_push(&functions, id);
	pp_annotations_destroy(pp_annotations_create(annotator, &functions, PP_ANNOTATE_ALL));
	op_for_each (request, &annotator->sources.requests)
		if (request->file->path)
			OP_TRY(take_source(archive, &profile->pack->images.items[request->image],
					   request->file));
	op_for_each (entry, &annotator->sources.entries) {
		if (entry->owns && !entry->file->path) {
			/* A refusal says more than an absence does. */
			missing = missing && !missing->is_missing ? missing : entry->file;
			missing_count++;
		}
	}
	if (missing)
		op_notify(archive->notifier, OP_WARNING, "%zu of the sources %s left out: %s",
			  missing_count, missing_count > 1 ? "are" : "is", missing->problem);
	return NULL;
}

static struct op_error *write_session(struct archive *archive, const struct op_pack *from,
				      const char *name)
{
	OP_AUTO_FREE char *shown = op_asprintf("%s/" OP_SAMPLES_DIR "/%s",
					       archive->profile->session_dirs.items[0], name);
	OP_AUTO(op_pack) *pack = op_pack_create();
	bool saved;

	list(archive, shown);
	if (!archive->writer)
		return NULL;
	/* This leaves behind the names and stacks that only unchosen samples had. */
	op_pack_merge(pack, from, &(struct op_selection){ 0 });
	op_set_id(&archive->sessions, op_intern(&archive->strings, name));
	op_for_each (image, &pack->images)
		op_table_id(&archive->builds, name,
			    { pp_build_of(image), op_intern(&archive->strings, image->name),
			      image->id, image->mtime_wall_ns });
	if (archive->vmlinux)
		op_pack_set_fact(pack, OP_FACT_VMLINUX, archive->vmlinux);
	OP_TRY(op_writer_append(archive->writer, pack));
	OP_TRY(op_writer_seal(archive->writer));
	return strcmp(name, OP_CURRENT_SESSION) ? op_writer_save(archive->writer, name, &saved) :
						  NULL;
}

static struct op_error *write_one_of(struct archive *archive, char *name)
{
	struct pp_spec spec = *archive->options->spec;
	struct pp_options load = *archive->options->load;
	OP_AUTO(pp_profile) *profile = NULL;

	spec.values[PP_TAG_SESSION] = (struct op_string_vec){ &name, 1, 1 };
	load.names.notifier = (struct op_notifier){ 0 };
	OP_AUTO(op_error) *error = pp_profile_load(&spec, &load, &profile);

	if (error)
		return error->code == ENOENT ? NULL : op_steal(error);
	return write_session(archive, profile->pack, name);
}

/* Each keeps its name. Saving takes what is current, so that one goes last. */
static struct op_error *write_sessions(struct archive *archive)
{
	const struct pp_spec *spec = archive->options->spec;
	OP_AUTO_STRINGS names = { 0 };
	char *current = NULL;

	if (!pp_spec_has(spec, PP_TAG_SESSION))
		return write_session(archive, archive->profile->pack, OP_CURRENT_SESSION);
	OP_TRY(op_session_list(archive->profile->session_dirs.items[0], &names));
	op_for_each (name, &names) {
		if (!pp_spec_wants_session(spec, *name))
			continue;
		if (!strcmp(*name, OP_CURRENT_SESSION))
			current = *name;
		else
			OP_TRY(write_one_of(archive, *name));
	}
	return current ? write_one_of(archive, current) : NULL;
}

static struct op_error *open_folder(struct archive *archive, const char *folder)
{
	archive->session_dir = op_asprintf("%s" OP_DEFAULT_SESSION_DIR, folder);
	OP_TRY(pp_tree_init(&archive->tree, folder, PRIVATE_FILE));
	return op_writer_create(&(struct op_writer_options){ .session_dir = archive->session_dir,
							     .notifier = archive->notifier },
				&archive->writer);
}

struct op_error *pp_archive_write(const struct pp_profile *profile,
				  const struct pp_archive_options *options)
{
	OP_CLEANUP(archive_deinit)
	struct archive archive = { .profile = profile,
				   .options = options,
				   .notifier = options->load->names.notifier,
				   .search = pp_profile_search(profile, options->load),
				   .tree.fd = -1 };
	const char *recorded = op_pack_fact(profile->pack, OP_FACT_VMLINUX);

	if (archive.search.vmlinux)
		archive.vmlinux = realpath(archive.search.vmlinux, NULL);
	else if (recorded && *recorded == '/')
		archive.vmlinux = op_strdup(recorded);
	if (options->folder)
		OP_TRY(open_folder(&archive, options->folder));
	if (options->destination)
		OP_TRY(pp_earlier_init(&archive.earlier, options->destination));
	OP_TRY(write_sessions(&archive));
	OP_TRY(take_images(&archive));
	OP_TRY(preserve_earlier(&archive));
	if (archive.earlier.root)
		OP_TRY(mark_newcomers(&archive));
	return options->with_sources ? take_sources(&archive) : NULL;
}
