#include "libpp/symbol/file.h"

#include <errno.h>

#include "libop/base/file.h"
#include "libop/elf/extract.h"

struct op_error *pp_file_from_fd(const char *path, int fd, struct pp_file **ret)
{
	OP_AUTO(pp_file) *file = op_new(struct pp_file);
	OP_AUTO(op_error) *error = op_elf_init(&file->elf, fd);

	file->path = op_strdup(path);
	if (fstat(fd, &file->status))
		return op_error_errno("cannot read %s", path);
	if (error && pp_file_is_elf(file))
		return op_error_prefix(op_steal(error), "cannot read %s", path);
	if (!error && !op_elf_load_sections(&file->elf))
		file->damaged = true;
	file->richness = op_elf_richness(&file->elf);
	*ret = op_steal(file);
	return NULL;
}

struct op_error *pp_file_from_open(const char *path, int fd, struct pp_file **ret)
{
	if (fd < 0 && errno == OP_EREFUSED)
		return op_owners_refusal(&OP_TRUSTED, path);
	if (fd < 0 && errno == EINVAL)
		return op_error_new(EINVAL, "%s is not a regular file", path);
	return fd < 0 ? op_error_errno("cannot open %s", path) : pp_file_from_fd(path, fd, ret);
}

struct op_error *pp_file_open(const char *path, struct pp_file **ret)
{
	return pp_file_from_open(path, op_file_open_regular(AT_FDCWD, path), ret);
}

void pp_file_destroy(struct pp_file *file)
{
	if (!file)
		return;
	close(file->elf.fd);
	op_elf_deinit(&file->elf);
	free(file->path);
	free(file);
}
