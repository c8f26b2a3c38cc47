/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where PHP keeps what a capture needs, and the form of a capture. BPF includes this too. */
#ifndef OPD_FRAMES_RUNTIME_PHP_LAYOUT_H
#define OPD_FRAMES_RUNTIME_PHP_LAYOUT_H

#include <stdint.h>

/* The offsets that differ between versions. They are the same on x86-64 and arm64. */
struct opd_php_offsets {
	uint16_t current_frame; /* zend_executor_globals.current_execute_data */
	uint16_t op_count, ops, file; /* zend_op_array.last, .opcodes and .filename */
	uint16_t handler; /* zend_internal_function.handler */
	/* zend_generator.execute_data, .node.parent and .execute_fake */
	uint16_t generator_frame, delegate, placeholder;
};

struct opd_php_layout {
	uint64_t globals_vaddr; /* of executor_globals */
	uint64_t request_vaddr; /* of sapi_globals */
	struct opd_php_offsets offsets;
};

enum opd_php_item_flag {
	OPD_PHP_BUILT_IN = 1,
	OPD_PHP_NAMED = 2, /* its names follow */
	/* Some of it was not in the page tables, as opcache's memory is not in a new worker's. */
	OPD_PHP_ABSENT = 4,
	OPD_PHP_ENTRY = 8, /* C called it, so it is the last that one call of execute_ex() runs */
	/* A generator in a `yield from`. Those of one chain come the outermost first. */
	OPD_PHP_DELEGATES = 16,
	/* These four are no frames. */
	OPD_PHP_HIDDEN = 32,
	OPD_PHP_FIBER = 64, /* what follows runs on another native stack */
	OPD_PHP_BROKEN = 128, /* what came before cannot be trusted */
	OPD_PHP_MAIN = 256, /* the path of the request's script follows, and `line` is its size */
};

/* A capture is a run of these, the innermost first. */
struct opd_php_item {
	uint64_t function; /* the zend_function, of which each closure has a copy */
	uint64_t code; /* its ops, or the C function of a built-in */
	uint64_t stamp; /* of its names and first line; 0 if there is none to be had */
	uint32_t line;
	uint32_t flags;
};

/* The three texts follow, each padded to eight bytes. */
struct opd_php_names {
	uint32_t first_line;
	uint32_t class_size, name_size, file_size;
};

#endif
