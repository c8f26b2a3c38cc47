/* An open file that may hold an image's code, symbols or debug data. */
#ifndef PP_SYMBOL_FILE_H
#define PP_SYMBOL_FILE_H

#include <sys/stat.h>

#include "libop/base/owners.h"
#include "libop/elf/file.h"

struct pp_file {
	char *path;
	struct op_elf elf; /* owns its descriptor; only `fd` is set if the file is not ELF */
	struct stat status;
	struct op_owners owners; /* who had a say in the paths that it names */
	uint64_t richness;
	bool damaged; /* its sections cannot be read */
};

/* Loads the sections of an ELF file, and accepts any other regular file too. */
OP_MUST_CHECK struct op_error *pp_file_open(const char *path, struct pp_file **ret);
/* The same for a descriptor, which these take. The second explains a failure to open it. */
OP_MUST_CHECK struct op_error *pp_file_from_fd(const char *path, int fd, struct pp_file **ret);
OP_MUST_CHECK struct op_error *pp_file_from_open(const char *path, int fd, struct pp_file **ret);
void pp_file_destroy(struct pp_file *file);
OP_DEFINE_AUTO(pp_file)

static inline bool pp_file_is_elf(const struct pp_file *file)
{
	return file->elf.address_size;
}

#endif
