/* optrace: probes on functions, lines and tracepoints. */
#include "libop/cli/cli.h"
#include "opcontrol/optrace/supervise.h"

int main(int argc, char **argv)
{
	OP_CLEANUP(optrace_options_deinit) struct optrace_options options = { 0 };
	struct op_error *error = optrace_options_init(argc, argv, &options);
	OP_AUTO(op_child) *child = NULL;

	if (error || options.answered)
		return op_cli_finish(error);
	if (options.command)
		error = op_child_create(options.command, &child);
	error = error ?: optrace_supervise(&options, child);
	if (!error)
		return !options.subject && child && child->ended ? op_child_exit_code(child) :
								   EXIT_SUCCESS;

	int status = options.command && (!child || child->failed) ?
			     op_child_error_exit_code(error) :
			     EXIT_FAILURE;

	op_cli_finish(error);
	return status;
}
