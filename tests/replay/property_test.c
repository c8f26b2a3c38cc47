/* Random machines, against a model that keeps each process's pages in a plain array. */
#include <inttypes.h>

#include "libop/base/buf.h"
#include "tests/replay/scenario.h"
#include "tests/unit/test.h"

enum { PIDS = 6, PAGES = 12, FILES = 5, STEPS = 600, PAGE = 0x1000 };

struct model_process {
	unsigned program; /* 0 if the pid is free */
	struct {
		unsigned file; /* 0 if nothing is mapped */
		uint64_t offset;
	} pages[PAGES];
};

struct model {
	uint64_t seed;
	struct model_process processes[PIDS + 1];
	struct op_buf scenario;
	struct op_pack *expected;
};

static unsigned pick(struct model *model, unsigned count)
{
	return (unsigned)test_random(&model->seed, count);
}

static void map_file(struct model *model, unsigned pid, unsigned file)
{
	uint64_t first = 1 + pick(model, PAGES - 1), offset = pick(model, 4);
	uint64_t end = first + 1 + pick(model, (unsigned)(PAGES - first));

	op_buf_printf(&model->scenario, "mmap %u %" PRIx64 " %" PRIx64 " %" PRIx64 " /f%u;", pid,
		      first * PAGE, end * PAGE, offset * PAGE, file);
	for (uint64_t page = first; page < end; page++) {
		model->processes[pid].pages[page].file = file;
		model->processes[pid].pages[page].offset = (offset + page - first) * PAGE;
	}
}

static void exec(struct model *model, unsigned pid)
{
	unsigned program = 1 + pick(model, FILES);

	model->processes[pid] = (struct model_process){ program };
	op_buf_printf(&model->scenario, "exec %u f%u;", pid, program);
	map_file(model, pid, program);
}

static void sample(struct model *model, unsigned pid)
{
	const struct model_process *process = &model->processes[pid];
	uint64_t page = 1 + pick(model, PAGES - 1);
	unsigned file = process->pages[page].file;
	OP_AUTO_FREE char *application = op_asprintf("/f%u", process->program);
	OP_AUTO_FREE char *image = file ? op_asprintf("/f%u", file) : op_strdup("[unknown]");
	struct op_pack *pack = model->expected;
	struct op_count count = {
		.context = op_pack_context(pack, &(struct op_context){ application }),
		.location = op_pack_location(pack, op_pack_image(pack, &(struct op_image){ image }),
					     file ? process->pages[page].offset : page * PAGE),
		.samples = 1,
	};

	op_buf_printf(&model->scenario, "user %u %" PRIx64 ";", pid, page * PAGE);
	op_pack_count(pack, &count);
}

static void step(struct model *model)
{
	unsigned pid = 1 + pick(model, PIDS), action = pick(model, 20);
	unsigned parent = 1 + pick(model, PIDS);

	if (!model->processes[pid].program) {
		parent = model->processes[parent].program ? parent : 1;
		model->processes[pid] = model->processes[parent];
		op_buf_printf(&model->scenario, "fork %u %u;", pid, parent);
	} else if (action == 0) {
		exec(model, pid);
	} else if (action == 1 && pid != 1) {
		model->processes[pid].program = 0;
		op_buf_printf(&model->scenario, "exit %u;", pid);
	} else if (action == 2) {
		op_buf_puts(&model->scenario,
			    pick(model, 4) ? "kernel 0 ffffffff81000000;" : "flush;");
	} else if (action < 7) {
		map_file(model, pid, 1 + pick(model, FILES));
	} else {
		sample(model, pid);
	}
}

/* replay() checks the account of each run. */
TEST(any_interleaving_of_the_rings_gives_what_the_model_does)
{
	for (uint64_t seed = 1; seed <= 25; seed++) {
		struct model model = { .seed = seed, .expected = op_pack_create() };

		exec(&model, 1);
		for (int i = 0; i < STEPS; i++)
			step(&model);

		OP_AUTO_FREE char *expected = replay_summary(model.expected);

		for (uint64_t shuffle = 0; shuffle < 4; shuffle++) {
			OP_AUTO(op_pack) *pack =
				replay(op_buf_text(&model.scenario),
				       &(struct replay_options){ .shuffle_seed = shuffle * seed });
			OP_AUTO_FREE char *found = replay_summary(pack);

			assert_string_equal(found, expected);
		}
		op_vec_deinit(&model.scenario);
		op_pack_destroy(model.expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_interleaving_of_the_rings_gives_what_the_model_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
