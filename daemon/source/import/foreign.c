#include "daemon/source/import/foreign.h"

#include <errno.h>

#include "daemon/source/import/perf_format.h"

#define LOOK_SIZE 512
#define UNPACK "unpack it first"
#define WHAT_IS_READ "give what perf record wrote, or the folder of an OProfile session"
#define KIND(offset, magic, what, advice)                      \
	{                                                      \
		magic, sizeof(magic) - 1, offset, what, advice \
	}

static const struct kind {
	const char *magic;
	size_t magic_size, offset;
	const char *what, *advice;
} kinds[] = {
	KIND(0, OPD_PERF_MAGIC, "cut within its perf.data header", "no sample is left in it"),
	KIND(0, "2ELIFREP", "a perf.data file from a big-endian machine",
	     "only little-endian ones are read"),
	KIND(0, "PERFFILE", "a perf.data file of version 1, from before Linux 3.4",
	     "convert it with perf inject"),
	KIND(0, "DAE\n", "one sample file of OProfile",
	     "give the session's folder, the one that holds samples/"),
	KIND(0, "\177ELF", "an ELF program or library", WHAT_IS_READ),
	KIND(0, "DTiJ", "a jitdump file", WHAT_IS_READ),
	KIND(0, "gmon", "gprof's data", WHAT_IS_READ),
	KIND(0, "\x1f\x8b", "compressed with gzip", UNPACK),
	KIND(0, "\3757zXZ", "compressed with xz", UNPACK),
	KIND(0, "BZh", "compressed with bzip2", UNPACK),
	KIND(0, "PK\3\4", "a zip archive", UNPACK),
	KIND(257, "ustar", "a tar archive", UNPACK),
};

static bool is_text(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (bytes[i] < ' ' && bytes[i] != '\t' && bytes[i] != '\n' && bytes[i] != '\r')
			return false;
	return true;
}

struct op_error *opd_foreign_error(struct opd_input *input)
{
	size_t filled = opd_input_fill(input, LOOK_SIZE), size = OP_MIN(filled, LOOK_SIZE);
	const uint8_t *bytes = input->window.items;

	if (input->error)
		return op_error_new(input->error, "cannot read %s: %s", input->name,
				    strerror(input->error));
	for (const struct kind *kind = kinds; kind < kinds + OP_ARRAY_SIZE(kinds); kind++)
		if (size >= kind->offset + kind->magic_size &&
		    !memcmp(bytes + kind->offset, kind->magic, kind->magic_size))
			return op_error_new(
				EINVAL,
				"%s is %s, and not a perf.data file that can be imported; %s",
				input->name, kind->what, kind->advice);
	return op_error_new(EINVAL, "%s is %snot a perf.data file; " WHAT_IS_READ, input->name,
			    !size		 ? "empty, and so " :
			    is_text(bytes, size) ? "text, and " :
						   "");
}
