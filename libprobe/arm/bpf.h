/*
 * Maps, programs and links, through libbpf, and an assembler for the few instructions that probes
 * need. A descriptor that is returned is negative, with errno set, on failure. All that is made
 * here ends with its last descriptor, so nothing outlives the process, however it ends.
 */
#ifndef PR_BPF_H
#define PR_BPF_H

#include <linux/bpf.h>
#include <stdbool.h>

#include "libop/base/vec.h"

struct pr_bpf_code OP_VEC_BODY(struct bpf_insn);

/* A register and an offset from it. */
struct pr_bpf_at {
	uint8_t base;
	int offset;
};

void pr_bpf_alu(struct pr_bpf_code *code, uint8_t op, uint8_t target, uint8_t source);
void pr_bpf_alu_constant(struct pr_bpf_code *code, uint8_t op, uint8_t target, int32_t constant);
void pr_bpf_set(struct pr_bpf_code *code, uint8_t target, uint64_t constant);
void pr_bpf_set_map(struct pr_bpf_code *code, uint8_t target, int map_fd);
void pr_bpf_set_address(struct pr_bpf_code *code, uint8_t target, struct pr_bpf_at at);
/* These three move eight bytes. */
void pr_bpf_load(struct pr_bpf_code *code, uint8_t target, struct pr_bpf_at at);
void pr_bpf_store(struct pr_bpf_code *code, struct pr_bpf_at at, uint8_t source);
void pr_bpf_clear(struct pr_bpf_code *code, struct pr_bpf_at at);
void pr_bpf_call(struct pr_bpf_code *code, enum bpf_func_id function);
void pr_bpf_return(struct pr_bpf_code *code, int32_t result);
/* A forward jump, taken if the register compares so with the constant, to where it is landed. */
uint32_t pr_bpf_jump(struct pr_bpf_code *code, uint8_t condition, uint8_t reg, int32_t constant);
void pr_bpf_land(struct pr_bpf_code *code, uint32_t jump);
/* Lands each, and empties the list. */
void pr_bpf_land_all(struct pr_bpf_code *code, struct op_u32_vec *jumps);

int pr_bpf_map_create(enum bpf_map_type type, uint32_t key_size, uint32_t value_size,
		      uint32_t capacity);
bool pr_bpf_map_put(int map_fd, uint32_t key, const void *value);
void pr_bpf_map_delete(int map_fd, uint32_t key);
bool pr_bpf_map_get(int map_fd, uint32_t key, void *ret);

struct pr_bpf_kind {
	enum bpf_prog_type type;
	bool for_many_uprobes;
	bool sleeps;
};

int pr_bpf_program_create(const struct pr_bpf_code *code, struct pr_bpf_kind kind);

int pr_bpf_link_event(int program_fd, int event_fd, uint64_t cookie);
int pr_bpf_link_raw_tracepoint(int program_fd, const char *name);

struct pr_bpf_uprobes {
	const char *path;
	const uint64_t *offsets, *semaphore_offsets, *cookies;
	uint32_t count;
	int32_t pid; /* 0 for every process */
	bool at_return;
};

int pr_bpf_link_uprobes(int program_fd, const struct pr_bpf_uprobes *uprobes);

/* Whether this process may trace with BPF. */
bool pr_bpf_is_allowed(void);
/* Whether one link can hold many uprobes, and fires for every thread of its process. */
bool pr_bpf_has_many_uprobes(void);

#endif
