#include "libprobe/find/ends.h"

#include <errno.h>

void pr_end_finder_deinit(struct pr_end_finder *finder)
{
	pr_branches_deinit(&finder->branches);
}

static bool is_go_program(const struct pr_image *image)
{
	return op_elf_section_named(&image->elf, ".go.buildinfo");
}

/* A Go function's name has its package's before it, and that of a C function under cgo has none. */
bool pr_place_is_in_go(const struct pr_place *place)
{
	return is_go_program(place->image) && place->function && strchr(place->function, '.');
}

/* False if the function cannot be decoded. The kernel's own are left to it. */
static bool read_course(const struct pr_place *entry, struct pr_course *ret)
{
	const struct pr_function *symbol = pr_image_function_at(entry->image, entry->address);

	return !entry->image->is_kernel && symbol && pr_code_course(entry->image, symbol, ret);
}

static bool begins_with_loop(const struct pr_place *entry)
{
	OP_CLEANUP(pr_course_deinit) struct pr_course loop = { 0 };

	pr_code_entry_loop(entry->image, entry->address, &loop);
	return loop.points.count;
}

/* The kernel would take each turn of a loop at the entry for a call, and report as many returns. */
static bool may_replace_return(const struct pr_end_finder *finder, const struct pr_place *entry)
{
	return entry->image->is_kernel ||
	       (finder->allows_uretprobes && !is_go_program(entry->image) &&
		!begins_with_loop(entry));
}

static struct op_error *refuse_tail_call(const struct pr_place *entry, const char *other_way)
{
	if (is_go_program(entry->image))
		return op_error_new(ENOTSUP,
				    "%s does not end in return instructions alone, and any other "
				    "return probe would crash a Go program; %s",
				    entry->function, other_way);
	if (begins_with_loop(entry))
		return op_error_new(ENOTSUP,
				    "%s may end in a tail call that cannot be followed, and begins "
				    "with a loop, which misleads a uretprobe; %s",
				    entry->function, other_way);
	return op_error_new(
		ENOTSUP,
		"%s may end in a tail call through a pointer or to another library, which "
		"cannot be followed; %s, or give --uretprobe if no C++ exception or "
		"coroutine switch passes through it",
		entry->function, other_way);
}

struct op_error *pr_ends_for_return(struct pr_end_finder *finder, struct pr_place entry,
				    struct pr_place_vec *ret)
{
	OP_CLEANUP(pr_course_deinit) struct pr_course course = { 0 };
	struct pr_place place = entry;

	if (!read_course(&entry, &course) || course.roles & PR_CALL_LEAVES) {
		if (!may_replace_return(finder, &entry))
			return refuse_tail_call(&entry, "probe a line of it");
		place.kind = PR_PLACE_RETURN;
		op_vec_push(ret, place);
		return NULL;
	}
	if (course.has_tail_call && is_go_program(entry.image))
		return refuse_tail_call(&entry, "probe a line of it");
	if (!(course.roles & PR_CALL_ENDS))
		return op_error_new(ENOTSUP, "%s never returns", entry.function);
	place.kind = PR_PLACE_EXIT;
	if (course.has_tail_call) {
		place.entry = course.points.items[0].address;
		place.roles = PR_CALL_ENDS | PR_CALL_IS_SHARED | PR_CALL_READS_CALLER;
	}
	op_for_each (point, &course.points)
		if (point->roles & PR_CALL_ENDS) {
			place.address = point->address;
			op_vec_push(ret, place);
		}
	return NULL;
}

static void add_waypoint(struct pr_place place, struct pr_waypoint point, struct pr_place_vec *ret)
{
	place.entry = place.address;
	place.address = point.address;
	place.roles = point.roles;
	if (!(point.roles & PR_CALL_BEGINS))
		place.kind = point.roles & (PR_CALL_ENDS | PR_CALL_LANDS) ? PR_PLACE_EXIT :
									    PR_PLACE_JUMP;
	op_vec_push(ret, place);
}

struct op_error *pr_ends_for_timing(struct pr_end_finder *finder, struct pr_place entry,
				    struct pr_place_vec *ret)
{
	OP_CLEANUP(pr_course_deinit) struct pr_course course = { 0 };
	OP_AUTO_FREE struct op_u64_vec landings = { 0 };
	bool is_decoded = read_course(&entry, &course);
	bool leaves = !is_decoded || course.roles & PR_CALL_LEAVES;

	if (pr_place_is_in_go(&entry) && !entry.image->arch->goroutine)
		return op_error_new(ENOTSUP, "%s cannot be timed in a 32-bit Go program",
				    entry.function);
	if (leaves && may_replace_return(finder, &entry)) {
		add_waypoint(entry, (struct pr_waypoint){ entry.address, PR_CALL_ENDS }, ret);
		ret->items[ret->count - 1].kind = PR_PLACE_RETURN;
		add_waypoint(entry, (struct pr_waypoint){ entry.address, PR_CALL_BEGINS }, ret);
		return NULL;
	}
	if (is_decoded && leaves)
		pr_landings_find(&finder->branches, entry.address, &landings);
	if (!is_decoded || (!landings.count && !(course.roles & PR_CALL_ENDS)))
		return leaves ? refuse_tail_call(&entry, "time the function that it calls") :
				op_error_new(ENOTSUP, "%s never returns", entry.function);
	op_for_each (address, &landings)
		add_waypoint(entry,
			     (struct pr_waypoint){ *address, PR_CALL_LANDS | PR_CALL_READS_CALLER },
			     ret);
	if (landings.count)
		course.points.items[0].roles |= PR_CALL_READS_CALLER;
	for (uint32_t i = course.points.count; i--;)
		add_waypoint(entry, course.points.items[i], ret);
	return NULL;
}
