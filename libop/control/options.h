/* The settings as command-line options, and the checks that a setting gets before it is used. */
#ifndef OP_CONTROL_OPTIONS_H
#define OP_CONTROL_OPTIONS_H

#include <popt.h>
#include <sys/types.h>

#include "libop/control/settings.h"
#include "libop/event/event.h"

/* poptGetNextOpt() returns this or more for the options of these tables. */
#define OP_FIRST_SETTING_OPTION 1000

/* Two tables to include in a command's own, and what was given through them. */
struct op_setting_options {
	struct poptOption current[OP_SETTING_COUNT + 2];
	struct poptOption ignored[OP_IGNORED_SETTING_COUNT + 1];
	struct op_string_vec help_texts;
	struct op_settings settings;
	uint32_t given;
	bool has_ignored;
};

void op_setting_options_init(struct op_setting_options *options);
void op_setting_options_deinit(struct op_setting_options *options);

/* Takes what poptGetNextOpt() returned, with its value or NULL. Paths are made absolute. */
OP_MUST_CHECK struct op_error *op_setting_options_take(struct op_setting_options *options,
						       int result, const char *value);
/* The same by the name of an option. */
OP_MUST_CHECK struct op_error *op_setting_options_set(struct op_setting_options *options,
						      const char *option, const char *value);

/* Checks the value of --verbose, which may be NULL. */
OP_MUST_CHECK struct op_error *op_verbose_topics_check(const char *list);

/* The events that the settings come to on this machine. */
OP_MUST_CHECK struct op_error *op_settings_events(const struct op_settings *settings,
						  struct op_notifier notifier,
						  struct op_event_list **ret);
/* The group, by name or number. The settings have one. */
OP_MUST_CHECK struct op_error *op_settings_group(const struct op_settings *settings, gid_t *ret);

/* `path` from the root, without "." or repeated slashes. It need not exist. The caller frees it. */
char *op_absolute_path(const char *path);
/* Whether both lead to the same file, or would if it existed. */
bool op_same_path(const char *a, const char *b);

#endif
