#include "daemon/track/files.h"

#include <sys/stat.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libop/elf/inspect.h"

enum { MAX_UNMAPPED_IMAGES = 1024 };

#define DELETED " (deleted)"

void opd_files_init(struct opd_files *files, const struct opd_host *host,
		    struct opd_image_sink sink)
{
	*files = (struct opd_files){
		.host = host, .sink = sink, .evict_at = MAX_UNMAPPED_IMAGES, .offer_round = 1
	};
}

static void forget(struct opd_files *files, struct opd_image *image)
{
	HASH_DEL(files->by_key, image);
	opd_image_unref(image);
}

void opd_files_deinit(struct opd_files *files)
{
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
	} else if (op_starts_with(path, "/memfd:") ||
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

struct opd_image *opd_files_image(struct opd_files *files, const struct opd_mmap *mapping)
{
	struct op_buf *key = &files->key;
	struct opd_mmap file = *mapping;

	key->count = 0;
	enum op_image_kind kind = classify(mapping->path, key);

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
					  .id = file.build_id,
					  .build_id = file.build_id };

		image = create(files, &known, &file);
		remember(files, image, key->items, key->count);
	}
	return opd_image_ref(image);
}

int opd_files_open(struct opd_files *files, int32_t tid, const struct opd_mapping *mapping)
{
	const struct opd_host *host = files->host;
	struct opd_mmap file = mapping->image->file;

	file.start = mapping->start;
	file.end = mapping->end;
	file.file_offset = opd_mapping_offset(mapping, mapping->start);
	if (mapping->image->known.kind == OP_IMAGE_VDSO)
		return host->open_vdso ? host->open_vdso(host->context, tid, &file) : -1;
	if (mapping->image->known.kind != OP_IMAGE_FILE || !host->open_image)
		return -1;
	/* A mapping that was never tied to its image has none that a file could stand for. */
	if (!mapping->image->key)
		return -1;
	return host->open_image(host->context, tid, &file, mapping->time_ns);
}

struct file_state {
	uint64_t stamp; /* 0 if the file could not be looked at */
	uint64_t changed_wall_ns;
};

static struct file_state state_of(int fd)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return (struct file_state){ 0 };
	uint64_t parts[] = { (uint64_t)status.st_size, op_timespec_ns(status.st_mtim),
			     op_timespec_ns(status.st_ctim) };

	return (struct file_state){ .stamp = op_hash64(parts, sizeof(parts)) | 1,
				    .changed_wall_ns = op_timespec_ns(status.st_ctim) };
}

static void set_image(struct opd_mapping *mapping, struct opd_image *image)
{
	opd_image_unref(mapping->image);
	mapping->image = image;
}

/* Other mappings may yet identify the shared image, as something that this one never held. */
static void untie(struct opd_files *files, struct opd_mapping *mapping)
{
	struct op_image known = mapping->image->known;

	known.id = known.build_id = (struct op_id){ 0 };
	set_image(mapping, create(files, &known, &mapping->image->file));
}

/*
 * A key with a build-id does not tell one inode from the next. There the stamp answers only for the
 * time since the file last changed, or for this mapping alone if it has changed since that was
 * made.
 */
static void set_stamp(const struct opd_files *files, const struct opd_mapping *mapping,
		      struct file_state state)
{
	const struct opd_host *host = files->host;
	struct opd_image *image = mapping->image;

	image->stamp = state.stamp;
	image->stamp_since_ns = 0;
	image->stamp_until_ns = host->now_ns ? host->now_ns(host->context) : UINT64_MAX;
	if (!image->known.id.size || !host->now_ns)
		return;

	int64_t changed_ns = (int64_t)state.changed_wall_ns - host->wall_offset_ns(host->context);

	image->stamp_since_ns = (uint64_t)OP_MAX(changed_ns, 0);
	if (image->stamp_since_ns > mapping->time_ns)
		image->stamp_since_ns = image->stamp_until_ns = mapping->time_ns;
}

static bool is_settled(const struct opd_mapping *mapping)
{
	const struct opd_image *image = mapping->image;

	if (image->known.kind != OP_IMAGE_FILE)
		return true;
	if (!image->stamp)
		return image->known.id.size;
	return image->stamp_since_ns <= mapping->time_ns &&
	       mapping->time_ns <= image->stamp_until_ns;
}

/* Gives a mapping that no build-id settles the image of what its file, open as `fd`, now holds. */
static void verify(struct opd_files *files, struct opd_mapping *mapping, int fd)
{
	struct opd_image *old = mapping->image;
	struct file_state state = state_of(fd);

	if (!state.stamp) {
		if (!old->known.id.size || fd == OPD_FILE_REPLACED)
			untie(files, mapping);
		return;
	}
	struct opd_image *image = find(files, old->key, old->key_size);

	if (image && image->stamp && image->stamp != state.stamp) {
		forget(files, image);
		image = NULL;
	}
	if (!image) {
		image = create(files, &old->known, &old->file);
		remember(files, image, old->key, old->key_size);
	}
	set_image(mapping, opd_image_ref(image));
	set_stamp(files, mapping, state);
}

/*
 * What the sink keeps may be removed once no pack refers to it, so an image is offered again
 * after a pack that lacked it.
 */
static bool offer_is_due(const struct opd_files *files, struct opd_image *image,
			 uint32_t pack_serial)
{
	if (image->pack_serial && image->pack_serial + 1 < pack_serial)
		image->offer_round = 0;
	return image->offer_round != files->offer_round;
}

void opd_files_prepare(struct opd_files *files, int32_t tid, struct opd_mapping *mapping,
		       uint32_t pack_serial)
{
	const struct opd_host *host = files->host;
	struct opd_image *image = mapping->image;
	bool is_first_look = !mapping->verified;
	OP_AUTO_CLOSE int fd = -1;

	mapping->tried_pack = pack_serial;
	if (image->known.kind == OP_IMAGE_ANON)
		return;
	if (is_first_look && !is_settled(mapping)) {
		fd = opd_files_open(files, tid, mapping);
		verify(files, mapping, fd);
		image = mapping->image;
	}
	mapping->verified = true;
	if (!offer_is_due(files, image, pack_serial))
		return;
	if (fd < 0)
		fd = opd_files_open(files, tid, mapping);
	if (fd == OPD_FILE_REPLACED && is_first_look && !image->stamp)
		untie(files, mapping);
	if (fd < 0 || (image->stamp && image->stamp != state_of(fd).stamp))
		return;
	if (!image->stamp && image->known.kind == OP_IMAGE_FILE && op_file_has_loose_names(fd))
		set_stamp(files, mapping, state_of(fd));
	if (!files->sink.take) {
		opd_image_identify(image, fd);
		image->offer_round = files->offer_round;
		return;
	}

	OP_AUTO_CLOSE int root_fd = host->open_root ? host->open_root(host->context, tid) : -1;

	if (files->sink.take(files->sink.context, image, fd, root_fd)) {
		op_steal_fd(&fd);
		op_steal_fd(&root_fd);
		image->offer_round = files->offer_round;
	}
}

void opd_files_prepare_kernel(struct opd_files *files, struct opd_image *image,
			      uint32_t pack_serial)
{
	if (files->sink.take && offer_is_due(files, image, pack_serial) &&
	    files->sink.take(files->sink.context, image, -1, -1))
		image->offer_round = files->offer_round;
}
