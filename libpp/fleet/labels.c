#include "libpp/fleet/labels.h"

#include <errno.h>

#include "libop/base/text.h"

/* Within Pyroscope's limits, with room for the labels that it and we add. */
#define MAX_LABELS 20
#define MAX_LABEL_SIZE 1024
#define KEY_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

struct op_error *pp_labels_add(struct op_string_vec *labels, const char *text)
{
	size_t length = strspn(text, KEY_BYTES), place = 0;
	OP_AUTO_FREE char *key = op_strndup(text, length);

	if (strlen(text) > MAX_LABEL_SIZE || labels->count == MAX_LABELS)
		return op_error_new(E2BIG, "--label takes at most %d labels of %d bytes each",
				    MAX_LABELS, MAX_LABEL_SIZE);
	if (!length || text[length] != '=' || !text[length + 1] || (*key >= '0' && *key <= '9') ||
	    op_starts_with(key, "__"))
		return op_error_new(
			EINVAL,
			"--label takes KEY=VALUE, with a key of letters, digits and _ that begins with neither a digit nor __, not \"%s\"",
			text);
	if (pp_labels_value(labels, key))
		return op_error_new(EINVAL, "--label gives %s twice; keep one", key);
	while (place < labels->count && strcmp(labels->items[place], text) < 0)
		place++;
	op_vec_splice(labels, place, 0, 1);
	labels->items[place] = op_strdup(text);
	return NULL;
}

static const char *value_under(const char *label, const char *key)
{
	return op_starts_with(label, key) && label[strlen(key)] == '=' ? label + strlen(key) + 1 :
									 NULL;
}

const char *pp_labels_value(const struct op_string_vec *labels, const char *key)
{
	op_for_each (label, labels)
		if (value_under(*label, key))
			return value_under(*label, key);
	return NULL;
}

static bool value_matches(const char *pattern, const char *value)
{
	return pattern && value && op_glob_matches(pattern, value);
}

bool pp_labels_match(const struct op_string_vec *labels, const struct op_string_vec *wanted)
{
	op_for_each (term, wanted) {
		OP_AUTO_FREE char *key = op_strndup(*term, strcspn(*term, "="));
		const char *value = pp_labels_value(labels, key);
		bool is_met = false;

		op_for_each (choice, wanted)
			is_met |= value_matches(value_under(*choice, key), value);
		if (!is_met)
			return false;
	}
	return true;
}
