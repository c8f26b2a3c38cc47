/*
 * How a pack's small tables and its symbols lie in sections. Stored ids are places in these
 * tables, so their rows keep their order.
 */
#ifndef OP_STORE_TABLES_H
#define OP_STORE_TABLES_H

#include "libop/store/container.h"

/* Appends a section for each small table that has rows. False if one is too large. */
bool op_tables_write(struct op_buf *out, struct op_packer *packer, const struct op_pack *tables);
bool op_section_is_table(uint64_t type);
/* The decoders return false on malformed input. Decoded tables are only to be read, by id. */
bool op_table_decode(uint64_t type, struct op_cursor *columns, struct op_pack *tables);
/* Roughly the memory that the small tables and the symbols take. */
size_t op_tables_size(const struct op_pack *pack);

/* Leaves the symbols sorted, and their index stale. */
void op_symbols_encode(struct op_buf *columns, struct op_pack *names);
/* The image ids of the symbols that are added to `names` are those of `tables`. */
bool op_symbols_decode(struct op_cursor *columns, const struct op_pack *tables,
		       struct op_pack *names);

#endif
