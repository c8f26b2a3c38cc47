/* Labels say where a profile came from. Each is KEY=VALUE, with a key of its own. */
#ifndef PP_FLEET_LABELS_H
#define PP_FLEET_LABELS_H

#include <stdbool.h>

#include "libop/base/error.h"
#include "libop/base/vec.h"

#define PP_HOST_LABEL "host"

/* Checks `text` and adds it, keeping the labels in order. */
OP_MUST_CHECK struct op_error *pp_labels_add(struct op_string_vec *labels, const char *text);
/* NULL if there is none. */
const char *pp_labels_value(const struct op_string_vec *labels, const char *key);
/* Whether, for each key among `wanted`, one of its KEY=GLOB patterns matches. */
bool pp_labels_match(const struct op_string_vec *labels, const struct op_string_vec *wanted);

#endif
