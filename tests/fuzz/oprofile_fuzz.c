/*
 * What OProfile leaves: a sample file's path, a NUL, an abi file or a log, a NUL, and the
 * sample file.
 */
#include "daemon/source/import/oprofile_abi.h"
#include "daemon/source/import/oprofile_log.h"
#include "daemon/source/import/oprofile_path.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void read_as_log(const char *text, uint64_t stored)
{
	OP_AUTO_FREE char *copy = op_strdup(text);
	OP_AUTO_FREE struct opd_oprofile_log log = { 0 };
	struct opd_oprofile_run run;

	opd_oprofile_log_parse(copy, &log);
	if (opd_oprofile_log_match(&log, stored, &run) && run.stored != stored)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct op_cursor input = op_cursor_over(bytes, size);
	OP_AUTO_FREE char *path_text = op_strdup(op_cursor_string(&input));
	OP_AUTO_FREE char *abi_text = op_strdup(op_cursor_string(&input));
	struct opd_oprofile_abi abi = opd_oprofile_abi_default();
	struct opd_oprofile_path path;
	struct opd_oprofile_file file;
	uint64_t key, samples;

	read_as_log(abi_text, op_cursor_left(&input));
	if (opd_oprofile_path_parse(path_text, &path) &&
	    (!path.application.name || !path.image.name || (path.has_arcs && !path.callee.name)))
		abort();

	OP_AUTO(op_error) *error = opd_oprofile_abi_parse(abi_text, "abi", &abi);
	struct op_cursor rest = op_cursor_slice(&input, op_cursor_left(&input));

	if (!error)
		error = opd_oprofile_file_init(&file, &abi, rest.bytes, rest.size);
	while (!error && opd_oprofile_file_next(&file, &key, &samples))
		if (!samples)
			abort();
	return 0;
}
