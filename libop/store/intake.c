#include "libop/store/intake.h"

void op_intake_drain(struct op_intake *intake, struct op_pack *pack)
{
	op_table_prefetch(&pack->locations.untyped, intake->locations, intake->size,
			  sizeof(struct op_location), sizeof(struct op_location));
	for (size_t i = 0; i < intake->size; i++)
		intake->counts[i].location = op_set_id(&pack->locations, intake->locations[i]);
	op_table_prefetch(&pack->counts.untyped, intake->counts, intake->size,
			  sizeof(struct op_count), offsetof(struct op_count, samples));
	for (size_t i = 0; i < intake->size; i++)
		op_pack_count(pack, &intake->counts[i]);
	intake->size = 0;
}
