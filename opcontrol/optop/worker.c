#include "opcontrol/optop/worker.h"

#include <pthread.h>
#include <sys/prctl.h>

#include "daemon/host/queue.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libpp/symbol/cache.h"
#include "libpp/symbol/debuginfod.h"
#include "opcontrol/common/recording.h"

#define DEFAULT_WINDOW_NS (10 * OP_SECOND)
/* How long the last table may wait for a reader who has stopped reading. */
#define PATIENCE_S 3
/* Naming recurses. */
#define THREAD_STACK_SIZE (16 << 20)

struct view {
	const struct optop *top;
	struct optop_display display;
	struct pp_binary_cache binaries;
	pthread_t thread;
	struct op_error *error;
};

static void view_destroy(struct view *view)
{
	if (!view)
		return;
	if (view->display.feed)
		optop_feed_hold_notices(view->display.feed, false);
	optop_feed_destroy(view->display.feed);
	op_cleanup_close(&view->display.search.sources.kcore_fd);
	pp_binary_cache_deinit(&view->binaries);
	op_error_destroy(view->error);
	free(view);
}
OP_DEFINE_AUTO(view)

static struct op_error *view_create(const struct optop *top, const struct opd_worker *worker,
				    struct view **ret)
{
	const struct optop_options *options = &top->options;
	uint64_t window_ns = options->window_ns ?: top->browses ? DEFAULT_WINDOW_NS : 0;
	OP_AUTO(view) *view = op_new(struct view);

	view->top = top;
	view->display = (struct optop_display){ .options = options, .worker = worker };
	view->display.search = (struct optop_search){
		.loading = { .session_dir = top->session_dir,
			     .frames = options->frames,
			     .idle = options->idle,
			     .names.without_advice = !top->browses,
			     .names.cache = &view->binaries,
			     .names.search = { .image_paths = options->image_paths,
					       .vmlinux = options->request.settings.vmlinux } },
		.sources = { .search_dirs = options->search_dirs,
			     .kcore = "/proc/kcore",
			     .kcore_fd = top->browses ? open("/proc/kcore", O_RDONLY | O_CLOEXEC) :
							-1 },
	};
	OP_TRY(optop_feed_create((window_ns + options->interval_ns - 1) / options->interval_ns,
				 &view->display.feed));
	optop_feed_hold_notices(view->display.feed, top->browses);
	*ret = op_steal(view);
	return NULL;
}

static void *show(void *context)
{
	struct view *view = context;

	prctl(PR_SET_NAME, "oplens-view");
	opd_yield_to_rings();
	view->error = (view->top->browses ? optop_browse : optop_print)(&view->display);
	opd_worker_quit(view->display.worker);
	return NULL;
}

static struct op_error *start_showing(struct view *view)
{
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	errno = pthread_create(&view->thread, &attributes, show, view);
	pthread_attr_destroy(&attributes);
	return errno ? op_error_errno("cannot start a thread") : NULL;
}

static bool stop_showing(struct view *view)
{
	struct timespec deadline = { .tv_sec = time(NULL) + PATIENCE_S };

	optop_feed_set_stage(view->display.feed, OPTOP_CLOSING);
	return !(view->top->browses ? pthread_join(view->thread, NULL) :
				      pthread_timedjoin_np(view->thread, NULL, &deadline));
}

/* The full-screen view annotates any program, and so reads as opannotate does. */
static struct op_error *open_session(struct op_recording *recording, const struct optop *top)
{
	OP_AUTO_CLOSE int cache_fd =
		recording->worker->is_process ? pp_debuginfod_open_cache() : -1;

	return op_recording_open(
		recording, top->session_dir,
		(struct op_confinement){ top->browses ? OP_READS_EVERYTHING : OP_READS_AS_USER,
					 { cache_fd },
					 cache_fd >= 0,
					 .uses_network = cache_fd >= 0 });
}

struct op_error *optop_work(void *context, const struct opd_worker *worker)
{
	const struct optop *top = context;
	OP_AUTO(view) *view = NULL;

	if (top->browses && worker->predecessor_end)
		tcsetattr(STDIN_FILENO, TCSANOW, &top->modes);
	OP_TRY(view_create(top, worker, &view));

	struct optop_feed *feed = view->display.feed;
	OP_AUTO_RECORDING recording = { &top->run, worker, optop_feed_notifier(feed) };

	OP_TRY(open_session(&recording, top));
	OP_TRY(op_recording_start(&recording,
				  (struct opd_recorder_options){ .keeps_only = true,
								 .show_pack = optop_feed_add,
								 .show_context = feed },
				  top->options.interval_ns));
	OP_TRY(start_showing(view));
	op_notify_error(recording.notifier, op_recording_run(&recording));
	optop_feed_set_stage(feed, OPTOP_ENDED);
	opd_worker_take_order(worker);
	if (stop_showing(view))
		return op_steal(view->error);
	/* That thread is stuck in a write, and still has the view. */
	op_steal(view);
	return NULL;
}
