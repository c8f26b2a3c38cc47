/* SPDX-License-Identifier: MIT */
#include "libopagent/java_names.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *primitive_name(char letter)
{
	static const char letters[] = "BCDFIJSZ";
	static const char *const names[] = { "byte", "char", "double", "float",
					     "int",  "long", "short",  "boolean" };
	const char *found = letter ? strchr(letters, letter) : NULL;

	return found ? names[found - letters] : "?";
}

/* Without its package. Returns what follows it. */
static const char *put_parameter(FILE *out, const char *type)
{
	size_t dimensions = strspn(type, "[");

	type += dimensions;
	if (*type == 'L') {
		const char *end = strchrnul(++type, ';');
		const char *slash = memrchr(type, '/', (size_t)(end - type));
		const char *start = slash ? slash + 1 : type;

		fwrite(start, 1, (size_t)(end - start), out);
		type = end;
	} else {
		fputs(primitive_name(*type), out);
	}
	while (dimensions--)
		fputs("[]", out);
	return *type ? type + 1 : type;
}

static const char *class_name(const char *class_signature)
{
	return class_signature + (*class_signature == 'L');
}

/* A lambda's class ends in a number that differs each run: after a dot, or in JDK 11 a slash. */
static bool ends_class_name(const char *at)
{
	return !*at || *at == ';' || *at == '.' || (*at == '/' && at[1] >= '0' && at[1] <= '9');
}

char *opa_java_method_name(const char *class_signature, const char *name, const char *signature)
{
	const char *first = signature + (*signature == '(');
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	for (const char *at = class_name(class_signature); !ends_class_name(at); at++)
		fputc(*at == '/' ? '.' : *at, out);
	fprintf(out, ".%s(", name);
	for (const char *at = first; *at && *at != ')'; at = put_parameter(out, at))
		fputs(at == first ? "" : ", ", out);
	fputc(')', out);
	if (fclose(out) == 0)
		return text;
	free(text);
	return NULL;
}

char *opa_java_source_path(const char *class_signature, const char *file)
{
	const char *name = class_name(class_signature), *slash = strrchr(name, '/');
	int package_length = slash ? (int)(slash + 1 - name) : 0;
	char *path;

	return asprintf(&path, "%.*s%s", package_length, name, file) < 0 ? NULL : path;
}
