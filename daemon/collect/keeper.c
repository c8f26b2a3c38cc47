#include "daemon/collect/keeper.h"

#include <errno.h>

#include "daemon/collect/modules.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/elf/identity.h"

enum {
	MAX_HELD_FILES = 256,
	MAX_IDLE_IMAGES = 4096,
	/* A table this small takes only a few blocks either way. */
	SMALL_TABLE_SIZE = 16 * 1024,
	/*
	 * Eighths of the room. Whole tables leave the rest to trimmed ones, and give way to them.
	 */
	WHOLE_SHARE = 6,
	CROWDED_SHARE = 7,
	/* The names of a held image are taken again after this many times the CPU that it took. */
	REFRESH_PAUSE = 200,
};

/* How long a program that has come back before, such as a compiler, is expected back again. */
#define LINGER_NS OP_HOUR
#define LONGEST_REFRESH_INTERVAL_NS OP_MINUTE

enum state { UNKNOWN, NONE, WHOLE, TRIMMED, FOREIGN };

struct entry {
	struct op_id id;
	struct opd_image *image; /* as last offered, or NULL */
	enum state state;
	union op_needed needed;
	uint64_t samples;
	bool has_new_needs; /* that a trimmed table does not meet */
	bool is_active; /* offered or sampled since the pack before the last */
	bool has_returned;
	uint64_t active_ns, refresh_due_ns;

	/* Where its whole table did not fit. */
	bool is_held;
	int fd, root_fd;
	struct stat status;
	int whole_fd; /* or in their place the whole table, which has no name; or -1 */
	UT_hash_handle hh;
};

struct opd_keeper {
	struct opd_keeper_options options;
	struct entry *entries;
	struct opd_module_listing modules;
	const struct opd_image *module; /* whose symbols are being kept, if any */
	unsigned held_files;
	uint64_t now_ns;
	/*
	 * Each try surveys the sessions, so one that fails is repeated only for a weightier image.
	 */
	uint64_t least_to_evict; /* samples */
	bool kernel_is_hidden, wants_offers;
};

static int open_debug_file(void *keeper, const struct op_owners *owners, int root_fd,
			   const char *path)
{
	const struct opd_host *host = ((struct opd_keeper *)keeper)->options.host;

	return host->open_file(host->context,
			       &(struct opd_file_request){ path, root_fd, .owners = *owners });
}

static int open_kallsyms(void *context, const char *path)
{
	struct opd_keeper *keeper = context;
	const struct opd_host *host = keeper->options.host;

	return keeper->module ? opd_module_listing_open(&keeper->modules, host, keeper->module) :
				host->open_kallsyms(host->context, path);
}

struct opd_keeper *opd_keeper_create(const struct opd_keeper_options *options)
{
	struct opd_keeper *keeper = op_new(struct opd_keeper);

	keeper->options = *options;
	/* A recording's host opens no such files: the importer's options say how to find them. */
	if (options->host->open_kallsyms) {
		keeper->options.keep.context = keeper;
		keeper->options.keep.open_debug_file = open_debug_file;
		keeper->options.keep.open_kallsyms = open_kallsyms;
	}
	return keeper;
}

static void let_go(struct opd_keeper *keeper, struct entry *entry)
{
	keeper->held_files -=
		(unsigned)((entry->fd >= 0) + (entry->root_fd >= 0) + (entry->whole_fd >= 0));
	op_cleanup_close(&entry->whole_fd);
	op_cleanup_close(&entry->fd);
	op_cleanup_close(&entry->root_fd);
	entry->is_held = false;
}

static void forget(struct opd_keeper *keeper, struct entry *entry)
{
	let_go(keeper, entry);
	HASH_DEL(keeper->entries, entry);
	opd_image_unref(entry->image);
	op_table_deinit(&entry->needed);
	free(entry);
}

void opd_keeper_destroy(struct opd_keeper *keeper)
{
	if (!keeper)
		return;
	while (keeper->entries)
		forget(keeper, keeper->entries);
	opd_module_listing_deinit(&keeper->modules);
	free(keeper);
}

/* Modules and the vDSO are small, and reports need more of their tables than the sampled places. */
static bool can_be_trimmed(const struct opd_keeper *keeper, const struct op_image *image)
{
	return image->id.size &&
	       (image->kind == OP_IMAGE_KERNEL ||
		(image->kind == OP_IMAGE_FILE && keeper->options.keep.mode != OP_KEEP_NONE));
}

static struct entry *entry_of(struct opd_keeper *keeper, const struct op_id *id)
{
	struct entry *entry;

	HASH_FIND(hh, keeper->entries, id, sizeof(*id), entry);
	if (!entry) {
		entry = op_new(struct entry);
		*entry = (struct entry){ .id = *id, .fd = -1, .root_fd = -1, .whole_fd = -1 };
		HASH_ADD(hh, keeper->entries, id, sizeof(*id), entry);
	}
	entry->is_active = true;
	return entry;
}

/* Finds what is on the disk. A whole table there gets the state `if_whole`. */
static void look(struct opd_keeper *keeper, struct entry *entry, enum state if_whole)
{
	enum op_kept_extent extent =
		op_kept_extent(keeper->options.writer, &entry->id, &entry->needed);

	if (extent == OP_KEPT_WHOLE)
		entry->state = if_whole;
	else
		entry->state = extent == OP_KEPT_TRIMMED ? TRIMMED : NONE;
}

/* Of a kernel or a module that is stored at another address; see track/kernel.h. */
static uint64_t true_start(const struct opd_image *image)
{
	bool is_moved =
		image->known.kind == OP_IMAGE_KERNEL || image->known.start != image->file.start;

	return op_image_is_kernel(&image->known) && is_moved ? image->file.start : 0;
}

static struct op_error *keep(struct opd_keeper *keeper, const struct op_keep_options *options,
			     const struct op_image *image, int fd, int root_fd)
{
	const char *kallsyms = keeper->options.host->kallsyms_path;

	if (fd >= 0)
		return op_keep_file(keeper->options.writer, options, image, fd, root_fd);
	if (image->kind == OP_IMAGE_BPF || !kallsyms || !image->id.size || keeper->kernel_is_hidden)
		return NULL;

	struct op_error *error = op_keep_kallsyms(keeper->options.writer, options, image, kallsyms);

	keeper->kernel_is_hidden = error && error->code == EPERM;
	return error;
}

static bool would_keep_mount_busy(const struct opd_keeper *keeper, int fd, int root_fd)
{
	const struct opd_host *host = keeper->options.host;

	return host->may_hold &&
	       (host->may_hold(host->context, 0, fd) == OPD_HOLD_NEVER ||
		(root_fd >= 0 && !op_is_our_root(root_fd) && op_keep_wants_debug_file(fd)));
}

static bool hold_whole_table(struct opd_keeper *keeper, struct op_keep_options options,
			     struct entry *entry, int fd, int root_fd)
{
	options.mode = OP_KEEP_SYMBOLS;
	options.table_share = 0;
	options.needed = &entry->needed;
	options.ret_whole_fd = &entry->whole_fd;
	op_error_destroy(keep(keeper, &options, opd_image_best(entry->image), fd, root_fd));
	look(keeper, entry, entry->state);
	keeper->held_files += entry->whole_fd >= 0;
	return entry->whole_fd >= 0;
}

static bool hold(struct opd_keeper *keeper, const struct op_keep_options *options,
		 struct entry *entry, int fd, int root_fd)
{
	if (fd >= 0 && keeper->held_files + 2 > MAX_HELD_FILES)
		return false;
	if (fd >= 0 && would_keep_mount_busy(keeper, fd, root_fd))
		return hold_whole_table(keeper, *options, entry, fd, root_fd);
	if (fd >= 0 && (!opd_image_stat(entry->image, fd, &entry->status) ||
			(entry->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0))
		return false;
	if (fd >= 0 && op_keep_wants_debug_file(fd))
		entry->root_fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	keeper->held_files += (unsigned)((entry->fd >= 0) + (entry->root_fd >= 0));
	entry->is_held = true;
	return true;
}

static struct op_error *keep_or_hold(struct opd_keeper *keeper, struct op_keep_options options,
				     struct opd_image *image, int fd, int root_fd)
{
	struct entry *entry = entry_of(keeper, &opd_image_best(image)->id);

	opd_image_unref(entry->image);
	entry->image = opd_image_ref(image);
	let_go(keeper, entry);
	look(keeper, entry, entry->state == WHOLE ? WHOLE : FOREIGN);
	entry->has_returned |= entry->state == TRIMMED;
	options.table_share = WHOLE_SHARE;
	OP_AUTO(op_error) *error = keep(keeper, &options, opd_image_best(image), fd, root_fd);

	look(keeper, entry, entry->state == FOREIGN ? FOREIGN : WHOLE);
	if (error && error->code == EDQUOT && (entry->state == NONE || entry->state == TRIMMED) &&
	    hold(keeper, &options, entry, fd, root_fd) && options.mode != OP_KEEP_BINARIES)
		return NULL;
	return op_steal(error);
}

void opd_keeper_offer(struct opd_keeper *keeper, const struct opd_offer *offer)
{
	struct opd_image *image = offer->image;
	int fd = offer->fd, root_fd = offer->root_fd;
	const struct op_image *best = opd_image_best(image);
	struct op_keep_options options = keeper->options.keep;
	struct stat status;

	if (image->keeping_failed || (fd >= 0 && (!opd_image_stat(image, fd, &status) ||
						  opd_file_stamp(&status) != offer->stamp)))
		return;
	options.status = fd >= 0 ? &status : NULL;
	options.true_start = true_start(image);
	keeper->module = best->kind == OP_IMAGE_MODULE ? image : NULL;
	OP_AUTO(op_error) *error = can_be_trimmed(keeper, best) ?
					   keep_or_hold(keeper, options, image, fd, root_fd) :
					   keep(keeper, &options, best, fd, root_fd);

	keeper->module = NULL;
	/* There may be room later. */
	image->keeping_failed = error && error->code != ENOSPC && error->code != EDQUOT &&
				error->code != OP_EREFUSED;
	if (error && error->code != ENOEXEC)
		op_notify_error(keeper->options.notifier, op_steal(error));
}

static struct op_error *write_trimmed(struct opd_keeper *keeper, struct entry *entry)
{
	struct op_keep_options options = keeper->options.keep;
	struct op_image unopened = { .name = "a program", .id = entry->id };
	const struct op_image *image = entry->image ? opd_image_best(entry->image) : &unopened;

	options.needed = &entry->needed;
	if (!entry->is_held)
		return op_keep_trim(keeper->options.writer, &options, image, entry->whole_fd);
	options.mode = OP_KEEP_SYMBOLS;
	options.status = &entry->status;
	options.true_start = entry->image ? true_start(entry->image) : 0;
	return keep(keeper, &options, image, entry->fd, entry->root_fd);
}

static uint64_t table_size(const struct opd_keeper *keeper, const struct entry *entry)
{
	uint64_t size = 0;

	op_writer_has_kept(keeper->options.writer, &entry->id, OP_KEPT_SYMBOLS, &size);
	return size;
}

/* Reports name a stripped copy of a program from the table of an unstripped one. */
static void add_needs_of_twins(const struct opd_keeper *keeper, struct entry *entry)
{
	for (const struct entry *other = keeper->entries; other; other = other->hh.next) {
		if (other == entry || !other->image ||
		    !op_images_share_code(opd_image_best(entry->image),
					  opd_image_best(other->image)))
			continue;
		op_for_each (page, &other->needed)
			op_needed_add_page(&entry->needed, *page);
	}
}

/* A table that cannot be trimmed stays whole, and has lost nothing. */
static void trim_whole(struct opd_keeper *keeper, struct entry *entry)
{
	if (entry->state != WHOLE || table_size(keeper, entry) <= SMALL_TABLE_SIZE)
		return;
	add_needs_of_twins(keeper, entry);
	op_error_destroy(write_trimmed(keeper, entry));
	look(keeper, entry, WHOLE);
	entry->has_new_needs = entry->state != TRIMMED;
}

static bool is_crowded(const struct opd_keeper *keeper)
{
	return op_keep_is_past(keeper->options.writer, &keeper->options.keep, CROWDED_SHARE);
}

/*
 * Trimming loses no name, so it comes before eviction. Samples that are not yet in a pack may need
 * more of the whole table, and their process may be gone before its file can be offered again.
 */
static void relieve(struct opd_keeper *keeper, bool trims_all)
{
	for (struct entry *entry = keeper->entries; entry; entry = entry->hh.next) {
		if (entry->state != WHOLE || !(trims_all || is_crowded(keeper)))
			continue;
		OP_AUTO_CLOSE int whole_fd =
			op_kept_open(keeper->options.writer, &entry->id, OP_KEPT_SYMBOLS);

		trim_whole(keeper, entry);
		if (entry->state != TRIMMED)
			continue;
		keeper->wants_offers = true;
		if (whole_fd >= 0 && keeper->held_files < MAX_HELD_FILES) {
			entry->whole_fd = op_steal_fd(&whole_fd);
			keeper->held_files++;
		}
	}
}

/* Gives a trimmed table its new needs and, if the file is held, their names. */
static void refresh(struct opd_keeper *keeper, struct entry *entry)
{
	if (!entry->has_new_needs ||
	    !(entry->is_held || entry->whole_fd >= 0 || entry->state == TRIMMED))
		return;
	uint64_t began_cpu_ns = op_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct op_error *error = write_trimmed(keeper, entry);
	uint64_t pause_ns = REFRESH_PAUSE * (op_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_cpu_ns);

	if (error && error->code == EDQUOT) {
		op_error_destroy(error);
		relieve(keeper, true);
		error = write_trimmed(keeper, entry);
	}
	if (error && error->code == EDQUOT && entry->samples >= keeper->least_to_evict) {
		op_error_destroy(error);
		if (!op_keep_make_room(keeper->options.writer, &keeper->options.keep,
				       entry->samples))
			keeper->least_to_evict = 2 * entry->samples + 1;
		error = write_trimmed(keeper, entry);
	}
	entry->refresh_due_ns = keeper->now_ns + OP_MIN(pause_ns, LONGEST_REFRESH_INTERVAL_NS);
	entry->has_new_needs = error && error->code != OP_EREFUSED;
	look(keeper, entry, entry->state);
	op_notify_error(keeper->options.notifier, error);
}

static void note_needs(struct opd_keeper *keeper, const struct op_pack *pack)
{
	OP_AUTO_FREE struct entry **entries = op_calloc(pack->images.count, sizeof(struct entry *));

	for (uint32_t i = 0; i < pack->images.count; i++)
		if (can_be_trimmed(keeper, &pack->images.items[i]))
			entries[i] = entry_of(keeper, &pack->images.items[i].id);
	op_for_each (location, &pack->locations) {
		struct entry *entry = entries[location->image];

		if (entry && op_needed_add(&entry->needed, location->offset))
			entry->has_new_needs = true;
	}
	op_for_each (count, &pack->counts) {
		struct entry *entry = entries[pack->locations.items[count->location].image];

		if (entry)
			entry->samples += count->samples;
	}
}

/* Besides the mappings, the keeper and the tracker's list of files have a reference each. */
static bool is_mapped(const struct entry *entry)
{
	return entry->image && (entry->image->known.kind == OP_IMAGE_KERNEL ||
				atomic_load(&entry->image->references) > 2);
}

static void tend_active(struct opd_keeper *keeper, struct entry *entry)
{
	entry->active_ns = keeper->now_ns;
	if (entry->state == UNKNOWN) {
		look(keeper, entry, FOREIGN);
	} else if (entry->state != NONE && !table_size(keeper, entry)) {
		entry->state = NONE;
		entry->has_new_needs = true;
		keeper->wants_offers |= !entry->is_held && entry->whole_fd < 0;
	}
	if (entry->whole_fd >= 0 || (entry->is_held && (entry->state == NONE || !is_mapped(entry) ||
							keeper->now_ns >= entry->refresh_due_ns)))
		refresh(keeper, entry);
}

/* The pipeline offers an image again after a pack that lacked it, so its file is not needed now. */
static void tend_idle(struct opd_keeper *keeper, struct entry *entry)
{
	bool lingers = keeper->options.offline || ((entry->has_returned || entry->state == NONE) &&
						   keeper->now_ns - entry->active_ns < LINGER_NS);

	if (entry->is_held || entry->whole_fd >= 0)
		refresh(keeper, entry);
	let_go(keeper, entry);
	if ((is_mapped(entry) || lingers) && !(entry->state == WHOLE && is_crowded(keeper)) &&
	    HASH_COUNT(keeper->entries) <= MAX_IDLE_IMAGES)
		return;
	trim_whole(keeper, entry);
	refresh(keeper, entry);
	forget(keeper, entry);
}

bool opd_keeper_take_pack(struct opd_keeper *keeper, const struct op_pack *pack, uint64_t now_ns)
{
	struct entry *entry, *next;

	keeper->now_ns = now_ns;
	keeper->least_to_evict = 0;
	keeper->wants_offers = false;
	opd_module_listing_age(&keeper->modules);
	note_needs(keeper, pack);
	HASH_ITER (hh, keeper->entries, entry, next)
		if (!entry->is_active)
			tend_idle(keeper, entry);
	HASH_ITER (hh, keeper->entries, entry, next) {
		if (entry->is_active)
			tend_active(keeper, entry);
		entry->is_active = false;
	}
	relieve(keeper, false);
	return keeper->wants_offers;
}

void opd_keeper_finish(struct opd_keeper *keeper)
{
	keeper->least_to_evict = 0;
	relieve(keeper, true);
	while (keeper->entries) {
		refresh(keeper, keeper->entries);
		forget(keeper, keeper->entries);
	}
}
