#include "libop/store/pack.h"

struct op_pack *op_pack_create(void)
{
	return op_new(struct op_pack);
}

void op_pack_destroy(struct op_pack *pack)
{
	if (!pack)
		return;
	void *tables[] = { &pack->windows,   &pack->events, &pack->contexts, &pack->images,
			   &pack->locations, &pack->counts, &pack->arcs,     &pack->account,
			   &pack->symbols,   &pack->facts,  &pack->notes,    &pack->load };

	for (size_t i = 0; i < OP_ARRAY_SIZE(tables); i++)
		op_table_deinit(tables[i]);
	op_tree_deinit(&pack->stacks);
	op_vec_deinit(&pack->coverage);
	op_interner_deinit(&pack->strings);
	free(pack);
}

uint32_t op_pack_window(struct op_pack *pack, struct op_span window)
{
	return op_set_id(&pack->windows, window);
}

uint32_t op_pack_event(struct op_pack *pack, const struct op_event_info *event)
{
	struct op_event_info row = *event;

	row.name = op_intern(&pack->strings, event->name);
	row.requested = op_intern(&pack->strings, event->requested);
	row.description = op_intern(&pack->strings, event->description);
	row.unit_mask_description = op_intern(&pack->strings, event->unit_mask_description);
	row.extra = op_extra_intern(&pack->strings, event->extra);
	return op_set_id(&pack->events, row);
}

uint32_t op_pack_context(struct op_pack *pack, const struct op_context *context)
{
	struct op_context row = *context;

	row.application = op_intern(&pack->strings, context->application);
	row.cgroup = op_intern(&pack->strings, context->cgroup);
	row.comm = op_intern(&pack->strings, context->comm);
	row.extra = op_extra_intern(&pack->strings, context->extra);
	return op_set_id(&pack->contexts, row);
}

static struct op_image intern_image(struct op_pack *pack, const struct op_image *image)
{
	struct op_image row = *image;

	row.name = op_intern(&pack->strings, image->name);
	row.extra = op_extra_intern(&pack->strings, image->extra);
	row.anchor = op_intern(&pack->strings, image->anchor);
	row.segments = op_intern_bytes(&pack->strings, image->segments,
				       image->segment_count * sizeof(*image->segments));
	return row;
}

uint32_t op_pack_image(struct op_pack *pack, const struct op_image *image)
{
	struct op_image key = *image;

	key.name = op_intern(&pack->strings, image->name);
	key.extra = op_extra_intern(&pack->strings, image->extra);
	uint32_t id = op_table_find(&pack->images, build_id, key);

	if (id == OP_NONE)
		return op_table_id(&pack->images, build_id, intern_image(pack, image));
	struct op_image *row = &pack->images.items[id];

	if (!row->build_id.size)
		row->build_id = image->build_id;
	if (!row->segment_count && image->segment_count) {
		row->segments = intern_image(pack, image).segments;
		row->segment_count = image->segment_count;
	}
	if (!row->machine) {
		row->machine = image->machine;
		row->address_size = image->address_size;
	}
	if (!row->mtime_wall_ns)
		row->mtime_wall_ns = image->mtime_wall_ns;
	if (!*row->anchor) {
		if (image->anchor && *image->anchor)
			row->anchor = op_intern(&pack->strings, image->anchor);
		row->anchor_addr = image->anchor_addr;
	}
	return id;
}

void op_pack_replace_image(struct op_pack *pack, uint32_t id, const struct op_image *image)
{
	/* The index is left stale: it can miss this row, but never finds a wrong one. */
	pack->images.items[id] = intern_image(pack, image);
}

static const struct op_line *intern_lines(struct op_pack *pack, const struct op_symbol *symbol)
{
	size_t size = symbol->line_count * sizeof(*symbol->lines);
	OP_AUTO_FREE struct op_line *lines = op_memdup(symbol->lines, size);

	for (uint32_t i = 0; i < symbol->line_count; i++)
		lines[i].file = op_intern(&pack->strings, lines[i].file);
	return op_intern_bytes(&pack->strings, lines, size);
}

uint32_t op_pack_symbol(struct op_pack *pack, const struct op_symbol *symbol)
{
	const char *name = op_intern(&pack->strings, symbol->name);
	uint32_t id = op_table_id(&pack->symbols, code,
				  { .name = name,
				    .offset = symbol->offset,
				    .image = symbol->image,
				    .size = symbol->size });
	struct op_symbol *row = &pack->symbols.items[id];

	if (!row->code && symbol->code)
		row->code = op_intern_bytes(&pack->strings, symbol->code, symbol->size);
	if (!row->line_count && symbol->line_count) {
		row->lines = intern_lines(pack, symbol);
		row->line_count = symbol->line_count;
	}
	return id;
}

void op_pack_arc(struct op_pack *pack, const struct op_arc *arc)
{
	struct op_arc empty = *arc;

	empty.samples = 0;
	op_table_row(&pack->arcs, samples, empty)->samples += arc->samples;
}

void op_pack_load(struct op_pack *pack, const struct op_load *load)
{
	struct op_load *row = op_table_row(&pack->load, samples,
					   { load->wall_second, load->event, load->context });

	row->samples += load->samples;
	row->period += load->period;
}

void op_pack_tally(struct op_pack *pack, const struct op_tally *tally)
{
	struct op_tally empty = *tally;

	empty.value = 0;
	if (tally->value)
		op_table_row(&pack->account, value, empty)->value += tally->value;
}

void op_pack_cover(struct op_pack *pack, struct op_span span)
{
	size_t end = pack->coverage.count;

	while (end && pack->coverage.items[end - 1].start_wall_ns > span.end_wall_ns)
		end--;
	size_t first = end;

	for (; first && pack->coverage.items[first - 1].end_wall_ns >= span.start_wall_ns;
	     first--) {
		const struct op_span *joined = &pack->coverage.items[first - 1];

		span.start_wall_ns = OP_MIN(span.start_wall_ns, joined->start_wall_ns);
		span.end_wall_ns = OP_MAX(span.end_wall_ns, joined->end_wall_ns);
	}
	op_vec_splice(&pack->coverage, first, end - first, 1);
	pack->coverage.items[first] = span;
}

void op_pack_note(struct op_pack *pack, uint32_t window, const char *text)
{
	op_set_id(&pack->notes, { .text = op_intern(&pack->strings, text), .window = window });
}

void op_pack_set_fact(struct op_pack *pack, const char *key, const char *value)
{
	struct op_fact *fact =
		op_table_row(&pack->facts, value, { .key = op_intern(&pack->strings, key) });

	fact->value = op_intern(&pack->strings, value);
}

const char *op_pack_fact(const struct op_pack *pack, const char *key)
{
	op_for_each (fact, &pack->facts)
		if (!strcmp(fact->key, key))
			return fact->value;
	return NULL;
}

uint64_t op_pack_total(const struct op_pack *pack, uint32_t event, enum op_counter counter)
{
	uint64_t total = 0;

	op_for_each (tally, &pack->account)
		if (tally->counter == counter && (event == OP_NONE || tally->event == event))
			total += tally->value;
	return total;
}
