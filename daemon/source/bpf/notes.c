#include "daemon/source/bpf/notes.h"

#define SAMPLE_ID_FIELDS \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

struct note_record {
	struct perf_event_header header;
	uint64_t id, task, time_ns, cpu;
	struct opd_bpf_note note;
};

struct perf_event_attr opd_notes_attr(const struct perf_event_attr *sampled)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_BPF_OUTPUT,
					.sample_period = 1,
					.sample_type = SAMPLE_ID_FIELDS | PERF_SAMPLE_RAW,
					.clockid = sampled->clockid,
					.disabled = 1,
					.watermark = 1 };

	attr.sample_id_all = sampled->sample_id_all;
	attr.use_clockid = sampled->use_clockid;
	return attr;
}

const struct opd_bpf_note *opd_note_of(const struct perf_event_header *record)
{
	const struct note_record *whole = (const void *)record;

	if (record->type != PERF_RECORD_SAMPLE || record->size < sizeof(*whole) ||
	    whole->note.size > record->size - sizeof(*whole))
		return NULL;
	return &whole->note;
}

void opd_notes_begin_round(struct opd_notes *notes)
{
	op_for_each (copy, &notes->lent)
		free(*copy);
	notes->lent.count = 0;
}

void opd_notes_deinit(struct opd_notes *notes)
{
	opd_notes_begin_round(notes);
	op_vec_deinit(&notes->lent);
	op_vec_deinit(&notes->carried);
}

static void forget(struct opd_notes *notes, bool are_incomplete)
{
	notes->start = notes->end = NULL;
	notes->carried.count = notes->count = 0;
	notes->are_incomplete = are_incomplete;
}

static void extend(struct opd_notes *notes, const struct perf_event_header *record)
{
	if (!notes->start)
		notes->start = (const uint8_t *)record;
	notes->end = (const uint8_t *)record + record->size;
}

void opd_notes_add(struct opd_notes *notes, const struct perf_event_header *note)
{
	const struct note_record *record = (const void *)note;
	uint32_t index = note->size < sizeof(*record) ? UINT32_MAX : record->note.index;

	if (index != notes->count || !index)
		forget(notes, index != 0);
	if (notes->are_incomplete)
		return;
	notes->count++;
	extend(notes, note);
}

void opd_notes_interrupt(struct opd_notes *notes, const struct perf_event_header *record)
{
	forget(notes, notes->count || record->type == PERF_RECORD_LOST);
}

void opd_notes_end_run(struct opd_notes *notes)
{
	if (notes->start)
		op_buf_append(&notes->carried, notes->start, (size_t)(notes->end - notes->start));
	notes->start = notes->end = NULL;
}

struct opd_noted_sample opd_notes_join(struct opd_notes *notes,
				       const struct perf_event_header *sample)
{
	extend(notes, sample);

	struct opd_noted_sample joined = { notes->start, (size_t)(notes->end - notes->start),
					   notes->are_incomplete };

	if (notes->carried.count) {
		opd_notes_end_run(notes);
		joined.bytes = notes->carried.items;
		joined.size = notes->carried.count;
		op_vec_push(&notes->lent, notes->carried.items);
		notes->carried = (struct op_buf){ 0 };
	}
	forget(notes, false);
	return joined;
}

/* 0 if no whole note is there. */
static size_t size_of_note(const uint8_t *bytes, size_t left)
{
	const struct note_record *record = (const void *)bytes;

	if (left < sizeof(*record) || record->header.size < sizeof(*record) ||
	    record->header.size > left || record->header.size % 8)
		return 0;
	return record->header.size;
}

size_t opd_notes_measure(const void *bytes, size_t size)
{
	size_t at = 0;

	for (size_t step;
	     (step = size_of_note((const uint8_t *)bytes + at, size - at)) && step < size - at;)
		at += step;
	return at;
}

/* As the kernel's own copy does, `user_stack` ends short of its limit unless it was cut. */
static void add_piece(const struct opd_bpf_note *note, struct opd_stack_piece *pieces,
		      struct opd_sample *sample)
{
	struct opd_stack_piece piece = { note->addr, (const uint8_t *)(note + 1),
					 (uint32_t)note->size };

	if (!note->index && note->sp - piece.addr < piece.size) {
		sample->user_stack = piece.bytes + (note->sp - piece.addr);
		sample->user_stack_size = piece.size - (uint32_t)(note->sp - piece.addr);
	}
	sample->user_stack_limit = OP_MAX(sample->user_stack_size + !note->is_cut, 1);
	if (piece.size)
		pieces[sample->stack_piece_count++] = piece;
}

bool opd_notes_decode(const void *bytes, size_t size,
		      struct opd_stack_piece pieces[OPD_BPF_MAX_PIECES], struct opd_sample *ret)
{
	ret->stack_pieces = pieces;
	ret->stack_piece_count = 0;
	/* With registers a stack was wanted, even if none came. */
	ret->user_stack_limit = ret->user_regs != NULL;
	for (size_t at = 0, step; at < size; at += step) {
		const struct note_record *record = (const void *)((const uint8_t *)bytes + at);

		step = size_of_note((const uint8_t *)record, size - at);
		if (!step || record->note.size > step - sizeof(*record))
			return false;

		const struct opd_bpf_note *note = &record->note;
		const struct opd_capture *capture = (const void *)(record + 1);

		if (note->kind == OPD_BPF_NOTE_STACK && ret->stack_piece_count < OPD_BPF_MAX_PIECES)
			add_piece(note, pieces, ret);
		else if (note->kind == OPD_BPF_NOTE_GOROUTINE &&
			 note->size == sizeof(*ret->goroutine))
			ret->goroutine = (const void *)(record + 1);
		else if (note->kind == OPD_BPF_NOTE_CAPTURE && note->size >= sizeof(*capture) &&
			 note->size == sizeof(*capture) + capture->size)
			ret->capture = capture;
		else
			return false;
	}
	return true;
}
