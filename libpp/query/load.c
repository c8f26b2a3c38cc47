#include <errno.h>
#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libpp/query/internal.h"
#include "libpp/query/limits.h"
#include "libpp/query/moment.h"
#include "libpp/query/summary.h"

#define LOSS_WORTH_A_WARNING 0.1 /* percent */

struct load {
	const struct pp_spec *spec;
	const struct pp_options *options;
	const struct pp_loader *loader;
};

static bool wants_event(void *plan, const struct op_event_info *event)
{
	return pp_wait_plan_reads(plan, event);
}

static bool wants_no_event(void *plan OP_UNUSED, const struct op_event_info *event OP_UNUSED)
{
	return false;
}

static bool wants_count(void *plan, const struct op_context *who, const struct op_image *image)
{
	return pp_spec_wants_count(((const struct pp_wait_plan *)plan)->spec, NULL, who, image);
}

static bool narrows_counts(const struct pp_spec *spec)
{
	for (enum pp_tag tag = PP_TAG_IMAGE; tag <= PP_TAG_COMM; tag++)
		if (pp_spec_has(spec, tag))
			return true;
	return pp_spec_has(spec, PP_TAG_PATH);
}

static struct pp_load_request request_for(const struct load *load, struct op_selection selection)
{
	const struct pp_names_options *names = &load->options->names;

	return (struct pp_load_request){ .spec = load->spec,
					 .selection = selection,
					 .notifier = names->notifier,
					 .progress = names->progress };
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

static bool has_only_waits(const struct op_pack *pack)
{
	op_for_each (count, &pack->counts)
		if (!pp_is_wait(&pack->events.items[count->event]))
			return false;
	return true;
}

/* Looks at all that there is, to tell an empty session from a specification that misses it. */
static struct op_error *explain_empty(const struct load *load, const struct pp_profile *profile)
{
	const struct op_pack *taken = profile->pack;
	struct op_selection selection = { .detail = OP_DETAIL_IMAGES, .window_ns = OP_ONE_WINDOW };
	struct pp_load_request request = request_for(load, selection);
	OP_AUTO(op_pack) *all = op_pack_create();
	OP_AUTO_STRINGS misses = { 0 };
	OP_AUTO_BUF reason = { 0 };

	if (op_pack_total(taken, OP_NONE, OP_DROPPED_UNWRITTEN) &&
	    !op_pack_total(taken, OP_NONE, OP_STORED))
		return op_error_new(
			ENOENT,
			"No sample found: the disk was full or failed at that time; opreport --timeline shows for how long");
	if (profile->waits.hides_idle)
		return op_error_new(
			ENOENT,
			"No sample found: these threads only idled; --idle=show shows them");
	/* That would be too much to read. */
	if (load->loader->is_remote)
		return op_error_new(ENOENT, PP_TOO_STRICT " The source has no such samples");
	OP_TRY(load->loader->read(load->loader, &request, all));
	if (!all->counts.count)
		return op_error_new(
			ENOENT,
			"No sample found: the session in %s is empty; profile something that runs for longer, or see opreport --stats",
			load->loader->session_dir ?: "memory");
	if (!profile->waits.are_shown && has_only_waits(all) && !pp_spec_names_waits(load->spec))
		return op_error_new(
			ENOENT,
			"No sample found: there were only waits, and no CPU time to speak of; --wall shows them");
	struct pp_listing listing = pp_listing_of(all, load->options->names.search.vmlinux);

	explain_span(load->spec, all, &reason);
	pp_spec_list_misses(load->spec, &listing, all, &misses);
	op_for_each (miss, &misses)
		op_buf_printf(&reason, "%s%s", reason.count ? "; " : "", *miss);
	if (!reason.count)
		op_buf_printf(&reason, "No sample meets all of it%s",
			      load->options->exclude_dependent ? " and --exclude-dependent" : "");
	return op_error_new(ENOENT, PP_TOO_STRICT " %s", op_buf_text(&reason));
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
	if (load->options->frames != PP_FRAMES_NATIVE)
		pp_note_approximate_frames(pack, notifier);
	if (pack->counts.count && narrows_counts(load->spec))
		pp_spec_list_misses(load->spec, listing, pack, &misses);
	op_for_each (miss, &misses)
		op_notify(notifier, OP_WARNING, "%s", *miss);
}

static enum op_detail detail_needed(const struct pp_options *options)
{
	if (options->focus.count || options->ignore.count ||
	    pp_frames_move_samples(options->frames))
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

static void list_folders(const struct load *load, struct pp_profile *profile)
{
	const struct pp_search *search = &load->options->names.search;

	if (load->loader->session_dir)
		op_vec_push(&profile->session_dirs, op_strdup(load->loader->session_dir));
	if (load->loader->root)
		op_vec_push(&profile->roots, op_strdup(load->loader->root));
	append_copies(&profile->session_dirs, &search->session_dirs);
	append_copies(&profile->roots, &search->roots);
}

struct pp_search pp_profile_search(const struct pp_profile *profile,
				   const struct pp_options *options)
{
	struct pp_search search = options->names.search;

	search.session_dirs = profile->session_dirs;
	search.roots = profile->roots;
	search.kin = profile->kin;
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
static struct op_error *read_profile(const struct load *load, struct op_selection selection,
				     struct pp_profile *profile)
{
	struct pp_names_options naming = naming_of(profile, load->options);
	struct pp_load_request request = request_for(load, selection);
	OP_AUTO_BUCKETS buckets = { 0 };

	request.damage_notifier = naming.notifier;
	request.runs = load->options->runs_apart ? &profile->runs : NULL;
	if (load->options->without_addresses && !naming.lines &&
	    selection.detail != OP_DETAIL_STACKS)
		request.buckets = &buckets;
	OP_TRY(load->loader->read(load->loader, &request, profile->pack));
	if (!profile->runs.count)
		op_vec_push(&profile->runs, { OP_NONE, pp_coverage_of(profile->pack).on_ns });
	if (buckets.images.count)
		profile->names = pp_names_create_folding(profile->pack, &buckets, &naming);
	return NULL;
}

/* A fleet holds its stacks as they were shown to the sender, who has made this choice. */
static struct op_error *choose_frames(const struct load *load, struct op_pack *pack)
{
	enum pp_frames frames = load->options->frames;

	if (load->loader->is_remote && frames == PP_FRAMES_NATIVE && pp_has_scripts(pack))
		return op_error_new(
			EINVAL,
			"the fleet does not hold the native frames that ran these scripts; read a host's own session");
	if (!load->loader->is_remote || frames == PP_FRAMES_SCRIPT)
		pp_choose_frames(pack, frames);
	return NULL;
}

struct op_error *pp_require_samples(const struct pp_profile *profile)
{
	if (profile->pack->counts.count)
		return NULL;
	return op_error_new(
		ENOENT,
		"no sample is left by --include-symbols, --exclude-symbols, --focus and --ignore; opreport -l lists the names");
}

static struct op_error *add_names(const struct load *load, struct pp_profile *profile)
{
	const struct pp_options *options = load->options;
	struct pp_names_options naming = naming_of(profile, options);
	bool had_counts = profile->pack->counts.count;

	if (!profile->names)
		profile->names = load->loader->name(profile->pack, &naming);
	if (options->runs_apart)
		pp_note_sampled_cells(profile);
	OP_TRY(pp_filter_functions(profile, options));
	return had_counts && !options->allow_empty && !options->runs_apart ?
		       pp_require_samples(profile) :
		       NULL;
}

static bool chooses_code(const struct load *load)
{
	const struct pp_options *options = load->options;

	return pp_spec_names_images(load->spec) || options->exclude_dependent ||
	       options->include_symbols.count || options->exclude_symbols.count ||
	       options->focus.count || options->ignore.count;
}

static void select_seconds(const struct load *load, struct op_selection *selection)
{
	const struct pp_options *options = load->options;
	struct op_span *span = &selection->span;

	if (!options->step_ns || selection->detail != OP_DETAIL_IMAGES || chooses_code(load) ||
	    options->grouping == PP_BY_RECORDING || options->grouping == PP_BY_IMAGE)
		return;
	selection->step_ns = options->step_ns;
	span->start_wall_ns -= span->start_wall_ns % OP_SECOND;
	span->end_wall_ns += (OP_SECOND - span->end_wall_ns % OP_SECOND) % OP_SECOND;
}

static struct op_selection select_for(const struct load *load, struct pp_wait_plan *plan)
{
	const struct pp_options *options = load->options;
	struct op_selection selection = {
		.span = load->spec->span,
		.detail = plan->shows_waits ? OP_DETAIL_STACKS : detail_needed(options),
		.window_ns = options->window_ns,
		.without_load = !options->keeps_load || chooses_code(load),
		.sums_processes = !options->keeps_processes && options->grouping != PP_BY_PROCESS &&
				  !pp_spec_has(load->spec, PP_TAG_TGID),
		.wants_event = options->without_events ? wants_no_event : wants_event,
		.wants_count = narrows_counts(load->spec) ? wants_count : NULL,
		.context = plan,
	};
	bool moves_samples = plan->shows_waits ||
			     (pp_frames_move_samples(options->frames) && !load->loader->is_remote);

	/* Samples are judged by their images only once they have been moved. */
	if (moves_samples && pp_spec_names_images(load->spec))
		selection.wants_count = NULL;
	select_seconds(load, &selection);
	return selection;
}

/* Which image a wait counts for depends on the names of its frames. */
static void find_waiters(const struct load *load, struct pp_profile *profile)
{
	struct pp_names_options naming = naming_of(profile, load->options);

	profile->names = load->loader->name(profile->pack, &naming);
	pp_find_waiters(profile);
}

static struct op_error *load_profile(const struct load *load, struct pp_profile **ret)
{
	const struct pp_options *options = load->options;
	OP_AUTO(pp_profile) *profile = op_new(struct pp_profile);
	OP_CLEANUP(pp_wait_plan_deinit) struct pp_wait_plan plan;

	OP_TRY(pp_wait_plan_init(&plan, load->loader, load->spec, options));

	struct op_selection selection = select_for(load, &plan);

	profile->waits.are_shown = plan.shows_waits;
	profile->pack = op_pack_create();
	profile->asked = load->spec->span;
	profile->inlined = options->inlined;
	profile->exclude_dependent = options->exclude_dependent;
	profile->is_remote = load->loader->is_remote;
	list_folders(load, profile);
	OP_TRY(read_profile(load, selection, profile));
	/* Where nothing else was recorded, the waits need not be asked for. */
	if (plan.met_wait && !plan.met_other && !plan.shows_waits && options->time == PP_TIME_CPU) {
		struct pp_options wall = *options;

		wall.time = PP_TIME_WALL;
		return load_profile(&(struct load){ load->spec, &wall, load->loader }, ret);
	}
	pp_keep_time_with_waits(profile, &plan);
	OP_TRY(choose_frames(load, profile->pack));

	struct pp_listing listing = pp_listing_of(profile->pack, options->names.search.vmlinux);

	if (plan.shows_waits)
		find_waiters(load, profile);
	pp_filter_images(profile, load->spec, &listing);
	if (plan.shows_waits)
		pp_sum_waits(profile, &plan);
	warn(load, profile->pack, &listing);
	if (!profile->pack->counts.count && !options->allow_empty)
		return explain_empty(load, profile);
	if (selection.detail != OP_DETAIL_IMAGES)
		OP_TRY(add_names(load, profile));
	pp_tell_of_limits(profile, options, &selection);
	pp_make_groups(profile, options, &listing);
	pp_make_columns(profile, options);
	profile->kin = pp_kin_find(profile->pack);
	*ret = op_steal(profile);
	return NULL;
}

struct op_error *pp_profile_load(const struct pp_spec *spec, const struct pp_options *options,
				 struct pp_profile **ret)
{
	OP_CLEANUP(pp_loader_deinit) struct pp_loader folder = { 0 };

	if (!options->loader)
		OP_TRY(pp_loader_init_folder(&folder, options->session_dir, spec));
	return load_profile(&(struct load){ spec, options, options->loader ?: &folder }, ret);
}

struct op_error *pp_profile_from_pack(const struct op_pack *pack, const struct pp_spec *spec,
				      const struct pp_options *options, struct pp_profile **ret)
{
	OP_CLEANUP(pp_loader_deinit) struct pp_loader loader = { 0 };

	OP_TRY(pp_loader_init_pack(&loader, options->session_dir, spec, pack));
	return load_profile(&(struct load){ spec, options, &loader }, ret);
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
	op_vec_deinit(&profile->runs);
	op_vec_deinit(&profile->waits.leaders);
	op_table_deinit(&profile->waits.waiters);
	free(profile->kin);
	free(profile->sampled_cells);
	free(profile->chosen_functions);
	free(profile->hidden_functions);
	op_string_vec_deinit(&profile->roots);
	op_string_vec_deinit(&profile->session_dirs);
	pp_names_destroy(profile->names);
	op_pack_destroy(profile->pack);
	free(profile);
}
