/*
 * What the worker may ask of the opener. A request and a reply are each one message of a fixed
 * size, with at most one descriptor. Both ends are the same program, so they are plain structures.
 */
#ifndef OPD_HOST_REQUEST_H
#define OPD_HOST_REQUEST_H

#include <limits.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "daemon/record/capture.h"
#include "libop/base/owners.h"

enum opd_request_kind {
	/* Another socket like this one, with a thread of its own. */
	OPD_OPEN_CHANNEL,
	/* The event `attr` on `pid` and `cpu`; with `in_cgroup`, on the target's cgroup. */
	OPD_OPEN_EVENT,
	/*
	 * Allocates a ring of `number` bytes for the event that comes with the request, so that a
	 * process which may not lock memory can map it too. A size of 0 lets go of it again.
	 */
	OPD_LEND_RING,
	/* The entry of /proc at `path`, for reading. */
	OPD_OPEN_PROC,
	/* Where the link of /proc at `path` leads, as the reply's text. */
	OPD_READ_LINK,
	/*
	 * A regular file that holds code or describes it, for reading. `path` starts at the root
	 * folder that comes with the request, or else at ours.
	 */
	OPD_OPEN_FILE,
	/* These two serve an op_file_proxy. `path` starts at the folder that comes, or at ours. */
	OPD_FIND_PATH,
	OPD_REOPEN_FILE,
	/* Nothing, once the file system of the descriptor that comes with it has answered. */
	OPD_PROBE_FILE,
	/* A file that holds an opd_kernel_region for each function of each BPF program. */
	OPD_LIST_BPF,
	/* The path of the cgroup with the id `number`, as the reply's text. */
	OPD_FIND_CGROUP,
	/* As plan_capture() of struct opd_host, for `pid` and `capture`. */
	OPD_PLAN_CAPTURE,
	/* A file that runs the sweep of waits.bpf.c over the target's threads as it is read. */
	OPD_SWEEP_WAITS,
	/* The stack pointer and the PC of the blocked thread `pid`, as the reply's text. */
	OPD_LOCATE_THREAD,
	OPD_FIND_FOLDER, /* the working folder of `pid`; only while BPF captures scripts */
	/* Listens on the socket that comes with it; clients take the opener for their peer. */
	OPD_OWN_LISTENER,
};

struct opd_capture_request {
	struct opd_capture_plan plan;
	uint64_t inode, text_start, load_bias;
};

struct opd_request {
	uint32_t kind;
	int32_t pid, cpu;
	uint8_t in_cgroup;
	uint8_t refuses_link; /* as the last part of the path */
	uint64_t number;
	struct op_owners owners; /* if any: the file is opened only if they could */
	struct perf_event_attr attr;
	struct opd_capture_request capture;
	char path[PATH_MAX];
};

struct opd_reply {
	int error; /* an errno value, or 0 */
	bool is_remote; /* the file is on a file system that can stop answering */
	uint64_t device; /* of the file */
	char text[PATH_MAX];
};

/* `fd` may be -1. These return false with errno set; EPIPE if the other end has gone. */
bool opd_message_send(int socket_fd, const void *message, size_t size, int fd);
bool opd_message_receive(int socket_fd, void *ret, size_t size, int *ret_fd);

#endif
