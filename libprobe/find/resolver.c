#include "libprobe/find/resolver.h"

#include <dwarf.h>
#include <errno.h>
#include <regex.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libprobe/find/ends.h"
#include "libprobe/find/suggest.h"
#include "libprobe/find/usdt.h"
#include "libprobe/find/variants.h"

enum { MAX_LISTED_LINES = 8 };

struct search {
	struct pr_resolver *resolver;
	const struct pr_spec *spec;
	struct pr_image *image;
	struct pr_place_vec *found;
};

void pr_resolver_deinit(struct pr_resolver *resolver)
{
	op_for_each (tracepoint, &resolver->tracepoints)
		pr_tracepoint_destroy(*tracepoint);
	op_vec_deinit(&resolver->tracepoints);
	op_cleanup_close(&resolver->events_fd);
}

OP_PRINTF(3, 4)
static void add_place(const struct search *search, struct pr_place place, const char *format, ...)
{
	const char *image = place.kind == PR_PLACE_USDT ? NULL : search->spec->image;
	va_list args;

	va_start(args, format);

	OP_AUTO_FREE char *rest = op_vasprintf(format, args);

	va_end(args);
	if (image && pr_is_glob(image))
		image = op_basename(search->image->path);

	OP_AUTO_FREE char *label = op_asprintf("%s%s%s", image ?: "", image ? ":" : "", rest);

	place.image = search->image;
	place.label = op_intern(&search->image->strings, label);
	op_vec_push(search->found, place);
}

static bool symbol_matches(const struct pr_function *function, const char *pattern)
{
	if (!function->name || function->role >= PR_COLD)
		return false;
	if (!strcmp(function->raw_name, pattern))
		return true;
	/* These two would count a call twice. */
	if (function->role == PR_PART || strstr(function->name, " thunk to "))
		return false;
	return pr_function_matches(pattern, function->name);
}

static bool has_symbol(struct pr_image *image, const char *name)
{
	const struct pr_function_vec *functions = pr_image_functions(image);

	op_for_each (function, functions)
		if (function->role <= PR_CLONE && function->name && !strcmp(function->name, name))
			return true;
	return false;
}

static void add_entry(const struct search *search, uint64_t address, const char *name,
		      struct pr_instance *instance)
{
	add_place(search,
		  (struct pr_place){ .address = address, .function = name, .instance = instance },
		  "%s", name);
}

static bool is_call(struct pr_image *image, struct pr_instance *copy)
{
	return !copy->is_rejoined &&
	       !pr_variant_copy_delegates(image, &copy->die, copy->name, copy->entry);
}

static void find_entries(const struct search *search)
{
	struct pr_image *image = search->image;
	const struct pr_function_vec *functions = pr_image_functions(image);
	OP_AUTO_FREE struct pr_instance_refs instances = { 0 };
	OP_AUTO_TABLE(uint64_t) taken = { 0 };
	const char *pattern = search->spec->name;
	bool has_dwarf = pr_image_units(image)->all.count;

	op_for_each (function, functions) {
		/* Without DWARF, a part may be all that can be seen of a function. */
		bool stands_in = !has_dwarf && function->role == PR_PART &&
				 !strcmp(function->name, pattern) && !has_symbol(image, pattern);

		if ((!stands_in && !symbol_matches(function, pattern)) ||
		    op_set_find(&taken, function->address) != OP_NONE)
			continue;
		op_set_id(&taken, function->address);
		if (!strcmp(function->raw_name, pattern) || !pr_variant_delegates(image, function))
			add_entry(search, function->address, function->name, NULL);
	}
	if (search->found->count > search->resolver->max_places)
		return;
	pr_instances_find(image, pattern, &instances);
	op_for_each (each, &instances) {
		struct pr_instance *instance = *each;
		const struct pr_function *symbol = pr_image_function_at(image, instance->entry);

		if (instance->inlined ? !is_call(image, instance) :
					op_set_find(&taken, instance->entry) != OP_NONE ||
						(symbol && symbol->role >= PR_PART))
			continue;
		if (!instance->inlined)
			op_set_id(&taken, instance->entry);
		add_entry(search, instance->entry, instance->name, instance);
	}
	op_for_each (place, search->found)
		place->instance = place->instance ?: pr_image_body_at(image, place->address);
}

/* A Go function whose stack is too small has it grown, and then starts again. */
static void skip_stack_checks(const struct search *search)
{
	op_for_each (place, search->found)
		if (place->instance && !place->instance->inlined &&
		    dwarf_srclang(&place->instance->unit->die) == DW_LANG_Go)
			place->address = pr_lines_prologue_end(search->image, place->instance) ?:
						 place->address;
}

static struct op_error *add_ends(const struct search *search, struct pr_end_finder *finder,
				 struct pr_place entry)
{
	bool is_return = search->spec->kind == PR_SPEC_RETURN;
	OP_AUTO_FREE struct pr_place_vec ends = { 0 };

	OP_TRY((is_return ? pr_ends_for_return : pr_ends_for_timing)(finder, entry, &ends));
	op_for_each (place, &ends)
		add_place(search, *place, "%s%s", place->function, is_return ? "%return" : "");
	return NULL;
}

static struct op_error *find_ends(const struct search *search)
{
	OP_CLEANUP(pr_end_finder_deinit)
	struct pr_end_finder finder = { search->resolver->allows_uretprobes, { search->image } };
	OP_AUTO_FREE struct pr_place_vec entries = { 0 };
	struct search first = *search;
	OP_AUTO(op_error) *refusal = NULL;
	size_t inlined = 0, refused = 0;

	first.found = &entries;
	find_entries(&first);
	if (entries.count > search->resolver->max_places) {
		op_for_each (place, &entries)
			op_vec_push(search->found, *place);
		return NULL;
	}
	op_for_each (place, &entries) {
		bool is_inlined = place->instance && place->instance->inlined;
		OP_AUTO(op_error) *error = is_inlined ? NULL : add_ends(search, &finder, *place);

		inlined += is_inlined;
		refused += error != NULL;
		if (!refusal)
			refusal = op_steal(error);
	}
	if (refusal && !search->found->count)
		return op_steal(refusal);
	if (refusal)
		op_notify(search->resolver->notifier, OP_WARNING, "%s misses %zu %s: %s",
			  search->spec->place, refused,
			  refused == 1 ? "function" : "functions, such as this", refusal->message);
	if (inlined && !search->found->count)
		return op_error_new(ENOTSUP, "%s is inlined everywhere, so it never returns; %s",
				    search->spec->name,
				    search->spec->kind == PR_SPEC_RETURN ?
					    "probe the line of its return statement" :
					    "time its caller, or build it with noinline");
	if (inlined)
		op_notify(search->resolver->notifier, OP_WARNING,
			  "%s misses %zu inlined %s, which never return%s", search->spec->place,
			  inlined, inlined == 1 ? "copy" : "copies", inlined == 1 ? "s" : "");
	return NULL;
}

struct op_error *pr_source_functions_find(struct pr_image *image, const char *pattern,
					  struct pr_source_functions *ret)
{
	OP_AUTO_FREE struct pr_instance_refs instances = { 0 };
	const struct pr_function_vec *symbols = pr_image_functions(image);
	OP_AUTO_TABLE(uint64_t) keys = { 0 };

	pr_instances_find(image, pattern, &instances);
	/* The source may know it by another of its names. */
	op_for_each (symbol, symbols)
		if (!instances.count && symbol_matches(symbol, pattern)) {
			struct pr_instance *body = pr_image_body_at(image, symbol->address);

			if (!body)
				return pr_image_lacks_dwarf(image, "a line");
			pr_instances_find(image, body->name, &instances);
		}
	op_for_each (instance, &instances) {
		pr_instance_declare(*instance);

		uint32_t id = op_set_id(
			&keys, (uint64_t)(*instance)->line << 32 |
				       op_intern_id(&image->strings, op_basename((*instance)->file),
						    strlen(op_basename((*instance)->file))));

		while (id >= ret->count)
			op_vec_push(ret, { 0 });
		op_vec_push(&ret->items[id].copies, *instance);
	}
	op_for_each (function, ret)
		pr_lines_of_function(image, &function->copies, &function->lines);
	return ret->count ? NULL : pr_no_such_function(image, pattern);
}

void pr_source_functions_deinit(struct pr_source_functions *functions)
{
	op_for_each (function, functions) {
		op_vec_deinit(&function->copies);
		op_vec_deinit(&function->lines);
	}
	op_vec_deinit(functions);
}

/* Returns whether the line has any code. */
static bool add_line(const struct search *search, const struct pr_line_vec *lines, uint32_t line)
{
	size_t count = search->found->count;
	bool by_file = search->spec->kind == PR_SPEC_FILE_LINE;

	op_for_each (row, lines)
		if (row->line == line)
			add_place(search,
				  (struct pr_place){ .kind = PR_PLACE_LINE,
						     .address = row->address,
						     .function = row->owner->name,
						     .instance = row->owner,
						     .line = line,
						     .file = row->file },
				  "%s:%u", by_file ? search->spec->name : row->owner->name,
				  by_file ? line : line - row->owner->line);
	return search->found->count > count;
}

static struct op_error *no_code(const struct pr_source_function *function, uint32_t line)
{
	const struct pr_instance *first = function->copies.items[0];
	uint32_t nearest = pr_lines_nearest(&function->lines, line);
	struct op_error *error = op_error_new(ENODATA, "%s:%u (%s:%u) has no code", first->name,
					      line - first->line, op_basename(first->file), line);

	if (!nearest)
		return op_error_advise(error, "nor has any other line of it");
	return op_error_advise(error, "the nearest line that has is %s:%u (%s:%u)", first->name,
			       nearest - first->line, op_basename(first->file), nearest);
}

/* A pattern that matches nothing as a regular expression is tried as plain text. */
static void match_lines(const struct op_string_vec *text, const char *pattern,
			struct op_u32_vec *ret)
{
	regex_t regex;

	if (!regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB)) {
		for (uint32_t i = 0; i < text->count; i++)
			if (!regexec(&regex, text->items[i], 0, NULL, 0))
				op_vec_push(ret, i);
		regfree(&regex);
	}
	for (uint32_t i = 0, count = ret->count ? 0 : (uint32_t)text->count; i < count; i++)
		if (strstr(text->items[i], pattern))
			op_vec_push(ret, i);
}

/* Fails with ENOMSG if no line matches. */
static struct op_error *find_matching_line(const struct search *search,
					   const struct pr_source_function *function, uint32_t *ret)
{
	struct pr_instance *first = function->copies.items[0];
	OP_AUTO_FREE struct op_u32_vec matches = { 0 };
	OP_AUTO_STRINGS text = { 0 };
	OP_AUTO_BUF list = { 0 };

	OP_TRY(pr_source_read(search->image, first, &function->lines, &text));
	match_lines(&text, search->spec->regex, &matches);
	if (!matches.count)
		return op_error_new(ENOMSG, "no line of %s matches /%s/; --lines shows them",
				    first->name, search->spec->regex);
	*ret = matches.items[0];
	if (matches.count == 1)
		return NULL;
	for (size_t i = 0; i < OP_MIN(matches.count, (size_t)MAX_LISTED_LINES); i++)
		op_buf_printf(&list, "%s%s:%u (%s)", i ? ", " : "", first->name, matches.items[i],
			      op_trim(text.items[matches.items[i]]));
	return op_error_new(EINVAL, "/%s/ matches %zu lines; choose one of %s%s",
			    search->spec->regex, matches.count, op_buf_text(&list),
			    matches.count > MAX_LISTED_LINES ? ", ..." : "");
}

static struct op_error *find_function_lines(const struct search *search)
{
	OP_CLEANUP(pr_source_functions_deinit) struct pr_source_functions functions = { 0 };
	OP_AUTO(op_error) *lack = NULL;

	OP_TRY(pr_source_functions_find(search->image, search->spec->name, &functions));
	op_for_each (function, &functions) {
		uint32_t line = search->spec->line;
		OP_AUTO(op_error) *error =
			search->spec->regex ? find_matching_line(search, function, &line) : NULL;

		if (error && error->code != ENOMSG)
			return op_steal(error);
		line += function->copies.items[0]->line;
		if (!error && !add_line(search, &function->lines, line))
			error = no_code(function, line);
		if (!lack)
			lack = op_steal(error);
	}
	return search->found->count ? NULL : op_steal(lack);
}

static struct op_error *find_file_line(const struct search *search)
{
	OP_AUTO_FREE struct pr_line_vec lines = { 0 };
	const struct pr_spec *spec = search->spec;

	if (!pr_image_units(search->image)->all.count)
		return pr_image_lacks_dwarf(search->image, "a line");
	pr_lines_of_file(search->image, spec->name, &lines);
	if (!lines.count)
		return op_error_new(ESRCH, "%s has no code from a source file %s",
				    search->image->path, spec->name);
	if (add_line(search, &lines, spec->line))
		return NULL;
	return op_error_new(ENODATA, "%s:%u has no code; the nearest line that has is %s:%u",
			    spec->name, spec->line, spec->name,
			    pr_lines_nearest(&lines, spec->line));
}

static struct op_error *find_usdt(const struct search *search)
{
	OP_AUTO_FREE struct pr_usdt_vec probes = { 0 };
	const struct pr_spec *spec = search->spec;
	OP_AUTO_STRINGS known = { 0 };

	pr_usdt_list(search->image, &probes);
	op_for_each (probe, &probes) {
		op_vec_push(&known, op_asprintf("%s:%s", probe->provider, probe->name));
		if (!pr_glob_matches(spec->group, probe->provider) ||
		    !pr_glob_matches(spec->name, probe->name))
			continue;

		const struct pr_function *function =
			pr_image_function_at(search->image, probe->address);

		add_place(search,
			  (struct pr_place){ .kind = PR_PLACE_USDT,
					     .address = probe->address,
					     .function = function ? function->name : NULL,
					     .arguments = probe->arguments,
					     .semaphore = probe->semaphore },
			  "usdt:%s:%s", probe->provider, probe->name);
	}
	return search->found->count ?
		       NULL :
		       pr_no_such_event("USDT probe", spec->group, spec->name, &known);
}

static struct op_error *find_tracepoints(const struct search *search)
{
	struct pr_resolver *resolver = search->resolver;
	const struct pr_spec *spec = search->spec;
	OP_AUTO_STRINGS names = { 0 };

	if (resolver->events_fd < 0)
		OP_TRY(pr_tracefs_open(&resolver->events_fd));
	pr_tracefs_list(resolver->events_fd, spec->group, spec->name, &names);
	op_for_each (name, &names)
		add_place(search, (struct pr_place){ .kind = PR_PLACE_TRACEPOINT }, "tracepoint:%s",
			  *name);
	if (names.count)
		return NULL;
	pr_tracefs_list(resolver->events_fd, "*", "*", &names);
	return pr_no_such_event("tracepoint", spec->group, spec->name, &names);
}

static struct op_error *find(const struct search *search)
{
	switch (search->spec->kind) {
	case PR_SPEC_ENTRY:
		find_entries(search);
		skip_stack_checks(search);
		return NULL;
	case PR_SPEC_RETURN:
	case PR_SPEC_CALL:
		return find_ends(search);
	case PR_SPEC_FILE_LINE:
		return find_file_line(search);
	case PR_SPEC_USDT:
		return find_usdt(search);
	case PR_SPEC_TRACEPOINT:
		return find_tracepoints(search);
	default:
		return find_function_lines(search);
	}
}

/* A function that is timed counts once. */
static size_t count_places(const struct pr_spec *spec, const struct pr_place_vec *places)
{
	size_t count = 0;

	op_for_each (place, places)
		count += spec->kind != PR_SPEC_CALL || place->kind == PR_PLACE_ENTRY;
	return count;
}

struct op_error *pr_resolve(struct pr_resolver *resolver, const struct pr_spec *spec,
			    struct pr_image *image, struct pr_place_vec *ret)
{
	if (!image->arch)
		return op_error_new(ENOEXEC, "%s is for a processor that optrace cannot probe here",
				    image->path);
	OP_TRY(find(&(struct search){ resolver, spec, image, ret }));
	if (!ret->count)
		return pr_no_such_function(image, spec->name);
	if (count_places(spec, ret) > resolver->max_places)
		return op_error_new(E2BIG,
				    "%s matches %zu places or more in %s, over the limit of %zu; "
				    "narrow it, or raise --max-places",
				    spec->place, count_places(spec, ret), image->path,
				    resolver->max_places);
	return NULL;
}

struct op_error *pr_resolver_load(struct pr_resolver *resolver, struct pr_place *place)
{
	struct pr_tracepoint *tracepoint;

	if (place->kind != PR_PLACE_TRACEPOINT)
		return NULL;
	OP_TRY(pr_tracepoint_create(resolver->events_fd, strchr(place->label, ':') + 1,
				    &tracepoint));
	op_vec_push(&resolver->tracepoints, tracepoint);
	place->tracepoint = tracepoint;
	place->address = tracepoint->id;
	return NULL;
}
