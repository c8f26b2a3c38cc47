#include "libop/elf/keep.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "libop/base/file.h"
#include "libop/base/hash.h"
#include "libop/base/text.h"
#include "libop/elf/debuglink.h"
#include "libop/elf/extract.h"
#include "libop/elf/identity.h"
#include "libop/elf/inspect.h"
#include "libop/elf/kallsyms.h"
#include "libop/elf/sparse.h"
#include "libop/elf/trim.h"

#define COPY_MAGIC "OPLCOPY\n"
#define COPY_MAGIC_SIZE 8
#define COPY_TRAILER_SIZE (16 + COPY_MAGIC_SIZE)
/* Copies leave an eighth of the room to the symbols of later images, which matter more. */
#define COPY_SHARE 7
#define ROOM_FOR_SAMPLES (UINT64_C(16) << 20)

static const char *const mode_names[] = { "symbols", "binaries", "none" };

struct op_error *op_keep_mode_parse(const char *text, enum op_keep_mode *ret)
{
	for (size_t i = 0; i < OP_ARRAY_SIZE(mode_names); i++)
		if (!strcasecmp(text, mode_names[i])) {
			*ret = (enum op_keep_mode)i;
			return NULL;
		}
	return op_error_new(EINVAL, "--keep takes symbols, binaries or none, not '%s'", text);
}

/* A file to keep from, with its state when that began. */
struct source {
	struct op_elf elf;
	struct stat status;
	char *path; /* of one that the binary names */
};

static void named_source_deinit(struct source *source)
{
	if (source->path)
		close(source->elf.fd);
	op_elf_deinit(&source->elf);
	free(source->path);
}

struct keeping {
	struct op_writer *writer;
	const struct op_image *image;
	const struct op_keep_options *options;
	struct op_symtab_header header;
	struct source binary, debug;
	struct op_error *refusal; /* of a debug file */
	int root_fd, kallsyms_fd, untrimmed_fd;
	struct op_kept_table kept;
	bool inherits; /* the entries of `kept`, a trimmed table that this file cannot replace */
	bool defers; /* and may not rename what those name */
	uint64_t room; /* for the file that is being written */
	struct op_keep_room bound;
	bool disk_is_tighter; /* than that */
};

static void keeping_deinit(struct keeping *keeping)
{
	op_error_destroy(keeping->refusal);
	op_vec_deinit(&keeping->kept.bytes);
	op_elf_deinit(&keeping->binary.elf);
	named_source_deinit(&keeping->debug);
}

static struct keeping keeping_of(struct op_writer *writer, const struct op_keep_options *options,
				 const struct op_image *image)
{
	return (struct keeping){
		.writer = writer,
		.image = image,
		.options = options,
		.header = { .id = image->id },
	};
}

/* Names can be had later and samples cannot, so the last of a disk is left to those. */
static uint64_t room_on_disk(const struct keeping *keeping)
{
	struct statvfs disk;

	if (fstatvfs(op_writer_dir_fd(keeping->writer), &disk) || !disk.f_blocks)
		return UINT64_MAX;

	uint64_t available = (uint64_t)(geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize;
	uint64_t reserved = OP_MIN((uint64_t)disk.f_blocks * disk.f_frsize / 2, ROOM_FOR_SAMPLES);

	return available - OP_MIN(available, reserved);
}

static uint64_t room_for(struct keeping *keeping, const char *suffix, unsigned eighths)
{
	uint64_t replaced = 0, on_disk = room_on_disk(keeping);

	op_writer_has_kept(keeping->writer, &keeping->image->id, suffix, &replaced);
	keeping->bound = op_keep_room(keeping->writer, keeping->options, eighths);
	/* What is no larger than the file that it replaces always fits. */
	uint64_t in_bound = (uint64_t)OP_MAX(keeping->bound.size, 0) + replaced;

	keeping->disk_is_tighter = on_disk < in_bound;
	return OP_MIN(in_bound, on_disk);
}

static struct op_error *over_quota(const struct keeping *keeping)
{
	if (keeping->disk_is_tighter)
		return op_error_new(ENOSPC, "the disk is nearly full, and the rest is left for "
					    "samples; make room, or choose another --session-dir");
	if (!keeping->bound.is_quota)
		return op_error_new(EDQUOT, "kept files would take the room of samples; "
					    "raise --max-size");
	return op_error_new(EDQUOT,
			    "kept files would pass their quota of %" PRIu64 " bytes; "
			    "raise --keep-quota, or remove old sessions",
			    keeping->bound.limit);
}

static struct op_error *explain(const struct keeping *keeping, struct op_error *error,
				const char *what)
{
	return op_error_prefix(error, "cannot keep %s of %s", what, keeping->image->name);
}

static struct op_error *finish_table(const struct keeping *keeping, struct op_symtab_writer *table)
{
	OP_AUTO(op_error) *error = op_symtab_finish(table);

	return error && error->code == EDQUOT ? over_quota(keeping) : op_steal(error);
}

/* A library can be rewritten in place, and half of each build would give wrong names. */
static struct op_error *check_unchanged(const struct source *source)
{
	struct stat now;

	if (fstat(source->elf.fd, &now) || now.st_size != source->status.st_size ||
	    now.st_mtim.tv_sec != source->status.st_mtim.tv_sec ||
	    now.st_mtim.tv_nsec != source->status.st_mtim.tv_nsec)
		return op_error_new(ESTALE, "it changed while it was being read");
	return NULL;
}

/* Opens an ELF file that the binary names, if its owners could, and loads the sections. */
static bool open_named(struct keeping *keeping, const char *path, struct source *ret)
{
	const struct op_keep_options *options = keeping->options;
	struct op_owners owners = OP_TRUSTED;

	op_owners_add_writers(&owners, &keeping->binary.status);
	OP_AUTO_CLOSE int fd = options->open_debug_file ?
				       options->open_debug_file(options->context, &owners,
								keeping->root_fd, path) :
				       op_open_in_root_for(&owners, keeping->root_fd, path);

	if (fd < 0 && errno == OP_EREFUSED && !keeping->refusal)
		keeping->refusal = op_owners_refusal(&owners, path);
	/* Nobody else may supply names for the program. */
	if (fd < 0 || fstat(fd, &ret->status) ||
	    (ret->status.st_uid && ret->status.st_uid != keeping->binary.status.st_uid))
		return false;
	ret->path = op_strdup(path);
	OP_AUTO(op_error) *error = op_elf_init(&ret->elf, op_steal_fd(&fd));

	return !error && op_elf_load_sections(&ret->elf);
}

static void find_debug_file(struct keeping *keeping)
{
	struct op_debuglink link = { .build_id = op_elf_build_id(&keeping->binary.elf) };
	OP_AUTO_STRINGS places = { 0 };

	op_debuglink_read(&keeping->binary.elf, &link);
	op_debuglink_places(&link, "", keeping->image->name, &places);
	for (size_t i = 0; i < places.count && !keeping->debug.path; i++) {
		struct source found = { 0 };

		if (open_named(keeping, places.items[i], &found) &&
		    op_elf_richness(&found.elf) >= OP_RICHNESS_FULL &&
		    op_debuglink_matches(&link, &found.elf) &&
		    op_elf_is_debug_file_of(&found.elf, &keeping->binary.elf, keeping->image))
			keeping->debug = found;
		else
			named_source_deinit(&found);
	}
}

static struct op_error *fill_symbols(void *context, int fd)
{
	const struct keeping *keeping = context;
	OP_AUTO_SYMTAB_WRITER table = { 0 };
	OP_AUTO_RANGES reserved = { 0 };

	op_symtab_writer_init(&table, fd, keeping->room, &keeping->header);
	if (keeping->defers) {
		OP_CLEANUP(op_table_deinit) union op_needed needed = { 0 };
		struct op_segment segments[OP_MAX_SEGMENTS];

		op_symtab_needed(&keeping->kept.table, &needed);
		op_ranges_init(&reserved, &needed, segments,
			       op_symtab_segments(&keeping->kept.table, segments, OP_MAX_SEGMENTS));
		table.reserved = &reserved;
	}
	op_elf_extract(&keeping->binary.elf, keeping->debug.path ? &keeping->debug.elf : NULL,
		       &table);
	table.reserved = NULL;
	if (keeping->inherits)
		op_symtab_put_table(&table, &keeping->kept.table);
	OP_TRY(check_unchanged(&keeping->binary));
	if (keeping->debug.path)
		OP_TRY(check_unchanged(&keeping->debug));
	return finish_table(keeping, &table);
}

static struct op_error *fill_trimmed(void *context, int fd)
{
	const struct keeping *keeping = context;
	struct op_symtab_header header = keeping->header;
	OP_AUTO_SYMTAB_WRITER table = { 0 };

	header.trimmed = true;
	op_symtab_writer_init(&table, fd, keeping->room, &header);
	op_symtab_trim(keeping->untrimmed_fd, keeping->options->needed, &table);
	return finish_table(keeping, &table);
}

static struct op_error *write_table(struct keeping *keeping,
				    struct op_error *(*fill)(void *context, int fd))
{
	keeping->room = room_for(keeping, OP_KEPT_SYMBOLS, keeping->options->table_share ?: 8);
	return op_writer_keep(keeping->writer, &keeping->image->id, OP_KEPT_SYMBOLS, fill, keeping);
}

/* The whole table is made first, in a file with no name. */
static struct op_error *write_needed(struct keeping *keeping,
				     struct op_error *(*fill)(void *context, int fd))
{
	OP_AUTO_CLOSE int fd = op_writer_scratch_file(keeping->writer);

	if (fd < 0)
		return op_error_errno("cannot write in the session folder");
	keeping->room = room_on_disk(keeping);
	keeping->disk_is_tighter = true;
	OP_TRY(fill(keeping, fd));
	keeping->untrimmed_fd = fd;
	if (keeping->options->ret_whole_fd)
		*keeping->options->ret_whole_fd = op_steal_fd(&fd);
	return write_table(keeping, fill_trimmed);
}

static struct op_error *keep_table(struct keeping *keeping,
				   struct op_error *(*fill)(void *context, int fd))
{
	return explain(keeping,
		       keeping->options->needed ? write_needed(keeping, fill) :
						  write_table(keeping, fill),
		       "the symbols");
}

struct op_error *op_keep_trim(struct op_writer *writer, const struct op_keep_options *options,
			      const struct op_image *image, int whole_fd)
{
	OP_CLEANUP(keeping_deinit) struct keeping keeping = keeping_of(writer, options, image);
	OP_AUTO_CLOSE int fd = op_kept_open(writer, &image->id, OP_KEPT_SYMBOLS);

	uint8_t header[OP_SYMTAB_HEADER_SIZE];

	keeping.untrimmed_fd = whole_fd >= 0 ? whole_fd : fd;
	if ((whole_fd < 0 && !op_kept_table_read(writer, &image->id, &keeping.kept)) ||
	    !op_read_at(keeping.untrimmed_fd, header, sizeof(header), 0))
		return NULL;
	OP_TRY(op_symtab_parse_header(header, sizeof(header), &keeping.header));
	return explain(&keeping, write_table(&keeping, fill_trimmed), "the symbols");
}

struct copy {
	const struct source *source;
	bool with_trailer;
};

static bool hash_file(int fd, uint64_t size, int copy_fd, uint8_t ret[16])
{
	struct op_hasher *hasher = op_hasher_create();
	bool good = op_hash_range(hasher, fd, 0, size, copy_fd);

	op_hasher_finish(hasher, ret);
	return good;
}

static struct op_error *fill_copy(void *context, int fd)
{
	const struct copy *copy = context;
	uint8_t checksum[16];

	if (!hash_file(copy->source->elf.fd, (uint64_t)copy->source->status.st_size, fd,
		       checksum) ||
	    (copy->with_trailer && (!op_write_all(fd, checksum, sizeof(checksum)) ||
				    !op_write_all(fd, COPY_MAGIC, COPY_MAGIC_SIZE))))
		return op_error_errno("cannot copy it");
	return check_unchanged(copy->source);
}

bool op_kept_copy_is_whole(int fd, const struct op_id *id)
{
	uint8_t trailer[COPY_TRAILER_SIZE];
	struct op_id hash = { .size = 16 };
	struct stat status;

	if (fstat(fd, &status) || status.st_size < COPY_TRAILER_SIZE)
		return false;
	uint64_t size = (uint64_t)status.st_size - COPY_TRAILER_SIZE;

	if (op_read_at(fd, trailer, sizeof(trailer), size) &&
	    !memcmp(trailer + 16, COPY_MAGIC, COPY_MAGIC_SIZE) &&
	    hash_file(fd, size, -1, hash.bytes) && !memcmp(hash.bytes, trailer, 16))
		return true;
	return hash_file(fd, size + COPY_TRAILER_SIZE, -1, hash.bytes) && op_id_equal(&hash, id);
}

/* Anybody can make a container's files root's, and the paths in them are read outside it. */
static struct op_owners owners_of(const struct keeping *keeping, const struct source *source)
{
	struct op_owners owners = OP_TRUSTED;
	struct stat ours;

	op_owners_add_writers(&owners, &keeping->binary.status);
	op_owners_add_writers(&owners, &source->status);
	if (op_is_our_root(keeping->root_fd) ||
	    (!stat(keeping->image->name, &ours) && op_is_same_file(&ours, &keeping->binary.status)))
		return owners;
	return (struct op_owners){ 0 };
}

static struct op_error *keep_copy(struct keeping *keeping, struct copy copy, const char *suffix)
{
	uint64_t size =
		(uint64_t)copy.source->status.st_size + (copy.with_trailer ? COPY_TRAILER_SIZE : 0);
	uint64_t kept_size;

	if (op_writer_has_kept(keeping->writer, &keeping->image->id, suffix, &kept_size) &&
	    kept_size >= size)
		return NULL;
	if (size > room_for(keeping, suffix, COPY_SHARE))
		return explain(keeping, over_quota(keeping), "a copy");
	if (keeping->image->kind == OP_IMAGE_FILE)
		OP_TRY(explain(keeping,
			       op_keep_owners(keeping->writer, &keeping->image->id,
					      owners_of(keeping, copy.source)),
			       "a copy"));
	return explain(
		keeping,
		op_writer_keep(keeping->writer, &keeping->image->id, suffix, fill_copy, &copy),
		"a copy");
}

static struct op_error *keep_dwz_file(struct keeping *keeping)
{
	const char *path = keeping->debug.path ?: keeping->image->name;
	OP_AUTO_STRINGS places = { 0 };
	struct op_id id;
	OP_AUTO_FREE char *name = op_dwz_link_read(
		keeping->debug.path ? &keeping->debug.elf : &keeping->binary.elf, &id);

	if (!name || keeping->root_fd < 0)
		return NULL;
	op_vec_push(&places,
		    op_asprintf("%.*s%s", *name == '/' ? 0 : (int)(op_basename(path) - path), path,
				name));
	op_vec_push(&places, op_build_id_path(OP_DEBUG_DIR, &id, ".debug"));
	op_for_each (place, &places) {
		OP_CLEANUP(named_source_deinit) struct source found = { 0 };

		if (open_named(keeping, *place, &found) && op_dwz_matches(&id, &found.elf))
			return keep_copy(keeping, (struct copy){ &found, true }, OP_KEPT_DWZ);
	}
	return NULL;
}

static bool lacks_debug_file(const struct keeping *keeping, bool whole, uint64_t kept_richness)
{
	const struct op_elf *elf = &keeping->binary.elf;
	uint64_t size;

	if (!whole)
		return OP_MAX(op_elf_richness(elf), kept_richness) < OP_RICHNESS_FULL;
	return !op_elf_section_named(elf, ".debug_info") &&
	       !op_writer_has_kept(keeping->writer, &keeping->image->id, OP_KEPT_DEBUG, &size);
}

/*
 * A trimmed table is replaced whatever the new file is like, for the sake of the new samples. Where
 * that file is poorer or less trusted, the earlier samples keep the names that they had. The table
 * is then only as rich as that file, so that a richer one is still sought for the new samples.
 */
static void plan_widening(struct keeping *keeping)
{
	const struct op_symtab_header *kept = &keeping->kept.table.header;
	struct op_symtab_header *header = &keeping->header;

	if (header->trusted && !kept->trusted && header->richness >= OP_RICHNESS_FULL)
		return;
	keeping->defers = (kept->trusted || kept->partly_trusted) && !header->trusted;
	header->has_richer_part = header->richness < kept->richness ||
				  (kept->has_richer_part && header->richness < OP_RICHNESS_FULL);
	keeping->inherits = keeping->defers || header->has_richer_part;
	if (keeping->inherits) {
		header->partly_trusted = keeping->defers || kept->partly_trusted;
		header->trusted &= kept->trusted;
		header->rests_on_build_id |= kept->rests_on_build_id;
	}
}

static struct op_error *keep_elf(struct keeping *keeping, bool whole)
{
	struct op_elf *elf = &keeping->binary.elf;
	struct op_id build_id = op_elf_build_id(elf);
	bool has_any = op_kept_table_read(keeping->writer, &keeping->image->id, &keeping->kept);
	struct op_symtab_header kept = keeping->kept.table.header;
	bool has_kept = has_any && !kept.trimmed;

	if (keeping->image->build_id.size && !op_id_equal(&build_id, &keeping->image->build_id))
		return explain(keeping, op_error_new(ESTALE, "another build has replaced it"),
			       "the symbols");
	/*
	 * Anyone can give a program the build-id of a system library. So another user's file never
	 * replaces what came from a trusted one, and gives way to a trusted one that has names.
	 */
	if (has_kept && (kept.trusted || kept.partly_trusted) && !keeping->header.trusted)
		return NULL;
	if (has_kept && !kept.trusted && keeping->header.trusted)
		kept.richness = OP_MIN(kept.richness, OP_RICHNESS_FULL - 1);
	op_elf_load_sections(elf);
	if (keeping->root_fd >= 0 && lacks_debug_file(keeping, whole, has_kept ? kept.richness : 0))
		find_debug_file(keeping);
	keeping->header.richness =
		OP_MAX(op_elf_richness(elf), op_elf_richness(&keeping->debug.elf));
	keeping->header.rests_on_build_id =
		keeping->debug.path &&
		op_elf_rests_on_build_id(&keeping->debug.elf, elf, keeping->image);
	if (has_any && kept.trimmed)
		plan_widening(keeping);
	if (!has_kept || keeping->header.richness > kept.richness)
		OP_TRY(keep_table(keeping, fill_symbols));
	if (!whole || keeping->defers)
		return NULL;
	/* A trailer would change the hash that identifies a file without a build-id. */
	OP_TRY(keep_copy(keeping, (struct copy){ &keeping->binary, build_id.size != 0 },
			 OP_KEPT_BINARY));
	if (keeping->debug.path)
		OP_TRY(keep_copy(keeping, (struct copy){ &keeping->debug, true }, OP_KEPT_DEBUG));
	return keep_dwz_file(keeping);
}

struct op_error *op_keep_file(struct op_writer *writer, const struct op_keep_options *options,
			      const struct op_image *image, int fd, int root_fd)
{
	OP_CLEANUP(keeping_deinit) struct keeping keeping = keeping_of(writer, options, image);
	/* The vDSO is small, and is on no disk. */
	bool whole = options->mode == OP_KEEP_BINARIES || image->kind == OP_IMAGE_VDSO;
	struct source *binary = &keeping.binary;

	if (options->mode == OP_KEEP_NONE || !image->id.size)
		return NULL;
	if (fstat(fd, &binary->status))
		return explain(&keeping, op_error_errno("cannot read it"), "the symbols");
	if (options->status)
		binary->status = *options->status;
	keeping.root_fd = root_fd;
	keeping.header.trusted = !binary->status.st_uid || binary->status.st_uid == geteuid();
	OP_AUTO(op_error) *error = op_elf_init(&binary->elf, fd);

	if (!error) {
		OP_TRY(keep_elf(&keeping, whole));
		return keeping.debug.path ?
			       NULL :
			       op_error_advise(explain(&keeping, op_steal(keeping.refusal),
						       "the debug file"),
					       "let that user read it");
	}
	if (error->code != ENOEXEC)
		return explain(&keeping, op_steal(error), "the symbols");
	return whole ? keep_copy(&keeping, (struct copy){ binary, false }, OP_KEPT_BINARY) : NULL;
}

bool op_keep_wants_debug_file(int fd)
{
	OP_AUTO_ELF elf = { 0 };
	OP_AUTO(op_error) *error = op_elf_init(&elf, fd);

	return !error && op_elf_load_sections(&elf) && op_elf_richness(&elf) < OP_RICHNESS_FULL;
}

static struct op_error *fill_kallsyms(void *context, int fd)
{
	const struct keeping *keeping = context;
	OP_AUTO_SYMTAB_WRITER table = { 0 };

	op_symtab_writer_init(&table, fd, keeping->room, &keeping->header);
	OP_TRY(op_kallsyms_extract_moved(keeping->kallsyms_fd, keeping->image,
					 keeping->options->true_start, &table));
	return finish_table(keeping, &table);
}

struct op_error *op_keep_kallsyms(struct op_writer *writer, const struct op_keep_options *options,
				  const struct op_image *image, const char *path)
{
	OP_CLEANUP(keeping_deinit) struct keeping keeping = keeping_of(writer, options, image);

	if (!image->id.size || (op_kept_table_read(writer, &image->id, &keeping.kept) &&
				!keeping.kept.table.header.trimmed))
		return NULL;
	OP_AUTO_CLOSE int fd = options->open_kallsyms ?
				       options->open_kallsyms(options->context, path) :
				       open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return op_error_errno("cannot read the kernel's symbols in %s", path);
	keeping.kallsyms_fd = fd;
	keeping.header.richness = OP_RICHNESS_FULL;
	keeping.header.trusted = true;
	return keep_table(&keeping, fill_kallsyms);
}
