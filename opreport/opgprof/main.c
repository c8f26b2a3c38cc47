/* opgprof: writes one binary's samples for gprof. */
#include "libop/cli/output.h"
#include "libpp/annotate/gmon.h"
#include "opreport/common/confine.h"
#include "opreport/common/reading.h"

enum option { OUTPUT = 1, THRESHOLD };

struct request {
	const char *path;
	double threshold;
};

static const struct poptOption options[] = { { "output-filename", 'o', POPT_ARG_STRING, NULL,
					       OUTPUT, "the file to write (default: gmon.out)",
					       "FILE" },
					     { "threshold", 't', POPT_ARG_STRING, NULL, THRESHOLD,
					       "leave out functions below this share", "PERCENT" },
					     POPT_TABLEEND };

static struct op_error *take(void *context, int option, const char *value)
{
	struct request *request = context;

	if (option == THRESHOLD)
		return op_reading_parse_threshold(value, &request->threshold);
	request->path = value;
	return *value ? NULL : op_error_new(EINVAL, "--output-filename needs a name");
}

static struct op_error *run(int argc, char **argv)
{
	struct request request = { .path = "gmon.out" };
	const struct op_reading_command command = { options, take, &request };
	OP_AUTO(op_reading) *reading = NULL;
	OP_AUTO(op_output) *output = NULL;
	OP_AUTO(pp_profile) *profile = NULL;

	OP_TRY(op_reading_create(argc, argv, &command, &reading));
	reading->options.merge |= PP_MERGE_TASKS | PP_MERGE_UNIT_MASK;
	if (reading->options.frames == PP_FRAMES_SCRIPT)
		return op_error_new(EINVAL, "gprof knows only machine code; for a script's frames, "
					    "use opreport --callgraph");
	if (reading->options.grouping)
		return op_error_new(
			EINVAL,
			"gprof reads one profile of one program; choose a process with tgid:PID, which opreport --by=process lists");
	reading->options.frames = PP_FRAMES_NATIVE;
	reading->options.even_samples = true;
	OP_TRY(op_output_create(request.path, &output));
	OP_TRY(op_reading_confine(reading, output));
	OP_TRY(op_reading_load(reading, &profile));
	OP_TRY(pp_gmon_write(profile,
			     &(struct pp_gmon_options){ &reading->query.spec, &reading->options,
							request.threshold },
			     output->stream));
	return op_output_commit(output);
}

int main(int argc, char **argv)
{
	return op_cli_finish(run(argc, argv));
}
