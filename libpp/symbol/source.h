/*
 * The source lines and inlined calls of some addresses. Only the units that hold one of them are
 * read, each once. Units are found by their own ranges, since clang writes no .debug_aranges.
 */
#ifndef PP_SYMBOL_SOURCE_H
#define PP_SYMBOL_SOURCE_H

#include "libpp/symbol/debug.h"
#include "libpp/symbol/line_table.h"

struct pp_position {
	const char *file; /* NULL if unknown */
	uint32_t line, discriminator;
};

/* A function, or one inlined copy of one. */
struct pp_scope {
	uint32_t parent; /* what it is inlined into, or OP_NONE */
	const char *raw_name; /* inlined ones only; NULL if unknown */
	struct pp_position declared, called;
};

struct pp_source_site {
	struct pp_position position;
	uint32_t scope; /* the innermost, or OP_NONE */
};

/* Its strings are borrowed from the interner and from the debug data. */
struct pp_source {
	OP_VEC(struct pp_source_site) sites; /* by address */
	OP_VEC(struct pp_scope) scopes;
	OP_TABLE(struct pp_witness) witnesses;
	const char *missing_unit; /* a split DWARF file that was needed and not found */
};

/* The addresses are sorted. */
void pp_source_init(struct pp_source *source, const struct pp_debug *debug,
		    const struct op_u64_vec *addresses, struct op_interner *strings);
void pp_source_deinit(struct pp_source *source);

/* Empty for NULL. */
struct pp_line_sections pp_line_sections_of(Dwarf *dwarf);

#endif
