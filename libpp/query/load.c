#include <errno.h>
#include <inttypes.h>

#include "libop/base/text.h"
#include "libpp/query/internal.h"
#include "libpp/query/moment.h"
#include "libpp/query/summary.h"

#define TOO_STRICT "no sample files found: profile specification too strict ?"
#define LOSS_WORTH_A_WARNING 0.1 /* percent */

struct load {
	const struct pp_spec *spec;
	const struct pp_options *options;
	const struct op_pack *given; /* or NULL */
	const char *session_dir;
	struct op_backlog *backlog; /* or NULL */
};

static bool wants_event(void *spec, const struct op_event_info *event)
{
	return pp_spec_wants_event(spec, event);
}

static bool wants_no_event(void *spec OP_UNUSED, const struct op_event_info *event OP_UNUSED)
{
	return false;
}

static bool wants_count(void *spec, const struct op_context *who, const struct op_image *image)
{
	return pp_spec_wants_count(spec, NULL, who, image);
}

static bool narrows_counts(const struct pp_spec *spec)
{
	for (enum pp_tag tag = PP_TAG_IMAGE; tag <= PP_TAG_COMM; tag++)
		if (pp_spec_has(spec, tag))
			return true;
	return pp_spec_has(spec, PP_TAG_PATH);
}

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
		return op_error_new(ENOENT, TOO_STRICT " session-exclude: leaves no session");
	return NULL;
}

static struct op_error *read_sessions(const struct load *load, const struct op_selection *selection,
				      struct op_notifier notifier, struct op_pack *pack)
{
	OP_AUTO_STRINGS sessions = { 0 };
	OP_AUTO(op_error) *empty = NULL;
	bool any = false;

	OP_TRY(pp_choose_sessions(load->session_dir, load->spec, load->options->names.notifier,
				  &sessions));
	op_for_each (session, &sessions) {
		struct op_read_options options = { .session_dir = load->session_dir,
						   .session = *session,
						   .selection = *selection,
						   .backlog = sessions.count == 1 ? load->backlog :
										    NULL,
						   .notifier = notifier,
						   .progress = load->options->names.progress };
		struct op_error *error = op_session_read(&options, pack);

		if (!error)
			op_notify(notifier, OP_DEBUG,
				  "read the session %s of %s: %" PRIu32 " images, %" PRIu32
				  " counts and %" PRIu32 " stack frames so far",
				  *session, load->session_dir, pack->images.count,
				  pack->counts.count, pack->stacks.count);
		if (error && error->code != ENOENT)
			return error;
		any |= !error;
		if (error) {
			op_error_destroy(empty);
			empty = error;
		}
	}
	return any ? NULL : op_error_prefix(op_steal(empty), "No sample found");
}

static struct op_error *read_pack(const struct load *load, const struct op_selection *selection,
				  struct op_notifier notifier, struct op_pack *pack)
{
	const struct pp_source *source = &load->options->source;

	if (!load->given && source->read)
		return source->read(source->context, load->spec, selection, pack);
	if (pp_spec_has(load->spec, PP_TAG_HOST) || pp_spec_has(load->spec, PP_TAG_LABEL))
		return op_error_new(EINVAL,
				    "host: and label: choose among a fleet; add --clickhouse=URL");
	if (!load->given)
		return read_sessions(load, selection, notifier, pack);
	op_pack_merge(pack, load->given, selection);
	return NULL;
}

static void explain_span(const struct pp_spec *spec, const struct op_pack *all, struct op_buf *ret)
{
	struct op_span whole = pp_coverage_of(all).span;

	if (!spec->span.start_wall_ns && !spec->span.end_wall_ns)
		return;
	op_for_each (span, &all->coverage)
		if (span->end_wall_ns > spec->span.start_wall_ns &&
		    (!spec->span.end_wall_ns || span->start_wall_ns < spec->span.end_wall_ns))
			return;
	op_buf_puts(ret, "Sampling was off at that time; the session runs from ");
	pp_buf_moment(ret, whole.start_wall_ns, PP_MOMENT_LOCAL);
	op_buf_puts(ret, " to ");
	pp_buf_moment(ret, whole.end_wall_ns, PP_MOMENT_ZONED);
}

/* Looks at all that there is, to tell an empty session from a specification that misses it. */
static struct op_error *explain_empty(const struct load *load, const struct op_pack *taken)
{
	struct op_selection selection = { .detail = OP_DETAIL_IMAGES, .window_ns = OP_ONE_WINDOW };
	OP_AUTO(op_pack) *all = op_pack_create();
	OP_AUTO_STRINGS misses = { 0 };
	OP_AUTO_BUF reason = { 0 };

	if (op_pack_total(taken, OP_NONE, OP_DROPPED_UNWRITTEN) &&
	    !op_pack_total(taken, OP_NONE, OP_STORED))
		return op_error_new(
			ENOENT,
			"No sample found: the disk was full or failed at that time; opreport --timeline shows for how long");
	if (!load->given && load->options->source.read)
		return op_error_new(ENOENT, TOO_STRICT " The source has no such samples");
	OP_TRY(read_pack(load, &selection, (struct op_notifier){ 0 }, all));
	if (!all->counts.count)
		return op_error_new(
			ENOENT,
			"No sample found: the session in %s is empty; profile something that runs for longer, or see opreport --stats",
			load->session_dir ? load->session_dir : "memory");
	struct pp_listing listing = pp_listing_of(all, load->options->names.search.vmlinux);

	explain_span(load->spec, all, &reason);
	pp_spec_list_misses(load->spec, &listing, all, &misses);
	op_for_each (miss, &misses)
		op_buf_printf(&reason, "%s%s", reason.count ? "; " : "", *miss);
	if (!reason.count)
		op_buf_printf(&reason, "No sample meets all of it%s",
			      load->options->exclude_dependent ? " and --exclude-dependent" : "");
	return op_error_new(ENOENT, TOO_STRICT " %s", op_buf_text(&reason));
}

/* An idle CPU can be throttled now and then, which loses nothing. */
static void warn_of_throttling(const struct op_pack *pack, struct op_notifier notifier)
{
	for (uint32_t event = 0; event < pack->events.count; event++) {
		uint64_t throttles = op_pack_total(pack, event, OP_THROTTLES);

		if (throttles > 1 && throttles > op_pack_total(pack, event, OP_RECEIVED) / 100)
			op_notify(
				notifier, OP_WARNING,
				"the kernel throttled %s %" PRIu64
				" times, so busy code is under-counted; use a larger count, or raise kernel.perf_event_max_sample_rate",
				pack->events.items[event].name, throttles);
	}
}

static void warn(const struct load *load, const struct op_pack *pack,
		 const struct pp_listing *listing)
{
	struct op_notifier notifier = load->options->names.notifier;
	struct pp_losses losses = pp_losses_of(pack, OP_NONE);
	OP_AUTO_STRINGS misses = { 0 };

	if (losses.percent > LOSS_WORTH_A_WARNING)
		op_notify(notifier, OP_WARNING,
			  "%.2f%% of the samples were lost (%" PRIu64 " of %" PRIu64
			  "); opreport --stats says why",
			  losses.percent, losses.lost, losses.due);
	warn_of_throttling(pack, notifier);
	if (pack->counts.count && narrows_counts(load->spec))
		pp_spec_list_misses(load->spec, listing, pack, &misses);
	op_for_each (miss, &misses)
		op_notify(notifier, OP_WARNING, "%s", *miss);
}

static enum op_detail detail_needed(const struct pp_options *options)
{
	if (options->focus.count || options->ignore.count)
		return OP_DETAIL_STACKS;
	if (options->include_symbols.count || options->exclude_symbols.count)
		return OP_MIN(options->detail, OP_DETAIL_OFFSETS);
	return options->detail;
}

static void append_copies(struct op_string_vec *to, const struct op_string_vec *from)
{
	op_for_each (text, from)
		op_vec_push(to, op_strdup(*text));
}

static struct op_error *find_folders(struct load *load, struct pp_profile *profile)
{
	const struct pp_search *search = &load->options->names.search;

	if (pp_spec_has(load->spec, PP_TAG_ARCHIVE)) {
		const char *archive = load->spec->values[PP_TAG_ARCHIVE].items[0];
		OP_AUTO_FREE char *inside = op_asprintf("%s" OP_DEFAULT_SESSION_DIR, archive);
		OP_AUTO_FREE char *samples = op_asprintf("%s/samples", archive);
		bool is_archive = access(inside, F_OK) == 0;

		if (!is_archive && access(samples, F_OK) != 0)
			return op_error_advise(
				op_error_errno("archive:%s is no archive", archive),
				"name a folder that oparchive made, or a session folder");
		op_vec_push(&profile->session_dirs, op_strdup(is_archive ? inside : archive));
		if (is_archive)
			op_vec_push(&profile->roots, op_strdup(archive));
	} else if (load->options->session_dir) {
		op_vec_push(&profile->session_dirs, op_strdup(load->options->session_dir));
	} else if (!load->given && !load->options->source.read) {
		op_vec_push(&profile->session_dirs, op_strdup(OP_DEFAULT_SESSION_DIR));
	}
	load->session_dir = profile->session_dirs.count ? profile->session_dirs.items[0] : NULL;
	append_copies(&profile->session_dirs, &search->session_dirs);
	append_copies(&profile->roots, &search->roots);
	return NULL;
}

struct pp_search pp_profile_search(const struct pp_profile *profile,
				   const struct pp_options *options)
{
	struct pp_search search = options->names.search;

	search.session_dirs = profile->session_dirs;
	search.roots = profile->roots;
	return search;
}

static struct pp_names_options naming_of(const struct pp_profile *profile,
					 const struct pp_options *options)
{
	struct pp_names_options naming = options->names;

	naming.search = pp_profile_search(profile, options);
	naming.lines |= options->inlined;
	return naming;
}

/* A session is named as it is read, if only its functions are wanted. */
static struct op_error *read_profile(struct load load, const struct op_selection *selection,
				     struct pp_profile *profile)
{
	struct pp_names_options naming = naming_of(profile, load.options);
	OP_AUTO_BACKLOG backlog = { 0 };

	if (load.options->without_addresses && !naming.lines)
		load.backlog = &backlog;
	OP_TRY(read_pack(&load, selection, naming.notifier, profile->pack));
	if (backlog.images.count)
		profile->names = pp_names_create_folding(profile->pack, &backlog, &naming);
	return NULL;
}

static struct op_error *add_names(struct pp_profile *profile, const struct pp_options *options)
{
	struct pp_names_options naming = naming_of(profile, options);
	bool had_counts = profile->pack->counts.count;

	if (!profile->names)
		profile->names = (options->source.name ?: pp_names_create)(profile->pack, &naming);
	OP_TRY(pp_filter_functions(profile, options));
	if (had_counts && !profile->pack->counts.count && !options->allow_empty)
		return op_error_new(
			ENOENT,
			"no sample is left by --include-symbols, --exclude-symbols, --focus and --ignore; opreport -l lists the names");
	return NULL;
}

static struct op_error *load_profile(struct load *load, struct pp_profile **ret)
{
	const struct pp_options *options = load->options;
	OP_AUTO(pp_profile) *profile = op_new(struct pp_profile);
	struct op_selection selection = {
		.span = load->spec->span,
		.detail = detail_needed(options),
		.window_ns = options->window_ns,
		.wants_event = options->without_events ? wants_no_event : wants_event,
		.wants_count = narrows_counts(load->spec) ? wants_count : NULL,
		.context = (void *)load->spec,
	};

	profile->pack = op_pack_create();
	profile->asked = load->spec->span;
	profile->inlined = options->inlined;
	profile->exclude_dependent = options->exclude_dependent;
	OP_TRY(find_folders(load, profile));
	OP_TRY(read_profile(*load, &selection, profile));

	struct pp_listing listing = pp_listing_of(profile->pack, options->names.search.vmlinux);

	pp_filter_images(profile, load->spec, &listing);
	warn(load, profile->pack, &listing);
	if (!profile->pack->counts.count && !options->allow_empty)
		return explain_empty(load, profile->pack);
	if (selection.detail != OP_DETAIL_IMAGES)
		OP_TRY(add_names(profile, options));
	pp_make_groups(profile, options, &listing);
	pp_make_columns(profile, options);
	*ret = op_steal(profile);
	return NULL;
}

struct op_error *pp_profile_load(const struct pp_spec *spec, const struct pp_options *options,
				 struct pp_profile **ret)
{
	return load_profile(&(struct load){ .spec = spec, .options = options }, ret);
}

struct op_error *pp_profile_from_pack(const struct op_pack *pack, const struct pp_spec *spec,
				      const struct pp_options *options, struct pp_profile **ret)
{
	return load_profile(&(struct load){ .spec = spec, .options = options, .given = pack }, ret);
}

void pp_identity_deinit(struct pp_identity *identity)
{
	op_vec_deinit(&identity->groups);
	op_vec_deinit(&identity->images);
	op_vec_deinit(&identity->functions);
	op_vec_deinit(&identity->columns);
}

void pp_profile_destroy(struct pp_profile *profile)
{
	if (!profile)
		return;
	pp_identity_deinit(&profile->identity);
	op_vec_deinit(&profile->same_code);
	op_vec_deinit(&profile->column_index);
	op_vec_deinit(&profile->event_leaders);
	op_table_deinit(&profile->columns);
	op_vec_deinit(&profile->contexts);
	op_table_deinit(&profile->groups);
	op_vec_deinit(&profile->images);
	free(profile->hidden_functions);
	op_string_vec_deinit(&profile->roots);
	op_string_vec_deinit(&profile->session_dirs);
	pp_names_destroy(profile->names);
	op_pack_destroy(profile->pack);
	free(profile);
}
