#include "libprobe/arm/programs.h"

#include <signal.h>

/* Registers that calls leave alone. */
enum { CONTEXT = BPF_REG_6, RECORD = BPF_REG_7, LENGTH = BPF_REG_8, COOKIE = BPF_REG_9 };
enum { R0, R1, R2, R3, R4, R5 };

/* The frame, from its top: the stack machine's items, a key, a spare word, and a small record. */
enum {
	KEY = -8 * PR_MAX_DEPTH - 16,
	SPARE = KEY - 8,
	SMALL_RECORD = SPARE - 16 - 8 * PR_MAX_VALUES,
};

enum { KNOWN_OFFSET = 8, VALUES_OFFSET = 16 };

#define FRAME(offset) ((struct pr_bpf_at){ BPF_REG_10, offset })
#define ITEM(depth) FRAME(-8 * (depth))
#define IN_RECORD(offset) ((struct pr_bpf_at){ RECORD, offset })

struct writer {
	struct pr_bpf_code *code;
	const struct pr_bpf_env *env;
	const struct pr_capture *capture;
	enum pr_program_role role;
	struct op_u32_vec failures; /* jumps past the value in hand */
};

static void move_constant(struct pr_bpf_code *code, uint8_t target, int32_t constant)
{
	pr_bpf_alu_constant(code, BPF_MOV, target, constant);
}

static void call_on_map(struct pr_bpf_code *code, enum bpf_func_id function, int map_fd, int key)
{
	pr_bpf_set_map(code, R1, map_fd);
	pr_bpf_set_address(code, R2, FRAME(key));
	pr_bpf_call(code, function);
}

/* Leaves in R0 the running process's pid if it is in the named one's namespace, and else 0. */
static void load_pid(struct pr_bpf_code *code, struct pr_process_name name)
{
	pr_bpf_clear(code, FRAME(SPARE));
	pr_bpf_set(code, R1, name.namespace_device);
	pr_bpf_set(code, R2, name.namespace_inode);
	pr_bpf_set_address(code, R3, FRAME(SPARE));
	move_constant(code, R4, sizeof(struct bpf_pidns_info));
	pr_bpf_call(code, BPF_FUNC_get_ns_current_pid_tgid);
	pr_bpf_load(code, R0, FRAME(SPARE));
	pr_bpf_alu_constant(code, BPF_RSH, R0, 32);
}

/* Returns a jump that is taken if the running process is the one named. */
static uint32_t jump_if_process(struct pr_bpf_code *code, struct pr_process_name name)
{
	load_pid(code, name);
	return pr_bpf_jump(code, BPF_JEQ, R0, name.pid);
}

static void check_family(struct pr_bpf_code *code, const struct pr_bpf_env *env,
			 struct op_u32_vec *strangers)
{
	OP_AUTO_FREE struct op_u32_vec ancestors = { 0 };

	for (size_t i = 0; i < env->namespaces.count; i++) {
		load_pid(code, env->namespaces.items[i]);
		pr_bpf_alu_constant(code, BPF_OR, R0, (int32_t)pr_ancestor_key(i, 0));
		pr_bpf_store(code, FRAME(SPARE), R0);
		call_on_map(code, BPF_FUNC_map_lookup_elem, env->ancestor_map, SPARE);
		op_vec_push(&ancestors, pr_bpf_jump(code, BPF_JNE, R0, 0));
	}
	pr_bpf_call(code, BPF_FUNC_get_current_task);
	pr_bpf_store(code, FRAME(SPARE), R0);
	call_on_map(code, BPF_FUNC_map_lookup_elem, env->family_map, SPARE);
	op_vec_push(strangers, pr_bpf_jump(code, BPF_JEQ, R0, 0));
	pr_bpf_land_all(code, &ancestors);
}

/* A uprobe of a command or a process is put in each process by itself, and needs no check. */
static void check_target(const struct writer *writer, struct op_u32_vec *strangers)
{
	const struct pr_bpf_env *env = writer->env;
	struct pr_bpf_code *code = writer->code;

	if (env->target.pid) {
		if (writer->capture->in_kernel)
			check_family(code, env, strangers);
		return;
	}
	op_vec_push(strangers, jump_if_process(code, env->self));
	op_vec_push(strangers, jump_if_process(code, env->worker));
	if (env->cgroup_map < 0)
		return;
	pr_bpf_set_map(code, R1, env->cgroup_map);
	move_constant(code, R2, 0);
	pr_bpf_call(code, BPF_FUNC_current_task_under_cgroup);
	op_vec_push(strangers, pr_bpf_jump(code, BPF_JNE, R0, 1));
}

/* From the address in R3. In the kernel, the address itself says whose memory it is. */
static void call_reader(const struct writer *writer, enum bpf_func_id user, enum bpf_func_id kernel)
{
	struct pr_bpf_code *code = writer->code;

	if (!writer->capture->in_kernel) {
		pr_bpf_call(code,
			    writer->role == PR_PROGRAM_PREFAULTS ? BPF_FUNC_copy_from_user : user);
		return;
	}

	uint32_t is_kernel = pr_bpf_jump(code, BPF_JSLT, R3, 0);

	pr_bpf_call(code, user);

	uint32_t done = pr_bpf_jump(code, BPF_JA, 0, 0);

	pr_bpf_land(code, is_kernel);
	pr_bpf_call(code, kernel);
	pr_bpf_land(code, done);
}

/* Replaces the address in the frame with the bytes there, and leaves the outcome in R0. */
static void read_bytes(const struct writer *writer, struct pr_bpf_at item, int32_t size)
{
	struct pr_bpf_code *code = writer->code;

	pr_bpf_load(code, R3, item);
	pr_bpf_clear(code, item);
	pr_bpf_set_address(code, R1, item);
	move_constant(code, R2, size);
	call_reader(writer, BPF_FUNC_probe_read_user, BPF_FUNC_probe_read_kernel);
}

/* The verifier allows little arithmetic on a pointer; a copy made by a helper is only a number. */
static void load_record_address(struct pr_bpf_code *code)
{
	pr_bpf_store(code, FRAME(KEY), CONTEXT);
	pr_bpf_set_address(code, R1, FRAME(SPARE));
	move_constant(code, R2, 8);
	pr_bpf_set_address(code, R3, FRAME(KEY));
	pr_bpf_call(code, BPF_FUNC_probe_read_kernel);
	pr_bpf_load(code, R0, FRAME(SPARE));
}

/* `depth` is that of the stack once the op has run. */
static void write_op(struct writer *writer, struct pr_op op, int depth)
{
	static const uint8_t operations[] = { BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND, BPF_OR,
					      BPF_XOR, BPF_LSH, BPF_RSH, BPF_ARSH };
	struct pr_bpf_code *code = writer->code;

	switch (op.code) {
	case PR_OP_CONSTANT:
		pr_bpf_set(code, R0, op.operand);
		break;
	case PR_OP_REGISTER:
		pr_bpf_load(code, R0,
			    (struct pr_bpf_at){ CONTEXT, pr_arch_saved_offset(op.operand) });
		break;
	case PR_OP_RECORD:
		load_record_address(code);
		break;
	case PR_OP_PICK:
		pr_bpf_load(code, R0, ITEM(depth - 1 - (int)op.operand));
		break;
	case PR_OP_LOAD:
		read_bytes(writer, ITEM(depth), (int32_t)op.operand);
		op_vec_push(&writer->failures, pr_bpf_jump(code, BPF_JNE, R0, 0));
		return;
	default:
		pr_bpf_load(code, R0, ITEM(depth));
		pr_bpf_load(code, R1, ITEM(depth + 1));
		pr_bpf_alu(code, operations[op.code - PR_OP_ADD], R0, R1);
	}
	pr_bpf_store(code, ITEM(depth), R0);
}

static int32_t string_room(const struct pr_fetch *fetch)
{
	return fetch->type.size && fetch->type.size < PR_STRING_SIZE ?
		       (int32_t)fetch->type.size + 1 :
		       PR_STRING_SIZE;
}

static void append_string(struct writer *writer, const struct pr_fetch *fetch, int depth)
{
	struct pr_bpf_code *code = writer->code;

	pr_bpf_alu(code, BPF_MOV, R1, RECORD);
	pr_bpf_alu(code, BPF_ADD, R1, LENGTH);
	move_constant(code, R2, string_room(fetch));
	pr_bpf_load(code, R3, ITEM(depth));
	call_reader(writer, BPF_FUNC_probe_read_user_str, BPF_FUNC_probe_read_kernel_str);
	op_vec_push(&writer->failures, pr_bpf_jump(code, BPF_JSLE, R0, 0));
	op_vec_push(&writer->failures, pr_bpf_jump(code, BPF_JGT, R0, string_room(fetch)));
	pr_bpf_alu(code, BPF_ADD, LENGTH, R0);
}

static void prefault_string(const struct writer *writer, const struct pr_fetch *fetch, int depth)
{
	pr_bpf_load(writer->code, R0, ITEM(depth));
	pr_bpf_alu_constant(writer->code, BPF_ADD, R0, string_room(fetch) - 1);
	pr_bpf_store(writer->code, FRAME(SPARE), R0);
	read_bytes(writer, ITEM(depth), 1);
	read_bytes(writer, FRAME(SPARE), 1);
}

static void write_value(struct writer *writer, int index)
{
	const struct pr_fetch *fetch = &writer->capture->values[index];
	struct pr_bpf_code *code = writer->code;
	int depth = 0;

	op_for_each (op, &fetch->ops)
		write_op(writer, *op, depth += pr_op_growth(*op));
	if (writer->role == PR_PROGRAM_RECORDS) {
		pr_bpf_load(code, R0, ITEM(depth));
		pr_bpf_store(code, IN_RECORD(VALUES_OFFSET + 8 * index), R0);
		if (pr_type_is_string(fetch->type))
			append_string(writer, fetch, depth);
		pr_bpf_load(code, R0, IN_RECORD(KNOWN_OFFSET));
		pr_bpf_set(code, R1, UINT64_C(1) << index);
		pr_bpf_alu(code, BPF_OR, R0, R1);
		pr_bpf_store(code, IN_RECORD(KNOWN_OFFSET), R0);
	} else if (pr_type_is_string(fetch->type)) {
		prefault_string(writer, fetch, depth);
	}
	pr_bpf_land_all(code, &writer->failures);
}

static void count(const struct writer *writer, int offset)
{
	struct pr_bpf_code *code = writer->code;

	pr_bpf_store(code, FRAME(SPARE), COOKIE);
	call_on_map(code, BPF_FUNC_map_lookup_elem, writer->env->counter_map, SPARE);

	uint32_t absent = pr_bpf_jump(code, BPF_JEQ, R0, 0);

	move_constant(code, R1, 1);
	op_vec_push(code, { BPF_STX | BPF_XADD | BPF_DW, R0, R1, (int16_t)offset, 0 });
	pr_bpf_land(code, absent);
}

/*
 * A program can be preempted, and interrupted by another, so a room for each CPU would be shared.
 * No two that are running have both their task and their stack in common.
 */
static void set_scratch_key(struct pr_bpf_code *code)
{
	pr_bpf_call(code, BPF_FUNC_get_current_task);
	pr_bpf_store(code, FRAME(KEY), R0);
	pr_bpf_store(code, FRAME(KEY + 8), CONTEXT);
}

static void take_scratch(const struct writer *writer, struct op_u32_vec *losses)
{
	struct pr_bpf_code *code = writer->code;

	set_scratch_key(code);
	pr_bpf_clear(code, FRAME(SPARE));
	call_on_map(code, BPF_FUNC_map_lookup_elem, writer->env->blank_map, SPARE);
	op_vec_push(losses, pr_bpf_jump(code, BPF_JEQ, R0, 0));
	pr_bpf_alu(code, BPF_MOV, R3, R0);
	move_constant(code, R4, BPF_ANY);
	call_on_map(code, BPF_FUNC_map_update_elem, writer->env->scratch_map, KEY);
	call_on_map(code, BPF_FUNC_map_lookup_elem, writer->env->scratch_map, KEY);
	op_vec_push(losses, pr_bpf_jump(code, BPF_JEQ, R0, 0));
	pr_bpf_alu(code, BPF_MOV, RECORD, R0);
}

/*
 * Leaves in R0 the time noted for the call in this frame, or 0. Its lowest bit says that it ended.
 */
static void find_call(const struct writer *writer)
{
	struct pr_bpf_code *code = writer->code;

	pr_bpf_call(code, BPF_FUNC_get_current_pid_tgid);
	pr_bpf_alu_constant(code, BPF_RSH, R0, 32);
	pr_bpf_store(code, FRAME(KEY), R0);
	pr_bpf_load(code, R0, IN_RECORD(VALUES_OFFSET + 8 * PR_CALL_FRAME));
	pr_bpf_store(code, FRAME(KEY + 8), R0);
	call_on_map(code, BPF_FUNC_map_lookup_elem, writer->env->call_map, KEY);
}

/* A call that has not ended keeps its time, since this entry may be that of its tail call. */
static void note_call(const struct writer *writer, struct op_u32_vec *brief)
{
	struct pr_bpf_code *code = writer->code;

	find_call(writer);

	uint32_t absent = pr_bpf_jump(code, BPF_JEQ, R0, 0);

	pr_bpf_load(code, R0, (struct pr_bpf_at){ R0, 0 });
	pr_bpf_alu_constant(code, BPF_AND, R0, 1);
	op_vec_push(brief, pr_bpf_jump(code, BPF_JEQ, R0, 0));
	pr_bpf_land(code, absent);
	pr_bpf_call(code, BPF_FUNC_ktime_get_ns);
	pr_bpf_alu_constant(code, BPF_AND, R0, ~1);
	pr_bpf_store(code, FRAME(SPARE), R0);
	pr_bpf_set_address(code, R3, FRAME(SPARE));
	move_constant(code, R4, BPF_ANY);
	call_on_map(code, BPF_FUNC_map_update_elem, writer->env->call_map, KEY);
	op_vec_push(brief, pr_bpf_jump(code, BPF_JA, 0, 0));
}

/* The kernel stamps the sample a moment after this reads the clock, so the limit is a bit lower. */
static void judge_call(const struct writer *writer, struct op_u32_vec *brief)
{
	struct pr_bpf_code *code = writer->code;

	find_call(writer);

	uint32_t absent = pr_bpf_jump(code, BPF_JEQ, R0, 0);

	pr_bpf_load(code, R1, (struct pr_bpf_at){ R0, 0 });
	pr_bpf_alu_constant(code, BPF_OR, R1, 1);
	pr_bpf_store(code, (struct pr_bpf_at){ R0, 0 }, R1);
	pr_bpf_store(code, FRAME(SPARE), R1);
	pr_bpf_call(code, BPF_FUNC_ktime_get_ns);
	pr_bpf_load(code, R1, FRAME(SPARE));
	pr_bpf_alu(code, BPF_SUB, R0, R1);
	pr_bpf_set(code, R1, writer->env->slow_call_ns / 4 * 3);
	pr_bpf_alu(code, BPF_SUB, R0, R1);
	op_vec_push(brief, pr_bpf_jump(code, BPF_JSLT, R0, 0));
	pr_bpf_land(code, absent);
}

static void output(struct pr_bpf_code *code, int ring_map)
{
	pr_bpf_alu(code, BPF_MOV, R1, CONTEXT);
	pr_bpf_set_map(code, R2, ring_map);
	pr_bpf_set(code, R3, BPF_F_CURRENT_CPU);
	pr_bpf_alu(code, BPF_MOV, R4, RECORD);
	pr_bpf_alu(code, BPF_MOV, R5, LENGTH);
	pr_bpf_call(code, BPF_FUNC_perf_event_output);
}

/*
 * A copy of the stack at each of many quick calls would fill the ring. This only guesses which
 * calls are slow, and errs towards taking the stack; libprobe/calls.h decides.
 */
static void output_by_speed(const struct writer *writer, int ring_map)
{
	enum pr_site_kind kind = writer->capture->kind;
	OP_AUTO_FREE struct op_u32_vec brief = { 0 }, done = { 0 };
	struct pr_bpf_code *code = writer->code;

	if (kind == PR_SITE_CALL_BEGIN) {
		note_call(writer, &brief);
	} else if (kind != PR_SITE_CALL_JUMP) {
		judge_call(writer, &brief);
		output(code, ring_map);
		op_vec_push(&done, pr_bpf_jump(code, BPF_JA, 0, 0));
	}
	pr_bpf_land_all(code, &brief);
	output(code, writer->env->brief_ring_map);
	pr_bpf_land_all(code, &done);
}

static void write_record(struct writer *writer, int ring_map, struct op_u32_vec *done)
{
	int fixed_size = VALUES_OFFSET + 8 * (int)writer->capture->value_count;
	bool has_strings = pr_capture_strings(writer->capture);
	OP_AUTO_FREE struct op_u32_vec losses = { 0 };
	struct pr_bpf_code *code = writer->code;

	if (has_strings)
		take_scratch(writer, &losses);
	else
		pr_bpf_set_address(code, RECORD, FRAME(SMALL_RECORD));
	pr_bpf_store(code, IN_RECORD(0), COOKIE);
	for (int offset = KNOWN_OFFSET; offset < fixed_size; offset += 8)
		pr_bpf_clear(code, IN_RECORD(offset));
	move_constant(code, LENGTH, fixed_size);
	for (size_t i = 0; i < writer->capture->value_count; i++)
		write_value(writer, (int)i);
	if (writer->env->slow_call_ns)
		output_by_speed(writer, ring_map);
	else
		output(code, ring_map);
	pr_bpf_alu(code, BPF_MOV, LENGTH, R0);
	if (has_strings) {
		set_scratch_key(code);
		call_on_map(code, BPF_FUNC_map_delete_elem, writer->env->scratch_map, KEY);
	}
	op_vec_push(done, pr_bpf_jump(code, BPF_JEQ, LENGTH, 0));
	pr_bpf_land_all(code, &losses);
	count(writer, offsetof(struct pr_site_counters, lost));
}

static void stop_thread(struct pr_bpf_code *code)
{
	move_constant(code, R1, SIGCONT);
	pr_bpf_call(code, BPF_FUNC_send_signal_thread);
}

void pr_program_for_site(const struct pr_bpf_env *env, const struct pr_capture *capture,
			 enum pr_program_role role, int ring_map, struct pr_bpf_code *ret)
{
	struct writer writer = { ret, env, capture, role, { 0 } };
	OP_AUTO_FREE struct op_u32_vec done = { 0 };

	pr_bpf_alu(ret, BPF_MOV, CONTEXT, R1);
	pr_bpf_call(ret, BPF_FUNC_get_attach_cookie);
	pr_bpf_alu(ret, BPF_MOV, COOKIE, R0);
	check_target(&writer, &done);
	if (role == PR_PROGRAM_RECORDS)
		write_record(&writer, ring_map, &done);
	else if (role == PR_PROGRAM_COUNTS)
		count(&writer, offsetof(struct pr_site_counters, counted));
	else if (role == PR_PROGRAM_STOPS_LOADER)
		stop_thread(ret);
	for (size_t i = 0; role == PR_PROGRAM_PREFAULTS && i < capture->value_count; i++)
		if (capture->values[i].leaves_frame)
			write_value(&writer, (int)i);
	pr_bpf_land_all(ret, &done);
	/* A tracepoint is shared, and 0 would hide the event from everyone else who records it. */
	pr_bpf_return(ret, capture->kind == PR_SITE_TRACEPOINT);
	op_vec_deinit(&writer.failures);
}

void pr_program_for_fork(const struct pr_bpf_env *env, struct pr_bpf_code *ret)
{
	OP_AUTO_FREE struct op_u32_vec done = { 0 };

	pr_bpf_load(ret, R0, (struct pr_bpf_at){ R1, 8 });
	pr_bpf_store(ret, FRAME(KEY), R0);
	check_family(ret, env, &done);
	pr_bpf_set_address(ret, R3, FRAME(KEY));
	move_constant(ret, R4, BPF_ANY);
	call_on_map(ret, BPF_FUNC_map_update_elem, env->family_map, KEY);
	pr_bpf_land_all(ret, &done);
	pr_bpf_return(ret, 0);
}

void pr_program_for_free(const struct pr_bpf_env *env, struct pr_bpf_code *ret)
{
	pr_bpf_load(ret, R0, (struct pr_bpf_at){ R1, 0 });
	pr_bpf_store(ret, FRAME(KEY), R0);
	call_on_map(ret, BPF_FUNC_map_delete_elem, env->family_map, KEY);
	pr_bpf_return(ret, 0);
}

size_t pr_capture_strings(const struct pr_capture *capture)
{
	size_t count = 0;

	for (size_t i = 0; i < capture->value_count; i++)
		count += pr_type_is_string(capture->values[i].type);
	return count;
}

void pr_record_read(const struct pr_site *site, struct op_cursor record, struct pr_value *slots)
{
	op_cursor_seek(&record, KNOWN_OFFSET);

	uint64_t known = op_cursor_u64(&record);
	struct op_cursor numbers = op_cursor_slice(&record, 8 * site->fetches.count);

	for (size_t i = 0; i < site->fetches.count; i++) {
		struct pr_type type = site->fetches.items[i].type;
		struct pr_value *value = &slots[i];

		*value = pr_value_of(pr_type_is_string(type) ? (struct pr_type){ PR_STRING, 8 } :
							       type,
				     op_cursor_u64(&numbers));
		value->known = known >> i & 1 && !numbers.failed;
		if (value->known && pr_type_is_string(type)) {
			value->text = op_cursor_string(&record);
			value->cut = strlen(value->text) == PR_STRING_SIZE - 1;
		}
	}
}
