#include "libpp/query/limits.h"

#include "libop/base/clock.h"
#include "libop/store/span.h"
#include "libpp/query/moment.h"
#include "libpp/query/processes.h"
#include "libpp/query/summary.h"

static const char *why_not_to_the_second(const struct pp_profile *profile,
					 const struct op_selection *selection)
{
	if (profile->is_remote)
		return "a fleet keeps time no finer, so ask the host itself for the seconds";
	if (profile->waits.are_shown)
		return "waits are kept no finer";
	if (!selection->step_ns)
		return "code is kept no finer, but --timeline and --by=process are exact to the second unless they choose or list code";
	return "they were recorded without the load by the second, as by an earlier release";
}

static void tell_of_span(const struct pp_profile *profile, struct op_span asked, const char *reason,
			 struct op_notifier notifier)
{
	struct op_span covered = pp_coverage_of(profile->pack).span;
	uint64_t within_ns = op_span_length(op_span_cut(covered, asked));
	OP_AUTO_BUF text = { 0 };

	/* A flush may come a little late, which is not worth telling unless the span is short. */
	if (op_span_length(covered) - within_ns <= OP_MIN(within_ns / 50, OP_SECOND - 1))
		return;
	pp_buf_moment(&text, covered.start_wall_ns, PP_MOMENT_LOCAL);
	op_buf_puts(&text, " to ");
	pp_buf_moment(&text, covered.end_wall_ns, PP_MOMENT_LOCAL);
	op_buf_puts(&text, " (");
	pp_buf_duration(&text, op_span_length(covered));
	op_notify(notifier, OP_INFO, "these samples cover %s), which is more than was asked: %s",
		  op_buf_text(&text), reason);
}

static void tell_of_steps(const struct pp_profile *profile, uint64_t step_ns, const char *reason,
			  struct op_notifier notifier)
{
	const struct op_pack *pack = profile->pack;
	uint64_t longest_ns = 0;
	OP_AUTO_BUF text = { 0 };

	op_for_each (count, &pack->counts)
		longest_ns = OP_MAX(longest_ns, op_span_length(pack->windows.items[count->window]));
	/* A flush may come a little late. */
	if (longest_ns <= step_ns + step_ns / 10)
		return;
	pp_buf_duration(&text, longest_ns);
	op_buf_puts(&text, " long, and not ");
	pp_buf_duration(&text, step_ns);
	op_notify(notifier, OP_INFO, "rows are up to %s: %s", op_buf_text(&text), reason);
}

static bool has_cgroups(const struct op_pack *pack)
{
	op_for_each (count, &pack->counts)
		if (*pack->contexts.items[count->context].cgroup)
			return true;
	return false;
}

void pp_tell_of_limits(const struct pp_profile *profile, const struct pp_options *options,
		       const struct op_selection *selection)
{
	const char *reason = why_not_to_the_second(profile, selection);
	struct op_notifier notifier = options->names.notifier;

	if (!profile->pack->counts.count)
		return;
	tell_of_span(profile, selection->span, reason, notifier);
	if (options->step_ns && options->step_is_asked_for)
		tell_of_steps(profile, options->step_ns, reason, notifier);
	if (options->grouping == PP_BY_PROCESS && !pp_has_processes(profile->pack))
		op_notify(
			notifier, OP_WARNING,
			"these rows are whole applications: no process took a noticeable part, or the samples are from a release that kept none");
	if (options->grouping == PP_BY_CGROUP && !has_cgroups(profile->pack))
		op_notify(
			notifier, OP_WARNING,
			"these samples have no cgroups: they were imported without any, or the kernel gave none (that takes Linux 5.7 and a mounted cgroup file system)");
}
