#include "daemon/track/confirm.h"

#include "daemon/track/linkage.h"
#include "libop/base/file.h"

enum { MAX_NEEDED_DEPTH = 16 };

union names OP_TABLE_BODY(uint64_t);

void opd_confirmer_deinit(struct opd_confirmer *confirmer)
{
	op_table_deinit(&confirmer->confirmations);
}

void opd_confirmer_end_round(struct opd_confirmer *confirmer)
{
	if (confirmer->confirmations.count)
		op_table_clear(&confirmer->confirmations);
	confirmer->round++;
}

/* NULL if it is no file, or could not be opened. That is tried again after a flush. */
static const struct opd_linkage *linkage_of(const struct opd_confirmer *confirmer,
					    const struct opd_process *process,
					    const struct opd_mapping *mapping)
{
	struct opd_image *image = mapping->image;

	if (image->linkage || image->known.kind != OP_IMAGE_FILE ||
	    image->linkage_flush == confirmer->files->flush)
		return image->linkage;

	OP_AUTO_CLOSE int fd = opd_files_open(
		confirmer->files, opd_process_live_tid(confirmer->tasks, process), mapping);

	image->linkage_flush = confirmer->files->flush;
	return image->linkage = fd < 0 ? NULL : opd_linkage_read(fd);
}

static bool is_program(const struct opd_process *process, const struct opd_mapping *mapping)
{
	return process->program && !strcmp(process->program, mapping->image->known.name);
}

/* The kernel's own pages, such as [vsyscall], are anonymous too. */
static bool has_anonymous_code(const struct opd_process *process)
{
	op_for_each (mapping, &process->maps->mappings) {
		const struct op_image *image = &(*mapping)->image->known;

		if (image->kind == OP_IMAGE_ANON && strcmp(image->name, "[vsyscall]") != 0 &&
		    strcmp(image->name, "[uprobes]") != 0)
			return true;
	}
	return false;
}

static bool may_move_code(const struct opd_confirmer *confirmer, const struct opd_process *process)
{
	op_for_each (mapping, &process->maps->mappings) {
		const struct opd_linkage *linkage = linkage_of(confirmer, process, *mapping);

		if (linkage && linkage->may_move_code)
			return true;
	}
	return false;
}

/* A loader maps a segment of code whole, and privately. */
static bool has_file_mapped_by_hand(const struct opd_confirmer *confirmer,
				    const struct opd_process *process)
{
	op_for_each (each, &process->maps->mappings) {
		const struct opd_mapping *mapping = *each;
		const struct opd_linkage *linkage = linkage_of(confirmer, process, mapping);

		if (mapping->image->known.kind == OP_IMAGE_FILE && mapping->is_shared)
			return true;
		if (linkage &&
		    (!linkage->code_size || mapping->file_offset > linkage->code_offset ||
		     opd_mapping_offset(mapping, mapping->made_end) <
			     linkage->code_offset + linkage->code_size))
			return true;
	}
	return false;
}

static bool is_linked(const union names *needed, const struct opd_process *process,
		      const struct opd_mapping *mapping)
{
	const struct opd_image *image = mapping->image;

	return is_program(process, mapping) ||
	       (image->linkage && op_set_find(needed, image->linkage->soname) != OP_NONE) ||
	       op_set_find(needed, opd_linkage_name(image->known.name)) != OP_NONE;
}

/*
 * What the program needs, and what that needs, is never unloaded. Nor is a preloaded library, which
 * is mapped before those. The files' linkage has been read.
 */
static bool may_be_unloaded(const struct opd_process *process, const struct opd_mapping *mapping)
{
	OP_CLEANUP(op_table_deinit) union names needed = { 0 };
	uint64_t started_ns = 0;

	for (uint32_t depth = 0, count = UINT32_MAX;
	     depth < MAX_NEEDED_DEPTH && count != needed.count; depth++) {
		count = needed.count;
		op_for_each (each, &process->maps->mappings) {
			const struct opd_linkage *linkage = (*each)->image->linkage;

			if (!linkage || !is_linked(&needed, process, *each))
				continue;
			started_ns = OP_MAX(started_ns, (*each)->time_ns);
			for (uint32_t i = 0; i < linkage->needed_count; i++)
				if (linkage->needed[i])
					op_set_id(&needed, linkage->needed[i]);
		}
	}
	/* In a map that was only read all times are equal, so nothing passes for preloaded. */
	return !is_linked(&needed, process, mapping) && mapping->time_ns >= started_ns;
}

static enum opd_mapping_state ask_host(const struct opd_confirmer *confirmer,
				       struct opd_process *process,
				       const struct opd_mapping *mapping)
{
	const struct opd_host *host = confirmer->files->host;

	if (process->unreadable_round == confirmer->round)
		return OPD_MAPPING_UNKNOWN;

	struct opd_mmap file = opd_mapping_describe(mapping);
	enum opd_mapping_state state = host->check_mapping(
		host->context, opd_process_live_tid(confirmer->tasks, process), &file);

	if (state == OPD_MAPPING_UNKNOWN)
		process->unreadable_round = confirmer->round;
	return state;
}

/* Returns whether the mapping has changed. */
static bool confirm(const struct opd_confirmer *confirmer, struct opd_process *process,
		    const struct opd_mapping *mapping, bool *ret_is_in_doubt)
{
	bool has_anonymous = has_anonymous_code(process);

	if (!has_anonymous &&
	    (is_program(process, mapping) ||
	     (!may_move_code(confirmer, process) && !may_be_unloaded(process, mapping))))
		return false;

	enum opd_mapping_state state = ask_host(confirmer, process, mapping);

	*ret_is_in_doubt = state != OPD_MAPPING_THERE && !is_program(process, mapping) &&
			   may_move_code(confirmer, process) &&
			   (has_file_mapped_by_hand(confirmer, process) || has_anonymous) &&
			   may_be_unloaded(process, mapping);
	return state == OPD_MAPPING_CHANGED;
}

bool opd_confirmer_finds_change(struct opd_confirmer *confirmer, struct opd_process *process,
				struct opd_mapping *mapping)
{
	if ((mapping->checked_round == confirmer->round &&
	     mapping->checked_exec_id == process->exec_id) ||
	    !confirmer->files->host->check_mapping || mapping->image->known.kind != OP_IMAGE_FILE)
		return false;

	/* Forked processes share the mapping, and take turns at its own note. */
	struct opd_confirmation *found = op_table_row(
		&confirmer->confirmations, is_made,
		{ process->exec_id, mapping->start, mapping->end, mapping->time_ns, process->pid });
	bool has_changed =
		!found->is_made && confirm(confirmer, process, mapping, &found->is_in_doubt);

	found->is_made = true;
	mapping->checked_round = confirmer->round;
	mapping->checked_exec_id = process->exec_id;
	mapping->is_in_doubt = found->is_in_doubt;
	return has_changed;
}
