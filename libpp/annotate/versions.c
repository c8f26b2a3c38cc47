#include "libpp/annotate/versions.h"

#include <ctype.h>
#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/hash.h"
#include "libpp/annotate/code.h"
#include "libpp/annotate/tree.h"

/* Each costs a pass over the file, and one that macros fill has many. */
#define MAX_SEARCHES 16
#define WRONG_LINES ", so counts may be on the wrong lines"

/* libiberty has it, but installs no header for it. */
void *md5_buffer(const char *bytes, size_t size, void *ret);

static bool has_md5(const struct op_buf *bytes, const uint8_t *expected)
{
	uint32_t found[PP_MD5_SIZE / sizeof(uint32_t)];

	md5_buffer((const char *)bytes->items, bytes->count, found);
	return !memcmp(found, expected, sizeof(found));
}

/* A checkout may have changed the ends of the lines, which leaves their numbers alone. */
static bool matches_md5(const struct pp_source_file *file, const uint8_t *expected)
{
	static const char *const endings[] = { "\n", "\r\n" };
	bool matches = has_md5(&file->contents, expected);

	for (size_t i = 0; !matches && i < OP_ARRAY_SIZE(endings); i++) {
		OP_AUTO_BUF text = { 0 };

		op_for_each (line, &file->lines) {
			op_buf_append(&text, line->bytes, line->size);
			op_buf_puts(&text, endings[i]);
		}
		matches = text.count && has_md5(&text, expected);
	}
	return matches;
}

static bool is_word_character(char c)
{
	return c == '_' || isalnum((unsigned char)c);
}

/* What follows the name on the line, where it stands there as a whole word; or NULL. */
static const char *find_word(struct pp_source_text line, const char *name)
{
	const char *end = line.bytes + line.size;
	size_t length = strlen(name);

	for (const char *at = line.bytes; (at = memmem(at, (size_t)(end - at), name, length)); at++)
		if ((at == line.bytes || !is_word_character(at[-1])) &&
		    !is_word_character(at[length]))
			return at + length;
	return NULL;
}

static bool seems_to_define(struct pp_source_text line, const char *name)
{
	const char *rest =
		line.size && is_word_character(line.bytes[0]) ? find_word(line, name) : NULL;

	return rest && rest[strspn(rest, " ")] == '(' && rest[strcspn(rest, ";{\r\n")] != ';';
}

/*
 * The line to which a function has moved, or 0. That its name is missing from its line proves
 * nothing alone, since a macro can make functions; the definition must stand elsewhere.
 */
static uint32_t find_moved(const struct pp_source_file *file, const struct pp_witness *function,
			   unsigned *searches)
{
	if (function->line > file->lines.count ||
	    find_word(file->lines.items[function->line - 1], function->name) ||
	    ++*searches > MAX_SEARCHES)
		return 0;
	for (uint32_t i = 0; i < file->lines.count; i++)
		if (seems_to_define(file->lines.items[i], function->name))
			return i + 1;
	return 0;
}

/*
 * For code that was made as it ran, the end of the recording is the latest that it can have been.
 */
static uint64_t find_build_time(const struct pp_annotator *annotator, uint32_t image)
{
	const struct op_pack *pack = annotator->profile->pack;
	struct stat status;

	if (pack->images.items[image].mtime_wall_ns)
		return pack->images.items[image].mtime_wall_ns;
	OP_AUTO(pp_binary) *binary = pp_binary_create(pack, image, &annotator->naming.search);
	const char *path = pp_binary_path(binary);

	if (path && stat(path, &status) == 0)
		return op_timespec_ns(status.st_mtim);
	return pack->coverage.count ? pack->coverage.items[pack->coverage.count - 1].end_wall_ns :
				      0;
}

/* What the debug data says of the file. A checksum settles the matter. */
struct testimony {
	bool has_md5, md5_differs;
	const struct pp_witness *moved;
	uint32_t moved_to;
};

static struct testimony hear(const struct pp_source_file *file,
			     const struct pp_image_status *status)
{
	const char *base = op_basename(file->name);
	uint64_t base_hash = op_hash64(base, strlen(base));
	struct testimony heard = { 0 };
	unsigned searches = 0;

	op_for_each (witness, &status->witnesses) {
		OP_AUTO_FREE char *name =
			witness->base_hash == base_hash ? pp_path_tidy(witness->file) : NULL;

		if (!name || strcmp(name, file->name) != 0)
			continue;
		if (!witness->name) {
			heard.has_md5 = true;
			heard.md5_differs = heard.md5_differs || !matches_md5(file, witness->md5);
		} else if (!heard.moved_to) {
			heard.moved = witness;
			heard.moved_to = find_moved(file, witness, &searches);
		}
	}
	return heard;
}

char *pp_annotator_doubt(struct pp_annotator *annotator, const struct pp_source_file *file,
			 struct pp_source_use use)
{
	const char *binary = annotator->profile->images.items[use.image].label.full;
	bool is_script = annotator->profile->pack->images.items[use.image].kind == OP_IMAGE_SCRIPT;

	if (file->problem)
		return op_strdup(file->problem);
	struct testimony heard = hear(file, use.status);

	if (heard.md5_differs)
		return op_asprintf(
			"the source %s is not the one that %s was built from (its MD5 differs)" WRONG_LINES
			"; give the folder of that version with --search-dirs and --base-dirs",
			file->path, binary);
	if (heard.has_md5)
		return NULL;
	if (annotator->built_wall_ns[use.image] == UINT64_MAX)
		annotator->built_wall_ns[use.image] = find_build_time(annotator, use.image);
	if (pp_source_is_newer(file, annotator->built_wall_ns[use.image]))
		return op_asprintf("the source %s is newer than %s" WRONG_LINES, file->path,
				   is_script ? "the process that ran it" : binary);
	if (use.last_line > file->lines.count)
		return op_asprintf("the source %s ends before its sampled line %" PRIu32
				   ", so it is not the one that was built",
				   file->path, use.last_line);
	if (!heard.moved_to)
		return NULL;
	return op_asprintf(
		"the source %s is not the one that %s was built from (%s is on line %" PRIu32
		", and was on line %" PRIu32 ")" WRONG_LINES,
		file->path, binary, heard.moved->name, heard.moved_to, heard.moved->line);
}
