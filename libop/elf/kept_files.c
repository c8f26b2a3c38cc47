/* The part of keep.h that looks at what is kept already, and at the room that is left. */
#include <errno.h>

#include "libop/base/file.h"
#include "libop/elf/keep.h"
#include "libop/store/folder.h"

#define MAX_OWNERS_SIZE 256

int op_kept_open(struct op_writer *writer, const struct op_id *id, const char *suffix)
{
	char hex[OP_ID_HEX_SIZE];

	/* Asking also tells the writer that the file is still needed. */
	if (!op_writer_has_kept(writer, id, suffix, NULL))
		return -1;
	OP_AUTO_FREE char *path =
		op_asprintf(OP_SYMBOLS_DIR "/%s.%s", op_id_format(id, hex), suffix);

	return op_folder_open_file(op_writer_dir_fd(writer), path, O_RDONLY);
}

bool op_kept_table_read(struct op_writer *writer, const struct op_id *id, struct op_kept_table *ret)
{
	OP_AUTO_CLOSE int fd = op_kept_open(writer, id, OP_KEPT_SYMBOLS);
	uint8_t header[OP_SYMTAB_HEADER_SIZE];
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || (uint64_t)status.st_size > OP_SYMTAB_MAX_SIZE ||
	    !op_read_at(fd, header, sizeof(header), 0))
		return false;
	OP_AUTO(op_error) *error =
		op_symtab_parse_header(header, sizeof(header), &ret->table.header);
	size_t size = (size_t)status.st_size;

	if (error || !ret->table.header.trimmed)
		return !error;
	if (!op_read_at(fd, op_buf_extend(&ret->bytes, size), size, 0))
		return false;
	error = op_symtab_parse(ret->bytes.items, size, &ret->table);
	return !error;
}

enum op_kept_extent op_kept_extent(struct op_writer *writer, const struct op_id *id,
				   union op_needed *needed)
{
	OP_AUTO_FREE struct op_kept_table kept = { 0 };

	if (!op_kept_table_read(writer, id, &kept))
		return OP_KEPT_NOTHING;
	op_symtab_needed(&kept.table, needed);
	return kept.table.header.trimmed ? OP_KEPT_TRIMMED : OP_KEPT_WHOLE;
}

static struct op_error *fill_text(void *text, int fd)
{
	return op_write_all(fd, text, strlen(text)) ? NULL : op_error_errno("cannot write it");
}

struct op_error *op_keep_owners(struct op_writer *writer, const struct op_id *id,
				struct op_owners owners)
{
	OP_AUTO_CLOSE int fd = op_kept_open(writer, id, OP_KEPT_OWNERS);
	char old[MAX_OWNERS_SIZE] = "";

	if (fd >= 0 && pread(fd, old, sizeof(old) - 1, 0) < 0)
		return op_error_errno("cannot read whose it was");
	/* A copy with no record may be anybody's. */
	if (fd >= 0 || op_writer_has_kept(writer, id, OP_KEPT_BINARY, NULL) ||
	    op_writer_has_kept(writer, id, OP_KEPT_DEBUG, NULL)) {
		struct op_owners earlier = op_owners_parse(old);

		op_owners_join(&earlier, &owners);
		owners = earlier;
	}
	OP_AUTO_FREE char *text = op_owners_format(&owners);

	return strcmp(text, old) ? op_writer_keep(writer, id, OP_KEPT_OWNERS, fill_text, text) :
				   NULL;
}

static int64_t left_of(uint64_t limit, unsigned eighths, uint64_t used)
{
	limit = OP_MIN(limit, INT64_MAX);
	return (int64_t)(limit - limit / 8 * (8 - eighths)) - (int64_t)used;
}

struct op_keep_room op_keep_room(struct op_writer *writer, const struct op_keep_options *options,
				 unsigned eighths)
{
	uint64_t quota = options->quota ? options->quota : OP_DEFAULT_KEEP_QUOTA;
	struct op_kept_share share = op_writer_kept_share(writer);
	int64_t in_quota = left_of(quota, eighths, op_writer_kept_size(writer));
	int64_t in_share = left_of(share.limit, eighths, share.used);

	return in_quota <= in_share ? (struct op_keep_room){ in_quota, quota, true } :
				      (struct op_keep_room){ in_share, share.limit, false };
}

bool op_keep_is_past(struct op_writer *writer, const struct op_keep_options *options,
		     unsigned eighths)
{
	return op_keep_room(writer, options, eighths).size < 0;
}

bool op_keep_make_room(struct op_writer *writer, const struct op_keep_options *options,
		       uint64_t samples)
{
	struct op_keep_room room = op_keep_room(writer, options, 8);
	struct op_eviction eviction = {
		.size = room.limit / 8 + (uint64_t)OP_MAX(-room.size, 0),
		.max_worth = op_kept_worth(samples, 0),
		.bound = room.is_quota ? "--keep-quota" : "--max-size",
	};

	return op_writer_evict(writer, &eviction);
}
