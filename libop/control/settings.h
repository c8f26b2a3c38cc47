/*
 * The daemon's settings. One table describes them, and drives the settings file, opcontrol's
 * options, oprofiled's and --status. Zero and NULL are the defaults, to which the value "default"
 * returns any setting. Formatting a setting and parsing the result gives the same setting.
 */
#ifndef OP_CONTROL_SETTINGS_H
#define OP_CONTROL_SETTINGS_H

#include <stdbool.h>

#include "libop/base/error.h"
#include "libop/base/vec.h"

#define OP_SETTING_USUAL_DEPTH 512
#define OP_SETTING_MAX_DEPTH 4096
#define OP_SETTING_MAX_STACK_SIZE 65528
#define OP_SETTING_MAX_LENGTH 4096

enum op_separate {
	OP_SEPARATE_LIB = 1,
	OP_SEPARATE_KERNEL = 2, /* never without OP_SEPARATE_LIB */
	OP_SEPARATE_THREAD = 4,
	OP_SEPARATE_CPU = 8,
};

struct op_settings {
	char *session_dir;
	struct op_string_vec events;
	uint64_t separate; /* enum op_separate */
	char *vmlinux; /* "none" after --no-vmlinux */
	char *image_filter; /* separated by commas */
	uint64_t callgraph;
	uint64_t frequency_hz;
	uint64_t wall;
	char *cgroup;
	uint64_t flush_interval_ns;
	uint64_t unwind_fp;
	uint64_t stack_size;
	uint64_t ring_size;
	uint64_t keep; /* enum op_keep_mode */
	uint64_t keep_quota;
	uint64_t keep_code;
	uint64_t max_age_ns;
	uint64_t max_size;
	char *group;
};

void op_settings_deinit(struct op_settings *settings);
#define OP_AUTO_SETTINGS OP_CLEANUP(op_settings_deinit) struct op_settings

enum op_setting_kind {
	OP_SETTING_NUMBER,
	OP_SETTING_SIZE,
	OP_SETTING_DURATION,
	OP_SETTING_SWITCH, /* its option may stand without a value */
	OP_SETTING_CHOICE,
	OP_SETTING_SEPARATE,
	OP_SETTING_TEXT,
	OP_SETTING_EVENTS, /* each value adds to the list */
};

struct op_setting {
	const char *option;
	const char *key; /* in the settings file */
	const char *label; /* in --status */
	const char *value_name;
	const char *help;
	const char *default_text; /* what the default comes to; parses to the same behaviour */
	const char *const *choices; /* ends in NULL */
	size_t offset; /* in struct op_settings */
	uint64_t min, max;
	enum op_setting_kind kind;
	char letter;
	bool always_stored; /* OProfile's settings file has it even at its default */
};

#define OP_SETTING_COUNT 19
extern const struct op_setting op_setting_table[OP_SETTING_COUNT];

/* OProfile's settings that mean nothing here. As options and as keys they are passed over. */
struct op_ignored_setting {
	const char *option, *key;
	char letter;
	bool is_retired; /* it was a switch of ours, so it needs no value, and --help omits it */
};

#define OP_IGNORED_SETTING_COUNT 10
extern const struct op_ignored_setting op_ignored_settings[OP_IGNORED_SETTING_COUNT];

/* Declares `setting`, a pointer to each row of the table in turn. */
#define op_for_each_setting(setting)                              \
	for (const struct op_setting *setting = op_setting_table; \
	     (setting) < op_setting_table + OP_SETTING_COUNT; (setting)++)

#define OP_ALL_SETTINGS UINT32_MAX

/* A set of settings is a mask of these bits. */
static inline uint32_t op_setting_bit(const struct op_setting *setting)
{
	return UINT32_C(1) << (setting - op_setting_table);
}

/* The row of an option, without its dashes, or NULL. */
const struct op_setting *op_setting_find(const char *option);

/* On failure nothing changes, and the message begins with `name`, the option or key as typed. */
OP_MUST_CHECK struct op_error *op_setting_parse(const struct op_setting *setting, const char *name,
						const char *text, struct op_settings *settings);
/* The caller frees it. */
char *op_setting_format(const struct op_setting *setting, const struct op_settings *settings);
bool op_setting_is_default(const struct op_setting *setting, const struct op_settings *settings);
/* Reads yes or no, in any of the ways that people write them. */
bool op_setting_parse_switch(const char *text, bool *ret);

/* Copies the settings in `mask`. */
void op_settings_copy(struct op_settings *into, const struct op_settings *from, uint32_t mask);
/* The mask of the settings that differ. */
uint32_t op_settings_compare(const struct op_settings *a, const struct op_settings *b);

const char *op_settings_session_dir(const struct op_settings *settings);
/* That of --callgraph; but a wait says nothing without its stack, so recording waits gives one. */
uint32_t op_settings_stack_depth(const struct op_settings *settings);

#endif
