/* The naming of one image's locations: a job that shares nothing it changes with any other. */
#ifndef PP_SYMBOL_IMAGE_NAMES_H
#define PP_SYMBOL_IMAGE_NAMES_H

#include "libpp/symbol/advice.h"

struct pp_image_job {
	uint32_t image;
	struct op_u32_vec locations, symbols; /* the pack's that are of this image */

	/* Its places are in the order of `locations`, and it has no images. */
	struct pp_names names;
	struct pp_verdict verdict;
};

void pp_image_job_run(struct pp_image_job *job, const struct op_pack *pack,
		      const struct pp_names_options *options);

#endif
