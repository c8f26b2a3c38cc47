#include "daemon/collect/batch.h"

void opd_batch_destroy(struct opd_batch *batch)
{
	if (!batch)
		return;
	op_for_each (image, &batch->images)
		opd_image_unref(*image);
	op_vec_deinit(&batch->images);
	op_pack_destroy(batch->pack);
	free(batch);
}

struct op_pack *opd_batch_finish(struct opd_batch *batch)
{
	struct op_pack *pack = op_steal(batch->pack);

	for (uint32_t id = 0; id < batch->images.count; id++)
		if (batch->images.items[id])
			op_pack_replace_image(pack, id, opd_image_best(batch->images.items[id]));
	opd_batch_destroy(batch);
	return pack;
}
