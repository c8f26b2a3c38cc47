/*
 * The one interface behind which a language's runtime stands, such as CPython or HotSpot.
 *
 * A *language* is a table of functions. It inspects each build of its runtime once, and a *VM* is
 * one such build in one life of a process. For each sample the VM turns what was captured at that
 * moment, or the native stack itself, into script frames, and says which native frame was running
 * each. The native frames all stay in the stored stack; a report decides which give way.
 *
 * The process keeps running and may be hostile, so whatever is read may be garbage. Nothing is
 * guessed: a frame gets the right name, or none and an OP_SCRIPT_ counter that says why.
 */
#ifndef OPD_FRAMES_RUNTIME_RUNTIME_H
#define OPD_FRAMES_RUNTIME_RUNTIME_H

#include "daemon/frames/native/step.h"
#include "daemon/frames/native/unwinder.h"
#include "daemon/frames/runtime/exports.h"
#include "daemon/record/capture.h"

struct opd_vm;
struct opd_late_state;

/* One build of a runtime, as its file describes it. */
struct opd_vm_build {
	const struct opd_language *language;
	char version[32]; /* for messages, such as "3.11"; empty if it is not known */
	bool is_known; /* `inspect` accepted it */
	void *layout; /* the language's own: `layout_size` bytes, which begin zeroed */
	/* If samples need a capture, `inspect` fills in the program and its layout. */
	struct opd_capture_plan plan;
};

/* A function of a script. It belongs to its VM, and is good until the next sample. */
struct opd_function {
	uint64_t key[2];
	struct opd_image *image;
	const char *name;
	uint64_t offset; /* of its line 0, in the image */
	uint32_t first_line;
	uint32_t pack_serial; /* of the last pack that was given its name */
	const void *data; /* the language's own, such as a table of lines; 8-aligned */
	size_t data_size;
	UT_hash_handle hh;
};

struct opd_function_info {
	/* The script's path. For code that has no file, a word in brackets, such as "[JVM]". */
	const char *path;
	const char *name;
	uint32_t first_line; /* 0 if not known; it tells namesakes in a file apart */
	const void *data; /* is copied */
	size_t data_size;
};

/* In place of a native frame: it lies beyond the end of a native stack that was cut. */
#define OPD_BEYOND_NATIVE UINT32_MAX

struct opd_script_frame {
	struct opd_function *function; /* NULL if it could not be named */
	uint32_t line; /* 0 if not known */
	uint32_t native; /* the index of the native frame that runs it, or OPD_BEYOND_NATIVE */
};

struct opd_script_stack OP_VEC_BODY(struct opd_script_frame);

/* A sample, as a VM sees it. */
struct opd_vm_sample {
	const struct opd_record *record;
	const struct opd_arch *arch;
	/* Of this very build. A language that has a plan is not asked about samples without one. */
	const struct opd_capture *capture;
	bool is_late; /* it was taken by `capture_late`, so the thread may have moved on */
	/* The user's frames, the innermost first. */
	const struct opd_native_frame *native;
	uint32_t native_count;
	enum op_counter native_end; /* 0 in a flat profile, which has only the leaf's address */
	struct opd_stack_copy stack; /* empty if it was not copied */
	const struct opd_space *space;
};

struct opd_language {
	const char *name; /* such as "Python" */
	/* The runtime is the process's program, or a library whose name begins so. */
	const char *library;
	const char *symbol; /* and it exports this */
	const char *advice; /* for a version that is not known: which are, and what else helps */
	size_t layout_size, state_size;
	bool names_leaves; /* `frames` is also called in flat profiles, for anonymous code */
	bool has_relative_paths; /* it calls opd_paths_resolve() */

	/*
	 * Fills in the version, and the layout with link addresses and offsets. False if the
	 * version is not known. Its processes then get native frames, and the advice.
	 */
	bool (*inspect)(struct opd_exports *file, struct opd_vm_build *build);
	/*
	 * Readies a VM, as soon as the runtime is mapped. Returns 0, or why it has no frames:
	 * after OP_SCRIPT_STARTING it is called again in the next round. May be NULL.
	 */
	enum op_counter (*attach)(struct opd_vm *vm);
	/* Frees what `state` points to, even if `attach` failed. May be NULL. */
	void (*detach)(struct opd_vm *vm);
	/*
	 * May be NULL. Makes `regs`, which are in anonymous code, the caller's. Returns one of the
	 * OPD_VM_ values, or the OP_STACK_ counter with which the stack ends. The unwinder may
	 * try several ways, so a frame that was stepped need not be in the final stack.
	 */
	enum op_counter (*step)(struct opd_vm *vm, const struct opd_arch *arch,
				const struct opd_stack_copy *stack, bool in_call,
				struct opd_regs *regs);
	/*
	 * Appends the sample's script frames, the innermost first, so that `native` never falls.
	 * Returns an OP_SCRIPT_ counter, or 0 if the thread was running no script.
	 */
	enum op_counter (*frames)(struct opd_vm *vm, const struct opd_vm_sample *sample,
				  struct opd_script_stack *ret);
	/* May be NULL. Does what the capture program would, where there is no BPF: see late.h. */
	void (*capture_late)(struct opd_late_state *state);
	/* May be NULL. The same for a runtime that needs the thread's registers: see blocked.h. */
	void (*capture_blocked)(struct opd_late_state *state);

	/* These are for main_script.h, and each may be NULL. Or `frames` fills in `main`. */
	const char *top_level; /* the function that the main script's own statements are in */
	const char *launcher; /* a glob for the files that may lie under the main script */
	void (*read_main)(struct opd_vm *vm); /* fills in `main`, if it can yet */
};

/* It lasts for some seconds after its process, so what it remembers can name the last samples. */
struct opd_vm {
	const struct opd_vm_build *build;
	const void *layout; /* the build's */
	void *state; /* the language's own: `state_size` bytes, which begin zeroed */
	uint64_t bias; /* what is added to a link address */
	int32_t pid;
	uint64_t round; /* rises whenever the rings have been read, about every 100 ms */
	struct opd_maps *maps; /* the process's, good during a sample; may be NULL */
	char main[512]; /* its main script, class or jar; empty until that is known */
	uint32_t main_offers;
	struct opd_paths *paths; /* for paths.h; NULL unless its language has relative ones */

	/* The rest is for runtime.c. A test sets only the host. */
	const struct opd_host *host;
	int32_t tid; /* through which the process can be reached */
	uint64_t seen_ns; /* a time at which it had its pid */
	int memory_fd;
	bool has_memory_fd;
	uint32_t reads; /* for this sample */
	size_t read_size;
	struct opd_function *functions;
	size_t functions_size;
	struct opd_image *images; /* of its scripts, by path */
};

/* Whether an address lies in one of the runtime's native functions. */
static inline bool opd_vm_is_in(const struct opd_vm *vm, uint64_t runtime_addr,
				struct opd_export function)
{
	return runtime_addr - vm->bias - function.elf_vaddr < function.size;
}

/* For one sample. */
enum { OPD_VM_MAX_READS = 16384, OPD_VM_MAX_READ_SIZE = 16 << 20 };

/* Reads the process's memory as it is now: all of the bytes, or none, as past the limits above. */
bool opd_vm_read(struct opd_vm *vm, uint64_t runtime_addr, void *ret, size_t size);
/* An integer of one to eight bytes; 0 if it cannot be read. */
uint64_t opd_vm_read_uint(struct opd_vm *vm, uint64_t runtime_addr, size_t size);
/* False if it cannot be read, or does not end within `size` bytes. */
bool opd_vm_read_string(struct opd_vm *vm, uint64_t runtime_addr, char *ret, size_t size);

/*
 * A function is named once, and then found by a key. Addresses are reused, so the key is an address
 * and a stamp of what lay there. NULL if it is not known, or was forgotten to save memory.
 */
struct opd_function *opd_vm_recall(struct opd_vm *vm, uint64_t address, uint64_t stamp);
/* Returns the one that has this key already, if there is one. */
struct opd_function *opd_vm_remember(struct opd_vm *vm, uint64_t address, uint64_t stamp,
				     const struct opd_function_info *info);

/* One that is not the script's, such as a stub of the runtime's. It is known by its name. */
struct opd_function *opd_vm_own_function(struct opd_vm *vm, const char *path, const char *name);

/* Its frame only hides a native one, where an interpreter takes two. */
static inline struct opd_function *opd_vm_dispatch(struct opd_vm *vm)
{
	return opd_vm_own_function(vm, OP_DISPATCH_NAME, "dispatch");
}

/*
 * The index of the native frame, `from` or beyond, whose locals hold a stack address; or
 * OPD_BEYOND_NATIVE. An interpreter that leaves an object on the C stack is found so.
 */
uint32_t opd_native_frame_holding(const struct opd_vm_sample *sample, uint32_t from,
				  uint64_t stack_addr);

/* For those who keep VMs, and for tests. */
void opd_vm_begin_sample(struct opd_vm *vm);
/* False if the process has gone, even if another has its pid now. */
bool opd_vm_describe(const struct opd_vm *vm, struct opd_process_info *ret);
void opd_vm_forget_functions(struct opd_vm *vm);
void opd_vm_close_memory(struct opd_vm *vm);

/* Ends with NULL. Each runtime adds itself in languages.c. */
extern const struct opd_language *const opd_languages[];

#endif
