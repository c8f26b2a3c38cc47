#include "libop/cli/cli.h"

#include <errno.h>
#include <inttypes.h>

#include "config.h"
#include "libop/base/text.h"

struct option_vec OP_VEC_BODY(const struct poptOption *);

void op_cli_free_context(poptContext *context)
{
	if (*context)
		poptFreeContext(*context);
}

static void print_message(const char *kind, const char *message)
{
	OP_AUTO_FREE char *text = op_printable(message);

	fprintf(stderr, "%s%s: %s\n", program_invocation_short_name, kind, text);
}

int op_cli_finish(struct op_error *error)
{
	if (!error)
		return EXIT_SUCCESS;
	print_message(" error", error->message);
	op_error_destroy(error);
	return EXIT_FAILURE;
}

static void print_notice(void *least, enum op_level level, const char *message)
{
	if (level >= *(const enum op_level *)least)
		print_message(level == OP_WARNING ? " warning" : "", message);
}

struct op_notifier op_cli_notifier(enum op_level least)
{
	static const enum op_level levels[] = { OP_DEBUG, OP_INFO, OP_WARNING };

	return (struct op_notifier){ print_notice, (void *)&levels[least] };
}

void op_cli_print_version(void)
{
	printf("%s: %s %s\n", program_invocation_short_name, PACKAGE_NAME, PACKAGE_VERSION);
}

static void flatten(const struct poptOption *option, struct option_vec *ret)
{
	for (; option->longName || option->shortName || option->arg; option++) {
		if ((option->argInfo & POPT_ARG_MASK) == POPT_ARG_INCLUDE_TABLE)
			flatten(option->arg, ret);
		else if (option->longName || option->shortName)
			op_vec_push(ret, option);
	}
}

struct op_error *op_cli_option_error(poptContext context, const struct poptOption *options,
				     int result)
{
	const char *word = poptBadOption(context, POPT_BADOPTION_NOALIAS);
	const char *command = program_invocation_short_name;

	if (result != POPT_ERROR_BADOPT)
		return op_error_new(EINVAL, "%s: %s; see %s --help", word, poptStrerror(result),
				    command);

	OP_AUTO_FREE struct option_vec all = { 0 };
	const char *bare = word + strspn(word, "-"), *nearest = NULL;
	OP_AUTO_FREE char *name = op_strndup(bare, strcspn(bare, "="));
	unsigned least = strlen(name) > 3 ? 3 : 0;

	flatten(options, &all);
	op_for_each (option, &all) {
		const char *known = (*option)->longName;
		unsigned distance = known ? op_edit_distance(name, known) : least;

		if (distance < least) {
			least = distance;
			nearest = known;
		}
	}
	if (nearest)
		return op_error_new(EINVAL, "unknown option %s; did you mean --%s? See %s --help",
				    word, nearest, command);
	return op_error_new(EINVAL, "unknown option %s; see %s --help", word, command);
}

static bool needs_value(const struct poptOption *option)
{
	unsigned type = option->argInfo & POPT_ARG_MASK;

	return type != POPT_ARG_NONE && type != POPT_ARG_VAL &&
	       !(option->argInfo & POPT_ARGFLAG_OPTIONAL);
}

static const struct poptOption *find_long(const struct option_vec *all, const char *name,
					  size_t length)
{
	const struct poptOption *found = NULL;
	size_t matches = 0;

	op_for_each (option, all) {
		const char *known = (*option)->longName;

		if (!known || strncmp(known, name, length) != 0)
			continue;
		if (!known[length])
			return *option;
		found = *option;
		matches++;
	}
	return matches == 1 ? found : NULL;
}

/* Whether a cluster such as -gd leaves its value to the next word. */
static bool cluster_needs_value(const struct option_vec *all, const char *letters)
{
	for (; *letters; letters++)
		op_for_each (option, all)
			if ((*option)->shortName == *letters && needs_value(*option))
				return !letters[1];
	return false;
}

static bool has_letter(const struct option_vec *all, char letter)
{
	op_for_each (option, all)
		if ((*option)->shortName == letter)
			return true;
	return false;
}

/* Appends the word, spelt out, and returns whether the next word is its value. */
static bool expand_option(const struct option_vec *all, const char *word, struct op_buf *ret)
{
	bool is_long = word[1] == '-';
	size_t length = is_long ? strcspn(word + 2, "=") : 0;
	const struct poptOption *option = length ? find_long(all, word + 2, length) : NULL;

	if (!strcmp(word, "-h") && !has_letter(all, 'h'))
		word = "--help";
	if (!option) {
		op_buf_string(ret, word);
		return !is_long && cluster_needs_value(all, word + 1);
	}
	op_buf_printf(ret, "--%s", option->longName);
	op_buf_string(ret, word + 2 + length);
	return !word[2 + length] && needs_value(option);
}

const char **op_cli_expand_prefixes(int argc, char **argv, const struct poptOption *options,
				    bool stop_at_word)
{
	OP_AUTO_FREE struct option_vec all = { 0 };
	struct op_buf buf = { 0 };
	size_t pointers_size = ((size_t)argc + 1) * sizeof(char *);
	bool stopped = false, is_value = true; /* the command's own name is no option */

	flatten(options, &all);
	op_buf_extend(&buf, pointers_size);
	for (int i = 0; i < argc; i++) {
		bool is_option = argv[i][0] == '-' && argv[i][1];

		if (!is_value && (is_option ? !strcmp(argv[i], "--") : stop_at_word))
			stopped = true;
		if (stopped || is_value || !is_option) {
			op_buf_string(&buf, argv[i]);
			is_value = false;
		} else {
			is_value = expand_option(&all, argv[i], &buf);
		}
	}

	const char **words = (const char **)buf.items;
	const char *word = (const char *)buf.items + pointers_size;

	for (int i = 0; i < argc; i++, word += strlen(word) + 1)
		words[i] = word;
	words[argc] = NULL;
	return words;
}

struct op_error *op_cli_parse_number(const char *option, const char *text, uint64_t min,
				     uint64_t max, uint64_t *ret)
{
	if (!op_parse_u64(text, ret) || *ret < min || *ret > max)
		return op_error_new(EINVAL,
				    "%s takes a whole number from %" PRIu64 " to %" PRIu64
				    ", not \"%s\"",
				    option, min, max, text);
	return NULL;
}
