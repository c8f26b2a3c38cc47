/*
 * map_updates MILLISECONDS: spends that much CPU time on a BPF map of its own, mostly in the
 * kernel.
 */
#include <linux/bpf.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

static char value[64 << 10];

int main(int argc, char **argv)
{
	uint32_t key = 0;
	union bpf_attr map = { .map_type = BPF_MAP_TYPE_ARRAY,
			       .key_size = sizeof(key),
			       .value_size = sizeof(value),
			       .max_entries = 1 };

	if (argc != 2)
		errx(2, "usage: map_updates MILLISECONDS");

	long fd = syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map));
	static union bpf_attr update;

	update.map_fd = (uint32_t)fd;
	update.key = (uintptr_t)&key;
	update.value = (uintptr_t)value;
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < atoi(argv[1]) * MS)
		if (syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update)))
			err(1, "bpf");
	return 0;
}
