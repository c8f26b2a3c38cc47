/*
 * Replays records from memory through the pipeline, on one core, and prints the samples a second of
 * CPU time and the peak memory in MB.
 *
 *	replay flat SAMPLES CPUS PROCESSES IMAGES [DAYS]	made-up processes, which come and go
 *	replay unwind SAMPLES [CPUS]				real stacks of this program
 */
#include <sys/resource.h>

#include "daemon/collect/pipeline.h"
#include "daemon/source/perf/ring.h"
#include "libop/base/clock.h"
#include "tests/replay/capture.h"
#include "tests/replay/machine.h"
#include "tests/replay/records.h"

enum {
	ROUND_SAMPLES = 100, /* for each CPU: a tenth of a second at 1 kHz */
	FLUSH_ROUNDS = 100,
	MAPPINGS = 8,
	IMAGE_SIZE = 1 << 20,
	SAMPLES_A_PROCESS = 2000,
	CAPTURED = 2000,
};

struct load {
	uint64_t samples, cpus, processes, images, step_ns;
	uint64_t seed, time_ns, last_pid, cpu_ns;
	int32_t *pids;
	struct op_buf *rings;
	struct opd_pipeline *pipeline;
	struct opd_streams streams;
};

static uint64_t pick(struct load *load, uint64_t limit)
{
	load->seed = load->seed * 6364136223846793005U + 1442695040888963407U;
	return (load->seed >> 33) % limit;
}

/* Low numbers are far likelier, as hot code is. */
static uint64_t pick_hot(struct load *load, uint64_t limit)
{
	return pick(load, 1 + pick(load, 1 + pick(load, 1 + pick(load, limit))));
}

static void emit(struct load *load, uint64_t cpu, int32_t pid, struct opd_record record)
{
	record.misc |= PERF_RECORD_MISC_USER;
	record.pid = record.tid = pid;
	record.cpu = (int32_t)cpu;
	record.time_ns = load->time_ns += load->step_ns;
	replay_encode(&replay_attr, &record, &load->rings[cpu]);
}

static void start_process(struct load *load, uint64_t cpu, int32_t *pid)
{
	uint64_t program = pick_hot(load, load->images);
	char path[32];

	if (*pid)
		emit(load, cpu, *pid, (struct opd_record){ PERF_RECORD_EXIT });
	*pid = (int32_t)(2 + load->last_pid++ % 4000000);
	emit(load, cpu, *pid, (struct opd_record){ PERF_RECORD_FORK, .parent = { 1, 1 } });
	emit(load, cpu, *pid,
	     (struct opd_record){ PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC,
				  .comm = "program" });
	for (uint64_t i = 0; i < MAPPINGS; i++) {
		snprintf(path, sizeof(path), "/image/%lu",
			 (unsigned long)((program + i * i) % load->images));
		emit(load, cpu, *pid,
		     (struct opd_record){ PERF_RECORD_MMAP,
					  .mmap = { (i + 1) * IMAGE_SIZE, (i + 2) * IMAGE_SIZE, 0,
						    path, op_id_from_hash(path, strlen(path)) } });
	}
}

/* Only this is timed. */
static void follow(struct load *load, const struct op_buf *rings, uint64_t count, bool flushes)
{
	uint64_t began_ns = op_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	for (uint64_t i = 0; i < count; i++)
		opd_streams_queue(&load->streams, 0, rings[i].items, rings[i].count);
	opd_pipeline_release(load->pipeline, load->time_ns);
	if (flushes || opd_pipeline_is_full(load->pipeline))
		op_pack_destroy(opd_batch_finish(opd_pipeline_take(load->pipeline, load->time_ns)));
	load->cpu_ns += op_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
}

static void replay_flat(struct load *load)
{
	load->pids = op_calloc(load->processes, sizeof(*load->pids));
	for (uint64_t done = 0, round = 1; done < load->samples; round++) {
		for (uint64_t i = 0; i / ROUND_SAMPLES < load->cpus; i++, done++) {
			int32_t *pid = &load->pids[pick_hot(load, load->processes)];
			uint64_t cpu = i % load->cpus;
			uint64_t ip = (1 + pick_hot(load, MAPPINGS)) * IMAGE_SIZE +
				      4 * pick_hot(load, 1000);

			if (!*pid || !pick(load, SAMPLES_A_PROCESS))
				start_process(load, cpu, pid);
			emit(load, cpu, *pid,
			     (struct opd_record){ PERF_RECORD_SAMPLE, .sample = { ip, 1 } });
		}
		follow(load, load->rings, load->cpus, round % FLUSH_ROUNDS == 0);
		for (uint64_t cpu = 0; cpu < load->cpus; cpu++)
			load->rings[cpu].count = 0;
	}
	free(load->pids);
}

/* Each CPU gets its share of the samples, as those of a thread of its own. */
static void deal_out(struct load *load, const struct op_buf *records)
{
	struct perf_event_attr attr = capture_attr();
	struct opd_ring_run run = { records->items, records->count };
	const struct perf_event_header *header;
	struct opd_record record;

	for (uint64_t i = 0; (header = opd_ring_run_next(&run)) &&
			     opd_perf_decode(&attr, header, header->size, &record);
	     i++) {
		record.cpu = (int32_t)(i % load->cpus);
		record.tid += record.cpu;
		record.time_ns = i;
		replay_encode(&attr, &record, &load->rings[record.cpu]);
	}
}

static void replay_stacks(struct load *load)
{
	OP_AUTO_BUF records = { 0 };

	capture_samples(capture_hard_work, CAPTURED, &records);
	deal_out(load, &records);
	op_vec_deinit(&records);
	opd_pipeline_scan(load->pipeline, getpid());
	load->time_ns = op_clock_ns(CLOCK_MONOTONIC);
	opd_pipeline_release(load->pipeline, load->time_ns);
	for (uint64_t done = CAPTURED; done <= load->samples; done += CAPTURED)
		follow(load, load->rings, load->cpus, done % (10UL * CAPTURED) == 0);
}

int main(int argc, char **argv)
{
	bool is_flat = argc >= 6 && !strcmp(argv[1], "flat");
	struct perf_event_attr attr = is_flat ? replay_attr : capture_attr();
	struct op_event_info event = { .name = "cycles" };
	struct replay_machine machine;
	uint64_t numbers[5] = { 0 };
	struct rusage usage;

	if (!is_flat && (argc < 3 || strcmp(argv[1], "unwind") != 0))
		return 2;
	for (int i = 2; i < OP_MIN(argc, 7); i++)
		numbers[i - 2] = strtoull(argv[i], NULL, 10);

	struct load load = { numbers[0], numbers[1] ?: 1, numbers[2], numbers[3] };

	load.rings = op_calloc(load.cpus, sizeof(*load.rings));
	replay_machine_init(&machine);
	machine.host.list_processes = NULL;
	load.pipeline = opd_pipeline_create(&(struct opd_pipeline_options){
		.collect.stack_depth = is_flat ? 0 : OPD_DEFAULT_STACK_DEPTH,
		.host = is_flat ? &machine.host : &opd_linux_host,
	});
	opd_streams_init(&load.streams, load.pipeline);
	opd_streams_add(&load.streams, &(struct opd_stream_options){ &attr, &event });
	if (is_flat && load.samples && load.processes && load.images) {
		load.step_ns = numbers[4] ? numbers[4] * OP_DAY / load.samples :
					    OP_MILLISECOND / load.cpus;
		replay_flat(&load);
	} else if (!is_flat) {
		replay_stacks(&load);
	}
	getrusage(RUSAGE_SELF, &usage);
	printf("%.0f %.1f\n", (double)load.samples / ((double)load.cpu_ns / 1e9),
	       (double)usage.ru_maxrss / 1024);
	for (uint64_t cpu = 0; cpu < load.cpus; cpu++)
		op_vec_deinit(&load.rings[cpu]);
	free(load.rings);
	opd_pipeline_destroy(load.pipeline);
	opd_streams_deinit(&load.streams);
	replay_machine_deinit(&machine);
	return 0;
}
