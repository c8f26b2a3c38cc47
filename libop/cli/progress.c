#include "libop/cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "libop/base/clock.h"

#define QUIET_NS (500 * OP_MILLISECOND)
#define REDRAW_NS (100 * OP_MILLISECOND)
#define ERASE_LINE "\r\033[K"

static void show(void *context, const char *task, uint64_t done, uint64_t total)
{
	struct op_cli_progress *state = context;
	uint64_t now = op_clock_ns(CLOCK_MONOTONIC);

	if (now < state->next_time_ns)
		return;
	state->next_time_ns = now + REDRAW_NS;
	state->shown = done != total;
	if (!state->shown)
		fputs(ERASE_LINE, stderr);
	else if (total)
		fprintf(stderr, ERASE_LINE "%s: %.0f%%", task,
			100.0 * (double)done / (double)total);
	else
		fprintf(stderr, ERASE_LINE "%s: %" PRIu64, task, done);
}

struct op_progress op_cli_progress_init(struct op_cli_progress *state)
{
	state->next_time_ns = op_clock_ns(CLOCK_MONOTONIC) + QUIET_NS;
	return (struct op_progress){ isatty(STDERR_FILENO) ? show : NULL, state };
}

void op_cli_progress_clear(struct op_cli_progress *state)
{
	if (state->shown)
		fputs(ERASE_LINE, stderr);
	state->shown = false;
}
