/* In place of model.c, in a build without libpfm4. No op_model ever exists. */
#include <errno.h>

#include "libop/event/model.h"

struct op_error *op_model_create(const char *cpu_type OP_UNUSED,
				 struct op_interner *strings OP_UNUSED,
				 struct op_model **ret OP_UNUSED)
{
	return op_error_new(ENOTSUP, "each CPU model's own events need a build with libpfm4");
}

void op_model_destroy(struct op_model *model OP_UNUSED)
{
}

const char *op_model_description(const struct op_model *model OP_UNUSED)
{
	return NULL;
}

void op_model_list_types(const struct op_model *model OP_UNUSED,
			 struct op_cpu_type_vec *ret OP_UNUSED)
{
}

void op_model_list_events(const struct op_model *model OP_UNUSED,
			  struct op_model_event_vec *ret OP_UNUSED)
{
}

void op_model_list_masks(const struct op_model *model OP_UNUSED,
			 const struct op_model_event *event OP_UNUSED,
			 struct op_unit_mask_vec *ret OP_UNUSED)
{
}

struct op_error *op_model_encode(const struct op_model *model OP_UNUSED, const char *name OP_UNUSED,
				 const char *unit_mask OP_UNUSED,
				 struct op_model_encoding_vec *ret OP_UNUSED)
{
	return NULL;
}
