/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where Perl keeps what a capture needs, and the form of a capture. BPF includes this too. */
#ifndef OPD_FRAMES_RUNTIME_PERL_LAYOUT_H
#define OPD_FRAMES_RUNTIME_PERL_LAYOUT_H

#include <stdint.h>

/* Offsets in threaded 64-bit builds, which are the same from 5.36 to 5.44. */
enum { INTERPRETER_COP = 208, INTERPRETER_STACK = 224 };
enum { STACK_CONTEXTS = 8, STACK_PREVIOUS = 16, STACK_TOP = 32, STACK_TOP_SUB = 40 };
enum { CONTEXT_SIZE = 104, CONTEXT_COP = 16, CONTEXT_RETURN = 48, CONTEXT_PREVIOUS_SUB = 56 };
enum { CONTEXT_CV = 72 };
enum { OP_TYPE = 32, COP_LINE = 36, COP_FILE = 48 };
enum { SLOT_OP = 8, SLAB_HEAD = 8, SLAB_SLOTS = 40 };
enum { SV_FLAGS = 12, CV_STASH = 32, CV_START = 40, CV_GV = 56, CV_FILE = 64, CV_FLAGS = 92 };
enum { GV_NAME = 32, GV_STASH = 40, STASH_NAME = 32, STASH_NAME_COUNT = 60 };
enum { KEY_LENGTH = 4, KEY_TEXT = 8 };

enum { CXT_NULL, CXT_SUB = 9, CXT_FORMAT, CXT_EVAL, CXT_MASK = 15 };

/* The ways to a thread's interpreter. One that a build lacks is 0. */
struct opd_perl_layout {
	uint64_t first_vaddr; /* of PL_curinterp */
	int64_t context_offset; /* of PL_current_context, from the thread pointer */
	uint64_t key_vaddr; /* of PL_thr_key */
};

enum opd_perl_item_kind {
	OPD_PERL_SUB,
	OPD_PERL_SAME, /* as the frame before it, in a recursion */
	OPD_PERL_FILE, /* the top level of a file that is required, or of a string's eval */
	OPD_PERL_MAIN, /* that of the program, which comes last */
	/* The frames since the last entry were run by one call of the interpreter's loop. */
	OPD_PERL_ENTRY,
	OPD_PERL_BROKEN, /* what came before cannot be trusted */
};

/*
 * A capture is a run of these, the innermost first. Each is followed by its package, name and file,
 * each padded to eight bytes. The first two end as a hash key does, in a NUL and a byte of flags.
 */
struct opd_perl_item {
	uint16_t kind;
	uint16_t package_size, name_size, file_size;
	uint32_t line, first_line;
};

#endif
