/* What optrace's privileged half refuses its worker. The only processes are the test's children. */
#include <errno.h>

#include "libop/event/child.h"
#include "libprobe/arm/armer.h"
#include "libprobe/arm/bpf.h"
#include "tests/unit/test.h"

static struct pr_spec spec = { .kind = PR_SPEC_ENTRY, .image = (char *)"./app" }, *specs = &spec;
static struct pr_channel channel = { .probes = { &specs, 1, 1 } };
static const struct pr_channel_vec channels = { &channel, 1, 1 };

static bool is_sound(struct pr_request request)
{
	return pr_request_is_sound(
		&(struct pr_terms){ .channels = &channels, .is_privileged = true }, &request);
}

static void a_value_is_a_short_program_that_keeps_within_its_stack(void **state OP_UNUSED)
{
	assert_true(is_sound((struct pr_request){ PR_ADD_VALUE, .count = PR_MAX_DEPTH }));
	assert_false(is_sound((struct pr_request){ PR_ADD_VALUE, .count = PR_MAX_DEPTH + 1 }));
	assert_false(is_sound((struct pr_request){ PR_ADD_VALUE, .count = UINT32_MAX }));
	assert_false(is_sound((struct pr_request){ PR_ADD_VALUE }));
	assert_false(is_sound((struct pr_request){ PR_ADD_VALUE, .count = 3,
						   .ops[2] = { PR_OP_SHIFT_SIGNED + 1 } }));
	assert_false(is_sound(
		(struct pr_request){ PR_ADD_VALUE, .count = 2, .ops[1] = { PR_OP_LOAD, 9 } }));
}

static void only_what_the_command_line_needs_is_granted(void **state OP_UNUSED)
{
	assert_true(is_sound((struct pr_request){ PR_MAKE_PROGRAM }));
	assert_false(is_sound((struct pr_request){ PR_MAKE_PROGRAM, PR_IN_KERNEL }));
	assert_false(is_sound((struct pr_request){ PR_MAKE_PROGRAM, PR_IN_KERNEL,
						   .site_kind = PR_SITE_TRACEPOINT }));
	assert_false(is_sound((struct pr_request){ PR_MAKE_PROGRAM, .site_kind = PR_SITE_RETURN }));
	assert_false(is_sound((struct pr_request){ PR_MAKE_PROGRAM, .channel = 1 }));
	assert_true(is_sound((struct pr_request){ PR_LINK, .count = PR_MAX_SPOTS }));
	assert_false(is_sound((struct pr_request){ PR_LINK, .count = PR_MAX_SPOTS + 1 }));
	assert_false(is_sound(
		(struct pr_request){ PR_LINK, .count = 1, .spots[0].semaphore_offset = 8 }));
	assert_false(is_sound((struct pr_request){ PR_READ_COUNTERS + 1 }));
}

static int error_of(struct pr_armer *armer, struct pr_request request)
{
	struct pr_reply reply;

	op_cleanup_close(&(int){ pr_armer_answer(armer, &request, -1, &reply) });
	return reply.error;
}

/* No link comes with a file, so nothing is ever armed. */
static void only_the_target_is_probed(void **state OP_UNUSED)
{
	static const char *const command[] = { "true", NULL };
	OP_AUTO(op_child) *target = NULL;
	OP_AUTO(op_child) *stranger = NULL;
	OP_AUTO(pr_armer) *armer = NULL;

	assert_null(op_child_create(command, &target));
	assert_null(op_child_create(command, &stranger));

	struct pr_terms terms = { { OPD_TARGET_COMMAND, target->pid },
				  &channels,
				  .is_privileged = pr_bpf_is_allowed() };
	struct pr_request request = { terms.is_privileged ? PR_LINK : PR_OPEN_BREAKPOINT,
				      .count = 1 };

	assert_null(pr_armer_create(&terms, -1, getpid(), &armer));
	pr_armer_set_held(armer, true);
	if (terms.is_privileged) {
		assert_int_equal(error_of(armer, request), EINVAL);
		assert_int_equal(error_of(armer, (struct pr_request){ PR_MAKE_PROGRAM }), 0);
		assert_int_equal(error_of(armer, request), ECHILD);
	}
	request.pid = stranger->pid;
	assert_int_equal(error_of(armer, request), ECHILD);
	request.pid = getpid();
	assert_int_equal(error_of(armer, request), ESRCH);
	request.pid = target->pid;
	assert_int_not_equal(error_of(armer, request), ECHILD);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_value_is_a_short_program_that_keeps_within_its_stack),
		cmocka_unit_test(only_what_the_command_line_needs_is_granted),
		cmocka_unit_test(only_the_target_is_probed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
