/*
 * What passes from the threads that sample to the one that shows: the latest packs, notices, and
 * the end. Naming and drawing can be slow, so they never run where rings are drained. Any thread
 * may call any of these.
 */
#ifndef OPTOP_FEED_H
#define OPTOP_FEED_H

#include "libop/base/error.h"
#include "libop/store/pack.h"

#define OPTOP_MAX_PACKS 600

struct optop_feed;

/* Keeps the latest `depth` packs; with 0, those that have not been merged yet. */
OP_MUST_CHECK struct op_error *optop_feed_create(size_t depth, struct optop_feed **ret);
void optop_feed_destroy(struct optop_feed *feed);

/* A recorder's show_pack. */
void optop_feed_add(void *context, const struct op_pack *pack);
/* The packs as one, which is the caller's. */
struct op_pack *optop_feed_merge(struct optop_feed *feed);
void optop_feed_clear(struct optop_feed *feed);

/* It prints on standard error, unless notices are held. */
struct op_notifier optop_feed_notifier(struct optop_feed *feed);
/* Holds notices back while the screen is in use; to stop prints them. */
void optop_feed_hold_notices(struct optop_feed *feed, bool hold);

enum optop_stage {
	OPTOP_SAMPLING,
	OPTOP_ENDED, /* the last pack has come */
	OPTOP_CLOSING, /* and the program is to end */
};

void optop_feed_set_stage(struct optop_feed *feed, enum optop_stage stage);

struct optop_news {
	enum optop_stage stage;
	bool has_packs; /* since the last merge */
	const char *notice; /* the latest that is held, printable; or NULL */
};

/* Readable when there is news. */
int optop_feed_fd(const struct optop_feed *feed);
struct optop_news optop_feed_read(struct optop_feed *feed);

#endif
