#include "libop/store/process.h"

#include <inttypes.h>

static void set_labels(struct op_interner *interner, struct op_context *who, const char *started,
		       const char *main)
{
	who->extra = op_extra_set_label(interner, who->extra,
					(struct op_label){ OP_LABEL_STARTED, started });
	who->extra =
		op_extra_set_label(interner, who->extra, (struct op_label){ OP_LABEL_MAIN, main });
}

struct op_process op_context_process(const struct op_context *who)
{
	return (struct op_process){
		.pid = who->tgid,
		.started_wall_ns =
			strtoull(op_extra_label(who->extra, OP_LABEL_STARTED) ?: "", NULL, 10),
		.main = op_extra_label(who->extra, OP_LABEL_MAIN),
	};
}

void op_context_enter_process(struct op_interner *interner, struct op_context *who,
			      const struct op_process *process)
{
	OP_AUTO_FREE char *started = op_asprintf("%" PRIu64, process->started_wall_ns);

	who->tgid = process->pid;
	set_labels(interner, who, process->started_wall_ns ? started : NULL, process->main);
}

void op_context_leave_process(struct op_interner *interner, struct op_context *who)
{
	if (who->tid == OP_NOT_SEPARATED)
		who->tgid = OP_NOT_SEPARATED;
	if (who->extra)
		set_labels(interner, who, NULL, NULL);
}
