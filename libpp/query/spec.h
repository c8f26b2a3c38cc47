/*
 * A profile specification: the words that choose which samples a tool reads. Tags are ANDed, and
 * the values of one tag are ORed. A zeroed one chooses all of the current session.
 */
#ifndef PP_QUERY_SPEC_H
#define PP_QUERY_SPEC_H

#include "libop/base/error.h"
#include "libop/store/pack.h"

/* X(constant, what is typed before the colon) */
#define PP_TAGS(X)                                       \
	X(PP_TAG_PATH, "")                               \
	X(PP_TAG_ARCHIVE, "archive")                     \
	X(PP_TAG_SESSION, "session")                     \
	X(PP_TAG_SESSION_EXCLUDE, "session-exclude")     \
	X(PP_TAG_IMAGE, "image")                         \
	X(PP_TAG_IMAGE_EXCLUDE, "image-exclude")         \
	X(PP_TAG_LIB_IMAGE, "lib-image")                 \
	X(PP_TAG_LIB_IMAGE_EXCLUDE, "lib-image-exclude") \
	X(PP_TAG_EVENT, "event")                         \
	X(PP_TAG_COUNT, "count")                         \
	X(PP_TAG_UNIT_MASK, "unit-mask")                 \
	X(PP_TAG_CPU, "cpu")                             \
	X(PP_TAG_TGID, "tgid")                           \
	X(PP_TAG_TID, "tid")                             \
	X(PP_TAG_CGROUP, "cgroup")                       \
	X(PP_TAG_COMM, "comm")                           \
	X(PP_TAG_SINCE, "since")                         \
	X(PP_TAG_UNTIL, "until")                         \
	X(PP_TAG_HOST, "host")                           \
	X(PP_TAG_LABEL, "label")

enum pp_tag {
#define X(constant, name) constant,
	PP_TAGS(X)
#undef X
		PP_TAG_LIMIT
};

struct pp_spec {
	/* Numbers are in decimal, files are absolute paths, and labels are KEY=VALUE. */
	struct op_string_vec values[PP_TAG_LIMIT];
	struct op_span span; /* since: and until:; an end of 0 is no end */
};

/* A command's words: SPEC, or COMMON { OLD } { NEW }. */
struct pp_query {
	struct pp_spec spec; /* of a difference, the new side */
	struct pp_spec old;
	bool differential;
};

/* `words` ends in NULL, and may be NULL. `ret` starts zeroed, and is released even on failure. */
OP_MUST_CHECK struct op_error *pp_query_parse(const char *const *words, uint64_t now_wall_ns,
					      struct pp_query *ret);
void pp_query_deinit(struct pp_query *query);
#define PP_AUTO_QUERY OP_CLEANUP(pp_query_deinit) struct pp_query

const char *pp_tag_name(enum pp_tag tag);
/* Appends the real path of a file, which may be gone; then `name`, if it could match as it is. */
void pp_resolve_file(const char *name, struct op_string_vec *values);

/* Whether session: names it, and session-exclude: does not. */
bool pp_spec_wants_session(const struct pp_spec *spec, const char *name);

static inline bool pp_spec_has(const struct pp_spec *spec, enum pp_tag tag)
{
	return spec->values[tag].count > 0;
}

#endif
