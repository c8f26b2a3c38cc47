/* Names and lines, from a Method through its ConstMethod and its class's constant pool. */
#include "daemon/frames/runtime/hotspot/jvm.h"
#include "libopagent/java_names.h"

enum {
	MAX_METHODS = 1 << 16,
	MAX_SYMBOL_LENGTH = 2048,
	MAX_LINE_TABLE_SIZE = 1 << 16,
	HAS_LINE_TABLE = 1, /* among a ConstMethod's flags */
	TAG_UTF8 = 1,
	LONG_LINE_ENTRY = 0xff,
};

struct line {
	uint32_t bytecode_index, line;
};

struct line_vec OP_VEC_BODY(struct line);

struct pool {
	uint64_t address, tags, length;
};

/* A Symbol: the name of a class, a method or a file. The caller frees it. */
static char *read_symbol(const struct opd_jvm *jvm, uint64_t address)
{
	size_t length = (size_t)opd_vm_read_uint(jvm->vm, address + jvm->layout.symbol_length, 2);

	length = OP_MIN(length, MAX_SYMBOL_LENGTH);

	OP_AUTO_FREE char *text = op_calloc(length + 1, 1);

	return length && opd_vm_read(jvm->vm, address + jvm->layout.symbol_body, text, length) &&
			       strlen(text) == length ?
		       op_steal(text) :
		       NULL;
}

/* The tag keeps a wild pointer from leading to the program's data. */
static char *read_pool_symbol(const struct opd_jvm *jvm, const struct pool *pool, uint64_t index)
{
	const struct opd_jvm_layout *layout = &jvm->layout;

	if (!index || index >= pool->length ||
	    opd_vm_read_uint(jvm->vm, pool->tags + layout->tags_data + index, 1) != TAG_UTF8)
		return NULL;
	return read_symbol(
		jvm, opd_vm_read_uint(jvm->vm, pool->address + layout->sizeof_pool + 8 * index, 8));
}

static uint32_t decode_delta(const struct opd_jvm *jvm, struct op_cursor *cursor)
{
	uint32_t zigzag = opd_jvm_decode_uint(jvm, cursor);

	return (zigzag >> 1) ^ -(zigzag & 1);
}

/* The table follows the bytecode. Most entries are one byte, with both differences in it. */
static bool read_lines(const struct opd_jvm *jvm, uint64_t start, uint64_t end,
		       struct line_vec *ret)
{
	size_t size = (size_t)OP_MIN(end - start, MAX_LINE_TABLE_SIZE);
	OP_AUTO_FREE void *bytes = op_malloc(size + 1);
	struct op_cursor table = op_cursor_over(bytes, size);
	struct line line = { 0 };

	if (end <= start || !opd_vm_read(jvm->vm, start, bytes, size))
		return false;
	for (uint8_t entry; (entry = op_cursor_u8(&table));) {
		line.bytecode_index +=
			entry == LONG_LINE_ENTRY ? decode_delta(jvm, &table) : entry >> 3U;
		line.line += entry == LONG_LINE_ENTRY ? decode_delta(jvm, &table) : entry & 7U;
		if (!table.failed && line.line <= UINT16_MAX)
			op_vec_push(ret, line);
	}
	return true;
}

/* Gives the method's name and its file's path, which the caller frees. */
static bool read_names(const struct opd_jvm *jvm, const struct opd_jvm_copy *method,
		       char **ret_name, char **ret_path)
{
	const struct opd_jvm_layout *layout = &jvm->layout;
	struct pool pool = { opd_jvm_field(method, layout->const_pool, 8) };
	struct opd_jvm_copy header;

	if (!opd_jvm_read_copy(jvm, pool.address, layout->sizeof_pool, &header))
		return false;
	pool.tags = opd_jvm_field(&header, layout->pool_tags, 8);
	pool.length = opd_jvm_field(&header, layout->pool_length, 4);

	OP_AUTO_FREE char *signature =
		read_pool_symbol(jvm, &pool, opd_jvm_field(method, layout->const_signature, 2));

	if (!signature || *signature != '(')
		return false;

	uint64_t holder = opd_jvm_field(&header, layout->pool_holder, 8);
	OP_AUTO_FREE char *name =
		read_pool_symbol(jvm, &pool, opd_jvm_field(method, layout->const_name, 2));
	OP_AUTO_FREE char *class =
		read_symbol(jvm, opd_vm_read_uint(jvm->vm, holder + layout->class_name, 8));
	OP_AUTO_FREE char *file = read_pool_symbol(
		jvm, &pool,
		layout->release >= 17 ?
			opd_jvm_field(&header, layout->pool_source_file, 2) :
			opd_vm_read_uint(jvm->vm, holder + layout->class_source_file, 2));

	if (!name || !class)
		return false;

	/* A hidden class, such as a lambda's, ends in an address that differs each run. */
	char *suffix = strstr(class, "+0x");

	if (suffix)
		*suffix = '\0';

	OP_AUTO_FREE char *class_signature = op_asprintf("L%s;", class);

	*ret_name = opa_java_method_name(class_signature, name, signature);
	*ret_path = file ? opa_java_source_path(class_signature, file) : op_strdup("[Java]");
	if (!*ret_name || !*ret_path)
		op_out_of_memory();
	return true;
}

/* Fills in the stamp and the bytecode, and has the function remembered. */
static bool read_method(struct opd_jvm *jvm, struct opd_jvm_method *ret)
{
	const struct opd_jvm_layout *layout = &jvm->layout;
	uint64_t address = opd_vm_read_uint(jvm->vm, ret->address + layout->method_const, 8);
	uint64_t flags_offset =
		layout->release >= 21 ? layout->const_flag_bits : layout->const_flags;
	OP_AUTO_FREE char *name = NULL;
	OP_AUTO_FREE char *path = NULL;
	OP_AUTO_FREE struct line_vec lines = { 0 };
	struct opd_jvm_copy method;
	uint32_t first_line = 0;

	if (!opd_jvm_read_copy(jvm, address, layout->sizeof_const_method, &method) ||
	    !read_names(jvm, &method, &name, &path))
		return false;
	ret->bytecode = address + layout->sizeof_const_method;
	ret->bytecode_size = (uint16_t)opd_jvm_field(&method, layout->const_code_size, 2);
	ret->local_count = (uint16_t)opd_jvm_field(&method, layout->const_locals, 2);
	if (opd_jvm_field(&method, flags_offset, 1) & HAS_LINE_TABLE &&
	    !read_lines(jvm, ret->bytecode + ret->bytecode_size,
			address + 8 * opd_jvm_field(&method, layout->const_words, 4), &lines))
		return false;
	op_for_each (line, &lines)
		if (!first_line || line->line < first_line)
			first_line = line->line;

	size_t lines_size = lines.count * sizeof(*lines.items);
	const uint64_t identity[] = { op_hash64(name, strlen(name)), op_hash64(path, strlen(path)),
				      lines_size ? op_hash64(lines.items, lines_size) : 0 };

	ret->stamp = op_hash64(identity, sizeof(identity));
	/* If the process has gone meanwhile, a name may lack its file. */
	opd_jvm_count_collections(jvm);
	return !jvm->is_gone &&
	       opd_vm_remember(jvm->vm, ret->address, ret->stamp,
			       &(struct opd_function_info){ path, name, first_line, lines.items,
							    lines_size });
}

/* A reading that no sample has proved may be of freed memory, which can be reused at any time. */
static bool is_current(const struct opd_jvm *jvm, const struct opd_jvm_method *method)
{
	return method->read_epoch == jvm->collections.epoch &&
	       (method->is_reading_proved || method->read_round == jvm->round);
}

/* Two collections can free the method, and then another that was put at its address. */
static bool may_have_come_back(const struct opd_jvm *jvm, const struct opd_jvm_method *method)
{
	return jvm->collections.count - method->read_count > 2 &&
	       jvm->collections.unloaded_count - method->read_unloaded_count >= 2;
}

static struct opd_jvm_method *find(struct opd_jvm *jvm, uint64_t address,
				   struct opd_function **ret_function)
{
	struct opd_jvm_method fresh = { address, .read_round = jvm->round,
					.read_count = jvm->collections.count,
					.read_unloaded_count = jvm->collections.unloaded_count,
					.read_epoch = jvm->collections.epoch };
	uint32_t id = op_table_find(&jvm->methods, stamp, fresh);
	struct opd_jvm_method *known = id != OP_NONE ? &jvm->methods.items[id] : NULL;

	*ret_function = known ? opd_vm_recall(jvm->vm, address, known->stamp) : NULL;
	if (*ret_function && is_current(jvm, known))
		return known;
	if (jvm->is_gone || address % 8 || !read_method(jvm, &fresh)) {
		bool still_stands = jvm->is_gone && *ret_function && known->proved_ns &&
				    known->proved_ns > jvm->collections.class_doubt_ns;

		return still_stands ? known : NULL;
	}
	if (known && known->stamp == fresh.stamp && !may_have_come_back(jvm, known))
		fresh.proved_ns = known->proved_ns;
	if (!known && jvm->methods.count == MAX_METHODS)
		op_table_clear(&jvm->methods);
	known = op_table_row(&jvm->methods, stamp, fresh);
	*known = fresh;
	*ret_function = opd_vm_recall(jvm->vm, address, fresh.stamp);
	return known;
}

const struct opd_jvm_method *opd_jvm_method_at(struct opd_jvm *jvm, uint64_t address)
{
	struct opd_function *function;

	return find(jvm, address, &function);
}

/* The table need not be in order. */
static uint32_t line_at(const struct opd_function *function, int32_t bytecode_index)
{
	const struct line *lines = function->data, *best = NULL;
	uint32_t index = (uint32_t)OP_MAX(bytecode_index, 0);

	for (size_t i = 0; i < function->data_size / sizeof(*lines); i++)
		if (lines[i].bytecode_index <= index &&
		    (!best || lines[i].bytecode_index > best->bytecode_index))
			best = &lines[i];
	return best ? best->line : 0;
}

struct opd_script_frame opd_jvm_name_method(struct opd_jvm *jvm, uint64_t address,
					    int32_t bytecode_index, uint64_t time_ns)
{
	struct opd_function *function;
	struct opd_jvm_method *method = find(jvm, address, &function);

	if (!method)
		return (struct opd_script_frame){ 0 };
	if (time_ns > jvm->collections.class_doubt_ns) {
		method->is_reading_proved = true;
		if (!method->proved_ns)
			method->proved_ns = time_ns;
	} else if (!method->proved_ns || method->proved_ns > time_ns) {
		return (struct opd_script_frame){ 0 };
	}
	return (struct opd_script_frame){ function, line_at(function, bytecode_index) };
}
