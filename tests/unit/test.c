#include "tests/unit/test.h"

#include "libop/base/file.h"

void assert_ok_at(struct op_error *error, const char *file, int line)
{
	if (error)
		fail_msg("%s:%d: %s", file, line, error->message);
}

void assert_error_at(struct op_error *error, const char *part, const char *file, int line)
{
	if (!error || !strstr(error->message, part))
		fail_msg("%s:%d: wanted an error with \"%s\", got: %s", file, line, part,
			 error ? error->message : "success");
	op_error_destroy(error);
}

uint64_t test_random(uint64_t *seed, uint64_t limit)
{
	*seed = *seed * 6364136223846793005U + 1442695040888963407U;
	return (*seed ^ *seed >> 32) % limit;
}

char *test_dir_create(void)
{
	const char *parent = getenv("TMPDIR");
	char *path = op_asprintf("%s/oplens-test-XXXXXX", parent ? parent : "/tmp");

	assert_non_null(mkdtemp(path));
	return path;
}

void test_dir_remove(char **path)
{
	assert_ok(op_remove_tree(AT_FDCWD, *path));
	free(*path);
}
