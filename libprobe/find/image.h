/*
 * Something that probes can be put in: one ELF file, held open, or the running kernel with its
 * modules. An address here is a link address in a file, and a runtime address in the kernel.
 * Symbols and debug data are read on first use, and all that is handed out lives as long as the
 * image does.
 */
#ifndef PR_IMAGE_H
#define PR_IMAGE_H

#include "libop/elf/file.h"
#include "libpp/symbol/binary.h"
#include "libprobe/find/arch.h"

enum pr_function_role {
	PR_WHOLE,
	PR_CLONE, /* a specialised copy, whose arguments may be passed in any way */
	PR_PART, /* split off by the compiler, and called by the rest */
	PR_COLD, /* split off, and jumped to */
	PR_IFUNC, /* it runs once, to choose the real code */
	PR_IMPORT, /* a PLT stub */
};

struct pr_function {
	uint64_t address, size;
	const char *name; /* see pr_image_name(); NULL for stripped code */
	const char *raw_name;
	enum pr_function_role role;
	bool is_alias;
};

struct pr_function_vec OP_VEC_BODY(struct pr_function);
struct pr_function_refs OP_VEC_BODY(const struct pr_function *);

/* Where to look for what an image lacks. All is borrowed. */
struct pr_search {
	struct pp_search files;
	struct op_string_vec source_dirs;
	struct opd_door *door; /* for a confined worker; or NULL */
};

struct pr_image {
	const char *path; /* PR_KERNEL for the kernel */
	bool is_kernel;
	struct op_elf elf; /* owns its descriptor */
	uint64_t device, inode;
	const struct pr_arch *arch; /* NULL if its code cannot run here */
	const struct pr_search *search;
	struct op_interner strings;
	uint64_t slide; /* an address less what the DWARF has; set by pr_image_dwarf() */

	struct op_pack *pack;
	struct pp_binary *binary;
	struct pr_function_vec functions;
	bool functions_read, frames_read;
	Elf *frames_file;
	Dwarf_CFI *frames;
	struct pr_units *units; /* see instances.h, which sets both */
	void (*destroy_units)(struct pr_units *units);
};

/* Takes the descriptor. `path` is the file's name, even where it no longer leads there. */
OP_MUST_CHECK struct op_error *pr_image_create(int fd, const char *path,
					       const struct pr_search *search,
					       struct pr_image **ret);
struct pr_image *pr_image_create_kernel(const struct pr_search *search);
void pr_image_destroy(struct pr_image *image);
OP_DEFINE_AUTO(pr_image)

/* In order of address, with aliases after the name that reports use. */
const struct pr_function_vec *pr_image_functions(struct pr_image *image);
/* The one that holds the address, or NULL. */
const struct pr_function *pr_image_function_at(struct pr_image *image, uint64_t address);
/* A symbol's name demangled, without parameters, ABI tag, version or a clone's suffix. */
const char *pr_image_name(struct pr_image *image, const char *raw_name);

/* NULL if there is none. */
Dwarf *pr_image_dwarf(struct pr_image *image);
/* Says that `what` needs DWARF, and how to get it. */
OP_ALLOCATES struct op_error *pr_image_lacks_dwarf(const struct pr_image *image, const char *what);
/* The unwind rules at an address, which the caller frees; or NULL. */
Dwarf_Frame *pr_image_frame(struct pr_image *image, uint64_t address);

bool pr_image_offset(const struct pr_image *image, uint64_t address, uint64_t *ret_file_offset);

bool pr_image_address(const struct pr_image *image, uint64_t file_offset, uint64_t *ret_address);

#endif
