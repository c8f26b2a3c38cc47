#include "libop/elf/debuglink.h"

#include "libop/base/file.h"
#include "libop/elf/inspect.h"
#include "libop/elf/sparse.h"

#define MAX_LINK_BYTES 8192
#define MAX_CHECKED_BYTES (UINT64_C(4) << 30)

void op_debuglink_read(const struct op_elf *binary, struct op_debuglink *link)
{
	OP_AUTO_BUF bytes = { 0 };

	op_elf_read_section(binary, op_elf_section_named(binary, ".gnu_debuglink"), MAX_LINK_BYTES,
			    &bytes);
	struct op_cursor cursor = op_cursor_over(bytes.items, bytes.count);
	const char *name = op_basename(op_cursor_string(&cursor));

	op_cursor_bytes(&cursor, -cursor.position % sizeof(uint32_t));
	uint32_t crc = op_elf_u32(binary, &cursor);

	if (cursor.failed || strlen(name) >= sizeof(link->name))
		return;
	memcpy(link->name, name, strlen(name) + 1);
	link->crc = crc;
}

char *op_build_id_path(const char *dir, const struct op_id *build_id, const char *suffix)
{
	char hex[OP_ID_HEX_SIZE] = { 0 };

	op_id_format(build_id, hex);
	return op_asprintf("%s/.build-id/%.2s/%s%s", dir, hex, hex + 2, suffix);
}

static void add_named_places(const char *root, const char *path, const char *name,
			     struct op_string_vec *ret)
{
	int folder = (int)(op_basename(path) - path);

	op_vec_push(ret, op_asprintf("%s%.*s%s", root, folder, path, name));
	op_vec_push(ret, op_asprintf("%s%.*s.debug/%s", root, folder, path, name));
	if (path[0] == '/')
		op_vec_push(ret, op_asprintf("%s" OP_DEBUG_DIR "%.*s%s", root, folder, path, name));
}

void op_debuglink_places(const struct op_debuglink *link, const char *root, const char *path,
			 struct op_string_vec *ret)
{
	OP_AUTO_FREE char *usual = op_asprintf("%s.debug", op_basename(path));
	OP_AUTO_FREE char *dir = op_asprintf("%s" OP_DEBUG_DIR, root);

	if (link->build_id.size)
		op_vec_push(ret, op_build_id_path(dir, &link->build_id, ".debug"));
	if (link->name[0])
		add_named_places(root, path, link->name, ret);
	if ((link->build_id.size || link->name[0]) && strcmp(link->name, usual) != 0)
		add_named_places(root, path, usual, ret);
}

bool op_debuglink_matches(const struct op_debuglink *link, struct op_elf *candidate)
{
	uint32_t crc;

	if (link->build_id.size) {
		struct op_id found = op_elf_build_id(candidate);

		return op_id_equal(&found, &link->build_id);
	}
	return link->name[0] && candidate->file_size <= MAX_CHECKED_BYTES &&
	       op_file_crc(candidate->fd, candidate->file_size, &crc) && crc == link->crc;
}

/* DWARF 5's link. The shared file has one too, with the same id. Returns the name, or NULL. */
static char *read_supplement_link(const struct op_elf *elf, struct op_id *ret_id)
{
	OP_AUTO_BUF bytes = { 0 };

	op_elf_read_section(elf, op_elf_section_named(elf, ".debug_sup"), MAX_LINK_BYTES, &bytes);
	struct op_cursor cursor = op_cursor_over(bytes.items, bytes.count);

	op_cursor_bytes(&cursor, 3);
	const char *name = op_cursor_string(&cursor);
	struct op_cursor id = op_cursor_slice(&cursor, op_cursor_varint(&cursor));

	*ret_id = op_id_from_bytes(id.bytes, id.size);
	return id.size ? op_strdup(name) : NULL;
}

char *op_dwz_link_read(const struct op_elf *elf, struct op_id *ret_id)
{
	OP_AUTO_BUF bytes = { 0 };

	if (!op_elf_read_section(elf, op_elf_section_named(elf, ".gnu_debugaltlink"),
				 MAX_LINK_BYTES, &bytes))
		return read_supplement_link(elf, ret_id);
	struct op_cursor cursor = op_cursor_over(bytes.items, bytes.count);
	const char *name = op_cursor_string(&cursor);

	*ret_id = op_id_from_bytes(cursor.bytes + cursor.position, op_cursor_left(&cursor));
	return ret_id->size ? op_strdup(name) : NULL;
}

bool op_dwz_matches(const struct op_id *id, struct op_elf *candidate)
{
	struct op_id found = op_elf_build_id(candidate);
	OP_AUTO_FREE char *onward = found.size ? NULL : read_supplement_link(candidate, &found);

	return (!onward || !*onward) && op_id_equal(&found, id);
}
