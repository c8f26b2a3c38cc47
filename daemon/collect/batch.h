/* A pack on its way out of the pipeline, some of whose files may be waiting to be identified. */
#ifndef OPD_COLLECT_BATCH_H
#define OPD_COLLECT_BATCH_H

#include "daemon/track/image.h"
#include "libop/store/pack.h"

struct opd_batch {
	struct op_pack *pack;
	/* By image id: a reference, or NULL for an anonymous region. */
	OP_VEC(struct opd_image *) images;
};

void opd_batch_destroy(struct opd_batch *batch);
/* Ends the batch. For the thread that identifies images, once it has seen to those before it. */
struct op_pack *opd_batch_finish(struct opd_batch *batch);

#endif
