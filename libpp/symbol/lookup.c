#include "libpp/symbol/lookup.h"

#include "libop/base/bisect.h"
#include "libop/base/sort.h"
#include "libop/base/text.h"
#include "libpp/symbol/demangle.h"

/* What begins after the address before, up to and including this one. */
struct gap {
	uint64_t first_start, last_start;
	struct pp_match label; /* the last one */
	uint64_t frame_start; /* of the last one */
	uint32_t frame_size;
	bool used;
};

struct survey {
	const struct op_u64_vec *addresses;
	/* Where each equal slice of their range begins among them, to shorten searches. */
	uint32_t *slices;
	unsigned slice_bits;
	bool has_others; /* labels or frames */
	struct gap *gaps; /* one more than there are addresses */
	struct pp_match_vec symbols, labels, frames;
};

static void survey_init(struct survey *survey, const struct op_u64_vec *addresses)
{
	uint64_t least = addresses->items[0],
		 range = addresses->items[addresses->count - 1] - least;

	*survey = (struct survey){ .addresses = addresses };
	while (range >> survey->slice_bits > addresses->count)
		survey->slice_bits++;
	size_t count = (size_t)(range >> survey->slice_bits) + 2;

	survey->slices = op_calloc(count, sizeof(*survey->slices));
	op_for_each (address, addresses)
		survey->slices[((*address - least) >> survey->slice_bits) + 1]++;
	for (size_t i = 1; i < count; i++)
		survey->slices[i] += survey->slices[i - 1];
}

static void survey_deinit(struct survey *survey)
{
	free(survey->slices);
	free(survey->gaps);
	op_vec_deinit(&survey->symbols);
	op_vec_deinit(&survey->labels);
	op_vec_deinit(&survey->frames);
}

/* As pp_addresses_find(). */
static inline size_t find_address(const struct survey *survey, uint64_t address)
{
	const struct op_u64_vec *addresses = survey->addresses;

	if (address <= addresses->items[0])
		return 0;
	if (address > addresses->items[addresses->count - 1])
		return addresses->count;
	const uint32_t *slice =
		&survey->slices[(address - addresses->items[0]) >> survey->slice_bits];
	struct op_u64_vec few = { addresses->items + slice[0], slice[1] - slice[0], 0 };

	return slice[0] + pp_addresses_find(&few, address);
}

void pp_addresses_sort(struct op_u64_vec *addresses)
{
	size_t count = addresses->count, rising = 1;

	while (rising < count && addresses->items[rising - 1] < addresses->items[rising])
		rising++;
	if (rising >= count)
		return;
	OP_AUTO_FREE struct op_keyed *order = op_calloc(count, sizeof(*order));

	for (size_t i = 0; i < count; i++)
		order[i].key = addresses->items[i];
	op_sort_keyed(order, count);
	addresses->count = 0;
	for (size_t i = 0; i < count; i++)
		if (!i || order[i - 1].key != order[i].key)
			addresses->items[addresses->count++] = order[i].key;
}

/* The linker script's names for where a section begins or ends. */
static bool is_section_mark(const char *name)
{
	return name[0] == '_' &&
	       (op_ends_with(name, "_text_start") || op_ends_with(name, "_text_end") ||
		op_ends_with(name, "_text") || !strcmp(name, "_stext") ||
		op_starts_with(name, "__start_") || op_starts_with(name, "__stop_"));
}

/* Of labels at one address perf takes the last. */
static void offer_label(struct gap *gap, const struct pp_match *label)
{
	struct op_symtab_entry *held = &gap->label.entry;

	if (!held->kind || label->entry.address > held->address) {
		gap->label = *label;
	} else if (label->entry.address == held->address) {
		held->size = OP_MAX(held->size, label->entry.size);
		if (label->entry.size && !is_section_mark(label->entry.name))
			held->name = label->entry.name;
	}
}

static inline void survey_symbol(struct survey *survey, const struct pp_match *match)
{
	const struct op_symtab_entry *entry = &match->entry;

	if (entry->kind != OP_SYMTAB_FUNCTION && entry->kind != OP_SYMTAB_STUB &&
	    entry->kind != OP_SYMTAB_PLT) {
		survey->has_others |=
			entry->kind == OP_SYMTAB_LABEL || entry->kind == OP_SYMTAB_FRAME;
		return;
	}
	size_t index = find_address(survey, entry->address);

	if (index < survey->addresses->count &&
	    survey->addresses->items[index] - entry->address < entry->size && entry->name[0])
		op_vec_push(&survey->symbols, *match);
}

static bool bounds_nothing(const struct op_symtab_entry *entry)
{
	return entry->kind == OP_SYMTAB_FILE ||
	       (entry->kind == OP_SYMTAB_LABEL && op_symtab_is_mere_mark(entry->name));
}

static void survey_other(struct survey *survey, const struct pp_match *match)
{
	const struct op_symtab_entry *entry = &match->entry;
	const struct op_u64_vec *addresses = survey->addresses;

	if (bounds_nothing(entry))
		return;
	size_t index = find_address(survey, entry->address);
	struct gap *gap = &survey->gaps[index];

	gap->first_start = gap->used ? OP_MIN(gap->first_start, entry->address) : entry->address;
	gap->last_start = OP_MAX(gap->last_start, entry->address);
	gap->used = true;
	if (index == addresses->count)
		return;
	if (entry->kind == OP_SYMTAB_LABEL && entry->name[0])
		offer_label(gap, match);
	if (entry->kind == OP_SYMTAB_FRAME && entry->address >= gap->frame_start) {
		gap->frame_start = entry->address;
		gap->frame_size = entry->size;
	}
	if (entry->kind == OP_SYMTAB_FRAME &&
	    addresses->items[index] - entry->address < entry->size)
		op_vec_push(&survey->frames, *match);
}

static int rank_binding(const struct op_symtab_entry *entry)
{
	if (entry->binding == STB_WEAK)
		return 0;
	return entry->binding == STB_GLOBAL ? 2 : 1;
}

/* Positive if `a` is the better name. This is perf's order, so that the two can be compared. */
static int compare_aliases(const struct op_symtab_entry *a, const struct op_symtab_entry *b)
{
	if (rank_binding(a) != rank_binding(b))
		return rank_binding(a) - rank_binding(b);
	if (!strcmp(a->name, b->name))
		return 0;
	OP_AUTO_FREE char *first = pp_demangle_bare(a->name);
	OP_AUTO_FREE char *second = pp_demangle_bare(b->name);
	int order = OP_COMPARE(strspn(second, "_"), strspn(first, "_"));

	return order ? order : OP_COMPARE(strlen(first), strlen(second));
}

/* The stub of an ifunc is known by all the ifunc's names, and the public one is wanted. */
static int compare_stub_names(const struct op_symtab_entry *a, const struct op_symtab_entry *b)
{
	int order = OP_COMPARE(strspn(b->name, "_"), strspn(a->name, "_"));

	if (!order)
		order = rank_binding(a) - rank_binding(b);
	return order ? order : strcmp(a->name, b->name);
}

static int rank_kind(const struct op_symtab_entry *entry)
{
	if (entry->kind == OP_SYMTAB_PLT)
		return 0;
	return entry->kind == OP_SYMTAB_STUB ? 2 : 1;
}

/* By address, and the best last. */
static int compare_matches(const void *left, const void *right)
{
	const struct pp_match *a = left, *b = right;
	int order = OP_COMPARE(a->entry.address, b->entry.address);

	if (!order)
		order = rank_kind(&a->entry) - rank_kind(&b->entry);
	if (!order)
		order = a->entry.kind == OP_SYMTAB_STUB ? compare_stub_names(&a->entry, &b->entry) :
							  compare_aliases(&a->entry, &b->entry);
	return order ? order : OP_COMPARE(b->order, a->order);
}

static uint64_t address_key(const void *match)
{
	return ((const struct pp_match *)match)->entry.address;
}

static void sort_matches(struct pp_match_vec *matches)
{
	op_vec_sort_by(matches, address_key);
	for (size_t first = 0, end = 0; first < matches->count; first = end) {
		struct pp_match *aliases = &matches->items[first];

		while (end < matches->count &&
		       matches->items[end].entry.address == aliases->entry.address)
			end++;
		if (end - first > 1)
			qsort(aliases, end - first, sizeof(*aliases), compare_matches);
	}
}

/* A label ends at whatever comes next, or with the unwind rules that begin where it does. */
static void bound_labels(struct survey *survey)
{
	size_t count = survey->addresses->count;

	for (size_t i = 0; i < count; i++) {
		struct pp_match label = survey->gaps[i].label;
		uint64_t start = label.entry.address, size = label.entry.size;

		if (!label.entry.kind || start != survey->gaps[i].last_start)
			continue;
		if (survey->gaps[i].frame_size && survey->gaps[i].frame_start == start)
			size = survey->gaps[i].frame_size;
		size_t next = i + 1;

		while (next <= count && !survey->gaps[next].used)
			next++;
		if (next <= count)
			size = OP_MIN(size, survey->gaps[next].first_start - start);
		label.entry.size = (uint32_t)size;
		op_vec_push(&survey->labels, label);
	}
}

void pp_lookup_among(const struct pp_match_vec *candidates, const struct op_u64_vec *addresses,
		     struct pp_match *ret)
{
	OP_AUTO_VEC(const struct pp_match *) open = { 0 };

	for (size_t i = 0, next = 0; i < addresses->count; i++) {
		uint64_t address = addresses->items[i];

		while (next < candidates->count && candidates->items[next].entry.address <= address)
			op_vec_push(&open, &candidates->items[next++]);
		for (; open.count && !ret[i].entry.kind; open.count--) {
			const struct pp_match *last = open.items[open.count - 1];

			if (address - last->entry.address < last->entry.size) {
				ret[i] = *last;
				break;
			}
		}
	}
}

/* What is passed over: whole tables, or some of their entries. */
struct entries {
	const struct op_symtab *tables;
	size_t table_count;
	struct pp_match_vec chosen;
};

static inline __attribute__((always_inline)) void survey_entries(
	struct survey *survey, const struct entries *entries,
	void (*consider)(struct survey *survey, const struct pp_match *match))
{
	struct pp_match match = { 0 };

	for (size_t i = 0; i < entries->table_count; i++)
		for (struct op_symtab_reader reader = { .blocks = entries->tables[i].blocks };
		     op_symtab_next(&reader, &match.entry); match.order++)
			consider(survey, &match);
	op_for_each (chosen, &entries->chosen)
		consider(survey, chosen);
}

static bool all_matched(const struct pp_match *matches, size_t count)
{
	while (count && matches[count - 1].entry.kind)
		count--;
	return !count;
}

static void look_up(const struct entries *entries, const struct op_u64_vec *addresses,
		    struct pp_match *ret)
{
	OP_CLEANUP(survey_deinit) struct survey survey = { 0 };

	if (!addresses->count)
		return;
	survey_init(&survey, addresses);
	survey_entries(&survey, entries, survey_symbol);
	sort_matches(&survey.symbols);
	pp_lookup_among(&survey.symbols, addresses, ret);
	if (!survey.has_others || all_matched(ret, addresses->count))
		return;
	survey.gaps = op_calloc(addresses->count + 1, sizeof(*survey.gaps));
	survey_entries(&survey, entries, survey_other);
	sort_matches(&survey.frames);
	bound_labels(&survey);
	pp_lookup_among(&survey.labels, addresses, ret);
	pp_lookup_among(&survey.frames, addresses, ret);
}

void pp_lookup(const struct op_symtab *tables, size_t table_count,
	       const struct op_u64_vec *addresses, struct pp_match *ret)
{
	look_up(&(struct entries){ tables, table_count }, addresses, ret);
}

/* The size of a label is only a bound, and it ends where the next entry begins. */
static uint64_t last_address(const struct op_symtab_entry *entry)
{
	if (entry->kind == OP_SYMTAB_LABEL || !entry->size)
		return entry->address;
	return entry->address + OP_MIN(entry->size - 1, UINT64_MAX - entry->address);
}

void pp_symbol_index_init(struct pp_symbol_index *index, const struct op_symtab *tables,
			  size_t table_count)
{
	struct pp_match match = { 0 };
	uint64_t reach = 0;

	*index = (struct pp_symbol_index){ 0 };
	for (size_t i = 0; i < table_count; i++)
		for (struct op_symtab_reader reader = { .blocks = tables[i].blocks };
		     op_symtab_next(&reader, &match.entry); match.order++)
			if (!bounds_nothing(&match.entry))
				op_vec_push(&index->entries, match);
	op_vec_sort_by(&index->entries, address_key);
	op_vec_reserve(&index->reaches, index->entries.count);
	op_for_each (next, &index->entries) {
		reach = OP_MAX(reach, last_address(&next->entry));
		op_vec_push(&index->reaches, reach);
	}
}

void pp_symbol_index_deinit(struct pp_symbol_index *index)
{
	op_vec_deinit(&index->entries);
	op_vec_deinit(&index->reaches);
}

/* The place of the first entry that begins above the address. */
static size_t find_above(const struct pp_symbol_index *index, uint64_t address)
{
	return op_bisect(i, index->entries.count, index->entries.items[i].entry.address <= address);
}

/*
 * An address is settled by the entries that hold it, those that begin last before it, and the next.
 */
void pp_lookup_indexed(const struct pp_symbol_index *index, const struct op_u64_vec *addresses,
		       struct pp_match *ret)
{
	const struct pp_match *all = index->entries.items;
	struct entries entries = { 0 };
	size_t done = 0;

	op_for_each (address, addresses) {
		size_t above = find_above(index, *address);
		uint64_t nearest = above ? all[above - 1].entry.address : 0;
		size_t first = pp_addresses_find(&index->reaches, nearest);

		for (size_t i = OP_MAX(first, done); i <= above && i < index->entries.count; i++)
			if (all[i].entry.address >= nearest ||
			    last_address(&all[i].entry) >= *address)
				op_vec_push(&entries.chosen, all[i]);
		done = above + 1;
	}
	look_up(&entries, addresses, ret);
	op_vec_deinit(&entries.chosen);
}
