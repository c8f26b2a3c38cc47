/* cmocka with the headers that it needs first, and assertions on errors. */
#ifndef TESTS_UNIT_TEST_H
#define TESTS_UNIT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "libop/base/error.h"

#define TEST(name) static void name(void **state OP_UNUSED)

void assert_ok_at(struct op_error *error, const char *file, int line);
void assert_error_at(struct op_error *error, const char *part, const char *file, int line);

#define assert_ok(call) assert_ok_at(call, __FILE__, __LINE__)
/* The call fails, with `part` in its message. */
#define assert_error(call, part) assert_error_at(call, part, __FILE__, __LINE__)

/* A seeded generator, the same everywhere: a number below `limit`. */
uint64_t test_random(uint64_t *seed, uint64_t limit);

/* A new private folder, removed with all that it holds at the end of the scope. */
#define TEST_DIR(name) OP_CLEANUP(test_dir_remove) char *name = test_dir_create()
char *test_dir_create(void);
void test_dir_remove(char **path);

#endif
