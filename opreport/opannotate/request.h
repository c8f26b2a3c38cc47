/* What opannotate's command line asks for. */
#ifndef OPANNOTATE_REQUEST_H
#define OPANNOTATE_REQUEST_H

#include "libop/base/buf.h"
#include "libpp/annotate/annotator.h"
#include "libpp/annotate/view.h"
#include "opreport/common/reading.h"

enum opannotate_colour { OPANNOTATE_AUTO, OPANNOTATE_ALWAYS, OPANNOTATE_NEVER };

/* It owns the lists of the first two. */
struct opannotate_request {
	struct pp_annotate_view view;
	struct pp_annotator_options annotator;
	struct op_buf disassembler_options;
	enum opannotate_colour colour;
	const char *needs_assembly; /* an option that was given and does; or NULL */
};

/* `request` starts zeroed, and is released even on failure. */
OP_MUST_CHECK struct op_error *opannotate_request_parse(int argc, char **argv,
							struct opannotate_request *request,
							struct op_reading **ret);
void opannotate_request_deinit(struct opannotate_request *request);

#endif
