/* Where V8 keeps things: from its v8dbg_ constants, and by its version where those are silent. */
#include <stddef.h>
#include <stdio.h>

#include "daemon/frames/runtime/v8/v8.h"
#include "libop/base/text.h"
#include "libop/elf/entries.h"

#define MAX_NAMES_SIZE ((size_t)16 << 20)
#define VERSION(major, minor) ((major)*100 + (minor))

struct constants {
	struct opd_v8_layout layout;
	uint16_t major, minor, smi_shift, last_closure_type, shared_flags;
};

/* A name is matched by its beginning, since the type with which it ends is often renamed. */
static const struct constant {
	const char *name;
	size_t offset;
	bool is_optional;
} wanted[] = {
#define OWN(name, field, ...)                                        \
	{                                                            \
		name, offsetof(struct constants, field), __VA_ARGS__ \
	}
#define DBG(name, field, ...) OWN("v8dbg_" name, layout.field, __VA_ARGS__)
	OWN("_ZN2v88internal7Version6major_E", major),
	OWN("_ZN2v88internal7Version6minor_E", minor, true),
	OWN("v8dbg_SmiShiftSize", smi_shift), /* 0 if pointers are compressed */
	OWN("v8dbg_class_SharedFunctionInfo__flags__", shared_flags),
	OWN("v8dbg_LastJSFunctionType", last_closure_type, true),
	DBG("type_JSFunction__", plan.first_closure_type),
	DBG("type_DebugInfo__", plan.debug_info_type),
	DBG("type_SharedFunctionInfo__", shared_type),
	DBG("type_Script__", script_type),
	DBG("type_ScopeInfo__", scope_type),
	DBG("type_BytecodeArray__", plan.bytecode_type),
	DBG("type_Code__", code_type),
	DBG("type_InstructionStream__", stream_type, true),
	DBG("class_JSFunction__shared__", plan.closure_shared),
	DBG("class_SharedFunctionInfo__script", plan.shared_script),
	DBG("class_SharedFunctionInfo__name_or_scope_info__", shared_name),
	DBG("scopeinfo_idx_first_vars", scope_first_local),
	DBG("class_BytecodeArray__data__", bytecode_start),
	DBG("class_Code__instruction_start__uintptr_t", stream_start, true),
	DBG("class_InstructionStream__instruction_start__", stream_start, true),
	DBG("class_Code__flags__", code_flags, true),
	DBG("class_Code__instruction_size__", code_size, true),
	DBG("CodeKindBaseline", baseline_kind),
	DBG("DeoptimizationDataLiteralArrayIndex", literals_index, true),
	DBG("DeoptimizationDataInliningPositionsIndex", inlinings_index, true),
#undef DBG
#undef OWN
};

static uint16_t *place_of(struct constants *constants, const struct constant *constant)
{
	return (uint16_t *)(void *)((char *)constants + constant->offset);
}

static bool is_int(const GElf_Sym *symbol)
{
	return symbol->st_shndx != SHN_UNDEF && symbol->st_size == sizeof(int32_t);
}

struct reading {
	const struct opd_exports *file;
	struct constants *constants;
};

static void take_constant(void *context, const char *name, size_t length, uint64_t elf_vaddr)
{
	const struct reading *reading = context;

	for (const struct constant *it = wanted; it < wanted + OP_ARRAY_SIZE(wanted); it++)
		if (length >= strlen(it->name) && op_starts_with(name, it->name))
			opd_exports_read(reading->file, elf_vaddr, place_of(reading->constants, it),
					 sizeof(uint16_t));
}

/* In one pass, since Node.js exports tens of thousands of names. */
static bool read_constants(struct opd_exports *file, struct constants *ret)
{
	OP_AUTO_SYMBOLS table =
		op_elf_symbols(op_elf_load_sections(&file->elf) ? &file->elf : NULL, SHT_DYNSYM);
	const struct constant *end = wanted + OP_ARRAY_SIZE(wanted);

	if (table.names_size <= MAX_NAMES_SIZE)
		op_elf_visit_names(&table, is_int, take_constant, &(struct reading){ file, ret });
	for (const struct constant *constant = wanted; constant < end; constant++)
		if (!constant->is_optional && !*place_of(ret, constant))
			return false;
	return true;
}

static void fill_gaps(struct constants *constants, unsigned version)
{
	struct opd_v8_layout *layout = &constants->layout;
	struct opd_v8_plan *plan = &layout->plan;

	/* After the plain closure come the constructors of classes, arrays and promises. */
	plan->closure_type_count =
		constants->last_closure_type ?
			(uint16_t)(constants->last_closure_type - plan->first_closure_type + 1) :
			15;
	plan->shared_literal_id = constants->shared_flags + sizeof(uint32_t);
	if (version >= VERSION(11, 8))
		plan->debug_info_type = 0;
	layout->stream_type = layout->stream_type ?: layout->code_type;
	layout->bytecode_positions = version < VERSION(12, 4) ? 32 : 24;
	layout->code_data = version < VERSION(11, 8) ? 16 : 8;
	layout->code_positions = layout->code_data + sizeof(uint64_t);
	/* Only V8 11 has no constants for these two. */
	layout->code_flags = layout->code_flags ?: version < VERSION(11, 8) ? 48 : 40;
	layout->code_size = layout->code_size ?: version < VERSION(11, 8) ? 56 : 44;
	layout->literals_index = layout->literals_index ?: 2;
	layout->inlinings_index = layout->inlinings_index ?: 7;
	layout->first_data_mode = version == VERSION(13, 6) ? 15 : 0;
	layout->safepoints_start = version < VERSION(13, 6) ? 0 : sizeof(uint32_t);
	layout->shared_index = layout->inlinings_index - 1;
}

static void read_bytecode_sizes(struct opd_exports *file, struct opd_v8_layout *layout)
{
	struct opd_export sizes = opd_exports_find_any(
		file, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE");

	if (sizes.size <= sizeof(layout->bytecode_sizes) &&
	    opd_exports_read(file, sizes.elf_vaddr, layout->bytecode_sizes, (size_t)sizes.size))
		layout->bytecode_count = (uint16_t)(sizes.size / 3);
}

bool opd_v8_inspect(struct opd_exports *file, struct opd_vm_build *build)
{
	static const uint16_t known[] = {
		VERSION(10, 1), /* Node.js 18.0 to 18.2 */
		VERSION(10, 2), /* 18 */
		VERSION(10, 7), /* 19.0 and 19.1 */
		VERSION(10, 8), /* 19 */
		VERSION(11, 3), /* 20 */
		VERSION(11, 8), /* 21 */
		VERSION(12, 4), /* 22 */
		VERSION(12, 9), /* 23 */
		VERSION(13, 6), /* 24 */
	};
	struct constants constants = { 0 };
	bool is_complete = read_constants(file, &constants), is_known = false;
	unsigned version = VERSION((unsigned)constants.major, constants.minor);

	if (constants.major)
		snprintf(build->version, sizeof(build->version), "%u.%u", constants.major,
			 constants.minor);
	for (size_t i = 0; i < OP_ARRAY_SIZE(known); i++)
		is_known |= version == known[i];
	fill_gaps(&constants, version);
	if (!is_complete || !is_known || !constants.layout.stream_start)
		return false;
	read_bytecode_sizes(file, &constants.layout);
	memcpy(build->layout, &constants.layout, sizeof(constants.layout));
	memcpy(build->plan.layout, &constants.layout.plan, sizeof(constants.layout.plan));
	build->plan.program = OPD_CAPTURE_V8;
	return true;
}
