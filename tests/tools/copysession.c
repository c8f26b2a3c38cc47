/*
 * Plays the flushes of a session that has not been sealed into another, as the service would have:
 *
 *	copysession FROM TO MINUTES_BACK [without-processes]
 *
 * They are moved that far into the past. With any minutes at all, sampling was on, with nothing to
 * do, for two hours before. The last word leaves out the processes and the load.
 */
#include <errno.h>

#include "libop/base/clock.h"
#include "libop/cli/cli.h"
#include "libop/store/process.h"
#include "libop/store/reader.h"
#include "libop/store/writer.h"

static void move_back(struct op_pack *pack, uint64_t back_ns)
{
	op_for_each (window, &pack->windows)
		*window = (struct op_span){ window->start_wall_ns - back_ns,
					    window->end_wall_ns - back_ns };
	op_for_each (span, &pack->coverage)
		*span = (struct op_span){ span->start_wall_ns - back_ns,
					  span->end_wall_ns - back_ns };
	op_for_each (row, &pack->load)
		row->wall_second -= back_ns / OP_SECOND;
	op_for_each (who, &pack->contexts) {
		struct op_process process = op_context_process(who);

		process.started_wall_ns -= process.started_wall_ns ? back_ns : 0;
		op_context_enter_process(&pack->strings, who, &process);
	}
}

/* The first hour is sealed by itself, and the second goes in one epoch with what follows. */
static struct op_error *idle_until(struct op_writer *writer, uint64_t end_wall_ns)
{
	for (uint64_t hours = 2; hours; hours--) {
		OP_AUTO(op_pack) *pack = op_pack_create();
		uint64_t start_wall_ns = end_wall_ns - hours * OP_HOUR;

		op_pack_cover(pack, (struct op_span){ start_wall_ns, start_wall_ns + OP_HOUR });
		OP_TRY(op_writer_seal(writer));
		OP_TRY(op_writer_append(writer, pack));
	}
	return NULL;
}

static struct op_error *run(int argc, char **argv)
{
	OP_AUTO(op_writer) *writer = NULL;
	OP_AUTO_SESSION_INFO info = { 0 };

	if (argc < 4)
		return op_error_new(EINVAL,
				    "usage: copysession FROM TO MINUTES_BACK [without-processes]");
	uint64_t back_ns = strtoull(argv[3], NULL, 10) * OP_MINUTE;
	struct op_read_options read = { .session_dir = argv[1],
					.selection = { .without_load = argc > 4,
						       .sums_processes = argc > 4 } };

	OP_TRY(op_session_describe(&read, &info));
	OP_TRY(op_writer_create(&(struct op_writer_options){ .session_dir = argv[2] }, &writer));
	if (back_ns)
		OP_TRY(idle_until(writer, info.parts.items->span.start_wall_ns - back_ns));
	op_for_each (part, &info.parts) {
		OP_AUTO(op_pack) *pack = op_pack_create();

		read.first_flush = part->first_flush;
		read.last_flush = part->last_flush;
		OP_TRY(op_session_read(&read, pack));
		move_back(pack, back_ns);
		OP_TRY(op_writer_append(writer, pack));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	return op_cli_finish(run(argc, argv));
}
