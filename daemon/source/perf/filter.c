#include "daemon/source/perf/filter.h"

#include <errno.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "daemon/host/host.h"

enum {
	MAX_TASKS = 1 << 16,
	KERNEL_MINOR_BITS = 20,
	/* Places on a program's stack. */
	TASK_KEY = -8,
	TID_KEY = -16,
	/* The places of tracepoints' arguments. */
	TASK_ARGUMENT = 0,
	OLD_TID_ARGUMENT = 8,
};

enum { R0, R1, R2, R3, R4, CONTEXT = 6, SAVED, FRAME = 10 };

struct opd_filter {
	int map_fd, program_fd;
	OP_VEC(int) hook_fds;
	bool in_namespace; /* our ids are not the kernel's own */
	struct stat namespace;
};

struct program {
	const struct opd_filter *filter;
	struct bpf_insn code[64];
	uint32_t count;
};

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static void emit(struct program *program, uint8_t code, uint8_t to, uint8_t from, int16_t offset,
		 int32_t value)
{
	struct bpf_insn *instruction = &program->code[program->count++];

	*instruction = (struct bpf_insn){ .code = code, .off = offset, .imm = value };
	instruction->dst_reg = to & 15U;
	instruction->src_reg = from & 15U;
}

static void set(struct program *program, uint8_t to, int32_t value)
{
	emit(program, BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, value);
}

static void set_wide(struct program *program, uint8_t to, uint8_t kind, uint64_t value)
{
	emit(program, BPF_LD | BPF_DW, to, kind, 0, (int32_t)value);
	emit(program, 0, 0, 0, 0, (int32_t)(value >> 32));
}

static void copy(struct program *program, uint8_t to, uint8_t from)
{
	emit(program, BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0);
}

static void point_at(struct program *program, uint8_t to, int16_t place)
{
	copy(program, to, FRAME);
	emit(program, BPF_ALU64 | BPF_ADD, to, 0, 0, place);
}

static void store_result(struct program *program, int16_t place)
{
	emit(program, BPF_STX | BPF_MEM | BPF_DW, FRAME, R0, place, 0);
}

static void load_argument(struct program *program, int16_t argument)
{
	emit(program, BPF_LDX | BPF_MEM | BPF_DW, R0, CONTEXT, argument, 0);
}

static void call(struct program *program, enum bpf_func_id helper)
{
	emit(program, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper);
}

/* Only keys matter, so a new one serves as its own value. */
static void call_on_map(struct program *program, enum bpf_func_id helper, int16_t key)
{
	set_wide(program, R1, BPF_PSEUDO_MAP_FD, (uint64_t)program->filter->map_fd);
	point_at(program, R2, key);
	copy(program, R3, R2);
	set(program, R4, BPF_ANY);
	call(program, helper);
}

/* Compares a register with 0. What is emitted until skip_to_here() is skipped if that holds. */
static uint32_t skip_if(struct program *program, uint8_t reg, uint8_t comparison)
{
	emit(program, BPF_JMP | comparison | BPF_K, reg, 0, 0, 0);
	return program->count;
}

static void skip_to_here(struct program *program, uint32_t skip)
{
	program->code[skip - 1].off = (int16_t)(program->count - skip);
}

static void store_tid(struct program *program)
{
	emit(program, BPF_ALU | BPF_MOV | BPF_X, R0, R0, 0, 0);
	store_result(program, TID_KEY);
}

/* Fills both keys. In another namespace than ours the id is 0, which is never in the map. */
static void identify_current(struct program *program)
{
	const struct stat *namespace = &program->filter->namespace;

	call(program, BPF_FUNC_get_current_task);
	store_result(program, TASK_KEY);
	if (program->filter->in_namespace) {
		set_wide(program, R1, 0,
			 major(namespace->st_dev) << KERNEL_MINOR_BITS | minor(namespace->st_dev));
		set_wide(program, R2, 0, namespace->st_ino);
		point_at(program, R3, TID_KEY);
		set(program, R4, sizeof(struct bpf_pidns_info));
		call(program, BPF_FUNC_get_ns_current_pid_tgid);
		emit(program, BPF_LDX | BPF_MEM | BPF_W, R0, FRAME, TID_KEY, 0);
	} else {
		call(program, BPF_FUNC_get_current_pid_tgid);
	}
	store_tid(program);
}

/* Leaves 0 in R0 unless the current task is a member. */
static void find_current(struct program *program)
{
	identify_current(program);
	call_on_map(program, BPF_FUNC_map_lookup_elem, TASK_KEY);

	uint32_t found = skip_if(program, R0, BPF_JNE);

	call_on_map(program, BPF_FUNC_map_lookup_elem, TID_KEY);
	skip_to_here(program, found);
}

/* The kernel discards a sample for which this returns 0. */
static void on_sample(struct program *program)
{
	find_current(program);

	uint32_t stranger = skip_if(program, R0, BPF_JEQ);

	set(program, R0, 1);
	skip_to_here(program, stranger);
}

/* A stranger's child is deleted, in case its address was a member's whose end went unseen. */
static void on_new_task(struct program *program)
{
	find_current(program);
	copy(program, SAVED, R0);
	load_argument(program, TASK_ARGUMENT);
	store_result(program, TASK_KEY);
	call_on_map(program, BPF_FUNC_map_delete_elem, TASK_KEY);

	uint32_t stranger = skip_if(program, SAVED, BPF_JEQ);

	call_on_map(program, BPF_FUNC_map_update_elem, TASK_KEY);
	skip_to_here(program, stranger);
	set(program, R0, 0);
}

/* A member that is known by an id that it is giving up is known by its address from now on. */
static void exchange_keys(struct program *program)
{
	call_on_map(program, BPF_FUNC_map_delete_elem, TID_KEY);

	uint32_t absent = skip_if(program, R0, BPF_JNE);

	call_on_map(program, BPF_FUNC_map_update_elem, TASK_KEY);
	skip_to_here(program, absent);
	set(program, R0, 0);
}

static void on_exit_of_task(struct program *program)
{
	identify_current(program);
	exchange_keys(program);
}

/* A thread that calls exec takes the id of the main one. */
static void on_exec(struct program *program)
{
	identify_current(program);
	load_argument(program, OLD_TID_ARGUMENT);
	store_tid(program);
	exchange_keys(program);
}

static void on_free(struct program *program)
{
	load_argument(program, TASK_ARGUMENT);
	store_result(program, TASK_KEY);
	call_on_map(program, BPF_FUNC_map_delete_elem, TASK_KEY);
	set(program, R0, 0);
}

static int load(const struct opd_filter *filter, enum bpf_prog_type type,
		void (*write_body)(struct program *program))
{
	struct program program = { .filter = filter };
	union bpf_attr attr;

	copy(&program, CONTEXT, R1);
	write_body(&program);
	emit(&program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
	memset(&attr, 0, sizeof(attr));
	attr.prog_type = type;
	attr.insns = (uintptr_t)program.code;
	attr.insn_cnt = program.count;
	attr.license = (uintptr_t) "GPL";
	strcpy(attr.prog_name, "oplens_filter");
	return bpf(BPF_PROG_LOAD, &attr);
}

static struct op_error *hook(struct opd_filter *filter, const char *tracepoint,
			     void (*write_body)(struct program *program))
{
	OP_AUTO_CLOSE int program_fd = load(filter, BPF_PROG_TYPE_RAW_TRACEPOINT, write_body);
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.raw_tracepoint.name = (uintptr_t)tracepoint;
	attr.raw_tracepoint.prog_fd = (uint32_t)program_fd;

	int fd = program_fd < 0 ? -1 : bpf(BPF_RAW_TRACEPOINT_OPEN, &attr);

	if (fd < 0)
		return op_error_errno("cannot attach a BPF program to %s", tracepoint);
	op_vec_push(&filter->hook_fds, fd);
	return NULL;
}

static struct op_error *load_all(struct opd_filter *filter)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_type = BPF_MAP_TYPE_HASH;
	attr.key_size = attr.value_size = sizeof(uint64_t);
	attr.max_entries = MAX_TASKS;
	filter->map_fd = bpf(BPF_MAP_CREATE, &attr);
	if (filter->map_fd < 0)
		return op_error_errno("cannot make a BPF map");
	filter->program_fd = load(filter, BPF_PROG_TYPE_PERF_EVENT, on_sample);
	if (filter->program_fd < 0)
		return op_error_errno("cannot load a BPF program");
	OP_TRY(hook(filter, "sched_process_free", on_free));
	OP_TRY(hook(filter, "sched_process_exit", on_exit_of_task));
	/* Its argument is an id of the first namespace. */
	if (!filter->in_namespace)
		OP_TRY(hook(filter, "sched_process_exec", on_exec));
	return hook(filter, "task_newtask", on_new_task);
}

static bool is_in_nested_namespace(const struct opd_filter *filter, uint32_t tid)
{
	OP_AUTO_FREE char *path = op_asprintf("/proc/%u/ns/pid", tid);
	struct stat status;

	return filter->in_namespace && !stat(path, &status) &&
	       status.st_ino != filter->namespace.st_ino;
}

static struct op_error *add_thread(void *context, uint32_t tid)
{
	const struct opd_filter *filter = context;
	uint64_t key = tid;
	union bpf_attr attr;

	if (is_in_nested_namespace(filter, tid))
		return op_error_new(ENOTSUP, "thread %u is in a PID namespace within ours", tid);
	memset(&attr, 0, sizeof(attr));
	attr.map_fd = (uint32_t)filter->map_fd;
	attr.key = attr.value = (uintptr_t)&key;
	if (bpf(BPF_MAP_UPDATE_ELEM, &attr))
		return op_error_errno("cannot add thread %u to a BPF map", tid);
	/* If it exited before it was added, nothing else would take its id out. */
	attr.value = 0;
	if (!opd_thread_lives(tid))
		bpf(BPF_MAP_DELETE_ELEM, &attr);
	return NULL;
}

struct op_error *opd_filter_create(const struct opd_target *target, struct opd_filter **ret)
{
	OP_AUTO(opd_filter) *filter = op_new(struct opd_filter);
	bool grew;

	filter->map_fd = filter->program_fd = -1;
	filter->in_namespace = opd_linux_host_from_here(NULL).hides_processes;
	if (stat("/proc/self/ns/pid", &filter->namespace) && errno != ENOENT)
		return op_error_errno("cannot identify our PID namespace");
	OP_TRY(load_all(filter));
	OP_TRY(opd_target_visit(target, add_thread, filter, &grew));
	*ret = op_steal(filter);
	return NULL;
}

void opd_filter_destroy(struct opd_filter *filter)
{
	if (!filter)
		return;
	op_for_each (fd, &filter->hook_fds)
		close(*fd);
	op_vec_deinit(&filter->hook_fds);
	op_cleanup_close(&filter->program_fd);
	op_cleanup_close(&filter->map_fd);
	free(filter);
}

int opd_filter_program(const struct opd_filter *filter)
{
	return filter->program_fd;
}
