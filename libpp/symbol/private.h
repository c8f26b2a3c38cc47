/*
 * The inside of a pp_binary, for this folder alone. Three kinds of address meet here: an offset in
 * the image, as stored; a vma, as reports show it; and an address in a symbol table or a file,
 * which differs from the vma only for the kernel and its modules.
 */
#ifndef PP_SYMBOL_PRIVATE_H
#define PP_SYMBOL_PRIVATE_H

#include "libop/elf/inspect.h"
#include "libpp/symbol/binary.h"
#include "libpp/symbol/debug.h"
#include "libpp/symbol/lookup.h"
#include "libpp/symbol/module.h"

struct pp_binary {
	struct op_image image;
	struct op_segment segments[OP_MAX_SEGMENTS];
	bool pack_lacks_code; /* it has been searched for some of this image */
	struct pp_search no_search;
	struct pp_finder finder;

	struct pp_tables kept, from_files;
	bool kept_loaded, files_loaded;
	bool spares_search; /* files are sought only for names, and not for advice */
	bool kept_is_best; /* as was plain without a search */
	bool kept_is_borrowed; /* from a twin, and trimmed perhaps without regard to this image */
	/* The one in use, or NULL, and what is added to its addresses to give a vma. */
	const struct pp_tables *tables;
	uint64_t table_bias;
	/* Only a binary that a cache has kept has an index. */
	const struct pp_tables *indexed;
	struct pp_symbol_index index;
	/* For the kernel: the vma less the address in vmlinux. */
	uint64_t slide;
	bool slide_known;
	/* For a module. */
	struct pp_module_layout placed;
	bool placed_known;

	struct pp_debug *debug;
	struct pp_symbol_vec symbols;
	struct pp_archived_file_vec files;
	struct op_interner strings;
};

/* Makes a binary that was made for another pack that of the same image in this one. */
void pp_binary_move(struct pp_binary *binary, const struct op_pack *pack, uint32_t image,
		    const struct pp_search *search);

/* Chooses `tables`. Unless `thorough`, a full table that was kept ends the search. */
void pp_binary_load_tables(struct pp_binary *binary, bool thorough);
/* The same, thoroughly, and passing over a trimmed table where a whole one can be had. */
void pp_binary_load_whole_tables(struct pp_binary *binary);
/* These are false where the offset is in no segment; the result is then the argument. */
bool pp_binary_vma(struct pp_binary *binary, uint64_t offset, uint64_t *ret_vma);
bool pp_binary_offset(struct pp_binary *binary, uint64_t vma, uint64_t *ret_offset);
/* pp_lookup() in the chosen tables, with vmas going in and coming out. */
void pp_binary_lookup(struct pp_binary *binary, const struct op_u64_vec *vmas,
		      struct pp_match *ret);

/* NULL if there is none that can be read. The first call settles the scope. */
const struct pp_debug *pp_binary_debug(struct pp_binary *binary, enum pp_debug_scope scope);

#endif
