/*
 * How old the current session's flushes are. The wall clock cannot say, since it may be set wrong
 * at any time, so age is earned only by time that the monotonic clock was seen to count. The ages
 * are noted in a file of the session, and grow across a restart within one boot. Across a reboot,
 * and whenever the note is lost, they can only come out too low, which keeps samples for longer.
 */
#ifndef OP_STORE_AGES_H
#define OP_STORE_AGES_H

#include "libop/store/current.h"

#define OP_AGES_FILE "ages"

/* One moment, by both clocks. */
struct op_now {
	uint64_t wall_ns;
	uint64_t time_ns; /* monotonic */
	uint64_t boot; /* times compare only where this is equal; 0 if it is not known */
};

struct op_now op_now_read(void);

/* The flushes up to `last_flush` are at least this old. */
struct op_age {
	uint64_t last_flush, age_ns;
};

/* Starts as zero. */
struct op_ages {
	struct op_id session;
	uint64_t boot, time_ns; /* when the ages held */
	OP_VEC(struct op_age) marks; /* one for each epoch and for the journal, in order */
};

void op_ages_deinit(struct op_ages *ages);

/* Brings the ages up to `now`, and gives one to each flush that is new. */
void op_ages_advance(struct op_ages *ages, const struct op_current *current, struct op_now now);
uint64_t op_ages_of(const struct op_ages *ages, uint64_t flush);
/* Notes them for the next writer, if that can be done. */
void op_ages_store(const struct op_ages *ages, const struct op_current *current);
/* Returns false, and leaves `ret` with no marks, unless the bytes are a whole note. */
bool op_ages_decode(const void *bytes, size_t size, struct op_ages *ret);

#endif
