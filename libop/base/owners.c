#include "libop/base/owners.h"

#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "libop/base/clock.h"
#include "libop/base/cursor.h"
#include "libop/base/file.h"
#include "libop/base/hash.h"
#include "libop/base/text.h"

enum { MAX_LINKS = 40, MAX_ACL_SIZE = 65536, MAX_USER_SIZE = 16384, MAX_GROUPS = 65536 };

#define ANYBODY ((uid_t)-1)

void op_owners_add(struct op_owners *owners, uid_t uid)
{
	for (uint32_t i = 0; i < owners->count; i++)
		if (!uid || owners->uids[i] == uid)
			return;
	if (owners->count == 1 && !owners->uids[0])
		owners->uids[0] = uid;
	else if (owners->count && owners->count < OP_MAX_OWNERS)
		owners->uids[owners->count++] = uid;
	else
		*owners = (struct op_owners){ 0 };
}

void op_owners_join(struct op_owners *owners, const struct op_owners *more)
{
	if (!more->count)
		*owners = *more;
	for (uint32_t i = 0; i < more->count; i++)
		op_owners_add(owners, more->uids[i]);
}

void op_owners_add_writers(struct op_owners *owners, const struct stat *status)
{
	if (status->st_mode & S_IWOTH)
		*owners = (struct op_owners){ 0 };
	op_owners_add(owners, status->st_uid);
}

/* The confined recorder may not read the machine's id, so when that was written stands for it. */
static char *machine_tag(void)
{
	struct utsname system = { 0 };
	struct stat status;
	uint64_t made_ns = stat("/etc/machine-id", &status) ? 0 : op_timespec_ns(status.st_mtim);

	uname(&system);
	OP_AUTO_FREE char *both = op_asprintf("%" PRIu64 " %s", made_ns, system.nodename);

	return op_asprintf("@%016" PRIx64, op_hash64(both, strlen(both)));
}

char *op_owners_format(const struct op_owners *owners)
{
	OP_AUTO_FREE char *tag = machine_tag();
	OP_AUTO_BUF text = { 0 };

	for (uint32_t i = 0; i < owners->count; i++)
		op_buf_printf(&text, "%s%u", i ? "," : "", owners->uids[i]);
	op_buf_puts(&text, tag);
	return op_buf_take_text(&text);
}

struct op_owners op_owners_parse(const char *text)
{
	OP_AUTO_FREE char *tag = text ? machine_tag() : NULL;
	struct op_owners owners = OP_TRUSTED;
	OP_AUTO_STRINGS numbers = { 0 };
	uint64_t uid;

	if (!text || !op_ends_with(text, tag))
		return (struct op_owners){ 0 };
	OP_AUTO_FREE char *list = op_strndup(text, strlen(text) - strlen(tag));

	op_split(list, ',', &numbers);
	op_for_each (number, &numbers) {
		if (!op_parse_u64(*number, &uid) || uid >= ANYBODY)
			return (struct op_owners){ 0 };
		op_owners_add(&owners, (uid_t)uid);
	}
	return numbers.count ? owners : (struct op_owners){ 0 };
}

static bool find_user(uid_t uid, struct passwd *ret, char strings[MAX_USER_SIZE])
{
	struct passwd *found = NULL;

	return !getpwuid_r(uid, ret, strings, MAX_USER_SIZE, &found) && found;
}

static bool is_member(uid_t uid, gid_t group)
{
	OP_AUTO_FREE gid_t *groups = op_malloc(MAX_GROUPS * sizeof(*groups));
	char strings[MAX_USER_SIZE];
	int count = MAX_GROUPS;
	struct passwd user;

	if (!find_user(uid, &user, strings) ||
	    getgrouplist(user.pw_name, user.pw_gid, groups, &count) < 0)
		return false;
	while (count--)
		if (groups[count] == group)
			return true;
	return false;
}

struct rule {
	uint16_t tag, rights; /* as in an access control list */
	uint32_t id;
};

struct rule_vec OP_VEC_BODY(struct rule);

/* The rules for named users and for groups. With a list, the mode's group bits are their mask. */
static void read_rules(int path_fd, const struct stat *status, struct rule_vec *ret)
{
	OP_AUTO_FREE char *path = op_asprintf("/proc/self/fd/%d", path_fd);
	OP_AUTO_FREE void *bytes = op_malloc(MAX_ACL_SIZE);
	ssize_t size = getxattr(path, "system.posix_acl_access", bytes, MAX_ACL_SIZE);
	struct op_cursor list = op_cursor_over(bytes, (size_t)OP_MAX(size, 0));
	uint16_t mask = status->st_mode >> 3 & 7;

	if (op_cursor_u32(&list) != POSIX_ACL_XATTR_VERSION)
		op_vec_push(ret, { ACL_GROUP, mask, status->st_gid });
	while (!list.failed && op_cursor_left(&list)) {
		struct rule rule = { .tag = op_cursor_u16(&list) };

		rule.rights = op_cursor_u16(&list) & mask;
		rule.id = op_cursor_u32(&list);
		if (rule.tag == ACL_GROUP_OBJ)
			rule = (struct rule){ ACL_GROUP, rule.rights, status->st_gid };
		if (rule.tag == ACL_USER || rule.tag == ACL_GROUP)
			op_vec_push(ret, rule);
	}
}

/* The kernel's order. Groups are looked up only where they can change the answer. */
static bool may(uid_t uid, int path_fd, const struct stat *status, unsigned right)
{
	OP_AUTO_FREE struct rule_vec rules = { 0 };
	bool others_may = status->st_mode & right, all_agree = true, in_a_group = false;

	/* Our own rights are the kernel's to check. */
	if (!uid || uid == status->st_uid || uid == geteuid())
		return true;
	read_rules(path_fd, status, &rules);
	op_for_each (rule, &rules) {
		if (rule->tag == ACL_USER && rule->id == uid)
			return rule->rights & right;
		all_agree &= !!(rule->rights & right) == others_may;
	}
	if (all_agree || uid == ANYBODY)
		return all_agree && others_may;
	op_for_each (rule, &rules) {
		if (rule->tag != ACL_GROUP || !is_member(uid, rule->id))
			continue;
		if (rule->rights & right)
			return true;
		in_a_group = true;
	}
	return others_may && !in_a_group;
}

bool op_user_may_read(uid_t uid, int fd, const struct stat *status)
{
	return may(uid, fd, status, R_OK);
}

struct walk {
	struct op_owners owners;
	int root_fd;
	OP_VEC(int) held; /* the way down from the root, with O_PATH */
	char *path;
	const char *rest;
	unsigned links;
};

static void climb_to(struct walk *walk, size_t depth)
{
	while (walk->held.count > depth)
		close(walk->held.items[--walk->held.count]);
}

static void walk_deinit(struct walk *walk)
{
	int code = errno;

	climb_to(walk, 0);
	op_vec_deinit(&walk->held);
	free(walk->path);
	errno = code;
}

static int here(const struct walk *walk)
{
	return walk->held.count ? walk->held.items[walk->held.count - 1] : walk->root_fd;
}

static bool fail(int code)
{
	errno = code;
	return false;
}

static bool all_may(const struct walk *walk, unsigned right)
{
	const struct op_owners *owners = &walk->owners;
	struct statfs system;
	struct stat status;

	if (!walk->held.count || (owners->count == 1 && !owners->uids[0]))
		return true;
	if (fstat(here(walk), &status) || fstatfs(here(walk), &system))
		return false;
	/* What these show depends on who opens them, whatever the mode. */
	if (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC)
		return fail(OP_EREFUSED);
	if (right == ACL_EXECUTE ? !S_ISDIR(status.st_mode) : !S_ISREG(status.st_mode))
		return fail(right == ACL_EXECUTE ? ENOTDIR : EINVAL);
	for (uint32_t i = 0; i < OP_MAX(owners->count, 1); i++)
		if (!may(owners->count ? owners->uids[i] : ANYBODY, here(walk), &status, right))
			return fail(OP_EREFUSED);
	return true;
}

static bool follow_link(struct walk *walk, int link_fd, const struct stat *status)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(link_fd, "", target, sizeof(target));

	if (length <= 0)
		return false;
	if (++walk->links > MAX_LINKS)
		return fail(ELOOP);
	OP_AUTO_FREE char *old = walk->path;

	walk->rest = walk->path = op_asprintf("%.*s%s", (int)length, target, walk->rest);
	op_owners_add(&walk->owners, status->st_uid);
	if (target[0] == '/')
		climb_to(walk, 0);
	return true;
}

static bool step(struct walk *walk)
{
	OP_AUTO_FREE char *name = op_strndup(walk->rest, strcspn(walk->rest, "/"));
	struct stat status;

	walk->rest += strlen(name);
	if (!all_may(walk, ACL_EXECUTE))
		return false;
	if (!strcmp(name, ".") || !strcmp(name, "..")) {
		climb_to(walk, walk->held.count - (name[1] && walk->held.count));
		return true;
	}
	OP_AUTO_CLOSE int fd = op_file_find(here(walk), name, O_NOFOLLOW);

	if (fd < 0 || fstat(fd, &status))
		return false;
	if (S_ISLNK(status.st_mode))
		return follow_link(walk, fd, &status);
	op_vec_push(&walk->held, op_steal_fd(&fd));
	return true;
}

/* Most candidates are not there, and one that is not has not been refused. */
static int refuse_if_there(int root_fd, const char *path)
{
	int fd = op_file_find_in_root(root_fd, path, 0);
	bool is_absent = fd < 0 && (errno == ENOENT || errno == ENOTDIR);

	op_cleanup_close(&fd);
	errno = is_absent ? ENOENT : OP_EREFUSED;
	return -1;
}

int op_open_in_root_for(const struct op_owners *owners, int root_fd, const char *path)
{
	OP_CLEANUP(walk_deinit) struct walk walk = { *owners, root_fd, .rest = path };
	const char *last = path;

	while (*(walk.rest += strspn(walk.rest, "/"))) {
		last = walk.rest;
		if (!step(&walk))
			return errno == OP_EREFUSED ? refuse_if_there(root_fd, path) : -1;
	}
	if (!all_may(&walk, ACL_READ))
		return -1;
	int fd = op_file_reopen_regular(here(&walk));

	/* A chroot may have no /proc. */
	if (fd < 0 && errno == ENOENT && walk.held.count) {
		climb_to(&walk, walk.held.count - 1);
		fd = openat(here(&walk), last, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	}
	return fd;
}

int op_open_for(const struct op_owners *owners, const char *path)
{
	OP_AUTO_FREE char *folder = *path == '/' ? op_strdup("") : getcwd(NULL, 0);
	OP_AUTO_CLOSE int root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (!folder || root_fd < 0)
		return -1;
	OP_AUTO_FREE char *whole = op_asprintf("%s/%s", folder, path);

	return op_open_in_root_for(owners, root_fd, whole);
}

struct op_error *op_owners_refusal(const struct op_owners *owners, const char *path)
{
	OP_AUTO_BUF users = { 0 };
	char strings[MAX_USER_SIZE];
	struct passwd user;

	if (!owners->count)
		return op_error_new(
			OP_EREFUSED,
			"%s is not read, since not everyone may read it, and anyone may "
			"have made the binary that names it",
			path);
	if (!owners->uids[0])
		return op_error_new(OP_EREFUSED,
				    "%s is not read, since the owner of a link on the way to it "
				    "could not read it",
				    path);
	for (uint32_t i = 0; i < owners->count; i++)
		if (find_user(owners->uids[i], &user, strings))
			op_buf_printf(&users, "%s%s", i ? " or " : "", user.pw_name);
		else
			op_buf_printf(&users, "%suser %u", i ? " or " : "", owners->uids[i]);
	return op_error_new(
		OP_EREFUSED,
		"%s is not read, since the owner of the binary that names it (%s) could "
		"not read it",
		path, op_buf_text(&users));
}
