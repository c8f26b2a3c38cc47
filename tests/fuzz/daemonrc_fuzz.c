/* The settings file. Whatever was read from one must still be read once it has been rewritten. */
#include "libop/control/daemonrc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_rewrite(const char *old_text, const struct op_settings *settings)
{
	OP_AUTO_FREE char *text = op_daemonrc_format(old_text, settings);
	OP_AUTO_SETTINGS again = { 0 };
	OP_AUTO(op_error) *error =
		op_daemonrc_parse(&(struct op_daemonrc_options){ .path = "" }, text, &again);

	if (error || op_settings_compare(settings, &again))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	OP_AUTO_FREE char *text = op_strndup((const char *)data, size);
	OP_AUTO_SETTINGS settings = { 0 };
	OP_AUTO(op_error) *error =
		op_daemonrc_parse(&(struct op_daemonrc_options){ .path = "" }, text, &settings);

	if (!error) {
		check_rewrite("", &settings);
		check_rewrite(text, &settings);
		check_rewrite(text, &(struct op_settings){ 0 });
	}
	return 0;
}
