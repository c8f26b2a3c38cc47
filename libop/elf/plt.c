#include "libop/elf/plt.h"

#include "libop/base/bisect.h"
#include "libop/elf/entries.h"

#define MAX_STUBS 49152
#define MAX_STUB_SIZE 32
#define MAX_PLT_BYTES (UINT64_C(4) << 20)
#define MAX_RELOCATIONS (UINT64_C(8) << 20)

struct decoder {
	const struct op_elf *elf;
	const struct op_elf_section *lazy_relocations;
	uint64_t got_vaddr; /* what %ebx holds in i386 stubs */
};

/* The GOT slot of the stub that begins at the cursor, or 0 if none does. */
typedef uint64_t decode_fn(const struct decoder *decoder, struct op_cursor code,
			   uint64_t elf_vaddr);

struct architecture {
	uint16_t machine;
	uint8_t stub_align;
	uint32_t glob_dat, jump_slot, irelative;
	decode_fn *decode;
};

static bool consume(struct op_cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);

	return op_cursor_left(code) >= size && !memcmp(code->bytes + code->position, bytes, size) &&
	       op_cursor_bytes(code, size);
}

static uint64_t read_word(const struct op_elf *elf, uint64_t file_offset)
{
	OP_AUTO_BUF bytes = { 0 };

	op_elf_read(elf, file_offset, elf->address_size, 8, &bytes);
	struct op_cursor cursor = op_cursor_over(bytes.items, bytes.count);

	return op_elf_word(elf, &cursor);
}

/* With IBT, the half of a stub that calls the dynamic linker only pushes its relocation's place. */
static uint64_t lazy_slot(const struct decoder *decoder, uint64_t pushed)
{
	const struct op_elf_section *section = decoder->lazy_relocations;

	if (!section)
		return 0;
	if (decoder->elf->machine == EM_X86_64)
		pushed *= 3 * (uint64_t)decoder->elf->address_size;
	return pushed < section->size ? read_word(decoder->elf, section->file_offset + pushed) : 0;
}

static uint64_t decode_x86(const struct decoder *decoder, struct op_cursor code, uint64_t elf_vaddr)
{
	bool wide = decoder->elf->machine == EM_X86_64;

	if (consume(&code, wide ? "\xf3\x0f\x1e\xfa" : "\xf3\x0f\x1e\xfb") &&
	    consume(&code, "\x68"))
		return lazy_slot(decoder, op_cursor_u32(&code));
	/* mold first loads the relocation's place into a register. */
	if (consume(&code, wide ? "\x41\xbb" : "\xb9"))
		op_cursor_u32(&code);
	consume(&code, "\xf2");
	/* In each pair, the second is the load that begins a retpoline stub. */
	if (!wide && (consume(&code, "\xff\xa3") || consume(&code, "\x50\x8b\x83")))
		return (uint32_t)(decoder->got_vaddr + op_cursor_u32(&code));
	if (!consume(&code, "\xff\x25") && !consume(&code, wide ? "\x4c\x8b\x1d" : "\x50\xa1"))
		return 0;
	uint32_t operand = op_cursor_u32(&code);

	return wide ? elf_vaddr + code.position + (uint64_t)(int64_t)(int32_t)operand : operand;
}

/* [bti c]; adrp x16, PAGE; ldr x17, [x16, OFFSET] */
static uint64_t decode_arm64(const struct decoder *decoder OP_UNUSED, struct op_cursor code,
			     uint64_t elf_vaddr)
{
	if (consume(&code, "\x5f\x24\x03\xd5"))
		elf_vaddr += 4;
	uint32_t adrp = op_cursor_u32(&code);
	uint32_t load = op_cursor_u32(&code);

	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

	pages = (pages ^ 0x100000) - 0x100000;
	return (elf_vaddr & ~UINT64_C(0xfff)) + (pages << 12) + (uint64_t)(load >> 10 & 0xfff) * 8;
}

/* add ip, pc, HIGH; add ip, ip, MIDDLE; ldr pc, [ip, LOW]! */
static uint64_t decode_arm(const struct decoder *decoder OP_UNUSED, struct op_cursor code,
			   uint64_t elf_vaddr)
{
	uint32_t high = op_cursor_u32(&code);
	uint32_t middle = op_cursor_u32(&code);
	uint32_t low = op_cursor_u32(&code);

	if (high >> 8 != 0xe28fc6 || middle >> 8 != 0xe28cca || low >> 12 != 0xe5bcf)
		return 0;
	return elf_vaddr + 8 + ((high & 0xff) << 20 | (middle & 0xff) << 12 | (low & 0xfff));
}

static const struct architecture architectures[] = {
	{ EM_X86_64, 8, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT, R_X86_64_IRELATIVE, decode_x86 },
	{ EM_386, 8, R_386_GLOB_DAT, R_386_JMP_SLOT, R_386_IRELATIVE, decode_x86 },
	{ EM_AARCH64, 4, R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT, R_AARCH64_IRELATIVE,
	  decode_arm64 },
	{ EM_ARM, 4, R_ARM_GLOB_DAT, R_ARM_JUMP_SLOT, R_ARM_IRELATIVE, decode_arm },
};

bool op_section_is_plt(const struct op_elf_section *section)
{
	static const char *const names[] = { ".plt", ".plt.got", ".plt.sec", ".plt.bnd", ".iplt" };

	for (size_t i = 0; i < OP_ARRAY_SIZE(names); i++)
		if (!strcmp(section->name, names[i]))
			return section->type == SHT_PROGBITS && (section->flags & SHF_EXECINSTR);
	return false;
}

static void decode_section(const struct decoder *decoder, const struct architecture *architecture,
			   const struct op_elf_section *section, struct op_stub_vec *stubs)
{
	OP_AUTO_FREE struct op_elf_window window = { .elf = decoder->elf };
	size_t first = stubs->count;

	for (uint64_t at = 0; at < section->size; at += architecture->stub_align) {
		uint32_t size = (uint32_t)OP_MIN(section->size - at, MAX_STUB_SIZE);
		uint64_t elf_vaddr = section->elf_vaddr + at;
		uint64_t slot = architecture->decode(
			decoder, op_elf_window_at(&window, section->file_offset + at, size),
			elf_vaddr);

		if (!slot)
			continue;
		if (stubs->count > first) {
			struct op_stub *last = &stubs->items[stubs->count - 1];

			/* The same stub, seen again after its landing pad. */
			if (last->target == slot && elf_vaddr - last->elf_vaddr == 4)
				continue;
			last->size = (uint32_t)OP_MIN(last->size, elf_vaddr - last->elf_vaddr);
		}
		if (stubs->count == MAX_STUBS)
			return;
		op_vec_push(stubs, { .target = slot, .elf_vaddr = elf_vaddr, .size = size });
	}
}

static int compare_stubs(const void *left, const void *right)
{
	const struct op_stub *a = left, *b = right;

	return a->target != b->target ? OP_COMPARE(a->target, b->target) :
					OP_COMPARE(a->elf_vaddr, b->elf_vaddr);
}

size_t op_stubs_find(const struct op_stub_vec *stubs, uint64_t target)
{
	return op_bisect(i, stubs->count, stubs->items[i].target < target);
}

/* REL leaves the addend in the slot itself. */
static uint64_t implicit_addend(const struct op_elf *elf, uint64_t slot)
{
	uint64_t file_offset, size;

	return op_elf_locate(elf, slot, &file_offset, &size) ? read_word(elf, file_offset) : 0;
}

static void apply_relocation(struct op_plt *plt, const struct op_elf_entries *table,
			     const struct architecture *architecture, const GElf_Rela *relocation,
			     struct op_stub_vec *by_slot)
{
	uint64_t slot = relocation->r_offset, type = GELF_R_TYPE(relocation->r_info);
	uint64_t target = GELF_R_SYM(relocation->r_info);
	bool indirect = type == architecture->irelative;

	if (!indirect && type != architecture->jump_slot && type != architecture->glob_dat)
		return;
	size_t i = op_stubs_find(by_slot, slot);

	if (i == by_slot->count || by_slot->items[i].target != slot || by_slot->items[i].resolved)
		return;
	if (indirect)
		target = table->type == ELF_T_RELA ? (uint64_t)relocation->r_addend :
						     implicit_addend(table->elf, slot);
	struct op_stub_vec *into = indirect ? &plt->by_resolver : &plt->by_symbol;

	for (; i < by_slot->count && by_slot->items[i].target == slot; i++) {
		struct op_stub *stub = &by_slot->items[i];

		stub->resolved = true;
		op_vec_push(into,
			    { .target = target, .elf_vaddr = stub->elf_vaddr, .size = stub->size });
	}
}

static void resolve_stubs(struct op_plt *plt, const struct op_elf *elf,
			  const struct architecture *architecture, struct op_stub_vec *by_slot)
{
	uint64_t budget = MAX_RELOCATIONS;
	GElf_Rela relocation;

	/* Backwards, since the PLT's own relocations come last and are often all that is needed. */
	for (size_t i = elf->sections.count; i--;) {
		const struct op_elf_section *section = &elf->sections.items[i];

		if ((section->type != SHT_RELA && section->type != SHT_REL) ||
		    !(section->flags & SHF_ALLOC))
			continue;
		if (plt->by_symbol.count + plt->by_resolver.count == by_slot->count)
			return;
		OP_AUTO_FREE struct op_elf_entries table = op_elf_relocations(elf, section);

		for (; budget && op_elf_next_relocation(&table, &relocation); budget--)
			apply_relocation(plt, &table, architecture, &relocation, by_slot);
	}
}

/*
 * What %ebx holds in i386 stubs: .got.plt, but mold's header shows that it counts from elsewhere.
 */
static uint64_t find_got(const struct op_elf *elf)
{
	const struct op_elf_section *plt = op_elf_section_named(elf, ".plt");
	const struct op_elf_section *got = op_elf_section_named(elf, ".got.plt");
	OP_AUTO_BUF bytes = { 0 };

	if (!got)
		got = op_elf_section_named(elf, ".got");
	if (!got)
		return 0;
	if (plt)
		op_elf_read(elf, plt->file_offset, 16, 16, &bytes);
	struct op_cursor header = op_cursor_over(bytes.items, bytes.count);

	/* endbr32; push %ecx; lea .got.plt+4(%ebx), %ecx */
	if (consume(&header, "\xf3\x0f\x1e\xfb\x51\x8d\x8b"))
		return got->elf_vaddr + 4 - op_cursor_u32(&header);
	return got->elf_vaddr;
}

void op_plt_init(struct op_plt *plt, const struct op_elf *elf)
{
	const struct architecture *architecture = NULL;
	OP_AUTO_FREE struct op_stub_vec by_slot = { 0 };
	uint64_t budget = MAX_PLT_BYTES;

	*plt = (struct op_plt){ 0 };
	for (size_t i = 0; i < OP_ARRAY_SIZE(architectures); i++)
		if (architectures[i].machine == elf->machine)
			architecture = &architectures[i];
	if (!architecture)
		return;
	bool i386_abi = elf->machine == EM_386;
	const struct decoder decoder = {
		.elf = elf,
		.lazy_relocations = op_elf_section_named(elf, i386_abi ? ".rel.plt" : ".rela.plt"),
		.got_vaddr = i386_abi ? find_got(elf) : 0,
	};

	op_for_each (section, &elf->sections)
		if (op_section_is_plt(section) && section->size <= budget) {
			budget -= section->size;
			decode_section(&decoder, architecture, section, &by_slot);
		}
	op_vec_sort(&by_slot, compare_stubs);
	resolve_stubs(plt, elf, architecture, &by_slot);
	op_vec_deinit(&by_slot);
	op_vec_sort(&plt->by_symbol, compare_stubs);
	op_vec_sort(&plt->by_resolver, compare_stubs);
}

void op_plt_deinit(struct op_plt *plt)
{
	op_vec_deinit(&plt->by_symbol);
	op_vec_deinit(&plt->by_resolver);
}
