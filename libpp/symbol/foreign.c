#include "libpp/symbol/foreign.h"

/* bfd.h insists that this comes first. */
#include "config.h"

#include <bfd.h>
#include <fcntl.h>
#include <pthread.h>

#define MAX_TABLE_BYTES (64L << 20)

static void put_segments(const bfd *file, struct op_symtab_writer *writer)
{
	OP_AUTO_VEC(struct op_segment) segments = { 0 };

	for (const asection *section = file->sections; section; section = section->next)
		if (section->flags & SEC_CODE)
			op_vec_push(&segments, { .file_offset = (uint64_t)section->filepos,
						 .file_size = section->size,
						 .elf_vaddr = section->vma });
	op_symtab_put_segments(writer, segments.items, segments.count);
}

static void put_symbols(bfd *file, struct op_symtab_writer *writer)
{
	long size = bfd_get_symtab_upper_bound(file);

	if (size <= 0 || size > MAX_TABLE_BYTES)
		return;
	OP_AUTO_FREE asymbol **symbols = op_malloc((size_t)size);
	long count = bfd_canonicalize_symtab(file, symbols);

	for (long i = 0; i < count; i++) {
		const asymbol *symbol = symbols[i];
		const asection *section = symbol->section;

		if (!section || !(section->flags & SEC_CODE) || symbol->value >= section->size ||
		    (symbol->flags & (BSF_SECTION_SYM | BSF_FILE)) || !symbol->name ||
		    symbol->name[0] == '.')
			continue;
		op_symtab_put_named(
			writer,
			(struct op_symtab_entry){
				.address = section->vma + symbol->value,
				.size = (uint32_t)OP_MIN(section->size - symbol->value, UINT32_MAX),
				.kind = OP_SYMTAB_LABEL,
				.binding = symbol->flags & BSF_GLOBAL ? STB_GLOBAL : STB_LOCAL,
			},
			symbol->name);
	}
}

bool pp_foreign_extract(const char *path, int fd, struct op_symtab_writer *writer)
{
	/* bfd keeps its state in globals. */
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);
	bfd_init();
	bfd *file = bfd_fdopenr(path, NULL, fcntl(fd, F_DUPFD_CLOEXEC, 0));
	bool known = file && bfd_check_format(file, bfd_object);

	if (known) {
		put_segments(file, writer);
		put_symbols(file, writer);
	}
	if (file)
		bfd_close(file);
	pthread_mutex_unlock(&lock);
	return known;
}
