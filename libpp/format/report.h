/* One run of opreport as a format sees it: the loaded profile, and what was asked of it. */
#ifndef PP_FORMAT_REPORT_H
#define PP_FORMAT_REPORT_H

#include "libpp/format/terminal/screen.h"
#include "libpp/query/table.h"

enum pp_report_kind {
	PP_REPORT_TABLE, /* of `table.shape` */
	PP_REPORT_STATS,
	PP_REPORT_TIMELINE,
};

struct pp_view {
	enum pp_report_kind kind;
	struct pp_table_options table;
	bool differential;
	bool is_for_people; /* the table layout, and not OProfile's columns */
	struct pp_screen screen;
	bool no_header, long_filenames, show_address, debug_info, accumulated;
	bool threshold_is_default; /* nobody asked for it, so say that it hides rows */
	bool top_is_default; /* nobody asked for a number of rows */
	uint64_t interval_ns; /* of a timeline's rows */
	bool interval_is_default; /* it was chosen to suit a screenful of text */
	const char *search_dirs, *base_dirs; /* for sources, with commas between; or NULL */
	const char *title; /* the command line; raw bytes */
};

struct pp_report {
	const struct pp_profile *profile; /* of a difference, the new side */
	const struct pp_pairing *pairing; /* or NULL */
	const struct pp_spec *spec;
	const struct pp_options *options; /* as it was loaded */
	struct pp_view view;
	bool *is_private; /* for a format to set, if it writes what not everybody may read */
};

struct pp_format {
	const char *name;
	/*
	 * Called before loading, with options that suit the view as text. Refuses what the format
	 * cannot show, and changes what it needs. May be NULL.
	 */
	struct op_error *(*prepare)(struct pp_view *view, struct pp_options *options);
	/* The caller checks the stream for errors. */
	struct op_error *(*write)(const struct pp_report *report, FILE *out);
};

extern const struct pp_format pp_text_format, pp_csv_format, pp_json_format, pp_xml_format;

#endif
