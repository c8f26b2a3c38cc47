#include "libprobe/plan/site.h"

#include <errno.h>

#include "libprobe/find/ends.h"
#include "libprobe/find/location.h"

/* Go's record of a goroutine begins with the low and the high end of its stack. */
enum { STACK_TOP_OFFSET = 8 };

/* An odd number that scatters the goroutines' addresses over all 64 bits. */
#define SCATTER UINT64_C(0x9e3779b97f4a7c15)

enum pr_site_kind pr_site_kind_of(const struct pr_place *place)
{
	if (place->kind == PR_PLACE_RETURN)
		return PR_SITE_RETURN;
	if (place->roles & PR_CALL_LOOPS)
		return place->roles & PR_CALL_ARRIVES ? PR_SITE_CODE : PR_SITE_CALL_JUMP;
	if (place->roles & (PR_CALL_ENDS | PR_CALL_LANDS))
		return place->roles & PR_CALL_ENDS ? PR_SITE_CALL_END : PR_SITE_CALL_LANDING;
	if (place->roles)
		return place->roles & (PR_CALL_BEGINS | PR_CALL_ARRIVES) ? PR_SITE_CALL_BEGIN :
									   PR_SITE_CALL_JUMP;
	return place->kind == PR_PLACE_TRACEPOINT ? PR_SITE_TRACEPOINT : PR_SITE_CODE;
}

/* The kernel follows frame records, and at a function's entry none holds its caller yet. */
static void read_caller(struct pr_site *site)
{
	const struct pr_arch *arch = site->image->arch;
	struct pr_fetch fetch = { .type = { PR_HEX, 8 } };

	if (!site->image->is_kernel || site->kind != PR_SITE_CODE || arch->entry_frame_size)
		return;

	const struct pr_function *function = pr_image_function_at(site->image, site->address);

	site->reads_caller = function && function->address == site->address &&
			     pr_arch_push_register(arch, arch->base->return_column, &fetch);
	if (site->reads_caller)
		op_vec_push(&site->fetches, fetch);
}

/* The stack pointer as it was at the function's entry. */
static struct op_error *push_entry_stack(const struct pr_place *place, struct pr_fetch *fetch)
{
	const struct pr_arch *arch = place->image->arch;
	bool is_past_prologue = place->roles & PR_CALL_BEGINS && place->address != place->entry;

	if (is_past_prologue)
		OP_TRY(pr_location_call_frame(
			&(struct pr_context){ place->image, place->address, place->instance },
			fetch));
	else
		pr_arch_push_register(arch, arch->base->sp, fetch);
	if (is_past_prologue || place->roles & PR_CALL_LANDS || place->kind == PR_PLACE_RETURN)
		pr_fetch_apply(fetch, PR_OP_ADD, -(uint64_t)arch->entry_frame_size);
	return NULL;
}

/*
 * A goroutine's stack moves as it grows, and the goroutine goes from thread to thread. What stays
 * is its record, and the frame's distance from the top of the stack. This makes one number of the
 * two.
 */
static void make_frame_relative(const struct pr_arch *arch, struct pr_fetch *frame)
{
	pr_arch_push_register(arch, arch->goroutine, frame);
	pr_fetch_apply(frame, PR_OP_ADD, STACK_TOP_OFFSET);
	pr_fetch_add(frame, PR_OP_LOAD, arch->base->word_size);
	pr_fetch_add(frame, PR_OP_SUBTRACT, 0);
	pr_arch_push_register(arch, arch->goroutine, frame);
	pr_fetch_apply(frame, PR_OP_MULTIPLY, SCATTER);
	pr_fetch_add(frame, PR_OP_ADD, 0);
}

static struct op_error *push_return_address(const struct pr_place *place, struct pr_fetch *fetch)
{
	const struct pr_arch *arch = place->image->arch;

	if (place->roles & PR_CALL_LANDS) {
		pr_arch_push_register(arch, arch->base->pc, fetch);
	} else if (arch->entry_frame_size) {
		OP_TRY(push_entry_stack(place, fetch));
		pr_fetch_add(fetch, PR_OP_LOAD, arch->base->word_size);
	} else {
		pr_arch_push_register(arch, arch->base->return_column, fetch);
	}
	return NULL;
}

/* The values that tell one call from another. */
static struct op_error *read_call(const struct pr_plan *plan, const struct pr_place *place,
				  struct pr_site *site)
{
	const struct pr_arch *arch = site->image->arch;
	struct pr_fetch word = { .type = { PR_HEX, arch->base->word_size } };

	op_vec_push(&site->fetches, word);
	OP_TRY(push_entry_stack(place, &site->fetches.items[PR_CALL_FRAME]));
	if (place->roles & PR_CALL_LOOPS)
		return NULL;
	if (pr_place_is_in_go(place) && !plan->is_privileged)
		return op_error_new(EPERM,
				    "timing %s needs " PR_PRIVILEGE ", to read its goroutine",
				    place->label);
	if (pr_place_is_in_go(place))
		make_frame_relative(arch, &site->fetches.items[PR_CALL_FRAME]);
	op_vec_push(&site->fetches, word);
	if (!(place->roles & PR_CALL_READS_CALLER)) {
		pr_fetch_add(&site->fetches.items[PR_CALL_RETURN_ADDRESS], PR_OP_CONSTANT, 0);
		return NULL;
	}
	return push_return_address(place, &site->fetches.items[PR_CALL_RETURN_ADDRESS]);
}

struct op_error *pr_plan_add_site(struct pr_plan *plan, const struct pr_place *place,
				  struct pr_site **ret)
{
	struct pr_site site = {
		.id = (uint32_t)plan->sites.count,
		.kind = pr_site_kind_of(place),
		.image = place->image,
		.address = place->address,
		.entry = place->entry,
		.roles = place->roles,
		.was_mapped = place->image->is_kernel,
	};

	if (site.id == PR_MAX_SITES)
		return op_error_new(E2BIG, "all the probes together may have %d places at most",
				    PR_MAX_SITES);
	if (!site.image->is_kernel && !pr_image_offset(site.image, site.address, &site.file_offset))
		return op_error_new(ENOEXEC, "%s does not hold the code of %s", site.image->path,
				    place->label);
	read_caller(&site);

	struct op_error *error = site.entry ? read_call(plan, place, &site) : NULL;

	if (error) {
		op_for_each (fetch, &site.fetches)
			op_vec_deinit(&fetch->ops);
		op_vec_deinit(&site.fetches);
		return error;
	}
	*ret = op_memdup(&site, sizeof(site));
	op_vec_push(&plan->sites, *ret);
	return NULL;
}
