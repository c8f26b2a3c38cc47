#include "libop/elf/trim.h"

#include <errno.h>
#include <sys/stat.h>

#include "libop/base/hash.h"
#include "libop/base/intern.h"
#include "libop/elf/inspect.h"

#define NAME_WINDOW 256
#define RUNNING_NAME_WINDOW 8192
#define SIEVE_BITS 16
#define MAX_NAME_SIZE (1 << 20)
#define ENTRIES_AT_ONCE 2048
/* Reports find where the kernel lay by this symbol. */
#define KERNEL_ANCHOR "_stext"

struct block {
	uint32_t type;
	uint64_t start, size;
};

struct entry {
	struct op_symtab_entry fields;
	uint64_t name_at; /* in the file; 0 for no name */
	uint32_t number;
};

/* What starts after one range and before the next. */
struct gap {
	uint64_t first_start, last_start;
	bool used;
};

struct choice {
	uint64_t address, name_at;
	uint32_t number;
	uint32_t gap; /* it stays only if it starts last there; OP_NONE if it stays anyway */
	bool is_local;
};

struct trim {
	struct op_elf file; /* only for reading: it is not ELF */
	struct op_symtab_writer *writer;
	OP_VEC(struct block) blocks;
	struct op_buf names; /* a window */
	uint64_t names_at;

	struct op_ranges ranges;
	struct gap *gaps; /* one more than there are ranges */
	OP_VEC(struct choice) chosen; /* in order */
	size_t sift_at, next_chosen;
	bool has_labels, is_kernel;

	struct op_interner local_names;
	uint64_t sieve[(1 << SIEVE_BITS) / 64]; /* few other names pass it */
	OP_TABLE(uint64_t) namesakes; /* where those names lie */
	struct entry source_file; /* the one in force, until it has been written */
	OP_TABLE(uint64_t) written; /* hashes */
};

static void trim_deinit(struct trim *trim)
{
	op_vec_deinit(&trim->blocks);
	op_vec_deinit(&trim->names);
	op_ranges_deinit(&trim->ranges);
	free(trim->gaps);
	op_vec_deinit(&trim->chosen);
	op_interner_deinit(&trim->local_names);
	op_table_deinit(&trim->namesakes);
	op_table_deinit(&trim->written);
}

static struct op_cursor read_part(struct trim *trim, uint64_t at, uint64_t size, struct op_buf *ret)
{
	if (!op_elf_read(&trim->file, at, size, MAX_NAME_SIZE, ret))
		trim->writer->failure = EIO;
	return op_cursor_over(ret->items, ret->count);
}

static void list_blocks(struct trim *trim)
{
	OP_AUTO_BUF bytes = { 0 };

	for (uint64_t at = OP_SYMTAB_HEADER_SIZE;
	     at + OP_SYMTAB_CHECKSUM_SIZE < trim->file.file_size && !trim->writer->failure;) {
		struct op_cursor head = read_part(trim, at, 8, &bytes);
		struct block block = { .type = op_cursor_u32(&head), .start = at + 8 };

		block.size = op_cursor_u32(&head);
		op_vec_push(&trim->blocks, block);
		at = block.start + block.size;
	}
}

/* Good until the next call. */
static const char *name_at(struct trim *trim, uint64_t at)
{
	bool is_near = at - trim->names_at < trim->names.count + RUNNING_NAME_WINDOW / 8;

	for (size_t size = is_near ? RUNNING_NAME_WINDOW : NAME_WINDOW; at && size <= MAX_NAME_SIZE;
	     size *= 4) {
		uint64_t into = at - trim->names_at;

		if (into < trim->names.count &&
		    memchr(trim->names.items + into, 0, trim->names.count - into))
			return (const char *)trim->names.items + into;
		trim->names_at = at;
		read_part(trim, at, OP_MIN(size, trim->file.file_size - at), &trim->names);
	}
	return "";
}

static inline __attribute__((always_inline)) void visit_entries(
	struct trim *trim, void (*visit)(struct trim *trim, const struct entry *entry))
{
	const uint64_t step = (uint64_t)ENTRIES_AT_ONCE * OP_SYMTAB_ENTRY_SIZE;
	OP_AUTO_BUF bytes = { 0 };
	struct block names = { 0 };
	struct entry entry = { 0 };

	op_for_each (block, &trim->blocks) {
		if (block->type == OP_SYMTAB_BLOCK_NAMES)
			names = *block;
		for (uint64_t done = 0;
		     block->type == OP_SYMTAB_BLOCK_ENTRIES && done < block->size; done += step) {
			struct op_cursor entries =
				read_part(trim, block->start + done,
					  OP_MIN(block->size - done, step), &bytes);

			for (const void *raw;
			     (raw = op_cursor_bytes(&entries, OP_SYMTAB_ENTRY_SIZE));
			     entry.number++) {
				uint32_t name = op_symtab_decode(raw, &entry.fields);

				entry.name_at = name < names.size ? names.start + name : 0;
				visit(trim, &entry);
			}
		}
	}
}

/* Drops the choices that a later start in their gap has overtaken. */
static void sift(struct trim *trim)
{
	size_t kept = 0;

	op_for_each (choice, &trim->chosen)
		if (choice->gap == OP_NONE || choice->address == trim->gaps[choice->gap].last_start)
			trim->chosen.items[kept++] = *choice;
	trim->chosen.count = kept;
	trim->sift_at = 2 * kept + ENTRIES_AT_ONCE;
}

static void choose(struct trim *trim, const struct entry *entry)
{
	const struct op_symtab_entry *it = &entry->fields;

	if (it->kind == OP_SYMTAB_FILE)
		return;
	bool is_label = it->kind == OP_SYMTAB_LABEL;
	size_t index = op_ranges_find(&trim->ranges, it->address);
	struct gap *gap = &trim->gaps[index];
	bool in_gap = !op_ranges_reach(&trim->ranges, index, it->address, 0);
	bool reaches = !in_gap || (!is_label && it->kind != OP_SYMTAB_BOUNDARY &&
				   op_ranges_reach(&trim->ranges, index, it->address, it->size));
	bool is_last = in_gap && (!gap->used || it->address >= gap->last_start);

	if (!reaches && !is_last && it->address >= gap->first_start)
		return;
	if (is_label && op_symtab_is_mere_mark(name_at(trim, entry->name_at)))
		return;
	if (in_gap)
		*gap = (struct gap){ gap->used ? OP_MIN(gap->first_start, it->address) :
						 it->address,
				     OP_MAX(gap->last_start, it->address), true };
	if (!reaches && (!is_last || index == trim->ranges.list.count))
		return;
	trim->has_labels |= is_label;
	if (trim->chosen.count >= trim->sift_at)
		sift(trim);
	op_vec_push(&trim->chosen,
		    { it->address, entry->name_at, entry->number,
		      reaches ? OP_NONE : (uint32_t)index,
		      it->binding == STB_LOCAL && (is_label || it->kind == OP_SYMTAB_FUNCTION) });
}

/* From its length and its end, where names differ most. */
static uint32_t sieve_hole(const char *name, size_t length)
{
	uint64_t end = 0;

	if (length >= sizeof(end))
		memcpy(&end, name + length - sizeof(end), sizeof(end));
	return (uint32_t)((end + length) * 0x9e3779b97f4a7c15U >> (64 - SIEVE_BITS));
}

static void add_local_name(struct trim *trim, const char *name, size_t length)
{
	uint32_t hole = sieve_hole(name, length);

	trim->sieve[hole / 64] |= UINT64_C(1) << hole % 64;
	op_intern_id(&trim->local_names, name, length);
}

static bool is_local_name(const struct trim *trim, const char *name, size_t length)
{
	uint32_t hole = sieve_hole(name, length);

	return length && trim->sieve[hole / 64] >> hole % 64 & 1 &&
	       op_interner_find(&trim->local_names, name);
}

static void find_names_in(struct trim *trim, const struct block *block)
{
	OP_AUTO_BUF chunk = { 0 };

	for (uint64_t done = 0; done < block->size && !trim->writer->failure;) {
		read_part(trim, block->start + done, OP_MIN(block->size - done, OP_ELF_WINDOW_SIZE),
			  &chunk);
		const char *text = op_buf_text(&chunk);
		size_t at = 0;

		for (size_t length;
		     at < chunk.count && at + (length = strlen(text + at)) < chunk.count;
		     at += length + 1)
			if (is_local_name(trim, text + at, length))
				op_set_id(&trim->namesakes, block->start + done + at);
		done += at ? at : chunk.count;
	}
}

/* Equal names are one string, which may be the tail of another, or else are whole strings. */
static void find_namesakes(struct trim *trim)
{
	op_for_each (choice, &trim->chosen) {
		const char *name = choice->is_local ? name_at(trim, choice->name_at) : "";

		if (!*name)
			continue;
		op_set_id(&trim->namesakes, choice->name_at);
		add_local_name(trim, name, strlen(name));
		/* opgprof charges f.part.0 to f. */
		add_local_name(trim, name, strcspn(name, "."));
	}
	if (trim->is_kernel)
		add_local_name(trim, KERNEL_ANCHOR, strlen(KERNEL_ANCHOR));
	op_for_each (block, &trim->blocks)
		if (block->type == OP_SYMTAB_BLOCK_NAMES && trim->local_names.entries.count)
			find_names_in(trim, block);
}

static void write_entry(struct trim *trim, const struct entry *entry)
{
	struct op_symtab_entry fields = entry->fields;
	bool is_chosen = trim->next_chosen < trim->chosen.count &&
			 trim->chosen.items[trim->next_chosen].number == entry->number;

	trim->next_chosen += is_chosen;
	if (fields.kind == OP_SYMTAB_FILE)
		trim->source_file = *entry;
	if (!is_chosen && ((fields.kind != OP_SYMTAB_FUNCTION && fields.kind != OP_SYMTAB_LABEL) ||
			   op_set_find(&trim->namesakes, entry->name_at) == OP_NONE))
		return;
	/* Nothing that stays would end it. */
	if (!is_chosen && fields.kind == OP_SYMTAB_LABEL)
		fields.size = 0;
	if (trim->source_file.fields.kind && fields.binding == STB_LOCAL) {
		op_symtab_put_named(trim->writer, trim->source_file.fields,
				    name_at(trim, trim->source_file.name_at));
		trim->source_file = (struct entry){ 0 };
	}
	bool has_name = fields.kind != OP_SYMTAB_FRAME && fields.kind != OP_SYMTAB_BOUNDARY;
	const char *name = has_name ? name_at(trim, entry->name_at) : "";
	const uint64_t key[] = { fields.address, fields.size, fields.kind, fields.binding,
				 op_hash64(name, strlen(name)) };
	uint32_t count = trim->written.count;

	/* .dynsym repeats .symtab, and a table may have taken in an earlier one. */
	if (op_set_id(&trim->written, op_hash64(key, sizeof(key))) == count)
		op_symtab_put_named(trim->writer, fields, name);
}

static void write_boundaries(struct trim *trim)
{
	for (size_t i = 0; trim->has_labels && i <= trim->ranges.list.count; i++)
		if (trim->gaps[i].used)
			op_symtab_put_named(
				trim->writer,
				(struct op_symtab_entry){ .address = trim->gaps[i].first_start,
							  .kind = OP_SYMTAB_BOUNDARY },
				"");
}

/* Passes on what is not an entry. The segments also turn the needed offsets into addresses. */
static void take_other_blocks(struct trim *trim, const union op_needed *needed)
{
	struct op_segment segments[OP_MAX_SEGMENTS];
	struct op_symtab table = { 0 };
	OP_AUTO_BUF bytes = { 0 };

	op_for_each (block, &trim->blocks)
		if (block->type == OP_SYMTAB_BLOCK_SEGMENTS)
			table.segments = read_part(trim, block->start, block->size, &bytes);
		else if (block->type == OP_SYMTAB_BLOCK_PACKED)
			op_symtab_copy_packed(trim->writer, &trim->file,
					      &(struct op_elf_section){ .file_offset = block->start,
									.size = block->size });
	uint32_t count = op_symtab_segments(&table, segments, OP_MAX_SEGMENTS);

	trim->is_kernel = !count;
	op_symtab_put_segments(trim->writer, segments, count);
	op_symtab_put_needed(trim->writer, needed);
	op_ranges_init(&trim->ranges, needed, segments, count);
}

void op_symtab_trim(int fd, const union op_needed *needed, struct op_symtab_writer *writer)
{
	OP_CLEANUP(trim_deinit) struct trim trim = { .file.fd = fd, .writer = writer };
	struct stat status;

	if (fstat(fd, &status)) {
		writer->failure = errno;
		return;
	}
	trim.file.file_size = (uint64_t)status.st_size;
	list_blocks(&trim);
	take_other_blocks(&trim, needed);
	trim.gaps = op_calloc(trim.ranges.list.count + 1, sizeof(*trim.gaps));
	visit_entries(&trim, choose);
	sift(&trim);
	find_namesakes(&trim);
	visit_entries(&trim, write_entry);
	write_boundaries(&trim);
}
