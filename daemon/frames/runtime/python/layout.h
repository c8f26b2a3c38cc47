/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where CPython keeps what a capture needs, and the form of a capture. BPF includes this too. */
#ifndef OPD_FRAMES_RUNTIME_PYTHON_LAYOUT_H
#define OPD_FRAMES_RUNTIME_PYTHON_LAYOUT_H

#include <stdint.h>

/* Offsets of fields, under the name of their structure. One that a version lacks is 0. */
struct opd_python_layout {
	uint64_t interpreters_vaddr; /* of the pointer to the first, in _PyRuntime */
	uint32_t interpreter_next, interpreter_threads;
	uint16_t thread_next, thread_id, thread_frame, thread_cframe;
	uint16_t code_bytecode;
	uint8_t minor; /* 11 for 3.11 */
	uint8_t cframe_frame, cframe_previous;
	/* Each size reaches to the end of the last field that is named here. */
	uint8_t frame_size, frame_code, frame_previous, frame_instruction, frame_entry, frame_copy;
	uint8_t code_size, code_first_line, code_name, code_file, code_lines, code_copies;
	uint8_t string_length, string_state, ascii_data, wide_data;
	uint8_t kind_shift; /* of the bits kind, compact and ascii, in a string's state */
	uint8_t bytes_size, bytes_data;
};

enum opd_python_item_kind {
	OPD_PYTHON_FRAME,
	OPD_PYTHON_NAMED_FRAME, /* an opd_python_names follows */
	/* The frames since the last entry were run by one call of the interpreter. */
	OPD_PYTHON_ENTRY,
	OPD_PYTHON_BROKEN, /* what came before cannot be trusted */
};

/* A capture is a run of these, the innermost first. */
struct opd_python_item {
	/* Of a frame, its code object; of an entry, an object on the C stack. */
	uint64_t address;
	/*
	 * The high half is a hash of the code object's fields, and the low half one of its name,
	 * file and lines. That is 0 if the first two were not in memory, as a frozen module's need
	 * not be.
	 */
	uint64_t stamp;
	int32_t instruction; /* in bytes; negative before the first */
	uint32_t kind;
};

/* The name, the file and the table of lines follow, each padded to eight bytes. */
struct opd_python_names {
	uint32_t first_line;
	uint16_t name_size, file_size, lines_size;
	uint8_t name_width, file_width; /* of a character */
	uint32_t has_lines;
};

#endif
