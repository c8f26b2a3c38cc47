#include "libprobe/find/instances.h"

#include <dwarf.h>

#include "libop/base/bisect.h"
#include "libop/base/text.h"
#include "libpp/symbol/line_table.h"
#include "libprobe/find/spec.h"
#include "libprobe/find/variants.h"

/* Of nesting and of references, either of which a damaged file can make endless. */
enum { MAX_DEPTH = 256, MAX_HOPS = 8 };

uint64_t pr_die_number(Dwarf_Die *die, unsigned name, uint64_t fallback)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) ? fallback :
										      value;
}

bool pr_die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *ret)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), ret);
}

/* The declaration, which is what stands inside its class or namespace. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	Dwarf_Attribute attribute;

	for (int hops = 0; hops < MAX_HOPS; hops++)
		if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute) ?:
					       dwarf_attr(&die, DW_AT_specification, &attribute),
				       &die))
			break;
	return die;
}

/* Moves to the child that is the target or holds it. */
static bool descend(Dwarf_Die *scope, const Dwarf_Die *target)
{
	Dwarf_Die found = { 0 };

	pr_for_each_child(child, scope)
	{
		if ((char *)child->addr > (char *)target->addr)
			break;
		found = *child;
	}
	*scope = found;
	return found.addr;
}

char *pr_die_qualified_name(Dwarf_Die *die)
{
	Dwarf_Die target = declaration_of(*die), scope;
	OP_AUTO_BUF name = { 0 };

	if (!dwarf_diecu(&target, &scope, NULL, NULL))
		return op_strdup("");
	while (descend(&scope, &target) && scope.addr != target.addr) {
		int tag = dwarf_tag(&scope);

		if (tag != DW_TAG_lexical_block)
			op_buf_printf(&name, "%s::",
				      dwarf_diename(&scope)	      ?:
					      tag == DW_TAG_namespace ? "(anonymous namespace)" :
									"{unnamed type}");
	}
	op_buf_puts(&name, dwarf_diename(die) ?: "");
	return op_buf_take_text(&name);
}

static bool is_c(Dwarf_Die *unit)
{
	int language = dwarf_srclang(unit);

	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11 || language == DW_LANG_Go;
}

static const char *name_of(struct pr_image *image, struct pr_unit *unit, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;

	if (is_c(&unit->die))
		return dwarf_diename(die) ?: "";

	struct pr_die_name *known =
		op_table_row(&image->units->names, name, { .die = declaration_of(*die).addr });

	if (known->name)
		return known->name;

	const char *linked = dwarf_formstring(
		dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute) ?:
			dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
	bool is_mangled = linked && (op_starts_with(linked, "_Z") || op_starts_with(linked, "_R"));
	OP_AUTO_FREE char *qualified = is_mangled ? NULL : pr_die_qualified_name(die);

	known->name =
		qualified ? op_intern(&image->strings, qualified) : pr_image_name(image, linked);
	return known->name;
}

static bool entry_of(Dwarf_Die *die, Dwarf_Addr *ret)
{
	Dwarf_Addr base, end;

	return (!dwarf_entrypc(die, ret) || dwarf_ranges(die, 0, &base, ret, &end) > 0) &&
	       !pp_address_is_discarded(*ret);
}

/* GCC gives such a copy the function's own first line as the place of its call, or none. */
static bool is_rejoined(struct pr_instance *instance, const struct pr_instance *parent)
{
	uint64_t line = pr_die_number(&instance->die, DW_AT_decl_line, 0);

	return !strcmp(instance->name, parent->name) &&
	       pr_die_number(&instance->die, DW_AT_call_line, line) == line &&
	       !dwarf_hasattr(&instance->die, DW_AT_entry_pc);
}

/* Returns its index, or OP_NONE if it has no code. */
static uint32_t add_instance(struct pr_image *image, struct pr_unit *unit, Dwarf_Die *die,
			     uint32_t parent)
{
	uint32_t index = (uint32_t)unit->instances.count;
	struct pr_instance instance = { *die, unit, .body = index, .inlined = parent != OP_NONE };
	Dwarf_Addr base, start, end;

	if (!entry_of(die, &start))
		return OP_NONE;
	instance.entry = start + image->slide;
	instance.name = name_of(image, unit, die);
	if (instance.inlined) {
		struct pr_instance *outer = &unit->instances.items[parent];

		instance.body = outer->body;
		instance.is_rejoined =
			is_rejoined(&instance, outer) ||
			(!strcmp(instance.name, outer->name) &&
			 pr_variant_is_inlined(die, &outer->die, !outer->is_rejoined));
	}
	for (ptrdiff_t at = 0;
	     !instance.inlined && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		op_vec_push(&unit->ranges, { start + image->slide, end + image->slide, index });
	op_vec_push(&unit->instances, instance);
	return index;
}

static void walk(struct pr_image *image, struct pr_unit *unit, Dwarf_Die *scope, uint32_t parent,
		 unsigned depth)
{
	bool has_methods = !is_c(&unit->die);

	if (depth > MAX_DEPTH)
		return;
	pr_for_each_child(child, scope)
	{
		int tag = dwarf_tag(child);

		if (tag == DW_TAG_subprogram) {
			walk(image, unit, child, add_instance(image, unit, child, OP_NONE),
			     depth + 1);
		} else if (tag == DW_TAG_inlined_subroutine && parent != OP_NONE) {
			uint32_t index = add_instance(image, unit, child, parent);

			walk(image, unit, child, index == OP_NONE ? parent : index, depth + 1);
		} else if (tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
			   tag == DW_TAG_module ||
			   (has_methods &&
			    (tag == DW_TAG_structure_type || tag == DW_TAG_class_type))) {
			walk(image, unit, child, parent, depth + 1);
		}
	}
}

static int compare_ranges(const void *a, const void *b)
{
	return OP_COMPARE(((const struct pr_range *)a)->start, ((const struct pr_range *)b)->start);
}

void pr_unit_index(struct pr_image *image, struct pr_unit *unit)
{
	if (unit->indexed)
		return;
	unit->indexed = true;
	walk(image, unit, &unit->die, OP_NONE, 0);
	op_vec_sort(&unit->ranges, compare_ranges);
}

static void destroy_units(struct pr_units *units)
{
	op_for_each (unit, &units->all) {
		op_vec_deinit(&unit->instances);
		op_vec_deinit(&unit->ranges);
		op_vec_deinit(&unit->statements);
	}
	op_vec_deinit(&units->all);
	op_table_deinit(&units->names);
	free(units);
}

struct pr_units *pr_image_units(struct pr_image *image)
{
	Dwarf_Die die, split;
	uint8_t type;

	if (image->units)
		return image->units;
	image->units = op_new(struct pr_units);
	image->destroy_units = destroy_units;

	Dwarf *dwarf = pr_image_dwarf(image);

	for (Dwarf_CU *at = NULL;
	     dwarf && !dwarf_get_units(dwarf, at, &at, NULL, &type, &die, NULL);)
		if (type == DW_UT_compile ||
		    (type == DW_UT_skeleton && pp_binary_split_unit(image->binary, &die, &split)))
			op_vec_push(
				&image->units->all,
				{ .die = type == DW_UT_compile ? die : split, .skeleton = die });
	return image->units;
}

struct pr_instance *pr_unit_body_at(const struct pr_unit *unit, uint64_t address)
{
	size_t above = op_bisect(i, unit->ranges.count, unit->ranges.items[i].start <= address);

	if (!above || address >= unit->ranges.items[above - 1].end)
		return NULL;
	return &unit->instances.items[unit->ranges.items[above - 1].body];
}

struct pr_instance *pr_image_body_at(struct pr_image *image, uint64_t address)
{
	struct pr_units *units = pr_image_units(image);

	op_for_each (unit, &units->all) {
		if (!unit->indexed && dwarf_haspc(&unit->skeleton, address - image->slide) > 0)
			pr_unit_index(image, unit);
		if (pr_unit_body_at(unit, address))
			return pr_unit_body_at(unit, address);
	}
	return NULL;
}

/* dwarf_decl_file() takes file 0 for none, though from DWARF 5 on it is the unit's own. */
void pr_instance_declare(struct pr_instance *instance)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word index;
	Dwarf_Die unit;

	if (instance->file)
		return;
	instance->line = (uint32_t)pr_die_number(&instance->die, DW_AT_decl_line, 0);
	if (!dwarf_formudata(dwarf_attr_integrate(&instance->die, DW_AT_decl_file, &attribute),
			     &index) &&
	    dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) &&
	    !dwarf_getsrcfiles(&unit, &files, NULL))
		instance->file = dwarf_filesrc(files, index, NULL, NULL);
	instance->file = instance->file ?: "";
}

/*
 * Indexing all of a kernel takes many seconds. A function that is written in a .c file can have
 * been inlined only there, so this indexes the units of its symbols and says if they are enough.
 */
static bool index_own_units(struct pr_image *image, const char *name)
{
	const struct pr_function_vec *functions = pr_image_functions(image);
	bool found = false;

	op_for_each (function, functions) {
		if (strcmp(function->name, name) != 0)
			continue;

		struct pr_instance *body = pr_image_body_at(image, function->address);

		found = true;
		if (!body)
			continue;
		pr_instance_declare(body);
		if (!op_ends_with(body->file, ".c"))
			return false;
	}
	return found;
}

void pr_instances_find(struct pr_image *image, const char *pattern, struct pr_instance_refs *ret)
{
	struct pr_units *units = pr_image_units(image);
	bool has_enough = image->is_kernel && index_own_units(image, pattern);

	op_for_each (unit, &units->all) {
		if (!has_enough)
			pr_unit_index(image, unit);
		op_for_each (instance, &unit->instances)
			if (*instance->name && pr_function_matches(pattern, instance->name))
				op_vec_push(ret, instance);
	}
}
