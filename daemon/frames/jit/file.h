/*
 * A file in which a JIT announces its code, followed as it grows. It belongs to the profiled
 * process, so it is hostile input: it is read with pread() alone, a bounded amount at a time, and
 * only the place and time of each piece of code stay in memory. Names are fetched when needed.
 */
#ifndef OPD_FRAMES_JIT_FILE_H
#define OPD_FRAMES_JIT_FILE_H

#include "daemon/host/host.h"
#include "libop/base/buf.h"
#include "libop/store/pack.h"

enum {
	OPD_JIT_MAX_NAME = 4096,
	OPD_JIT_MAX_CODE_SIZE = 1 << 20, /* of the bytes that are kept with a name */
};

/* The file offset of code that has gone, and leaves its addresses without a name. */
#define OPD_JIT_GONE UINT64_MAX

struct opd_jit_code {
	uint64_t start;
	/* It came into being no earlier than the first, and no later than the second. */
	uint64_t possible_ns, certain_ns;
	uint64_t file_offset; /* of its line or record */
	uint32_t size;
	uint32_t serial;
	uint32_t check; /* a hash of its entry, which may have been written over when it is fetched
			 */
	bool is_of_fork; /* a fork of the file's process announced it, through the same file */
};

/* What a file has on one piece of code. */
struct opd_jit_details {
	struct op_buf name, code;
	OP_VEC(struct op_line) lines;
	struct op_interner files;
};

struct opd_jit_file;

struct opd_jit_format {
	const char *title;
	/* Adds the whole entries of `bytes`, which are from `offset`. Returns how far it came. */
	uint64_t (*parse)(struct opd_jit_file *file, const uint8_t *bytes, size_t size);
	/* Leaves `ret` alone if the entry is no longer there. */
	bool (*fetch)(const struct opd_jit_file *file, const struct opd_jit_code *code,
		      struct opd_jit_details *ret);
};

extern const struct opd_jit_format opd_perf_map_format, opd_jitdump_format;

struct opd_jit_file {
	const struct opd_host *host;
	const struct opd_jit_format *format;
	int fd;
	int replaced_fd; /* the file that last had its path, and has the older entries; or -1 */
	char *path;
	uint64_t inode;
	uint64_t offset; /* of the first entry that has not been read */
	uint64_t size; /* of the file, when it was last read */
	uint64_t ends_hash; /* of the first and last bytes read, which tell if it is written anew */
	OP_VEC(struct opd_jit_code) codes; /* in the order announced */
	uint32_t last_serial;
	size_t pruned_count; /* of the codes, after they were last pruned */
	uint32_t number; /* among its process's files */
	/* If it is the file of a process from which this one was forked: when that was. Or 0. */
	uint64_t forked_ns;
	bool writer_has_ended;

	/* Everything that was announced before this is known. Writers that buffer hold it back. */
	uint64_t known_until_ns;
	uint64_t created_ns; /* when the file was made, at the earliest; 0 if that is not known */
	uint64_t written_ns; /* when the file was last written, at the latest */
	bool is_skipping; /* a perf map: the rest of a line that is too long */
	uint64_t lead_offset; /* a jitdump: of the lines that belong to the next load; or 0 */
	uint32_t pid; /* a jitdump: as its header has it */
	/* A jitdump: how many more entries moves may look through this time. */
	size_t search_budget;
	bool has_times;
	bool is_abandoned;
	const char *complaint; /* what was wrong with it, for its reader to report and clear */
};

/* Takes the descriptor. */
struct opd_jit_file *opd_jit_file_create(const struct opd_host *host,
					 const struct opd_jit_format *format, int fd,
					 const char *path);
/* What has been read of a parent's file, for a child to go on from. NULL if it cannot be had. */
struct opd_jit_file *opd_jit_file_copy(const struct opd_jit_file *file);
/* Goes on with another file that has taken its path, as if it had been written anew. */
void opd_jit_file_take_over(struct opd_jit_file *file, struct opd_jit_file *successor);
void opd_jit_file_destroy(struct opd_jit_file *file);

struct opd_jit_clock {
	uint64_t now_ns;
	int64_t wall_offset_ns;
};

/* Reads what is new, up to about `budget` bytes. */
void opd_jit_file_follow(struct opd_jit_file *file, struct opd_jit_clock clock, size_t budget);
/* False if the entry is no longer there. */
bool opd_jit_file_fetch(const struct opd_jit_file *file, const struct opd_jit_code *code,
			struct opd_jit_details *ret);
/* For formats: whether the next `size` bytes are the last that the writer meant to write. */
bool opd_jit_file_ends_after(const struct opd_jit_file *file, size_t size);
/* For formats. With a time of 0, the code is dated by the reading of the file. */
void opd_jit_file_add(struct opd_jit_file *file, struct opd_jit_code code, uint64_t time_ns);
/* Forgets code that other code had replaced by `time_ns`, and then the oldest, down to `limit`. */
void opd_jit_file_prune(struct opd_jit_file *file, uint64_t time_ns, size_t limit);

void opd_jit_details_deinit(struct opd_jit_details *details);

#endif
