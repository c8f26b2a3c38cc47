/* DWARF's description of where a variable is at one address, as a program that reads it. */
#ifndef PR_LOCATION_H
#define PR_LOCATION_H

#include "libprobe/find/instances.h"

/* Where the program will run. */
struct pr_context {
	struct pr_image *image;
	uint64_t address;
	struct pr_instance *instance; /* or NULL */
	/* The function has returned, and the registers are its caller's. */
	bool has_returned;
};

/* Some bytes of a variable. */
struct pr_extent {
	uint64_t offset, size;
};

/*
 * Adds to `fetch` what gives either those bytes or their address, and says which. Fails with
 * ENODATA where they cannot be had, and with EAGAIN for an argument that the function is about to
 * store where it can be. The message is the reason alone.
 */
OP_MUST_CHECK struct op_error *pr_location_compile(const struct pr_context *context,
						   Dwarf_Die *variable, struct pr_extent extent,
						   struct pr_fetch *fetch, bool *ret_is_address);

/* Adds what gives the canonical frame address: the stack pointer as it was before the call. */
OP_MUST_CHECK struct op_error *pr_location_call_frame(const struct pr_context *context,
						      struct pr_fetch *fetch);

/* The type of a DIE without its typedefs and qualifiers. False for void. */
bool pr_die_type(Dwarf_Die *die, Dwarf_Die *ret);
/* 0 if it is not known. */
uint64_t pr_type_size(const struct pr_image *image, Dwarf_Die *type);
/* Whether it is an integer or an address, and so travels in a general register. */
bool pr_type_is_integral(Dwarf_Die *type);

#endif
