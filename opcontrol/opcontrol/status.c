#include "opcontrol/opcontrol/status.h"

#include "libop/base/text.h"

static void print_line(const char *label, const char *value)
{
	OP_AUTO_FREE char *text = op_printable(value);

	printf("%s: %s\n", label, text);
}

static void print_events(const char *kind, const struct op_string_vec *events)
{
	for (size_t i = 0; i < events->count; i++) {
		OP_AUTO_FREE char *label = op_asprintf("%s %zu", kind, i);

		print_line(label, events->items[i]);
	}
}

static void print_changes(const struct state *state)
{
	uint32_t changed = op_settings_compare(&state->daemon.settings, &state->settings);
	OP_AUTO_BUF list = { 0 };

	/* Otherwise the file is that of a daemon in another folder. */
	if (state->pending_path && !state->has_pending)
		return;
	op_for_each_setting (setting) {
		OP_AUTO_FREE char *value = op_setting_format(setting, &state->settings);

		if (changed & op_setting_bit(setting))
			op_buf_printf(&list, "%s--%s=%s", list.count ? " " : "", setting->option,
				      *value ? value : "default");
	}
	if (changed)
		print_line("Changes for the next daemon", op_buf_text(&list));
}

void status_print(const struct state *state)
{
	const struct daemon *daemon = &state->daemon;
	const struct op_settings *settings = daemon->alive ? &daemon->settings : &state->settings;
	OP_AUTO_STRINGS counted = { 0 };

	if (daemon->alive) {
		printf("Daemon %s: pid %d\n", daemon->status.reply.sampling ? "running" : "paused",
		       daemon->status.daemon.pid);
		op_split(daemon->status.reply.events, '\n', &counted);
	} else {
		puts("Daemon not running");
	}
	op_for_each_setting (setting) {
		OP_AUTO_FREE char *value = op_setting_format(setting, settings);
		bool is_default = op_setting_is_default(setting, settings);
		/* To OProfile, all images are no filter. */
		bool is_none = !*value || (is_default && setting == op_setting_find("image"));

		if (setting->kind == OP_SETTING_EVENTS)
			print_events(setting->label,
				     settings->events.count ? &settings->events : &counted);
		else
			print_line(setting->label, is_none ? "none" : value);
	}
	print_line("Settings file", state->path);
	print_events("Counting", &counted);
	if (daemon->alive)
		print_changes(state);
}
