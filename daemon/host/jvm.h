/*
 * A running JVM, seen from outside. SIGQUIT asks HotSpot to listen for attachers, but it kills a
 * JVM that has no handler yet, and one that forbids attaching prints all of its threads. So the
 * signal needs proof, which is in the counters that HotSpot publishes as /tmp/hsperfdata_USER/PID.
 */
#ifndef OPD_HOST_JVM_H
#define OPD_HOST_JVM_H

#include "libop/base/file.h"

struct opd_jvm {
	int32_t pid, inner_pid;
	uid_t uid; /* these two are the effective ones */
	gid_t gid;
	int root_fd;
	bool has_jitdump;
	bool catches_quit, is_stopped;
	char *counters_path; /* as it sees it; NULL if it publishes none */
};

/* `jvm` starts with its pid, and a root_fd of -1. ESRCH if it has gone, or is no JVM any more. */
OP_MUST_CHECK struct op_error *opd_jvm_inspect(struct opd_jvm *jvm);
void opd_jvm_deinit(struct opd_jvm *jvm);
/* The part of that which any user may see: its ids, its signals and whether it is stopped. */
OP_MUST_CHECK struct op_error *opd_jvm_read_status(struct opd_jvm *jvm);

/* With O_PATH, as the JVM would find it; or -1. */
int opd_jvm_find(const struct opd_jvm *jvm, const char *path);

enum opd_jvm_state { OPD_JVM_UNKNOWN, OPD_JVM_STARTING, OPD_JVM_FORBIDS, OPD_JVM_READY };

enum opd_jvm_state opd_jvm_state(const struct opd_jvm *jvm);
/* The same from the bytes of the counters. */
enum opd_jvm_state opd_jvm_parse_counters(const uint8_t *bytes, size_t size);

#endif
