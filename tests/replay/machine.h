/* A made-up host for replays. It shows what the scenario has said of it by the time it is asked. */
#ifndef TESTS_REPLAY_MACHINE_H
#define TESTS_REPLAY_MACHINE_H

#include "daemon/host/host.h"

#define REPLAY_KERNEL_TEXT UINT64_C(0xffffffff81000000)

struct replay_process {
	int64_t pid;
	const char *program; /* NULL once it has gone */
	OP_VEC(struct opd_thread_info) threads;
	OP_VEC(struct opd_mmap) mappings;
};

struct replay_file {
	uint64_t inode;
	int fd; /* -1 once it has gone */
};

/* A perf map or a jitdump. */
struct replay_jit_file {
	const char *path; /* interned */
	int fd;
	uint64_t inode, born_wall_ns, written_wall_ns;
};

struct replay_machine {
	struct opd_host host;
	uint64_t now_ns;
	int64_t wall_offset_ns;
	OP_TABLE(struct replay_process) processes;
	OP_TABLE(struct replay_file) files;
	OP_TABLE(struct replay_jit_file) jit_files;
	struct opd_kernel_region_vec modules;
};

void replay_machine_init(struct replay_machine *machine);
void replay_machine_deinit(struct replay_machine *machine);

/* Empties the process, and gives it a program; or with NULL ends it. */
struct replay_process *replay_machine_reset(struct replay_machine *machine, int64_t pid,
					    const char *program);
/* Gives the inode these contents; or with NULL removes it. */
void replay_machine_write(struct replay_machine *machine, uint64_t inode, const char *contents);
/* Adds a piece of code, as of now, to a perf map or a jitdump. The path is interned. */
void replay_machine_announce(struct replay_machine *machine, const char *path, uint64_t start,
			     uint64_t size, const char *name, bool is_by_fork);
/* The next announcement begins the file anew, or makes another under its path. */
void replay_machine_withdraw(struct replay_machine *machine, const char *path, bool unlinks);

#endif
