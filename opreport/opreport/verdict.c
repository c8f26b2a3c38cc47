#include "opreport/opreport/verdict.h"

#include "libpp/format/quantity.h"
#include "libpp/query/gate.h"

static void describe(struct op_buf *buf, const struct pp_report *report,
		     const struct pp_excess *excess)
{
	const struct pp_profile *profile = report->profile;
	enum pp_unit unit = report->pairing->scales[excess->column].unit;

	op_buf_printf(buf, "%s went from ", excess->function ?: "the total");
	pp_buf_quantity(buf, unit, excess->change.old);
	op_buf_puts(buf, " to ");
	pp_buf_quantity(buf, unit, excess->change.now);
	op_buf_printf(
		buf, " of %s (",
		profile->pack->events.items[profile->columns.items[excess->column].event].name);
	pp_buf_growth(buf, excess->change);
	op_buf_puts(buf, ")");
}

struct op_error *opreport_judge(const struct pp_report *report, double percent,
				struct op_notifier notifier, bool *ret_fails)
{
	OP_AUTO_FREE struct pp_excesses excesses = { 0 };

	OP_TRY(pp_gate_check(report->pairing, report->options, percent,
			     report->view.table.inclusive, &excesses));
	op_for_each (excess, &excesses) {
		OP_AUTO_BUF text = { 0 };

		describe(&text, report, excess);
		if (excess->is_beyond_noise)
			op_notify(notifier, OP_INFO, "%s, which fails --fail-above=%g%%",
				  op_buf_text(&text), percent);
		else
			op_notify(
				notifier, OP_WARNING,
				"%s, but noise could explain that; more runs on each side, or longer ones, would tell",
				op_buf_text(&text));
		*ret_fails |= excess->is_beyond_noise;
	}
	return NULL;
}
