#include "daemon/frames/runtime/hotspot/layout.h"

#include "libop/base/cursor.h"

enum { MAX_ENTRIES = 4096, MAX_STRIDE = 128, MAX_NAME_SIZE = 96 };

static const struct wanted {
	size_t member;
	const char *type, *field;
	uint32_t first_release, last_release;
} wanted[] = {
#define WANTED(name, ...) { offsetof(struct opd_jvm_layout, name), __VA_ARGS__ },
	OPD_JVM_FIELDS(WANTED)
#undef WANTED
};

enum { WANTED_COUNT = OP_ARRAY_SIZE(wanted) };

struct search {
	struct opd_vm *vm;
	struct opd_jvm_layout *layout;
	bool is_found[WANTED_COUNT];
};

bool opd_jvm_find_symbols(struct opd_exports *file, struct opd_jvm_symbols *ret)
{
	const struct {
		uint64_t *elf_vaddr;
		const char *name;
	} needed[] = {
		{ &ret->fields.entries, "gHotSpotVMStructs" },
		{ &ret->fields.stride, "gHotSpotVMStructEntryArrayStride" },
		{ &ret->fields.type_name, "gHotSpotVMStructEntryTypeNameOffset" },
		{ &ret->fields.value, "gHotSpotVMStructEntryOffsetOffset" },
		{ &ret->fields.field_name, "gHotSpotVMStructEntryFieldNameOffset" },
		{ &ret->fields.is_static, "gHotSpotVMStructEntryIsStaticOffset" },
		{ &ret->fields.address, "gHotSpotVMStructEntryAddressOffset" },
		{ &ret->types.entries, "gHotSpotVMTypes" },
		{ &ret->types.stride, "gHotSpotVMTypeEntryArrayStride" },
		{ &ret->types.type_name, "gHotSpotVMTypeEntryTypeNameOffset" },
		{ &ret->types.value, "gHotSpotVMTypeEntrySizeOffset" },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(needed); i++) {
		*needed[i].elf_vaddr = opd_exports_find(file, needed[i].name).elf_vaddr;
		if (!*needed[i].elf_vaddr)
			return false;
	}
	ret->stub_list = opd_exports_find_any(file, "_ZN12StubCodeDesc5_listE").elf_vaddr;
	return true;
}

static uint64_t variable(struct opd_vm *vm, uint64_t elf_vaddr)
{
	return elf_vaddr ? opd_vm_read_uint(vm, vm->bias + elf_vaddr, 8) : 0;
}

static uint64_t member(struct op_cursor entry, uint64_t offset, size_t size)
{
	op_cursor_seek(&entry, offset);
	return op_cursor_uint(&entry, size);
}

static bool is_type_wanted(const char *type)
{
	for (size_t i = 0; i < WANTED_COUNT; i++)
		if (!strcmp(wanted[i].type, type))
			return true;
	return false;
}

static void offer(struct search *search, const char *type, const char *field, uint64_t value)
{
	for (size_t i = 0; i < WANTED_COUNT; i++) {
		if (strcmp(wanted[i].field, field) != 0 || strcmp(wanted[i].type, type) != 0)
			continue;
		memcpy((char *)search->layout + wanted[i].member, &value, sizeof(value));
		search->is_found[i] = true;
	}
}

static void read_table(struct search *search, const struct opd_jvm_table_symbols *symbols)
{
	struct opd_vm *vm = search->vm;
	const struct opd_jvm_table_symbols table = {
		variable(vm, symbols->entries),	   variable(vm, symbols->stride),
		variable(vm, symbols->type_name),  variable(vm, symbols->value),
		variable(vm, symbols->field_name), variable(vm, symbols->is_static),
		variable(vm, symbols->address),
	};
	uint8_t bytes[MAX_STRIDE];
	char type[MAX_NAME_SIZE], field[MAX_NAME_SIZE] = "";
	uint64_t last_type_addr = 0;
	bool is_wanted = false;

	for (size_t i = 0; i < MAX_ENTRIES && table.stride <= MAX_STRIDE; i++) {
		if (!opd_vm_read(vm, table.entries + i * table.stride, bytes, (size_t)table.stride))
			return;

		struct op_cursor entry = op_cursor_over(bytes, (size_t)table.stride);
		uint64_t type_addr = member(entry, table.type_name, 8);
		bool is_static = symbols->is_static && member(entry, table.is_static, 4);

		if (!type_addr)
			return;
		if (type_addr != last_type_addr)
			is_wanted = opd_vm_read_string(vm, type_addr, type, sizeof(type)) &&
				    is_type_wanted(type);
		last_type_addr = type_addr;
		if (is_wanted && (!symbols->field_name ||
				  opd_vm_read_string(vm, member(entry, table.field_name, 8), field,
						     sizeof(field))))
			offer(search, type, field,
			      member(entry, is_static ? table.address : table.value, 8));
	}
}

/* JDK 8 calls itself HotSpot 25, but lacks the fields of JDK 25. */
static bool is_known(struct search *search)
{
	const struct opd_jvm_symbols *symbols = search->vm->layout;
	uint32_t release = (uint32_t)opd_vm_read_uint(search->vm, search->layout->major_version, 4);

	if (release != 11 && release != 17 && release != 21 && release != 25)
		return false;
	search->layout->release = release;
	read_table(search, &symbols->types);
	for (size_t i = 0; i < WANTED_COUNT; i++)
		if (!search->is_found[i] && wanted[i].first_release <= release &&
		    release <= wanted[i].last_release)
			return false;
	return true;
}

enum op_counter opd_jvm_read_layout(struct opd_vm *vm, struct opd_jvm_layout *ret)
{
	const struct opd_jvm_symbols *symbols = vm->layout;
	struct search search = { vm, ret };
	uint64_t word;

	*ret = (struct opd_jvm_layout){ 0 };
	read_table(&search, &symbols->fields);
	/* The call stub is made after the code heaps, and before any Java code runs. */
	if (opd_vm_read_uint(vm, ret->call_stub_return, 8)) {
		if (is_known(&search))
			return 0;
		/* The loader may still have been filling in the table as it was read. */
		read_table(&search, &symbols->fields);
		if (is_known(&search))
			return 0;
		if (opd_vm_read_uint(vm, ret->call_stub_return, 8))
			return OP_SCRIPT_VERSION;
	}
	return opd_vm_read(vm, vm->bias + symbols->fields.entries, &word, sizeof(word)) ?
		       OP_SCRIPT_STARTING :
		       OP_SCRIPT_UNREADABLE;
}
