#include "opcontrol/common/session.h"

#include "libop/base/file.h"
#include "libop/control/service.h"

struct op_error *op_early_session_init(struct op_early_session *session, const char *session_dir,
				       const struct opd_worker *worker,
				       struct op_confinement confinement,
				       struct op_notifier notifier)
{
	struct op_writer_options writing = { .session_dir = session_dir,
					     .defers_recovery = true,
					     .holder = worker->supervisor_pid,
					     .notifier = notifier };

	if (session_dir) {
		bool is_new = access(session_dir, F_OK);

		OP_TRY(op_session_open(&writing, NULL, &session->writer));
		session->is_needless = is_new;
		confinement.folder_fds[confinement.folder_count++] =
			op_writer_dir_fd(session->writer);
	}
	return opd_worker_confine(worker, &confinement, (gid_t)-1, notifier);
}

/* Folders go only if they are empty: another recorder may have had the lock before us. */
static void empty_folder(int dir_fd)
{
	OP_AUTO_STRINGS names = { 0 };

	if (unlinkat(dir_fd, OP_SAMPLES_DIR, AT_REMOVEDIR) ||
	    unlinkat(dir_fd, OP_SYMBOLS_DIR, AT_REMOVEDIR))
		return;
	op_error_destroy(op_list_dir(dir_fd, ".", &names));
	if (names.count == 1)
		unlinkat(dir_fd, names.items[0], 0); /* the lock */
}

void op_early_session_deinit(struct op_early_session *session)
{
	if (session->is_needless)
		empty_folder(op_writer_dir_fd(session->writer));
	op_writer_destroy(session->writer);
}

struct op_error *op_early_session_use(struct op_early_session *session)
{
	session->is_needless = false;
	return session->writer ? op_writer_recover(session->writer) : NULL;
}

bool op_early_session_is_lost(const struct op_early_session *session,
			      const struct opd_worker *worker)
{
	struct stat folder;

	return session->writer && worker->is_process &&
	       !fstat(op_writer_dir_fd(session->writer), &folder) && !folder.st_nlink;
}

struct opd_opener op_tool_opener(bool (*is_input)(const void *context, const char *real_path),
				 const void *context)
{
	static const struct op_event_list none;

	return (struct opd_opener){ .events = &none,
				    .cgroup_fd = -1,
				    .filter_fd = -1,
				    .is_input = is_input,
				    .context = context };
}
