#include "libop/elf/lookup.h"

#include "libop/base/file.h"

/* Of a table that is searched from end to end. Node.js exports 5 MB of names. */
#define MAX_NAMES_SIZE ((size_t)16 << 20)
/* A name is also found at the end of each longer one that ends with it. */
#define MAX_PLACES 64
/* Linkers make only a few symbols share a bucket. */
#define MAX_CHAIN 256

static void find_name(const struct op_elf_symbols *table, const char *name, struct op_u64_vec *ret)
{
	size_t size = strlen(name) + 1;
	OP_AUTO_BUF part = { 0 };

	for (uint64_t start = 0; start < table->names_size; start += OP_ELF_WINDOW_SIZE) {
		if (!op_elf_read(table->entries.elf, table->names_offset + start,
				 OP_MIN(table->names_size - start, OP_ELF_WINDOW_SIZE + size - 1),
				 SIZE_MAX, &part))
			return;
		for (const uint8_t *at = part.items, *end = at + part.count;
		     ret->count < MAX_PLACES && (at = memmem(at, (size_t)(end - at), name, size));
		     at += size)
			op_vec_push(ret, start + (uint64_t)(at - part.items));
	}
}

static bool find_by_search(struct op_elf_symbols *table, const char *name, GElf_Sym *ret)
{
	OP_AUTO_FREE struct op_u64_vec places = { 0 };

	if (table->names_size <= MAX_NAMES_SIZE)
		find_name(table, name, &places);
	for (table->entries.next = 0; places.count && op_elf_next_symbol(table, ret);)
		op_for_each (place, &places)
			if (ret->st_name == *place && ret->st_shndx != SHN_UNDEF)
				return true;
	return false;
}

static bool has_name(const struct op_elf_symbols *table, const GElf_Sym *symbol, const char *name)
{
	OP_AUTO_BUF found = { 0 };
	size_t size = strlen(name) + 1;

	return op_elf_read(table->entries.elf, table->names_offset + symbol->st_name, size, size,
			   &found) &&
	       !memcmp(found.items, name, size);
}

static bool read_u32(const struct op_elf *elf, uint64_t file_offset, uint32_t *ret)
{
	return op_read_at(elf->fd, ret, sizeof(*ret), file_offset) &&
	       op_elf_convert(elf, ELF_T_WORD, ret, sizeof(*ret));
}

/*
 * As the dynamic loader does. After a header of four words come a Bloom filter, each bucket's first
 * symbol, and each symbol's hash, whose lowest bit marks the last of its bucket.
 */
static bool find_by_hash(struct op_elf_symbols *table, uint64_t file_offset, const char *name,
			 bool is_import, GElf_Sym *ret)
{
	const struct op_elf *elf = table->entries.elf;
	uint32_t hash = (uint32_t)elf_gnu_hash(name), link = 0;
	uint32_t bucket_count, first_symbol, filter_words, index;

	if (!read_u32(elf, file_offset, &bucket_count) || !bucket_count ||
	    !read_u32(elf, file_offset + 4, &first_symbol) ||
	    !read_u32(elf, file_offset + 8, &filter_words))
		return false;

	uint64_t buckets = file_offset + 16 + (uint64_t)filter_words * elf->address_size;
	uint64_t hashes = buckets + ((uint64_t)bucket_count - first_symbol) * 4;

	if (!read_u32(elf, buckets + hash % bucket_count * UINT64_C(4), &index) || !index)
		return false;
	for (uint64_t i = index;
	     !(link & 1) && i - index < MAX_CHAIN && read_u32(elf, hashes + i * 4, &link); i++)
		if ((link | 1) == (hash | 1) && op_elf_symbol_at(table, i, ret) &&
		    (ret->st_shndx == SHN_UNDEF) == is_import && has_name(table, ret, name))
			return true;
	return false;
}

static const struct op_elf_section *index_of(const struct op_elf_symbols *table)
{
	return table->is_dynamic && table->entries.count ?
		       op_elf_section_of_type(table->entries.elf, SHT_GNU_HASH) :
		       NULL;
}

bool op_elf_find_symbol(struct op_elf_symbols *table, const char *name, GElf_Sym *ret)
{
	const struct op_elf_section *index = index_of(table);

	if (!table->entries.count)
		return false;
	return index ? find_by_hash(table, index->file_offset, name, false, ret) :
		       find_by_search(table, name, ret);
}

struct sought {
	const char *name;
	bool is_found;
};

static bool is_undefined(const GElf_Sym *symbol)
{
	return symbol->st_shndx == SHN_UNDEF;
}

static void compare_name(void *context, const char *name, size_t length,
			 uint64_t elf_vaddr OP_UNUSED)
{
	struct sought *sought = context;

	sought->is_found |= length == strlen(sought->name) && !memcmp(name, sought->name, length);
}

/* Imports come before the symbols that are hashed, but for those whose addresses are taken. */
bool op_elf_imports(struct op_elf_symbols *table, const char *name)
{
	const struct op_elf_section *index = index_of(table);
	uint64_t count = table->entries.count;
	struct sought sought = { name };
	uint32_t first_hashed;
	GElf_Sym symbol;

	if (index && find_by_hash(table, index->file_offset, name, true, &symbol))
		return true;
	/* With nothing to hash, GNU ld says that the first is 1. */
	if (index && read_u32(table->entries.elf, index->file_offset + 4, &first_hashed) &&
	    first_hashed > 1)
		table->entries.count = OP_MIN(count, first_hashed);
	table->entries.next = 0;
	op_elf_visit_names(table, is_undefined, compare_name, &sought);
	table->entries.count = count;
	return sought.is_found;
}
