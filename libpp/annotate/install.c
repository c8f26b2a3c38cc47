#include "libpp/annotate/install.h"

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/store/folder.h"
#include "libop/store/layout.h"
#include "libop/store/reader.h"

#define SAMPLES_PLACE OP_DEFAULT_SESSION_DIR "/" OP_SAMPLES_DIR

/* A system's root may have the same folders, but only an archive is private. */
static bool is_earlier_archive(const char *folder)
{
	OP_AUTO_FREE char *samples = op_asprintf("%s" SAMPLES_PLACE, folder);
	OP_AUTO_FREE char *staging = op_asprintf("%s/" PP_ARCHIVE_STAGING, folder);
	struct stat status;

	return !stat(folder, &status) && status.st_uid == geteuid() &&
	       (status.st_mode & ACCESSPERMS) == S_IRWXU &&
	       (!access(samples, F_OK) || !access(staging, F_OK));
}

struct op_error *pp_archive_check_folder(const char *folder)
{
	OP_AUTO_STRINGS entries = { 0 };

	if (access(folder, F_OK) != 0 || is_earlier_archive(folder))
		return NULL;
	OP_TRY(op_list_dir(AT_FDCWD, folder, &entries));
	return entries.count ?
		       op_error_new(
			       EEXIST,
			       "%s is not empty, and is no archive of yours; name a folder of its own",
			       folder) :
		       NULL;
}

/*
 * Folders are merged, but for those of sessions. The sessions wait for a second pass, so that even
 * a move that is cut short leaves none without its files.
 */
static struct op_error *move_in(int from_fd, int to_fd, const char *place, bool with_sessions)
{
	OP_AUTO_STRINGS names = { 0 };

	OP_TRY(op_list_dir(from_fd, ".", &names));
	op_for_each (name, &names) {
		OP_AUTO_FREE char *inner = op_asprintf("%s%s/", place, *name);
		bool waits = !with_sessions && op_starts_with(SAMPLES_PLACE "/", inner);

		if (waits && !strcmp(inner, SAMPLES_PLACE "/"))
			continue;
		if (!strcmp(place, SAMPLES_PLACE "/"))
			OP_TRY(op_remove_tree(to_fd, *name));

		OP_AUTO_CLOSE int from = op_folder_open_dir(from_fd, *name);
		OP_AUTO_CLOSE int to = op_folder_open_dir(to_fd, *name);

		if (from >= 0 && to >= 0)
			OP_TRY(move_in(from, to, inner, with_sessions));
		else if (!waits && renameat(from_fd, *name, to_fd, *name))
			return op_error_errno("cannot replace %s in the archive", inner + 1);
	}
	return NULL;
}

struct op_error *pp_archive_install(int staging_fd, int folder_fd)
{
	OP_TRY(move_in(staging_fd, folder_fd, "/", false));
	return move_in(staging_fd, folder_fd, "/", true);
}
