#include "libpp/query/sides.h"

#include <errno.h>

#include "libop/store/span.h"
#include "libpp/query/moment.h"

static bool ends_before(const struct pp_spec *a, const struct pp_spec *b)
{
	return a->span.end_wall_ns && a->span.end_wall_ns <= b->span.start_wall_ns;
}

static bool have_same_values(const struct pp_spec *a, const struct pp_spec *b, enum pp_tag tag)
{
	if (a->values[tag].count != b->values[tag].count)
		return false;
	for (size_t i = 0; i < a->values[tag].count; i++)
		if (strcmp(a->values[tag].items[i], b->values[tag].items[i]) != 0)
			return false;
	return true;
}

static bool read_same_history(const struct pp_spec *a, const struct pp_spec *b)
{
	return have_same_values(a, b, PP_TAG_ARCHIVE) && have_same_values(a, b, PP_TAG_SESSION) &&
	       have_same_values(a, b, PP_TAG_HOST) && have_same_values(a, b, PP_TAG_LABEL);
}

/* The hull of the windows that both sides take, which are those that span the time between. */
static struct op_error *find_shared(const struct pp_spec *earlier, const struct pp_spec *later,
				    const struct pp_options *options, struct op_span *ret)
{
	struct pp_options bare = { .session_dir = options->session_dir,
				   .loader = options->loader,
				   .detail = OP_DETAIL_IMAGES,
				   .allow_empty = true };
	struct pp_spec border = *earlier;
	OP_AUTO(pp_profile) *profile = NULL;

	border.span.start_wall_ns = earlier->span.end_wall_ns - 1;
	OP_TRY(pp_profile_load(&border, &bare, &profile));
	op_for_each (count, &profile->pack->counts) {
		struct op_span window = profile->pack->windows.items[count->window];

		if (op_span_meets(window, later->span))
			*ret = op_span_hull(*ret, window);
	}
	return NULL;
}

struct op_error *pp_separate_sides(struct pp_query *query, const struct pp_options *options)
{
	bool in_order = ends_before(&query->old, &query->spec);
	struct pp_spec *earlier = in_order ? &query->old : &query->spec;
	struct pp_spec *later = in_order ? &query->spec : &query->old;
	struct op_span shared = { 0 };
	OP_AUTO_BUF when = { 0 };

	if (!ends_before(earlier, later) || !read_same_history(earlier, later))
		return NULL;
	OP_TRY(find_shared(earlier, later, options, &shared));
	if (!shared.end_wall_ns)
		return NULL;
	pp_buf_moment(&when, shared.start_wall_ns, PP_MOMENT_LOCAL);
	op_buf_puts(&when, " to ");
	pp_buf_moment(&when, shared.end_wall_ns, PP_MOMENT_ZONED);
	if (shared.start_wall_ns <= earlier->span.start_wall_ns ||
	    (later->span.end_wall_ns && shared.end_wall_ns >= later->span.end_wall_ns))
		return op_error_new(
			ERANGE,
			"the history keeps %s as one step, and both sides fall in it; give each side time before or after that",
			op_buf_text(&when));
	op_notify(
		options->names.notifier, OP_WARNING,
		"the history keeps %s as one step, which both sides touch; it is left out of both",
		op_buf_text(&when));
	earlier->span.end_wall_ns = shared.start_wall_ns;
	later->span.start_wall_ns = shared.end_wall_ns;
	return NULL;
}
