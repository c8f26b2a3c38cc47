/* An image's code, open for disassembly. */
#ifndef PP_ANNOTATE_CODE_H
#define PP_ANNOTATE_CODE_H

#include "libop/elf/file.h"
#include "libpp/annotate/annotator.h"
#include "libpp/annotate/disassembler.h"
#include "libpp/annotate/targets.h"

struct pp_code {
	const struct pp_annotator *annotator;
	uint32_t image;
	struct pp_binary *binary;
	struct pp_architecture architecture;
	struct pp_disassembler *disassembler; /* NULL if there is none for it */
	struct op_error *unsupported;
	struct pp_targets *targets; /* made on first use */
	struct op_elf kcore; /* its `fd` is negative unless the code is read there */
	struct op_error *kcore_refusal;
};

struct pp_code *pp_code_create(const struct pp_annotator *annotator, uint32_t image);
void pp_code_destroy(struct pp_code *code);
OP_DEFINE_AUTO(pp_code)

/* Replaces `ret` with as many of these bytes as can be had, from the first on. */
void pp_code_read(struct pp_code *code, uint64_t offset, size_t size, struct op_buf *ret);
/* Why some of its code cannot be shown, and the way out. The caller frees it. */
char *pp_code_explain(struct pp_code *code);

#endif
