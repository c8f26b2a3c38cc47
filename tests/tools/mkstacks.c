/*
 * mkstacks SESSION_DIR SAMPLES FUNCTIONS RARE [DEPTH]: a large session with stacks, the same on
 * every run. Each sample is a random walk down a call graph in which one call of each function is
 * the common one, and others are taken RARE percent of the time. Without a DEPTH, that is random
 * too. It prints the number of distinct callers' stacks and the mean depth.
 */
#include <errno.h>
#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libop/cli/cli.h"
#include "libop/store/writer.h"

#define WINDOWS 100
#define FUNCTION_SIZE 0x100
#define MIN_DEPTH 12
#define MAX_DEPTH 127
#define DEEPER_PERCENT 94

static const char *const image_names[] = { "/bin/service", "/lib/libstore.so", "/lib/libparse.so" };

struct maker {
	struct op_pack *pack;
	uint64_t function_count, rare_percent, depth, seed, frames;
};

static uint32_t random_below(struct maker *maker, uint32_t limit)
{
	maker->seed = maker->seed * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(maker->seed >> 33) % limit;
}

static uint32_t image_of(uint64_t function)
{
	return (uint32_t)(function % OP_ARRAY_SIZE(image_names));
}

static void add_code(struct maker *maker)
{
	static const struct op_segment everything = { .file_size = 1 << 30 };

	for (size_t i = 0; i < OP_ARRAY_SIZE(image_names); i++)
		op_pack_image(maker->pack,
			      &(struct op_image){
				      .name = image_names[i],
				      .id = op_id_from_hash(image_names[i], strlen(image_names[i])),
				      .kind = OP_IMAGE_FILE,
				      .segments = &everything,
				      .segment_count = 1 });
	for (uint64_t function = 0; function < maker->function_count; function++) {
		OP_AUTO_FREE char *name = op_asprintf("service::Worker::step_%" PRIu64, function);

		op_pack_symbol(maker->pack,
			       &(struct op_symbol){ name, function * FUNCTION_SIZE,
						    image_of(function), FUNCTION_SIZE });
	}
}

static uint32_t place_in(struct maker *maker, uint64_t function, uint64_t instruction)
{
	return op_pack_location(maker->pack, image_of(function),
				function * FUNCTION_SIZE + instruction * 4 % FUNCTION_SIZE);
}

static bool goes_deeper(struct maker *maker, unsigned depth)
{
	if (maker->depth)
		return depth < maker->depth;
	return depth < MIN_DEPTH ||
	       (depth < MAX_DEPTH && random_below(maker, 100) < DEEPER_PERCENT);
}

static void add_sample(struct maker *maker, uint32_t window)
{
	struct op_count count = {
		.window = window, .callers = OP_STACK_ROOT, .samples = 1, .period = OP_MILLISECOND
	};
	uint64_t function = 0;
	unsigned depth = 1;

	for (; goes_deeper(maker, depth); depth++) {
		uint64_t call = 0;

		while (random_below(maker, 100) < maker->rare_percent)
			call++;
		count.callers =
			op_pack_stack(maker->pack, count.callers, place_in(maker, function, call));
		function = (function * 31 + call * 7919 + 1) % maker->function_count;
	}
	count.location = place_in(maker, function, random_below(maker, 16));
	op_pack_count(maker->pack, &count);
	maker->frames += depth;
}

static void add_window(struct maker *maker, uint64_t index, uint64_t samples)
{
	uint64_t start_ns = (1700000000 + 10 * index) * OP_SECOND;
	struct op_span span = { start_ns, start_ns + 10 * OP_SECOND };
	uint32_t window = op_pack_window(maker->pack, span);

	op_pack_cover(maker->pack, span);
	op_pack_tally(maker->pack, &(struct op_tally){ window, 0, OP_RECEIVED, 0, samples });
	op_pack_tally(maker->pack, &(struct op_tally){ window, 0, OP_STORED, 0, samples });
	while (samples--)
		add_sample(maker, window);
}

static struct op_error *run(int argc, char **argv)
{
	OP_AUTO(op_pack) *pack = op_pack_create();
	OP_AUTO(op_writer) *writer = NULL;
	struct maker maker = { pack };
	uint64_t samples;

	if (argc < 5 || argc > 6 || (argc == 6 && !op_parse_u64(argv[5], &maker.depth)) ||
	    !op_parse_u64(argv[4], &maker.rare_percent) || maker.rare_percent > 90 ||
	    !op_parse_u64(argv[2], &samples) || !op_parse_u64(argv[3], &maker.function_count) ||
	    !maker.function_count)
		return op_error_new(EINVAL,
				    "usage: mkstacks SESSION_DIR SAMPLES FUNCTIONS RARE [DEPTH]");
	op_pack_event(pack, &(struct op_event_info){ .name = "cpu-clock",
						     .count = OP_MILLISECOND,
						     .flags = OP_EVENT_USER | OP_EVENT_CLOCK });
	op_pack_context(pack,
			&(struct op_context){ image_names[0], "/", "service", OP_NOT_SEPARATED,
					      OP_NOT_SEPARATED, OP_NOT_SEPARATED });
	add_code(&maker);
	for (uint64_t window = 0; window < WINDOWS; window++)
		add_window(&maker, window, samples / WINDOWS);
	printf("%" PRIu32 " distinct stacks of callers, %" PRIu64 " frames deep on average\n",
	       pack->stacks.count, maker.frames / OP_MAX(samples, 1));
	OP_TRY(op_writer_create(&(struct op_writer_options){ .session_dir = argv[1] }, &writer));
	return op_writer_append(writer, pack);
}

int main(int argc, char **argv)
{
	return op_cli_finish(run(argc, argv));
}
