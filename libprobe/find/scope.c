#include "libprobe/find/scope.h"

#include <dwarf.h>

#include "libop/base/text.h"

enum { MAX_DEPTH = 64 };

struct gathering {
	uint64_t pc;
	struct pr_die_vec *found;
	bool is_abstract;
};

static void add_local(const struct gathering *gathering, Dwarf_Die *variable)
{
	const char *name = dwarf_diename(variable);

	if (!name || dwarf_hasattr(variable, DW_AT_declaration))
		return;
	op_for_each (known, gathering->found)
		if (!strcmp(dwarf_diename(known), name)) {
			*known = *variable;
			return;
		}
	op_vec_push(gathering->found, *variable);
}

static void gather(const struct gathering *gathering, Dwarf_Die *scope, unsigned depth)
{
	pr_for_each_child(child, scope) if (dwarf_tag(child) == DW_TAG_formal_parameter ||
					    dwarf_tag(child) == DW_TAG_variable)
		add_local(gathering, child);
	if (gathering->is_abstract || depth > MAX_DEPTH)
		return;
	pr_for_each_child(child, scope) if (dwarf_tag(child) == DW_TAG_lexical_block &&
					    (dwarf_haspc(child, gathering->pc) > 0 ||
					     !(dwarf_hasattr(child, DW_AT_low_pc) ||
					       dwarf_hasattr(child, DW_AT_ranges))))
		gather(gathering, child, depth + 1);
}

void pr_scope_locals(const struct pr_context *context, struct pr_die_vec *ret)
{
	struct gathering gathering = { context->address - context->image->slide, ret, true };
	Dwarf_Die origin;

	if (!context->instance)
		return;
	if (pr_die_follow(&context->instance->die, DW_AT_abstract_origin, &origin))
		gather(&gathering, &origin, 0);
	gathering.is_abstract = false;
	gather(&gathering, &context->instance->die, 0);
}

struct wanted {
	int tag;
	const char *name; /* with as many of its namespaces as were given */
	const char *last; /* without them */
};

static bool is_wanted(const struct wanted *wanted, Dwarf_Die *die)
{
	if (strcmp(dwarf_diename(die) ?: "", wanted->last) != 0)
		return false;
	if (wanted->tag == DW_TAG_variable ?
		    !dwarf_hasattr(die, DW_AT_location) && !dwarf_hasattr(die, DW_AT_const_value) :
		    dwarf_hasattr(die, DW_AT_declaration))
		return false;

	OP_AUTO_FREE char *whole = pr_die_qualified_name(die);
	size_t spare = strlen(whole) - strlen(wanted->name);

	return op_ends_with(whole, wanted->name) && (!spare || whole[spare - 1] == ':');
}

static bool search(const struct wanted *wanted, Dwarf_Die *scope, unsigned depth, Dwarf_Die *ret)
{
	pr_for_each_child(child, scope)
	{
		int tag = dwarf_tag(child);

		if (tag == wanted->tag && is_wanted(wanted, child)) {
			*ret = *child;
			return true;
		}
		if (tag == DW_TAG_namespace && depth < MAX_DEPTH &&
		    search(wanted, child, depth + 1, ret))
			return true;
	}
	return false;
}

static bool search_units(const struct pr_context *context, const struct wanted *wanted,
			 Dwarf_Die *ret)
{
	struct pr_units *units = pr_image_units(context->image);

	if (context->instance && search(wanted, &context->instance->unit->die, 0, ret))
		return true;
	op_for_each (unit, &units->all)
		if (search(wanted, &unit->die, 0, ret))
			return true;
	return false;
}

bool pr_scope_global(const struct pr_context *context, const char *name, Dwarf_Die *ret)
{
	const char *colon = strrchr(name, ':');

	return search_units(
		context, &(struct wanted){ DW_TAG_variable, name, colon ? colon + 1 : name }, ret);
}

void pr_scope_complete(const struct pr_context *context, Dwarf_Die *type)
{
	if (pr_die_follow(type, DW_AT_signature, type) || !dwarf_hasattr(type, DW_AT_declaration) ||
	    !dwarf_diename(type))
		return;

	OP_AUTO_FREE char *name = pr_die_qualified_name(type);

	search_units(context, &(struct wanted){ dwarf_tag(type), name, dwarf_diename(type) }, type);
}

static void describe(struct op_buf *buf, Dwarf_Die *die, unsigned depth)
{
	static const struct {
		int tag;
		const char *before, *after; /* with the latter, another type stands between */
	} forms[] = {
		{ DW_TAG_pointer_type, "", " *" },
		{ DW_TAG_reference_type, "", " &" },
		{ DW_TAG_rvalue_reference_type, "", " &&" },
		{ DW_TAG_array_type, "", "[]" },
		{ DW_TAG_const_type, "const ", "" },
		{ DW_TAG_volatile_type, "volatile ", "" },
		{ DW_TAG_restrict_type, "", "" },
		{ DW_TAG_atomic_type, "_Atomic ", "" },
		{ DW_TAG_subroutine_type, "", " ()" },
		{ DW_TAG_structure_type, "struct ", NULL },
		{ DW_TAG_union_type, "union ", NULL },
		{ DW_TAG_enumeration_type, "enum ", NULL },
	};
	Dwarf_Die type, inner;

	if (depth > MAX_DEPTH || !pr_die_follow(die, DW_AT_type, &type)) {
		op_buf_puts(buf, "void");
		return;
	}
	for (size_t i = 0; i < OP_ARRAY_SIZE(forms); i++) {
		if (forms[i].tag != dwarf_tag(&type))
			continue;

		bool qualifies_pointer = *forms[i].before && forms[i].after &&
					 pr_die_follow(&type, DW_AT_type, &inner) &&
					 dwarf_tag(&inner) == DW_TAG_pointer_type;

		op_buf_puts(buf, qualifies_pointer ? "" : forms[i].before);
		if (!forms[i].after)
			break;
		describe(buf, &type, depth + 1);
		op_buf_puts(buf, forms[i].after + (op_ends_with(op_buf_text(buf), "*") &&
						   *forms[i].after == ' '));
		return;
	}
	op_buf_puts(buf, dwarf_diename(&type) ?: "{...}");
}

void pr_buf_type_of(struct op_buf *buf, Dwarf_Die *die)
{
	describe(buf, die, 0);
}
