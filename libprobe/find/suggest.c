#include "libprobe/find/suggest.h"

#include <errno.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libprobe/find/instances.h"
#include "libprobe/find/spec.h"

enum { MAX_SUGGESTIONS = 4, MAX_NAME_LENGTH = 160, FAR = 1000 };

struct nearest {
	const char *wanted;
	const char *names[MAX_SUGGESTIONS];
	unsigned count, distance;
};

static unsigned distance_between(const char *wanted, const char *name)
{
	size_t wanted_length = strlen(wanted), length = strlen(name);
	unsigned allowed = wanted_length < 5 ? 1 : wanted_length < 12 ? 2 : 3;

	if (length > wanted_length + allowed || wanted_length > length + allowed)
		return FAR;

	unsigned distance = op_edit_distance(wanted, name);

	return distance <= allowed ? distance : FAR;
}

/* Slips of the hand come first, then the name in some namespace, then any that holds it. */
static void consider(struct nearest *nearest, const char *name)
{
	const char *colon = strrchr(name, ':'), *wanted = nearest->wanted;

	if (strlen(name) > MAX_NAME_LENGTH)
		return;

	unsigned distance = distance_between(wanted, name);

	if (colon && distance == FAR)
		distance =
			distance_between((strrchr(wanted, ':') ?: wanted - 1) + 1, colon + 1) + 4;
	if (distance >= FAR && strlen(wanted) > 2 && strcasestr(name, wanted))
		distance = 8;
	if (distance >= FAR || (nearest->count && distance > nearest->distance))
		return;
	if (distance < nearest->distance)
		nearest->count = 0;
	nearest->distance = distance;
	for (unsigned i = 0; i < nearest->count; i++)
		if (!strcmp(nearest->names[i], name))
			return;
	if (nearest->count < MAX_SUGGESTIONS)
		nearest->names[nearest->count++] = name;
}

static struct op_error *advise(struct op_error *error, const struct nearest *nearest,
			       const char *otherwise)
{
	OP_AUTO_BUF text = { 0 };

	if (!nearest->count)
		return op_error_advise(error, "%s", otherwise);
	for (unsigned i = 0; i < nearest->count; i++)
		op_buf_printf(&text, "%s%s",
			      !i		     ? "" :
			      i + 1 < nearest->count ? ", " :
						       " or ",
			      nearest->names[i]);
	return op_error_advise(error, "did you mean %s?", op_buf_text(&text));
}

struct op_error *pr_no_such_function(struct pr_image *image, const char *pattern)
{
	const struct pr_function_vec *functions = pr_image_functions(image);
	struct pr_units *units = pr_image_units(image);
	OP_AUTO_FREE char *plain = op_strdup(pattern + strspn(pattern, "*"));
	struct nearest nearest = { .wanted = plain };
	bool is_imported = false;
	struct op_error *error =
		op_error_new(ESRCH, "%s has no function %s",
			     image->is_kernel ? "the kernel" : image->path, pattern);

	plain[strcspn(plain, "*(")] = '\0';
	op_for_each (function, functions) {
		if (!function->name)
			continue;
		is_imported |= function->role == PR_IMPORT && !strcmp(function->name, pattern);
		if (function->role == PR_IFUNC && !strcmp(function->name, pattern))
			return op_error_advise(error,
					       "that is an ifunc, which only chooses among several "
					       "versions: probe those, as in '%s:__%s_*'",
					       op_basename(image->path), pattern);
		if (function->role != PR_IMPORT)
			consider(&nearest, function->name);
	}
	if (is_imported)
		return op_error_advise(
			error,
			"it calls that in a library, whose name goes first: libc:%s, say, "
			"or '*:%s' for any",
			pattern, pattern);
	op_for_each (unit, &units->all)
		op_for_each (instance, &unit->instances)
			consider(&nearest, instance->name);
	if (!image->is_kernel && !units->all.count &&
	    !op_elf_section_of_type(&image->elf, SHT_SYMTAB))
		return advise(error, &nearest, "it is stripped, so install its debug package");
	return advise(error, &nearest, "--list shows those that it has");
}

struct op_error *pr_no_such_event(const char *what, const char *group, const char *name,
				  const struct op_string_vec *known)
{
	OP_AUTO_FREE char *wanted = op_asprintf("%s:%s", group, name);
	struct nearest nearest = { .wanted = strcmp(name, "*") ? wanted : group };

	op_for_each (event, known)
		consider(&nearest, *event);
	return advise(op_error_new(ESRCH, "there is no %s %s", what, wanted), &nearest,
		      "--list shows those that there are");
}
