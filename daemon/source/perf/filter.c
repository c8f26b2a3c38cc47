#include "daemon/source/perf/filter.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/stat.h>

struct opd_filter {
	struct opd_bpf_settings settings;
	struct bpf_object *object;
	OP_VEC(struct bpf_link *) hooks;
};

/* In the order of the source, which begins to add tasks only once it sees them end. */
static struct op_error *attach_hooks(struct opd_filter *filter)
{
	struct bpf_program *program;

	bpf_object__for_each_program (program, filter->object) {
		if (bpf_program__type(program) != BPF_PROG_TYPE_RAW_TRACEPOINT)
			continue;

		struct bpf_link *hook = bpf_program__attach(program);

		if (libbpf_get_error(hook))
			return op_error_errno("cannot attach a BPF program to %s",
					      bpf_program__section_name(program));
		op_vec_push(&filter->hooks, hook);
	}
	return NULL;
}

static bool is_in_nested_namespace(const struct opd_filter *filter, uint32_t tid)
{
	OP_AUTO_FREE char *path = op_asprintf("/proc/%u/ns/pid", tid);
	struct stat status;

	return filter->settings.namespace_inode && !stat(path, &status) &&
	       status.st_ino != filter->settings.namespace_inode;
}

static struct op_error *add_thread(void *context, uint32_t tid)
{
	const struct opd_filter *filter = context;
	uint64_t key = tid;
	int map_fd = bpf_object__find_map_fd_by_name(filter->object, "members");

	if (is_in_nested_namespace(filter, tid))
		return op_error_new(ENOTSUP, "thread %u is in a PID namespace within ours", tid);
	if (bpf_map_update_elem(map_fd, &key, &key, BPF_ANY))
		return op_error_errno("cannot add thread %u to a BPF map", tid);
	/* If it exited before it was added, nothing else would take its id out. */
	if (!opd_thread_lives(tid))
		bpf_map_delete_elem(map_fd, &key);
	return NULL;
}

struct op_error *opd_filter_create(const struct opd_target *target, struct opd_filter **ret)
{
	OP_AUTO(opd_filter) *filter = op_new(struct opd_filter);
	bool grew;

	filter->settings = opd_bpf_settings_here();
	filter->settings.has_filter = true;
	OP_TRY(opd_bpf_object_load(&(struct opd_bpf_object_options){ "filter", &filter->settings },
				   &filter->object));
	OP_TRY(attach_hooks(filter));
	OP_TRY(opd_target_visit(target, add_thread, filter, &grew));
	*ret = op_steal(filter);
	return NULL;
}

void opd_filter_destroy(struct opd_filter *filter)
{
	if (!filter)
		return;
	op_for_each (hook, &filter->hooks)
		bpf_link__destroy(*hook);
	op_vec_deinit(&filter->hooks);
	bpf_object__close(filter->object);
	free(filter);
}

const struct bpf_object *opd_filter_object(const struct opd_filter *filter)
{
	return filter->object;
}
