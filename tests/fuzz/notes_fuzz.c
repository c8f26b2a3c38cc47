/* The notes of the BPF programs. Whatever is accepted lies within them, so copying it is safe. */
#include "daemon/source/bpf/notes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct opd_stack_piece pieces[OPD_BPF_MAX_PIECES];
	struct opd_record record = { PERF_RECORD_SAMPLE };

	if (opd_notes_decode(data, opd_notes_measure(data, size), pieces, &record.sample))
		free(opd_sample_copy(&record));
	return 0;
}
