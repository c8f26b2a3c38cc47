#include "daemon/source/import/perf_merge.h"

#include <errno.h>

#include "daemon/source/perf/decode.h"
#include "libop/base/file.h"
#include "libop/event/open.h"

static struct op_error *open_parts(struct opd_perf_merge *merge, const char *main_path)
{
	op_perf_allow_descriptors();
	for (;;) {
		OP_AUTO_FREE char *path = op_asprintf("%s.%zu", main_path, merge->parts.count);
		int fd = op_file_open_regular(AT_FDCWD, path);

		if (fd < 0 && errno != ENOENT)
			return op_error_errno("cannot open %s", path);
		if (fd < 0)
			break;

		struct opd_perf_part *part = op_new(struct opd_perf_part);

		part->path = op_steal(path);
		opd_input_init(&part->input, fd, part->path);
		opd_perf_reader_init(&part->reader, &part->input, UINT64_MAX);
		merge->size += part->input.size;
		op_vec_push(&merge->parts, part);
	}
	if (!merge->parts.count)
		return op_error_new(ENOENT,
				    "%s was recorded with --threads, and its samples are in the "
				    "files beside it; name the whole folder",
				    main_path);
	return NULL;
}

struct op_error *opd_perf_merge_init(struct opd_perf_merge *merge, struct opd_input *input,
				     const struct opd_perf_header *header)
{
	*merge = (struct opd_perf_merge){ .header = header, .size = input->size };
	opd_perf_reader_init(&merge->main, input, header->data_end);
	return header->has_thread_files ? open_parts(merge, input->name) : NULL;
}

void opd_perf_merge_deinit(struct opd_perf_merge *merge)
{
	opd_perf_reader_deinit(&merge->main);
	op_for_each (part, &merge->parts) {
		opd_perf_reader_deinit(&(*part)->reader);
		opd_input_deinit(&(*part)->input);
		free((*part)->path);
		free(*part);
	}
	op_vec_deinit(&merge->parts);
}

static void rewind_reader(struct opd_perf_reader *reader, uint64_t position)
{
	opd_perf_reader_deinit(reader);
	opd_input_seek(reader->input, position);
	opd_perf_reader_init(reader, reader->input, reader->data_end);
}

void opd_perf_merge_rewind(struct opd_perf_merge *merge)
{
	rewind_reader(&merge->main, merge->header->data_start);
	op_for_each (part, &merge->parts) {
		rewind_reader(&(*part)->reader, 0);
		(*part)->has_next = false;
	}
}

/* One thread's marks of its passes say nothing of the others', so only the kernel's are taken. */
static bool look_ahead(const struct opd_perf_header *header, struct opd_perf_part *part)
{
	struct opd_perf_record *next = &part->next;

	while (!part->has_next && opd_perf_reader_next(&part->reader, next)) {
		if (next->header.type >= OPD_PERF_FIRST_OWN_TYPE)
			continue;
		part->has_next = true;
		part->next_time_ns = opd_perf_record_time(
			&opd_perf_event_of(header, next->bytes, next->header.size)->attr,
			next->bytes, next->header.size);
	}
	return part->has_next;
}

bool opd_perf_merge_next(struct opd_perf_merge *merge, struct opd_perf_record *ret)
{
	struct opd_perf_part *oldest = NULL;

	if (opd_perf_reader_next(&merge->main, ret))
		return true;
	op_for_each (part, &merge->parts)
		if (look_ahead(merge->header, *part) &&
		    (!oldest || (*part)->next_time_ns < oldest->next_time_ns))
			oldest = *part;
	if (!oldest)
		return false;
	*ret = oldest->next;
	oldest->has_next = false;
	return true;
}

uint64_t opd_perf_merge_position(const struct opd_perf_merge *merge)
{
	uint64_t position = merge->main.input->position;

	op_for_each (part, &merge->parts)
		position += (*part)->input.position;
	return position;
}

const struct opd_perf_reader *opd_perf_merge_outcome(const struct opd_perf_merge *merge)
{
	op_for_each (part, &merge->parts)
		if ((*part)->reader.end != OPD_PERF_WHOLE || (*part)->input.error)
			return &(*part)->reader;
	return &merge->main;
}
