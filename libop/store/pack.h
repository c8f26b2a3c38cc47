/*
 * A pack is a self-contained set of counts in memory. The pipeline fills one for each flush, the
 * store writes and merges them, and reports read one. Rows refer to each other by their index in
 * the pack's own tables. Every string and array in a row is interned in the pack, is never NULL
 * unless its row says so, and lives as long as the pack; the op_pack_*() adders see to that.
 */
#ifndef OP_STORE_PACK_H
#define OP_STORE_PACK_H

#include "libop/base/intern.h"
#include "libop/base/tree.h"
#include "libop/store/account.h"
#include "libop/store/extra.h"
#include "libop/store/image.h"

/* A stretch of wall-clock time, end exclusive. */
struct op_span {
	uint64_t start_wall_ns, end_wall_ns;
};

enum op_event_flags {
	OP_EVENT_KERNEL = 1,
	OP_EVENT_USER = 2,
	OP_EVENT_CLOCK = 4, /* its periods are nanoseconds */
	OP_EVENT_PRECISE = 8,
	OP_EVENT_WAIT = 16, /* its periods are time off the CPU, of the kind in its unit mask */
	/* Waits were recorded along with it. That keeps its time apart, however sessions merge. */
	OP_EVENT_BESIDE_WAITS = 32,
};

/* These numbers are stored. */
enum op_wait_kind { OP_WAIT_SLEEPING = 1, OP_WAIT_UNINTERRUPTIBLE = 2, OP_WAIT_RUNNABLE = 4 };

/* What was really counted. */
struct op_event_info {
	const char *name;
	const char *requested; /* what the user asked for, if a fallback replaced it; else "" */
	const char *description;
	const char *unit_mask_description;
	uint64_t unit_mask;
	uint64_t count; /* events a sample; 0 when sampled by frequency */
	uint32_t frequency_hz;
	uint32_t flags;
	const struct op_extra *extra; /* or NULL */
};

#define OP_NOT_SEPARATED (-1)
#define OP_OVERFLOW_NAME "[overflow]"

/* Labels of a context that is one process. Its pid is the `tgid`. */
#define OP_LABEL_STARTED "started" /* in nanoseconds since 1970 */
#define OP_LABEL_MAIN "main" /* a runtime's main script, class or jar */

/* Who was running. */
struct op_context {
	const char *application; /* the program's path, or a name in brackets */
	const char *cgroup; /* "" where it is not known */
	const char *comm; /* the thread's name */
	int32_t tgid, tid, cpu; /* or OP_NOT_SEPARATED */
	uint32_t zero;
	const struct op_extra *extra; /* or NULL */
};

struct op_location {
	uint64_t offset;
	uint32_t image;
	uint32_t zero;
};

/*
 * Stacks are a trie of callers. A caller's location lies inside its call instruction (the return
 * address less one), or is the very instruction that a signal or interrupt stopped, so every
 * location is named alike. A node's parent is its own caller: an earlier node or one of these.
 */
#define OP_STACK_ROOT OP_NONE /* no caller: the stack is whole */
#define OP_STACK_CUT (OP_NONE - 1) /* callers unknown: shown as [truncated] */
/* In op_count only: no stack was asked for, or loaded. */
#define OP_STACK_UNRECORDED (OP_NONE - 2)

struct op_stack_node {
	uint32_t parent;
	uint32_t location;
};

static inline bool op_stack_is_node(uint32_t stack)
{
	return stack < OP_STACK_UNRECORDED;
}

struct op_count {
	uint32_t window, event, context;
	uint32_t location; /* the sampled instruction */
	uint32_t callers; /* the node of its direct caller, or an OP_STACK_ value */
	uint32_t zero;

	uint64_t samples;
	uint64_t period; /* summed; shares follow it */
};

/* A call that is known without its stack, from an imported OProfile session. */
struct op_arc {
	uint32_t window, event, context;
	uint32_t caller, callee; /* locations */
	uint32_t zero;

	uint64_t samples;
};

/* What a context did in one second. It repeats the counts, and is never made coarser. */
struct op_load {
	uint64_t wall_second; /* since 1970; it lies in one of the pack's windows */
	uint32_t event, context;

	uint64_t samples, period;
};

struct op_tally {
	uint32_t window;
	uint32_t event; /* OP_NONE for what concerns no one event */
	uint32_t counter; /* enum op_counter */
	uint32_t zero;

	uint64_t value;
};

/* A source line of a symbol, from `offset` bytes into it up to the next one. */
struct op_line {
	const char *file;
	uint32_t offset;
	uint32_t line;
};

/*
 * Sampled code that no file describes: a JIT function or a BPF program. It covers `size` bytes of
 * the image's offsets. One whose name is "" only keeps the bytes of code that nobody announced.
 */
struct op_symbol {
	const char *name;
	uint64_t offset;
	uint32_t image;
	uint32_t size;

	const uint8_t *code; /* `size` bytes, or NULL */
	const struct op_line *lines; /* in order, or NULL */
	uint32_t line_count;
};

/* Facts about the recording. Where packs are merged, the later value stands. */
#define OP_FACT_CPU_NAME "cpu_name"
#define OP_FACT_CPU_MHZ "cpu_mhz"
#define OP_FACT_CPU_COUNT "cpu_count"
#define OP_FACT_ARCH "arch" /* as uname -m */
#define OP_FACT_HOST "host"
#define OP_FACT_KERNEL "kernel" /* as uname -r */
#define OP_FACT_GROUPING "grouping" /* "none", "lib" or "kernel": what is shown by application */
#define OP_FACT_VMLINUX "vmlinux" /* a path, or "none" for --no-vmlinux */
#define OP_FACT_COMMAND "command" /* what was profiled, if it was one command */

struct op_fact {
	const char *key;
	const char *value;
};

/* Something that the recorder had to say, such as why a JIT's file was refused. */
struct op_note {
	const char *text;
	uint32_t window;
	uint32_t zero;
};

struct op_pack {
	struct op_interner strings;
	OP_TABLE(struct op_span) windows; /* the grain of time */
	OP_VEC(struct op_span) coverage; /* when sampling was on: in order, and apart */
	OP_TABLE(struct op_event_info) events;
	OP_TABLE(struct op_context) contexts;
	OP_TABLE(struct op_image) images;
	OP_TABLE(struct op_location) locations;
	struct op_tree stacks; /* its labels are locations: see op_pack_node() */
	OP_TABLE(struct op_count) counts;
	OP_TABLE(struct op_arc) arcs;
	OP_TABLE(struct op_load) load;
	OP_TABLE(struct op_tally) account;
	OP_TABLE(struct op_symbol) symbols;
	OP_TABLE(struct op_fact) facts;
	OP_TABLE(struct op_note) notes;
};

struct op_pack *op_pack_create(void);
void op_pack_destroy(struct op_pack *pack);
OP_DEFINE_AUTO(op_pack)

/* Each of these finds or adds a row and returns its id. NULL strings are taken for "". */
uint32_t op_pack_window(struct op_pack *pack, struct op_span window);
uint32_t op_pack_event(struct op_pack *pack, const struct op_event_info *event);
uint32_t op_pack_context(struct op_pack *pack, const struct op_context *context);
/* Details that the row lacks are filled in. */
uint32_t op_pack_image(struct op_pack *pack, const struct op_image *image);
uint32_t op_pack_symbol(struct op_pack *pack, const struct op_symbol *symbol);

static inline uint32_t op_pack_location(struct op_pack *pack, uint32_t image, uint64_t offset)
{
	return op_set_id(&pack->locations, { .offset = offset, .image = image });
}

static inline uint32_t op_pack_stack(struct op_pack *pack, uint32_t parent, uint32_t location)
{
	return op_tree_child(&pack->stacks, parent, location);
}

static inline struct op_stack_node op_pack_node(const struct op_pack *pack, uint32_t stack)
{
	struct op_tree_node node = op_tree_at(&pack->stacks, stack);

	return (struct op_stack_node){ node.parent, node.label };
}

/* Adds to the row with the same key. The account is the caller's to keep. */
static inline void op_pack_count(struct op_pack *pack, const struct op_count *count)
{
	struct op_count empty = *count;

	empty.samples = empty.period = 0;
	struct op_count *row = op_table_row(&pack->counts, samples, empty);

	row->samples += count->samples;
	row->period += count->period;
}

void op_pack_arc(struct op_pack *pack, const struct op_arc *arc);
void op_pack_load(struct op_pack *pack, const struct op_load *load);
void op_pack_tally(struct op_pack *pack, const struct op_tally *tally);
/* Joins the span with those that it touches. */
void op_pack_cover(struct op_pack *pack, struct op_span span);
void op_pack_note(struct op_pack *pack, uint32_t window, const char *text);
void op_pack_set_fact(struct op_pack *pack, const char *key, const char *value);
/* NULL if there is none. */
const char *op_pack_fact(const struct op_pack *pack, const char *key);

/* Replaces an image once it has been identified. Two rows may then be equal; merging joins them. */
void op_pack_replace_image(struct op_pack *pack, uint32_t id, const struct op_image *image);

/* A counter's sum over all windows, for one event or, with OP_NONE, for all. */
uint64_t op_pack_total(const struct op_pack *pack, uint32_t event, enum op_counter counter);

#endif
