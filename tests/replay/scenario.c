#include "tests/replay/scenario.h"

#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/store/reader.h"
#include "tests/replay/machine.h"
#include "tests/replay/records.h"
#include "tests/unit/test.h"

enum { RINGS = 4 };

struct player {
	struct replay_machine machine;
	struct opd_pipeline *pipeline;
	struct opd_streams streams;
	struct op_pack *merged;
	struct op_buf rings[RINGS];
	struct op_interner strings;
	uint64_t seed, period, cgroup_id, last_round_ns, sample_count;
	int32_t cpu;
	struct op_string_vec words; /* of the statement */
};

static const char *word(struct player *player, size_t index)
{
	assert_true(index < player->words.count);
	for (char *plus = player->words.items[index]; (plus = strchr(plus, '+'));)
		*plus = ' ';
	return op_intern(&player->strings, player->words.items[index]);
}

static uint64_t hex(struct player *player, size_t index)
{
	return strtoull(word(player, index), NULL, 16);
}

static int32_t number(struct player *player, size_t index)
{
	return (int32_t)strtol(word(player, index), NULL, 10);
}

static struct opd_record task_record(struct player *player, uint32_t type, size_t index)
{
	const char *slash = strchr(word(player, index), '/');
	int32_t pid = number(player, index);

	return (struct opd_record){ .type = type,
				    .misc = PERF_RECORD_MISC_USER,
				    .pid = pid,
				    .tid = slash ? (int32_t)strtol(slash + 1, NULL, 10) : pid };
}

static void drain(struct player *player, uint64_t until_ns)
{
	uint64_t first = player->seed ? test_random(&player->seed, RINGS) : 0;

	for (size_t i = RINGS; i--;) {
		struct op_buf *ring = &player->rings[(first + i) % RINGS];

		assert_int_equal(opd_streams_queue(&player->streams, 0, ring->items, ring->count),
				 ring->count);
	}
	opd_pipeline_release(player->pipeline, until_ns);
	for (size_t i = 0; i < RINGS; i++)
		op_vec_deinit(&player->rings[i]);
	player->last_round_ns = until_ns;
}

static void emit(struct player *player, struct opd_record record)
{
	record.time_ns = player->machine.now_ns += OP_MILLISECOND;
	record.cpu = player->seed ? (int32_t)test_random(&player->seed, RINGS) : player->cpu;
	replay_encode(&replay_attr, &record, &player->rings[record.cpu]);
	if (player->seed && !test_random(&player->seed, 16))
		drain(player, record.time_ns - test_random(&player->seed,
							   record.time_ns - player->last_round_ns));
}

static struct opd_mmap mapping_of(struct player *player)
{
	struct opd_mmap mapping = { .start = hex(player, 2),
				    .end = hex(player, 3),
				    .file_offset = hex(player, 4),
				    .path = word(player, 5),
				    .executable = true };
	const char *identity = player->words.count > 6 ? word(player, 6) : mapping.path;

	if (op_starts_with(identity, "inode="))
		mapping.inode = strtoull(identity + strlen("inode="), NULL, 10);
	else if (*mapping.path == '/')
		mapping.build_id = op_id_from_hash(identity, strlen(identity));
	return mapping;
}

static bool is(struct player *player, const char *verb)
{
	return !strcmp(word(player, 0), verb);
}

static bool play_sample(struct player *player)
{
	if (!is(player, "user") && !is(player, "kernel"))
		return false;

	struct opd_record record = task_record(player, PERF_RECORD_SAMPLE, 1);

	record.misc = is(player, "user") ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL;
	record.sample = (struct opd_sample){ hex(player, 2), player->period, player->cgroup_id };
	for (int32_t times = player->words.count > 3 ? number(player, 3) : 1; times--;) {
		emit(player, record);
		player->sample_count++;
	}
	return true;
}

static bool play_record(struct player *player)
{
	struct opd_record record = { 0 };

	if (is(player, "fork") || is(player, "exit")) {
		struct opd_record parent = task_record(player, 0, player->words.count - 1);

		record = task_record(player,
				     is(player, "fork") ? PERF_RECORD_FORK : PERF_RECORD_EXIT, 1);
		record.parent.pid = parent.pid;
		record.parent.tid = parent.tid;
	} else if (is(player, "exec") || is(player, "comm")) {
		record = task_record(player, PERF_RECORD_COMM, 1);
		record.misc |= is(player, "exec") ? PERF_RECORD_MISC_COMM_EXEC : 0;
		record.comm = word(player, 2);
	} else if (is(player, "mmap")) {
		record = task_record(player, PERF_RECORD_MMAP, 1);
		record.mmap = mapping_of(player);
	} else if (is(player, "bpf") || is(player, "unbpf")) {
		record.type = PERF_RECORD_KSYMBOL;
		record.ksymbol.addr = hex(player, 1);
		record.ksymbol.size = (uint32_t)hex(player, 2);
		record.ksymbol.removed = is(player, "unbpf");
		record.ksymbol.name = is(player, "bpf") ? word(player, 3) : "";
	} else if (is(player, "cgroup")) {
		record.type = PERF_RECORD_CGROUP;
		record.cgroup.id = player->cgroup_id = hex(player, 1);
		record.cgroup.path = word(player, 2);
	} else if (is(player, "lost")) {
		record = (struct opd_record){ PERF_RECORD_LOST,
					      .lost = (uint64_t)number(player, 1) };
	} else if (is(player, "throttle")) {
		record.type = PERF_RECORD_THROTTLE;
	} else {
		return false;
	}
	emit(player, record);
	return true;
}

static void flush(struct player *player, uint64_t until_ns)
{
	drain(player, until_ns);

	OP_AUTO(op_pack) *pack = opd_batch_finish(opd_pipeline_take(player->pipeline, until_ns));

	op_pack_merge(player->merged, pack, &(struct op_selection){ 0 });
}

static bool play_source(struct player *player)
{
	struct replay_machine *machine = &player->machine;

	if (is(player, "round"))
		drain(player, machine->now_ns);
	else if (is(player, "flush"))
		flush(player, machine->now_ns);
	else if (is(player, "scan"))
		opd_pipeline_scan(player->pipeline, -1);
	else if (is(player, "overflow"))
		opd_pipeline_distrust(player->pipeline, machine->now_ns);
	else if (is(player, "cpu"))
		player->cpu = number(player, 1);
	else if (is(player, "period"))
		player->period = (uint64_t)number(player, 1);
	else if (is(player, "sleep"))
		machine->now_ns += (uint64_t)number(player, 1) * OP_MILLISECOND;
	else if (is(player, "step"))
		machine->wall_offset_ns += number(player, 1) * (int64_t)OP_SECOND;
	else
		return false;
	return true;
}

static void add_thread(struct replay_process *process, int32_t tid, const char *comm)
{
	struct opd_thread_info thread = { .tid = tid };

	snprintf(thread.comm, sizeof(thread.comm), "%s", comm);
	op_vec_push(&process->threads, thread);
}

static bool play_host(struct player *player)
{
	struct replay_machine *machine = &player->machine;

	if (is(player, "running")) {
		add_thread(replay_machine_reset(machine, number(player, 1), word(player, 2)),
			   number(player, 1), op_basename(word(player, 2)));
	} else if (is(player, "has") || is(player, "thread")) {
		struct replay_process *process =
			op_table_row(&machine->processes, program, { number(player, 1) });

		if (is(player, "has"))
			op_vec_push(&process->mappings, mapping_of(player));
		else
			add_thread(process, task_record(player, 0, 1).tid, word(player, 2));
	} else if (is(player, "file")) {
		replay_machine_write(machine, (uint64_t)number(player, 1),
				     player->words.count > 2 ? word(player, 2) : NULL);
	} else if (is(player, "announce") || is(player, "forked")) {
		replay_machine_announce(machine, word(player, 1), hex(player, 2), hex(player, 3),
					word(player, 4), is(player, "forked"));
	} else if (is(player, "empty") || is(player, "unlink")) {
		replay_machine_withdraw(machine, word(player, 1), is(player, "unlink"));
	} else if (is(player, "module")) {
		struct opd_kernel_region module = { .start = hex(player, 1),
						    .end = hex(player, 2) };

		snprintf(module.name, sizeof(module.name), "%s", word(player, 3));
		op_vec_push(&machine->modules, module);
	} else if (is(player, "nomodules")) {
		machine->modules.count = 0;
	} else {
		return false;
	}
	return true;
}

static void check_account(const struct op_pack *pack, uint64_t sample_count)
{
	uint64_t counted = 0, dropped = 0;

	op_for_each (count, &pack->counts)
		counted += count->samples;
	op_for_each (tally, &pack->account)
		if (op_counter_class(tally->counter) == OP_CLASS_DROPPED ||
		    op_counter_class(tally->counter) == OP_CLASS_DROPPED_BY_CHOICE)
			dropped += tally->value;
	assert_int_equal(op_pack_total(pack, OP_NONE, OP_RECEIVED), sample_count);
	assert_int_equal(op_pack_total(pack, OP_NONE, OP_STORED), counted);
	assert_int_equal(counted + dropped, sample_count);
}

struct op_pack *replay(const char *scenario, const struct replay_options *options)
{
	struct player player = { .seed = options->shuffle_seed,
				 .period = 1,
				 .merged = op_pack_create() };
	struct op_event_info event = { .name = "cycles" };
	OP_AUTO_STRINGS statements = { 0 };

	replay_machine_init(&player.machine);
	player.machine.host.hides_processes = options->in_pid_namespace;
	player.machine.wall_offset_ns = (int64_t)(20000 * OP_DAY);
	player.pipeline = opd_pipeline_create(&(struct opd_pipeline_options){
		.collect = options->collect, .host = &player.machine.host });
	opd_streams_init(&player.streams, player.pipeline);
	opd_streams_add(&player.streams, &(struct opd_stream_options){ &replay_attr, &event });
	if (options->knows_idle_routines)
		assert_true(opd_pipeline_find_idle_routines(player.pipeline));
	opd_pipeline_set_sampling(player.pipeline, true, player.machine.now_ns);
	op_split(scenario, ';', &statements);
	op_for_each (statement, &statements) {
		op_split(*statement, ' ', &player.words);
		if (!play_sample(&player) && !play_record(&player) && !play_source(&player) &&
		    !play_host(&player))
			fail_msg("not a statement: %s", *statement);
		op_string_vec_deinit(&player.words);
	}
	flush(&player, UINT64_MAX);
	check_account(player.merged, player.sample_count);
	opd_pipeline_destroy(player.pipeline);
	opd_streams_deinit(&player.streams);
	replay_machine_deinit(&player.machine);
	op_interner_deinit(&player.strings);
	return player.merged;
}

struct line {
	const char *text;
	uint64_t samples;
};

static int compare_lines(const void *a, const void *b)
{
	return strcmp(((const struct line *)a)->text, ((const struct line *)b)->text);
}

char *replay_summary(const struct op_pack *pack)
{
	OP_AUTO_INTERNER strings = { 0 };
	OP_AUTO_TABLE(struct line) lines = { 0 };
	struct op_buf summary = { 0 };

	op_for_each (count, &pack->counts) {
		const struct op_location *location = &pack->locations.items[count->location];
		const char *application = pack->contexts.items[count->context].application;
		OP_AUTO_FREE char *image =
			op_image_label(&pack->images.items[location->image], false);
		OP_AUTO_FREE char *text = op_asprintf("%s %s+%" PRIx64, op_basename(application),
						      image, location->offset);

		op_table_row(&lines, samples, { op_intern(&strings, text) })->samples +=
			count->samples;
	}
	op_vec_sort(&lines, compare_lines);
	op_for_each (line, &lines)
		op_buf_printf(&summary, "%s%s %" PRIu64, summary.count ? "; " : "", line->text,
			      line->samples);
	return op_buf_take_text(&summary);
}

void assert_replay_at(const char *scenario, const char *summary, const char *file, int line)
{
	OP_AUTO(op_pack) *pack = replay(scenario, &(struct replay_options){ 0 });
	OP_AUTO_FREE char *found = replay_summary(pack);

	if (strcmp(found, summary) != 0)
		fail_msg("%s:%d:\nwanted %s\ngot    %s", file, line, summary, found);
}
