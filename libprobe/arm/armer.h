/*
 * The privileged half of arming. It serves one worker, which may have been captured: it checks each
 * request against the terms, writes the BPF programs itself from a description of the values, and
 * puts them only in the target. It opens no file of the target. The worker holds the descriptors
 * that keep probes armed, so they end when it does. doc/security.md says what is left.
 */
#ifndef PR_ARMER_H
#define PR_ARMER_H

#include "libprobe/arm/request.h"

struct pr_armer;

/* The terms are copied, and `cgroup_fd`, which may be -1, is borrowed. */
OP_MUST_CHECK struct op_error *pr_armer_create(const struct pr_terms *terms, int cgroup_fd,
					       pid_t worker_pid, struct pr_armer **ret);
void pr_armer_destroy(struct pr_armer *armer);
OP_DEFINE_AUTO(pr_armer)

/* Says whether ptrace holds every process of the target. At first it does not. */
void pr_armer_set_held(struct pr_armer *armer, bool is_held);

/* Whether a request is well formed and within the terms. This asks nothing of the kernel. */
bool pr_request_is_sound(const struct pr_terms *terms, const struct pr_request *request);
/* `given_fd` is borrowed, and may be -1. Returns a descriptor, or -1. */
int pr_armer_answer(struct pr_armer *armer, const struct pr_request *request, int given_fd,
		    struct pr_reply *reply);

#endif
