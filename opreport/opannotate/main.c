/* opannotate: shows sources and assembly with their counts. */
#include "libop/cli/output.h"
#include "libpp/annotate/scripts.h"
#include "libpp/annotate/text_assembly.h"
#include "libpp/annotate/text_source.h"
#include "opreport/common/confine.h"
#include "opreport/opannotate/request.h"

/* More would push the code off any screen. */
#define MAX_COLUMNS 8

/* Stacks are dear to load and to name, so that is done only once scripts have been seen. */
static struct op_error *load(struct op_reading *reading, struct pp_profile **ret)
{
	OP_TRY(op_reading_load(reading, ret));

	struct pp_options options = reading->options;

	if (options.frames != PP_FRAMES_MIXED || !pp_ran_scripts(*ret))
		return NULL;
	if (options.detail != OP_DETAIL_STACKS) {
		options.detail = OP_DETAIL_STACKS;
		options.names.notifier = (struct op_notifier){ 0 };
		pp_profile_destroy(op_steal(*ret));
		OP_TRY(pp_profile_load(&reading->query.spec, &options, ret));
		op_cli_progress_clear(&reading->progress_state);
	}
	pp_credit_script_lines(*ret);
	return NULL;
}

static struct op_error *run(int argc, char **argv)
{
	OP_CLEANUP(opannotate_request_deinit) struct opannotate_request request = { 0 };
	OP_AUTO(op_reading) *reading = NULL;
	OP_AUTO(op_output) *output = NULL;
	OP_AUTO(pp_profile) *profile = NULL;

	OP_TRY(opannotate_request_parse(argc, argv, &request, &reading));
	reading->options.detail =
		request.annotator.inclusive ? OP_DETAIL_STACKS : OP_DETAIL_OFFSETS;
	reading->options.symbols_only_hide = request.annotator.inclusive;
	reading->options.max_columns = MAX_COLUMNS;
	reading->options.processes_as_columns = reading->options.grouping == PP_BY_PROCESS;
	if (reading->options.grouping && !reading->options.processes_as_columns)
		return op_error_new(
			EINVAL,
			"a listing can have a column for each process, but not for each %s; use --by=process, or choose with a specification",
			pp_grouping_noun(reading->options.grouping));
	reading->options.even_samples = true;
	reading->options.names.lines = !request.view.assembly;
	if (request.view.assembly && reading->options.frames == PP_FRAMES_MIXED)
		reading->options.frames = PP_FRAMES_NATIVE;
	OP_TRY(request.view.output_dir ?
		       op_output_create_folder(request.view.output_dir, 0777, &output) :
		       op_output_create(NULL, &output));
	OP_TRY(op_reading_confine(reading, output));
	OP_TRY(load(reading, &profile));
	if (request.annotator.inclusive && !profile->has_stacks)
		op_notify(
			reading->notifier, OP_WARNING,
			"these samples have no stacks; record with operf -g or opcontrol --callgraph=DEPTH");
	OP_AUTO(pp_annotator) *annotator =
		pp_annotator_create(profile, &reading->options, &request.annotator);

	OP_TRY(request.view.assembly ?
		       pp_annotate_assembly(annotator, &request.view, output->stream) :
		       pp_annotate_sources(annotator, &request.view, output->stream));
	return op_output_commit(output);
}

int main(int argc, char **argv)
{
	return op_cli_finish(run(argc, argv));
}
