#include "daemon/source/perf/family.h"

#include "libop/base/buf.h"
#include "libop/base/clock.h"
#include "libop/base/text.h"

enum { MAX_NAMED_SURVIVORS = 3 };

/* The clock of another process's running thread is brought up to date only at a tick. */
#define CLOCK_LAG_NS (10 * OP_MILLISECOND)

static void leave(struct opd_family *family, struct opd_member *member)
{
	if (family->member_leaves)
		family->member_leaves(family->context, member);
	HASH_DEL(family->members, member);
	free(member);
}

void opd_family_deinit(struct opd_family *family)
{
	struct opd_member *member, *next;

	HASH_ITER (hh, family->members, member, next)
		leave(family, member);
}

struct opd_member *opd_family_find(const struct opd_family *family, int32_t pid)
{
	struct opd_member *member;

	HASH_FIND_INT(family->members, &pid, member);
	return member;
}

static struct opd_member *join(struct opd_family *family, int32_t pid)
{
	struct opd_member *member = op_new(struct opd_member);

	member->pid = pid;
	HASH_ADD_INT(family->members, pid, member);
	return member;
}

static void read_clock(const struct opd_host *host, struct opd_member *member)
{
	uint64_t now_ns = host->now_ns(host->context);

	if (!member->has_gone)
		member->has_gone = !host->cpu_time(host->context, member->pid, &member->cpu_ns);
	if (member->has_gone)
		return;
	member->read_ns = now_ns;
	member->unread_ns = 0;
}

uint64_t opd_member_most_cpu_ns(const struct opd_member *member)
{
	return member->read_ns ? member->cpu_ns - member->first_cpu_ns + member->unread_ns :
				 UINT64_MAX;
}

/* A command's time is told to its parent, which waits for it. */
static uint64_t waited_time_ns(const struct opd_family *family)
{
	return family->target.kind == OPD_TARGET_COMMAND && family->target.waited_time_ns ?
		       *family->target.waited_time_ns :
		       0;
}

static void add_listed_members(struct opd_family *family, const struct op_u32_vec *pids)
{
	const struct opd_host *host = family->host;

	op_for_each (pid, pids) {
		if (opd_family_find(family, (int32_t)*pid))
			continue;

		struct opd_member *member = join(family, (int32_t)*pid);

		member->listed_ns = host->now_ns(host->context);
		family->first_total_ns += host->children_time_ns(host->context, member->pid);
		read_clock(host, member);
		member->first_cpu_ns = member->cpu_ns;
		family->first_total_ns += member->cpu_ns;
	}
}

void opd_family_start(struct opd_family *family)
{
	OP_AUTO_FREE struct op_u32_vec pids = { 0 };

	family->first_total_ns = waited_time_ns(family);
	opd_target_processes(&family->target, &pids);
	add_listed_members(family, &pids);
	family->members->awaits_exec = family->target.kind == OPD_TARGET_COMMAND;
}

static bool admit_new_process(struct opd_family *family, const struct opd_record *record)
{
	struct opd_member *known = opd_family_find(family, record->pid);

	if (known && record->time_ns <= known->listed_ns)
		return true;
	if (known)
		leave(family, known);
	if (!family->trusts_tracking && !opd_family_find(family, record->parent.pid))
		return false;
	join(family, record->pid);
	return true;
}

static bool admit_task(struct opd_family *family, const struct opd_record *record, bool trusted)
{
	struct opd_member *member = opd_family_find(family, record->pid);

	if (!member && trusted && record->pid > 0)
		member = join(family, record->pid);
	if (!member)
		return trusted;
	if (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC))
		member->awaits_exec = member->main_thread_left = false;
	if (record->type == PERF_RECORD_EXIT && record->tid == record->pid)
		member->main_thread_left = true;
	if (record->type == PERF_RECORD_EXIT && member->read_ns)
		member->unread_ns += op_excess(record->time_ns + CLOCK_LAG_NS, member->read_ns);
	return !member->awaits_exec;
}

bool opd_family_admit(struct opd_family *family, const struct opd_record *record)
{
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return admit_task(family, record, family->trusts_samples);
	case PERF_RECORD_FORK:
		if (record->pid == record->tid && record->pid > 0)
			return admit_new_process(family, record);
		/* fall through */
	case PERF_RECORD_MMAP:
	case PERF_RECORD_COMM:
	case PERF_RECORD_EXIT:
		return admit_task(family, record, family->trusts_tracking);
	case PERF_RECORD_LOST:
		/* It may have been a FORK, or the command's exec. */
		family->may_lack_members = !family->trusts_samples;
		if (family->members)
			family->members->awaits_exec = false;
		return true;
	default:
		return true;
	}
}

/*
 * A process's time passes to its parent when that waits for it. Parents are read first, so time
 * that passes meanwhile is left for the next reading, and is never counted twice.
 */
void opd_family_measure(struct opd_family *family, bool total)
{
	const struct opd_host *host = family->host;
	uint64_t total_ns = total ? waited_time_ns(family) : 0;

	if (family->may_lack_members && opd_family_find(family, family->target.pid)) {
		OP_AUTO_FREE struct op_u32_vec pids = { 0 };

		host->list_family(host->context, family->target.pid, &pids);
		add_listed_members(family, &pids);
	}
	family->may_lack_members = false;
	for (struct opd_member *member = family->members; member; member = member->hh.next) {
		read_clock(host, member);
		if (total && !member->has_gone)
			total_ns +=
				member->cpu_ns + host->children_time_ns(host->context, member->pid);
	}
	if (total_ns > family->first_total_ns + family->cpu_ns)
		family->cpu_ns = total_ns - family->first_total_ns;
}

void opd_family_drop_gone(struct opd_family *family)
{
	struct opd_member *member, *next;

	HASH_ITER (hh, family->members, member, next)
		if (member->has_gone)
			leave(family, member);
}

char *opd_family_describe_survivors(const struct opd_family *family)
{
	OP_AUTO_BUF names = { 0 };
	size_t count = 0;

	if (family->target.kind != OPD_TARGET_COMMAND || opd_process_runs(family->target.pid))
		return NULL;
	for (const struct opd_member *member = family->members; member; member = member->hh.next) {
		if (!opd_process_runs(member->pid) || ++count > MAX_NAMED_SURVIVORS)
			continue;

		OP_AUTO_FREE char *comm =
			family->host->process_name(family->host->context, member->pid);
		OP_AUTO_FREE char *name = op_printable(comm ? comm : "?");

		op_buf_printf(&names, "%s%s (pid %d)", count > 1 ? ", " : "", name, member->pid);
	}
	if (count > MAX_NAMED_SURVIVORS)
		op_buf_printf(&names, " and %zu more", count - MAX_NAMED_SURVIVORS);
	return !count ? NULL :
			op_asprintf("%s outlived the command, and sampling ended with the command; "
				    "have it wait for what it starts, or use --pid",
				    op_buf_text(&names));
}
