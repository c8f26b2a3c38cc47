/*
 * The opener: the only code of a recorder that runs with privilege once sampling has begun. It
 * checks each request of the worker, which may have been captured, and hands over read-only
 * descriptors. It parses nothing else. doc/security.md says what a worker can get from it.
 */
#ifndef OPD_HOST_OPENER_H
#define OPD_HOST_OPENER_H

#include <stdatomic.h>
#include <sys/vfs.h>

#include "daemon/host/host.h"
#include "daemon/host/request.h"
#include "libop/event/event.h"

/* The BPF source, which runs at the samples of events with stacks. Zeroed if there is none. */
struct opd_opener_bpf {
	void *context;
	int program_fd; /* it does the filter's work too */
	/* Makes this BPF_OUTPUT event the one through which the programs write on a CPU. */
	bool (*connect_output)(void *context, uint32_t cpu, int event_fd);
	bool (*plan_capture)(void *context, int32_t pid, const struct opd_capture_request *request);
};

/* The BPF programs that time waits. Zeroed if there are none. */
struct opd_opener_waits {
	void *context;
	bool (*connect_output)(void *context, uint32_t cpu, int event_fd);
	int (*open_sweep)(void *context);
};

/* In `config1` of a BPF_OUTPUT event, which the kernel ignores: it is for those programs. */
#define OPD_OUTPUT_OF_WAITS 1

/* A tracepoint takes only programs of another type. */
static inline bool opd_attr_suits_bpf(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_TRACEPOINT;
}

/* What may be asked for. It does not change while threads serve it. */
struct opd_opener {
	const struct op_event_list *events; /* NULL allows any */
	/*
	 * Which samples of a whole CPU may carry stacks: all, the cgroup's, or those of the filter.
	 */
	bool samples_machine;
	int cgroup_fd; /* or -1 */
	int filter_fd; /* a BPF program that passes only the target's samples, or -1 */
	struct opd_opener_bpf bpf;
	struct opd_opener_waits waits;
	bool locates_threads; /* waits are recorded without those programs */
	/* Who is to get the session: no file is granted that this user may not read. */
	uid_t reader;
	bool hides_processes; /* nothing in /proc/PID is granted */
	/*
	 * If set, it is a proxy: for code, and for the files and folders that this says are input.
	 */
	bool (*is_input)(const void *context, const char *real_path);
	const void *context;

	atomic_uint channel_count;
	atomic_bool has_opened_remote;
};

/*
 * Answers on this socket, which it takes, from a thread of its own until the other end is closed.
 * The first message is that thread's id. A request that never returns holds up only its own socket.
 * False with errno set.
 */
bool opd_opener_serve(struct opd_opener *opener, int socket_fd);

/* Once its sockets are closed: whether a thread is left, hung in a request. */
bool opd_opener_is_busy(const struct opd_opener *opener);

/* Answers one request. `given_fd` is borrowed, and may be -1. Returns a descriptor, or -1. */
int opd_opener_answer(struct opd_opener *opener, struct opd_request *request, int given_fd,
		      struct opd_reply *reply);

/* These two take privilege. The caller frees the path, which may be NULL. */
char *opd_find_cgroup(uint64_t id);
void opd_list_bpf_functions(struct opd_kernel_region_vec *ret);

/* Whether a file system is of a kind that never waits for a server. */
bool opd_is_local_system(const struct statfs *system);

#endif
