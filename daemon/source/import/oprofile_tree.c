#include "daemon/source/import/oprofile_tree.h"

#include <errno.h>
#include <sys/stat.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/store/reader.h"
#include "libop/store/writer.h"

static bool is_folder(const char *parent, const char *name)
{
	OP_AUTO_FREE char *path = op_asprintf("%s/%s", parent, name);
	struct stat status;

	return !op_file_stat(path, &status) && S_ISDIR(status.st_mode);
}

static bool is_session(const char *folder)
{
	return is_folder(folder, "{root}") || is_folder(folder, "{kern}");
}

static struct op_error *no_session_error(const char *path, const char *samples, const char *name)
{
	OP_AUTO_STRINGS entries = { 0 };
	OP_AUTO_BUF others = { 0 };

	OP_TRY(op_list_dir(AT_FDCWD, samples, &entries));
	op_for_each (entry, &entries) {
		OP_AUTO_FREE char *folder = op_asprintf("%s/%s", samples, *entry);

		if (is_session(folder))
			op_buf_printf(&others, "%s%s", others.count ? ", " : "", *entry);
	}
	if (others.count)
		return op_error_new(ENOENT,
				    "%s has no samples of OProfile in session \"%s\"; choose with "
				    "--session from: %s",
				    path, name, op_buf_text(&others));
	if (is_folder(path, OP_SYMBOLS_DIR))
		return op_error_new(EINVAL,
				    "%s is a session of oplens, and needs no import; read it with "
				    "opreport --session-dir",
				    path);
	return op_error_new(ENOENT,
			    "%s is a folder with no samples of OProfile in it; give the one that "
			    "holds samples/%s, or a perf.data file",
			    path, name);
}

static struct op_error *locate(struct opd_oprofile_tree *tree, const char *path, const char *name)
{
	OP_AUTO_FREE char *samples = NULL;

	if (is_session(path)) {
		tree->folder = op_strdup(path);
		return NULL;
	}
	if (is_folder(path, "." OP_DEFAULT_SESSION_DIR "/samples")) {
		tree->archive = op_strdup(path);
		samples = op_asprintf("%s" OP_DEFAULT_SESSION_DIR "/samples", path);
	} else if (is_folder(path, "samples")) {
		samples = op_asprintf("%s/samples", path);
	} else if (is_folder(path, OP_LOCAL_SESSION_DIR "/samples")) {
		samples = op_asprintf("%s/" OP_LOCAL_SESSION_DIR "/samples", path);
	} else {
		samples = op_strdup(path);
	}
	tree->folder = op_asprintf("%s/%s", samples, name);
	return is_session(tree->folder) ? NULL : no_session_error(path, samples, name);
}

static void add_file(struct opd_oprofile_tree *tree, char *path, const struct stat *status)
{
	uint64_t wall_ns = op_timespec_ns(status->st_mtim) & INT64_MAX;

	if (!tree->files.count || wall_ns < tree->span.start_wall_ns)
		tree->span.start_wall_ns = wall_ns;
	tree->span.end_wall_ns = OP_MAX(tree->span.end_wall_ns, wall_ns + 1);
	op_vec_push(&tree->files, path);
}

static struct op_error *list_files(struct opd_oprofile_tree *tree)
{
	OP_AUTO_STRINGS folders = { 0 };
	struct stat status;

	op_vec_push(&folders, op_strdup(""));
	for (size_t next = 0; next < folders.count; next++) {
		OP_AUTO_FREE char *whole = op_asprintf("%s/%s", tree->folder, folders.items[next]);
		OP_AUTO_STRINGS names = { 0 };

		OP_TRY(op_list_dir(AT_FDCWD, whole, &names));
		op_for_each (name, &names) {
			OP_AUTO_FREE char *path = op_asprintf("%s%s", whole, *name);
			const char *below = path + strlen(tree->folder) + 1;
			OP_AUTO_CLOSE int fd = op_file_find(AT_FDCWD, path, O_NOFOLLOW);

			if (fd < 0 || fstat(fd, &status))
				return op_error_errno("cannot read %s", path);
			if (S_ISDIR(status.st_mode))
				op_vec_push(&folders, op_asprintf("%s/", below));
			/* The daemon's statistics lie beside the trees. */
			else if (S_ISREG(status.st_mode) && *below == '{')
				add_file(tree, op_strdup(below), &status);
		}
	}
	return NULL;
}

struct op_error *opd_oprofile_tree_init(struct opd_oprofile_tree *tree, const char *path,
					const char *session)
{
	OP_TRY(locate(tree, path, session ? session : OP_CURRENT_SESSION));
	tree->abi_path = op_asprintf("%s/../../abi", tree->folder);
	tree->beside = op_asprintf("%s/../../..", tree->folder);
	return list_files(tree);
}

void opd_oprofile_tree_deinit(struct opd_oprofile_tree *tree)
{
	free(tree->folder);
	free(tree->abi_path);
	free(tree->archive);
	free(tree->beside);
	op_string_vec_deinit(&tree->files);
}
