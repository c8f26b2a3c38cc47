#include "daemon/track/holds.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <utlist.h>

#include "libop/base/clock.h"

enum {
	MAX_COPY_SIZE = 32 << 20,
	/* Copying files that may never be sampled is limited to about 16 MB a second. */
	COPY_COST_NS_A_BYTE = 64,
};

#define MAX_COPIES_SIZE OP_MAX_MEMBER_SIZE
#define MAX_COPY_DEBT_NS (4 * OP_SECOND)
#define CHECK_INTERVAL_NS (500 * OP_MILLISECOND)
#define LAST_SAMPLES_NS (100 * OP_MILLISECOND)
/* A process that lasts longer can be asked for its files when it is sampled. */
#define LONGEST_HOLD_NS (10 * OP_SECOND)
/* A file that was made longer ago is likely to stay, and is not worth a copy. */
#define YOUNG_FILE_NS (10 * OP_MINUTE)

static uint64_t now_ns(const struct opd_holds *holds)
{
	return holds->host->now_ns(holds->host->context);
}

void opd_holds_drop(struct opd_holds *holds, struct opd_hold *hold)
{
	DL_DELETE(holds->all, hold); /* NOLINT(clang-analyzer-core.NullDereference): linked */
	holds->count--;
	holds->copies_size -= hold->copy_size;
	op_cleanup_close(&hold->fd);
	hold->image->hold = NULL;
	opd_image_unref(hold->image);
	free(hold);
}

void opd_holds_clear(struct opd_holds *holds)
{
	struct opd_hold *hold, *next;

	DL_FOREACH_SAFE (holds->all, hold, next)
		opd_holds_drop(holds, hold);
}

/* Such a hold costs nothing unless its file is deleted, so there is no haste. */
static uint64_t check_interval_ns(const struct opd_hold *hold)
{
	return hold->outlasts_process ? 4 * CHECK_INTERVAL_NS : CHECK_INTERVAL_NS;
}

void opd_holds_renew(struct opd_holds *holds, int32_t tid, const struct opd_mapping *mapping)
{
	struct opd_hold *hold = mapping->image->hold;

	hold->tid = tid;
	hold->start = mapping->start;
	hold->end = mapping->end;
	hold->renewed_ns = now_ns(holds);
	hold->next_check_ns = hold->renewed_ns + check_interval_ns(hold);
	hold->is_over = false;
	DL_DELETE(holds->all, hold); /* NOLINT(clang-analyzer-core.NullDereference): linked */
	DL_APPEND(holds->all, hold);
}

/* Takes the descriptor. */
static void add(struct opd_holds *holds, int32_t tid, const struct opd_mapping *mapping, int fd,
		uint64_t copy_size)
{
	struct opd_hold *hold = op_new(struct opd_hold);

	if (holds->count == OPD_MAX_HOLDS)
		opd_holds_drop(holds, holds->all);
	*hold = (struct opd_hold){ opd_image_ref(mapping->image), fd, fd < 0 ? 0 : copy_size,
				   mapping->time_ns };
	hold->image->hold = hold;
	holds->count++;
	holds->copies_size += hold->copy_size;
	DL_APPEND(holds->all, hold);
	opd_holds_renew(holds, tid, mapping);
}

/* A member may be copied from a copy of its container. */
static int copy_of(struct opd_image *image, int fd, struct op_member part)
{
	const struct opd_image *whole = image->container ?: image;
	struct stat status;

	if (!opd_image_stat(whole, fd, &status))
		return -1;
	if (!image->was_copied) {
		image->owner = status.st_uid;
		image->mtime_wall_ns =
			whole->was_copied ? whole->mtime_wall_ns : op_timespec_ns(status.st_mtim);
		image->was_copied = true;
	}

	OP_AUTO_CLOSE int copy_fd = op_member_copy(fd, &part);
	uint64_t stamp = image->container ? opd_file_stamp(&status) : image->stamp;

	return opd_file_has_stamp(fd, stamp) ? op_steal_fd(&copy_fd) : -1;
}

static void add_copy(struct opd_holds *holds, int32_t tid, const struct opd_mapping *mapping,
		     int fd, struct op_member part)
{
	bool fits = part.size <= MAX_COPIES_SIZE - holds->copies_size;

	add(holds, tid, mapping, fits ? copy_of(mapping->image, fd, part) : -1, part.size);
}

static bool is_worth_copying(const struct opd_holds *holds, const struct stat *status)
{
	const struct opd_host *host = holds->host;
	uint64_t time_ns = now_ns(holds);
	uint64_t wall_ns = time_ns + (uint64_t)host->wall_offset_ns(host->context);

	return status->st_size <= MAX_COPY_SIZE &&
	       holds->copy_debt_ns < time_ns + MAX_COPY_DEBT_NS &&
	       op_timespec_ns(status->st_ctim) + YOUNG_FILE_NS > wall_ns;
}

void opd_holds_add(struct opd_holds *holds, int32_t tid, const struct opd_mapping *mapping, int fd)
{
	const struct opd_host *host = holds->host;
	enum opd_holding holding = host->may_hold(host->context, tid, fd);
	struct stat status;

	mapping->image->is_on_our_root = holding == OPD_HOLD_FREELY;
	if (holding != OPD_HOLD_NEVER) {
		add(holds, tid, mapping, fcntl(fd, F_DUPFD_CLOEXEC, 0), 0);
		mapping->image->hold->outlasts_process = holding == OPD_HOLD_FREELY;
	} else if (!fstat(fd, &status) && is_worth_copying(holds, &status)) {
		holds->copy_debt_ns = OP_MAX(holds->copy_debt_ns, now_ns(holds)) +
				      (uint64_t)status.st_size * COPY_COST_NS_A_BYTE;
		add_copy(holds, tid, mapping, fd,
			 (struct op_member){ 0, (uint64_t)status.st_size });
	} else {
		add(holds, tid, mapping, -1, 0);
	}
}

void opd_holds_add_member(struct opd_holds *holds, int32_t tid, const struct opd_mapping *mapping,
			  int fd)
{
	add_copy(holds, tid, mapping, fd, mapping->image->member);
}

static bool is_unlinked(const struct opd_hold *hold)
{
	struct stat status;

	return !hold->copy_size && !fstat(hold->fd, &status) && !status.st_nlink;
}

static bool is_mapped(const struct opd_holds *holds, const struct opd_hold *hold)
{
	const struct opd_host *host = holds->host;
	struct opd_mmap mapping = hold->image->file;

	mapping.start = hold->start;
	mapping.end = hold->end;
	return host->check_mapping(host->context, hold->tid, &mapping) == OPD_MAPPING_THERE;
}

/* Makes the hold follow another mapping of its file, such as a fork has. False if there is none. */
static bool hand_over(const struct opd_holds *holds, const struct opd_tasks *tasks,
		      struct opd_hold *hold)
{
	for (const struct opd_process *it = tasks->processes; it; it = it->hh.next)
		for (size_t i = 0; i < opd_maps_count(it->maps); i++) {
			const struct opd_mapping *mapping = it->maps->mappings.items[i];

			if (mapping->image != hold->image || opd_process_has_ended(tasks, it))
				continue;
			hold->tid = opd_process_live_tid(tasks, it);
			hold->start = mapping->start;
			hold->end = mapping->end;
			if (is_mapped(holds, hold))
				return true;
		}
	return false;
}

/*
 * A deleted file is held for as long as any process maps it, which keeps its space anyway. The host
 * is asked only about holds that take up space, since that is dear.
 */
static bool is_needed(const struct opd_holds *holds, const struct opd_tasks *tasks,
		      struct opd_hold *hold, uint64_t time_ns)
{
	const struct opd_thread *thread = opd_tasks_thread(tasks, hold->tid);
	bool is_alive = thread && !thread->exited;

	if (is_unlinked(hold))
		return (is_alive && is_mapped(holds, hold)) || hand_over(holds, tasks, hold);
	return (is_alive || hold->outlasts_process) &&
	       time_ns < hold->renewed_ns + LONGEST_HOLD_NS &&
	       (!hold->copy_size || is_mapped(holds, hold));
}

void opd_holds_sweep(struct opd_holds *holds, const struct opd_tasks *tasks, uint64_t time_ns)
{
	struct opd_hold *hold, *next;

	if (time_ns < holds->next_sweep_ns)
		return;
	holds->next_sweep_ns = time_ns + LAST_SAMPLES_NS;
	DL_FOREACH_SAFE (holds->all, hold, next) {
		if (time_ns < hold->next_check_ns)
			continue;
		if (hold->is_over) {
			opd_holds_drop(holds, hold);
			continue;
		}
		hold->is_over = !is_needed(holds, tasks, hold, time_ns);
		hold->next_check_ns =
			now_ns(holds) + (hold->is_over ? LAST_SAMPLES_NS : check_interval_ns(hold));
	}
}
