/*
 * The syntax of events, with no knowledge of names:
 *
 *	NAME[:COUNT[:UNITMASK[:KERNEL[:USER]]]][:MODIFIERS]
 *
 * An empty field keeps its default. COUNT is absent when counting, and may be left out before a
 * unit mask that is a name. NAME may be PMU/TERMS/ or MODEL::NAME. MODIFIERS are perf's u, k, p, P.
 */
#ifndef OP_EVENT_SPEC_H
#define OP_EVENT_SPEC_H

#include <stdbool.h>

#include "libop/base/error.h"
#include "libop/base/intern.h"

#define OP_MAX_SPEC_LENGTH 512
#define OP_MAX_PRECISION 3

struct op_event_spec {
	const char *name;
	const char *unit_mask; /* a number, names joined by +, or "" */
	uint64_t count; /* 0 if none was given */
	bool kernel, user;
	unsigned precision; /* perf's precise_ip */
	bool best_precision; /* as much as the CPU has, be it none */
};

/* Appends the parts of a list. Commas between the slashes of a sysfs event do not part it. */
void op_event_spec_split(const char *list, struct op_string_vec *ret);

/* The strings of the result live in `strings`. */
OP_MUST_CHECK struct op_error *op_event_spec_parse(const char *text, bool counting,
						   struct op_interner *strings,
						   struct op_event_spec *ret);

/* Text that parses to the same. The caller frees it. */
char *op_event_spec_format(const struct op_event_spec *spec, bool counting);

#endif
