#include "libop/store/tables.h"

#include "libop/store/rows.h"

enum { NUMBERS, STRINGS, BYTES };
enum { MAX_SEGMENTS = 1 << 16 };

static void encode_spans(struct op_buf *out, const struct op_span *spans, size_t count)
{
	uint64_t previous = 0;

	for (size_t i = 0; i < count; i++) {
		op_buf_zigzag(out, (int64_t)(spans[i].start_wall_ns - previous));
		op_buf_varint(out, spans[i].end_wall_ns - spans[i].start_wall_ns);
		previous = spans[i].end_wall_ns;
	}
}

static struct op_span decode_span(struct op_cursor *numbers, uint64_t previous)
{
	uint64_t start = previous + (uint64_t)op_cursor_zigzag(numbers);

	return (struct op_span){ start, start + op_cursor_varint(numbers) };
}

static void encode_windows(struct op_buf *columns, const struct op_pack *pack)
{
	encode_spans(&columns[NUMBERS], pack->windows.items, pack->windows.count);
}

static bool decode_window(struct op_cursor *columns, struct op_pack *pack)
{
	uint32_t id = pack->windows.count;
	uint64_t previous = id ? pack->windows.items[id - 1].end_wall_ns : 0;
	struct op_span window = decode_span(&columns[NUMBERS], previous);

	return op_table_push(&pack->windows.untyped, &window, sizeof(window)) < OP_MAX_ROWS;
}

static void encode_coverage(struct op_buf *columns, const struct op_pack *pack)
{
	encode_spans(&columns[NUMBERS], pack->coverage.items, pack->coverage.count);
}

static bool decode_coverage(struct op_cursor *columns, struct op_pack *pack)
{
	size_t count = pack->coverage.count;
	uint64_t previous = count ? pack->coverage.items[count - 1].end_wall_ns : 0;

	op_vec_push(&pack->coverage, decode_span(&columns[NUMBERS], previous));
	return true;
}

static void encode_events(struct op_buf *columns, const struct op_pack *pack)
{
	op_for_each (event, &pack->events) {
		op_buf_string(&columns[STRINGS], event->name);
		op_buf_string(&columns[STRINGS], event->requested);
		op_buf_string(&columns[STRINGS], event->description);
		op_buf_string(&columns[STRINGS], event->unit_mask_description);
		op_buf_varint(&columns[NUMBERS], event->unit_mask);
		op_buf_varint(&columns[NUMBERS], event->count);
		op_buf_varint(&columns[NUMBERS], event->frequency_hz);
		op_buf_varint(&columns[NUMBERS], event->flags);
	}
	op_extras_encode(columns, OP_EXTRA_FIELD(&pack->events));
}

static bool decode_event(struct op_cursor *columns, struct op_pack *pack)
{
	struct op_event_info event = { 0 };

	event.name = op_cursor_string(&columns[STRINGS]);
	event.requested = op_cursor_string(&columns[STRINGS]);
	event.description = op_cursor_string(&columns[STRINGS]);
	event.unit_mask_description = op_cursor_string(&columns[STRINGS]);
	event.unit_mask = op_cursor_varint(&columns[NUMBERS]);
	event.count = op_cursor_varint(&columns[NUMBERS]);
	event.frequency_hz = (uint32_t)op_cursor_varint(&columns[NUMBERS]);
	event.flags = (uint32_t)op_cursor_varint(&columns[NUMBERS]);
	return op_table_push(&pack->events.untyped, &event, sizeof(event)) < OP_MAX_STORED_EVENTS;
}

static void encode_contexts(struct op_buf *columns, const struct op_pack *pack)
{
	op_for_each (context, &pack->contexts) {
		op_buf_string(&columns[STRINGS], context->application);
		op_buf_string(&columns[STRINGS], context->cgroup);
		op_buf_string(&columns[STRINGS], context->comm);
		op_buf_zigzag(&columns[NUMBERS], context->tgid);
		op_buf_zigzag(&columns[NUMBERS], context->tid);
		op_buf_zigzag(&columns[NUMBERS], context->cpu);
	}
	op_extras_encode(columns, OP_EXTRA_FIELD(&pack->contexts));
}

static bool decode_context(struct op_cursor *columns, struct op_pack *pack)
{
	struct op_context context = { 0 };

	context.application = op_cursor_string(&columns[STRINGS]);
	context.cgroup = op_cursor_string(&columns[STRINGS]);
	context.comm = op_cursor_string(&columns[STRINGS]);
	context.tgid = (int32_t)op_cursor_zigzag(&columns[NUMBERS]);
	context.tid = (int32_t)op_cursor_zigzag(&columns[NUMBERS]);
	context.cpu = (int32_t)op_cursor_zigzag(&columns[NUMBERS]);
	return op_table_push(&pack->contexts.untyped, &context, sizeof(context)) < OP_MAX_ROWS;
}

/* A build-id is mostly the id again, which this size says. */
#define SAME_AS_ID 32

static void encode_image(struct op_buf *columns, const struct op_image *image)
{
	struct op_buf *numbers = &columns[NUMBERS];
	bool same = op_id_equal(&image->id, &image->build_id);
	uint64_t end = 0;

	op_buf_string(&columns[STRINGS], image->name);
	op_buf_string(&columns[STRINGS], image->anchor);
	op_buf_varint(numbers, image->kind);
	op_buf_varint(numbers, image->id.size);
	op_buf_append(&columns[BYTES], image->id.bytes, image->id.size);
	op_buf_varint(numbers, same ? SAME_AS_ID : image->build_id.size);
	op_buf_append(&columns[BYTES], image->build_id.bytes, same ? 0 : image->build_id.size);
	op_buf_varint(numbers, image->start);
	op_buf_varint(numbers, image->end - image->start);
	op_buf_zigzag(numbers, image->tgid);
	op_buf_varint(numbers, image->machine);
	op_buf_varint(numbers, image->address_size);
	op_buf_varint(numbers, image->anchor_addr);
	op_buf_varint(numbers, image->mtime_wall_ns);
	op_buf_varint(numbers, image->segment_count);
	for (uint32_t i = 0; i < image->segment_count; i++) {
		const struct op_segment *segment = &image->segments[i];

		op_buf_zigzag(numbers, (int64_t)(segment->file_offset - end));
		op_buf_varint(numbers, segment->file_size);
		op_buf_zigzag(numbers, (int64_t)(segment->elf_vaddr - segment->file_offset));
		end = segment->file_offset + segment->file_size;
	}
}

static void encode_images(struct op_buf *columns, const struct op_pack *pack)
{
	op_for_each (image, &pack->images)
		encode_image(columns, image);
	op_extras_encode(columns, OP_EXTRA_FIELD(&pack->images));
}

static struct op_id decode_id(struct op_cursor *bytes, uint32_t size)
{
	const void *found = op_cursor_bytes(bytes, size);

	return op_id_from_bytes(found, found ? size : 0);
}

struct segment_vec OP_VEC_BODY(struct op_segment);

static struct op_image decode_image(struct op_cursor *columns, struct segment_vec *segments)
{
	struct op_cursor *numbers = &columns[NUMBERS];
	struct op_image image = { 0 };
	uint64_t end = 0;

	image.name = op_cursor_string(&columns[STRINGS]);
	image.anchor = op_cursor_string(&columns[STRINGS]);
	image.kind = op_cursor_below(numbers, UINT32_MAX);
	image.id = decode_id(&columns[BYTES], op_cursor_below(numbers, SAME_AS_ID));
	uint32_t size = op_cursor_below(numbers, SAME_AS_ID + 1);

	image.build_id = size == SAME_AS_ID ? image.id : decode_id(&columns[BYTES], size);
	image.start = op_cursor_varint(numbers);
	image.end = image.start + op_cursor_varint(numbers);
	image.tgid = (int32_t)op_cursor_zigzag(numbers);
	image.machine = (uint16_t)op_cursor_varint(numbers);
	image.address_size = (uint8_t)op_cursor_varint(numbers);
	image.anchor_addr = op_cursor_varint(numbers);
	image.mtime_wall_ns = op_cursor_varint(numbers);
	image.segment_count = op_cursor_below(numbers, MAX_SEGMENTS);
	for (uint32_t i = 0; i < image.segment_count && !numbers->failed; i++) {
		struct op_segment segment;

		segment.file_offset = end + (uint64_t)op_cursor_zigzag(numbers);
		segment.file_size = op_cursor_varint(numbers);
		segment.elf_vaddr = segment.file_offset + (uint64_t)op_cursor_zigzag(numbers);
		end = segment.file_offset + segment.file_size;
		op_vec_push(segments, segment);
	}
	return image;
}

static bool decode_images(struct op_cursor *columns, struct op_pack *pack)
{
	OP_AUTO_FREE struct segment_vec segments = { 0 };
	OP_AUTO_VEC(struct op_image) images = { 0 };

	while (op_cursor_left(&columns[NUMBERS])) {
		op_vec_push(&images, decode_image(columns, &segments));
		if (op_columns_failed(columns) || images.count > OP_MAX_ROWS)
			return false;
	}
	const struct op_segment *next =
		op_intern_bytes(&pack->strings, segments.items, segments.count * sizeof(*next));

	op_for_each (image, &images) {
		image->segments = next;
		next += image->segment_count;
	}
	pack->images.count = pack->images.untyped.row_capacity = (uint32_t)images.count;
	pack->images.items = op_steal(images.items);
	return true;
}

static void encode_account(struct op_buf *columns, const struct op_pack *pack)
{
	op_for_each (tally, &pack->account) {
		op_buf_varint(&columns[0], tally->window);
		op_buf_varint(&columns[1], (uint32_t)(tally->event + 1));
		op_buf_varint(&columns[1], tally->counter);
		op_buf_varint(&columns[2], tally->value);
	}
}

static bool decode_tally(struct op_cursor *columns, struct op_pack *pack)
{
	struct op_tally tally = { 0 };

	tally.window = op_cursor_below(&columns[0], pack->windows.count);
	tally.event = op_cursor_below(&columns[1], pack->events.count + 1) - 1;
	tally.counter = op_cursor_below(&columns[1], UINT32_MAX);
	tally.value = op_cursor_varint(&columns[2]);
	op_pack_tally(pack, &tally);
	return true;
}

static void encode_notes(struct op_buf *columns, const struct op_pack *pack)
{
	op_for_each (note, &pack->notes) {
		op_buf_varint(&columns[NUMBERS], note->window);
		op_buf_string(&columns[STRINGS], note->text);
	}
}

static bool decode_note(struct op_cursor *columns, struct op_pack *pack)
{
	op_pack_note(pack, op_cursor_below(&columns[NUMBERS], pack->windows.count),
		     op_cursor_string(&columns[STRINGS]));
	return true;
}

static void encode_facts(struct op_buf *columns, const struct op_pack *pack)
{
	op_for_each (fact, &pack->facts) {
		op_buf_string(&columns[0], fact->key);
		op_buf_string(&columns[1], fact->value);
	}
}

static bool decode_fact(struct op_cursor *columns, struct op_pack *pack)
{
	op_pack_set_fact(pack, op_cursor_string(&columns[0]), op_cursor_string(&columns[1]));
	return true;
}

/* In an order in which each refers only to those before it. Rows last as long as column 0. */
static const struct codec {
	enum op_section_type type;
	void (*encode)(struct op_buf *columns, const struct op_pack *pack);
	bool (*decode_more)(struct op_cursor *columns, struct op_pack *pack);
} codecs[] = {
	{ OP_SECTION_WINDOWS, encode_windows, decode_window },
	{ OP_SECTION_EVENTS, encode_events, decode_event },
	{ OP_SECTION_CONTEXTS, encode_contexts, decode_context },
	{ OP_SECTION_IMAGES, encode_images, decode_images },
	{ OP_SECTION_ACCOUNT, encode_account, decode_tally },
	{ OP_SECTION_COVERAGE, encode_coverage, decode_coverage },
	{ OP_SECTION_FACTS, encode_facts, decode_fact },
	{ OP_SECTION_NOTES, encode_notes, decode_note },
};

static const struct codec *find_codec(uint64_t type)
{
	for (size_t i = 0; i < OP_ARRAY_SIZE(codecs); i++)
		if (codecs[i].type == type)
			return &codecs[i];
	return NULL;
}

bool op_tables_write(struct op_buf *out, struct op_packer *packer, const struct op_pack *tables)
{
	bool fits = tables->events.count <= OP_MAX_STORED_EVENTS;

	for (size_t i = 0; i < OP_ARRAY_SIZE(codecs); i++) {
		codecs[i].encode(packer->columns, tables);
		if (packer->columns[0].count)
			fits &= op_section_write(out, packer, codecs[i].type,
						 (struct op_span){ 0 });
	}
	return fits;
}

bool op_section_is_table(uint64_t type)
{
	return find_codec(type);
}

/* A count of 0 for the tables whose rows have no extras. */
static struct op_extra_field extras_of(uint64_t type, struct op_pack *tables)
{
	if (type == OP_SECTION_EVENTS)
		return OP_EXTRA_FIELD(&tables->events);
	if (type == OP_SECTION_CONTEXTS)
		return OP_EXTRA_FIELD(&tables->contexts);
	if (type == OP_SECTION_IMAGES)
		return OP_EXTRA_FIELD(&tables->images);
	return (struct op_extra_field){ 0 };
}

/*
 * A month is mostly the same thousands of rows again in each part, and they are only ever read by
 * id. So their strings are copied in one piece, and they are not indexed. That also lets two rows
 * be equal in all that this release can see.
 */
bool op_table_decode(uint64_t type, struct op_cursor *columns, struct op_pack *tables)
{
	const struct codec *codec = find_codec(type);

	if (extras_of(type, tables).count)
		return false;
	if (type == OP_SECTION_EVENTS || type == OP_SECTION_CONTEXTS || type == OP_SECTION_IMAGES)
		columns[STRINGS].bytes = op_intern_bytes(&tables->strings, columns[STRINGS].bytes,
							 columns[STRINGS].size);
	while (op_cursor_left(&columns[0]))
		if (!codec->decode_more(columns, tables) || op_columns_failed(columns))
			return false;
	op_extras_decode(columns, op_section_known_columns(type), OP_MAX_COLUMNS - 1,
			 &tables->strings, extras_of(type, tables));
	return true;
}

#define TABLE_SIZE(table) ((table).count * (sizeof(*(table).items) + 3 * sizeof(uint32_t)))

size_t op_tables_size(const struct op_pack *pack)
{
	return pack->strings.total_size + TABLE_SIZE(pack->strings.entries) +
	       TABLE_SIZE(pack->windows) + TABLE_SIZE(pack->coverage) + TABLE_SIZE(pack->events) +
	       TABLE_SIZE(pack->contexts) + TABLE_SIZE(pack->images) + TABLE_SIZE(pack->account) +
	       TABLE_SIZE(pack->notes) + TABLE_SIZE(pack->symbols);
}

enum { SYMBOL_LINES = BYTES + 1, SYMBOL_FILES };

static int compare_symbols(const void *left, const void *right)
{
	const struct op_symbol *a = left, *b = right;

	if (a->image != b->image)
		return OP_COMPARE(a->image, b->image);
	if (a->offset != b->offset)
		return OP_COMPARE(a->offset, b->offset);
	return a->size != b->size ? OP_COMPARE(a->size, b->size) : strcmp(a->name, b->name);
}

static void encode_lines(struct op_buf *columns, const struct op_symbol *symbol)
{
	struct op_line previous = { 0 };

	for (uint32_t i = 0; i < symbol->line_count; i++) {
		const struct op_line *line = &symbol->lines[i];

		op_buf_varint(&columns[SYMBOL_LINES], (uint32_t)(line->offset - previous.offset));
		op_buf_zigzag(&columns[SYMBOL_LINES], (int32_t)(line->line - previous.line));
		op_buf_varint(&columns[SYMBOL_LINES], line->file != previous.file);
		if (line->file != previous.file)
			op_buf_string(&columns[SYMBOL_FILES], line->file);
		previous = *line;
	}
}

void op_symbols_encode(struct op_buf *columns, struct op_pack *names)
{
	uint64_t previous = 0;

	op_vec_sort(&names->symbols, compare_symbols);
	op_for_each (symbol, &names->symbols) {
		op_buf_varint(&columns[NUMBERS], symbol->image);
		op_buf_zigzag(&columns[NUMBERS], (int64_t)(symbol->offset - previous));
		op_buf_varint(&columns[NUMBERS], symbol->size);
		op_buf_varint(&columns[NUMBERS],
			      (uint64_t)symbol->line_count << 1 | !!symbol->code);
		op_buf_string(&columns[STRINGS], symbol->name);
		op_buf_append(&columns[BYTES], symbol->code, symbol->code ? symbol->size : 0);
		encode_lines(columns, symbol);
		previous = symbol->offset;
	}
}

static struct op_line decode_line(struct op_cursor *columns, struct op_line line)
{
	line.offset += (uint32_t)op_cursor_varint(&columns[SYMBOL_LINES]);
	line.line += (uint32_t)op_cursor_zigzag(&columns[SYMBOL_LINES]);
	if (op_cursor_varint(&columns[SYMBOL_LINES]))
		line.file = op_cursor_string(&columns[SYMBOL_FILES]);
	return line;
}

bool op_symbols_decode(struct op_cursor *columns, const struct op_pack *tables,
		       struct op_pack *names)
{
	OP_AUTO_VEC(struct op_line) lines = { 0 };
	struct op_symbol symbol = { 0 };

	while (op_cursor_left(&columns[NUMBERS])) {
		struct op_line line = { .file = "" };

		symbol.image = op_cursor_below(&columns[NUMBERS], tables->images.count);
		symbol.offset += (uint64_t)op_cursor_zigzag(&columns[NUMBERS]);
		symbol.size = (uint32_t)op_cursor_varint(&columns[NUMBERS]);
		uint64_t shape = op_cursor_varint(&columns[NUMBERS]);

		symbol.name = op_cursor_string(&columns[STRINGS]);
		symbol.code = shape & 1 ? op_cursor_bytes(&columns[BYTES], symbol.size) : NULL;
		for (lines.count = 0; lines.count < shape >> 1 && !columns[SYMBOL_LINES].failed;) {
			line = decode_line(columns, line);
			op_vec_push(&lines, line);
		}
		if (op_columns_failed(columns))
			return false;
		symbol.lines = lines.items;
		symbol.line_count = (uint32_t)lines.count;
		op_pack_symbol(names, &symbol);
	}
	return true;
}
