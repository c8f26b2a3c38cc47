#include "libop/base/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <strings.h>

#include "libop/base/clock.h"

#define SPACES " \t\r\n\v\f"
#define DIGITS "0123456789"

bool op_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool op_starts_with_any(const char *text, const char *const *prefixes)
{
	while (*prefixes && !op_starts_with(text, *prefixes))
		prefixes++;
	return *prefixes;
}

bool op_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

bool op_glob_matches(const char *pattern, const char *text)
{
	return !strcmp(pattern, text) || !fnmatch(pattern, text, 0);
}

bool op_glob_matches_any(const struct op_string_vec *patterns, const char *text)
{
	op_for_each (pattern, patterns)
		if (op_glob_matches(*pattern, text))
			return true;
	return false;
}

char *op_trim(char *text)
{
	text += strspn(text, SPACES);
	for (size_t end = strlen(text); end && strchr(SPACES, text[end - 1]);)
		text[--end] = '\0';
	return text;
}

void op_split(const char *text, char separator, struct op_string_vec *ret)
{
	while (*text) {
		const char *end = strchrnul(text, separator);
		OP_AUTO_FREE char *part = op_strndup(text, (size_t)(end - text));
		const char *trimmed = op_trim(part);

		if (*trimmed)
			op_vec_push(ret, op_strdup(trimmed));
		text = *end ? end + 1 : end;
	}
}

char *op_next_line(char **text)
{
	char *line = *text, *end = strchrnul(line, '\n');

	if (!*line)
		return NULL;
	*text = *end ? end + 1 : end;
	if (end > line && end[-1] == '\r')
		end--;
	*end = '\0';
	return line;
}

char *op_skip_bom(char *text)
{
	return op_starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
}

bool op_parse_u64(const char *text, uint64_t *ret)
{
	bool hex = !strncasecmp(text, "0x", 2);
	const char *digits = hex ? text + 2 : text;

	if (!*digits || digits[strspn(digits, hex ? DIGITS "abcdefABCDEF" : DIGITS)])
		return false;
	errno = 0;
	uint64_t value = strtoull(digits, NULL, hex ? 16 : 10);

	if (errno)
		return false;
	*ret = value;
	return true;
}

/* Reads DIGITS[.DIGITS] and the spaces after it. */
static bool take_decimal(const char **text, long double *ret)
{
	const char *at = *text;
	long double value = 0, divisor = 1;

	if (!strspn(at, DIGITS))
		return false;
	for (; *at >= '0' && *at <= '9'; at++)
		value = value * 10 + (*at - '0');
	if (*at == '.')
		for (at++; *at >= '0' && *at <= '9'; at++) {
			value = value * 10 + (*at - '0');
			divisor *= 10;
		}
	*text = at + strspn(at, " ");
	*ret = value / divisor;
	return true;
}

static bool round_to_u64(long double value, uint64_t *ret)
{
	if (!(value < (long double)INT64_MAX))
		return false;
	*ret = (uint64_t)(value + 0.5L);
	return true;
}

bool op_parse_size(const char *text, uint64_t *ret)
{
	static const char units[] = "kmgt";
	long double value;

	if (!take_decimal(&text, &value))
		return false;
	const char *unit = *text ? strchr(units, *text | 0x20) : NULL;

	if (unit) {
		value *= (long double)(UINT64_C(1) << (10 * (unit - units + 1)));
		text += strcasecmp(text + 1, "ib") ? 1 : 2;
	}
	return (!*text || !strcasecmp(text, "b")) && round_to_u64(value, ret);
}

bool op_parse_duration(const char *text, uint64_t *ret_ns)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{ "ms", OP_MILLISECOND }, { "min", OP_MINUTE },
		{ "s", OP_SECOND },	  { "m", OP_MINUTE },
		{ "h", OP_HOUR },	  { "d", OP_DAY },
		{ "w", 7 * OP_DAY },	  { "us", 1000 },
		{ "µs", 1000 },		  { "ns", 1 },
	};
	long double total = 0, value;

	for (bool first = true; first || *text; first = false) {
		size_t unit = 0;

		if (!take_decimal(&text, &value))
			return false;
		if (first && !*text)
			return round_to_u64(value * OP_SECOND, ret_ns);
		while (strncasecmp(text, units[unit].name, strlen(units[unit].name)) != 0)
			if (++unit == OP_ARRAY_SIZE(units))
				return false;
		text += strlen(units[unit].name);
		total += value * (long double)units[unit].ns;
	}
	return round_to_u64(total, ret_ns);
}

size_t op_utf8_decode(const char *text, uint32_t *ret_code_point)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	uint32_t code = bytes[0];

	*ret_code_point = code;
	if (code < 0x80)
		return code != 0;
	if (code < 0xc2 || code > 0xf4)
		return 0;
	size_t length = 2 + (size_t)(code >= 0xe0) + (size_t)(code >= 0xf0);

	code &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3fU);
	}
	if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	*ret_code_point = code;
	return length;
}

static bool is_printable(uint32_t code)
{
	if (code < 0xa0)
		return code >= 0x20 && code < 0x7f;
	return !(code >= 0x2028 && code <= 0x202e) && !(code >= 0x2066 && code <= 0x2069) &&
	       code != 0xfffe && code != 0xffff;
}

/* Whether each of eight bytes is from ' ' to '~'. */
static bool are_plain(const char *bytes)
{
	const uint64_t each = UINT64_C(0x0101010101010101);
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return !(((word - ' ' * each) | (word + each) | word) & 0x80 * each);
}

void op_buf_printable(struct op_buf *buf, const char *text)
{
	for (const char *nul = text + strlen(text);;) {
		const char *end = text;
		uint32_t code;
		size_t length;

		while (nul - end >= 8 && are_plain(end))
			end += 8;
		while (*end >= ' ' && *end <= '~')
			end++;
		while ((length = op_utf8_decode(end, &code)) && is_printable(code))
			end += length;
		op_buf_append(buf, text, (size_t)(end - text));
		if (!*end)
			return;
		op_buf_printf(buf, "\\x%02x", (unsigned char)*end);
		text = end + 1;
	}
}

char *op_printable(const char *text)
{
	struct op_buf buf = { 0 };

	op_buf_printable(&buf, text);
	return op_buf_take_text(&buf);
}

static bool same_letter(char a, char b)
{
	return !strncasecmp(&a, &b, 1);
}

unsigned op_edit_distance(const char *a, const char *b)
{
	size_t height = strlen(a) + 1, width = strlen(b) + 1;
	OP_AUTO_FREE unsigned *rows = op_calloc(3 * width, sizeof(*rows));

	for (size_t i = 0; i < height; i++) {
		unsigned *row = rows + i % 3 * width;
		const unsigned *above = rows + (i + 2) % 3 * width;
		const unsigned *two_above = rows + (i + 1) % 3 * width;

		for (size_t j = 0; j < width; j++) {
			if (!i || !j) {
				row[j] = (unsigned)(i + j);
				continue;
			}
			unsigned gap = OP_MIN(above[j], row[j - 1]) + 1;
			unsigned change = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);

			row[j] = OP_MIN(gap, change);
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				row[j] = OP_MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[(height - 1) % 3 * width + width - 1];
}

char *op_format_period(uint64_t start_wall_ns, uint64_t end_wall_ns)
{
	const time_t seconds[] = { (time_t)(start_wall_ns / OP_SECOND),
				   (time_t)(end_wall_ns / OP_SECOND) };
	char texts[2][32] = { "", "" };
	struct tm local;

	for (size_t i = 0; i < 2; i++)
		if (localtime_r(&seconds[i], &local))
			strftime(texts[i], sizeof(texts[i]), "%F %T", &local);
	return op_asprintf("from %s to %s", texts[0], texts[1]);
}
