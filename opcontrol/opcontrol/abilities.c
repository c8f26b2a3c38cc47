#include "opcontrol/opcontrol/abilities.h"

#include <pwd.h>
#include <sys/utsname.h>

#include "daemon/source/perf/options.h"
#include "libop/base/text.h"
#include "libop/event/open.h"
#include "opcontrol/opcontrol/trials.h"

enum { INDENT = 22, WIDTH = 80 };

enum verdict { NO, PARTLY, YES };

/* Each way out is numbered and printed once, below the rows, as one often mends several. */
struct screen {
	const struct trials *trials;
	char *user;
	bool is_root;
	struct op_string_vec ways;
};

/* Breaks the text between words. It begins in the column `indent`, as each further line does. */
static void put_wrapped(const char *text, int indent)
{
	OP_AUTO_STRINGS words = { 0 };
	size_t column = (size_t)indent;

	op_split(text, ' ', &words);
	op_for_each (word, &words) {
		if (word > words.items && column + 1 + strlen(*word) >= WIDTH)
			column = (size_t)printf("\n%*s", indent, "") - 1;
		else if (word > words.items)
			column += (size_t)printf(" ");
		column += (size_t)printf("%s", *word);
	}
	putchar('\n');
}

/* Returns its number. What follows a newline is a command, and stays on one line. */
OP_PRINTF(2, 3) static size_t add_way(struct screen *screen, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	OP_AUTO_FREE char *text = op_vasprintf(format, args);

	va_end(args);
	for (size_t i = 0; i < screen->ways.count; i++)
		if (!strcmp(screen->ways.items[i], text))
			return i + 1;
	op_vec_push(&screen->ways, op_steal(text));
	return screen->ways.count;
}

/* `way` is a number from add_way(), or 0. */
static void put_row(const char *name, enum verdict verdict, const char *detail, size_t way)
{
	static const char *const verdicts[] = { "no", "partly", "yes" };
	OP_AUTO_FREE char *text = way ? op_asprintf("%s [%zu]", detail, way) : op_strdup(detail);

	printf("%-15s%-7s", name, verdicts[verdict]);
	put_wrapped(text, INDENT);
}

static size_t way_by_sudo(struct screen *screen)
{
	return add_way(screen,
		       "Have root record, while the command and the profile stay yours:\n"
		       "sudo operf --user=%s -g COMMAND",
		       screen->user);
}

static size_t way_to_sample(struct screen *screen)
{
	if (!screen->is_root && op_perf_setting("paranoid", 0) > OP_HIGHEST_USABLE_PARANOIA)
		return way_by_sudo(screen);
	return add_way(screen, "In a container, add CAP_PERFMON and let the seccomp profile allow "
			       "perf_event_open. Otherwise the kernel needs CONFIG_PERF_EVENTS.");
}

static size_t way_to_machine(struct screen *screen)
{
	return screen->is_root ? way_to_sample(screen) :
				 add_way(screen, "Record it as root:\nsudo opcontrol --start");
}

static size_t way_to_bpf(struct screen *screen)
{
	const struct op_error *lack = screen->trials->bpf_lack;

	if (!screen->is_root)
		return way_by_sudo(screen);

	const char *reason = lack ? lack->message : "whole CPUs cannot be watched";

	return add_way(
		screen,
		"BPF needs CAP_BPF and CAP_PERFMON, a kernel with BTF, and a build made with "
		"clang. Here: %.*s",
		(int)strcspn(reason, "\n"), reason);
}

static void put_targets(struct screen *screen)
{
	const struct trials *trials = screen->trials;

	if (trials->samples_kernel)
		put_row("Your commands", YES, "in user space and in the kernel", 0);
	else
		put_row("Your commands", PARTLY, "in user space only", way_by_sudo(screen));
	if (!trials->samples_machine)
		put_row("Whole machine", NO, "only your own processes can be sampled",
			way_to_machine(screen));
	else if (!trials->sees_processes)
		put_row("Whole machine", PARTLY, "processes outside this container have no names",
			add_way(screen, "Share the host's process ids:\ndocker run --pid=host"));
	else if (trials->hidden.count)
		put_row("Whole machine", PARTLY, "some programs or cgroups will have no names",
			add_way(screen, "Here, %s", trials->hidden.items[0]));
	else
		put_row("Whole machine", YES, "every process, with opcontrol --start", 0);
}

static void put_counters(struct screen *screen)
{
	if (screen->trials->has_counters)
		put_row("Counters", YES, "cycles are sampled; ophelp lists the other events", 0);
	else
		put_row("Counters", NO, "the timer is sampled instead, which shows CPU time",
			add_way(screen, "Cache misses and the like need the CPU's counters. In a "
					"virtual machine, have its host turn the virtual PMU on."));
}

static void put_kernel_names(struct screen *screen)
{
	const struct trials *trials = screen->trials;

	if (trials->samples_kernel && trials->sees_kernel_addresses)
		put_row("Kernel names", YES, "from /proc/kallsyms", 0);
	else
		put_row("Kernel names", NO,
			trials->samples_kernel ? "the kernel hides its addresses" :
						 "time in the kernel is one sum, [unsampled]",
			screen->is_root ?
				add_way(screen, "Run sysctl kernel.kptr_restrict=1, and in "
						"a container add CAP_SYSLOG.") :
				way_by_sudo(screen));
}

static void put_stacks(struct screen *screen)
{
	OP_AUTO_FREE char *part = op_asprintf("unwound from the innermost %d KB of each",
					      OPD_DEFAULT_STACK_SIZE >> 10);

	if (screen->trials->has_bpf)
		put_row("Stacks", YES, "deep ones too, with no frame pointers needed", 0);
	else if (screen->trials->copies_stacks)
		put_row("Stacks", PARTLY, part, way_to_bpf(screen));
	else
		put_row("Stacks", PARTLY, "by frame pointers only, as this kernel copies no stack",
			add_way(screen,
				"Build with -fno-omit-frame-pointer, and give --unwind=fp."));
}

static void put_runtimes(struct screen *screen)
{
	const struct trials *trials = screen->trials;
	OP_AUTO_FREE char *refused =
		op_asprintf("the kernel refused the BPF programs for %.*s",
			    (int)trials->refused_captures.count, trials->refused_captures.items);

	if (!trials->reads_memory)
		put_row("Runtimes", NO, "a command's memory cannot be read",
			screen->is_root ? add_way(screen, "Add CAP_SYS_PTRACE, and keep "
							  "kernel.yama.ptrace_scope below 3.") :
					  way_by_sudo(screen));
	else if (!trials->has_bpf)
		put_row("Runtimes", PARTLY, "Java, and approximate frames of Python and PHP",
			way_to_bpf(screen));
	else if (trials->refused_captures.count)
		put_row("Runtimes", PARTLY, refused,
			add_way(screen, "A newer kernel may take them; operf -g --verbose says why "
					"this one does not."));
	else
		put_row("Runtimes", YES, "Python, Java, Node.js, PHP, Ruby and Perl", 0);
}

static void put_waits(struct screen *screen)
{
	const struct trials *trials = screen->trials;

	if (trials->hooks_waits) {
		put_row("Waits", YES, "--wall records each with its own stack", 0);
		return;
	}

	size_t way = trials->has_bpf ?
			     add_way(screen, "This kernel refused the hooks in its "
					     "scheduler; operf --wall --verbose says why.") :
			     way_to_bpf(screen);

	if (trials->sees_switches && trials->reads_memory)
		put_row("Waits", PARTLY, "--wall, for one command, with estimated stacks", way);
	else
		put_row("Waits", NO, "their stacks cannot be had", way);
}

static void put_rows(struct screen *screen)
{
	static const char *const rest[] = { "Whole machine", "Counters", "Kernel names",
					    "Stacks",	     "Runtimes", "Waits" };

	if (!screen->trials->samples_commands) {
		put_row("Your commands", NO, "the kernel lets you sample nothing",
			way_to_sample(screen));
		for (size_t i = 0; i < OP_ARRAY_SIZE(rest); i++)
			put_row(rest[i], NO, "for the same reason",
				(i ? way_to_sample : way_to_machine)(screen));
		return;
	}
	put_targets(screen);
	put_counters(screen);
	put_kernel_names(screen);
	put_stacks(screen);
	put_runtimes(screen);
	put_waits(screen);
}

struct op_error *abilities_print(void)
{
	OP_CLEANUP(trials_deinit) struct trials trials = { 0 };
	const struct passwd *account = getpwuid(geteuid());
	OP_AUTO_FREE char *user = op_printable(account ? account->pw_name : "NAME");
	struct screen screen = { &trials, user, geteuid() == 0, { 0 } };
	struct utsname kernel = { 0 };

	OP_TRY(trials_run(&trials));
	uname(&kernel);
	printf("For the user %s, on Linux %s with perf_event_paranoid at %ld:\n\n",
	       account ? user : "who asks", kernel.release, op_perf_setting("paranoid", 2));
	put_rows(&screen);
	if (screen.ways.count)
		puts("\nTo get the rest:");
	for (size_t i = 0; i < screen.ways.count; i++) {
		int indent = printf("[%zu] ", i + 1);
		char *command = screen.ways.items[i];

		put_wrapped(strsep(&command, "\n"), indent);
		if (command)
			printf("%*s  %s\n", indent, "", command);
	}
	op_string_vec_deinit(&screen.ways);
	return ferror(stdout) ? op_error_errno("cannot write the answer") : NULL;
}
