/*
 * One view of a pack, as rows of printable text that need no terminal. Ids change from pack to
 * pack, so what a view or a row is about is held by name.
 */
#ifndef OPTOP_LISTING_H
#define OPTOP_LISTING_H

#include "libop/base/buf.h"
#include "libpp/annotate/annotate.h"

enum optop_kind {
	OPTOP_SYMBOLS,
	OPTOP_IMAGES,
	OPTOP_APPLICATIONS,
	OPTOP_CGROUPS,
	OPTOP_PROCESSES,
	/* The rest are of one function. */
	OPTOP_CALLS,
	OPTOP_LINES,
	OPTOP_CODE,
};

#define OPTOP_TOP_KINDS OPTOP_CALLS
#define OPTOP_FILTER_SIZE 128
#define OPTOP_SELF_NAME "[self]" /* among a function's callees */

/* Raw names; NULL is any. */
struct optop_subject {
	const char *cgroup, *application, *image, *symbol;
	int32_t pid; /* 0 is any; OP_NOT_SEPARATED, the application's small processes */
	uint64_t vma; /* tells functions of one name apart; 0 for generated code, which moves */
};

struct optop_view {
	enum optop_kind kind;
	struct optop_subject subject;
	uint32_t event; /* one of optop_measure_count(); taken modulo that */
	bool other_order; /* symbols by total, lines as in the source, instructions by samples */
	char filter[OPTOP_FILTER_SIZE];
};

struct optop_row {
	const char *place, *name; /* an image and a symbol, or a line and its text */
	const char *detail; /* the whole of it, or why it has no names */
	uint64_t samples;
	double percent, total_percent;
	bool is_heading;
	struct optop_subject subject;
	uint64_t key; /* the same for the same thing in the next listing */
};

struct optop_listing {
	enum optop_kind kind; /* the view's, but code where there are no lines */
	OP_VEC(struct optop_row) rows;
	const char *summary; /* the event, the time, the samples and the losses */
	const char *place_title, *name_title; /* the first is NULL if rows have no place */
	const char *remark; /* why rows or their text are lacking; or NULL */
	bool has_totals;
	bool is_ranked; /* by share, and not as in the source */
	struct op_interner strings;
};

/* Where names and sources are sought. All is borrowed. */
struct optop_search {
	struct pp_options loading;
	struct pp_annotator_options sources;
};

/* Cannot fail, and borrows nothing. */
struct optop_listing *optop_listing_create(const struct op_pack *pack,
					   const struct optop_view *view,
					   const struct optop_search *search);
void optop_listing_destroy(struct optop_listing *listing);
OP_DEFINE_AUTO(optop_listing)

/* Whether its place or name holds `filter`, in either case. Headings always do. */
bool optop_row_matches(const struct optop_row *row, const char *filter);
/* Appends the columns of numbers, of one width for every row; for a NULL row, their titles. */
void optop_buf_numbers(struct op_buf *buf, const struct optop_listing *listing,
		       const struct optop_row *row);

const char *optop_kind_name(enum optop_kind kind);

#endif
