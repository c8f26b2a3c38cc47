#include "tests/unit/jvm_model.h"

enum {
	SEGMENT_SHIFT = 6,
	BLOCK_SIZE = 0x300,
	CODE_HEAP_SIZE = 8 * BLOCK_SIZE,
	CODE_OFFSET = 0x100
};
enum { NATIVE_CALLER = 0x400000, STRIDE = 40 };

static const struct opd_jvm_layout offsets = {
	.array_data = 8,
	.heap_segment_map = 16,
	.heap_segment_shift = 32,
	.space_end = 8,
	.block_used = 4,
	.sizeof_block = 8,
	.blob_size = 8,
	.blob_frame_words = 12,
	.blob_frame_complete = 16,
	.blob_code_offset = 20,
	.blob_code_begin = 24,
	.blob_mutable = 32,
	.blob_mutable_size = 40,
	.blob_relocation_size = 44,
	.compile_id = 48,
	.original_pc_offset = 52,
	.places_offset = 56,
	.dependencies_offset = 60,
	.metadata_offset = 64,
	.scopes_offset = 68,
	.compiled_method = 72,
	.nmethod_method = 72,
	.scopes_begin = 80,
	.deopt_begin = 88,
	.deopt_handle_begin = 88,
	.deopt_offset = 96,
	.deopt_handle_offset = 96,
	.immutable_size = 100,
	.immutable = 104,
	.sizeof_nmethod = 112,
	.sizeof_place = 8,
	.place_scope = 4,
	.queue_end = 8,
	.codelet_description = 8,
	.const_words = 8,
	.const_flags = 12,
	.const_flag_bits = 12,
	.const_code_size = 16,
	.const_name = 18,
	.const_signature = 20,
	.const_locals = 22,
	.sizeof_const_method = 24,
	.pool_holder = 8,
	.pool_length = 16,
	.pool_source_file = 20,
	.sizeof_pool = 24,
	.class_source_file = 8,
	.tags_data = 4,
	.symbol_body = 2,
};

static bool read_memory(void *context, int32_t pid OP_UNUSED, uint64_t runtime_addr, void *ret,
			size_t size)
{
	const struct jvm_model *model = context;
	uint64_t at = runtime_addr - MODEL_START;

	if (model->is_gone || at > MODEL_SIZE || size > MODEL_SIZE - at)
		return false;
	memcpy(ret, model->memory + at, size);
	return true;
}

static uint64_t now_ns(void *context)
{
	return ((const struct jvm_model *)context)->now_ns;
}

static int64_t wall_offset_ns(void *context OP_UNUSED)
{
	return 0;
}

static void put_bytes(struct jvm_model *model, uint64_t runtime_addr, const void *bytes,
		      size_t size)
{
	memcpy(model->memory + (runtime_addr - MODEL_START), bytes, size);
}

void model_put(struct jvm_model *model, uint64_t runtime_addr, uint64_t value, size_t size)
{
	value = htole64(value);
	put_bytes(model, runtime_addr, &value, size);
}

static uint64_t allocate(struct jvm_model *model, size_t size)
{
	uint64_t start = model->next;

	model->next += (size + 7) & ~(size_t)7;
	if (model->next > MODEL_START + MODEL_SIZE / 2 + MODEL_SIZE / 4)
		abort();
	return start;
}

static uint64_t add_words(struct jvm_model *model, const uint64_t *words, size_t count)
{
	uint64_t start = allocate(model, 8 * count);

	for (size_t i = 0; i < count; i++)
		model_put(model, start + 8 * i, words[i], 8);
	return start;
}

#define WORDS(...)                                          \
	add_words(model, (const uint64_t[]){ __VA_ARGS__ }, \
		  sizeof((const uint64_t[]){ __VA_ARGS__ }) / 8)

static uint64_t add_string(struct jvm_model *model, const char *text)
{
	uint64_t start = allocate(model, strlen(text) + 1);

	put_bytes(model, start, text, strlen(text));
	return start;
}

static uint64_t add_symbol(struct jvm_model *model, const char *text)
{
	uint64_t start = allocate(model, strlen(text) + 2);

	model_put(model, start, strlen(text), 2);
	put_bytes(model, start + 2, text, strlen(text));
	return start;
}

static uint64_t add_blob(struct jvm_model *model, const char *name, uint32_t frame_size)
{
	uint64_t block = model->next_block, blob = block + offsets.sizeof_block;

	model->next_block += BLOCK_SIZE;
	for (unsigned i = 0; i < BLOCK_SIZE >> SEGMENT_SHIFT; i++)
		model_put(model,
			  model->segment_map + ((block - model->code_heap) >> SEGMENT_SHIFT) + i, i,
			  1);
	model_put(model, block + offsets.block_used, true, 1);
	model_put(model, blob + offsets.blob_name, add_string(model, name), 8);
	model_put(model, blob + offsets.blob_size, BLOCK_SIZE - offsets.sizeof_block, 4);
	model_put(model, blob + offsets.blob_frame_words, frame_size / 8, 4);
	model_put(model, blob + offsets.blob_code_offset, CODE_OFFSET, 4);
	model_put(model, blob + offsets.blob_code_begin, blob + CODE_OFFSET, 8);
	return blob;
}

/* Static fields and others have their values in the same place. */
static void publish_tables(struct jvm_model *model)
{
	const struct {
		const char *type, *field;
		uint64_t value;
	} entries[] = {
#define ENTRY(name, type, field, ...) { type, field, model->layout.name },
		OPD_JVM_FIELDS(ENTRY)
	};
	uint64_t table = allocate(model, STRIDE * (OP_ARRAY_SIZE(entries) + 1));
	uint64_t types = allocate(model, STRIDE * 8), next_type = types, next_field = table;

	for (size_t i = 0; i < OP_ARRAY_SIZE(entries); i++) {
		uint64_t *next = *entries[i].field ? &next_field : &next_type;

		model_put(model, *next, add_string(model, entries[i].type), 8);
		model_put(model, *next + 8, add_string(model, entries[i].field), 8);
		model_put(model, *next + 16, entries[i].value, 8);
		*next += STRIDE;
	}
	model->symbols.fields =
		(struct opd_jvm_table_symbols){ WORDS(table), WORDS(STRIDE), WORDS(0), WORDS(16),
						WORDS(8),     WORDS(24),     WORDS(16) };
	model->symbols.types =
		(struct opd_jvm_table_symbols){ WORDS(types), WORDS(STRIDE), WORDS(0), WORDS(16) };
}

static void add_generated_code(struct jvm_model *model)
{
	uint64_t stubs = add_blob(model, "StubRoutines (1)", 0) + CODE_OFFSET;
	uint64_t codelets = add_blob(model, "Interpreter", 0) + CODE_OFFSET;

	model->call_stub_return = stubs + 0x40;
	model->symbols.stub_list =
		WORDS(WORDS(0, 0, add_string(model, "copy"), stubs + 0x80, stubs + 0xc0));
	model_put(model, codelets, 0x80, 4);
	model_put(model, codelets + 8, add_string(model, "method entry point (kind = zerolocals)"),
		  8);
	model_put(model, codelets + 0x80, 0x80, 4);
	model_put(model, codelets + 0x88, add_string(model, "iadd"), 8);
	model->method_entry = codelets + 0x20;
	model->bytecode_code = codelets + 0xa0;
	model->layout.interpreter = WORDS(WORDS(codelets, 0x100));
	model->layout.call_stub_return = WORDS(model->call_stub_return);
}

struct jvm_model *model_create(const struct opd_arch *arch, uint32_t release)
{
	struct jvm_model *model = op_new(struct jvm_model);
	struct opd_jvm_layout *layout = &model->layout;

	model->arch = arch;
	model->next = MODEL_START;
	model->next_block = model->code_heap = MODEL_START + MODEL_SIZE - CODE_HEAP_SIZE;
	model->segment_map = allocate(model, CODE_HEAP_SIZE >> SEGMENT_SHIFT);
	model->collections = WORDS(0);
	*layout = offsets;
	layout->release = release;
	layout->major_version = WORDS(release);
	layout->object_heap = WORDS(model->collections);
	layout->heaps =
		WORDS(WORDS(1, WORDS(WORDS(model->code_heap, model->code_heap + CODE_HEAP_SIZE,
					   model->segment_map, 0, SEGMENT_SHIFT))));

	/* One performance counter, which does not count collections. */
	uint64_t counters = WORDS(0, 0, 0, 32, UINT64_C(24) << 32 | 40, 0, 32, 'x', 0);

	layout->counters_start = WORDS(counters);
	layout->counters_top = WORDS(counters + 72);
	add_generated_code(model);
	publish_tables(model);
	model->host = (struct opd_host){ model, arch->machine, .wall_offset_ns = wall_offset_ns,
					 .now_ns = now_ns, .read_memory = read_memory };
	model->vm = (struct opd_vm){
		.layout = &model->symbols, .state = &model->jvm, .round = 1, .host = &model->host
	};
	return model;
}

void model_destroy(struct jvm_model *model)
{
	opd_hotspot.detach(&model->vm);
	opd_vm_forget_functions(&model->vm);
	op_vec_deinit(&model->text);
	free(model);
}

static void encode(const struct jvm_model *model, struct op_buf *out, uint32_t value)
{
	uint32_t excess = model->layout.release >= 20, low = 192 - excess;

	for (; value >= low; value = (value - low) / 64)
		op_buf_uint(out, 192 + (value - low) % 64, 1);
	op_buf_uint(out, value + excess, 1);
}

uint64_t model_method(struct jvm_model *model, const char *class, const char *name, uint32_t line)
{
	uint64_t holder = WORDS(add_symbol(model, class), 3);
	uint64_t pool = WORDS(WORDS(UINT64_C(0x010101) << 40), holder, UINT64_C(3) << 32 | 4, 0,
			      add_symbol(model, name), add_symbol(model, "()V"),
			      add_symbol(model, "A.java"));
	uint64_t constant = WORDS(pool, UINT64_C(1) << 32 | 6, UINT64_C(0x000200010008), 0, 0, 0);
	OP_AUTO_BUF lines = { 0 };

	for (uint32_t i = 0; i < 2; i++) {
		op_buf_uint(&lines, 0xff, 1);
		encode(model, &lines, 2 * 4 * i);
		encode(model, &lines, 2 * (i ? 100 : line));
	}
	put_bytes(model, constant + offsets.sizeof_const_method + 8, lines.items, lines.count);
	return WORDS(constant);
}

uint64_t model_bytecode(const struct jvm_model *model, uint64_t method)
{
	uint64_t constant;

	memcpy(&constant, model->memory + (method - MODEL_START), sizeof(constant));
	return le64toh(constant) + offsets.sizeof_const_method;
}

static void put_call(struct jvm_model *model, uint64_t return_addr)
{
	if (model->arch->machine == EM_AARCH64)
		model_put(model, return_addr - 4, 0x94000000, 4);
	else
		model_put(model, return_addr - 5, 0xe8, 1);
}

uint64_t model_nmethod(struct jvm_model *model, uint64_t method, uint64_t inlined, const void *code,
		       size_t code_size, uint32_t prologue_size)
{
	/* Each has its caller, its method, its bytecode's index plus 1, and three lists. */
	static const uint32_t scopes[] = { 0, 0, 1, 1, 1, 0, 0, 1, 2, 5, 1, 0, 0 };
	uint64_t blob = add_blob(model, "nmethod", MODEL_FRAME_SIZE), tables = blob + 0x200;
	bool is_outer = model->layout.release >= 25;
	OP_AUTO_BUF bytes = { 0 };

	op_buf_uint(&bytes, method, 8);
	op_buf_uint(&bytes, inlined, 8);
	for (size_t i = 0; i < 16; i++)
		encode(model, &bytes, i < OP_ARRAY_SIZE(scopes) ? scopes[i] : 0);
	op_buf_uint(&bytes, UINT32_MAX, 8);
	op_buf_uint(&bytes, UINT64_C(7) << 32 | MODEL_CALL_OFFSET, 8);
	put_bytes(model, tables, bytes.items, bytes.count);
	put_bytes(model, blob + CODE_OFFSET, code, code_size);
	put_call(model, blob + CODE_OFFSET + MODEL_CALL_OFFSET);

	const uint64_t fields[][3] = {
		{ offsets.blob_frame_complete, prologue_size, 4 },
		{ offsets.compile_id, ++model->compile_id, 4 },
		{ offsets.compiled_method, method, 8 },
		{ offsets.original_pc_offset, 8, 4 },
		{ offsets.deopt_begin, blob + CODE_OFFSET + 0xf0, 8 },
		{ offsets.deopt_offset, CODE_OFFSET + 0xf0, 4 },
		{ offsets.metadata_offset, 0x200, 4 },
		{ offsets.scopes_begin, tables + 16, 8 },
		{ offsets.places_offset, is_outer ? 32 : 0x220, 4 },
		{ offsets.dependencies_offset, 0x230, 4 },
		{ offsets.blob_mutable, tables, 8 },
		{ offsets.blob_mutable_size, 16, 4 },
		{ offsets.immutable, tables, 8 },
		{ offsets.immutable_size, 48, 4 },
		{ offsets.scopes_offset, 16, 4 },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(fields); i++)
		model_put(model, blob + fields[i][0], fields[i][1], (size_t)fields[i][2]);
	return blob + CODE_OFFSET;
}

void model_free_nmethod(struct jvm_model *model)
{
	model->next_block -= BLOCK_SIZE;
	model_put(model, model->next_block + offsets.block_used, false, 1);
}

void model_collect(struct jvm_model *model)
{
	model->memory[model->collections - MODEL_START]++;
}

uint64_t model_outer_frames(struct jvm_model *model, uint64_t method)
{
	enum { STUB = MODEL_STACK_WORDS - 2, FRAME = STUB - 6 };

	model->stack[STUB + 1] = NATIVE_CALLER;
	model->stack[FRAME] = MODEL_STACK + 8 * STUB;
	model->stack[FRAME + 1] = model->call_stub_return;
	model->stack[FRAME - 1] = MODEL_STACK + 8 * (FRAME + 2);
	model->stack[FRAME - 3] = method;
	model->stack[FRAME - (model->arch->machine == EM_AARCH64 ? 9 : 8)] =
		model_bytecode(model, method) + 5;
	return MODEL_STACK + 8 * FRAME;
}

const char *model_sample(struct jvm_model *model, uint64_t time_ns)
{
	const struct opd_arch *arch = model->arch;
	struct opd_regs regs = model->regs;
	uint64_t below = OP_MIN(regs.values[arch->sp] - MODEL_STACK, sizeof(model->stack));
	struct opd_native_frame native[16];
	struct opd_vm_sample sample = {
		.record = &(struct opd_record){ .time_ns = time_ns },
		.arch = arch,
		.native = native,
		.stack = { (uint8_t *)model->stack + below, MODEL_STACK + below,
			   sizeof(model->stack) - below },
	};
	OP_AUTO_FREE struct opd_script_stack frames = { 0 };
	enum op_counter end = OPD_VM_STEPPED;

	model->vm.round++;
	opd_vm_begin_sample(&model->vm);
	regs.known = UINT64_MAX;
	for (uint32_t i = 0; i < OP_ARRAY_SIZE(native) && end == OPD_VM_STEPPED; i++) {
		native[sample.native_count++] =
			(struct opd_native_frame){ regs.values[arch->pc] - (i > 0),
						   regs.values[arch->sp],
						   .fp = regs.values[arch->fp] };
		end = opd_hotspot.step(&model->vm, arch, &sample.stack, i > 0, &regs);
	}
	sample.native_end =
		regs.values[arch->pc] == NATIVE_CALLER ? OP_STACK_WHOLE : OP_STACK_BAD_FRAME;
	opd_hotspot.frames(&model->vm, &sample, &frames);
	model->text.count = 0;
	op_for_each (frame, &frames) {
		op_buf_puts(&model->text, frame == frames.items ? "" : " < ");
		op_buf_puts(&model->text, frame->function ? frame->function->name : "?");
		if (frame->line)
			op_buf_printf(&model->text, ":%u", frame->line);
	}
	op_buf_puts(&model->text, sample.native_end == OP_STACK_WHOLE ? "" : " ...");
	return op_buf_text(&model->text);
}
