/*
 * What the tools that read profiles do alike: their shared options, the specification, notices
 * and progress, and a quiet end on a closed pipe. Link with $(READING_LIBS).
 *
 *	OP_AUTO(op_reading) *reading = NULL;
 *	OP_TRY(op_reading_create(argc, argv, &command, &reading));
 *	reading->options.detail = OP_DETAIL_OFFSETS;
 *	OP_TRY(op_reading_load(reading, &profile));
 */
#ifndef OPREPORT_COMMON_READING_H
#define OPREPORT_COMMON_READING_H

#include "libop/cli/cli.h"
#include "libop/cli/progress.h"
#include "libpp/query/profile.h"
#include "opreport/common/scratch.h"
#include "opreport/common/server.h"

struct op_reading_command {
	/* The tool's own. They may not use -p -R -V -v -D -m -i -e -x, or a `val` above 999. */
	const struct poptOption *options;
	/* Gets each of them that has a `val`. `value` is NULL or lives as long as the reading. */
	struct op_error *(*take)(void *context, int val, const char *value);
	void *context;
	bool allows_difference;
	bool uses_servers; /* takes the options of server.h too */
	/* Ends "Using DIR/samples/ for ": NULL is "samples directory.", and "" prints no line. */
	const char *folder_role;
};

struct op_reading {
	/* For the tool to adjust before it loads. At first: stacks, and one window for all time. */
	struct pp_options options;
	struct pp_query query;
	struct pp_server_options server; /* its URL is that of --clickhouse, or NULL */
	struct op_notifier notifier; /* prints, as --verbose says */
	struct op_progress progress;
	char *command_line; /* raw bytes */

	struct op_reading_command command;
	struct op_string_vec values; /* of the options */
	struct op_scratch *scratch; /* where archives that are files were unpacked; or NULL */
	struct op_cli_progress progress_state;
	enum op_level least_level;
	const char *side; /* of a difference, while that is being loaded; or NULL */
	bool reads_history; /* --system was given */
	bool has_folder; /* op_reading_find_session() has settled it */
};

/* Reads the command line. --help, --usage and --version print and end the program. */
OP_MUST_CHECK struct op_error *op_reading_create(int argc, char **argv,
						 const struct op_reading_command *command,
						 struct op_reading **ret);
void op_reading_destroy(struct op_reading *reading);
OP_DEFINE_AUTO(op_reading)

/* Sets `options.session_dir` if `spec` needs one, and says so. Loading does this by itself. */
void op_reading_find_session(struct op_reading *reading, const struct pp_spec *spec);
/*
 * These two erase the line of progress. The second is for a difference; release both whatever it
 * returns.
 */
OP_MUST_CHECK struct op_error *op_reading_load(struct op_reading *reading, struct pp_profile **ret);
OP_MUST_CHECK struct op_error *op_reading_load_sides(struct op_reading *reading,
						     struct pp_profile **ret_old,
						     struct pp_profile **ret_new);

/* Reads a percentage from 0 to 100, with or without its sign. */
OP_MUST_CHECK struct op_error *op_reading_parse_threshold(const char *text, double *ret);
/* Finds `text`, in either case, among `names`, which ends in NULL; the error lists them. */
OP_MUST_CHECK struct op_error *op_reading_parse_choice(const char *option, const char *text,
						       const char *const *names, size_t *ret_index);

#endif
