#include "libpp/symbol/named.h"

#include <errno.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/elf/keep.h"
#include "libop/store/reader.h"

#define MAX_OWNERS_SIZE 256

char *pp_kept_path(const char *session_dir, const struct op_id *id, const char *suffix)
{
	char hex[OP_ID_HEX_SIZE];

	return op_asprintf("%s/" OP_SYMBOLS_DIR "/%s.%s", session_dir, op_id_format(id, hex),
			   suffix);
}

static const char *after(const char *folder, const char *path)
{
	size_t length = strlen(folder);

	while (length && folder[length - 1] == '/')
		length--;
	return length && !strncmp(path, folder, length) && path[length] == '/' ? path + length :
										 NULL;
}

/* The rest of a path that begins with the folder, as given or as it really is; or NULL. */
static const char *below(const char *folder, const char *path)
{
	if (after(folder, path) || *path != '/')
		return after(folder, path);
	OP_AUTO_FREE char *real = op_file_real_path(folder);

	return real ? after(real, path) : NULL;
}

static bool is_archive(const struct pp_search *search, const char *root)
{
	op_for_each (folder, &search->session_dirs) {
		const char *rest = after(root, *folder);

		if (rest && !strcmp(rest + strspn(rest, "/"), &OP_DEFAULT_SESSION_DIR[1]))
			return true;
	}
	return false;
}

static int open_below(const char *folder, const struct op_owners *owners, const char *path)
{
	const char *rest = below(folder, path);
	OP_AUTO_CLOSE int fd = rest ? op_file_find(AT_FDCWD, folder, O_DIRECTORY) : -1;

	return fd < 0 ? -1 : op_open_in_root_for(owners, fd, rest);
}

int pp_open_named(const struct pp_search *search, const struct op_string_vec *folders,
		  const struct op_owners *owners, const char *path)
{
	const struct op_string_vec *lists[] = { &search->image_paths, folders };
	struct stat status;
	int fd;

	op_for_each (root, &search->roots)
		if ((fd = open_below(*root, is_archive(search, *root) ? &OP_TRUSTED : owners,
				     path)) >= 0)
			return fd;
	for (size_t i = 0; i < OP_ARRAY_SIZE(lists) && lists[i]; i++)
		op_for_each (folder, lists[i])
			if ((fd = open_below(*folder, owners, path)) >= 0)
				return fd;
	/* Most candidates are not there, and one that is not has not been refused. */
	return op_file_stat(path, &status) ? -1 : op_open_for(owners, path);
}

/* False if the session has no record. Whoever owns the record may have written anything in it. */
static bool join_recorded(struct op_owners *owners, const char *session_dir, const struct op_id *id)
{
	OP_AUTO_FREE char *path = pp_kept_path(session_dir, id, OP_KEPT_OWNERS);
	OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, path);
	char text[MAX_OWNERS_SIZE] = "";
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || read(fd, text, sizeof(text) - 1) < 0)
		return false;
	struct op_owners recorded = op_owners_parse(text);

	op_owners_add_writers(&recorded, &status);
	op_owners_join(owners, &recorded);
	return true;
}

struct op_owners pp_file_owners(const struct pp_search *search, const struct op_id *id,
				const char *path, int fd)
{
	const struct op_owners anybody = { 0 };
	struct op_owners owners = OP_TRUSTED;
	struct stat status;

	if (fstat(fd, &status))
		return anybody;
	op_owners_add_writers(&owners, &status);
	op_for_each (folder, &search->session_dirs) {
		OP_AUTO_FREE char *kept = op_asprintf("%s/" OP_SYMBOLS_DIR, *folder);

		if (after(kept, path) && !join_recorded(&owners, *folder, id))
			return anybody;
	}
	op_for_each (root, &search->roots) {
		OP_AUTO_FREE char *folder = op_asprintf("%s" OP_DEFAULT_SESSION_DIR, *root);

		if (below(*root, path) && !join_recorded(&owners, folder, id) &&
		    is_archive(search, *root))
			return anybody;
	}
	return owners;
}

struct op_owners pp_process_owners(const struct pp_search *search, const struct op_pack *pack,
				   const struct op_image *image)
{
	char hex[OP_ID_HEX_SIZE];
	OP_AUTO_FREE char *key = op_asprintf(OP_FACT_OWNERS "%s", op_id_format(&image->id, hex));
	struct op_owners owners = op_owners_parse(op_extra_label(image->extra, OP_LABEL_OWNERS) ?:
							  op_pack_fact(pack, key));
	struct stat status;

	op_for_each (folder, &search->session_dirs)
		if (!stat(*folder, &status))
			op_owners_add_writers(&owners, &status);
	return owners;
}
