#include "daemon/track/image.h"

#include <sys/stat.h>

#include "libop/base/clock.h"
#include "libop/elf/identity.h"
#include "libop/elf/inspect.h"

struct opd_image *opd_image_create(const struct op_image *known)
{
	struct opd_image *image = op_new(struct opd_image);

	atomic_init(&image->references, 1);
	image->known = *known;
	image->known.name = op_strdup(known->name);
	image->known.anchor = known->anchor ? op_strdup(known->anchor) : NULL;
	return image;
}

struct opd_image *opd_image_ref(struct opd_image *image)
{
	atomic_fetch_add_explicit(&image->references, 1, memory_order_relaxed);
	return image;
}

void opd_image_unref(struct opd_image *image)
{
	if (!image || atomic_fetch_sub(&image->references, 1) > 1)
		return;
	free((void *)image->known.name);
	free((void *)image->known.anchor);
	free((void *)image->identified.segments);
	opd_image_unref(image->container);
	free(image->linkage);
	free(image->key);
	free(image);
}

uint64_t opd_file_stamp(const struct stat *status)
{
	uint64_t parts[] = { (uint64_t)status->st_size, op_timespec_ns(status->st_mtim) };

	return op_hash64(parts, sizeof(parts)) | 1;
}

bool opd_file_has_stamp(int fd, uint64_t stamp)
{
	struct stat status;

	return !fstat(fd, &status) && opd_file_stamp(&status) == stamp;
}

bool opd_image_identify(struct opd_image *image, int fd, uint64_t stamp)
{
	struct op_image found = image->known;
	struct op_elf_info elf = { 0 };
	OP_AUTO_ELF file = { 0 };
	struct stat status;
	OP_AUTO(op_error) *not_elf = op_elf_init(&file, fd);

	if (!not_elf)
		op_elf_describe(&file, &elf);
	if (found.build_id.size && !op_id_equal(&found.build_id, &elf.build_id))
		return false;
	if (image->is_identified)
		return true;
	found.id = found.build_id = elf.build_id;
	if (found.id.size && found.kind == OP_IMAGE_FILE)
		found.id = op_elf_code_id(&file, &elf.build_id);
	/* A recording may have been given a debug file in place of the program. */
	if (!found.id.size)
		found.id = image->known.id;
	if (!found.id.size) {
		OP_AUTO(op_error) *unread = op_file_content_id(fd, &found.id);

		if (unread)
			return false;
	}
	if (fstat(fd, &status) || opd_file_stamp(&status) != stamp)
		return false;
	found.segments = op_memdup(elf.segments, elf.segment_count * sizeof(*elf.segments));
	found.segment_count = elf.segment_count;
	found.machine = elf.machine;
	found.address_size = elf.address_size;
	if (found.kind == OP_IMAGE_FILE)
		found.mtime_wall_ns =
			image->was_copied ? image->mtime_wall_ns : op_timespec_ns(status.st_mtim);
	image->identified = found;
	image->is_identified = true;
	return true;
}

bool opd_image_stat(const struct opd_image *image, int fd, struct stat *ret)
{
	if (fstat(fd, ret))
		return false;
	if (image->was_copied)
		ret->st_uid = image->owner;
	return true;
}

const struct op_image *opd_image_best(const struct opd_image *image)
{
	return image->is_identified ? &image->identified : &image->known;
}
