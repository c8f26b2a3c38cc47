#include "libop/store/writer.h"

#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/store/earlier.h"
#include "libop/store/history.h"
#include "libop/store/merge.h"

struct op_writer {
	char *session_dir;
	int dir_fd, lock_fd, samples_fd;
	pid_t holder;
	bool ends_with_folder;
	bool is_adrift; /* some of those descriptors may lead nowhere */
	bool is_unlocked; /* the lock was removed, and has not been won again */
	struct op_notifier notifier;
	struct op_current current;
	struct op_kept kept;
	struct op_history history;

	struct op_run_options run;
	bool is_waiting; /* a run has begun, and the session before it is still current */
	bool has_sampled; /* so that session has to make way */
	struct op_pack *held; /* the run's flushes while it waits, as one; or NULL */
};

static struct op_error *name_holder(const struct op_writer *writer)
{
	char text[32] = "", holder[64] = "another process";
	uint64_t pid;

	if (pread(writer->lock_fd, text, sizeof(text) - 1, 0) > 0 &&
	    op_parse_u64(op_trim(text), &pid))
		snprintf(holder, sizeof(holder), "process %" PRIu64, pid);
	return op_error_new(
		EBUSY,
		"%s is already recording into %s; stop it (opcontrol --shutdown stops a daemon), or choose another folder with --session-dir",
		holder, writer->session_dir);
}

/* The file is private, or any reader could hold the lock. It stays, and means nothing by itself. */
static struct op_error *take_lock(struct op_writer *writer)
{
	writer->lock_fd =
		op_folder_create_file(writer->dir_fd, OP_LOCK_FILE, (struct op_access){ 0 });
	if (writer->lock_fd < 0 && errno == EEXIST)
		writer->lock_fd = op_folder_open_file(writer->dir_fd, OP_LOCK_FILE, O_RDWR);
	if (writer->lock_fd < 0)
		return op_error_advise(
			op_error_errno("cannot write %s/" OP_LOCK_FILE, writer->session_dir),
			"run as the folder's owner, or choose another with --session-dir");
	if (flock(writer->lock_fd, LOCK_EX | LOCK_NB) < 0)
		return errno == EWOULDBLOCK ?
			       name_holder(writer) :
			       op_error_errno("cannot lock %s/" OP_LOCK_FILE, writer->session_dir);
	/* Only for the message above, so a full disk is no reason to stop. */
	dprintf(writer->lock_fd, "%-15d\n", writer->holder);
	return NULL;
}

/* samples/ comes last, since it is what tells that the rest has been done. */
static bool set_access(int samples_fd, struct op_access access)
{
	OP_AUTO_STRINGS names = { 0 };
	struct stat status;

	op_error_destroy(op_list_dir(samples_fd, ".", &names));
	op_for_each (name, &names)
		if (fstatat(samples_fd, *name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISDIR(status.st_mode) && !op_session_is_foreign(samples_fd, *name) &&
		    !op_folder_set_access_below(samples_fd, *name, access))
			return false;
	return op_folder_set_access(samples_fd, access);
}

static struct op_error *open_samples(struct op_writer *writer, struct op_access access)
{
	OP_AUTO_FREE char *shown = op_asprintf("%s/" OP_SAMPLES_DIR, writer->session_dir);

	OP_TRY(op_folder_open(writer->dir_fd, OP_SAMPLES_DIR, shown, access, &writer->samples_fd));
	if (!op_folder_has_access(writer->samples_fd, access) &&
	    !set_access(writer->samples_fd, access))
		return op_error_errno("cannot set who may read %s", shown);
	return NULL;
}

struct op_error *op_writer_create(const struct op_writer_options *options, struct op_writer **ret)
{
	OP_AUTO(op_writer) *writer = op_new(struct op_writer);
	struct op_access access = { options->share_with_group, options->group };

	writer->session_dir = op_strdup(options->session_dir);
	writer->dir_fd = writer->lock_fd = writer->samples_fd = -1;
	writer->holder = options->holder ?: getpid();
	writer->ends_with_folder = options->ends_with_folder;
	writer->notifier = options->notifier;
	writer->history = (struct op_history){ .current = &writer->current,
					       .kept = &writer->kept,
					       .max_age_ns = options->max_age_ns,
					       .max_size = options->max_size };
	OP_TRY(op_folder_open_path(writer->session_dir, access, &writer->dir_fd));
	OP_TRY(take_lock(writer));
	OP_TRY(open_samples(writer, access));
	OP_TRY(op_kept_init(&writer->kept, writer->dir_fd, writer->session_dir, access));
	writer->kept.notifier = options->notifier;
	op_current_init(&writer->current, writer->samples_fd, writer->session_dir, access,
			options->notifier);
	if (!options->defers_recovery)
		OP_TRY(op_writer_recover(writer));
	*ret = op_steal(writer);
	return NULL;
}

struct op_error *op_writer_recover(struct op_writer *writer)
{
	return op_current_recover(&writer->current);
}

void op_writer_destroy(struct op_writer *writer)
{
	if (!writer)
		return;
	op_history_deinit(&writer->history);
	op_current_deinit(&writer->current);
	op_kept_deinit(&writer->kept);
	op_cleanup_close(&writer->samples_fd);
	op_cleanup_close(&writer->lock_fd);
	op_cleanup_close(&writer->dir_fd);
	op_pack_destroy(writer->held);
	free(writer->session_dir);
	free(writer);
}

int op_writer_dir_fd(const struct op_writer *writer)
{
	return writer->dir_fd;
}

static struct op_error *remake_folder(struct op_writer *writer)
{
	struct stat status;
	int fd = -1;

	if (fstat(writer->dir_fd, &status) < 0 || status.st_nlink)
		return NULL;
	if (writer->ends_with_folder)
		return op_error_new(ENOENT, "the session folder %s was removed",
				    writer->session_dir);
	OP_TRY(op_folder_open_path(writer->session_dir, writer->current.access, &fd));
	close(writer->dir_fd);
	writer->dir_fd = fd;
	return NULL;
}

/* A step that fails leaves `is_adrift` set, and all are taken again before the next change. */
static struct op_error *reopen(struct op_writer *writer)
{
	struct op_access access = writer->current.access;

	op_history_interrupt(&writer->history);
	writer->history.surveyed = false;
	writer->history.stuck_flush = 0;
	OP_TRY(remake_folder(writer));
	if (writer->is_unlocked ||
	    !op_folder_holds(writer->dir_fd, OP_LOCK_FILE, writer->lock_fd)) {
		writer->is_unlocked = true;
		op_cleanup_close(&writer->lock_fd);
		OP_TRY(take_lock(writer));
		writer->is_unlocked = false;
	}
	op_cleanup_close(&writer->samples_fd);
	OP_TRY(open_samples(writer, access));
	writer->current.samples_fd = writer->samples_fd;
	if (!op_folder_holds(writer->dir_fd, OP_SYMBOLS_DIR, writer->kept.fd)) {
		op_cleanup_close(&writer->kept.fd);
		writer->kept.size_known = writer->kept.path_synced = false;
	}
	if (writer->kept.fd < 0)
		OP_TRY(op_folder_open(writer->dir_fd, OP_SYMBOLS_DIR, writer->kept.shown, access,
				      &writer->kept.fd));
	return op_current_reopen(&writer->current);
}

/* What is written through a descriptor whose name has gone can never be read. */
static struct op_error *find_footing(struct op_writer *writer)
{
	if (!writer->is_adrift && op_folder_holds(writer->dir_fd, OP_LOCK_FILE, writer->lock_fd) &&
	    op_folder_holds(writer->dir_fd, OP_SAMPLES_DIR, writer->samples_fd) &&
	    op_folder_holds(writer->dir_fd, OP_SYMBOLS_DIR, writer->kept.fd) &&
	    op_current_is_in_place(&writer->current))
		return NULL;
	writer->is_adrift = true;
	OP_TRY(reopen(writer));
	writer->is_adrift = false;
	op_notify(
		writer->notifier, OP_WARNING,
		"files of %s were removed or moved during the recording, which goes on with what is left",
		writer->session_dir);
	return NULL;
}

static struct op_error *append(struct op_writer *writer, const struct op_pack *pack)
{
	struct op_error *error = op_current_append(&writer->current, pack);

	/* New samples have the first claim on what room there is. */
	if (error && writer->history.merge.current) {
		op_error_destroy(error);
		op_history_interrupt(&writer->history);
		writer->history.failed_wall_ns = writer->history.last_wall_ns;
		error = op_current_append(&writer->current, pack);
	}
	return error;
}

static struct op_error *seal(struct op_writer *writer)
{
	op_history_interrupt(&writer->history);
	return op_error_advise(op_current_seal(&writer->current),
			       "the samples stay in the journal, where reports find them");
}

struct op_error *op_writer_seal(struct op_writer *writer)
{
	OP_TRY(find_footing(writer));
	if (!writer->is_waiting)
		return seal(writer);
	if (writer->held && !writer->has_sampled)
		op_notify(
			writer->notifier, OP_WARNING,
			"this run is empty, so it was not stored; reports of %s still show the run before it",
			writer->session_dir);
	return NULL;
}

struct op_error *op_writer_maintain(struct op_writer *writer, struct op_now now)
{
	OP_TRY(find_footing(writer));
	return writer->is_waiting ? NULL : op_history_maintain(&writer->history, now);
}

static bool has_entry(const struct op_writer *writer, const char *name)
{
	struct stat status;

	return fstatat(writer->samples_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

static struct op_error *discard(struct op_writer *writer, const char *folder)
{
	/* The real OProfile may have been run since this writer began. */
	if (op_session_is_foreign(writer->samples_fd, folder))
		return op_error_new(OP_EFOREIGN,
				    "%s/" OP_SAMPLES_DIR
				    "/%s holds OProfile's data too; move that away",
				    writer->session_dir, folder);
	return op_error_prefix(op_discard(writer->samples_fd, folder), "in %s/" OP_SAMPLES_DIR,
			       writer->session_dir);
}

struct op_error *op_writer_reset(struct op_writer *writer)
{
	OP_TRY(find_footing(writer));
	op_history_interrupt(&writer->history);
	struct op_error *error = discard(writer, writer->current.folder);

	if (!has_entry(writer, writer->current.folder))
		op_current_forget(&writer->current);
	OP_TRY(error);
	op_notify_error(writer->notifier, op_history_sweep(&writer->history));
	return NULL;
}

static bool holds_anything(const struct op_writer *writer)
{
	const struct op_current *current = &writer->current;

	return current->epochs.count || current->last_flush > current->last_sealed;
}

/* A journal that cannot be sealed is saved as it is, so this works on a full disk too. */
static struct op_error *move_current(struct op_writer *writer, const char *folder)
{
	op_notify_error(writer->notifier, seal(writer));
	if (renameat(writer->samples_fd, writer->current.folder, writer->samples_fd, folder) < 0)
		return op_error_errno("cannot rename %s to %s", writer->current.shown, folder);
	op_current_forget(&writer->current);
	writer->history.surveyed = false;
	writer->history.stuck_flush = 0;
	if (fsync(writer->samples_fd) < 0)
		return op_error_errno("cannot write %s/" OP_SAMPLES_DIR, writer->session_dir);
	return NULL;
}

static struct op_earlier earlier_runs(const struct op_writer *writer)
{
	return (struct op_earlier){ .dir_fd = writer->dir_fd,
				    .samples_fd = writer->samples_fd,
				    .session_dir = writer->session_dir,
				    .recorder = writer->run.recorder ?: "",
				    .max_size = writer->run.max_earlier_size,
				    .notifier = writer->notifier };
}

struct op_error *op_writer_save(struct op_writer *writer, const char *name, bool *ret_saved)
{
	*ret_saved = false;
	OP_TRY(op_session_check_name(name));
	OP_TRY(find_footing(writer));
	OP_AUTO_FREE char *folder = op_session_folder(writer->samples_fd, name);

	if (!strcmp(name, OP_CURRENT_SESSION) || has_entry(writer, name) ||
	    has_entry(writer, folder))
		return op_error_new(EEXIST,
				    "the session %s already exists in %s/" OP_SAMPLES_DIR
				    "; choose another name",
				    name, writer->session_dir);
	if (!holds_anything(writer))
		return NULL;
	struct op_earlier earlier = earlier_runs(writer);

	OP_TRY(op_earlier_protect(&earlier, writer->current.folder, name));
	OP_TRY(move_current(writer, folder));
	*ret_saved = true;
	return NULL;
}

struct op_error *op_writer_rotate(struct op_writer *writer)
{
	OP_TRY(find_footing(writer));
	if (!holds_anything(writer))
		return NULL;
	struct op_earlier earlier = earlier_runs(writer);
	OP_AUTO_FREE char *folder = op_session_folder(writer->samples_fd, OP_PREVIOUS_SESSION);

	OP_TRY(op_earlier_shift(&earlier));
	OP_TRY(move_current(writer, folder));
	if (op_earlier_trim(&earlier))
		op_notify_error(writer->notifier, op_history_sweep(&writer->history));
	return NULL;
}

void op_writer_begin_run(struct op_writer *writer, const struct op_run_options *options)
{
	writer->run = *options;
	writer->current.recorder = options->recorder;
	writer->is_waiting = !options->append && holds_anything(writer);
}

/* Any command at all leaves a trace of unsampled time, so only more than that makes a run. */
enum { TRACE_OF_UNSAMPLED = 10 };

static bool has_samples(const struct op_pack *pack)
{
	uint64_t unsampled = 0;

	op_for_each (count, &pack->counts) {
		uint32_t image = pack->locations.items[count->location].image;

		if (!strcmp(pack->images.items[image].name, OP_UNSAMPLED_NAME))
			unsampled += count->samples;
		else if (count->samples)
			return true;
	}
	return pack->arcs.count || unsampled > TRACE_OF_UNSAMPLED;
}

/* An empty run of the same recorder is stored only where there is nothing else, and is not kept. */
static struct op_error *drop_empty_run(struct op_writer *writer)
{
	struct op_earlier earlier = earlier_runs(writer);
	OP_AUTO_SUMMARY run = { 0 };

	if (op_earlier_owns(&earlier, writer->current.folder, &run) &&
	    run.samples == run.unsampled && run.unsampled <= TRACE_OF_UNSAMPLED)
		return op_writer_reset(writer);
	return NULL;
}

static struct op_error *make_way(struct op_writer *writer, const struct op_pack *pack)
{
	if (!writer->held) {
		OP_TRY(drop_empty_run(writer));
		writer->held = op_pack_create();
	}
	writer->has_sampled |= has_samples(pack);
	if (writer->has_sampled)
		OP_TRY(writer->run.set_aside ? writer->run.set_aside(writer, writer->notifier) :
					       op_writer_rotate(writer));
	writer->is_waiting = holds_anything(writer);
	return NULL;
}

struct op_error *op_writer_append(struct op_writer *writer, const struct op_pack *pack)
{
	OP_TRY(find_footing(writer));
	if (writer->is_waiting)
		OP_TRY(make_way(writer, pack));
	if (writer->is_waiting) {
		op_pack_merge(writer->held, pack,
			      &(struct op_selection){ .window_ns = OP_ONE_WINDOW });
		return NULL;
	}
	if (writer->run.has_begun)
		*writer->run.has_begun = true;
	if (writer->held && (writer->held->windows.count || writer->held->coverage.count))
		OP_TRY(append(writer, writer->held));
	op_pack_destroy(op_steal(writer->held));
	return append(writer, pack);
}

bool op_writer_has_kept(struct op_writer *writer, const struct op_id *id, const char *suffix,
			uint64_t *ret_size)
{
	return op_kept_has(&writer->kept, id, suffix, ret_size);
}

uint64_t op_writer_kept_size(struct op_writer *writer)
{
	return op_kept_size(&writer->kept);
}

struct op_error *op_writer_keep(struct op_writer *writer, const struct op_id *id,
				const char *suffix, struct op_error *(*fill)(void *context, int fd),
				void *context)
{
	OP_TRY(find_footing(writer));
	return op_kept_add(&writer->kept, id, suffix, op_writer_kept_share(writer).limit, fill,
			   context);
}

int op_writer_scratch_file(struct op_writer *writer)
{
	return op_kept_scratch_file(&writer->kept);
}

struct op_kept_share op_writer_kept_share(struct op_writer *writer)
{
	return op_history_kept_share(&writer->history);
}

bool op_writer_evict(struct op_writer *writer, const struct op_eviction *eviction)
{
	/* The session that is about to make way is as good as saved. */
	const char *own = writer->is_waiting ? "" : writer->current.folder;

	return op_kept_evict(&writer->kept, writer->samples_fd, own, eviction);
}
