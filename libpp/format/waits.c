#include "libpp/format/waits.h"

#include "libop/base/text.h"
#include "libpp/format/quantity.h"

#define LEAST_PERCENT 10

void pp_buf_row_states(struct op_buf *buf, struct pp_states states)
{
	double total = (double)pp_states_total(&states);
	enum pp_state state = pp_states_main(&states);

	if (!states.ns[state])
		return;

	double percent = 100 * (double)states.ns[state] / total;

	if (percent > 100 - LEAST_PERCENT)
		op_buf_puts(buf, pp_state_description(state));
	else
		op_buf_printf(buf, "%.0f%% %s", percent, pp_state_name(state));
	if (states.call && state != PP_ON_CPU && states.call_ns >= states.ns[state] / 2) {
		op_buf_printf(buf, " in %.*s", (int)strcspn(states.call, "(@"), states.call);
		return;
	}
	states.ns[state] = 0;
	state = pp_states_main(&states);
	percent = 100 * (double)states.ns[state] / total;
	if (percent >= LEAST_PERCENT)
		op_buf_printf(buf, ", %.0f%% %s", percent, pp_state_name(state));
}

void pp_buf_bracketed_states(struct op_buf *buf, struct pp_states states)
{
	OP_AUTO_BUF text = { 0 };

	if (states.ns[PP_ON_CPU] == pp_states_total(&states))
		return;
	pp_buf_row_states(&text, states);
	op_buf_puts(buf, " [");
	op_buf_printable(buf, op_buf_text(&text));
	op_buf_puts(buf, "]");
}

bool pp_buf_state_share(struct op_buf *buf, const struct pp_states *states, enum pp_state state)
{
	if (!states->ns[state])
		return false;

	double percent = 100 * (double)states->ns[state] / (double)pp_states_total(states);

	op_buf_printf(buf, "%s%.1f%% %s", percent < 0.05 ? "<" : "", OP_MAX(percent, 0.1),
		      pp_state_description(state));
	return true;
}

void pp_buf_idle_time(struct op_buf *buf, const struct pp_profile *profile)
{
	double idle_ns = (double)profile->waits.idle_ns;

	op_buf_puts(buf, "threads that only idled are left out: ");
	pp_buf_quantity(buf, PP_UNIT_SECONDS, idle_ns / 1e9);
	op_buf_printf(buf, ", or %.0f%% of all",
		      100 * idle_ns / (idle_ns + (double)profile->waits.other_ns));
}
