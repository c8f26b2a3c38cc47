/* The inside of an annotator, for this folder alone. */
#ifndef PP_ANNOTATE_PRIVATE_H
#define PP_ANNOTATE_PRIVATE_H

#include "libpp/annotate/annotate.h"
#include "libpp/annotate/sources.h"

/* What one address of a function took in one column. */
struct pp_sample {
	uint64_t offset, vma;
	uint32_t function, column;

	struct pp_amount amount;
};

struct pp_samples {
	const struct pp_sample *items; /* by page, then by offset */
	size_t count;
};

struct pp_annotator {
	const struct pp_profile *profile;
	struct pp_annotator_options options;
	struct pp_names_options naming; /* with lines, and silent */
	struct pp_sources sources;
	OP_TABLE(struct pp_sample) samples; /* by function; its index is stale */
	size_t *first_samples; /* by function, and one more */
	uint64_t *built_wall_ns; /* by image; UINT64_MAX until it is asked for */
};

/* The function that stands for this one and its equals. */
uint32_t pp_annotator_leader(const struct pp_annotator *annotator, uint32_t function);
struct pp_samples pp_annotator_samples(const struct pp_annotator *annotator, uint32_t function);

/* What an image made of a source. */
struct pp_source_use {
	uint32_t image; /* of the profile */
	uint32_t last_line;
	const struct pp_image_status *status; /* from names that have lines */
};

/* That the source is missing, or not the one that was built; or NULL. The caller frees it. */
char *pp_annotator_doubt(struct pp_annotator *annotator, const struct pp_source_file *file,
			 struct pp_source_use use);

/* Zeroed amounts, one for each column, that live as long as the annotations. */
struct pp_amount *pp_annotations_amounts(struct pp_annotations *all,
					 const struct pp_annotator *annotator);
/* Gives each instruction its line, and each annotation its `lines` and `source_problem`. */
void pp_annotations_add_lines(struct pp_annotations *all, struct pp_annotator *annotator);

static inline void pp_amounts_add(struct pp_amount *sums, const struct pp_amount *amounts,
				  const struct pp_profile *profile)
{
	for (uint32_t i = 0; amounts && i < profile->columns.count; i++)
		pp_amount_add(&sums[i], amounts[i]);
}

#endif
