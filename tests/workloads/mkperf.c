/*
 * mkperf [OPTION...] ROUNDS: writes a perf.data of another machine to standard output. Link with
 * -lzstd. Each round is 1,000 samples of one process over a second: 400 in /opt/prog, 300 in a
 * plugin, 200 in the kernel and 100 in a module. /opt/a.so and /opt/b.so take turns at one address,
 * and the record that says so comes a round late, as one from another CPU's ring may.
 *
 *	--pipe		the form that perf record -o - writes
 *	--zstd=TYPE	compressed records, of type 81 or 83
 *	--no-rounds	unmarked passes, as before Linux 3.17
 *	--hybrid	cycles on two kinds of core, in turn
 *	--stacks	call chains: each sample is called from /opt/prog
 *	--deferred	their user parts are deferred, and called from --offset. Of each ten, one
 *			comes before its sample, one 10 rounds late and one, in the module, never
 *	--leaked=MAJOR	/opt/prog's MMAP2 has that device, under the flag of a build-id
 *	--rebuilt	a second file is mapped as /opt/prog
 *	--build-id=HEX	that of /opt/prog
 *	--offset=N	where its samples are in that file
 *	--round-size=N	fewer samples in each round
 */
#include <err.h>
#include <getopt.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#define PID_TID (100 | UINT64_C(100) << 32)
#define PROGRAM UINT64_C(0x400000)
#define PLUGIN UINT64_C(0x7f0000000000)
#define KERNEL UINT64_C(0xffffffff81000000)
#define MODULE UINT64_C(0xffffffffc0000000)
#define LENGTH 0x100000
#define SECOND UINT64_C(1000000000)
#define FIRST_ID 7
/* No multiple of a record's size, so that records are split between compressed ones. */
#define PACKED_SIZE 1001

enum { BUILD_ID = 2, HOSTNAME = 3, EVENT_DESC = 12 };
enum { DEFERRED_CHAIN = 22, DEFERRED_MARK = -640, DEFER_BITS_BYTE = 44, LATE_ROUNDS = 10 };
enum { ATTR = 64, BUILD_ID_RECORD = 67, ROUND = 68, FEATURE = 80, COMPRESSED2 = 83 };

struct bytes {
	char *data;
	size_t size, capacity;
};

static int is_pipe, no_rounds, hybrid, stacks, zstd_type, deferred, rebuilt, leaked_major = -1;
static const char *build_id;
static uint64_t program_offset = 0x1000, round_size = 1000;

static void put(struct bytes *to, const void *data, size_t size)
{
	if (!size)
		return;
	if (to->size + size > to->capacity) {
		to->capacity = 2 * (to->size + size);
		to->data = reallocarray(to->data, 1, to->capacity);
		if (!to->data)
			err(1, "realloc");
	}
	memcpy(to->data + to->size, data, size);
	to->size += size;
}

static void number(struct bytes *to, uint64_t value, size_t size)
{
	put(to, &value, size);
}

static size_t padded_size(const char *string)
{
	return strlen(string) / 8 * 8 + 8;
}

static void text(struct bytes *to, const char *string)
{
	put(to, string, strlen(string));
	number(to, 0, padded_size(string) - strlen(string));
}

static size_t begin(struct bytes *to, uint32_t type, uint16_t misc)
{
	put(to, &(struct perf_event_header){ type, misc, 0 }, 8);
	return to->size - 8;
}

static void end(struct bytes *to, size_t start)
{
	uint16_t size = (uint16_t)(to->size - start);

	memcpy(to->data + start + 6, &size, 2);
}

static void end_with_trailer(struct bytes *to, size_t start, uint64_t time_ns)
{
	put(to, (uint64_t[]){ PID_TID, time_ns, time_ns ? FIRST_ID : 0 }, 24);
	end(to, start);
}

static void put_mapping(struct bytes *to, const char *path, uint64_t addr, uint64_t time_ns)
{
	bool in_kernel = addr >= KERNEL;
	size_t start = begin(to, PERF_RECORD_MMAP,
			     in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);

	put(to, (uint64_t[]){ in_kernel ? UINT32_MAX : PID_TID, addr, LENGTH }, 24);
	number(to, addr == KERNEL ? addr : 0, 8);
	text(to, path);
	end_with_trailer(to, start, time_ns);
}

static void put_program_by_inode(struct bytes *to, uint64_t inode)
{
	size_t start = begin(to, PERF_RECORD_MMAP2,
			     PERF_RECORD_MISC_USER |
				     (leaked_major < 0 ? 0 : PERF_RECORD_MISC_MMAP_BUILD_ID));

	put(to, (uint64_t[]){ PID_TID, PROGRAM, LENGTH, 0 }, 32);
	put(to, (uint32_t[]){ leaked_major < 0 ? 8 : (uint32_t)leaked_major, 1 }, 8);
	put(to, (uint64_t[]){ inode, 0, 0 }, 24);
	text(to, "/opt/prog");
	end_with_trailer(to, start, 0);
}

static void put_start(struct bytes *to)
{
	size_t start = begin(to, PERF_RECORD_COMM, 0);

	number(to, PID_TID, 8);
	text(to, "prog");
	end_with_trailer(to, start, 0);
	put_mapping(to, "[kernel.kallsyms]_text", KERNEL, 0);
	put_mapping(to, "/lib/modules/0.1/kernel/fake-net.ko", MODULE, 0);
	if (leaked_major >= 0 || rebuilt)
		put_program_by_inode(to, 0x1234);
	else
		put_mapping(to, "/opt/prog", PROGRAM, 0);
	if (rebuilt)
		put_program_by_inode(to, 0x1235);
}

static uint64_t cookie_of(uint64_t round, uint64_t index)
{
	return (round * 1000 + index) << 32 | 1;
}

static void put_deferred_chain(struct bytes *to, uint64_t cookie, uint64_t ip, uint64_t time_ns)
{
	size_t start = begin(to, DEFERRED_CHAIN, PERF_RECORD_MISC_USER);

	put(to, (uint64_t[]){ cookie, 2, ip, PROGRAM + program_offset + 1 }, 32);
	end_with_trailer(to, start, time_ns);
}

static void put_late_chains(struct bytes *to, uint64_t round, uint64_t time_ns)
{
	for (uint64_t index = 8; index < round_size; index += 10)
		put_deferred_chain(to, cookie_of(round, index), PROGRAM + 9, time_ns);
}

static void put_sample(struct bytes *to, uint64_t round, uint64_t index)
{
	uint64_t part = index % 10, spread = (round * 1000 + index) * 2654435761U % 4001;
	uint64_t ip = part < 4 ? PROGRAM + program_offset :
		      part < 7 ? PLUGIN + spread :
		      part < 9 ? KERNEL + 0x100 + spread % 0x100 :
				 MODULE + spread;
	uint64_t time_ns = (round + 1) * SECOND + (index + 1) * (SECOND / 1001);
	uint64_t cookie = cookie_of(round, index);

	if (deferred && part == 7)
		put_deferred_chain(to, cookie, PROGRAM + 9, time_ns + 1);

	size_t start = begin(to, PERF_RECORD_SAMPLE,
			     ip >= KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);

	put(to, (uint64_t[]){ ip, PID_TID, time_ns, FIRST_ID + (hybrid ? index % 2 : 0), 1000 },
	    40);
	if (deferred && ip >= KERNEL)
		put(to, (uint64_t[]){ 4, PERF_CONTEXT_KERNEL, ip, DEFERRED_MARK, cookie }, 40);
	else if (deferred)
		put(to, (uint64_t[]){ 2, DEFERRED_MARK, cookie }, 24);
	else if (stacks && ip >= KERNEL)
		put(to, (uint64_t[]){ 4, PERF_CONTEXT_KERNEL, ip, PERF_CONTEXT_USER, PROGRAM + 9 },
		    40);
	else if (stacks)
		put(to, (uint64_t[]){ 3, PERF_CONTEXT_USER, ip, PROGRAM + 9 }, 32);
	end(to, start);
	if (deferred && part < 7)
		put_deferred_chain(to, cookie, ip, time_ns + 1);
}

static void put_packed(struct bytes *to, const struct bytes *plain, ZSTD_CCtx *zstd)
{
	ZSTD_inBuffer in = { plain->data, plain->size, 0 };
	char block[PACKED_SIZE];

	for (size_t left = 1; left;) {
		ZSTD_outBuffer out = { block, sizeof(block), 0 };
		size_t start = begin(to, (uint32_t)zstd_type, 0);

		left = ZSTD_compressStream2(zstd, &out, &in, ZSTD_e_flush);
		number(to, out.pos, zstd_type == COMPRESSED2 ? 8 : 0);
		put(to, block, out.pos);
		number(to, 0, zstd_type == COMPRESSED2 ? -out.pos % 8 : 0);
		end(to, start);
	}
}

static void put_data(struct bytes *to, uint64_t rounds)
{
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	struct bytes pass = { 0 };

	put_start(to);
	for (uint64_t round = 0; round <= rounds; round++) {
		pass.size = 0;
		if (round)
			put_mapping(&pass, round % 2 ? "/opt/a.so" : "/opt/b.so", PLUGIN,
				    round * SECOND);
		for (uint64_t index = 0; round < rounds && index < round_size; index++)
			put_sample(&pass, round, index);
		for (uint64_t old = 0; deferred && old < round; old++)
			if (old + LATE_ROUNDS == round ||
			    (round == rounds && old + LATE_ROUNDS > round))
				put_late_chains(&pass, old, (round + 1) * SECOND);
		if (zstd_type)
			put_packed(to, &pass, zstd);
		else
			put(to, pass.data, pass.size);
		if (!no_rounds)
			end(to, begin(to, ROUND, 0));
	}
	ZSTD_freeCCtx(zstd);
	free(pass.data);
}

static void put_attr(struct bytes *to, int event)
{
	struct perf_event_attr attr = {
		.size = PERF_ATTR_SIZE_VER3,
		.config = hybrid ? (uint64_t)(4 + event) << 32 : 0,
		.sample_freq = 1000,
		.freq = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_ID | PERF_SAMPLE_PERIOD |
			       (stacks ? PERF_SAMPLE_CALLCHAIN : 0),
		.read_format = PERF_FORMAT_ID,
		.sample_id_all = 1,
	};

	if (deferred)
		((unsigned char *)&attr)[DEFER_BITS_BYTE] |= 0xc0;
	put(to, &attr, attr.size);
}

static void put_build_id(struct bytes *to)
{
	size_t start = begin(to, BUILD_ID_RECORD, PERF_RECORD_MISC_USER);
	size_t size = strlen(build_id) / 2;

	number(to, UINT32_MAX, 4);
	for (size_t i = 0; i < 24; i++)
		number(to,
		       i < size ? strtoul((char[]){ build_id[2 * i], build_id[2 * i + 1], 0 }, NULL,
					  16) :
				  0,
		       1);
	text(to, "/opt/prog");
	number(to, 0, 4);
	end(to, start);
}

static void put_feature(struct bytes *to, int feature)
{
	if (feature == BUILD_ID && build_id)
		put_build_id(to);
	if (feature == HOSTNAME) {
		number(to, padded_size("elsewhere.invalid"), 4);
		text(to, "elsewhere.invalid");
	}
	if (feature != EVENT_DESC)
		return;
	put(to, (uint32_t[]){ 1 + hybrid, PERF_ATTR_SIZE_VER3 }, 8);
	for (int event = 0; event <= hybrid; event++) {
		const char *name = !hybrid ? "cycles:P" :
				   event   ? "cpu_atom/cycles/P" :
					     "cpu_core/cycles/P";

		put_attr(to, event);
		put(to, (uint32_t[]){ 1, (uint32_t)padded_size(name) }, 8);
		text(to, name);
		number(to, FIRST_ID + event, 8);
	}
}

static void put_pipe_form(struct bytes *to, uint64_t rounds)
{
	number(to, 16, 8);
	for (int event = 0; event <= hybrid; event++) {
		size_t start = begin(to, ATTR, 0);

		put_attr(to, event);
		number(to, FIRST_ID + event, 8);
		end(to, start);
	}
	for (int feature = HOSTNAME; feature <= EVENT_DESC; feature += EVENT_DESC - HOSTNAME) {
		size_t start = begin(to, FEATURE, 0);

		number(to, feature, 8);
		put_feature(to, feature);
		end(to, start);
	}
	put_feature(to, BUILD_ID);
	put_data(to, rounds);
}

static void put_file_form(struct bytes *to, uint64_t rounds)
{
	static const int features[] = { BUILD_ID, HOSTNAME, EVENT_DESC };
	const uint64_t header_size = 104, entry_size = PERF_ATTR_SIZE_VER3 + 16;
	uint64_t attrs_size = (1 + hybrid) * entry_size, data_start = header_size + 16 + attrs_size;
	uint64_t bits = 1 << BUILD_ID | 1 << HOSTNAME | 1 << EVENT_DESC, sections[3][2] = { 0 };

	put(to,
	    (uint64_t[]){ header_size, entry_size, header_size + 16, attrs_size, data_start, 0, 0,
			  0, bits, 0, 0, 0 },
	    96);
	put(to, (uint64_t[]){ FIRST_ID, FIRST_ID + 1 }, 16);
	for (int event = 0; event <= hybrid; event++) {
		put_attr(to, event);
		put(to, (uint64_t[]){ header_size + UINT64_C(8) * event, 8 }, 16);
	}
	put_data(to, rounds);

	uint64_t table = to->size, data_size = table - data_start;

	memcpy(to->data + 48, &data_size, 8);
	put(to, sections, sizeof(sections));
	for (int i = 0; i < 3; i++) {
		sections[i][0] = to->size;
		put_feature(to, features[i]);
		sections[i][1] = to->size - sections[i][0];
	}
	memcpy(to->data + table, sections, sizeof(sections));
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "pipe", no_argument, &is_pipe, 1 },
		{ "no-rounds", no_argument, &no_rounds, 1 },
		{ "hybrid", no_argument, &hybrid, 1 },
		{ "stacks", no_argument, &stacks, 1 },
		{ "deferred", no_argument, &deferred, 1 },
		{ "rebuilt", no_argument, &rebuilt, 1 },
		{ "leaked", required_argument, NULL, 'l' },
		{ "zstd", required_argument, NULL, 'z' },
		{ "build-id", required_argument, NULL, 'b' },
		{ "offset", required_argument, NULL, 'o' },
		{ "round-size", required_argument, NULL, 'r' },
		{ 0 },
	};
	struct bytes file = { 0 };

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'z')
			zstd_type = atoi(optarg);
		else if (option == 'l')
			leaked_major = atoi(optarg);
		else if (option == 'b')
			build_id = optarg;
		else if (option == 'o')
			program_offset = strtoull(optarg, NULL, 0);
		else if (option == 'r')
			round_size = strtoull(optarg, NULL, 10);
		else if (option)
			return 2;
	}
	if (optind != argc - 1)
		errx(2, "usage: mkperf [OPTION...] ROUNDS");
	put(&file, "PERFILE2", 8);
	(is_pipe ? put_pipe_form : put_file_form)(&file, strtoull(argv[optind], NULL, 10));

	bool written = fwrite(file.data, file.size, 1, stdout) == 1 && !fflush(stdout);

	free(file.data);
	return !written;
}
