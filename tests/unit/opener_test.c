/* What the opener grants a worker, and what it refuses one that has been captured. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "daemon/host/door.h"
#include "libop/base/file.h"
#include "tests/unit/test.h"

struct pair {
	struct op_event_target target;
	struct op_event event;
	struct op_event_list events;
	struct opd_opener opener;
	struct opd_pulse pulse;
	struct opd_door *door;
	int socket_fd;
};

static void pair_init(struct pair *pair)
{
	int ends[2] = { -1, -1 };

	pair->target.attr = (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
						      .config = PERF_COUNT_SW_CPU_CLOCK,
						      .sample_period = 1000000,
						      .disabled = 1,
						      .exclude_kernel = 1 };
	pair->event.targets.items = &pair->target;
	pair->events.events.items = &pair->event;
	pair->event.targets.count = pair->events.events.count = 1;
	pair->opener.events = &pair->events;
	pair->opener.cgroup_fd = pair->opener.filter_fd = -1;
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	assert_true(opd_opener_serve(&pair->opener, ends[0]));
	pair->door = opd_door_create(pair->socket_fd = ends[1], getpid(), &pair->pulse);
}

static void pair_deinit(struct pair *pair)
{
	opd_door_destroy(pair->door);
	while (opd_opener_is_busy(&pair->opener))
		continue;
}

#define PAIR(name)                                        \
	OP_CLEANUP(pair_deinit) struct pair name = { 0 }; \
	pair_init(&(name))

/* The errno value of a request that gave `fd`, or 0 if that can be read and not written. */
static int outcome(int fd)
{
	if (fd < 0)
		return errno;
	assert_int_equal(fcntl(fd, F_GETFL) & O_ACCMODE, O_RDONLY);
	close(fd);
	return 0;
}

static int ask_for(struct opd_door *door, const char *dir, const char *name, bool refuses_link)
{
	OP_AUTO_FREE char *path = op_asprintf("%s/%s", dir, name);

	return outcome(
		opd_door_open_file(door, &(struct opd_file_request){ path, -1, refuses_link }));
}

static void make_file(int dir_fd, const char *name, mode_t mode, const char *text)
{
	OP_AUTO_CLOSE int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, mode);

	assert_true(op_write_all(fd, text, strlen(text)));
}

TEST(only_code_and_what_names_it_is_handed_over)
{
	PAIR(pair);
	TEST_DIR(dir);
	OP_AUTO_CLOSE int dir_fd = open(dir, O_RDONLY | O_CLOEXEC);

	make_file(dir_fd, "letter", 0600, "Dear root");
	make_file(dir_fd, "app.debug", 0600, ELFMAG);
	make_file(dir_fd, "perf-7.map", 0600, "1000 10 f\n");
	assert_int_equal(symlinkat("letter", dir_fd, "perf-8.map"), 0);
	assert_int_equal(mkfifoat(dir_fd, "fifo", 0755), 0);

	assert_int_equal(ask_for(pair.door, dir, "app.debug", false), 0);
	assert_int_equal(ask_for(pair.door, dir, "perf-7.map", true), 0);
	assert_int_equal(ask_for(pair.door, "/proc/self", "exe", false), 0);
	assert_int_equal(ask_for(pair.door, dir, "letter", false), EPERM);
	assert_int_equal(ask_for(pair.door, dir, "perf-8.map", false), EPERM);
	assert_int_equal(ask_for(pair.door, dir, "perf-8.map", true), ELOOP);
	assert_int_equal(ask_for(pair.door, dir, "fifo", false), EINVAL);
	assert_int_equal(ask_for(pair.door, dir, ".", false), EINVAL);
	assert_int_equal(ask_for(pair.door, "/proc/self", "status", false), EINVAL);
}

TEST(only_the_listed_entries_of_proc_are_opened)
{
	PAIR(pair);
	char target[PATH_MAX];
	pid_t self = getpid();

	assert_int_equal(outcome(opd_door_open_proc(pair.door, "/proc/%d/mem", self)), 0);
	assert_int_equal(outcome(opd_door_open_proc(pair.door, "/proc/%d/environ", self)), EPERM);
	assert_int_equal(outcome(opd_door_open_proc(pair.door, "/proc/%d/../%d/mem", self, self)),
			 EPERM);
	assert_int_equal(outcome(opd_door_open_proc(pair.door, "/proc/%d/root/etc/passwd", self)),
			 EPERM);
	assert_false(opd_door_read_link(pair.door, "/proc/1/cwd", target));
	assert_int_equal(errno, EPERM);
}

TEST(no_working_folder_is_told_unless_scripts_are_captured)
{
	PAIR(pair);
	struct opd_reply reply;

	opd_door_ask(pair.door, &(struct opd_request){ OPD_FIND_FOLDER, getpid() }, -1, 0, &reply);
	assert_int_equal(reply.error, EPERM);
}

TEST(no_event_is_opened_that_was_not_chosen_or_that_copies_strangers_stacks)
{
	PAIR(pair);
	struct perf_event_attr other = pair.target.attr, trap = other, stacks = other;
	struct op_perf_scope self = { getpid(), -1 }, everyone = { -1, 0 };

	other.config = PERF_COUNT_SW_PAGE_FAULTS;
	trap.sigtrap = 1;
	stacks.sample_type = PERF_SAMPLE_STACK_USER;
	assert_int_equal(outcome(opd_door_open_event(pair.door, &other, self)), EPERM);
	assert_int_equal(outcome(opd_door_open_event(pair.door, &trap, self)), EPERM);
	assert_int_equal(outcome(opd_door_open_event(pair.door, &stacks, everyone)), EPERM);
}

static bool never_connects(void *context OP_UNUSED, uint32_t cpu OP_UNUSED, int event_fd OP_UNUSED)
{
	fail();
	return false;
}

TEST(the_output_of_bpf_programs_needs_the_programs_and_takes_no_stack_itself)
{
	struct opd_opener opener = { .cgroup_fd = -1, .filter_fd = -1 };
	OP_AUTO(opd_door) *door = opd_door_create_in_place(&opener);
	struct perf_event_attr output = { .type = PERF_TYPE_SOFTWARE,
					  .config = PERF_COUNT_SW_BPF_OUTPUT };
	struct op_perf_scope everyone = { -1, 0 };

	assert_int_equal(outcome(opd_door_open_event(door, &output, everyone)), EPERM);
	opener.bpf = (struct opd_opener_bpf){ &opener, -1, never_connects };
	output.sample_type = PERF_SAMPLE_STACK_USER;
	assert_int_equal(outcome(opd_door_open_event(door, &output, everyone)), EPERM);
}

TEST(waiting_threads_are_told_of_only_where_waits_are_recorded)
{
	struct opd_opener opener = { .cgroup_fd = -1, .filter_fd = -1 };
	OP_AUTO(opd_door) *door = opd_door_create_in_place(&opener);
	struct perf_event_attr output = { .type = PERF_TYPE_SOFTWARE,
					  .config = PERF_COUNT_SW_BPF_OUTPUT,
					  .config1 = OPD_OUTPUT_OF_WAITS };
	struct opd_request locate = { OPD_LOCATE_THREAD, gettid() };
	struct opd_reply reply;

	opener.bpf = (struct opd_opener_bpf){ &opener, -1, never_connects };
	assert_int_equal(
		outcome(opd_door_open_event(door, &output, (struct op_perf_scope){ -1, 0 })),
		EPERM);
	opd_door_ask(door, &(struct opd_request){ OPD_SWEEP_WAITS }, -1, 0, &reply);
	assert_int_equal(reply.error, EPERM);
	opd_door_ask(door, &locate, -1, 0, &reply);
	assert_int_equal(reply.error, EPERM);

	/* Two words, and none of the call's arguments. */
	opener.locates_threads = true;
	opd_door_ask(door, &locate, -1, 0, &reply);
	assert_int_equal(reply.error, 0);
	assert_ptr_equal(strchr(reply.text + 1, ' '), strrchr(reply.text, ' '));
}

TEST(a_request_of_another_size_or_kind_gets_nothing)
{
	PAIR(pair);
	struct opd_request request = { UINT32_MAX };
	struct opd_reply reply;
	int fd;

	memset(request.path, 'x', sizeof(request.path));
	assert_int_equal(outcome(opd_door_ask(pair.door, &request, -1, 0, &reply)), EPERM);
	assert_true(opd_message_send(pair.socket_fd, &request, sizeof(request) - 1, -1));
	assert_false(opd_message_receive(pair.socket_fd, &reply, sizeof(reply), &fd));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_code_and_what_names_it_is_handed_over),
		cmocka_unit_test(only_the_listed_entries_of_proc_are_opened),
		cmocka_unit_test(no_working_folder_is_told_unless_scripts_are_captured),
		cmocka_unit_test(
			no_event_is_opened_that_was_not_chosen_or_that_copies_strangers_stacks),
		cmocka_unit_test(
			the_output_of_bpf_programs_needs_the_programs_and_takes_no_stack_itself),
		cmocka_unit_test(waiting_threads_are_told_of_only_where_waits_are_recorded),
		cmocka_unit_test(a_request_of_another_size_or_kind_gets_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
