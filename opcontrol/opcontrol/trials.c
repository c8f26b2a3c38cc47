#include "opcontrol/opcontrol/trials.h"

#include <fcntl.h>

#include "daemon/service/surroundings.h"
#include "daemon/source/perf/grant.h"
#include "daemon/source/perf/options.h"
#include "libop/event/child.h"

void trials_deinit(struct trials *trials)
{
	op_error_destroy(trials->bpf_lack);
	op_vec_deinit(&trials->refused_captures);
	op_string_vec_deinit(&trials->hidden);
}

static bool opens(struct perf_event_attr attr, pid_t pid)
{
	attr.type = PERF_TYPE_SOFTWARE;
	attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;

	OP_AUTO_CLOSE int fd = op_perf_open(&attr, (struct op_perf_scope){ pid, -1, false });

	return fd >= 0;
}

/* These are what is left without BPF. */
static void try_plain_ways(pid_t pid, struct trials *trials)
{
	OP_AUTO_FREE char *path = op_asprintf("/proc/%d/mem", pid);
	OP_AUTO_CLOSE int memory_fd = open(path, O_RDONLY | O_CLOEXEC);

	trials->reads_memory = memory_fd >= 0;
	trials->copies_stacks =
		opens((struct perf_event_attr){ .config = PERF_COUNT_SW_CPU_CLOCK,
						.sample_period = UINT32_MAX,
						.sample_type = PERF_SAMPLE_STACK_USER,
						.sample_stack_user = OPD_DEFAULT_STACK_SIZE },
		      pid);
	trials->sees_switches = opens(
		(struct perf_event_attr){ .config = PERF_COUNT_SW_DUMMY, .context_switch = 1 },
		pid);
}

static void try_bpf(const struct opd_grant *grant, struct trials *trials)
{
	static const char *const runtimes[OPD_CAPTURE_PROGRAMS] = {
		[OPD_CAPTURE_PYTHON] = "Python", [OPD_CAPTURE_V8] = "Node.js",
		[OPD_CAPTURE_PHP] = "PHP",	 [OPD_CAPTURE_RUBY] = "Ruby",
		[OPD_CAPTURE_PERL] = "Perl",
	};
	struct op_buf *refused = &trials->refused_captures;
	OP_AUTO(opd_bpf_source) *again = NULL;

	trials->has_bpf = grant->bpf;
	trials->hooks_waits = grant->wait_hooks;
	if (!grant->bpf)
		trials->bpf_lack =
			opd_bpf_source_create(&(struct opd_bpf_source_options){ 0 }, &again);
	for (uint32_t i = 0; grant->bpf && i < OPD_CAPTURE_PROGRAMS; i++)
		if (runtimes[i] && !opd_bpf_source_has_capture(grant->bpf, i))
			op_buf_printf(refused, "%s%s", refused->count ? ", " : "", runtimes[i]);
}

static void note_hidden(void *context, enum op_level level OP_UNUSED, const char *message)
{
	op_vec_push((struct op_string_vec *)context, op_strdup(message));
}

/* The default event falls back to the timer where there are none. */
static bool has_counters(void)
{
	OP_AUTO(op_event_list) *events = NULL;
	OP_AUTO(op_error) *error = op_event_list_create(&(struct op_event_options){ 0 }, &events);

	return !error && events->events.items->on_cores;
}

static void try_machine(struct trials *trials)
{
	OP_AUTO(op_event_list) *events = NULL;
	OP_AUTO(op_error) *error =
		op_event_list_create(&(struct op_event_options){ .whole_cpus = true }, &events);
	struct opd_kernel_info kernel;

	trials->samples_machine = !error;
	trials->sees_processes = opd_linux_host_from_here(NULL).has_processes &&
				 !opd_linux_host_from_here(NULL).hides_processes;
	opd_surroundings_warn(&(struct opd_target){ .kind = OPD_TARGET_SYSTEM },
			      (struct op_notifier){ note_hidden, &trials->hidden });
	opd_linux_host.describe_kernel(NULL, &kernel);
	trials->sees_kernel_addresses = kernel.text_start;
}

struct op_error *trials_run(struct trials *ret)
{
	OP_AUTO(op_child) *command = NULL;
	OP_AUTO(op_event_list) *events = NULL;
	OP_AUTO(op_error) *refusal =
		op_event_list_create(&(struct op_event_options){ .wall = true }, &events);
	OP_AUTO(opd_grant) *grant = NULL;

	if (refusal)
		return NULL;
	ret->samples_commands = true;
	ret->samples_kernel = !events->events.items->kernel_forbidden;
	ret->has_counters = has_counters();
	try_machine(ret);
	/* It is held before its exec, as operf holds a command, and never runs. */
	OP_TRY(op_child_create((const char *[]){ "/proc/self/exe", NULL }, &command));
	try_plain_ways(command->pid, ret);
	OP_TRY(opd_grant_create(&(struct opd_grant_options){ .target = { .kind = OPD_TARGET_COMMAND,
									 .pid = command->pid },
							     .events = events,
							     .has_stacks = true },
				&grant));
	try_bpf(grant, ret);
	return NULL;
}
