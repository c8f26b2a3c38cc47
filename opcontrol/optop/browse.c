/* The terminal: taking it, waiting for keys, signals and samples, and giving it back. */
#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include "libop/base/clock.h"
#include "opcontrol/optop/draw.h"

/* Last: its macros take many common names. */
#include <curses.h>
#include <term.h>

#define ESCAPE_DELAY_MS 25
/* After a slow refresh, the next waits this many times as long as it took. */
#define REST_FACTOR 10

bool optop_can_browse(struct op_notifier notifier)
{
	int status;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return false;

	bool is_known = setupterm(NULL, STDOUT_FILENO, &status) == OK;
	bool can_move = is_known && cursor_address;

	if (is_known)
		del_curterm(cur_term);
	if (can_move)
		setlocale(LC_CTYPE, "");
	else
		op_notify(notifier, OP_INFO,
			  "TERM names no terminal that can be drawn on, so this is plain text");
	return can_move;
}

/* Stops as the default action would, which the kernel skips where no shell could continue us. */
static void suspend(const struct opd_worker *worker)
{
	sigset_t set;

	endwin();
	opd_worker_tell(worker, OPD_WORKER_SUSPENDED);
	sigemptyset(&set);
	sigaddset(&set, SIGTSTP);
	signal(SIGTSTP, SIG_DFL);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static void read_signals(int fd, const struct opd_worker *worker)
{
	struct signalfd_siginfo info;
	struct winsize size;

	while (read(fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGTSTP)
			suspend(worker);
		/* After SIGSTOP, a shell has put its own modes in place. */
		if (info.ssi_signo == SIGCONT && !isendwin())
			endwin();
	}
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, true);
}

static void read_keys(struct optop_browser *browser)
{
	for (int key; !browser->quitting && (key = getch()) != ERR;) {
		if (key == '\f')
			clearok(curscr, true);
		else if (key != KEY_RESIZE)
			optop_browser_press(browser, key);
	}
}

static void browse(struct optop_browser *browser, int signal_fd)
{
	struct optop_feed *feed = browser->display->feed;
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN },
				{ signal_fd, POLLIN },
				{ optop_feed_fd(feed), POLLIN } };
	uint64_t rested_ns = 0;

	while (!browser->quitting) {
		optop_draw(browser);
		poll(fds, OP_ARRAY_SIZE(fds), -1);
		if (fds[0].revents & ~POLLIN)
			return;
		if (fds[1].revents)
			read_signals(signal_fd, browser->display->worker);
		if (fds[0].revents)
			read_keys(browser);

		struct optop_news news = optop_feed_read(feed);
		uint64_t now_ns = op_clock_ns(CLOCK_MONOTONIC);
		uint64_t used_ns = op_clock_ns(CLOCK_PROCESS_CPUTIME_ID);

		if (news.stage == OPTOP_CLOSING)
			return;
		browser->notice = news.notice;
		browser->ended = news.stage == OPTOP_ENDED;
		if (!news.has_packs || browser->paused || (now_ns < rested_ns && !browser->ended))
			continue;
		optop_browser_refresh(browser);
		rested_ns =
			now_ns + REST_FACTOR * (op_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - used_ns);
	}
}

struct op_error *optop_browse(const struct optop_display *display)
{
	OP_CLEANUP(optop_browser_deinit) struct optop_browser browser;
	sigset_t set;

	optop_browser_init(&browser, display);
	optop_terminal_signals(&set);

	OP_AUTO_CLOSE int signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);

	if (signal_fd < 0)
		return op_error_errno("cannot catch signals");
	/* Otherwise curses ignores it during each update, which discards one that is pending. */
	signal(SIGTSTP, SIG_IGN);

	SCREEN *screen = newterm(NULL, stdout, stdin);

	if (!screen)
		return op_error_new(EIO, "cannot draw on this terminal; use --plain");
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	optop_draw_init();
	browse(&browser, signal_fd);
	endwin();
	delscreen(screen);
	return NULL;
}
