#include "libpp/query/match.h"

#include <fnmatch.h>
#include <strings.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libpp/query/waits.h"

struct subject {
	const struct pp_listing *listing;
	const struct op_event_info *event;
	const struct op_context *who;
	const struct op_image *image;
};

static const enum pp_tag event_tags[] = { PP_TAG_EVENT, PP_TAG_COUNT, PP_TAG_UNIT_MASK };
static const enum pp_tag count_tags[] = {
	PP_TAG_CPU,  PP_TAG_TGID, PP_TAG_TID,	PP_TAG_CGROUP,
	PP_TAG_COMM, PP_TAG_PATH, PP_TAG_IMAGE, PP_TAG_LIB_IMAGE
};

struct pp_listing pp_listing_of(const struct op_pack *pack, const char *vmlinux)
{
	const char *grouping = op_pack_fact(pack, OP_FACT_GROUPING);
	struct pp_listing listing = {
		.kernel_name = vmlinux ? vmlinux : op_pack_fact(pack, OP_FACT_VMLINUX),
		.all_apart = grouping && !strcmp(grouping, "none"),
		.kernel_apart = grouping && !strcmp(grouping, "lib"),
	};

	if (!listing.kernel_name || !*listing.kernel_name)
		listing.kernel_name = OP_KERNEL_NAME;
	else if (!strcmp(listing.kernel_name, "none"))
		listing.kernel_name = "/no-vmlinux";
	return listing;
}

static bool is_listed_apart(const struct pp_listing *listing, const struct op_image *image)
{
	return listing->all_apart || (listing->kernel_apart && op_image_is_kernel(image));
}

static bool text_matches(const char *value, const char *text, int flags)
{
	return !strcmp(value, text) || !fnmatch(value, text, flags);
}

static bool path_matches(const char *value, const char *path)
{
	return text_matches(value, path, 0) ||
	       (!strchr(value, '/') && text_matches(value, op_basename(path), 0));
}

static bool image_matches(const char *value, const struct subject *subject)
{
	const struct op_image *image = subject->image;

	if (path_matches(value, image->name))
		return true;
	if (image->kind == OP_IMAGE_KERNEL)
		return !subject->listing || path_matches(value, subject->listing->kernel_name);
	if (image->kind != OP_IMAGE_ANON)
		return false;
	OP_AUTO_FREE char *label = op_image_label(image, true);

	return text_matches(value, label, 0);
}

char *pp_shorten_container_ids(const char *cgroup)
{
	enum { ID_DIGITS = 64, SHORT_ID_DIGITS = 12 };
	struct op_buf text = { 0 };

	for (size_t run; *cgroup; cgroup += run) {
		run = OP_MAX(strspn(cgroup, "0123456789abcdef"), 1);
		op_buf_append(&text, cgroup, run == ID_DIGITS ? SHORT_ID_DIGITS : run);
	}
	return op_buf_take_text(&text);
}

/* A cgroup brings those below it. A value that does not start at the root may start anywhere. */
static bool cgroup_path_matches(const char *value, const char *cgroup)
{
	OP_AUTO_FREE char *pattern = op_strdup(value);
	size_t length = strlen(pattern);

	while (length && pattern[length - 1] == '/')
		pattern[--length] = '\0';
	for (const char *at = cgroup; at && *at;) {
		bool is_prefix = op_starts_with(at, pattern) && (!at[length] || at[length] == '/');

		if (is_prefix || !fnmatch(pattern, at, FNM_LEADING_DIR))
			return true;
		at = *value == '/' ? NULL : strchr(at, '/');
		at = at ? at + 1 : NULL;
	}
	return false;
}

static bool cgroup_matches(const char *value, const char *cgroup)
{
	OP_AUTO_FREE char *shown = pp_shorten_container_ids(cgroup);

	return cgroup_path_matches(value, cgroup) || cgroup_path_matches(value, shown);
}

/* What follows a colon need not be typed: perf's cycles:ppp, or the count that was asked for. */
static bool event_matches(const char *value, const char *name)
{
	size_t length = strlen(value);

	return text_matches(value, name, FNM_CASEFOLD) ||
	       (!strncasecmp(value, name, length) && name[length] == ':');
}

static bool wait_matches(const char *value, enum pp_state state)
{
	const char *kind = op_starts_with(value, PP_OFF_CPU_NAME ":") ?
				   value + strlen(PP_OFF_CPU_NAME ":") :
				   value;

	return !strcasecmp(kind, pp_state_name(state));
}

bool pp_spec_names_waits(const struct pp_spec *spec)
{
	op_for_each (value, &spec->values[PP_TAG_EVENT])
		for (enum pp_state state = PP_ASLEEP; state < PP_STATE_COUNT; state++)
			if (event_matches(*value, PP_OFF_CPU_NAME) || wait_matches(*value, state))
				return true;
	return false;
}

/* An event that a fallback replaced answers to the numbers that were asked for, too. */
static bool requested_matches(const char *value, const struct op_event_info *event, int field)
{
	const char *at = event->requested;

	while (at && field--)
		at = strchr(at, ':') ? strchr(at, ':') + 1 : NULL;
	return at && strtoull(at, NULL, 0) == strtoull(value, NULL, 10);
}

static bool number_matches(const char *value, uint64_t number)
{
	return *value == '*' || strtoull(value, NULL, 10) == number;
}

static bool id_matches(const char *value, int32_t id)
{
	return *value == '*' || (id != OP_NOT_SEPARATED && number_matches(value, (uint64_t)id));
}

static bool value_matches(enum pp_tag tag, const char *value, const struct subject *subject)
{
	const struct op_event_info *event = subject->event;
	const struct op_context *who = subject->who;

	switch (tag) {
	case PP_TAG_EVENT:
		return event_matches(value, event->name) ||
		       (pp_is_wait(event) && wait_matches(value, pp_state_of(event))) ||
		       (*event->requested && event_matches(value, event->requested));
	case PP_TAG_COUNT:
		return number_matches(value, event->count) || requested_matches(value, event, 1);
	case PP_TAG_UNIT_MASK:
		return number_matches(value, event->unit_mask) ||
		       (pp_is_wait(event) && (strtoull(value, NULL, 10) & event->unit_mask)) ||
		       requested_matches(value, event, 2);
	case PP_TAG_CPU:
		return id_matches(value, who->cpu);
	case PP_TAG_TGID:
		return id_matches(value, who->tgid);
	case PP_TAG_TID:
		return id_matches(value, who->tid);
	case PP_TAG_CGROUP:
		return cgroup_matches(value, who->cgroup);
	case PP_TAG_COMM:
		return text_matches(value, who->comm, 0);
	case PP_TAG_IMAGE:
		return path_matches(value, who->application) ||
		       ((!subject->listing || is_listed_apart(subject->listing, subject->image)) &&
			image_matches(value, subject));
	case PP_TAG_LIB_IMAGE:
	case PP_TAG_LIB_IMAGE_EXCLUDE:
		return image_matches(value, subject);
	default:
		return path_matches(value, who->application) || image_matches(value, subject);
	}
}

static bool any_matches(const struct pp_spec *spec, enum pp_tag tag, const struct subject *subject)
{
	op_for_each (value, &spec->values[tag])
		if (value_matches(tag, *value, subject))
			return true;
	return false;
}

static bool all_match(const struct pp_spec *spec, const enum pp_tag *tags, size_t count,
		      const struct subject *subject)
{
	for (size_t i = 0; i < count; i++)
		if (pp_spec_has(spec, tags[i]) && !any_matches(spec, tags[i], subject))
			return false;
	return true;
}

bool pp_spec_wants_event(const struct pp_spec *spec, const struct op_event_info *event)
{
	return all_match(spec, event_tags, OP_ARRAY_SIZE(event_tags),
			 &(struct subject){ .event = event });
}

bool pp_spec_wants_count(const struct pp_spec *spec, const struct pp_listing *listing,
			 const struct op_context *who, const struct op_image *image)
{
	static const struct pp_listing plain = { .kernel_name = OP_KERNEL_NAME };
	struct subject subject = { .listing = listing, .who = who, .image = image };

	if (!all_match(spec, count_tags, OP_ARRAY_SIZE(count_tags), &subject))
		return false;
	if (!listing)
		subject.listing = &plain;
	return !any_matches(spec, PP_TAG_IMAGE_EXCLUDE, &subject) &&
	       !any_matches(spec, PP_TAG_LIB_IMAGE_EXCLUDE, &subject);
}

bool pp_spec_names_images(const struct pp_spec *spec)
{
	for (enum pp_tag tag = PP_TAG_IMAGE; tag <= PP_TAG_LIB_IMAGE_EXCLUDE; tag++)
		if (pp_spec_has(spec, tag))
			return true;
	return pp_spec_has(spec, PP_TAG_PATH);
}

struct subjects OP_VEC_BODY(struct subject);

static bool is_met(enum pp_tag tag, const char *value, const struct subjects *subjects)
{
	op_for_each (subject, subjects)
		if (value_matches(tag, value, subject))
			return true;
	return false;
}

static const char *explain_miss(enum pp_tag tag, const char *value, const struct subjects *subjects)
{
	switch (tag) {
	case PP_TAG_IMAGE:
		return is_met(PP_TAG_LIB_IMAGE, value, subjects) ?
			       "matches no application; a library is chosen with lib-image:" :
			       "matches no application";
	case PP_TAG_TGID:
		return "matches no process that was recorded apart; opreport --by=process lists them";
	case PP_TAG_CPU:
	case PP_TAG_TID:
		op_for_each (subject, subjects)
			if ((tag == PP_TAG_CPU ? subject->who->cpu : subject->who->tid) >= 0)
				return "matches no sample";
		return tag == PP_TAG_CPU ?
			       "needs samples recorded with --separate=cpu or --separate-cpu" :
			       "needs samples recorded with --separate=thread or --separate-thread";
	case PP_TAG_EVENT ... PP_TAG_UNIT_MASK:
		return "matches no sampled event; opreport --stats lists them";
	case PP_TAG_CGROUP:
		return "matches no cgroup; opreport --by=cgroup lists them";
	case PP_TAG_COMM:
		return "matches no thread's name; opreport --by=thread lists them";
	case PP_TAG_PATH:
		return strchr(value, '/') ?
			       "matches no sampled image" :
			       "matches no sampled image; a function is chosen with -i NAME";
	default:
		return "matches no sampled image";
	}
}

/* A path that was typed through a link follows its real path, and either of them will do. */
static bool has_met_twin(const struct op_string_vec *values, size_t index, enum pp_tag tag,
			 const struct subjects *subjects)
{
	for (size_t real = index ? index - 1 : 0; real <= index && real + 1 < values->count;
	     real++) {
		const char *typed = values->items[real + 1];
		OP_AUTO_STRINGS resolved = { 0 };

		if (*typed != '/')
			continue;
		pp_resolve_file(typed, &resolved);
		if (resolved.count == 2 && !strcmp(resolved.items[0], values->items[real]))
			return real == index || is_met(tag, values->items[real], subjects);
	}
	return false;
}

static void list_misses(const struct pp_spec *spec, enum pp_tag tag,
			const struct subjects *subjects, struct op_string_vec *ret)
{
	const struct op_string_vec *values = &spec->values[tag];

	for (size_t i = 0; i < values->count; i++)
		if (!is_met(tag, values->items[i], subjects) &&
		    !has_met_twin(values, i, tag, subjects))
			op_vec_push(ret,
				    op_asprintf("%s%s%s %s", pp_tag_name(tag),
						tag == PP_TAG_PATH ? "" : ":", values->items[i],
						explain_miss(tag, values->items[i], subjects)));
}

void pp_spec_list_misses(const struct pp_spec *spec, const struct pp_listing *listing,
			 const struct op_pack *pack, struct op_string_vec *ret)
{
	struct key {
		uint32_t event, context, image;
	};
	OP_AUTO_TABLE(struct key) keys = { 0 };
	OP_AUTO_FREE struct subjects subjects = { 0 };

	op_for_each (count, &pack->counts) {
		struct op_stack_node frame = { count->callers, count->location };

		/* A wait may count for any frame of its stack. */
		for (;; frame = op_pack_node(pack, frame.parent)) {
			op_set_id(&keys, { count->event, count->context,
					   pack->locations.items[frame.location].image });
			if (!pp_is_wait(&pack->events.items[count->event]) ||
			    !op_stack_is_node(frame.parent))
				break;
		}
	}
	op_for_each (key, &keys)
		op_vec_push(&subjects, { listing, &pack->events.items[key->event],
					 &pack->contexts.items[key->context],
					 &pack->images.items[key->image] });
	for (size_t i = 0; i < OP_ARRAY_SIZE(event_tags); i++)
		list_misses(spec, event_tags[i], &subjects, ret);
	for (size_t i = 0; i < OP_ARRAY_SIZE(count_tags); i++)
		list_misses(spec, count_tags[i], &subjects, ret);
}
