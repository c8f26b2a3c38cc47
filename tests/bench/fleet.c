/*
 * fleet SESSION HOST START_SECONDS: an hour of one host, for fleet.sh. Its 8 CPUs are a quarter
 * busy and sampled at 99 Hz. It runs 5 of the fleet's 20 services, each with 4,000 functions of its
 * own, beside 4,000 in shared libraries, and with 20,000 stacks that follow Zipf's law.
 */
#include <math.h>

#include "libop/base/clock.h"
#include "libop/cli/cli.h"
#include "libop/store/writer.h"

enum {
	SAMPLES_A_MINUTE = 8 * 99 * 60 / 4,
	SERVICES = 20,
	SERVICES_A_HOST = 5,
	FUNCTIONS = 4000,
	STACKS = 20000,
	DEPTH = 16,
};

static uint64_t draw(uint64_t *seed)
{
	uint64_t value = *seed += 0x9e3779b97f4a7c15U;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
	value = (value ^ value >> 27) * 0x94d049bb133111ebU;
	return value ^ value >> 31;
}

static uint32_t zipf(uint64_t *seed, uint32_t limit)
{
	return (uint32_t)pow(limit, (double)(draw(seed) >> 11) / 0x1p53) - 1;
}

static uint32_t add_image(struct op_pack *pack, const char *path)
{
	static const struct op_segment everything = { .file_size = 1 << 30 };

	return op_pack_image(pack, &(struct op_image){ .name = path,
						       .id = op_id_from_hash(path, strlen(path)),
						       .kind = OP_IMAGE_FILE,
						       .segments = &everything,
						       .segment_count = 1 });
}

static uint32_t add_function(struct op_pack *pack, uint32_t image, uint32_t number)
{
	uint32_t known = pack->locations.count;
	uint32_t location = op_pack_location(pack, image, number * UINT64_C(256));
	char name[64];

	if (location == known) {
		snprintf(name, sizeof(name), "module_%u_handle_request_%u", number % 50, number);
		op_pack_symbol(pack,
			       &(struct op_symbol){ name, number * UINT64_C(256), image, 256 });
	}
	return location;
}

/* A stack is the same on every host. The outer frames are shared by many. */
static void find_stack(struct op_pack *pack, const uint32_t images[2], uint64_t service,
		       uint32_t stack, struct op_count *ret)
{
	ret->callers = OP_STACK_ROOT;
	for (uint32_t depth = 0; depth < DEPTH; depth++) {
		uint64_t seed = service << 40 | (uint64_t)depth << 32 | stack % (2U << depth);
		uint32_t image = images[depth > DEPTH - 4 && draw(&seed) % 2];

		if (depth)
			ret->callers = op_pack_stack(pack, ret->callers, ret->location);
		ret->location = add_function(pack, image, (uint32_t)(draw(&seed) % FUNCTIONS));
	}
}

static void add_service(struct op_pack *pack, uint64_t service, uint64_t *seed)
{
	OP_AUTO_FREE char *path = op_asprintf("/srv/simulated/service%u", (unsigned)service);
	OP_AUTO_FREE struct op_count *stacks = op_calloc(STACKS, sizeof(*stacks));
	const uint32_t images[] = { add_image(pack, path),
				    add_image(pack, "/srv/simulated/lib.so") };
	uint32_t context =
		op_pack_context(pack, &(struct op_context){ path, path, "worker", OP_NOT_SEPARATED,
							    OP_NOT_SEPARATED, OP_NOT_SEPARATED });

	for (uint32_t window = 0; window < pack->windows.count; window++)
		for (int i = 0; i < SAMPLES_A_MINUTE / SERVICES_A_HOST; i++) {
			uint32_t stack = zipf(seed, STACKS);
			struct op_count *count = &stacks[stack];

			if (!count->samples)
				find_stack(pack, images, service, stack, count);
			count->window = window;
			count->context = context;
			count->samples = 1;
			count->period = OP_SECOND / 99;
			op_pack_count(pack, count);
		}
}

static struct op_error *run(const char *session_dir, uint64_t host, uint64_t start_wall_ns)
{
	OP_AUTO(op_pack) *pack = op_pack_create();
	OP_AUTO(op_writer) *writer = NULL;
	uint64_t seed = host;

	op_pack_event(pack, &(struct op_event_info){ .name = "cpu-clock",
						     .frequency_hz = 99,
						     .flags = OP_EVENT_CLOCK | OP_EVENT_USER |
							      OP_EVENT_KERNEL });
	op_pack_cover(pack, (struct op_span){ start_wall_ns, start_wall_ns + OP_HOUR });
	for (uint64_t at = start_wall_ns; at < start_wall_ns + OP_HOUR; at += OP_MINUTE) {
		uint32_t window = op_pack_window(pack, (struct op_span){ at, at + OP_MINUTE });

		op_pack_tally(pack,
			      &(struct op_tally){ window, 0, OP_RECEIVED, 0, SAMPLES_A_MINUTE });
		op_pack_tally(pack,
			      &(struct op_tally){ window, 0, OP_STORED, 0, SAMPLES_A_MINUTE });
	}
	for (uint64_t i = 0; i < SERVICES_A_HOST; i++)
		add_service(pack, (host + i) % SERVICES, &seed);
	OP_TRY(op_writer_create(&(struct op_writer_options){ .session_dir = session_dir },
				&writer));
	OP_TRY(op_writer_append(writer, pack));
	return op_writer_seal(writer);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	return op_cli_finish(
		run(argv[1], strtoull(argv[2], NULL, 10), strtoull(argv[3], NULL, 10) * OP_SECOND));
}
