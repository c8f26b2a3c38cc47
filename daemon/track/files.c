#include "daemon/track/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "daemon/track/contents.h"
#include "libop/base/clock.h"
#include "libop/base/text.h"

enum { MAX_UNMAPPED_IMAGES = 1024 };

#define DELETED " (deleted)"
#define MEMFD "/memfd:"

void opd_files_init(struct opd_files *files, const struct opd_host *host,
		    struct opd_image_sink sink)
{
	*files = (struct opd_files){ .host = host,
				     .offers = { host, sink, 1 },
				     .holds = { host },
				     .evict_at = MAX_UNMAPPED_IMAGES,
				     .flush = 1 };
}

static void forget(struct opd_files *files, struct opd_image *image)
{
	HASH_DEL(files->by_key, image);
	opd_image_unref(image);
}

void opd_files_deinit(struct opd_files *files)
{
	opd_holds_clear(&files->holds);
	while (files->by_key)
		forget(files, files->by_key);
	op_vec_deinit(&files->key);
	op_table_deinit(&files->build_ids);
	op_interner_deinit(&files->paths);
}

void opd_files_know_build_id(struct opd_files *files, const char *path, const struct op_id *id)
{
	op_table_row(&files->build_ids, build_id, { .path = op_intern(&files->paths, path) })
		->build_id = *id;
}

struct op_id opd_files_build_id(struct opd_files *files, const char *path)
{
	if (!files->build_ids.count)
		return (struct op_id){ 0 };
	return op_table_row(&files->build_ids, build_id, { .path = op_intern(&files->paths, path) })
		->build_id;
}

size_t opd_path_length(const char *path)
{
	return strlen(path) - (op_ends_with(path, DELETED) ? strlen(DELETED) : 0);
}

/* Appends the image's name to `name`, and returns its kind. */
static enum op_image_kind classify(const char *path, struct op_buf *name)
{
	size_t length = opd_path_length(path);

	if (!*path || op_starts_with(path, "//anon") || op_starts_with(path, "/anon_hugepage")) {
		op_buf_puts(name, "anon");
	} else if (op_starts_with(path, MEMFD) ||
		   (op_starts_with(path, "/dev/zero") && length == strlen("/dev/zero"))) {
		int skipped = path[1] == 'm';

		op_buf_printf(name, "[%.*s]", (int)length - skipped, path + skipped);
	} else if (op_starts_with(path, "/SYSV") && length == strlen("/SYSV00000000")) {
		op_buf_puts(name, "[SysV]");
	} else {
		op_buf_append(name, path, length);
		if (!strcmp(path, "[vdso]"))
			return OP_IMAGE_VDSO;
		return *path == '[' ? OP_IMAGE_ANON : OP_IMAGE_FILE;
	}
	return OP_IMAGE_ANON;
}

/* Drops the older half of the images that nothing else refers to. */
static void evict(struct opd_files *files)
{
	struct opd_image *image, *next;
	size_t unused = 0;

	HASH_ITER (hh, files->by_key, image, next)
		unused += atomic_load(&image->references) == 1;
	HASH_ITER (hh, files->by_key, image, next)
		if (unused > MAX_UNMAPPED_IMAGES / 2 && atomic_load(&image->references) == 1) {
			forget(files, image);
			unused--;
		}
	files->evict_at = HASH_COUNT(files->by_key) * 5 / 4 + MAX_UNMAPPED_IMAGES / 2;
}

static struct opd_image *create(struct opd_files *files, const struct op_image *known,
				const struct opd_mmap *file)
{
	struct opd_image *image = opd_image_create(known);

	image->file = *file;
	image->file.path = image->known.name;
	image->serial = ++files->last_serial;
	return image;
}

static void remember(struct opd_files *files, struct opd_image *image, const void *key, size_t size)
{
	if (HASH_COUNT(files->by_key) >= files->evict_at)
		evict(files);
	image->key = op_memdup(key, size);
	image->key_size = size;
	HASH_ADD_KEYPTR(hh, files->by_key, image->key, size, image);
}

static struct opd_image *find(struct opd_files *files, const void *key, size_t size)
{
	struct opd_image *image;

	HASH_FIND(hh, files->by_key, key, size, image);
	return image;
}

/* `files->key` holds the image's name. Returns no reference. */
static struct opd_image *image_of_kind(struct opd_files *files, enum op_image_kind kind,
				       const struct opd_mmap *mapping)
{
	struct op_buf *key = &files->key;
	struct opd_mmap file = *mapping;

	op_buf_uint(key, (uint64_t)kind << 8, 2);
	if (kind == OP_IMAGE_ANON)
		file = (struct opd_mmap){ 0 };
	else if (!file.build_id.size)
		file.build_id = opd_files_build_id(files, mapping->path);
	if (file.build_id.size) {
		op_buf_append(key, file.build_id.bytes, file.build_id.size);
	} else if (kind == OP_IMAGE_VDSO) {
		/* 32-bit processes have a vDSO of their own. */
		op_buf_uint(key, mapping->end >> 32 != 0, 1);
	} else {
		op_buf_uint(key, file.device, 8);
		op_buf_uint(key, file.inode, 8);
		op_buf_uint(key, file.inode_generation, 8);
	}

	struct opd_image *image = find(files, key->items, key->count);

	if (!image) {
		struct op_image known = { .name = (const char *)key->items,
					  .kind = kind,
					  .build_id = file.build_id };

		/* Where the file itself can be had, a build-id is not enough. */
		if (!files->host->is_live || kind != OP_IMAGE_FILE)
			known.id = file.build_id;
		image = create(files, &known, &file);
		remember(files, image, key->items, key->count);
	}
	return image;
}

/* A loader maps a memfd privately. A JIT shares its own, to write the code through another view. */
static struct opd_image *linked_memfd(struct opd_files *files, int32_t tid,
				      const struct opd_mmap *mapping)
{
	const struct opd_host *host = files->host;

	files->key.count = 0;
	op_buf_append(&files->key, mapping->path, opd_path_length(mapping->path));

	struct opd_image *image = image_of_kind(files, OP_IMAGE_FILE, mapping);

	if (mapping->shared && image->memfd == OPD_MEMFD_UNSEEN) {
		struct opd_mmap file = *mapping;

		file.path = image->file.path;

		OP_AUTO_CLOSE int fd = host->open_image(host->context, tid, &file, OPD_ANY_TIME);

		image->memfd = fd >= 0 && opd_file_looks_linked(fd, true) ? OPD_MEMFD_LINKED :
									    OPD_MEMFD_GENERATED;
	}
	return image->memfd == OPD_MEMFD_GENERATED ? NULL : image;
}

struct opd_image *opd_files_image(struct opd_files *files, int32_t tid,
				  const struct opd_mmap *mapping)
{
	struct opd_image *image = files->host->is_live && op_starts_with(mapping->path, MEMFD) ?
					  linked_memfd(files, tid, mapping) :
					  NULL;

	if (!image) {
		files->key.count = 0;
		image = image_of_kind(files, classify(mapping->path, &files->key), mapping);
	}
	return opd_image_ref(image);
}

struct file_state {
	uint64_t stamp; /* of its size and mtime; 0 if it could not be looked at */
	uint64_t changed_wall_ns;
	bool is_unlinked;
};

static struct file_state state_of(int fd)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return (struct file_state){ 0 };
	return (struct file_state){ .stamp = opd_file_stamp(&status),
				    .changed_wall_ns = op_timespec_ns(status.st_ctim),
				    .is_unlinked = !status.st_nlink };
}

/* An open inode cannot be given to another file. A copy cannot tell what its original is now. */
static bool hold_serves(const struct opd_mapping *mapping)
{
	const struct opd_hold *hold = mapping->image->hold;

	return hold && hold->fd >= 0 &&
	       (mapping->verified || (!hold->copy_size && mapping->time_ns >= hold->since_ns));
}

static int open_held(struct opd_files *files, const struct opd_mapping *mapping)
{
	struct opd_hold *hold = mapping->image->hold;

	if (!hold_serves(mapping))
		return -1;
	if (hold->copy_size || state_of(hold->fd).stamp == mapping->image->stamp)
		return fcntl(hold->fd, F_DUPFD_CLOEXEC, 0);
	opd_holds_drop(&files->holds, hold);
	return -1;
}

/*
 * The stamp is of a file from opd_files_open(), which prefers a copy. That never changes, but has
 * its own times.
 */
static bool is_as_stamped(const struct opd_mapping *mapping, uint64_t stamp)
{
	const struct opd_image *image = mapping->image;

	return (mapping->verified && image->hold && image->hold->copy_size) ||
	       stamp == image->stamp;
}

static int open_from_host(const struct opd_host *host, int32_t tid,
			  const struct opd_mapping *mapping, uint64_t time_ns)
{
	struct opd_mmap file = opd_mapping_describe(mapping);

	if (!host->open_image)
		return -1;

	int fd = host->open_image(host->context, tid, &file, time_ns);

	/* A container's paths can still be followed from a process that has not ended. */
	if (fd < 0 && host->is_live && mapping->parent_pid > 0 && file.inode)
		fd = host->open_image(host->context, mapping->parent_pid, &file, time_ns);
	return fd;
}

/* Its readers want a file of its own, so they are given a copy. */
static int open_member(struct opd_files *files, int32_t tid, const struct opd_mapping *mapping)
{
	struct opd_mapping outer = *mapping;

	if (!mapping->image->hold) {
		outer.image = mapping->image->container;
		outer.file_offset += mapping->image->member.file_offset;

		OP_AUTO_CLOSE int fd = opd_files_open(files, tid, &outer);

		if (fd < 0 || !is_as_stamped(&outer, state_of(fd).stamp))
			return -1;
		opd_holds_add_member(&files->holds, tid, mapping, fd);
	}
	opd_holds_renew(&files->holds, tid, mapping);
	return open_held(files, mapping);
}

int opd_files_open(struct opd_files *files, int32_t tid, const struct opd_mapping *mapping)
{
	const struct opd_host *host = files->host;
	const struct opd_image *image = mapping->image;

	if (image->known.kind == OP_IMAGE_VDSO) {
		struct opd_mmap file = opd_mapping_describe(mapping);

		return host->open_vdso ? host->open_vdso(host->context, tid, &file) : -1;
	}
	/* A mapping that was never tied to its image has none that a file could stand for. */
	if (image->known.kind != OP_IMAGE_FILE || !image->key)
		return -1;
	if (image->container)
		return open_member(files, tid, mapping);

	int fd = open_held(files, mapping);

	return fd >= 0 ? fd : open_from_host(host, tid, mapping, mapping->time_ns);
}

int opd_files_open_often(struct opd_files *files, int32_t tid, const struct opd_mapping *mapping)
{
	struct opd_image *image = mapping->image;
	int fd = opd_files_open(files, tid, mapping);

	if (fd < 0 || !image->is_on_our_root || !mapping->verified)
		return fd;
	if (image->hold)
		opd_holds_renew(&files->holds, tid, mapping);
	/* This hold only saves time, so it takes the place of no other. */
	else if (files->holds.count < OPD_MAX_HOLDS && state_of(fd).stamp == image->stamp)
		opd_holds_add(&files->holds, tid, mapping, fd);
	return fd;
}

static void set_image(struct opd_mapping *mapping, struct opd_image *image)
{
	opd_image_unref(mapping->image);
	mapping->image = image;
}

/* Other mappings may yet identify the shared image, as something that this one never held. */
static void untie(struct opd_files *files, struct opd_mapping *mapping)
{
	set_image(mapping, create(files, &mapping->image->known, &mapping->image->file));
}

/*
 * A stamp answers for the time since the file last changed, or for this mapping alone if it has
 * changed since that was made.
 */
static void set_stamp(const struct opd_files *files, const struct opd_mapping *mapping,
		      struct file_state state)
{
	const struct opd_host *host = files->host;
	struct opd_image *image = mapping->image;

	image->stamp = state.stamp;
	image->changed_wall_ns = state.changed_wall_ns;
	image->stamp_since_ns = 0;
	image->stamp_until_ns = UINT64_MAX;
	if (!host->now_ns)
		return;

	int64_t changed_ns = (int64_t)state.changed_wall_ns - host->wall_offset_ns(host->context);

	image->stamp_since_ns = (uint64_t)OP_MAX(changed_ns, 0);
	image->stamp_until_ns = host->now_ns(host->context);
	if (image->stamp_since_ns > mapping->time_ns)
		image->stamp_since_ns = image->stamp_until_ns = mapping->time_ns;
}

static bool is_settled(const struct opd_mapping *mapping)
{
	const struct opd_image *image = mapping->image;

	return mapping->verified || image->known.kind != OP_IMAGE_FILE || image->known.id.size ||
	       (image->stamp && image->stamp_since_ns <= mapping->time_ns &&
		mapping->time_ns <= image->stamp_until_ns);
}

/* Unlinking changes the ctime too. */
static bool has_changed(const struct opd_image *image, struct file_state state)
{
	return image->stamp &&
	       (image->stamp != state.stamp ||
		(image->changed_wall_ns != state.changed_wall_ns && !state.is_unlinked));
}

/*
 * Gives a mapping the image of what its file now holds, unless that is settled, and sets `verified`
 * if it can. Returns the file if it had to be opened, and else -1.
 */
static int verify(struct opd_files *files, int32_t tid, struct opd_mapping *mapping)
{
	mapping->verified = is_settled(mapping);
	if (mapping->verified)
		return -1;

	struct opd_image *old = mapping->image;
	struct file_state state = state_of(hold_serves(mapping) ? old->hold->fd : -1);
	OP_AUTO_CLOSE int fd = -1;

	if (!state.stamp || has_changed(old, state)) {
		fd = opd_files_open(files, tid, mapping);
		state = state_of(fd);
	}
	if (!state.stamp)
		return -1;

	struct opd_image *image = find(files, old->key, old->key_size);

	if (image && has_changed(image, state)) {
		forget(files, image);
		image = NULL;
	}
	if (!image) {
		image = create(files, &old->known, &old->file);
		remember(files, image, old->key, old->key_size);
	}
	set_image(mapping, opd_image_ref(image));
	set_stamp(files, mapping, state);
	mapping->verified = true;
	return op_steal_fd(&fd);
}

void opd_files_hold(struct opd_files *files, int32_t tid, struct opd_mapping *mapping)
{
	if (mapping->image->known.kind != OP_IMAGE_FILE || mapping->image->container)
		return;

	OP_AUTO_CLOSE int fd = verify(files, tid, mapping);

	if (!mapping->verified)
		return;
	if (mapping->image->hold) {
		opd_holds_renew(&files->holds, tid, mapping);
		return;
	}
	if (fd < 0)
		fd = opd_files_open(files, tid, mapping);
	if (fd >= 0 && state_of(fd).stamp == mapping->image->stamp)
		opd_holds_add(&files->holds, tid, mapping, fd);
}

/* The code is from now on that of an anonymous region, named after the file. */
static void become_generated(struct opd_files *files, struct opd_mapping *mapping)
{
	const char *path = mapping->image->known.name;

	files->key.count = 0;
	op_buf_printf(&files->key, "[%s]", path + op_starts_with(path, MEMFD));
	set_image(mapping,
		  opd_image_ref(image_of_kind(files, OP_IMAGE_ANON, &(struct opd_mmap){ 0 })));
	mapping->file_offset = 0;
}

static void become_member(struct opd_files *files, struct opd_mapping *mapping, int fd,
			  struct op_member member)
{
	struct opd_image *container = mapping->image;
	/* No other key begins with an empty name. */
	uint64_t key[] = { 0, container->serial, member.file_offset };
	struct opd_image *image = find(files, key, sizeof(key));

	if (!image) {
		OP_AUTO_FREE char *inner = op_member_name(fd, &member);
		OP_AUTO_FREE char *name =
			op_asprintf("%s" OP_MEMBER_SEPARATOR "%s", container->known.name, inner);

		image = create(files, &(struct op_image){ .name = name, .kind = OP_IMAGE_FILE },
			       &container->file);
		image->container = opd_image_ref(container);
		image->member = member;
		image->file.path = container->file.path;
		image->stamp = container->stamp;
		remember(files, image, key, sizeof(key));
	}
	set_image(mapping, opd_image_ref(image));
	mapping->file_offset -= member.file_offset;
}

/* For a shared mapping. A JIT writes to its file after mapping it, so that is seldom verified. */
static bool is_generated_anyway(const struct opd_files *files, int32_t tid,
				const struct opd_mapping *mapping)
{
	OP_AUTO_CLOSE int fd = open_from_host(files->host, tid, mapping, OPD_ANY_TIME);

	return fd < 0 || !opd_file_looks_linked(fd, false);
}

/* Settles the image of a mapping that is sampled for the first time. `*fd` is its file, or -1. */
static void examine(struct opd_files *files, int32_t tid, struct opd_mapping *mapping, int *fd)
{
	struct op_member member;

	*fd = verify(files, tid, mapping);
	if (files->host->is_live && mapping->image->known.kind == OP_IMAGE_FILE &&
	    !(mapping->verified && opd_mapping_is_known_binary(mapping))) {
		if (*fd < 0 && mapping->verified)
			*fd = opd_files_open(files, tid, mapping);

		enum opd_contents contents = OPD_CONTENTS_BINARY;

		if (*fd >= 0)
			contents = opd_mapping_contents(mapping, *fd, &member);
		else if (mapping->is_shared && is_generated_anyway(files, tid, mapping))
			contents = OPD_CONTENTS_GENERATED;
		if (contents == OPD_CONTENTS_GENERATED)
			become_generated(files, mapping);
		if (contents == OPD_CONTENTS_MEMBER) {
			become_member(files, mapping, *fd, member);
			op_cleanup_close(fd);
		}
	}
	if (!mapping->verified && mapping->image->known.kind == OP_IMAGE_FILE)
		untie(files, mapping);
	mapping->verified = mapping->examined = true;
}

/*
 * A mapping whose file could not be opened, as on a mount that hung, is tried once in each flush.
 */
static void tie_if_readable(struct opd_files *files, int32_t tid, struct opd_mapping *mapping)
{
	if (!files->host->is_live || mapping->image->known.kind != OP_IMAGE_FILE ||
	    mapping->image->key)
		return;

	OP_AUTO_CLOSE int fd = open_from_host(files->host, tid, mapping, mapping->time_ns);
	struct opd_mmap file = opd_mapping_describe(mapping);

	if (fd < 0)
		return;
	set_image(mapping, opd_files_image(files, tid, &file));
	mapping->verified = mapping->examined = false;
}

void opd_files_prepare(struct opd_files *files, int32_t tid, struct opd_mapping *mapping)
{
	OP_AUTO_CLOSE int fd = -1;

	mapping->prepared_flush = files->flush;
	if (mapping->examined)
		tie_if_readable(files, tid, mapping);
	if (!mapping->examined)
		examine(files, tid, mapping, &fd);

	struct opd_image *image = mapping->image;

	if (image->known.kind == OP_IMAGE_ANON ||
	    !opd_offer_is_due(&files->offers, files->flush, image))
		return;
	if (fd < 0)
		fd = opd_files_open(files, tid, mapping);

	struct opd_offer offer = { image, fd, -1, state_of(fd).stamp };

	if (offer.stamp &&
	    (!image->stamp || image->container || is_as_stamped(mapping, offer.stamp)))
		opd_offer_file(&files->offers, files->flush, tid, &offer);
	fd = offer.fd;
}
