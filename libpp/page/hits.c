#include "libpp/page/hits.h"

#include "libop/base/parallel.h"
#include "libpp/query/sweep.h"

/* An instruction of a listing. */
struct site {
	uint32_t listing, instruction;
};

/* The keys of the sweep. The number after that of a LINE is its REPEATED_LINE. */
enum key_kind { INSTRUCTION, LINE, REPEATED_LINE };

struct key {
	uint32_t kind, listing, index;
};

/*
 * The keys of a location: for each of its sites, that of the instruction, and then that of each
 * line that it passes through. Only inlined functions make several sites.
 */
struct site_range {
	uint32_t first, count;
	struct site own; /* of the innermost function; its instruction may be OP_NONE */
};

/* A row that is to be added to a table of calls or repeats. */
struct found_hit {
	union pp_hit_table *table;
	struct pp_hit hit;
};

/* Each share of the sweep has one. */
struct gatherer {
	const struct pp_page *page;
	const struct pp_annotations *all;
	struct pp_hits *hits; /* by listing */
	const uint32_t *listings; /* by frame: its listing, plus one; or 0 */
	const uint32_t *leaves; /* by count: its leaf, plus one; or 0 */

	/* The rest is its own. */
	/* By location: 0 until it is known, and then its place in `ranges`, plus one. */
	uint32_t *places;
	OP_VEC(struct site_range) ranges; /* the first is that of all locations that have no site */
	struct op_u32_vec range_keys;
	OP_TABLE(struct key) keys;
	struct pp_hit lane; /* its cell and group */
	OP_VEC(struct found_hit) found;
};

/* A caller's address lies inside its call. */
static int compare_vma(const void *key, const void *item)
{
	const struct pp_instruction *instruction = item;
	uint64_t vma = *(const uint64_t *)key;

	return vma < instruction->vma ? -1 : vma - instruction->vma >= OP_MAX(instruction->size, 1);
}

/* OP_NONE for a location in another build, or another compilation, of the function. */
static uint32_t find_instruction(const struct pp_profile *profile,
				 const struct pp_annotation *annotation, uint32_t location)
{
	const struct op_image *images = profile->pack->images.items;
	uint32_t own = profile->names->functions.items[annotation->function].image;
	uint32_t image = pp_profile_image(profile, location);

	if (!annotation->instructions.count ||
	    (image != own &&
	     (!images[own].id.size || !op_id_equal(&images[own].id, &images[image].id))))
		return OP_NONE;

	uint64_t vma = profile->names->places.items[location].vma;
	const struct pp_instruction *found =
		bsearch(&vma, annotation->instructions.items, annotation->instructions.count,
			sizeof(*found), compare_vma);

	if (!found || !found->amounts ||
	    (images[own].kind == OP_IMAGE_ANON &&
	     found->offset + (vma - found->vma) != profile->pack->locations.items[location].offset))
		return OP_NONE;
	return (uint32_t)(found - annotation->instructions.items);
}

static uint32_t listing_of(const struct gatherer *gatherer, uint32_t function)
{
	uint32_t frame = gatherer->page->flame->function_frames.items[function];

	return frame == OP_NONE ? OP_NONE : gatherer->listings[frame] - 1;
}

static void add_keys(struct gatherer *gatherer, struct site site)
{
	const struct pp_instruction *instruction =
		&gatherer->all->list.items[site.listing].instructions.items[site.instruction];

	op_vec_push(&gatherer->range_keys,
		    op_set_id(&gatherer->keys, { INSTRUCTION, site.listing, site.instruction }));
	for (uint32_t i = 0; i < instruction->passed_count; i++) {
		uint32_t line = instruction->passed_lines[i];

		op_vec_push(&gatherer->range_keys,
			    op_set_id(&gatherer->keys, { LINE, site.listing, line }));
		op_set_id(&gatherer->keys, { REPEATED_LINE, site.listing, line });
	}
}

/* Returns its place in `ranges`. */
static uint32_t find_sites(struct gatherer *gatherer, uint32_t location)
{
	const struct pp_profile *profile = gatherer->page->report->profile;
	const struct pp_place *place = &profile->names->places.items[location];
	struct site_range range = { .first = (uint32_t)gatherer->range_keys.count };

	for (uint32_t i = profile->inlined ? place->frame_count : 1; i--;) {
		uint32_t function =
			profile->inlined ?
				profile->names->frames.items[place->first_frame + i].function :
				place->function;
		struct site site = { listing_of(gatherer, function), OP_NONE };

		if (site.listing != OP_NONE)
			site.instruction = find_instruction(
				profile, &gatherer->all->list.items[site.listing], location);
		if (site.instruction != OP_NONE)
			add_keys(gatherer, site);
		range.own = site;
	}
	range.count = (uint32_t)gatherer->range_keys.count - range.first;
	if (!range.count)
		return 0;
	op_vec_push(&gatherer->ranges, range);
	return (uint32_t)gatherer->ranges.count - 1;
}

static inline struct site_range sites_of(struct gatherer *gatherer, uint32_t location)
{
	if (!gatherer->places[location])
		gatherer->places[location] = 1 + find_sites(gatherer, location);
	return gatherer->ranges.items[gatherer->places[location] - 1];
}

static struct pp_amount *amount_at(union pp_hit_table *table, struct pp_hit hit, uint32_t index)
{
	struct pp_hit key = { index, hit.cell, hit.group };

	return &op_table_row(table, amount, key)->amount;
}

static struct pp_hit hit_of(const struct pp_page *page, const struct pp_flame_leaf *leaf)
{
	return (struct pp_hit){ .cell = pp_page_cell(page, leaf),
				.group = page->frame_numbers[leaf->group] };
}

static void add_own(struct gatherer *gatherer, const struct pp_flame_leaf *leaf)
{
	const struct pp_profile *profile = gatherer->page->report->profile;
	const struct op_count *count = &profile->pack->counts.items[leaf->count];
	struct site own = sites_of(gatherer, pp_profile_own_location(profile, count)).own;

	if (own.instruction != OP_NONE)
		pp_amount_add(amount_at(&gatherer->hits[own.listing].own,
					hit_of(gatherer->page, leaf), own.instruction),
			      leaf->amount);
}

/* NULL if the page leaves the count out. */
static const struct pp_flame_leaf *leaf_of(const struct gatherer *gatherer,
					   const struct op_count *count)
{
	const struct pp_page *page = gatherer->page;
	uint32_t leaf = gatherer->leaves[count - page->report->profile->pack->counts.items];

	return leaf ? &page->flame->leaves.items[leaf - 1] : NULL;
}

static uint64_t lane_of(void *context, const struct op_count *count)
{
	const struct gatherer *gatherer = context;
	const struct pp_flame_leaf *leaf = leaf_of(gatherer, count);

	return leaf ? (uint64_t)leaf->group << 32 | pp_page_cell(gatherer->page, leaf) : PP_NO_LANE;
}

static void begin_lane(void *context, const struct op_count *count)
{
	struct gatherer *gatherer = context;

	gatherer->lane = hit_of(gatherer->page, leaf_of(gatherer, count));
}

static uint32_t enter(void *context, struct pp_sweep *sweep, uint32_t location,
		      uint32_t above OP_UNUSED)
{
	struct gatherer *gatherer = context;
	struct site_range range = { 0 };
	bool is_new = false;

	if (location != OP_STACK_CUT)
		range = sites_of(gatherer, location);
	for (uint32_t i = 0; i < range.count; i++) {
		uint32_t key = gatherer->range_keys.items[range.first + i];

		if (gatherer->keys.items[key].kind == INSTRUCTION)
			is_new = pp_sweep_hold(sweep, key);
		else if (is_new && !pp_sweep_hold(sweep, key))
			pp_sweep_hold_again(sweep, key + 1);
	}
	return OP_NONE;
}

static void take(void *context, uint32_t id, struct pp_amount amount)
{
	struct gatherer *gatherer = context;
	struct key key = gatherer->keys.items[id];
	struct pp_hits *hits = &gatherer->hits[key.listing];
	struct pp_hit hit = { key.index, gatherer->lane.cell, gatherer->lane.group };
	uint32_t own = key.kind == INSTRUCTION ? op_table_find(&hits->own, amount, hit) : OP_NONE;

	hit.amount = amount;
	if (own != OP_NONE) {
		hit.amount.samples -= hits->own.items[own].amount.samples;
		hit.amount.period -= hits->own.items[own].amount.period;
	}
	if (key.kind != LINE && hit.amount.samples)
		op_vec_push(&gatherer->found,
			    { key.kind == INSTRUCTION ? &hits->calls : &hits->repeats, hit });
}

static void hand_in(struct gatherer *gatherer)
{
	op_for_each (found, &gatherer->found)
		op_table_push(&found->table->untyped, &found->hit, sizeof(found->hit));
	op_vec_deinit(&gatherer->found);
	op_table_deinit(&gatherer->keys);
	op_vec_deinit(&gatherer->ranges);
	op_vec_deinit(&gatherer->range_keys);
	free(gatherer->places);
}

void pp_hits_gather(const struct pp_page *page, const struct pp_annotations *all,
		    struct pp_hits *ret)
{
	const struct op_pack *pack = page->report->profile->pack;
	OP_AUTO_FREE uint32_t *listings = op_calloc(page->flame->frames.count, sizeof(*listings));
	OP_AUTO_FREE uint32_t *leaves = op_calloc(pack->counts.count, sizeof(*leaves));
	struct gatherer gatherers[OP_MAX_SHARES];
	struct pp_sweeper sweepers[OP_MAX_SHARES];
	bool has_code = false;

	for (uint32_t i = 0; i < all->list.count; i++) {
		listings[page->flame->function_frames.items[all->list.items[i].function]] = i + 1;
		has_code |= all->list.items[i].instructions.count > 0;
	}
	if (!has_code)
		return;
	for (size_t i = 0; i < OP_MAX_SHARES; i++) {
		gatherers[i] = (struct gatherer){ page, all, ret, listings, leaves };
		gatherers[i].places = op_calloc(pack->locations.count, sizeof(uint32_t));
		op_vec_push(&gatherers[i].ranges, { .own = { OP_NONE, OP_NONE } });
		sweepers[i] =
			(struct pp_sweeper){ lane_of, begin_lane, enter, take, &gatherers[i] };
	}
	for (uint32_t i = 0; i < page->flame->new_leaf_count; i++) {
		leaves[page->flame->leaves.items[i].count] = i + 1;
		add_own(gatherers, &page->flame->leaves.items[i]);
	}
	pp_sweep_share(pack, sweepers, op_parallel_width());
	for (size_t i = 0; i < OP_MAX_SHARES; i++)
		hand_in(&gatherers[i]);
}

void pp_hits_deinit(struct pp_hits *hits)
{
	op_table_deinit(&hits->own);
	op_table_deinit(&hits->calls);
	op_table_deinit(&hits->repeats);
}
