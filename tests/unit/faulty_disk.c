#include "tests/unit/faulty_disk.h"

#include <errno.h>
#include <sys/stat.h>

#include "libop/base/file.h"
#include "tests/unit/test.h"

struct entry {
	char name[80];
	size_t node;
};

struct entries OP_VEC_BODY(struct entry);

/* A file or folder, held open so that its number is not reused, and its state when last synced. */
struct node {
	ino_t number;
	int fd;
	bool is_dir;
	struct op_buf bytes;
	struct entries entries;
};

/* Wrapped calls have no argument to carry this in. */
static struct {
	OP_VEC(struct node) nodes;
	int (*before_call)(void *context, const char *call);
	void *context;
	char *path;
	bool paused;
} disk;

static size_t node_of(int fd)
{
	OP_AUTO_FREE char *path = op_asprintf("/proc/self/fd/%d", fd);
	struct stat status;

	assert_int_equal(fstat(fd, &status), 0);
	for (size_t i = 0; i < disk.nodes.count; i++)
		if (disk.nodes.items[i].number == status.st_ino)
			return i;
	op_vec_push(&disk.nodes, { .number = status.st_ino,
				   .fd = open(path, O_RDONLY | O_CLOEXEC),
				   .is_dir = S_ISDIR(status.st_mode) });
	return disk.nodes.count - 1;
}

static struct entries live_entries(int dir_fd)
{
	OP_AUTO_STRINGS names = { 0 };
	struct entries entries = { 0 };

	op_error_destroy(op_list_dir(dir_fd, ".", &names));
	op_for_each (name, &names) {
		OP_AUTO_CLOSE int fd = openat(dir_fd, *name, O_RDONLY | O_CLOEXEC);
		struct entry entry = { .node = node_of(fd) };

		snprintf(entry.name, sizeof(entry.name), "%s", *name);
		op_vec_push(&entries, entry);
	}
	return entries;
}

static struct op_buf live_bytes(int fd)
{
	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	struct op_buf bytes = { 0 };

	assert_true(op_read_at(fd, op_buf_extend(&bytes, size), size, 0));
	return bytes;
}

static void sync_node(size_t id)
{
	struct node node = disk.nodes.items[id];

	op_vec_deinit(&node.entries);
	op_vec_deinit(&node.bytes);
	if (node.is_dir)
		node.entries = live_entries(node.fd);
	else
		node.bytes = live_bytes(node.fd);
	disk.nodes.items[id] = node;
}

void faulty_disk_watch(const char *dir, int (*before_call)(void *context, const char *call),
		       void *context)
{
	OP_AUTO_CLOSE int fd = open(dir, O_RDONLY | O_CLOEXEC);

	for (size_t id = node_of(fd); id < disk.nodes.count; id++)
		sync_node(id);
	disk.path = realpath(dir, NULL);
	disk.before_call = before_call;
	disk.context = context;
	disk.paused = false;
}

void faulty_disk_release(void)
{
	op_for_each (node, &disk.nodes) {
		close(node->fd);
		op_vec_deinit(&node->bytes);
		op_vec_deinit(&node->entries);
	}
	op_vec_deinit(&disk.nodes);
	free(op_steal(disk.path));
	disk.before_call = NULL;
}

bool faulty_disk_pause(bool paused)
{
	bool was = disk.paused;

	disk.paused = paused;
	return was;
}

static void crash_file(struct node node, enum crash crash, uint64_t *seed, const char *path)
{
	OP_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	OP_AUTO_BUF live = live_bytes(node.fd);
	bool torn = crash == CRASH_KEEPS_SOME && live.count > node.bytes.count;

	if (torn) {
		size_t intact = node.bytes.count + test_random(seed, live.count - node.bytes.count);

		/* The size may have reached the disk without the data. */
		if (test_random(seed, 2))
			memset(live.items + intact, 0, live.count - intact);
		else
			live.count = intact;
	}
	const struct op_buf *left = torn || crash == CRASH_KEEPS_ALL ? &live : &node.bytes;

	assert_true(op_write_all(fd, left->items, left->count));
}

static void crash_node(size_t id, enum crash crash, uint64_t *seed, const char *path)
{
	struct node node = disk.nodes.items[id];

	if (!node.is_dir) {
		crash_file(node, crash, seed, path);
		return;
	}
	OP_AUTO_FREE struct entries live = live_entries(node.fd);
	bool forgets =
		crash == CRASH_KEEPS_NOTHING || (crash == CRASH_KEEPS_SOME && test_random(seed, 2));

	assert_int_equal(mkdir(path, 0700), 0);
	op_for_each (entry, forgets ? &node.entries : &live) {
		OP_AUTO_FREE char *below = op_asprintf("%s/%s", path, entry->name);

		crash_node(entry->node, crash, seed, below);
	}
}

void faulty_disk_crash(enum crash crash, uint64_t *seed, const char *path)
{
	assert_ok(op_remove_tree(AT_FDCWD, path));
	crash_node(0, crash, seed, path);
}

static bool is_above(int fd)
{
	OP_AUTO_FREE char *link = op_asprintf("/proc/self/fd/%d", fd);
	OP_AUTO_FREE char *path = realpath(link, NULL);

	return path && strlen(path) < strlen(disk.path);
}

static bool fails(const char *call)
{
	if (!disk.before_call || disk.paused)
		return false;
	disk.paused = true;
	int code = disk.before_call(disk.context, call);

	disk.paused = false;
	errno = code;
	return code;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
#define WRAP(type, name, ...)            \
	type __real_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

/* A write that fails has often written a part. */
WRAP(ssize_t, write, int fd, const void *bytes, size_t size)
{
	if (!fails("write"))
		return __real_write(fd, bytes, size);
	int code = errno;

	if (lseek(fd, 0, SEEK_CUR) > 0)
		__real_write(fd, bytes, size / 2);
	errno = code;
	return -1;
}

WRAP(int, fsync, int fd)
{
	if (disk.before_call && is_above(fd))
		return 0;
	if (fails("fsync"))
		return -1;
	if (disk.before_call && !disk.paused)
		sync_node(node_of(fd));
	return 0;
}

WRAP(int, fdatasync, int fd)
{
	return __wrap_fsync(fd);
}

WRAP(int, sync_file_range, int fd OP_UNUSED, off_t offset OP_UNUSED, off_t size OP_UNUSED,
     unsigned flags OP_UNUSED)
{
	return 0;
}

WRAP(int, renameat, int from_fd, const char *from, int to_fd, const char *to)
{
	return fails("rename") ? -1 : __real_renameat(from_fd, from, to_fd, to);
}

WRAP(int, mkdirat, int dir_fd, const char *name, mode_t mode)
{
	return fails("mkdir") ? -1 : __real_mkdirat(dir_fd, name, mode);
}

WRAP(int, unlinkat, int dir_fd, const char *name, int flags)
{
	bool exists = faccessat(dir_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;

	return exists && fails("unlink") ? -1 : __real_unlinkat(dir_fd, name, flags);
}

WRAP(int, openat64, int dir_fd, const char *name, int flags, mode_t mode)
{
	return (flags & O_CREAT) && fails("create") ? -1 :
						      __real_openat64(dir_fd, name, flags, mode);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
