/*
 * LLVM's text sample profile: for each function, its samples by line and discriminator, and nested
 * within, those of each call that was inlined. Lines count from the function's declaration.
 */
#include <dwarf.h>
#include <inttypes.h>

#include "libop/base/text.h"
#include "libpp/export/export.h"
#include "libpp/format/escape.h"
#include "libpp/symbol/binary.h"

#define LINE_OFFSET_MASK 0xffff
#define MAX_LISTED 3

/* A function, one inlined call of one, or, with no name, a line. */
struct node {
	const char *name;
	uint32_t parent, line_offset, discriminator, zero;

	uint64_t samples, head_samples;
	uint32_t first_child; /* in the writer's order; 0 if it has none */
};

struct writer {
	const struct pp_profile *profile;
	struct op_notifier notifier;
	uint32_t event, image;
	struct pp_binary *binary;
	bool is_gcc, lacks_declarations;
	const char **function_names;
	struct op_interner names;
	OP_TABLE(struct node) nodes;
	OP_VEC(struct node *) order;
	struct op_buf text;
};

static void writer_deinit(struct writer *writer)
{
	pp_binary_destroy(writer->binary);
	free(writer->function_names);
	op_interner_deinit(&writer->names);
	op_table_deinit(&writer->nodes);
	op_vec_deinit(&writer->order);
	op_vec_deinit(&writer->text);
}

struct candidate {
	uint32_t image;

	bool is_program, has_lines;
	uint64_t samples;
};

union candidates OP_TABLE_BODY(struct candidate);

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return OP_COMPARE(b->is_program, a->is_program)	  ?:
		       OP_COMPARE(b->samples, a->samples) ?:
							    OP_COMPARE(a->image, b->image);
}

/* Programs if there are any, else libraries; the busiest first. */
static void list_candidates(const struct writer *writer, union candidates *ret)
{
	const struct pp_profile *profile = writer->profile;

	op_for_each (count, &profile->pack->counts) {
		uint32_t id = pp_profile_image(profile, count->location);
		const struct op_image *image = &profile->pack->images.items[id];
		const struct pp_place *place = &profile->names->places.items[count->location];

		if (image->kind != OP_IMAGE_FILE ||
		    profile->event_leaders.items[count->event] != writer->event)
			continue;
		struct candidate *candidate = op_table_row(ret, is_program, { id });

		candidate->is_program |=
			image->name == profile->pack->contexts.items[count->context].application;
		candidate->has_lines |= profile->names->frames.items[place->first_frame].line != 0;
		candidate->samples += count->samples;
	}
	op_vec_sort(ret, compare_candidates);
	while (ret->count && ret->items[ret->count - 1].is_program != ret->items[0].is_program)
		ret->count--;
}

static struct op_error *check_one_path(const struct op_image *images,
				       const union candidates *candidates)
{
	OP_AUTO_TABLE(const char *) paths = { 0 };
	OP_AUTO_BUF list = { 0 };

	op_for_each (candidate, candidates)
		op_set_id(&paths, images[candidate->image].name);
	if (paths.count == 1)
		return NULL;
	for (uint32_t i = 0; i < OP_MIN(paths.count, MAX_LISTED); i++)
		op_buf_printf(&list, "%s%s", i ? ", " : "", paths.items[i]);
	return op_error_new(EINVAL,
			    "an LLVM profile is of one binary, and these samples are in %" PRIu32
			    " (%s%s); add the path of a program, or lib-image:PATH for a library",
			    paths.count, op_buf_text(&list),
			    paths.count > MAX_LISTED ? ", ..." : "");
}

/* Of several builds, the newest is the nearest to the source that is about to be compiled. */
static struct op_error *choose_image(struct writer *writer)
{
	const struct op_image *images = writer->profile->pack->images.items;
	OP_CLEANUP(op_table_deinit) union candidates candidates = { 0 };
	const struct candidate *best = NULL;
	uint64_t samples = 0;

	list_candidates(writer, &candidates);
	if (!candidates.count)
		return op_error_new(
			ENOENT,
			"an LLVM profile is of a program or a library, and none of these samples is in one; opreport lists the images");
	OP_TRY(check_one_path(images, &candidates));
	op_for_each (candidate, &candidates) {
		samples += candidate->samples;
		if (candidate->has_lines && (!best || images[candidate->image].mtime_wall_ns >
							      images[best->image].mtime_wall_ns))
			best = candidate;
	}
	if (!best)
		return op_error_new(
			ENOENT,
			"an LLVM profile needs source lines, and none were found for the build of %s that was sampled; point --image-path at its debug file, or build it with -gline-tables-only -fdebug-info-for-profiling and record again",
			images[candidates.items[0].image].name);
	if (best->samples < samples)
		op_notify(writer->notifier, OP_WARNING,
			  "%" PRIu64 " samples of other builds of %s are left out",
			  samples - best->samples, images[best->image].name);
	writer->image = best->image;
	op_notify(writer->notifier, OP_INFO, "%" PRIu64 " samples of %s", best->samples,
		  writer->profile->images.items[best->image].label.full);
	return NULL;
}

static bool is_built_by_gcc(struct pp_binary *binary)
{
	Dwarf *dwarf = pp_binary_dwarf(binary);
	Dwarf_Attribute attribute;
	bool found = false;
	Dwarf_Die root;

	for (Dwarf_CU *unit = NULL;
	     dwarf && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL);) {
		const char *producer =
			root.addr ?
				dwarf_formstring(dwarf_attr(&root, DW_AT_producer, &attribute)) :
				NULL;

		if (producer && (strstr(producer, "clang") || strstr(producer, "LLVM")))
			return false;
		found |= producer && op_starts_with(producer, "GNU C");
	}
	return found;
}

/*
 * The compiler knows a constructor's or destructor's code as C2 or D2; C1 and D1 are its aliases.
 */
static bool is_base_variant(const char *name, const char *alias)
{
	size_t same = 0;

	while (name[same] && name[same] == alias[same])
		same++;
	return same && strchr("CD", name[same - 1]) && name[same] == '1' && alias[same] == '2' &&
	       !strcmp(name + same + 1, alias + same + 1);
}

static const char *defined_name(struct writer *writer, const struct pp_function *function)
{
	const char *name = function->raw_name;

	if (function->kind != PP_FUNCTION_SYMBOL || !op_starts_with(name, "_ZN") ||
	    !(strstr(name, "C1") || strstr(name, "D1")))
		return name;
	op_for_each (symbol, pp_binary_symbols(writer->binary))
		if (symbol->vma == function->vma && symbol->raw_name &&
		    is_base_variant(name, symbol->raw_name))
			return symbol->raw_name;
	return name;
}

/* By their first byte, the reader tells comments, contexts, metadata and counts from names. */
static bool is_syntax(const char *name, const char *at)
{
	return *at == ' ' || *at == ':' || (at == name && strchr("#[!0123456789", *at));
}

/* The parts and copies that a compiler makes of a function count for the function. */
static const char *name_of(struct writer *writer, uint32_t id)
{
	static const char *const suffixes[] = { ".llvm.", ".cold", ".part.", ".isra.",
						".constprop." };
	const struct pp_function *function = &writer->profile->names->functions.items[id];

	if (writer->function_names[id])
		return writer->function_names[id];
	OP_AUTO_FREE char *name = pp_export_escape(defined_name(writer, function), is_syntax);

	for (size_t i = 0; function->file && i < OP_ARRAY_SIZE(suffixes); i++) {
		char *suffix = strstr(name + 1, suffixes[i]);

		if (suffix)
			*suffix = '\0';
	}
	return writer->function_names[id] = op_intern(&writer->names, name);
}

/*
 * LLVM packs a base, a duplication factor and a copy's number into DWARF's discriminator
 * (llvm/Support/Discriminator.h), and looks samples up by the base. The factor is not applied: the
 * samples of a line are summed over all of its copies already.
 */
static uint32_t base_discriminator(uint32_t packed)
{
	uint32_t low = packed >> 1 & 0x1f;

	if (packed & 1)
		return 0;
	return packed & 0x40 ? (packed >> 2 & 0xfe0) | low : low;
}

static uint32_t add_node(struct writer *writer, struct node key, uint64_t samples)
{
	uint32_t id = op_table_id(&writer->nodes, samples, key);

	writer->nodes.items[id].samples += samples;
	return id;
}

static void add_count(struct writer *writer, const struct op_count *count)
{
	const struct pp_names *names = writer->profile->names;
	const struct pp_place *place = &names->places.items[count->location];
	const struct pp_frame *frames = &names->frames.items[place->first_frame];
	uint32_t node = add_node(writer, (struct node){ name_of(writer, place->function), OP_NONE },
				 count->samples);

	if (place->vma == names->functions.items[place->function].vma)
		writer->nodes.items[node].head_samples += count->samples;
	/* Code that the compiler gave no line counts only in the totals. */
	for (uint32_t i = place->frame_count; i-- && (i || frames[i].line);) {
		uint32_t declared = names->functions.items[frames[i].function].line;
		struct node key = {
			.name = i ? name_of(writer, frames[i - 1].function) : NULL,
			.parent = node,
			.line_offset = (frames[i].line - declared) & LINE_OFFSET_MASK,
			.discriminator =
				writer->is_gcc ? 0 : base_discriminator(frames[i].discriminator),
		};

		writer->lacks_declarations |= !declared;
		node = add_node(writer, key, count->samples);
	}
}

/* Functions by samples; within one, its lines and then its calls. */
static int compare_nodes(const void *left, const void *right)
{
	const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;

	if (a->parent != b->parent)
		return OP_COMPARE(a->parent + 1, b->parent + 1);
	if (a->parent == OP_NONE)
		return OP_COMPARE(b->samples, a->samples) ?: strcmp(a->name, b->name);
	return OP_COMPARE(a->name != NULL, b->name != NULL)	      ?:
		       OP_COMPARE(a->line_offset, b->line_offset)     ?:
		       OP_COMPARE(a->discriminator, b->discriminator) ?:
		       strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

static void order_nodes(struct writer *writer)
{
	op_for_each (node, &writer->nodes)
		op_vec_push(&writer->order, node);
	op_vec_sort(&writer->order, compare_nodes);
	for (size_t i = writer->order.count; i--;)
		if (writer->order.items[i]->parent != OP_NONE)
			writer->nodes.items[writer->order.items[i]->parent].first_child =
				(uint32_t)i;
}

static void put_node(struct op_buf *text, const struct node *node, int depth)
{
	if (!depth) {
		op_buf_printf(text, "%s:%" PRIu64 ":%" PRIu64 "\n", node->name, node->samples,
			      node->head_samples);
		return;
	}
	op_buf_printf(text, "%*s%" PRIu32, depth, "", node->line_offset);
	if (node->discriminator)
		op_buf_printf(text, ".%" PRIu32, node->discriminator);
	op_buf_printf(text, ": %s%s%" PRIu64 "\n", node->name ? node->name : "",
		      node->name ? ":" : "", node->samples);
}

/* NOLINTNEXTLINE(misc-no-recursion): the names bound the depth of inlined calls. */
static void put_siblings(struct writer *writer, size_t first, int depth)
{
	struct node **order = writer->order.items;

	for (size_t i = first; i < writer->order.count && order[i]->parent == order[first]->parent;
	     i++) {
		put_node(&writer->text, order[i], depth);
		if (order[i]->first_child)
			put_siblings(writer, order[i]->first_child, depth + 1);
	}
}

struct op_error *pp_export_llvm(const struct pp_export *export, FILE *out)
{
	const struct pp_profile *profile = export->profile;
	struct pp_search search = pp_profile_search(profile, export->options);
	OP_CLEANUP(writer_deinit)
	struct writer writer = {
		.profile = profile,
		.notifier = export->options->names.notifier,
		.event = pp_export_only_event(export),
		.function_names = op_calloc(profile->names->functions.count, sizeof(char *)),
	};

	OP_TRY(choose_image(&writer));
	writer.binary = pp_binary_create(profile->pack, writer.image, &search);
	writer.is_gcc = is_built_by_gcc(writer.binary);
	op_for_each (count, &profile->pack->counts)
		if (pp_profile_image(profile, count->location) == writer.image &&
		    profile->event_leaders.items[count->event] == writer.event)
			add_count(&writer, count);
	if (writer.is_gcc || writer.lacks_declarations)
		op_notify(
			writer.notifier, OP_WARNING,
			"%s, so clang will match fewer of these samples; profile a build by clang with -fdebug-info-for-profiling",
			writer.is_gcc ? "gcc built this binary" :
					"the debug data does not say where some functions begin");
	order_nodes(&writer);
	put_siblings(&writer, 0, 0);
	pp_buf_flush(&writer.text, out);
	return NULL;
}
