#include "daemon/unwind/rules.h"

#include "daemon/unwind/cfi.h"
#include "daemon/unwind/entry.h"
#include "daemon/unwind/golang.h"
#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/elf/inspect.h"

enum {
	MAX_CACHED_RULES = 1 << 17,
	MAX_POOL_SIZE = 2 << 20,
	MAX_FILES = 256,
	/* A table gives way to another only after this many rounds without a miss. */
	IDLE_ROUNDS = 100,
	/* The dynamic linker's entry has no rules, and calls within this many bytes. */
	ENTRY_SIZE = 96,
};

struct opd_rule_file {
	uint64_t image_serial;
	struct op_elf elf; /* its descriptor is ours, or -1 */
	struct op_segment segments[OP_MAX_SEGMENTS];
	uint32_t segment_count;
	bool is_loaded, failed;
	uint32_t missed_round;
	struct opd_eh_frame frames;
	bool is_go;
	struct op_go_table go;
	uint64_t entry_vaddr;
	UT_hash_handle hh;
};

static void drop_file(struct opd_rules *rules, struct opd_rule_file *file)
{
	HASH_DEL(rules->files, file);
	if (file->frames.is_loaded)
		rules->tables_size -= opd_eh_frame_size(&file->frames);
	opd_eh_frame_deinit(&file->frames);
	op_cleanup_close(&file->elf.fd);
	op_elf_deinit(&file->elf);
	free(file);
}

static void clear_cache(struct opd_rules *rules)
{
	op_table_deinit(&rules->cache);
	op_interner_deinit(&rules->pool);
}

void opd_rules_deinit(struct opd_rules *rules)
{
	while (rules->files)
		drop_file(rules, rules->files);
	clear_cache(rules);
}

void opd_rules_trim(struct opd_rules *rules)
{
	if (rules->cache.count >= MAX_CACHED_RULES || rules->pool.total_size >= MAX_POOL_SIZE)
		clear_cache(rules);
}

void opd_rules_close_files(struct opd_rules *rules)
{
	rules->round++;
	if (!rules->has_tried_files)
		return;
	for (struct opd_rule_file *file = rules->files; file; file = file->hh.next) {
		op_cleanup_close(&file->elf.fd);
		file->failed = false;
	}
	rules->has_tried_files = false;
}

static uint64_t read_entry(const struct op_elf *elf)
{
	OP_AUTO_BUF bytes = { 0 };

	op_elf_read(elf, offsetof(Elf64_Ehdr, e_entry), 8, 8, &bytes);

	struct op_cursor cursor = op_cursor_over(bytes.items, bytes.count);

	return op_elf_word(elf, &cursor);
}

static void load(struct opd_rule_file *file, int fd)
{
	OP_AUTO(op_error) *not_elf = op_elf_init(&file->elf, fd);

	file->is_loaded = true;
	file->segment_count = op_elf_segments(&file->elf, file->segments);
	if (not_elf || file->elf.big_endian || !op_elf_load_sections(&file->elf))
		return;
	opd_eh_frame_init(&file->frames, &file->elf);
	file->is_go = op_elf_read_go_table(&file->elf, &file->go);
	file->entry_vaddr = read_entry(&file->elf);
}

static bool open_file(struct opd_rules *rules, struct opd_rule_file *file,
		      const struct opd_space *space, const struct opd_mapping *mapping)
{
	if (file->elf.fd >= 0 || file->failed)
		return !file->failed;

	int fd = space->open(space->context, mapping);

	rules->has_tried_files = true;
	file->failed = fd < 0;
	if (fd >= 0 && !file->is_loaded)
		load(file, fd);
	file->elf.fd = fd;
	return fd >= 0;
}

/* Marks it as the most recently used. */
static struct opd_rule_file *file_of(struct opd_rules *rules, const struct opd_mapping *mapping)
{
	uint64_t serial = mapping->image->serial;
	struct opd_rule_file *file;

	HASH_FIND(hh, rules->files, &serial, sizeof(serial), file);
	if (file) {
		HASH_DEL(rules->files, file);
	} else {
		if (HASH_COUNT(rules->files) >= MAX_FILES)
			drop_file(rules, rules->files);
		file = op_new(struct opd_rule_file);
		file->image_serial = serial;
		file->elf.fd = -1;
	}
	file->missed_round = rules->round;
	HASH_ADD(hh, rules->files, image_serial, sizeof(serial), file);
	return file;
}

static bool read_code(const struct opd_rule_file *file, uint64_t file_offset, struct opd_code *ret)
{
	*ret = (struct opd_code){ 0 };
	return file_offset >= OPD_CODE_BEFORE &&
	       pread(file->elf.fd, ret->bytes, sizeof(ret->bytes),
		     (off_t)(file_offset - OPD_CODE_BEFORE)) > OPD_CODE_BEFORE;
}

bool opd_rules_read_code(struct opd_rules *rules, const struct opd_space *space,
			 const struct opd_mapping *mapping, uint64_t runtime_addr,
			 struct opd_code *ret)
{
	struct opd_rule_file *file = file_of(rules, mapping);

	return open_file(rules, file, space, mapping) &&
	       read_code(file, opd_mapping_offset(mapping, runtime_addr), ret);
}

/* 0 if no segment holds the offset. */
static uint64_t vaddr_of(const struct opd_rule_file *file, uint64_t file_offset)
{
	uint64_t elf_vaddr = 0;

	op_segments_to_vaddr(file->segments, file->segment_count, file_offset, &elf_vaddr);
	return elf_vaddr;
}

static bool is_in_stubs(const struct op_elf *elf, uint64_t elf_vaddr)
{
	op_for_each (section, &elf->sections)
		if (elf_vaddr - section->elf_vaddr < section->size &&
		    (op_starts_with(section->name, ".plt") || !strcmp(section->name, ".iplt")))
			return true;
	return false;
}

/* For an address that .eh_frame does not describe. The file is open. */
static void decode_otherwise(const struct opd_rule_file *file, const struct opd_arch *arch,
			     uint64_t file_offset, bool in_call, struct opd_rule_draft *ret)
{
	uint64_t elf_vaddr = vaddr_of(file, file_offset);
	enum opd_rule_kind kind = OPD_RULE_FRAME_POINTER;
	struct opd_code code;

	read_code(file, file_offset + in_call, &code);
	if ((file->is_go && opd_go_decode(&file->elf, &file->go, arch, elf_vaddr, ret)) ||
	    opd_match_signal_return(arch, &code, ret))
		return;
	if (is_in_stubs(&file->elf, elf_vaddr)) {
		if (!in_call && opd_match_stub(arch, &code, ret))
			return;
		kind = OPD_RULE_DEAD_END;
	} else if (file->entry_vaddr && elf_vaddr - file->entry_vaddr < ENTRY_SIZE &&
		   !op_elf_header_of_type(&file->elf, PT_INTERP)) {
		kind = OPD_RULE_ROOT;
	} else if (!in_call && opd_match_frame_edge(arch, &code, ret)) {
		return;
	}
	opd_draft_init(ret, 0, 0);
	ret->rule.kind = kind;
}

/* Loading tables in turns would cost far more than reading single entries. */
static void load_table_if_room(struct opd_rules *rules, struct opd_rule_file *file)
{
	uint64_t size = opd_eh_frame_size(&file->frames);

	if (!size || size > rules->tables_budget)
		return;
	while (rules->tables_size + size > rules->tables_budget) {
		if (rules->round - rules->files->missed_round < IDLE_ROUNDS)
			return;
		drop_file(rules, rules->files);
	}
	opd_eh_frame_load(&file->frames);
	rules->tables_size += size;
}

/* The file is open, unless its table is loaded. */
static bool decode_cfi(struct opd_rules *rules, struct opd_rule_file *file,
		       const struct opd_arch *arch, uint64_t elf_vaddr, struct opd_rule_draft *ret)
{
	OP_CLEANUP(opd_unwind_entry_deinit) struct opd_unwind_entry entry = { 0 };

	if (!file->frames.is_loaded)
		load_table_if_room(rules, file);
	opd_unwind_entry_init(&entry, &file->frames, elf_vaddr);
	return opd_cfi_decode(entry.table, arch, elf_vaddr, &rules->pool, ret);
}

static const struct opd_rule *decode(struct opd_rules *rules, const struct opd_space *space,
				     const struct opd_arch *arch, const struct opd_mapping *mapping,
				     uint64_t file_offset, bool in_call)
{
	struct opd_rule_file *file = file_of(rules, mapping);
	struct opd_rule_draft draft;
	struct opd_code code;

	if (!file->frames.is_loaded && !open_file(rules, file, space, mapping))
		return NULL;
	if (file->elf.machine && file->elf.machine != arch->machine)
		return NULL;
	/* Where arm64's vDSO has rules for its signal return, they leave out the interrupted frame.
	 */
	if (mapping->image->known.kind == OP_IMAGE_VDSO && open_file(rules, file, space, mapping) &&
	    read_code(file, file_offset + in_call, &code) &&
	    opd_match_signal_return(arch, &code, &draft))
		return opd_draft_intern(&draft, &rules->pool);
	if (!decode_cfi(rules, file, arch, vaddr_of(file, file_offset), &draft)) {
		if (!open_file(rules, file, space, mapping))
			return NULL;
		decode_otherwise(file, arch, file_offset, in_call, &draft);
	}
	return opd_draft_intern(&draft, &rules->pool);
}

const struct opd_rule *opd_rules_find(struct opd_rules *rules, const struct opd_space *space,
				      const struct opd_arch *arch,
				      const struct opd_mapping *mapping, uint64_t runtime_addr,
				      bool in_call)
{
	uint64_t file_offset = opd_mapping_offset(mapping, runtime_addr);
	struct opd_cached_rule entry = { mapping->image->serial, file_offset * 2 + in_call };
	uint32_t id = op_table_find(&rules->cache, rule, entry);

	if (id != OP_NONE)
		return rules->cache.items[id].rule;
	entry.rule = decode(rules, space, arch, mapping, file_offset, in_call);
	if (entry.rule)
		op_table_id(&rules->cache, rule, entry);
	return entry.rule;
}
