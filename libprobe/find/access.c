#include "libprobe/find/access.h"

#include <dwarf.h>
#include <errno.h>

enum { MAX_DEPTH = 32, MAX_LISTED = 24 };

enum holding { NOTHING_YET, ITS_ADDRESS, ITSELF };

/* An object on the way to the value, and what the program so far gives of it. */
struct walker {
	const struct pr_access *access;
	struct pr_image *image;
	struct pr_fetch *fetch;
	enum holding holding;
	Dwarf_Die named; /* the variable, member, pointer or array that gave it its type */
	Dwarf_Die type;
	uint64_t offset; /* still to be added */
	uint64_t bit_offset, bit_size;
	unsigned dimension; /* of an array, how many have been indexed */
};

static struct op_error *misuse(struct walker *walker, int code, const char *what)
{
	OP_AUTO_BUF type = { 0 };

	pr_buf_type_of(&type, &walker->named);
	return op_error_new(code, "%s %s", op_buf_text(&type), what);
}

static struct op_error *settle(struct walker *walker, uint64_t size)
{
	bool is_address = walker->holding == ITS_ADDRESS;

	if (walker->holding == NOTHING_YET)
		OP_TRY(pr_location_compile(walker->access->context, walker->access->variable,
					   (struct pr_extent){ walker->offset, size },
					   walker->fetch, &is_address));
	else if (is_address)
		pr_fetch_apply(walker->fetch, PR_OP_ADD, walker->offset);
	walker->holding = is_address ? ITS_ADDRESS : ITSELF;
	walker->offset = 0;
	return NULL;
}

static struct op_error *take_address(struct walker *walker)
{
	OP_TRY(settle(walker, 1));
	return walker->holding == ITS_ADDRESS ?
		       NULL :
		       op_error_new(ENODATA, "it is in a register, and has no address");
}

static struct op_error *take_bytes(struct walker *walker, uint64_t size)
{
	OP_TRY(settle(walker, size));
	if (walker->holding == ITS_ADDRESS)
		pr_fetch_add(walker->fetch, PR_OP_LOAD, size);
	else if (size == 4)
		pr_fetch_apply(walker->fetch, PR_OP_AND, UINT32_MAX);
	walker->holding = ITSELF;
	return NULL;
}

static struct op_error *become(struct walker *walker, Dwarf_Die named);

static struct op_error *dereference(struct walker *walker)
{
	OP_TRY(take_bytes(walker, walker->image->arch->base->word_size));
	walker->holding = ITS_ADDRESS;
	walker->fetch->leaves_frame = true;
	return become(walker, walker->type);
}

/* A C++ reference stands for what it refers to. */
static struct op_error *become(struct walker *walker, Dwarf_Die named)
{
	walker->named = named;
	walker->dimension = 0;
	if (!pr_die_type(&named, &walker->type))
		return op_error_new(EINVAL, "its type is void");

	int tag = dwarf_tag(&walker->type);

	if (walker->fetch->ops.count > PR_MAX_TEXT)
		return op_error_new(EINVAL, "its type refers to itself");
	return tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type ?
		       dereference(walker) :
		       NULL;
}

static bool member_offset(Dwarf_Die *member, uint64_t *ret)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	*ret = 0;
	if (!dwarf_attr(member, DW_AT_data_member_location, &attribute))
		return !dwarf_hasattr(member, DW_AT_declaration);
	if (dwarf_getlocation(&attribute, &ops, &count) || count != 1 ||
	    ops->atom != DW_OP_plus_uconst)
		return false;
	*ret = ops->number;
	return true;
}

struct member_search {
	const struct pr_context *context;
	const char *name;
	Dwarf_Die found;
	uint64_t offset;
	struct op_buf others;
	unsigned other_count;
};

/* Its own members come before those of its bases and of its unnamed members. */
static bool find_member(struct member_search *search, Dwarf_Die type, unsigned depth)
{
	Dwarf_Die inner;
	uint64_t offset;

	pr_scope_complete(search->context, &type);
	pr_for_each_child(child, &type)
	{
		const char *name = dwarf_diename(child);

		if (dwarf_tag(child) != DW_TAG_member || !name || !member_offset(child, &offset))
			continue;
		if (!strcmp(name, search->name)) {
			search->found = *child;
			search->offset = offset;
			return true;
		}
		if (search->other_count++ < MAX_LISTED)
			op_buf_printf(&search->others, "%s%s", search->others.count ? ", " : "",
				      name);
	}
	pr_for_each_child(child, &type) if ((dwarf_tag(child) == DW_TAG_inheritance ||
					     dwarf_tag(child) == DW_TAG_member) &&
					    !dwarf_diename(child) && depth < MAX_DEPTH &&
					    member_offset(child, &offset) &&
					    pr_die_type(child, &inner) &&
					    find_member(search, inner, depth + 1))
	{
		search->offset += offset;
		return true;
	}
	return false;
}

/* Before DWARF 4, bits were counted from the high end of the member's word. */
static void enter_bit_field(struct walker *walker, Dwarf_Die *member)
{
	uint64_t bits = pr_die_number(member, DW_AT_data_bit_offset, 0);

	walker->bit_size = pr_die_number(member, DW_AT_bit_size, 0);
	if (dwarf_hasattr(member, DW_AT_bit_offset))
		bits = 8 * pr_die_number(member, DW_AT_byte_size, 4) -
		       pr_die_number(member, DW_AT_bit_offset, 0) - walker->bit_size;
	walker->offset += bits / 8;
	walker->bit_offset = bits % 8;
}

static struct op_error *step_to_member(struct walker *walker, const char *name)
{
	struct member_search search = { .context = walker->access->context, .name = name };

	if (dwarf_tag(&walker->type) == DW_TAG_pointer_type)
		OP_TRY(dereference(walker));

	bool found = find_member(&search, walker->type, 0);
	OP_AUTO_FREE char *others = op_buf_take_text(&search.others);
	OP_AUTO_FREE char *lack =
		op_asprintf("has no member %s%s%s%s", name, *others ? "; it has " : "", others,
			    search.other_count > MAX_LISTED ? ", ..." : "");

	if (!found)
		return misuse(walker, ENOENT, lack);
	walker->offset += search.offset;
	enter_bit_field(walker, &search.found);
	return become(walker, search.found);
}

/* The product of the dimensions that have not been indexed yet, but for the first `skipped`. */
static uint64_t element_count(struct walker *walker, unsigned skipped, unsigned *ret_dimensions)
{
	uint64_t product = 1;

	*ret_dimensions = 0;
	pr_for_each_child(range,
			  &walker->type) if ((*ret_dimensions)++ >= walker->dimension + skipped)
		product *= pr_die_number(range, DW_AT_count,
					 pr_die_number(range, DW_AT_upper_bound, UINT64_MAX) + 1);
	return product;
}

static struct op_error *step_to_element(struct walker *walker, int64_t index)
{
	int tag = dwarf_tag(&walker->type);
	unsigned dimensions = 0;
	uint64_t count = 1;
	Dwarf_Die element;

	if ((tag != DW_TAG_pointer_type && tag != DW_TAG_array_type) ||
	    !pr_die_type(&walker->type, &element))
		return misuse(walker, EINVAL, "is not an array, or a pointer to any type");
	pr_scope_complete(walker->access->context, &element);
	if (tag == DW_TAG_pointer_type)
		OP_TRY(dereference(walker));
	else
		count = element_count(walker, 1, &dimensions);
	walker->offset += (uint64_t)index * count * pr_type_size(walker->image, &element);
	if (tag == DW_TAG_array_type && ++walker->dimension >= dimensions)
		return become(walker, walker->type);
	return NULL;
}

static bool holds_characters(struct walker *walker)
{
	int tag = dwarf_tag(&walker->type);
	Dwarf_Die element;

	return (tag == DW_TAG_pointer_type || tag == DW_TAG_array_type) &&
	       pr_die_type(&walker->type, &element) &&
	       !strcmp(dwarf_diename(&element) ?: "", "char");
}

static struct op_error *finish_string(struct walker *walker, struct pr_type type)
{
	struct pr_fetch *fetch = walker->fetch;
	unsigned dimensions;

	fetch->type = type;
	fetch->leaves_frame = true;
	if (dwarf_tag(&walker->type) == DW_TAG_array_type) {
		uint64_t count = element_count(walker, 0, &dimensions);

		/* One of a single character is the old way to write a flexible array. */
		fetch->type.size = count > 1 && count < PR_STRING_SIZE ? (uint32_t)count : 0;
		return take_address(walker);
	}
	if (pr_type_is_integral(&walker->type) &&
	    pr_type_size(walker->image, &walker->type) == walker->image->arch->base->word_size)
		return take_bytes(walker, walker->image->arch->base->word_size);
	return misuse(walker, EINVAL, "is not a pointer or an array, so it is no string");
}

static enum pr_format format_of(Dwarf_Die type)
{
	if (dwarf_tag(&type) == DW_TAG_pointer_type)
		return PR_HEX;
	if (dwarf_tag(&type) == DW_TAG_enumeration_type && !pr_die_type(&type, &type))
		return PR_SIGNED;

	uint64_t encoding = pr_die_number(&type, DW_AT_encoding, 0);

	if (encoding == DW_ATE_float)
		return PR_FLOAT;
	return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char ? PR_SIGNED :
									     PR_UNSIGNED;
}

static struct op_error *finish_number(struct walker *walker)
{
	const struct pr_value_spec *value = walker->access->value;
	uint64_t size = pr_type_size(walker->image, &walker->type);
	uint64_t end_bit = walker->bit_offset + walker->bit_size;
	struct pr_type own = { format_of(walker->type), (uint32_t)size };
	struct pr_fetch *fetch = walker->fetch;

	if (size - 1 >= 8 || end_bit > 64 ||
	    (own.format != PR_FLOAT && !pr_type_is_integral(&walker->type) && !value->type.size))
		return misuse(
			walker, EINVAL,
			"is not a number of up to 64 bits; name a member or an element of it, "
			"or put & before it");
	OP_TRY(take_bytes(walker, walker->bit_size ? (end_bit + 7) / 8 : size));
	if (walker->bit_size || value->type.size > size) {
		uint64_t bits = walker->bit_size ?: 8 * size;

		pr_fetch_apply(fetch, PR_OP_SHIFT_LEFT, 64 - bits - walker->bit_offset);
		pr_fetch_apply(fetch,
			       own.format == PR_SIGNED ? PR_OP_SHIFT_SIGNED : PR_OP_SHIFT_RIGHT,
			       64 - bits);
	}
	fetch->type = value->has_type ? value->type : own;
	fetch->type.size = fetch->type.size ?: own.size;
	return NULL;
}

static struct op_error *start(struct walker *walker)
{
	const struct pr_access *access = walker->access;
	const struct pr_arch *arch = walker->image->arch;
	Dwarf_Die type;

	if (access->is_result) {
		if (!pr_die_type(access->variable, &type))
			return op_error_new(ENODATA, "the function returns void");
		if (!pr_type_is_integral(&type) ||
		    pr_type_size(walker->image, &type) > arch->base->word_size)
			return op_error_new(ENODATA,
					    "the function returns neither an integer nor a "
					    "pointer, and probes can read no other result");
		pr_arch_push_register(arch, arch->result, walker->fetch);
		walker->holding = ITSELF;
	}
	OP_TRY(become(walker, *access->variable));
	return access->member ? step_to_member(walker, access->member) : NULL;
}

struct op_error *pr_access_compile(const struct pr_access *access, struct pr_fetch *ret)
{
	struct walker walker = { access, access->context->image, .fetch = ret };
	const struct pr_value_spec *value = access->value;

	OP_TRY(start(&walker));
	op_for_each (step, &value->steps) {
		if (step->kind == PR_STEP_ADDRESS) {
			ret->type = value->has_type ? value->type : (struct pr_type){ PR_HEX, 8 };
			return take_address(&walker);
		}
		OP_TRY(step->kind == PR_STEP_MEMBER ? step_to_member(&walker, step->member) :
						      step_to_element(&walker, step->index));
	}
	if (value->has_type && pr_type_is_string(value->type))
		return finish_string(&walker, value->type);
	if (!value->has_type && holds_characters(&walker) &&
	    (access->strings || dwarf_tag(&walker.type) == DW_TAG_array_type))
		return finish_string(&walker, (struct pr_type){ PR_STRING, 0 });
	return finish_number(&walker);
}
