#include "libpp/annotate/install.h"

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/elf/debuglink.h"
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
 * The order in which things move in. A move that is cut short then leaves no session without its
 * files, and no earlier build replaced before its copy is in place.
 */
enum pass { CHECK, BY_IDENTITY, BY_PATH, SESSIONS };

static enum pass pass_of(const char *place)
{
	if (op_starts_with(place, SAMPLES_PLACE "/"))
		return SESSIONS;
	return op_starts_with(place, OP_DEFAULT_SESSION_DIR "/") ||
			       op_starts_with(place, OP_DEBUG_DIR "/.build-id/") ?
		       BY_IDENTITY :
		       BY_PATH;
}

/* The earlier one is left in the new one's place, to go with the staging folder. */
static bool swap_session(int from_fd, int to_fd, const char *name)
{
	if (!renameat2(from_fd, name, to_fd, name, RENAME_EXCHANGE))
		return true;
	/* NFS cannot swap. */
	if (errno == EINVAL)
		op_error_destroy(op_remove_tree(to_fd, name));
	return !renameat(from_fd, name, to_fd, name);
}

/* Folders are merged, but for those of sessions. */
static struct op_error *move_in(int from_fd, int to_fd, const char *place, enum pass pass)
{
	OP_AUTO_STRINGS names = { 0 };
	bool has_sessions = !strcmp(place, SAMPLES_PLACE "/");

	OP_TRY(op_list_dir(from_fd, ".", &names));
	op_for_each (name, &names) {
		OP_AUTO_FREE char *inner = op_asprintf("%s%s/", place, *name);
		OP_AUTO_CLOSE int from = has_sessions ? -1 : op_folder_open_dir(from_fd, *name);

		if (from >= 0 && pass != CHECK)
			mkdirat(to_fd, *name, S_IRWXU);

		OP_AUTO_CLOSE int to = has_sessions ? -1 : op_folder_open_dir(to_fd, *name);

		if (from >= 0 && to >= 0)
			OP_TRY(move_in(from, to, inner, pass));
		else if (to >= 0 || (from >= 0 && (errno != ENOENT || pass != CHECK)))
			return op_error_new(to >= 0 ? EISDIR : errno, "%s is in the way",
					    inner + 1);
		else if (from < 0 && pass == pass_of(inner) &&
			 (has_sessions ? !swap_session(from_fd, to_fd, *name) :
					 renameat(from_fd, *name, to_fd, *name) != 0))
			return op_error_errno("cannot replace %s in the archive", inner + 1);
	}
	return NULL;
}

struct op_error *pp_archive_install(int staging_fd, int folder_fd)
{
	for (enum pass pass = CHECK; pass <= SESSIONS; pass++)
		OP_TRY(move_in(staging_fd, folder_fd, "/", pass));
	return NULL;
}
