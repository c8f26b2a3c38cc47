/*
 * The images that the tracker knows. One is made from a mapping's record alone, and its file is
 * read only once it is sampled. That is slow, so it is handed to a sink, which may
 * identify it on another thread. Images are counted references.
 */
#ifndef OPD_TRACK_IMAGE_H
#define OPD_TRACK_IMAGE_H

#include <stdatomic.h>

#include "daemon/host/host.h"
#include "libop/base/hash.h"
#include "libop/elf/member.h"

struct opd_image {
	atomic_uint references;
	/* Fixed. For anonymous code it holds only the kind and name, which many regions share. */
	struct op_image known;
	struct opd_mmap file; /* what the record said of its file */
	uint64_t listed_ns; /* a module had been loaded by then */
	/* For a member of an archive: the archive's image, and where in that it lies. */
	struct opd_image *container;
	struct op_member member;
	/* Of its file, set once before a copy in memory first stands for that. */
	atomic_bool was_copied;
	uid_t owner;
	uint64_t mtime_wall_ns;

	/* The identifying thread's: `known`, completed from the file. */
	struct op_image identified;
	bool is_identified;
	bool keeping_failed;

	/* The pipeline's thread's. */
	uint64_t serial; /* never reused */
	/* Of the file's size and mtime, and its ctime; 0 until it has been opened. */
	uint64_t stamp, changed_wall_ns;
	uint64_t stamp_since_ns, stamp_until_ns; /* mappings made in this span have that file */
	struct opd_hold *hold; /* or NULL */
	bool is_on_our_root; /* as its last hold found, so that another would keep no mount busy */
	struct opd_linkage *linkage; /* NULL until it has been read */
	uint32_t linkage_flush; /* the last in which that was tried */
	bool has_own_code; /* it is an ELF file, with code at the offset below */
	uint64_t own_code_offset;
	uint64_t searched_offset; /* up to which it was searched for members in vain */
	enum { OPD_MEMFD_UNSEEN, OPD_MEMFD_LINKED, OPD_MEMFD_GENERATED } memfd;
	uint32_t offer_round; /* in which the sink last took it */
	uint32_t root_tries; /* that are left, to offer it again with its own root folder */
	uint32_t stored_flush; /* the last flush that stored samples of it, or offered it; or 0 */
	size_t key_size;
	void *key;
	UT_hash_handle hh;
};

/* A place in code. */
struct opd_frame {
	struct opd_image *image;
	uint64_t offset;
	uint64_t runtime_addr;
	uint64_t region_start, region_end; /* of anonymous code */
};

struct opd_frame_vec OP_VEC_BODY(struct opd_frame);

/* Copies the name and anchor. The caller has the one reference. */
struct opd_image *opd_image_create(const struct op_image *known);
struct opd_image *opd_image_ref(struct opd_image *image);
/* Takes NULL too. */
void opd_image_unref(struct opd_image *image);

/* A hash of a file's size and mtime, which is never 0. */
uint64_t opd_file_stamp(const struct stat *status);
/* Whether the file still has that stamp. It may be rewritten in place while it is being read. */
bool opd_file_has_stamp(int fd, uint64_t stamp);

/* An image with its file. A kernel's has no descriptors. */
struct opd_offer {
	struct opd_image *image;
	int fd, root_fd; /* either may be -1 */
	uint64_t stamp; /* of `fd`, when that was known to be the image */
};

/* Completes the image from its file. False if that is not the build that was mapped. */
bool opd_image_identify(struct opd_image *image, int fd, uint64_t stamp);
/* As fstat() of its file. A copy's own owner is ours, so it is given the original's. */
bool opd_image_stat(const struct opd_image *image, int fd, struct stat *ret);
/* The most that is known of it. For the identifying thread. */
const struct op_image *opd_image_best(const struct opd_image *image);

/* Where sampled images go. With no function, files are identified at once. */
struct opd_image_sink {
	/*
	 * Takes the descriptors and returns true; or leaves them and returns false, to be offered
	 * the image again later.
	 */
	bool (*take)(void *context, const struct opd_offer *offer);
	void *context;
};

#endif
