#include "opcontrol/optop/feed.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "libop/base/text.h"
#include "libop/cli/cli.h"
#include "libop/store/reader.h"

#define MAX_HELD_NOTICES 64

struct optop_feed {
	pthread_mutex_t lock;
	int wake_fd;
	size_t depth;
	OP_VEC(struct op_pack *) packs;
	struct optop_news news;
	bool holds_notices;
	struct op_interner notices;
};

struct op_error *optop_feed_create(size_t depth, struct optop_feed **ret)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0)
		return op_error_errno("cannot make an eventfd");
	*ret = op_new(struct optop_feed);
	**ret = (struct optop_feed){ PTHREAD_MUTEX_INITIALIZER, fd, depth };
	return NULL;
}

static void drop_oldest(struct optop_feed *feed, size_t kept)
{
	while (feed->packs.count > kept) {
		op_pack_destroy(feed->packs.items[0]);
		op_vec_splice(&feed->packs, 0, 1, 0);
	}
}

void optop_feed_destroy(struct optop_feed *feed)
{
	if (!feed)
		return;
	drop_oldest(feed, 0);
	op_vec_deinit(&feed->packs);
	op_interner_deinit(&feed->notices);
	close(feed->wake_fd);
	free(feed);
}

static void unlock_and_wake(struct optop_feed *feed)
{
	pthread_mutex_unlock(&feed->lock);
	eventfd_write(feed->wake_fd, 1);
}

static void merge(struct op_pack *into, const struct op_pack *from)
{
	op_pack_merge(into, from, &(struct op_selection){ .window_ns = OP_ONE_WINDOW });
}

void optop_feed_add(void *context, const struct op_pack *pack)
{
	struct optop_feed *feed = context;
	struct op_pack *copy = op_pack_create();

	merge(copy, pack);
	pthread_mutex_lock(&feed->lock);
	op_vec_push(&feed->packs, copy);
	drop_oldest(feed, feed->depth ? feed->depth : OPTOP_MAX_PACKS);
	feed->news.has_packs = true;
	unlock_and_wake(feed);
}

struct op_pack *optop_feed_merge(struct optop_feed *feed)
{
	struct op_pack *all = op_pack_create();

	pthread_mutex_lock(&feed->lock);
	op_for_each (pack, &feed->packs)
		merge(all, *pack);
	drop_oldest(feed, feed->depth);
	feed->news.has_packs = false;
	pthread_mutex_unlock(&feed->lock);
	return all;
}

void optop_feed_clear(struct optop_feed *feed)
{
	pthread_mutex_lock(&feed->lock);
	drop_oldest(feed, 0);
	pthread_mutex_unlock(&feed->lock);
}

static void notify(void *context, enum op_level level, const char *message)
{
	struct optop_feed *feed = context;
	OP_AUTO_FREE char *text = op_printable(message);

	pthread_mutex_lock(&feed->lock);
	if (!feed->holds_notices)
		op_notify(op_cli_notifier(OP_INFO), level, "%s", text);
	else if (level == OP_WARNING && feed->notices.entries.count < MAX_HELD_NOTICES)
		feed->news.notice = op_intern(&feed->notices, text);
	pthread_mutex_unlock(&feed->lock);
}

struct op_notifier optop_feed_notifier(struct optop_feed *feed)
{
	return (struct op_notifier){ notify, feed };
}

void optop_feed_hold_notices(struct optop_feed *feed, bool hold)
{
	pthread_mutex_lock(&feed->lock);
	if (feed->holds_notices && !hold)
		op_for_each (notice, &feed->notices.entries)
			op_notify(op_cli_notifier(OP_INFO), OP_WARNING, "%s", notice->bytes);
	feed->holds_notices = hold;
	pthread_mutex_unlock(&feed->lock);
}

void optop_feed_set_stage(struct optop_feed *feed, enum optop_stage stage)
{
	pthread_mutex_lock(&feed->lock);
	feed->news.stage = stage;
	unlock_and_wake(feed);
}

int optop_feed_fd(const struct optop_feed *feed)
{
	return feed->wake_fd;
}

struct optop_news optop_feed_read(struct optop_feed *feed)
{
	eventfd_t wakes;

	eventfd_read(feed->wake_fd, &wakes);
	pthread_mutex_lock(&feed->lock);

	struct optop_news news = feed->news;

	pthread_mutex_unlock(&feed->lock);
	return news;
}
