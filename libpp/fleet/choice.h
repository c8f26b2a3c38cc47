/*
 * Which batches a report reads. They are chosen once, and every later query names them, so a report
 * sees the fleet as it was at one moment, whatever is sent meanwhile.
 */
#ifndef PP_FLEET_CHOICE_H
#define PP_FLEET_CHOICE_H

#include "libpp/fleet/engine.h"
#include "libpp/query/spec.h"

struct pp_choice {
	struct op_buf hosts, batches; /* the rows of two sets */
	/*
	 * The batches again: those whose rows in `totals` will do for a flat report, and the rest.
	 */
	struct op_buf summed, unsummed;
	bool is_every_host;
	struct op_span seconds; /* since: and until:, widened; an end of 0 is no end */
	uint64_t step; /* the seconds of the longest window */
	uint64_t samples; /* that the batches were sent with */
	struct op_span hull; /* of the batches, in seconds */
	bool is_whole; /* no batch reaches beyond `seconds` */
};

/* Fails with ENODATA, and says why, if there is none. Release `ret` whatever the result. */
OP_MUST_CHECK struct op_error *pp_choice_init(struct pp_choice *ret, struct pp_engine *engine,
					      const struct pp_spec *spec,
					      struct op_notifier notifier);
void pp_choice_deinit(struct pp_choice *choice);

/*
 * Each appends a condition: on `batches`; on `counts`, `totals` or `account`. They refer to the set
 * chosen_batches and, unless `is_every_host`, to chosen_hosts.
 */
void pp_choice_where_batches(const struct pp_choice *choice, struct op_buf *sql);
void pp_choice_where_rows(const struct pp_choice *choice, struct op_buf *sql);
/* The same for all the rows of the chosen batches, even those outside since: and until:. */
void pp_choice_where_all_rows(const struct pp_choice *choice, struct op_buf *sql);

#endif
