#include "libprobe/spaces.h"

#include "daemon/host/host.h"
#include "libop/base/file.h"
#include "libop/base/hash.h"

struct pr_space {
	int32_t pid;
	bool is_whole; /* else the process is older than the records */
	OP_VEC(struct opd_mmap) mappings; /* of code; the newest last */
	UT_hash_handle hh;
};

static void forget(struct pr_spaces *spaces, struct pr_space *space)
{
	HASH_DEL(spaces->by_pid, space);
	op_vec_deinit(&space->mappings);
	free(space);
}

void pr_spaces_deinit(struct pr_spaces *spaces)
{
	for (struct pr_space *space = spaces->by_pid, *next; space; space = next) {
		next = space->hh.next;
		forget(spaces, space);
	}
	op_interner_deinit(&spaces->paths);
}

static struct pr_space *space_of(struct pr_spaces *spaces, int32_t pid)
{
	struct pr_space *space;

	HASH_FIND(hh, spaces->by_pid, &pid, sizeof(pid), space);
	if (!space) {
		space = op_new(struct pr_space);
		space->pid = pid;
		HASH_ADD(hh, spaces->by_pid, pid, sizeof(pid), space);
	}
	return space;
}

static void add(struct pr_spaces *spaces, struct pr_space *space, struct opd_mmap mapping)
{
	for (size_t i = space->mappings.count; i--;)
		if (space->mappings.items[i].start < mapping.end &&
		    mapping.start < space->mappings.items[i].end)
			op_vec_splice(&space->mappings, i, 1, 0);
	if (!mapping.inode && !mapping.build_id.size)
		return;
	mapping.path = op_intern(&spaces->paths, mapping.path);
	op_vec_push(&space->mappings, mapping);
}

static struct pr_space *whole_space_of(struct pr_spaces *spaces, int32_t pid)
{
	OP_CLEANUP(opd_snapshot_deinit) struct opd_snapshot now = { 0 };
	struct pr_space *space = space_of(spaces, pid);

	if (!space->is_whole && opd_linux_host.snapshot(NULL, pid, &now))
		op_for_each (mapping, &now.mappings)
			add(spaces, space, *mapping);
	space->is_whole = true;
	return space;
}

void pr_spaces_take_record(struct pr_spaces *spaces, const struct opd_record *record)
{
	bool is_leader = record->pid == record->tid;

	if (record->type == PERF_RECORD_MMAP) {
		add(spaces, space_of(spaces, record->pid), record->mmap);
	} else if (record->type == PERF_RECORD_EXIT && is_leader) {
		forget(spaces, space_of(spaces, record->pid));
	} else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		space_of(spaces, record->pid)->mappings.count = 0;
		space_of(spaces, record->pid)->is_whole = true;
	} else if (record->type == PERF_RECORD_FORK && is_leader &&
		   record->parent.pid != record->pid) {
		const struct pr_space *parent = space_of(spaces, record->parent.pid);
		struct pr_space *child = space_of(spaces, record->pid);

		child->mappings.count = 0;
		child->is_whole = parent->is_whole;
		op_for_each (mapping, &parent->mappings)
			op_vec_push(&child->mappings, *mapping);
	}
}

uint64_t pr_spaces_locate(struct pr_spaces *spaces, int32_t pid, const struct pr_site *site)
{
	const struct pr_space *space = whole_space_of(spaces, pid);

	op_for_each (mapping, &space->mappings) {
		uint64_t offset = site->file_offset - mapping->file_offset;

		if (offset < mapping->end - mapping->start &&
		    pr_catalog_mapped(spaces->catalog, pid, mapping) == site->image)
			return mapping->start + offset;
	}
	return 0;
}

static bool read_constant(const struct op_elf *elf, uint64_t elf_vaddr, char ret[PR_STRING_SIZE])
{
	op_for_each (section, &elf->sections) {
		uint64_t offset = elf_vaddr - section->elf_vaddr;

		if ((section->flags & (SHF_ALLOC | SHF_WRITE)) != SHF_ALLOC ||
		    offset >= section->size)
			continue;

		size_t size = (size_t)OP_MIN(section->size - offset, (uint64_t)PR_STRING_SIZE - 1);

		ret[size] = '\0';
		return op_read_at(elf->fd, ret, size, section->file_offset + offset);
	}
	return false;
}

bool pr_spaces_read_constant(struct pr_spaces *spaces, int32_t pid, uint64_t runtime_addr,
			     char ret[PR_STRING_SIZE])
{
	const struct pr_space *space = whole_space_of(spaces, pid);

	op_for_each (mapping, &space->mappings) {
		const struct pr_image *image = pr_catalog_mapped(spaces->catalog, pid, mapping);
		const struct op_elf_section *text =
			image ? op_elf_section_named(&image->elf, ".text") : NULL;
		uint64_t offset = text ? text->file_offset - mapping->file_offset : UINT64_MAX;

		if (text && offset < mapping->end - mapping->start &&
		    read_constant(&image->elf,
				  runtime_addr - (mapping->start + offset - text->elf_vaddr), ret))
			return true;
	}
	return false;
}
