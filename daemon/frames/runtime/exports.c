#include "daemon/frames/runtime/exports.h"

#include "libop/base/file.h"
#include "libop/elf/entries.h"

/* Of each table. Node.js, the largest runtime, exports 5 MB of names. */
#define MAX_NAMES_SIZE ((size_t)16 << 20)
/* A name is also found at the end of each longer one that ends with it. */
#define MAX_PLACES 64
/* Linkers make only a few symbols share a bucket. */
#define MAX_CHAIN 256

void opd_exports_deinit(struct opd_exports *file)
{
	op_elf_deinit(&file->elf);
}

/* Where a name lies among a table's names, which are not loaded. */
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

static bool has_name(const struct op_elf_symbols *table, const Elf64_Sym *symbol, const char *name)
{
	OP_AUTO_BUF found = { 0 };
	size_t size = strlen(name) + 1;

	return op_elf_read(table->entries.elf, table->names_offset + symbol->st_name, size, size,
			   &found) &&
	       !memcmp(found.items, name, size);
}

/*
 * As the dynamic loader does, so that a program which is no runtime costs a few small reads. After
 * the header come a Bloom filter, each bucket's first symbol, and each symbol's hash, whose lowest
 * bit marks the last of its bucket.
 */
static struct opd_export find_by_hash(const struct op_elf_symbols *table, uint64_t file_offset,
				      const char *name)
{
	struct {
		uint32_t bucket_count, first_symbol, filter_words, filter_shift;
	} header;
	uint32_t hash = (uint32_t)elf_gnu_hash(name), index, link = 0;
	int fd = table->entries.elf->fd;
	Elf64_Sym symbol;

	if (!op_read_at(fd, &header, sizeof(header), file_offset) || !header.bucket_count)
		return (struct opd_export){ 0 };

	uint64_t buckets = file_offset + sizeof(header) + header.filter_words * UINT64_C(8);
	uint64_t hashes = buckets + ((uint64_t)header.bucket_count - header.first_symbol) * 4;

	if (!op_read_at(fd, &index, 4, buckets + hash % header.bucket_count * UINT64_C(4)) ||
	    !index)
		return (struct opd_export){ 0 };
	for (uint64_t i = index; !(link & 1) && i - index < MAX_CHAIN && i < table->entries.count &&
				 op_read_at(fd, &link, 4, hashes + i * 4);
	     i++)
		if ((link | 1) == (hash | 1) &&
		    op_read_at(fd, &symbol, sizeof(symbol),
			       table->entries.file_offset + i * sizeof(symbol)) &&
		    symbol.st_shndx != SHN_UNDEF && has_name(table, &symbol, name))
			return (struct opd_export){ symbol.st_value, symbol.st_size };
	return (struct opd_export){ 0 };
}

static struct opd_export find(struct op_elf *elf, uint32_t type, const char *name)
{
	bool is_usable = elf->address_size == 8 && !elf->big_endian && op_elf_load_sections(elf);
	const struct op_elf_section *index = op_elf_section_of_type(elf, SHT_GNU_HASH);
	OP_AUTO_SYMBOLS table = op_elf_symbols(is_usable ? elf : NULL, type);
	OP_AUTO_FREE struct op_u64_vec places = { 0 };

	if (table.entries.count && index && type == SHT_DYNSYM)
		return find_by_hash(&table, index->file_offset, name);
	if (table.entries.count && table.names_size <= MAX_NAMES_SIZE)
		find_name(&table, name, &places);
	for (GElf_Sym symbol; places.count && op_elf_next_symbol(&table, &symbol);)
		op_for_each (place, &places)
			if (symbol.st_name == *place && symbol.st_shndx != SHN_UNDEF)
				return (struct opd_export){ symbol.st_value, symbol.st_size };
	return (struct opd_export){ 0 };
}

struct opd_export opd_exports_find(struct opd_exports *file, const char *name)
{
	return find(&file->elf, SHT_DYNSYM, name);
}

struct opd_export opd_exports_find_any(struct opd_exports *file, const char *name)
{
	struct opd_export found = opd_exports_find(file, name);

	return found.elf_vaddr ? found : find(&file->elf, SHT_SYMTAB, name);
}

static bool is_in_bss(const struct op_elf *elf, uint64_t elf_vaddr, size_t size)
{
	op_for_each (section, &elf->sections)
		if (section->type == SHT_NOBITS && size <= section->size &&
		    elf_vaddr - section->elf_vaddr <= section->size - size)
			return true;
	return false;
}

bool opd_exports_read(const struct opd_exports *file, uint64_t elf_vaddr, void *ret, size_t size)
{
	uint64_t file_offset, left;

	if (op_elf_locate(&file->elf, elf_vaddr, &file_offset, &left))
		return size <= left && op_read_at(file->elf.fd, ret, size, file_offset);
	memset(ret, 0, size);
	return elf_vaddr && is_in_bss(&file->elf, elf_vaddr, size);
}
