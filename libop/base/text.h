/* Text as people type it and as profiled programs supply it. Nothing here depends on the locale. */
#ifndef OP_BASE_TEXT_H
#define OP_BASE_TEXT_H

#include <stdbool.h>

#include "libop/base/buf.h"

bool op_starts_with(const char *text, const char *prefix);
/* The prefixes end with NULL. */
bool op_starts_with_any(const char *text, const char *const *prefixes);
bool op_ends_with(const char *text, const char *suffix);
/* Whether the text is the pattern itself, or matches it as a glob in which * crosses slashes. */
bool op_glob_matches(const char *pattern, const char *text);
bool op_glob_matches_any(const struct op_string_vec *patterns, const char *text);

/* Cuts white space from both ends, in place. */
char *op_trim(char *text);
/* Appends the trimmed, non-empty parts of `text`. */
void op_split(const char *text, char separator, struct op_string_vec *ret);
/* Cuts the next line from `*text`, in place, without its LF or CRLF. NULL at the end. */
char *op_next_line(char **text);
char *op_skip_bom(char *text);

/* These take the whole string or fail. Decimal, or hexadecimal after 0x; no sign. */
bool op_parse_u64(const char *text, uint64_t *ret);
/* Bytes, with an optional K, M, G or T (powers of 1024) and B or iB, in either case. */
bool op_parse_size(const char *text, uint64_t *ret);
/* One or more of NUMBER and ns, us, ms, s, m, h, d or w, as in 1h30m. A bare number is seconds. */
bool op_parse_duration(const char *text, uint64_t *ret_ns);

/* "from 2026-01-31 23:00:00 to 2026-02-01 00:00:00", in local time. The caller frees it. */
char *op_format_period(uint64_t start_wall_ns, uint64_t end_wall_ns);

/* The length of the valid UTF-8 character at `text`, or 0 if there is none or it is the NUL. */
size_t op_utf8_decode(const char *text, uint32_t *ret_code_point);
/*
 * Appends `text` with \xNN in place of each byte of a control character, a direction override or
 * invalid UTF-8. The result is one line of valid UTF-8 that is safe on a terminal and in XML.
 */
void op_buf_printable(struct op_buf *buf, const char *text);
/* The same as a new string. */
char *op_printable(const char *text);

/* Edits between two words, ignoring case; a swap of neighbours is one. For "did you mean". */
unsigned op_edit_distance(const char *a, const char *b);

#endif
