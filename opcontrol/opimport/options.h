/* opimport's command line. */
#ifndef OPIMPORT_OPTIONS_H
#define OPIMPORT_OPTIONS_H

#include "daemon/source/import/import.h"
#include "libop/base/intern.h"

struct opimport_options {
	struct opd_import_options import;
	const char *input;
	const char *session_dir;
	bool append;
	bool verbose;
	bool answered; /* help or the version was printed, and there is no more to do */
	struct op_interner strings;
};

/* `options` starts zeroed, and is to be released even after an error. */
OP_MUST_CHECK struct op_error *opimport_options_parse(int argc, char **argv,
						      struct opimport_options *options);
void opimport_options_deinit(struct opimport_options *options);

#endif
