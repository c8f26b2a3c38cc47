/* The names of Ruby's frames: from a capture, or else from the process, and then checked. */
#include "daemon/frames/runtime/paths.h"
#include "daemon/frames/runtime/ruby/ruby.h"
#include "libop/base/text.h"

/* The second half of a function's key. That of a C method in a file is the file's image. */
enum { STAMP_CODE, STAMP_ID };

/* ruby_global_symbols has an array of arrays, each with a name and a symbol for 512 IDs. */
enum { SYMBOLS_IDS = 16, SYMBOLS_SIZE = 24, IDS_IN_A_PART = 512, MAX_SEARCH_SIZE = 1 << 20 };
/* An operator's ID is its serial number, and is below this. Others have four more bits. */
enum { FIRST_PLAIN_ID = 1024, ID_SCOPE_BITS = 4 };
enum { STATIC_SYMBOL_TAG = 0x0c, STATIC_SYMBOL_BITS = 8 };

static const char *image_name(const char *path)
{
	if (op_starts_with(path, "<internal:"))
		return "[Ruby core]";
	/* From 3.3 each says where it was called, which would make each an image. */
	if (op_starts_with(path, "(eval") || !*path)
		return "[Ruby eval]";
	return strcmp(path, "-e") ? path : "[Ruby -e]";
}

/* No hash vouches for a text that the capture lacks, so it must be one that cannot have changed. */
static bool read_constant(struct opd_vm *vm, uint64_t addr, char *ret, size_t size)
{
	const struct opd_ruby_build *ruby = vm->layout;

	return addr - vm->bias - ruby->constants.elf_vaddr < ruby->constants.size &&
	       opd_vm_read(vm, addr, ret, size);
}

struct opd_function *opd_ruby_name_code(struct opd_vm *vm, const struct opd_ruby_item *item,
					struct op_cursor *capture)
{
	size_t size = (size_t)item->label_size + item->path_size;
	const void *sent = item->has_text ? op_cursor_bytes(capture, size + -size % 8) : NULL;
	struct opd_function *known = opd_vm_recall(vm, item->key, STAMP_CODE);

	if (known || !item->key || item->path_size > OPD_RUBY_MAX_PATH)
		return known;

	uint64_t words[(OPD_RUBY_MAX_LABEL + OPD_RUBY_MAX_PATH + OPD_RUBY_HASH_STEP) / 8 + 1] = {
		0
	};
	char *text = (char *)words, *path = text + item->label_size;

	if (sent)
		memcpy(text, sent, size);
	else if ((!item->lacks_label &&
		  !opd_vm_read(vm, item->label_addr, text, item->label_size)) ||
		 (!item->lacks_path && !opd_vm_read(vm, item->path_addr, path, item->path_size)))
		return NULL;
	if (opd_ruby_key(item, words) != item->key ||
	    (item->lacks_label && !read_constant(vm, item->label_addr, text, item->label_size)) ||
	    (item->lacks_path && !read_constant(vm, item->path_addr, path, item->path_size)))
		return NULL;

	OP_AUTO_FREE char *label = op_asprintf("%.*s", item->label_size, text);

	return opd_vm_remember(vm, item->key, STAMP_CODE,
			       &(struct opd_function_info){ opd_paths_resolve(vm, image_name(path)),
							    label, item->first_line });
}

static bool read_object(struct opd_vm *vm, uint64_t addr, uint64_t type,
			struct opd_ruby_object *ret)
{
	return addr % 8 == 0 && opd_vm_read(vm, addr, ret, sizeof(*ret)) &&
	       (ret->flags & OPD_RUBY_TYPE) == type;
}

/* 0 if that is no array, or is shorter. */
static uint64_t read_element(struct opd_vm *vm, uint64_t addr, uint64_t index)
{
	const struct opd_ruby_layout *layout = (const void *)vm->build->plan.layout;
	struct opd_ruby_object array;

	if (!read_object(vm, addr, OPD_RUBY_ARRAY, &array))
		return 0;
	if (array.flags & OPD_RUBY_ARRAY_IS_INSIDE)
		array.length = array.flags >> 15 & (layout->is_before_3_2 ? 3 : 127);
	if (index >= array.length)
		return 0;
	return opd_vm_read_uint(vm, opd_ruby_elements_of(addr, &array) + 8 * index, 8);
}

static bool is_symbol_of(struct opd_vm *vm, uint64_t symbol, uint64_t id)
{
	struct opd_ruby_object object;

	/* One that was made at run time is an object, with its ID in the fifth word. */
	return symbol == (id << STATIC_SYMBOL_BITS | STATIC_SYMBOL_TAG) ||
	       (read_object(vm, symbol, OPD_RUBY_SYMBOL, &object) && object.elements == id);
}

/*
 * An ID keeps its name for as long as its process lives, but the collector may move that name, so
 * it is believed only if its place has not changed by the time that it has been read.
 */
static bool read_id(struct opd_vm *vm, uint64_t ids, uint64_t id, char ret[OPD_RUBY_MAX_LABEL + 1])
{
	uint64_t serial = id < FIRST_PLAIN_ID ? id : id >> ID_SCOPE_BITS;
	uint64_t part = read_element(vm, ids, serial / IDS_IN_A_PART);
	uint64_t index = serial % IDS_IN_A_PART * 2, addr = read_element(vm, part, index);
	struct opd_ruby_object string;

	if (!read_object(vm, addr, OPD_RUBY_STRING, &string))
		return false;

	struct opd_ruby_text text =
		opd_ruby_text_of((const void *)vm->build->plan.layout, addr, &string);

	if (text.size > OPD_RUBY_MAX_LABEL || !opd_vm_read(vm, text.addr, ret, text.size))
		return false;
	ret[text.size] = '\0';
	return is_symbol_of(vm, read_element(vm, part, index + 1), id) &&
	       read_element(vm, part, index) == addr;
}

/* The table begins with a count of IDs, and is known by the name that it gives to one of them. */
static uint64_t search_for_symbols(struct opd_vm *vm)
{
	const struct opd_ruby_build *ruby = vm->layout;
	uint64_t start = vm->bias + ruby->symbols.elf_vaddr;
	size_t count = OP_MIN(ruby->symbols.size, MAX_SEARCH_SIZE) / 8;
	OP_AUTO_FREE uint64_t *words = op_calloc(count + 1, 8);
	char name[OPD_RUBY_MAX_LABEL + 1];

	if (!opd_vm_read(vm, start, words, count * 8))
		return 0;
	for (size_t i = 0; i + SYMBOLS_SIZE / 8 <= count; i++)
		if (words[i] > '+' && words[i] <= UINT32_MAX &&
		    read_id(vm, words[i + SYMBOLS_IDS / 8], '+', name) && !strcmp(name, "+"))
			return start + 8 * i;
	return 0;
}

static const char *name_of_id(struct opd_vm *vm, uint64_t id)
{
	struct opd_ruby_state *state = vm->state;
	const struct opd_function *known = opd_vm_recall(vm, id, STAMP_ID);
	char name[OPD_RUBY_MAX_LABEL + 1];

	if (known)
		return known->name;
	if (!state->symbols_addr && state->searched_round != vm->round) {
		state->searched_round = vm->round;
		state->symbols_addr = search_for_symbols(vm);
	}
	if (!state->symbols_addr ||
	    !read_id(vm, opd_vm_read_uint(vm, state->symbols_addr + SYMBOLS_IDS, 8), id, name))
		return NULL;

	OP_AUTO_FREE char *shown = op_asprintf("%s [C]", name);

	return opd_vm_remember(vm, id, STAMP_ID,
			       &(struct opd_function_info){ "[Ruby core]", shown })
		->name;
}

struct opd_function *opd_ruby_name_c_method(struct opd_vm *vm, uint64_t id,
					    const struct opd_function *caller)
{
	struct opd_function *known = opd_vm_recall(vm, id, (uintptr_t)caller->image);
	const char *name = known || !id ? NULL : name_of_id(vm, id);

	if (!name)
		return known;
	return opd_vm_remember(vm, id, (uintptr_t)caller->image,
			       &(struct opd_function_info){ caller->image->known.name, name });
}
