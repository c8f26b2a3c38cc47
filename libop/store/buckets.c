#include "libop/store/buckets.h"

#include "libop/base/sort.h"

/*
 * Once the buckets are large, an image's equal rows are joined whenever its bytes have grown this
 * much, so that time adds no memory.
 */
enum { LARGE_SIZE = 80 << 20, SLACK = 1 << 15, GROWTH = 4 };
enum {
	MAX_HEAD_SIZE = 128,
	BATCH_SIZE = 256,
	LOOKAHEAD = 16,
	FIRST_SLOTS = 4096,
	CACHED_BITS = 17
};
/* As the part of a group: all its ids are the pack's. */
enum { NO_PART };

void op_buckets_deinit(struct op_buckets *buckets)
{
	op_for_each (part, &buckets->parts) {
		op_vec_deinit(&part->contexts);
		op_vec_deinit(&part->windows);
	}
	op_for_each (image, &buckets->images)
		op_vec_deinit(&image->bytes);
	op_vec_deinit(&buckets->parts);
	op_vec_deinit(&buckets->images);
	buckets->size = 0;
	buckets->met_malformed = false;
}

static inline uint8_t *put_number(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at = (uint8_t)value;
	return at + 1;
}

/* The bytes are our own, so they need no checks. */
static inline uint64_t get_number(const uint8_t **at)
{
	uint64_t value = 0;
	unsigned shift = 0;

	for (; **at & 0x80; shift += 7)
		value |= (uint64_t)(*(*at)++ & 0x7f) << shift;
	return value | (uint64_t)(*(*at)++) << shift;
}

static void put_group(struct op_bucket *image, size_t part, const struct op_row_group *group)
{
	size_t size = MAX_HEAD_SIZE;

	for (size_t i = OP_ROWS_SHAPES; i < OP_ROW_COLUMNS; i++)
		size += group->columns[i].size;
	op_vec_reserve(&image->bytes, image->bytes.count + size);
	uint8_t *at = image->bytes.items + image->bytes.count;

	at = put_number(at, part);
	at = put_number(at, (uint64_t)group->least.event << 1 | group->is_aligned);
	at = put_number(at, group->least.context);
	at = put_number(at, group->least.window);
	at = put_number(at, group->least.period);
	for (size_t i = OP_ROWS_SHAPES; i < OP_ROW_COLUMNS; i++) {
		at = put_number(at, group->columns[i].size);
		if (group->columns[i].size)
			at = mempcpy(at, group->columns[i].bytes, group->columns[i].size);
	}
	image->bytes.count = (size_t)(at - image->bytes.items);
	image->row_count += group->columns[OP_ROWS_SHAPES].size;
}

/* Returns its part. */
static size_t get_group(const uint8_t **at, struct op_row_group *ret)
{
	size_t part = (size_t)get_number(at);
	uint64_t code = get_number(at);

	ret->is_aligned = code & 1;
	ret->least = (struct op_row){ .event = (uint16_t)(code >> 1) };
	ret->least.context = (uint32_t)get_number(at);
	ret->least.window = (uint32_t)get_number(at);
	ret->least.period = get_number(at);
	for (size_t i = OP_ROWS_SHAPES; i < OP_ROW_COLUMNS; i++) {
		size_t size = (size_t)get_number(at);

		ret->columns[i] = op_cursor_over(*at, size);
		*at += size;
	}
	return part;
}

/* Gives the rows from `first` on the pack's contexts, and drops those of other times. */
static void translate(struct op_buckets *buckets, const struct op_bucket_part *part,
		      const struct op_row_group *group, struct op_row_vec *rows, size_t first)
{
	bool has_contexts = group->columns[OP_ROWS_CONTEXTS].size;
	bool has_windows = group->columns[OP_ROWS_WINDOWS].size;
	size_t kept = first;

	if (!has_contexts && !has_windows)
		return;
	for (size_t i = first; i < rows->count; i++) {
		struct op_row row = rows->items[i];

		if ((has_contexts && row.context >= part->contexts.count) ||
		    (has_windows && row.window >= part->windows.count)) {
			buckets->met_malformed = true;
			continue;
		}
		if (has_contexts)
			row.context = part->contexts.items[row.context];
		rows->items[kept] = row;
		kept += !has_windows || part->windows.items[row.window];
	}
	rows->count = kept;
}

/* An address that was sampled in many windows has its rows side by side. */
static void join_neighbours(struct op_row_vec *rows, size_t first)
{
	struct op_row *last = &rows->items[first];

	for (size_t i = first + 1; i < rows->count; i++) {
		struct op_row row = rows->items[i];
		uint64_t same =
			-(uint64_t)((row.offset == last->offset) & (row.context == last->context));

		row.samples += last->samples & same;
		row.period += last->period & same;
		last += !same;
		*last = row;
	}
	rows->count = OP_MIN(rows->count, (size_t)(last - rows->items) + 1);
}

/* Unlike an OP_TABLE it holds its rows in its slots, which halves the cache misses. */
struct sums {
	struct op_bucket_row *slots;
	size_t count;
	unsigned bits;
};

static inline size_t home_of(const struct sums *sums, uint64_t offset, uint32_t context)
{
	uint64_t hash = (offset + ((uint64_t)context << 40)) * 0x9e3779b97f4a7c15U;

	return (size_t)((hash ^ hash >> 32) * 0xd6e8feb86659fd93U >> (64 - sums->bits));
}

static inline void add_sum(struct sums *sums, size_t slot, struct op_bucket_row row)
{
	size_t mask = ((size_t)1 << sums->bits) - 1;
	struct op_bucket_row *sum = &sums->slots[slot];

	while (sum->is_used & ((sum->offset != row.offset) | (sum->context != row.context) |
			       (sum->event != row.event)))
		sum = &sums->slots[++slot & mask];
	sums->count += !sum->is_used;
	row.samples += sum->samples;
	row.period += sum->period;
	*sum = row;
}

static void make_room(struct sums *sums, size_t count)
{
	struct sums grown = { .bits = OP_MAX(sums->bits, 4) };

	/* Within the caches a collision costs more than room does; beyond them, less. */
	while ((size_t)1 << grown.bits < count + (grown.bits < CACHED_BITS ? count : count / 4))
		grown.bits++;
	if (grown.bits == sums->bits)
		return;
	grown.slots = op_calloc((size_t)1 << grown.bits, sizeof(*grown.slots));
	for (size_t i = 0; sums->slots && i < (size_t)1 << sums->bits; i++) {
		const struct op_bucket_row *row = &sums->slots[i];

		if (row->is_used)
			add_sum(&grown, home_of(&grown, row->offset, row->context), *row);
	}
	free(sums->slots);
	*sums = grown;
}

static void add_batch(struct sums *sums, const struct op_row *rows, size_t count)
{
	size_t homes[BATCH_SIZE];

	make_room(sums, sums->count + count);
	struct sums own = *sums;

	for (size_t i = 0; i < count + LOOKAHEAD; i++) {
		if (i < count) {
			homes[i] = home_of(&own, rows[i].offset, rows[i].context);
			__builtin_prefetch(&own.slots[homes[i]], 1);
		}
		if (i < LOOKAHEAD)
			continue;
		const struct op_row *row = &rows[i - LOOKAHEAD];

		add_sum(&own, homes[i - LOOKAHEAD],
			(struct op_bucket_row){ row->offset, row->context, row->event, true,
						row->samples, row->period });
	}
	*sums = own;
}

static void put_in_order(const struct sums *sums, struct op_bucket_rows *ret)
{
	OP_AUTO_FREE struct op_keyed *order = op_realloc(NULL, sums->count + 1, sizeof(*order));

	for (size_t slot = 0, count = 0; count < sums->count; slot++) {
		order[count] = (struct op_keyed){ sums->slots[slot].offset, slot };
		count += sums->slots[slot].is_used;
	}
	op_sort_keyed(order, sums->count);
	op_vec_reserve(ret, sums->count);
	for (size_t i = 0; i < sums->count; i++)
		ret->items[i] = sums->slots[order[i].value];
	ret->count = sums->count;
}

void op_buckets_take(struct op_buckets *buckets, uint32_t image, struct op_bucket_rows *ret)
{
	if (!op_buckets_size(buckets, image))
		return;
	struct op_bucket *held = &buckets->images.items[image];
	const uint8_t *at = held->bytes.items, *end = at + held->bytes.count;
	OP_AUTO_FREE struct op_row_vec rows = { 0 };
	struct sums sums = { 0 };
	struct op_row_group group;

	make_room(&sums, OP_MIN(held->row_count, FIRST_SLOTS / 2));
	while (at < end) {
		for (rows.count = 0; at < end && rows.count < BATCH_SIZE;) {
			size_t part = get_group(&at, &group), first = rows.count;

			if (!op_row_group_decode(&group, &rows))
				buckets->met_malformed = true;
			if (part != NO_PART)
				translate(buckets, &buckets->parts.items[part - 1], &group, &rows,
					  first);
			if (group.columns[OP_ROWS_SHAPES].size >= BATCH_SIZE)
				join_neighbours(&rows, first);
		}
		for (size_t first = 0; first < rows.count; first += BATCH_SIZE)
			add_batch(&sums, rows.items + first,
				  OP_MIN(rows.count - first, BATCH_SIZE));
	}
	op_vec_deinit(&held->bytes);
	*held = (struct op_bucket){ 0 };
	put_in_order(&sums, ret);
	free(sums.slots);
}

/* Encodes some sums as the store would, and puts them back. */
static void put_sums(struct op_bucket *image, const struct op_bucket_row *sums, size_t count)
{
	static const struct op_pack any_ids = { .images.count = UINT32_MAX,
						.events.count = UINT32_MAX,
						.contexts.count = UINT32_MAX,
						.windows.count = UINT32_MAX };
	union op_row_table rows = { 0 };
	struct op_buf encoded[OP_ROW_COLUMNS] = { 0 };
	struct op_cursor columns[OP_ROW_COLUMNS];
	struct op_row_group group;

	for (const struct op_bucket_row *sum = sums; sum < sums + count; sum++)
		op_rows_add(&rows, &(struct op_row){ .offset = sum->offset,
						     .context = sum->context,
						     .event = sum->event,
						     .samples = sum->samples,
						     .period = sum->period });
	op_rows_sort(&rows);
	op_rows_encode(encoded, rows.items, rows.count);
	op_table_deinit(&rows);
	for (size_t i = 0; i < OP_ROW_COLUMNS; i++)
		columns[i] = op_cursor_over(encoded[i].items, encoded[i].count);
	while (op_cursor_left(&columns[OP_ROWS_GROUPS]) &&
	       op_rows_next_group(columns, &any_ids, &group))
		put_group(image, NO_PART, &group);
	for (size_t i = 0; i < OP_ROW_COLUMNS; i++)
		op_vec_deinit(&encoded[i]);
}

static void join_rows(struct op_buckets *buckets, uint32_t id)
{
	enum { PIECE = 16384 };
	struct op_bucket *image = &buckets->images.items[id];
	OP_AUTO_FREE struct op_bucket_rows sums = { 0 };

	op_buckets_take(buckets, id, &sums);
	for (size_t first = 0; first < sums.count; first += PIECE)
		put_sums(image, sums.items + first, OP_MIN(sums.count - first, PIECE));
	image->summed_size = image->bytes.count;
}

void op_buckets_add(struct op_buckets *buckets, const struct op_row_group *group)
{
	while (buckets->images.count <= group->least.image)
		op_vec_push(&buckets->images, { 0 });
	struct op_bucket *image = &buckets->images.items[group->least.image];
	size_t others = buckets->size - image->bytes.count;

	put_group(image, buckets->parts.count, group);
	if (others + image->bytes.count > LARGE_SIZE &&
	    image->bytes.count > GROWTH * image->summed_size + SLACK)
		join_rows(buckets, group->least.image);
	buckets->size = others + image->bytes.count;
}
