/*
 * The symbols of one image, from whichever source is best: what the session kept, its files, or a
 * running kernel that is shown to be the same. A zeroed one is empty.
 */
#ifndef PP_SYMBOL_TABLES_H
#define PP_SYMBOL_TABLES_H

#include "libop/elf/symtab.h"
#include "libpp/symbol/finder.h"

struct pp_tables {
	struct op_symtab items[2]; /* the second is from MiniDebugInfo */
	size_t count;
	struct op_buf built[2];
	void *mapping, *copy;
	size_t mapping_size;
	struct op_error *damage; /* why a source could not be used */
};

void pp_tables_deinit(struct pp_tables *tables);

/* Each of these fills an empty one, or leaves it empty. */
void pp_tables_load_kept(struct pp_tables *tables, const struct pp_search *search,
			 const struct op_id *id);
void pp_tables_load_files(struct pp_tables *tables, const struct pp_finder *finder);
void pp_tables_load_running_kernel(struct pp_tables *tables, const struct op_image *image);

/* Adds the entries of `more` to a trimmed table, which serves only the samples it was cut to. */
void pp_tables_join(struct pp_tables *tables, const struct pp_tables *more);

bool pp_kernel_is_this_boot(const struct op_image *image);

/* False unless exactly one address has this name. */
bool pp_tables_find_name(const struct pp_tables *tables, const char *name, uint64_t *ret_address);

static inline uint64_t pp_tables_richness(const struct pp_tables *tables)
{
	return tables->count ? tables->items[0].header.richness : 0;
}

static inline bool pp_tables_are_trimmed(const struct pp_tables *tables)
{
	return tables->count && tables->items[0].header.trimmed;
}

#endif
