/* What a profile's images are called, which of them are one, and what each is listed under. */
#include <inttypes.h>

#include "libop/base/file.h"
#include "libpp/query/internal.h"
#include "libpp/query/processes.h"
#include "libpp/query/stack.h"

#define SHORT_ID_DIGITS 8

struct first {
	const char *name;
	struct op_id build;
	uint64_t size;
	uint32_t kind, zero;

	uint32_t id, count;
};

union firsts OP_TABLE_BODY(struct first);
#define AUTO_FIRSTS OP_CLEANUP(op_table_deinit) union firsts

static const char *keep(struct pp_profile *profile, char *text)
{
	const char *kept = op_intern(&profile->pack->strings, text);

	free(text);
	return kept;
}

/* By image: an application that ran it, or NULL. Only anonymous code needs to know. */
static const char **find_runners(const struct pp_profile *profile)
{
	const struct op_pack *pack = profile->pack;
	const char **runners = op_calloc(pack->images.count, sizeof(*runners));
	OP_AUTO_FREE bool *seen = op_calloc(pack->stacks.count, sizeof(bool));
	bool is_needed = false;

	op_for_each (image, &pack->images)
		is_needed |= image->kind == OP_IMAGE_ANON;
	if (!is_needed)
		return runners;
	op_for_each (count, &pack->counts) {
		const char *application = pack->contexts.items[count->context].application;

		runners[pp_profile_image(profile, count->location)] = application;
		for (uint32_t node = count->callers; op_stack_is_node(node) && !seen[node];
		     node = op_pack_node(pack, node).parent) {
			seen[node] = true;
			runners[pp_profile_image(profile, op_pack_node(pack, node).location)] =
				application;
		}
	}
	return runners;
}

/* By image: what people call it, or NULL where its own name will do. */
static const char **find_plain_names(struct pp_profile *profile, const struct pp_options *options)
{
	OP_AUTO_FREE const char **runners = options->plain_labels ? find_runners(profile) : NULL;
	const char **names = op_calloc(profile->pack->images.count, sizeof(*names));

	for (uint32_t id = 0; runners && id < profile->pack->images.count; id++) {
		const struct op_image *image = &profile->pack->images.items[id];

		if (image->kind == OP_IMAGE_KERNEL)
			names[id] = "[kernel]";
		else if (image->kind == OP_IMAGE_ANON && runners[id])
			names[id] = keep(profile,
					 op_asprintf("%s %s",
						     *image->name == '[' ? image->name : "[JIT]",
						     op_basename(runners[id])));
	}
	return names;
}

/* Each boot has its own kernel images, but for a reader the same build is the same image. */
static void join_images(struct pp_profile *profile, const char *const *plain_names)
{
	AUTO_FIRSTS firsts = { 0 };

	for (uint32_t id = 0; id < profile->pack->images.count; id++) {
		const struct op_image *image = &profile->pack->images.items[id];
		struct first key = {
			.name = image->name, .build = image->build_id, .kind = image->kind, .id = id
		};
		bool by_name = op_image_is_kernel(image) || image->kind == OP_IMAGE_UNKNOWN ||
			       image->kind == OP_IMAGE_SCRIPT;

		if (image->kind == OP_IMAGE_ANON && plain_names[id]) {
			key.name = plain_names[id];
			by_name = true;
		}
		op_vec_push(&profile->identity.images,
			    by_name ? op_table_row(&firsts, id, key)->id : id);
	}
}

/* Code that was announced late has a symbol for each stretch of time in which it ran. */
static void find_same_code(struct pp_profile *profile)
{
	struct code {
		const char *name;
		const uint8_t *bytes;
		uint64_t vma;
		uint32_t image, size;

		uint32_t first;
	};
	OP_AUTO_TABLE(struct code) codes = { 0 };
	struct op_pack *pack = profile->pack;

	for (uint32_t id = 0; id < profile->names->functions.count; id++) {
		const struct pp_function *function = &profile->names->functions.items[id];
		struct op_symbol key = { NULL, function->offset, function->image,
					 (uint32_t)function->size };
		uint32_t symbol = OP_NONE;

		if (pack->images.items[key.image].kind == OP_IMAGE_ANON &&
		    function->kind == PP_FUNCTION_SYMBOL) {
			key.name = op_intern(&pack->strings, function->raw_name);
			symbol = op_table_find(&pack->symbols, code, key);
		}
		op_vec_push(&profile->same_code,
			    symbol == OP_NONE ?
				    id :
				    op_table_row(&codes, first,
						 { key.name, pack->symbols.items[symbol].code,
						   function->vma, key.image, key.size, id })
					    ->first);
	}
}

/* A runtime may compile or move one function many times, and only its name stays the same. */
static void join_functions(struct pp_profile *profile, const struct pp_options *options)
{
	const struct op_u32_vec *images = &profile->identity.images;
	OP_AUTO_FREE bool *joined = op_calloc(images->count, sizeof(bool));
	AUTO_FIRSTS firsts = { 0 };

	for (uint32_t id = 0; id < images->count; id++)
		joined[images->items[id]] |= images->items[id] != id;
	for (uint32_t id = 0; id < profile->names->functions.count; id++) {
		const struct pp_function *function = &profile->names->functions.items[id];
		struct first key = { .kind = images->items[function->image], .id = id };
		bool is_generated =
			profile->pack->images.items[function->image].kind == OP_IMAGE_ANON;

		if (!options->by_address && (is_generated || joined[key.kind])) {
			bool is_rest = is_generated && function->kind == PP_FUNCTION_UNNAMED;

			key.name =
				op_intern(&profile->pack->strings, is_rest ? "" : function->name);
			key.size = is_generated ? 0 : function->size;
		}
		op_vec_push(&profile->identity.functions,
			    key.name ? op_table_row(&firsts, id, key)->id :
				       profile->same_code.items[id]);
	}
}

static bool *find_shown_images(const struct pp_profile *profile)
{
	bool *shown = op_calloc(profile->pack->images.count, sizeof(bool));
	const uint32_t *same = profile->identity.images.items;
	OP_AUTO_FREE bool *is_used = pp_find_callers(profile->pack);

	op_for_each (count, &profile->pack->counts)
		is_used[count->location] = true;
	for (uint32_t id = 0; id < profile->pack->locations.count; id++)
		shown[same[pp_profile_image(profile, id)]] |= is_used[id];
	return shown;
}

static const char *with_build(struct pp_profile *profile, const char *label,
			      const struct op_image *image)
{
	const struct op_id *id = image->build_id.size && image->kind != OP_IMAGE_FILE ?
					 &image->build_id :
					 &image->id;
	char hex[OP_ID_HEX_SIZE];

	if (!id->size)
		return keep(profile, op_asprintf("%s (unidentified)", label));
	return keep(profile, op_asprintf("%s (%s:%.*s)", label,
					 image->kind == OP_IMAGE_ANON ? "process" : "build",
					 SHORT_ID_DIGITS, op_id_format(id, hex)));
}

static void label_images(struct pp_profile *profile, const struct pp_listing *listing,
			 const char *const *plain_names)
{
	OP_AUTO_FREE bool *shown = find_shown_images(profile);
	AUTO_FIRSTS uses = { 0 };

	op_for_each (image, &profile->pack->images) {
		const char *name =
			image->kind == OP_IMAGE_KERNEL ?
				op_intern(&profile->pack->strings, listing->kernel_name) :
				image->name;
		struct pp_image_label row = { .plain = { name, *name == '/' ? op_basename(name) :
									      name } };

		const char *plain_name = plain_names[profile->images.count];

		if (plain_name)
			row.plain = (struct pp_label){ plain_name, plain_name };
		row.label = row.plain;
		if (image->kind == OP_IMAGE_ANON && !plain_name)
			row.label.full = row.label.brief =
				keep(profile, op_image_label(image, true));
		op_table_row(&uses, id, { .name = row.label.full })->count +=
			shown[profile->images.count];
		op_vec_push(&profile->images, row);
	}
	for (uint32_t id = 0; id < profile->images.count; id++) {
		struct pp_label *label = &profile->images.items[id].label;
		const struct op_image *image = &profile->pack->images.items[id];

		if (op_table_row(&uses, id, { .name = label->full })->count > 1)
			*label = (struct pp_label){ with_build(profile, label->full, image),
						    with_build(profile, label->brief, image) };
	}
}

const char *pp_grouping_noun(enum pp_grouping grouping)
{
	static const char *const nouns[] = {
		[PP_BY_RECORDING] = "application",
		[PP_BY_APPLICATION] = "application",
		[PP_BY_IMAGE] = "image",
		[PP_BY_CGROUP] = "cgroup",
		[PP_BY_THREAD] = "thread",
		[PP_BY_PROCESS] = "process",
		[PP_BY_HOST] = "host",
	};

	return nouns[grouping];
}

static uint32_t named_group(struct pp_profile *profile, const char *name, bool is_path)
{
	const char *full = *name ? name : "[unknown]", *brief = full;

	if (is_path && *full == '/')
		brief = op_basename(full);
	else if (profile->grouping == PP_BY_CGROUP)
		brief = keep(profile, pp_shorten_container_ids(full));
	return op_table_id(
		&profile->groups, label,
		{ .name = name, .image = OP_NONE, .is_path = is_path, .label = { full, brief } });
}

static const char *host_of(struct op_pack *pack, const struct op_context *who)
{
	return op_intern(&pack->strings, op_extra_label(who->extra, PP_HOST_OF_CONTEXT) ?:
						 op_pack_fact(pack, OP_FACT_HOST));
}

/* The thread, or else the process, that a context was recorded apart for and is to be shown for. */
static int32_t task_of(const struct op_context *who, unsigned merge)
{
	if (merge & PP_MERGE_TGID || who->tid == OP_NOT_SEPARATED)
		return OP_NOT_SEPARATED;
	return merge & PP_MERGE_TID ? who->tgid : who->tid;
}

static bool has_several_threads(const struct op_pack *pack, unsigned merge)
{
	int32_t first = OP_NOT_SEPARATED;

	op_for_each (count, &pack->counts) {
		const struct op_context *who = &pack->contexts.items[count->context];

		if (who->tid == OP_NOT_SEPARATED || (merge & (PP_MERGE_TID | PP_MERGE_TGID)))
			continue;
		if (first != OP_NOT_SEPARATED && first != who->tid)
			return true;
		first = who->tid;
	}
	return false;
}

static uint32_t owner_of(struct pp_profile *profile, const struct pp_options *options,
			 const struct op_context *who)
{
	enum pp_grouping grouping = profile->grouping;
	bool is_path = grouping < PP_BY_CGROUP;
	const char *name = is_path		    ? who->application :
			   grouping == PP_BY_CGROUP ? who->cgroup :
			   grouping == PP_BY_HOST   ? host_of(profile->pack, who) :
						      who->comm;
	OP_AUTO_BUF more = { 0 };

	if (options->tasks_as_rows && grouping == PP_BY_THREAD &&
	    task_of(who, options->merge) != OP_NOT_SEPARATED)
		op_buf_printf(&more, " (%" PRId32 ")", task_of(who, options->merge));
	if (options->tasks_as_rows && !(options->merge & PP_MERGE_CPU) &&
	    who->cpu != OP_NOT_SEPARATED)
		op_buf_printf(&more, " on CPU %" PRId32, who->cpu);
	if (more.count)
		name = keep(profile, op_asprintf("%s%s", name, op_buf_text(&more)));
	return named_group(profile, name, is_path);
}

static enum pp_grouping choose_grouping(const struct op_pack *pack,
					const struct pp_options *options,
					const struct pp_listing *listing)
{
	if (options->grouping != PP_BY_RECORDING)
		return options->grouping;
	if (options->tasks_as_rows && !(options->merge & PP_MERGE_LIB) &&
	    has_several_threads(pack, options->merge))
		return PP_BY_THREAD;
	if ((options->merge & PP_MERGE_LIB) || listing->all_apart)
		return PP_BY_IMAGE;
	return listing->kernel_apart ? PP_BY_RECORDING : PP_BY_APPLICATION;
}

static void group_contexts(struct pp_profile *profile, const struct pp_options *options)
{
	OP_AUTO_FREE struct op_u32_vec processes = { 0 };
	bool by_process = profile->grouping == PP_BY_PROCESS;

	if (by_process || options->keeps_processes)
		pp_group_processes(profile, &processes);
	op_for_each (who, &profile->pack->contexts) {
		struct pp_context_groups groups = {
			.application = named_group(profile, who->application, true),
			.process = processes.count ? processes.items[profile->contexts.count] :
						     OP_NONE,
		};

		groups.owner = by_process ? groups.process : owner_of(profile, options, who);
		op_vec_push(&profile->contexts, groups);
	}
}

void pp_make_groups(struct pp_profile *profile, const struct pp_options *options,
		    const struct pp_listing *listing)
{
	enum pp_grouping grouping = profile->grouping =
		choose_grouping(profile->pack, options, listing);
	OP_AUTO_FREE const char **plain_names = find_plain_names(profile, options);

	join_images(profile, plain_names);
	if (profile->names) {
		find_same_code(profile);
		join_functions(profile, options);
	}
	label_images(profile, listing, plain_names);
	for (uint32_t id = 0; id < profile->images.count; id++) {
		struct pp_image_label *image = &profile->images.items[id];
		bool apart = grouping == PP_BY_IMAGE ||
			     (grouping == PP_BY_RECORDING &&
			      op_image_is_kernel(&profile->pack->images.items[id]));

		image->group = !apart ? OP_NONE :
					op_table_id(&profile->groups, label,
						    { .image = profile->identity.images.items[id],
						      .label = image->label });
	}
	group_contexts(profile, options);
	for (uint32_t id = 0; id < profile->groups.count; id++)
		op_vec_push(&profile->identity.groups, id);
}
