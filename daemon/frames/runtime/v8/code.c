/*
 * V8's machine code, found from an address within it. A piece of code follows its header, whose
 * first word points to a map of a known type, so the nearest such word before the address is it.
 * Code is freed and moved, so what is remembered is checked again in each round.
 */
#include "daemon/frames/runtime/v8/v8.h"

#include "libop/base/bisect.h"

enum { PAGE = 4096, MAX_CHUNK_SIZE = 8 * PAGE, MAX_CODE_SIZE = 1 << 20, CODE_ALIGNMENT = 16 };
enum { STREAM_CODE = 8, STREAM_RELOCATIONS = 16 };
enum { WRAPPER_SHARED = 8, BYTES_START = 16, CODE_FIELDS_SIZE = 64 };
enum { KIND_MASK = 15, REGEXP_KIND = 3, MAX_INLININGS = 1024 };

struct header {
	uint64_t code, map, data, positions;
	uint32_t kind, size;
};

static size_t size_of(const struct opd_v8_code *code)
{
	return sizeof(*code) + code->positions.capacity * sizeof(*code->positions.items) +
	       code->inlinings.capacity * sizeof(*code->inlinings.items);
}

static void remove_codes(struct opd_v8 *v8, size_t index, size_t count)
{
	for (size_t i = index; i < index + count; i++) {
		v8->size -= size_of(&v8->codes.items[i]);
		op_vec_deinit(&v8->codes.items[i].positions);
		op_vec_deinit(&v8->codes.items[i].inlinings);
	}
	if (count)
		op_vec_splice(&v8->codes, index, count, 0);
}

void opd_v8_forget(struct opd_vm *vm)
{
	struct opd_v8 *v8 = vm->state;

	remove_codes(v8, 0, v8->codes.count);
	op_vec_deinit(&v8->codes);
	op_for_each (script, &v8->scripts)
		op_vec_deinit(&script->line_starts);
	op_vec_deinit(&v8->scripts);
	v8->size = 0;
}

static uint64_t field_in(const uint8_t *fields, size_t offset, size_t size)
{
	struct op_cursor cursor = op_cursor_over(fields, CODE_FIELDS_SIZE);

	op_cursor_seek(&cursor, offset);
	return op_cursor_uint(&cursor, size);
}

static uint64_t stream_at(const struct opd_v8_layout *layout, uint64_t start)
{
	return start - layout->stream_start + 1;
}

/* Of the code that would begin at `start`. Every round repeats this, so it makes few reads. */
static bool read_fields(struct opd_vm *vm, uint64_t start, struct header *ret)
{
	const struct opd_v8_layout *layout = vm->layout;
	uint64_t code = stream_at(layout, start);
	uint8_t fields[CODE_FIELDS_SIZE];

	if (layout->stream_type != layout->code_type)
		code = opd_v8_field(vm, code, STREAM_CODE);
	if (!opd_v8_is_object(code) || !opd_v8_read(vm, code - 1, fields, sizeof(fields)))
		return false;
	*ret = (struct header){ code,
				field_in(fields, 0, 8),
				field_in(fields, layout->code_data, 8),
				field_in(fields, layout->code_positions, 8),
				field_in(fields, layout->code_flags, 4) & KIND_MASK,
				(uint32_t)field_in(fields, layout->code_size, 4) };
	return ret->size;
}

static bool read_header(struct opd_vm *vm, uint64_t start, struct header *ret)
{
	const struct opd_v8_layout *layout = vm->layout;

	return opd_v8_type(vm, stream_at(layout, start)) == layout->stream_type &&
	       read_fields(vm, start, ret) && opd_v8_type(vm, ret->code) == layout->code_type;
}

/* Sets `ret_start` to that of the nearest code, or else to where the search ended. */
static bool search_back(struct opd_vm *vm, uint64_t runtime_addr, uint64_t *ret_start,
			struct header *ret)
{
	const struct opd_v8_layout *layout = vm->layout;
	OP_AUTO_FREE uint64_t *words = op_malloc(MAX_CHUNK_SIZE);
	uint64_t end = (runtime_addr - layout->stream_start) / CODE_ALIGNMENT * CODE_ALIGNMENT +
		       CODE_ALIGNMENT;

	*ret_start = runtime_addr;
	for (uint64_t size = PAGE; runtime_addr - *ret_start < MAX_CODE_SIZE;
	     size = OP_MIN(2 * size, MAX_CHUNK_SIZE)) {
		uint64_t low = (end - 1) / size * size;

		if (!opd_vm_read(vm, low, words, (size_t)(end - low)))
			return false;
		while (end > low) {
			end -= CODE_ALIGNMENT;
			*ret_start = end + layout->stream_start;
			if (opd_v8_is_object(words[(end - low) / 8]) &&
			    read_header(vm, *ret_start, ret))
				return true;
		}
	}
	return false;
}

static struct opd_v8_function_key key_within(struct opd_vm *vm, uint64_t object)
{
	struct opd_v8_function_key key = opd_v8_key_of(vm, object);

	return key.shared ? key : opd_v8_key_of(vm, opd_v8_field(vm, object, WRAPPER_SHARED));
}

static void read_maglev(struct opd_vm *vm, const struct opd_v8_calls *calls,
			struct opd_v8_code *code)
{
	const struct opd_v8_layout *layout = vm->layout;
	OP_AUTO_BUF bytes = { 0 };

	if (code->end - code->start <= MAX_CODE_SIZE &&
	    opd_v8_read_bytes(vm,
			      opd_v8_field(vm, stream_at(layout, code->start), STREAM_RELOCATIONS),
			      BYTES_START, &bytes))
		opd_v8_find_maglev_positions(vm, op_cursor_over(bytes.items, bytes.count), calls,
					     code);
}

/* Code whose calls are not known gets no positions, as its frames may return to their exits. */
static bool read_positions(struct opd_vm *vm, const struct header *header, struct opd_v8_code *code)
{
	OP_AUTO_FREE struct opd_v8_calls calls = { 0 };
	OP_AUTO_BUF bytes = { 0 };
	bool has_calls = opd_v8_read_calls(vm, code, &calls);

	if (code->is_maglev)
		read_maglev(vm, &calls, code);
	else if (!opd_v8_read_bytes(vm, header->positions, BYTES_START, &bytes) ||
		 !opd_v8_decode_positions(op_cursor_over(bytes.items, bytes.count),
					  &code->positions))
		return false;
	if (!has_calls || !code->positions.count ||
	    !opd_v8_position_exits(&calls, &code->positions))
		code->positions.count = 0;
	return true;
}

/* Each inlining is the position of its call, and the index of its function among the literals. */
static bool read_optimized(struct opd_vm *vm, const struct header *header, struct opd_v8_code *code)
{
	const struct opd_v8_layout *layout = vm->layout;
	uint64_t literals = opd_v8_element(vm, header->data, layout->literals_index);
	OP_AUTO_BUF bytes = { 0 };

	code->function = key_within(vm, opd_v8_element(vm, header->data, layout->shared_index));
	if (!code->function.shared ||
	    !opd_v8_read_bytes(vm, opd_v8_element(vm, header->data, layout->inlinings_index),
			       BYTES_START, &bytes))
		return false;
	for (struct op_cursor table = op_cursor_over(bytes.items, bytes.count);
	     op_cursor_left(&table) && code->inlinings.count < MAX_INLININGS;) {
		struct opd_v8_position call = opd_v8_unpack_position(op_cursor_u64(&table));
		uint32_t index = (uint32_t)op_cursor_u64(&table);

		op_vec_push(&code->inlinings,
			    { index == UINT32_MAX ?
				      code->function :
				      key_within(vm, opd_v8_element(vm, literals, index)),
			      call });
	}
	code->is_maglev = layout->first_data_mode && header->kind == layout->baseline_kind + 1U;
	return read_positions(vm, header, code);
}

static void read_baseline(struct opd_vm *vm, const struct header *header, struct opd_v8_code *code)
{
	const struct opd_v8_layout *layout = vm->layout;
	OP_AUTO_BUF table = { 0 }, bytecode = { 0 };

	code->bytecode = header->data;
	if (opd_v8_type(vm, header->data) != layout->plan.bytecode_type ||
	    !opd_v8_read_bytes(vm, header->positions, BYTES_START, &table) ||
	    !opd_v8_read_bytes(vm, header->data, layout->bytecode_start, &bytecode) ||
	    !opd_v8_decode_baseline(layout, op_cursor_over(table.items, table.count),
				    op_cursor_over(bytecode.items, bytecode.count),
				    &code->positions))
		code->positions.count = 0;
}

static uint64_t fingerprint_at(struct opd_vm *vm, uint64_t start)
{
	struct header header;

	return read_fields(vm, start, &header) ? op_hash64(&header, sizeof(header)) : 0;
}

static struct opd_v8_code read_code(struct opd_vm *vm, uint64_t runtime_addr)
{
	const struct opd_v8_layout *layout = vm->layout;
	struct opd_v8_code code = { .end = runtime_addr + 1, .checked_round = vm->round };
	struct header header;

	if (!search_back(vm, runtime_addr, &code.start, &header))
		return code;
	if (runtime_addr - code.start >= header.size) {
		code.start += header.size;
		return code;
	}
	code.end = code.start + header.size;
	code.fingerprint = op_hash64(&header, sizeof(header));
	code.kind = header.kind == REGEXP_KIND ? OPD_V8_REGEXP : OPD_V8_STUB;
	if (header.kind == layout->baseline_kind) {
		code.kind = OPD_V8_BASELINE;
		read_baseline(vm, &header, &code);
	} else if (header.kind > layout->baseline_kind) {
		code.kind = read_optimized(vm, &header, &code) ? OPD_V8_OPTIMIZED : OPD_V8_NO_CODE;
	}
	opd_v8_read_afresh(vm);
	if (fingerprint_at(vm, code.start) != code.fingerprint)
		code.kind = OPD_V8_NO_CODE;
	return code;
}

static size_t first_ending_after(const struct opd_v8 *v8, uint64_t runtime_addr)
{
	return op_bisect(i, v8->codes.count, v8->codes.items[i].end <= runtime_addr);
}

/* Once the process has gone, the code stays as it was last seen. */
static bool is_current(struct opd_vm *vm, struct opd_v8_code *code)
{
	if (code->checked_round == vm->round)
		return true;
	code->checked_round = vm->round;
	return code->kind != OPD_V8_NO_CODE &&
	       (fingerprint_at(vm, code->start) == code->fingerprint ||
		!opd_vm_read(vm, code->start, &(char){ 0 }, 1));
}

const struct opd_v8_code *opd_v8_code_at(struct opd_vm *vm, uint64_t runtime_addr)
{
	struct opd_v8 *v8 = vm->state;
	size_t index = first_ending_after(v8, runtime_addr);

	if (runtime_addr < PAGE || runtime_addr > INT64_MAX)
		return NULL;
	if (index == v8->codes.count || v8->codes.items[index].start > runtime_addr ||
	    !is_current(vm, &v8->codes.items[index])) {
		struct opd_read_cache cache;

		opd_v8_use_cache(vm, &cache);

		struct opd_v8_code code = read_code(vm, runtime_addr);
		size_t end = index = first_ending_after(v8, code.start);

		opd_v8_use_cache(vm, NULL);
		while (end < v8->codes.count && v8->codes.items[end].start < code.end)
			end++;
		remove_codes(v8, index, end - index);
		op_vec_splice(&v8->codes, index, 0, 1);
		v8->codes.items[index] = code;
		v8->size += size_of(&code);
	}
	return v8->codes.items[index].kind == OPD_V8_NO_CODE ? NULL : &v8->codes.items[index];
}
