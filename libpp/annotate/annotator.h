/* A profile's counts by function and address, and the sources that have been read for them. */
#ifndef PP_ANNOTATE_ANNOTATOR_H
#define PP_ANNOTATE_ANNOTATOR_H

#include "libpp/annotate/sources.h"
#include "libpp/query/profile.h"

/* All is borrowed. */
struct pp_annotator_options {
	struct op_string_vec search_dirs; /* for sources */
	struct op_string_vec base_dirs; /* prefixes to strip from a source's path first */
	const char *disassembler_options; /* as objdump -M takes them, such as "intel"; or NULL */
	const char *kcore; /* /proc/kcore, for the code of the kernel that is running; or NULL */
	int kcore_fd; /* that file, if it was opened beforehand; else 0 or less */
	bool inclusive; /* count the samples that pass through code as well; needs stacks */
	bool only_marks_calls; /* with that: what they pass through gets amounts, but of zero */
	const struct op_u32_vec *functions; /* the only ones that will be annotated; or NULL */
};

/* What one address of a function took in one place of the amounts. */
struct pp_sample {
	uint64_t offset, vma;
	uint32_t function, column;

	struct pp_amount amount;
	bool is_of_call; /* its address lies inside a call that waited */
};

struct pp_samples {
	const struct pp_sample *items; /* by page, then by offset */
	size_t count;
};

/* A list of the distinct offsets of one function on one stack. Only recursion makes it long. */
struct pp_offset_list {
	uint64_t offset;
	uint32_t rest; /* or OP_NONE */
	uint32_t function;
};

/*
 * The samples whose way down a stack met a function at these offsets first, in the list's reverse.
 */
struct pp_pass {
	uint32_t function, column, offsets;
	struct pp_amount amount;
};

/* The samples that passed through a function anywhere. */
struct pp_function_total {
	uint32_t function, column;

	struct pp_amount amount;
};

/* It keeps sources and counts between calls, and is used from one thread at a time. */
struct pp_annotator {
	const struct pp_profile *profile;
	struct pp_annotator_options options;
	struct pp_names_options naming; /* with lines, and silent */
	struct pp_sources sources;
	OP_TABLE(struct pp_sample) samples; /* by function; its index is stale */
	size_t *first_samples; /* by function, and one more */
	uint32_t width; /* of an annotation's `amounts` */
	OP_TABLE(struct pp_function_total) totals;
	/* Once pp_annotator_find_passes() has run. */
	OP_TABLE(struct pp_offset_list) offset_lists;
	OP_VEC(struct pp_pass) passes; /* by function */
	size_t *first_passes; /* by function, and one more */
	uint64_t *built_wall_ns; /* by image; UINT64_MAX until it is asked for */
};

/*
 * The profile has names, with or without lines, and was loaded with `options`. Both outlive the
 * annotator. `extra` may be NULL.
 */
struct pp_annotator *pp_annotator_create(const struct pp_profile *profile,
					 const struct pp_options *options,
					 const struct pp_annotator_options *extra);
void pp_annotator_destroy(struct pp_annotator *annotator);
OP_DEFINE_AUTO(pp_annotator)

/* The function that stands for this one and its equals. */
uint32_t pp_annotator_leader(const struct pp_annotator *annotator, uint32_t function);
struct pp_samples pp_annotator_samples(const struct pp_annotator *annotator, uint32_t function);

/* Only the totals of lines need these, so they are found on demand, and once. */
void pp_annotator_find_passes(struct pp_annotator *annotator);

/* Adds the function's samples to `width` amounts. */
void pp_annotator_add_total(const struct pp_annotator *annotator, uint32_t function,
			    struct pp_amount *sums);

#endif
