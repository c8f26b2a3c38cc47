/*
 * The daemon's log, samples/oprofiled.log. Notices come from any thread and never wait for the
 * disk: a thread of the log's own writes them. Memory and disk are bounded; what is left out is
 * counted, and a full log replaces the one before it.
 */
#ifndef OPD_SERVICE_LOG_H
#define OPD_SERVICE_LOG_H

#include <stdbool.h>
#include <sys/types.h>

#include "libop/base/error.h"

#define OPD_LOG_MAX_SIZE (1 << 20)

struct opd_log;

/* Holds notices of `least` level and above until it is opened. */
struct opd_log *opd_log_create(enum op_level least);
/* Writes what is left. */
void opd_log_destroy(struct opd_log *log);
OP_DEFINE_AUTO(opd_log)

struct op_notifier opd_log_notifier(struct opd_log *log);

struct opd_log_options {
	int session_dir_fd; /* is duplicated */
	bool share_with_group;
	gid_t group;
	struct op_notifier echo; /* hears every notice too, on the log's thread */
};

/* Gives the file its group and mode, which a confined process cannot. */
void opd_log_set_access(const struct opd_log_options *options);
OP_MUST_CHECK struct op_error *opd_log_open(struct opd_log *log,
					    const struct opd_log_options *options);
/* Before the log is opened: shows `notifier` what is being held. */
void opd_log_replay(struct opd_log *log, struct op_notifier notifier);

#endif
