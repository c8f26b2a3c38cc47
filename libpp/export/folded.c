/*
 * Folded stacks. Functions that show the same name are one frame, so no line appears twice; static
 * functions that share a name show their source files too.
 */
#include <inttypes.h>

#include "libpp/export/export.h"
#include "libpp/format/escape.h"
#include "libpp/query/stack.h"

struct node {
	const char *name;
	uint32_t parent, zero;

	uint32_t rank; /* among all nodes: by name, each before its descendants */
	uint32_t size; /* of its subtree */
};

struct line {
	const char *application;
	uint32_t node, zero;

	uint64_t weight;
};

struct folder {
	struct op_interner names;
	OP_TABLE(struct node) nodes;
	OP_TABLE(struct line) lines;
};

static void folder_deinit(struct folder *folder)
{
	op_interner_deinit(&folder->names);
	op_table_deinit(&folder->nodes);
	op_table_deinit(&folder->lines);
}

/* Readers trim lines, skip those that begin with #, and take a last number for a second count. */
static bool is_syntax(const char *name, const char *at)
{
	if (*at == ' ')
		return at == name || !at[1 + strspn(at + 1, "0123456789.")];
	return *at == ';' || (*at == '#' && at == name);
}

static const char *frame_name(struct folder *folder, const char *raw)
{
	OP_AUTO_FREE char *name = pp_export_escape(raw, is_syntax);

	return op_intern(&folder->names, name);
}

static const char *function_name(struct folder *folder, const struct pp_profile *profile,
				 uint32_t id)
{
	const struct pp_function *functions = profile->names->functions.items;

	if (id == PP_TRUNCATED || !functions[id].has_namesakes)
		return frame_name(folder, pp_function_name(profile, id));
	OP_AUTO_FREE char *name = op_asprintf("%s [%s]", functions[id].name, functions[id].origin);

	return frame_name(folder, name);
}

/* Returns the node of each of the paths' nodes. */
static uint32_t *name_nodes(struct folder *folder, const struct pp_profile *profile,
			    const struct pp_paths *paths)
{
	size_t cut = profile->names->functions.count;
	OP_AUTO_FREE const char **names = op_calloc(cut + 1, sizeof(*names));
	uint32_t *named = op_calloc(paths->nodes.count, sizeof(*named));

	for (uint32_t id = 0; id < paths->nodes.count; id++) {
		struct pp_path_node node = paths->nodes.items[id];
		const char **name = &names[node.function == PP_TRUNCATED ? cut : node.function];

		if (!*name)
			*name = function_name(folder, profile, node.function);
		named[id] = op_table_id(
			&folder->nodes, rank,
			{ *name, node.parent == OP_NONE ? OP_NONE : named[node.parent] });
	}
	return named;
}

static void sum_lines(struct folder *folder, const struct pp_export *export)
{
	const struct pp_profile *profile = export->profile;
	uint32_t event = pp_export_only_event(export);
	OP_AUTO(pp_paths) *paths = pp_paths_create(profile);
	OP_AUTO_FREE uint32_t *named = name_nodes(folder, profile, paths);
	OP_AUTO_FREE const char **applications = op_calloc(profile->contexts.count, sizeof(char *));

	for (size_t id = 0; id < profile->contexts.count; id++) {
		uint32_t group = profile->contexts.items[id].application;

		applications[id] = frame_name(folder, profile->groups.items[group].label.brief);
	}
	op_for_each (path, &paths->paths)
		if (profile->event_leaders.items[path->event] == event)
			op_table_row(&folder->lines, weight,
				     { applications[path->context], named[path->node] })
				->weight +=
				export->by_period ? path->amount.period : path->amount.samples;
}

/* Roots come first, as OP_NONE + 1 is 0. */
static int compare_siblings(const void *left, const void *right)
{
	const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;

	return OP_COMPARE(a->parent + 1, b->parent + 1) ?: strcmp(a->name, b->name);
}

static void rank_nodes(struct folder *folder)
{
	struct node *nodes = folder->nodes.items;
	OP_AUTO_VEC(struct node *) order = { 0 };
	uint32_t parent = OP_NONE, next = 0;

	for (uint32_t id = folder->nodes.count; id--;) {
		nodes[id].size++;
		if (nodes[id].parent != OP_NONE)
			nodes[nodes[id].parent].size += nodes[id].size;
		op_vec_push(&order, &nodes[id]);
	}
	op_vec_sort(&order, compare_siblings);
	op_for_each (node, &order) {
		if ((*node)->parent != parent) {
			parent = (*node)->parent;
			next = nodes[parent].rank + 1;
		}
		(*node)->rank = next;
		next += (*node)->size;
	}
}

static int compare_lines(const void *left, const void *right, void *context)
{
	const struct line *a = left, *b = right;
	const struct node *nodes = context;

	return strcmp(a->application, b->application) ?:
		       OP_COMPARE(nodes[a->node].rank, nodes[b->node].rank);
}

struct op_error *pp_export_folded(const struct pp_export *export, FILE *out)
{
	OP_CLEANUP(folder_deinit) struct folder folder = { 0 };
	OP_AUTO_VEC(const char *) frames = { 0 };
	OP_AUTO_BUF text = { 0 };

	sum_lines(&folder, export);
	rank_nodes(&folder);
	qsort_r(folder.lines.items, folder.lines.count, sizeof(struct line), compare_lines,
		folder.nodes.items);
	for (uint32_t id = 0; id < folder.lines.count && !ferror(out); id++) {
		const struct line *line = &folder.lines.items[id];

		for (uint32_t at = line->node; at != OP_NONE; at = folder.nodes.items[at].parent)
			op_vec_push(&frames, folder.nodes.items[at].name);
		op_buf_puts(&text, line->application);
		while (frames.count) {
			op_vec_push(&text, ';');
			op_buf_puts(&text, frames.items[--frames.count]);
		}
		op_buf_printf(&text, " %" PRIu64 "\n", line->weight);
		pp_buf_flush(&text, out);
		pp_export_progress(export->options->names.progress, id + 1, folder.lines.count);
	}
	return NULL;
}
