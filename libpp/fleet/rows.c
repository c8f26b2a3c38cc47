#include "libpp/fleet/rows.h"

#include "libop/base/hash.h"
#include "libpp/fleet/schema.h"
#include "libpp/symbol/demangle.h"

static const char *const layouts[][2] = {
	[PP_EVENTS] = { "events", "event, name, requested, description, unit_mask_description, "
				  "unit_mask, count, frequency, flags" },
	[PP_CONTEXTS] = { "contexts", "context, program, cgroup, comm" },
	[PP_IMAGES] = { "images", "image, path, kind, build" },
	[PP_SYMBOLS] = { "symbols", "symbol, image, kind, raw_name, offset, name" },
	[PP_STACKS] = { "stacks", "stack, truncated, frames" },
	[PP_PROCESSES] = { "processes", "context, tgid, started_ns, main" },
};

const char *pp_dictionary_table(enum pp_dictionary dictionary)
{
	return layouts[dictionary][0];
}

const char *pp_dictionary_columns(enum pp_dictionary dictionary)
{
	return layouts[dictionary][1];
}

void pp_rows_init(struct pp_rows *rows, const struct pp_profile *profile, union pp_ids *known)
{
	const struct op_pack *pack = profile->pack;

	*rows = (struct pp_rows){
		.profile = profile,
		.known = known,
		.events = op_calloc(pack->events.count, 2 * sizeof(uint64_t)),
		.contexts = op_calloc(pack->contexts.count, sizeof(uint64_t)),
		.applications = op_calloc(pack->contexts.count, sizeof(uint64_t)),
		.images = op_calloc(pack->images.count, sizeof(uint64_t)),
		.symbols = op_calloc(profile->names->functions.count, sizeof(uint64_t)),
	};
}

void pp_rows_deinit(struct pp_rows *rows)
{
	for (size_t i = 0; i < PP_DICTIONARY_COUNT; i++)
		op_vec_deinit(&rows->dictionaries[i]);
	free(rows->events);
	free(rows->contexts);
	free(rows->applications);
	free(rows->images);
	free(rows->symbols);
	op_vec_deinit(&rows->frames);
	op_vec_deinit(&rows->row);
}

static uint64_t id_of_row(const struct pp_rows *rows, enum pp_dictionary dictionary)
{
	return op_hash64(rows->row.items, rows->row.count) + dictionary ?: 1;
}

/* Takes the row that has been built, which is everything but the id. */
static uint64_t enter_as(struct pp_rows *rows, enum pp_dictionary dictionary, uint64_t id)
{
	uint32_t known = rows->known->count;

	if (op_set_id(rows->known, id) == known) {
		op_buf_uint(&rows->dictionaries[dictionary], id, 8);
		op_buf_append(&rows->dictionaries[dictionary], rows->row.items, rows->row.count);
	}
	rows->row.count = 0;
	return id;
}

static uint64_t enter(struct pp_rows *rows, enum pp_dictionary dictionary)
{
	return enter_as(rows, dictionary, id_of_row(rows, dictionary));
}

uint64_t pp_rows_event(struct pp_rows *rows, uint32_t event, uint32_t more_flags)
{
	const struct op_event_info *info = &rows->profile->pack->events.items[event];
	uint64_t *id = &rows->events[2 * event + (more_flags != 0)];

	if (*id)
		return *id;
	pp_row_put_string(&rows->row, info->name);
	pp_row_put_string(&rows->row, info->requested);
	pp_row_put_string(&rows->row, info->description);
	pp_row_put_string(&rows->row, info->unit_mask_description);
	op_buf_uint(&rows->row, info->unit_mask, 8);
	op_buf_uint(&rows->row, info->count, 8);
	op_buf_uint(&rows->row, info->frequency_hz, 4);
	op_buf_uint(&rows->row, info->flags | more_flags, 4);
	return *id = enter(rows, PP_EVENTS);
}

static uint64_t enter_context(struct pp_rows *rows, const char *application, const char *cgroup,
			      const char *comm)
{
	pp_row_put_string(&rows->row, application);
	pp_row_put_string(&rows->row, cgroup);
	pp_row_put_string(&rows->row, comm);
	return enter(rows, PP_CONTEXTS);
}

static uint64_t enter_process(struct pp_rows *rows, const struct op_context *who)
{
	struct op_process process = op_context_process(who);
	struct op_buf *processes = &rows->dictionaries[PP_PROCESSES];
	size_t context_size;

	pp_row_put_string(&rows->row, who->application);
	pp_row_put_string(&rows->row, who->cgroup);
	pp_row_put_string(&rows->row, who->comm);
	context_size = rows->row.count;
	op_buf_uint(&rows->row, (uint32_t)process.pid, 4);
	op_buf_uint(&rows->row, process.started_wall_ns, 8);
	pp_row_put_string(&rows->row, process.main ?: "");

	uint64_t id = id_of_row(rows, PP_CONTEXTS);

	if (op_set_find(rows->known, id) == OP_NONE) {
		op_buf_uint(processes, id, 8);
		op_buf_append(processes, rows->row.items + context_size,
			      rows->row.count - context_size);
	}
	rows->row.count = context_size;
	return enter_as(rows, PP_CONTEXTS, id);
}

/* What ties an image to one boot or one process is left out, so that hosts add up. */
static uint64_t image_id(struct pp_rows *rows, uint32_t index)
{
	const struct op_image *image = &rows->profile->pack->images.items[index];
	char hex[OP_ID_HEX_SIZE];

	if (rows->images[index])
		return rows->images[index];
	pp_row_put_string(&rows->row, image->name);
	pp_row_put_string(&rows->row, pp_schema_image_kind(image->kind) ?: "unknown");
	pp_row_put_string(&rows->row,
			  op_id_format(op_image_is_linked(image) && !image->build_id.size ?
					       &image->id :
					       &image->build_id,
				       hex));
	return rows->images[index] = enter(rows, PP_IMAGES);
}

static uint64_t symbol_id(struct pp_rows *rows, uint32_t location)
{
	uint32_t index = pp_profile_function(rows->profile, location);

	if (rows->symbols[index])
		return rows->symbols[index];
	const struct pp_function *function = &rows->profile->names->functions.items[index];
	const struct op_image *image = &rows->profile->pack->images.items[function->image];
	bool is_bare_region = image->kind == OP_IMAGE_ANON && function->kind == PP_FUNCTION_UNNAMED;
	const char *raw_name = is_bare_region ? image->name : function->raw_name;
	OP_AUTO_FREE char *name = pp_demangle_name(raw_name, PP_DEMANGLE_NORMAL);

	op_buf_uint(&rows->row, image_id(rows, function->image), 8);
	pp_row_put_string(&rows->row, pp_schema_function_kind(function->kind));
	pp_row_put_string(&rows->row, raw_name);
	op_buf_uint(&rows->row, op_image_is_linked(image) ? function->offset : 0, 8);

	const char *origin = function->has_namesakes ? function->origin : NULL;
	size_t size = rows->row.count;

	/* With no offset, as in the kernel, nothing else sets it apart from its namesakes. */
	if (origin && !op_image_is_linked(image))
		op_buf_puts(&rows->row, origin);

	/* Hosts whose demanglers differ still agree on the id. */
	uint64_t id = id_of_row(rows, PP_SYMBOLS);
	OP_AUTO_FREE char *shown = origin ? op_asprintf("%s [%s]", name, origin) : NULL;

	rows->row.count = size;
	pp_row_put_string(&rows->row, shown ?: name);
	return rows->symbols[index] = enter_as(rows, PP_SYMBOLS, id);
}

static uint64_t stack_id(struct pp_rows *rows, const struct op_count *count)
{
	const struct op_pack *pack = rows->profile->pack;
	uint32_t node = count->callers;

	if (node == OP_STACK_UNRECORDED)
		return 0;
	rows->frames.count = 0;
	op_vec_push(&rows->frames, symbol_id(rows, count->location));
	for (; op_stack_is_node(node); node = op_pack_node(pack, node).parent)
		op_vec_push(&rows->frames, symbol_id(rows, op_pack_node(pack, node).location));
	op_buf_uint(&rows->row, node == OP_STACK_CUT, 1);
	op_buf_varint(&rows->row, rows->frames.count);
	while (rows->frames.count)
		op_buf_uint(&rows->row, rows->frames.items[--rows->frames.count], 8);
	return enter(rows, PP_STACKS);
}

struct pp_count_ids pp_rows_count(struct pp_rows *rows, const struct op_count *count)
{
	const struct op_context *who = &rows->profile->pack->contexts.items[count->context];
	struct pp_count_ids ids;

	if (!rows->contexts[count->context]) {
		rows->contexts[count->context] =
			who->tgid != OP_NOT_SEPARATED ?
				enter_process(rows, who) :
				enter_context(rows, who->application, who->cgroup, who->comm);
		rows->applications[count->context] = enter_context(rows, who->application, "", "");
	}
	ids.event =
		pp_rows_event(rows, count->event,
			      pp_is_marked_idle(rows->profile->pack, count) ? PP_EVENT_IDLE : 0);
	ids.application = rows->applications[count->context];
	ids.context = rows->contexts[count->context];
	ids.image = image_id(rows, pp_profile_image(rows->profile, count->location));
	ids.symbol = symbol_id(rows, count->location);
	ids.stack = stack_id(rows, count);
	return ids;
}
