#include "opreport/common/unpack.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "libop/base/file.h"
#include "libop/confine/confine.h"
#include "libop/store/reader.h"
#include "libpp/annotate/tar.h"

/* A file may unpack to this much, and so many times its own size. Binaries shrink by about 4. */
#define FREE_SIZE (UINT64_C(64) << 20)
#define MAX_EXPANSION 200
#define MAX_MESSAGE_SIZE 1024

static uint64_t size_limit(const struct stat *file, int folder_fd)
{
	uint64_t limit = FREE_SIZE + MAX_EXPANSION * (uint64_t)file->st_size;
	struct statvfs disk;

	if (!fstatvfs(folder_fd, &disk) && disk.f_blocks)
		limit = OP_MIN(limit, (uint64_t)disk.f_bavail * disk.f_frsize / 2);
	return limit;
}

/*
 * A binary may name whichever files its owner could read, and we will own the copies. So those of
 * another user's archive are made writable by all, which gives them nobody's rights. The private
 * folder above them keeps everyone out.
 */
static mode_t mode_for(const struct stat *file)
{
	bool is_ours = (file->st_uid == geteuid() || !file->st_uid) && !(file->st_mode & S_IWOTH);

	return is_ours ? S_IRUSR | S_IWUSR : DEFFILEMODE;
}

static struct op_error *unpack_confined(int fd, const char *folder)
{
	PP_AUTO_TREE tree = { .fd = -1 };
	struct stat status;

	if (fstat(fd, &status))
		return op_error_errno("cannot read it");
	umask(0);
	OP_TRY(pp_tree_init(&tree, folder, mode_for(&status)));
	uint64_t limit = size_limit(&status, tree.fd);

	OP_TRY(op_confine(&(struct op_confinement){ OP_READS_EVERYTHING, { tree.fd }, 1 },
			  (struct op_notifier){ 0 }));
	OP_AUTO(op_error) *error = pp_tar_unpack(fd, &tree, limit);

	if (error && error->code == EILSEQ)
		return op_error_new(
			EILSEQ,
			"it is a file, but none that oparchive made; opimport makes a session from a perf.data");
	if (error && error->code == EFBIG)
		return op_error_new(
			EFBIG,
			"it holds more than the %" PRIu64
			" MB that may be unpacked in %s; if you trust it, unpack it with tar and name the folder",
			limit >> 20, op_temp_dir());
	return op_steal(error);
}

static struct op_error *unpack_in_child(int fd, const char *folder)
{
	char message[MAX_MESSAGE_SIZE] = "";
	int ends[2], status = 0;

	if (pipe2(ends, O_CLOEXEC))
		return op_error_errno("cannot start to unpack it");

	OP_AUTO_CLOSE int reader = ends[0], writer = ends[1];
	pid_t child = fork();

	if (child < 0)
		return op_error_errno("cannot start to unpack it");
	if (!child) {
		struct op_error *error = unpack_confined(fd, folder);

		/* An empty message is success, and none at all is a crash. */
		snprintf(message, sizeof(message), "%s", error ? error->message : "");
		_exit(!op_write_all(writer, message, strlen(message) + 1));
	}
	close(op_steal_fd(&writer));
	bool has_answer = read(reader, message, sizeof(message)) > 0;

	waitpid(child, &status, 0);
	message[sizeof(message) - 1] = '\0';
	if (!has_answer)
		return op_error_new(EBADMSG, "the process that unpacked it was ended by signal %d",
				    WTERMSIG(status));
	return *message ? op_error_new(EBADMSG, "%s", message) : NULL;
}

static bool holds_sessions(const char *folder)
{
	OP_AUTO_FREE char *archived = op_asprintf("%s" OP_DEFAULT_SESSION_DIR, folder);
	OP_AUTO_FREE char *samples = op_asprintf("%s/" OP_SAMPLES_DIR, folder);

	return !access(archived, F_OK) || !access(samples, F_OK);
}

struct op_error *op_unpack(const char *path, const struct op_scratch *scratch, char **ret_folder)
{
	OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, path);
	OP_AUTO_STRINGS names = { 0 };

	if (fd < 0)
		return op_error_errno("cannot read %s", path);
	/* Messages about its files show this path, so it ends in the archive's name. */
	OP_TRY(op_list_dir(AT_FDCWD, scratch->path, &names));
	OP_AUTO_FREE char *folder =
		op_asprintf("%s/%zu-%.200s", scratch->path, names.count, op_basename(path));

	OP_TRY(op_error_prefix(unpack_in_child(fd, folder), "cannot open %s", path));
	if (holds_sessions(folder)) {
		*ret_folder = op_steal(folder);
		return NULL;
	}
	/* What tar makes of a folder has that folder at its top. */
	OP_AUTO_STRINGS tops = { 0 };

	OP_TRY(op_list_dir(AT_FDCWD, folder, &tops));
	OP_AUTO_FREE char *inner =
		op_asprintf("%s/%s", folder, tops.count == 1 ? tops.items[0] : "");

	if (!holds_sessions(inner))
		return op_error_new(ENOENT, "%s holds no session; name a file that oparchive made",
				    path);
	*ret_folder = op_steal(inner);
	return NULL;
}
