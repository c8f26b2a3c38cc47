/*
 * From source lines to code, and back to the text. A line's place is where its first statement
 * begins: one in each copy that inlining or optimising made of it.
 */
#ifndef PR_LINES_H
#define PR_LINES_H

#include "libprobe/find/instances.h"

struct pr_line {
	uint64_t address;
	struct pr_instance *owner; /* the function in whose source it stands */
	const char *file;
	uint32_t line, column;
};

struct pr_line_vec OP_VEC_BODY(struct pr_line);

/* These append. `copies` are all of one function's source. */
void pr_lines_of_function(struct pr_image *image, const struct pr_instance_refs *copies,
			  struct pr_line_vec *ret);
/* `file` is the end of a path. */
void pr_lines_of_file(struct pr_image *image, const char *file, struct pr_line_vec *ret);
/* The line with code that is nearest to `line`, the later if two are; 0 if there is none. */
uint32_t pr_lines_nearest(const struct pr_line_vec *lines, uint32_t line);
/* Where the function has stored its arguments in its frame, or 0. */
uint64_t pr_lines_prologue_end(struct pr_image *image, struct pr_instance *body);

/* The text of a function, from the line that declares it to its closing brace. */
OP_MUST_CHECK struct op_error *pr_source_read(const struct pr_image *image,
					      struct pr_instance *function,
					      const struct pr_line_vec *lines,
					      struct op_string_vec *ret);

#endif
