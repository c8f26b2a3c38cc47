#include "libpp/fleet/lexicon.h"

#include <errno.h>

#include "libop/base/text.h"
#include "libpp/fleet/schema.h"
#include "libpp/symbol/demangle.h"

/* A symbol's offset is its place among the pack's symbols, above its kind. */
#define KIND_BITS 4

void pp_lexicon_deinit(struct pp_lexicon *lexicon)
{
	for (size_t i = 0; i < PP_DICTIONARY_COUNT; i++)
		op_table_deinit(&lexicon->entries[i]);
}

void pp_lexicon_want(struct pp_lexicon *lexicon, enum pp_dictionary dictionary, uint64_t id)
{
	op_table_id(&lexicon->entries[dictionary], row, { .id = id, .row = OP_NONE });
}

uint32_t pp_lexicon_row(const struct pp_lexicon *lexicon, enum pp_dictionary dictionary,
			uint64_t id)
{
	uint32_t entry = op_table_find(&lexicon->entries[dictionary], row, { .id = id });

	return entry == OP_NONE ? OP_NONE : lexicon->entries[dictionary].items[entry].row;
}

static const char *get_string(struct pp_lexicon *lexicon, struct op_cursor *rows)
{
	return pp_row_get_string(rows, &lexicon->pack->strings);
}

static uint32_t get_kind(struct pp_lexicon *lexicon, struct op_cursor *rows,
			 const char *(*spell)(uint32_t kind))
{
	const char *text = get_string(lexicon, rows);

	for (uint32_t kind = 0; spell(kind); kind++)
		if (!strcmp(spell(kind), text))
			return kind;
	return 0;
}

static uint32_t read_event(struct pp_lexicon *lexicon, struct op_cursor *rows)
{
	struct op_event_info event = { .name = get_string(lexicon, rows) };

	event.requested = get_string(lexicon, rows);
	event.description = get_string(lexicon, rows);
	event.unit_mask_description = get_string(lexicon, rows);
	event.unit_mask = op_cursor_u64(rows);
	event.count = op_cursor_u64(rows);
	event.frequency_hz = op_cursor_u32(rows);
	event.flags = op_cursor_u32(rows);
	return op_pack_event(lexicon->pack, &event);
}

static uint32_t read_context(struct pp_lexicon *lexicon, struct op_cursor *rows)
{
	struct op_context who = { .tgid = OP_NOT_SEPARATED,
				  .tid = OP_NOT_SEPARATED,
				  .cpu = OP_NOT_SEPARATED };

	who.application = get_string(lexicon, rows);
	who.cgroup = get_string(lexicon, rows);
	who.comm = get_string(lexicon, rows);
	return op_pack_context(lexicon->pack, &who);
}

static uint32_t read_image(struct pp_lexicon *lexicon, struct op_cursor *rows)
{
	struct op_image image = { .name = get_string(lexicon, rows) };

	image.kind = get_kind(lexicon, rows, pp_schema_image_kind);
	for (const char *hex = get_string(lexicon, rows);
	     hex[0] && hex[1] && image.id.size < sizeof(image.id.bytes); hex += 2)
		image.id.bytes[image.id.size++] =
			(uint8_t)strtoul((char[]){ hex[0], hex[1], '\0' }, NULL, 16);
	image.build_id = image.id;
	return op_pack_image(lexicon->pack, &image);
}

static void skip_string(struct op_cursor *rows)
{
	op_cursor_bytes(rows, op_cursor_varint(rows));
}

static void want_images(struct pp_lexicon *lexicon, struct op_cursor symbols)
{
	while (op_cursor_left(&symbols)) {
		op_cursor_u64(&symbols);
		pp_lexicon_want(lexicon, PP_IMAGES, op_cursor_u64(&symbols));
		skip_string(&symbols);
		skip_string(&symbols);
		op_cursor_u64(&symbols);
		skip_string(&symbols);
	}
}

/* What follows the name in "work [a.c]", or NULL. The caller frees it. */
static char *origin_in(const char *shown, const char *raw_name)
{
	OP_AUTO_FREE char *name =
		op_ends_with(shown, "]") ? pp_demangle_name(raw_name, PP_DEMANGLE_NORMAL) : NULL;

	if (!name || !op_starts_with(shown, name) || !op_starts_with(shown + strlen(name), " ["))
		return NULL;
	shown += strlen(name) + strlen(" [");
	return op_strndup(shown, strlen(shown) - 1);
}

static uint32_t read_symbol(struct pp_lexicon *lexicon, struct op_cursor *rows)
{
	struct op_pack *pack = lexicon->pack;
	struct op_symbol symbol = { .image =
					    pp_lexicon_row(lexicon, PP_IMAGES, op_cursor_u64(rows)),
				    .size = 1 };

	symbol.offset = (uint64_t)pack->symbols.count << KIND_BITS |
			get_kind(lexicon, rows, pp_schema_function_kind);
	symbol.name = get_string(lexicon, rows);
	op_cursor_u64(rows);

	OP_AUTO_FREE char *origin = origin_in(get_string(lexicon, rows), symbol.name);

	symbol.lines = &(struct op_line){ .file = origin };
	symbol.line_count = origin != NULL;
	op_pack_symbol(pack, &symbol);
	return op_pack_location(pack, symbol.image, symbol.offset);
}

static void want_symbols(struct pp_lexicon *lexicon, struct op_cursor stacks)
{
	while (op_cursor_left(&stacks)) {
		op_cursor_u64(&stacks);
		op_cursor_u8(&stacks);
		for (uint64_t left = op_cursor_varint(&stacks); pp_row_more(&stacks, &left);)
			pp_lexicon_want(lexicon, PP_SYMBOLS, op_cursor_u64(&stacks));
	}
}

/* The last frame is the sampled function, which its counts name themselves. */
static uint32_t read_stack(struct pp_lexicon *lexicon, struct op_cursor *rows)
{
	uint32_t callers = op_cursor_u8(rows) ? OP_STACK_CUT : OP_STACK_ROOT;

	for (uint64_t left = op_cursor_varint(rows); pp_row_more(rows, &left);) {
		uint32_t location = pp_lexicon_row(lexicon, PP_SYMBOLS, op_cursor_u64(rows));

		if (left)
			callers = op_pack_stack(lexicon->pack, callers, location);
	}
	return callers;
}

static uint32_t (*const readers[])(struct pp_lexicon *lexicon, struct op_cursor *rows) = {
	[PP_EVENTS] = read_event,   [PP_CONTEXTS] = read_context, [PP_IMAGES] = read_image,
	[PP_SYMBOLS] = read_symbol, [PP_STACKS] = read_stack,
};

static struct op_error *download(struct pp_lexicon *lexicon, enum pp_dictionary dictionary,
				 struct op_buf *ret)
{
	const char *columns = pp_dictionary_columns(dictionary);
	int key = (int)strcspn(columns, ",");
	/* The order makes a report the same on every run, and prefers a name that has its file. */
	OP_AUTO_FREE char *sql = op_asprintf(
		"SELECT %s FROM $.%s WHERE %.*s IN wanted_ids ORDER BY %.*s%s LIMIT 1 BY %.*s",
		columns, pp_dictionary_table(dictionary), key, columns, key, columns,
		dictionary == PP_SYMBOLS ? ", length(name) DESC" : "", key, columns);
	OP_AUTO_BUF ids = { 0 };
	const struct pp_set sets[] = { { "wanted_ids", "id UInt64", &ids }, { 0 } };
	struct op_cursor rows;

	op_for_each (entry, &lexicon->entries[dictionary])
		if (!entry->is_fetched)
			op_buf_uint(&ids, entry->id, 8);
	if (!ids.count)
		return NULL;
	OP_TRY(pp_engine_select(lexicon->engine, sql, sets, &rows));
	op_buf_append(ret, rows.bytes, rows.size);
	return NULL;
}

static struct op_error *take(struct pp_lexicon *lexicon, enum pp_dictionary dictionary,
			     const struct op_buf *answer)
{
	struct op_cursor rows = op_cursor_over(answer->items, answer->count);
	size_t missing = 0;

	while (op_cursor_left(&rows)) {
		uint64_t id = op_cursor_u64(&rows);
		uint32_t row = readers[dictionary](lexicon, &rows);

		*op_table_row(&lexicon->entries[dictionary], row, { .id = id }) =
			(struct pp_lexicon_entry){ id, row, true };
	}
	OP_TRY(pp_engine_check(lexicon->engine, &rows));
	op_for_each (entry, &lexicon->entries[dictionary])
		missing += !entry->is_fetched;
	if (missing)
		return op_error_new(
			ENOKEY,
			"the table %s lacks %zu rows that samples refer to; restore it, or run opexport --resend on the hosts",
			pp_dictionary_table(dictionary), missing);
	return NULL;
}

/* A database that no sender of this release has written to lacks the table. */
static struct op_error *fetch_processes(struct pp_lexicon *lexicon)
{
	struct op_pack *pack = lexicon->pack;
	OP_AUTO_BUF answer = { 0 };

	op_for_each (entry, &lexicon->entries[PP_CONTEXTS])
		pp_lexicon_want(lexicon, PP_PROCESSES, entry->id);

	OP_AUTO(op_error) *error = download(lexicon, PP_PROCESSES, &answer);
	struct op_cursor rows = op_cursor_over(answer.items, answer.count);

	if (error)
		return error->code == ENOENT ? NULL : op_steal(error);
	while (op_cursor_left(&rows)) {
		uint32_t entry = op_table_find(&lexicon->entries[PP_CONTEXTS], row,
					       { .id = op_cursor_u64(&rows) });
		struct op_process process = { .pid = (int32_t)op_cursor_u32(&rows) };

		process.started_wall_ns = op_cursor_u64(&rows);
		process.main = get_string(lexicon, &rows);
		process.main = *process.main ? process.main : NULL;
		if (entry == OP_NONE)
			continue;

		uint32_t *row = &lexicon->entries[PP_CONTEXTS].items[entry].row;
		struct op_context who = pack->contexts.items[*row];

		op_context_enter_process(&pack->strings, &who, &process);
		*row = op_pack_context(pack, &who);
	}
	return pp_engine_check(lexicon->engine, &rows);
}

/*
 * Stacks refer to symbols, and those to images: they are fetched in that order, and linked in the
 * other.
 */
struct op_error *pp_lexicon_fetch(struct pp_lexicon *lexicon)
{
	struct op_buf answers[PP_DICTIONARY_COUNT] = { 0 };
	struct op_error *error = NULL;

	for (enum pp_dictionary i = PP_PROCESSES; !error && i--;) {
		error = download(lexicon, i, &answers[i]);
		if (i == PP_STACKS)
			want_symbols(lexicon, op_cursor_over(answers[i].items, answers[i].count));
		if (i == PP_SYMBOLS)
			want_images(lexicon, op_cursor_over(answers[i].items, answers[i].count));
	}
	for (enum pp_dictionary i = 0; i < PP_PROCESSES; i++) {
		if (!error)
			error = take(lexicon, i, &answers[i]);
		op_vec_deinit(&answers[i]);
	}
	return error || !lexicon->wants_processes ? error : fetch_processes(lexicon);
}

struct pp_names *pp_lexicon_names(const struct op_pack *pack,
				  const struct pp_names_options *options)
{
	struct pp_names *names = op_new(struct pp_names);

	for (uint32_t id = 0; id < pack->images.count; id++)
		op_vec_push(
			&names->images,
			{ PP_IMAGE_NAMED,
			  "its host had no names for this code; opreport --stats there says why" });
	for (uint32_t id = 0; id < pack->symbols.count; id++) {
		const struct op_symbol *symbol = &pack->symbols.items[id];
		OP_AUTO_FREE char *name = pp_demangle_name(symbol->name, options->demangle);
		bool has_namesakes = options->namesakes && symbol->line_count;

		op_vec_push(
			&names->functions,
			{ .name = op_intern(&names->strings, name),
			  .raw_name = op_intern(&names->strings, symbol->name),
			  .origin = has_namesakes ?
					    op_intern(&names->strings, symbol->lines->file) :
					    NULL,
			  .has_namesakes = has_namesakes,
			  .image = symbol->image,
			  .offset = symbol->offset,
			  .kind = (enum pp_function_kind)(symbol->offset % (1U << KIND_BITS)) });
		op_vec_push(&names->frames, { .function = id });
	}
	op_for_each (location, &pack->locations) {
		uint32_t function = (uint32_t)(location->offset >> KIND_BITS);

		op_vec_push(&names->places,
			    { .function = function, .first_frame = function, .frame_count = 1 });
	}
	return names;
}
