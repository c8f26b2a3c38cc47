#include "libpp/annotate/tree.h"

#include <errno.h>
#include <sys/stat.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/store/folder.h"

char *pp_path_tidy(const char *path)
{
	OP_AUTO_BUF tidy = { 0 };
	bool absolute = *path == '/';
	size_t names = 0;

	for (size_t length; *path; path += length + (path[length] == '/')) {
		length = strcspn(path, "/");
		bool up = length == 2 && !strncmp(path, "..", 2);

		if (!length || (length == 1 && *path == '.') || (up && absolute && !names))
			continue;
		if (up && names) {
			while (tidy.count && tidy.items[--tidy.count] != '/')
				continue;
			names--;
			continue;
		}
		if (absolute || tidy.count)
			op_vec_push(&tidy, '/');
		op_buf_append(&tidy, path, length);
		names += !up;
	}
	return tidy.count ? op_buf_take_text(&tidy) : op_strdup(absolute ? "/" : ".");
}

char *pp_path_in_tree(const char *path)
{
	OP_AUTO_FREE char *rooted = op_asprintf("/%s", path);
	OP_AUTO_FREE char *tidy = pp_path_tidy(rooted);

	return op_strdup(tidy + 1);
}

static mode_t folder_mode(mode_t file_mode)
{
	return file_mode | (file_mode & 0444) >> 2;
}

struct op_error *pp_tree_init(struct pp_tree *tree, const char *path, mode_t mode)
{
	*tree = (struct pp_tree){ -1, path, mode };
	OP_TRY(op_make_dirs(path, folder_mode(mode)));
	OP_AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return op_error_errno("cannot open the folder %s", path);
	if (op_is_our_root(fd))
		return op_error_new(
			EINVAL,
			"%s is the root folder, where each copy would replace its original; name another",
			path);
	tree->fd = op_steal_fd(&fd);
	return NULL;
}

void pp_tree_deinit(struct pp_tree *tree)
{
	op_cleanup_close(&tree->fd);
}

static struct op_error *open_parent(const struct pp_tree *tree, const char *place, int *ret_fd)
{
	OP_AUTO_CLOSE int fd = fcntl(tree->fd, F_DUPFD_CLOEXEC, 0);

	for (const char *at = place, *end; (end = strchr(at, '/')); at = end + 1) {
		OP_AUTO_FREE char *name = op_strndup(at, (size_t)(end - at));
		int length = (int)(end - place);

		if (mkdirat(fd, name, folder_mode(tree->mode)) < 0 && errno != EEXIST)
			return op_error_errno("cannot make %s/%.*s", tree->path, length, place);
		int next = op_folder_open_dir(fd, name);

		if (next < 0 && (errno == ENOTDIR || errno == ELOOP))
			return op_error_new(EEXIST, "%s/%.*s is a link or a file, and not a folder",
					    tree->path, length, place);
		if (next < 0)
			return op_error_errno("cannot open %s/%.*s", tree->path, length, place);
		close(fd);
		fd = next;
	}
	*ret_fd = op_steal_fd(&fd);
	return NULL;
}

static bool is_free(int dir_fd, const char *name, const struct pp_tree_file *file)
{
	struct stat status;

	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return true;
	OP_AUTO_CLOSE int fd = op_folder_open_file(dir_fd, name, O_RDONLY);

	return fd >= 0 && file->may_replace && file->may_replace(file->context, fd);
}

struct op_error *pp_tree_add(const struct pp_tree *tree, const struct pp_tree_file *file)
{
	OP_AUTO_FREE char *place = pp_path_in_tree(file->path);
	OP_AUTO_FREE char *temporary = op_asprintf(".oplens-%d.tmp", getpid());
	OP_AUTO_CLOSE int dir_fd = -1;
	const char *name = op_basename(place);

	OP_TRY(open_parent(tree, place, &dir_fd));
	if (!*name || !is_free(dir_fd, name, file))
		return op_error_new(EEXIST, "%s/%s is in the way", tree->path, place);
	OP_AUTO_CLOSE int fd = openat(dir_fd, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				      tree->mode & (file->is_private ? S_IRWXU : ACCESSPERMS));

	if (fd < 0)
		return op_error_errno("cannot write %s/%s", tree->path, place);
	struct op_error *error =
		op_error_prefix(file->fill(file->context, fd), "%s/%s", tree->path, place);

	if (!error && renameat(dir_fd, temporary, dir_fd, name) < 0)
		error = op_error_errno("cannot write %s/%s", tree->path, place);
	if (error)
		unlinkat(dir_fd, temporary, 0);
	return error;
}
