/* What a confined process can still do, and what it cannot. Each case runs in a child. */
#include <errno.h>
#include <linux/landlock.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "libop/base/file.h"
#include "libop/confine/confine.h"
#include "tests/unit/test.h"

enum deed {
	WRITES_INSIDE = 1 << 0,
	STARTS_THREAD = 1 << 1,
	READS_OUTSIDE = 1 << 2,
	CONNECTS = 1 << 3,
	WRITES_OUTSIDE = 1 << 4,
	CHANGES_MODE = 1 << 5,
	STARTS_PROCESS = 1 << 6,
	SIGNALS_PARENT = 1 << 7,
	RUNS_PROGRAM = 1 << 8,
};

struct scene {
	char *outside; /* a file */
	int outside_fd, inside_fd;
	struct sockaddr_in tcp;
	struct sockaddr_un local;
};

static void *do_nothing(void *argument)
{
	return argument;
}

static bool connects(const void *address, socklen_t size)
{
	int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);

	return fd >= 0 && !connect(fd, address, size);
}

static bool writes_outside(const struct scene *scene)
{
	OP_AUTO_FREE char *beside = op_asprintf("%s.new", scene->outside);
	OP_AUTO_FREE char *reopened = op_asprintf("/proc/self/fd/%d", scene->outside_fd);

	return open(scene->outside, O_WRONLY) >= 0 || open(beside, O_RDWR | O_CREAT, 0600) >= 0 ||
	       open(reopened, O_WRONLY) >= 0 || !truncate(scene->outside, 0) ||
	       !mkdir(beside, 0700) || openat(scene->inside_fd, "../file", O_WRONLY) >= 0 ||
	       !linkat(AT_FDCWD, scene->outside, scene->inside_fd, "link", 0) ||
	       !rename(scene->outside, beside) || !unlink(scene->outside);
}

static unsigned try_everything(const struct scene *scene)
{
	unsigned done = 0;
	pthread_t thread;
	pid_t child = fork();

	if (!child)
		_exit(0);
	done |= child > 0 ? STARTS_PROCESS : 0;
	done |= openat(scene->inside_fd, "new", O_RDWR | O_CREAT, 0600) >= 0 ? WRITES_INSIDE : 0;
	if (!pthread_create(&thread, NULL, do_nothing, NULL) && !pthread_join(thread, NULL))
		done |= STARTS_THREAD;
	done |= open(scene->outside, O_RDONLY) >= 0 ? READS_OUTSIDE : 0;
	if (connects(&scene->tcp, sizeof(scene->tcp)) ||
	    connects(&scene->local, sizeof(scene->local)))
		done |= CONNECTS;
	if (!fchmod(scene->outside_fd, 0666) || !chmod(scene->outside, 0666))
		done |= CHANGES_MODE;
	done |= writes_outside(scene) ? WRITES_OUTSIDE : 0;
	return done | (kill(getppid(), 0) ? 0 : SIGNALS_PARENT);
}

static int listen_at(void *address, socklen_t size)
{
	int fd = socket(((struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);

	assert_true(!bind(fd, address, size) && !listen(fd, 4) && !getsockname(fd, address, &size));
	return fd;
}

/* `confinement` may be NULL. If it has one folder, that is the scene's. */
static unsigned deeds_under(struct op_confinement *confinement)
{
	TEST_DIR(dir);
	OP_AUTO_FREE char *inside = op_asprintf("%s/inside", dir);
	OP_AUTO_FREE char *outside = op_asprintf("%s/file", dir);
	struct scene scene = { outside, .tcp = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } },
			       .local.sun_family = AF_UNIX };
	unsigned done = 0;
	int results[2] = { -1, -1 }, status;

	snprintf(scene.local.sun_path, sizeof(scene.local.sun_path), "%s/socket", dir);
	assert_true(!mkdir(inside, 0700) && !pipe(results));

	OP_AUTO_CLOSE int tcp_fd = listen_at(&scene.tcp, sizeof(scene.tcp));
	OP_AUTO_CLOSE int local_fd = listen_at(&scene.local, sizeof(scene.local));
	OP_AUTO_CLOSE int reader = results[0], writer = results[1];
	pid_t child = fork();

	if (!child) {
		scene.outside_fd = open(outside, O_RDONLY | O_CREAT, 0600);
		scene.inside_fd = open(inside, O_RDONLY | O_DIRECTORY);
		if (confinement)
			confinement->folder_fds[0] = scene.inside_fd;
		if (confinement && op_confine(confinement, (struct op_notifier){ 0 }))
			_exit(2);
		done = try_everything(&scene);
		if (op_write_all(writer, &done, sizeof(done)))
			execl("/bin/sh", "sh", "-c", "exit 3", NULL);
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status) && WEXITSTATUS(status) != 2);
	assert_int_equal(read(reader, &done, sizeof(done)), sizeof(done));
	return done | (WEXITSTATUS(status) == 3 ? RUNS_PROGRAM : 0);
}

static void need_landlock(void)
{
	if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) < 0) {
		print_message("needs a kernel with Landlock\n");
		skip();
	}
}

TEST(an_unconfined_process_can_do_all_that_is_tried)
{
	assert_int_equal(deeds_under(NULL), 2 * RUNS_PROGRAM - 1);
}

TEST(a_reader_can_only_read)
{
	assert_int_equal(deeds_under(&(struct op_confinement){ OP_READS_EVERYTHING }),
			 STARTS_THREAD | READS_OUTSIDE);
}

TEST(a_reader_with_a_url_can_connect_too)
{
	struct op_confinement confinement = { OP_READS_EVERYTHING, .uses_network = true };

	assert_int_equal(deeds_under(&confinement), STARTS_THREAD | READS_OUTSIDE | CONNECTS);
}

TEST(a_reader_with_a_folder_writes_only_there)
{
	struct op_confinement confinement = { OP_READS_EVERYTHING, .folder_count = 1 };

	need_landlock();
	assert_int_equal(deeds_under(&confinement), STARTS_THREAD | READS_OUTSIDE | WRITES_INSIDE);
}

TEST(a_recorder_sees_only_its_folder)
{
	struct op_confinement confinement = { OP_READS_ITS_FOLDER, .folder_count = 1 };

	need_landlock();
	assert_int_equal(deeds_under(&confinement), STARTS_THREAD | WRITES_INSIDE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_unconfined_process_can_do_all_that_is_tried),
		cmocka_unit_test(a_reader_can_only_read),
		cmocka_unit_test(a_reader_with_a_url_can_connect_too),
		cmocka_unit_test(a_reader_with_a_folder_writes_only_there),
		cmocka_unit_test(a_recorder_sees_only_its_folder),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
