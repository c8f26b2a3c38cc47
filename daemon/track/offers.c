#include "daemon/track/offers.h"

#include <sys/stat.h>

#include "libop/base/file.h"

enum { MAX_ROOT_TRIES = 64 };

bool opd_offer_is_due(const struct opd_offers *offers, uint32_t flush, struct opd_image *image)
{
	if (image->stored_flush && image->stored_flush + 1 < flush)
		image->offer_round = 0;
	return image->offer_round != offers->round || image->root_tries;
}

static bool hand_to_sink(const struct opd_offers *offers, uint32_t flush,
			 const struct opd_offer *offer)
{
	if (!offers->sink.take(offers->sink.context, offer))
		return false;
	offer->image->offer_round = offers->round;
	/* Its frames may yet be cut from the stack, or the sample be filtered out. */
	offer->image->stored_flush = flush;
	return true;
}

/* Whether the image's path leads to that very file from our own root folder. */
static bool lies_under_our_root(const struct opd_host *host, const struct opd_image *image, int fd)
{
	struct opd_file_request request = { image->known.name, -1, .device = image->file.device };
	OP_AUTO_CLOSE int our_fd = host->open_file(host->context, &request);
	struct stat mapped, ours;

	if (our_fd < 0 || fstat(our_fd, &ours) || fstat(fd, &mapped))
		return false;
	/* `fd` may be a copy. */
	return op_is_same_file(&ours, &mapped) ||
	       (ours.st_dev == image->file.device && ours.st_ino == image->file.inode);
}

/*
 * The sink looks for a debug file in the root folder of the process, which may have ended by now.
 * Ours stands in only for a file of our own, since the paths in a container's are not to be
 * followed outside it. For such a file, later processes are tried.
 */
static void offer_with_root(const struct opd_offers *offers, uint32_t flush, int32_t tid,
			    struct opd_offer *offer)
{
	const struct opd_host *host = offers->host;
	struct opd_image *image = offer->image;
	OP_AUTO_CLOSE int root_fd = host->open_root ? host->open_root(host->context, tid) : -1;
	bool lacks_root = root_fd < 0 && host->open_root && host->is_live;

	if (lacks_root && image->offer_round == offers->round) {
		image->root_tries--;
		return;
	}
	if (lacks_root && lies_under_our_root(host, image, offer->fd))
		root_fd = host->open_root(host->context, 0);
	offer->root_fd = root_fd;
	if (!hand_to_sink(offers, flush, offer))
		return;
	image->root_tries = lacks_root && root_fd < 0 ? MAX_ROOT_TRIES : 0;
	op_steal_fd(&offer->fd);
	op_steal_fd(&root_fd);
}

void opd_offer_file(const struct opd_offers *offers, uint32_t flush, int32_t tid,
		    struct opd_offer *offer)
{
	if (offers->sink.take) {
		offer_with_root(offers, flush, tid, offer);
		return;
	}
	opd_image_identify(offer->image, offer->fd, offer->stamp);
	offer->image->offer_round = offers->round;
}

void opd_offer_kernel_image(const struct opd_offers *offers, uint32_t flush,
			    struct opd_image *image)
{
	if (offers->sink.take && opd_offer_is_due(offers, flush, image))
		hand_to_sink(offers, flush, &(struct opd_offer){ image, -1, -1 });
}
