/* A place in one image where a probe fires. */
#ifndef PR_PLACE_H
#define PR_PLACE_H

#include "libprobe/find/code.h"
#include "libprobe/find/lines.h"
#include "libprobe/find/spec.h"
#include "libprobe/find/tracepoint.h"

/* In the order in which those at one instruction fire. */
enum pr_place_kind {
	PR_PLACE_ENTRY,
	PR_PLACE_LINE,
	PR_PLACE_USDT,
	PR_PLACE_TRACEPOINT,
	PR_PLACE_JUMP, /* only to follow a call that is timed, or a loop back to an entry */
	PR_PLACE_EXIT, /* a return instruction, or where that leads */
	PR_PLACE_RETURN, /* a function's entry, where the kernel replaces the return address */
};

/* Its strings live as long as its image. */
struct pr_place {
	enum pr_place_kind kind;
	struct pr_image *image;
	uint64_t address;
	/*
	 * If the place serves to pair a function's entries with its returns: see libprobe/calls.h.
	 */
	uint64_t entry;
	uint32_t roles;
	const char *label; /* as a probe for this place alone would be written */
	const char *function; /* NULL for a tracepoint, and in stripped code */
	struct pr_instance *instance; /* NULL without DWARF */
	uint32_t line; /* of a line's place, in its file */
	const char *file;
	const char *arguments; /* a USDT probe's */
	uint64_t semaphore;
	const struct pr_tracepoint *tracepoint; /* see pr_resolver_load() */
};

struct pr_place_vec OP_VEC_BODY(struct pr_place);

#endif
