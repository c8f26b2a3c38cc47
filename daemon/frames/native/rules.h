/*
 * The cache of rules by image and offset, for all processes. A miss reads the image's file, on the
 * pipeline's thread. Small tables stay in memory, and the indexes of large ones, as far as a budget
 * allows; of the others, single entries are read.
 */
#ifndef OPD_FRAMES_NATIVE_RULES_H
#define OPD_FRAMES_NATIVE_RULES_H

#include "daemon/frames/native/query.h"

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

struct opd_cached_site {
	uint64_t image_serial;
	uint64_t place; /* the offset, the question, and whether it is within a call */
	struct opd_site site;
};

/*
 * The rule that was last decoded in a function. Most of its body has one, so most misses end here.
 */
struct opd_cached_row {
	uint64_t image_serial, function_vaddr;
	uint32_t start, end; /* from there */
	const struct opd_rule *rule;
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
	OP_TABLE(struct opd_cached_row) rows;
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

static inline struct opd_cached_site opd_site_key(const struct opd_mapping *mapping,
						  uint64_t runtime_addr, enum opd_question question,
						  bool in_call)
{
	uint64_t file_offset = opd_mapping_offset(mapping, runtime_addr);

	return (struct opd_cached_site){ mapping->image->serial,
					 (file_offset * OPD_QUESTIONS + question) * 2 + in_call };
}

/* The rule for an address within a call, if that has been asked for before; or NULL. */
static inline const struct opd_site *opd_rules_known_call(const struct opd_rules *rules,
							  const struct opd_mapping *mapping,
							  uint64_t runtime_addr)
{
	uint32_t id = op_table_find(&rules->cache, site,
				    opd_site_key(mapping, runtime_addr, OPD_ASK_RULE, true));

	return id == OP_NONE ? NULL : &rules->cache.items[id].site;
}

/* Readies a file's code to be followed, by its offsets, until `rules` is next used. */
bool opd_rules_open_text(struct opd_rules *rules, const struct opd_space *space,
			 const struct opd_query *query, struct opd_text *ret);

/* Brings the cache within its budget. */
void opd_rules_trim(struct opd_rules *rules);
/* Closes every file, so that none pins a mount, and lets those that failed be tried again. */
void opd_rules_close_files(struct opd_rules *rules);

#endif
