#include "libop/elf/identity.h"

#include "libop/base/hash.h"
#include "libop/base/text.h"

#define MAX_HASHED_BYTES (UINT64_C(4) << 30)

enum { MAX_SYMBOLS = 1 << 22, BATCH_SYMBOLS = 1 << 18, MAX_HASHED_NAME = 4096 };

/* The bytes of an id. Reports show the first few, so those depend on everything. */
struct parts {
	uint8_t names[7]; /* covers the code too */
	uint8_t names_table; /* SHT_SYMTAB, or in a stripped file SHT_DYNSYM */
	uint8_t code[8];
	uint8_t layout[8]; /* zeros if the file had no section headers */
};

static const uint8_t no_layout[8];

struct function {
	uint64_t name_offset, elf_vaddr;
};

struct function_vec OP_VEC_BODY(struct function);

/* Ids are stored, so numbers are hashed in one byte order. */
static void add_number(struct op_hasher *hasher, uint64_t number)
{
	number = htole64(number);
	op_hasher_add(hasher, &number, sizeof(number));
}

static void finish(struct op_hasher *hasher, uint8_t *ret, size_t size)
{
	uint8_t hash[16];

	op_hasher_finish(hasher, hash);
	memcpy(ret, hash, size);
}

/* `budget` bounds the work on a file whose headers name the same bytes over and over. */
static bool add_range(struct op_hasher *hasher, const struct op_elf *elf, uint64_t file_offset,
		      uint64_t size, uint64_t *budget)
{
	OP_AUTO_BUF chunk = { 0 };

	if (size > *budget)
		return false;
	*budget -= size;
	for (uint64_t at = 0; at < size; at += chunk.count) {
		if (!op_elf_read(elf, file_offset + at, OP_MIN(size - at, OP_ELF_WINDOW_SIZE),
				 OP_ELF_WINDOW_SIZE, &chunk))
			return false;
		op_hasher_add(hasher, chunk.items, chunk.count);
	}
	return true;
}

static bool is_code(const struct op_elf_section *section)
{
	return (section->flags & SHF_EXECINSTR) && section->size;
}

/* A separate debug file keeps the headers of the code's sections, but not their contents. */
static bool is_hollow(const struct op_elf *elf)
{
	bool hollow = false;

	op_for_each (section, &elf->sections) {
		if (is_code(section) && section->type != SHT_NOBITS)
			return false;
		hollow |= is_code(section);
	}
	return hollow;
}

static void hash_layout(const struct op_elf *elf, uint8_t ret[8])
{
	struct op_hasher *hasher = op_hasher_create();
	bool has_code = false;

	op_for_each (section, &elf->sections)
		if (is_code(section)) {
			add_number(hasher, section->elf_vaddr);
			add_number(hasher, section->size);
			has_code = true;
		}
	finish(hasher, ret, 8);
	if (!has_code)
		memset(ret, 0, 8);
}

/* Go's table of functions survives stripping, and holds both names and unwind rules. */
static bool add_sections(struct op_hasher *hasher, const struct op_elf *elf)
{
	uint64_t budget = MAX_HASHED_BYTES;

	op_for_each (section, &elf->sections)
		if (section->type != SHT_NOBITS &&
		    (is_code(section) || op_ends_with(section->name, ".gopclntab")) &&
		    !add_range(hasher, elf, section->file_offset, section->size, &budget))
			return false;
	return true;
}

/* The file's own header may lie in a segment of code, and stripping rewrites it. */
static bool add_segments(struct op_hasher *hasher, const struct op_elf *elf)
{
	uint64_t budget = MAX_HASHED_BYTES;

	op_for_each (header, &elf->headers) {
		uint64_t skipped =
			header->file_offset ? 0 : OP_MIN(sizeof(Elf64_Ehdr), header->file_size);

		if (header->type == PT_LOAD && (header->flags & PF_X) &&
		    !add_range(hasher, elf, header->file_offset + skipped,
			       header->file_size - skipped, &budget))
			return false;
	}
	return true;
}

/* Fills `code`, in the way that `layout` calls for. */
static bool hash_code(const struct op_elf *elf, const struct op_id *build_id, struct parts *parts)
{
	struct op_hasher *hasher = op_hasher_create();
	bool has_sections = memcmp(parts->layout, no_layout, sizeof(no_layout)) != 0;

	op_hasher_add(hasher, build_id->bytes, sizeof(build_id->bytes));
	op_hasher_add(hasher, parts->layout, sizeof(parts->layout));

	bool whole = has_sections ? add_sections(hasher, elf) : add_segments(hasher, elf);

	finish(hasher, parts->code, sizeof(parts->code));
	return whole;
}

static void add_if_function(const struct op_elf *elf, struct op_cursor symbol,
			    struct function_vec *ret)
{
	struct function function = { .name_offset = op_elf_u32(elf, &symbol) };

	if (elf->address_size == 4) {
		function.elf_vaddr = op_elf_u32(elf, &symbol);
		op_cursor_u32(&symbol);
	}

	unsigned type = ELF64_ST_TYPE(op_cursor_u8(&symbol));

	op_cursor_u8(&symbol);

	bool is_defined = op_cursor_u16(&symbol) != SHN_UNDEF;

	if (elf->address_size == 8)
		function.elf_vaddr = op_elf_word(elf, &symbol);
	if (is_defined && (type == STT_FUNC || type == STT_GNU_IFUNC))
		op_vec_push(ret, function);
}

static int compare_name_offsets(const void *a, const void *b)
{
	return OP_COMPARE(((const struct function *)a)->name_offset,
			  ((const struct function *)b)->name_offset);
}

/* Empties the batch. Sorted, its names are read in one pass. */
static uint64_t sum_names(const struct op_elf *elf, const struct op_elf_section *strings,
			  struct function_vec *batch)
{
	OP_AUTO_FREE struct op_elf_window window = { .elf = elf };
	uint64_t sum = 0;

	op_vec_sort(batch, compare_name_offsets);
	op_for_each (function, batch) {
		if (function->name_offset >= strings->size)
			break;

		struct op_cursor name = op_elf_window_at(
			&window, strings->file_offset + function->name_offset,
			(size_t)OP_MIN(strings->size - function->name_offset, MAX_HASHED_NAME));

		if (name.failed)
			break;
		sum += op_hash64(name.bytes, strnlen((const char *)name.bytes, name.size)) *
		       (2 * function->elf_vaddr + 1);
	}
	batch->count = 0;
	return sum;
}

/* A sum, since `strip --strip-debug` keeps the functions but writes their table anew. */
static uint64_t sum_functions(const struct op_elf *elf, const struct op_elf_section *table)
{
	size_t size = elf->address_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
	OP_AUTO_FREE struct op_elf_window window = { .elf = elf };
	OP_AUTO_FREE struct function_vec batch = { 0 };
	uint64_t sum = 0;

	if (!table || table->link >= elf->sections.count)
		return 0;

	const struct op_elf_section *strings = &elf->sections.items[table->link];

	for (uint64_t i = 0; i < OP_MIN(table->size / size, MAX_SYMBOLS); i++) {
		struct op_cursor symbol =
			op_elf_window_at(&window, table->file_offset + i * size, size);

		if (symbol.failed)
			break;
		add_if_function(elf, symbol, &batch);
		if (batch.count == BATCH_SYMBOLS)
			sum += sum_names(elf, strings, &batch);
	}
	return sum + sum_names(elf, strings, &batch);
}

/* Fills `names`, from `code` and the table that `names_table` calls for. */
static void hash_names(const struct op_elf *elf, struct parts *parts)
{
	struct op_hasher *hasher = op_hasher_create();

	op_hasher_add(hasher, parts->code, sizeof(parts->code));
	add_number(hasher, sum_functions(elf, op_elf_section_of_type(elf, parts->names_table)));
	finish(hasher, parts->names, sizeof(parts->names));
}

struct op_id op_elf_code_id(struct op_elf *elf, const struct op_id *build_id)
{
	struct parts parts;

	op_elf_load_sections(elf);
	hash_layout(elf, parts.layout);
	if (is_hollow(elf) || !hash_code(elf, build_id, &parts))
		return (struct op_id){ 0 };
	parts.names_table = op_elf_section_of_type(elf, SHT_SYMTAB) ? SHT_SYMTAB : SHT_DYNSYM;
	hash_names(elf, &parts);
	return op_id_from_bytes(&parts, sizeof(parts));
}

/* Sizes are not compared, since older versions of perf padded build-ids with zeros. */
static bool has_only_build_id(const struct op_image *image)
{
	return !memcmp(image->id.bytes, image->build_id.bytes, sizeof(image->id.bytes));
}

static bool parts_of(const struct op_image *image, struct parts *ret)
{
	memcpy(ret, image->id.bytes, sizeof(*ret));
	return image->kind == OP_IMAGE_FILE && image->id.size == sizeof(*ret) &&
	       !has_only_build_id(image);
}

/* Format version 1 hashed the build-id and .strtab of a file that had that table and no DWARF. */
static bool has_version_1_names(const struct op_elf *elf, const struct op_image *image)
{
	const struct op_elf_section *names = op_elf_section_named(elf, ".strtab");
	uint64_t budget = MAX_HASHED_BYTES;
	struct op_id id = { .size = 16 };

	if (!names || op_elf_section_named(elf, ".debug_info") ||
	    op_elf_section_named(elf, ".zdebug_info"))
		return true;

	struct op_hasher *hasher = op_hasher_create();

	op_hasher_add(hasher, image->build_id.bytes, sizeof(image->build_id.bytes));

	bool whole = add_range(hasher, elf, names->file_offset, names->size, &budget);

	op_hasher_finish(hasher, id.bytes);
	return !whole || op_id_equal(&id, &image->id);
}

bool op_elf_has_layout_of(struct op_elf *elf, const struct op_image *image)
{
	struct parts wanted;
	uint8_t found[8];

	if (!parts_of(image, &wanted) || !memcmp(wanted.layout, no_layout, sizeof(no_layout)))
		return true;
	op_elf_load_sections(elf);
	hash_layout(elf, found);
	return !memcmp(found, wanted.layout, sizeof(found));
}

bool op_elf_is_build_of(struct op_elf *elf, const struct op_image *image)
{
	struct parts wanted;

	op_elf_load_sections(elf);
	if (!parts_of(image, &wanted))
		return image->kind != OP_IMAGE_FILE || has_only_build_id(image) ||
		       has_version_1_names(elf, image);

	struct parts found = wanted;

	if (!op_elf_has_layout_of(elf, image) ||
	    (!is_hollow(elf) && !hash_code(elf, &image->build_id, &found)))
		return false;
	if (elf->sections.count && op_elf_section_of_type(elf, wanted.names_table) &&
	    memcmp(wanted.layout, no_layout, sizeof(no_layout)) != 0)
		hash_names(elf, &found);
	return !memcmp(&found, &wanted, sizeof(found));
}

bool op_images_share_code(const struct op_image *a, const struct op_image *b)
{
	struct parts left, right;

	return parts_of(a, &left) && parts_of(b, &right) &&
	       !memcmp(left.code, right.code, sizeof(left.code)) &&
	       (left.names_table != right.names_table || op_id_equal(&a->id, &b->id));
}
