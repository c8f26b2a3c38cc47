/*
 * Offering sampled images to the sink, which identifies them and keeps their symbols. What it keeps
 * may be cut down or removed once no pack refers to it, so an image is offered again after a pack
 * that lacked it.
 */
#ifndef OPD_TRACK_OFFERS_H
#define OPD_TRACK_OFFERS_H

#include "daemon/track/image.h"

struct opd_offers {
	const struct opd_host *host;
	struct opd_image_sink sink;
	uint32_t round; /* from 1; when it rises, every image is due */
};

/* In each of these, `flush` is the number of the one that is to come. */
bool opd_offer_is_due(const struct opd_offers *offers, uint32_t flush, struct opd_image *image);
/* For a file that the task has mapped. If it takes the file, it leaves -1 in the offer. */
void opd_offer_file(const struct opd_offers *offers, uint32_t flush, int32_t tid,
		    struct opd_offer *offer);
/* An image of the kernel's has no file. This does nothing unless it is due. */
void opd_offer_kernel_image(const struct opd_offers *offers, uint32_t flush,
			    struct opd_image *image);

#endif
