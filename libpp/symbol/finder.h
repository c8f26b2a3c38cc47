/*
 * The search for an image's files. Every candidate is checked against the image's build-id or
 * content hash, or a debug link's checksum, before anything else is read from it.
 */
#ifndef PP_SYMBOL_FINDER_H
#define PP_SYMBOL_FINDER_H

#include "libop/elf/debuglink.h"
#include "libpp/symbol/file.h"
#include "libpp/symbol/named.h"

struct pp_finder {
	const struct op_image *image;
	const struct op_pack *pack; /* may be NULL */
	const struct pp_search *search;
	uint32_t image_index; /* in the pack */
	bool shares_build_id; /* with another program in the pack, so that it proves nothing */
	bool doubts_kept; /* the recorder took a debug file on its word */

	/* The best found so far for each purpose, or NULL. One file may serve several. */
	const struct pp_file *code, *symbols, *dwarf;
	/* Why the first candidate that was there was refused: ESTALE if it is another build. */
	struct op_error *refusal;
	struct op_error *denial; /* of the first that the image's owner could not read */
	int remote_failure; /* why debuginfod gave no answer: an errno value, or 0 */

	OP_VEC(struct pp_file *) files;
	struct op_debuglink link;
	struct op_interner tried, paths;
	unsigned stages_done;
	bool takes_any; /* it only counts the candidates, and checks none */
};

void pp_finder_deinit(struct pp_finder *finder);

enum pp_want { PP_WANT_CODE, PP_WANT_SYMBOLS, PP_WANT_DWARF };

/* Searches as far as is needed: on this machine, and then through debuginfod. */
void pp_finder_seek(struct pp_finder *finder, enum pp_want want);
/* The same for the code, on this machine only. */
void pp_finder_seek_local(struct pp_finder *finder);
/*
 * False if it is plain, without hashing any code, that a search would find no richer symbols than
 * these: the only candidate is the image's own file, and that has no more.
 */
bool pp_finder_may_find_richer(const struct pp_finder *finder, uint64_t richness);
/* Takes a file that is known to be right. */
void pp_finder_adopt(struct pp_finder *finder, struct pp_file *file);
/* Who had a say in the paths that the files found so far name. */
struct op_owners pp_finder_owners(const struct pp_finder *finder);
/* Opens such a path if they could, and else notes the denial. Returns -1 with errno set. */
int pp_finder_open_named(struct pp_finder *finder, const char *path);

enum pp_path_origin {
	PP_PATH_SAMPLED, /* where the image ran, or the user says that it is */
	PP_PATH_NAMED, /* by the image */
	PP_PATH_KEPT,
	PP_PATH_FETCHED, /* by debuginfod */
};

/* pp_file_open() with the care that the path calls for, and with the file's owners. */
OP_MUST_CHECK struct op_error *pp_finder_open(struct pp_finder *finder, const char *path,
					      enum pp_path_origin origin, struct pp_file **ret);
/* The vmlinux that the user named, or NULL. */
const char *pp_finder_vmlinux(const struct pp_finder *finder);

#endif
