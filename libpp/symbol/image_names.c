#include "libpp/symbol/image_names.h"

#include <inttypes.h>

#include "libop/base/bisect.h"
#include "libop/base/file.h"
#include "libop/base/sort.h"
#include "libpp/symbol/demangle.h"
#include "libpp/symbol/named.h"
#include "libpp/symbol/namesakes.h"
#include "libpp/symbol/private.h"
#include "libpp/symbol/source.h"

#define UNKNOWN_INLINED "[inlined]"

/*
 * Functions are told apart by where they begin and by their interned raw name. An inlined one
 * begins nowhere, and has the name of the file that declares it instead.
 */
struct function_key {
	uint64_t offset;
	uint64_t raw_name;
	uint32_t kind;

	uint32_t function;
};

/* A distinct sampled offset. */
struct site {
	struct pp_place place;
	const struct op_symbol *announced;
	bool in_segment;
};

struct naming {
	const struct op_pack *pack;
	const struct pp_names_options *options;
	struct pp_image_job *job;
	struct pp_binary *binary;
	struct op_u64_vec offsets;
	struct site *sites; /* by offset */
	OP_TABLE(struct function_key) functions;
	struct op_u64_vec source_addresses;
	struct pp_source source;
};

static void naming_deinit(struct naming *naming)
{
	if (pp_names_use_cache(naming->options))
		naming->job->binary = naming->binary;
	else
		pp_binary_destroy(naming->binary);
	op_vec_deinit(&naming->offsets);
	free(naming->sites);
	op_table_deinit(&naming->functions);
	op_vec_deinit(&naming->source_addresses);
	pp_source_deinit(&naming->source);
}

static const char *intern(struct naming *naming, const char *text)
{
	return text ? op_intern(&naming->job->names.strings, text) : NULL;
}

static uint32_t add_function(struct naming *naming, struct pp_function function)
{
	struct pp_names *names = &naming->job->names;

	function.raw_name = intern(naming, function.raw_name);
	if (function.kind == PP_FUNCTION_INLINED && function.file)
		function.origin = intern(naming, op_basename(function.file));
	struct function_key *key = op_table_row(&naming->functions, function,
						{ .offset = function.kind == PP_FUNCTION_INLINED ?
								    (uintptr_t)function.origin :
								    function.offset,
						  .raw_name = (uintptr_t)function.raw_name,
						  .kind = function.kind,
						  .function = (uint32_t)names->functions.count });

	if (key->function == names->functions.count) {
		OP_AUTO_FREE char *name =
			pp_is_mangled(function.raw_name) ?
				pp_demangle_name(function.raw_name, naming->options->demangle) :
				NULL;

		function.name = name ? intern(naming, name) : function.raw_name;
		function.file = intern(naming, function.file);
		function.image = naming->job->image;
		op_vec_push(&names->functions, function);
	}
	return key->function;
}

static uint32_t add_unnamed(struct naming *naming)
{
	const struct op_image *image = &naming->binary->image;
	OP_AUTO_FREE char *label = op_image_label(image, true);
	struct pp_function function = {
		.raw_name = label,
		.vma = image->kind == OP_IMAGE_KERNEL ? 0 : image->start,
		.kind = PP_FUNCTION_UNNAMED,
	};

	if (image->kind == OP_IMAGE_KERNEL)
		function.raw_name = naming->binary->tables ? "[kernel]" : "/no-vmlinux";
	return add_function(naming, function);
}

static uint32_t add_matched(struct naming *naming, const struct op_symtab_entry *entry)
{
	struct pp_function function = {
		.raw_name = entry->name,
		.vma = entry->address,
		.size = entry->size,
	};
	OP_AUTO_FREE char *made = NULL;

	pp_binary_offset(naming->binary, function.vma, &function.offset);
	if (entry->kind == OP_SYMTAB_STUB) {
		made = op_asprintf("%.*s@plt", (int)strcspn(entry->name, "@"), entry->name);
	} else if (entry->kind == OP_SYMTAB_FRAME) {
		function.kind = PP_FUNCTION_BY_ADDRESS;
		made = op_asprintf("%s+0x%" PRIx64, op_basename(naming->binary->image.name),
				   entry->address);
	}
	if (made)
		function.raw_name = made;
	return add_function(naming, function);
}

static int compare_announced(const void *left, const void *right)
{
	const struct pp_match *a = left, *b = right;

	return a->entry.address != b->entry.address ?
		       OP_COMPARE(a->entry.address, b->entry.address) :
		       OP_COMPARE(a->order, b->order);
}

static void name_from_pack(struct naming *naming)
{
	if (!naming->job->symbols.count)
		return;
	OP_AUTO_FREE struct pp_match *matches = op_calloc(naming->offsets.count, sizeof(*matches));
	OP_AUTO_FREE struct pp_match_vec candidates = { 0 };
	const struct op_symbol *symbols = naming->pack->symbols.items;

	op_for_each (id, &naming->job->symbols)
		if (symbols[*id].name[0])
			op_vec_push(&candidates, { .entry = { .address = symbols[*id].offset,
							      .size = symbols[*id].size,
							      .kind = OP_SYMTAB_FUNCTION },
						   .order = *id });
	op_vec_sort(&candidates, compare_announced);
	pp_lookup_among(&candidates, &naming->offsets, matches);
	for (size_t i = 0; i < naming->offsets.count; i++) {
		if (!matches[i].entry.kind)
			continue;
		const struct op_symbol *symbol = &symbols[matches[i].order];
		struct pp_function function = {
			.raw_name = symbol->name,
			.size = symbol->size,
			.offset = symbol->offset,
		};

		pp_binary_vma(naming->binary, symbol->offset, &function.vma);
		if (naming->binary->image.kind == OP_IMAGE_SCRIPT) {
			function.size = 0;
			function.vma = symbol->line_count ? symbol->lines[0].line : 0;
		}
		if (naming->options->lines && symbol->line_count) {
			function.file = symbol->lines[0].file;
			function.line = symbol->lines[0].line;
		}
		naming->sites[i].announced = symbol;
		naming->sites[i].place.function = add_function(naming, function);
	}
}

static bool any_is(const struct pp_match *matches, size_t count, uint8_t kind)
{
	for (size_t i = 0; i < count; i++)
		if (matches[i].entry.kind == kind)
			return true;
	return false;
}

static void look_up(struct pp_binary *binary, const struct op_u64_vec *vmas, struct pp_match *ret)
{
	pp_binary_load_tables(binary, false);
	const struct pp_tables *first = binary->tables;
	bool was_trimmed = first && pp_tables_are_trimmed(first);

	pp_binary_lookup(binary, vmas, ret);
	if (any_is(ret, vmas->count, 0))
		pp_binary_load_whole_tables(binary);
	else if (any_is(ret, vmas->count, OP_SYMTAB_FRAME))
		pp_binary_load_tables(binary, true);
	if (binary->tables != first || (was_trimmed && !pp_tables_are_trimmed(first)))
		pp_binary_lookup(binary, vmas, ret);
}

static void name_from_tables(struct naming *naming)
{
	OP_AUTO_FREE struct op_u64_vec vmas = { 0 };
	bool any = false;

	op_vec_reserve(&vmas, naming->offsets.count);
	for (struct site *site = naming->sites; site < naming->sites + naming->offsets.count;
	     site++) {
		any |= !site->announced;
		if (!site->announced && site->in_segment)
			op_vec_push(&vmas, site->place.vma);
	}
	if (!any)
		return;
	pp_addresses_sort(&vmas);
	OP_AUTO_FREE struct pp_match *matches = op_calloc(vmas.count, sizeof(*matches));
	const struct pp_match none = { 0 }, *previous = NULL;
	uint32_t function = OP_NONE;
	size_t next = 0;

	look_up(naming->binary, &vmas, matches);
	for (struct site *site = naming->sites; site < naming->sites + naming->offsets.count;
	     site++) {
		if (site->announced)
			continue;
		const struct pp_match *match = &none;

		if (site->in_segment) {
			/* Addresses nearly always rise as offsets do. */
			if (next == vmas.count || vmas.items[next] != site->place.vma)
				next = pp_addresses_find(&vmas, site->place.vma);
			match = &matches[next++];
		}
		if (!previous || match->order != previous->order ||
		    match->entry.kind != previous->entry.kind)
			function = match->entry.kind ? add_matched(naming, &match->entry) :
						       add_unnamed(naming);
		previous = match;
		site->place.function = function;
	}
}

static struct pp_frame announced_frame(struct naming *naming, const struct site *site,
				       uint64_t offset)
{
	const struct op_symbol *symbol = site->announced;
	struct pp_frame frame = { .function = site->place.function };
	size_t above = op_bisect(i, symbol ? symbol->line_count : 0,
				 symbol->lines[i].offset <= offset - symbol->offset);

	if (above) {
		frame.file = intern(naming, symbol->lines[above - 1].file);
		frame.line = naming->binary->image.kind == OP_IMAGE_SCRIPT ?
				     (uint32_t)offset & OP_SCRIPT_LINE_MASK :
				     symbol->lines[above - 1].line;
	}
	return frame;
}

static bool has_bounds(const struct pp_function *function)
{
	return function->kind == PP_FUNCTION_SYMBOL || function->kind == PP_FUNCTION_BY_ADDRESS;
}

static void want_source(struct naming *naming, uint64_t offset)
{
	uint64_t address;

	if (pp_binary_address(naming->binary, offset, &address))
		op_vec_push(&naming->source_addresses, address);
}

/* NULL if the debug data has nothing for it. */
static const struct pp_source_site *source_at(struct naming *naming, uint64_t offset)
{
	uint64_t address;

	if (!naming->source.sites.count || !pp_binary_address(naming->binary, offset, &address))
		return NULL;
	return &naming->source.sites.items[pp_addresses_find(&naming->source_addresses, address)];
}

/* Where it is declared; failing that, as in assembly, the line of its first instruction. */
static void place_function(struct naming *naming, struct pp_function *function)
{
	const struct pp_source_site *site = source_at(naming, function->offset);
	const struct pp_scope *scopes = naming->source.scopes.items;

	if (!site)
		return;
	struct pp_position position = site->position;

	for (uint32_t scope = site->scope; scope != OP_NONE; scope = scopes[scope].parent)
		if (scopes[scope].parent != OP_NONE)
			position = scopes[scope].called;
		else if (scopes[scope].declared.file)
			position = scopes[scope].declared;
	function->file = position.file;
	function->line = position.line;
}

static void read_source(struct naming *naming)
{
	const struct pp_debug *debug = pp_binary_debug(naming->binary, PP_DEBUG_LINES_ONLY);
	struct pp_names *names = &naming->job->names;

	if (!debug)
		return;
	op_for_each (offset, &naming->offsets)
		want_source(naming, *offset);
	op_for_each (function, &names->functions)
		if (has_bounds(function))
			want_source(naming, function->offset);
	pp_addresses_sort(&naming->source_addresses);
	pp_source_init(&naming->source, debug, &naming->source_addresses, &names->strings);
	op_for_each (witness, &naming->source.witnesses)
		op_vec_push(&naming->job->witnesses, *witness);
	op_for_each (function, &names->functions)
		if (has_bounds(function) && !function->file)
			place_function(naming, function);
}

static void add_source_frames(struct naming *naming, const struct pp_source_site *site,
			      uint32_t holder)
{
	struct pp_names *names = &naming->job->names;
	const struct pp_function outer = names->functions.items[holder];
	const struct pp_scope *scopes = naming->source.scopes.items;
	struct pp_position at = site->position;

	for (uint32_t scope = site->scope; scope != OP_NONE && scopes[scope].parent != OP_NONE;
	     scope = scopes[scope].parent) {
		uint32_t function = add_function(
			naming, (struct pp_function){
					.raw_name = scopes[scope].raw_name ?: UNKNOWN_INLINED,
					.file = scopes[scope].declared.file,
					.line = scopes[scope].declared.line,
					.vma = outer.vma,
					.offset = outer.offset,
					.kind = PP_FUNCTION_INLINED,
				});

		op_vec_push(&names->frames, { at.file, at.line, at.discriminator, function });
		at = scopes[scope].called;
	}
	op_vec_push(&names->frames, { at.file, at.line, at.discriminator, holder });
}

static void add_frames(struct naming *naming)
{
	struct pp_names *names = &naming->job->names;

	for (size_t i = 0; i < naming->offsets.count; i++) {
		struct site *site = &naming->sites[i];
		const struct pp_source_site *source =
			site->announced ? NULL : source_at(naming, naming->offsets.items[i]);

		site->place.first_frame = (uint32_t)names->frames.count;
		if (source)
			add_source_frames(naming, source, site->place.function);
		else
			op_vec_push(&names->frames,
				    announced_frame(naming, site, naming->offsets.items[i]));
		site->place.frame_count = (uint32_t)names->frames.count - site->place.first_frame;
	}
}

static void add_plain_frames(struct naming *naming)
{
	struct pp_names *names = &naming->job->names;

	op_vec_reserve(&names->frames, names->functions.count);
	for (uint32_t function = 0; function < names->functions.count; function++)
		op_vec_push(&names->frames, { .function = function });
	for (size_t i = 0; i < naming->offsets.count; i++) {
		naming->sites[i].place.first_frame = naming->sites[i].place.function;
		naming->sites[i].place.frame_count = 1;
	}
}

static void fold(struct naming *naming, const struct op_bucket_rows *rows)
{
	OP_AUTO_TABLE(struct pp_folded) sums = { 0 };
	struct pp_folded *sum = NULL;
	size_t site = 0;

	op_for_each (row, rows) {
		while (naming->offsets.items[site] != row->offset)
			site++;
		const struct pp_place *place = &naming->sites[site].place;

		if (!sum || sum->function != place->function || sum->context != row->context ||
		    sum->event != row->event)
			sum = op_table_row(&sums, samples,
					   { place->function, row->event, row->context, 0, 0, 0,
					     row->offset, place->vma });
		sum->samples += row->samples;
		sum->period += row->period;
	}
	op_vec_reserve(&naming->job->folded, sums.count);
	op_for_each (folded, &sums)
		op_vec_push(&naming->job->folded, *folded);
}

static struct pp_outcome outcome_of(const struct naming *naming)
{
	struct pp_outcome outcome = { .wanted_lines = naming->options->lines,
				      .missing_unit = naming->source.missing_unit };

	op_for_each (function, &naming->job->names.functions) {
		outcome.some_named |= function->kind == PP_FUNCTION_SYMBOL;
		outcome.some_unnamed |= function->kind == PP_FUNCTION_BY_ADDRESS ||
					function->kind == PP_FUNCTION_UNNAMED;
	}
	op_for_each (frame, &naming->job->names.frames)
		outcome.some_lines |= frame->file != NULL;
	return outcome;
}

static struct op_owners owners_of(const struct naming *naming)
{
	const struct op_image *image = &naming->pack->images.items[naming->job->image];

	return image->kind == OP_IMAGE_ANON || image->kind == OP_IMAGE_SCRIPT ?
		       pp_process_owners(&naming->options->search, naming->pack, image) :
		       pp_binary_owners(naming->binary);
}

/* Their offsets, with their places in the job's list. */
static struct op_keyed *sort_locations(const struct pp_image_job *job, const struct op_pack *pack)
{
	struct op_keyed *located = op_calloc(job->locations.count, sizeof(*located));

	for (size_t i = 0; i < job->locations.count; i++)
		located[i] =
			(struct op_keyed){ pack->locations.items[job->locations.items[i]].offset,
					   i };
	op_sort_keyed(located, job->locations.count);
	return located;
}

static void list_offsets(struct naming *naming, const struct op_bucket_rows *waiting,
			 const struct op_keyed *located)
{
	size_t count = naming->job->locations.count;

	op_vec_reserve(&naming->offsets, waiting->count + count);
	op_for_each (row, waiting)
		if (row == waiting->items || row[-1].offset != row->offset)
			op_vec_push(&naming->offsets, row->offset);
	for (size_t i = 0; i < count; i++)
		op_vec_push(&naming->offsets, located[i].key);
	pp_addresses_sort(&naming->offsets);
}

static void give_places(struct naming *naming, const struct op_keyed *located)
{
	struct pp_image_job *job = naming->job;

	op_vec_splice(&job->names.places, 0, 0, job->locations.count);
	for (size_t i = 0, site = 0; i < job->locations.count; i++) {
		while (naming->offsets.items[site] != located[i].key)
			site++;
		job->names.places.items[located[i].value] = naming->sites[site].place;
	}
}

void pp_image_job_run(struct pp_image_job *job, const struct op_pack *pack,
		      const struct pp_names_options *options)
{
	OP_CLEANUP(naming_deinit)
	struct naming naming = {
		.pack = pack,
		.options = options,
		.job = job,
		.binary = job->binary ?: pp_binary_create(pack, job->image, &options->search),
	};
	OP_AUTO_FREE struct op_bucket_rows waiting = { 0 };

	naming.binary->spares_search = options->without_advice && !options->lines;
	if (job->buckets)
		op_buckets_take(job->buckets, job->image, &waiting);
	OP_AUTO_FREE struct op_keyed *located = sort_locations(job, pack);

	list_offsets(&naming, &waiting, located);
	if (!naming.offsets.count)
		return;
	naming.sites = op_calloc(naming.offsets.count, sizeof(struct site));
	for (size_t i = 0; i < naming.offsets.count; i++)
		naming.sites[i].in_segment = pp_binary_vma(naming.binary, naming.offsets.items[i],
							   &naming.sites[i].place.vma);
	name_from_pack(&naming);
	name_from_tables(&naming);
	if (options->lines) {
		read_source(&naming);
		add_frames(&naming);
		job->owners = owners_of(&naming);
	} else {
		add_plain_frames(&naming);
	}
	if (options->namesakes)
		pp_find_namesakes(naming.binary, &job->names);
	fold(&naming, &waiting);
	give_places(&naming, located);
	job->verdict = pp_judge_image(naming.binary, outcome_of(&naming));
	if (options->without_advice)
		free(op_steal(job->verdict.advice));
}
