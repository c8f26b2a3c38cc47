/* What a VM may ask for: its process's memory, and a place to keep the names of its functions. */
#include "daemon/frames/runtime/runtime.h"

#include "libop/base/clock.h"
#include "libop/base/file.h"

enum { PAGE = 4096 };

/* A process's start comes by way of several clocks, which are not read at one instant. */
#define START_ERROR_NS (20 * OP_MILLISECOND)

/*
 * Names are forgotten only between rounds, so a VM that has this many may read no more till then.
 */
#define MAX_FUNCTIONS_SIZE ((size_t)64 << 20)

void opd_vm_begin_sample(struct opd_vm *vm)
{
	vm->reads = 0;
	vm->read_size = 0;
	/* The thread may have exited, or the opener been slow, so it is tried again. */
	if (vm->memory_fd < 0)
		vm->has_memory_fd = false;
}

void opd_vm_close_memory(struct opd_vm *vm)
{
	if (vm->has_memory_fd)
		op_cleanup_close(&vm->memory_fd);
	vm->has_memory_fd = false;
}

bool opd_vm_describe(const struct opd_vm *vm, struct opd_process_info *ret)
{
	const struct opd_host *host = vm->host;

	return host->describe_process &&
	       host->describe_process(host->context, vm->pid, vm->tid, ret) && ret->is_alive &&
	       ret->began_wall_ns <=
		       vm->seen_ns + START_ERROR_NS + (uint64_t)host->wall_offset_ns(host->context);
}

/* The descriptor stays with the process that had the pid, so it is checked once it is open. */
static int open_memory(const struct opd_vm *vm)
{
	OP_AUTO_CLOSE int fd = vm->host->open_memory(vm->host->context, vm->tid);

	return fd >= 0 && opd_vm_describe(vm, &(struct opd_process_info){ 0 }) ? op_steal_fd(&fd) :
										 -1;
}

bool opd_vm_read(struct opd_vm *vm, uint64_t runtime_addr, void *ret, size_t size)
{
	const struct opd_host *host = vm->host;

	if (vm->reads >= OPD_VM_MAX_READS || size > OPD_VM_MAX_READ_SIZE - vm->read_size ||
	    runtime_addr < PAGE || runtime_addr > INT64_MAX - size ||
	    vm->functions_size > MAX_FUNCTIONS_SIZE)
		return false;
	vm->reads++;
	vm->read_size += size;
	if (!host->open_memory)
		return host->read_memory &&
		       host->read_memory(host->context, vm->tid, runtime_addr, ret, size);
	if (!vm->has_memory_fd)
		vm->memory_fd = open_memory(vm);
	vm->has_memory_fd = true;
	return vm->memory_fd >= 0 && op_read_at(vm->memory_fd, ret, size, runtime_addr);
}

uint64_t opd_vm_read_uint(struct opd_vm *vm, uint64_t runtime_addr, size_t size)
{
	uint64_t value = 0;

	return opd_vm_read(vm, runtime_addr, &value, size) ? le64toh(value) : 0;
}

bool opd_vm_read_string(struct opd_vm *vm, uint64_t runtime_addr, char *ret, size_t size)
{
	/* A page at a time, since the next one may not be there. */
	for (size_t at = 0, part; at < size; at += part) {
		part = OP_MIN(size - at, PAGE - (size_t)((runtime_addr + at) % PAGE));
		if (!opd_vm_read(vm, runtime_addr + at, ret + at, part))
			return false;
		if (memchr(ret + at, '\0', part))
			return true;
	}
	return false;
}

struct opd_function *opd_vm_recall(struct opd_vm *vm, uint64_t address, uint64_t stamp)
{
	const uint64_t key[] = { address, stamp };
	struct opd_function *function;

	HASH_FIND(hh, vm->functions, key, sizeof(key), function);
	return function;
}

static struct opd_image *image_of(struct opd_vm *vm, const char *path)
{
	struct opd_image *image;
	size_t length = strlen(path);

	HASH_FIND(hh, vm->images, path, length, image);
	if (image)
		return image;
	image = opd_image_create(&(struct op_image){ .name = path, .kind = OP_IMAGE_SCRIPT });
	HASH_ADD_KEYPTR(hh, vm->images, image->known.name, length, image);
	vm->functions_size += sizeof(*image) + length;
	return image;
}

struct opd_function *opd_vm_remember(struct opd_vm *vm, uint64_t address, uint64_t stamp,
				     const struct opd_function_info *info)
{
	struct opd_function *function = opd_vm_recall(vm, address, stamp);

	if (function)
		return function;

	size_t name_size = strlen(info->name) + 1;
	size_t size = sizeof(*function) + info->data_size + name_size;
	/* Every process and every flush must come to the same number, so it is a hash. */
	const uint64_t identity[] = { op_hash64(info->name, name_size), info->first_line };

	function = op_malloc(size);

	char *data = (char *)(function + 1);

	if (info->data_size)
		memcpy(data, info->data, info->data_size);
	*function = (struct opd_function){
		.key = { address, stamp },
		.image = image_of(vm, info->path),
		.name = memcpy(data + info->data_size, info->name, name_size),
		/* Without its top bit, so that the last function's end cannot wrap. */
		.offset = op_hash64(identity, sizeof(identity)) << OP_SCRIPT_LINE_BITS & INT64_MAX,
		/* Code that is evaluated from a string may be said to begin at a negative line. */
		.first_line = info->first_line > OP_SCRIPT_LINE_MASK ? 0 : info->first_line,
		.data = data,
		.data_size = info->data_size,
	};
	HASH_ADD(hh, vm->functions, key, sizeof(function->key), function);
	vm->functions_size += size;
	return function;
}

struct opd_function *opd_vm_own_function(struct opd_vm *vm, const char *path, const char *name)
{
	return opd_vm_remember(vm, 0, op_hash64(name, strlen(name)),
			       &(struct opd_function_info){ path, name });
}

void opd_vm_forget_functions(struct opd_vm *vm)
{
	struct opd_function *function, *next_function;
	struct opd_image *image, *next_image;

	HASH_ITER (hh, vm->functions, function, next_function) {
		HASH_DEL(vm->functions, function);
		free(function);
	}
	HASH_ITER (hh, vm->images, image, next_image) {
		HASH_DEL(vm->images, image);
		opd_image_unref(image);
	}
	vm->functions_size = 0;
}

uint32_t opd_native_frame_holding(const struct opd_vm_sample *sample, uint32_t from,
				  uint64_t stack_addr)
{
	for (uint32_t i = from; i < sample->native_count && i + 1 < sample->native_count; i++) {
		uint64_t sp = sample->native[i].sp;

		if (sp && sp <= stack_addr && stack_addr < sample->native[i + 1].sp)
			return i;
	}
	return OPD_BEYOND_NATIVE;
}
