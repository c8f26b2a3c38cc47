#include "libop/store/folder.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sys/stat.h>

#include "libop/base/file.h"
#include "libop/base/text.h"

enum { MAX_LINKS = 40, ACCOUNT_BUFFER_SIZE = 4096 };

#define WAY_OUT "choose another folder with --session-dir"

/* The owner of / stands for root, who has no id of its own inside a user namespace. */
static bool is_trusted_user(uid_t user)
{
	const char *sudo_user = geteuid() == 0 ? secure_getenv("SUDO_UID") : NULL;
	struct stat root;
	uint64_t id;

	return user == 0 || user == geteuid() ||
	       (sudo_user && op_parse_u64(sudo_user, &id) && id == user) ||
	       (stat("/", &root) == 0 && root.st_uid == user);
}

/* Many systems give each user a group of the same name, and let it write their folders. */
static bool is_owners_own_group(const struct stat *status)
{
	char user_text[ACCOUNT_BUFFER_SIZE], group_text[ACCOUNT_BUFFER_SIZE];
	struct passwd user, *found_user = NULL;
	struct group group, *found_group = NULL;

	if (status->st_gid == 0)
		return true;
	getpwuid_r(status->st_uid, &user, user_text, sizeof(user_text), &found_user);
	getgrgid_r(status->st_gid, &group, group_text, sizeof(group_text), &found_group);
	if (!found_user || !found_group || strcmp(user.pw_name, group.gr_name) != 0)
		return false;
	for (char **member = group.gr_mem; *member; member++)
		if (strcmp(*member, user.pw_name) != 0)
			return false;
	return true;
}

static bool others_can_write(const struct stat *status)
{
	return (status->st_mode & S_IWOTH) ||
	       ((status->st_mode & S_IWGRP) && !is_owners_own_group(status));
}

static struct op_error *check_own(int fd, const char *shown)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return op_error_errno("cannot examine %s", shown);
	if (!is_trusted_user(status.st_uid))
		return op_error_new(
			EPERM, "%s belongs to another user (uid %u), who could write it; " WAY_OUT,
			shown, status.st_uid);
	if (others_can_write(&status))
		return op_error_new(EPERM,
				    "other users could write %s; run chmod go-w on it, or " WAY_OUT,
				    shown);
	return NULL;
}

struct walk {
	const char *path;
	int fd; /* O_PATH: where the walk stands */
	const char *here; /* its last step */
	uid_t host; /* who owns the working folder */
	unsigned links;
};

/*
 * Whoever stands in a user's folder and records there has chosen that user as host, as root does in
 * a container with a mounted home. The host's links and session folders are still refused.
 */
static struct op_error *check_parent(const struct walk *walk)
{
	struct stat status;

	if (fstat(walk->fd, &status) < 0)
		return op_error_errno("cannot examine %s", walk->path);
	if (!is_trusted_user(status.st_uid) && status.st_uid != walk->host)
		return op_error_new(
			EPERM,
			"another user (uid %u) could swap %s, being the owner of the folder '%s' above it; " WAY_OUT,
			status.st_uid, walk->path, walk->here);
	if (!(status.st_mode & S_ISVTX) && others_can_write(&status))
		return op_error_new(
			EPERM,
			"other users could swap %s, since they can write the folder '%s' above it; run chmod go-w on that, or " WAY_OUT,
			walk->path, walk->here);
	return NULL;
}

static struct op_error *walk_path(struct walk *walk, const char *path, mode_t last_mode,
				  struct op_string_vec *steps);

static struct op_error *follow_link(struct walk *walk, int link_fd, const struct stat *status,
				    mode_t mode, struct op_string_vec *steps)
{
	OP_AUTO_FREE char *target = op_calloc(PATH_MAX, 1);

	if (!is_trusted_user(status->st_uid))
		return op_error_new(
			EPERM,
			"%s leads through a link that another user (uid %u) made and could swap; " WAY_OUT,
			walk->path, status->st_uid);
	errno = ELOOP;
	if (++walk->links > MAX_LINKS || readlinkat(link_fd, "", target, PATH_MAX - 1) < 0)
		return op_error_errno("cannot open the session folder %s", walk->path);
	return walk_path(walk, target, mode, steps);
}

static struct op_error *walk_step(struct walk *walk, const char *name, mode_t mode,
				  struct op_string_vec *steps)
{
	const int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
	struct stat status;

	if (strcmp(name, "..") != 0)
		OP_TRY(check_parent(walk));
	OP_AUTO_CLOSE int fd = openat(walk->fd, name, flags);

	bool missing = fd < 0 && errno == ENOENT;
	if (missing && mkdirat(walk->fd, name, mode) < 0 && errno != EEXIST)
		return op_error_advise(
			op_error_errno("cannot make the session folder %s", walk->path), WAY_OUT);
	if (missing)
		fd = openat(walk->fd, name, flags);
	if (fd < 0 || fstat(fd, &status) < 0)
		return op_error_advise(
			op_error_errno("cannot open the session folder %s", walk->path), WAY_OUT);
	if (S_ISLNK(status.st_mode))
		return follow_link(walk, fd, &status, mode, steps);
	if (!S_ISDIR(status.st_mode))
		return op_error_new(
			ENOTDIR,
			"cannot use %s as the session folder: '%s' is not a folder; " WAY_OUT,
			walk->path, name);
	close(walk->fd);
	walk->fd = op_steal_fd(&fd);
	walk->here = name;
	return NULL;
}

/* `steps` owns the text that the walk points into. */
static struct op_error *walk_path(struct walk *walk, const char *path, mode_t last_mode,
				  struct op_string_vec *steps)
{
	char *rest = op_strdup(path);

	op_vec_push(steps, rest);
	if (*path == '/') {
		op_cleanup_close(&walk->fd);
		walk->fd = open("/", O_PATH | O_CLOEXEC);
		walk->here = "/";
	}
	for (const char *name; (name = strsep(&rest, "/"));) {
		bool last = !rest || !rest[strspn(rest, "/")];

		if (*name && strcmp(name, ".") != 0)
			OP_TRY(walk_step(walk, name, last ? last_mode : 0755, steps));
	}
	return NULL;
}

/* The session folder may hold other things too, so it is opened to the group but never closed. */
static bool let_group_in(int fd, gid_t group)
{
	const mode_t enter = S_IRGRP | S_IXGRP;
	struct stat status;

	if (fstat(fd, &status) < 0)
		return false;
	if ((status.st_mode & S_IXOTH) ||
	    (status.st_gid == group && (status.st_mode & enter) == enter))
		return true;
	return fchmod(fd, (status.st_mode & 07777 & ~(mode_t)S_IWGRP) | enter) == 0 &&
	       fchown(fd, (uid_t)-1, group) == 0;
}

struct op_error *op_folder_open_path(const char *path, struct op_access access, int *ret_fd)
{
	struct walk walk = { .path = path, .fd = open(".", O_PATH | O_CLOEXEC), .here = "." };
	OP_AUTO_STRINGS steps = { 0 };
	struct stat status;

	if (fstat(walk.fd, &status) == 0)
		walk.host = status.st_uid;
	struct op_error *error =
		*path ? walk_path(&walk, path, 0700, &steps) :
			op_error_new(EINVAL, "the session folder's name is empty; " WAY_OUT);
	OP_AUTO_CLOSE int path_fd = walk.fd;

	OP_TRY(error);
	OP_TRY(check_own(path_fd, path));
	OP_AUTO_CLOSE int fd = op_folder_open_dir(path_fd, ".");

	if (fd < 0)
		return op_error_advise(op_error_errno("cannot open the session folder %s", path),
				       "run as its owner, or " WAY_OUT);
	if (access.shared && !let_group_in(fd, access.group))
		return op_error_errno("cannot give %s to group %u", path, access.group);
	*ret_fd = op_steal_fd(&fd);
	return NULL;
}

struct op_error *op_folder_open(int dir_fd, const char *name, const char *shown,
				struct op_access access, int *ret_fd)
{
	bool made = mkdirat(dir_fd, name, access.shared ? 0750 : 0700) == 0;
	int why = errno;
	OP_AUTO_CLOSE int fd = op_folder_open_dir(dir_fd, name);

	if (fd < 0 && (errno == ELOOP || errno == ENOTDIR))
		return op_error_new(
			ENOTDIR, "%s is a link or a file, and not a folder; remove it, or " WAY_OUT,
			shown);
	if (fd < 0 && errno == ENOENT && !made)
		errno = why;
	if (fd < 0 && errno == EACCES)
		return op_error_advise(
			op_error_errno("cannot write %s", shown),
			"what sudo recorded is root's, so run as its owner, or " WAY_OUT);
	if (fd < 0 || (made && !op_folder_set_access(fd, access)))
		return op_error_errno("cannot write %s", shown);
	OP_TRY(check_own(fd, shown));
	*ret_fd = op_steal_fd(&fd);
	return NULL;
}

/* A folder above that may not be read cannot be synced, but neither was it made here. */
bool op_folder_sync_path(int fd)
{
	OP_AUTO_CLOSE int above = op_folder_open_dir(fd, "..");
	struct stat here, there;

	if (fsync(fd) < 0 || fstat(fd, &here) < 0)
		return false;
	if (above < 0 || fstat(above, &there) < 0 || there.st_dev != here.st_dev ||
	    there.st_ino == here.st_ino)
		return true;
	return op_folder_sync_path(above);
}

static mode_t mode_for(const struct stat *status, struct op_access access)
{
	return (S_ISDIR(status->st_mode) ? 0750U : 0640U) & (access.shared ? 0770U : 0700U);
}

bool op_folder_has_access(int fd, struct op_access access)
{
	struct stat status;

	return fstat(fd, &status) == 0 && (status.st_mode & 0777) == mode_for(&status, access) &&
	       (!access.shared || status.st_gid == access.group);
}

bool op_folder_set_access(int fd, struct op_access access)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || (access.shared && status.st_gid != access.group &&
				       fchown(fd, (uid_t)-1, access.group) < 0))
		return false;
	return (status.st_mode & 0777) == mode_for(&status, access) ||
	       fchmod(fd, mode_for(&status, access)) == 0;
}

bool op_folder_set_access_below(int dir_fd, const char *name, struct op_access access)
{
	OP_AUTO_CLOSE int fd = op_folder_open_dir(dir_fd, name);
	OP_AUTO_STRINGS names = { 0 };

	if (fd < 0) {
		fd = op_folder_open_file(dir_fd, name, O_RDONLY);
		return fd < 0 || op_folder_set_access(fd, access);
	}
	op_error_destroy(op_list_dir(fd, ".", &names));
	op_for_each (entry, &names)
		if (!op_folder_set_access_below(fd, *entry, access))
			return false;
	return op_folder_set_access(fd, access);
}

int op_folder_create_file(int dir_fd, const char *name, struct op_access access)
{
	OP_AUTO_CLOSE int fd = openat(dir_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
				      access.shared ? 0640 : 0600);

	if (fd < 0 || (access.shared && !op_folder_set_access(fd, access)))
		return -1;
	return op_steal_fd(&fd);
}

int op_folder_open_dir(int dir_fd, const char *name)
{
	return openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int op_folder_open_file(int dir_fd, const char *name, int flags)
{
	struct stat status;

	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = EINVAL;
		return -1;
	}
	return openat(dir_fd, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

bool op_folder_holds(int dir_fd, const char *name, int fd)
{
	struct stat held, named;

	if (fstatat(dir_fd, name, &named, AT_SYMLINK_NOFOLLOW) < 0)
		return errno != ENOENT;
	return fstat(fd, &held) < 0 || op_is_same_file(&held, &named);
}

uint64_t op_folder_size(int dir_fd, const char *name)
{
	struct stat status;

	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	uint64_t size = (uint64_t)OP_MAX(status.st_size, status.st_blocks * 512);
	OP_AUTO_CLOSE int fd = S_ISDIR(status.st_mode) ? op_folder_open_dir(dir_fd, name) : -1;
	OP_AUTO_STRINGS names = { 0 };

	if (fd >= 0)
		op_error_destroy(op_list_dir(fd, ".", &names));
	op_for_each (entry, &names)
		size += op_folder_size(fd, *entry);
	return size;
}
