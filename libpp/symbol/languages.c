#include "libpp/symbol/languages.h"

#include <ctype.h>

#include "config.h"
#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include "libop/base/text.h"

#define MAX_D_LENGTH 2048
#define MAX_D_DOUBLINGS 14
#define MAX_D_RESULT 65536
#define OCAML_PREFIX "caml"

bool pp_is_d_name(const char *name)
{
	return op_starts_with(name, "_D") &&
	       (isdigit((unsigned char)name[2]) || !strcmp(name, "_Dmain"));
}

/* Where the back reference at `at` leads, or NULL. It is "Q" and a distance in base 26. */
static const char *d_referent(const char *name, const char *at)
{
	size_t distance = 0;
	const char *digit = at + 1;

	for (; isupper((unsigned char)*digit) && distance < MAX_D_LENGTH; digit++)
		distance = distance * 26 + (size_t)(*digit - 'A');
	if (!islower((unsigned char)*digit))
		return NULL;
	distance = distance * 26 + (size_t)(*digit - 'a');
	return distance <= (size_t)(at - name) ? at - distance : NULL;
}

/*
 * libiberty's D demangler cannot be stopped, and its work can double with every two references to
 * a type, with each template, and with each function type after a name, which it may parse twice.
 */
static unsigned count_d_doublings(const char *name, size_t length)
{
	OP_AUTO_FREE bool *ends_name = op_calloc(length + 1, sizeof(bool));
	unsigned doublings = 0, references = 0;

	for (size_t i = 0; i < length; i++) {
		const char *referent = name[i] == 'Q' ? d_referent(name, name + i) : NULL;
		char *digits_end;

		if (isdigit((unsigned char)name[i])) {
			unsigned long size = strtoul(name + i, &digits_end, 10);

			if (size <= strlen(digits_end))
				ends_name[(size_t)(digits_end - name) + size] = true;
		} else if (referent) {
			references += !isdigit((unsigned char)*referent);
			ends_name[i + 1 + strspn(name + i, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")] = true;
		}
		doublings += op_starts_with(name + i, "__T") || op_starts_with(name + i, "__U");
		doublings +=
			strchr("MFUVWRY", name[i]) && (ends_name[i] || (i && name[i - 1] == 'Z'));
	}
	return doublings + references / 2;
}

/* The module and the names up to the first template's, as in "std.algorithm.sort!(...)". */
static char *abridge_d(const char *name)
{
	OP_AUTO_BUF text = { 0 };
	bool is_template = false;
	char *at = (char *)name + strlen("_D");

	while (!is_template) {
		is_template = op_starts_with(at, "__T");
		at += is_template ? strlen("__T") : 0;
		size_t size = isdigit((unsigned char)*at) ? strtoul(at, &at, 10) : 0;

		if (!size || size > strlen(at))
			break;
		op_buf_printf(&text, "%s%.*s", text.count ? "." : "", (int)size, at);
		at += size;
	}
	return text.count ? op_asprintf("%s%s(...)", op_buf_text(&text), is_template ? "!" : "") :
			    NULL;
}

char *pp_demangle_d(const char *name)
{
	/* gdc's clones, such as ".part.0". */
	size_t length = strcspn(name, ".");
	OP_AUTO_FREE char *bare = op_strndup(name, length);
	bool is_tame = length <= MAX_D_LENGTH && count_d_doublings(bare, length) <= MAX_D_DOUBLINGS;
	OP_AUTO_FREE char *text = is_tame ? dlang_demangle(bare, DMGL_DLANG) : abridge_d(bare);

	/* libiberty does not know all that newer compilers write, such as "return scope". */
	if (!text || strlen(text) > MAX_D_RESULT) {
		free(text);
		text = abridge_d(bare);
	}
	if (!text || !name[length])
		return op_steal(text);
	return op_asprintf("%s [clone %s]", text, name + length);
}

bool pp_is_ocaml_name(const char *name)
{
	return op_starts_with(name, OCAML_PREFIX) &&
	       isupper((unsigned char)name[strlen(OCAML_PREFIX)]) &&
	       (strstr(name, "__") || strpbrk(name, ".$"));
}

/*
 * Modules are parted by "__", or from OCaml 5.1 by "." or "$". An operator's characters are "$" or
 * "$$" and two hexadecimal digits. The number at the end stays: anonymous functions have no other
 * name.
 */
char *pp_demangle_ocaml(const char *name)
{
	OP_AUTO_BUF text = { 0 };

	for (const char *at = name + strlen(OCAML_PREFIX); *at;) {
		const char *digits = at + (at[0] == '$') + op_starts_with(at, "$$");
		bool is_escape = digits > at && digits[0] >= '2' && digits[0] <= '7' &&
				 isxdigit((unsigned char)digits[1]);

		if (is_escape) {
			op_vec_push(&text, (uint8_t)strtoul((char[]){ digits[0], digits[1], 0 },
							    NULL, 16));
			at = digits + 2;
		} else if (op_starts_with(at, "__") || *at == '$') {
			op_vec_push(&text, '.');
			at += *at == '$' ? 1 : 2;
		} else {
			op_vec_push(&text, (uint8_t)*at++);
		}
	}
	return op_buf_take_text(&text);
}
