#include "daemon/frames/runtime/vms.h"

#include "daemon/frames/runtime/late.h"
#include "daemon/frames/runtime/paths.h"
#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libop/store/extra.h"

/* Of the names of all VMs' functions. */
#define NAMES_BUDGET ((size_t)32 << 20)
/* A process's start is known only to the tick. */
#define TICK_NS (10 * OP_MILLISECOND)
/* Longer than a sample waits for a reading of its process. */
#define CAPTURE_LIFE_NS OP_SECOND
#define SWEEP_INTERVAL_NS OP_SECOND

enum { IDLE_ROUNDS = 20, PARTING_ROUNDS = 10, MAX_OPEN_MEMORIES = 128 };

static void destroy_vm(struct opd_kept_vm *kept)
{
	const struct opd_language *language = kept->vm.build->language;

	if (kept->attached_round && language->detach)
		language->detach(&kept->vm);
	opd_vm_forget_functions(&kept->vm);
	opd_vm_close_memory(&kept->vm);
	opd_paths_destroy(kept->vm.paths);
	opd_image_unref(kept->unnamed);
	free(kept->vm.state);
	free((void *)kept->text.path);
	free(kept);
}

static void destroy_host(struct opd_vms *vms, struct opd_vm_host *host)
{
	for (uint32_t i = 0; i < host->count; i++)
		destroy_vm(host->vms[i]);
	HASH_DEL(vms->hosts, host);
	free(host);
	vms->last = NULL;
}

void opd_vms_deinit(struct opd_vms *vms)
{
	opd_prompt_destroy(vms->prompt);
	while (vms->hosts)
		destroy_host(vms, vms->hosts);
	free(vms->late);
	opd_builds_deinit(&vms->builds);
	op_interner_deinit(&vms->labels);
	op_string_vec_deinit(&vms->notes);
}

static void reach(struct opd_vms *vms, struct opd_vm *vm, const struct opd_process *process)
{
	vm->tid = opd_process_live_tid(&vms->tracker->tasks, process);
	if (process->threads)
		vm->seen_ns = OP_MAX(vm->seen_ns, process->threads->seen_time_ns);
}

/* A process that was root may since have become another user, so then it stands for anybody. */
static void describe(struct opd_vms *vms, struct opd_kept_vm *kept)
{
	struct opd_process_info info;

	if (kept->described_round == vms->round + 1)
		return;
	kept->described_round = vms->round + 1;
	if (!opd_vm_describe(&kept->vm, &info)) {
		kept->info.shares_our_tmp &= kept->info.uid != 0;
		return;
	}
	kept->info = info;
	kept->has_own_tmp = !info.shares_our_tmp;
	/* With neither, it has a /tmp of its own, or its root could not be opened. */
	if (info.has_other_root || info.shares_our_tmp)
		kept->has_our_root = !info.has_other_root;
}

static void plan(struct opd_vms *vms, struct opd_kept_vm *kept)
{
	const struct opd_host *host = vms->tracker->host;
	const struct opd_vm *vm = &kept->vm;
	const struct opd_process *process = opd_tasks_process(&vms->tracker->tasks, vm->pid);

	kept->planned_round = vms->round + 1;
	/* A sample that had to wait may be of a program that its process has left since. */
	if (!process || process->exec_id != kept->exec_id) {
		kept->planned_ns = UINT64_MAX;
		return;
	}
	if (!host->plan_capture ||
	    !host->plan_capture(host->context, vm->pid, &vm->build->plan, &kept->text, vm->bias)) {
		if (!vms->prompt || !vm->build->language->capture_late)
			return;
		opd_prompt_watch(vms->prompt, vm);
		kept->is_prompt = true;
		/* These captures do not tell its root, and it may have gone by the next round. */
		reach(vms, &kept->vm, process);
		describe(vms, kept);
		kept->described_round = 0;
	}
	kept->planned_ns = kept->planned_ns ?: host->now_ns(host->context);
}

static bool needs_capture(const struct opd_vm_build *build)
{
	return build->is_known && build->plan.program;
}

/* A sample has one capture, so it is the first VM's that needs one. */
static bool may_add(const struct opd_vm_host *host, const struct opd_vm_build *build)
{
	for (uint32_t i = 0; i < host->count; i++)
		if (host->vms[i]->vm.build->language == build->language ||
		    (needs_capture(host->vms[i]->vm.build) && needs_capture(build)))
			return false;
	return host->count < OPD_MAX_VMS_IN_PROCESS;
}

static void add_vm(struct opd_vms *vms, struct opd_vm_host *host, const struct opd_vm_build *build,
		   const struct opd_mapping *mapping, uint64_t bias)
{
	struct opd_kept_vm *kept = host->vms[host->count++] = op_new(struct opd_kept_vm);
	OP_AUTO_FREE char *name = op_asprintf("[%s]", build->language->name);

	kept->vm = (struct opd_vm){ .build = build,
				    .layout = build->layout,
				    .state = op_calloc(1, build->language->state_size ?: 1),
				    .bias = bias,
				    .pid = host->pid,
				    .host = vms->tracker->host };
	kept->exec_id = host->exec_id;
	kept->text = opd_mapping_describe(mapping);
	kept->text.path = op_strdup(kept->text.path);
	kept->status = build->is_known ? OP_SCRIPT_STARTING : OP_SCRIPT_VERSION;
	kept->unnamed = opd_image_create(&(struct op_image){ name, .kind = OP_IMAGE_SCRIPT });
	if (vms->captures && needs_capture(build))
		plan(vms, kept);
}

static struct opd_vm_host *find_host(struct opd_vms *vms, const struct opd_process *process)
{
	if (!vms->last || vms->last->exec_id != process->exec_id)
		HASH_FIND(hh, vms->hosts, &process->exec_id, sizeof(process->exec_id), vms->last);
	return vms->last;
}

static void begin_paths(struct opd_vms *vms, struct opd_vm *vm, const struct opd_process *process)
{
	const struct opd_vm *forked_from = NULL;
	const struct opd_vm_host *parent;

	if (!vms->captures || !vm->build->language->has_relative_paths)
		return;
	HASH_FIND(hh, vms->hosts, &process->ancestors[0].exec_id, sizeof(uint64_t), parent);
	for (uint32_t i = 0; parent && i < parent->count; i++)
		if (parent->vms[i]->vm.build == vm->build)
			forked_from = &parent->vms[i]->vm;
	reach(vms, vm, process);
	opd_paths_begin(vm, forked_from);
}

/* Returns the build that is mapped there, or NULL. */
static const struct opd_vm_build *look_at(struct opd_vms *vms, const struct opd_process *process,
					  const struct opd_mapping *mapping, uint64_t *ret_bias)
{
	if (!opd_may_be_runtime(mapping, process->program))
		return NULL;
	return opd_builds_find(&vms->builds, &vms->tracker->files,
			       opd_process_live_tid(&vms->tracker->tasks, process), mapping,
			       ret_bias);
}

static void search(struct opd_vms *vms, struct opd_vm_host *host, const struct opd_process *process)
{
	host->whole_since_ns = process->whole_since_ns;
	host->searched_count = opd_maps_count(process->maps);
	for (size_t i = 0; i < host->searched_count; i++) {
		const struct opd_mapping *mapping = process->maps->mappings.items[i];
		uint64_t bias;

		mapping = mapping->origin ?: mapping;
		host->has_jitdump |= op_ends_with(mapping->image->known.name, ".dump");

		const struct opd_vm_build *build = look_at(vms, process, mapping, &bias);

		if (!build || !may_add(host, build))
			continue;
		add_vm(vms, host, build, mapping, bias);
		begin_paths(vms, &host->vms[host->count - 1]->vm, process);
	}
}

struct opd_vm_host *opd_vms_of(struct opd_vms *vms, const struct opd_process *process)
{
	struct opd_vm_host *host = find_host(vms, process);

	if (!host) {
		host = op_new(struct opd_vm_host);
		host->exec_id = process->exec_id;
		host->pid = process->pid;
		HASH_ADD(hh, vms->hosts, exec_id, sizeof(host->exec_id), host);
	}
	if (!host->searched_count || host->whole_since_ns != process->whole_since_ns)
		search(vms, host, process);
	host->used_round = vms->round;
	return host;
}

static void follow_mmap(struct opd_vms *vms, const struct opd_record *record)
{
	const struct opd_process *process = opd_tasks_process(&vms->tracker->tasks, record->pid);
	const struct opd_mapping *mapping =
		process ? opd_maps_find(process->maps, record->mmap.start) : NULL;
	uint64_t bias;

	/* A flat profile looks only at processes that have been sampled in generated code. */
	if (mapping && (vms->captures || find_host(vms, process)) &&
	    look_at(vms, process, mapping, &bias))
		search(vms, opd_vms_of(vms, process), process);
}

static void follow_fork(struct opd_vms *vms, const struct opd_record *record)
{
	const struct opd_tasks *tasks = &vms->tracker->tasks;
	const struct opd_process *parent = opd_tasks_process(tasks, record->parent.pid);
	const struct opd_process *child = opd_tasks_process(tasks, record->pid);

	/* BPF follows a fork by itself. */
	if (vms->prompt && parent && child && child != parent && find_host(vms, parent) &&
	    vms->last->count)
		opd_vms_of(vms, child);
}

void opd_vms_follow(struct opd_vms *vms, const struct opd_record *record)
{
	if (record->type == PERF_RECORD_MMAP)
		follow_mmap(vms, record);
	else if (record->type == PERF_RECORD_FORK)
		follow_fork(vms, record);
}

void opd_vms_scan(struct opd_vms *vms, int32_t pid)
{
	const struct opd_tasks *tasks = &vms->tracker->tasks;
	const struct opd_process *process =
		pid < 0 ? tasks->processes : opd_tasks_process(tasks, pid);

	for (; vms->captures && process; process = pid < 0 ? process->hh.next : NULL) {
		struct opd_process read = opd_tracker_preview(process);

		if (read.maps)
			opd_vms_of(vms, &read);
	}
}

static void note(struct opd_vms *vms, struct opd_kept_vm *kept, const char *what, const char *more)
{
	const struct opd_vm_build *build = kept->vm.build;

	if (!kept->has_been_noted)
		op_vec_push(&vms->notes, op_asprintf("%s%s%s in %s %s%s", build->language->name,
						     *build->version ? " " : "", build->version,
						     kept->text.path, what, more));
	kept->has_been_noted = true;
}

/* Memory that could not be opened, as when the opener was slow, says nothing of the VM. */
static bool may_yet_attach(const struct opd_kept_vm *kept)
{
	return kept->status == OP_SCRIPT_STARTING ||
	       (kept->status == OP_SCRIPT_UNREADABLE && kept->vm.memory_fd < 0);
}

enum op_counter opd_vms_ready(struct opd_vms *vms, struct opd_kept_vm *kept,
			      const struct opd_process *process)
{
	const struct opd_language *language = kept->vm.build->language;

	kept->vm.round = vms->round + 1;
	reach(vms, &kept->vm, process);
	kept->vm.maps = process->maps;
	opd_vm_begin_sample(&kept->vm);
	if (may_yet_attach(kept) && kept->attached_round != kept->vm.round) {
		kept->attached_round = kept->vm.round;
		kept->status = language->attach ? language->attach(&kept->vm) : 0;
	}
	if (kept->status == OP_SCRIPT_VERSION)
		note(vms, kept,
		     "shows only native frames, as that version is not known: ", language->advice);
	return kept->status;
}

const struct opd_capture *opd_vms_capture(struct opd_vms *vms,
					  const struct opd_blocked_thread *thread)
{
	const struct opd_process *process = opd_tasks_process(&vms->tracker->tasks, thread->pid);
	struct opd_vm_host *host = process ? find_host(vms, process) : NULL;

	for (uint32_t i = 0; host && i < host->count; i++) {
		struct opd_kept_vm *kept = host->vms[i];
		const struct opd_vm_build *build = kept->vm.build;
		void (*capture)(struct opd_late_state *) =
			build->language->capture_late ?:
				thread->regs	      ? build->language->capture_blocked :
							NULL;

		if (!needs_capture(build) || !capture)
			continue;
		vms->late = vms->late ?: op_new(struct opd_late_state);
		reach(vms, &kept->vm, process);
		opd_vm_begin_sample(&kept->vm);
		opd_late_begin(vms->late, &kept->vm, thread->tid, NULL);
		vms->late->regs = thread->regs;
		vms->late->thread_pointer = thread->thread_pointer;
		capture(vms->late);
		/* Only BPF can tell this, so it says nothing new. */
		vms->late->capture.has_our_root = kept->capture_had_our_root;
		return vms->late->has_read ? &vms->late->capture : NULL;
	}
	return NULL;
}

enum op_counter opd_vms_find_capture(struct opd_vms *vms, struct opd_kept_vm *kept,
				     struct opd_vm_sample *sample)
{
	const struct opd_record *record = sample->record;
	const struct opd_capture_plan *wanted = &kept->vm.build->plan;
	const struct opd_capture *capture = record->sample.capture;

	if (!wanted->program)
		return 0;
	if (kept->is_prompt && !capture)
		capture = opd_prompt_find(vms->prompt, record->tid, record->time_ns);
	if (capture && capture->program == wanted->program && capture->tag == wanted->tag &&
	    capture->load_bias == kept->vm.bias) {
		sample->capture = capture;
		sample->is_late = kept->is_prompt;
		if (capture->has_our_root != kept->capture_had_our_root)
			kept->has_our_root = kept->capture_had_our_root = capture->has_our_root;
		return 0;
	}
	if (record->time_ns < kept->planned_ns)
		return OP_SCRIPT_STARTING;
	if (kept->is_prompt && !opd_vm_read(&kept->vm, kept->text.start, &(char){ 0 }, 1))
		return OP_SCRIPT_UNREADABLE;
	if (!kept->is_prompt && kept->planned_round != vms->round + 1)
		plan(vms, kept);
	if (!kept->planned_ns)
		note(vms, kept, "shows only native frames, as its own are captured with BPF: ",
		     "record as root, on Linux 5.15 or later; operf --verbose says what is lacking");
	return OP_SCRIPT_NO_CAPTURE;
}

/*
 * A report takes this machine's file for a script only if the path is known to lead there, and the
 * process's user could read it. Anybody can be root in a container, which so has no owner.
 */
void opd_vms_label(struct opd_vms *vms, struct opd_kept_vm *kept, struct opd_image *script)
{
	const struct opd_process_info *info = &kept->info;
	struct op_owners owners = OP_TRUSTED;

	describe(vms, kept);
	script->is_identified = true;
	if (info->began_wall_ns)
		script->known.mtime_wall_ns = info->began_wall_ns + TICK_NS;
	if (!kept->has_our_root ||
	    (kept->has_own_tmp && op_starts_with(script->known.name, "/tmp/"))) {
		script->known.extra = op_extra_from_labels(
			&vms->labels, &(struct op_label){ OP_LABEL_ROOT, "other" }, 1);
		return;
	}
	if (!info->shares_our_tmp)
		return;
	op_owners_add(&owners, info->uid);

	OP_AUTO_FREE char *text = op_owners_format(&owners);

	script->known.extra =
		op_extra_from_labels(&vms->labels, &(struct op_label){ OP_LABEL_OWNERS, text }, 1);
}

/* Returns whether it is no longer needed. */
static bool has_parted(struct opd_vms *vms, struct opd_vm_host *host)
{
	const struct opd_tasks *tasks = &vms->tracker->tasks;
	const struct opd_process *process = opd_tasks_process(tasks, host->pid);

	if (!host->ended_round && (!process || process->exec_id != host->exec_id ||
				   opd_process_has_ended(tasks, process))) {
		host->ended_round = vms->round;
		/* Unless its pid has gone to a process that is watched in turn. */
		if (vms->prompt && host->count &&
		    (!process || process->exec_id == host->exec_id || !find_host(vms, process) ||
		     !vms->last->count))
			opd_prompt_unwatch(vms->prompt, host->pid);
	}
	return host->ended_round && vms->round - OP_MAX(host->ended_round, host->used_round) >=
					    (host->count ? PARTING_ROUNDS : 0);
}

void opd_vms_end_round(struct opd_vms *vms, uint64_t time_ns)
{
	struct opd_vm_host *host, *next;
	struct opd_vm *largest = NULL;
	size_t names_size = 0, open_count = 0;

	vms->round++;
	/* A machine may have thousands of processes. Readers must leave one that ends at once. */
	if (!vms->prompt && time_ns - vms->swept_ns < SWEEP_INTERVAL_NS)
		return;
	vms->swept_ns = time_ns;
	HASH_ITER (hh, vms->hosts, host, next) {
		if (has_parted(vms, host)) {
			destroy_host(vms, host);
			continue;
		}
		for (uint32_t i = 0; i < host->count; i++) {
			struct opd_vm *vm = &host->vms[i]->vm;

			open_count += vm->has_memory_fd;
			if (vms->round - host->used_round > IDLE_ROUNDS ||
			    open_count > MAX_OPEN_MEMORIES)
				opd_vm_close_memory(vm);
			names_size += vm->functions_size;
			if (!largest || vm->functions_size > largest->functions_size)
				largest = vm;
		}
	}
	if (names_size > NAMES_BUDGET) {
		opd_vm_forget_functions(largest);
		opd_paths_forget(largest->paths);
	}
	if (vms->prompt)
		opd_prompt_forget(vms->prompt, time_ns - OP_MIN(time_ns, CAPTURE_LIFE_NS));
}
