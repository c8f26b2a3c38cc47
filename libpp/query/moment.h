/* Moments as people type and read them: in local time, unless a zone is given. */
#ifndef PP_QUERY_MOMENT_H
#define PP_QUERY_MOMENT_H

#include "libop/base/buf.h"
#include "libop/base/error.h"
#include "libop/store/pack.h"

/* Reads the values of since: and until:. Either may be NULL, and its end of the span is then 0. */
OP_MUST_CHECK struct op_error *pp_span_parse(const char *since, const char *until,
					     uint64_t now_wall_ns, struct op_span *ret);

enum pp_moment_style {
	PP_MOMENT_LOCAL, /* 2026-12-25 03:10:00 */
	PP_MOMENT_ZONED, /* 2026-12-25 03:10:00 +0100 */
	PP_MOMENT_UTC, /* 2026-12-25T02:10:00Z */
};

void pp_buf_moment(struct op_buf *buf, uint64_t wall_ns, enum pp_moment_style style);
/* Its two largest units, as in 3h10m or 4.2s. */
void pp_buf_duration(struct op_buf *buf, uint64_t duration_ns);

#endif
