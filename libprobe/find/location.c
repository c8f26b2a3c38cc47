#include "libprobe/find/location.h"

#include <dwarf.h>
#include <errno.h>

#include "libop/base/text.h"

struct compiler {
	const struct pr_context *context;
	Dwarf_Attribute attribute;
	struct pr_fetch *fetch;
	bool is_value; /* what is on the stack is the variable, and not its address */
	bool is_static;
	unsigned depth;
};

bool pr_die_type(Dwarf_Die *die, Dwarf_Die *ret)
{
	return pr_die_follow(die, DW_AT_type, ret) && !dwarf_peel_type(ret, ret);
}

static bool is_pointer(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
	       tag == DW_TAG_rvalue_reference_type;
}

uint64_t pr_type_size(const struct pr_image *image, Dwarf_Die *type)
{
	Dwarf_Word size;

	if (is_pointer(type))
		return image->arch->base->word_size;
	return dwarf_aggregate_size(type, &size) ? 0 : size;
}

bool pr_type_is_integral(Dwarf_Die *type)
{
	uint64_t encoding = pr_die_number(type, DW_AT_encoding, 0);

	return is_pointer(type) || dwarf_tag(type) == DW_TAG_enumeration_type ||
	       (dwarf_tag(type) == DW_TAG_base_type && dwarf_bytesize(type) <= 8 &&
		encoding != DW_ATE_float && encoding != DW_ATE_complex_float);
}

static struct op_error *optimised_out(void)
{
	return op_error_new(ENODATA, "it is optimised out");
}

static struct op_error *push_register(struct compiler *compiler, uint64_t number, uint64_t offset)
{
	if (!pr_arch_push_register(compiler->context->image->arch, (unsigned)OP_MIN(number, 999),
				   compiler->fetch))
		return op_error_new(ENODATA,
				    "it is in a floating-point register, which probes cannot read");
	pr_fetch_apply(compiler->fetch, PR_OP_ADD, offset);
	return NULL;
}

/* A file may be loaded anywhere, but the probe's own address is in the program counter. */
static struct op_error *push_address(struct compiler *compiler, uint64_t elf_vaddr)
{
	const struct pr_context *context = compiler->context;

	compiler->is_static = true;
	if (context->image->is_kernel) {
		pr_fetch_add(compiler->fetch, PR_OP_CONSTANT, elf_vaddr + context->image->slide);
		return NULL;
	}
	if (context->has_returned)
		return op_error_new(ENODATA, "this function leaves by a tail call, after which its "
					     "globals cannot be found");
	return push_register(compiler, context->image->arch->base->pc,
			     elf_vaddr - context->address);
}

static struct op_error *compile(struct compiler *compiler, Dwarf_Op *ops, size_t count);

static struct op_error *compile_inner(struct compiler *compiler, Dwarf_Op *ops, size_t count)
{
	struct compiler inner = *compiler;

	return ++inner.depth > 3 || !count ? optimised_out() : compile(&inner, ops, count);
}

static struct op_error *push_call_frame(struct compiler *compiler)
{
	const struct pr_context *context = compiler->context;
	OP_AUTO_FREE Dwarf_Frame *frame = pr_image_frame(context->image, context->address);
	Dwarf_Op *ops;
	size_t count;

	if (!frame || dwarf_frame_cfa(frame, &ops, &count))
		return op_error_new(ENODATA, "its function has no unwind rules to find it by");
	return compile_inner(compiler, ops, count);
}

struct op_error *pr_location_call_frame(const struct pr_context *context, struct pr_fetch *fetch)
{
	return push_call_frame(&(struct compiler){ context, .fetch = fetch });
}

static struct op_error *push_frame_base(struct compiler *compiler, uint64_t offset)
{
	const struct pr_context *context = compiler->context;
	Dwarf_Attribute base;
	Dwarf_Op *ops;
	size_t count;

	if (!context->instance ||
	    dwarf_getlocation_addr(
		    dwarf_attr(&pr_instance_body(context->instance)->die, DW_AT_frame_base, &base),
		    context->address - context->image->slide, &ops, &count, 1) != 1)
		return optimised_out();
	OP_TRY(compile_inner(compiler, ops, count));
	pr_fetch_apply(compiler->fetch, PR_OP_ADD, offset);
	return NULL;
}

static bool is_at_entry(const struct pr_context *context)
{
	return context->instance && pr_instance_body(context->instance)->entry == context->address;
}

static struct op_error *compile_indirect(struct compiler *compiler, Dwarf_Op *op)
{
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	Dwarf_Addr address;
	Dwarf_Op *ops;
	size_t count;

	if (op->atom == DW_OP_implicit_value) {
		if (dwarf_getlocation_implicit_value(&compiler->attribute, op, &block) ||
		    block.length > 8)
			return optimised_out();

		struct op_cursor bytes = op_cursor_over(block.data, block.length);

		pr_fetch_add(compiler->fetch, PR_OP_CONSTANT, op_cursor_uint(&bytes, block.length));
		compiler->is_value = true;
		return NULL;
	}
	if (dwarf_getlocation_attr(&compiler->attribute, op, &attribute))
		return optimised_out();
	if (op->atom == DW_OP_addrx || op->atom == DW_OP_GNU_addr_index)
		return dwarf_formaddr(&attribute, &address) ? optimised_out() :
							      push_address(compiler, address);
	if (!is_at_entry(compiler->context) || dwarf_getlocation(&attribute, &ops, &count))
		return optimised_out();
	return compile_inner(compiler, ops, count);
}

static bool compile_arithmetic(struct pr_fetch *fetch, const Dwarf_Op *op)
{
	static const uint8_t binary[][2] = {
		{ DW_OP_plus, PR_OP_ADD },
		{ DW_OP_minus, PR_OP_SUBTRACT },
		{ DW_OP_mul, PR_OP_MULTIPLY },
		{ DW_OP_and, PR_OP_AND },
		{ DW_OP_or, PR_OP_OR },
		{ DW_OP_xor, PR_OP_XOR },
		{ DW_OP_shl, PR_OP_SHIFT_LEFT },
		{ DW_OP_shr, PR_OP_SHIFT_RIGHT },
		{ DW_OP_shra, PR_OP_SHIFT_SIGNED },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(binary); i++)
		if (op->atom == binary[i][0]) {
			pr_fetch_add(fetch, binary[i][1], 0);
			return true;
		}
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		pr_fetch_add(fetch, PR_OP_CONSTANT, op->atom - (unsigned)DW_OP_lit0);
	else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		pr_fetch_add(fetch, PR_OP_CONSTANT, op->number);
	else if (op->atom == DW_OP_plus_uconst)
		pr_fetch_apply(fetch, PR_OP_ADD, op->number);
	else if (op->atom == DW_OP_neg || op->atom == DW_OP_not)
		pr_fetch_apply(fetch, op->atom == DW_OP_neg ? PR_OP_MULTIPLY : PR_OP_XOR,
			       UINT64_MAX);
	else if (op->atom == DW_OP_dup || op->atom == DW_OP_over)
		pr_fetch_add(fetch, PR_OP_PICK, op->atom == DW_OP_over);
	else
		return op->atom == DW_OP_nop;
	return true;
}

static struct op_error *compile_op(struct compiler *compiler, Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_reg0 ... DW_OP_reg31:
	case DW_OP_regx:
		compiler->is_value = true;
		return push_register(
			compiler,
			op->atom == DW_OP_regx ? op->number : op->atom - (unsigned)DW_OP_reg0, 0);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(compiler, op->atom - (unsigned)DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return push_register(compiler, op->number, op->number2);
	case DW_OP_fbreg:
		return push_frame_base(compiler, op->number);
	case DW_OP_call_frame_cfa:
		return push_call_frame(compiler);
	case DW_OP_addr:
		return push_address(compiler, op->number);
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
	case DW_OP_implicit_value:
		return compile_indirect(compiler, op);
	case DW_OP_deref:
	case DW_OP_deref_size:
		pr_fetch_add(compiler->fetch, PR_OP_LOAD,
			     op->atom == DW_OP_deref ?
				     compiler->context->image->arch->base->word_size :
				     op->number);
		return NULL;
	case DW_OP_stack_value:
		compiler->is_value = true;
		return NULL;
	case DW_OP_form_tls_address:
	case DW_OP_GNU_push_tls_address:
		return op_error_new(ENODATA, "it is thread-local, which probes cannot read");
	default:
		return compile_arithmetic(compiler->fetch, op) ? NULL : optimised_out();
	}
}

static struct op_error *compile(struct compiler *compiler, Dwarf_Op *ops, size_t count)
{
	for (size_t i = 0; i < count; i++)
		OP_TRY(compile_op(compiler, &ops[i]));
	return count ? NULL : optimised_out();
}

/* Narrows the expression to the piece that holds the extent, and the extent to that piece. */
static void choose_piece(Dwarf_Op **ops, size_t *count, struct pr_extent *extent)
{
	size_t start = 0;

	for (size_t i = 0; i < *count; i++) {
		uint64_t size = (*ops)[i].number;

		if ((*ops)[i].atom != DW_OP_piece)
			continue;
		if (extent->offset < size) {
			*count = extent->offset + extent->size <= size ? i - start : 0;
			*ops += start;
			return;
		}
		extent->offset -= size;
		start = i + 1;
	}
	*count = start ? 0 : *count;
}

/*
 * Where an inlined copy begins with no instruction of its own, its arguments have ranges of no
 * length. Returns whether the location holds for the whole function.
 */
static bool find_expression(struct compiler *compiler, Dwarf_Op **ret_ops, size_t *ret_count)
{
	const struct pr_context *context = compiler->context;
	uint64_t pc = context->address - context->image->slide;
	bool begins = context->instance && context->instance->entry == context->address;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_getlocations(&compiler->attribute, at, &base, &start,
							&end, ret_ops, ret_count)) > 0;)
		if (start <= pc && (pc < end || (begins && pc == start)))
			return !start && end == (Dwarf_Addr)-1;
	*ret_count = 0;
	return false;
}

static bool follows_convention(const struct pr_context *context)
{
	const struct pr_function *symbol = pr_image_function_at(context->image, context->address);
	int language = dwarf_srclang(&context->instance->unit->die);

	return symbol && symbol->role == PR_WHOLE && !context->instance->inlined &&
	       language != DW_LANG_Rust && language != DW_LANG_Go &&
	       pr_die_number(&context->instance->die, DW_AT_calling_convention, DW_CC_normal) ==
		       DW_CC_normal;
}

/* Which integer argument it is by the calling convention; -1 where that takes more to tell. */
static int argument_index(const struct pr_context *context, Dwarf_Die *variable)
{
	const struct pr_arch *arch = context->image->arch;
	Dwarf_Die *function = &context->instance->die, type;
	int index = 0, floats = 0;

	if (!follows_convention(context) ||
	    (arch->result_address_is_argument && pr_die_type(function, &type) &&
	     dwarf_tag(&type) != DW_TAG_base_type && !pr_type_is_integral(&type)))
		return -1;
	pr_for_each_child(child, function)
	{
		if (dwarf_tag(child) == DW_TAG_GNU_formal_parameter_pack)
			return -1;
		if (dwarf_tag(child) != DW_TAG_formal_parameter)
			continue;
		if (!pr_die_type(child, &type) ||
		    pr_type_size(context->image, &type) > arch->base->word_size)
			return -1;

		bool is_integral = pr_type_is_integral(&type);

		if (child->addr == variable->addr)
			return is_integral ? index : -1;
		if (!is_integral && (dwarf_tag(&type) != DW_TAG_base_type || ++floats > 8))
			return -1;
		index += is_integral || !arch->argument_count;
	}
	return -1;
}

/* A place in the frame that is given for the whole function holds only after its prologue. */
static struct op_error *compile_before_prologue(struct compiler *compiler, Dwarf_Die *variable)
{
	if (dwarf_tag(variable) != DW_TAG_formal_parameter)
		return op_error_new(ENODATA, "it has no value yet at the function's entry");

	int index = argument_index(compiler->context, variable);

	if (index < 0)
		return op_error_new(EAGAIN, "it can be read only after the function's prologue");
	pr_arch_push_argument(compiler->context->image->arch, (unsigned)index, compiler->fetch);
	compiler->is_value = true;
	return NULL;
}

static struct op_error *compile_constant(struct compiler *compiler, Dwarf_Die *variable)
{
	Dwarf_Attribute *attribute =
		dwarf_attr_integrate(variable, DW_AT_const_value, &compiler->attribute);
	Dwarf_Block block;
	Dwarf_Word value;

	if (attribute && !dwarf_formblock(attribute, &block) && block.length <= 8) {
		struct op_cursor bytes = op_cursor_over(block.data, block.length);

		value = op_cursor_uint(&bytes, block.length);
	} else if (dwarf_formudata(attribute, &value)) {
		return optimised_out();
	}
	pr_fetch_add(compiler->fetch, PR_OP_CONSTANT, value);
	compiler->is_value = true;
	return NULL;
}

static bool is_in_frame(const Dwarf_Op *ops, size_t count)
{
	return count && (ops->atom == DW_OP_fbreg ||
			 (ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg31 &&
			  ops[count - 1].atom != DW_OP_stack_value));
}

struct op_error *pr_location_compile(const struct pr_context *context, Dwarf_Die *variable,
				     struct pr_extent extent, struct pr_fetch *fetch,
				     bool *ret_is_address)
{
	struct compiler compiler = { .context = context, .fetch = fetch };
	Dwarf_Op *ops = NULL;
	size_t count;

	if (!dwarf_attr_integrate(variable, DW_AT_location, &compiler.attribute)) {
		OP_TRY(compile_constant(&compiler, variable));
	} else if (find_expression(&compiler, &ops, &count) && is_at_entry(context) &&
		   is_in_frame(ops, count)) {
		OP_TRY(compile_before_prologue(&compiler, variable));
	} else {
		choose_piece(&ops, &count, &extent);
		OP_TRY(compile(&compiler, ops, count));
	}
	if (compiler.is_value && extent.offset + extent.size > 8)
		return optimised_out();
	if (extent.offset)
		pr_fetch_apply(fetch, compiler.is_value ? PR_OP_SHIFT_RIGHT : PR_OP_ADD,
			       compiler.is_value ? 8 * extent.offset : extent.offset);
	fetch->leaves_frame |= compiler.is_static && !compiler.is_value;
	*ret_is_address = !compiler.is_value;
	return NULL;
}
