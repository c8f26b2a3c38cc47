#include "libop/control/options.h"

#include <errno.h>
#include <grp.h>
#include <strings.h>
#include <sys/stat.h>

#include "libop/base/file.h"
#include "libop/base/text.h"

#define NO_VMLINUX_OPTION (OP_FIRST_SETTING_OPTION + OP_SETTING_COUNT)
#define IGNORED_OPTION (NO_VMLINUX_OPTION + 1)

static struct poptOption option_of(const struct op_setting *setting, struct op_string_vec *texts)
{
	bool says_default = *setting->default_text && strcmp(setting->default_text, "default") != 0;

	op_vec_push(texts, says_default ? op_asprintf("%s (default: %s)", setting->help,
						      setting->default_text) :
					  op_strdup(setting->help));
	return (struct poptOption){
		.longName = setting->option,
		.shortName = setting->letter,
		.argInfo = POPT_ARG_STRING |
			   (setting->kind == OP_SETTING_SWITCH ? POPT_ARGFLAG_OPTIONAL : 0),
		.val = OP_FIRST_SETTING_OPTION + (int)(setting - op_setting_table),
		.descrip = texts->items[texts->count - 1],
		.argDescrip = setting->value_name,
	};
}

void op_setting_options_init(struct op_setting_options *options)
{
	struct poptOption *current = options->current;

	*options = (struct op_setting_options){ 0 };
	op_for_each_setting (setting) {
		*current++ = option_of(setting, &options->help_texts);
		if (setting == op_setting_find("vmlinux"))
			*current++ = (struct poptOption){
				"no-vmlinux", .val = NO_VMLINUX_OPTION,
				.descrip = "there is no such image; kallsyms names the kernel"
			};
	}
	for (size_t i = 0; i < OP_IGNORED_SETTING_COUNT; i++) {
		const struct op_ignored_setting *ignored = &op_ignored_settings[i];

		options->ignored[i] = (struct poptOption){
			ignored->option,
			ignored->letter,
			POPT_ARG_STRING | (ignored->is_retired ?
						   POPT_ARGFLAG_OPTIONAL | POPT_ARGFLAG_DOC_HIDDEN :
						   0),
			.val = IGNORED_OPTION,
			.descrip = "has no effect",
			.argDescrip = "VALUE",
		};
	}
}

void op_setting_options_deinit(struct op_setting_options *options)
{
	op_string_vec_deinit(&options->help_texts);
	op_settings_deinit(&options->settings);
}

char *op_absolute_path(const char *path)
{
	OP_AUTO_FREE char *here = *path == '/' ? NULL : getcwd(NULL, 0);
	const char *home = getenv("HOME");
	/* A shell leaves the tilde of --option=~/path alone. */
	OP_AUTO_FREE char *whole = op_starts_with(path, "~/") && home ?
					   op_asprintf("%s%s", home, path + 1) :
					   op_asprintf("%s/%s", here ? here : "", path);
	OP_AUTO_BUF clean = { 0 };
	char *rest = NULL;

	for (char *part = strtok_r(whole, "/", &rest); part; part = strtok_r(NULL, "/", &rest))
		if (strcmp(part, ".") != 0)
			op_buf_printf(&clean, "/%s", part);
	return clean.count ? op_buf_take_text(&clean) : op_strdup("/");
}

bool op_same_path(const char *a, const char *b)
{
	OP_AUTO_FREE char *whole_a = op_absolute_path(a);
	OP_AUTO_FREE char *whole_b = op_absolute_path(b);
	struct stat of_a, of_b;

	if (!stat(a, &of_a) && !stat(b, &of_b))
		return op_is_same_file(&of_a, &of_b);
	return !strcmp(whole_a, whole_b);
}

/* The kernel reports the path of a mapping with its links resolved. */
static char *resolve_images(const char *list)
{
	OP_AUTO_STRINGS images = { 0 };
	OP_AUTO_BUF resolved = { 0 };

	op_split(list, ',', &images);
	op_for_each (image, &images) {
		OP_AUTO_FREE char *path = op_absolute_path(*image);
		OP_AUTO_FREE char *real = realpath(path, NULL);
		bool is_path = strchr(*image, '/') && **image != '*';

		op_buf_printf(&resolved, "%s%s", resolved.count ? "," : "",
			      real    ? real :
			      is_path ? path :
					*image);
	}
	return op_buf_take_text(&resolved);
}

/* What a setting that names files comes to from any folder, or NULL if it needs no change. */
static char *anchor(const char *option, const struct op_settings *settings)
{
	if (!strcmp(option, "session-dir") && settings->session_dir)
		return op_absolute_path(settings->session_dir);
	if (!strcmp(option, "vmlinux") && settings->vmlinux)
		return strcasecmp(settings->vmlinux, "none") != 0 ?
			       op_absolute_path(settings->vmlinux) :
			       op_strdup("none");
	if (!strcmp(option, "image") && settings->image_filter)
		return resolve_images(settings->image_filter);
	return NULL;
}

struct op_error *op_setting_options_set(struct op_setting_options *options, const char *option,
					const char *value)
{
	const struct op_setting *setting = op_setting_find(option);
	OP_AUTO_FREE char *name = op_asprintf("--%s", option);

	/* An unset shell variable must not send --reset to the default folder. */
	if (value && !*value && !strcmp(option, "session-dir"))
		return op_error_new(EINVAL, "%s is empty; name a folder, or say %s=default", name,
				    name);
	OP_TRY(op_setting_parse(setting, name, value ? value : "yes", &options->settings));
	options->given |= op_setting_bit(setting);

	OP_AUTO_FREE char *anchored = anchor(option, &options->settings);

	return anchored ? op_setting_parse(setting, name, anchored, &options->settings) : NULL;
}

struct op_error *op_setting_options_take(struct op_setting_options *options, int result,
					 const char *value)
{
	if (result == IGNORED_OPTION) {
		options->has_ignored = true;
		return NULL;
	}
	if (result == NO_VMLINUX_OPTION)
		return op_setting_options_set(options, "vmlinux", "none");
	return op_setting_options_set(
		options, op_setting_table[result - OP_FIRST_SETTING_OPTION].option, value);
}

struct op_error *op_verbose_topics_check(const char *list)
{
	static const char *const topics[] = { "all",	"sfile", "arcs", "samples",
					      "module", "misc",	 "ext" };
	OP_AUTO_STRINGS words = { 0 };

	op_split(list ? list : "", ',', &words);
	op_for_each (word, &words) {
		size_t i = 0;

		while (i < OP_ARRAY_SIZE(topics) && strcasecmp(*word, topics[i]) != 0)
			i++;
		if (i == OP_ARRAY_SIZE(topics))
			return op_error_new(
				EINVAL,
				"--verbose takes a list of all, sfile, arcs, samples, module, misc and ext, not \"%s\"",
				*word);
	}
	return NULL;
}

struct op_error *op_settings_events(const struct op_settings *settings, struct op_notifier notifier,
				    struct op_event_list **ret)
{
	struct op_event_options options = {
		.specs = (const char *const *)settings->events.items,
		.spec_count = settings->events.count,
		.frequency_hz = (uint32_t)settings->frequency_hz,
		.whole_cpus = true,
		.wall = settings->wall,
		.notifier = notifier,
	};

	return op_event_list_create(&options, ret);
}

struct op_error *op_settings_group(const struct op_settings *settings, gid_t *ret)
{
	const struct group *group = getgrnam(settings->group);
	uint64_t number = 0;

	if (!group && (!op_parse_u64(settings->group, &number) || number >= UINT32_MAX))
		return op_error_new(
			ENOENT,
			"there is no group \"%s\"; make it with groupadd, or say --group=none",
			settings->group);
	*ret = group ? group->gr_gid : (gid_t)number;
	return NULL;
}
