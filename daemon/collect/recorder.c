#include "daemon/collect/recorder.h"

#include <errno.h>
#include <sys/utsname.h>

#include "daemon/collect/dropped.h"
#include "daemon/collect/keeper.h"
#include "daemon/host/door.h"
#include "daemon/host/queue.h"
#include "libop/base/clock.h"
#include "libop/event/cpu.h"

enum { MAX_QUEUED_IMAGES = 192, MAX_QUEUED_PACKS = 8, MAX_REMARKS = 64 };

#define OFFER_INTERVAL_NS OP_HOUR

struct opd_recorder {
	struct opd_recorder_options options;
	struct opd_host host; /* unless the options give one */
	struct opd_pipeline *pipeline;
	struct opd_queue *queue;
	atomic_uint queued_images, queued_packs;
	atomic_bool wants_offers;

	/* The pipeline's thread's. */
	struct op_pack *unqueued; /* the account of packs that found the queue full */
	uint64_t next_offer_ns;

	/* The queue's thread's. */
	struct op_pack *unwritten; /* the account of packs that could not be written */
	struct op_error *flush_error;
	struct op_interner remarks;
	uint32_t stored_remarks;
	struct opd_keeper *keeper; /* NULL without a writer */
	bool cannot_maintain;
};

struct job {
	struct opd_job base;
	struct opd_recorder *recorder;
	union {
		struct opd_offer offer;
		struct opd_batch *batch;
		struct {
			void (*function)(void *context, struct op_writer *writer,
					 struct op_error *flush_error);
			void *context;
			bool follows_dropped_pack;
		};
	};
};

static void submit(struct opd_recorder *recorder, void (*run)(struct opd_job *job), struct job job)
{
	struct job *queued = op_memdup(&job, sizeof(job));

	queued->base.run = run;
	queued->recorder = recorder;
	opd_queue_submit(recorder->queue, &queued->base);
}

/* Says it once, and has it stored with the next pack. */
static void remark(struct opd_recorder *recorder, const char *text)
{
	uint32_t count = recorder->remarks.entries.count;

	if (count < MAX_REMARKS && op_intern_id(&recorder->remarks, text, strlen(text)) == count)
		op_notify(recorder->options.notifier, OP_WARNING, "%s", text);
}

static void take_remark(void *recorder, enum op_level level OP_UNUSED, const char *text)
{
	remark(recorder, text);
}

static void run_image(struct opd_job *base)
{
	OP_AUTO_FREE struct job *job = (struct job *)base;
	struct opd_recorder *recorder = job->recorder;
	struct opd_offer *offer = &job->offer;

	opd_door_beat(recorder->options.door, OPD_PULSE_IMAGES);
	if ((offer->fd < 0 || opd_image_identify(offer->image, offer->fd, offer->stamp)) &&
	    recorder->keeper)
		opd_keeper_offer(recorder->keeper, offer);
	op_cleanup_close(&offer->fd);
	opd_door_beat(recorder->options.door, OPD_PULSE_IMAGES);
	op_cleanup_close(&offer->root_fd);
	opd_image_unref(offer->image);
	atomic_fetch_sub(&recorder->queued_images, 1);
}

static bool take_image(void *context, const struct opd_offer *offer)
{
	struct opd_recorder *recorder = context;

	if (recorder->options.offline)
		opd_queue_wait(recorder->queue, MAX_QUEUED_IMAGES - 1);
	if (atomic_load(&recorder->queued_images) >= MAX_QUEUED_IMAGES)
		return false;
	atomic_fetch_add(&recorder->queued_images, 1);
	opd_image_ref(offer->image);
	submit(recorder, run_image, (struct job){ .offer = *offer });
	return true;
}

static void maintain(struct opd_recorder *recorder)
{
	OP_AUTO(op_error) *error = op_writer_maintain(recorder->options.writer, op_now_read());

	if (error && !recorder->cannot_maintain)
		op_notify(recorder->options.notifier, OP_WARNING, "%s", error->message);
	recorder->cannot_maintain = error;
}

static void show(const struct opd_recorder *recorder, const struct op_pack *pack)
{
	if (recorder->options.show_pack)
		recorder->options.show_pack(recorder->options.show_context, pack);
}

/* One that cannot be written is not shown: its account comes with a later one, as a loss. */
static void write_pack(struct opd_recorder *recorder, struct op_pack *pack)
{
	struct op_notifier notifier = recorder->options.notifier;

	opd_dropped_move(&recorder->unwritten, pack);
	while (pack->windows.count && recorder->stored_remarks < recorder->remarks.entries.count)
		op_pack_note(pack, 0,
			     recorder->remarks.entries.items[recorder->stored_remarks++].bytes);
	if (!pack->windows.count && !pack->coverage.count)
		return;

	OP_AUTO(op_error) *earlier = recorder->flush_error;

	recorder->flush_error = op_writer_append(recorder->options.writer, pack);
	if (recorder->flush_error) {
		opd_dropped_add(&recorder->unwritten, pack, OP_DROPPED_UNWRITTEN);
		if (!earlier)
			op_notify(notifier, OP_WARNING,
				  "%s; samples are dropped, and counted, until it can",
				  recorder->flush_error->message);
		return;
	}
	if (earlier)
		op_notify(notifier, OP_INFO, "the session is being written again");
	show(recorder, pack);
}

static bool stores_packs(const struct opd_recorder_options *options)
{
	return options->writer && !options->keeps_only;
}

static void run_flush(struct opd_job *base)
{
	OP_AUTO_FREE struct job *job = (struct job *)base;
	struct opd_recorder *recorder = job->recorder;
	const struct opd_recorder_options *options = &recorder->options;
	struct op_pack *pack = opd_batch_finish(job->batch);

	if (stores_packs(options))
		write_pack(recorder, pack);
	else
		show(recorder, pack);
	if (recorder->keeper &&
	    opd_keeper_take_pack(recorder->keeper, pack, op_clock_ns(CLOCK_MONOTONIC)))
		atomic_store(&recorder->wants_offers, true);
	op_pack_destroy(pack);
	atomic_fetch_sub(&recorder->queued_packs, 1);
	if (stores_packs(options) && !options->offline)
		maintain(recorder);
}

void opd_recorder_flush(struct opd_recorder *recorder, uint64_t time_ns)
{
	struct opd_batch *batch = opd_pipeline_take(recorder->pipeline, time_ns);

	if (recorder->options.offline)
		opd_queue_wait(recorder->queue, 0);
	if (atomic_load(&recorder->queued_packs) >= MAX_QUEUED_PACKS) {
		opd_dropped_add(&recorder->unqueued, batch->pack, OP_DROPPED_BACKLOG);
		opd_batch_destroy(batch);
		return;
	}
	opd_dropped_move(&recorder->unqueued, batch->pack);
	atomic_fetch_add(&recorder->queued_packs, 1);
	submit(recorder, run_flush, (struct job){ .batch = batch });
	if (atomic_exchange(&recorder->wants_offers, false))
		opd_pipeline_offer_images_again(recorder->pipeline);
	if (!recorder->options.offline && time_ns >= recorder->next_offer_ns) {
		if (recorder->next_offer_ns)
			opd_pipeline_offer_images_again(recorder->pipeline);
		recorder->next_offer_ns = time_ns + OFFER_INTERVAL_NS;
	}
}

static struct op_error *copy_error(const struct op_error *error)
{
	return error ? op_error_new(error->code, "%s", error->message) : NULL;
}

static void run_function(struct opd_job *base)
{
	OP_AUTO_FREE struct job *job = (struct job *)base;

	struct op_error *error = copy_error(job->recorder->flush_error);

	if (!error && job->follows_dropped_pack)
		error = op_error_new(EAGAIN,
				     "the disk cannot keep up, so the latest samples were dropped");
	job->function(job->context, job->recorder->options.writer, error);
}

void opd_recorder_submit(struct opd_recorder *recorder,
			 void (*job)(void *context, struct op_writer *writer,
				     struct op_error *flush_error),
			 void *context)
{
	submit(recorder, run_function,
	       (struct job){ .function = job,
			     .context = context,
			     .follows_dropped_pack = recorder->unqueued });
	/* The job may remove what was kept. */
	opd_pipeline_offer_images_again(recorder->pipeline);
}

struct op_error *opd_recorder_finish(struct opd_recorder *recorder)
{
	opd_queue_wait(recorder->queue, 0);
	if (!stores_packs(&recorder->options))
		return NULL;
	/* That the losses can be counted does not bring the samples back. */
	OP_AUTO(op_error) *unwritten = copy_error(recorder->flush_error);

	opd_keeper_finish(recorder->keeper);
	if (recorder->unqueued || recorder->unwritten) {
		OP_AUTO(op_pack) *pack = op_pack_create();

		opd_dropped_move(&recorder->unqueued, pack);
		write_pack(recorder, pack);
	}
	/* An unsealed journal reads as well as an epoch does. */
	op_notify_error(recorder->options.notifier, op_writer_seal(recorder->options.writer));
	return unwritten ? op_steal(unwritten) : copy_error(recorder->flush_error);
}

static void describe_machine(struct opd_pipeline *pipeline)
{
	OP_AUTO_FREE char *name = op_cpu_name();
	OP_AUTO_FREE char *mhz = op_asprintf("%g", op_cpu_mhz());
	OP_AUTO_FREE char *count = op_asprintf("%ld", sysconf(_SC_NPROCESSORS_ONLN));
	struct utsname system;

	opd_pipeline_set_fact(pipeline, OP_FACT_CPU_NAME, name);
	opd_pipeline_set_fact(pipeline, OP_FACT_CPU_MHZ, mhz);
	opd_pipeline_set_fact(pipeline, OP_FACT_CPU_COUNT, count);
	if (uname(&system) < 0)
		return;
	opd_pipeline_set_fact(pipeline, OP_FACT_ARCH, system.machine);
	opd_pipeline_set_fact(pipeline, OP_FACT_HOST, system.nodename);
	opd_pipeline_set_fact(pipeline, OP_FACT_KERNEL, system.release);
}

struct op_error *opd_recorder_create(const struct opd_recorder_options *options,
				     struct opd_recorder **ret)
{
	OP_AUTO(opd_recorder) *recorder = op_new(struct opd_recorder);

	recorder->options = *options;
	if (!options->host && opd_linux_clock_is_shifted())
		return op_error_new(
			EINVAL,
			"this time namespace shifts the monotonic clock away from that of the kernel's samples; record from outside it");
	if (!options->host) {
		recorder->host = opd_linux_host_from_here(options->door);
		recorder->options.host = &recorder->host;
	}
	if (options->writer)
		recorder->keeper = opd_keeper_create(&(struct opd_keeper_options){
			.writer = options->writer,
			.keep = options->keep,
			.host = recorder->options.host,
			.offline = options->offline,
			.notifier = { take_remark, recorder },
		});
	OP_TRY(opd_queue_create(&recorder->queue));
	recorder->pipeline = opd_pipeline_create(&(struct opd_pipeline_options){
		.collect = options->collect,
		.host = recorder->options.host,
		.observer = options->observer,
		.image_sink = { take_image, recorder },
		.notifier = options->notifier,
	});
	if (!options->host)
		describe_machine(recorder->pipeline);
	if (!options->host && !recorder->host.has_processes)
		opd_pipeline_note(
			recorder->pipeline,
			"/proc is that of another PID namespace, so JIT code and processes that are already running get no names; mount a /proc here, as unshare --mount-proc does");
	*ret = op_steal(recorder);
	return NULL;
}

void opd_recorder_destroy(struct opd_recorder *recorder)
{
	if (!recorder)
		return;
	opd_pipeline_destroy(recorder->pipeline);
	opd_queue_destroy(recorder->queue);
	opd_keeper_destroy(recorder->keeper);
	op_pack_destroy(recorder->unqueued);
	op_pack_destroy(recorder->unwritten);
	op_error_destroy(recorder->flush_error);
	op_interner_deinit(&recorder->remarks);
	free(recorder);
}

struct opd_pipeline *opd_recorder_pipeline(struct opd_recorder *recorder)
{
	return recorder->pipeline;
}
