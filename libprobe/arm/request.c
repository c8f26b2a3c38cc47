#include "libprobe/arm/request.h"

#include <errno.h>

#include "daemon/host/request.h"

enum { FRAME_COPY_SIZE = 4096 };

int pr_ask(int socket_fd, const struct pr_request *request, int given_fd, struct pr_reply *reply)
{
	struct pr_reply got;
	int fd = -1;

	if (!opd_message_send(socket_fd, request, sizeof(*request), given_fd) ||
	    !opd_message_receive(socket_fd, &got, sizeof(got), &fd))
		got = (struct pr_reply){ .error = EPIPE };
	if (reply)
		*reply = got;
	errno = got.error;
	return fd;
}

struct op_error *pr_stranger_error(int32_t pid)
{
	return op_error_new(ECHILD,
			    "process %d is not probed, as it left the target's family and cgroup "
			    "before it was seen; give its own --pid",
			    pid);
}

struct perf_event_attr pr_terms_attr(const struct pr_terms *terms, uint32_t flags)
{
	bool is_privileged = terms->is_privileged;
	uint32_t stack_size = flags & PR_IS_BRIEF ? 0 : terms->stack_size;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = is_privileged ? PERF_COUNT_SW_BPF_OUTPUT : PERF_COUNT_SW_DUMMY,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CPU |
			       (is_privileged ? PERF_SAMPLE_RAW : PERF_SAMPLE_IDENTIFIER),
		.exclude_kernel = !is_privileged,
		.exclude_hv = !is_privileged,
		.exclude_callchain_kernel = !is_privileged,
		.sample_stack_user = stack_size,
	};

	if (!is_privileged && flags & PR_READS_FRAME)
		attr.sample_stack_user = OP_MAX(stack_size, (uint32_t)FRAME_COPY_SIZE);
	if (stack_size)
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (attr.sample_stack_user)
		attr.sample_type |= PERF_SAMPLE_STACK_USER;
	if (stack_size || (!is_privileged && flags & PR_READS_REGISTERS)) {
		attr.sample_type |= PERF_SAMPLE_REGS_USER;
		attr.sample_regs_user = pr_arch_register_mask();
	}
	if (terms->features.cgroup)
		attr.sample_type |= PERF_SAMPLE_CGROUP;
	opd_attr_prepare(&attr, &terms->features);
	attr.disabled = 0;
	return attr;
}
