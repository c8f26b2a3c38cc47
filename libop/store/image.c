#include "libop/store/image.h"

#include <inttypes.h>

#include "libop/base/file.h"
#include "libop/base/hash.h"

struct op_id op_id_from_bytes(const void *bytes, size_t size)
{
	struct op_id id = { 0 };

	id.size = (uint8_t)OP_MIN(size, sizeof(id.bytes));
	if (size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

struct op_id op_id_from_hash(const void *bytes, size_t size)
{
	struct op_id id = { .size = 16 };

	op_hash128(bytes, size, id.bytes);
	return id;
}

bool op_id_equal(const struct op_id *a, const struct op_id *b)
{
	return !memcmp(a, b, sizeof(*a));
}

char *op_id_format(const struct op_id *id, char ret[OP_ID_HEX_SIZE])
{
	static const char digits[] = "0123456789abcdef";
	char *at = ret;

	for (size_t i = 0; i < id->size; i++) {
		*at++ = digits[id->bytes[i] >> 4];
		*at++ = digits[id->bytes[i] & 15];
	}
	*at = '\0';
	return ret;
}

bool op_image_is_kernel(const struct op_image *image)
{
	return image->kind == OP_IMAGE_KERNEL || image->kind == OP_IMAGE_MODULE ||
	       image->kind == OP_IMAGE_BPF;
}

bool op_segments_to_vaddr(const struct op_segment *segments, size_t count, uint64_t file_offset,
			  uint64_t *ret_elf_vaddr)
{
	for (size_t i = 0; i < count; i++)
		if (file_offset - segments[i].file_offset < segments[i].file_size) {
			*ret_elf_vaddr =
				file_offset - segments[i].file_offset + segments[i].elf_vaddr;
			return true;
		}
	return false;
}

bool op_segments_to_offset(const struct op_segment *segments, size_t count, uint64_t elf_vaddr,
			   uint64_t *ret_file_offset)
{
	for (size_t i = 0; i < count; i++)
		if (elf_vaddr - segments[i].elf_vaddr < segments[i].file_size) {
			*ret_file_offset =
				elf_vaddr - segments[i].elf_vaddr + segments[i].file_offset;
			return true;
		}
	return false;
}

char *op_image_label(const struct op_image *image, bool full_path)
{
	/* A region with no range is the sum of many, as in a fleet. */
	if (image->kind == OP_IMAGE_ANON && image->end)
		return op_asprintf("%s (tgid:%" PRId32 " range:0x%" PRIx64 "-0x%" PRIx64 ")",
				   image->name, image->tgid, image->start, image->end - 1);
	return op_strdup(full_path ? image->name : op_basename(image->name));
}
