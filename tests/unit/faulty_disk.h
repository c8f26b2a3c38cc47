/*
 * A disk that fails on demand, and knows what has been synced. The test that uses it is linked with
 * --wrap for each call that changes a file, so the store runs unchanged on top of it.
 */
#ifndef TESTS_UNIT_FAULTY_DISK_H
#define TESTS_UNIT_FAULTY_DISK_H

#include <stdbool.h>
#include <stdint.h>

/* What a crash leaves of whatever was not synced. */
enum crash {
	CRASH_KEEPS_ALL, /* kill -9 */
	CRASH_KEEPS_NOTHING,
	CRASH_KEEPS_NAMES, /* but no contents */
	CRASH_KEEPS_SOME, /* by chance, with writes torn */
	CRASH_KINDS,
};

/*
 * Watches the folder, whose present state counts as synced. `before_call` runs unwatched before
 * each call that changes something, and returns an errno to fail it with, or 0.
 */
void faulty_disk_watch(const char *dir, int (*before_call)(void *context, const char *call),
		       void *context);
void faulty_disk_release(void);
/* Makes `path` what the folder would be after a crash at this moment. */
void faulty_disk_crash(enum crash crash, uint64_t *seed, const char *path);
/* Calls go unwatched while this is set. Returns the earlier setting. */
bool faulty_disk_pause(bool paused);

#endif
