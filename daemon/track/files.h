/*
 * From what a mapping's record says to its image, and from the image to its file. A file is known
 * by its path, its inode and a stamp of its size and times, since an inode can be written over. In
 * a recording it may be known only by its path and build-id. Images that nothing maps are evicted
 * first.
 */
#ifndef OPD_TRACK_FILES_H
#define OPD_TRACK_FILES_H

#include "daemon/track/holds.h"
#include "daemon/track/offers.h"
#include "libop/base/buf.h"

struct opd_path_id {
	const char *path;
	struct op_id build_id;
};

struct opd_files {
	const struct opd_host *host;
	struct opd_offers offers;
	struct opd_holds holds;
	struct opd_image *by_key;
	size_t evict_at;
	uint64_t last_serial;
	uint32_t flush; /* the number of the flush that is to come, from 1 */
	struct op_buf key;
	struct op_interner paths;
	OP_TABLE(struct opd_path_id) build_ids;
};

void opd_files_init(struct opd_files *files, const struct opd_host *host,
		    struct opd_image_sink sink);
void opd_files_deinit(struct opd_files *files);

void opd_files_know_build_id(struct opd_files *files, const char *path, const struct op_id *id);
/* None if it was not given. */
struct op_id opd_files_build_id(struct opd_files *files, const char *path);

/* The length of a path without the " (deleted)" that the kernel may have added. */
size_t opd_path_length(const char *path);

/* A new reference to the image of a mapping of the task. */
struct opd_image *opd_files_image(struct opd_files *files, int32_t tid,
				  const struct opd_mmap *mapping);

/* Opens the file of a mapping of the task, or returns -1. */
int opd_files_open(struct opd_files *files, int32_t tid, const struct opd_mapping *mapping);
/* The same for one who may want it in every round. It is held meanwhile, if that is harmless. */
int opd_files_open_often(struct opd_files *files, int32_t tid, const struct opd_mapping *mapping);

/* Holds the file of a new mapping of a task that is thought to be alive. */
void opd_files_hold(struct opd_files *files, int32_t tid, struct opd_mapping *mapping);

/*
 * Readies a mapping to be counted, once for each flush: makes sure of its image, which may change
 * it, and offers the file to the sink if that is due.
 */
void opd_files_prepare(struct opd_files *files, int32_t tid, struct opd_mapping *mapping);

#endif
