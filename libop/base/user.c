#include "libop/base/user.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "libop/base/text.h"

static const struct passwd *find_account(const char *text)
{
	const struct passwd *account = getpwnam(text);
	uint64_t uid;

	return account || !op_parse_u64(text, &uid) || uid >= UINT32_MAX ? account :
									   getpwuid((uid_t)uid);
}

struct op_error *op_user_create(const char *text, struct op_user **ret)
{
	const struct passwd *account = find_account(text);
	int count = 0;

	if (!account)
		return op_error_new(ENOENT, "there is no user \"%s\"; `getent passwd` lists them",
				    text);

	struct op_user *user = op_new(struct op_user);

	*user = (struct op_user){ op_strdup(account->pw_name), op_strdup(account->pw_dir),
				  op_strdup(*account->pw_shell ? account->pw_shell : "/bin/sh"),
				  account->pw_uid, account->pw_gid };
	/* It fails until it has room, and says how much that is. */
	do {
		count++;
		op_vec_reserve(&user->groups, (size_t)count);
	} while (getgrouplist(user->name, user->gid, user->groups.items, &count) < 0);
	user->groups.count = (size_t)count;
	*ret = user;
	return NULL;
}

void op_user_destroy(struct op_user *user)
{
	if (!user)
		return;
	free(user->name);
	free(user->home);
	free(user->shell);
	op_vec_deinit(&user->groups);
	free(user);
}

/* A change of user leaves the inheritable capabilities, and under some secure bits all of them. */
bool op_user_become(const struct op_user *user)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !setgroups(user->groups.count, user->groups.items) &&
	       !setresgid(user->gid, user->gid, user->gid) &&
	       !setresuid(user->uid, user->uid, user->uid) && !syscall(SYS_capset, &header, none) &&
	       !prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL);
}

/* A child asks, so that there is no way back to be found. */
int op_user_access(const struct op_user *user, const char *path, int mode)
{
	/* Where SIGCHLD is ignored, the kernel discards the exit status. */
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	pid_t pid = fork();
	int status = 0;

	if (!pid)
		_exit(op_user_become(user) && !access(path, mode) ? 0 : errno);

	bool has_ended = pid > 0 && waitpid(pid, &status, 0) == pid && WIFEXITED(status);

	signal(SIGCHLD, on_child);
	errno = has_ended ? WEXITSTATUS(status) : EAGAIN;
	return errno ? -1 : 0;
}

void op_user_set_environment(const struct op_user *user)
{
	static const char *const roots[] = { "MAIL",	       "SUDO_COMMAND", "SUDO_GID",
					     "SUDO_HOME",      "SUDO_UID",     "SUDO_USER",
					     "XDG_RUNTIME_DIR" };
	OP_AUTO_FREE char *runtime_dir = op_asprintf("/run/user/%u", user->uid);

	for (size_t i = 0; i < OP_ARRAY_SIZE(roots); i++)
		unsetenv(roots[i]);
	setenv("HOME", user->home, true);
	setenv("SHELL", user->shell, true);
	setenv("USER", user->name, true);
	setenv("LOGNAME", user->name, true);
	if (!access(runtime_dir, F_OK))
		setenv("XDG_RUNTIME_DIR", runtime_dir, true);
}
