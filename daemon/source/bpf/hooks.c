#include "daemon/source/bpf/hooks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>

#define RESUME OPD_BPF_SAMPLER "_wait"
#define FINISH OPD_BPF_SAMPLER "_finish"

struct opd_wait_hooks {
	struct bpf_object *object;
	OP_VEC(struct bpf_link *) links;
	int sweep_fd; /* of one of those */
	struct opd_wait_control *control; /* mapped */
};

static int map_fd(const struct opd_wait_hooks *hooks, const char *name)
{
	return bpf_object__find_map_fd_by_name(hooks->object, name);
}

static void unload(struct opd_wait_hooks *hooks)
{
	op_for_each (link, &hooks->links)
		bpf_link__destroy(*link);
	op_vec_deinit(&hooks->links);
	bpf_object__close(op_steal(hooks->object));
}

/* Before libbpf 1.0 a failure is a pointer too. */
static struct bpf_link *or_null(struct bpf_link *link)
{
	return libbpf_get_error(link) ? NULL : link;
}

/* It is the first function that a thread runs after a switch. Compilers rename it. */
static struct bpf_link *attach_kprobe(const struct bpf_program *program)
{
	return or_null(bpf_program__attach_kprobe(program, false, "finish_task_switch.isra.0")) ?:
		       or_null(bpf_program__attach_kprobe(program, false, "finish_task_switch"));
}

static struct op_error *attach(struct opd_wait_hooks *hooks, const struct bpf_program *program)
{
	bool is_kprobe = bpf_program__type(program) == BPF_PROG_TYPE_KPROBE;
	struct bpf_link *link =
		is_kprobe ? attach_kprobe(program) : or_null(bpf_program__attach(program));

	if (!link && is_kprobe)
		return op_error_errno("the kernel has neither sched_exit_tp (Linux 6.16) nor a "
				      "kprobe on finish_task_switch");
	if (!link)
		return op_error_errno("cannot attach a BPF program to %s",
				      bpf_program__section_name(program));
	op_vec_push(&hooks->links, link);
	if (bpf_program__expected_attach_type(program) == BPF_TRACE_ITER)
		hooks->sweep_fd = bpf_link__fd(link);
	return NULL;
}

/*
 * Threads are seen to resume before any is seen to leave, so none is taken to wait while it runs.
 */
static struct op_error *load(struct opd_wait_hooks *hooks,
			     const struct opd_bpf_object_options *options)
{
	OP_TRY(opd_bpf_object_load(options, &hooks->object));

	struct bpf_program *resume = bpf_object__find_program_by_name(hooks->object, RESUME);
	struct bpf_program *finish = bpf_object__find_program_by_name(hooks->object, FINISH);
	struct bpf_program *program;

	if (bpf_map_update_elem(map_fd(hooks, "programs"), &(uint32_t){ OPD_BPF_AFTER_CAPTURE },
				&(int){ bpf_program__fd(finish) }, BPF_ANY))
		return op_error_errno("cannot enter '%s'", FINISH);
	OP_TRY(attach(hooks, resume));
	bpf_object__for_each_program (program, hooks->object) {
		if (program != resume && program != finish)
			OP_TRY(attach(hooks, program));
	}
	return NULL;
}

struct op_error *opd_wait_hooks_create(struct opd_bpf_source *source,
				       const struct opd_wait_settings *settings,
				       struct opd_wait_hooks **ret)
{
	OP_AUTO(opd_wait_hooks) *hooks = op_new(struct opd_wait_hooks);
	struct opd_bpf_object_options options = opd_bpf_source_lend(source, "waits");

	options.wait_settings = settings;
	options.sampler_type = BPF_PROG_TYPE_RAW_TRACEPOINT;

	OP_AUTO(op_error) *error = load(hooks, &options);

	if (error && error->code != ENOENT)
		return op_steal(error);
	if (error) {
		unload(hooks);
		options.sampler_type = BPF_PROG_TYPE_KPROBE;
		OP_TRY(load(hooks, &options));
	}

	void *control = mmap(NULL, sizeof(*hooks->control), PROT_READ | PROT_WRITE, MAP_SHARED,
			     map_fd(hooks, "control"), 0);

	if (control == MAP_FAILED)
		return op_error_errno("cannot map the control block of the BPF programs");
	hooks->control = control;
	opd_bpf_source_serve(source, hooks->object, options.sampler_type);
	*ret = op_steal(hooks);
	return NULL;
}

void opd_wait_hooks_destroy(struct opd_wait_hooks *hooks)
{
	if (!hooks)
		return;
	if (hooks->control)
		munmap(hooks->control, sizeof(*hooks->control));
	unload(hooks);
	free(hooks);
}

static bool connect_output(void *context, uint32_t cpu, int event_fd)
{
	return !bpf_map_update_elem(map_fd(context, "outputs"), &cpu, &event_fd, BPF_ANY);
}

static int open_sweep(void *context)
{
	const struct opd_wait_hooks *hooks = context;
	int fd = bpf_iter_create(hooks->sweep_fd);

	return fd < 0 ? -1 : fd;
}

struct opd_opener_waits opd_wait_hooks_offer(struct opd_wait_hooks *hooks)
{
	return (struct opd_opener_waits){ hooks, connect_output, open_sweep };
}

volatile struct opd_wait_control *opd_wait_hooks_control(const struct opd_wait_hooks *hooks)
{
	return hooks->control;
}
