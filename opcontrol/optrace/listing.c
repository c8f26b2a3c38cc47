#include "opcontrol/optrace/listing.h"

#include <errno.h>
#include <inttypes.h>

#include "libop/base/json.h"
#include "libop/base/text.h"
#include "libpp/format/escape.h"
#include "opcontrol/optrace/print.h"

struct listing {
	struct op_buf text; /* first, so that OP_AUTO_FREE guards a listing */
	const struct pr_spec *spec;
	struct pr_resolver *resolver;
	bool json;
};

static bool is_inlined(const struct pr_place *place)
{
	return place->instance && place->instance->inlined;
}

static int compare_places(const void *left, const void *right)
{
	const struct pr_place *a = left, *b = right;

	return strcmp(a->label, b->label)			?:
		       OP_COMPARE(is_inlined(a), is_inlined(b)) ?:
								  OP_COMPARE(a->address, b->address);
}

static void open_place(struct op_buf *text, const struct pr_place *place)
{
	op_json_begin_object(text, NULL);
	op_json_string(text, "probe", place->label);
	op_json_string(text, "function", place->function);
	op_json_string(text, "image", place->image->path);
}

static void put_place(struct listing *listing, const struct pr_place *place, size_t count,
		      size_t inlined)
{
	struct op_buf *text = &listing->text;

	if (!listing->json) {
		op_buf_printable(text, place->label);
		op_buf_puts(text, "\n");
		return;
	}
	open_place(text, place);
	if (place->instance) {
		pr_instance_declare(place->instance);
		op_json_string(text, "file", place->file ?: place->instance->file);
		op_json_uint(text, "line", place->line ?: place->instance->line);
	}
	op_json_uint(text, "places", count);
	op_json_uint(text, "inlined", inlined);
	optrace_json_end_line(text);
}

static struct op_error *list_places(struct listing *listing, struct pr_image *image)
{
	OP_AUTO_FREE struct pr_place_vec places = { 0 };

	listing->resolver->max_places = SIZE_MAX;
	OP_TRY(pr_resolve(listing->resolver, listing->spec, image, &places));
	op_vec_sort(&places, compare_places);
	for (size_t first = 0, end = 0; first < places.count; first = end) {
		size_t inlined = 0;

		for (; end < places.count && places.items[end].label == places.items[first].label;
		     end++)
			inlined += is_inlined(&places.items[end]);
		put_place(listing, &places.items[first], end - first, inlined);
	}
	return NULL;
}

/* `source` is NULL where it could not be found. */
static void put_line(struct listing *listing, const struct pr_instance *function, uint32_t offset,
		     bool has_code, const char *source)
{
	const char *image = listing->spec->image;
	OP_AUTO_FREE char *probe =
		op_asprintf("%s%s%s:%u", image ?: "", image ? ":" : "", function->name, offset);
	struct op_buf *text = &listing->text;

	if (listing->json) {
		op_json_begin_object(text, NULL);
		op_json_string(text, "probe", has_code ? probe : NULL);
		op_json_string(text, "function", function->name);
		op_json_string(text, "file", function->file);
		op_json_uint(text, "line", function->line + offset);
		op_json_uint(text, "offset", offset);
		op_json_bool(text, "has_code", has_code);
		op_json_string(text, "source", source);
		optrace_json_end_line(text);
		return;
	}
	op_buf_printf(text, has_code ? "%7u  " : "%7.0u  ", has_code ? offset : 0);

	OP_AUTO_FREE char *copy = op_strdup(source ?: "");

	for (char *rest = copy, *part; (part = strsep(&rest, "\t"));) {
		op_buf_printable(text, part);
		op_buf_puts(text, rest ? "        " : "\n");
	}
}

static struct op_error *list_lines(struct listing *listing, struct pr_image *image)
{
	OP_CLEANUP(pr_source_functions_deinit) struct pr_source_functions functions = { 0 };

	if (listing->spec->kind != PR_SPEC_ENTRY)
		return op_error_new(EINVAL, "--lines takes [IMAGE:]FUNCTION");
	OP_TRY(pr_source_functions_find(image, listing->spec->name, &functions));
	op_for_each (function, &functions) {
		struct pr_instance *first = function->copies.items[0];
		uint32_t last = pr_lines_nearest(&function->lines, UINT32_MAX);
		OP_AUTO_STRINGS source = { 0 };

		op_notify_error(listing->resolver->notifier,
				pr_source_read(image, first, &function->lines, &source));
		if (!listing->json) {
			OP_AUTO_FREE char *title =
				op_asprintf("%s at %s:%u", first->name, first->file, first->line);

			op_buf_printable(&listing->text, title);
			op_buf_puts(&listing->text, "\n");
		}
		for (uint32_t i = 0; source.count ? i < source.count : first->line + i <= last;
		     i++) {
			bool has_code = pr_lines_nearest(&function->lines, first->line + i) ==
					first->line + i;

			if (has_code || source.count)
				put_line(listing, first, i, has_code,
					 source.count ? source.items[i] : NULL);
		}
	}
	return NULL;
}

static void put_variable(struct listing *listing, const struct pr_place *place,
			 const struct pr_variable *variable)
{
	static const char *const kinds[] = { "argument", "local", "result", "field" };
	struct op_buf *text = &listing->text;

	if (listing->json) {
		OP_AUTO_FREE char *address = op_asprintf("0x%" PRIx64, place->address);

		open_place(text, place);
		if (place->kind != PR_PLACE_TRACEPOINT)
			op_json_string(text, "address", address);
		op_json_string(text, "name", variable->name);
		op_json_string(text, "type", variable->type);
		op_json_string(text, "kind", kinds[variable->kind]);
		op_json_bool(text, "available", !variable->lack);
		op_json_string(text, "reason", variable->lack);
		optrace_json_end_line(text);
		return;
	}

	OP_AUTO_FREE char *line = op_asprintf("    %s%s%s%s%s%s", variable->type,
					      op_ends_with(variable->type, "*") ? "" : " ",
					      variable->name, variable->lack ? "  (" : "",
					      variable->lack ?: "", variable->lack ? ")" : "");

	op_buf_printable(text, line);
	op_buf_puts(text, "\n");
}

static struct op_error *list_variables(struct listing *listing, struct pr_image *image)
{
	OP_AUTO_FREE struct pr_place_vec places = { 0 };

	OP_TRY(pr_resolve(listing->resolver, listing->spec, image, &places));
	op_vec_sort(&places, compare_places);
	op_for_each (place, &places) {
		OP_AUTO_FREE struct pr_variable_vec variables = { 0 };

		if (place->kind == PR_PLACE_EXIT && place > places.items &&
		    place[-1].label == place->label)
			continue;
		if (place->kind == PR_PLACE_ENTRY && !pr_image_units(image)->all.count)
			return pr_image_lacks_dwarf(image, "--vars");
		OP_TRY(pr_resolver_load(listing->resolver, place));
		pr_place_variables(place, &variables);
		if (!listing->json) {
			op_buf_printable(&listing->text, place->label);
			if (is_inlined(place)) {
				op_buf_puts(&listing->text, ", inlined in ");
				op_buf_printable(&listing->text,
						 pr_instance_body(place->instance)->name);
			}
			op_buf_puts(&listing->text, "\n");
		}
		op_for_each (variable, &variables)
			put_variable(listing, place, variable);
	}
	return NULL;
}

struct op_error *optrace_list(const struct optrace_options *options, struct pr_catalog *catalog,
			      struct pr_resolver *resolver, FILE *out)
{
	OP_AUTO_FREE struct listing listing = { { 0 }, options->subject, resolver, options->json };
	OP_AUTO_FREE struct pr_image_refs images = { 0 };
	OP_AUTO(op_error) *lack = NULL;
	bool found = false;

	OP_TRY(pr_catalog_choose(catalog, listing.spec, &images));
	if (!images.count || (!options->has_target && !listing.spec->image &&
			      !listing.spec->group && !pr_kernel_has_kprobes()))
		return op_error_new(ENOENT,
				    "there is no file to look in for %s; write PATH:%s, or add -- "
				    "PROGRAM or --pid",
				    listing.spec->place,
				    listing.spec->group ? listing.spec->place : listing.spec->name);
	op_for_each (image, &images) {
		OP_AUTO(op_error) *error =
			(options->action == OPTRACE_LIST  ? list_places :
			 options->action == OPTRACE_LINES ? list_lines :
							    list_variables)(&listing, *image);

		if (error && error->code != ESRCH)
			return op_steal(error);
		found |= !error;
		if (!lack)
			lack = op_steal(error);
		pp_buf_flush(&listing.text, out);
	}
	return found ? NULL : op_steal(lack);
}
