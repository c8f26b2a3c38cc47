/*
 * From a SharedFunctionInfo to a name, a script and lines. V8 knows places in a script only as
 * counts of characters, so the script's text is read for its line breaks, and is not kept.
 */
#include <ctype.h>

#include "daemon/frames/runtime/v8/v8.h"
#include "libop/base/text.h"

#define BUILTINS_PATH "[V8]"

enum { SHARED_DATA = 8 };
enum { SCRIPT_SOURCE = 8, SCRIPT_NAME = 16, SCRIPT_LINE_OFFSET = 24 };
enum { SCOPE_FLAGS = 8, SCOPE_LOCAL_COUNT = 24, SCOPE_EARLY_RANGE = 32 };
enum { SCOPE_HAS_CLASS_VARIABLE = 1 << 10, SCOPE_HAS_NAME = 3 << 12, SCOPE_HAS_INFERRED = 1 << 14 };
/* From so many on, the names of a scope's locals are in one table. */
enum { SCOPE_MANY_LOCALS = 75 };
enum { CHUNK_LENGTH = 1 << 16, MAX_LINES = 1 << 21 };
/* What a script counts for against the budget, which so keeps their list short. */
enum { SCRIPT_COST = 2048 };

/* A function's data: this, the starts of its further lines, and the positions of its bytecode. */
struct extent {
	uint32_t start, end; /* in characters */
	uint32_t line_count, position_count;
};

static uint64_t script_of(struct opd_vm *vm, uint64_t shared)
{
	const struct opd_v8_layout *layout = vm->layout;
	uint64_t script = opd_v8_field(vm, shared, layout->plan.shared_script);

	if (layout->plan.debug_info_type && opd_v8_type(vm, script) == layout->plan.debug_info_type)
		return opd_v8_field(vm, script, OPD_V8_DEBUG_INFO_SCRIPT);
	return script;
}

struct opd_v8_function_key opd_v8_key_of(struct opd_vm *vm, uint64_t shared)
{
	const struct opd_v8_layout *layout = vm->layout;

	if (opd_v8_type(vm, shared) != layout->shared_type)
		return (struct opd_v8_function_key){ 0 };
	return (struct opd_v8_function_key){
		shared, opd_v8_stamp(opd_v8_field(vm, script_of(vm, shared), OPD_V8_SCRIPT_ID),
				     opd_v8_field32(vm, shared, layout->plan.shared_literal_id))
	};
}

uint64_t opd_v8_bytecode_of(struct opd_vm *vm, uint64_t shared)
{
	const struct opd_v8_layout *layout = vm->layout;
	uint64_t data = opd_v8_field(vm, shared, SHARED_DATA);

	if (opd_v8_type(vm, data) == layout->code_type)
		data = opd_v8_field(vm, data, layout->code_data);
	/* --interpreted-frames-native-stack puts an InterpreterData between. */
	if (opd_v8_type(vm, data) != layout->plan.bytecode_type)
		data = opd_v8_field(vm, data, 8);
	return opd_v8_type(vm, data) == layout->plan.bytecode_type ? data : 0;
}

static struct opd_v8_script *find_script(struct opd_v8 *v8, uint64_t address, uint64_t id)
{
	op_for_each (script, &v8->scripts)
		if (script->address == address && script->id == id)
			return script;
	op_vec_push(&v8->scripts, { address, id });
	v8->size += SCRIPT_COST;
	return &v8->scripts.items[v8->scripts.count - 1];
}

/* Lines end as ECMAScript says. False if the text could not be read as far as `end`. */
static bool read_lines(struct opd_vm *vm, struct opd_v8_script *script, uint32_t end)
{
	if (script->read_length >= end)
		return true;

	struct opd_v8 *v8 = vm->state;
	struct op_u32_vec *starts = &script->line_starts;
	uint64_t source = opd_v8_field(vm, script->address, SCRIPT_SOURCE);
	int32_t length = opd_v8_string_length(vm, source);
	OP_AUTO_FREE uint16_t *text = op_malloc(CHUNK_LENGTH * sizeof(*text));

	while (script->read_length < end) {
		uint32_t count = OP_MIN((uint32_t)length - script->read_length, CHUNK_LENGTH);
		size_t old_count = starts->count;

		if (length < (int64_t)end || old_count > MAX_LINES ||
		    !opd_v8_read_characters(vm, source, script->read_length, count, text))
			return false;
		/*
		 * Had the collector moved the text meanwhile, something else might have been read.
		 */
		opd_v8_read_afresh(vm);
		if (opd_v8_field(vm, script->address, SCRIPT_SOURCE) != source)
			return false;
		for (uint32_t i = 0; i < count; script->last_character = text[i++]) {
			if (text[i] == '\n' && script->last_character == '\r')
				starts->items[starts->count - 1]++;
			else if (text[i] == '\n' || text[i] == '\r' || (text[i] | 1) == 0x2029)
				op_vec_push(starts, script->read_length + i + 1);
		}
		script->read_length += count;
		v8->size += (starts->count - old_count) * sizeof(*starts->items);
	}
	return true;
}

static size_t count_up_to(const uint32_t *starts, size_t count, uint32_t character)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (starts[middle] <= character)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* Where there is no name, the field holds a number or `undefined`. */
static bool read_name(struct opd_vm *vm, uint64_t string, struct op_buf *ret)
{
	uint16_t type = opd_v8_type(vm, string);

	if (type == UINT16_MAX)
		return !(uint32_t)string;
	return opd_v8_string_length(vm, string) < 0 || opd_v8_read_text(vm, string, ret);
}

/* The fields of a ScopeInfo follow one another, and its flags tell which are there. */
static bool read_scope(struct opd_vm *vm, uint64_t scope, struct op_buf *name, struct extent *ret)
{
	const struct opd_v8_layout *layout = vm->layout;
	uint64_t word = opd_v8_field(vm, scope, SCOPE_FLAGS);
	uint32_t flags = (uint32_t)word ?: (uint32_t)(word >> 32);
	size_t locals = (uint32_t)opd_v8_smi(vm, scope, SCOPE_LOCAL_COUNT);
	size_t at = 8 * (1 + layout->scope_first_local + locals +
			 (locals < SCOPE_MANY_LOCALS ? locals : 1) +
			 !!(flags & SCOPE_HAS_CLASS_VARIABLE));

	if (opd_v8_type(vm, scope) != layout->scope_type)
		return false;
	if (flags & SCOPE_HAS_NAME) {
		if (!read_name(vm, opd_v8_field(vm, scope, at), name))
			return false;
		at += 16;
	}
	if (flags & SCOPE_HAS_INFERRED) {
		if (!name->count && !read_name(vm, opd_v8_field(vm, scope, at), name))
			return false;
		at += 8;
	}
	if (8U * (1 + layout->scope_first_local) > SCOPE_EARLY_RANGE)
		at = SCOPE_EARLY_RANGE;
	ret->start = (uint32_t)OP_MAX(opd_v8_smi(vm, scope, at), 0);
	ret->end = (uint32_t)opd_v8_smi(vm, scope, at + 8);
	if (!name->count)
		op_buf_puts(name, "(anonymous)");
	return ret->start <= ret->end;
}

/* An ES module's name is a URL. One that is no path, such as node:fs, goes in brackets. */
static char *path_of(const char *name)
{
	if (op_starts_with(name, "file:///")) {
		OP_AUTO_BUF path = { 0 };

		for (const char *at = name + strlen("file://"); *at && !strchr("?#", *at); at++) {
			bool is_escape =
				*at == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]);

			op_vec_push(&path, is_escape ? (uint8_t)strtoul((char[]){ at[1], at[2], 0 },
									NULL, 16) :
						       (uint8_t)*at);
			at += is_escape ? 2 : 0;
		}
		return op_buf_take_text(&path);
	}
	/* Such a URL is the module's whole text. */
	if (op_starts_with(name, "data:"))
		name = "data:";
	return *name == '/' || *name == '[' ? op_strdup(name) :
					      op_asprintf("[%s]", *name ? name : "eval");
}

static void read_positions(struct opd_vm *vm, uint64_t shared, struct opd_v8_positions *ret)
{
	const struct opd_v8_layout *layout = vm->layout;
	uint64_t table =
		opd_v8_field(vm, opd_v8_bytecode_of(vm, shared), layout->bytecode_positions);
	OP_AUTO_BUF bytes = { 0 };

	if (!opd_v8_read_bytes(vm, table, 16, &bytes) ||
	    !opd_v8_decode_positions(op_cursor_over(bytes.items, bytes.count), ret))
		ret->count = 0;
}

static bool is_still_there(struct opd_vm *vm, struct opd_v8_function_key key)
{
	struct opd_v8_function_key now = opd_v8_key_of(vm, key.shared);

	return now.shared && now.stamp == key.stamp;
}

static struct opd_function *read_function(struct opd_vm *vm, struct opd_v8_function_key key,
					  uint64_t script_addr)
{
	const struct opd_v8_layout *layout = vm->layout;
	uint64_t scope = opd_v8_field(vm, key.shared, layout->shared_name);
	OP_AUTO_BUF name = { 0 }, script_name = { 0 }, data = { 0 };
	OP_AUTO_FREE struct opd_v8_positions positions = { 0 };
	struct extent extent = { 0 };

	/* A script's first function is the script itself. */
	if (!(uint32_t)key.stamp) {
		op_buf_puts(&name, "(top level)");
		extent.end = (uint32_t)opd_v8_string_length(
			vm, opd_v8_field(vm, script_addr, SCRIPT_SOURCE));
	} else if (!read_scope(vm, scope, &name, &extent)) {
		return NULL;
	}

	struct opd_v8_script *script = find_script(vm->state, script_addr, key.stamp >> 32);
	const struct op_u32_vec *starts = &script->line_starts;

	if (!read_name(vm, opd_v8_field(vm, script_addr, SCRIPT_NAME), &script_name) ||
	    !read_lines(vm, script, extent.end))
		return NULL;
	read_positions(vm, key.shared, &positions);

	size_t before = count_up_to(starts->items, starts->count, extent.start);
	int64_t first_line = (int64_t)before + 1 + opd_v8_smi(vm, script_addr, SCRIPT_LINE_OFFSET);
	OP_AUTO_FREE char *path = path_of(op_buf_text(&script_name));

	extent.line_count =
		(uint32_t)(count_up_to(starts->items, starts->count, extent.end) - before);
	extent.position_count = (uint32_t)positions.count;
	op_buf_append(&data, &extent, sizeof(extent));
	if (extent.line_count)
		op_buf_append(&data, starts->items + before, extent.line_count * sizeof(uint32_t));
	if (positions.count)
		op_buf_append(&data, positions.items, positions.count * sizeof(*positions.items));
	opd_v8_read_afresh(vm);
	if (!is_still_there(vm, key) || opd_v8_field(vm, key.shared, layout->shared_name) != scope)
		return NULL;
	return opd_vm_remember(vm, key.shared, key.stamp,
			       &(struct opd_function_info){ path, op_buf_text(&name),
							    (uint32_t)OP_MAX(first_line, 0),
							    data.items, data.count });
}

static struct opd_function *learn_function(struct opd_vm *vm, struct opd_v8_function_key key)
{
	const struct opd_v8_layout *layout = vm->layout;

	if (!is_still_there(vm, key))
		return NULL;

	uint64_t script = script_of(vm, key.shared);
	uint16_t type = opd_v8_type(vm, script);

	if (type == layout->script_type)
		return read_function(vm, key, script);
	if (type == UINT16_MAX)
		return NULL;
	return opd_vm_remember(vm, key.shared, key.stamp,
			       &(struct opd_function_info){ BUILTINS_PATH, "builtin" });
}

struct opd_function *opd_v8_function(struct opd_vm *vm, struct opd_v8_function_key key)
{
	struct opd_function *function =
		key.shared ? opd_vm_recall(vm, key.shared, key.stamp) : NULL;
	struct opd_read_cache cache;

	if (function)
		return function;
	opd_v8_use_cache(vm, &cache);
	function = learn_function(vm, key);
	opd_v8_use_cache(vm, NULL);
	return function;
}

bool opd_v8_is_builtin(const struct opd_function *function)
{
	return !function->data_size;
}

uint32_t opd_v8_line_of_source(const struct opd_function *function, uint32_t source)
{
	const struct extent *extent = function->data;

	if (opd_v8_is_builtin(function) || source <= extent->start || source - 1 > extent->end)
		return 0;
	return function->first_line + (uint32_t)count_up_to((const uint32_t *)(extent + 1),
							    extent->line_count, source - 1);
}

uint32_t opd_v8_line_of_bytecode(const struct opd_function *function, int64_t offset)
{
	const struct extent *extent = function->data;

	if (opd_v8_is_builtin(function))
		return 0;

	const void *positions = (const uint32_t *)(extent + 1) + extent->line_count;
	uint32_t source = opd_v8_position_at(positions, extent->position_count, offset).source;

	/* A function's entry is placed at its name, which is just before its extent. */
	return source && source <= extent->start ? function->first_line :
						   opd_v8_line_of_source(function, source);
}
