/* Puts the rows of a table that are shown in their order. */
#include <math.h>

#include "libop/base/sort.h"
#include "libpp/query/internal.h"
#include "libpp/query/table.h"

enum { FEW_ENTRIES = 64, LOOKAHEAD = 16 };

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
	bool is_reversed;
};

/* A row that is gone takes the place that its old share would have. */
static double weigh(const struct pp_table *table, uint32_t row)
{
	uint32_t column = table->columns.items[0];

	if (table->pairing && table->options.by_change) {
		struct pp_change change =
			pp_table_change(table, row, column, pp_table_sum(table, row));

		return fabs(change.now - change.old);
	}
	struct pp_shares shares = pp_table_ranks_by_total(table, &table->rows.items[row]) ?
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
			    { pp_table_image_label(sorter->table, profile, image), 0 });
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
	return result ? result : OP_COMPARE(a->row, b->row);
}

/* Siblings are all of one kind, so `row` is any of them. */
static void choose_keys(struct sorter *sorter, const struct pp_row *row)
{
	static const enum pp_sort_key by_address = PP_SORT_VMA;
	const struct pp_table *table = sorter->table;

	sorter->used_keys = sorter->keys;
	sorter->used_count = sorter->key_count;
	sorter->is_reversed = table->options.reverse;
	if (row->ids.location != OP_NONE) {
		sorter->used_keys = &by_address;
		sorter->used_count = 1;
		sorter->is_reversed = false;
	} else if (row->depth && table->options.shape == PP_SHAPE_CALL_GRAPH) {
		sorter->used_keys += table->options.sort_count;
		sorter->used_count = PP_SORT_KEY_COUNT;
		sorter->is_reversed = table->rows.items[row->parent].role == PP_ROLE_CALLERS;
	}
}

/* Weights are never negative, and such numbers are in the order of their bits. */
static uint64_t weight_key(const void *entry)
{
	uint64_t bits;

	memcpy(&bits, &((const struct entry *)entry)->weight, sizeof(bits));
	return ~bits;
}

static uint64_t image_key(const void *entry)
{
	return ((const struct entry *)entry)->image;
}

static uint64_t application_key(const void *entry)
{
	return (uint64_t)((const struct entry *)entry)->group << 32 |
	       ((const struct entry *)entry)->application;
}

static bool keys_agree(op_sort_key *const *keys, size_t count, const struct entry *a,
		       const struct entry *b)
{
	while (count && keys[count - 1](a) == keys[count - 1](b))
		count--;
	return !count;
}

/* By the leading keys that are numbers, without comparing; then each run that those leave tied. */
static void sort_entries(struct sorter *sorter, struct entry *entries, size_t count)
{
	static op_sort_key *const numbers[PP_SORT_KEY_COUNT] = {
		[PP_SORT_SAMPLE] = weight_key,
		[PP_SORT_IMAGE] = image_key,
		[PP_SORT_APPLICATION] = application_key,
	};
	op_sort_key *keys[OP_ARRAY_SIZE(sorter->keys)];
	size_t key_count = 0;

	for (; count > FEW_ENTRIES && key_count < sorter->used_count &&
	       numbers[sorter->used_keys[key_count]];
	     key_count++)
		keys[key_count] = numbers[sorter->used_keys[key_count]];
	if (key_count)
		op_sort_by(entries, count, sizeof(*entries), keys, key_count);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && keys_agree(keys, key_count, &entries[first], &entries[end])) {
			if (end + LOOKAHEAD < count)
				__builtin_prefetch(entries[end + LOOKAHEAD].symbol);
			end++;
		}
		if (end - first > 1)
			qsort_r(entries + first, end - first, sizeof(*entries), compare_entries,
				sorter);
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
	sort_entries(sorter, entries, count);
	for (size_t i = 0; i < count; i++)
		rows[sorter->is_reversed ? count - 1 - i : i] = entries[i].row;
}

/* Lists the shown children of each shown row, unsorted, and the shown rows that have no parent. */
static void list_children(struct pp_table *table, struct op_u32_vec *ret_tops)
{
	OP_AUTO_FREE bool *shown = op_calloc(table->rows.count, sizeof(bool));
	struct pp_row *rows = table->rows.items;
	uint32_t next = 0;
	bool is_nested = false;

	for (uint32_t id = 0; id < table->rows.count; id++) {
		uint32_t parent = rows[id].parent;

		shown[id] = (parent == OP_NONE || shown[parent]) && pp_table_is_shown(table, id);
		if (shown[id] && parent == OP_NONE)
			op_vec_push(ret_tops, id);
		else if (shown[id])
			rows[parent].child_count++;
		is_nested |= parent != OP_NONE;
	}
	op_vec_reserve(&table->children, 1);
	if (!is_nested)
		return;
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

/* Where threads or CPUs have columns of their own, a row's size is its sum over them. */
static double size_of(const struct pp_table *table, uint32_t row)
{
	const struct pp_column *columns = table->profile->columns.items;
	double size = 0;

	if (table->pairing)
		return weigh(table, row);
	op_for_each (column, &table->columns)
		if (columns[*column].event == columns[0].event)
			size += (double)pp_sums_get(pp_table_cell(table, row, *column).now,
						    pp_table_sum(table, row))
					.period;
	return size;
}

/* By row. In a tree a row is as large as its largest descendant, so none is without its parent. */
static bool *find_top(const struct pp_table *table)
{
	bool is_tree = table->options.shape >= PP_SHAPE_TREE;
	OP_AUTO_FREE double *sizes = op_calloc(table->rows.count, sizeof(*sizes));
	OP_AUTO_VEC(struct entry) entries = { 0 };
	bool *kept = op_calloc(table->rows.count, sizeof(bool));

	for (size_t i = table->order.count; i--;) {
		uint32_t id = table->order.items[i], parent = table->rows.items[id].parent;

		if (is_tree || parent == OP_NONE)
			sizes[id] = fmax(sizes[id], size_of(table, id));
		if (is_tree && parent != OP_NONE)
			sizes[parent] = fmax(sizes[parent], sizes[id]);
	}
	op_for_each (id, &table->order)
		if (is_tree || table->rows.items[*id].parent == OP_NONE)
			op_vec_push(&entries, { .weight = sizes[*id], .row = *id });
		else
			kept[*id] = true;
	op_vec_sort_by(&entries, weight_key);
	for (size_t i = 0; i < OP_MIN(entries.count, (size_t)table->options.top); i++)
		kept[entries.items[i].row] = true;
	return kept;
}

static void keep_top(struct pp_table *table)
{
	OP_AUTO_FREE bool *kept = find_top(table);
	size_t count = 0;

	op_for_each (id, &table->order) {
		struct pp_row *row = &table->rows.items[*id];
		struct pp_row *parent =
			row->parent == OP_NONE ? NULL : &table->rows.items[row->parent];

		row->child_count = 0;
		if (parent && !kept[row->parent]) {
			kept[*id] = false;
		} else if (!kept[*id]) {
			op_vec_push(&table->beyond_top, *id);
		} else {
			table->order.items[count++] = *id;
			if (parent)
				table->children.items[parent->first_child + parent->child_count++] =
					*id;
		}
	}
	table->order.count = count;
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
	if (!table->children.count) {
		table->order = tops;
		tops = (struct op_u32_vec){ 0 };
	}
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
	if (table->options.top)
		keep_top(table);
	op_table_deinit(&sorter.labels);
}
