/*
 * The cache of rules by image and offset, for all processes. A miss reads the image's file, on the
 * pipeline's thread. Tables stay in memory as far as a budget allows; of the others, single entries
 * are read.
 */
#ifndef OPD_FRAMES_NATIVE_RULES_H
#define OPD_FRAMES_NATIVE_RULES_H

#include "daemon/frames/native/flow.h"
#include "daemon/frames/native/patterns.h"
#include "daemon/track/maps.h"

/* The process whose stack is being unwound. */
struct opd_space {
	/* The mapping at an address, with its image made sure of; or NULL. */
	const struct opd_mapping *(*find)(void *context, uint64_t runtime_addr);
	/* Its file, or -1. */
	int (*open)(void *context, const struct opd_mapping *mapping);
	/* Reads anonymous code as it is now. */
	bool (*read)(void *context, uint64_t runtime_addr, void *ret, size_t size);
	void *context;
};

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

struct opd_cached_site {
	uint64_t image_serial;
	uint64_t place; /* the offset, the question, and whether it is within a call */
	struct opd_site site;
};

/* Generated code changes, so its rules are kept only for a few rounds. */
struct opd_generated_rule {
	uint64_t mapping; /* its address, which stands for the process */
	uint64_t place; /* the address, and whether it is a return address */
	const struct opd_rule *rule;
};

/* What a region of generated code has shown of its compiler. */
struct opd_generated_region {
	uint64_t mapping, time_ns;
	int64_t recordless_lead; /* calling frames that had no record, less those that had one */
};

#define OPD_UNWIND_TABLES_BUDGET ((size_t)14 << 20)

/* It starts zeroed, but for its budget. */
struct opd_rules {
	size_t tables_budget;
	OP_TABLE(struct opd_cached_site) cache;
	OP_TABLE(struct opd_generated_rule) generated;
	OP_TABLE(struct opd_generated_region) regions;
	struct op_interner pool;
	struct opd_rule_file *files; /* the least recently used first */
	size_t tables_size;
	uint32_t round;
	bool has_tried_files; /* since they were last closed */
};

void opd_rules_deinit(struct opd_rules *rules);

/* Its rule is good until the next trim. It is NULL if the file cannot be read. */
struct opd_site opd_rules_ask(struct opd_rules *rules, const struct opd_space *space,
			      const struct opd_query *query);
/* Readies a file's code to be followed, by its offsets, until `rules` is next used. */
bool opd_rules_open_text(struct opd_rules *rules, const struct opd_space *space,
			 const struct opd_query *query, struct opd_text *ret);

/* Brings the cache within its budget. */
void opd_rules_trim(struct opd_rules *rules);
/* Closes every file, so that none pins a mount, and lets those that failed be tried again. */
void opd_rules_close_files(struct opd_rules *rules);

#endif
