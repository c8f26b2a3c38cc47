#include "libpp/symbol/names.h"

#include <malloc.h>
#include <stdatomic.h>

#include "libop/base/parallel.h"
#include "libop/base/text.h"
#include "libpp/symbol/cache.h"
#include "libpp/symbol/image_names.h"

#define MAX_WARNINGS 5
#define FEW_SAMPLES_SIZE (1 << 20) /* as they are stored */

struct work {
	const struct op_pack *pack;
	const struct pp_names_options *options;
	OP_VEC(struct pp_image_job *) queue;
	atomic_size_t taken, done;
};

static void run_jobs(void *context, size_t share)
{
	struct work *work = context;

	for (size_t index; (index = work->taken++) < work->queue.count;) {
		pp_image_job_run(work->queue.items[index], work->pack, work->options);
		work->done++;
		if (!share)
			op_progress_report(work->options->progress, "Naming images", work->done,
					   work->queue.count);
	}
}

/* The largest first, so that none is left to run alone at the end. */
static int compare_jobs(const void *left, const void *right)
{
	const struct pp_image_job *a = *(struct pp_image_job *const *)left;
	const struct pp_image_job *b = *(struct pp_image_job *const *)right;

	return OP_COMPARE(b->size, a->size);
}

static void run_all(struct work *work)
{
	op_vec_sort(&work->queue, compare_jobs);
	elf_version(EV_CURRENT);
	op_parallel_run(OP_MIN(op_parallel_width(), work->queue.count), run_jobs, work);
}

/* What is left to do is seldom worth starting a thread for. */
static void run_cached(struct work *work)
{
	const struct pp_names_options *options = work->options;

	elf_version(EV_CURRENT);
	op_for_each (next, &work->queue) {
		struct pp_image_job *job = *next;

		job->binary = pp_binary_cache_take(options->cache, work->pack, job->image,
						   &options->search);
		pp_image_job_run(job, work->pack, options);
		pp_binary_cache_put(options->cache, op_steal(job->binary));
	}
	pp_binary_cache_age(options->cache);
}

static const char *intern(struct pp_names *names, const char *text)
{
	return text ? op_intern(&names->strings, text) : NULL;
}

/* Makes the equal names of all images one pointer. */
static void intern_job(struct pp_names *names, const struct pp_image_job *job)
{
	op_for_each (witness, &job->witnesses) {
		witness->file = intern(names, witness->file);
		witness->name = intern(names, witness->name);
	}
	op_for_each (function, &job->names.functions) {
		bool is_raw = function->name == function->raw_name;

		function->raw_name = intern(names, function->raw_name);
		function->name = is_raw ? function->raw_name : intern(names, function->name);
		function->file = intern(names, function->file);
		function->origin = intern(names, function->origin);
	}
	op_for_each (frame, &job->names.frames)
		frame->file = intern(names, frame->file);
}

static void merge_job(struct pp_names *names, struct pp_image_job *job)
{
	uint32_t first_function = (uint32_t)names->functions.count;
	uint32_t first_frame = (uint32_t)names->frames.count;

	op_for_each (function, &job->names.functions)
		op_vec_push(&names->functions, *function);
	op_for_each (frame, &job->names.frames) {
		frame->function += first_function;
		op_vec_push(&names->frames, *frame);
	}
	for (size_t i = 0; i < job->locations.count; i++) {
		struct pp_place place = job->names.places.items[i];

		place.function += first_function;
		place.first_frame += first_frame;
		names->places.items[job->locations.items[i]] = place;
	}
	op_vec_push(&names->images, { .state = job->verdict.state,
				      .advice = intern(names, job->verdict.advice),
				      .owners = job->owners,
				      .witnesses = job->witnesses });
	job->witnesses = (struct pp_witness_vec){ 0 };
}

/* The pack's indexes know only the rows that it had, which are all that a sum can meet. */
static uint32_t add_place(struct pp_names *names, struct op_pack *pack, uint32_t image,
			  const struct pp_folded *sum)
{
	struct op_location location = { .offset = sum->offset, .image = image };
	uint32_t id = op_set_find(&pack->locations, location);

	if (id != OP_NONE)
		return id;
	op_vec_push(&names->places, { sum->vma, (uint32_t)names->functions.count + sum->function,
				      (uint32_t)names->frames.count + sum->function, 1 });
	return op_table_push(&pack->locations.untyped, &location, sizeof(location));
}

/* Goes before merge_job(), which moves the functions and frames that these refer to. */
static void add_folded(struct pp_names *names, struct op_pack *pack, const struct pp_image_job *job)
{
	OP_AUTO_FREE uint32_t *locations =
		op_calloc(job->names.functions.count, sizeof(*locations));

	op_for_each (sum, &job->folded) {
		uint32_t *location_plus_one = &locations[sum->function];

		if (!*location_plus_one)
			*location_plus_one = 1 + add_place(names, pack, job->image, sum);

		struct op_count count = {
			0, sum->event,	 sum->context, *location_plus_one - 1, OP_STACK_UNRECORDED,
			0, sum->samples, sum->period
		};

		if (op_table_find(&pack->counts, samples, count) == OP_NONE)
			op_table_push(&pack->counts.untyped, &count, sizeof(count));
		else
			op_pack_count(pack, &count);
	}
}

static void make_room(struct pp_names *names, struct op_pack *pack, const struct pp_image_job *jobs)
{
	size_t functions = 0, sums = 0;

	for (uint32_t i = 0; i < pack->images.count; i++) {
		functions += jobs[i].names.functions.count;
		sums += jobs[i].folded.count;
	}
	op_vec_reserve(&names->functions, functions);
	op_vec_reserve(&names->frames, functions);
	op_vec_reserve(&names->places, names->places.count + functions);
	op_table_reserve(&pack->locations.untyped, pack->locations.count + (uint32_t)functions,
			 sizeof(struct op_location));
	op_table_reserve(&pack->counts.untyped, pack->counts.count + (uint32_t)sums,
			 sizeof(struct op_count));
}

static void warn(struct op_notifier notifier, const struct pp_image_job *jobs, size_t count)
{
	size_t warnings = 0;

	for (size_t i = 0; i < count; i++) {
		if (!jobs[i].verdict.warning || ++warnings > MAX_WARNINGS)
			continue;
		OP_AUTO_FREE char *text = op_printable(jobs[i].verdict.warning);

		op_notify(notifier, OP_WARNING, "%s", text);
	}
	if (warnings > MAX_WARNINGS)
		op_notify(notifier, OP_WARNING,
			  "the same goes for %zu more; opreport --stats lists the images",
			  warnings - MAX_WARNINGS);
}

static void names_deinit(struct pp_names *names)
{
	op_vec_deinit(&names->functions);
	op_vec_deinit(&names->frames);
	op_vec_deinit(&names->places);
	op_for_each (status, &names->images)
		op_vec_deinit(&status->witnesses);
	op_vec_deinit(&names->images);
	op_interner_deinit(&names->strings);
}

static void job_deinit(struct pp_image_job *job)
{
	op_vec_deinit(&job->locations);
	op_vec_deinit(&job->symbols);
	op_vec_deinit(&job->folded);
	names_deinit(&job->names);
	free(job->verdict.advice);
	free(job->verdict.warning);
}

/* Returns a job for each image. */
static struct pp_image_job *name_images(const struct op_pack *pack, struct op_buckets *buckets,
					const struct pp_names_options *options)
{
	struct pp_image_job *jobs = op_calloc(pack->images.count, sizeof(*jobs));
	OP_AUTO_FREE struct pp_kin *kin = pp_kin_find(pack);
	struct pp_names_options with_kin = *options;
	struct work work = { .pack = pack, .options = &with_kin };

	with_kin.search.kin = kin;
	for (uint32_t i = 0; i < pack->locations.count; i++)
		op_vec_push(&jobs[pack->locations.items[i].image].locations, i);
	for (uint32_t i = 0; i < pack->symbols.count; i++)
		op_vec_push(&jobs[pack->symbols.items[i].image].symbols, i);
	for (uint32_t i = 0; i < pack->images.count; i++) {
		jobs[i].image = i;
		jobs[i].buckets = buckets;
		jobs[i].size =
			jobs[i].locations.count + (buckets ? op_buckets_size(buckets, i) : 0);
		if (jobs[i].size)
			op_vec_push(&work.queue, &jobs[i]);
	}
	if (pp_names_use_cache(options))
		run_cached(&work);
	else
		run_all(&work);
	op_vec_deinit(&work.queue);
	warn(options->notifier, jobs, pack->images.count);
	return jobs;
}

static struct pp_names *names_create(const struct op_pack *pack)
{
	struct pp_names *names = op_new(struct pp_names);

	op_vec_splice(&names->places, 0, 0, pack->locations.count);
	return names;
}

struct pp_names *pp_names_create(const struct op_pack *pack, const struct pp_names_options *options)
{
	OP_AUTO_FREE struct pp_image_job *jobs = name_images(pack, NULL, options);
	struct pp_names *names = names_create(pack);

	for (uint32_t i = 0; i < pack->images.count; i++) {
		intern_job(names, &jobs[i]);
		merge_job(names, &jobs[i]);
		job_deinit(&jobs[i]);
	}
	return names;
}

struct pp_names *pp_names_create_folding(struct op_pack *pack, struct op_buckets *buckets,
					 const struct pp_names_options *options)
{
	OP_AUTO_FREE struct pp_image_job *jobs = name_images(pack, buckets, options);
	struct pp_names *names = names_create(pack);

	if (buckets->met_malformed)
		op_notify(
			options->notifier, OP_WARNING,
			"some of the session's samples are malformed, and are left out; opreport -d names their files");
	make_room(names, pack, jobs);
	for (uint32_t i = 0; i < pack->images.count; i++) {
		add_folded(names, pack, &jobs[i]);
		merge_job(names, &jobs[i]);
		op_interner_adopt(&names->strings, &jobs[i].names.strings);
		job_deinit(&jobs[i]);
	}
	op_table_reindex(&pack->locations, sizeof(struct op_location), sizeof(struct op_location));
	op_table_reindex(&pack->counts, sizeof(struct op_count),
			 offsetof(struct op_count, samples));
	/* The threads' heaps are empty now, and the large tables that follow cannot reuse them. */
	if (buckets->size > FEW_SAMPLES_SIZE)
		malloc_trim(0);
	return names;
}

void pp_names_destroy(struct pp_names *names)
{
	if (!names)
		return;
	names_deinit(names);
	free(names);
}
