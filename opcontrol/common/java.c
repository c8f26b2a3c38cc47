#include "opcontrol/common/java.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "daemon/host/agent.h"
#include "libop/base/clock.h"
#include "libop/base/hash.h"
#include "libopagent/dump.h"
#include "libopagent/sweep.h"

#define VARIABLE "JAVA_TOOL_OPTIONS"

static bool anyone_can_read(const char *path)
{
	OP_AUTO_FREE char *part = op_strdup(path);
	struct stat status;
	mode_t needed = S_IRGRP | S_IROTH;

	for (char *slash; (slash = strrchr(part, '/')); *slash = '\0') {
		if (stat(part, &status) < 0 || (status.st_mode & needed) != needed)
			return false;
		needed = S_IXGRP | S_IXOTH;
	}
	return true;
}

/* A JVM splits the variable at white space, drops quotes, and ends the path at "=". */
static bool can_be_named(const char *path)
{
	return !strpbrk(path, " \t\n\v\f\r\"'=") && (geteuid() != 0 || anyone_can_read(path));
}

/* One copy for each user and build, in a folder that is ours alone to write. */
static struct op_error *publish_copy(char **path)
{
	OP_AUTO_BUF agent = { 0 };
	OP_AUTO_FREE char *folder = op_asprintf(OPA_TMP "/oplens-agent-%u", geteuid());
	struct stat status;

	OP_TRY(opd_agent_read(*path, &agent));
	mkdir(folder, 0700);

	OP_AUTO_CLOSE int dir_fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (dir_fd < 0 || fstat(dir_fd, &status) < 0 || status.st_uid != geteuid() ||
	    status.st_mode & (S_IWGRP | S_IWOTH) || fchmod(dir_fd, 0755) < 0)
		return op_error_new(EPERM, "cannot make %s, for a copy of %s", folder, *path);

	OP_AUTO_FREE char *draft = op_asprintf("draft-%" PRIx64, op_clock_ns(CLOCK_REALTIME));

	free(*path);
	*path = op_asprintf("%s/%016" PRIx64 "-" OPD_AGENT_NAME, folder,
			    op_hash64(agent.items, agent.count));
	/* Touching it keeps it from whatever clears /tmp by age. */
	if (utimensat(dir_fd, op_basename(*path), NULL, 0) == 0)
		return NULL;
	OP_TRY(opd_agent_write_copy(&agent, dir_fd, draft));
	if (renameat(dir_fd, draft, dir_fd, op_basename(*path)) < 0)
		return op_error_errno("cannot make %s", *path);
	return NULL;
}

/* HotSpot exits if it is to write a class archive and has any native agent. */
static const char *archiving_option_in(const char *text)
{
	static const char *const options[] = { "-Xshare:dump", "-XX:ArchiveClassesAtExit",
					       "-XX:+AutoCreateSharedArchive",
					       "-XX:+RecordDynamicDumpInfo" };

	for (size_t i = 0; text && i < OP_ARRAY_SIZE(options); i++)
		if (strstr(text, options[i]))
			return options[i];
	return NULL;
}

/* Launch scripts take options from variables of many names. */
static const char *archiving_option(const char *const *command)
{
	const char *found = NULL;

	for (; !found && *command; command++)
		found = archiving_option_in(*command);
	for (char **variable = environ; !found && *variable; variable++)
		found = archiving_option_in(*variable);
	return found;
}

static struct op_error *choose_agent(const char *const *command, char **ret)
{
	const char *option = archiving_option(command);

	if (option)
		return op_error_new(
			EINVAL,
			"a JVM with %s does not start with the agent; leave that out, or add --attach-jvm",
			option);
	OP_TRY(opd_agent_find(ret));
	return can_be_named(*ret) ? NULL : publish_copy(ret);
}

uint64_t op_java_prepare(const struct op_java_options *options)
{
	const char *given = getenv(VARIABLE);
	uint64_t tag = op_clock_ns(CLOCK_REALTIME);
	OP_AUTO_FREE char *path = NULL;
	OP_AUTO(op_error) *error = choose_agent(options->command, &path);

	if (error) {
		op_notify(options->notifier,
			  strcmp(op_basename(options->command[0]), "java") ? OP_DEBUG : OP_WARNING,
			  "Java methods will have no names: %s", error->message);
		return 0;
	}

	/* The user's own options come last, and so prevail. */
	OP_AUTO_FREE char *value =
		op_asprintf("-agentpath:%s=tag=%" PRIx64 "%s%s%s", path, tag,
			    options->wants_stacks ? " -XX:+PreserveFramePointer" : "",
			    given ? " " : "", given ? given : "");

	setenv(VARIABLE, value, 1);
	return tag;
}

void op_java_clean_up(uint64_t tag)
{
	const char *chosen = getenv("JITDUMPDIR");

	if (!tag)
		return;
	opa_sweep(OPA_TMP, tag);
	if (chosen)
		opa_sweep(chosen, tag);
}
