#include "daemon/source/import/perf.h"

#include <errno.h>
#include <inttypes.h>

#include "daemon/collect/recorder.h"
#include "daemon/source/import/perf_deferred.h"
#include "daemon/source/import/perf_events.h"
#include "daemon/source/import/perf_group.h"
#include "daemon/source/import/perf_leak.h"
#include "daemon/source/import/perf_merge.h"
#include "daemon/source/import/perf_survey.h"
#include "libop/base/clock.h"
#include "libop/store/command.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
/* Several short passes are taken as one, which is always safe and costs less. */
#define LEAST_ROUND_SIZE (128 * KIB)
/* Where passes are not marked, they are taken to be at most this long: twice perf's own ring. */
#define UNMARKED_SIZE_PER_CPU MIB
#define LEAST_UNMARKED_SIZE (4 * MIB)
#define MAX_ROUND_SIZE (1024 * MIB)
#define MAX_PROLOGUE_SIZE (64 * MIB)
#define MISC_LOST_BY_FILTER (1 << 15)

struct opd_perf {
	const struct opd_import_options *options;
	struct opd_input input;
	struct opd_perf_header header;
	struct opd_perf_merge records;
	struct opd_perf_groups groups;
	struct opd_perf_deferred deferred;
	struct opd_perf_host host;
	struct opd_perf_survey survey;
	struct op_buf round; /* the kernel's records since the last release */
	struct op_buf mended,
		expanded; /* room for one record, and for the samples that it stands for */

	struct opd_recorder *recorder;
	struct opd_pipeline *pipeline;
	struct opd_streams streams;
	uint64_t safe_time_ns; /* the newest as of the round before */
	uint64_t next_flush_ns; /* by this machine's clock */
	uint64_t lost_in_rings, lost_by_counters;
	bool has_trace;
};

static struct op_error *no_samples_error(const struct opd_perf *perf)
{
	const struct opd_perf_reader *reader = opd_perf_merge_outcome(&perf->records);
	const struct opd_input *input = reader->input;

	if (input->error)
		return op_error_new(input->error, "cannot read %s: %s", input->name,
				    strerror(input->error));
	if (reader->end != OPD_PERF_WHOLE)
		return op_error_new(EINVAL, "%s is %s at byte %" PRIu64 ", before its first sample",
				    input->name, reader->end == OPD_PERF_CUT ? "cut" : "damaged",
				    input->position);
	return op_error_new(ENODATA,
			    "%s holds no samples; it must come from perf record, of a target that "
			    "ran for long enough",
			    input->name);
}

static void report_progress(const struct opd_perf *perf, const char *task)
{
	op_progress_report(perf->options->progress, task, opd_perf_merge_position(&perf->records),
			   perf->records.size);
}

static bool next_record(struct opd_perf *perf, struct opd_perf_record *ret)
{
	if (!opd_perf_merge_next(&perf->records, ret))
		return false;
	if (perf->header.events.count)
		opd_perf_undo_leak(&perf->header, ret, &perf->mended);
	return true;
}

static void add_group_to_round(struct opd_perf *perf, const struct perf_event_attr *attr,
			       const struct opd_perf_record *sample)
{
	struct perf_event_attr layout = *attr;
	struct perf_event_header header;

	layout.sample_type |= PERF_SAMPLE_PERIOD;
	perf->expanded.count = 0;
	opd_perf_group_expand(&perf->groups, attr, sample, &perf->expanded);
	for (size_t at = 0; at < perf->expanded.count; at += header.size) {
		memcpy(&header, perf->expanded.items + at, sizeof(header));
		opd_perf_deferred_add(&perf->deferred, &layout, perf->expanded.items + at,
				      header.size, &perf->round);
	}
}

static void add_to_round(struct opd_perf *perf, const struct opd_perf_record *record)
{
	bool is_sample = record->header.type == PERF_RECORD_SAMPLE;
	const struct perf_event_attr *attr =
		perf->header.events.count ?
			&opd_perf_event_of(&perf->header, record->bytes, record->header.size)
				 ->attr :
			NULL;

	if (attr && is_sample && opd_perf_reads_counters(attr))
		add_group_to_round(perf, attr, record);
	else if (attr && (!is_sample || opd_perf_defers_chains(attr)))
		opd_perf_deferred_add(&perf->deferred, attr, record->bytes, record->header.size,
				      &perf->round);
	else
		op_buf_append(&perf->round, record->bytes, record->header.size);
}

static struct op_error *survey(struct opd_perf *perf)
{
	struct opd_input *input = &perf->input;
	struct opd_perf_record record;

	OP_TRY(opd_perf_merge_init(&perf->records, input, &perf->header));
	for (size_t count = 1; next_record(perf, &record); count++) {
		opd_perf_survey_follow(&perf->survey, &record);
		if (count % 4096 == 0)
			report_progress(perf, "Reading");
		if (input->seekable || record.header.type >= OPD_PERF_FIRST_OWN_TYPE)
			continue;
		add_to_round(perf, &record);
		if (perf->header.events.count &&
		    (perf->survey.samples || perf->round.count > MAX_PROLOGUE_SIZE))
			return NULL;
		if (perf->round.count > MAX_PROLOGUE_SIZE)
			break;
	}
	if (!perf->survey.samples)
		return no_samples_error(perf);
	opd_perf_merge_rewind(&perf->records);
	return NULL;
}

struct op_error *opd_perf_open(int fd, const char *name, const struct opd_import_options *options,
			       struct opd_perf **ret)
{
	OP_AUTO(opd_perf) *perf = op_new(struct opd_perf);

	perf->options = perf->host.options = options;
	perf->host.header = &perf->header;
	perf->survey.host = &perf->host;
	opd_input_init(&perf->input, fd, name);
	perf->input.spool_fd = options->spool_fd;
	OP_TRY(opd_perf_header_read(&perf->input, &perf->header));
	OP_TRY(survey(perf));
	perf->host.clock.written_wall_ns = perf->input.mtime_wall_ns;
	opd_perf_clock_place(&perf->host.clock, &perf->header, options->door);
	OP_TRY(opd_perf_host_init(&perf->host));
	*ret = op_steal(perf);
	return NULL;
}

void opd_perf_destroy(struct opd_perf *perf)
{
	if (!perf)
		return;
	opd_recorder_destroy(perf->recorder);
	opd_streams_deinit(&perf->streams);
	opd_perf_host_deinit(&perf->host);
	opd_perf_merge_deinit(&perf->records);
	op_table_deinit(&perf->groups.counters);
	opd_perf_header_deinit(&perf->header);
	opd_input_deinit(&perf->input);
	opd_perf_deferred_finish(&perf->deferred, &perf->round);
	op_vec_deinit(&perf->round);
	op_vec_deinit(&perf->mended);
	op_vec_deinit(&perf->expanded);
	free(perf);
}

static struct opd_collect_options collect_options(const struct opd_perf *perf)
{
	uint64_t span_ns = perf->host.clock.last_time_ns - perf->host.clock.first_time_ns;
	uint64_t fields = 0;

	op_for_each (event, &perf->header.events)
		fields |= event->attr.sample_type;
	return (struct opd_collect_options){
		.separate_thread = perf->options->separate_thread,
		.separate_cpu = perf->options->separate_cpu,
		.keep_idle = true,
		.stack_depth = fields & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER) ?
				       perf->options->stack_depth :
				       0,
		.unwind = fields & PERF_SAMPLE_STACK_USER ? OPD_UNWIND_DWARF : OPD_UNWIND_FP,
		.window_ns = span_ns <= OP_MINUTE      ? OP_SECOND :
			     span_ns <= 10 * OP_MINUTE ? 10 * OP_SECOND :
							 OP_MINUTE,
	};
}

static void set_facts(const struct opd_perf *perf)
{
	const struct opd_perf_header *header = &perf->header;
	OP_AUTO_FREE char *cpu_count = op_asprintf("%u", header->cpu_count);
	const struct op_fact facts[] = {
		{ OP_FACT_GROUPING, "kernel" },
		{ OP_FACT_CPU_NAME, header->cpu_name },
		{ OP_FACT_CPU_COUNT, header->cpu_count ? cpu_count : NULL },
		{ OP_FACT_ARCH, header->arch },
		{ OP_FACT_HOST, header->hostname },
		{ OP_FACT_KERNEL, header->os_release },
		{ OP_FACT_COMMAND, header->program ?: "" },
		{ OP_FACT_COMMAND_LINE, perf->options->with_arguments ? header->command : "" },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(facts); i++)
		if (facts[i].value)
			opd_pipeline_set_fact(perf->pipeline, facts[i].key, facts[i].value);
}

static struct op_error *start(struct opd_perf *perf, struct op_writer *writer)
{
	struct opd_recorder_options options = {
		.collect = collect_options(perf),
		.host = &perf->host.host,
		.writer = writer,
		.keep = perf->options->keep,
		.show_pack = perf->options->show_pack,
		.show_context = perf->options->show_context,
		.offline = true,
		.notifier = perf->options->notifier,
	};

	OP_TRY(opd_recorder_create(&options, &perf->recorder));
	perf->pipeline = opd_recorder_pipeline(perf->recorder);
	opd_streams_init(&perf->streams, perf->pipeline);
	opd_perf_add_streams(&perf->header, &perf->streams);
	op_for_each (binary, &perf->header.binaries)
		if (!binary->doubtful)
			opd_pipeline_know_build_id(perf->pipeline, binary->path, &binary->build_id);
	set_facts(perf);
	opd_pipeline_set_sampling(perf->pipeline, true, perf->host.clock.first_time_ns);
	return NULL;
}

/* A pipe cannot be read again, so what has come through it is stored as it comes. */
static bool flush_is_due(const struct opd_perf *perf)
{
	return !perf->input.seekable && op_clock_ns(CLOCK_MONOTONIC) >= perf->next_flush_ns;
}

static void schedule_flush(struct opd_perf *perf)
{
	perf->next_flush_ns = op_clock_ns(CLOCK_MONOTONIC) + OPD_SHORT_FLUSH_INTERVAL_S * OP_SECOND;
}

static void end_round(struct opd_perf *perf, uint64_t time_ns)
{
	if (time_ns == UINT64_MAX)
		opd_perf_deferred_finish(&perf->deferred, &perf->round);
	else
		opd_perf_deferred_end_round(&perf->deferred, &perf->round);
	if (perf->round.count)
		opd_streams_queue(&perf->streams,
				  perf->header.events.count > 1 ? OPD_STREAM_BY_ID : 0,
				  perf->round.items, perf->round.count);
	opd_pipeline_release(perf->pipeline, time_ns);
	perf->round.count = 0;
	perf->safe_time_ns = opd_pipeline_newest_time(perf->pipeline);
	if (time_ns != UINT64_MAX && time_ns &&
	    (opd_pipeline_is_full(perf->pipeline) || flush_is_due(perf))) {
		opd_recorder_flush(perf->recorder, time_ns);
		schedule_flush(perf);
	}
	report_progress(perf, "Importing");
}

/*
 * At its end perf adds what the counters say was lost, which the rings' own LOST records have said
 * for the most part. Returns whether the record is such a total.
 */
static bool count_loss(struct opd_perf *perf, const struct opd_perf_record *raw)
{
	const struct perf_event_attr *attr =
		&opd_perf_event_of(&perf->header, raw->bytes, raw->header.size)->attr;
	struct opd_record record;

	if (!opd_perf_decode(attr, raw->bytes, raw->header.size, &record))
		return false;
	if (record.type == PERF_RECORD_LOST) {
		perf->lost_in_rings += record.lost;
		return false;
	}
	if (record.misc & MISC_LOST_BY_FILTER)
		return true;
	if (record.time_ns || !(attr->read_format & PERF_FORMAT_LOST))
		return false;
	perf->lost_by_counters += record.lost;
	return true;
}

static void follow_own_record(struct opd_perf *perf, const struct opd_perf_record *record)
{
	struct opd_perf_header *header = &perf->header;
	uint32_t known = header->binaries.count;

	if (record->header.type == OPD_PERF_FINISHED_ROUND) {
		perf->survey.marks_rounds = !perf->header.has_thread_files;
		if (perf->round.count >= LEAST_ROUND_SIZE || flush_is_due(perf))
			end_round(perf, perf->safe_time_ns);
	} else if (record->header.type == OPD_PERF_AUXTRACE) {
		perf->has_trace = true;
	} else if (record->header.type == OPD_PERF_BUILD_ID) {
		/* perf inject -b puts each in a pipe just before the first sample that needs it. */
		opd_perf_header_follow(header, record->bytes, record->header.size);
		if (header->binaries.count > known && !header->binaries.items[known].doubtful)
			opd_pipeline_know_build_id(perf->pipeline,
						   header->binaries.items[known].path,
						   &header->binaries.items[known].build_id);
	}
}

static void follow_records(struct opd_perf *perf)
{
	size_t by_cpus = (size_t)perf->header.cpu_count * UNMARKED_SIZE_PER_CPU;
	size_t unmarked_size = OP_MIN(OP_MAX(by_cpus, LEAST_UNMARKED_SIZE), MAX_ROUND_SIZE);
	struct opd_perf_record record;

	schedule_flush(perf);
	while (next_record(perf, &record)) {
		uint32_t type = record.header.type;

		if (type >= OPD_PERF_FIRST_OWN_TYPE) {
			follow_own_record(perf, &record);
			continue;
		}
		if ((type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES) &&
		    count_loss(perf, &record))
			continue;
		if (!perf->input.seekable)
			opd_perf_survey_follow_late(&perf->survey, &record);
		add_to_round(perf, &record);
		if (perf->round.count >
		    (perf->survey.marks_rounds ? MAX_ROUND_SIZE : unmarked_size))
			end_round(perf, perf->safe_time_ns);
	}
	end_round(perf, UINT64_MAX);
}

static char *describe_end(const struct opd_perf *perf)
{
	const struct opd_perf_reader *reader = opd_perf_merge_outcome(&perf->records);
	const struct opd_input *input = reader->input;

	if (input->error)
		return op_asprintf("%s cannot be read beyond byte %" PRIu64
				   " (%s); the samples before that are imported",
				   input->name, input->position, strerror(input->error));
	if (perf->header.unfinished)
		return op_asprintf("%s is cut off, since perf did not finish it; the samples up to "
				   "byte %" PRIu64 " are imported",
				   input->name, input->position);
	if (reader->end != OPD_PERF_WHOLE)
		return op_asprintf("%s is %s at byte %" PRIu64
				   "; the samples before that are imported",
				   input->name, reader->end == OPD_PERF_CUT ? "cut off" : "damaged",
				   input->position);
	if (perf->header.lacks_features)
		return op_asprintf("%s is cut off after its last sample; some names of events, or "
				   "build-ids, may be missing",
				   input->name);
	return NULL;
}

static void note_omissions(const struct opd_perf *perf)
{
	OP_AUTO_FREE char *end = describe_end(perf);

	if (end)
		opd_pipeline_note(perf->pipeline, end);
	if (perf->has_trace)
		opd_pipeline_note(perf->pipeline, "the hardware trace is not imported; perf inject "
						  "--itrace turns it into samples");
	if (perf->lost_by_counters > perf->lost_in_rings)
		opd_streams_tally(&perf->streams, 0, OP_KERNEL_LOST,
				  perf->lost_by_counters - perf->lost_in_rings);
}

struct op_error *opd_perf_run(struct opd_perf *perf, struct op_writer *writer)
{
	OP_TRY(start(perf, writer));
	follow_records(perf);
	note_omissions(perf);
	opd_perf_host_advise(&perf->host);

	uint64_t end_ns = opd_pipeline_newest_time(perf->pipeline);

	if (perf->input.seekable)
		end_ns = perf->host.clock.last_time_ns;
	end_ns = OP_MIN(end_ns, (uint64_t)INT64_MAX) + 1;
	opd_pipeline_set_sampling(perf->pipeline, false, end_ns);
	opd_recorder_flush(perf->recorder, end_ns);

	struct op_error *error = opd_recorder_finish(perf->recorder);

	opd_recorder_destroy(op_steal(perf->recorder));
	return error;
}
