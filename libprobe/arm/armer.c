#include "libprobe/arm/armer.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sched.h>
#include <sys/stat.h>

#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/base/text.h"
#include "libop/event/cpu.h"
#include "libop/event/open.h"
#include "libprobe/arm/closer.h"
#include "libprobe/arm/members.h"
#include "libprobe/arm/programs.h"

enum { MAX_FAMILY = 1 << 15, MAX_NAMESPACES = 256, MAX_CPUS = 1 << 16, SCRATCH_BUFFERS = 256 };
enum { MAX_CLOCKED_CALLS = 1 << 15 };
/* Each site may have one that records and one that prefaults, and there is the loader's. */
enum { MAX_PROGRAMS = 2 * PR_MAX_SITES + 1 };

/* A program checks for the target in the way that suits its kind of site, and goes in no other. */
struct program {
	int fd;
	enum pr_site_kind kind;
	bool in_kernel, is_for_loader;
};

struct ancestor {
	int32_t pid;
	uint32_t key;
};

struct pr_armer {
	struct pr_terms terms;
	pid_t worker_pid;
	struct pr_members members;
	struct pr_bpf_env env;
	struct pr_fd_vec ring_maps; /* by channel: its rings by CPU */
	struct pr_fd_vec family_links;
	bool has_fixed_namespaces;
	OP_TABLE(struct ancestor) ancestors;
	OP_VEC(struct program) programs;
	OP_VEC(struct pr_fetch) values; /* for the next program */
};

static int refuse(int code)
{
	errno = code;
	return -1;
}

static bool has_probe(const struct pr_terms *terms, bool (*is_such)(const struct pr_spec *spec))
{
	op_for_each (channel, terms->channels)
		op_for_each (spec, &channel->probes)
			if (is_such(*spec))
				return true;
	return false;
}

static bool is_usdt(const struct pr_spec *spec)
{
	return spec->kind == PR_SPEC_USDT;
}

static bool is_tracepoint(const struct pr_spec *spec)
{
	return spec->kind == PR_SPEC_TRACEPOINT;
}

static bool may_be_kprobe(const struct pr_spec *spec)
{
	return !is_usdt(spec) && !is_tracepoint(spec) &&
	       (!spec->image || pr_spec_names_kernel(spec));
}

static bool is_sound_value(const struct pr_request *request)
{
	return request->count <= PR_MAX_OPS && (uint32_t)request->type.format <= PR_STRING &&
	       pr_fetch_is_sound(&(struct pr_fetch){
		       .ops = { (struct pr_op *)request->ops, request->count, request->count } });
}

static bool is_sound_program(const struct pr_terms *terms, const struct pr_request *request)
{
	bool in_kernel = request->flags & PR_IN_KERNEL;

	if (request->number > PR_PROGRAM_STOPS_LOADER || request->site_kind > PR_SITE_CALL_END ||
	    request->channel >= terms->channels->count ||
	    (in_kernel && request->number >= PR_PROGRAM_PREFAULTS))
		return false;
	if (request->site_kind == PR_SITE_TRACEPOINT)
		return in_kernel && has_probe(terms, is_tracepoint);
	if (in_kernel)
		return has_probe(terms, may_be_kprobe);
	return request->site_kind != PR_SITE_RETURN || terms->allows_uretprobes;
}

/* The kernel adds to a semaphore, which is the only write to the target's data. */
static bool is_sound_link(const struct pr_terms *terms, const struct pr_request *request)
{
	if (request->count - 1 >= PR_MAX_SPOTS || request->pid < 0)
		return false;
	for (const struct pr_spot *spot = request->spots; spot < request->spots + request->count;
	     spot++)
		if (spot->site >= PR_MAX_SITES || spot->semaphore_offset > UINT32_MAX ||
		    (spot->semaphore_offset && !has_probe(terms, is_usdt)))
			return false;
	return true;
}

bool pr_request_is_sound(const struct pr_terms *terms, const struct pr_request *request)
{
	switch (request->kind) {
	case PR_OPEN_RING:
		return request->channel < pr_terms_ring_count(terms) && request->cpu < MAX_CPUS;
	case PR_OPEN_BREAKPOINT:
		return !terms->is_privileged && request->pid > 0 && request->cpu < MAX_CPUS;
	case PR_ADD_VALUE:
		return terms->is_privileged && is_sound_value(request);
	case PR_MAKE_PROGRAM:
		return terms->is_privileged && is_sound_program(terms, request);
	case PR_LINK:
		return terms->is_privileged && is_sound_link(terms, request);
	case PR_READ_COUNTERS:
		return terms->is_privileged && request->number < PR_MAX_SITES;
	default:
		return request->kind == PR_FORGET;
	}
}

static struct op_error *name_process(int32_t pid, struct pr_process_name *ret)
{
	OP_AUTO_FREE char *space = op_asprintf("/proc/%d/ns/pid", pid);
	OP_AUTO_FREE char *text = op_proc_read(pid, "status");
	uint64_t inner_pid = (uint64_t)pid;
	struct stat status;

	if (!text || stat(space, &status))
		return op_error_errno("cannot look at process %d", pid);
	op_proc_number(text, "NStgid", OP_PROC_LAST, 10, &inner_pid);
	*ret = (struct pr_process_name){ status.st_dev, status.st_ino, (int32_t)inner_pid };
	return NULL;
}

/* The programs name each namespace, so one can be added only before the first of them is made. */
static void add_ancestor(struct pr_armer *armer, int32_t pid)
{
	struct pr_bpf_env *env = &armer->env;
	struct pr_process_name name = { 0 };
	OP_AUTO(op_error) *gone = name_process(pid, &name);
	size_t index = 0;

	while (index < env->namespaces.count &&
	       env->namespaces.items[index].namespace_inode != name.namespace_inode)
		index++;
	if (!gone && index == env->namespaces.count && index < MAX_NAMESPACES &&
	    !armer->has_fixed_namespaces)
		op_vec_push(&env->namespaces, name);
	if (gone || index == env->namespaces.count)
		return;

	uint32_t key = pr_ancestor_key(index, name.pid);

	op_table_row(&armer->ancestors, key, { .pid = pid })->key = key;
	pr_bpf_map_put(env->ancestor_map, key, &key);
}

static void add_ancestors(struct pr_armer *armer)
{
	OP_AUTO_FREE struct op_u32_vec pids = { 0 };

	opd_target_processes(&armer->terms.target, &pids);
	op_for_each (pid, &pids)
		add_ancestor(armer, (int32_t)*pid);
	armer->has_fixed_namespaces = true;
}

static void forget(struct pr_armer *armer, int32_t pid)
{
	uint32_t row = op_table_find(&armer->ancestors, key, { .pid = pid });

	/* The target's other threads may run on, and tracing ends with the last. */
	if (row != OP_NONE && pid != armer->terms.target.pid)
		pr_bpf_map_delete(armer->env.ancestor_map, armer->ancestors.items[row].key);
}

/* Before the first program for the kernel. False with errno set. */
static bool follow_family(struct pr_armer *armer)
{
	static const char *const events[] = { "sched_process_free", "sched_process_fork" };

	if (armer->family_links.count == OP_ARRAY_SIZE(events))
		return true;
	if (!armer->has_fixed_namespaces) {
		armer->env.family_map = pr_bpf_map_create(BPF_MAP_TYPE_HASH, 8, 8, MAX_FAMILY);
		armer->env.ancestor_map = pr_bpf_map_create(BPF_MAP_TYPE_HASH, 4, 4, MAX_FAMILY);
		add_ancestors(armer);
	}
	for (size_t i = armer->family_links.count; i < OP_ARRAY_SIZE(events); i++) {
		OP_AUTO_FREE struct pr_bpf_code code = { 0 };

		(i ? pr_program_for_fork : pr_program_for_free)(&armer->env, &code);

		OP_AUTO_CLOSE int program_fd = pr_bpf_program_create(
			&code, (struct pr_bpf_kind){ .type = BPF_PROG_TYPE_RAW_TRACEPOINT });
		int link = program_fd < 0 ? -1 : pr_bpf_link_raw_tracepoint(program_fd, events[i]);

		if (link < 0)
			return false;
		op_vec_push(&armer->family_links, link);
	}
	/* Again, for those that began before forks were heard. */
	add_ancestors(armer);
	return true;
}

static struct op_error *make_maps(struct pr_armer *armer, int cgroup_fd)
{
	OP_AUTO_FREE struct op_u32_vec cpus = { 0 };
	struct pr_bpf_env *env = &armer->env;

	env->counter_map = pr_bpf_map_create(BPF_MAP_TYPE_ARRAY, 4, sizeof(struct pr_site_counters),
					     PR_MAX_SITES);
	if (env->counter_map < 0)
		return op_error_errno("cannot create a BPF map");
	OP_TRY(op_cpu_list_online(NULL, &cpus));
	while (armer->ring_maps.count < pr_terms_ring_count(&armer->terms))
		op_vec_push(&armer->ring_maps,
			    pr_bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4,
					      cpus.count ? cpus.items[cpus.count - 1] + 1 : 1));
	if (armer->terms.slow_call_ns) {
		env->slow_call_ns = armer->terms.slow_call_ns;
		env->brief_ring_map = armer->ring_maps.items[armer->terms.channels->count];
		env->call_map = pr_bpf_map_create(BPF_MAP_TYPE_LRU_HASH, 16, 8, MAX_CLOCKED_CALLS);
	}
	if (cgroup_fd < 0)
		return NULL;
	env->cgroup_map = pr_bpf_map_create(BPF_MAP_TYPE_CGROUP_ARRAY, 4, 4, 1);
	if (!pr_bpf_map_put(env->cgroup_map, 0, &cgroup_fd))
		return op_error_advise(op_error_errno("cannot aim probes at the cgroup %s",
						      armer->terms.target.cgroup),
				       "name a folder of the cgroup2 file system");
	return NULL;
}

struct op_error *pr_armer_create(const struct pr_terms *terms, int cgroup_fd, pid_t worker_pid,
				 struct pr_armer **ret)
{
	OP_AUTO(pr_armer) *armer = op_new(struct pr_armer);
	struct pr_bpf_env *env = &armer->env;
	bool is_tasks = opd_target_is_tasks(&terms->target);

	armer->terms = *terms;
	armer->worker_pid = worker_pid;
	env->cgroup_map = env->family_map = env->ancestor_map = env->counter_map = -1;
	env->scratch_map = env->blank_map = env->call_map = -1;
	if (is_tasks)
		pr_members_init(&armer->members, &terms->target);
	if (terms->is_privileged) {
		OP_TRY(make_maps(armer, cgroup_fd));
		OP_TRY(name_process(getpid(), &env->self));
		OP_TRY(name_process(worker_pid, &env->worker));
		if (is_tasks)
			OP_TRY(name_process(terms->target.pid, &env->target));
	}
	*ret = op_steal(armer);
	return NULL;
}

static void clear_values(struct pr_armer *armer)
{
	op_for_each (value, &armer->values)
		op_vec_deinit(&value->ops);
	op_vec_deinit(&armer->values);
}

void pr_armer_destroy(struct pr_armer *armer)
{
	if (!armer)
		return;
	op_for_each (fd, &armer->family_links)
		close(*fd);
	op_for_each (fd, &armer->ring_maps)
		op_cleanup_close(fd);
	op_for_each (program, &armer->programs)
		close(program->fd);
	op_cleanup_close(&armer->env.cgroup_map);
	op_cleanup_close(&armer->env.family_map);
	op_cleanup_close(&armer->env.ancestor_map);
	op_cleanup_close(&armer->env.counter_map);
	op_cleanup_close(&armer->env.scratch_map);
	op_cleanup_close(&armer->env.blank_map);
	op_cleanup_close(&armer->env.call_map);
	clear_values(armer);
	op_vec_deinit(&armer->family_links);
	op_vec_deinit(&armer->ring_maps);
	op_vec_deinit(&armer->programs);
	op_vec_deinit(&armer->env.namespaces);
	op_table_deinit(&armer->ancestors);
	pr_members_deinit(&armer->members);
	free(armer);
}

void pr_armer_set_held(struct pr_armer *armer, bool is_held)
{
	armer->members.are_all_held = is_held;
}

/* 0 stands for every process. If not, errno is set. */
static bool may_arm(struct pr_armer *armer, int32_t pid)
{
	errno = pid == getpid() || pid == armer->worker_pid ? ESRCH : ECHILD;
	if (!opd_target_is_tasks(&armer->terms.target))
		return !pid;
	return pid && errno != ESRCH && pr_members_have(&armer->members, pid);
}

static int open_ring(const struct pr_armer *armer, const struct pr_request *request)
{
	bool is_privileged = armer->terms.is_privileged;
	struct perf_event_attr attr = pr_terms_attr(
		&armer->terms, request->channel == armer->terms.channels->count ? PR_IS_BRIEF : 0);

	attr.watermark = 1;
	attr.wakeup_watermark = (uint32_t)(request->number / 8);

	OP_AUTO_CLOSE int fd = op_perf_open(
		&attr, (struct op_perf_scope){ is_privileged ? -1 : 0, (int)request->cpu, false });

	if (fd >= 0 && is_privileged &&
	    !pr_bpf_map_put(armer->ring_maps.items[request->channel], request->cpu, &fd))
		return -1;
	return op_steal_fd(&fd);
}

static int open_breakpoint(struct pr_armer *armer, const struct pr_request *request)
{
	struct perf_event_attr attr = pr_terms_attr(&armer->terms, request->flags);

	attr.type = PERF_TYPE_BREAKPOINT;
	attr.config = 0;
	attr.disabled = 1;
	attr.bp_type = HW_BREAKPOINT_X;
	attr.bp_addr = request->number;
	attr.bp_len = OPD_NATIVE_MACHINE == EM_AARCH64 ? 4 : sizeof(long);
	if (!may_arm(armer, request->pid))
		return -1;
	return op_perf_open(&attr,
			    (struct op_perf_scope){ request->pid, (int)request->cpu, false });
}

/* Returns an errno value. */
static int add_value(struct pr_armer *armer, const struct pr_request *request)
{
	struct pr_fetch value = { .type = request->type,
				  .leaves_frame = request->flags & PR_LEAVES_FRAME };

	if (armer->values.count == PR_MAX_VALUES)
		return E2BIG;
	for (uint32_t i = 0; i < request->count; i++)
		op_vec_push(&value.ops, request->ops[i]);
	op_vec_push(&armer->values, value);
	return 0;
}

/* Returns an errno value. */
static int make_program(struct pr_armer *armer, const struct pr_request *request)
{
	enum pr_program_role role = (enum pr_program_role)request->number;
	struct pr_capture capture = { (enum pr_site_kind)request->site_kind,
				      request->flags & PR_IN_KERNEL, armer->values.items,
				      armer->values.count };
	struct pr_bpf_kind kind = { capture.kind == PR_SITE_TRACEPOINT ? BPF_PROG_TYPE_TRACEPOINT :
									 BPF_PROG_TYPE_KPROBE,
				    armer->terms.has_many_uprobes && !capture.in_kernel,
				    role == PR_PROGRAM_PREFAULTS };
	OP_AUTO_FREE struct pr_bpf_code code = { 0 };
	struct pr_bpf_env *env = &armer->env;

	if (armer->programs.count == MAX_PROGRAMS || pr_capture_strings(&capture) > PR_MAX_STRINGS)
		return E2BIG;
	if (capture.in_kernel && env->target.pid && !follow_family(armer))
		return errno;
	if (pr_capture_strings(&capture) && env->scratch_map < 0) {
		env->scratch_map = pr_bpf_map_create(BPF_MAP_TYPE_HASH, 16, PR_MAX_RECORD_SIZE,
						     SCRATCH_BUFFERS);
		env->blank_map = pr_bpf_map_create(BPF_MAP_TYPE_ARRAY, 4, PR_MAX_RECORD_SIZE, 1);
	}
	pr_program_for_site(env, &capture, role, armer->ring_maps.items[request->channel], &code);

	int fd = pr_bpf_program_create(&code, kind);

	if (fd < 0)
		return errno;
	op_vec_push(&armer->programs,
		    { fd, capture.kind, capture.in_kernel, role == PR_PROGRAM_STOPS_LOADER });
	return 0;
}

static uint32_t pmu_type(const char *name)
{
	OP_AUTO_FREE char *path = op_asprintf("/sys/bus/event_source/devices/%s/type", name);
	OP_AUTO_FREE char *text = op_file_read_value(AT_FDCWD, path);

	return text ? (uint32_t)strtoul(text, NULL, 10) : UINT32_MAX;
}

static uint64_t cookie_of(const struct pr_spot *spot, int32_t pid)
{
	return (uint64_t)pid << 32 | spot->site;
}

/* The event only carries the program, which runs on every CPU although the event is never on. */
static int link_event(const struct program *program, const struct pr_spot *spot, const char *path,
		      int32_t pid)
{
	struct perf_event_attr attr = { .config = program->kind == PR_SITE_RETURN, .disabled = 1 };
	struct op_perf_scope scope = { program->in_kernel ? 0 : pid ?: -1, -1, false };

	if (program->kind == PR_SITE_TRACEPOINT) {
		attr.type = PERF_TYPE_TRACEPOINT;
		attr.config = spot->address;
	} else if (program->in_kernel) {
		attr.type = pmu_type("kprobe");
		attr.kprobe_addr = spot->address;
	} else {
		attr.type = pmu_type("uprobe");
		attr.config |= spot->semaphore_offset << 32;
		attr.uprobe_path = (uintptr_t)path;
		attr.probe_offset = spot->address;
		scope.cpu = pid ? -1 : sched_getcpu();
	}

	OP_AUTO_CLOSE int fd = op_perf_open(&attr, scope);

	return fd < 0 ? -1 : pr_bpf_link_event(program->fd, fd, cookie_of(spot, pid));
}

static int link_program(struct pr_armer *armer, const struct pr_request *request, int file_fd)
{
	OP_AUTO_FREE char *path = op_asprintf("/proc/self/fd/%d", file_fd);
	uint64_t offsets[PR_MAX_SPOTS], semaphores[PR_MAX_SPOTS], cookies[PR_MAX_SPOTS];

	if (request->number >= armer->programs.count)
		return refuse(EINVAL);

	const struct program *program = &armer->programs.items[request->number];

	if (program->is_for_loader && !opd_target_is_tasks(&armer->terms.target))
		return refuse(EINVAL);
	if (!program->in_kernel && !may_arm(armer, request->pid))
		return -1;
	if (program->in_kernel || !armer->terms.has_many_uprobes)
		return request->count == 1 ?
			       link_event(program, request->spots, path, request->pid) :
			       refuse(EINVAL);
	for (uint32_t i = 0; i < request->count; i++) {
		offsets[i] = request->spots[i].address;
		semaphores[i] = request->spots[i].semaphore_offset;
		cookies[i] = cookie_of(&request->spots[i], request->pid);
	}
	return pr_bpf_link_uprobes(program->fd,
				   &(struct pr_bpf_uprobes){ path, offsets, semaphores, cookies,
							     request->count, request->pid,
							     program->kind == PR_SITE_RETURN });
}

/* For the requests that give no descriptor. Returns an errno value. */
static int tell(struct pr_armer *armer, const struct pr_request *request, struct pr_reply *reply)
{
	struct pr_site_counters counters = { 0 };
	int code = 0;

	if (request->kind == PR_ADD_VALUE)
		return add_value(armer, request);
	if (request->kind == PR_FORGET) {
		forget(armer, request->pid);
	} else if (request->kind == PR_MAKE_PROGRAM) {
		reply->numbers[0] = armer->programs.count;
		code = make_program(armer, request);
		clear_values(armer);
	} else {
		pr_bpf_map_get(armer->env.counter_map, (uint32_t)request->number, &counters);
		*reply = (struct pr_reply){ .numbers = { counters.lost, counters.counted } };
	}
	return code;
}

int pr_armer_answer(struct pr_armer *armer, const struct pr_request *request, int given_fd,
		    struct pr_reply *reply)
{
	int fd = -1;

	*reply = (struct pr_reply){ 0 };
	if (!pr_request_is_sound(&armer->terms, request))
		errno = EINVAL;
	else if (request->kind == PR_OPEN_RING)
		fd = open_ring(armer, request);
	else if (request->kind == PR_OPEN_BREAKPOINT)
		fd = open_breakpoint(armer, request);
	else if (request->kind == PR_LINK)
		fd = link_program(armer, request, given_fd);
	else
		errno = tell(armer, request, reply);
	reply->error = fd < 0 ? errno : 0;
	return fd < 0 ? -1 : fd;
}
