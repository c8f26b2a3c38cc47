/* opreport: loads a profile, or two, and hands it to a format. */
#include "libop/cli/output.h"
#include "libpp/fleet/source.h"
#include "libpp/format/sessions.h"
#include "libpp/query/sides.h"
#include "libpp/query/timeline.h"
#include "opreport/common/confine.h"
#include "opreport/opreport/request.h"
#include "opreport/opreport/verdict.h"

static struct op_error *choose_interval(struct opreport_request *request,
					struct op_reading *reading)
{
	const struct pp_spec *spec = &reading->query.spec;

	request->view.interval_ns = request->interval_ns;
	op_reading_find_session(reading, spec);
	if (!request->interval_ns)
		OP_TRY(pp_timeline_choose_interval(spec, &reading->options,
						   &request->view.interval_ns));
	reading->options.window_ns = pp_timeline_window_ns(request->view.interval_ns);
	reading->options.step_ns = request->view.interval_ns;
	reading->options.step_is_asked_for = request->interval_ns;
	return NULL;
}

static void warn_if_flat(const struct pp_view *view, const struct pp_profile *profile,
			 struct op_notifier notifier)
{
	bool needs_stacks = view->table.inclusive || view->table.shape >= PP_SHAPE_TREE;

	if (profile->has_stacks || view->kind != PP_REPORT_TABLE)
		return;
	if (needs_stacks ||
	    (view->table.shape == PP_SHAPE_CALL_GRAPH && !profile->pack->arcs.count))
		op_notify(
			notifier, OP_WARNING,
			"these samples have no stacks%s; record with operf -g or opcontrol --callgraph=DEPTH",
			profile->pack->arcs.count ? ", only the calls that -c shows" : "");
}

static struct op_error *open_fleet(const struct pp_view *view, struct op_reading *reading,
				   struct pp_fleet **ret)
{
	const struct pp_options *options = &reading->options;
	const char *option = view->table.shape == PP_SHAPE_ADDRESSES ? "--details" :
			     view->show_address			     ? "--show-address" :
			     view->debug_info			     ? "--debug-info" :
			     options->inlined			     ? "--inline" :
								       NULL;

	if (option)
		return op_error_new(
			EINVAL,
			"%s needs addresses, and a fleet keeps only functions; run it on the host",
			option);
	if (options->session_dir)
		return op_error_new(
			EINVAL, "--session-dir and --clickhouse are two places to read; give one");
	return pp_fleet_create(&reading->server, &reading->options, ret);
}

static struct op_error *list_sessions(const struct opreport_request *request,
				      struct op_reading *reading, struct op_output *output)
{
	struct pp_report report = { .spec = &reading->query.spec,
				    .options = &reading->options,
				    .view = request->view };

	op_reading_find_session(reading, report.spec);
	OP_TRY(pp_sessions_write(&report, request->format, output->stream));
	return op_output_commit(output);
}

static struct op_error *run(int argc, char **argv, bool *ret_grew)
{
	struct opreport_request request = { 0 };
	OP_AUTO(op_reading) *reading = NULL;
	OP_AUTO(pp_fleet) *fleet = NULL;
	OP_AUTO(op_output) *output = NULL;
	OP_AUTO(pp_profile) *profile = NULL;
	OP_AUTO(pp_profile) *old = NULL;
	OP_AUTO(pp_pairing) *pairing = NULL;

	OP_TRY(opreport_request_parse(argc, argv, &request, &reading));
	OP_TRY(op_output_create(request.output_path, &output));
	OP_TRY(op_reading_confine(reading, output));
	if (reading->server.url)
		OP_TRY(open_fleet(&request.view, reading, &fleet));
	if (request.lists_sessions)
		return list_sessions(&request, reading, output);
	if (request.view.kind == PP_REPORT_TIMELINE)
		OP_TRY(choose_interval(&request, reading));
	if (request.view.differential) {
		op_reading_find_session(reading, &reading->query.spec);
		OP_TRY(pp_separate_sides(&reading->query, &reading->options));
		OP_TRY(op_reading_load_sides(reading, &old, &profile));
		OP_TRY(pp_pairing_create(old, profile, request.per, reading->notifier, &pairing));
	} else {
		OP_TRY(op_reading_load(reading, &profile));
	}
	warn_if_flat(&request.view, profile, reading->notifier);

	struct pp_report report = { profile,	       pairing,	     &reading->query.spec,
				    &reading->options, request.view, &output->is_private };

	OP_TRY(request.format->write(&report, output->stream));
	OP_TRY(op_output_commit(output));
	return request.has_gate ?
		       opreport_judge(&report, request.fail_above, reading->notifier, ret_grew) :
		       NULL;
}

int main(int argc, char **argv)
{
	bool grew = false;

	return op_cli_finish(run(argc, argv, &grew)) ?: grew ? OPREPORT_EXIT_GREW : EXIT_SUCCESS;
}
