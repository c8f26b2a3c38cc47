#include "daemon/frames/native/rules.h"

#include "daemon/frames/native/cfi.h"
#include "daemon/frames/native/entry.h"
#include "daemon/frames/native/site.h"
#include "libop/base/file.h"

enum {
	MAX_CACHED_RULES = 1 << 17,
	MAX_POOL_SIZE = 2 << 20,
	MAX_FILES = 256,
	GENERATED_ROUNDS = 10,
	/* A table gives way to another only after this many rounds without a miss. */
	IDLE_ROUNDS = 100,
};

enum { EH_FRAME, DEBUG_FRAME, TABLE_COUNT };

struct opd_rule_file {
	uint64_t image_serial;
	struct opd_code_file code; /* its descriptor is ours, or -1 */
	bool is_loaded, failed;
	uint32_t missed_round;
	struct opd_eh_frame tables[TABLE_COUNT];
	UT_hash_handle hh;
};

static void drop_file(struct opd_rules *rules, struct opd_rule_file *file)
{
	HASH_DEL(rules->files, file);
	for (struct opd_eh_frame *table = file->tables; table < file->tables + TABLE_COUNT;
	     table++) {
		if (table->is_loaded)
			rules->tables_size -= opd_eh_frame_size(table);
		opd_eh_frame_deinit(table);
	}
	op_cleanup_close(&file->code.elf.fd);
	op_elf_deinit(&file->code.elf);
	free(file);
}

static void clear_cache(struct opd_rules *rules)
{
	op_table_deinit(&rules->cache);
	op_table_deinit(&rules->rows);
	op_table_deinit(&rules->regions);
	op_table_deinit(&rules->generated);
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
	if (rules->cache.count + rules->generated.count + rules->regions.count >=
		    MAX_CACHED_RULES ||
	    rules->pool.total_size >= MAX_POOL_SIZE)
		clear_cache(rules);
}

void opd_rules_close_files(struct opd_rules *rules)
{
	if (++rules->round % GENERATED_ROUNDS == 0)
		op_table_deinit(&rules->generated);
	if (!rules->has_tried_files)
		return;
	for (struct opd_rule_file *file = rules->files; file; file = file->hh.next) {
		op_cleanup_close(&file->code.elf.fd);
		file->failed = false;
	}
	rules->has_tried_files = false;
}

static void load(struct opd_rule_file *file, int fd)
{
	file->is_loaded = true;
	if (!opd_code_file_init(&file->code, fd))
		return;
	opd_eh_frame_init(&file->tables[EH_FRAME], &file->code.elf);
	/* Go's own table knows more, and needs no loading. */
	if (!file->code.is_go)
		opd_eh_frame_init_debug(&file->tables[DEBUG_FRAME], &file->code.elf);
}

static bool open_file(struct opd_rules *rules, struct opd_rule_file *file,
		      const struct opd_space *space, const struct opd_mapping *mapping)
{
	if (file->code.elf.fd >= 0 || file->failed)
		return !file->failed;

	int fd = space->open(space->context, mapping);

	rules->has_tried_files = true;
	file->failed = fd < 0;
	if (fd >= 0 && !file->is_loaded)
		load(file, fd);
	file->code.elf.fd = fd;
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
		file->code.elf.fd = -1;
	}
	file->missed_round = rules->round;
	HASH_ADD(hh, rules->files, image_serial, sizeof(serial), file);
	return file;
}

bool opd_rules_open_text(struct opd_rules *rules, const struct opd_space *space,
			 const struct opd_query *query, struct opd_text *ret)
{
	struct opd_rule_file *file = file_of(rules, query->mapping);

	opd_code_file_text(&file->code, query->arch, ret);
	return open_file(rules, file, space, query->mapping);
}

/* Loading tables in turns would cost far more than reading single entries. */
static void load_table_if_room(struct opd_rules *rules, struct opd_eh_frame *table)
{
	uint64_t size = opd_eh_frame_size(table);

	if (!size || size > rules->tables_budget)
		return;
	while (rules->tables_size + size > rules->tables_budget) {
		if (rules->round - rules->files->missed_round < IDLE_ROUNDS)
			return;
		drop_file(rules, rules->files);
	}
	opd_eh_frame_load(table);
	rules->tables_size += size;
}

static bool find_row(const struct opd_rules *rules, struct opd_cached_row key,
		     struct opd_site_draft *ret)
{
	uint32_t id = op_table_find(&rules->rows, start, key);
	const struct opd_cached_row *row = id == OP_NONE ? NULL : &rules->rows.items[id];
	uint64_t at = ret->elf_vaddr - key.function_vaddr;

	if (!row || at < row->start || at >= row->end)
		return false;
	opd_draft_copy(&ret->rule, row->rule);
	return true;
}

static bool decode_row(struct opd_rules *rules, struct opd_eh_frame *table, uint64_t entry_vaddr,
		       struct opd_cached_row row, struct opd_site_draft *ret)
{
	OP_CLEANUP(opd_unwind_entry_deinit) struct opd_unwind_entry entry = { 0 };

	opd_unwind_entry_init_at(&entry, table, entry_vaddr);
	if (!opd_cfi_decode(&entry, ret->arch, ret->elf_vaddr, &rules->pool, &ret->rule))
		return false;
	if (ret->rule.end_vaddr - row.function_vaddr > UINT32_MAX)
		return true;
	row.start = (uint32_t)(ret->rule.start_vaddr - row.function_vaddr);
	row.end = (uint32_t)(ret->rule.end_vaddr - row.function_vaddr);
	row.rule = opd_draft_intern(&ret->rule, &rules->pool);
	*op_table_row(&rules->rows, start, row) = row;
	return true;
}

/* With the file closed, only what is loaded is of use. */
static void decode_cfi(struct opd_rules *rules, struct opd_rule_file *file,
		       const struct opd_space *space, const struct opd_mapping *mapping,
		       struct opd_site_draft *ret)
{
	for (struct opd_eh_frame *table = file->tables;
	     !ret->site.has_table && table < file->tables + TABLE_COUNT; table++) {
		struct opd_cached_row row = { file->image_serial };

		if (!table->is_loaded && file->code.elf.fd >= 0)
			load_table_if_room(rules, table);

		uint64_t entry_vaddr =
			opd_eh_frame_find(table, ret->elf_vaddr, &row.function_vaddr);

		if (entry_vaddr &&
		    (find_row(rules, row, ret) ||
		     ((table->bytes.count || open_file(rules, file, space, mapping)) &&
		      decode_row(rules, table, entry_vaddr, row, ret))))
			opd_site_set_function(ret, row.function_vaddr);
	}
}

static struct opd_site answer(struct opd_rules *rules, const struct opd_space *space,
			      const struct opd_query *query)
{
	struct opd_rule_file *file = file_of(rules, query->mapping);
	struct opd_site_draft draft;
	bool needs_file = false;

	for (struct opd_eh_frame *table = file->tables; table < file->tables + TABLE_COUNT; table++)
		needs_file |= !table->is_loaded && (table == file->tables || table->debug_section);
	if (needs_file)
		open_file(rules, file, space, query->mapping);
	if (file->code.elf.machine && file->code.elf.machine != query->arch->machine)
		return (struct opd_site){ 0 };
	opd_site_draft_init(&draft, &file->code, query);
	if (query->question <= OPD_ASK_SECOND_OPINION)
		decode_cfi(rules, file, space, query->mapping, &draft);

	bool has_answer = draft.site.has_table && query->question == OPD_ASK_RULE;

	/* Most misses are leaves that a loaded table describes, and those need no file. */
	if (!has_answer || query->in_call || query->mapping->image->known.kind == OP_IMAGE_VDSO) {
		if (open_file(rules, file, space, query->mapping))
			opd_site_read_code(&draft, query);
		else if (!has_answer)
			return (struct opd_site){ 0 };
	}
	opd_draft_note_if_plain(&draft.rule, query->arch);
	draft.site.rule = opd_draft_intern(&draft.rule, &rules->pool);
	return draft.site;
}

struct opd_site opd_rules_ask(struct opd_rules *rules, const struct opd_space *space,
			      const struct opd_query *query)
{
	struct opd_cached_site entry =
		opd_site_key(query->mapping, query->runtime_addr, query->question, query->in_call);

	/* The two functions that can be `other` are told apart in the bits that no offset needs. */
	if (query->other)
		entry.place ^= opd_mapping_offset(query->mapping, query->other) << 44;

	uint32_t id = op_table_find(&rules->cache, site, entry);

	if (id != OP_NONE)
		return rules->cache.items[id].site;
	entry.site = answer(rules, space, query);
	if (entry.site.rule)
		op_table_id(&rules->cache, site, entry);
	return entry.site;
}
