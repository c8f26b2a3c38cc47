#include "libop/store/scan.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "libop/base/clock.h"
#include "libop/store/recordings.h"

void op_scan_deinit(struct op_scan *scan)
{
	op_error_destroy(op_steal(scan->error));
	op_string_vec_deinit(&scan->warnings);
}

/* Writers rename a folder before they empty it. */
static bool has_moved(const struct op_scan *scan)
{
	struct stat held, named;

	if (fstat(scan->fd, &held) < 0 || fstatat(scan->samples_fd, scan->folder, &named, 0) < 0 ||
	    held.st_ino != named.st_ino)
		return true;
	return scan->epoch && fstatat(scan->fd, scan->epoch->text, &named, AT_SYMLINK_NOFOLLOW) < 0;
}

static bool is_damage(int code)
{
	return code == OP_EDAMAGED || code == OP_EMALFORMED || code == ENOENT || code == EIO ||
	       code == ENOTDIR || code == ELOOP || code == EINVAL || code == EUCLEAN;
}

void op_scan_fail(struct op_scan *scan, const char *file, struct op_error *failure)
{
	OP_AUTO(op_error) *error = failure;

	if (!error || scan->error || scan->stale)
		return;
	if (error->code == ENOENT && has_moved(scan)) {
		scan->stale = true;
		return;
	}
	OP_AUTO_FREE char *path = scan->epoch ?
					  op_asprintf("%s/%s/%s", scan->shown, scan->epoch->text,
						      file ? file : OP_INDEX_FILE) :
					  op_asprintf("%s/" OP_JOURNAL_FILE, scan->shown);

	if (!is_damage(error->code))
		scan->error = op_error_prefix(op_steal(error), "cannot read %s", path);
	else if (scan->epoch || !scan->journal_warned)
		op_vec_push(&scan->warnings,
			    op_asprintf("%s is damaged (%s); what cannot be read of it is left out",
					path, error->message));
	scan->journal_warned |= !scan->epoch;
}

bool op_scan_load(struct op_scan *scan, struct op_part *part)
{
	struct op_error *error = op_part_load(part);
	bool loaded = !error;

	op_scan_fail(scan, NULL, error);
	return loaded;
}

/* A long listing takes several calls, between which a merge could hide from it. */
static void list_epochs(struct op_scan *scan, struct op_epoch_names *ret)
{
	OP_AUTO_FREE struct op_epoch_names again = { 0 };
	OP_AUTO(op_error) *error = op_epochs_list(scan->fd, ret);

	if (!error)
		error = op_epochs_list(scan->fd, &again);
	scan->stale = has_moved(scan) || (!error && ret->count != again.count);
	for (size_t i = 0; !error && !scan->stale && i < ret->count; i++)
		scan->stale = strcmp(ret->items[i].text, again.items[i].text) != 0;
	if (!scan->stale && !scan->error)
		scan->error = op_error_prefix(op_steal(error), "in %s", scan->shown);
}

static void visit_part(struct op_scan *scan, struct op_part *part, struct op_error *error)
{
	if (error) {
		op_scan_fail(scan, NULL, error);
		return;
	}
	scan->part_count++;
	scan->visit(scan, part);
}

static void visit_epochs(struct op_scan *scan, const struct op_epoch_names *epochs,
			 struct op_unpacker *unpacker)
{
	uint64_t reached = 0;

	for (size_t i = 0; i < epochs->count && !scan->stale && !scan->error; i++) {
		OP_AUTO_PART(part);

		scan->epoch = &epochs->items[i];
		if (scan->epoch->covered)
			continue;
		op_progress_report(scan->progress, "reading samples", i, epochs->count);
		visit_part(scan, &part,
			   scan->epoch->first <= reached ?
				   op_error_damaged("its flushes overlap another epoch's") :
				   op_part_open_epoch(unpacker, scan->fd, scan->epoch, &part));
		reached = scan->epoch->last;
	}
	scan->epoch = NULL;
}

static void visit_journal(struct op_scan *scan, const struct op_recordings *found,
			  struct op_unpacker *unpacker)
{
	uint64_t sealed = 0;

	op_for_each (epoch, &found->epochs)
		sealed = OP_MAX(sealed, epoch->last);
	for (struct op_frames frames = op_journal_frames(&found->journal, unpacker);
	     !frames.ended && !scan->stale && !scan->error;) {
		OP_AUTO_PART(part);
		struct op_error *error = op_frames_next(&frames, &part);

		if (error || (!frames.ended && part.head.first > sealed))
			visit_part(scan, &part, error);
	}
}

static void warn_of_earlier(struct op_scan *scan, const struct op_recording *earlier)
{
	time_t seconds = (time_t)(earlier->written_wall_ns / OP_SECOND);
	char date[64] = "";
	struct tm parts;

	if (!earlier->written_wall_ns)
		return;
	if (localtime_r(&seconds, &parts))
		strftime(date, sizeof(date), "%F %T", &parts);
	op_vec_push(
		&scan->warnings,
		op_asprintf(
			"%s also holds parts of an earlier recording (%s), as when one copy is made over another; they are set aside, and only the latest recording is read",
			scan->shown, date));
}

void op_scan_run(struct op_scan *scan)
{
	OP_AUTO_CLOSE int fd =
		openat(scan->samples_fd, scan->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	OP_AUTO_RECORDINGS(found);
	OP_AUTO_UNPACKER unpacker = { 0 };

	if (fd < 0) {
		if (errno != ENOENT && errno != ENOTDIR)
			scan->error = op_error_errno("cannot read %s", scan->shown);
		return;
	}
	scan->fd = fd;
	op_scan_fail(scan, NULL, op_journal_open(fd, O_RDONLY, &found.journal));
	list_epochs(scan, &found.epochs);
	op_recordings_identify(&found, fd);
	op_recordings_keep_latest(&found);
	for (size_t i = 1; i < found.list.count; i++)
		warn_of_earlier(scan, &found.list.items[i]);
	visit_epochs(scan, &found.epochs, &unpacker);
	visit_journal(scan, &found, &unpacker);
}
