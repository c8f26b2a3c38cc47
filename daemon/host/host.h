/*
 * All that the pipeline asks of the machine on which its records were made. Tests and importers
 * supply their own. Any function but `wall_offset_ns` may be NULL, which means "not known".
 */
#ifndef OPD_HOST_HOST_H
#define OPD_HOST_HOST_H

#include <elf.h>
#include <sys/stat.h>

#include "daemon/record/record.h"
#include "libop/base/intern.h"
#include "libop/base/owners.h"

#if defined(__x86_64__)
#define OPD_NATIVE_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define OPD_NATIVE_MACHINE EM_AARCH64
#elif defined(__i386__)
#define OPD_NATIVE_MACHINE EM_386
#else
#define OPD_NATIVE_MACHINE EM_NONE
#endif

enum { OPD_COMM_SIZE = 16 };

/* /proc/stat counts in hundredths of a second. */
#define OPD_UNUSED_TIME_GRAIN_NS UINT64_C(10000000)

/* In place of a mapping's time: its file is wanted even if it has changed since. */
#define OPD_ANY_TIME UINT64_MAX

enum opd_mapping_state {
	OPD_MAPPING_UNKNOWN, /* the process has gone, or may not be looked at */
	OPD_MAPPING_THERE,
	OPD_MAPPING_CHANGED, /* no mapping has just that range and path */
};

/* Whether a file can stay open without keeping busy a mount that somebody may want to remove. */
enum opd_holding {
	OPD_HOLD_NEVER,
	OPD_HOLD_WHILE_IT_RUNS, /* the mount lasts as long as the process does */
	OPD_HOLD_FREELY, /* it is the machine's root */
};

struct opd_thread_info {
	int32_t tid;
	char comm[OPD_COMM_SIZE];
};

/* A process as it is now. */
struct opd_snapshot {
	const char *program; /* NULL for a kernel thread */
	/* If it was forked from a process that still runs the same program: which, and when. */
	int32_t forked_from_pid;
	uint64_t forked_ns;
	OP_VEC(struct opd_thread_info) threads;
	OP_VEC(struct opd_mmap) mappings; /* the executable ones, in order */
	struct op_interner strings;
	/* If set, this is given each mapping in turn, and `mappings` stays empty. */
	void (*take_mapping)(void *context, const struct opd_mmap *mapping);
	void *context;
	bool has_mappings;
};

/* For hosts. */
static inline void opd_snapshot_add(struct opd_snapshot *snapshot, struct opd_mmap mapping)
{
	snapshot->has_mappings = true;
	if (snapshot->take_mapping) {
		snapshot->take_mapping(snapshot->context, &mapping);
		return;
	}
	mapping.path = op_intern(&snapshot->strings, mapping.path);
	op_vec_push(&snapshot->mappings, mapping);
}

static inline void opd_snapshot_deinit(struct opd_snapshot *snapshot)
{
	op_vec_deinit(&snapshot->threads);
	op_vec_deinit(&snapshot->mappings);
	op_interner_deinit(&snapshot->strings);
}

/* A module, or a function that the kernel generated. */
struct opd_kernel_region {
	char name[128];
	uint64_t start, end;
	struct op_id build_id;
};

struct opd_kernel_region_vec OP_VEC_BODY(struct opd_kernel_region);

struct opd_kernel_info {
	struct op_id boot_id;
	struct op_id build_id;
	uint64_t text_start, text_end; /* 0 where hidden */
};

/* Who a process is, as that bears on the files that it writes. */
struct opd_process_info {
	uid_t uid;
	bool is_alive; /* a zombie has only its user */
	int32_t inner_pid; /* in its own PID namespace; 0 if that is not known */
	bool shares_our_tmp;
	bool has_other_root; /* as in a container; false if that is not known */
	uint64_t began_wall_ns; /* 0 if it is not known */
	int32_t parent_pid;
};

struct opd_file_request {
	const char *path;
	int root_fd; /* from which the path starts, and never leaves; -1 for the host's own root */
	bool refuses_link; /* as the last part of the path: it fails with ELOOP */
	uint64_t device; /* that it is expected on, or 0 */
	struct op_owners owners; /* if any: as in op_open_in_root_for() */
};

struct opd_host {
	void *context;
	uint16_t machine; /* e_machine of its kernel */
	/* Where to keep the kernel's symbols from; NULL if this is not that kernel. */
	const char *kallsyms_path;
	/* The files are those that the processes mapped, and not copies found for a recording. */
	bool is_live;
	/*
	 * The processes still run, and can be looked at. It then has `now_ns` and `snapshot`; and,
	 * for JITs, `describe_process`, `open_root`, `open_mapped` and the three about files.
	 */
	bool has_processes;
	/* The top bit of a 64-bit address tells the kernel's from a program's. */
	bool kernel_has_top_bit;
	/* We are in a PID namespace, so records give every process outside it the pid 0. */
	bool hides_processes;

	/* The wall clock less the records' clock. */
	int64_t (*wall_offset_ns)(void *context);
	/* The records' clock. Needed with `has_processes` and `list_modules`. */
	uint64_t (*now_ns)(void *context);

	void (*list_processes)(void *context, struct op_u32_vec *ret);
	/* False if the process has gone or may not be looked at. */
	bool (*snapshot)(void *context, int32_t pid, struct opd_snapshot *ret);
	/* By any of its tasks. False if it has gone. */
	bool (*describe_process)(void *context, int32_t pid, int32_t tid,
				 struct opd_process_info *ret);
	/*
	 * Opens the file of a mapping that was made at `time_ns`, or returns -1. It is the very
	 * file, unchanged since; or, for a recording, one with the mapping's build-id.
	 */
	int (*open_image)(void *context, int32_t pid, const struct opd_mmap *mapping,
			  uint64_t time_ns);
	/* The file that is mapped there now, whatever it holds; or -1. */
	int (*open_mapped)(void *context, int32_t pid, const struct opd_mmap *mapping);
	/* Whether a file is still mapped so. This is far cheaper than a snapshot. */
	enum opd_mapping_state (*check_mapping)(void *context, int32_t pid,
						const struct opd_mmap *mapping);
	/* For a file that the process mapped. It comes with `check_mapping`. */
	enum opd_holding (*may_hold)(void *context, int32_t pid, int fd);
	/* A file that holds the process's vDSO, or -1. */
	int (*open_vdso)(void *context, int32_t pid, const struct opd_mmap *mapping);
	/* The process's root folder, or -1. A live host takes the pid 0 for the recorder's. */
	int (*open_root)(void *context, int32_t pid);
	/* Its path, which the caller frees; or NULL. It comes with `open_root` and `open_file`. */
	char *(*working_folder)(void *context, int32_t pid);
	/*
	 * A JIT's file or a debug file; or -1 with errno set, to EINVAL if it is not a regular
	 * file.
	 */
	int (*open_file)(void *context, const struct opd_file_request *file);
	/* Whether our own /tmp surely has nothing at this path. It is far cheaper than opening. */
	bool (*tmp_lacks_file)(void *context, const char *path);
	/* As fstat(), for a JIT's file. The time of its birth is 0 if it is not known. */
	bool (*stat_file)(void *context, int fd, struct stat *ret, uint64_t *ret_birth_wall_ns);
	/* Whether a file that was opened some time ago can be read now without hanging. */
	bool (*may_read)(void *context, int fd);
	/* All of the bytes, or false. */
	bool (*read_memory)(void *context, int32_t pid, uint64_t runtime_addr, void *ret,
			    size_t size);
	/* The same memory, to be read with pread() until the process calls exec; or -1. */
	int (*open_memory)(void *context, int32_t pid);
	/*
	 * Has the samples of a process carry captures, until it ends or calls exec. `text` is the
	 * executable mapping of the runtime's file. False if they will not, as without BPF.
	 */
	bool (*plan_capture)(void *context, int32_t pid, const struct opd_capture_plan *plan,
			     const struct opd_mmap *text, uint64_t load_bias);
	/* The path of a cgroup, which the caller frees; or NULL. */
	char *(*cgroup_path)(void *context, uint64_t id);
	/*
	 * Where cgroup v1 is in use: a process's path, likewise; NULL at the root, or if it has
	 * gone.
	 */
	char *(*v1_cgroup)(void *context, int32_t pid);
	/* Whether a process is known to be neither in a cgroup of v2 nor below it. */
	bool (*is_outside_cgroup)(void *context, int32_t pid, const char *path);

	/* These five are for the sources that follow a process and its descendants. */
	void (*list_family)(void *context, int32_t pid, struct op_u32_vec *ret);
	/* Its name, which the caller frees; or NULL. */
	char *(*process_name)(void *context, int32_t pid);
	/* Of all of its threads, even those that have ended. False if it has gone. */
	bool (*cpu_time)(void *context, int32_t pid, uint64_t *ret_ns);
	/* Of the children that it has waited for. */
	uint64_t (*children_time_ns)(void *context, int32_t pid);
	/* By CPU, the time that a hypervisor took; `with_idle` adds idling and interrupts. */
	void (*list_unused_times)(void *context, bool with_idle, struct op_u64_vec *ret_ns);

	/* A list of the kernel's symbols, given `kallsyms_path`; or -1. */
	int (*open_kallsyms)(void *context, const char *path);
	void (*describe_kernel)(void *context, struct opd_kernel_info *ret);
	void (*list_modules)(void *context, struct opd_kernel_region_vec *ret);
	/* A number that changes whenever a module comes or goes, and is cheap to get; or 0. */
	uint64_t (*module_stamp)(void *context);
	void (*list_generated_code)(void *context, struct opd_kernel_region_vec *ret);
	/* The code in which a CPU waits for work. */
	void (*list_idle_routines)(void *context, struct opd_kernel_region_vec *ret);
	/* Where each function of the kernel and its modules starts, in any order. */
	void (*list_kernel_functions)(void *context, struct op_u64_vec *ret);
};

struct opd_door;

/* The running machine. Its context is a door, or NULL. */
extern const struct opd_host opd_linux_host;
/* The same, as this process's namespaces show it. It has no processes if /proc is another's. */
struct opd_host opd_linux_host_from_here(struct opd_door *door);
/* Whether a time namespace sets our monotonic clock apart from that of the kernel's records. */
bool opd_linux_clock_is_shifted(void);

#endif
