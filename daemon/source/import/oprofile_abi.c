#include "daemon/source/import/oprofile_abi.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "libop/base/text.h"

#define MAGIC "DAE\n"
#define MAX_STRUCT_SIZE 4096

/* The versions differ in their layout, which `abi` gives, and not in what a key means. */
enum { OLDEST_VERSION = 0x11, NEWEST_VERSION = 0x13 };

#define FIELD(key, member, least, most)                                     \
	{                                                                   \
		key, offsetof(struct opd_oprofile_abi, member), least, most \
	}

static const struct field {
	const char *key;
	size_t offset;
	uint64_t least, most;
} fields[] = {
	FIELD("little_endian", little_endian, 0, 1),
	FIELD("sizeof_struct_opd_header", header_size, 8, MAX_STRUCT_SIZE),
	FIELD("sizeof_odb_descr_t", description_size, 1, MAX_STRUCT_SIZE),
	FIELD("sizeof_odb_node_t", node_size, 2, MAX_STRUCT_SIZE),
	FIELD("sizeof_odb_key_t", key_size, 1, 8),
	FIELD("sizeof_odb_value_t", value_size, 1, 4),
	FIELD("sizeof_odb_node_nr_t", node_count_size, 1, 8),
	FIELD("sizeof_time_t", mtime_size, 1, 8),
	FIELD("offsetof_header_version", version_offset, 0, MAX_STRUCT_SIZE),
	FIELD("offsetof_header_is_kernel", is_kernel_offset, 0, MAX_STRUCT_SIZE),
	FIELD("offsetof_header_cg_to_is_kernel", callee_is_kernel_offset, 0, MAX_STRUCT_SIZE),
	FIELD("offsetof_header_cpu_speed", mhz_offset, 0, MAX_STRUCT_SIZE),
	FIELD("offsetof_header_mtime", mtime_offset, 0, MAX_STRUCT_SIZE),
	FIELD("offsetof_descr_current_size", used_offset, 0, MAX_STRUCT_SIZE),
	FIELD("offsetof_node_key", key_offset, 0, MAX_STRUCT_SIZE),
	FIELD("offsetof_node_value", value_offset, 0, MAX_STRUCT_SIZE),
};

struct opd_oprofile_abi opd_oprofile_abi_default(void)
{
	return (struct opd_oprofile_abi){
		.little_endian = 1,
		.header_size = 72,
		.description_size = 32,
		.node_size = 16,
		.key_size = 8,
		.value_size = 4,
		.node_count_size = 4,
		.mtime_size = 8,
		.version_offset = 4,
		.is_kernel_offset = 24,
		.mhz_offset = 32,
		.mtime_offset = 40,
		.callee_is_kernel_offset = 48,
		.used_offset = 4,
		.key_offset = 0,
		.value_offset = 8,
	};
}

struct op_error *opd_oprofile_abi_parse(char *text, const char *name, struct opd_oprofile_abi *abi)
{
	size_t known = 0;
	uint64_t value;

	text = op_skip_bom(text);
	for (char *line; (line = op_next_line(&text));) {
		line = op_trim(line);

		size_t length = strcspn(line, " \t");

		for (const struct field *field = fields; field < fields + OP_ARRAY_SIZE(fields);
		     field++) {
			if (length != strlen(field->key) ||
			    strncasecmp(line, field->key, length) != 0)
				continue;
			if (!op_parse_u64(op_trim(line + length), &value) || value < field->least ||
			    value > field->most)
				return op_error_new(EINVAL, "%s gives an impossible %s", name,
						    field->key);
			memcpy((char *)abi + field->offset, &value, sizeof(value));
			known++;
		}
	}
	if (!known)
		return op_error_new(EINVAL, "%s is not an abi file of OProfile", name);
	if (abi->key_offset + abi->key_size > abi->node_size ||
	    abi->value_offset + abi->value_size > abi->node_size)
		return op_error_new(EINVAL, "%s gives a node that is too small for its fields",
				    name);
	return NULL;
}

static uint64_t read_at(const struct opd_oprofile_abi *abi, struct op_cursor *part, uint64_t offset,
			uint64_t size)
{
	op_cursor_seek(part, offset);

	uint64_t value = op_cursor_uint(part, (size_t)size);

	return abi->little_endian ? value : __builtin_bswap64(value) >> (64 - 8 * size);
}

struct op_error *opd_oprofile_file_init(struct opd_oprofile_file *file,
					const struct opd_oprofile_abi *abi, const void *bytes,
					size_t size)
{
	struct op_cursor whole = op_cursor_over(bytes, size);
	struct op_cursor header = op_cursor_slice(&whole, abi->header_size);
	struct op_cursor description = op_cursor_slice(&whole, abi->description_size);
	uint64_t version = read_at(abi, &header, abi->version_offset, 4);
	uint64_t mhz_bits = read_at(abi, &header, abi->mhz_offset, 8);
	uint64_t used = read_at(abi, &description, abi->used_offset, abi->node_count_size);
	uint64_t present = op_cursor_left(&whole) / abi->node_size;

	*file = (struct opd_oprofile_file){
		.abi = abi,
		.is_kernel = read_at(abi, &header, abi->is_kernel_offset, 4),
		.callee_is_kernel = read_at(abi, &header, abi->callee_is_kernel_offset, 4),
		.is_cut = used > present,
		.mtime_s = read_at(abi, &header, abi->mtime_offset, abi->mtime_size),
		.nodes = op_cursor_slice(&whole, OP_MIN(used, present) * abi->node_size),
	};
	memcpy(&file->mhz, &mhz_bits, sizeof(file->mhz));
	if (size < strlen(MAGIC) || memcmp(bytes, MAGIC, strlen(MAGIC)) != 0)
		return op_error_new(EINVAL, "is not a sample file of OProfile");
	if (header.failed || description.failed)
		return op_error_new(EINVAL, "is cut within its header");
	if (version < OLDEST_VERSION || version > NEWEST_VERSION)
		return op_error_new(EINVAL,
				    "is of version %#" PRIx64
				    ", and not %#x to %#x; is the abi file the right one?",
				    version, OLDEST_VERSION, NEWEST_VERSION);
	op_cursor_bytes(&file->nodes, abi->node_size); /* the first is never data */
	return NULL;
}

bool opd_oprofile_file_next(struct opd_oprofile_file *file, uint64_t *ret_key,
			    uint64_t *ret_samples)
{
	const struct opd_oprofile_abi *abi = file->abi;

	while (op_cursor_left(&file->nodes)) {
		struct op_cursor node = op_cursor_slice(&file->nodes, abi->node_size);

		*ret_key = read_at(abi, &node, abi->key_offset, abi->key_size);
		*ret_samples = read_at(abi, &node, abi->value_offset, abi->value_size);
		if (*ret_samples)
			return true;
	}
	return false;
}
