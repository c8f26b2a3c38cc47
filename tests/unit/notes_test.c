/* Joining the BPF programs' notes to their samples, however the ring divides them. */
#include "daemon/source/bpf/notes.h"
#include "tests/unit/test.h"

enum { SP = 0x7000, FAR = 0x20000, PIECE_SIZE = 64, RECORDS = 4 };

struct record {
	struct perf_event_header header;
	uint64_t id, task, time_ns, cpu;
	struct opd_bpf_note note;
	uint8_t bytes[PIECE_SIZE];
};

static const struct perf_event_header lost = { PERF_RECORD_LOST, 0, sizeof(lost) };

/* Two pieces of a stack, a capture, and the sample. */
static void write_records(struct record records[RECORDS], uint8_t fill)
{
	struct opd_capture capture = { .tag = fill, .size = PIECE_SIZE - sizeof(capture) };

	for (unsigned i = 0; i < RECORDS; i++) {
		records[i] = (struct record){
			{ PERF_RECORD_SAMPLE, 0, sizeof(*records) },
			.note = { .kind = OPD_BPF_NOTE_STACK,
				  (uint8_t)i,
				  .size = PIECE_SIZE,
				  i ? FAR : SP - 16,
				  SP },
		};
		memset(records[i].bytes, fill, PIECE_SIZE);
	}
	records[2].note.kind = OPD_BPF_NOTE_CAPTURE;
	memcpy(records[2].bytes, &capture, sizeof(capture));
}

static bool decode(struct opd_noted_sample joined, struct opd_stack_piece *pieces,
		   struct opd_sample *ret)
{
	*ret = (struct opd_sample){ 0 };
	return opd_notes_decode(joined.bytes, opd_notes_measure(joined.bytes, joined.size), pieces,
				ret);
}

TEST(notes_reach_their_sample_across_runs_and_rounds)
{
	OP_CLEANUP(opd_notes_deinit) struct opd_notes notes = { 0 };
	struct opd_stack_piece pieces[OPD_BPF_MAX_PIECES];
	struct record records[RECORDS];
	struct opd_sample sample;

	/* Each bit says whether the ring is given back after that note. */
	for (unsigned breaks = 0; breaks < 1 << (RECORDS - 1); breaks++) {
		write_records(records, (uint8_t)breaks);
		for (size_t i = 0; i < RECORDS - 1; i++) {
			opd_notes_add(&notes, &records[i].header);
			if (!(breaks >> i & 1))
				continue;
			opd_notes_end_run(&notes);
			memset(records, 0xff, (i + 1) * sizeof(*records));
			opd_notes_begin_round(&notes);
		}

		struct opd_noted_sample joined = opd_notes_join(&notes, &records[3].header);

		assert_false(joined.has_lost_notes);
		assert_int_equal(joined.size, sizeof(records));
		assert_true(decode(joined, pieces, &sample));
		assert_int_equal(sample.user_stack_size, PIECE_SIZE - 16);
		assert_true(sample.user_stack_limit > sample.user_stack_size);
		assert_int_equal(sample.user_stack[0], breaks);
		assert_int_equal(sample.stack_piece_count, 2);
		assert_int_equal(sample.stack_pieces[1].addr, FAR);
		assert_int_equal(sample.capture->tag, breaks);
	}
}

TEST(a_sample_gets_no_notes_from_before_a_loss)
{
	OP_CLEANUP(opd_notes_deinit) struct opd_notes notes = { 0 };
	struct record records[RECORDS];

	write_records(records, 1);
	for (size_t lost_one = 0; lost_one < RECORDS - 1; lost_one++) {
		for (size_t i = 0; i < RECORDS - 1; i++)
			if (i == lost_one)
				opd_notes_interrupt(&notes, &lost);
			else
				opd_notes_add(&notes, &records[i].header);

		struct opd_noted_sample joined = opd_notes_join(&notes, &records[3].header);

		assert_true(joined.has_lost_notes);
		assert_ptr_equal(joined.bytes, &records[3]);
		assert_int_equal(joined.size, sizeof(*records));
	}
}

TEST(notes_whose_sample_was_lost_go_to_no_other)
{
	OP_CLEANUP(opd_notes_deinit) struct opd_notes notes = { 0 };
	struct record earlier[RECORDS], later[RECORDS];

	write_records(earlier, 1);
	write_records(later, 2);
	opd_notes_add(&notes, &earlier[0].header);
	opd_notes_interrupt(&notes, &lost);
	for (size_t i = 0; i < RECORDS - 1; i++)
		opd_notes_add(&notes, &later[i].header);

	struct opd_noted_sample joined = opd_notes_join(&notes, &later[3].header);

	assert_false(joined.has_lost_notes);
	assert_ptr_equal(joined.bytes, later);
}

TEST(a_note_that_claims_more_than_its_record_is_malformed)
{
	struct opd_stack_piece pieces[OPD_BPF_MAX_PIECES];
	struct record records[RECORDS];
	struct opd_noted_sample joined = { (const uint8_t *)records, sizeof(records) };
	struct opd_sample sample;

	write_records(records, 1);
	records[1].note.size++;
	assert_false(decode(joined, pieces, &sample));
	write_records(records, 1);
	((struct opd_capture *)records[2].bytes)->size++;
	assert_false(decode(joined, pieces, &sample));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(notes_reach_their_sample_across_runs_and_rounds),
		cmocka_unit_test(a_sample_gets_no_notes_from_before_a_loss),
		cmocka_unit_test(notes_whose_sample_was_lost_go_to_no_other),
		cmocka_unit_test(a_note_that_claims_more_than_its_record_is_malformed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
