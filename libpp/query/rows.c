/* Reads a table's rows: what each shows, which are shown, and in what order. */
#include "libpp/query/internal.h"
#include "libpp/query/stack.h"

const struct pp_cell *pp_table_cell(const struct pp_table *table, uint32_t row, uint32_t column)
{
	static const struct pp_cell empty;

	if (!column)
		return &table->rows.items[row].first;
	uint32_t id = op_table_find(&table->other_cells, cell, { .row = row, .column = column });

	return id == OP_NONE ? &empty : &table->other_cells.items[id].cell;
}

static int compare_cell_ids(const void *left, const void *right, void *ranks)
{
	const struct pp_cell_id *a = left, *b = right;
	const uint32_t *rank = ranks;

	return OP_COMPARE(a->column, b->column) ?: OP_COMPARE(rank[a->row], rank[b->row]);
}

static bool is_empty(const struct pp_cell *cell)
{
	return !(cell->now.self.samples | cell->now.total.samples | cell->old.self.samples |
		 cell->old.total.samples);
}

void pp_table_list_cells(const struct pp_table *table, struct pp_cell_ids *ret)
{
	OP_AUTO_FREE uint32_t *ranks = op_calloc(table->rows.count, sizeof(*ranks));
	uint32_t rank = 0;

	op_for_each (row, &table->order) {
		ranks[*row] = ++rank;
		if (!is_empty(&table->rows.items[*row].first))
			op_vec_push(ret, { *row, 0 });
	}
	size_t first = ret->count;

	op_for_each (other, &table->other_cells)
		if (ranks[other->row] && !is_empty(&other->cell))
			op_vec_push(ret, { other->row, other->column });
	if (ret->count > first)
		qsort_r(ret->items + first, ret->count - first, sizeof(*ret->items),
			compare_cell_ids, ranks);
}

struct pp_shares pp_table_total_shares(const struct pp_table *table, uint32_t row, uint32_t column)
{
	const struct pp_cell *cell = pp_table_cell(table, row, column);
	const struct pp_cell *whole = &table->wholes.items[column];

	return (struct pp_shares){ { cell->now.total, whole->now.self },
				   { cell->old.total, whole->old.self } };
}

struct pp_shares pp_table_shares(const struct pp_table *table, uint32_t row, uint32_t column)
{
	if (table->options.shape >= PP_SHAPE_TREE)
		return pp_table_total_shares(table, row, column);
	uint32_t parent = table->rows.items[row].parent;
	const struct pp_cell *cell = pp_table_cell(table, row, column);
	const struct pp_cell *whole = parent == OP_NONE || table->options.global_percent ?
					      &table->wholes.items[column] :
					      pp_table_cell(table, parent, column);

	return (struct pp_shares){ { cell->now.self, whole->now.self },
				   { cell->old.self, whole->old.self } };
}

static void describe_code(const struct pp_table *table, const struct pp_row *row,
			  struct pp_description *ret)
{
	const struct pp_names *names = row->profile->names;

	ret->symbol = pp_function_name(row->profile, row->ids.function);
	if (row->ids.function == PP_TRUNCATED)
		return;
	ret->function = &names->functions.items[row->ids.function];
	ret->file = ret->function->file;
	ret->line = ret->function->line;
	ret->vma = ret->function->vma;
	if (table->pairing && ret->function->kind == PP_FUNCTION_UNNAMED &&
	    row->profile->pack->images.items[row->ids.image].kind == OP_IMAGE_ANON)
		ret->symbol = ret->image.full;
	if (row->ids.location != OP_NONE) {
		const struct pp_place *place = &names->places.items[row->ids.location];

		ret->file = names->frames.items[place->first_frame].file;
		ret->line = names->frames.items[place->first_frame].line;
		ret->vma = place->vma;
	}
}

static struct pp_label image_label(const struct pp_table *table, const struct pp_profile *profile,
				   uint32_t image)
{
	return table->pairing ? profile->images.items[image].plain :
				profile->images.items[image].label;
}

struct pp_description pp_table_describe(const struct pp_table *table, uint32_t id)
{
	const struct pp_row *row = &table->rows.items[id];
	const struct pp_profile *profile = row->profile;
	struct pp_label none = { "", "" };
	struct pp_description about = { .group = none,
					.application = none,
					.image = none,
					.symbol = "",
					.image_is_group = true };

	if (row->ids.application != OP_NONE)
		about.application = profile->groups.items[row->ids.application].label;
	if (row->ids.image != OP_NONE)
		about.image = image_label(table, profile, row->ids.image);
	if (row->ids.group != OP_NONE) {
		const struct pp_group *group = &profile->groups.items[row->ids.group];

		about.group =
			group->name ? group->label : image_label(table, profile, group->image);
		about.image_is_group = !group->name || row->ids.image == OP_NONE ||
				       (group->is_path && group->name == about.image.full);
	}
	if (row->ids.function != OP_NONE)
		describe_code(table, row, &about);
	return about;
}

static bool reaches(struct pp_shares shares, double threshold)
{
	return pp_percent(shares.now.part, shares.now.whole) >= threshold ||
	       pp_percent(shares.old.part, shares.old.whole) >= threshold;
}

static bool ranks_by_total(const struct pp_table *table, const struct pp_row *row)
{
	return table->options.inclusive && row->parent == OP_NONE;
}

bool pp_table_is_shown(const struct pp_table *table, uint32_t id)
{
	const struct pp_row *row = &table->rows.items[id];
	const bool *hidden = row->profile->hidden_functions;
	enum pp_shape shape = table->options.shape;

	if (row->parent == OP_NONE && shape < PP_SHAPE_TREE && hidden &&
	    (row->ids.function >= PP_TRUNCATED || hidden[row->ids.function]))
		return false;
	if (table->options.threshold <= 0 || row->role != PP_ROLE_PLAIN)
		return true;
	op_for_each (column, &table->columns)
		if (reaches(ranks_by_total(table, row) ? pp_table_total_shares(table, id, *column) :
							 pp_table_shares(table, id, *column),
			    table->options.threshold))
			return true;
	return false;
}

/* All that most comparisons need, so that they touch no row. */
struct entry {
	double weight;
	const char *symbol;
	uint32_t row;
	uint32_t image, group, application; /* the ranks of their labels */
};

struct ranked_label {
	struct pp_label label;

	uint32_t rank;
};

struct sorter {
	const struct pp_table *table;
	enum pp_sort_key keys[2 * PP_SORT_KEY_COUNT];
	size_t key_count;
	OP_TABLE(struct ranked_label) labels; /* each that a shown row can have */
	/* For the siblings at hand. */
	const enum pp_sort_key *used_keys;
	size_t used_count;
	int sign;
};

/* A row that is gone takes the place that its old share would have. */
static double weigh(const struct pp_table *table, uint32_t row)
{
	uint32_t column = table->columns.items[0];
	struct pp_shares shares = ranks_by_total(table, &table->rows.items[row]) ?
					  pp_table_total_shares(table, row, column) :
					  pp_table_shares(table, row, column);

	return shares.now.part.samples ? pp_percent(shares.now.part, shares.now.whole) :
					 pp_percent(shares.old.part, shares.old.whole);
}

static int compare_labels(const void *left, const void *right)
{
	const struct pp_label *a = left, *b = right;

	return strcmp(a->brief, b->brief) ?: strcmp(a->full, b->full);
}

static void list_labels(struct sorter *sorter, const struct pp_profile *profile)
{
	for (uint32_t image = 0; image < profile->images.count; image++)
		op_table_id(&sorter->labels, rank,
			    { image_label(sorter->table, profile, image), 0 });
	op_for_each (group, &profile->groups)
		op_table_id(&sorter->labels, rank, { group->label, 0 });
}

static void rank_labels(struct sorter *sorter)
{
	uint32_t rank = 1;

	list_labels(sorter, sorter->table->profile);
	if (sorter->table->pairing)
		list_labels(sorter, sorter->table->pairing->old);
	op_vec_sort(&sorter->labels, compare_labels);
	op_for_each (label, &sorter->labels) {
		rank += label != sorter->labels.items && compare_labels(label - 1, label);
		label->rank = rank;
	}
	op_table_reindex(&sorter->labels, sizeof(struct ranked_label),
			 offsetof(struct ranked_label, rank));
}

static uint32_t rank_of(const struct sorter *sorter, struct pp_label label)
{
	if (!*label.full)
		return 0;
	return sorter->labels.items[op_table_find(&sorter->labels, rank, { label, 0 })].rank;
}

static struct entry entry_of(const struct sorter *sorter, uint32_t row)
{
	struct pp_description about = pp_table_describe(sorter->table, row);
	uint32_t group = rank_of(sorter, about.group);

	return (struct entry){ .weight = weigh(sorter->table, row),
			       .symbol = about.symbol,
			       .row = row,
			       .image = rank_of(sorter, about.image) ?: group,
			       .group = group,
			       .application = rank_of(sorter, about.application) };
}

static int compare_places(const struct pp_table *table, enum pp_sort_key key, uint32_t left,
			  uint32_t right)
{
	struct pp_description a = pp_table_describe(table, left);
	struct pp_description b = pp_table_describe(table, right);

	if (key == PP_SORT_VMA)
		return OP_COMPARE(a.vma, b.vma);
	return strcmp(a.file ? a.file : "", b.file ? b.file : "") ?: OP_COMPARE(a.line, b.line);
}

static int compare_by(const struct pp_table *table, enum pp_sort_key key, const struct entry *a,
		      const struct entry *b)
{
	switch (key) {
	case PP_SORT_SAMPLE:
		return OP_COMPARE(b->weight, a->weight);
	case PP_SORT_IMAGE:
		return OP_COMPARE(a->image, b->image);
	case PP_SORT_APPLICATION:
		return OP_COMPARE(a->group, b->group) ?: OP_COMPARE(a->application, b->application);
	case PP_SORT_SYMBOL:
		return a->symbol == b->symbol ? 0 : strcmp(a->symbol, b->symbol);
	default:
		return compare_places(table, key, a->row, b->row);
	}
}

static int compare_entries(const void *left, const void *right, void *context)
{
	const struct sorter *sorter = context;
	const struct entry *a = left, *b = right;
	int result = 0;

	for (size_t i = 0; !result && i < sorter->used_count; i++)
		result = compare_by(sorter->table, sorter->used_keys[i], a, b);
	return sorter->sign * (result ? OP_COMPARE(result, 0) : OP_COMPARE(a->row, b->row));
}

/* Siblings are all of one kind, so `row` is any of them. */
static void choose_keys(struct sorter *sorter, const struct pp_row *row)
{
	static const enum pp_sort_key by_address = PP_SORT_VMA;
	const struct pp_table *table = sorter->table;

	sorter->used_keys = sorter->keys;
	sorter->used_count = sorter->key_count;
	sorter->sign = table->options.reverse ? -1 : 1;
	if (row->ids.location != OP_NONE) {
		sorter->used_keys = &by_address;
		sorter->used_count = 1;
		sorter->sign = 1;
	} else if (row->depth && table->options.shape == PP_SHAPE_CALL_GRAPH) {
		sorter->used_keys += table->options.sort_count;
		sorter->used_count = PP_SORT_KEY_COUNT;
		sorter->sign = table->rows.items[row->parent].role == PP_ROLE_CALLERS ? -1 : 1;
	}
}

static void sort_siblings(struct sorter *sorter, uint32_t *rows, size_t count)
{
	if (count < 2)
		return;
	const struct pp_row *first = &sorter->table->rows.items[rows[0]];

	if (first->role == PP_ROLE_CALLERS || first->role == PP_ROLE_CALLEES) {
		if (first->role == PP_ROLE_CALLEES)
			memcpy(rows, ((uint32_t[]){ rows[1], rows[0] }), 2 * sizeof(*rows));
		return;
	}
	OP_AUTO_FREE struct entry *entries = op_calloc(count, sizeof(*entries));

	choose_keys(sorter, first);
	for (size_t i = 0; i < count; i++)
		entries[i] = entry_of(sorter, rows[i]);
	qsort_r(entries, count, sizeof(*entries), compare_entries, sorter);
	for (size_t i = 0; i < count; i++)
		rows[i] = entries[i].row;
}

/* Lists the shown children of each shown row, unsorted, and the shown rows that have no parent. */
static void list_children(struct pp_table *table, struct op_u32_vec *ret_tops)
{
	OP_AUTO_FREE bool *shown = op_calloc(table->rows.count, sizeof(bool));
	struct pp_row *rows = table->rows.items;
	uint32_t next = 0;

	for (uint32_t id = 0; id < table->rows.count; id++) {
		uint32_t parent = rows[id].parent;

		shown[id] = (parent == OP_NONE || shown[parent]) && pp_table_is_shown(table, id);
		if (shown[id] && parent == OP_NONE)
			op_vec_push(ret_tops, id);
		else if (shown[id])
			rows[parent].child_count++;
	}
	op_for_each (row, &table->rows) {
		row->first_child = next;
		next += row->child_count;
		row->child_count = 0;
	}
	op_vec_reserve(&table->children, (size_t)next + 1);
	table->children.count = next;
	for (uint32_t id = 0; id < table->rows.count; id++)
		if (shown[id] && rows[id].parent != OP_NONE) {
			struct pp_row *parent = &rows[rows[id].parent];

			table->children.items[parent->first_child + parent->child_count++] = id;
		}
}

void pp_table_order(struct pp_table *table)
{
	struct sorter sorter = { .table = table };
	OP_AUTO_FREE struct op_u32_vec tops = { 0 };
	OP_AUTO_FREE struct op_u32_vec pending = { 0 };

	for (size_t i = 0; i < table->options.sort_count; i++)
		sorter.keys[sorter.key_count++] = table->options.sort[i];
	for (enum pp_sort_key key = 0; key < PP_SORT_KEY_COUNT; key++)
		sorter.keys[sorter.key_count++] = key;
	rank_labels(&sorter);
	list_children(table, &tops);
	sort_siblings(&sorter, tops.items, tops.count);
	while (tops.count)
		op_vec_push(&pending, tops.items[--tops.count]);
	while (pending.count) {
		uint32_t id = pending.items[--pending.count];
		const struct pp_row *row = &table->rows.items[id];
		uint32_t *children = table->children.items + row->first_child;

		op_vec_push(&table->order, id);
		sort_siblings(&sorter, children, row->child_count);
		for (uint32_t i = row->child_count; i--;)
			op_vec_push(&pending, children[i]);
	}
	op_table_deinit(&sorter.labels);
}
