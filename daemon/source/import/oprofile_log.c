#include "daemon/source/import/oprofile_log.h"

#include "libop/base/text.h"

/* No count of a real run comes near it, and sums of such counts cannot overflow. */
#define MAX_COUNT (UINT64_C(1) << 40)

/* How the lines begin, after "Nr. ". */
static const char *const lost_by_kernel[] = {
	"samples lost reported by perf_events",
	"event lost due to buffer overflow",
	"samples lost cpu buffer overflow",
	"samples lost due to no mapping",
	"samples lost due to no mm",
	"samples lost task exit",
	"samples lost invalid pc",
	NULL,
};
static const char *const dropped[] = {
	"samples lost due to",
	"lost kernel samples",
	"lost samples (no kernel/user)",
	"user context kernel samples lost",
	"user samples lost",
	"hypervisor samples dropped",
	NULL,
};

static void add_statistic(struct opd_oprofile_run *run, char *line)
{
	char *colon = strrchr(line, ':');
	uint64_t count;

	/* The daemon prints -1, unsigned, for a count that its driver lacks. */
	if (!colon || !op_parse_u64(op_trim(colon + 1), &count) || count == UINT32_MAX ||
	    count > MAX_COUNT)
		return;
	/* The daemon repeats its totals every ten minutes, and each block begins with this line. */
	if (op_starts_with(line, "non-backtrace samples"))
		*run = (struct opd_oprofile_run){ .stored = count };
	else if (op_starts_with_any(line, lost_by_kernel))
		run->lost_by_kernel += count;
	else if (op_starts_with_any(line, dropped))
		run->dropped += count;
}

void opd_oprofile_log_parse(char *text, struct opd_oprofile_log *ret)
{
	text = op_skip_bom(text);
	for (char *line; (line = op_next_line(&text));) {
		if (op_starts_with(line, "Profiling started") ||
		    op_starts_with(line, "oprofiled started"))
			op_vec_push(ret, { 0 });
		else if (ret->count && op_starts_with(line, "Nr. "))
			add_statistic(&ret->items[ret->count - 1], line + strlen("Nr. "));
	}
}

bool opd_oprofile_log_match(const struct opd_oprofile_log *log, uint64_t stored,
			    struct opd_oprofile_run *ret)
{
	/* The runs from `first` up to `end` are a window that slides from the log's end. */
	size_t first = log->count, end = log->count;
	uint64_t sum = 0;

	while (sum != stored) {
		if (sum > stored)
			sum -= log->items[--end].stored;
		else if (first)
			sum += log->items[--first].stored;
		else
			return false;
	}
	/* A later run that stored nothing belongs to another session. */
	while (end > first && !log->items[end - 1].stored)
		end--;
	*ret = (struct opd_oprofile_run){ .stored = stored };
	for (; first < end; first++) {
		ret->lost_by_kernel += log->items[first].lost_by_kernel;
		ret->dropped += log->items[first].dropped;
	}
	return true;
}
