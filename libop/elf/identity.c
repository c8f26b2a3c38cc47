#include "libop/elf/identity.h"

#include "libop/base/hash.h"
#include "libop/base/text.h"
#include "libop/elf/debuglink.h"
#include "libop/elf/entries.h"
#include "libop/elf/frames.h"
#include "libop/elf/sparse.h"

#define MAX_HASHED_BYTES (UINT64_C(4) << 30)
#define MAX_SUMMED_BYTES (UINT64_C(256) << 20)
#define MAX_NOTE_SIZE 4096

/*
 * Two stripped programs may differ only in the names that their debug files hold. So if one has a
 * debug link, the first bytes of `names` are those of the link's checksum.
 */
enum { HAS_LINK = 0x80, LINK_BYTES = 3 };

/* The bytes of an id. Reports show the first few, so those depend on everything. */
struct parts {
	uint8_t names[7]; /* covers the code too */
	/* SHT_SYMTAB, or in a stripped file SHT_DYNSYM, perhaps with HAS_LINK. */
	uint8_t names_table;
	uint8_t code[8];
	uint8_t layout[8]; /* zeros if the file had no section headers */
};

static const uint8_t no_layout[8];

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
	if (size > *budget)
		return false;
	*budget -= size;
	return op_hash_range(hasher, elf->fd, file_offset, size, -1);
}

static bool is_code(const struct op_elf_section *section)
{
	return (section->flags & SHF_EXECINSTR) && section->size;
}

bool op_elf_is_hollow(const struct op_elf *elf)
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

static bool is_function(const GElf_Sym *symbol)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);

	return symbol->st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_GNU_IFUNC);
}

static void visit_functions(const struct op_elf *elf, uint32_t type, op_elf_name_visitor *visit,
			    void *context)
{
	OP_AUTO_SYMBOLS table = op_elf_symbols(elf->sections.count ? elf : NULL, type);

	op_elf_visit_names(&table, is_function, visit, context);
}

/* A sum, since `strip --strip-debug` keeps the functions but writes their table anew. */
static void add_to_sum(void *sum, const char *name, size_t length, uint64_t elf_vaddr)
{
	*(uint64_t *)sum += op_hash64(name, length) * (2 * elf_vaddr + 1);
}

/* Fills `names`, from `code` and the table that `names_table` calls for. */
static void hash_names(const struct op_elf *elf, struct parts *parts)
{
	struct op_hasher *hasher = op_hasher_create();
	uint64_t sum = 0;

	visit_functions(elf, parts->names_table & (HAS_LINK - 1), add_to_sum, &sum);
	op_hasher_add(hasher, parts->code, sizeof(parts->code));
	add_number(hasher, sum);
	finish(hasher, parts->names, sizeof(parts->names));
}

static void put_link(uint32_t crc, struct parts *parts)
{
	crc = htole32(crc);
	memcpy(parts->names, &crc, LINK_BYTES);
}

struct op_id op_elf_code_id(struct op_elf *elf, const struct op_id *build_id)
{
	struct op_debuglink link = { 0 };
	struct parts parts;

	op_elf_load_sections(elf);
	hash_layout(elf, parts.layout);
	if (op_elf_is_hollow(elf) || !hash_code(elf, build_id, &parts))
		return (struct op_id){ 0 };
	parts.names_table = op_elf_section_of_type(elf, SHT_SYMTAB) ? SHT_SYMTAB : SHT_DYNSYM;
	hash_names(elf, &parts);
	op_debuglink_read(elf, &link);
	if (link.name[0] && parts.names_table == SHT_DYNSYM) {
		parts.names_table |= HAS_LINK;
		put_link(link.crc, &parts);
	}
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
	    (!op_elf_is_hollow(elf) && !hash_code(elf, &image->build_id, &found)))
		return false;
	if (elf->sections.count &&
	    op_elf_section_of_type(elf, wanted.names_table & (HAS_LINK - 1)) &&
	    memcmp(wanted.layout, no_layout, sizeof(no_layout)) != 0)
		hash_names(elf, &found);
	if (wanted.names_table & HAS_LINK) {
		struct op_debuglink link = { 0 };

		memcpy(found.names, wanted.names, LINK_BYTES);
		op_debuglink_read(elf, &link);
		if (link.name[0] && !op_elf_section_of_type(elf, SHT_SYMTAB))
			put_link(link.crc, &found);
	}
	return !memcmp(&found, &wanted, sizeof(found));
}

struct sought_name {
	uint64_t hash;
	bool is_found;
};

struct sought_vec OP_VEC_BODY(struct sought_name);

/* Without its version, which only .symtab spells out. */
static struct sought_name sought(const char *name, size_t length)
{
	const char *version = memchr(name, '@', length);

	return (struct sought_name){ op_hash64(name, version ? (size_t)(version - name) : length) };
}

static int compare_sought(const void *a, const void *b)
{
	return OP_COMPARE(((const struct sought_name *)a)->hash,
			  ((const struct sought_name *)b)->hash);
}

static struct sought_name *find_sought(const struct sought_vec *names, struct sought_name name)
{
	return bsearch(&name, names->items, names->count, sizeof(name), compare_sought);
}

static void add_sought(void *names, const char *name, size_t length, uint64_t elf_vaddr OP_UNUSED)
{
	op_vec_push((struct sought_vec *)names, sought(name, length));
}

static void mark_found(void *names, const char *name, size_t length, uint64_t elf_vaddr OP_UNUSED)
{
	struct sought_name *found = find_sought(names, sought(name, length));

	if (found)
		found->is_found = true;
}

/* Whether a debug file has every function whose name stripping left in the binary. */
static bool has_functions_of(const struct op_elf *debug, const struct op_elf *binary)
{
	OP_AUTO_FREE struct sought_vec names = { 0 };

	visit_functions(binary,
			op_elf_section_of_type(binary, SHT_SYMTAB) ? SHT_SYMTAB : SHT_DYNSYM,
			add_sought, &names);
	if (!names.count || !op_elf_section_of_type(debug, SHT_SYMTAB))
		return true;
	op_vec_sort(&names, compare_sought);
	visit_functions(debug, SHT_SYMTAB, mark_found, &names);
	op_for_each (name, &names)
		if (!find_sought(&names, *name)->is_found)
			return false;
	return true;
}

/* dwz and compression may have followed the making of the link. Go compresses as it links. */
static bool may_be_rewritten(const struct op_elf *debug)
{
	const struct op_elf_section *info = op_elf_section_named(debug, ".debug_info");

	op_for_each (section, &debug->sections)
		if (!strcmp(section->name, ".go.buildinfo"))
			return false;
	return (info && (info->flags & SHF_COMPRESSED)) ||
	       op_elf_section_named(debug, ".zdebug_info") ||
	       op_elf_section_named(debug, ".gnu_debugaltlink") ||
	       op_elf_section_named(debug, ".debug_sup");
}

struct frame_vec OP_VEC_BODY(struct op_elf_frame);

static bool add_frame(void *frames, const struct op_elf_frame *frame)
{
	if (frame->start && frame->size)
		op_vec_push((struct frame_vec *)frames, *frame);
	return true;
}

static int compare_frames(const void *a, const void *b)
{
	return OP_COMPARE(((const struct op_elf_frame *)a)->start,
			  ((const struct op_elf_frame *)b)->start);
}

static int compare_with_inside(const void *elf_vaddr, const void *item)
{
	const struct op_elf_frame *frame = item;
	uint64_t wanted = *(const uint64_t *)elf_vaddr;

	return wanted <= frame->start ? -1 : wanted - frame->start >= frame->size;
}

static const struct op_elf_frame *frame_around(const struct frame_vec *frames, uint64_t elf_vaddr)
{
	return bsearch(&elf_vaddr, frames->items, frames->count, sizeof(*frames->items),
		       compare_with_inside);
}

/*
 * Whether the debug file's functions lie where the binary's unwind rules have theirs. In assembly
 * either may hold several of the other, but one never runs over only one end of the other.
 */
static bool has_bounds_of(const struct op_elf *debug, const struct op_elf *binary)
{
	OP_AUTO_SYMBOLS table = op_elf_symbols(debug, SHT_SYMTAB);
	OP_AUTO_FREE struct frame_vec frames = { 0 };

	op_elf_scan_frames(binary, add_frame, &frames);
	op_vec_sort(&frames, compare_frames);
	for (GElf_Sym symbol; frames.count && op_elf_next_symbol(&table, &symbol);) {
		/* The lowest bit marks Thumb code. */
		uint64_t start =
			symbol.st_value - (debug->machine == EM_ARM ? symbol.st_value & 1 : 0);
		uint64_t end = start + symbol.st_size;

		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
			continue;

		const struct op_elf_frame *first = frame_around(&frames, start);
		const struct op_elf_frame *last = frame_around(&frames, end);

		if ((first && first->start + first->size < end) || (last && last->start > start))
			return false;
	}
	return true;
}

/* Go's own id is made of hashes with slashes between, unless it was chosen, as "redacted" is. */
static bool has_chosen_go_id(const struct op_elf *elf)
{
	OP_AUTO_BUF note = { 0 };

	return op_elf_read_section(elf, op_elf_section_named(elf, ".note.go.buildid"),
				   MAX_NOTE_SIZE, &note) &&
	       note.count && !memchr(note.items, '/', note.count);
}

/* From the binary's link or, with the binary gone, from the id. False if there was no link. */
static bool find_link(const struct op_elf *binary, const struct op_image *image, struct parts *ret)
{
	struct op_debuglink link = { 0 };

	if (binary)
		op_debuglink_read(binary, &link);
	if (link.name[0])
		put_link(link.crc, ret);
	return link.name[0] || (parts_of(image, ret) && (ret->names_table & HAS_LINK));
}

bool op_elf_has_link_checksum(const struct op_elf *debug, const struct op_elf *binary,
			      const struct op_image *image)
{
	struct parts wanted, found;
	uint32_t crc;

	if (!find_link(binary, image, &wanted) || debug->file_size > MAX_HASHED_BYTES ||
	    !op_file_crc(debug->fd, debug->file_size, &crc))
		return false;
	put_link(crc, &found);
	return !memcmp(found.names, wanted.names, LINK_BYTES);
}

bool op_elf_rests_on_build_id(const struct op_elf *debug, const struct op_elf *binary,
			      const struct op_image *image)
{
	struct parts unused;

	return op_elf_is_hollow(debug) && !has_chosen_go_id(debug) &&
	       (!find_link(binary, image, &unused) || may_be_rewritten(debug) ||
		debug->file_size > MAX_SUMMED_BYTES);
}

static bool hollow_file_agrees(const struct op_elf *debug, const struct op_elf *binary,
			       const struct op_image *image)
{
	if (!op_elf_rests_on_build_id(debug, binary, image))
		return op_elf_has_link_checksum(debug, binary, image);
	return !binary || has_bounds_of(debug, binary) ||
	       op_elf_has_link_checksum(debug, binary, image);
}

static bool has_code_of(const struct op_elf *elf, const struct op_image *image)
{
	struct parts wanted, found;

	if (!parts_of(image, &wanted))
		return true;
	found = wanted;
	return hash_code(elf, &image->build_id, &found) && !memcmp(&found, &wanted, sizeof(found));
}

bool op_elf_is_debug_file_of(struct op_elf *elf, const struct op_elf *binary,
			     const struct op_image *image)
{
	struct parts parts;

	if (image->kind != OP_IMAGE_FILE || !image->build_id.size)
		return true;
	if (!op_elf_has_layout_of(elf, image) ||
	    !(op_elf_is_hollow(elf) ? hollow_file_agrees(elf, binary, image) :
				      has_code_of(elf, image)))
		return false;
	if (binary)
		return has_functions_of(elf, binary);
	return !parts_of(image, &parts) || op_elf_is_build_of(elf, image);
}

struct op_id op_image_code_id(const struct op_image *image)
{
	struct parts parts;
	struct op_id id = { parts_of(image, &parts) ? sizeof(parts.code) : 0 };

	memcpy(id.bytes, parts.code, id.size);
	return id;
}

bool op_images_share_code(const struct op_image *a, const struct op_image *b)
{
	struct parts left, right;

	return parts_of(a, &left) && parts_of(b, &right) &&
	       !memcmp(left.code, right.code, sizeof(left.code)) &&
	       (left.names_table != right.names_table || op_id_equal(&a->id, &b->id));
}

bool op_images_clash(const struct op_image *a, const struct op_image *b)
{
	struct parts left, right;

	return op_id_equal(&a->build_id, &b->build_id) && parts_of(a, &left) &&
	       parts_of(b, &right) && !op_images_share_code(a, b) &&
	       /* Without section headers, the same code has another hash. */
	       !memcmp(left.layout, right.layout, sizeof(left.layout));
}
