/* The naming of one image's locations: a job that shares nothing it changes with any other. */
#ifndef PP_SYMBOL_IMAGE_NAMES_H
#define PP_SYMBOL_IMAGE_NAMES_H

#include "libpp/symbol/advice.h"

/* A bucket's counts of one function. */
struct pp_folded {
	uint32_t function, event, context, zero;

	uint64_t samples, period;
	uint64_t offset, vma; /* of the first that was sampled */
};

struct pp_image_job {
	uint32_t image;
	struct op_u32_vec locations, symbols; /* the pack's that are of this image */
	struct op_buckets *buckets; /* the job takes its image's; may be NULL */
	size_t size; /* a measure of the work */
	struct pp_binary *binary; /* only with a cache: as it was taken, and as it is to go back */

	/*
	 * Its places are in the order of `locations`, and it has no images. Without lines, its
	 * frames are its functions, one for one.
	 */
	struct pp_names names;
	OP_VEC(struct pp_folded) folded;
	struct pp_verdict verdict;
	struct op_owners owners;
	struct pp_witness_vec witnesses;
};

/* Lines are read from files, which a cache does not keep open. */
static inline bool pp_names_use_cache(const struct pp_names_options *options)
{
	return options->cache && !options->lines;
}

void pp_image_job_run(struct pp_image_job *job, const struct op_pack *pack,
		      const struct pp_names_options *options);

#endif
