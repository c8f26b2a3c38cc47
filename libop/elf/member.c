#include "libop/elf/member.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "libop/base/file.h"

enum {
	PAGE = 4096,
	MAX_CANDIDATES = 64,
	MAX_HEADERS_SIZE = 65536,
	ZIP_HEADER_SIZE = 30,
	ZIP_SIZES_OFFSET = 26, /* of the name, and of the extra field in which padding goes */
	MAX_ZIP_HEADER_SPAN = ZIP_HEADER_SIZE + 2 * UINT16_MAX,
};

#define ZIP_MAGIC "PK\3\4"

bool op_elf_has_code_in(const struct op_elf *elf, uint64_t start, uint64_t end)
{
	op_for_each (header, &elf->headers)
		if (header->type == PT_LOAD && (header->flags & PF_X) &&
		    header->file_offset < end && start < header->file_offset + header->file_size)
			return true;
	return false;
}

static bool has_magic(int fd, uint64_t file_offset)
{
	char magic[SELFMAG];

	return op_read_at(fd, magic, sizeof(magic), file_offset) && !memcmp(magic, ELFMAG, SELFMAG);
}

/* Nothing records an ELF file's size, so it ends where the last of its parts does. */
static uint64_t extent(struct op_elf *elf)
{
	uint64_t size = sizeof(Elf64_Ehdr);

	op_for_each (header, &elf->headers)
		size = OP_MAX(size, header->file_offset + header->file_size);
	if (op_elf_load_sections(elf) && elf->sections.count)
		size = OP_MAX(size, elf->section_table_offset + elf->section_table_size);
	op_for_each (section, &elf->sections)
		if (section->type != SHT_NOBITS)
			size = OP_MAX(size, section->file_offset + section->size);
	return OP_MIN(size, elf->file_size);
}

/* Copies a part of the member that begins at `base` to the same place in a file of its own. */
static bool copy_part(int fd, uint64_t base, int copy_fd, uint64_t offset, uint64_t size)
{
	off_t at = (off_t)(base + offset);
	ssize_t sent = lseek(copy_fd, (off_t)offset, SEEK_SET) < 0 ? -1 : 1;

	for (; size && sent > 0; size -= (uint64_t)OP_MAX(sent, 0))
		sent = TEMP_FAILURE_RETRY(sendfile(copy_fd, fd, &at, (size_t)size));
	return !size;
}

/*
 * `start` and `end` count from the member's beginning. libelf reads only whole files, so it is
 * given one that has the member's headers, and holes for the rest.
 */
static bool read_member(int fd, uint64_t file_offset, uint64_t start, uint64_t end,
			struct op_member *ret)
{
	OP_AUTO_CLOSE int outline_fd = memfd_create("outline", MFD_CLOEXEC);
	OP_AUTO_ELF elf = { 0 };
	struct stat status;

	if (fstat(fd, &status) || ftruncate(outline_fd, status.st_size - (off_t)file_offset))
		return false;
	copy_part(fd, file_offset, outline_fd, 0, MAX_HEADERS_SIZE);

	OP_AUTO(op_error) *error = op_elf_init(&elf, outline_fd);

	if (error || !op_elf_has_code_in(&elf, start, end))
		return false;
	copy_part(fd, file_offset, outline_fd, elf.section_table_offset, elf.section_table_size);
	*ret = (struct op_member){ file_offset, extent(&elf) };
	return true;
}

bool op_member_holding(int fd, uint64_t start, uint64_t end, uint64_t floor, struct op_member *ret)
{
	unsigned candidates = 0;

	for (uint64_t at = start - start % PAGE;
	     at > floor && start - at < OP_MAX_MEMBER_SIZE && candidates < MAX_CANDIDATES;
	     at -= PAGE)
		if (has_magic(fd, at)) {
			if (read_member(fd, at, start - at, end - at, ret))
				return true;
			candidates++;
		}
	return false;
}

bool op_member_next(int fd, struct op_member *member)
{
	struct stat status;

	if (fstat(fd, &status))
		return false;
	for (uint64_t at = member->file_offset + PAGE; at < (uint64_t)status.st_size; at += PAGE)
		if (has_magic(fd, at) && read_member(fd, at, 0, UINT64_MAX, member))
			return true;
	return false;
}

char *op_member_name(int fd, const struct op_member *member)
{
	size_t span = (size_t)OP_MIN(member->file_offset, MAX_ZIP_HEADER_SPAN);
	OP_AUTO_FREE char *bytes = op_malloc(span + 1);

	if (!op_read_at(fd, bytes, span, member->file_offset - span))
		span = 0;
	for (size_t back = ZIP_HEADER_SIZE; back <= span; back++) {
		const char *header = bytes + span - back;
		struct op_cursor sizes = op_cursor_over(header + ZIP_SIZES_OFFSET, 4);
		size_t name_size = op_cursor_u16(&sizes), extra_size = op_cursor_u16(&sizes);

		if (!memcmp(header, ZIP_MAGIC, strlen(ZIP_MAGIC)) && name_size &&
		    ZIP_HEADER_SIZE + name_size + extra_size == back)
			return op_strndup(header + ZIP_HEADER_SIZE, name_size);
	}
	return op_asprintf("0x%" PRIx64, member->file_offset);
}

int op_member_copy(int fd, const struct op_member *member)
{
	OP_AUTO_CLOSE int copy_fd = memfd_create("member", MFD_CLOEXEC);

	if (member->size > OP_MAX_MEMBER_SIZE ||
	    !copy_part(fd, member->file_offset, copy_fd, 0, member->size))
		return -1;
	return op_steal_fd(&copy_fd);
}
