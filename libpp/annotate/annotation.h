/* What annotating a function gives: its instructions and source lines, with their counts. */
#ifndef PP_ANNOTATE_ANNOTATION_H
#define PP_ANNOTATE_ANNOTATION_H

#include "libpp/query/profile.h"

/*
 * Each `amounts` below has one for each of the profile's columns, or is NULL for no samples. If the
 * annotator is inclusive, as many again follow: all the samples that passed through, its own too.
 */
struct pp_instruction {
	uint64_t vma, offset;
	const char *text; /* as objdump has it, with targets named; NULL if the code is lacking */
	const uint8_t *bytes; /* `size` of them, where there is a text */
	uint32_t size;
	uint32_t line;
	const char *file; /* of the innermost inlined function; NULL if unknown or not asked for */
	uint32_t source; /* its index in the annotation's `lines`, or OP_NONE */
	/* If inclusive and it has amounts: `source`, and the lines that call what was inlined. */
	uint32_t *passed_lines;
	uint32_t passed_count;
	uint32_t target; /* the index of the instruction here that it jumps to, or OP_NONE */
	bool after_gap; /* it does not directly follow the one before it */
	const struct pp_amount *amounts;
};

struct pp_annotated_line {
	const char *file; /* as the debug data names it; equal names are equal pointers */
	uint32_t line;
	const char *text; /* without its line end, and with its tabs; NULL if it cannot be read */
	bool is_private; /* not everyone may read its file */
	bool after_gap; /* it does not directly follow the one before it */
	const struct pp_amount *amounts;
};

struct pp_annotation {
	uint32_t function; /* the one asked for, or the first of its equals */
	const char *format; /* of its code, such as "elf64-x86-64" */
	const struct pp_amount *amounts; /* with those of what was inlined into it */
	/* In order of address. Of inlined and unnamed code, only what is around the samples. */
	OP_VEC(struct pp_instruction) instructions;
	/* Its own text, then the lines that were inlined into it, by file and line. */
	OP_VEC(struct pp_annotated_line) lines;
	/* Why instructions have no text, and why lines are lacking or in doubt; or NULL. */
	const char *code_problem, *source_problem;
	const char *missing_source; /* its name, if the problem is that a source was not found */
};

struct pp_annotations {
	OP_VEC(struct pp_annotation) list; /* in the order asked for */
	struct op_interner strings;
	OP_VEC(void *) blocks;
};

enum pp_annotate_parts {
	PP_ANNOTATE_CODE = 1, /* without it, only the sampled addresses are listed */
	PP_ANNOTATE_SOURCE = 2,
	PP_ANNOTATE_ALL = 3,
};

/* So many zeroed amounts, which live as long as the annotations. */
static inline struct pp_amount *pp_annotations_amounts(struct pp_annotations *all, size_t count)
{
	struct pp_amount *amounts = op_calloc(count, sizeof(*amounts));

	op_vec_push(&all->blocks, amounts);
	return amounts;
}

#endif
