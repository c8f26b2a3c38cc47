/*
 * The files behind an image: its binary, its debug data, and its kept symbols. Each is sought on
 * first use, and only one that is shown to be of the sampled build is ever handed out. All that is
 * returned lives as long as the pp_binary, which is used from one thread at a time.
 *
 * For the source lines of addresses that were not sampled, add them to the pack as locations and
 * ask names.h.
 */
#ifndef PP_SYMBOL_BINARY_H
#define PP_SYMBOL_BINARY_H

#include <elfutils/libdw.h>

#include "libop/elf/file.h"
#include "libpp/symbol/names.h"

struct pp_binary;

/* Cannot fail. The pack and the search are borrowed. */
struct pp_binary *pp_binary_create(const struct op_pack *pack, uint32_t image,
				   const struct pp_search *search);
/* An ELF file, whichever build it is. `search` may be NULL. Offsets are those of the file. */
OP_MUST_CHECK struct op_error *pp_binary_open(const char *path, const struct pp_search *search,
					      struct pp_binary **ret);
void pp_binary_destroy(struct pp_binary *binary);
OP_DEFINE_AUTO(pp_binary)

/* The image, with the segments, machine and address size that its row lacked filled in. */
const struct op_image *pp_binary_image(struct pp_binary *binary);

/* The file that holds the code (a program, a kept copy, vmlinux, a module), or NULL. */
const char *pp_binary_path(struct pp_binary *binary);
/* NULL if there is such a file; else why there is none, and the way out. */
OP_MUST_CHECK struct op_error *pp_binary_require(struct pp_binary *binary);
/* That file, with its sections loaded; NULL too if it is not ELF. */
const struct op_elf *pp_binary_elf(struct pp_binary *binary);
/* The file that holds the DWARF, which may be the same one; or NULL. */
const char *pp_binary_debug_path(struct pp_binary *binary);
/* Unpacked, joined to its dwz file and, for a module, relocated; or NULL. */
Dwarf *pp_binary_dwarf(struct pp_binary *binary);

/* The rest of a skeleton unit of that, if it is found and may be read. Never ask libdw for it. */
bool pp_binary_split_unit(struct pp_binary *binary, Dwarf_Die *unit, Dwarf_Die *ret);
/* Who had a say in the paths that the debug data names: see named.h. */
struct op_owners pp_binary_owners(struct pp_binary *binary);
/* Why a debug file that the binary names was not read, with the way out; or NULL. */
OP_MUST_CHECK struct op_error *pp_binary_denial(const struct pp_binary *binary);

/* An offset of the image as an address in those files, KASLR undone. False if it has none. */
bool pp_binary_address(struct pp_binary *binary, uint64_t offset, uint64_t *ret_elf_vaddr);

/*
 * Copies up to `size` bytes of code from an offset of the image, and returns how many. They come
 * from a symbol of the pack, or else from the file, so a kernel's lack its run-time patches.
 */
size_t pp_binary_read_code(struct pp_binary *binary, uint64_t offset, void *ret, size_t size);

struct pp_symbol {
	const char *raw_name; /* see demangle.h; NULL for stripped code whose bounds are known */
	uint64_t vma, size, offset; /* as in pp_function */
	bool is_stub; /* in a PLT; `raw_name` is that of its target */
	bool is_alias; /* reports use another name for this address */
	bool is_local; /* static, or hidden by the linker */
};

struct pp_symbol_vec OP_VEC_BODY(struct pp_symbol);

/* Every function, in order of address, each one's aliases after it. Not those of the pack. */
const struct pp_symbol_vec *pp_binary_symbols(struct pp_binary *binary);

struct pp_archived_file {
	const char *path;
	const char *archived_path; /* absolute: where, under a root, it will be found again */
	struct stat status; /* of the file that was checked: the path may since lead to another */
};

struct pp_archived_file_vec OP_VEC_BODY(struct pp_archived_file);

/* The binary if there is one, then its debug file, dwz file and split DWARF files. */
const struct pp_archived_file_vec *pp_binary_files(struct pp_binary *binary);

#endif
