#include "libprobe/turns.h"

/* Only a lost hit or a process that is killed leaves a mark behind. The oldest goes first. */
enum { MAX_MARKS = 65536 };

struct pr_mark {
	struct pr_call_key key;
	UT_hash_handle hh;
};

static void remove_mark(struct pr_turns *turns, struct pr_mark *mark)
{
	HASH_DEL(turns->marks, mark);
	free(mark);
}

void pr_turns_deinit(struct pr_turns *turns)
{
	OP_HASH_FREE_ALL(turns->marks);
}

bool pr_turns_follow(struct pr_turns *turns, struct pr_call_step step, const struct pr_value *slots)
{
	struct pr_call_key key = { step.site->image, step.site->entry, slots[PR_CALL_FRAME].number,
				   step.channel, step.record->pid };
	uint32_t roles = step.site->roles;
	struct pr_mark *mark;

	HASH_FIND(hh, turns->marks, &key, sizeof(key), mark);

	bool is_call = roles & PR_CALL_ARRIVES && !mark;

	if (mark && !(roles & PR_CALL_JUMPS)) {
		remove_mark(turns, mark);
	} else if (!mark && roles & PR_CALL_JUMPS) {
		mark = op_new(struct pr_mark);
		mark->key = key;
		HASH_ADD(hh, turns->marks, key, sizeof(key), mark);
		if (HASH_COUNT(turns->marks) > MAX_MARKS)
			remove_mark(turns, turns->marks);
	}
	return is_call;
}
