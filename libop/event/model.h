/*
 * Each CPU model's own events and unit masks, from libpfm4. The library is large, so it is loaded
 * only here, and only for as long as an op_model lives. It keeps global state: have one at a time.
 */
#ifndef OP_EVENT_MODEL_H
#define OP_EVENT_MODEL_H

#include <stdbool.h>

#include "libop/base/error.h"
#include "libop/base/intern.h"
#include "libop/event/code.h"

/* Every string in these lives in the interner that the model was created with. */
struct op_unit_mask {
	const char *name;
	const char *description;
	uint64_t value;
	bool is_default;
};

struct op_unit_mask_vec OP_VEC_BODY(struct op_unit_mask);

struct op_model_event {
	const char *name;
	const char *description;
	uint64_t number;
	bool precise;
	int id;
};

struct op_model_event_vec OP_VEC_BODY(struct op_model_event);

struct op_model_encoding {
	struct op_model_event event;
	struct op_event_code code;
	uint64_t unit_mask;
	const char *unit_mask_description;
	bool precise; /* the mask's name asked for PEBS */
};

struct op_model_encoding_vec OP_VEC_BODY(struct op_model_encoding);

struct op_cpu_type {
	const char *name;
	const char *description;
};

struct op_cpu_type_vec OP_VEC_BODY(struct op_cpu_type);

struct op_model;

/* `cpu_type` is libpfm4's name or OProfile's, or NULL for this machine, known to it or not. */
OP_MUST_CHECK struct op_error *op_model_create(const char *cpu_type, struct op_interner *strings,
					       struct op_model **ret);
void op_model_destroy(struct op_model *model);
OP_DEFINE_AUTO(op_model)

/* NULL if the library does not know this machine's CPU. */
const char *op_model_description(const struct op_model *model);

/* These append. */
void op_model_list_types(const struct op_model *model, struct op_cpu_type_vec *ret);
void op_model_list_events(const struct op_model *model, struct op_model_event_vec *ret);
void op_model_list_masks(const struct op_model *model, const struct op_model_event *event,
			 struct op_unit_mask_vec *ret);

/*
 * Appends an encoding for each kind of core that has the event, and nothing if none has it.
 * `name` is [MODEL::]EVENT[.MASK], or OProfile's name. `unit_mask` is a number, or masks and
 * libpfm4's modifiers joined by +, or "" or 0 for the default. On x86 a number is programmed as it
 * is, whether or not the library lists it.
 */
OP_MUST_CHECK struct op_error *op_model_encode(const struct op_model *model, const char *name,
					       const char *unit_mask,
					       struct op_model_encoding_vec *ret);

#endif
