#include "libprobe/arm/traps.h"

#include <errno.h>
#include <sched.h>
#include <sys/stat.h>

#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/base/text.h"
#include "libop/event/open.h"
#include "libprobe/arm/programs.h"

enum { MAX_FAMILY = 1 << 15, MAX_NAMESPACES = 256 };
enum { SCRATCH_BUFFERS = 256, MAX_REFUSALS_TOLD = 5, KERNEL_ENOTSUPP = 524 };

/* Sites that can share a link: they run one program, in one image, in one way. */
struct group {
	struct pr_image *image;
	uint32_t kind;
	int program_fd;
	int prefault_fd; /* or -1 */
	OP_VEC(struct pr_site *) sites;
};

struct ancestor {
	int32_t pid;
	uint32_t key;
};

struct pr_traps {
	struct pr_traps_options options;
	struct pr_bpf_env env;
	bool has_many_uprobes;
	struct op_interner programs;
	struct pr_fd_vec program_fds; /* by the id of the instructions; -1 if they were refused */
	struct pr_fd_vec family_links;
	OP_TABLE(struct ancestor) ancestors;
	OP_TABLE(struct group) groups;
	size_t grouped; /* of the plan's sites */
	size_t refusals;
};

static struct op_error *name_process(int32_t pid, struct pr_process_name *ret)
{
	OP_AUTO_FREE char *space = op_asprintf("/proc/%d/ns/pid", pid);
	OP_AUTO_FREE char *path = op_asprintf("/proc/%d/status", pid);
	OP_AUTO_BUF text = { 0 };
	uint64_t inner_pid = (uint64_t)pid;
	struct stat status;

	if (stat(space, &status))
		return op_error_errno("cannot look at process %d", pid);
	OP_TRY(op_file_read(AT_FDCWD, path, 1 << 20, &text));
	op_proc_number(op_buf_text(&text), "NStgid", OP_PROC_LAST, 10, &inner_pid);
	*ret = (struct pr_process_name){ status.st_dev, status.st_ino, (int32_t)inner_pid };
	return NULL;
}

/* Empties the code. The descriptor stays with the traps. */
static int program_of(struct pr_traps *traps, struct pr_bpf_code *code, struct pr_bpf_kind kind)
{
	OP_AUTO_BUF key = { 0 };

	op_buf_uint(&key,
		    (uint64_t)kind.type << 2 | (uint64_t)kind.for_many_uprobes << 1 | kind.sleeps,
		    4);
	op_buf_append(&key, code->items, code->count * sizeof(*code->items));

	uint32_t id = op_intern_id(&traps->programs, key.items, key.count);

	if (id == traps->program_fds.count)
		op_vec_push(&traps->program_fds, pr_bpf_program_create(code, kind));
	code->count = 0;
	return traps->program_fds.items[id];
}

static struct op_error *refused_program(void)
{
	return op_error_advise(op_error_errno("the kernel refused a BPF program"),
			       "probes need Linux 5.15 or later, and no lockdown");
}

/* The programs name each namespace, so one can be added only before the first of them is made. */
static void add_ancestor(struct pr_traps *traps, int32_t pid)
{
	struct pr_bpf_env *env = &traps->env;
	struct pr_process_name name = { 0 };
	OP_AUTO(op_error) *gone = name_process(pid, &name);
	size_t index = 0;

	while (index < env->namespaces.count &&
	       env->namespaces.items[index].namespace_inode != name.namespace_inode)
		index++;
	if (!gone && index == env->namespaces.count && index < MAX_NAMESPACES &&
	    !traps->program_fds.count)
		op_vec_push(&env->namespaces, name);
	if (gone || index == env->namespaces.count)
		return;

	uint32_t key = pr_ancestor_key(index, name.pid);

	op_table_row(&traps->ancestors, key, { .pid = pid })->key = key;
	pr_bpf_map_put(env->ancestor_map, key, &key);
}

static void add_ancestors(struct pr_traps *traps)
{
	OP_AUTO_FREE struct op_u32_vec pids = { 0 };

	opd_target_processes(&traps->options.target, &pids);
	op_for_each (pid, &pids)
		add_ancestor(traps, (int32_t)*pid);
}

void pr_traps_forget(struct pr_traps *traps, int32_t pid)
{
	uint32_t row = op_table_find(&traps->ancestors, key, { .pid = pid });

	/* The target's other threads may run on, and tracing ends with the last. */
	if (row != OP_NONE && pid != traps->options.target.pid)
		pr_bpf_map_delete(traps->env.ancestor_map, traps->ancestors.items[row].key);
}

static struct op_error *follow_family(struct pr_traps *traps)
{
	static const char *const events[] = { "sched_process_free", "sched_process_fork" };
	OP_AUTO_FREE struct pr_bpf_code code = { 0 };

	traps->env.family_map = pr_bpf_map_create(BPF_MAP_TYPE_HASH, 8, 8, MAX_FAMILY);
	traps->env.ancestor_map = pr_bpf_map_create(BPF_MAP_TYPE_HASH, 4, 4, MAX_FAMILY);
	add_ancestors(traps);
	for (size_t i = 0; i < OP_ARRAY_SIZE(events); i++) {
		(i ? pr_program_for_fork : pr_program_for_free)(&traps->env, &code);

		int program_fd = program_of(
			traps, &code, (struct pr_bpf_kind){ .type = BPF_PROG_TYPE_RAW_TRACEPOINT });
		int link = program_fd < 0 ? -1 : pr_bpf_link_raw_tracepoint(program_fd, events[i]);

		if (link < 0)
			return refused_program();
		op_vec_push(&traps->family_links, link);
	}
	/* Again, for those that began before forks were heard. */
	add_ancestors(traps);
	return NULL;
}

struct op_error *pr_traps_create(const struct pr_traps_options *options, struct pr_traps **ret)
{
	OP_AUTO(pr_traps) *traps = op_new(struct pr_traps);
	struct pr_bpf_env *env = &traps->env;

	traps->options = *options;
	traps->has_many_uprobes = options->plan->has_files && pr_bpf_has_many_uprobes();
	env->cgroup_map = env->family_map = env->ancestor_map = -1;
	env->scratch_map = env->blank_map = -1;
	env->counter_map = pr_bpf_map_create(BPF_MAP_TYPE_ARRAY, 4, sizeof(struct pr_site_counters),
					     PR_MAX_SITES);
	if (env->counter_map < 0)
		return op_error_errno("cannot create a BPF map");
	OP_TRY(name_process(getpid(), &env->self));
	if (opd_target_is_tasks(&options->target))
		OP_TRY(name_process(options->target.pid, &env->target));
	if (env->target.pid && options->plan->has_kernel)
		OP_TRY(follow_family(traps));
	if (options->cgroup_fd >= 0) {
		env->cgroup_map = pr_bpf_map_create(BPF_MAP_TYPE_CGROUP_ARRAY, 4, 4, 1);
		if (!pr_bpf_map_put(env->cgroup_map, 0, &options->cgroup_fd))
			return op_error_advise(op_error_errno("cannot aim probes at the cgroup %s",
							      options->target.cgroup),
					       "name a folder of the cgroup2 file system");
	}
	*ret = op_steal(traps);
	return NULL;
}

void pr_traps_destroy(struct pr_traps *traps)
{
	if (!traps)
		return;
	op_for_each (fd, &traps->family_links)
		close(*fd);
	op_for_each (fd, &traps->program_fds)
		op_cleanup_close(fd);
	op_for_each (group, &traps->groups)
		op_vec_deinit(&group->sites);
	op_cleanup_close(&traps->env.cgroup_map);
	op_cleanup_close(&traps->env.family_map);
	op_cleanup_close(&traps->env.ancestor_map);
	op_cleanup_close(&traps->env.counter_map);
	op_cleanup_close(&traps->env.scratch_map);
	op_cleanup_close(&traps->env.blank_map);
	op_vec_deinit(&traps->family_links);
	op_vec_deinit(&traps->program_fds);
	op_vec_deinit(&traps->env.namespaces);
	op_table_deinit(&traps->ancestors);
	op_table_deinit(&traps->groups);
	op_interner_deinit(&traps->programs);
	free(traps);
}

/* Other probes can fire where they were not meant to, and their records must be looked at. */
static bool can_count_in_kernel(const struct pr_traps *traps, const struct pr_site *site)
{
	op_for_each (binding, &site->bindings)
		if (traps->options.plan->channels->items[binding->channel].filter)
			return false;
	return traps->options.only_counts && !site->entry &&
	       (!traps->env.target.pid || (traps->has_many_uprobes && !site->image->is_kernel));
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
	struct pr_bpf_env *env = &traps->env;
	struct pr_bpf_kind kind = { site->kind == PR_SITE_TRACEPOINT ? BPF_PROG_TYPE_TRACEPOINT :
								       BPF_PROG_TYPE_KPROBE,
				    traps->has_many_uprobes && !site->image->is_kernel, false };
	bool counts = can_count_in_kernel(traps, site);
	struct group key = { site->image, site->kind, .prefault_fd = -1 };
	OP_AUTO_FREE struct pr_bpf_code code = { 0 };

	if (pr_site_has_strings(site) && env->scratch_map < 0) {
		env->scratch_map = pr_bpf_map_create(BPF_MAP_TYPE_HASH, 16, PR_MAX_RECORD_SIZE,
						     SCRATCH_BUFFERS);
		env->blank_map = pr_bpf_map_create(BPF_MAP_TYPE_ARRAY, 4, PR_MAX_RECORD_SIZE, 1);
	}
	pr_program_for_site(env, site, counts ? PR_PROGRAM_COUNTS : PR_PROGRAM_RECORDS,
			    traps->options.rings->maps.items[pr_site_channel(site)], &code);
	key.program_fd = program_of(traps, &code, kind);
	if (key.program_fd < 0)
		return refused_program();
	if (!counts && !site->image->is_kernel && leaves_frame(site)) {
		pr_program_for_site(env, site, PR_PROGRAM_PREFAULTS, -1, &code);
		kind.sleeps = true;
		key.prefault_fd = program_of(traps, &code, kind);
	}

	struct group *group = op_table_row(&traps->groups, prefault_fd, key);

	op_vec_push(&group->sites, site);
	return NULL;
}

static uint32_t pmu_type(const char *name)
{
	OP_AUTO_FREE char *path = op_asprintf("/sys/bus/event_source/devices/%s/type", name);
	OP_AUTO_FREE char *text = op_file_read_value(AT_FDCWD, path);

	return text ? (uint32_t)strtoul(text, NULL, 10) : UINT32_MAX;
}

static uint64_t cookie_of(const struct pr_site *site, int32_t pid)
{
	return (uint64_t)pid << 32 | site->id;
}

/* The event only carries the program, which runs on every CPU although the event is never on. */
static int link_event(const struct pr_site *site, int program_fd, const char *path, int32_t pid)
{
	struct perf_event_attr attr = { .config = site->kind == PR_SITE_RETURN, .disabled = 1 };
	struct op_perf_scope scope = { site->image->is_kernel ? 0 : pid ?: -1, -1, false };

	if (site->kind == PR_SITE_TRACEPOINT) {
		attr.type = PERF_TYPE_TRACEPOINT;
		attr.config = site->address;
	} else if (site->image->is_kernel) {
		attr.type = pmu_type("kprobe");
		attr.kprobe_addr = site->address;
	} else {
		attr.type = pmu_type("uprobe");
		attr.config |= site->semaphore_offset << 32;
		attr.uprobe_path = (uintptr_t)path;
		attr.probe_offset = site->file_offset;
		scope.cpu = pid ? -1 : sched_getcpu();
	}

	OP_AUTO_CLOSE int fd = op_perf_open(&attr, scope);

	return fd < 0 ? -1 : pr_bpf_link_event(program_fd, fd, cookie_of(site, pid));
}

/* Without links for many, `count` is 1. */
static int link_sites(const struct pr_traps *traps, struct pr_site *const *sites, size_t count,
		      int program_fd, int32_t pid)
{
	OP_AUTO_FREE char *path = op_asprintf("/proc/self/fd/%d", sites[0]->image->elf.fd);

	if (!traps->has_many_uprobes || sites[0]->image->is_kernel)
		return link_event(sites[0], program_fd, path, pid);

	OP_AUTO_FREE uint64_t *numbers = op_calloc(3 * count, sizeof(*numbers));

	for (size_t i = 0; i < count; i++) {
		numbers[i] = sites[i]->file_offset;
		numbers[count + i] = sites[i]->semaphore_offset;
		numbers[2 * count + i] = cookie_of(sites[i], pid);
	}
	return pr_bpf_link_uprobes(
		program_fd,
		&(struct pr_bpf_uprobes){ path, numbers, numbers + count, numbers + 2 * count,
					  (uint32_t)count, pid, sites[0]->kind == PR_SITE_RETURN });
}

static struct op_error *refusal(const struct pr_site *site, int code)
{
	const char *label = site->bindings.count ? site->bindings.items[0].place.label : "a place";

	if (code == EPERM || code == EACCES)
		return op_error_new(EPERM, "probing %s needs root, or CAP_SYS_ADMIN", label);
	if (code == KERNEL_ENOTSUPP || code == ENOTSUP || code == ENOEXEC)
		return op_error_new(
			ENOTSUP, "the kernel cannot probe the instruction at %s; try another line",
			label);
	if (code == EINVAL && site->kind != PR_SITE_TRACEPOINT && site->image->is_kernel)
		return op_error_new(ENOTSUP, "the kernel allows no probe at %s; try its caller",
				    label);
	if (code == ENOENT && !site->image->is_kernel && pmu_type("uprobe") == UINT32_MAX)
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
	bool together = count == 1 || (arming->traps->has_many_uprobes && !group->image->is_kernel);
	int fd = together ?
			 link_sites(arming->traps, sites, count, group->program_fd, arming->pid) :
			 -1;

	if (fd >= 0) {
		op_vec_push(arming->fds, fd);
		/* Of the probes on one instruction, the newest runs first. */
		if (group->prefault_fd >= 0 &&
		    (fd = link_sites(arming->traps, sites, count, group->prefault_fd,
				     arming->pid)) >= 0)
			op_vec_push(arming->fds, fd);
	} else if (together && errno == ESRCH) {
		return;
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
	OP_AUTO_FREE struct pr_bpf_code code = { 0 };

	op_for_each (function, functions) {
		/* glibc and musl both call this for debuggers, before any constructor. */
		if (!function->name || strcmp(function->name, "_dl_debug_state") != 0 ||
		    !pr_image_offset(image, function->address, &site.file_offset))
			continue;
		pr_program_for_loader(&code);

		int program_fd = program_of(traps, &code,
					    (struct pr_bpf_kind){ BPF_PROG_TYPE_KPROBE,
								  traps->has_many_uprobes, false });
		int fd = program_fd < 0 ? -1 : link_sites(traps, &sites, 1, program_fd, pid);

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
		struct pr_site_counters counters = { 0 };
		struct pr_site *site = *each;

		pr_bpf_map_get(traps->env.counter_map, site->id, &counters);
		site->lost = counters.lost;
		op_for_each (binding, &site->bindings)
			if (counters.counted && pr_plan_takes(plan, site, binding, NULL))
				binding->hits += counters.counted;
	}
	if (traps->refusals > MAX_REFUSALS_TOLD)
		op_notify(plan->resolver->notifier, OP_WARNING,
			  "the kernel refused %zu places in all", traps->refusals);
}
