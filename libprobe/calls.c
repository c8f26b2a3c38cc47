#include "libprobe/calls.h"

#include "daemon/source/perf/target.h"

/* On arm64 the bits above these may hold a signature. */
#define ADDRESS_MASK ((UINT64_C(1) << 39) - 1)

enum { MAX_OPEN_SIZE = 64 << 20 };

void pr_calls_deinit(struct pr_calls *calls)
{
	OP_HASH_FREE_ALL(calls->open);
	OP_HASH_FREE_ALL(calls->returned);
	pr_gaps_deinit(&calls->gaps);
}

static void remove_open(struct pr_calls *calls, struct pr_call *call)
{
	HASH_DEL(calls->open, call);
	calls->open_size -= call->size;
}

bool pr_calls_doubt(const struct pr_calls *calls, const struct pr_call *call)
{
	return call->begin_ns <= calls->gaps.latest_end_ns;
}

/* `reason` is for a call of which nothing else is known. */
static void give_up(struct pr_calls *calls, struct pr_call *call, enum pr_untimed reason)
{
	if (pr_calls_doubt(calls, call))
		reason = PR_UNTIMED_DOUBTED;
	else if (call->state == PR_CALL_HAS_LEFT)
		reason = PR_UNTIMED_LEFT;
	call->site->untimed[reason]++;
	remove_open(calls, call);
	free(call);
}

static bool has_text(const struct pr_value *value)
{
	return value->known && value->format == PR_STRING;
}

static struct pr_call *begin(struct pr_calls *calls, struct pr_call_step step,
			     const struct pr_call_key *key, const struct pr_value *slots)
{
	size_t count = step.site->fetches.count;
	size_t size = sizeof(struct pr_call) + count * sizeof(*slots);

	for (size_t i = 0; i < count; i++)
		size += has_text(&slots[i]) ? strlen(slots[i].text) + 1 : 0;
	while (calls->open && calls->open_size + size > MAX_OPEN_SIZE)
		give_up(calls, calls->open, PR_UNTIMED_ABANDONED);

	struct pr_call *call = op_malloc(size);
	char *text = (char *)(call->values + count);

	*call = (struct pr_call){ *key, step.site, step.record->time_ns, .size = size };
	for (size_t i = 0; i < count; i++) {
		call->values[i] = slots[i];
		if (has_text(&slots[i])) {
			call->values[i].text = text;
			text = stpcpy(text, slots[i].text) + 1;
		}
	}
	HASH_ADD(hh, calls->open, key, sizeof(*key), call);
	calls->open_size += size;
	return call;
}

static bool ends(const struct pr_call *call, uint32_t roles, const struct pr_value *slots)
{
	uint64_t difference =
		call->values[PR_CALL_RETURN_ADDRESS].number ^ slots[PR_CALL_RETURN_ADDRESS].number;

	if (roles & PR_CALL_READS_CALLER && difference & ADDRESS_MASK)
		return false;
	return roles & PR_CALL_ENDS || (roles & PR_CALL_LANDS && call->state == PR_CALL_HAS_LEFT);
}

struct pr_call *pr_calls_follow(struct pr_calls *calls, struct pr_call_step step,
				const struct pr_value *slots)
{
	struct pr_call_key key = { step.site->image, step.site->entry, slots[PR_CALL_FRAME].number,
				   step.channel, step.record->pid };
	uint32_t roles = step.site->roles;
	struct pr_call *call;

	pr_gaps_advance(&calls->gaps, step.record->time_ns);
	if (!slots[PR_CALL_FRAME].known) {
		step.site->untimed[PR_UNTIMED_DOUBTED] += !!(roles & PR_CALL_BEGINS);
		return NULL;
	}
	HASH_FIND(hh, calls->open, &key, sizeof(key), call);
	if (call && roles & (PR_CALL_BEGINS | PR_CALL_ARRIVES) && call->state != PR_CALL_IS_JUMPING)
		give_up(calls, op_steal(call), PR_UNTIMED_ABANDONED);
	if (!call && roles & PR_CALL_BEGINS)
		call = begin(calls, step, &key, slots);
	if (!call) {
		step.site->untimed[PR_UNTIMED_UNBEGUN] +=
			(roles & (PR_CALL_ENDS | PR_CALL_IS_SHARED)) == PR_CALL_ENDS;
		return NULL;
	}
	if (roles & (PR_CALL_STAYS | PR_CALL_BEGINS | PR_CALL_ARRIVES))
		call->state = PR_CALL_IS_RUNNING;
	if (roles & (PR_CALL_JUMPS | PR_CALL_LEAVES))
		call->state = roles & PR_CALL_JUMPS ? PR_CALL_IS_JUMPING : PR_CALL_HAS_LEFT;
	if (!ends(call, roles, slots))
		return NULL;
	remove_open(calls, call);
	return call;
}

static struct pr_call_key key_of_return(struct pr_call_step step)
{
	return (struct pr_call_key){ step.site->image, step.site->entry, step.record->time_ns,
				     step.channel, step.record->tid };
}

void pr_calls_hold(struct pr_calls *calls, struct pr_call_step step, struct pr_call *call)
{
	call->key = key_of_return(step);
	HASH_ADD(hh, calls->returned, key, sizeof(call->key), call);
}

struct pr_call *pr_calls_release(struct pr_calls *calls, struct pr_call_step step)
{
	struct pr_call_key key = key_of_return(step);
	struct pr_call *call;

	HASH_FIND(hh, calls->returned, &key, sizeof(key), call);
	if (call)
		HASH_DEL(calls->returned, call);
	return call;
}

struct process {
	int32_t pid;
	enum pr_untimed reason;
};

void pr_calls_settle(struct pr_calls *calls)
{
	OP_AUTO_TABLE(struct process) processes = { 0 };

	pr_gaps_advance(&calls->gaps, UINT64_MAX);
	while (calls->open) {
		uint32_t count = processes.count;
		struct process *process = op_table_row(
			&processes, reason, { calls->open->key.pid, PR_UNTIMED_ABANDONED });

		if (processes.count > count && opd_process_runs(process->pid))
			process->reason = PR_UNTIMED_OPEN;
		give_up(calls, calls->open, process->reason);
	}
}
