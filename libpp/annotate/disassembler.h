/* One instruction at a time, as objdump would write it, by libopcodes. */
#ifndef PP_ANNOTATE_DISASSEMBLER_H
#define PP_ANNOTATE_DISASSEMBLER_H

#include <stdbool.h>

#include "libop/base/buf.h"
#include "libop/base/error.h"

/* No instruction is longer. */
#define PP_MAX_INSTRUCTION_SIZE 16

struct pp_architecture {
	uint16_t machine; /* e_machine */
	uint8_t address_size;
	bool big_endian;
};

/* From what uname -m prints; NULL is this machine's. The machine is 0 if the name is unknown. */
struct pp_architecture pp_architecture_named(const char *name);
/* Such as "elf64-x86-64". The caller frees it. */
char *pp_architecture_format(struct pp_architecture architecture);

struct pp_disassembler;

/* `options` are those of objdump -M, or NULL. Fails where libopcodes lacks the architecture. */
OP_MUST_CHECK struct op_error *pp_disassembler_create(struct pp_architecture architecture,
						      const char *options,
						      struct pp_disassembler **ret);
void pp_disassembler_destroy(struct pp_disassembler *disassembler);
OP_DEFINE_AUTO(pp_disassembler)

/* A zeroed one is empty, and one may be filled many times. */
struct pp_decoded {
	struct op_buf text; /* first, so that OP_AUTO_FREE guards the whole */
	uint32_t size;
	uint64_t target; /* the address that it refers to */
	size_t target_end; /* where that ends in the text; 0 if there is none */
};

/* Takes at least one of `size` bytes, which is not 0. What is no instruction becomes ".byte". */
void pp_disassemble(struct pp_disassembler *disassembler, uint64_t vma, const uint8_t *bytes,
		    size_t size, struct pp_decoded *ret);

#endif
