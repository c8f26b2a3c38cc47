/*
 * Where a profile's samples come from. Every report loads through this interface. Behind it stand
 * the sessions of a folder, those of an archive, a pack in memory, and a fleet (libpp/fleet).
 */
#ifndef PP_QUERY_LOADER_H
#define PP_QUERY_LOADER_H

#include "libop/store/reader.h"
#include "libpp/query/spec.h"
#include "libpp/symbol/names.h"

#define PP_TOO_STRICT "no sample files found: profile specification too strict ?"

/*
 * One session among several. It has the pack's windows from the run before it up to `end_window`.
 */
struct pp_run {
	uint32_t end_window;
	uint64_t on_ns; /* for how long it was sampled */
};

struct pp_runs OP_VEC_BODY(struct pp_run);

/* One read. All is borrowed. */
struct pp_load_request {
	/* The loader applies its terms for sessions, hosts and labels. */
	const struct pp_spec *spec;
	struct op_selection selection; /* and this, which stands for the other terms */
	struct op_buckets *buckets; /* or NULL; as in op_read_options, and a loader may ignore it */
	struct pp_runs *runs; /* or NULL; a loader that reads several sessions lists them here */
	struct op_notifier notifier; /* for what is wrong with the request */
	struct op_notifier damage_notifier; /* for what is wrong with the data */
	struct op_progress progress;
};

struct pp_loader {
	struct op_error *(*read)(const struct pp_loader *loader,
				 const struct pp_load_request *request, struct op_pack *pack);
	/* Names the locations of a pack that `read` filled. */
	struct pp_names *(*name)(const struct op_pack *pack,
				 const struct pp_names_options *options);
	void *context;
	char *session_dir; /* which holds its kept symbols; or NULL */
	char *root; /* under which its binaries lie; or NULL */
	/* Its samples are of other machines: they have no addresses, and no file here is theirs. */
	bool is_remote;
};

/*
 * Each fills `ret`, which is to be released whatever the result. The first takes the spec's
 * archive: if it has one, or else `session_dir`, or with NULL the default folder. The second
 * borrows the pack, and its `session_dir` may be NULL.
 */
OP_MUST_CHECK struct op_error *pp_loader_init_folder(struct pp_loader *ret, const char *session_dir,
						     const struct pp_spec *spec);
OP_MUST_CHECK struct op_error *pp_loader_init_pack(struct pp_loader *ret, const char *session_dir,
						   const struct pp_spec *spec,
						   const struct op_pack *pack);
void pp_loader_deinit(struct pp_loader *loader);

/* Appends the names of the sessions that session: and session-exclude: choose. */
OP_MUST_CHECK struct op_error *pp_choose_sessions(const char *session_dir,
						  const struct pp_spec *spec,
						  struct op_notifier notifier,
						  struct op_string_vec *ret);

#endif
