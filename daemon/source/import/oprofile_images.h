/*
 * The images of an OProfile session. All that it knows of a binary is its path and its mtime, so a
 * file is taken for it only if that is still the same; any other is left without an id, and then
 * nothing names its samples.
 */
#ifndef OPD_SOURCE_IMPORT_OPROFILE_IMAGES_H
#define OPD_SOURCE_IMPORT_OPROFILE_IMAGES_H

#include "daemon/source/import/oprofile_path.h"
#include "daemon/source/import/options.h"

/* A place as one sample file describes it. */
struct opd_oprofile_source {
	const struct opd_oprofile_place *place;
	bool is_kernel;
	uint64_t mtime_s; /* 0 where the file does not say */
};

struct opd_oprofile_image {
	const char *name; /* interned in the pack */
	uint64_t start, end;
	int32_t tgid;
	uint32_t kind;

	uint32_t id; /* in the pack */
	uint64_t base; /* an offset in the pack, less OProfile's */
	uint64_t mtime_s;
	const char *found_path; /* of the binary, or NULL */
};

struct opd_oprofile_images {
	const struct opd_import_options *options; /* with the archive's root and kallsyms, if any */
	struct op_pack *pack;
	struct op_id session_id; /* tells apart the processes of two sessions */
	OP_TABLE(struct opd_oprofile_image) rows;
	size_t unnamed_count;
};

/* Finds or adds the image. The result is good until the next call. */
const struct opd_oprofile_image *opd_oprofile_image(struct opd_oprofile_images *images,
						    const struct opd_oprofile_source *source);

/* Names the sampled code of a process's regions from the ELF file that opjitconv made of it. */
void opd_oprofile_add_jit_names(struct opd_oprofile_images *images, int32_t tgid, int fd);

/* Keeps in the session what names each image that was found. Failures are warnings. */
void opd_oprofile_keep_images(const struct opd_oprofile_images *images, struct op_writer *writer);

#endif
