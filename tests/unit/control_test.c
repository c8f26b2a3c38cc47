#include "tests/unit/test.h"

#include <errno.h>
#include <sys/stat.h>

#include "daemon/service/log.h"
#include "daemon/service/server.h"
#include "daemon/source/perf/sampler.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/control/client.h"
#include "libop/control/daemonrc.h"

static const struct op_daemonrc_options strict = { .path = "rc" };

static struct op_error *set(struct op_settings *settings, const char *option, const char *value)
{
	return op_setting_parse(op_setting_find(option), option, value, settings);
}

static void assert_setting(const struct op_settings *settings, const char *option, const char *text)
{
	OP_AUTO_FREE char *value = op_setting_format(op_setting_find(option), settings);

	assert_string_equal(value, text);
}

static void set_randomly(const struct op_setting *setting, uint64_t *seed, struct op_settings *ret)
{
	static const char *const texts[] = { "/a b/c", "/q\"'\\$x`#", "/ #", "/\xc3\xa9=;", "/\\" };
	static const char *const lists[] = { "kernel", "cpu,thread", "all", "lib" };
	uint64_t amount = setting->min +
			  test_random(seed, OP_MIN(setting->max - setting->min, 1ULL << 50) + 1);
	OP_AUTO_FREE char *number =
		setting->kind == OP_SETTING_DURATION ?
			op_asprintf("%llums", (unsigned long long)(amount / OP_MILLISECOND)) :
			op_asprintf("%llu", (unsigned long long)amount);
	const char *value = setting->kind == OP_SETTING_TEXT	 ? texts[test_random(seed, 5)] :
			    setting->kind == OP_SETTING_SEPARATE ? lists[test_random(seed, 4)] :
			    setting->kind == OP_SETTING_EVENTS	 ? "cpu/a=1,b=2/:9000,cs" :
			    setting->kind == OP_SETTING_SWITCH	 ? "on" :
			    setting->kind == OP_SETTING_CHOICE	 ? setting->choices[1] :
								   number;

	assert_ok(set(ret, setting->option, value));
}

TEST(any_settings_survive_rewriting_any_earlier_file)
{
	OP_AUTO_FREE char *text = op_strdup("");
	uint64_t seed = 1;

	for (int round = 0; round < 60; round++) {
		OP_AUTO_SETTINGS written = { 0 };
		OP_AUTO_SETTINGS read = { 0 };
		OP_AUTO_FREE char *old_text = op_steal(text);

		op_for_each_setting (setting)
			if (test_random(&seed, 2))
				set_randomly(setting, &seed, &written);
		text = op_daemonrc_format(old_text, &written);
		assert_ok(op_daemonrc_parse(&strict, text, &read));
		assert_int_equal(op_settings_compare(&written, &read), 0);
	}
}

TEST(every_setting_goes_back_to_its_default)
{
	uint64_t seed = 2;

	op_for_each_setting (setting) {
		OP_AUTO_SETTINGS settings = { 0 };

		set_randomly(setting, &seed, &settings);
		assert_false(op_setting_is_default(setting, &settings));
		assert_ok(set(&settings, setting->option, "Default"));
		assert_true(op_setting_is_default(setting, &settings));
	}
}

TEST(the_defaults_shown_are_those_in_force)
{
	OP_AUTO_SETTINGS settings = { 0 };

	op_for_each_setting (setting)
		assert_ok(set(&settings, setting->option, setting->default_text));
	assert_int_equal(settings.frequency_hz, OP_DEFAULT_FREQUENCY_HZ);
	assert_int_equal(settings.flush_interval_ns, OPD_DEFAULT_FLUSH_INTERVAL_S * OP_SECOND);
	assert_int_equal(settings.keep_quota, OP_DEFAULT_KEEP_QUOTA);
}

TEST(a_file_reads_as_people_save_it)
{
	OP_AUTO_SETTINGS settings = { 0 };

	assert_ok(op_daemonrc_parse(&strict,
				    "\xef\xbb\xbf# mine\r\n\r\n  session_dir = /my data/a#1 \r\n"
				    "export Max-Size='2 GiB' # plenty\r\nSEPARATE_KERNEL=Yes\r\n"
				    "KEEP=\"Binaries\"\r\nchosen_events_0=cs:10\r\nFREQUENCY=1\r\n"
				    "FREQUENCY=49",
				    &settings));
	assert_setting(&settings, "session-dir", "/my data/a#1");
	assert_setting(&settings, "max-size", "2G");
	assert_setting(&settings, "separate", "library kernel");
	assert_setting(&settings, "keep", "binaries");
	assert_setting(&settings, "event", "cs:10");
	assert_setting(&settings, "frequency", "49");
}

TEST(a_bad_line_is_named)
{
	static const char *const cases[][2] = {
		{ "\nCALLGRAPH=deep", "rc, line 2: CALLGRAPH takes a whole number" },
		{ "FREQUENCY 99", "line 1: expected KEY=value" },
		{ "SESSION_DIR=\"/a", "quote is not closed" },
		{ "SESSION_DIR=$HOME/a", "variables are not expanded" },
		{ "SESSION_DIR=here", "begins with /" },
		{ "MAX_SIZE=1,5G", "takes a size" },
		{ "NR_CHOSEN=2\nCHOSEN_EVENTS_0=cs", "CHOSEN_EVENTS_1 is not set" },
		{ "NR_CHOSEN=0\nCHOSEN_EVENTS_0=cs", "CHOSEN_EVENTS_0 is set too" },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(cases); i++) {
		OP_AUTO_SETTINGS settings = { 0 };

		assert_error(op_daemonrc_parse(&strict, cases[i][0], &settings), cases[i][1]);
	}
}

TEST(rewriting_keeps_comments_and_unknown_lines)
{
	OP_AUTO_SETTINGS settings = { .frequency_hz = 49, .callgraph = 8 };
	OP_AUTO_FREE char *text =
		op_daemonrc_format("# a\nFREQUENCY=99\nLATER=1\ncallgraph=8 # b\n", &settings);

	assert_string_equal(text, "# a\nFREQUENCY=49\nLATER=1\ncallgraph=8 # b\n");
}

TEST(messages_take_later_fields_and_refuse_cut_ones)
{
	OP_AUTO_BUF packet = { 0 };
	struct op_request request;

	op_request_encode(&(struct op_request){ OP_COMMAND_SAVE, "name" }, &packet);
	for (size_t size = 0; size < packet.count; size++)
		assert_error(op_request_decode(packet.items, size, &request), "cannot read");
	op_buf_string(&packet, "a later field");
	assert_ok(op_request_decode(packet.items, packet.count, &request));
	assert_string_equal(request.name, "name");
	packet.items[4] = OP_COMMAND_COUNT;
	assert_error(op_request_decode(packet.items, packet.count, &request), "too old");
}

static void answer_sampling(void *context OP_UNUSED, const struct op_request *request OP_UNUSED,
			    int client_fd)
{
	opd_server_answer(client_fd, (struct op_reply){ .sampling = true }, NULL);
}

static int connect_client(int dir_fd)
{
	struct sockaddr_un address = op_control_address(dir_fd);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	return fd;
}

/* Returns the code of the reply. */
static int exchange(struct opd_server *server, int dir_fd, const struct op_buf *request)
{
	OP_AUTO_CLOSE int fd = connect_client(dir_fd);
	uint8_t packet[512];
	struct op_reply reply;

	assert_int_equal(send(fd, request->items, request->count, 0), request->count);
	for (int i = 0; i < 3; i++)
		opd_server_work(server);

	ssize_t size = recv(fd, packet, sizeof(packet), MSG_DONTWAIT);

	assert_true(size > 0);
	assert_ok(op_reply_decode(packet, (size_t)size, &reply));
	return reply.code;
}

TEST(silent_and_garbled_clients_hold_nobody_up)
{
	TEST_DIR(dir);
	OP_AUTO_CLOSE int dir_fd = open(dir, O_RDONLY | O_CLOEXEC);
	struct opd_server_options options = { dir_fd, .handle = answer_sampling };
	OP_AUTO(opd_server) *server = NULL;
	OP_AUTO_BUF request = { 0 };
	int silent[200];

	assert_ok(opd_server_create(&options, &server));
	for (size_t i = 0; i < OP_ARRAY_SIZE(silent); i++) {
		silent[i] = connect_client(dir_fd);
		opd_server_work(server);
	}
	op_buf_puts(&request, "GET / HTTP/1.0");
	assert_int_equal(exchange(server, dir_fd, &request), EPROTO);
	request.count = 0;
	op_request_encode(&(struct op_request){ .command = OP_COMMAND_STATUS }, &request);
	assert_int_equal(exchange(server, dir_fd, &request), 0);

	/* The service then starts a new worker, whose server makes the socket again. */
	assert_true(opd_server_maintain(server));
	assert_int_equal(unlinkat(dir_fd, OP_CONTROL_SOCKET, 0), 0);
	assert_false(opd_server_maintain(server));
	opd_server_destroy(op_steal(server));
	assert_ok(opd_server_create(&options, &server));
	assert_int_equal(exchange(server, dir_fd, &request), 0);
	for (size_t i = 0; i < OP_ARRAY_SIZE(silent); i++)
		close(silent[i]);
}

TEST(the_log_is_bounded_and_private)
{
	TEST_DIR(dir);
	OP_AUTO_CLOSE int dir_fd = open(dir, O_RDONLY | O_CLOEXEC);
	struct stat status;

	assert_int_equal(mkdirat(dir_fd, "samples", 0700), 0);
	for (int round = 0; round < 8; round++) {
		OP_AUTO(opd_log) *log = opd_log_create(OP_INFO);

		for (int i = 0; i < 1000; i++)
			op_notify(opd_log_notifier(log), OP_WARNING, "%2000d", i);
		assert_ok(opd_log_open(log, &(struct opd_log_options){ .session_dir_fd = dir_fd }));
	}
	assert_int_equal(fstatat(dir_fd, "samples/" OP_DAEMON_LOG ".old", &status, 0), 0);
	assert_in_range(status.st_size, 1, OPD_LOG_MAX_SIZE);
	assert_int_equal(status.st_mode & 0777, 0600);

	OP_AUTO_BUF text = { 0 };

	assert_ok(op_file_read(dir_fd, "samples/" OP_DAEMON_LOG, OPD_LOG_MAX_SIZE, &text));
	assert_non_null(strstr(op_buf_text(&text), "744 notices came too fast"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_settings_survive_rewriting_any_earlier_file),
		cmocka_unit_test(every_setting_goes_back_to_its_default),
		cmocka_unit_test(the_defaults_shown_are_those_in_force),
		cmocka_unit_test(a_file_reads_as_people_save_it),
		cmocka_unit_test(a_bad_line_is_named),
		cmocka_unit_test(rewriting_keeps_comments_and_unknown_lines),
		cmocka_unit_test(messages_take_later_fields_and_refuse_cut_ones),
		cmocka_unit_test(silent_and_garbled_clients_hold_nobody_up),
		cmocka_unit_test(the_log_is_bounded_and_private),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
