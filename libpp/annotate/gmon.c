#include "libpp/annotate/gmon.h"

#include <errno.h>
#include <inttypes.h>

#include "libop/base/text.h"
#include "libpp/annotate/disassembler.h"
#include "libpp/annotate/gprof_symbols.h"
#include "libpp/format/escape.h"
#include "libpp/format/preamble.h"
#include "libpp/symbol/binary.h"

enum { GMON_VERSION = 1, TAG_HISTOGRAM = 0, TAG_ARC = 1, SPARE_SIZE = 12, UNIT_NAME_SIZE = 15 };

/* gprof takes addresses in units of two bytes, and a bin's sum in an int. */
#define BIN_SIZE 2
#define MAX_BIN INT32_MAX
/* Samples that lie further apart get histograms of their own. */
#define MAX_GAP 4096
#define MAX_LISTED 5

struct bin {
	uint64_t address;

	uint64_t samples;
};

struct call {
	uint64_t from, to;

	uint64_t samples;
};

struct pair {
	uint32_t caller, callee; /* functions */

	uint32_t last_count; /* the last that it was counted for, plus one */
};

struct gmon {
	const struct pp_profile *profile;
	struct pp_search search;
	uint32_t image;
	struct pp_binary **binaries; /* by image; NULL for those of other code */
	struct pp_architecture architecture;
	bool *hidden; /* by function */
	struct pp_gprof_symbols symbols;
	uint64_t unnamed;
	uint64_t orphaned; /* in clones of a function that is not there itself */
	const char *orphan; /* one of them */
	OP_TABLE(struct bin) bins;
	OP_TABLE(struct call) calls;
	OP_TABLE(struct pair) pairs;
	struct op_buf bytes;
};

static void gmon_deinit(struct gmon *gmon)
{
	for (uint32_t i = 0; i < gmon->profile->pack->images.count; i++)
		pp_binary_destroy(gmon->binaries[i]);
	free(gmon->binaries);
	free(gmon->hidden);
	pp_gprof_symbols_deinit(&gmon->symbols);
	op_table_deinit(&gmon->bins);
	op_table_deinit(&gmon->calls);
	op_table_deinit(&gmon->pairs);
	op_vec_deinit(&gmon->bytes);
}

static bool is_same_code(const struct pp_profile *profile, uint32_t a, uint32_t b)
{
	const struct op_image *images = profile->pack->images.items;

	return profile->identity.images.items[a] == profile->identity.images.items[b] ||
	       (images[a].kind == OP_IMAGE_FILE && images[a].id.size &&
		op_id_equal(&images[a].id, &images[b].id));
}

static bool is_named_by(const struct pp_spec *spec, const char *name)
{
	static const enum pp_tag tags[] = { PP_TAG_PATH, PP_TAG_IMAGE, PP_TAG_LIB_IMAGE };

	for (size_t i = 0; i < OP_ARRAY_SIZE(tags); i++)
		if (op_glob_matches_any(&spec->values[tags[i]], name))
			return true;
	return false;
}

/* The images that the specification names or, failing that, the programs, or else all. */
static void list_candidates(const struct pp_profile *profile, const struct pp_spec *spec,
			    struct op_u32_vec *ret)
{
	const struct op_pack *pack = profile->pack;
	OP_AUTO_FREE uint8_t *ranks = op_calloc(pack->images.count, 1);
	uint8_t best = 1;

	op_for_each (count, &pack->counts) {
		uint32_t id = pp_profile_image(profile, pp_profile_own_location(profile, count));
		bool is_program = pack->images.items[id].name ==
				  pack->contexts.items[count->context].application;

		ranks[id] = is_program || ranks[id] == 2 ? 2 : 1;
	}
	for (uint32_t id = 0; id < pack->images.count; id++) {
		if (ranks[id] && is_named_by(spec, profile->images.items[id].plain.full))
			ranks[id] = 3;
		best = OP_MAX(best, ranks[id]);
	}
	for (uint32_t id = 0; id < pack->images.count; id++)
		if (ranks[id] == best && (!ret->count || !is_same_code(profile, id, ret->items[0])))
			op_vec_push(ret, id);
}

static struct op_error *choose_image(struct gmon *gmon, const struct pp_spec *spec)
{
	const struct pp_profile *profile = gmon->profile;
	OP_AUTO_FREE struct op_u32_vec candidates = { 0 };
	OP_AUTO_BUF list = { 0 };

	list_candidates(profile, spec, &candidates);
	if (candidates.count == 1) {
		gmon->image = candidates.items[0];
		return NULL;
	}
	for (size_t i = 0; i < OP_MIN(candidates.count, MAX_LISTED); i++)
		op_buf_printf(&list, "%s%s", i ? ", " : "",
			      profile->images.items[candidates.items[i]].label.full);
	return op_error_new(
		EINVAL,
		"gprof takes one binary, and there are samples in %s%s; name one, and choose among its builds with since: and until:",
		op_buf_text(&list), candidates.count > MAX_LISTED ? " and more" : "");
}

static struct op_error *check_event(const struct pp_profile *profile)
{
	OP_AUTO_BUF list = { 0 };

	if (profile->columns.count == 1)
		return NULL;
	for (uint32_t i = 0; i < profile->columns.count; i++) {
		OP_AUTO_FREE char *title = pp_column_title(profile, i);

		op_buf_printf(&list, "%s%s", i ? ", " : "", title);
	}
	return op_error_new(EINVAL,
			    "gprof takes one event, and there are %s; choose with event:NAME",
			    op_buf_text(&list));
}

static void open_binaries(struct gmon *gmon)
{
	const struct op_pack *pack = gmon->profile->pack;

	for (uint32_t id = 0; id < pack->images.count; id++)
		if (is_same_code(gmon->profile, id, gmon->image))
			gmon->binaries[id] = pp_binary_create(pack, id, &gmon->search);
	const struct op_image *image = pp_binary_image(gmon->binaries[gmon->image]);

	gmon->architecture = pp_architecture_named(op_pack_fact(pack, OP_FACT_ARCH));
	if (image->address_size)
		gmon->architecture.address_size = image->address_size;
	pp_gprof_symbols_init(&gmon->symbols, pp_binary_symbols(gmon->binaries[gmon->image]));
}

static const struct pp_function *function_at(const struct gmon *gmon, uint32_t location)
{
	const struct pp_names *names = gmon->profile->names;

	return &names->functions.items[names->places.items[location].function];
}

static uint32_t function_id(const struct gmon *gmon, uint32_t location)
{
	return gmon->profile->identity.functions
		.items[gmon->profile->names->places.items[location].function];
}

static bool is_inside(const struct gmon *gmon, uint32_t location)
{
	return gmon->binaries[pp_profile_image(gmon->profile, location)];
}

static bool has_symbol(const struct pp_function *function)
{
	return function->kind == PP_FUNCTION_SYMBOL && !op_ends_with(function->raw_name, "@plt");
}

/* False for code without a symbol that gprof reads, which it would blame on the one before. */
static bool locate(const struct gmon *gmon, uint32_t location, uint64_t *ret_address,
		   uint64_t *ret_start)
{
	const struct op_location *where = &gmon->profile->pack->locations.items[location];
	const struct pp_function *function = function_at(gmon, location);

	uint64_t start;

	if (!is_inside(gmon, location) || !has_symbol(function) ||
	    !pp_gprof_function(&gmon->symbols, function->offset, &start) ||
	    !pp_binary_address(gmon->binaries[where->image],
			       start == function->offset ? where->offset : start, ret_address))
		return false;
	*ret_start = *ret_address - (start == function->offset ? where->offset - start : 0);
	return true;
}

static void hide_functions(struct gmon *gmon, double threshold)
{
	size_t function_count = gmon->profile->names->functions.count;
	OP_AUTO_FREE struct pp_amount *totals = op_calloc(function_count, sizeof(*totals));
	struct pp_amount whole = { 0 };

	op_for_each (count, &gmon->profile->pack->counts) {
		uint32_t location = pp_profile_own_location(gmon->profile, count);

		if (is_inside(gmon, location)) {
			pp_amount_add(&totals[function_id(gmon, location)], pp_amount_of(count));
			pp_amount_add(&whole, pp_amount_of(count));
		}
	}
	gmon->hidden = op_calloc(function_count, sizeof(bool));
	for (size_t i = 0; i < function_count; i++)
		gmon->hidden[i] = totals[i].samples && pp_percent(totals[i], whole) < threshold;
}

static void add_call(struct gmon *gmon, uint32_t caller, uint32_t callee, uint64_t samples)
{
	uint64_t from, from_start, to, unused;

	if (!locate(gmon, caller, &from, &from_start) || !locate(gmon, callee, &unused, &to))
		return;
	/* A function's call to a part of itself is no recursion. */
	if (from_start != to || function_id(gmon, caller) == function_id(gmon, callee))
		op_table_row(&gmon->calls, samples, { from, to })->samples += samples;
}

/* However often a stack recurses through a call, its samples count once for it. */
static void add_stack(struct gmon *gmon, const struct op_count *count)
{
	const struct op_pack *pack = gmon->profile->pack;
	struct op_stack_node own = pp_profile_own_frame(gmon->profile, count);
	uint32_t callee = own.location, stamp = (uint32_t)(count - pack->counts.items) + 1;

	for (uint32_t node = own.parent; op_stack_is_node(node);
	     node = op_pack_node(pack, node).parent) {
		uint32_t caller = op_pack_node(pack, node).location;
		struct pair *pair =
			op_table_row(&gmon->pairs, last_count,
				     { function_id(gmon, caller), function_id(gmon, callee) });

		if (pair->last_count != stamp)
			add_call(gmon, caller, callee, count->samples);
		pair->last_count = stamp;
		callee = caller;
	}
}

static void add_count(struct gmon *gmon, const struct op_count *count)
{
	uint32_t location = pp_profile_own_location(gmon->profile, count);
	const struct pp_function *function = function_at(gmon, location);
	uint64_t address, start, size = function->size;

	if (!is_inside(gmon, location) || gmon->hidden[function_id(gmon, location)])
		return;
	if (!locate(gmon, location, &address, &start)) {
		*(has_symbol(function) ? &gmon->orphaned : &gmon->unnamed) += count->samples;
		if (has_symbol(function))
			gmon->orphan = function->name;
		return;
	}
	/* A bin that two functions share goes to the second. */
	if (address % BIN_SIZE == 0 && address + 1 == start + size && size > 1)
		address--;
	op_table_row(&gmon->bins, samples, { address - address % BIN_SIZE })->samples +=
		count->samples;
	add_stack(gmon, count);
}

static void put(struct gmon *gmon, uint64_t value, size_t size)
{
	op_buf_uint(&gmon->bytes,
		    gmon->architecture.big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) :
						    value,
		    size);
}

/* Takes what fits in one record from each bin, and says whether any has more. */
static bool put_histogram(struct gmon *gmon, struct bin *bin, const struct bin *last)
{
	static const char unit[UNIT_NAME_SIZE] = "samples";
	uint64_t low = bin->address, bin_count = (last->address - low) / BIN_SIZE + 1;
	bool has_more = false;

	put(gmon, TAG_HISTOGRAM, 1);
	put(gmon, low, gmon->architecture.address_size);
	put(gmon, low + bin_count * BIN_SIZE, gmon->architecture.address_size);
	put(gmon, bin_count, 4);
	put(gmon, 1, 4); /* samples in each unit */
	op_buf_append(&gmon->bytes, unit, sizeof(unit));
	put(gmon, '1', 1);
	for (uint64_t i = 0; i < bin_count; i++) {
		uint64_t part = 0;

		if (bin->address == low + i * BIN_SIZE) {
			part = OP_MIN(bin->samples, UINT16_MAX);
			bin->samples -= part;
			has_more |= bin++->samples > 0;
		}
		put(gmon, part, 2);
	}
	return has_more;
}

static int compare_bins(const void *left, const void *right)
{
	return OP_COMPARE(((const struct bin *)left)->address,
			  ((const struct bin *)right)->address);
}

static struct op_error *put_records(struct gmon *gmon)
{
	struct bin *first = gmon->bins.items, *end = first + gmon->bins.count;

	op_vec_sort(&gmon->bins, compare_bins);
	op_buf_puts(&gmon->bytes, "gmon");
	put(gmon, GMON_VERSION, 4);
	memset(op_buf_extend(&gmon->bytes, SPARE_SIZE), 0, SPARE_SIZE);
	for (struct bin *bin = first; bin < end; bin++) {
		if (bin->samples > MAX_BIN)
			return op_error_new(
				ERANGE,
				"one address has more samples than gprof can count; take less time with since: and until:");
		/* A large bin stands alone, so that only it is repeated. */
		if (bin + 1 < end && bin[1].address - bin->address <= MAX_GAP &&
		    bin[0].samples <= UINT16_MAX && bin[1].samples <= UINT16_MAX)
			continue;
		while (put_histogram(gmon, first, bin))
			continue;
		first = bin + 1;
	}
	op_for_each (call, &gmon->calls)
		for (uint64_t left = call->samples; left; left -= OP_MIN(left, UINT32_MAX)) {
			put(gmon, TAG_ARC, 1);
			put(gmon, call->from, gmon->architecture.address_size);
			put(gmon, call->to, gmon->architecture.address_size);
			put(gmon, OP_MIN(left, UINT32_MAX), 4);
		}
	return NULL;
}

static struct op_error *check_result(const struct gmon *gmon, const struct pp_gmon_options *options)
{
	const char *name = gmon->profile->images.items[gmon->image].label.full;
	const char *advice = gmon->profile->names->images.items[gmon->image].advice;
	struct op_notifier notifier = options->load->names.notifier;
	OP_AUTO(op_error) *missing = pp_binary_require(gmon->binaries[gmon->image]);

	if (gmon->orphaned)
		op_notify(
			notifier, OP_WARNING,
			"%" PRIu64
			" samples in functions such as %s are left out, as gprof skips such names and would blame a neighbour; opreport -l shows them",
			gmon->orphaned, gmon->orphan);
	if (!gmon->bins.count && !gmon->unnamed && !gmon->orphaned)
		return op_error_new(ENOENT,
				    "no function has %g%% of the samples; lower the --threshold",
				    options->threshold);
	if (!gmon->bins.count)
		return op_error_new(ENOENT,
				    "no sample in %s has a symbol that gprof could read%s%s", name,
				    advice || missing ? ": " : "",
				    advice  ? advice :
				    missing ? missing->message :
					      "");
	if (gmon->unnamed)
		op_notify(
			notifier, OP_WARNING,
			"%" PRIu64
			" samples in PLT stubs or stripped code are left out, as gprof would blame them on a neighbour",
			gmon->unnamed);
	op_notify_error(notifier, op_error_prefix(op_steal(missing),
						  "gprof is right only with the sampled build"));
	return NULL;
}

struct op_error *pp_gmon_write(const struct pp_profile *profile,
			       const struct pp_gmon_options *options, FILE *out)
{
	OP_CLEANUP(gmon_deinit)
	struct gmon gmon = {
		.profile = profile,
		.search = pp_profile_search(profile, options->load),
		.binaries = op_calloc(profile->pack->images.count, sizeof(struct pp_binary *)),
	};

	OP_TRY(choose_image(&gmon, options->spec));
	OP_TRY(check_event(profile));
	open_binaries(&gmon);
	hide_functions(&gmon, options->threshold);
	op_for_each (count, &profile->pack->counts)
		add_count(&gmon, count);
	op_for_each (arc, &profile->pack->arcs)
		if (!gmon.hidden[function_id(&gmon, arc->callee)])
			add_call(&gmon, arc->caller, arc->callee, arc->samples);
	OP_TRY(check_result(&gmon, options));
	OP_TRY(put_records(&gmon));
	pp_buf_flush(&gmon.bytes, out);
	return NULL;
}
