#include "daemon/source/import/perf_survey.h"

#include "daemon/source/perf/decode.h"

#include "libop/base/text.h"

static void note_file(struct opd_perf_binary *binary, const struct opd_record *record)
{
	const struct opd_mmap *mapping = &record->mmap;

	if (!binary->mapped) {
		binary->mapped = true;
		binary->inode = mapping->inode;
		binary->first_time_ns = record->time_ns;
	}
	binary->first_time_ns = OP_MIN(binary->first_time_ns, record->time_ns);
	/* The mappings that perf reads from /proc have no generation. */
	if (!binary->inode_generation)
		binary->inode_generation = mapping->inode_generation;
	binary->doubtful |= mapping->inode != binary->inode ||
			    (mapping->inode_generation &&
			     mapping->inode_generation != binary->inode_generation);
}

static void note_path(struct opd_perf_host *host, const struct opd_mmap *mapping)
{
	struct opd_perf_file *file = op_table_row(
		&host->files, inode, { .path = op_intern(&host->header->strings, mapping->path) });

	file->inode = file->inode ?: mapping->inode;
	file->inode_generation = file->inode_generation ?: mapping->inode_generation;
	file->is_several |=
		mapping->inode != file->inode ||
		(mapping->inode_generation && mapping->inode_generation != file->inode_generation);
}

static void follow_mapping(struct opd_perf_host *host, const struct perf_event_attr *attr,
			   const struct opd_perf_record *raw)
{
	struct opd_perf_header *header = host->header;
	struct opd_record record;

	if (!opd_perf_decode(attr, raw->bytes, raw->header.size, &record))
		return;
	if (op_starts_with(record.mmap.path, OPD_PERF_KERNEL_PATH)) {
		host->kernel_text = record.mmap;
		host->kernel_text.path = op_intern(&header->strings, record.mmap.path);
	} else if (record.mmap.inode) {
		struct opd_perf_binary *binary = opd_perf_binary_find(header, record.mmap.path);

		note_path(host, &record.mmap);
		if (binary)
			note_file(binary, &record);
	}
}

void opd_perf_survey_follow_late(struct opd_perf_survey *survey, const struct opd_perf_record *raw)
{
	struct opd_record record;

	if (raw->header.type == PERF_RECORD_MMAP2 &&
	    opd_perf_decode(
		    &opd_perf_event_of(survey->host->header, raw->bytes, raw->header.size)->attr,
		    raw->bytes, raw->header.size, &record) &&
	    record.mmap.inode)
		note_path(survey->host, &record.mmap);
}

void opd_perf_survey_follow(struct opd_perf_survey *survey, const struct opd_perf_record *record)
{
	struct opd_perf_header *header = survey->host->header;
	struct opd_perf_clock *clock = &survey->host->clock;
	uint32_t type = record->header.type;

	if (type >= OPD_PERF_FIRST_OWN_TYPE) {
		if (type == OPD_PERF_FINISHED_ROUND || type == OPD_PERF_FINISHED_INIT)
			survey->marks_rounds = !header->has_thread_files;
		opd_perf_header_follow(header, record->bytes, record->header.size);
		return;
	}
	if (!header->events.count)
		return;

	const struct perf_event_attr *attr =
		&opd_perf_event_of(header, record->bytes, record->header.size)->attr;

	if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2)
		follow_mapping(survey->host, attr, record);
	else if (type != PERF_RECORD_SAMPLE && type != PERF_RECORD_EXIT)
		return;
	survey->samples += type == PERF_RECORD_SAMPLE;

	uint64_t time_ns = opd_perf_record_time(attr, record->bytes, record->header.size);

	/*
	 * The mappings that old releases of perf made up have other bytes where the time would be.
	 */
	if (!time_ns || type == PERF_RECORD_MMAP || time_ns > INT64_MAX)
		return;
	if (!clock->first_time_ns || time_ns < clock->first_time_ns)
		clock->first_time_ns = time_ns;
	clock->last_time_ns = OP_MAX(clock->last_time_ns, time_ns);
}
