/*
 * The symbol table that a session keeps for an image; doc/file-format.md gives its layout. It is
 * written in one pass and constant memory, so it is unsorted and holds every alias: the reader
 * passes over it once, and chooses among the few entries that concern it. Reports build the same
 * form in memory from files on disk, so a name does not depend on where it came from.
 */
#ifndef OP_ELF_SYMTAB_H
#define OP_ELF_SYMTAB_H

#include "libop/elf/file.h"
#include "libop/elf/needs.h"

/* These numbers are stored. */
enum op_symtab_kind {
	OP_SYMTAB_FUNCTION = 1,
	/* Has no size of its own: it ends at the next entry, and after `size` bytes at most. */
	OP_SYMTAB_LABEL = 2,
	/* A whole PLT, for the parts of it that are no known stub. */
	OP_SYMTAB_PLT = 3,
	/* A PLT stub that leads to the function of this name. */
	OP_SYMTAB_STUB = 4,
	/* A function that is known only by its unwind rules. No name. */
	OP_SYMTAB_FRAME = 5,
	/* Where something that is not code begins. No name. */
	OP_SYMTAB_BOUNDARY = 6,
	/* Names the source file of the local symbols that follow, up to the next. No address. */
	OP_SYMTAB_FILE = 7,
};

struct op_symtab_entry {
	uint64_t address; /* the link address; for the kernel and modules, as it ran */
	uint32_t size;
	uint8_t kind;
	uint8_t binding; /* STB_ */
	const char *name; /* set by the reader only */
};

/* Of two tables for one build, the richer is the better. */
#define OP_RICHNESS_EXPORTED 0
#define OP_RICHNESS_SUPPLEMENTED 1 /* MiniDebugInfo, or Go's own table */
#define OP_RICHNESS_FULL 2 /* and one more for each entry of .symtab */

struct op_symtab_header {
	struct op_id id;
	uint64_t richness;
	bool trusted; /* its source belonged to root, or to the user who recorded */
	bool partly_trusted; /* the places that a trusted table served have its names */
	bool rests_on_build_id; /* its source was such a debug file: see identity.h */
	bool has_richer_part; /* some entries are from an earlier table, whose source was richer */
	bool trimmed; /* to what some samples need: see trim.h */
};

/* These numbers are stored. */
enum op_symtab_block {
	OP_SYMTAB_BLOCK_NAMES = 1,
	OP_SYMTAB_BLOCK_ENTRIES = 2,
	OP_SYMTAB_BLOCK_SEGMENTS = 3,
	OP_SYMTAB_BLOCK_PACKED = 4,
	OP_SYMTAB_BLOCK_NEEDED = 5,
};

#define OP_SYMTAB_HEADER_SIZE 56
#define OP_SYMTAB_CHECKSUM_SIZE 16
#define OP_SYMTAB_ENTRY_SIZE 18
#define OP_SYMTAB_MAX_SIZE (UINT64_C(512) << 20)

/* The first failure is remembered, and makes every later call do nothing. */
struct op_symtab_writer {
	struct op_buf bytes; /* with no file, the whole table */
	struct op_buf names, entries; /* not yet in a block */
	struct op_hasher *hasher;
	uint64_t size, max_size;
	int fd;
	/* If set, entries that reach these addresses are left out, and so is MiniDebugInfo. */
	const struct op_ranges *reserved;
	int failure; /* an errno value; EDQUOT past `max_size` */
};

/* An `fd` of -1 writes to memory. */
void op_symtab_writer_init(struct op_symtab_writer *writer, int fd, uint64_t max_size,
			   const struct op_symtab_header *header);
void op_symtab_writer_deinit(struct op_symtab_writer *writer);
#define OP_AUTO_SYMTAB_WRITER OP_CLEANUP(op_symtab_writer_deinit) struct op_symtab_writer

void op_symtab_put_segments(struct op_symtab_writer *writer, const struct op_segment *segments,
			    size_t count);
void op_symtab_put_needed(struct op_symtab_writer *writer, const union op_needed *needed);
/* An xz stream that holds more symbols. It is stored as it is, and reports unpack it. */
void op_symtab_copy_packed(struct op_symtab_writer *writer, const struct op_elf *elf,
			   const struct op_elf_section *section);
/* Copies a string table, for op_symtab_put() to refer to until the next op_symtab_put_named(). */
void op_symtab_copy_names(struct op_symtab_writer *writer, const struct op_elf *elf,
			  uint64_t file_offset, uint64_t size);
void op_symtab_put(struct op_symtab_writer *writer, struct op_symtab_entry entry,
		   uint32_t name_offset);
void op_symtab_put_named(struct op_symtab_writer *writer, struct op_symtab_entry entry,
			 const char *name);
OP_MUST_CHECK struct op_error *op_symtab_finish(struct op_symtab_writer *writer);

/* A checked table. It borrows its bytes. */
struct op_symtab {
	struct op_symtab_header header;
	struct op_cursor blocks;
	struct op_cursor packed; /* empty if there is none */
	struct op_cursor segments, needed;
};

/* These fail with EBADMSG on damage, and with ENOTSUP on a newer format. */
OP_MUST_CHECK struct op_error *op_symtab_parse_header(const void *bytes, size_t size,
						      struct op_symtab_header *ret);
OP_MUST_CHECK struct op_error *op_symtab_parse(const void *bytes, size_t size,
					       struct op_symtab *ret);
/* Returns how many there are, up to `capacity`. */
uint32_t op_symtab_segments(const struct op_symtab *table, struct op_segment *ret,
			    uint32_t capacity);

/* Adds the places that a trimmed table was cut down to. */
void op_symtab_needed(const struct op_symtab *table, union op_needed *needed);
/* Copies another table's entries, segments and MiniDebugInfo. */
void op_symtab_put_table(struct op_symtab_writer *writer, const struct op_symtab *table);

/* Arm's marks between code and data, and the assembler's own labels, name and end nothing. */
static inline bool op_symtab_is_mere_mark(const char *label)
{
	return label[0] == '$' || (label[0] == '.' && label[1] == 'L');
}

/* Fills in all but the name, and returns the offset of that. */
static inline uint32_t op_symtab_decode(const void *bytes, struct op_symtab_entry *ret)
{
	struct op_cursor entry = op_cursor_over(bytes, OP_SYMTAB_ENTRY_SIZE);

	ret->address = op_cursor_u64(&entry);
	ret->size = op_cursor_u32(&entry);
	uint32_t name = op_cursor_u32(&entry);

	ret->kind = op_cursor_u8(&entry);
	ret->binding = op_cursor_u8(&entry);
	return name;
}

/* Starts as { .blocks = table->blocks }. */
struct op_symtab_reader {
	struct op_cursor blocks, names, entries;
};

/* These two return false at the end. */
bool op_symtab_next_block(struct op_symtab_reader *reader);

static inline bool op_symtab_next(struct op_symtab_reader *reader, struct op_symtab_entry *ret)
{
	if (!op_cursor_left(&reader->entries) && !op_symtab_next_block(reader))
		return false;
	const void *bytes = op_cursor_bytes(&reader->entries, OP_SYMTAB_ENTRY_SIZE);

	if (!bytes)
		return false;
	uint32_t name = op_symtab_decode(bytes, ret);

	ret->name = name < reader->names.size ? (const char *)reader->names.bytes + name : "";
	return true;
}

#endif
