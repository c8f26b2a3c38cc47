#include "daemon/collect/processes.h"

#include "libop/base/clock.h"
#include "libop/store/process.h"
#include "libop/store/span.h"

enum {
	NOTICEABLE_PART = 100, /* a hundredth */
	/* Each adds rows to the session's tables, so a flush takes only its largest newcomers. */
	MAX_NEWCOMERS = 64,
	FULL_RUNNERS = 1 << 15,
	FULL_LOAD_ROWS = 1 << 17,
	MAX_GENERATIONS = 8,
};

/* /proc knows a process's start only to the tick. */
#define TICK_NS (10 * OP_MILLISECOND)
#define FIRST_PAUSE_NS (100 * OP_MILLISECOND)
#define LAST_PAUSE_NS OP_MINUTE

void opd_processes_deinit(struct opd_processes *processes)
{
	op_for_each (sampled, &processes->sampled)
		free(sampled->main);
	op_table_deinit(&processes->sampled);
	op_table_deinit(&processes->runners);
	op_vec_deinit(&processes->inquiries);
}

static uint32_t enter(struct opd_processes *processes, const struct opd_process *process)
{
	return op_table_id(&processes->sampled, pid,
			   { process->exec_id, process->pid, .began_ns = process->began_ns });
}

/* NULL if the tracker has forgotten it, or it runs another program by now. */
static const struct opd_process *tracked(const struct opd_processes *processes,
					 const struct opd_sampled_process *sampled)
{
	const struct opd_process *process = opd_tasks_process(processes->tasks, sampled->pid);

	return process && process->exec_id == sampled->exec_id ? process : NULL;
}

uint32_t opd_processes_runner(struct opd_processes *processes, const struct opd_process *process,
			      uint32_t context)
{
	/* Within exec, a process still bears the name of the program that it has left. */
	bool is_one = process && process->pid > 0 && process->program_state != OPD_PROGRAM_IS_NEXT;

	return op_table_id(&processes->runners, hits,
			   { is_one ? enter(processes, process) : OP_NONE, context });
}

static void add_load(const struct opd_processes *processes, struct op_pack *pack, uint32_t id)
{
	struct opd_runner *runner = &processes->runners.items[id];

	if (runner->samples)
		op_pack_load(pack, &(struct op_load){ runner->wall_second, runner->event, id,
						      runner->samples, runner->period });
	runner->samples = runner->period = 0;
}

void opd_runner_turn(struct opd_processes *processes, struct op_pack *pack,
		     const struct op_count *count)
{
	struct opd_runner *runner = &processes->runners.items[count->context];

	add_load(processes, pack, count->context);
	runner->wall_second = processes->wall_second;
	runner->event = count->event;
}

static void begin_inquiry(struct opd_processes *processes, struct opd_sampled_process *sampled)
{
	if (!sampled->is_asked_about)
		op_vec_push(&processes->inquiries, { sampled->exec_id, 0, FIRST_PAUSE_NS });
	sampled->is_asked_about = true;
}

void opd_runner_ask(struct opd_processes *processes, const struct opd_runner *runner)
{
	if (runner->process != OP_NONE)
		begin_inquiry(processes, &processes->sampled.items[runner->process]);
}

/* A process that has ended shows the root or nothing, and was most likely where its parent is. */
const char *opd_processes_v1_cgroup(struct opd_processes *processes, struct op_pack *pack,
				    const struct opd_process *process)
{
	const struct opd_host *host = processes->host;

	for (int generation = 0; process && process->pid > 0 && generation < MAX_GENERATIONS;
	     generation++) {
		uint32_t id = enter(processes, process);
		struct opd_sampled_process *sampled = &processes->sampled.items[id];

		if (!sampled->v1_cgroup) {
			OP_AUTO_FREE char *path = host->v1_cgroup(host->context, process->pid);

			sampled->v1_cgroup = op_intern(&pack->strings, path);
		}
		if (*sampled->v1_cgroup)
			return sampled->v1_cgroup;
		process = opd_tasks_process(processes->tasks, process->parent_pid);
	}
	return "";
}

/* 0 if it has gone. */
static uint64_t read_start(const struct opd_processes *processes,
			   const struct opd_sampled_process *sampled)
{
	const struct opd_host *host = processes->host;
	const struct opd_process *process = tracked(processes, sampled);
	struct opd_process_info info;

	if (!process || opd_process_has_ended(processes->tasks, process) ||
	    !host->describe_process ||
	    !host->describe_process(host->context, process->pid,
				    opd_process_live_tid(processes->tasks, process), &info))
		return 0;
	return info.began_wall_ns;
}

/* Returns whether it is to be asked again. */
static bool ask(struct opd_processes *processes, struct opd_main_finder finder,
		struct opd_inquiry *inquiry, uint64_t time_ns)
{
	uint32_t id = op_table_find(&processes->sampled, pid, { inquiry->exec_id });
	struct opd_sampled_process *sampled = id == OP_NONE ? NULL : &processes->sampled.items[id];
	const struct opd_process *process = sampled ? tracked(processes, sampled) : NULL;

	if (!process)
		return false;
	if (!sampled->began_ns && !sampled->started_wall_ns)
		sampled->started_wall_ns = read_start(processes, sampled);
	inquiry->due_ns = time_ns + inquiry->pause_ns;
	inquiry->pause_ns = OP_MIN(2 * inquiry->pause_ns, LAST_PAUSE_NS);

	const char *main = finder.find ? finder.find(finder.context, process) : NULL;

	if (main && !sampled->main)
		sampled->main = op_strdup(main);
	return finder.find && !main && !opd_process_has_ended(processes->tasks, process);
}

void opd_processes_ask(struct opd_processes *processes, struct opd_main_finder finder,
		       uint64_t time_ns)
{
	size_t kept = 0;

	op_for_each (inquiry, &processes->inquiries)
		if (time_ns < inquiry->due_ns || ask(processes, finder, inquiry, time_ns))
			processes->inquiries.items[kept++] = *inquiry;
	processes->inquiries.count = kept;
}

bool opd_processes_is_full(const struct opd_processes *processes, const struct op_pack *pack)
{
	return processes->runners.count >= FULL_RUNNERS || pack->load.count >= FULL_LOAD_ROWS;
}

struct amount {
	uint32_t process, event;

	uint64_t samples, period;
	double part;
};

/* The larger of its parts of the event's whole, and of all that one CPU could do in that time. */
static double part_of(const struct amount *amount, const struct op_event_info *event,
		      uint64_t whole_period, uint64_t length_ns)
{
	double of_whole = (double)amount->period / (double)OP_MAX(whole_period, 1);
	double busy_ns = event->flags & (OP_EVENT_CLOCK | OP_EVENT_WAIT) ? (double)amount->period :
			 event->frequency_hz ? (double)amount->samples * 1e9 / event->frequency_hz :
					       0;
	double of_cpu = busy_ns / (double)OP_MAX(length_ns, 1);

	/* Nearly every process sleeps nearly all the time. */
	if (event->flags & OP_EVENT_WAIT)
		return event->unit_mask == OP_WAIT_SLEEPING ? 0 : of_cpu;
	return amount->samples < OPD_FEW_SAMPLES ? 0 : OP_MAX(of_whole, of_cpu);
}

static int compare_parts(const void *left, const void *right)
{
	const struct amount *a = left, *b = right;

	return OP_COMPARE(b->part, a->part) ?: OP_COMPARE(a->process, b->process);
}

/*
 * /proc has the time of its fork, and the records that of its last exec; unless the pid is reused.
 */
static void notice(struct opd_processes *processes, struct opd_sampled_process *sampled,
		   int64_t wall_offset_ns)
{
	uint64_t seen_ns = sampled->began_ns ? sampled->began_ns + (uint64_t)wall_offset_ns : 0;
	uint64_t started_ns = sampled->started_wall_ns ?: read_start(processes, sampled);

	if (seen_ns && (!started_ns || started_ns > seen_ns))
		started_ns = seen_ns;
	sampled->started_wall_ns = started_ns - started_ns % TICK_NS;
	sampled->is_noticeable = true;
	begin_inquiry(processes, sampled);
}

static void notice_newcomers(struct opd_processes *processes, const struct op_pack *pack,
			     int64_t wall_offset_ns)
{
	OP_AUTO_FREE uint64_t *wholes = op_calloc(pack->events.count + 1, sizeof(*wholes));
	OP_AUTO_TABLE(struct amount) amounts = { 0 };
	uint64_t length_ns = 0;
	uint32_t newcomers = 0;

	op_for_each (window, &pack->windows)
		length_ns += op_span_length(*window);
	op_for_each (row, &pack->load) {
		uint32_t id = processes->runners.items[row->context].process;

		wholes[row->event] += row->period;
		if (id == OP_NONE || processes->sampled.items[id].is_noticeable)
			continue;

		struct amount *amount = op_table_row(&amounts, samples, { id, row->event });

		amount->samples += row->samples;
		amount->period += row->period;
	}
	op_for_each (amount, &amounts)
		amount->part = part_of(amount, &pack->events.items[amount->event],
				       wholes[amount->event], length_ns);
	op_vec_sort(&amounts, compare_parts);
	op_for_each (amount, &amounts) {
		struct opd_sampled_process *sampled = &processes->sampled.items[amount->process];

		if (amount->part * (double)NOTICEABLE_PART < 1 || newcomers == MAX_NEWCOMERS)
			break;
		if (sampled->is_noticeable)
			continue;
		notice(processes, sampled, wall_offset_ns);
		newcomers++;
	}
}

static uint32_t context_of(const struct opd_processes *processes, struct op_pack *pack,
			   const struct opd_runner *runner)
{
	if (runner->process == OP_NONE || !processes->sampled.items[runner->process].is_noticeable)
		return runner->context;

	const struct opd_sampled_process *sampled = &processes->sampled.items[runner->process];
	struct op_context who = pack->contexts.items[runner->context];

	op_context_enter_process(
		&pack->strings, &who,
		&(struct op_process){ sampled->pid, sampled->started_wall_ns, sampled->main });
	return op_pack_context(pack, &who);
}

static void forget_the_dead(struct opd_processes *processes)
{
	uint32_t kept = 0;

	op_for_each (sampled, &processes->sampled) {
		sampled->v1_cgroup = NULL;
		if (sampled->is_asked_about && tracked(processes, sampled))
			processes->sampled.items[kept++] = *sampled;
		else
			free(sampled->main);
	}
	processes->sampled.count = kept;
	op_table_reindex(&processes->sampled, sizeof(struct opd_sampled_process),
			 offsetof(struct opd_sampled_process, pid));
}

void opd_processes_close(struct opd_processes *processes, struct op_pack *pack,
			 int64_t wall_offset_ns)
{
	OP_AUTO_FREE uint32_t *contexts =
		op_calloc(processes->runners.count + 1, sizeof(*contexts));
	uint32_t kept = 0;

	for (uint32_t id = 0; id < processes->runners.count; id++)
		add_load(processes, pack, id);
	notice_newcomers(processes, pack, wall_offset_ns);
	for (uint32_t id = 0; id < processes->runners.count; id++)
		contexts[id] = context_of(processes, pack, &processes->runners.items[id]);
	op_for_each (count, &pack->counts)
		count->context = contexts[count->context];
	/* A wait is counted when it ends, which says little of the seconds that it took. */
	op_for_each (row, &pack->load) {
		row->context = contexts[row->context];
		if (!(pack->events.items[row->event].flags & OP_EVENT_WAIT))
			pack->load.items[kept++] = *row;
	}
	pack->load.count = kept;
	op_table_clear(&processes->runners);
	forget_the_dead(processes);
	processes->second_end_ns = 0;
}
