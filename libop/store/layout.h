/*
 * The names in a session folder. Those that begin with a dot are a writer's work in progress, and
 * readers ignore them.
 */
#ifndef OP_STORE_LAYOUT_H
#define OP_STORE_LAYOUT_H

#include <errno.h>

#include "libop/base/error.h"
#include "libop/store/pack.h"

#define OP_LOCK_FILE "writer.lock" /* not "lock", which is OProfile's */
#define OP_SAMPLES_DIR "samples"
#define OP_SYMBOLS_DIR "symbols"
#define OP_CURRENT_SESSION "current"
#define OP_PREVIOUS_SESSION "previous"
#define OP_JOURNAL_FILE "journal"
#define OP_INDEX_FILE "index"
/* Where OProfile's data has taken a session's name, ours lies beside it with this added. */
#define OP_BESIDE_SUFFIX ".oplens"

#define OP_FILE_NAME_SIZE 64

/* Codes of errors about what is found in a session folder. */
#define OP_EDAMAGED EBADMSG /* a file is cut, or a checksum fails */
#define OP_EMALFORMED EPROTO /* its checksums hold, but it makes no sense to this release */
#define OP_ENEWER EPROTONOSUPPORT /* it is of a later format */
#define OP_EFOREIGN EMEDIUMTYPE /* there is only OProfile's data */

/* Of two epochs with the same flushes, the one at the later stage stands. */
enum op_epoch_stage {
	OP_EPOCH_SEALED, /* made from the journal */
	OP_EPOCH_MERGED, /* from the epochs of a day */
	OP_EPOCH_COARSE, /* from other epochs, and to the hour, so as to take less room */
};

struct op_epoch_name {
	uint64_t first, last; /* flushes */
	enum op_epoch_stage stage;
	bool covered; /* by another epoch, so that only its removal is due */
	char text[OP_FILE_NAME_SIZE];
};

struct op_epoch_names OP_VEC_BODY(struct op_epoch_name);

struct op_epoch_name op_epoch_name(uint64_t first, uint64_t last, enum op_epoch_stage stage);
/* Replaces `ret` with a session's epochs, in the order of their flushes. */
OP_MUST_CHECK struct op_error *op_epochs_list(int session_fd, struct op_epoch_names *ret);
/* Due after some have been taken out of such a list. */
void op_epochs_mark_covered(struct op_epoch_names *epochs);

/* An epoch's files are numbered: these, then one for each image. */
enum { OP_STACKS_FILE, OP_NAMES_FILE, OP_ANON_FILE, OP_FIRST_IMAGE_FILE };

uint32_t op_file_of_image(const struct op_pack *tables, uint32_t image);
/* Returns `ret`. */
char *op_file_name(const struct op_pack *tables, uint32_t file, char ret[OP_FILE_NAME_SIZE]);

/* Whether this entry of samples/ holds what OProfile wrote. */
bool op_session_is_foreign(int samples_fd, const char *name);
/* The entry of samples/ that holds, or would hold, our session of this name. Free it. */
char *op_session_folder(int samples_fd, const char *name);
/* STEM for 1, and otherwise STEM-NUMBER. Free it. */
char *op_session_numbered(const char *stem, unsigned number);
/* The least number for which there is no such session. */
unsigned op_session_free_number(int samples_fd, const char *stem);
OP_MUST_CHECK struct op_error *op_session_check_name(const char *name);

#endif
