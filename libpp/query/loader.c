#include "libpp/query/loader.h"

#include <inttypes.h>

#include "libop/base/text.h"
#include "libop/store/layout.h"
#include "libpp/query/match.h"
#include "libpp/query/summary.h"

bool pp_spec_wants_session(const struct pp_spec *spec, const char *name)
{
	return op_glob_matches_any(&spec->values[PP_TAG_SESSION], name) &&
	       !op_glob_matches_any(&spec->values[PP_TAG_SESSION_EXCLUDE], name);
}

static struct op_error *no_such_session(const char *session_dir, const char *name,
					const struct op_string_vec *known)
{
	OP_AUTO_BUF list = { 0 };

	op_for_each (session, known)
		op_buf_printf(&list, "%s%s", list.count ? ", " : "", *session);
	return op_error_new(ENOENT, "No sample found: %s has no session \"%s\"; it has %s",
			    session_dir, name, list.count ? op_buf_text(&list) : "none");
}

struct op_error *pp_choose_sessions(const char *session_dir, const struct pp_spec *spec,
				    struct op_notifier notifier, struct op_string_vec *ret)
{
	const struct op_string_vec *wanted = &spec->values[PP_TAG_SESSION];
	const struct op_string_vec *excluded = &spec->values[PP_TAG_SESSION_EXCLUDE];
	OP_AUTO_STRINGS known = { 0 };

	if (!wanted->count && !op_glob_matches_any(excluded, OP_CURRENT_SESSION))
		op_vec_push(ret, op_strdup(OP_CURRENT_SESSION));
	if (wanted->count)
		OP_TRY(op_session_list(session_dir, &known));
	op_for_each (name, &known)
		if (pp_spec_wants_session(spec, *name))
			op_vec_push(ret, op_strdup(*name));
	op_for_each (pattern, wanted) {
		bool found = false;

		op_for_each (name, &known)
			found |= op_glob_matches(*pattern, *name);
		if (!found && !ret->count)
			return no_such_session(session_dir, *pattern, &known);
		if (!found)
			op_notify(notifier, OP_WARNING, "session:%s matches no session", *pattern);
	}
	if (!ret->count)
		return op_error_new(ENOENT, PP_TOO_STRICT " session-exclude: leaves no session");
	return NULL;
}

/* Takes over the error, which says that the current session has nothing. */
static struct op_error *offer_others(struct op_error *error, const char *session_dir)
{
	OP_AUTO_STRINGS known = { 0 };
	OP_AUTO_BUF list = { 0 };

	op_error_destroy(op_session_list(session_dir, &known));
	op_for_each (session, &known)
		if (strcmp(*session, OP_CURRENT_SESSION) != 0)
			op_buf_printf(&list, "%s%s", list.count ? ", " : "", *session);
	if (!list.count)
		return error;
	op_error_destroy(error);
	return op_error_new(ENOENT,
			    "no samples in %s/" OP_SAMPLES_DIR "/" OP_CURRENT_SESSION
			    "; give session:NAME for one of the others: %s",
			    session_dir, op_buf_text(&list));
}

/* Gives the session windows of its own, which is how its counts stay apart from the others'. */
static struct op_error *read_run(const struct op_read_options *options, struct op_pack *pack,
				 struct pp_runs *runs)
{
	OP_AUTO(op_pack) *run = op_pack_create();

	OP_TRY(op_session_read(options, run));
	op_for_each (window, &run->windows)
		while (op_set_find(&pack->windows, *window) != OP_NONE)
			window->end_wall_ns++;
	op_pack_merge(pack, run, &(struct op_selection){ .detail = options->selection.detail });
	op_vec_push(runs, { pack->windows.count, pp_coverage_of(run).on_ns });
	return NULL;
}

static struct op_error *read_sessions(const struct pp_loader *loader,
				      const struct pp_load_request *request, struct op_pack *pack)
{
	OP_AUTO_STRINGS sessions = { 0 };
	OP_AUTO(op_error) *empty = NULL;
	bool any = false;

	OP_TRY(pp_choose_sessions(loader->session_dir, request->spec, request->notifier,
				  &sessions));
	op_for_each (session, &sessions) {
		struct op_read_options options = { .session_dir = loader->session_dir,
						   .session = *session,
						   .selection = request->selection,
						   .buckets = sessions.count == 1 ?
								      request->buckets :
								      NULL,
						   .notifier = request->damage_notifier,
						   .progress = request->progress };
		struct op_error *error = request->runs && sessions.count > 1 ?
						 read_run(&options, pack, request->runs) :
						 op_session_read(&options, pack);

		if (!error)
			op_notify(request->damage_notifier, OP_DEBUG,
				  "read the session %s of %s: %" PRIu32 " images, %" PRIu32
				  " counts and %" PRIu32 " stack frames so far",
				  *session, loader->session_dir, pack->images.count,
				  pack->counts.count, pack->stacks.count);
		if (error && error->code != ENOENT)
			return error;
		any |= !error;
		if (error) {
			op_error_destroy(empty);
			empty = error;
		}
	}
	if (any)
		return NULL;
	if (sessions.count == 1 && !strcmp(sessions.items[0], OP_CURRENT_SESSION))
		empty = offer_others(empty, loader->session_dir);
	return op_error_prefix(op_steal(empty), "No sample found");
}

static struct op_error *find_archive(struct pp_loader *loader, const char *archive)
{
	OP_AUTO_FREE char *inside = op_asprintf("%s" OP_DEFAULT_SESSION_DIR, archive);
	OP_AUTO_FREE char *samples = op_asprintf("%s/samples", archive);
	bool is_archive = access(inside, F_OK) == 0;

	if (!is_archive && access(samples, F_OK) != 0)
		return op_error_advise(op_error_errno("archive:%s is no archive", archive),
				       "name a folder that oparchive made, or a session folder");
	loader->session_dir = op_strdup(is_archive ? inside : archive);
	loader->root = is_archive ? op_strdup(archive) : NULL;
	return NULL;
}

static struct op_error *init_local(struct pp_loader *loader, const char *session_dir,
				   const struct pp_spec *spec)
{
	loader->name = pp_names_create;
	if (pp_spec_has(spec, PP_TAG_ARCHIVE))
		OP_TRY(find_archive(loader, spec->values[PP_TAG_ARCHIVE].items[0]));
	else if (session_dir)
		loader->session_dir = op_strdup(session_dir);
	if (pp_spec_has(spec, PP_TAG_HOST) || pp_spec_has(spec, PP_TAG_LABEL))
		return op_error_new(EINVAL,
				    "host: and label: choose among a fleet; add --clickhouse=URL");
	return NULL;
}

struct op_error *pp_loader_init_folder(struct pp_loader *ret, const char *session_dir,
				       const struct pp_spec *spec)
{
	*ret = (struct pp_loader){ .read = read_sessions };
	return init_local(ret, session_dir ?: OP_DEFAULT_SESSION_DIR, spec);
}

static struct op_error *read_pack(const struct pp_loader *loader,
				  const struct pp_load_request *request, struct op_pack *pack)
{
	op_pack_merge(pack, loader->context, &request->selection);
	return NULL;
}

struct op_error *pp_loader_init_pack(struct pp_loader *ret, const char *session_dir,
				     const struct pp_spec *spec, const struct op_pack *pack)
{
	*ret = (struct pp_loader){ .read = read_pack, .context = (void *)pack };
	return init_local(ret, session_dir, spec);
}

void pp_loader_deinit(struct pp_loader *loader)
{
	free(op_steal(loader->session_dir));
	free(op_steal(loader->root));
}
