/* Reads V8's objects: their fields, and arrays and strings. */
#include "daemon/frames/runtime/v8/v8.h"

enum { ARRAY_LENGTH = 8, ARRAY_START = 16, MAX_ARRAY_SIZE = 4 << 20, WEAK_BIT = 2 };
enum { STRING_LENGTH = 12, STRING_BODY = 16, STRING_SECOND = 24 };
enum { MAX_TEXT_LENGTH = 1024, MAX_STRING_HOPS = 64 };

/* The bits of a string's type. */
enum { SEQUENTIAL, CONS, EXTERNAL, SLICED, THIN = 5, FORM_MASK = 7 };
enum { ONE_BYTE = 8, UNCACHED = 16, FIRST_OTHER_TYPE = 128 };

void opd_v8_use_cache(struct opd_vm *vm, struct opd_read_cache *cache)
{
	((struct opd_v8 *)vm->state)->cache = cache;
	opd_v8_read_afresh(vm);
}

void opd_v8_read_afresh(struct opd_vm *vm)
{
	const struct opd_v8 *v8 = vm->state;

	if (v8->cache)
		opd_read_cache_clear(v8->cache);
}

bool opd_v8_read(struct opd_vm *vm, uint64_t runtime_addr, void *ret, size_t size)
{
	const struct opd_v8 *v8 = vm->state;

	return v8->cache && size <= OPD_CACHED_BLOCK_SIZE ?
		       opd_read_cache_read(v8->cache, vm, runtime_addr, ret, size) :
		       opd_vm_read(vm, runtime_addr, ret, size);
}

static uint64_t read_field(struct opd_vm *vm, uint64_t object, size_t offset, size_t size)
{
	uint64_t value = 0;

	return opd_v8_is_object(object) && opd_v8_read(vm, object - 1 + offset, &value, size) ?
		       le64toh(value) :
		       0;
}

uint64_t opd_v8_field(struct opd_vm *vm, uint64_t object, size_t offset)
{
	return read_field(vm, object, offset, sizeof(uint64_t));
}

uint32_t opd_v8_field32(struct opd_vm *vm, uint64_t object, size_t offset)
{
	return (uint32_t)read_field(vm, object, offset, sizeof(uint32_t));
}

int32_t opd_v8_smi(struct opd_vm *vm, uint64_t object, size_t offset)
{
	uint64_t word = opd_v8_field(vm, object, offset);

	return (uint32_t)word ? 0 : (int32_t)(word >> 32);
}

uint16_t opd_v8_type(struct opd_vm *vm, uint64_t object)
{
	uint64_t map = opd_v8_field(vm, object, 0);
	uint16_t type;

	return opd_v8_is_object(map) &&
			       opd_v8_read(vm, map - 1 + OPD_V8_MAP_TYPE, &type, sizeof(type)) ?
		       type :
		       UINT16_MAX;
}

uint64_t opd_v8_element(struct opd_vm *vm, uint64_t array, uint32_t index)
{
	if ((int64_t)index >= opd_v8_smi(vm, array, ARRAY_LENGTH))
		return 0;
	return opd_v8_field(vm, array, ARRAY_START + (size_t)index * 8) & ~(uint64_t)WEAK_BIT;
}

bool opd_v8_read_bytes(struct opd_vm *vm, uint64_t array, size_t start, struct op_buf *ret)
{
	uint32_t size = (uint32_t)opd_v8_smi(vm, array, ARRAY_LENGTH);

	ret->count = 0;
	return opd_v8_is_object(array) && size <= MAX_ARRAY_SIZE &&
	       (!size || opd_v8_read(vm, array - 1 + start, op_buf_extend(ret, size), size));
}

int32_t opd_v8_string_length(struct opd_vm *vm, uint64_t string)
{
	if (opd_v8_type(vm, string) >= FIRST_OTHER_TYPE)
		return -1;
	return OP_MAX((int32_t)opd_v8_field32(vm, string, STRING_LENGTH), -1);
}

/* Characters that lie side by side. */
struct run {
	uint64_t runtime_addr;
	uint32_t count, width;
};

/* A string may be a part of another, stand for another, or join two. */
static bool find_run(struct opd_vm *vm, uint64_t string, uint64_t from, struct run *ret)
{
	for (unsigned hops = 0; hops < MAX_STRING_HOPS; hops++) {
		uint16_t type = opd_v8_type(vm, string);
		uint32_t length = opd_v8_field32(vm, string, STRING_LENGTH);
		uint64_t body = string - 1 + STRING_BODY;

		if (type >= FIRST_OTHER_TYPE || from >= length)
			return false;
		ret->count = OP_MIN(ret->count, (uint32_t)(length - from));
		ret->width = type & ONE_BYTE ? 1 : 2;
		if ((type & FORM_MASK) == EXTERNAL)
			body = type & UNCACHED ? 0 : opd_v8_field(vm, string, STRING_SECOND);
		if ((type & FORM_MASK) == EXTERNAL || (type & FORM_MASK) == SEQUENTIAL) {
			ret->runtime_addr = body + from * ret->width;
			return body;
		}

		uint64_t next = opd_v8_field(vm, string, STRING_BODY);
		uint32_t first_length = opd_v8_field32(vm, next, STRING_LENGTH);

		if ((type & FORM_MASK) == SLICED) {
			from += (uint32_t)opd_v8_smi(vm, string, STRING_SECOND);
		} else if ((type & FORM_MASK) == CONS && from >= first_length) {
			from -= first_length;
			next = opd_v8_field(vm, string, STRING_SECOND);
		}
		string = next;
	}
	return false;
}

bool opd_v8_read_characters(struct opd_vm *vm, uint64_t string, uint32_t from, uint32_t count,
			    uint16_t *ret)
{
	while (count) {
		struct run run = { .count = count };

		if (!find_run(vm, string, from, &run) ||
		    !opd_v8_read(vm, run.runtime_addr, ret, (size_t)run.count * run.width))
			return false;
		for (uint32_t i = run.count; run.width == 1 && i--;)
			ret[i] = ((const uint8_t *)ret)[i];
		ret += run.count;
		from += run.count;
		count -= run.count;
	}
	return true;
}

static bool is_surrogate(uint32_t unit, uint32_t first)
{
	return unit - first < 0x400;
}

static void append_utf8(struct op_buf *text, uint32_t point)
{
	unsigned more = (unsigned)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	op_vec_push(text, (uint8_t)(more ? 0xff80 >> more | point >> 6 * more : point));
	while (more--)
		op_vec_push(text, (uint8_t)(0x80 | (point >> 6 * more & 63)));
}

bool opd_v8_read_text(struct opd_vm *vm, uint64_t string, struct op_buf *ret)
{
	int32_t length = OP_MIN(opd_v8_string_length(vm, string), MAX_TEXT_LENGTH);
	uint16_t units[MAX_TEXT_LENGTH + 1] = { 0 };

	if (length < 0 || !opd_v8_read_characters(vm, string, 0, (uint32_t)length, units))
		return false;
	for (int32_t i = 0; i < length; i++) {
		uint32_t point = units[i];

		if (is_surrogate(point, 0xd800) && is_surrogate(units[i + 1], 0xdc00))
			point = 0x10000 + ((point & 0x3ff) << 10 | (units[++i] & 0x3ff));
		else if (!point || is_surrogate(point, 0xd800) || is_surrogate(point, 0xdc00))
			point = 0xfffd;
		append_utf8(ret, point);
	}
	return true;
}
