#include "libop/store/extra.h"

const struct op_extra *op_extra_intern(struct op_interner *interner, const struct op_extra *extra)
{
	return extra ? op_intern_bytes(interner, extra, sizeof(*extra) + extra->size) : NULL;
}

/* `draft` begins with room for the size. */
static void add_cell(struct op_buf *draft, size_t column, const void *bytes, size_t size)
{
	if (!size)
		return;
	if (!draft->count)
		op_buf_extend(draft, sizeof(struct op_extra));
	op_buf_varint(draft, column);
	op_buf_varint(draft, size);
	op_buf_append(draft, bytes, size);
}

static const struct op_extra *intern_draft(struct op_interner *interner, struct op_buf *draft)
{
	if (!draft->count)
		return NULL;
	uint32_t size = (uint32_t)(draft->count - sizeof(struct op_extra));

	memcpy(draft->items, &size, sizeof(size));
	return op_intern_bytes(interner, draft->items, draft->count);
}

const struct op_extra *op_extra_from_labels(struct op_interner *interner,
					    const struct op_label *labels, size_t count)
{
	OP_AUTO_BUF text = { 0 };
	OP_AUTO_BUF draft = { 0 };

	for (size_t i = 0; i < count; i++) {
		op_buf_string(&text, labels[i].key);
		op_buf_string(&text, labels[i].value);
	}
	add_cell(&draft, OP_LABELS_COLUMN, text.items, text.count);
	return intern_draft(interner, &draft);
}

static struct op_cursor next_cell(struct op_cursor *cursor)
{
	return op_cursor_slice(cursor, op_cursor_varint(cursor));
}

/* Empty where the row has nothing in that column. */
static struct op_cursor find_cell(const struct op_extra *extra, size_t column)
{
	struct op_cursor cells =
		op_cursor_over(extra ? extra->bytes : NULL, extra ? extra->size : 0);

	while (op_cursor_left(&cells)) {
		uint64_t number = op_cursor_varint(&cells);
		struct op_cursor cell = next_cell(&cells);

		if (number == column)
			return cell;
	}
	return op_cursor_over(NULL, 0);
}

static void copy_cells(struct op_buf *draft, const struct op_extra *extra, size_t first, size_t end)
{
	struct op_cursor cells =
		op_cursor_over(extra ? extra->bytes : NULL, extra ? extra->size : 0);

	while (op_cursor_left(&cells)) {
		size_t column = (size_t)op_cursor_varint(&cells);
		struct op_cursor cell = next_cell(&cells);

		if (column >= first && column < end)
			add_cell(draft, column, cell.bytes, cell.size);
	}
}

const struct op_extra *op_extra_set_label(struct op_interner *interner,
					  const struct op_extra *extra, struct op_label label)
{
	struct op_cursor labels = find_cell(extra, OP_LABELS_COLUMN);
	OP_AUTO_BUF text = { 0 };
	OP_AUTO_BUF draft = { 0 };

	while (op_cursor_left(&labels)) {
		const char *key = op_cursor_string(&labels), *value = op_cursor_string(&labels);

		if (labels.failed || !strcmp(key, label.key))
			continue;
		op_buf_string(&text, key);
		op_buf_string(&text, value);
	}
	if (label.value) {
		op_buf_string(&text, label.key);
		op_buf_string(&text, label.value);
	}
	copy_cells(&draft, extra, 0, OP_LABELS_COLUMN);
	add_cell(&draft, OP_LABELS_COLUMN, text.items, text.count);
	copy_cells(&draft, extra, OP_LABELS_COLUMN + 1, SIZE_MAX);
	return intern_draft(interner, &draft);
}

const char *op_extra_label(const struct op_extra *extra, const char *key)
{
	struct op_cursor labels = find_cell(extra, OP_LABELS_COLUMN);

	while (op_cursor_left(&labels)) {
		const char *found = op_cursor_string(&labels), *value = op_cursor_string(&labels);

		if (!labels.failed && !strcmp(found, key))
			return value;
	}
	return NULL;
}

static const struct op_extra **extra_of(struct op_extra_field field, size_t row)
{
	return (const struct op_extra **)((char *)field.first + row * field.stride);
}

/* A bit for each column in which any row has something. */
static uint32_t columns_in_use(struct op_extra_field field)
{
	uint32_t used = 0;

	for (size_t row = 0; row < field.count; row++) {
		const struct op_extra *extra = *extra_of(field, row);

		if (!extra)
			continue;
		for (struct op_cursor cells = op_cursor_over(extra->bytes, extra->size);
		     op_cursor_left(&cells); next_cell(&cells))
			used |= 1U << op_cursor_varint(&cells);
	}
	return used;
}

void op_extras_encode(struct op_buf *columns, struct op_extra_field field)
{
	for (uint32_t used = columns_in_use(field); used; used &= used - 1) {
		size_t column = (size_t)__builtin_ctz(used);

		for (size_t row = 0; row < field.count; row++) {
			struct op_cursor cell = find_cell(*extra_of(field, row), column);

			op_buf_varint(&columns[column], cell.size);
			op_buf_append(&columns[column], cell.bytes, cell.size);
		}
	}
}

static bool has_a_cell_for_each_row(struct op_cursor column, size_t row_count)
{
	for (size_t row = 0; row < row_count && !column.failed; row++)
		next_cell(&column);
	return !column.failed && !op_cursor_left(&column);
}

void op_extras_decode(struct op_cursor *columns, size_t first, size_t end,
		      struct op_interner *interner, struct op_extra_field field)
{
	OP_AUTO_BUF draft = { 0 };
	uint32_t usable = 0;

	for (size_t column = first; column < end; column++)
		if (has_a_cell_for_each_row(columns[column], field.count))
			usable |= 1U << column;
	for (size_t row = 0; usable && row < field.count; row++) {
		draft.count = 0;
		for (uint32_t left = usable; left; left &= left - 1) {
			size_t column = (size_t)__builtin_ctz(left);
			struct op_cursor cell = next_cell(&columns[column]);

			add_cell(&draft, column, cell.bytes, cell.size);
		}
		*extra_of(field, row) = intern_draft(interner, &draft);
	}
}
