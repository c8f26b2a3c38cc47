#include "opcontrol/opcontrol/check.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>

#include "daemon/source/perf/target.h"
#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/cli/cli.h"
#include "libop/control/options.h"

static bool has(uint32_t given, const char *option)
{
	return given & op_setting_bit(op_setting_find(option));
}

/* Spells NAME:COUNT out to OProfile's five fields, where that changes nothing. */
static void complete_events(struct op_settings *settings, const struct op_event_list *list)
{
	for (size_t i = 0; i < settings->events.count && i < list->events.count; i++) {
		const struct op_event_info *info = &list->events.items[i].info;
		char **spec = &settings->events.items[i];
		const char *colon = strchr(*spec, ':');
		uint64_t count;

		if (colon && op_parse_u64(colon + 1, &count) && !info->unit_mask &&
		    (info->flags & OP_EVENT_KERNEL) && (info->flags & OP_EVENT_USER)) {
			char *whole = op_asprintf("%s:0:1:1", *spec);

			free(*spec);
			*spec = whole;
		}
	}
}

static void warn_of_idle_frequency(const struct op_settings *settings)
{
	op_for_each (spec, &settings->events) {
		const char *colon = strchr(*spec, ':');

		if (!colon || !strtoull(colon + 1, NULL, 0))
			return;
	}
	if (settings->events.count)
		op_notify(
			op_cli_notifier(OP_INFO), OP_WARNING,
			"--frequency has no effect while every event has a count, as %s has; --event=default clears them",
			settings->events.items[0]);
}

static struct op_error *check_events(struct op_settings *settings, struct op_notifier notifier)
{
	OP_AUTO(op_event_list) *list = NULL;

	OP_TRY(op_settings_events(settings, notifier, &list));
	if (list->events.count == settings->events.count)
		complete_events(settings, list);
	return NULL;
}

/* The folder is made when it is first used, so it is enough that it could be. */
static struct op_error *check_session_dir(const char *session_dir)
{
	OP_AUTO_FREE char *copy = op_strdup(session_dir);
	char *nearest = copy;
	struct stat status = { 0 };

	while (stat(nearest, &status) && errno == ENOENT && strlen(nearest) > 1)
		nearest = dirname(nearest);
	if (!access(nearest, F_OK) && !S_ISDIR(status.st_mode))
		errno = ENOTDIR;
	else if (!access(nearest, W_OK | X_OK))
		return NULL;
	return op_error_advise(op_error_errno("cannot write the session folder %s", session_dir),
			       "choose another with --session-dir");
}

static struct op_error *check_vmlinux(const char *path)
{
	OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, path);
	char magic[4] = "";

	if (fd < 0 && errno != EINVAL)
		return op_error_advise(op_error_errno("cannot read the vmlinux file %s", path),
				       "none is needed, so --no-vmlinux will do");
	if (fd < 0 || !op_read_at(fd, magic, sizeof(magic), 0) || memcmp(magic, "\177ELF", 4) != 0)
		return op_error_new(
			EINVAL,
			"%s is not an ELF vmlinux (a vmlinuz is compressed); none is needed, so --no-vmlinux will do",
			path);
	return NULL;
}

/* A path that is missing here may exist in a container, or later. */
static void warn_of_images(const char *list)
{
	OP_AUTO_STRINGS images = { 0 };

	op_split(list, ',', &images);
	op_for_each (image, &images)
		if (**image == '/' && !strpbrk(*image, "*?[") && access(*image, F_OK))
			op_notify(
				op_cli_notifier(OP_INFO), OP_WARNING,
				"--image names %s, which does not exist; --image=all records everything",
				*image);
}

struct op_error *check_settings(struct op_settings *settings, uint32_t given,
				struct op_notifier notifier)
{
	OP_AUTO_CLOSE int cgroup_fd = -1;
	gid_t group;

	if (has(given, "session-dir") && settings->session_dir)
		OP_TRY(check_session_dir(settings->session_dir));
	if (has(given, "vmlinux") && settings->vmlinux && strcmp(settings->vmlinux, "none") != 0)
		OP_TRY(check_vmlinux(settings->vmlinux));
	if (has(given, "cgroup") && settings->cgroup)
		OP_TRY(opd_cgroup_open(settings->cgroup, &cgroup_fd));
	if (has(given, "group") && settings->group)
		OP_TRY(op_settings_group(settings, &group));
	if ((has(given, "event") && settings->events.count) ||
	    (has(given, "frequency") && settings->frequency_hz))
		OP_TRY(check_events(settings, notifier));
	if (has(given, "frequency") && settings->frequency_hz)
		warn_of_idle_frequency(settings);
	if (has(given, "image") && settings->image_filter)
		warn_of_images(settings->image_filter);
	return NULL;
}
