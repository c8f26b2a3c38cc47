#include "libpp/annotate/kept.h"

#include "libop/base/file.h"
#include "libop/elf/keep.h"
#include "libpp/symbol/tables.h"

/* Whether it names every place that the other names, and as well. */
static bool covers(const struct op_symtab *table, const struct op_symtab *other)
{
	OP_CLEANUP(op_table_deinit) union op_needed ours = { 0 };
	OP_CLEANUP(op_table_deinit) union op_needed theirs = { 0 };

	if (table->blocks.size == other->blocks.size &&
	    !memcmp(table->blocks.bytes, other->blocks.bytes, other->blocks.size))
		return true;
	if (table->header.richness < other->header.richness ||
	    (other->header.has_richer_part && table->header.richness < OP_RICHNESS_FULL))
		return false;
	if (!table->header.trimmed || !other->header.trimmed)
		return !table->header.trimmed;
	op_symtab_needed(table, &ours);
	op_symtab_needed(other, &theirs);
	op_for_each (page, &theirs)
		if (op_needed_add_page(&ours, *page))
			return false;
	return true;
}

/* It is only as rich as its poorer part, so that a richer file is still sought for that. */
static struct op_error *fill_union(void *context, int fd)
{
	const struct op_symtab *parts = context;
	const struct op_symtab_header *a = &parts[0].header, *b = &parts[1].header;
	OP_CLEANUP(op_table_deinit) union op_needed needed = { 0 };
	OP_AUTO_SYMTAB_WRITER writer = { 0 };
	struct op_symtab_header header = {
		.id = a->id,
		.richness = OP_MIN(a->richness, b->richness),
		.trusted = a->trusted && b->trusted,
		.rests_on_build_id = a->rests_on_build_id || b->rests_on_build_id,
		.has_richer_part =
			a->richness != b->richness || a->has_richer_part || b->has_richer_part,
		.trimmed = a->trimmed && b->trimmed,
	};

	op_symtab_writer_init(&writer, fd, UINT64_MAX, &header);
	for (size_t i = 0; i < 2; i++) {
		op_symtab_put_table(&writer, &parts[i]);
		op_symtab_needed(&parts[i], &needed);
	}
	if (header.trimmed)
		op_symtab_put_needed(&writer, &needed);
	return op_symtab_finish(&writer);
}

static struct op_error *inherit_table(struct op_writer *writer, char *session_dir,
				      const struct pp_search *earlier, const struct op_id *id)
{
	OP_CLEANUP(pp_tables_deinit) struct pp_tables old = { 0 };
	OP_CLEANUP(pp_tables_deinit) struct pp_tables fresh = { 0 };
	OP_AUTO_FREE char *path = pp_kept_path(session_dir, id, OP_KEPT_SYMBOLS);

	if (access(path, F_OK))
		return NULL;
	pp_tables_load_kept(&old, earlier, id);
	pp_tables_load_kept(&fresh, &(struct pp_search){ .session_dirs = { &session_dir, 1, 1 } },
			    id);
	if (!old.count || (fresh.count && covers(fresh.items, old.items)))
		return NULL;
	if (!fresh.count || covers(old.items, fresh.items))
		return unlink(path) ? op_error_errno("cannot remove %s", path) : NULL;
	return op_writer_keep(writer, id, OP_KEPT_SYMBOLS, fill_union,
			      (struct op_symtab[]){ old.items[0], fresh.items[0] });
}

struct op_error *pp_kept_inherit(struct op_writer *writer, char *session_dir,
				 const struct pp_search *earlier, const struct op_id *id)
{
	OP_AUTO_FREE char *path = pp_kept_path(earlier->session_dirs.items[0], id, OP_KEPT_OWNERS);
	OP_AUTO_FREE char *owners = op_file_read_value(AT_FDCWD, path);

	if (owners && op_writer_has_kept(writer, id, OP_KEPT_OWNERS, NULL))
		OP_TRY(op_keep_owners(writer, id, op_owners_parse(owners)));
	return inherit_table(writer, session_dir, earlier, id);
}
