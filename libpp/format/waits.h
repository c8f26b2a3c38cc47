/* Waits, in words. Text is raw bytes unless it is said to be printable. */
#ifndef PP_FORMAT_WAITS_H
#define PP_FORMAT_WAITS_H

#include "libop/base/buf.h"
#include "libpp/query/states.h"

/* Of a row, as "asleep in read" or "60% running, 38% runnable". Rare states go unsaid. */
void pp_buf_row_states(struct op_buf *buf, struct pp_states states);
/* The same in brackets, after a space, and printable; nothing for a row that never waited. */
void pp_buf_bracketed_states(struct op_buf *buf, struct pp_states states);
/*
 * One state of a whole profile, as "12.5% asleep". Returns false, with nothing, if it has no time.
 */
bool pp_buf_state_share(struct op_buf *buf, const struct pp_states *states, enum pp_state state);
/* How much was left out as idle. The profile's `waits.hides_idle` is set. */
void pp_buf_idle_time(struct op_buf *buf, const struct pp_profile *profile);

#endif
