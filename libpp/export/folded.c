/*
 * Folded stacks. Functions that show the same name are one frame, so no line appears twice; static
 * functions that share a name show their source files too.
 */
#include <inttypes.h>

#include "libpp/export/export.h"
#include "libpp/format/escape.h"
#include "libpp/query/stack.h"

struct line {
	const char *application;
	uint32_t twig, zero;

	uint64_t weight;
};

struct folder {
	struct op_interner names;
	struct pp_paths paths; /* whose labels are the ids of names */
	OP_TABLE(struct line) lines;
};

static void folder_deinit(struct folder *folder)
{
	op_interner_deinit(&folder->names);
	pp_paths_deinit(&folder->paths);
	op_table_deinit(&folder->lines);
}

/* Readers trim lines, skip those that begin with #, and take a last number for a second count. */
static bool is_syntax(const char *name, const char *at)
{
	if (*at == ' ')
		return at == name || !at[1 + strspn(at + 1, "0123456789.")];
	return *at == ';' || (*at == '#' && at == name);
}

static uint32_t frame_name(struct folder *folder, const char *raw)
{
	OP_AUTO_FREE char *name = pp_export_escape(raw, is_syntax);

	return op_intern_id(&folder->names, name, strlen(name));
}

static uint32_t function_name(struct folder *folder, const struct pp_profile *profile, uint32_t id)
{
	const struct pp_function *functions = profile->names->functions.items;

	if (id == PP_TRUNCATED || !functions[id].has_namesakes)
		return frame_name(folder, pp_function_name(profile, id));
	OP_AUTO_FREE char *name = op_asprintf("%s [%s]", functions[id].name, functions[id].origin);

	return frame_name(folder, name);
}

static void find_paths(struct folder *folder, const struct pp_profile *profile)
{
	OP_AUTO_FREE uint32_t *labels = op_calloc(profile->names->functions.count, sizeof(*labels));

	for (uint32_t id = 0; id < profile->names->functions.count; id++) {
		uint32_t first = profile->identity.functions.items[id];

		labels[id] = first < id ? labels[first] : function_name(folder, profile, first);
	}
	pp_paths_add(&folder->paths, profile, labels, function_name(folder, profile, PP_TRUNCATED));
	pp_paths_cut(&folder->paths);
}

static void sum_lines(struct folder *folder, const struct pp_export *export)
{
	const struct pp_profile *profile = export->profile;
	uint32_t event = pp_export_only_event(export);
	const struct pp_paths *paths = &folder->paths;
	OP_AUTO_FREE const char **applications = op_calloc(profile->contexts.count, sizeof(char *));

	for (size_t id = 0; id < profile->contexts.count; id++) {
		uint32_t group = profile->contexts.items[id].owner;
		uint32_t name = frame_name(folder, profile->groups.items[group].label.brief);

		applications[id] = folder->names.entries.items[name].bytes;
	}
	op_for_each (path, &paths->paths)
		if (profile->event_leaders.items[path->event] == event)
			op_table_row(&folder->lines, weight,
				     { applications[path->context],
				       paths->ends.items[path - paths->paths.items] })
				->weight +=
				export->by_period ? path->amount.period : path->amount.samples;
}

static struct op_interned name_at(const struct folder *folder, uint32_t node)
{
	return folder->names.entries.items[op_tree_at(&folder->paths.nodes, node).label];
}

struct sibling {
	const char *name; /* of its first frame */
	uint32_t parent, twig;
};

/* Roots come first, as OP_NONE + 1 is 0. */
static int compare_siblings(const void *left, const void *right)
{
	const struct sibling *a = left, *b = right;

	return OP_COMPARE(a->parent + 1, b->parent + 1) ?: strcmp(a->name, b->name);
}

/* By twig, its place among all: by name, each before its descendants. */
static uint32_t *rank_twigs(const struct folder *folder)
{
	const struct op_twigs *twigs = &folder->paths.twigs;
	OP_AUTO_FREE uint32_t *sizes = op_calloc(twigs->count, sizeof(*sizes));
	uint32_t *ranks = op_calloc(twigs->count, sizeof(*ranks));
	OP_AUTO_VEC(struct sibling) order = { 0 };
	uint32_t parent = OP_NONE, next = 0;

	for (uint32_t id = (uint32_t)twigs->count; id--;) {
		struct op_twig twig = twigs->items[id];

		sizes[id]++;
		if (twig.parent != OP_NONE)
			sizes[twig.parent] += sizes[id];
		op_vec_push(&order, { name_at(folder, twig.first).bytes, twig.parent, id });
	}
	op_vec_sort(&order, compare_siblings);
	op_for_each (sibling, &order) {
		if (sibling->parent != parent) {
			parent = sibling->parent;
			next = ranks[parent] + 1;
		}
		ranks[sibling->twig] = next;
		next += sizes[sibling->twig];
	}
	return ranks;
}

static int compare_lines(const void *left, const void *right, void *context)
{
	const struct line *a = left, *b = right;
	const uint32_t *ranks = context;

	return strcmp(a->application, b->application) ?: OP_COMPARE(ranks[a->twig], ranks[b->twig]);
}

struct op_error *pp_export_folded(const struct pp_export *export, FILE *out)
{
	OP_CLEANUP(folder_deinit) struct folder folder = { 0 };
	OP_AUTO_TRAIL trail = { 0 };
	OP_AUTO_BUF text = { 0 };

	find_paths(&folder, export->profile);
	sum_lines(&folder, export);

	OP_AUTO_FREE uint32_t *ranks = rank_twigs(&folder);

	qsort_r(folder.lines.items, folder.lines.count, sizeof(struct line), compare_lines, ranks);
	for (uint32_t id = 0; id < folder.lines.count && !ferror(out); id++) {
		const struct line *line = &folder.lines.items[id];

		op_trail_move(&trail, &folder.paths.nodes,
			      folder.paths.twigs.items[line->twig].last);
		op_buf_puts(&text, line->application);
		op_for_each (step, &trail.steps) {
			const struct op_interned *name = &folder.names.entries.items[step->label];

			op_vec_push(&text, ';');
			op_buf_append(&text, name->bytes, name->size);
		}
		op_buf_printf(&text, " %" PRIu64 "\n", line->weight);
		pp_buf_flush(&text, out);
		pp_export_progress(export->options->names.progress, id + 1, folder.lines.count);
	}
	return NULL;
}
