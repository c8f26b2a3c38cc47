#include "opcontrol/operf/summary.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "libop/base/file.h"
#include "libop/base/text.h"

#define LOG_PATH "samples/operf.log"
/* OProfile's threshold: one sample in so many. */
#define WARN_LOST_SHARE 10000

struct operf_summary *operf_summary_create(void)
{
	struct operf_summary *summary = op_map_shared(sizeof(*summary));

	summary->start_time = time(NULL);
	return summary;
}

void operf_summary_destroy(struct operf_summary *summary)
{
	if (summary)
		munmap(summary, sizeof(*summary));
}

void operf_summary_add(void *context, const struct op_pack *pack)
{
	struct operf_summary *summary = context;

	op_for_each (tally, &pack->account)
		if (tally->counter < OP_COUNTER_LIMIT)
			summary->totals[tally->counter] += tally->value;
}

static void log_time(struct op_buf *text, const char *what, time_t when)
{
	char date[64] = "";
	struct tm parts;

	if (localtime_r(&when, &parts))
		strftime(date, sizeof(date), "%a %b %e %H:%M:%S %Y", &parts);
	op_buf_printf(text, "Profiling %s at %s\n", what, date);
}

static void append_log(const struct operf_summary *summary, int session_fd)
{
	OP_AUTO_CLOSE int fd = openat(session_fd, LOG_PATH,
				      O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	OP_AUTO_BUF text = { 0 };

	log_time(&text, "started", summary->start_time);
	log_time(&text, "stopped", time(NULL));
	for (uint32_t counter = 0; counter < OP_COUNTER_LIMIT; counter++)
		if (summary->totals[counter] && op_counter_name(counter))
			op_buf_printf(&text, "%s (%s): %" PRIu64 "\n", op_counter_name(counter),
				      op_counter_description(counter), summary->totals[counter]);
	op_buf_puts(&text, "\n");
	/* The session itself holds the same account, so a log that fails loses nothing. */
	if (fd >= 0)
		op_write_all(fd, text.items, text.count);
}

void operf_summary_report(const struct operf_summary *summary, const char *session_dir,
			  int session_fd)
{
	OP_AUTO_FREE char *folder = op_printable(session_dir);
	uint64_t stored = summary->totals[OP_STORED], lost = 0;

	append_log(summary, session_fd);
	for (uint32_t counter = 0; counter < OP_COUNTER_LIMIT; counter++) {
		enum op_counter_class class = op_counter_class(counter);

		if (class == OP_CLASS_DROPPED || class == OP_CLASS_KERNEL)
			lost += summary->totals[counter];
	}
	if (lost > (stored + lost) / WARN_LOST_SHARE)
		fprintf(stderr, "WARNING: Lost samples detected! See %s/%s for details.\n", folder,
			LOG_PATH);
	else if (!stored)
		fputs("operf warning: no sample was taken; the target hardly ran, or the event is "
		      "too rare for its count\n",
		      stderr);
}
