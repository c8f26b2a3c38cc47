/* A question about one address in the code, and its answer. */
#ifndef OPD_FRAMES_NATIVE_QUERY_H
#define OPD_FRAMES_NATIVE_QUERY_H

#include "daemon/frames/native/flow.h"
#include "daemon/frames/native/patterns.h"
#include "daemon/track/maps.h"

/* What is known of one address in the code. */
struct opd_site {
	const struct opd_rule *rule;
	int32_t callee_distance; /* from a return address to its direct call's target; or 0 */
	uint32_t function_distance : 26; /* back to the function's start, if `has_table` */
	uint32_t has_table : 1; /* the rule is from the compiler, and not from reading the code */
	uint32_t is_go : 1;
	uint32_t is_stub : 1;
	uint32_t follows_no_call : 1; /* so it is no ordinary return address */
	uint32_t follows_indirect_call : 1;
};

enum opd_question {
	OPD_ASK_RULE,
	/* What the code says, against a table; or its start, against the way to its return. */
	OPD_ASK_SECOND_OPINION,
	/* For an address that was put on a new stack: OPD_RULE_ROOT if the code never returns. */
	OPD_ASK_IF_STACK_END,
	/*
	 * For the return from a call of `other`, which is a function of Go's that has no frame, or
	 * of a function that called that in turn: `callee_distance` to the return in between.
	 */
	OPD_ASK_FOR_CALL_BETWEEN,
	/* The same for a place in a function literal, which its parent gave to `other` to run. */
	OPD_ASK_FOR_CALL_IN_PARENT,
	OPD_QUESTIONS
};

struct opd_query {
	enum opd_question question;
	const struct opd_arch *arch;
	const struct opd_mapping *mapping; /* of a file */
	uint64_t runtime_addr;
	bool in_call; /* the address is a return address less one */
	uint64_t other; /* an address in the same mapping, for the questions that have one */
};

#endif
