/*
 * The cache of rules by image and offset, for all processes. A miss reads the image's file, on the
 * pipeline's thread. Tables stay in memory as far as a budget allows; of the others, single entries
 * are read.
 */
#ifndef OPD_UNWIND_RULES_H
#define OPD_UNWIND_RULES_H

#include "daemon/track/maps.h"
#include "daemon/unwind/patterns.h"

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

struct opd_cached_rule {
	uint64_t image_serial;
	uint64_t place; /* the offset, doubled, plus one if it is within a call */
	const struct opd_rule *rule;
};

#define OPD_UNWIND_TABLES_BUDGET ((size_t)14 << 20)

/* It starts zeroed, but for its budget. */
struct opd_rules {
	size_t tables_budget;
	OP_TABLE(struct opd_cached_rule) cache;
	struct op_interner pool;
	struct opd_rule_file *files; /* the least recently used first */
	size_t tables_size;
	uint32_t round;
	bool has_tried_files; /* since they were last closed */
};

void opd_rules_deinit(struct opd_rules *rules);

/*
 * The rule at an address of a file's mapping, good until the next trim; NULL if the file cannot be
 * read. `in_call` says that the address is a return address less one.
 */
const struct opd_rule *opd_rules_find(struct opd_rules *rules, const struct opd_space *space,
				      const struct opd_arch *arch,
				      const struct opd_mapping *mapping, uint64_t runtime_addr,
				      bool in_call);
/* The bytes around an address of a file's mapping. */
bool opd_rules_read_code(struct opd_rules *rules, const struct opd_space *space,
			 const struct opd_mapping *mapping, uint64_t runtime_addr,
			 struct opd_code *ret);

/* Brings the cache within its budget. */
void opd_rules_trim(struct opd_rules *rules);
/* Closes every file, so that none pins a mount, and lets those that failed be tried again. */
void opd_rules_close_files(struct opd_rules *rules);

#endif
