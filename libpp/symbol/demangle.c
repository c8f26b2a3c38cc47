#include "libpp/symbol/demangle.h"

#include <setjmp.h>

#include "config.h"
#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include "libop/base/text.h"
#include "libpp/symbol/languages.h"

/* libiberty works on the stack, and by itself refuses any C++ name over 1 KiB. */
#define MAX_MANGLED_LENGTH 8192
/* Substitutions can double the result with every few bytes. */
#define MAX_DEMANGLED_LENGTH 65536

struct sink {
	struct op_buf *text;
	jmp_buf too_long;
};

static void take_text(const char *text, size_t length, void *context)
{
	struct sink *sink = context;

	if (sink->text->count + length > MAX_DEMANGLED_LENGTH)
		longjmp(sink->too_long, 1);
	op_buf_append(sink->text, text, length);
}

static bool run_demanglers(const char *name, int flags, struct op_buf *ret)
{
	struct sink sink = { .text = ret };

	if (setjmp(sink.too_long))
		return false;
	/* First, since Rust's older names are valid C++ names too. */
	if (rust_demangle_callback(name, flags, take_text, &sink))
		return true;
	ret->count = 0;
	return cplus_demangle_v3_callback(name, flags | DMGL_NO_RECURSE_LIMIT, take_text, &sink);
}

bool pp_is_mangled(const char *raw_name)
{
	return (raw_name[0] == '_' && (raw_name[1] == 'Z' || raw_name[1] == 'R')) ||
	       pp_is_d_name(raw_name) || pp_is_ocaml_name(raw_name);
}

/* Ends the name before its last parentheses. */
static void cut_parameters(char *name)
{
	unsigned depth = 0;

	for (char *at = strrchr(name, ')'); at && at > name; at--) {
		depth += (unsigned)((*at == ')') - (*at == '('));
		if (!depth) {
			*at = '\0';
			return;
		}
	}
}

static char *demangle(const char *raw_name, int flags)
{
	size_t length = strcspn(raw_name, "@");
	OP_AUTO_BUF text = { 0 };

	if (length > MAX_MANGLED_LENGTH || !pp_is_mangled(raw_name))
		return NULL;
	OP_AUTO_FREE char *name = op_strndup(raw_name, length);

	if (pp_is_d_name(name) || pp_is_ocaml_name(name)) {
		OP_AUTO_FREE char *plain =
			pp_is_d_name(name) ? pp_demangle_d(name) : pp_demangle_ocaml(name);

		/* D's parameters are always written out. */
		if (plain && !(flags & DMGL_PARAMS) && pp_is_d_name(name))
			cut_parameters(plain);
		return plain ? op_asprintf("%s%s", plain, raw_name + length) : NULL;
	}
	if (!run_demanglers(name, flags, &text))
		return NULL;
	op_buf_puts(&text, raw_name + length);
	return op_buf_take_text(&text);
}

static bool is_word_character(char c)
{
	return c == '_' || (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

/* The length of a template argument that the standard library supplies by default, or 0. */
static size_t default_argument_length(const char *text)
{
	static const char *const defaults[] = { "allocator<", "char_traits<", "less<",
						"hash<",      "equal_to<",    "default_delete<" };
	const char *at = text;
	bool known = false;

	if (!op_starts_with(at, ", std::"))
		return 0;
	at += strlen(", std::");
	if (op_starts_with(at, "__1::"))
		at += strlen("__1::");
	for (size_t i = 0; i < OP_ARRAY_SIZE(defaults); i++)
		known |= op_starts_with(at, defaults[i]);
	for (unsigned depth = 0; known && *at; at++) {
		if (*at == '<')
			depth++;
		else if (*at == '>' && !--depth)
			return (size_t)(at + 1 - text);
	}
	return 0;
}

/* Defaults can be left out only where nothing else follows them. */
static size_t default_arguments_length(const char *text)
{
	const char *at = text;

	for (size_t length; (length = default_argument_length(at));)
		at += length;
	return op_starts_with(at, " >") && at > text ? (size_t)(at - text) : 0;
}

static size_t noise_length(const char *text, bool starts_word)
{
	static const char *const namespaces[] = { "std::", "__cxx11::", "__1::", "__gnu_cxx::" };

	for (size_t i = 0; starts_word && i < OP_ARRAY_SIZE(namespaces); i++)
		if (op_starts_with(text, namespaces[i]))
			return strlen(namespaces[i]);
	if (op_starts_with(text, "[abi:") && strchr(text, ']'))
		return (size_t)(strchr(text, ']') + 1 - text);
	return default_arguments_length(text);
}

/* "basic_string<char>" at the end of the text becomes "string", and so for the streams. */
static void shorten_character_type(struct op_buf *text)
{
	const char *whole = op_buf_text(text);
	size_t end = text->count - strlen("<char>"), start = end;

	if (!op_ends_with(whole + text->count - OP_MIN(text->count, 6), "<char>"))
		return;
	while (start && is_word_character(whole[start - 1]))
		start--;
	if (!op_starts_with(whole + start, "basic_"))
		return;
	text->count = end;
	op_vec_splice(text, start, strlen("basic_"), 0);
}

static char *shorten(const char *name)
{
	OP_AUTO_BUF text = { 0 };

	for (const char *at = name; *at;) {
		size_t noise = noise_length(at, at == name || !is_word_character(at[-1]));

		if (noise) {
			at += noise;
			continue;
		}
		/* The space only ever kept two closing brackets apart. */
		if (op_starts_with(at, " >") && text.count && text.items[text.count - 1] != '>')
			at++;
		op_buf_append(&text, at, 1);
		if (*at++ == '>')
			shorten_character_type(&text);
	}
	return op_buf_take_text(&text);
}

char *pp_demangle_name(const char *raw_name, enum pp_demangle style)
{
	OP_AUTO_FREE char *name =
		style == PP_DEMANGLE_NONE ? NULL : demangle(raw_name, DMGL_PARAMS | DMGL_ANSI);

	if (!name)
		return op_strdup(raw_name);
	/* Rust's "std::" is a path like any other. */
	bool is_cxx = op_starts_with(raw_name, "_Z") && !strstr(raw_name, "17h");

	return style == PP_DEMANGLE_SMART && is_cxx ? shorten(name) : op_steal(name);
}

char *pp_demangle_bare(const char *raw_name)
{
	char *name = demangle(raw_name, 0);

	return name ? name : op_strdup(raw_name);
}
