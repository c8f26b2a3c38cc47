#include "libpp/symbol/kin.h"

#include "libop/elf/identity.h"

/* The first image that was seen with an id of any of the three sorts. */
struct bearer {
	struct op_id id;

	uint32_t image;
};

/* While families are being joined, `first` leads only towards the first image. */
static uint32_t first_of(struct pp_kin *kin, uint32_t image)
{
	while (kin[image].first != image)
		image = kin[image].first = kin[kin[image].first].first;
	return image;
}

static void join(struct pp_kin *kin, uint32_t image, uint32_t other)
{
	uint32_t a = first_of(kin, image), b = first_of(kin, other);

	kin[OP_MAX(a, b)].first = OP_MIN(a, b);
}

struct pp_kin *pp_kin_find(const struct op_pack *pack)
{
	struct pp_kin *kin = op_calloc(pack->images.count, sizeof(*kin));
	OP_TABLE(struct bearer) bearers = { 0 };

	for (uint32_t i = 0; i < pack->images.count; i++) {
		const struct op_image *image = &pack->images.items[i];
		const struct op_id ids[] = { image->id, image->build_id, op_image_code_id(image) };

		kin[i] = (struct pp_kin){ i, OP_NONE };
		for (const struct op_id *id = ids; id < ids + OP_ARRAY_SIZE(ids); id++) {
			struct bearer bearer = { { id->size }, i };

			memcpy(bearer.id.bytes, id->bytes, id->size);
			if (id->size)
				join(kin, i, op_table_row(&bearers, image, bearer)->image);
		}
	}
	for (uint32_t i = pack->images.count; i--;) {
		uint32_t first = kin[i].first = first_of(kin, i);

		if (first != i) {
			kin[i].next = kin[first].next;
			kin[first].next = i;
		}
	}
	op_table_deinit(&bearers);
	return kin;
}
