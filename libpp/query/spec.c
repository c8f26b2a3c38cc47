#include "libpp/query/spec.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/stat.h>

#include "libop/base/text.h"
#include "libpp/query/moment.h"
#include "libpp/query/pattern.h"

#define MAX_WORDS 4096
#define CGROUP_MOUNT "/sys/fs/cgroup/"

struct words {
	const char *const *items;
	size_t count;
};

const char *pp_tag_name(enum pp_tag tag)
{
	static const char *const names[] = {
#define X(constant, name) name,
		PP_TAGS(X)
#undef X
	};

	return names[tag];
}

void pp_query_deinit(struct pp_query *query)
{
	for (size_t tag = 0; tag < PP_TAG_LIMIT; tag++) {
		op_string_vec_deinit(&query->spec.values[tag]);
		op_string_vec_deinit(&query->old.values[tag]);
	}
}

static struct op_error *split_tag(const char *word, enum pp_tag *ret_tag, const char **ret_value)
{
	size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_");
	OP_AUTO_FREE char *name = op_strndup(word, length);
	const char *nearest = NULL;
	unsigned least = 3;

	*ret_tag = PP_TAG_PATH;
	*ret_value = word;
	if (!length || word[length] != ':')
		return NULL;
	for (enum pp_tag tag = PP_TAG_PATH + 1; tag < PP_TAG_LIMIT; tag++) {
		unsigned distance = op_edit_distance(name, pp_tag_name(tag));

		if (!strcasecmp(name, pp_tag_name(tag))) {
			*ret_tag = tag;
			*ret_value = word + length + 1;
			return NULL;
		}
		if (distance < least) {
			least = distance;
			nearest = pp_tag_name(tag);
		}
	}
	if (access(word, F_OK) == 0)
		return NULL;
	if (!strcasecmp(name, "pid"))
		nearest = "tgid";
	if (nearest)
		return op_error_new(EINVAL, "unknown tag \"%s:\" in %s; did you mean %s:?", name,
				    word, nearest);
	return op_error_new(EINVAL, "unknown tag \"%s:\" in %s; opreport(1) lists the tags", name,
			    word);
}

void pp_resolve_file(const char *name, struct op_string_vec *values)
{
	struct stat status;
	bool exists = stat(name, &status) == 0 && S_ISREG(status.st_mode);
	char *real = exists ? realpath(name, NULL) : NULL;
	const char *slash = strrchr(name, '/');

	if (!real && slash && slash != name) {
		OP_AUTO_FREE char *folder = op_strndup(name, (size_t)(slash - name));
		OP_AUTO_FREE char *real_folder = realpath(folder, NULL);

		if (real_folder)
			real = op_asprintf("%s%s", real_folder[1] ? real_folder : "", slash);
	}
	if (real)
		op_vec_push(values, real);
	/*
	 * A recording of another machine has the path as it was there, whatever links there are
	 * here.
	 */
	if (!real || (*name == '/' && strcmp(real, name) != 0))
		op_vec_push(values, op_strdup(name));
}

static struct op_error *add_value(struct pp_spec *spec, enum pp_tag tag, const char *value)
{
	struct op_string_vec *values = &spec->values[tag];
	uint64_t number;

	switch (tag) {
	case PP_TAG_PATH:
	case PP_TAG_IMAGE ... PP_TAG_LIB_IMAGE_EXCLUDE:
		pp_resolve_file(value, values);
		return NULL;
	case PP_TAG_COUNT ... PP_TAG_TID:
		if (!strcasecmp(value, "all"))
			value = "*";
		if (!strcmp(value, "*"))
			break;
		if (!op_parse_u64(value, &number))
			return op_error_new(EINVAL, "%s: takes numbers, not \"%s\"",
					    pp_tag_name(tag), value);
		op_vec_push(values, op_asprintf("%" PRIu64, number));
		return NULL;
	case PP_TAG_SESSION:
	case PP_TAG_SESSION_EXCLUDE:
		if (strchr(value, '/') || !strcmp(value, ".") || !strcmp(value, ".."))
			return op_error_new(
				EINVAL,
				"%s: takes names, not the path \"%s\"; for a folder use --session-dir or archive:",
				pp_tag_name(tag), value);
		break;
	case PP_TAG_CGROUP:
		if (op_starts_with(value, CGROUP_MOUNT))
			value += strlen(CGROUP_MOUNT) - 1;
		break;
	case PP_TAG_LABEL:
		if (*value == '=' || !strchr(value, '='))
			return op_error_new(EINVAL, "label: takes KEY=VALUE, not \"%s\"", value);
		break;
	default:
		break;
	}
	op_vec_push(values, op_strdup(value));
	return NULL;
}

static bool takes_one_value(enum pp_tag tag)
{
	return tag == PP_TAG_ARCHIVE || tag == PP_TAG_SINCE || tag == PP_TAG_UNTIL;
}

static struct op_error *add_word(struct pp_spec *spec, enum pp_tag tag, const char *text)
{
	OP_AUTO_STRINGS values = { 0 };

	if (takes_one_value(tag) && pp_spec_has(spec, tag))
		return op_error_new(EINVAL, "%s: is given twice; keep one", pp_tag_name(tag));
	if (*text && (takes_one_value(tag) || (strchr(text, '/') && access(text, F_OK) == 0)))
		op_vec_push(&values, op_strdup(text));
	else
		pp_split_list(text, &values);
	if (!values.count && tag == PP_TAG_PATH)
		return op_error_new(EINVAL, "the specification has an empty word; leave it out");
	if (!values.count)
		return op_error_new(EINVAL, "%s: needs a value, with no space after the colon",
				    pp_tag_name(tag));
	op_for_each (value, &values)
		OP_TRY(add_value(spec, tag, *value));
	return NULL;
}

/* Where to read and when, if a side has said so itself, is not taken from the common words. */
static struct op_error *add_words(struct pp_spec *spec, struct words words)
{
	bool settled[PP_TAG_LIMIT];

	for (enum pp_tag tag = 0; tag < PP_TAG_LIMIT; tag++)
		settled[tag] =
			(takes_one_value(tag) || tag == PP_TAG_SESSION) && pp_spec_has(spec, tag);
	for (size_t i = 0; i < words.count; i++) {
		const char *word = words.items[i], *value;
		enum pp_tag tag;

		if ((*word == '{' || op_ends_with(word, "}")) && access(word, F_OK) != 0)
			return op_error_new(
				EINVAL,
				"misplaced brace in \"%s\"; write COMMON { OLD } { NEW }, with spaces around the braces",
				word);
		OP_TRY(split_tag(word, &tag, &value));
		for (size_t earlier = 0; tag != PP_TAG_PATH && earlier < i; earlier++)
			if (!strcmp(words.items[earlier], word))
				return op_error_new(EINVAL, "%s is given twice; keep one", word);
		if (!settled[tag])
			OP_TRY(add_word(spec, tag, value));
	}
	return NULL;
}

static struct op_error *parse_spec(struct words own, struct words common, uint64_t now_wall_ns,
				   struct pp_spec *spec)
{
	const struct op_string_vec *since = &spec->values[PP_TAG_SINCE];
	const struct op_string_vec *until = &spec->values[PP_TAG_UNTIL];

	OP_TRY(add_words(spec, own));
	OP_TRY(add_words(spec, common));
	return pp_span_parse(since->count ? since->items[0] : NULL,
			     until->count ? until->items[0] : NULL, now_wall_ns, &spec->span);
}

static bool opens_side(const char *word)
{
	return !strcmp(word, "{") || !strcmp(word, "{}");
}

/* Cuts "{ WORDS }" or "{}" from the front of `rest`. */
static bool take_side(struct words *rest, struct words *ret)
{
	size_t last = 0;

	if (!rest->count || !opens_side(rest->items[0]))
		return false;
	if (!strcmp(rest->items[0], "{"))
		while (last < rest->count && strcmp(rest->items[last], "}") != 0)
			last++;
	if (last == rest->count)
		return false;
	*ret = (struct words){ rest->items + 1, last ? last - 1 : 0 };
	rest->items += last + 1;
	rest->count -= last + 1;
	return true;
}

struct op_error *pp_query_parse(const char *const *words, uint64_t now_wall_ns,
				struct pp_query *ret)
{
	struct words common = { words, 0 }, none = { 0 }, old, new;
	size_t count = 0;

	while (words && words[count])
		count++;
	if (count > MAX_WORDS)
		return op_error_new(E2BIG, "a specification has at most %d words; use globs",
				    MAX_WORDS);
	while (common.count < count && !opens_side(words[common.count]))
		common.count++;
	if (common.count == count)
		return parse_spec(common, none, now_wall_ns, &ret->spec);

	struct words rest = { words + common.count, count - common.count };

	if (!take_side(&rest, &old) || !take_side(&rest, &new) || rest.count)
		return op_error_new(
			EINVAL,
			"a difference is written COMMON { OLD } { NEW }: two pairs of braces, each brace a word of its own, and nothing after them");
	if (!old.count && !new.count)
		return op_error_new(
			EINVAL,
			"both sides of the difference are empty; say what differs, as in { session:previous } { }");
	ret->differential = true;
	OP_TRY(parse_spec(old, common, now_wall_ns, &ret->old));
	return parse_spec(new, common, now_wall_ns, &ret->spec);
}
