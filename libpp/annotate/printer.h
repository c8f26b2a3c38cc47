/* What annotated sources and assembly have in common: the margin, comments, colour and warnings. */
#ifndef PP_ANNOTATE_PRINTER_H
#define PP_ANNOTATE_PRINTER_H

#include "libpp/annotate/annotator.h"
#include "libpp/annotate/view.h"

struct pp_printer {
	const struct pp_profile *profile;
	const struct pp_annotate_view *view;
	struct op_buf text; /* what has not been written yet */
	uint32_t width; /* of the amounts */
	uint32_t first_ranked; /* those from here on order, colour and pass the threshold */
	int count_width;
	struct op_interner warned, missing;
	const char *first_missing;
};

void pp_printer_init(struct pp_printer *printer, const struct pp_annotator *annotator,
		     const struct pp_annotate_view *view);
void pp_printer_deinit(struct pp_printer *printer);
#define PP_AUTO_PRINTER OP_CLEANUP(pp_printer_deinit) struct pp_printer

/* The comment on the command and on what was counted, without its end. */
void pp_print_opening(struct pp_printer *printer);
/* Printable, and unable to end the comment that it is in. */
void pp_print_in_comment(struct pp_printer *printer, const char *text);
/* Printable, but for its tabs. */
void pp_print_code(struct pp_printer *printer, const char *text);
/* A count and a percentage for each column. */
void pp_print_amounts(struct pp_printer *printer, const struct pp_amount *amounts);
/* The comment that gives a function's total, with a space before it. */
void pp_print_total(struct pp_printer *printer, const char *name, const struct pp_amount *amounts);

/* The margin and its colon. The share of `whole` sets the colour. Both may be NULL. */
void pp_print_margin(struct pp_printer *printer, const struct pp_amount *amounts,
		     const struct pp_amount *whole);
/* Ends a line that began with these amounts. */
void pp_print_end(struct pp_printer *printer, const struct pp_amount *amounts);
/* A line with a blank margin and a comment. */
void pp_print_remark(struct pp_printer *printer, const char *text);

/* Each text is said once, and after a few the rest are only counted. */
void pp_printer_warn(struct pp_printer *printer, const char *text);
/* The same about an image, unless it is a small part and not a file that the user could rebuild. */
void pp_printer_warn_of(struct pp_printer *printer, uint32_t image, double weight,
			const char *text);
/* Sources that were not found share one warning, at the end, which names the first of them. */
void pp_printer_note_missing(struct pp_printer *printer, const char *name);
void pp_printer_finish(struct pp_printer *printer);

/* Given which lines have samples, turns on those that are to be shown. */
void pp_printer_add_context(const struct pp_printer *printer, bool *lines, size_t count);
bool pp_printer_passes(const struct pp_printer *printer, const struct pp_amount *amounts);
/* For ordering: the sum of the shares in all columns. */
double pp_printer_weight(const struct pp_printer *printer, const struct pp_amount *amounts);

#endif
