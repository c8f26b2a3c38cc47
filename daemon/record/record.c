#include "daemon/record/record.h"

#include "libop/base/alloc.h"

static size_t regs_size(const struct opd_sample *sample)
{
	return (size_t)__builtin_popcountll(sample->user_regs_mask) * 8;
}

/* Copies an array to the next 8-aligned place. */
static void *place(uint8_t **at, const void *bytes, size_t size)
{
	void *copy = *at;

	if (!bytes)
		return NULL;
	*at += (size + 7) & ~(size_t)7;
	return memcpy(copy, bytes, size);
}

static size_t capture_size(const struct opd_capture *capture)
{
	return capture ? sizeof(*capture) + capture->size : 0;
}

size_t opd_sample_copy_size(const struct opd_record *record)
{
	const struct opd_sample *sample = &record->sample;
	size_t size = sizeof(*record) + (size_t)sample->callchain_length * 8 + sample->raw_size +
		      8 + regs_size(sample) + sample->user_stack_size + 8;

	for (uint32_t i = 0; i < sample->stack_piece_count; i++)
		size += sizeof(struct opd_stack_piece) + sample->stack_pieces[i].size + 16;
	return size + capture_size(sample->capture) + sizeof(*sample->goroutine) + 8;
}

struct opd_record *opd_sample_copy(const struct opd_record *record)
{
	struct opd_record *copy = op_malloc(opd_sample_copy_size(record));
	struct opd_sample *sample = &copy->sample;
	uint8_t *at = (uint8_t *)(copy + 1);

	*copy = *record;
	sample->callchain = place(&at, sample->callchain, (size_t)sample->callchain_length * 8);
	sample->raw = place(&at, sample->raw, sample->raw_size);
	sample->user_regs = place(&at, sample->user_regs, regs_size(sample));
	sample->user_stack = place(&at, sample->user_stack, sample->user_stack_size);
	sample->goroutine = place(&at, sample->goroutine, sizeof(*sample->goroutine));
	sample->capture = place(&at, sample->capture, capture_size(sample->capture));

	struct opd_stack_piece *pieces =
		place(&at, sample->stack_pieces, sample->stack_piece_count * sizeof(*pieces));

	for (uint32_t i = 0; pieces && i < sample->stack_piece_count; i++)
		pieces[i].bytes = place(&at, pieces[i].bytes, pieces[i].size);
	sample->stack_pieces = pieces;
	return copy;
}
