/* A perf map: lines of "START SIZE NAME", the numbers in hexadecimal. It has no times. */
#include "daemon/frames/jit/file.h"
#include "libop/base/hash.h"
#include "libop/base/text.h"

enum {
	MAX_LINE = 32 * 1024,
	NUMBERS_SIZE = 64,
	FETCHED_SIZE = NUMBERS_SIZE + OPD_JIT_MAX_NAME - 1
};

static uint32_t check_of(const void *line, size_t length)
{
	return (uint32_t)op_hash64(line, OP_MIN(length, FETCHED_SIZE));
}

static bool take_hex(char **text, uint64_t *ret)
{
	char *start = *text + strspn(*text, " \t");

	if (!*start || !strchr("0123456789abcdefABCDEF", *start))
		return false;
	*ret = strtoull(start, text, 16);
	return **text == ' ' || **text == '\t';
}

/* Returns the name, or NULL if the line is not an entry. */
static char *parse_line(char *line, struct opd_jit_code *ret)
{
	uint64_t size;

	line = op_skip_bom(line);
	if (!take_hex(&line, &ret->start) || !take_hex(&line, &size) || size > UINT32_MAX)
		return NULL;
	ret->size = (uint32_t)size;
	return op_trim(line);
}

static void add_line(struct opd_jit_file *file, const uint8_t *bytes, size_t length,
		     uint64_t file_offset)
{
	struct opd_jit_code code = { .file_offset = file_offset, .check = check_of(bytes, length) };
	char start[NUMBERS_SIZE + 1] = { 0 };

	memcpy(start, bytes, OP_MIN(length, NUMBERS_SIZE));
	if (parse_line(start, &code))
		opd_jit_file_add(file, code, 0);
	else if (length && (!*bytes || *op_trim(start)))
		file->complaint = "some of its lines are garbled";
}

static uint64_t parse(struct opd_jit_file *file, const uint8_t *bytes, size_t size)
{
	size_t taken = 0;

	for (const uint8_t *end; (end = memchr(bytes + taken, '\n', size - taken));) {
		if (!file->is_skipping)
			add_line(file, bytes + taken, (size_t)(end - bytes) - taken,
				 file->offset + taken);
		file->is_skipping = false;
		taken = (size_t)(end - bytes) + 1;
	}
	if (size - taken < MAX_LINE && !opd_jit_file_ends_after(file, size))
		return taken;
	if (!file->is_skipping)
		add_line(file, bytes + taken, size - taken, file->offset + taken);
	file->is_skipping = true;
	if (memchr(bytes + taken, '\0', size - taken)) {
		file->complaint = "it is not text";
		file->is_abandoned = true;
	}
	return size;
}

static bool fetch(const struct opd_jit_file *file, const struct opd_jit_code *code,
		  struct opd_jit_details *ret)
{
	char line[FETCHED_SIZE + 1];
	ssize_t got = pread(file->fd, line, FETCHED_SIZE, (off_t)code->file_offset);
	struct opd_jit_code found;

	if (got <= 0)
		return false;

	const char *end = memchr(line, '\n', (size_t)got) ?: line + got;

	if (check_of(line, (size_t)(end - line)) != code->check)
		return false;
	line[end - line] = '\0';

	const char *name = parse_line(line, &found);

	if (!name || found.start != code->start || found.size != code->size)
		return false;
	op_buf_puts(&ret->name, name);
	return true;
}

const struct opd_jit_format opd_perf_map_format = { "perf map", parse, fetch };
