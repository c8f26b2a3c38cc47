#include "libpp/symbol/source.h"

#include <dwarf.h>

#include "libop/base/file.h"
#include "libop/base/hash.h"
#include "libop/base/sort.h"
#include "libpp/symbol/line_table.h"
#include "libpp/symbol/lookup.h"

#define MAX_DEPTH 512
#define MAX_REFERENCES 16
/* Both gcc and clang write it, but elfutils has no name for it. */
#define AT_GNU_DISCRIMINATOR 0x2136

struct unit_lines {
	uint64_t unit; /* its Dwarf_CU */

	struct pp_line_table *table;
};

struct walk {
	struct pp_source *source;
	const struct pp_debug *debug;
	const struct op_u64_vec *addresses;
	struct op_interner *strings;
	struct pp_line_sections sections, shared_sections;
	struct op_cursor info;
	OP_TABLE(struct unit_lines) tables;
	bool *claimed; /* by address: some unit has it */

	/* The unit at hand: its addresses, and where each stands among all of them. */
	struct op_u64_vec own;
	struct op_u32_vec own_sites;
	struct pp_line_table *lines;
	size_t unplaced; /* how many are in no function yet */
	bool exhaustive;
};

static void walk_deinit(struct walk *walk)
{
	op_for_each (lines, &walk->tables) {
		pp_line_table_deinit(lines->table);
		free(lines->table);
	}
	op_table_deinit(&walk->tables);
	op_vec_deinit(&walk->own);
	op_vec_deinit(&walk->own_sites);
	free(walk->claimed);
}

struct pp_line_sections pp_line_sections_of(Dwarf *dwarf)
{
	if (!dwarf)
		return (struct pp_line_sections){ 0 };
	const char *identity = elf_getident(dwarf_getelf(dwarf), NULL);

	return (struct pp_line_sections){
		.line = pp_dwarf_section(dwarf, "line"),
		.line_str = pp_dwarf_section(dwarf, "line_str"),
		.str = pp_dwarf_section(dwarf, "str"),
		.big_endian = identity && identity[EI_DATA] == ELFDATA2MSB,
	};
}

static const char *own_string(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static uint64_t number_in(Dwarf_Attribute *attribute, uint64_t otherwise)
{
	Dwarf_Word value;

	return attribute && !dwarf_formudata(attribute, &value) ? value : otherwise;
}

static struct pp_line_table *lines_of(struct walk *walk, Dwarf_CU *unit)
{
	Dwarf *dwarf = dwarf_cu_getdwarf(unit);
	Dwarf_Attribute attribute;
	Dwarf_Die root;

	/* A split unit numbers its files as its skeleton does. */
	if ((dwarf != walk->debug->dwarf && dwarf != walk->debug->shared) ||
	    !dwarf_cu_die(unit, &root, NULL, NULL, NULL, NULL, NULL, NULL))
		return walk->lines;
	struct unit_lines *lines = op_table_row(&walk->tables, table, { .unit = (uintptr_t)unit });

	if (!lines->table) {
		lines->table = op_new(struct pp_line_table);
		pp_line_table_init(
			lines->table,
			dwarf == walk->debug->dwarf ? &walk->sections : &walk->shared_sections,
			number_in(dwarf_attr(&root, DW_AT_stmt_list, &attribute), UINT64_MAX),
			own_string(&root, DW_AT_comp_dir));
	}
	return lines->table;
}

/* libdw 0.188 looks for the target of these two forms in the wrong file. */
static bool follow(const struct walk *walk, Dwarf_Attribute *reference, Dwarf_Die *ret)
{
	const struct op_elf order = { .big_endian = walk->sections.big_endian };

	if (reference->form != DW_FORM_ref_sup4 && reference->form != DW_FORM_ref_sup8)
		return dwarf_formref_die(reference, ret);
	struct op_cursor info = walk->info;

	op_cursor_seek(&info, (uintptr_t)reference->valp - (uintptr_t)info.bytes);
	uint64_t offset = op_elf_uint(&order, &info, reference->form == DW_FORM_ref_sup4 ? 4 : 8);

	return !info.failed && dwarf_offdie(walk->debug->shared, offset, ret);
}

/* An attribute of the entry, or of what it is a copy or the definition of; or NULL. */
static Dwarf_Attribute *inherited(const struct walk *walk, Dwarf_Die die, unsigned name,
				  Dwarf_Attribute *ret)
{
	for (unsigned step = 0; step < MAX_REFERENCES; step++) {
		if (dwarf_attr(&die, name, ret))
			return ret;
		if (!dwarf_attr(&die, DW_AT_abstract_origin, ret) &&
		    !dwarf_attr(&die, DW_AT_specification, ret))
			break;
		if (!follow(walk, ret, &die))
			break;
	}
	return NULL;
}

static void add_witness(struct walk *walk, struct pp_witness witness)
{
	const char *base = op_basename(witness.file);

	witness.base_hash = op_hash64(base, strlen(base));
	op_set_id(&walk->source->witnesses, witness);
}

static const char *path_of(struct walk *walk, struct pp_line_table *table, uint64_t file)
{
	static const uint8_t unknown[PP_MD5_SIZE];
	bool is_new = file < table->files.count && !table->files.items[file].path;
	struct pp_witness witness = { .file = pp_line_table_path(table, file, walk->strings) };
	const uint8_t *md5 = is_new && witness.file ? table->files.items[file].md5 : NULL;

	if (md5 && memcmp(md5, unknown, PP_MD5_SIZE) != 0) {
		memcpy(witness.md5, md5, PP_MD5_SIZE);
		add_witness(walk, witness);
	}
	return witness.file;
}

/*
 * Without a template's arguments. An operator's name may be spelt in several ways, and is left out.
 */
static void add_declaration(struct walk *walk, Dwarf_Die *die, struct pp_position declared)
{
	Dwarf_Attribute attribute;
	const char *name = dwarf_formstring(inherited(walk, *die, DW_AT_name, &attribute));
	size_t length = name ? strcspn(name, "<") : 0;

	if (length && declared.file && declared.line && strncmp(name, "operator", 8) != 0 &&
	    !inherited(walk, *die, DW_AT_artificial, &attribute))
		add_witness(walk, (struct pp_witness){
					  .file = declared.file,
					  .name = op_intern_bytes(walk->strings, name, length),
					  .line = declared.line });
}

static struct pp_position position_of(struct walk *walk, Dwarf_Die *die, unsigned file_name,
				      unsigned line_name)
{
	struct pp_position position = { 0 };
	Dwarf_Attribute attribute;

	position.line = (uint32_t)number_in(inherited(walk, *die, line_name, &attribute), 0);
	if (inherited(walk, *die, file_name, &attribute))
		position.file = path_of(walk, lines_of(walk, attribute.cu),
					number_in(&attribute, UINT64_MAX));
	return position;
}

static const char *raw_name_of(const struct walk *walk, Dwarf_Die *die)
{
	static const unsigned names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
	const char *name = NULL;
	Dwarf_Attribute attribute;

	for (size_t i = 0; !name && i < OP_ARRAY_SIZE(names); i++)
		name = dwarf_formstring(inherited(walk, *die, names[i], &attribute));
	return name;
}

static uint32_t add_scope(struct walk *walk, Dwarf_Die *die, uint32_t parent)
{
	struct pp_scope scope = {
		.parent = parent,
		.declared = position_of(walk, die, DW_AT_decl_file, DW_AT_decl_line),
	};
	Dwarf_Attribute attribute;

	add_declaration(walk, die, scope.declared);
	if (parent != OP_NONE) {
		scope.raw_name = raw_name_of(walk, die);
		scope.called = position_of(walk, die, DW_AT_call_file, DW_AT_call_line);
		scope.called.discriminator =
			(uint32_t)number_in(dwarf_attr(die, AT_GNU_DISCRIMINATOR, &attribute), 0);
	}
	op_vec_push(&walk->source->scopes, scope);
	return (uint32_t)walk->source->scopes.count - 1;
}

/* Moves the addresses that the entry covers from `parent` into a new scope, if there are any. */
static uint32_t enter_scope(struct walk *walk, Dwarf_Die *die, uint32_t parent)
{
	uint32_t scope = OP_NONE;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		if (pp_address_is_discarded(start))
			continue;
		for (size_t i = pp_addresses_find(&walk->own, start);
		     i < walk->own.count && walk->own.items[i] < end; i++) {
			uint32_t *held = &walk->source->sites.items[walk->own_sites.items[i]].scope;

			if (*held != parent)
				continue;
			if (scope == OP_NONE)
				scope = add_scope(walk, die, parent);
			*held = scope;
			walk->unplaced -= parent == OP_NONE;
		}
	}
	return scope;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH. */
static void walk_children(struct walk *walk, Dwarf_Die *die, uint32_t scope, unsigned depth)
{
	Dwarf_Die child;

	if (depth > MAX_DEPTH || dwarf_child(die, &child))
		return;
	do {
		int tag = dwarf_tag(&child);
		uint32_t inner = OP_NONE;

		if (tag == (scope == OP_NONE ? DW_TAG_subprogram : DW_TAG_inlined_subroutine))
			inner = enter_scope(walk, &child, scope);
		if (inner != OP_NONE)
			walk_children(walk, &child, inner, depth + 1);
		if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
		    tag == DW_TAG_catch_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
		    (walk->exhaustive && scope == OP_NONE))
			walk_children(walk, &child, scope, depth + 1);
	} while ((scope != OP_NONE || walk->unplaced) && !dwarf_siblingof(&child, &child));
}

static void find_scopes(struct walk *walk, Dwarf_Die *unit)
{
	const char *split_name = pp_split_unit_name(unit);
	Dwarf_Die split = { 0 };

	if (split_name) {
		split = pp_debug_split_unit(walk->debug, unit).root;
		if (split.addr)
			unit = &split;
		else if (!walk->source->missing_unit)
			walk->source->missing_unit = split_name;
	}
	walk->unplaced = walk->own.count;
	walk->exhaustive = false;
	walk_children(walk, unit, OP_NONE, 0);
	/* Lambdas and nested functions can lie inside any type or function. */
	walk->exhaustive = true;
	if (walk->unplaced)
		walk_children(walk, unit, OP_NONE, 0);
}

static void find_lines(struct walk *walk)
{
	OP_AUTO_FREE struct pp_line_row *rows = op_calloc(walk->own.count, sizeof(*rows));

	pp_line_table_find(walk->lines, &walk->own, rows);
	for (size_t i = 0; i < walk->own.count; i++)
		if (rows[i].found)
			walk->source->sites.items[walk->own_sites.items[i]].position =
				(struct pp_position){
					path_of(walk, walk->lines, rows[i].file),
					rows[i].line,
					rows[i].discriminator,
				};
}

/* Of units that claim one function, the first is the one whose copy the linker kept. */
static size_t claim_addresses(struct walk *walk, Dwarf_Die *unit)
{
	const struct op_u64_vec *addresses = walk->addresses;
	Dwarf_Addr base, start, end;

	walk->own.count = walk->own_sites.count = 0;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &start, &end)) > 0;) {
		if (pp_address_is_discarded(start))
			continue;
		for (size_t i = pp_addresses_find(addresses, start);
		     i < addresses->count && addresses->items[i] < end; i++) {
			if (!walk->claimed[i])
				op_vec_push(&walk->own_sites, (uint32_t)i);
			walk->claimed[i] = true;
		}
	}
	op_vec_sort(&walk->own_sites, op_compare_u32);
	op_for_each (site, &walk->own_sites)
		op_vec_push(&walk->own, addresses->items[*site]);
	return walk->own.count;
}

void pp_source_init(struct pp_source *source, const struct pp_debug *debug,
		    const struct op_u64_vec *addresses, struct op_interner *strings)
{
	OP_CLEANUP(walk_deinit)
	struct walk walk = {
		.source = source,
		.debug = debug,
		.addresses = addresses,
		.strings = strings,
		.sections = pp_line_sections_of(debug->dwarf),
		.shared_sections = pp_line_sections_of(debug->shared),
		.info = pp_dwarf_section(debug->dwarf, "info"),
		.claimed = op_calloc(addresses->count, sizeof(bool)),
	};
	size_t unclaimed = addresses->count;
	Dwarf_Die root;

	*source = (struct pp_source){ 0 };
	for (size_t i = 0; i < addresses->count; i++)
		op_vec_push(&source->sites, { .scope = OP_NONE });
	for (Dwarf_CU *unit = NULL;
	     unclaimed && !dwarf_get_units(debug->dwarf, unit, &unit, NULL, NULL, &root, NULL);) {
		if (!root.addr || !claim_addresses(&walk, &root))
			continue;
		unclaimed -= walk.own.count;
		walk.lines = lines_of(&walk, unit);
		if (!walk.lines)
			continue;
		find_lines(&walk);
		find_scopes(&walk, &root);
	}
}

void pp_source_deinit(struct pp_source *source)
{
	op_vec_deinit(&source->sites);
	op_vec_deinit(&source->scopes);
	op_table_deinit(&source->witnesses);
}
