/*
 * Walking every stack would take seconds. So each is first reduced to a chain of just the listed
 * instructions on it, each taken once, and far fewer chains differ than stacks do. Samples are put
 * at the ends of their chains, and handed up from the deepest links, merging as they go.
 */
#include "libpp/page/hits.h"

/* An instruction of a listing. */
struct site {
	uint32_t listing, instruction;
};

/* The sites of a location, the outermost first. Only inlined functions make several. */
struct site_range {
	uint32_t first, count;
	bool is_known;
	struct site own; /* of the innermost function; its instruction may be OP_NONE */
};

struct link {
	uint32_t parent; /* or OP_NONE */
	struct site site;

	uint32_t end; /* of a chain that gains this site: itself, or its parent if that has the site
		       */
	uint32_t depth; /* 0 at a root */
};

struct gatherer {
	const struct pp_page *page;
	const struct pp_annotations *all;
	struct pp_hits *hits; /* by listing */
	uint32_t *listings; /* by frame: its listing, plus one; or 0 */
	struct site_range *ranges; /* by location */
	OP_VEC(struct site) sites;
	OP_TABLE(struct link) links;
	OP_VEC(union pp_hit_table) levels; /* by depth: the samples at each link */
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

static struct site_range sites_of(struct gatherer *gatherer, uint32_t location)
{
	struct site_range *range = &gatherer->ranges[location];

	if (range->is_known)
		return *range;

	const struct pp_profile *profile = gatherer->page->report->profile;
	const struct pp_place *place = &profile->names->places.items[location];

	*range = (struct site_range){
		(uint32_t)gatherer->sites.count, 0, true, { OP_NONE, OP_NONE }
	};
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
			op_vec_push(&gatherer->sites, site);
		range->own = site;
	}
	range->count = (uint32_t)gatherer->sites.count - range->first;
	return *range;
}

static uint32_t add_link(struct gatherer *gatherer, uint32_t parent, struct site site)
{
	uint32_t id = op_table_id(&gatherer->links, end, { parent, site, OP_NONE });
	struct link *links = gatherer->links.items, *link = &links[id];

	if (link->end != OP_NONE)
		return link->end;
	link->end = id;
	link->depth = parent == OP_NONE ? 0 : links[parent].depth + 1;
	for (uint32_t at = parent; at != OP_NONE; at = links[at].parent)
		if (links[at].site.listing == site.listing &&
		    links[at].site.instruction == site.instruction)
			link->end = parent;
	return link->end;
}

static uint32_t extend_chain(struct gatherer *gatherer, uint32_t chain, uint32_t location)
{
	struct site_range range = sites_of(gatherer, location);

	for (uint32_t i = 0; gatherer->sites.items && i < range.count; i++)
		chain = add_link(gatherer, chain, gatherer->sites.items[range.first + i]);
	return chain;
}

static struct pp_amount *amount_at(union pp_hit_table *table, struct pp_hit hit, uint32_t index)
{
	struct pp_hit key = { index, hit.cell, hit.group };

	return &op_table_row(table, amount, key)->amount;
}

static void add_at_link(struct gatherer *gatherer, struct pp_hit hit, uint32_t link)
{
	if (link == OP_NONE)
		return;
	uint32_t depth = gatherer->links.items[link].depth;

	while (gatherer->levels.count <= depth)
		op_vec_push(&gatherer->levels, (union pp_hit_table){ 0 });
	pp_amount_add(amount_at(&gatherer->levels.items[depth], hit, link), hit.amount);
}

static void add_own(struct gatherer *gatherer, struct pp_hit hit, uint32_t location)
{
	struct site own = sites_of(gatherer, location).own;

	if (own.instruction != OP_NONE)
		pp_amount_add(amount_at(&gatherer->hits[own.listing].own, hit, own.instruction),
			      hit.amount);
}

static void place_samples(struct gatherer *gatherer)
{
	const struct pp_page *page = gatherer->page;
	const struct op_pack *pack = page->report->profile->pack;
	OP_AUTO_FREE uint32_t *chains = op_calloc(pack->stacks.count, sizeof(*chains));

	for (uint32_t id = 0; id < pack->stacks.count; id++) {
		struct op_stack_node node = pack->stacks.items[id];

		chains[id] = extend_chain(
			gatherer, op_stack_is_node(node.parent) ? chains[node.parent] : OP_NONE,
			node.location);
	}
	for (size_t i = 0; i < page->flame->new_leaf_count; i++) {
		const struct pp_flame_leaf *leaf = &page->flame->leaves.items[i];
		const struct op_count *count = &pack->counts.items[leaf->count];
		uint32_t chain =
			op_stack_is_node(count->callers) ? chains[count->callers] : OP_NONE;
		struct pp_hit hit = { 0, pp_page_cell(page, leaf), page->frame_numbers[leaf->group],
				      .amount = leaf->amount };

		add_own(gatherer, hit, pp_profile_own_location(page->report->profile, count));
		add_at_link(gatherer, hit, extend_chain(gatherer, chain, count->location));
	}
}

static const struct pp_instruction *instruction_at(const struct gatherer *gatherer,
						   struct site site)
{
	return &gatherer->all->list.items[site.listing].instructions.items[site.instruction];
}

static bool has_line(const struct pp_instruction *instruction, uint32_t count, uint32_t line)
{
	while (count--)
		if (instruction->passed_lines[count] == line)
			return true;
	return false;
}

/* Whether a chain has come through a link's line already, before its passed line `index`. */
static bool is_repeat(const struct gatherer *gatherer, const struct link *link, uint32_t index)
{
	const struct link *links = gatherer->links.items;
	const struct pp_instruction *own = instruction_at(gatherer, link->site);
	uint32_t line = own->passed_lines[index];

	for (uint32_t at = link->parent; at != OP_NONE; at = links[at].parent) {
		if (links[at].site.listing != link->site.listing)
			continue;
		const struct pp_instruction *other = instruction_at(gatherer, links[at].site);

		if (has_line(other, other->passed_count, line))
			return true;
	}
	return has_line(own, index, line);
}

static void hand_up(struct gatherer *gatherer, struct pp_hit hit)
{
	const struct link *link = &gatherer->links.items[hit.index];
	const struct pp_instruction *instruction = instruction_at(gatherer, link->site);
	struct pp_hits *hits = &gatherer->hits[link->site.listing];

	pp_amount_add(amount_at(&hits->calls, hit, link->site.instruction), hit.amount);
	for (uint32_t i = 0; i < instruction->passed_count; i++)
		if (is_repeat(gatherer, link, i))
			pp_amount_add(amount_at(&hits->repeats, hit, instruction->passed_lines[i]),
				      hit.amount);
	add_at_link(gatherer, hit, link->parent);
}

/* Until now, `calls` has all that passed through. */
static void take_out_own(struct pp_hits *hits)
{
	op_for_each (own, &hits->own) {
		struct pp_amount *calls = amount_at(&hits->calls, *own, own->index);

		calls->samples -= own->amount.samples;
		calls->period -= own->amount.period;
	}
}

void pp_hits_gather(const struct pp_page *page, const struct pp_annotations *all,
		    struct pp_hits *ret)
{
	OP_AUTO_FREE uint32_t *listings = op_calloc(page->flame->frames.count, sizeof(*listings));
	OP_AUTO_FREE struct site_range *ranges =
		op_calloc(page->report->profile->pack->locations.count, sizeof(*ranges));
	struct gatherer gatherer = { page, all, ret, listings, ranges };

	for (uint32_t i = 0; i < all->list.count; i++)
		listings[page->flame->function_frames.items[all->list.items[i].function]] = i + 1;
	place_samples(&gatherer);
	for (size_t depth = gatherer.levels.count; depth--;) {
		op_for_each (hit, &gatherer.levels.items[depth])
			hand_up(&gatherer, *hit);
		op_table_deinit(&gatherer.levels.items[depth]);
	}
	for (size_t i = 0; i < all->list.count; i++)
		take_out_own(&ret[i]);
	op_vec_deinit(&gatherer.levels);
	op_table_deinit(&gatherer.links);
	op_vec_deinit(&gatherer.sites);
}

void pp_hits_deinit(struct pp_hits *hits)
{
	op_table_deinit(&hits->own);
	op_table_deinit(&hits->calls);
	op_table_deinit(&hits->repeats);
}
