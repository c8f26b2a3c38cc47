/*
 * The message is written directly: it needs only two of protobuf's wire types, and a repeated
 * field's items may lie among other fields, so each goes out as soon as it is known.
 */
#include "libpp/export/pprof.h"

#include <inttypes.h>
#define ZLIB_CONST
#include <zlib.h>

#include "libop/base/text.h"
#include "libpp/export/export.h"
#include "libpp/format/escape.h"
#include "libpp/query/stack.h"
#include "libpp/query/summary.h"

enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };

enum profile_field {
	SAMPLE_TYPE = 1,
	SAMPLE = 2,
	MAPPING = 3,
	LOCATION = 4,
	FUNCTION = 5,
	STRING_TABLE = 6,
	TIME_NANOS = 9,
	DURATION_NANOS = 10,
	PERIOD_TYPE = 11,
	PERIOD = 12,
	COMMENT = 13,
	DEFAULT_SAMPLE_TYPE = 14,
};

enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3, LOCATION_LINE = 4 };

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8
#define GZIP_CHUNK_SIZE 65536

/* One segment of an image, at its link addresses. */
struct mapping {
	uint64_t bias; /* of a file: address less offset */
	uint32_t image, zero;

	uint64_t start, end;
	uint64_t own_samples; /* as the application's own file */
	bool has_lines;
};

/* A line has no file of its own, so a function is repeated for each file that it has lines in. */
struct function {
	const char *file;
	uint32_t function, zero;
};

struct context {
	uint32_t context;

	uint32_t first, size; /* its labels, in the encoder's */
};

struct event {
	uint32_t leader;

	struct pp_amount total;
};

/* The id of a mapping, location or function is its place in its table, plus one. */
struct encoder {
	const struct pp_profile *profile;
	const struct pp_pprof_part *part;
	struct op_buf *out;
	struct op_buf message, inner, labels;
	struct op_interner strings;
	OP_TABLE(struct event) events;
	OP_TABLE(struct context) contexts;
	OP_TABLE(uint32_t) locations; /* OP_STACK_CUT is one */
	OP_TABLE(struct function) functions;
	OP_TABLE(struct mapping) mappings;
};

static void encoder_deinit(struct encoder *encoder)
{
	op_vec_deinit(&encoder->message);
	op_vec_deinit(&encoder->inner);
	op_vec_deinit(&encoder->labels);
	op_interner_deinit(&encoder->strings);
	op_table_deinit(&encoder->events);
	op_table_deinit(&encoder->contexts);
	op_table_deinit(&encoder->locations);
	op_table_deinit(&encoder->functions);
	op_table_deinit(&encoder->mappings);
}

static void put_number(struct op_buf *buf, unsigned field, uint64_t value)
{
	if (!value)
		return;
	op_buf_varint(buf, field << 3 | WIRE_VARINT);
	op_buf_varint(buf, value);
}

/* Fields 1, 2 and so on. */
#define put_numbers(buf, ...)                                            \
	do {                                                             \
		const uint64_t values_[] = { __VA_ARGS__ };              \
		for (unsigned i_ = 0; i_ < OP_ARRAY_SIZE(values_); i_++) \
			put_number(buf, i_ + 1, values_[i_]);            \
	} while (0)

static void put_bytes(struct op_buf *buf, unsigned field, const void *bytes, size_t size)
{
	op_buf_varint(buf, field << 3 | WIRE_BYTES);
	op_buf_varint(buf, size);
	op_buf_append(buf, bytes, size);
}

/* Empties `contents`. */
static void put_nested(struct op_buf *buf, unsigned field, struct op_buf *contents)
{
	put_bytes(buf, field, contents->items, contents->count);
	contents->count = 0;
}

static uint32_t string_id(struct encoder *encoder, const char *raw)
{
	OP_AUTO_FREE char *text = op_printable(raw ? raw : "");

	return op_intern_id(&encoder->strings, text, strlen(text));
}

static void put_pair(struct encoder *encoder, struct op_buf *buf, unsigned field, const char *first,
		     const char *second)
{
	uint32_t first_id = string_id(encoder, first);

	put_numbers(&encoder->inner, first_id, string_id(encoder, second));
	put_nested(buf, field, &encoder->inner);
}

static int compare_events(const void *a, const void *b)
{
	return OP_COMPARE(((const struct event *)a)->leader, ((const struct event *)b)->leader);
}

static void put_types(struct encoder *encoder, const struct event *event)
{
	const struct op_event_info *info = &encoder->profile->pack->events.items[event->leader];
	bool is_alone = encoder->events.count == 1, is_clock = info->flags & OP_EVENT_CLOCK;
	OP_AUTO_FREE char *name = pp_export_event_name(encoder->profile, event->leader);
	OP_AUTO_FREE char *samples = op_asprintf("%s_samples", name);
	const char *type = encoder->part->time_type		     ?:
				   is_alone && pp_is_cpu_clock(info) ? "cpu" :
								       name;
	const char *unit = is_clock || encoder->part->time_type ? "nanoseconds" : "count";

	put_pair(encoder, encoder->out, SAMPLE_TYPE, is_alone ? "samples" : samples, "count");
	put_pair(encoder, encoder->out, SAMPLE_TYPE, type, unit);
	if (event != encoder->events.items)
		return;
	put_pair(encoder, encoder->out, PERIOD_TYPE, type, unit);
	put_number(encoder->out, PERIOD, event->total.period / OP_MAX(event->total.samples, 1));
	put_number(encoder->out, DEFAULT_SAMPLE_TYPE, string_id(encoder, type));
}

static void put_header(struct encoder *encoder)
{
	const struct pp_pprof_part *part = encoder->part;
	const uint32_t *leaders = encoder->profile->event_leaders.items;
	struct pp_losses losses = pp_losses_of(encoder->profile->pack, OP_NONE);

	string_id(encoder, "");
	for (const struct op_count *count = part->counts; count < part->counts + part->count_count;
	     count++)
		pp_amount_add(
			&op_table_row(&encoder->events, total, { leaders[count->event] })->total,
			pp_amount_of(count));
	op_vec_sort(&encoder->events, compare_events);
	op_for_each (event, &encoder->events)
		put_types(encoder, event);
	put_number(encoder->out, TIME_NANOS, part->span.start_wall_ns);
	put_number(encoder->out, DURATION_NANOS, part->span.end_wall_ns - part->span.start_wall_ns);
	if (losses.lost) {
		OP_AUTO_FREE char *comment =
			op_asprintf("%" PRIu64 " of the recording's %" PRIu64 " samples were lost",
				    losses.lost, losses.due);

		put_number(encoder->out, COMMENT, string_id(encoder, comment));
	}
}

/* Numbers go as text: pprof drops a numeric label of 0, and would scale a pid like a size. */
static void put_labels(struct encoder *encoder, const struct op_context *who)
{
	const char *const texts[][2] = { { "application", who->application },
					 { "cgroup", who->cgroup },
					 { "thread", who->comm },
					 { "main", op_context_process(who).main ?: "" } };
	const char *const keys[] = { "pid", "tid", "cpu" };
	const int32_t numbers[] = { who->tgid, who->tid, who->cpu };

	for (size_t i = 0; i < OP_ARRAY_SIZE(texts); i++)
		if (*texts[i][1])
			put_pair(encoder, &encoder->labels, SAMPLE_LABEL, texts[i][0], texts[i][1]);
	for (size_t i = 0; i < OP_ARRAY_SIZE(keys); i++) {
		OP_AUTO_FREE char *text = op_asprintf("%" PRId32, numbers[i]);

		if (numbers[i] != OP_NOT_SEPARATED)
			put_pair(encoder, &encoder->labels, SAMPLE_LABEL, keys[i], text);
	}
}

static void append_labels(struct encoder *encoder, uint32_t id)
{
	uint32_t known = encoder->contexts.count;
	struct context *context = op_table_row(&encoder->contexts, first, { id });

	if (encoder->contexts.count > known) {
		context->first = (uint32_t)encoder->labels.count;
		put_labels(encoder, &encoder->profile->pack->contexts.items[id]);
		context->size = (uint32_t)encoder->labels.count - context->first;
	}
	if (context->size)
		op_buf_append(&encoder->message, encoder->labels.items + context->first,
			      context->size);
}

static bool has_file(const struct op_image *image)
{
	return image->kind == OP_IMAGE_FILE || image->kind == OP_IMAGE_VDSO;
}

static struct mapping *mapping_of(struct encoder *encoder, uint32_t location)
{
	const struct pp_profile *profile = encoder->profile;
	struct op_location where = profile->pack->locations.items[location];
	uint64_t vma = profile->names->places.items[location].vma;
	bool is_file = has_file(&profile->pack->images.items[where.image]);
	struct mapping *mapping = op_table_row(
		&encoder->mappings, start,
		{ .bias = is_file ? vma - where.offset : 0, .image = where.image, .start = vma });

	mapping->start = OP_MIN(mapping->start, vma);
	mapping->end = OP_MAX(mapping->end, vma + 1);
	return mapping;
}

static void put_sample(struct encoder *encoder, const struct op_count *count)
{
	const struct op_pack *pack = encoder->profile->pack;
	uint32_t node = count->callers, image = pp_profile_image(encoder->profile, count->location);

	op_buf_varint(&encoder->inner, op_set_id(&encoder->locations, count->location) + 1);
	while (op_stack_is_node(node)) {
		struct op_stack_node call = op_pack_node(pack, node);

		op_buf_varint(&encoder->inner, op_set_id(&encoder->locations, call.location) + 1);
		node = call.parent;
	}
	if (node == OP_STACK_CUT)
		op_buf_varint(&encoder->inner, op_set_id(&encoder->locations, OP_STACK_CUT) + 1);
	put_nested(&encoder->message, SAMPLE_LOCATIONS, &encoder->inner);
	op_for_each (event, &encoder->events) {
		bool is_it = event->leader == encoder->profile->event_leaders.items[count->event];

		op_buf_varint(&encoder->inner, is_it ? count->samples : 0);
		op_buf_varint(&encoder->inner, is_it ? count->period : 0);
	}
	put_nested(&encoder->message, SAMPLE_VALUES, &encoder->inner);
	if (!encoder->part->without_labels)
		append_labels(encoder, count->context);
	if (!encoder->part->without_labels && encoder->profile->waits.are_shown)
		put_pair(encoder, &encoder->message, SAMPLE_LABEL, "state",
			 pp_state_name(pp_state_of(&pack->events.items[count->event])));
	put_nested(encoder->out, SAMPLE, &encoder->message);
	if (pack->images.items[image].name == pack->contexts.items[count->context].application)
		mapping_of(encoder, count->location)->own_samples += count->samples;
}

static void put_line(struct encoder *encoder, uint32_t function, const char *file, uint32_t line)
{
	put_numbers(&encoder->inner, op_set_id(&encoder->functions, { file, function }) + 1, line);
	put_nested(&encoder->message, LOCATION_LINE, &encoder->inner);
}

static void put_location(struct encoder *encoder, uint32_t id)
{
	const struct pp_profile *profile = encoder->profile;
	uint32_t location = encoder->locations.items[id];

	if (location == OP_STACK_CUT) {
		put_numbers(&encoder->message, id + 1);
		put_line(encoder, PP_TRUNCATED, NULL, 0);
	} else {
		const struct pp_place *place = &profile->names->places.items[location];
		const struct pp_frame *frame = &profile->names->frames.items[place->first_frame];
		struct mapping *mapping = mapping_of(encoder, location);

		mapping->has_lines |= frame->file != NULL;
		put_numbers(&encoder->message, id + 1,
			    (uint64_t)(mapping - encoder->mappings.items) + 1, place->vma);
		for (uint32_t left = place->frame_count; left--; frame++)
			put_line(encoder, profile->identity.functions.items[frame->function],
				 frame->file, frame->line);
	}
	put_nested(encoder->out, LOCATION, &encoder->message);
}

static void put_function(struct encoder *encoder, uint32_t id)
{
	const struct pp_function cut = { .name = PP_TRUNCATED_NAME, .raw_name = PP_TRUNCATED_NAME };
	struct function key = encoder->functions.items[id];
	const struct pp_function *function =
		key.function == PP_TRUNCATED ?
			&cut :
			&encoder->profile->names->functions.items[key.function];
	const char *file = key.file ? key.file : function->file;
	uint32_t name = string_id(encoder, function->name);
	uint32_t raw_name = string_id(encoder, function->raw_name);

	put_numbers(&encoder->message, id + 1, name, raw_name, string_id(encoder, file),
		    file == function->file ? function->line : 0);
	put_nested(encoder->out, FUNCTION, &encoder->message);
}

/* pprof finds the segment for its disassembler by the mapping's bounds. */
static void widen_to_segment(struct mapping *mapping, const struct op_image *image)
{
	for (uint32_t i = 0; i < image->segment_count; i++) {
		struct op_segment segment = image->segments[i];

		if (mapping->start - segment.elf_vaddr < segment.file_size) {
			mapping->start = segment.elf_vaddr;
			mapping->end = OP_MAX(mapping->end, segment.elf_vaddr + segment.file_size);
			return;
		}
	}
}

/*
 * Every mapping claims to have its functions, or pprof would name it from whatever file it finds.
 */
static void put_mapping(struct encoder *encoder, struct mapping *mapping)
{
	const struct op_image *image = &encoder->profile->pack->images.items[mapping->image];
	OP_AUTO_FREE char *label = op_image_label(image, true);
	uint32_t name =
		string_id(encoder, image->kind == OP_IMAGE_KERNEL ? "[kernel.kallsyms]" : label);
	char hex[OP_ID_HEX_SIZE];

	if (has_file(image))
		widen_to_segment(mapping, image);
	put_numbers(&encoder->message, (uint64_t)(mapping - encoder->mappings.items) + 1,
		    mapping->start, mapping->end,
		    has_file(image) ? mapping->start - mapping->bias : 0, name,
		    string_id(encoder, op_id_format(&image->build_id, hex)), true,
		    mapping->has_lines, mapping->has_lines, mapping->has_lines);
	put_nested(encoder->out, MAPPING, &encoder->message);
}

/* The first is taken for the main binary. */
static void put_mappings(struct encoder *encoder)
{
	struct mapping *busiest = encoder->mappings.items;

	op_for_each (mapping, &encoder->mappings)
		if (mapping->own_samples > busiest->own_samples)
			busiest = mapping;
	if (busiest)
		put_mapping(encoder, busiest);
	op_for_each (mapping, &encoder->mappings)
		if (mapping != busiest)
			put_mapping(encoder, mapping);
}

void pp_buf_pprof(struct op_buf *buf, const struct pp_profile *profile,
		  const struct pp_pprof_part *part)
{
	OP_CLEANUP(encoder_deinit) struct encoder encoder = { profile, part, buf };

	put_header(&encoder);
	for (size_t i = 0; i < part->count_count; i++) {
		put_sample(&encoder, &part->counts[i]);
		pp_export_progress(part->progress, i + 1, part->count_count);
	}
	for (uint32_t id = 0; id < encoder.locations.count; id++)
		put_location(&encoder, id);
	for (uint32_t id = 0; id < encoder.functions.count; id++)
		put_function(&encoder, id);
	put_mappings(&encoder);
	op_for_each (string, &encoder.strings.entries)
		put_bytes(buf, STRING_TABLE, string->bytes, string->size);
}

static void compress_into(struct op_buf *buf, const struct op_buf *bytes,
			  struct op_progress progress)
{
	z_stream stream = { .next_in = bytes->items };
	size_t left = bytes->count;

	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		op_out_of_memory();
	for (int result = Z_OK; result != Z_STREAM_END;) {
		if (!stream.avail_in) {
			stream.avail_in = (uInt)OP_MIN(left, GZIP_CHUNK_SIZE);
			left -= stream.avail_in;
		}
		stream.next_out = op_buf_extend(buf, GZIP_CHUNK_SIZE);
		stream.avail_out = GZIP_CHUNK_SIZE;
		result = deflate(&stream, left ? Z_NO_FLUSH : Z_FINISH);
		buf->count -= stream.avail_out;
		op_progress_report(progress, "Compressing", bytes->count - left, bytes->count);
	}
	deflateEnd(&stream);
}

void pp_buf_gzip(struct op_buf *buf, const struct op_buf *bytes)
{
	compress_into(buf, bytes, (struct op_progress){ 0 });
}

struct op_error *pp_export_pprof(const struct pp_export *export, FILE *out)
{
	const struct op_pack *pack = export->profile->pack;
	struct pp_pprof_part whole = { .counts = pack->counts.items,
				       .count_count = pack->counts.count,
				       .span = pp_coverage_of(pack).span,
				       .progress = export->options->names.progress };
	OP_AUTO_BUF message = { 0 };
	OP_AUTO_BUF packed = { 0 };

	pp_buf_pprof(&message, export->profile, &whole);
	compress_into(&packed, &message, whole.progress);
	pp_buf_flush(&packed, out);
	return NULL;
}
