/* The text of a probe, and of a filter, which is then run on numbers and on strings. */
#include "libprobe/find/filter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void run_filter(const struct pr_filter *filter, size_t seed)
{
	struct pr_value values[PR_MAX_VALUES];
	struct pr_type types[PR_MAX_VALUES];

	for (size_t i = 0; i < pr_filter_operands(filter)->count; i++) {
		types[i] = (struct pr_type){ (enum pr_format)((seed + i) % PR_STRING), 8 };
		if (pr_filter_wants_string(filter, i))
			types[i].format = PR_STRING;
		values[i] = pr_value_of(types[i], seed);
		values[i].known = (seed + i) % 7;
		if (pr_type_is_string(types[i]))
			values[i].text = "text";
	}
	op_error_destroy(pr_filter_check(filter, types));
	pr_filter_passes(filter, values);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	OP_AUTO_FREE char *text = op_strndup((const char *)data, size);
	OP_AUTO(pr_filter) *filter = NULL;
	OP_AUTO(pr_spec) *spec = NULL;

	op_error_destroy(pr_spec_create(text, &spec));
	if (spec)
		pr_function_matches(spec->name, text);
	op_error_destroy(pr_filter_create(text, &filter));
	if (filter)
		run_filter(filter, size);
	return 0;
}
