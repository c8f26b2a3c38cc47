/*
 * Functions with their counts, by instruction and by source line, as data. Code and lines come from
 * the build that was sampled or not at all, and every sample of a function is on exactly one of its
 * instructions: where the code cannot be had, these are just the sampled addresses, with no text.
 * All text is raw bytes: escape it.
 *
 *	OP_AUTO(pp_annotator) *annotator = pp_annotator_create(profile, options, NULL);
 *	OP_AUTO(pp_annotations) *all = pp_annotations_create(annotator, &functions,
 *PP_ANNOTATE_ALL);
 */
#ifndef PP_ANNOTATE_ANNOTATE_H
#define PP_ANNOTATE_ANNOTATE_H

#include "libpp/query/profile.h"

/* All is borrowed. */
struct pp_annotator_options {
	struct op_string_vec search_dirs; /* for sources */
	struct op_string_vec base_dirs; /* prefixes to strip from a source's path first */
	const char *disassembler_options; /* as objdump -M takes them, such as "intel"; or NULL */
	const char *kcore; /* /proc/kcore, for the code of the kernel that is running; or NULL */
	int kcore_fd; /* that file, if it was opened beforehand; else 0 or less */
};

/* It keeps sources and counts between calls, and is used from one thread at a time. */
struct pp_annotator;

/*
 * The profile has names, with or without lines, and was loaded with `options`. Both outlive the
 * annotator. `extra` may be NULL.
 */
struct pp_annotator *pp_annotator_create(const struct pp_profile *profile,
					 const struct pp_options *options,
					 const struct pp_annotator_options *extra);
void pp_annotator_destroy(struct pp_annotator *annotator);
OP_DEFINE_AUTO(pp_annotator)

/* Each `amounts` below has one for each of the profile's columns, or is NULL for no samples. */
struct pp_instruction {
	uint64_t vma, offset;
	const char *text; /* as objdump has it, with targets named; NULL if the code is lacking */
	const uint8_t *bytes; /* `size` of them, where there is a text */
	uint32_t size;
	uint32_t line;
	const char *file; /* of the innermost inlined function; NULL if unknown or not asked for */
	uint32_t source; /* its index in the annotation's `lines`, or OP_NONE */
	uint32_t target; /* the index of the instruction here that it jumps to, or OP_NONE */
	bool after_gap; /* it does not directly follow the one before it */
	const struct pp_amount *amounts;
};

struct pp_annotated_line {
	const char *file; /* as the debug data names it; equal names are equal pointers */
	uint32_t line;
	const char *text; /* without its line end, and with its tabs; NULL if it cannot be read */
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

/*
 * Cannot fail. Ask for many functions at once: each call reads their debug data anew. A kernel
 * function's counts are those of every boot of its build; each compilation by a JIT is a function
 * of its own. The result borrows from the annotator.
 */
struct pp_annotations *pp_annotations_create(struct pp_annotator *annotator,
					     const struct op_u32_vec *functions,
					     enum pp_annotate_parts parts);
void pp_annotations_destroy(struct pp_annotations *annotations);
OP_DEFINE_AUTO(pp_annotations)

#endif
