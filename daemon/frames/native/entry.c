#include "daemon/frames/native/entry.h"

enum { USUAL_ENTRY_SIZE = 512, MAX_ENTRY_SIZE = 1 << 20 };

/* The entry that lies there, with its length. One read is enough for most. */
static struct op_cursor read_entry(const struct opd_eh_frame *frames, uint64_t elf_vaddr,
				   struct op_buf *room)
{
	struct op_cursor bytes = opd_eh_frame_read(frames, elf_vaddr, USUAL_ENTRY_SIZE, room);
	uint64_t size = sizeof(uint32_t) + op_cursor_u32(&bytes);

	if (size > bytes.size && size <= MAX_ENTRY_SIZE)
		bytes = opd_eh_frame_read(frames, elf_vaddr, (size_t)size, room);
	op_cursor_seek(&bytes, 0);
	return op_cursor_slice(&bytes, size);
}

static bool read_common_entry(struct opd_eh_frame *frames, uint64_t elf_vaddr)
{
	struct opd_common_entry *common = frames->commons;

	if (common->elf_vaddr != elf_vaddr || !common->cie.is_known) {
		struct opd_common_entry latest = common[0];

		common[0] = common[1];
		common[1] = latest;
	}
	if (common->elf_vaddr != elf_vaddr || !common->cie.is_known) {
		common->elf_vaddr = elf_vaddr;
		common->cie =
			op_elf_read_cie(frames->elf, read_entry(frames, elf_vaddr, &common->bytes));
	}
	return common->cie.is_known;
}

void opd_unwind_entry_init(struct opd_unwind_entry *entry, struct opd_eh_frame *frames,
			   uint64_t elf_vaddr)
{
	opd_unwind_entry_init_at(entry, frames,
				 opd_eh_frame_find(frames, elf_vaddr, &(uint64_t){ 0 }));
}

void opd_unwind_entry_init_at(struct opd_unwind_entry *entry, struct opd_eh_frame *frames,
			      uint64_t entry_vaddr)
{
	*entry = (struct opd_unwind_entry){ 0 };
	if (!entry_vaddr)
		return;

	struct op_cursor bytes = read_entry(frames, entry_vaddr, &entry->bytes);

	op_cursor_u32(&bytes);

	/* From this word to the common entry. */
	uint32_t back = op_cursor_u32(&bytes);

	if (!back || !read_common_entry(frames, entry_vaddr + sizeof(uint32_t) - back))
		return;
	entry->cie = &frames->commons->cie;
	entry->start_vaddr =
		op_elf_read_fde(frames->elf, &bytes, entry->cie, entry_vaddr, &entry->size);
	entry->instructions = op_cursor_slice(&bytes, op_cursor_left(&bytes));
}

void opd_unwind_entry_deinit(struct opd_unwind_entry *entry)
{
	op_vec_deinit(&entry->bytes);
}
