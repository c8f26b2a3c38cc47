/*
 * meter FILE COMMAND...: runs the command, waits for every process that it started, daemons too,
 * and appends to FILE: wall seconds, CPU seconds, and peak memory in MB (10^6 bytes).
 *
 * Memory is the processes' peak resident sizes added up, with their perf rings counted in full:
 * the kernel allocates a ring at once, but does not always count it as resident. As root, CPU
 * includes the time in the processes' BPF programs, which the kernel charges to whatever they
 * interrupt. It measures that for as long as a meter runs.
 */
#include <dirent.h>
#include <linux/bpf.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_PROGRAMS = 64 };

/* The BPF programs that were seen. They are held, so that their times outlast their owners. */
static struct program {
	unsigned id;
	int fd;
} programs[MAX_PROGRAMS];
static size_t program_count;

static int bpf(int command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static FILE *open_task_file(long pid, const char *name)
{
	char path[96];

	snprintf(path, sizeof(path), "/proc/%ld/task/%ld/%s", pid, pid, name);
	return fopen(path, "re");
}

static long field_kb(const char *line, const char *name)
{
	return strncmp(line, name, strlen(name)) ? 0 : strtol(line + strlen(name), NULL, 10);
}

static long process_kb(long pid)
{
	FILE *file = open_task_file(pid, "status");
	bool in_ring = false;
	char line[4352];
	long kb = 0;

	while (file && fgets(line, sizeof(line), file))
		kb += field_kb(line, "VmHWM:");
	if (file)
		fclose(file);
	file = open_task_file(pid, "smaps");
	while (file && fgets(line, sizeof(line), file)) {
		if (line[0] < 'A' || line[0] > 'Z')
			in_ring = strstr(line, "anon_inode:[perf_event]");
		else if (in_ring)
			kb += field_kb(line, "Size:") - field_kb(line, "Rss:");
	}
	if (file)
		fclose(file);
	return kb;
}

static void hold_program(unsigned id)
{
	union bpf_attr attr;

	for (size_t i = 0; i < program_count; i++)
		if (programs[i].id == id)
			return;
	memset(&attr, 0, sizeof(attr));
	attr.prog_id = id;
	if (program_count < MAX_PROGRAMS)
		programs[program_count++] =
			(struct program){ id, bpf(BPF_PROG_GET_FD_BY_ID, &attr) };
}

static void hold_programs_of(long pid)
{
	char path[300], line[128];

	snprintf(path, sizeof(path), "/proc/%ld/fdinfo", pid);

	DIR *fds = opendir(path);

	for (const struct dirent *entry; fds && (entry = readdir(fds));) {
		snprintf(path, sizeof(path), "/proc/%ld/fdinfo/%s", pid, entry->d_name);

		FILE *info = fopen(path, "re");

		while (info && fgets(line, sizeof(line), info))
			if (field_kb(line, "prog_id:"))
				hold_program((unsigned)field_kb(line, "prog_id:"));
		if (info)
			fclose(info);
	}
	if (fds)
		closedir(fds);
}

static double programs_seconds(void)
{
	double seconds = 0;

	for (size_t i = 0; i < program_count; i++) {
		struct bpf_prog_info info;
		union bpf_attr attr;

		memset(&info, 0, sizeof(info));
		memset(&attr, 0, sizeof(attr));
		attr.info.bpf_fd = (unsigned)programs[i].fd;
		attr.info.info_len = sizeof(info);
		attr.info.info = (unsigned long)&info;
		if (!bpf(BPF_OBJ_GET_INFO_BY_FD, &attr))
			seconds += (double)info.run_time_ns / 1e9;
	}
	return seconds;
}

static void time_programs(void)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.enable_stats.type = BPF_STATS_RUN_TIME;
	bpf(BPF_ENABLE_STATS, &attr);
}

static long parent_of(long pid)
{
	FILE *file = open_task_file(pid, "stat");
	char line[512];
	const char *name_end = file && fgets(line, sizeof(line), file) ? strrchr(line, ')') : NULL;

	if (file)
		fclose(file);
	return name_end ? strtol(name_end + strlen(") S "), NULL, 10) : 0;
}

/* Not every kernel lists a task's children, so this asks each process for its parents. */
static long descendants_kb(void)
{
	DIR *proc = opendir("/proc");
	long self = getpid(), kb = 0;

	if (!proc)
		return 0;
	for (const struct dirent *entry; (entry = readdir(proc));) {
		long pid = strtol(entry->d_name, NULL, 10), ancestor = pid;

		while (ancestor > 0 && ancestor != self)
			ancestor = parent_of(ancestor);
		if (ancestor == self && pid != self) {
			kb += process_kb(pid);
			hold_programs_of(pid);
		}
	}
	closedir(proc);
	return kb;
}

static double now_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Returns the wait status of `command`. SIGCHLD is blocked. */
static int watch(pid_t command, const sigset_t *child_signal, long *peak_kb)
{
	int command_status = 0;

	for (long pause_ms = 10;; pause_ms += pause_ms < 300 ? pause_ms : 0) {
		int status;
		pid_t ended;

		while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
			if (ended == command)
				command_status = status;
		}
		if (ended < 0)
			return command_status;
		if (sigtimedwait(child_signal, NULL, &(struct timespec){ 0, pause_ms * 1000000 }) <
		    0) {
			long kb = descendants_kb();

			*peak_kb = kb > *peak_kb ? kb : *peak_kb;
		}
	}
}

int main(int argc, char **argv)
{
	FILE *results = argc > 2 ? fopen(argv[1], "ae") : NULL;
	sigset_t child_signal, mask;
	struct rusage usage;
	long peak_kb = 0;

	if (!results || prctl(PR_SET_CHILD_SUBREAPER, 1)) {
		fputs("usage: meter FILE COMMAND...\n", stderr);
		return 2;
	}
	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child_signal, &mask);

	time_programs();

	double start = now_seconds();
	pid_t command = fork();

	if (command <= 0) {
		sigprocmask(SIG_SETMASK, &mask, NULL);
		if (command == 0)
			execvp(argv[2], argv + 2);
		perror(argv[2]);
		_exit(127);
	}
	int status = watch(command, &child_signal, &peak_kb);

	getrusage(RUSAGE_CHILDREN, &usage);
	fprintf(results, "%.6f %.6f %.3f\n", now_seconds() - start,
		(double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
			(double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6 +
			programs_seconds(),
		(double)(peak_kb > usage.ru_maxrss ? peak_kb : usage.ru_maxrss) * 1024 / 1e6);
	fclose(results);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
