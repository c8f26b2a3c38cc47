/*
 * A part is a range of flushes as it is stored: an epoch, with an index and further files, or one
 * frame of the journal, with all its sections together. Both are read alike, in three steps, each
 * dearer than the last: the head, the small tables, then blocks of rows.
 */
#ifndef OP_STORE_PART_H
#define OP_STORE_PART_H

#include "libop/store/graph.h"
#include "libop/store/layout.h"
#include "libop/store/load.h"
#include "libop/store/rows.h"

#define OP_RECORDER_SIZE 32

struct op_head {
	struct op_id session;
	uint64_t first, last; /* flushes */
	struct op_span span; /* holds all its windows and coverage */
	uint64_t grain_ns;
	uint64_t body_size; /* of a frame: the bytes after the head */
	/* When its last flush was written. Within a session folder, this never runs backwards. */
	uint64_t written_wall_ns;
	char recorder[OP_RECORDER_SIZE]; /* the command that wrote all its flushes, or "" */
	bool has_newer_columns; /* not stored */
};

/* Makes `recorder` that of one more part, or of the first. */
void op_recorder_merge(char recorder[OP_RECORDER_SIZE], const char *of_part, bool is_first);

/* Appends the container's header and the head. */
void op_head_write(struct op_buf *out, struct op_packer *packer, enum op_file_kind kind,
		   const struct op_head *head);
OP_MUST_CHECK struct op_error *op_head_read(struct op_input *input, enum op_file_kind kind,
					    struct op_head *ret);
/* What the header of each of its files holds, so that another part's file is noticed. */
uint32_t op_head_owner(const struct op_head *head);

struct op_part {
	struct op_unpacker *unpacker;
	struct op_head head;
	int fd; /* the index or the journal */
	uint64_t start, end; /* of the sections after the head */
	int dir_fd; /* of an epoch, which owns both; -1 for a frame */

	/* Once loaded. */
	struct op_pack *tables;
	struct op_u64_vec file_sizes; /* by number; 0 for none */
	struct op_string_vec losses; /* damage that was met when it was sealed */
	bool has_totals, has_load;
	bool has_newer_columns; /* in its head or tables, which were read without them */
};

/* `ret` is to be released whatever the result. Errors of these three are about `fd`'s file. */
OP_MUST_CHECK struct op_error *op_part_open_epoch(struct op_unpacker *unpacker, int session_fd,
						  const struct op_epoch_name *name,
						  struct op_part *ret);
OP_MUST_CHECK struct op_error *op_part_load(struct op_part *part);
/* Fails with OP_ENEWER if it has a section without which it cannot be read. Reads no payload. */
OP_MUST_CHECK struct op_error *op_part_check_sections(const struct op_part *part);
/* Checks every checksum of a frame or an index. */
OP_MUST_CHECK struct op_error *op_part_verify(const struct op_part *part);
void op_part_deinit(struct op_part *part);
#define OP_AUTO_PART(name) \
	OP_CLEANUP(op_part_deinit) struct op_part name = { .fd = -1, .dir_fd = -1 }

/* An OP_ENEWER for a part that can be read, but that writing it anew would rob of something. */
struct op_error *op_error_newer_columns(void);

/* Receives whole, checked blocks. With no function for a kind of block, it is only checked. */
struct op_visitor {
	struct op_span span; /* blocks outside it are passed over */
	const bool *wanted_files; /* by number; NULL for all */
	const bool *is_stopped; /* may be NULL; once it is true, all blocks are passed over */
	/* A second thread decodes each block of stacks while `graph` is given the one before. */
	bool decodes_ahead;
	void (*rows)(void *context, const struct op_row_vec *rows);
	/* May be NULL. The groups for which it returns true are left out of the rows. */
	bool (*take_group)(void *context, const struct op_row_group *group);
	void (*graph)(void *context, const struct op_graph *graph);
	void (*symbols)(void *context, const struct op_pack *names);
	void (*load)(void *context, const struct op_load_vec *rows);
	/*
	 * Set by one that writes the part anew. It gets each optional section that this release
	 * does not know, whole, and unknown columns are then an error.
	 */
	void (*carry)(void *context, const struct op_cursor *section);
	/* May be NULL. Takes the first error of each file, which is NULL for the journal. */
	void (*fail)(void *context, const char *file, struct op_error *error);
	void *context;
};

/*
 * Visits a loaded part's sections of one type: samples, totals, summary, symbols, load, or stacks,
 * with which come arcs. The unknown sections of an index or a frame come with the load. Goes on
 * past damage where it can, and returns whether there was none.
 */
bool op_part_visit(const struct op_part *part, enum op_section_type type,
		   const struct op_visitor *visitor);

#endif
