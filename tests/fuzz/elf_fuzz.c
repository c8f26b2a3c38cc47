/* All that the daemon reads of a profiled program's file to identify it and keep its symbols. */
#include "daemon/track/linkage.h"
#include "libop/elf/debuglink.h"
#include "libop/elf/entries.h"
#include "libop/elf/extract.h"
#include "libop/elf/identity.h"
#include "libop/elf/inspect.h"
#include "libop/elf/member.h"
#include "tests/fuzz/symtab_fuzz.h"

static void read_tables(struct op_elf *elf)
{
	OP_AUTO_SYMBOLS symbols = op_elf_all_symbols(elf);
	OP_AUTO_BUF bytes = { 0 };
	struct op_id id;

	for (GElf_Sym symbol; op_elf_next_symbol(&symbols, &symbol);)
		if (strlen(op_elf_symbol_name(&symbols, &symbol)) > elf->file_size)
			abort();
	op_for_each (section, &elf->sections)
		if (section->flags & SHF_COMPRESSED)
			op_elf_read_unpacked(elf, section, 1 << 20, &bytes);
	free(op_dwz_link_read(elf, &id));
	op_dwz_matches(&id, elf);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	OP_AUTO_CLOSE int fd = file_holding(data, size);
	OP_AUTO_SYMTAB_WRITER writer = { 0 };
	struct op_debuglink link = { 0 };
	struct op_elf_info info;
	OP_AUTO_ELF elf = { 0 };
	OP_AUTO(op_error) *error = op_elf_init(&elf, fd);

	op_elf_notes_build_id(data, size);
	if (error)
		return 0;
	op_elf_describe(&elf, &info);
	op_elf_load_sections(&elf);
	op_debuglink_read(&elf, &link);
	op_debuglink_matches(&link, &elf);

	struct op_image image = { .kind = OP_IMAGE_FILE, .build_id = info.build_id };
	struct op_member member = { 0 };

	image.id = op_elf_code_id(&elf, &info.build_id);
	if (image.id.size && !op_elf_is_build_of(&elf, &image))
		abort();
	op_elf_is_debug_file_of(&elf, &elf, &image);
	free(opd_linkage_read(fd));
	read_tables(&elf);
	if (op_member_next(fd, &member) || op_member_holding(fd, size, size + 1, 0, &member))
		free(op_member_name(fd, &member));
	free(op_member_name(fd, &(struct op_member){ size }));
	op_symtab_writer_init(&writer, -1, 1 << 22,
			      &(struct op_symtab_header){ .richness = op_elf_richness(&elf) });
	op_elf_extract(&elf, NULL, &writer);
	check_written(&writer);
	return 0;
}
