#include "libpp/annotate/targets.h"

#include <inttypes.h>

#include "libop/base/bisect.h"
#include "libop/base/file.h"
#include "libop/elf/entries.h"
#include "libpp/symbol/demangle.h"

struct target {
	uint64_t vma, size;
	const char *raw_name; /* NULL for stripped code */
	const char *suffix;
	char *name; /* once it has been asked for */
};

struct pp_targets {
	OP_VEC(struct target) list; /* by address */
	struct op_interner data_names;
	const char *image_name;
	enum pp_demangle demangle;
};

static int compare_targets(const void *left, const void *right)
{
	const struct target *a = left, *b = right;

	return OP_COMPARE(a->vma, b->vma)	    ?:
		       OP_COMPARE(a->size, b->size) ?:
						      strcmp(b->raw_name ?: "", a->raw_name ?: "");
}

static void add_datum(struct pp_targets *targets, struct target target)
{
	target.raw_name = op_intern(&targets->data_names, target.raw_name);
	if (*target.raw_name)
		op_vec_push(&targets->list, target);
}

static void add_variables(struct pp_targets *targets, const struct op_elf *elf)
{
	OP_AUTO_SYMBOLS symbols = op_elf_all_symbols(elf);

	for (GElf_Sym symbol; op_elf_next_symbol(&symbols, &symbol);)
		if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_size &&
		    symbol.st_shndx != SHN_UNDEF)
			add_datum(targets,
				  (struct target){ symbol.st_value, symbol.st_size,
						   op_elf_symbol_name(&symbols, &symbol), "" });
}

/* Code that is built with -fno-plt, as Rust's is, calls through these. */
static void add_slots(struct pp_targets *targets, const struct op_elf *elf,
		      const struct op_elf_section *section)
{
	OP_AUTO_FREE struct op_elf_entries relocations = op_elf_relocations(elf, section);
	OP_AUTO_SYMBOLS symbols = op_elf_symbols(elf, SHT_DYNSYM);
	GElf_Sym symbol;

	for (GElf_Rela slot; op_elf_next_relocation(&relocations, &slot);)
		if ((GELF_R_TYPE(slot.r_info) == R_X86_64_GLOB_DAT ||
		     GELF_R_TYPE(slot.r_info) == R_X86_64_JUMP_SLOT) &&
		    op_elf_symbol_at(&symbols, GELF_R_SYM(slot.r_info), &symbol))
			add_datum(targets,
				  (struct target){ slot.r_offset, 1,
						   op_elf_symbol_name(&symbols, &symbol), "@got" });
}

static void add_data(struct pp_targets *targets, const struct op_elf *elf)
{
	add_variables(targets, elf);
	op_for_each (section, &elf->sections)
		if (section->type == SHT_RELA && (section->flags & SHF_ALLOC) &&
		    elf->machine == EM_X86_64)
			add_slots(targets, elf, section);
}

/* Only their starts, and only where one name ever had the address: a call says nothing of time. */
static void add_announced(struct pp_targets *targets, const struct op_pack *pack, uint32_t image)
{
	size_t kept = 0;

	op_for_each (symbol, &pack->symbols)
		if (symbol->image == image && *symbol->name)
			op_vec_push(&targets->list,
				    { pack->images.items[image].start +
					      (symbol->offset & OP_ANON_OFFSET_MASK),
				      1, symbol->name, "" });
	op_vec_sort(&targets->list, compare_targets);
	op_for_each (target, &targets->list) {
		struct target *last = kept ? &targets->list.items[kept - 1] : NULL;

		if (!last || last->vma != target->vma)
			targets->list.items[kept++] = *target;
		else if (last->raw_name != target->raw_name)
			last->size = 0;
	}
	targets->list.count = kept;
}

struct pp_targets *pp_targets_create(const struct op_pack *pack, uint32_t image,
				     struct pp_binary *binary, enum pp_demangle demangle)
{
	const struct op_image *row = pp_binary_image(binary);
	struct pp_targets *targets = op_new(struct pp_targets);

	targets->image_name = op_basename(row->name);
	targets->demangle = demangle;
	if (row->kind == OP_IMAGE_ANON)
		add_announced(targets, pack, image);
	op_for_each (symbol, pp_binary_symbols(binary))
		if (!symbol->is_alias)
			op_vec_push(&targets->list,
				    { symbol->vma, OP_MAX(symbol->size, 1), symbol->raw_name,
				      symbol->is_stub ? "@plt" : "" });
	if (row->kind == OP_IMAGE_FILE && pp_binary_elf(binary))
		add_data(targets, pp_binary_elf(binary));
	op_vec_sort(&targets->list, compare_targets);
	return targets;
}

void pp_targets_destroy(struct pp_targets *targets)
{
	if (!targets)
		return;
	op_for_each (target, &targets->list)
		free(target->name);
	op_vec_deinit(&targets->list);
	op_interner_deinit(&targets->data_names);
	free(targets);
}

static char *make_name(const struct pp_targets *targets, const struct target *target)
{
	if (!target->raw_name)
		return op_asprintf("%s+0x%" PRIx64, targets->image_name, target->vma);
	OP_AUTO_FREE char *raw_name =
		op_asprintf("%.*s%s", (int)strcspn(target->raw_name, *target->suffix ? "@" : ""),
			    target->raw_name, target->suffix);

	return pp_demangle_name(raw_name, targets->demangle);
}

void pp_buf_named_offset(struct op_buf *buf, const char *name, uint64_t offset)
{
	if (offset)
		op_buf_printf(buf, " <%s+0x%" PRIx64 ">", name, offset);
	else
		op_buf_printf(buf, " <%s>", name);
}

void pp_buf_target(struct op_buf *buf, struct pp_targets *targets, uint64_t vma)
{
	size_t above = op_bisect(i, targets->list.count, targets->list.items[i].vma <= vma);
	struct target *target = above ? &targets->list.items[above - 1] : NULL;

	if (!target || vma - target->vma >= target->size)
		return;
	if (!target->name)
		target->name = make_name(targets, target);
	pp_buf_named_offset(buf, target->name, vma - target->vma);
}
