#include "libprobe/find/variants.h"

#include <dwarf.h>

#include "libprobe/find/code.h"

enum { DELETING = 0, UNIFIED = 4, NO_VARIANT = -1 };

/* Without a clone's suffix, a version or "@plt". */
static size_t stem_length(const char *raw_name)
{
	return strcspn(raw_name, ".@");
}

/* The digit in a destructor's mangled name, which ends as in "D0Ev". */
static int destructor_variant(const char *raw_name)
{
	size_t length = raw_name ? stem_length(raw_name) : 0;

	if (length < 4 || raw_name[length - 4] != 'D' ||
	    strncmp(raw_name + length - 2, "Ev", 2) != 0)
		return NO_VARIANT;
	return raw_name[length - 3] - '0';
}

/* Whether the name is as "A::A" or "A::~A" is, with or without the arguments of a template. */
static bool may_have_variants(const char *name)
{
	for (const char *at = strstr(name, "::"); at; at = strstr(at + 2, "::")) {
		const char *member = at + 2 + (at[2] == '~');
		size_t length = strcspn(member, "<");

		if (length && memmem(name, (size_t)(at - name), member, length))
			return true;
	}
	return false;
}

/* Two overloads of a constructor differ by more, and one that delegates makes a call of its own. */
static bool is_later_variant(const char *raw_name, const char *other)
{
	size_t length = stem_length(raw_name), at = 0;

	while (at < length && raw_name[at] == other[at])
		at++;
	return at && at < length && stem_length(other) == length &&
	       strchr("CD", raw_name[at - 1]) && raw_name[at] >= '0' && raw_name[at] < other[at] &&
	       other[at] <= '0' + UNIFIED &&
	       !strncmp(raw_name + at + 1, other + at + 1, length - at - 1);
}

static bool is_destructor(Dwarf_Die *die)
{
	const char *name = dwarf_diename(die);

	return name && *name == '~';
}

static bool is_virtual(Dwarf_Die *die)
{
	return dwarf_hasattr_integrate(die, DW_AT_virtuality);
}

/* GCC's debug data gives all inlined variants one name, or none. */
static int variant_of(Dwarf_Die *destructor)
{
	Dwarf_Attribute attribute;
	int variant = destructor_variant(
		dwarf_formstring(dwarf_attr_integrate(destructor, DW_AT_linkage_name, &attribute)));

	return variant == UNIFIED ? NO_VARIANT : variant;
}

/*
 * Where the names do not tell, the nesting does. A virtual destructor that deletes another of its
 * class nests as D0, D2, D0, D2 and so on, so every second one is a call.
 */
bool pr_variant_is_inlined(Dwarf_Die *copy, Dwarf_Die *parent, bool parent_is_call)
{
	if (!is_destructor(copy))
		return false;
	if (variant_of(copy) != NO_VARIANT && variant_of(parent) != NO_VARIANT)
		return variant_of(copy) > variant_of(parent);
	return is_virtual(copy) && parent_is_call;
}

bool pr_variant_delegates(struct pr_image *image, const struct pr_function *function)
{
	OP_AUTO_FREE struct pr_function_refs callees = { 0 };

	if (may_have_variants(function->name))
		pr_code_first_callees(image, function->address, NULL, &callees);
	op_for_each (callee, &callees)
		if (is_later_variant(function->raw_name, (*callee)->raw_name))
			return true;
	return false;
}

bool pr_variant_copy_delegates(struct pr_image *image, Dwarf_Die *copy, const char *name,
			       uint64_t entry)
{
	OP_AUTO_FREE struct pr_function_refs callees = { 0 };

	if (!is_destructor(copy))
		return false;

	int variant = variant_of(copy);

	if (variant == NO_VARIANT && !is_virtual(copy))
		return false;
	pr_code_first_callees(image, entry, copy, &callees);
	op_for_each (callee, &callees)
		if (!strcmp((*callee)->name, name) &&
		    destructor_variant((*callee)->raw_name) > OP_MAX(variant, (int)DELETING))
			return true;
	return false;
}
