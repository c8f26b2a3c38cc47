#include "daemon/source/bpf/layout.h"

#include <bpf/libbpf.h>
#include <sys/stat.h>

#include "libop/base/file.h"
#include "libop/base/intern.h"
#include "libop/elf/file.h"

enum { MAX_NAME_SIZE = 1024, MAX_SEARCHED = 256, MAX_MODIFIERS = 32 };
/* The kinds that are newer than the oldest headers that will do. */
enum { KIND_DECL_TAG = 17, KIND_TYPE_TAG = 18, KIND_ENUM64 = 19, KIND_COUNT };

/* A name that the object has too. */
struct name {
	uint64_t offset; /* among the kernel's */
	const char *text;
};

struct structure {
	const char *name;
	uint32_t id;
};

struct kernel {
	struct op_elf file; /* only for reading: it is not ELF */
	struct op_interner own_names;
	OP_TABLE(struct name) names;
	struct op_u32_vec places; /* of its types in the file, by id */
	OP_VEC(struct structure) structures; /* those with such names */
};

struct field {
	uint32_t type, bit_offset;
	bool is_bitfield;
};

static void kernel_deinit(struct kernel *kernel)
{
	op_interner_deinit(&kernel->own_names);
	op_table_deinit(&kernel->names);
	op_vec_deinit(&kernel->places);
	op_vec_deinit(&kernel->structures);
}

static bool find_names(struct kernel *kernel, uint64_t start, uint32_t size)
{
	OP_AUTO_FREE struct op_elf_window window = { .elf = &kernel->file };

	for (uint32_t at = 0; at < size;) {
		struct op_cursor rest =
			op_elf_window_at(&window, start + at, OP_MIN(size - at, MAX_NAME_SIZE));
		const char *text = op_interner_find(&kernel->own_names, op_cursor_string(&rest));

		if (!rest.size)
			return false;
		if (text && *text)
			op_table_id(&kernel->names, text, { at, text });
		at += (uint32_t)(rest.position ?: rest.size);
	}
	return true;
}

static const char *name_at(const struct kernel *kernel, uint32_t offset)
{
	uint32_t id = op_table_find(&kernel->names, text, { offset });

	return id == OP_NONE ? NULL : kernel->names.items[id].text;
}

static bool find_types(struct kernel *kernel, uint64_t start, uint32_t size)
{
	/* The words that follow a type: so many in all, and so many for each of its members. */
	static const uint8_t words[KIND_COUNT][2] = {
		[BTF_KIND_INT] = { 1, 0 },	  [BTF_KIND_ARRAY] = { 3, 0 },
		[BTF_KIND_STRUCT] = { 0, 3 },	  [BTF_KIND_UNION] = { 0, 3 },
		[BTF_KIND_ENUM] = { 0, 2 },	  [BTF_KIND_VAR] = { 1, 0 },
		[BTF_KIND_FUNC_PROTO] = { 0, 2 }, [BTF_KIND_DATASEC] = { 0, 3 },
		[KIND_DECL_TAG] = { 1, 0 },	  [KIND_ENUM64] = { 0, 3 },
	};
	OP_AUTO_FREE struct op_elf_window window = { .elf = &kernel->file };
	struct btf_type type;

	op_vec_push(&kernel->places, 0);
	for (uint64_t at = start; at < start + size;) {
		struct op_cursor bytes = op_elf_window_at(&window, at, sizeof(type));

		if (bytes.failed)
			return false;
		memcpy(&type, bytes.bytes, sizeof(type));
		if (btf_kind(&type) >= KIND_COUNT)
			return false;
		if (btf_is_struct(&type) && name_at(kernel, type.name_off))
			op_vec_push(&kernel->structures, { name_at(kernel, type.name_off),
							   (uint32_t)kernel->places.count });
		op_vec_push(&kernel->places, (uint32_t)at);
		at += sizeof(type) +
		      sizeof(uint32_t) * (words[btf_kind(&type)][0] +
					  (size_t)words[btf_kind(&type)][1] * btf_vlen(&type));
	}
	return true;
}

/* Passes over typedefs and qualifiers. It is zeroed if there is no such type. */
static struct btf_type read_type(const struct kernel *kernel, uint32_t *id)
{
	struct btf_type type;

	for (int i = 0; i < MAX_MODIFIERS && *id && *id < kernel->places.count &&
			op_read_at(kernel->file.fd, &type, sizeof(type), kernel->places.items[*id]);
	     i++, *id = type.type)
		if (!btf_is_typedef(&type) && !btf_is_mod(&type) &&
		    btf_kind(&type) != KIND_TYPE_TAG)
			return type;
	return (struct btf_type){ 0 };
}

/* It may lie within members that have no names. `searched` counts the structures looked into. */
static bool find_field(const struct kernel *kernel, uint32_t id, const char *name, int *searched,
		       struct field *ret)
{
	struct btf_type type = read_type(kernel, &id);
	size_t count = btf_is_composite(&type) && ++*searched < MAX_SEARCHED ? btf_vlen(&type) : 0;
	OP_AUTO_FREE struct btf_member *members = op_calloc(count, sizeof(*members));

	if (!count || !op_read_at(kernel->file.fd, members, count * sizeof(*members),
				  kernel->places.items[id] + sizeof(type)))
		return false;
	for (const struct btf_member *member = members; member < members + count; member++) {
		uint32_t offset =
			btf_kflag(&type) ? BTF_MEMBER_BIT_OFFSET(member->offset) : member->offset;

		if (member->name_off && name_at(kernel, member->name_off) == name) {
			*ret = (struct field){ member->type, offset, offset != member->offset };
			return true;
		}
		if (!member->name_off && find_field(kernel, member->type, name, searched, ret)) {
			ret->bit_offset += offset;
			return true;
		}
	}
	return false;
}

/* 0 for what is neither a number nor a pointer. */
static uint32_t scalar_size(const struct btf_type *type)
{
	if (btf_is_ptr(type))
		return sizeof(void *);
	return btf_is_int(type) || btf_is_enum(type) ? type->size : 0;
}

static void lay_out(const struct kernel *kernel, struct btf *copy, struct btf_type *own,
		    uint32_t id)
{
	own->size = read_type(kernel, &id).size;
	for (struct btf_member *member = btf_members(own);
	     member < btf_members(own) + btf_vlen(own); member++) {
		struct btf_type *own_type = (struct btf_type *)btf__type_by_id(
			copy, (uint32_t)btf__resolve_type(copy, member->type));
		const char *name = op_interner_find(&kernel->own_names,
						    btf__name_by_offset(copy, member->name_off));
		struct field field = { 0 };

		if (own_type && name)
			find_field(kernel, id, name, &(int){ 0 }, &field);

		struct btf_type type = read_type(kernel, &field.type);

		member->offset = field.bit_offset;
		if (!btf_kind(&type) || field.is_bitfield || btf_kflag(own) ||
		    scalar_size(&type) != scalar_size(own_type))
			*member = (struct btf_member){ 0 };
		else if (btf_is_composite(own_type) && !own_type->name_off)
			lay_out(kernel, copy, own_type, field.type);
	}
}

/* 0 unless there is just one. */
static uint32_t find_structure(const struct kernel *kernel, const char *name)
{
	uint32_t id = 0, count = 0;

	op_for_each (structure, &kernel->structures)
		if (!strcmp(structure->name, name)) {
			id = structure->id;
			count++;
		}
	return count == 1 ? id : 0;
}

static bool read_kernel(struct kernel *kernel, const struct btf *own)
{
	struct btf_header header;
	struct stat status;
	const char *name;

	for (uint32_t at = 0; (name = btf__name_by_offset(own, at));
	     at += (uint32_t)strlen(name) + 1)
		op_intern(&kernel->own_names, name);
	if (fstat(kernel->file.fd, &status) || status.st_size > INT32_MAX ||
	    !op_read_at(kernel->file.fd, &header, sizeof(header), 0) || header.magic != BTF_MAGIC)
		return false;
	kernel->file.file_size = (uint64_t)status.st_size;
	return find_names(kernel, (uint64_t)header.hdr_len + header.str_off, header.str_len) &&
	       find_types(kernel, (uint64_t)header.hdr_len + header.type_off, header.type_len);
}

struct btf *opd_btf_lay_out(const struct btf *own, int kernel_fd)
{
	OP_CLEANUP(kernel_deinit) struct kernel kernel = { .file.fd = kernel_fd };
	uint32_t size;
	const void *bytes = btf__raw_data(own, &size);
	struct btf *copy = bytes && read_kernel(&kernel, own) ? btf__new(bytes, size) : NULL;

	if (libbpf_get_error(copy) || !copy)
		return NULL;
	for (uint32_t id = 1; id < btf__type_cnt(copy); id++) {
		struct btf_type *type = (struct btf_type *)btf__type_by_id(copy, id);

		if (btf_is_composite(type) && type->name_off)
			lay_out(&kernel, copy, type,
				find_structure(&kernel, btf__name_by_offset(copy, type->name_off)));
	}
	return copy;
}
