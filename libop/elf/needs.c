#include "libop/elf/needs.h"

#include "libop/base/sort.h"

#define LINE_SIZE 64

bool op_needed_add_page(union op_needed *needed, struct op_needed_page page)
{
	struct op_needed_page *held = op_table_row(needed, lines, { .number = page.number });
	bool is_new = page.lines & ~held->lines;

	held->lines |= page.lines;
	return is_new;
}

static void add_line(struct op_ranges *ranges, uint64_t offset, const struct op_segment *segments,
		     size_t segment_count)
{
	if (!segment_count)
		op_vec_push(&ranges->list, { offset, offset + LINE_SIZE - 1 });
	for (const struct op_segment *it = segments; it < segments + segment_count; it++) {
		uint64_t start = OP_MAX(offset, it->file_offset);
		uint64_t end = OP_MIN(offset + LINE_SIZE, it->file_offset + it->file_size);
		struct op_range range = { start - it->file_offset + it->elf_vaddr,
					  end - 1 - it->file_offset + it->elf_vaddr };

		if (start < end && range.first <= range.last)
			op_vec_push(&ranges->list, range);
	}
}

static uint64_t first_of(const void *range)
{
	return ((const struct op_range *)range)->first;
}

static void join_neighbours(struct op_ranges *ranges)
{
	struct op_range *last = ranges->list.items;

	op_vec_sort_by(&ranges->list, first_of);
	op_for_each (range, &ranges->list)
		if (range->first <= last->last || range->first - 1 == last->last)
			last->last = OP_MAX(last->last, range->last);
		else
			*++last = *range;
	ranges->list.count = (size_t)(last + 1 - ranges->list.items);
}

static void index_slices(struct op_ranges *ranges)
{
	uint64_t least = ranges->list.items[0].last;
	uint64_t span = ranges->list.items[ranges->list.count - 1].last - least;

	while (span >> ranges->slice_bits > 8 * ranges->list.count)
		ranges->slice_bits++;
	size_t count = (size_t)(span >> ranges->slice_bits) + 2;

	ranges->slices = op_calloc(count, sizeof(*ranges->slices));
	op_for_each (range, &ranges->list)
		ranges->slices[((range->last - least) >> ranges->slice_bits) + 1]++;
	for (size_t i = 1; i < count; i++)
		ranges->slices[i] += ranges->slices[i - 1];
}

void op_ranges_init(struct op_ranges *ranges, const union op_needed *needed,
		    const struct op_segment *segments, size_t segment_count)
{
	*ranges = (struct op_ranges){ 0 };
	op_for_each (page, needed)
		for (uint64_t lines = page->lines; lines; lines &= lines - 1)
			add_line(ranges,
				 page->number << 12 | (uint64_t)__builtin_ctzll(lines) * LINE_SIZE,
				 segments, segment_count);
	if (!ranges->list.count)
		return;
	join_neighbours(ranges);
	index_slices(ranges);
}

void op_ranges_deinit(struct op_ranges *ranges)
{
	op_vec_deinit(&ranges->list);
	free(ranges->slices);
}

size_t op_ranges_find(const struct op_ranges *ranges, uint64_t address)
{
	const struct op_range *list = ranges->list.items;

	if (!ranges->list.count || address <= list[0].last)
		return 0;
	if (address > list[ranges->list.count - 1].last)
		return ranges->list.count;
	const uint32_t *slice = &ranges->slices[(address - list[0].last) >> ranges->slice_bits];
	size_t low = slice[0];

	for (size_t count = slice[1] - slice[0]; count;) {
		size_t half = count / 2;

		low += list[low + half].last < address ? count - half : 0;
		count = half;
	}
	return low;
}
