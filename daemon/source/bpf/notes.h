/*
 * Joins the notes of the BPF programs (shared.h) to their samples.
 *
 * A sample's notes come just before it in the ring, numbered from 0, so they are joined by place.
 * Any other record between them, such as the kernel's report of a loss, parts them for good.
 */
#ifndef OPD_SOURCE_BPF_NOTES_H
#define OPD_SOURCE_BPF_NOTES_H

#include "daemon/record/record.h"
#include "daemon/source/bpf/shared.h"
#include "libop/base/buf.h"

/* The BPF_OUTPUT event that writes the notes for an event. The records of both end alike. */
struct perf_event_attr opd_notes_attr(const struct perf_event_attr *sampled);

/* The note that a record of that event holds; NULL for any other record, or one that is cut. */
const struct opd_bpf_note *opd_note_of(const struct perf_event_header *record);

/* The notes of one ring that still wait for their sample. A zeroed one is empty. */
struct opd_notes {
	const uint8_t *start, *end; /* those that lie in the ring */
	struct op_buf carried; /* those before them, from before the ring's end or the last round */
	OP_VEC(void *) lent; /* such copies, until the round is over */
	uint32_t count;
	bool are_incomplete;
};

void opd_notes_deinit(struct opd_notes *notes);
/* Nothing that opd_notes_join() gave before is used from here on. */
void opd_notes_begin_round(struct opd_notes *notes);
void opd_notes_add(struct opd_notes *notes, const struct perf_event_header *note);
/* For a record that is neither a note nor a sample. */
void opd_notes_interrupt(struct opd_notes *notes, const struct perf_event_header *record);
/* The next record will not lie just after the last one. */
void opd_notes_end_run(struct opd_notes *notes);

/* Whole records: the notes, and then their sample. */
struct opd_noted_sample {
	const uint8_t *bytes;
	size_t size;
	bool has_lost_notes;
};

struct opd_noted_sample opd_notes_join(struct opd_notes *notes,
				       const struct perf_event_header *sample);

/* How many of such bytes are notes. */
size_t opd_notes_measure(const void *bytes, size_t size);
/* Adds what notes say to their sample, which then points into `pieces`. False if malformed. */
bool opd_notes_decode(const void *bytes, size_t size,
		      struct opd_stack_piece pieces[OPD_BPF_MAX_PIECES], struct opd_sample *ret);

#endif
