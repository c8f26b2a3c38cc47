/*
 * The threads and processes that the tracker knows, by id. A thread stays for a while after its
 * EXIT record, since samples follow that, and a process stays for as long as any of its threads.
 * A process whose pid has been reused lives on unlisted, through its threads.
 */
#ifndef OPD_TRACK_TASKS_H
#define OPD_TRACK_TASKS_H

#include "daemon/track/maps.h"

struct opd_thread {
	int32_t tid;
	char comm[OPD_COMM_SIZE];
	struct opd_process *process;
	uint64_t seen_time_ns;
	bool exited;
	uint64_t serial; /* never reused */
	uint32_t renames; /* how often its name or its program has changed */

	struct opd_thread *prev, *next; /* in its process */
	struct opd_thread *exited_prev, *exited_next;
	UT_hash_handle hh;
};

/* What a process's samples are counted under. */
struct opd_task_label {
	int32_t pid;
	const char *application;
	char comm[OPD_COMM_SIZE];
	uint64_t cgroup_id;
};

enum opd_program_state {
	OPD_PROGRAM_KNOWN,
	OPD_PROGRAM_IS_NEXT, /* exec was seen: the next mapping is the program */
	OPD_PROGRAM_MAY_BE_NEXT, /* it is if it bears the new name, which may have come of exec */
};

/* A sample that cannot be placed yet. */
struct opd_waiting {
	struct opd_record *sample;
	uint64_t user_addr;
};

enum { OPD_MAX_ANCESTORS = 3 };

/* A process whose memory another has, through forks with no exec. */
struct opd_ancestor {
	int32_t pid;
	uint64_t exec_id, began_ns; /* either is 0 if it is not known */
	uint64_t forked_ns; /* when their memories parted */
};

struct opd_process {
	int32_t pid, parent_pid;
	uint64_t exec_id; /* names its address space: new with each fork and exec */
	uint64_t began_ns; /* when it got that id; 0 if it was not seen */
	struct opd_ancestor ancestors[OPD_MAX_ANCESTORS]; /* the parent first; a pid of 0 is none */
	uint64_t last_fork_ns; /* when it last made a child */
	char *program; /* NULL if unknown */
	enum opd_program_state program_state;
	bool is_starting; /* it has called exec, and has not been seen in user space since */
	struct opd_maps *maps;
	uint64_t whole_since_ns; /* no record of its mappings is known to be missing since */
	bool has_unseen_mappings; /* it began before its records did */
	bool may_have_moved_code; /* it made anonymous code, which mremap moves without a record */
	bool has_stale_caller; /* a stack passed through a mapping that is no longer there */
	uint64_t next_reading_ns, next_check_ns;
	uint64_t unreadable_round; /* the last in which the host could tell nothing of it */
	struct opd_reading *reading; /* of the host, waiting for the records to reach its time */
	OP_VEC(struct opd_waiting) waiting;

	struct opd_thread *threads;
	bool listed;
	UT_hash_handle hh;
};

struct opd_tasks {
	struct opd_process *processes;
	struct opd_thread *threads;
	struct opd_thread *exited; /* oldest first */
	size_t exited_count;
	uint64_t last_exec_id, last_thread_serial;
	/* Called before a process is freed. */
	void (*process_ends)(void *context, struct opd_process *process);
	void *context;
};

void opd_tasks_deinit(struct opd_tasks *tasks);

struct opd_process *opd_tasks_process(const struct opd_tasks *tasks, int32_t pid);
struct opd_thread *opd_tasks_thread(const struct opd_tasks *tasks, int32_t tid);

/* The thread, which is made if it is not known, as its process is. */
struct opd_thread *opd_tasks_get(struct opd_tasks *tasks, int32_t pid, int32_t tid,
				 uint64_t time_ns);
/* Frees the pid, for a new process. */
void opd_tasks_unlist(struct opd_tasks *tasks, struct opd_process *process);
void opd_tasks_set_exited(struct opd_tasks *tasks, struct opd_thread *thread, bool exited);
/* Drops the threads that are long gone, and any beyond the budget. */
void opd_tasks_reap(struct opd_tasks *tasks, uint64_t time_ns);

void opd_thread_rename(struct opd_thread *thread, const char *comm);
/* Takes the first `length` bytes. */
void opd_process_set_program(struct opd_process *process, const char *path, size_t length);
/* A task through which /proc shows the process: its main thread, unless that has exited. */
int32_t opd_process_live_tid(const struct opd_tasks *tasks, const struct opd_process *process);
bool opd_process_has_ended(const struct opd_tasks *tasks, const struct opd_process *process);

#endif
