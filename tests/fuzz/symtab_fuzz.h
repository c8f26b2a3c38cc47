/* What the targets that make or read a symbol table share. */
#ifndef TESTS_FUZZ_SYMTAB_FUZZ_H
#define TESTS_FUZZ_SYMTAB_FUZZ_H

#include <sys/mman.h>

#include "libop/base/file.h"
#include "libpp/symbol/lookup.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline int file_holding(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", 0);

	if (!op_write_all(fd, data, size) || lseek(fd, 0, SEEK_SET))
		abort();
	return fd;
}

/* Looks up addresses in and around the first entries. Each match must hold its address. */
static inline void check_lookup(const struct op_symtab *table)
{
	struct op_symtab_reader reader = { .blocks = table->blocks };
	OP_AUTO_FREE struct op_u64_vec addresses = { 0 };

	for (struct op_symtab_entry entry;
	     addresses.count < 200 && op_symtab_next(&reader, &entry);) {
		op_vec_push(&addresses, entry.address + 1);
		op_vec_push(&addresses, entry.address + entry.size);
	}
	pp_addresses_sort(&addresses);
	OP_AUTO_FREE struct pp_match *matches = op_calloc(addresses.count, sizeof(*matches));

	pp_lookup(table, 1, &addresses, matches);
	for (size_t i = 0; i < addresses.count; i++)
		if (matches[i].entry.kind &&
		    addresses.items[i] - matches[i].entry.address >= matches[i].entry.size)
			abort();
}

/* Whatever was written without a failure must be readable. */
static inline void check_written(struct op_symtab_writer *writer)
{
	OP_AUTO(op_error) *error = op_symtab_finish(writer);
	struct op_symtab table;

	if (error)
		return;
	if (op_symtab_parse(writer->bytes.items, writer->bytes.count, &table))
		abort();
	check_lookup(&table);
}

#endif
