#include "daemon/track/confirm.h"

#include "libop/base/clock.h"

/* Most processes end sooner, and one that has made no anonymous code has hardly moved any. */
#define UNCHECKED_YOUTH_NS (10 * OP_MILLISECOND)

void opd_confirmer_deinit(struct opd_confirmer *confirmer)
{
	op_table_deinit(&confirmer->checked);
}

void opd_confirmer_end_round(struct opd_confirmer *confirmer)
{
	if (confirmer->checked.count)
		op_table_clear(&confirmer->checked);
	confirmer->round++;
}

static bool needs_check(struct opd_confirmer *confirmer, const struct opd_process *process,
			struct opd_mapping *mapping, uint64_t time_ns)
{
	if ((mapping->checked_round == confirmer->round &&
	     mapping->checked_exec_id == process->exec_id) ||
	    !confirmer->files->host->check_mapping || mapping->image->known.kind != OP_IMAGE_FILE ||
	    process->reading || process->unreadable_round == confirmer->round ||
	    (time_ns < process->began_ns + UNCHECKED_YOUTH_NS && !process->may_have_moved_code))
		return false;

	/* Forked processes share the mapping, and take turns at its own note. */
	uint32_t count = confirmer->checked.count;

	mapping->checked_round = confirmer->round;
	mapping->checked_exec_id = process->exec_id;
	return op_set_id(&confirmer->checked, { process->exec_id, mapping->start, process->pid }) ==
	       count;
}

bool opd_confirmer_finds_change(struct opd_confirmer *confirmer, struct opd_process *process,
				struct opd_mapping *mapping, uint64_t time_ns)
{
	const struct opd_host *host = confirmer->files->host;

	if (!needs_check(confirmer, process, mapping, time_ns))
		return false;

	struct opd_mmap file = opd_mapping_describe(mapping);
	enum opd_mapping_state state = host->check_mapping(
		host->context, opd_process_live_tid(confirmer->tasks, process), &file);

	if (state == OPD_MAPPING_UNKNOWN)
		process->unreadable_round = confirmer->round;
	return state == OPD_MAPPING_CHANGED;
}
