#include "libprobe/find/usdt.h"

#include <ctype.h>
#include <errno.h>

#include "libop/base/text.h"
#include "libop/elf/entries.h"

enum { MAX_NOTES_SIZE = 16 << 20, NOTE_TYPE = 3 };

static void read_note(struct pr_image *image, struct op_cursor note, struct pr_usdt_vec *ret)
{
	const struct op_elf_section *base = op_elf_section_named(&image->elf, ".stapsdt.base");
	struct pr_usdt probe = { .address = op_elf_word(&image->elf, &note) };
	/* Prelinking moves the sections and leaves the notes as they were. */
	uint64_t noted_base = op_elf_word(&image->elf, &note);
	uint64_t shift = base && noted_base ? base->elf_vaddr - noted_base : 0;

	probe.semaphore = op_elf_word(&image->elf, &note);
	probe.provider = op_intern(&image->strings, op_cursor_string(&note));
	probe.name = op_intern(&image->strings, op_cursor_string(&note));
	probe.arguments = op_intern(&image->strings, op_cursor_string(&note));
	if (note.failed || !probe.address)
		return;
	probe.address += shift;
	probe.semaphore += probe.semaphore ? shift : 0;
	op_vec_push(ret, probe);
}

void pr_usdt_list(struct pr_image *image, struct pr_usdt_vec *ret)
{
	const struct op_elf_section *section = op_elf_section_named(&image->elf, ".note.stapsdt");

	if (!section || section->size > MAX_NOTES_SIZE)
		return;

	OP_AUTO_LIBELF *handle = op_elf_begin(&image->elf);
	Elf_Data *notes = elf_getdata_rawchunk(handle, (int64_t)section->file_offset, section->size,
					       ELF_T_NHDR);
	GElf_Nhdr note;

	for (size_t at = 0, name, contents;
	     (at = gelf_getnote(notes, at, &note, &name, &contents));) {
		const char *bytes = notes->d_buf;

		if (note.n_type == NOTE_TYPE && note.n_namesz == sizeof("stapsdt") &&
		    !memcmp(bytes + name, "stapsdt", note.n_namesz))
			read_note(image, op_cursor_over(bytes + contents, note.n_descsz), ret);
	}
}

void pr_usdt_split(const char *arguments, struct op_string_vec *ret)
{
	for (const char *at = arguments; *(at += strspn(at, " "));) {
		const char *start = at;

		for (int depth = 0; *at && (depth > 0 || *at != ' '); at++)
			depth += (*at == '[' || *at == '(') - (*at == ']' || *at == ')');
		op_vec_push(ret, op_strndup(start, (size_t)(at - start)));
	}
}

static bool find_symbol(struct pr_image *image, const char *name, uint64_t *ret)
{
	OP_AUTO_SYMBOLS symbols = op_elf_all_symbols(&image->elf);
	unsigned matches = 0;

	for (GElf_Sym symbol; op_elf_next_symbol(&symbols, &symbol);)
		if (symbol.st_shndx != SHN_UNDEF && (!matches || symbol.st_value != *ret) &&
		    !strcmp(op_elf_symbol_name(&symbols, &symbol), name)) {
			*ret = symbol.st_value;
			matches++;
		}
	return matches == 1;
}

struct operand {
	struct pr_image *image;
	uint64_t address; /* of the probe */
	struct pr_fetch *fetch;
};

static bool push_register(const struct operand *operand, const char *name)
{
	uint32_t size;

	return pr_arch_push_named(operand->image->arch, name + (*name == '%'), operand->fetch,
				  &size);
}

/* A sum of numbers and at most one symbol. */
static bool push_sum(const struct operand *operand, const char *at, size_t length)
{
	const char *end = at + length;
	uint64_t sum = 0, value = 0;
	bool is_linked = false;

	while (at < end) {
		bool negative = *at == '-';

		at += *at == '-' || *at == '+';

		OP_AUTO_FREE char *term = op_strndup(at, strcspn(at, "+-("));

		if (!op_parse_u64(term, &value)) {
			if (is_linked || negative || !find_symbol(operand->image, term, &value))
				return false;
			is_linked = true;
		}
		sum += negative ? -value : value;
		at += strlen(term);
	}
	pr_fetch_add(operand->fetch, PR_OP_CONSTANT, sum - (is_linked ? operand->address : 0));
	if (is_linked) {
		pr_arch_push_register(operand->image->arch, operand->image->arch->base->pc,
				      operand->fetch);
		pr_fetch_add(operand->fetch, PR_OP_ADD, 0);
		operand->fetch->leaves_frame = true;
	}
	return true;
}

/* Adds the parts of "(BASE,INDEX,SCALE)" or "[BASE, OFFSET]" to what is on the stack. */
static bool add_parts(const struct operand *operand, const char *text)
{
	OP_AUTO_FREE char *inside = op_strndup(text, strcspn(text, ")]"));
	OP_AUTO_STRINGS parts = { 0 };
	uint64_t scale;

	op_split(inside, ',', &parts);
	for (size_t i = 0; i < parts.count; i++) {
		const char *part = parts.items[i] + (*parts.items[i] == '#');

		/* A symbol's distance from the next instruction is its address. */
		if (!strcmp(part, "%rip"))
			continue;
		if (!push_register(operand, part) && !push_sum(operand, part, strlen(part)))
			return false;
		if (*part == '%' && i + 2 == parts.count &&
		    op_parse_u64(parts.items[i + 1], &scale)) {
			pr_fetch_apply(operand->fetch, PR_OP_MULTIPLY, scale);
			i++;
		}
		pr_fetch_add(operand->fetch, PR_OP_ADD, 0);
	}
	return true;
}

static bool compile(const struct operand *operand, const char *text)
{
	size_t length = strcspn(text, "([");
	bool is_arm = operand->image->elf.machine == EM_AARCH64;

	if (!text[length] && push_register(operand, text))
		return true;
	if (*text == '$' || (is_arm && !text[length]))
		return push_sum(operand, text + (*text == '$'), length - (*text == '$'));
	if (!push_sum(operand, text, length) ||
	    (text[length] && !add_parts(operand, text + length + 1)))
		return false;
	operand->fetch->leaves_frame |= !strstr(text, "sp") && !strstr(text, "bp");
	pr_fetch_add(operand->fetch, PR_OP_LOAD, operand->fetch->type.size);
	return true;
}

struct op_error *pr_usdt_compile(struct pr_image *image, uint64_t address, const char *operand,
				 struct pr_fetch *ret)
{
	const char *at = strchr(operand, '@'), *size = operand + (*operand == '-');

	ret->type = (struct pr_type){ PR_SIGNED, image->arch->base->word_size };
	if (at && isdigit((unsigned char)*size))
		ret->type = (struct pr_type){ at[-1] == 'f'  ? PR_FLOAT :
					      size > operand ? PR_SIGNED :
							       PR_UNSIGNED,
					      (uint32_t)strtoul(size, NULL, 10) };
	if (!compile(&(struct operand){ image, address, ret }, at ? at + 1 : operand) ||
	    !pr_fetch_is_sound(ret) || ret->type.size > 8)
		return op_error_new(ENODATA, "it is in %s, which probes cannot read", operand);
	return NULL;
}
