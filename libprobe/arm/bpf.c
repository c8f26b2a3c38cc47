#include "libprobe/arm/bpf.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>

/* libbpf has links for many uprobes only from 1.3 on, and these are newer than its headers too. */
enum { ATTACH_UPROBE_MULTI = 48, UPROBE_MULTI_RETURN = 1 };

struct link_request {
	uint32_t program_fd, target_fd, attach_type, flags;
	uint64_t path, offsets, semaphore_offsets, cookies;
	uint32_t count, uprobe_flags, pid, zero;
};

static void emit(struct pr_bpf_code *code, int op, uint8_t target, uint8_t source, int offset,
		 int32_t constant)
{
	op_vec_push(code, { (uint8_t)op, target & 15U, source & 15U, (int16_t)offset, constant });
}

void pr_bpf_alu(struct pr_bpf_code *code, uint8_t op, uint8_t target, uint8_t source)
{
	emit(code, BPF_ALU64 | BPF_X | op, target, source, 0, 0);
}

void pr_bpf_alu_constant(struct pr_bpf_code *code, uint8_t op, uint8_t target, int32_t constant)
{
	emit(code, BPF_ALU64 | op, target, 0, 0, constant);
}

void pr_bpf_set(struct pr_bpf_code *code, uint8_t target, uint64_t constant)
{
	emit(code, BPF_DW, target, 0, 0, (int32_t)constant);
	emit(code, 0, 0, 0, 0, (int32_t)(constant >> 32));
}

void pr_bpf_set_map(struct pr_bpf_code *code, uint8_t target, int map_fd)
{
	emit(code, BPF_DW, target, BPF_PSEUDO_MAP_FD, 0, map_fd);
	emit(code, 0, 0, 0, 0, 0);
}

void pr_bpf_set_address(struct pr_bpf_code *code, uint8_t target, struct pr_bpf_at at)
{
	pr_bpf_alu(code, BPF_MOV, target, at.base);
	pr_bpf_alu_constant(code, BPF_ADD, target, at.offset);
}

void pr_bpf_load(struct pr_bpf_code *code, uint8_t target, struct pr_bpf_at at)
{
	emit(code, BPF_LDX | BPF_MEM | BPF_DW, target, at.base, at.offset, 0);
}

void pr_bpf_store(struct pr_bpf_code *code, struct pr_bpf_at at, uint8_t source)
{
	emit(code, BPF_STX | BPF_MEM | BPF_DW, at.base, source, at.offset, 0);
}

void pr_bpf_clear(struct pr_bpf_code *code, struct pr_bpf_at at)
{
	emit(code, BPF_ST | BPF_MEM | BPF_DW, at.base, 0, at.offset, 0);
}

void pr_bpf_call(struct pr_bpf_code *code, enum bpf_func_id function)
{
	emit(code, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)function);
}

void pr_bpf_return(struct pr_bpf_code *code, int32_t result)
{
	pr_bpf_alu_constant(code, BPF_MOV, BPF_REG_0, result);
	emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

uint32_t pr_bpf_jump(struct pr_bpf_code *code, uint8_t condition, uint8_t reg, int32_t constant)
{
	emit(code, BPF_JMP | condition, reg, 0, 0, constant);
	return (uint32_t)code->count - 1;
}

void pr_bpf_land(struct pr_bpf_code *code, uint32_t jump)
{
	code->items[jump].off = (int16_t)(code->count - jump - 1);
}

void pr_bpf_land_all(struct pr_bpf_code *code, struct op_u32_vec *jumps)
{
	op_for_each (jump, jumps)
		pr_bpf_land(code, *jump);
	jumps->count = 0;
}

int pr_bpf_map_create(enum bpf_map_type type, uint32_t key_size, uint32_t value_size,
		      uint32_t capacity)
{
	return bpf_map_create(type, NULL, key_size, value_size, capacity, NULL);
}

bool pr_bpf_map_put(int map_fd, uint32_t key, const void *value)
{
	return !bpf_map_update_elem(map_fd, &key, value, BPF_ANY);
}

void pr_bpf_map_delete(int map_fd, uint32_t key)
{
	bpf_map_delete_elem(map_fd, &key);
}

bool pr_bpf_map_get(int map_fd, uint32_t key, void *ret)
{
	return !bpf_map_lookup_elem(map_fd, &key, ret);
}

int pr_bpf_program_create(const struct pr_bpf_code *code, struct pr_bpf_kind kind)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = kind.sleeps ? BPF_F_SLEEPABLE : 0);

	if (kind.for_many_uprobes)
		options.expected_attach_type = (enum bpf_attach_type)ATTACH_UPROBE_MULTI;
	return bpf_prog_load(kind.type, "optrace", "GPL", code->items, code->count, &options);
}

int pr_bpf_link_event(int program_fd, int event_fd, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);

	return bpf_link_create(program_fd, event_fd, BPF_PERF_EVENT, &options);
}

int pr_bpf_link_raw_tracepoint(int program_fd, const char *name)
{
	return bpf_raw_tracepoint_open(name, program_fd);
}

int pr_bpf_link_uprobes(int program_fd, const struct pr_bpf_uprobes *uprobes)
{
	struct link_request request = {
		.program_fd = (uint32_t)program_fd,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)uprobes->path,
		.offsets = (uintptr_t)uprobes->offsets,
		.semaphore_offsets = (uintptr_t)uprobes->semaphore_offsets,
		.cookies = (uintptr_t)uprobes->cookies,
		.count = uprobes->count,
		.uprobe_flags = uprobes->at_return ? UPROBE_MULTI_RETURN : 0,
		.pid = (uint32_t)uprobes->pid,
	};

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

static int idle_program(bool for_many_uprobes)
{
	OP_AUTO_FREE struct pr_bpf_code code = { 0 };

	pr_bpf_return(&code, 0);
	return pr_bpf_program_create(
		&code, (struct pr_bpf_kind){ BPF_PROG_TYPE_KPROBE, for_many_uprobes, false });
}

bool pr_bpf_is_allowed(void)
{
	OP_AUTO_CLOSE int fd = idle_program(false);

	return fd >= 0;
}

/*
 * A folder is refused with EBADF by a kernel that has such links. The fix that made them fire for
 * all threads (46ba0e49b642) also made a negative pid invalid, which is checked first.
 */
bool pr_bpf_has_many_uprobes(void)
{
	OP_AUTO_CLOSE int fd = idle_program(true);
	const uint64_t offset = 0;
	struct pr_bpf_uprobes uprobes = { .path = "/", .offsets = &offset, .count = 1 };

	if (fd < 0 || pr_bpf_link_uprobes(fd, &uprobes) >= 0 || errno != EBADF)
		return false;
	uprobes.pid = -1;
	return pr_bpf_link_uprobes(fd, &uprobes) < 0 && errno == EINVAL;
}
