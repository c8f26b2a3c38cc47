/* A request of optrace's worker: its checks, and the program that is written for a sound value. */
#include "libprobe/arm/armer.h"
#include "libprobe/arm/programs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void write_programs(struct pr_request *request)
{
	struct pr_fetch value = { { request->ops, request->count, request->count },
				  request->type,
				  request->flags & PR_LEAVES_FRAME };
	struct pr_capture capture = { PR_SITE_CODE, request->flags & PR_IN_KERNEL, &value, 1 };

	for (enum pr_program_role role = 0; role <= PR_PROGRAM_STOPS_LOADER; role++) {
		OP_AUTO_FREE struct pr_bpf_code code = { 0 };

		pr_program_for_site(&(struct pr_bpf_env){ 0 }, &capture, role, -1, &code);
		/* Only the loader's program may act on the target. */
		op_for_each (instruction, &code)
			if (instruction->code == (BPF_JMP | BPF_CALL) &&
			    (instruction->imm == BPF_FUNC_probe_write_user ||
			     (instruction->imm == BPF_FUNC_send_signal_thread &&
			      role != PR_PROGRAM_STOPS_LOADER)))
				abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct pr_spec spec = { .kind = (enum pr_spec_kind)(size % (PR_SPEC_TRACEPOINT + 1)) };
	struct pr_spec *specs = &spec;
	struct pr_channel channel = { .probes = { &specs, 1, 1 } };
	struct pr_terms terms = { .channels = &(struct pr_channel_vec){ &channel, 1, 1 },
				  .is_privileged = size % 8 };
	struct pr_request request = { 0 };

	memcpy(&request, data, OP_MIN(size, sizeof(request)));
	if (pr_request_is_sound(&terms, &request) && request.kind == PR_ADD_VALUE)
		write_programs(&request);
	return 0;
}
