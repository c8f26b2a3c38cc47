#include "daemon/track/contents.h"

#include "libop/base/file.h"

bool opd_file_looks_linked(int fd, bool may_be_zip)
{
	char magic[4];

	/* Besides ELF, reports read the programs of Windows and macOS. */
	return op_read_at(fd, magic, sizeof(magic), 0) &&
	       (!memcmp(magic, ELFMAG, SELFMAG) || !memcmp(magic, "MZ", 2) ||
		!memcmp(magic + 1, "\xfa\xed\xfe", 3) ||
		(may_be_zip && !memcmp(magic, "PK\3\4", 4)));
}

bool opd_mapping_is_known_binary(const struct opd_mapping *mapping)
{
	const struct opd_image *image = mapping->image;

	return image->container ||
	       (image->has_own_code &&
		image->own_code_offset == opd_mapping_offset(mapping, mapping->start));
}

static bool is_own_code(int fd, uint64_t start, uint64_t end)
{
	OP_AUTO_ELF elf = { 0 };
	OP_AUTO(op_error) *not_elf = op_elf_init(&elf, fd);

	return !not_elf && op_elf_has_code_in(&elf, start, end);
}

enum opd_contents opd_mapping_contents(const struct opd_mapping *mapping, int fd,
				       struct op_member *ret_member)
{
	struct opd_image *image = mapping->image;
	uint64_t start = opd_mapping_offset(mapping, mapping->start);
	uint64_t end = opd_mapping_offset(mapping, mapping->end);

	if (is_own_code(fd, start, end)) {
		image->has_own_code = true;
		image->own_code_offset = start;
		return OPD_CONTENTS_BINARY;
	}
	/* A JIT maps many parts of one file, and each search would pass over the same pages. */
	if (op_member_holding(fd, start, end, mapping->is_shared ? image->searched_offset : 0,
			      ret_member))
		return OPD_CONTENTS_MEMBER;
	image->searched_offset = OP_MAX(image->searched_offset, start);
	return opd_file_looks_linked(fd, false) ? OPD_CONTENTS_BINARY : OPD_CONTENTS_GENERATED;
}
