#include "opcontrol/optrace/supervise.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "libop/base/clock.h"
#include "libop/base/proc.h"
#include "libop/cli/cli.h"
#include "libprobe/arm/armer.h"
#include "libprobe/arm/bpf.h"
#include "libprobe/arm/ptracer.h"
#include "libprobe/survivors.h"
#include "libprobe/tracer.h"
#include "opcontrol/common/session.h"
#include "opcontrol/optrace/work.h"

/* The worker is not trusted to keep a list within bounds. */
enum { MAX_SURVIVORS = 1 << 16 };

/* How far the present worker has come. */
enum stage { PLANNING, ARMING, TRACING, FINISHING };

struct run {
	struct optrace_job job;
	struct op_child *child; /* or NULL */
	struct opd_supervisor *supervisor;
	struct pr_armer *armer;
	struct pr_ptracer ptracer; /* with no child, it is not used */
	int socket_fd; /* to the worker; -1 while there is none */
	int cgroup_fd, output_fd, signal_fd, process_fd, timer_fd;
	sigset_t signals;
	enum stage stage;
	bool has_begun, has_started, command_has_run;
	bool was_stopped; /* by a signal; a command is passed it instead */
	bool was_terminated; /* by SIGTERM */
	bool is_disarmed; /* the present worker has said PR_DISARMED */
	bool is_out_of_time; /* by --duration */
	bool awaits_verdict;
	enum pr_verdict verdict;
	struct pr_survivors survivors; /* of a command that ran on after tracing had ended */
	struct op_error *error; /* ours, which goes before the worker's */
};

static void run_deinit(struct run *run)
{
	op_cleanup_close(&run->socket_fd);
	opd_supervisor_destroy(run->supervisor);
	pr_armer_destroy(run->armer);
	pr_ptracer_deinit(&run->ptracer);
	pr_survivors_deinit(&run->survivors);
	op_cleanup_close(&run->cgroup_fd);
	op_cleanup_close(&run->output_fd);
	op_cleanup_close(&run->signal_fd);
	op_cleanup_close(&run->process_fd);
	op_cleanup_close(&run->timer_fd);
}

/* Only now, so that a bad probe empties no file, and Ctrl-C ends a long search at once. */
static struct op_error *begin_once(struct run *run)
{
	const struct optrace_options *options = run->job.options;
	const char *path = options->output_path;

	if (options->target.kind == OPD_TARGET_PROCESS &&
	    (run->process_fd = (int)syscall(SYS_pidfd_open, options->target.pid, 0)) < 0)
		return op_error_advise(op_error_errno("cannot follow %d", options->target.pid),
				       "--pid takes a process, and not one of its threads");
	if (path && strcmp(path, "-") != 0 &&
	    (run->output_fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) < 0)
		return op_error_errno("cannot write %s", path);
	if (options->subject)
		return NULL;
	if (options->target.kind == OPD_TARGET_CGROUP)
		OP_TRY(opd_cgroup_open(options->cgroup, &run->cgroup_fd));
	pthread_sigmask(SIG_BLOCK, &run->signals, NULL);
	run->signal_fd = signalfd(-1, &run->signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return run->signal_fd < 0 ? op_error_errno("cannot catch signals") : NULL;
}

static struct op_error *begin(struct run *run)
{
	if (!run->has_begun)
		OP_TRY(begin_once(run));
	run->has_begun = true;
	run->stage = ARMING;
	if (run->job.options->subject)
		return NULL;
	return pr_armer_create(&run->job.terms, run->cgroup_fd,
			       opd_supervisor_worker_pid(run->supervisor) ?: getpid(), &run->armer);
}

static bool serve(struct run *run);

static enum pr_verdict on_stop(void *context, pid_t execed_pid)
{
	struct run *run = context;

	/* Only a worker can tell whether ptrace would harm a new program. */
	run->verdict = execed_pid ? PR_LET_GO : PR_GO_ON;
	run->awaits_verdict = run->stage == TRACING && run->socket_fd >= 0 && !run->is_disarmed;
	if (run->awaits_verdict)
		opd_supervisor_order(run->supervisor, PR_ORDER_STOP + execed_pid);
	while (run->awaits_verdict && serve(run))
		continue;
	if (run->verdict == PR_KEEP_STOPPED && run->command_has_run)
		run->verdict = PR_GO_ON;
	if (run->verdict == PR_KEEP_STOPPED)
		kill(run->child->pid, SIGKILL);
	if (run->verdict == PR_LET_GO && run->armer)
		pr_armer_set_held(run->armer, false);
	run->command_has_run = true;
	return run->verdict;
}

static bool hold(struct run *run, bool stops_calls)
{
	struct pr_ptracer ptracer = { run->child, stops_calls, on_stop, run };

	if (run->has_started || run->ptracer.child || !run->child ||
	    !run->job.options->holds_command ||
	    (geteuid() != 0 && op_program_privilege(run->child->path)))
		return run->ptracer.child;

	struct op_error *error = pr_ptracer_seize(&ptracer);

	if (!error)
		run->ptracer = ptracer;
	pr_armer_set_held(run->armer, !error);
	op_notify_error(run->job.notifier,
			op_error_advise(error, "the first hits of each process and library may be "
					       "missed"));
	return run->ptracer.child;
}

static struct op_error *start_timer(struct run *run, uint64_t duration_ns)
{
	struct itimerspec once = { .it_value = op_timespec_of(duration_ns) };

	run->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	return run->timer_fd < 0 || timerfd_settime(run->timer_fd, 0, &once, NULL) ?
		       op_error_errno("cannot keep the time") :
		       NULL;
}

static struct op_error *start(struct run *run)
{
	run->stage = TRACING;
	if (run->has_started)
		return NULL;
	if (run->job.options->duration_ns)
		OP_TRY(start_timer(run, run->job.options->duration_ns));
	run->has_started = true;
	if (!run->child) {
		fputs("optrace: Tracing; press Ctrl-C to stop.\n", stderr);
		return NULL;
	}
	/* Root's probes are armed again after the exec. */
	if (geteuid() != 0)
		op_child_warn_if_privileged(run->child, run->job.notifier);
	return op_child_release(run->child);
}

/* Returns a descriptor, or -1. */
static int answer(struct run *run, const struct pr_request *request, int given_fd,
		  struct pr_reply *reply)
{
	if (request->kind == PR_DISARMED) {
		run->is_disarmed = true;
		run->awaits_verdict = false;
		reply->numbers[0] = run->was_terminated;
	} else if (request->kind == PR_STILL_RUNS) {
		if (run->survivors.pids.count < MAX_SURVIVORS)
			pr_survivors_add(&run->survivors, request->pid);
	} else if (run->error) {
		reply->error = ECANCELED;
	} else if (request->kind == PR_BEGIN && run->stage == PLANNING) {
		run->error = begin(run);
		reply->error = run->error ? ECANCELED : 0;
		return run->error ? -1 : fcntl(run->output_fd, F_DUPFD_CLOEXEC, 0);
	} else if (!run->armer) {
		reply->error = EINVAL;
	} else if (request->kind == PR_HOLD && run->stage == ARMING) {
		reply->numbers[0] = hold(run, request->flags & PR_STOPS_CALLS);
	} else if (request->kind == PR_ARMED && run->stage == ARMING) {
		run->error = start(run);
		reply->error = run->error ? ECANCELED : 0;
	} else if (request->kind == PR_RESUME && run->awaits_verdict &&
		   request->number <= PR_KEEP_STOPPED) {
		run->verdict = (enum pr_verdict)request->number;
		run->awaits_verdict = false;
	} else {
		return pr_armer_answer(run->armer, request, given_fd, reply);
	}
	return -1;
}

/* Waits for one request. False if the worker has gone instead. */
static bool serve(struct run *run)
{
	struct pr_request request;
	struct pr_reply reply = { 0 };
	OP_AUTO_CLOSE int given_fd = -1, fd = -1;

	if (opd_message_receive(run->socket_fd, &request, sizeof(request), &given_fd)) {
		fd = answer(run, &request, given_fd, &reply);
		if (opd_message_send(run->socket_fd, &reply, sizeof(reply), fd))
			return true;
	}
	op_cleanup_close(&run->socket_fd);
	return false;
}

/* For each new worker. To the second, a command is a process that runs already. */
static int give_socket(void *context)
{
	struct run *run = context;
	int ends[2] = { -1, -1 };

	pr_armer_destroy(op_steal(run->armer));
	if (run->has_started && run->child)
		run->job.terms.target.kind = OPD_TARGET_PROCESS;
	run->stage = PLANNING;
	run->is_disarmed = false;
	socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
	run->socket_fd = ends[0];
	return ends[1];
}

static void take_signals(struct run *run)
{
	struct signalfd_siginfo info;

	while (read(run->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;

		run->was_terminated |= number == SIGTERM;
		if (run->is_disarmed && run->socket_fd >= 0 &&
		    (number == SIGINT || number == SIGTERM || number == SIGQUIT))
			opd_supervisor_order(run->supervisor, PR_ORDER_GIVE_UP);
		if (run->child)
			op_child_pass_signal(run->child, number, (pid_t)info.ssi_pid);
		else
			run->was_stopped = true;
	}
}

/* Only once the probes are gone, so that the command's open calls were counted as such. */
static void time_out(struct run *run)
{
	OP_AUTO_FREE struct op_u32_vec family = { 0 };

	run->is_out_of_time = true;
	op_proc_list_family(run->child->pid, &family);
	op_for_each (pid, &family)
		pr_survivors_add(&run->survivors, (int32_t)*pid);
	kill(run->child->pid, SIGTERM);
}

/* Lets the command go on where it is held. Returns whether it has ended. */
static bool reap(struct run *run)
{
	if (!run->ptracer.child)
		return op_child_poll(run->child);
	pr_ptracer_work(&run->ptracer, opd_supervisor_worker_pid(run->supervisor));
	return run->child->ended;
}

/* Until the last worker has gone. One that dies before it traces would be followed by its like. */
static void watch(struct run *run)
{
	while (run->socket_fd >= 0 ||
	       (run->stage == TRACING && opd_supervisor_work(run->supervisor))) {
		bool has_worker = run->socket_fd >= 0;
		bool may_time_out = run->is_disarmed && run->child && !run->child->ended &&
				    !run->is_out_of_time;
		struct pollfd watched[] = {
			{ has_worker ? run->socket_fd : opd_supervisor_fd(run->supervisor),
			  POLLIN },
			{ run->stage == TRACING ? run->process_fd : -1, POLLIN },
			{ run->stage == TRACING || may_time_out ? run->timer_fd : -1, POLLIN },
			{ run->signal_fd, POLLIN },
		};

		poll(watched, OP_ARRAY_SIZE(watched), run->ptracer.child ? PR_ROUND_MS : -1);
		if (has_worker && watched[0].revents)
			serve(run);
		take_signals(run);

		bool has_ended = run->child && run->has_started && reap(run);

		if (may_time_out && watched[2].revents && !has_ended)
			time_out(run);
		if (run->stage == TRACING &&
		    (has_ended || watched[1].revents || watched[2].revents || run->was_stopped)) {
			run->stage = FINISHING;
			opd_supervisor_order(run->supervisor, SIGTERM);
		}
	}
}

/* If the worker or its output has failed, the command still runs, and goes on without its probes.
 */
static void await_command(struct run *run)
{
	while (run->child && run->has_started && !reap(run)) {
		struct pollfd watched[] = { { run->is_out_of_time ? -1 : run->timer_fd, POLLIN },
					    { run->signal_fd, POLLIN } };

		poll(watched, OP_ARRAY_SIZE(watched), -1);
		take_signals(run);
		if (watched[0].revents)
			time_out(run);
	}
	if (run->stage == FINISHING || run->is_out_of_time)
		pr_survivors_warn(&run->survivors, "command", run->job.notifier);
	/* An end that was asked for is no failure of the command's. */
	if (run->child && run->is_out_of_time && WIFSIGNALED(run->child->status) &&
	    WTERMSIG(run->child->status) == SIGTERM)
		run->child->status = 0;
}

static struct op_error *work(void *context, const struct opd_worker *worker)
{
	return optrace_work(&((const struct run *)context)->job, worker);
}

static struct op_error *settle_terms(struct run *run)
{
	const struct optrace_options *options = run->job.options;
	struct pr_terms *terms = &run->job.terms;

	*terms = (struct pr_terms){ options->target, &options->channels,
				    .allows_uretprobes = options->allows_uretprobes };
	terms->target.pid = run->child ? run->child->pid : terms->target.pid;
	if (options->subject)
		return NULL;
	terms->features = opd_features_probe();
	terms->stack_size = optrace_has_stacks(options) ? (uint32_t)options->stack_size & ~7U : 0;
	terms->is_privileged = pr_bpf_is_allowed();
	terms->slow_call_ns =
		terms->is_privileged && terms->stack_size ? options->slower_than_ns : 0;
	terms->has_many_uprobes = terms->is_privileged && pr_bpf_has_many_uprobes();
	if (!terms->is_privileged && !opd_target_is_tasks(&terms->target))
		return op_error_new(EPERM,
				    "--cgroup and --system-wide need root, or CAP_SYS_ADMIN");
	return NULL;
}

struct op_error *optrace_supervise(const struct optrace_options *options, struct op_child *child)
{
	struct opd_opener opener = op_tool_opener(optrace_is_source, NULL);
	OP_CLEANUP(run_deinit)
	struct run run = { { options, child ? child->path : NULL, op_cli_notifier(OP_INFO) },
			   child };
	struct opd_supervisor_options wanted = {
		.opener = &opener,
		.give = give_socket,
		.more_capabilities = OP_SESSION_CAPABILITIES | OP_CAPABILITY(CAP_KILL),
		.work = work,
		.context = &run,
	};
	bool is_new = options->session_dir && access(options->session_dir, F_OK);
	sigset_t before;

	run.socket_fd = run.cgroup_fd = run.output_fd = run.signal_fd = run.process_fd = -1;
	run.timer_fd = -1;
	OP_TRY(settle_terms(&run));
	signal(SIGPIPE, SIG_IGN);
	op_child_signals(child, &run.signals);
	pthread_sigmask(SIG_BLOCK, &run.signals, &before);
	OP_TRY(opd_supervisor_create(&wanted, &run.supervisor));
	OP_TRY(opd_supervisor_start(run.supervisor));
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	watch(&run);

	OP_AUTO(op_error) *error = opd_supervisor_finish(run.supervisor);

	if (error && is_new)
		rmdir(options->session_dir);
	await_command(&run);
	return run.error ?: op_steal(error);
}
