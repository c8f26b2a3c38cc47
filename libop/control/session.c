#include "libop/control/session.h"

#include <errno.h>

#include "libop/base/clock.h"
#include "libop/control/client.h"
#include "libop/control/options.h"

#define LOCK_WAIT_NS (2 * OP_SECOND)

struct op_error *op_session_options(const struct op_settings *settings, struct op_notifier notifier,
				    struct op_writer_options *ret)
{
	*ret = (struct op_writer_options){
		.session_dir = op_settings_session_dir(settings),
		.share_with_group = settings->group,
		.max_age_ns = settings->max_age_ns,
		.max_size = settings->max_size,
		.ends_with_folder = true,
		.notifier = notifier,
	};
	return settings->group ? op_settings_group(settings, &ret->group) : NULL;
}

static struct op_error *refuse_live_daemon(const char *session_dir, bool is_service)
{
	OP_AUTO_ANSWER answer = { 0 };
	OP_AUTO(op_error) *error = op_control_call(
		session_dir, &(struct op_request){ .command = OP_COMMAND_STATUS }, &answer);

	if (error)
		return error->code == ESRCH ? NULL : op_steal(error);
	return op_error_new(
		EBUSY,
		"a daemon is already running in %s (pid %d); end it with opcontrol %s--shutdown, or choose another --session-dir",
		session_dir, answer.daemon.pid, is_service ? "--system " : "");
}

struct op_error *op_session_acquire(const struct op_writer_options *options,
				    const char *service_config, struct op_writer **ret)
{
	uint64_t deadline_ns = op_clock_ns(CLOCK_MONOTONIC) + LOCK_WAIT_NS;

	for (;;) {
		OP_AUTO(op_error) *error = op_session_open(options, service_config, ret);

		if (!error || error->code != EBUSY || op_clock_ns(CLOCK_MONOTONIC) > deadline_ns)
			return op_steal(error);
		OP_TRY(refuse_live_daemon(options->session_dir, service_config));
		op_sleep_ns(20 * OP_MILLISECOND);
	}
}
