#include "libprobe/arm/traps.h"

#include <errno.h>

#include "libprobe/arm/programs.h"

enum { MAX_REFUSALS_TOLD = 5, KERNEL_ENOTSUPP = 524 };

/* Sites that can share a link: they run one program, in one image, in one way. */
struct group {
	struct pr_image *image;
	uint32_t kind;
	uint32_t program;
	uint32_t prefault; /* or OP_NONE */
	OP_VEC(struct pr_site *) sites;
};

struct pr_traps {
	struct pr_traps_options options;
	struct op_interner descriptions;
	struct op_u32_vec programs; /* by the id of the description; OP_NONE if it was refused */
	OP_TABLE(struct group) groups;
	size_t grouped; /* of the plan's sites */
	size_t refusals;
};

struct pr_traps *pr_traps_create(const struct pr_traps_options *options)
{
	struct pr_traps *traps = op_new(struct pr_traps);

	traps->options = *options;
	return traps;
}

void pr_traps_destroy(struct pr_traps *traps)
{
	if (!traps)
		return;
	op_for_each (group, &traps->groups)
		op_vec_deinit(&group->sites);
	op_vec_deinit(&traps->programs);
	op_table_deinit(&traps->groups);
	op_interner_deinit(&traps->descriptions);
	free(traps);
}

void pr_traps_forget(struct pr_traps *traps, int32_t pid)
{
	if (traps->options.plan->has_kernel)
		pr_ask(traps->options.socket_fd, &(struct pr_request){ PR_FORGET, .pid = pid }, -1,
		       NULL);
}

/* OP_NONE with errno set. */
static uint32_t make_program(int socket_fd, const struct pr_site *site, enum pr_program_role role)
{
	struct pr_reply reply;
	int failure = 0;

	op_for_each (fetch, &site->fetches) {
		struct pr_request value = { PR_ADD_VALUE, fetch->leaves_frame ? PR_LEAVES_FRAME : 0,
					    .count = (uint32_t)fetch->ops.count,
					    .type = fetch->type };

		for (size_t i = 0; i < fetch->ops.count && i < PR_MAX_OPS; i++)
			value.ops[i] = fetch->ops.items[i];
		pr_ask(socket_fd, &value, -1, &reply);
		failure = failure ?: reply.error;
	}
	pr_ask(socket_fd,
	       &(struct pr_request){ PR_MAKE_PROGRAM, site->image->is_kernel ? PR_IN_KERNEL : 0,
				     .channel = pr_site_channel(site), .site_kind = site->kind,
				     .number = role },
	       -1, &reply);
	errno = failure ?: reply.error;
	return errno ? OP_NONE : (uint32_t)reply.numbers[0];
}

/* Sites that read the same values in the same way share one. */
static uint32_t program_of(struct pr_traps *traps, const struct pr_site *site,
			   enum pr_program_role role)
{
	uint32_t way[] = { role, site->kind, site->image->is_kernel, pr_site_channel(site) };
	OP_AUTO_BUF key = { 0 };

	op_buf_append(&key, way, sizeof(way));
	op_for_each (fetch, &site->fetches) {
		uint32_t head[] = { (uint32_t)fetch->ops.count, fetch->leaves_frame,
				    pr_type_is_string(fetch->type) ? fetch->type.size : OP_NONE };

		op_buf_append(&key, head, sizeof(head));
		op_for_each (op, &fetch->ops) {
			op_buf_uint(&key, op->code, 1);
			op_buf_uint(&key, op->operand, 8);
		}
	}

	uint32_t id = op_intern_id(&traps->descriptions, key.items, key.count);

	if (id == traps->programs.count)
		op_vec_push(&traps->programs, make_program(traps->options.socket_fd, site, role));
	return traps->programs.items[id];
}

static bool links_many(const struct pr_traps *traps, const struct pr_image *image)
{
	return traps->options.terms->has_many_uprobes && !image->is_kernel;
}

/* Other probes can fire where they were not meant to, and their records must be looked at. */
static bool can_count_in_kernel(const struct pr_traps *traps, const struct pr_site *site)
{
	op_for_each (binding, &site->bindings)
		if (traps->options.plan->channels->items[binding->channel].filter)
			return false;
	return traps->options.only_counts && !site->entry &&
	       (!opd_target_is_tasks(&traps->options.terms->target) ||
		links_many(traps, site->image));
}

static bool leaves_frame(const struct pr_site *site)
{
	op_for_each (fetch, &site->fetches)
		if (fetch->leaves_frame)
			return true;
	return false;
}

static struct op_error *group_site(struct pr_traps *traps, struct pr_site *site)
{
	bool counts = can_count_in_kernel(traps, site);
	struct group key = {
		site->image, site->kind,
		program_of(traps, site, counts ? PR_PROGRAM_COUNTS : PR_PROGRAM_RECORDS), OP_NONE
	};

	if (key.program == OP_NONE)
		return op_error_advise(op_error_errno("the kernel refused a BPF program"),
				       "probes need Linux 5.15 or later, and no lockdown");
	if (!counts && !site->image->is_kernel && leaves_frame(site))
		key.prefault = program_of(traps, site, PR_PROGRAM_PREFAULTS);

	struct group *group = op_table_row(&traps->groups, prefault, key);

	op_vec_push(&group->sites, site);
	return NULL;
}

/* Without links for many, `count` is 1. */
static int link_sites(const struct pr_traps *traps, struct pr_site *const *sites, size_t count,
		      uint32_t program, int32_t pid)
{
	struct pr_request request = { PR_LINK, .pid = pid, .count = (uint32_t)count,
				      .number = program };
	const struct pr_image *image = sites[0]->image;

	for (size_t i = 0; i < count; i++)
		request.spots[i] = (struct pr_spot){ image->is_kernel ? sites[i]->address :
									sites[i]->file_offset,
						     sites[i]->semaphore_offset, sites[i]->id };
	return pr_ask(traps->options.socket_fd, &request, image->elf.fd, NULL);
}

static struct op_error *refusal(const struct pr_site *site, int code)
{
	const char *label = site->bindings.count ? site->bindings.items[0].place.label : "a place";

	if (code == EPERM || code == EACCES)
		return op_error_new(EPERM, "probing %s needs root, or CAP_SYS_ADMIN", label);
	if (site->roles & PR_CALL_LOOPS && !(site->roles & PR_CALL_ARRIVES))
		return op_error_new(
			ENOTSUP,
			"the hits of %s will not be its calls, as the kernel cannot probe "
			"the end of the loop that it begins with; probe its return",
			label);
	if (code == KERNEL_ENOTSUPP || code == ENOTSUP || code == ENOEXEC)
		return op_error_new(
			ENOTSUP, "the kernel cannot probe the instruction at %s; try another line",
			label);
	if (code == EINVAL && site->kind != PR_SITE_TRACEPOINT && site->image->is_kernel)
		return op_error_new(ENOTSUP, "the kernel allows no probe at %s; try its caller",
				    label);
	if (code == ENOENT && !site->image->is_kernel &&
	    access("/sys/bus/event_source/devices/uprobe", F_OK))
		return op_error_new(ENOTSUP, "this kernel was built without uprobes "
					     "(CONFIG_UPROBE_EVENTS)");
	errno = code;
	return op_error_errno("cannot probe %s", label);
}

struct arming {
	struct pr_traps *traps;
	int32_t pid;
	struct pr_fd_vec *fds;
	OP_VEC(struct op_error *) refusals;
};

/* One site that is refused fails its whole link, so it is found by halving. */
static void arm_sites(struct arming *arming, const struct group *group, size_t first, size_t count)
{
	struct pr_site *const *sites = group->sites.items + first;
	bool together =
		count == 1 || (links_many(arming->traps, group->image) && count <= PR_MAX_SPOTS);
	int fd = together ? link_sites(arming->traps, sites, count, group->program, arming->pid) :
			    -1;

	if (fd >= 0) {
		op_vec_push(arming->fds, fd);
		/* Of the probes on one instruction, the newest runs first. */
		if (group->prefault != OP_NONE &&
		    (fd = link_sites(arming->traps, sites, count, group->prefault, arming->pid)) >=
			    0)
			op_vec_push(arming->fds, fd);
	} else if (together && errno == ESRCH) {
		return;
	} else if (together && errno == ECHILD) {
		op_vec_push(&arming->refusals, pr_stranger_error(arming->pid));
	} else if (count > 1) {
		arm_sites(arming, group, first, count / 2);
		arm_sites(arming, group, first + count / 2, count - count / 2);
	} else if (!sites[0]->was_refused) {
		sites[0]->was_refused = true;
		op_vec_push(&arming->refusals, refusal(sites[0], errno));
	}
}

struct op_error *pr_traps_arm(struct pr_traps *traps, struct pr_image *image, int32_t pid,
			      struct pr_fd_vec *ret)
{
	const struct pr_plan *plan = traps->options.plan;
	struct arming arming = { traps, pid, ret, { 0 } };
	struct op_error *error = NULL;
	size_t count = ret->count;

	while (traps->grouped < plan->sites.count)
		OP_TRY(group_site(traps, plan->sites.items[traps->grouped++]));
	op_for_each (group, &traps->groups)
		if (group->image == image)
			arm_sites(&arming, group, 0, group->sites.count);
	op_for_each (each, &arming.refusals)
		if (ret->count == count && !error)
			error = *each;
		else if (!error && ++traps->refusals <= MAX_REFUSALS_TOLD)
			op_notify_error(plan->resolver->notifier, *each);
		else
			op_error_destroy(*each);
	op_vec_deinit(&arming.refusals);
	return error;
}

void pr_traps_arm_loader(struct pr_traps *traps, struct pr_image *image, int32_t pid,
			 struct pr_fd_vec *ret)
{
	const struct pr_function_vec *functions = pr_image_functions(image);
	struct pr_site site = { .image = image }, *sites = &site;

	op_for_each (function, functions) {
		/* glibc and musl both call this for debuggers, before any constructor. */
		if (!function->name || strcmp(function->name, "_dl_debug_state") != 0 ||
		    !pr_image_offset(image, function->address, &site.file_offset))
			continue;

		uint32_t program = program_of(traps, &site, PR_PROGRAM_STOPS_LOADER);
		int fd = program == OP_NONE ? -1 : link_sites(traps, &sites, 1, program, pid);

		if (fd >= 0)
			op_vec_push(ret, fd);
		else if (errno != ESRCH && !traps->refusals++)
			op_notify_error(
				traps->options.plan->resolver->notifier,
				op_error_errno("the first hits in a library may be missed, as "
					       "%s cannot be probed",
					       image->path));
		return;
	}
}

void pr_traps_settle(struct pr_traps *traps)
{
	const struct pr_plan *plan = traps->options.plan;

	op_for_each (each, &plan->sites) {
		struct pr_site *site = *each;
		struct pr_reply counters;

		pr_ask(traps->options.socket_fd,
		       &(struct pr_request){ PR_READ_COUNTERS, .number = site->id }, -1, &counters);
		site->lost = counters.numbers[0];
		op_for_each (binding, &site->bindings)
			if (counters.numbers[1] && pr_plan_takes(plan, site, binding, NULL))
				binding->hits += counters.numbers[1];
	}
	if (traps->refusals > MAX_REFUSALS_TOLD)
		op_notify(plan->resolver->notifier, OP_WARNING,
			  "the kernel refused %zu places in all", traps->refusals);
}
