#include "daemon/source/import/oprofile_path.h"

#include "libop/base/text.h"
#include "libop/store/pack.h"

/* Ends `text` where the mark begins, and returns what follows it; NULL if it is not there. */
static char *cut_at(char *text, const char *mark)
{
	char *found = strstr(text, mark);

	if (!found)
		return NULL;
	*found = '\0';
	return found + strlen(mark);
}

static char *cut_last(char *text, char separator)
{
	char *found = strrchr(text, separator);

	if (!found)
		return NULL;
	*found = '\0';
	return found + 1;
}

static bool cut_number(char *text, uint64_t *ret)
{
	const char *field = cut_last(text, '.');

	return field && op_parse_u64(field, ret);
}

static bool parse_id(const char *field, int32_t *ret)
{
	uint64_t value;

	*ret = OP_NOT_SEPARATED;
	if (!field || !strcmp(field, "all") || !strcmp(field, "-1"))
		return field != NULL;
	if (!op_parse_u64(field, &value) || value > UINT32_MAX)
		return false;
	*ret = value > INT32_MAX ? OP_NOT_SEPARATED : (int32_t)value;
	return true;
}

static bool parse_region(char *text, struct opd_oprofile_place *ret)
{
	char *range = cut_last(text, '/');

	if (!range || !op_ends_with(text, "}") || !cut_number(range, &ret->end) ||
	    !cut_number(range, &ret->start) || !parse_id(range, &ret->tgid))
		return false;
	text[strlen(text) - 1] = '\0';
	ret->kind = OPD_OPROFILE_ANON;
	ret->name = op_starts_with(text, "{anon:") ? text + strlen("{anon:") : "anon";
	/* operf gives the last byte, and the daemon the one after it. */
	if (ret->end % 2 && ret->end != UINT64_MAX)
		ret->end++;
	return ret->start < ret->end;
}

static bool parse_place(char *text, struct opd_oprofile_place *ret)
{
	if (op_starts_with(text, "{root}/"))
		*ret = (struct opd_oprofile_place){ .kind = OPD_OPROFILE_FILE,
						    .name = text + strlen("{root}") };
	else if (op_starts_with(text, "{kern}/"))
		*ret = (struct opd_oprofile_place){ .kind = OPD_OPROFILE_KERNEL,
						    .name = text + strlen("{kern}/") };
	else
		return op_starts_with(text, "{anon") && parse_region(text, ret);
	return true;
}

/* From the right, since the name of an event may have dots of its own. */
static bool parse_leaf(char *text, struct opd_oprofile_path *ret)
{
	ret->event = text;
	return parse_id(cut_last(text, '.'), &ret->cpu) &&
	       parse_id(cut_last(text, '.'), &ret->tid) &&
	       parse_id(cut_last(text, '.'), &ret->tgid) && cut_number(text, &ret->unit_mask) &&
	       cut_number(text, &ret->count) && *text;
}

bool opd_oprofile_path_parse(char *text, struct opd_oprofile_path *ret)
{
	char *leaf = cut_last(text, '/');
	char *image = cut_at(text, "/{dep}/");
	char *callee = image ? cut_at(image, "/{cg}/") : NULL;

	*ret = (struct opd_oprofile_path){ .has_arcs = callee != NULL };
	return leaf && image && parse_leaf(leaf, ret) && parse_place(text, &ret->application) &&
	       parse_place(image, &ret->image) && (!callee || parse_place(callee, &ret->callee));
}
