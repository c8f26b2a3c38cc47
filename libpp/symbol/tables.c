#include "libpp/symbol/tables.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "config.h"
#ifdef HAVE_LZMA
#include <lzma.h>
#endif

#include "libop/base/file.h"
#include "libop/elf/extract.h"
#include "libop/elf/inspect.h"
#include "libop/elf/kallsyms.h"
#include "libop/elf/keep.h"
#include "libpp/symbol/foreign.h"

#define MAX_UNPACKED_BYTES (UINT64_C(256) << 20)
#define MAX_NOTE_BYTES 65536
/* Unmapping interrupts the other threads, which costs more than copying this much. */
#define MAX_COPIED_BYTES 65536

void pp_tables_deinit(struct pp_tables *tables)
{
	if (tables->mapping)
		munmap(tables->mapping, tables->mapping_size);
	free(tables->copy);
	for (size_t i = 0; i < OP_ARRAY_SIZE(tables->built); i++)
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it loses arrays in copied structs. */
		op_vec_deinit(&tables->built[i]);
	op_error_destroy(tables->damage);
}

static void note_damage(struct pp_tables *tables, struct op_error *error)
{
	if (tables->damage)
		op_error_destroy(error);
	else
		tables->damage = error;
}

static struct op_error *add_built(struct pp_tables *tables, struct op_symtab_writer *writer)
{
	OP_TRY(op_symtab_finish(writer));
	OP_TRY(op_symtab_parse(writer->bytes.items, writer->bytes.count,
			       &tables->items[tables->count]));
	tables->built[tables->count++] = writer->bytes;
	writer->bytes = (struct op_buf){ 0 };
	return NULL;
}

#ifdef HAVE_LZMA
static struct op_error *unpack(struct op_cursor packed, int fd)
{
	OP_CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, MAX_UNPACKED_BYTES, 0);
	uint8_t chunk[32768];

	stream.next_in = packed.bytes;
	stream.avail_in = packed.size;
	while (result == LZMA_OK && stream.total_out < MAX_UNPACKED_BYTES) {
		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		result = lzma_code(&stream, LZMA_FINISH);
		if (!op_write_all(fd, chunk, sizeof(chunk) - stream.avail_out))
			return op_error_errno("cannot unpack it");
	}
	return result == LZMA_STREAM_END ? NULL : op_error_new(EBADMSG, "it is damaged");
}
#else
static struct op_error *unpack(struct op_cursor packed OP_UNUSED, int fd OP_UNUSED)
{
	return op_error_new(ENOTSUP, "it needs an oplens that was built with liblzma");
}
#endif

static struct op_error *add_packed(struct pp_tables *tables)
{
	OP_AUTO_CLOSE int fd = memfd_create("MiniDebugInfo", MFD_CLOEXEC);
	OP_AUTO_SYMTAB_WRITER writer = { 0 };
	OP_AUTO_ELF elf = { 0 };

	if (fd < 0)
		return op_error_errno("cannot unpack it");
	OP_TRY(unpack(tables->items[0].packed, fd));
	OP_TRY(op_elf_init(&elf, fd));
	op_elf_load_sections(&elf);
	op_symtab_writer_init(&writer, -1, UINT64_MAX, &tables->items[0].header);
	op_elf_extract(NULL, &elf, &writer);
	return add_built(tables, &writer);
}

static void load_packed(struct pp_tables *tables)
{
	if (tables->count && tables->items[0].packed.size)
		note_damage(tables,
			    op_error_prefix(add_packed(tables), "cannot use its MiniDebugInfo"));
}

static struct op_error *open_kept(struct pp_tables *tables, int fd, const struct op_id *id)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return op_error_new(errno, "%s", strerror(errno));
	if (!status.st_size || (uint64_t)status.st_size > OP_SYMTAB_MAX_SIZE)
		return op_error_new(EBADMSG, "it is not a table of kept symbols");
	size_t size = (size_t)status.st_size;
	void *bytes;

	if (size <= MAX_COPIED_BYTES) {
		bytes = tables->copy = op_malloc(size);
		if (!op_read_at(fd, bytes, size, 0))
			return op_error_new(EIO, "it cannot be read");
	} else {
		/* Kept files are replaced, never rewritten, so the mapping cannot shrink. */
		bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
		if (bytes == MAP_FAILED)
			return op_error_new(errno, "%s", strerror(errno));
		tables->mapping = bytes;
		tables->mapping_size = size;
	}
	OP_TRY(op_symtab_parse(bytes, size, &tables->items[0]));
	if (!op_id_equal(&tables->items[0].header.id, id))
		return op_error_new(EBADMSG, "it belongs to another image");
	tables->count = 1;
	return NULL;
}

static bool is_better(const struct pp_tables *a, const struct pp_tables *b)
{
	if (!a->count || !b->count)
		return a->count;
	if (pp_tables_richness(a) == pp_tables_richness(b))
		return pp_tables_are_trimmed(b) && !pp_tables_are_trimmed(a);
	return pp_tables_richness(a) > pp_tables_richness(b);
}

void pp_tables_join(struct pp_tables *tables, const struct pp_tables *more)
{
	OP_AUTO_SYMTAB_WRITER writer = { 0 };
	struct pp_tables joined = { .damage = op_steal(tables->damage) };

	op_symtab_writer_init(&writer, -1, UINT64_MAX, &tables->items[0].header);
	op_symtab_put_table(&writer, &more->items[0]);
	op_symtab_put_table(&writer, &tables->items[0]);
	note_damage(&joined, add_built(&joined, &writer));
	pp_tables_deinit(tables);
	*tables = joined;
}

void pp_tables_load_kept(struct pp_tables *tables, const struct pp_search *search,
			 const struct op_id *id)
{
	op_for_each (folder, &search->session_dirs) {
		OP_AUTO_FREE char *path = pp_kept_path(*folder, id, OP_KEPT_SYMBOLS);
		OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, path);
		struct pp_tables found = { 0 };

		if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
			continue;
		note_damage(tables,
			    op_error_prefix(open_kept(&found, fd, id), "cannot use %s", path));
		if (is_better(&found, tables)) {
			struct pp_tables worse = *tables;

			*tables = found;
			found = worse;
			tables->damage = op_steal(found.damage);
		}
		if (found.count && pp_tables_are_trimmed(tables))
			pp_tables_join(tables, &found);
		pp_tables_deinit(&found);
	}
	load_packed(tables);
}

void pp_tables_load_files(struct pp_tables *tables, const struct pp_finder *finder)
{
	const struct pp_file *code = finder->code, *symbols = finder->symbols;
	OP_AUTO_SYMTAB_WRITER writer = { 0 };

	if (!symbols)
		return;
	struct op_symtab_header header = {
		.richness = pp_file_is_elf(symbols) ? symbols->richness : OP_RICHNESS_FULL,
	};

	op_symtab_writer_init(&writer, -1, UINT64_MAX, &header);
	if (pp_file_is_elf(symbols)) {
		op_elf_extract(code ? &code->elf : NULL, &symbols->elf, &writer);
	} else if (!pp_foreign_extract(symbols->path, symbols->elf.fd, &writer)) {
		note_damage(tables,
			    op_error_new(ENOEXEC, "%s is in no known format", symbols->path));
		return;
	}
	note_damage(tables,
		    op_error_prefix(add_built(tables, &writer), "cannot read %s", symbols->path));
	if (symbols->damaged)
		note_damage(tables,
			    op_error_new(EBADMSG, "%s is cut short or damaged", symbols->path));
	load_packed(tables);
}

bool pp_kernel_is_this_boot(const struct op_image *image)
{
	OP_AUTO_FREE char *boot = op_file_read_value(AT_FDCWD, "/proc/sys/kernel/random/boot_id");
	struct op_id id = boot ? op_id_from_hash(boot, strlen(boot)) : (struct op_id){ 0 };

	return op_id_equal(&id, &image->id);
}

static bool is_this_build(const struct op_image *image)
{
	OP_AUTO_BUF notes = { 0 };
	OP_AUTO(op_error) *error =
		op_file_read(AT_FDCWD, "/sys/kernel/notes", MAX_NOTE_BYTES, &notes);
	struct op_id build_id = op_elf_notes_build_id(notes.items, notes.count);

	return !error && build_id.size && op_id_equal(&build_id, &image->build_id);
}

static struct op_error *read_running_kernel(struct pp_tables *tables, const struct op_image *image)
{
	const struct op_symtab_header header = { .richness = OP_RICHNESS_FULL };
	OP_AUTO_CLOSE int fd = open(OP_KERNEL_NAME, O_RDONLY | O_CLOEXEC);
	OP_AUTO_SYMTAB_WRITER writer = { 0 };

	op_symtab_writer_init(&writer, -1, UINT64_MAX, &header);
	OP_TRY(op_kallsyms_extract(fd, image, &writer));
	return add_built(tables, &writer);
}

void pp_tables_load_running_kernel(struct pp_tables *tables, const struct op_image *image)
{
	uint64_t address;

	if (image->kind != OP_IMAGE_KERNEL)
		return;
	bool same_boot = pp_kernel_is_this_boot(image);

	if (same_boot || (image->anchor_addr && is_this_build(image)))
		op_error_destroy(read_running_kernel(tables, image));
	/* perf does not record the boot, but one build at one address has one layout. */
	if (!same_boot && (!pp_tables_find_name(tables, image->anchor, &address) ||
			   address != image->anchor_addr)) {
		op_vec_deinit(&tables->built[0]);
		tables->count = 0;
	}
}

bool pp_tables_find_name(const struct pp_tables *tables, const char *name, uint64_t *ret_address)
{
	struct op_symtab_entry entry;
	bool found = false;

	for (size_t i = 0; name && i < tables->count; i++)
		for (struct op_symtab_reader reader = { .blocks = tables->items[i].blocks };
		     op_symtab_next(&reader, &entry);) {
			if (entry.kind == OP_SYMTAB_STUB || strcmp(entry.name, name) != 0)
				continue;
			if (found && entry.address != *ret_address)
				return false;
			found = true;
			*ret_address = entry.address;
		}
	return found;
}
