/* opexport: loads a profile and writes it for another tool. */
#include <errno.h>

#include "libop/cli/output.h"
#include "libpp/export/export.h"
#include "opreport/common/reading.h"

enum option { FORMAT = 1, OUTPUT, WEIGHT };

struct format {
	struct op_error *(*write)(const struct pp_export *export, FILE *out);
};

static const char *const format_names[] = { "folded", NULL };
static const struct format formats[] = { { pp_export_folded } };

struct request {
	const struct format *format;
	const char *output_path;
	bool by_period;
};

static const struct poptOption options[] = {
	{ "format", 'f', POPT_ARG_STRING, NULL, FORMAT, "folded", "FORMAT" },
	{ "output-file", 'o', POPT_ARG_STRING, NULL, OUTPUT, "write to this file", "FILE" },
	{ "weight", 0, POPT_ARG_STRING, NULL, WEIGHT,
	  "what folded stacks count: samples (the default) or period", "UNIT" },
	POPT_TABLEEND
};

static struct op_error *take(void *context, int option, const char *value)
{
	static const char *const weights[] = { "samples", "period", NULL };
	struct request *request = context;
	size_t index;

	if (option == OUTPUT) {
		request->output_path = value;
		return *value ? NULL : op_error_new(EINVAL, "--output-file needs a file");
	}
	if (option == WEIGHT) {
		OP_TRY(op_reading_parse_choice("--weight", value, weights, &index));
		request->by_period = index == 1;
		return NULL;
	}
	OP_TRY(op_reading_parse_choice("--format", value, format_names, &index));
	request->format = &formats[index];
	return NULL;
}

static struct op_error *run(int argc, char **argv)
{
	struct request request = { .format = formats };
	struct op_reading_command command = { options, take, &request };
	OP_AUTO(op_reading) *reading = NULL;
	OP_AUTO(op_output) *output = NULL;
	OP_AUTO(pp_profile) *profile = NULL;

	OP_TRY(op_reading_create(argc, argv, &command, &reading));
	reading->options.merge |= PP_MERGE_TASKS;
	OP_TRY(op_output_create(request.output_path, &output));
	OP_TRY(op_reading_load(reading, &profile));

	struct pp_export export = { profile, &reading->options, request.by_period };

	OP_TRY(request.format->write(&export, output->stream));
	return op_output_commit(output);
}

int main(int argc, char **argv)
{
	return op_cli_finish(run(argc, argv));
}
