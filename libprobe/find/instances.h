/*
 * An image's functions as DWARF has them: each body of code, and each copy that was inlined into
 * one. A unit is indexed when it is first needed. Addresses are the image's, not the DWARF's.
 */
#ifndef PR_INSTANCES_H
#define PR_INSTANCES_H

#include "libprobe/find/image.h"

struct pr_unit;

struct pr_instance {
	Dwarf_Die die;
	struct pr_unit *unit;
	const char *name; /* as pr_image_name() gives them */
	uint64_t entry;
	uint32_t body; /* the index of the one that it was inlined into in the end, or its own */
	bool inlined;
	/* A part or a variant of a function, put back into the rest of it: not a call. */
	bool is_rejoined;
	/* See pr_instance_declare(). */
	const char *file;
	uint32_t line;
};

struct pr_instance_refs OP_VEC_BODY(struct pr_instance *);

struct pr_range {
	uint64_t start, end;
	uint32_t body;
};

/* A row of the line table at which a statement begins. */
struct pr_statement {
	uint64_t address;
	const char *file;
	uint32_t line, column;
	uint32_t order; /* in the table */
	bool ends_prologue;
};

struct pr_unit {
	Dwarf_Die die;
	Dwarf_Die skeleton; /* the same, unless the DWARF is split */
	bool indexed;
	OP_VEC(struct pr_instance) instances; /* each before those inlined into it */
	OP_VEC(struct pr_range) ranges; /* of the bodies, in order */
	/* Read when lines are first needed, and in order of address. */
	OP_VEC(struct pr_statement) statements;
	bool statements_read, has_other_rows;
};

struct pr_die_name {
	const void *die;
	const char *name;
};

struct pr_units {
	OP_VEC(struct pr_unit) all;
	OP_TABLE(struct pr_die_name) names;
};

/* Empty without DWARF. */
struct pr_units *pr_image_units(struct pr_image *image);
void pr_unit_index(struct pr_image *image, struct pr_unit *unit);

/* Appends those whose names match. */
void pr_instances_find(struct pr_image *image, const char *pattern, struct pr_instance_refs *ret);
/* The body that holds an address, or NULL. */
struct pr_instance *pr_unit_body_at(const struct pr_unit *unit, uint64_t address);
struct pr_instance *pr_image_body_at(struct pr_image *image, uint64_t address);

static inline struct pr_instance *pr_instance_body(const struct pr_instance *instance)
{
	return &instance->unit->instances.items[instance->body];
}

/* Sets `file`, "" if it is not known, and `line` to where the function is declared. */
void pr_instance_declare(struct pr_instance *instance);
/* A DIE's name with those of the namespaces and classes around it. The caller frees it. */
char *pr_die_qualified_name(Dwarf_Die *die);
/* An unsigned attribute of the DIE or of what it refers to, or `fallback`. */
uint64_t pr_die_number(Dwarf_Die *die, unsigned name, uint64_t fallback);
/* The same for a reference. `ret` may be `die`. */
bool pr_die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *ret);

#define pr_for_each_child(child, parent)                                       \
	for (Dwarf_Die child##_die,                                            \
	     *child = dwarf_child(parent, &child##_die) ? NULL : &child##_die; \
	     child; child = dwarf_siblingof(child, child) ? NULL : child)

#endif
