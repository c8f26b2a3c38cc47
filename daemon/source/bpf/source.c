#include "daemon/source/bpf/source.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"

/* An object that samples. A tail call keeps to one type, so each has its own capture programs. */
struct sampler {
	const struct bpf_object *object; /* NULL for none */
	uint32_t type;
	struct bpf_object *captures[OPD_CAPTURE_PROGRAMS];
};

struct opd_bpf_source {
	struct op_notifier notifier;
	struct opd_bpf_settings settings;
	struct bpf_object *sample;
	struct opd_bpf_table *table; /* mapped */
	pthread_mutex_t lock;
	struct sampler on_cpu, off_cpu;
	bool was_tried[OPD_CAPTURE_PROGRAMS];
};

static int map_fd(const struct opd_bpf_source *source, const char *name)
{
	return bpf_object__find_map_fd_by_name(source->sample, name);
}

/* Debian's release is always such as "6.1.0-18-amd64", and its version has "Debian 6.1.76-1". */
static unsigned long patch_level(const struct utsname *kernel, const char *series)
{
	const char *own = strstr(kernel->version, series);

	return strtoul((own ?: kernel->release) + strlen(series), NULL, 10);
}

bool opd_bpf_may_deadlock(const struct utsname *kernel)
{
	static const struct {
		const char *series;
		unsigned long first_mended;
	} affected[] = { { "5.19.", ULONG_MAX },
			 { "6.0.", ULONG_MAX },
			 { "6.1.", 36 },
			 { "6.2.", ULONG_MAX },
			 { "6.3.", 10 } };

	for (size_t i = 0; i < OP_ARRAY_SIZE(affected); i++)
		if (op_starts_with(kernel->release, affected[i].series))
			return patch_level(kernel, affected[i].series) < affected[i].first_mended;
	return false;
}

struct op_error *opd_bpf_source_create(const struct opd_bpf_source_options *options,
				       struct opd_bpf_source **ret)
{
	OP_AUTO(opd_bpf_source) *source = op_new(struct opd_bpf_source);
	struct opd_bpf_settings settings = opd_bpf_settings_here();
	struct utsname kernel;

	source->notifier = options->notifier;
	pthread_mutex_init(&source->lock, NULL);
	if (!uname(&kernel) && opd_bpf_may_deadlock(&kernel))
		return op_error_new(ENOTSUP,
				    "Linux %s can freeze when BPF reads a program's memory; "
				    "6.1.36, 6.3.10 and 6.4 mend that",
				    kernel.release);
	settings.whole_size = options->whole_size;
	settings.part_size = options->part_size;
	settings.has_filter = options->filter != NULL;
	OP_TRY(opd_bpf_object_load(&(struct opd_bpf_object_options){ "sample", &settings,
								     options->filter,
								     .needs_only_layout = true },
				   &source->sample));

	source->settings = settings;
	source->on_cpu.object = source->sample;

	void *table = mmap(NULL, sizeof(*source->table), PROT_READ | PROT_WRITE, MAP_SHARED,
			   map_fd(source, "table"), 0);

	if (table == MAP_FAILED)
		return op_error_errno("cannot map the table of the BPF programs");
	source->table = table;

	int finder_fd =
		bpf_program__fd(bpf_object__find_program_by_name(source->sample, OPD_BPF_FINDER));

	if (finder_fd >= 0)
		bpf_map_update_elem(map_fd(source, "programs"), &(uint32_t){ OPD_CAPTURE_NONE },
				    &finder_fd, BPF_ANY);
	*ret = op_steal(source);
	return NULL;
}

void opd_bpf_source_destroy(struct opd_bpf_source *source)
{
	if (!source)
		return;
	if (source->table)
		munmap(source->table, sizeof(*source->table));
	for (size_t i = 0; i < OPD_CAPTURE_PROGRAMS; i++) {
		bpf_object__close(source->on_cpu.captures[i]);
		bpf_object__close(source->off_cpu.captures[i]);
	}
	bpf_object__close(source->sample);
	pthread_mutex_destroy(&source->lock);
	free(source);
}

struct opd_bpf_object_options opd_bpf_source_lend(const struct opd_bpf_source *source,
						  const char *name)
{
	return (struct opd_bpf_object_options){ name, &source->settings, source->sample,
						.shares_only_table = true };
}

void opd_bpf_source_serve(struct opd_bpf_source *source, const struct bpf_object *object,
			  uint32_t type)
{
	source->off_cpu = (struct sampler){ object, type };
}

static bool connect_output(void *context, uint32_t cpu, int event_fd)
{
	struct opd_bpf_source *source = context;

	/* This may be a new worker, which knows no names. */
	source->table->name_epoch++;
	return !bpf_map_update_elem(map_fd(source, "outputs"), &cpu, &event_fd, BPF_ANY);
}

static struct op_error *load_capture(struct sampler *sampler, uint32_t program)
{
	struct opd_bpf_object_options options = { opd_bpf_capture_name(program),
						  .lender = sampler->object,
						  .sampler_type = sampler->type };
	struct bpf_object *object;

	if (!options.name)
		return op_error_new(ENOTSUP, "there is no BPF program number %u", program);
	OP_TRY(opd_bpf_object_load(&options, &object));
	if (bpf_map_update_elem(bpf_object__find_map_fd_by_name(sampler->object, "programs"),
				&program, &(int){ opd_bpf_object_program(object) }, BPF_ANY)) {
		struct op_error *error = op_error_errno("cannot enter '%s'", options.name);

		bpf_object__close(object);
		return error;
	}
	sampler->captures[program] = object;
	return NULL;
}

bool opd_bpf_source_has_capture(struct opd_bpf_source *source, uint32_t program)
{
	if (!source->was_tried[program]) {
		OP_AUTO(op_error) *error = load_capture(&source->on_cpu, program);

		if (!error && source->off_cpu.object)
			error = load_capture(&source->off_cpu, program);
		source->was_tried[program] = true;
		if (error)
			op_notify(source->notifier, OP_DEBUG, "%s", error->message);
	}
	return source->on_cpu.captures[program];
}

/* When all slots are taken, the oldest is used again. Its processes are then planned for anew. */
static uint32_t enter_plan(struct opd_bpf_table *table, const struct opd_capture_request *request)
{
	struct opd_bpf_plan plan = { request->plan, request->load_bias - request->text_start,
				     (uint32_t)request->inode };
	uint32_t count = table->plan_count, index = count % OPD_BPF_PLANS;

	for (uint32_t i = 0; i < OP_MIN(count, OPD_BPF_PLANS); i++) {
		struct opd_bpf_plan *known = &table->plans[i];

		if (!memcmp(known, &plan, sizeof(plan)))
			return i;
		/* The file has changed, or an earlier worker had another tag for it. */
		if (known->inode == plan.inode && known->plan.file_size == plan.plan.file_size)
			known->inode = table->users[i] = 0;
	}
	table->users[index] = 0;
	table->plans[index] = plan;
	table->plan_count = count + 1;
	return index;
}

/* The process's own slot, or else the one that was written longest ago. */
static struct opd_bpf_process *choose_slot(struct opd_bpf_table *table, uint32_t pid)
{
	struct opd_bpf_process *oldest = NULL;

	for (uint32_t i = 0; i < OPD_BPF_PROBES; i++) {
		struct opd_bpf_process *slot = &table->processes[(pid + i) % OPD_BPF_PROCESSES];

		if (slot->pid == pid)
			return slot;
		if (!oldest || slot->planned_ns < oldest->planned_ns)
			oldest = slot;
	}
	return oldest;
}

static bool plan_capture(void *context, int32_t pid, const struct opd_capture_request *request)
{
	struct opd_bpf_source *source = context;

	if (pid <= 0 || request->plan.program >= OPD_CAPTURE_PROGRAMS)
		return false;
	pthread_mutex_lock(&source->lock);

	bool is_loaded = opd_bpf_source_has_capture(source, request->plan.program);

	if (is_loaded) {
		struct opd_bpf_process *slot = choose_slot(source->table, (uint32_t)pid);

		/* The programs read it meanwhile, and pass over a slot with no pid. */
		__atomic_store_n(&slot->pid, 0, __ATOMIC_SEQ_CST);
		*slot = (struct opd_bpf_process){ 0, enter_plan(source->table, request),
						  request->load_bias,
						  op_clock_ns(CLOCK_MONOTONIC) };
		__atomic_store_n(&slot->pid, (uint32_t)pid, __ATOMIC_RELEASE);
	}
	pthread_mutex_unlock(&source->lock);
	return is_loaded;
}

struct opd_opener_bpf opd_bpf_source_offer(struct opd_bpf_source *source)
{
	return (struct opd_opener_bpf){ source, opd_bpf_object_program(source->sample),
					connect_output, plan_capture };
}

const struct bpf_object *opd_bpf_source_object(const struct opd_bpf_source *source)
{
	return source->sample;
}

const volatile uint64_t *opd_bpf_source_lost_notes(const struct opd_bpf_source *source)
{
	return &source->table->lost_notes;
}
