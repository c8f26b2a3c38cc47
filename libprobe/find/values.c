#include "libprobe/find/values.h"

#include <dwarf.h>
#include <errno.h>

#include "libop/base/text.h"
#include "libprobe/find/access.h"
#include "libprobe/find/usdt.h"

#define RESULT "retval"

enum { MAX_ARGUMENTS = 16, MAX_LISTED = 32 };

static bool is_return(const struct pr_place *place)
{
	return place->kind >= PR_PLACE_EXIT;
}

static struct pr_context context_of(const struct pr_place *place)
{
	return (struct pr_context){ place->image, place->address, place->instance,
				    place->kind == PR_PLACE_RETURN };
}

/* Of "argN", from 1; 0 for any other name. */
static unsigned argument_number(const char *name)
{
	uint64_t number;

	name += *name == '$';
	return op_starts_with(name, "arg") && op_parse_u64(name + strlen("arg"), &number) &&
			       number <= MAX_ARGUMENTS ?
		       (unsigned)number :
		       0;
}

static bool is_result(const char *name)
{
	return !strcmp(name + (*name == '$'), RESULT) || !strcmp(name, "$return");
}

bool pr_value_is_result(const struct pr_value_spec *value)
{
	return is_result(value->variable);
}

/* For a value with no type to go by: the program so far gives it. */
static struct op_error *finish_untyped(const struct pr_value_spec *value, struct pr_fetch *fetch)
{
	if (value->steps.count)
		return op_error_new(EINVAL, "%s has no type that gives it members or elements",
				    value->variable);
	if (!value->has_type)
		return NULL;
	if (!pr_type_is_string(value->type))
		fetch->type = (struct pr_type){ value->type.format,
						value->type.size ?:
							pr_type_is_string(fetch->type) ?
							8 :
							fetch->type.size };
	else if (!pr_type_is_string(fetch->type))
		fetch->type = value->type;
	fetch->leaves_frame |= pr_type_is_string(fetch->type);
	return NULL;
}

static struct op_error *compile_field(const struct pr_place *place,
				      const struct pr_value_spec *value, struct pr_fetch *ret)
{
	op_for_each (field, &place->tracepoint->fields)
		if (!strcmp(field->name, value->variable)) {
			op_for_each (op, &field->fetch.ops)
				op_vec_push(&ret->ops, *op);
			ret->type = field->fetch.type;
			return finish_untyped(value, ret);
		}
	return op_error_new(ENOENT, "there is no such field");
}

static struct op_error *compile_operand(const struct pr_place *place,
					const struct pr_value_spec *value, struct pr_fetch *ret)
{
	unsigned number = argument_number(value->variable);
	OP_AUTO_STRINGS operands = { 0 };

	pr_usdt_split(place->arguments, &operands);
	if (number > operands.count)
		return op_error_new(ENOENT, "there is no such argument");
	OP_TRY(pr_usdt_compile(place->image, place->address, operands.items[number - 1], ret));
	return finish_untyped(value, ret);
}

static struct op_error *compile_register(const struct pr_place *place,
					 const struct pr_value_spec *value, struct pr_fetch *ret)
{
	const struct pr_arch *arch = place->image->arch;
	const char *name = value->variable;

	ret->type = (struct pr_type){ PR_SIGNED, arch->base->word_size };
	if (is_result(name)) {
		pr_arch_push_register(arch, arch->result, ret);
	} else if (*name != '%') {
		pr_arch_push_argument(arch, argument_number(name) - 1, ret);
	} else {
		ret->type.format = PR_HEX;
		if (!pr_arch_push_named(arch, name + 1, ret, &ret->type.size))
			return op_error_new(EINVAL, "there is no such general register");
	}
	return finish_untyped(value, ret);
}

static bool find_local(const struct pr_die_vec *locals, const char *name, Dwarf_Die *ret)
{
	unsigned number = argument_number(name);

	op_for_each (local, locals)
		if (!strcmp(dwarf_diename(local), name)) {
			*ret = *local;
			return true;
		}
	op_for_each (local, locals)
		if (number && dwarf_tag(local) == DW_TAG_formal_parameter && !--number) {
			*ret = *local;
			return true;
		}
	return false;
}

static struct op_error *compile_variable(const struct pr_place *place, struct pr_access access,
					 struct pr_fetch *ret)
{
	const char *name = access.value->variable;
	OP_AUTO_FREE struct pr_die_vec locals = { 0 };
	Dwarf_Die variable;

	access.variable = &variable;
	pr_scope_locals(access.context, &locals);
	if (find_local(&locals, name, &variable)) {
		if (is_return(place) && !dwarf_hasattr(&variable, DW_AT_external))
			return op_error_new(ENODATA, "a function's variables have gone by the time "
						     "that it returns, so probe its last line");
		return pr_access_compile(&access, ret);
	}
	if (argument_number(name) && place->kind == PR_PLACE_ENTRY &&
	    !(place->instance && place->instance->inlined))
		return compile_register(place, access.value, ret);
	if (!pr_image_units(place->image)->all.count)
		return op_error_advise(pr_image_lacks_dwarf(place->image, "a variable"),
				       "arg1, arg2 and so on work without");
	if (!is_return(place) && find_local(&locals, "this", &variable)) {
		access.member = name;

		OP_AUTO(op_error) *error = pr_access_compile(&access, ret);

		if (!error || error->code != ENOENT)
			return op_steal(error);
		access.member = NULL;
		ret->ops.count = 0;
	}
	if (pr_scope_global(access.context, name, &variable))
		return pr_access_compile(&access, ret);
	return op_error_new(ENOENT, "there is no such variable");
}

static struct op_error *compile(const struct pr_place *place, const struct pr_value_spec *value,
				bool strings, struct pr_fetch *ret)
{
	struct pr_context context = context_of(place);
	struct pr_access access = { &context, value, .strings = strings };

	if (place->kind == PR_PLACE_TRACEPOINT)
		return compile_field(place, value, ret);
	if (place->kind == PR_PLACE_USDT && argument_number(value->variable))
		return compile_operand(place, value, ret);
	if (*value->variable == '%')
		return compile_register(place, value, ret);
	if (is_result(value->variable) && is_return(place)) {
		if (!place->instance || dwarf_srclang(&place->instance->unit->die) == DW_LANG_Go ||
		    dwarf_srclang(&place->instance->unit->die) == DW_LANG_Mips_Assembler)
			return compile_register(place, value, ret);
		access.variable = &place->instance->die;
		access.is_result = true;
		return pr_access_compile(&access, ret);
	}
	if (place->kind == PR_PLACE_USDT)
		context.instance = pr_image_body_at(place->image, place->address);
	return compile_variable(place, access, ret);
}

/* Appends a program whose result is extended to 64 bits, as pr_value_of() would. */
static struct op_error *append_factor(const struct pr_place *place, struct pr_value_spec term,
				      struct pr_fetch *product)
{
	OP_AUTO_FREE struct pr_fetch fetch = { 0 };

	term.has_type = false;
	OP_TRY(compile(place, &term, false, &fetch));
	if (fetch.type.format >= PR_FLOAT)
		return op_error_new(EINVAL, "only integers can be multiplied");
	if (fetch.type.size && fetch.type.size < 8) {
		uint64_t spare = 64 - 8 * (uint64_t)fetch.type.size;

		pr_fetch_apply(&fetch, PR_OP_SHIFT_LEFT, spare);
		pr_fetch_apply(&fetch,
			       fetch.type.format == PR_SIGNED ? PR_OP_SHIFT_SIGNED :
								PR_OP_SHIFT_RIGHT,
			       spare);
	}
	op_for_each (op, &fetch.ops)
		op_vec_push(&product->ops, *op);
	product->leaves_frame |= fetch.leaves_frame;
	return NULL;
}

static struct op_error *compile_product(const struct pr_place *place,
					const struct pr_value_spec *value, struct pr_fetch *ret)
{
	if (value->has_type && value->type.format >= PR_FLOAT)
		return op_error_new(EINVAL, "a product is an integer");
	OP_TRY(append_factor(place, *value, ret));
	OP_TRY(append_factor(place, *value->factor, ret));
	pr_fetch_add(ret, PR_OP_MULTIPLY, 0);
	ret->type = value->has_type ? value->type : (struct pr_type){ PR_SIGNED, 8 };
	return NULL;
}

static struct op_error *advise(struct op_error *error, const struct pr_place *place,
			       const struct pr_value_spec *value)
{
	OP_AUTO_FREE struct pr_variable_vec variables = { 0 };
	OP_AUTO_BUF list = { 0 };
	size_t count = 0;

	if (is_result(value->variable) && !is_return(place))
		return op_error_advise(error, "only FUNCTION%%return has it");
	if (error->code != ENODATA && !op_starts_with(error->message, "there is no such"))
		return error;
	pr_place_variables(place, &variables);
	op_for_each (variable, &variables)
		if (!variable->lack && count++ < MAX_LISTED)
			op_buf_printf(&list, "%s%s", list.count ? ", " : "", variable->name);
	if (!count)
		return op_error_advise(error, "no variable exists there");
	return op_error_advise(error, "those that exist there are %s%s", op_buf_text(&list),
			       count > MAX_LISTED ? ", ..." : "");
}

struct op_error *pr_value_compile(const struct pr_place *place, const struct pr_value_spec *value,
				  enum pr_strings strings, struct pr_fetch *ret)
{
	struct op_error *error = value->factor ?
					 compile_product(place, value, ret) :
					 compile(place, value, strings != PR_STRINGS_NEVER, ret);

	if (!error && !pr_fetch_is_sound(ret))
		error = op_error_new(ENODATA, "its place is too involved to compute");
	if (error)
		return op_error_prefix(advise(error, place, value), "cannot read %s at %s",
				       value->expression, place->label);
	if (strings == PR_STRINGS_ALWAYS && !value->has_type &&
	    ret->type.size == place->image->arch->base->word_size &&
	    (ret->type.format == PR_HEX || argument_number(value->variable))) {
		ret->type = (struct pr_type){ PR_STRING, 0 };
		ret->leaves_frame = true;
	}
	return NULL;
}

static void add_variable(const struct pr_place *place, enum pr_variable_kind kind, const char *name,
			 const char *type, struct pr_variable_vec *ret)
{
	struct op_interner *strings = &place->image->strings;
	OP_AUTO_FREE char *copy = op_strdup(name);
	OP_AUTO_FREE struct pr_fetch fetch = { 0 };
	OP_AUTO(op_error) *error =
		compile(place, &(struct pr_value_spec){ .variable = copy }, false, &fetch);
	bool exists = !error || error->code == EAGAIN || error->code == EINVAL;

	op_vec_push(ret, { kind, op_intern(strings, name), op_intern(strings, type),
			   exists ? NULL : op_intern(strings, error->message),
			   !error || error->code == EAGAIN });
}

static void add_typed(const struct pr_place *place, enum pr_variable_kind kind, Dwarf_Die *die,
		      struct pr_variable_vec *ret)
{
	OP_AUTO_BUF type = { 0 };

	pr_buf_type_of(&type, die);
	add_variable(place, kind, kind == PR_RESULT ? RESULT : dwarf_diename(die),
		     op_buf_text(&type), ret);
}

static void add_operands(const struct pr_place *place, struct pr_variable_vec *ret)
{
	OP_AUTO_STRINGS operands = { 0 };

	pr_usdt_split(place->arguments, &operands);
	for (size_t i = 0; i < OP_MIN(operands.count, (size_t)MAX_ARGUMENTS); i++) {
		OP_AUTO_FREE char *name = op_asprintf("arg%zu", i + 1);
		OP_AUTO_FREE struct pr_fetch fetch = { 0 };

		op_error_destroy(
			pr_usdt_compile(place->image, place->address, operands.items[i], &fetch));

		OP_AUTO_FREE char *type =
			op_asprintf("%c%u", "suxf"[fetch.type.format], 8 * fetch.type.size);

		add_variable(place, PR_FIELD, name, type, ret);
	}
}

void pr_place_variables(const struct pr_place *place, struct pr_variable_vec *ret)
{
	OP_AUTO_FREE struct pr_die_vec locals = { 0 };
	struct pr_context context = context_of(place);

	if (place->kind == PR_PLACE_TRACEPOINT) {
		op_for_each (field, &place->tracepoint->fields)
			add_variable(place, PR_FIELD, field->name, field->type, ret);
	} else if (place->kind == PR_PLACE_USDT) {
		add_operands(place, ret);
	} else if (is_return(place) && place->instance) {
		add_typed(place, PR_RESULT, &place->instance->die, ret);
	} else if (is_return(place)) {
		add_variable(place, PR_RESULT, RESULT, "long", ret);
	} else {
		pr_scope_locals(&context, &locals);
	}
	op_for_each (local, &locals)
		add_typed(place, dwarf_tag(local) == DW_TAG_variable ? PR_LOCAL : PR_ARGUMENT,
			  local, ret);
}

static void add_plain(const char *name, struct pr_value_spec_vec *ret)
{
	op_vec_push(ret, { op_strdup(name), op_strdup(name), op_strdup(name), .has_type = false });
}

static void add_every(const struct pr_place *place, bool locals_too, struct pr_value_spec_vec *ret)
{
	OP_AUTO_FREE struct pr_variable_vec variables = { 0 };

	pr_place_variables(place, &variables);
	op_for_each (variable, &variables)
		if (variable->is_scalar && (locals_too || variable->kind != PR_LOCAL))
			add_plain(variable->name, ret);
}

void pr_place_values(const struct pr_place *place, const struct pr_value_spec_vec *named,
		     struct pr_value_spec_vec *ret)
{
	if (!named || (!named->count && place->kind >= PR_PLACE_USDT)) {
		add_every(place, false, ret);
		return;
	}
	op_for_each (value, named)
		if (!strcmp(value->variable, "$params") || !strcmp(value->variable, "$vars"))
			add_every(place, !strcmp(value->variable, "$vars"), ret);
		else
			op_vec_push(ret, pr_value_spec_copy(value));
}
