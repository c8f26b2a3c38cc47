/* Answers what DWARF's tables leave open about an address, from Go's table and the code itself. */
#ifndef OPD_FRAMES_NATIVE_SITE_H
#define OPD_FRAMES_NATIVE_SITE_H

#include "daemon/frames/native/golang.h"
#include "daemon/frames/native/query.h"
#include "libop/elf/inspect.h"

struct opd_code_file {
	struct op_elf elf;
	struct op_segment segments[OP_MAX_SEGMENTS];
	uint32_t segment_count;
	bool is_go;
	struct op_go_table go;
};

/* False if it is no ELF file that can have tables. Its code can be read all the same. */
bool opd_code_file_init(struct opd_code_file *file, int fd);
void opd_code_file_text(const struct opd_code_file *file, const struct opd_arch *arch,
			struct opd_text *ret);

/* An answer in the making. */
struct opd_site_draft {
	struct opd_site site;
	struct opd_rule_draft rule;
	const struct opd_code_file *file;
	const struct opd_arch *arch;
	uint64_t file_offset;
	uint64_t elf_vaddr; /* 0 if no segment holds the offset */
};

void opd_site_draft_init(struct opd_site_draft *draft, const struct opd_code_file *file,
			 const struct opd_query *query);
/* Says that a table gave the rule, for a function that starts there. */
void opd_site_set_function(struct opd_site_draft *draft, uint64_t elf_vaddr);
/* Completes the answer. The file is open. */
void opd_site_read_code(struct opd_site_draft *draft, const struct opd_query *query);

#endif
