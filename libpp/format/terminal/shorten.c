#include "libpp/format/terminal/shorten.h"

#include <ctype.h>

#include "libop/base/text.h"

#define MAX_KEPT_DEPTH 3

/* How much of the text has brackets that open nothing, or that are a name themselves. */
static size_t skip_word(const char *at)
{
	static const char anonymous[] = "(anonymous namespace)";

	if (op_starts_with(at, "operator()"))
		return strlen("operator()");
	if (op_starts_with(at, "operator"))
		return strlen("operator") + strspn(at + strlen("operator"), "<>=-");
	return op_starts_with(at, anonymous) ? strlen(anonymous) : op_starts_with(at, "->") ? 2 : 0;
}

/*
 * Empties the brackets that lie deeper than `kept`, or with no `ellipsis` removes them. Those that
 * begin a name or follow a dot hold its type, as in Rust's <T as Trait>::f and Go's pkg.(*T).f, and
 * are not counted.
 */
static char *collapse(const char *name, unsigned kept, const char *ellipsis)
{
	struct op_buf buf = { 0 };
	unsigned depth = 0;

	for (const char *at = name; *at;) {
		size_t word = skip_word(at);
		bool opens = !word && strchr("<(", *at) && (depth || (at > name && at[-1] != '.'));
		bool closes = !word && depth && strchr(">)", *at);

		depth -= closes;
		if (depth <= kept && (ellipsis || !(opens || closes)))
			op_buf_append(&buf, at, word ?: 1);
		if (opens && depth++ == kept && ellipsis && !strchr(">)", at[1]))
			op_buf_puts(&buf, ellipsis);
		at += word ?: 1;
	}
	return op_buf_take_text(&buf);
}

static void erase(char *start, const char *end)
{
	memmove(start, end, strlen(end) + 1);
}

/* What compilers and linkers add, such as " [clone .isra.0]", "[abi:cxx11]" and "@GLIBC_2.2.5". */
static char *without_tags(const char *name)
{
	static const char *const suffixes[] = { ".constprop.", ".isra.", ".part.", ".lto_priv.",
						".llvm." };
	char *text = op_strdup(name), *at;

	while (((at = strstr(text, " [clone .")) || (at = strstr(text, "[abi:"))) &&
	       strchr(at, ']'))
		erase(at, strchr(at, ']') + 1);
	for (size_t i = 0; i < OP_ARRAY_SIZE(suffixes); i++)
		if ((at = strstr(text, suffixes[i])) &&
		    isdigit((unsigned char)at[strlen(suffixes[i])]))
			*at = '\0';
	at = strchr(text, '@');
	if (at && at > text && strchr(at, '_') && !strpbrk(at, " /"))
		*at = '\0';
	return text;
}

/*
 * A template function's name begins with its return type, which ends at a space outside brackets.
 */
static void drop_return_type(char *name)
{
	char *start = name, *at = name;

	for (unsigned depth = 0; *at && (depth || *at != '(' || skip_word(at));) {
		size_t word = skip_word(at);

		if (!depth && op_starts_with(at, "operator"))
			break;
		if (!word && !depth && *at == ' ')
			start = at + 1;
		depth += !word && strchr("<(", *at);
		depth -= !word && depth && strchr(">)", *at);
		at += word ?: 1;
	}
	if (*at == '(' && at > start && at[-1] == '>')
		erase(name, start);
}

static void cut(struct op_buf *buf, const char *name, size_t cells, size_t head_cells,
		const char *ellipsis)
{
	size_t room = cells - OP_MIN(cells, pp_cells(ellipsis)), left = pp_cells(name), head = 0;
	const char *at = name;

	for (const char *next = at; *next; at = next) {
		size_t width = pp_take_character(&next);

		if (head + width > OP_MIN(head_cells, room))
			break;
		head += width;
	}
	op_buf_append(buf, name, (size_t)(at - name));
	op_buf_puts(buf, room ? ellipsis : "");
	for (left -= head; left > room - head;)
		left -= pp_take_character(&at);
	op_buf_puts(buf, at);
}

void pp_buf_short_label(struct op_buf *buf, const struct pp_screen *screen, const char *label,
			size_t cells)
{
	bool ends_matter = *label == '/' || strpbrk(label, " :");

	if (pp_cells(label) <= cells)
		op_buf_puts(buf, label);
	else
		cut(buf, label, cells, ends_matter ? cells / 3 : cells, pp_ellipsis(screen));
}

void pp_buf_short_function(struct op_buf *buf, const struct pp_screen *screen, const char *name,
			   size_t cells)
{
	if (pp_cells(name) <= cells) {
		op_buf_puts(buf, name);
		return;
	}
	OP_AUTO_FREE char *plain = without_tags(name);

	drop_return_type(plain);
	for (unsigned kept = MAX_KEPT_DEPTH + 1; kept--;) {
		OP_AUTO_FREE char *shorter = collapse(plain, kept, pp_ellipsis(screen));

		if (pp_cells(shorter) <= cells) {
			op_buf_puts(buf, shorter);
			return;
		}
	}
	OP_AUTO_FREE char *bare = collapse(plain, 0, NULL);
	/* Of a scoped name, the end says the most. */
	bool is_scoped = strstr(bare, "::") || strchr(bare, '.');

	if (pp_cells(bare) <= cells)
		op_buf_puts(buf, bare);
	else
		cut(buf, bare, cells, strchr(bare, '/') || !is_scoped ? cells / 2 : 0,
		    pp_ellipsis(screen));
}
