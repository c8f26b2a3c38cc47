/*
 * Does to a session what time and opcontrol would:
 *
 *	tendsession SESSION_DIR seal | reset | save NAME | maintain NOW_SECONDS [MAX_AGE_SECONDS]
 */
#include <errno.h>

#include "libop/base/clock.h"
#include "libop/cli/cli.h"
#include "libop/store/reader.h"
#include "libop/store/writer.h"

/* A long merge takes several calls. */
#define MAINTENANCE_CALLS 20
/* Ages are noted for the next run only under a bound. */
#define NO_AGE_NS (36500 * OP_DAY)

/* As if a daemon had watched from the newest sample until `wall_ns`, all in one boot. */
static struct op_error *maintain(struct op_writer *writer, const char *dir, uint64_t wall_ns)
{
	OP_AUTO_SESSION_INFO info = { 0 };
	uint64_t newest_ns = 0;

	op_error_destroy(
		op_session_describe(&(struct op_read_options){ .session_dir = dir }, &info));
	op_for_each (part, &info.parts)
		newest_ns = OP_MAX(newest_ns, part->span.end_wall_ns);
	OP_TRY(op_writer_maintain(writer, (struct op_now){ newest_ns, newest_ns, 1 }));
	for (int call = 0; call < MAINTENANCE_CALLS; call++)
		OP_TRY(op_writer_maintain(writer, (struct op_now){ wall_ns, wall_ns, 1 }));
	return NULL;
}

static struct op_error *run(int argc, char **argv)
{
	OP_AUTO(op_writer) *writer = NULL;
	bool saved;

	if (argc < 3)
		return op_error_new(EINVAL, "usage: tendsession SESSION_DIR ACTION [ARGUMENT...]");
	struct op_writer_options options = {
		.session_dir = argv[1],
		.max_age_ns = argc > 4 ? strtoull(argv[4], NULL, 10) * OP_SECOND : NO_AGE_NS,
	};

	OP_TRY(op_writer_create(&options, &writer));
	if (!strcmp(argv[2], "seal"))
		return op_writer_seal(writer);
	if (!strcmp(argv[2], "reset"))
		return op_writer_reset(writer);
	if (!strcmp(argv[2], "save") && argc == 4)
		return op_writer_save(writer, argv[3], &saved);
	if (strcmp(argv[2], "maintain") != 0 || argc < 4)
		return op_error_new(EINVAL, "cannot %s", argv[2]);
	return maintain(writer, argv[1], strtoull(argv[3], NULL, 10) * OP_SECOND);
}

int main(int argc, char **argv)
{
	return op_cli_finish(run(argc, argv));
}
