/* Made-up flushes, and sums by which what a session holds can be compared with them. */
#ifndef TESTS_UNIT_SESSIONS_H
#define TESTS_UNIT_SESSIONS_H

#include "libop/base/buf.h"
#include "libop/base/clock.h"
#include "libop/store/reader.h"
#include "libop/store/writer.h"
#include "tests/unit/test.h"

/* Midnight, UTC. */
#define TEST_DAY_ZERO (20000 * OP_DAY)

/*
 * Ten seconds from `start_wall_ns`, with about `size` counts and rows in every table. The session
 * in tests/data/format-1 was made from these, so they must not change.
 */
struct op_pack *test_flush_create(uint64_t seed, uint64_t start_wall_ns, uint32_t size);
struct op_id test_image_id(uint32_t number);

/* Depends on every count, arc and tally but not on their order or ids, and adds up across packs. */
uint64_t test_pack_sum(const struct op_pack *pack, bool with_windows);
/* The same contents, in every table. */
void assert_packs_equal(const struct op_pack *a, const struct op_pack *b);
uint64_t test_pack_samples(const struct op_pack *pack);

/* Gathers the warnings, one a line. */
struct op_notifier test_notifier(struct op_buf *warnings);
/* Fails the test on an error or a warning. A session that holds nothing gives an empty pack. */
struct op_pack *test_session_read(const char *dir, const char *session,
				  const struct op_selection *selection);
uint64_t test_session_sum(const char *dir, const char *session);

struct op_writer *test_writer_create(const char *dir);
/* Appends a made-up flush, adds it to `model` unless that is NULL, and returns its sum. */
uint64_t test_append(struct op_writer *writer, uint64_t seed, uint64_t start_wall_ns, uint32_t size,
		     struct op_pack *model);
/* A moment in one long boot, whose wall clock is right. */
struct op_now test_now(uint64_t wall_ns);
/* Maintains at both moments, so that what has been written is seen to age in between. */
struct op_error *test_wait(struct op_writer *writer, uint64_t from_wall_ns, uint64_t to_wall_ns);
/* Keeps a file of `size` bytes. */
struct op_error *test_keep(struct op_writer *writer, struct op_id id, size_t size);

/* These take paths below `dir`. */
void test_file_write(const char *dir, const char *path, const void *bytes, size_t size);
bool test_file_exists(const char *dir, const char *path);
/* Appends the paths of all the files below `dir`/`path`, as seen from `dir`. */
void test_files_list(const char *dir, const char *path, struct op_string_vec *ret);

#endif
