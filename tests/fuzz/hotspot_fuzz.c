/*
 * HotSpot: the input chooses a release and an architecture, and then damages a model JVM's memory,
 * stack and registers, before it is attached to and between its samples.
 */
#include "tests/unit/jvm_model.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum action { MEMORY, CODE, STACK, REGISTER, SAMPLE, COLLECT, END, ACTIONS };

/* As often a pointer into the model as anything else. */
static uint64_t take_value(struct op_cursor *input)
{
	switch (op_cursor_u8(input) % 4) {
	case 0:
		return MODEL_START + op_cursor_u16(input) % MODEL_SIZE;
	case 1:
		return MODEL_STACK + 8 * (op_cursor_u8(input) % MODEL_STACK_WORDS);
	case 2:
		return (uint64_t)(int8_t)op_cursor_u8(input);
	default:
		return op_cursor_u64(input);
	}
}

static void act(struct jvm_model *model, struct op_cursor *input, bool *is_attached)
{
	enum action action = op_cursor_u8(input) % ACTIONS;
	uint32_t at = op_cursor_u16(input);
	uint64_t value = take_value(input);

	if (action == MEMORY)
		model_put(model, MODEL_START + at % (model->next - MODEL_START), value,
			  1U << at % 4);
	else if (action == CODE)
		model_put(model, model->code_heap + at % (model->next_block - model->code_heap),
			  value, 1U << (at >> 14));
	else if (action == STACK)
		model->stack[at % MODEL_STACK_WORDS] = value;
	else if (action == REGISTER)
		model->regs.values[at % model->arch->reg_count] = value;
	else if (action == COLLECT)
		model_collect(model);
	else if (action == END)
		model->is_gone = true;
	if (action != SAMPLE)
		return;
	model->now_ns += 100;
	opd_vm_begin_sample(&model->vm);
	*is_attached = *is_attached || !opd_hotspot.attach(&model->vm);
	if (*is_attached)
		model_sample(model, model->now_ns - at % 100);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const uint32_t releases[] = { 11, 17, 21, 25 };
	struct op_cursor input = op_cursor_over(bytes, OP_MIN(size, 256));
	uint8_t choice = op_cursor_u8(&input);
	const struct opd_arch *arch = choice & 4 ? &opd_arch_arm64 : &opd_arch_x86_64;
	struct jvm_model *model = model_create(arch, releases[choice % 4]);
	uint64_t method = model_method(model, "p/A", "f", 10);
	uint64_t code = model_nmethod(model, method, model_method(model, "p/B", "g", 20), "", 0, 8);
	const uint64_t leaves[] = { code + 4, code + 0x40, model->method_entry,
				    model->bytecode_code, model->call_stub_return + 0x50 };
	bool is_attached = false;

	/* The leaf is a whole compiled frame below another, or else is not a frame at all. */
	model->stack[42] = model->regs.values[arch->fp] = model_outer_frames(model, method);
	model->stack[43] = model->bytecode_code;
	model->stack[37] = code + MODEL_CALL_OFFSET;
	model->regs.values[arch->pc] = leaves[(choice >> 3) % OP_ARRAY_SIZE(leaves)];
	model->regs.values[arch->sp] = MODEL_STACK + 8 * 32;
	while (op_cursor_left(&input))
		act(model, &input, &is_attached);
	model_destroy(model);
	return 0;
}
