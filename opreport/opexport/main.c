/* opexport: loads a profile and writes it for another tool, or sends it to a server. */
#include <errno.h>

#include "libop/cli/output.h"
#include "libpp/export/export.h"
#include "libpp/query/match.h"
#include "opreport/common/confine.h"
#include "opreport/opexport/send.h"

enum option { FORMAT = 1, OUTPUT, WEIGHT };

struct format {
	struct op_error *(*write)(const struct pp_export *export, FILE *out);
	enum op_detail detail;
	bool needs_lines, takes_weight, is_binary;
};

#define FORMAT_LIST "folded, pprof, callgrind or llvm"

static const char *const format_names[] = { "folded", "pprof", "callgrind", "llvm", NULL };
static const struct format formats[] = {
	{ pp_export_folded, OP_DETAIL_STACKS, .takes_weight = true },
	{ pp_export_pprof, OP_DETAIL_STACKS, .needs_lines = true, .is_binary = true },
	{ pp_export_callgrind, OP_DETAIL_STACKS, .needs_lines = true, .takes_weight = true },
	{ pp_export_llvm, OP_DETAIL_OFFSETS, .needs_lines = true },
};

struct request {
	const struct format *format;
	const char *output_path;
	bool has_weight, by_period;
	struct opexport_send *send;
};

static const struct poptOption options[] = {
	{ "format", 'f', POPT_ARG_STRING, NULL, FORMAT, FORMAT_LIST, "FORMAT" },
	{ "output-file", 'o', POPT_ARG_STRING, NULL, OUTPUT, "write to this file", "FILE" },
	{ "weight", 0, POPT_ARG_STRING, NULL, WEIGHT,
	  "what folded and callgrind count: plain samples or summed periods (default: samples, weighted by period)",
	  "UNIT" },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)opexport_send_options, 0,
	  "Sending, with --clickhouse or --pyroscope:", NULL },
	POPT_TABLEEND
};

static struct op_error *take(void *context, int option, const char *value)
{
	static const char *const weights[] = { "samples", "period", NULL };
	struct request *request = context;
	size_t index;

	if (option >= OPEXPORT_FIRST_SEND_OPTION)
		return opexport_send_take(request->send, option, value);
	if (option == OUTPUT) {
		request->output_path = value;
		return *value ? NULL : op_error_new(EINVAL, "--output-file needs a file");
	}
	if (option == WEIGHT) {
		OP_TRY(op_reading_parse_choice("--weight", value, weights, &index));
		request->has_weight = true;
		request->by_period = index == 1;
		return NULL;
	}
	OP_TRY(op_reading_parse_choice("--format", value, format_names, &index));
	request->format = &formats[index];
	return NULL;
}

static struct op_error *write_file(const struct request *request, struct op_reading *reading)
{
	const struct format *format = request->format;
	OP_AUTO(op_output) *output = NULL;
	OP_AUTO(pp_profile) *profile = NULL;

	if (!format)
		return op_error_new(EINVAL,
				    "say what to write, with --format=" FORMAT_LIST
				    ", or where to send, with --clickhouse=URL or --pyroscope=URL");
	if (request->by_period && !format->takes_weight)
		return op_error_new(EINVAL, "--weight is for --format=folded and callgrind");
	if (format->write == pp_export_llvm &&
	    (reading->options.time == PP_TIME_WALL || pp_spec_names_waits(&reading->query.spec)))
		return op_error_new(
			EINVAL,
			"a compiler would take a wait for code that runs often; leave out --wall and event:off-cpu");
	OP_TRY(op_output_create(request->output_path, &output));
	if (format->is_binary && isatty(fileno(output->stream)))
		return op_error_new(
			EINVAL,
			"this format is binary, and the output is a terminal; use -o FILE or a pipe");
	OP_TRY(op_reading_confine(reading, output));
	reading->options.merge |= PP_MERGE_TASKS;
	reading->options.detail = format->detail;
	reading->options.idle = reading->options.idle ?: PP_IDLE_SHOW;
	reading->options.even_samples = !request->has_weight && format->write != pp_export_pprof;
	reading->options.names.lines = format->needs_lines;
	reading->options.names.without_advice = true;
	reading->options.names.namesakes = format->write == pp_export_folded;
	/* A compiler needs every sample of its program, those of a dispatch loop above all. */
	if (format->write == pp_export_llvm)
		reading->options.frames = PP_FRAMES_NATIVE;
	OP_TRY(op_reading_load(reading, &profile));
	if (!request->has_weight && format->write != pp_export_pprof)
		pp_export_weigh_samples(profile, reading->notifier);

	struct pp_export export = { profile, &reading->options, request->by_period };

	if (isatty(fileno(output->stream)))
		reading->options.names.progress = (struct op_progress){ 0 };
	OP_TRY(format->write(&export, output->stream));
	return op_output_commit(output);
}

static struct op_error *run(int argc, char **argv)
{
	OP_CLEANUP(opexport_send_deinit) struct opexport_send send = { 0 };
	struct request request = { .send = &send };
	struct op_reading_command command = { options, take, &request, .uses_servers = true };
	OP_AUTO(op_reading) *reading = NULL;

	OP_TRY(op_reading_create(argc, argv, &command, &reading));
	if (!opexport_send_is_asked(&send, reading))
		return write_file(&request, reading);
	if (request.format || request.output_path || request.by_period)
		return op_error_new(
			EINVAL,
			"--format, -o and --weight are for writing a file; leave out either them or the options for sending");
	return opexport_send_run(&send, reading);
}

int main(int argc, char **argv)
{
	return op_cli_finish(run(argc, argv));
}
