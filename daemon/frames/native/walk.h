/*
 * One walk of a stack, as the unwinder's own files share it: frame.c looks frames up, unwinder.c
 * steps through the copy, plain.c takes runs of ordinary frames, generated.c reads anonymous code,
 * chain.c follows the kernel's chain, goroutine.c crosses Go's switches, red_zone.c makes up for a
 * word below the copy, and skid.c deals with precise events.
 */
#ifndef OPD_FRAMES_NATIVE_WALK_H
#define OPD_FRAMES_NATIVE_WALK_H

#include "daemon/frames/native/request.h"
#include "daemon/frames/native/step.h"

/* Not a counter: the walk goes on. */
#define OPD_GO_ON OP_RECEIVED

/* An address in the code, looked up. */
struct opd_place {
	uint64_t pc;
	bool in_call; /* `pc` is a return address */
	const struct opd_mapping *mapping; /* NULL if there is none */
	struct opd_site site; /* its rule is NULL if the file cannot be read */
};

struct opd_walk {
	struct opd_rules *rules;
	const struct opd_walk_request *request;
	const struct opd_arch *arch;
	struct opd_stack_copy stack;
	uint64_t first_record; /* where the kernel's chain began */
	struct opd_native_stack *frames;
	unsigned *trials_left;

	/* The frame that it has come to. */
	struct opd_regs regs;
	struct opd_place at;
	bool trusts_records; /* generated code in this stack was seen to keep a frame pointer */
	bool has_switched; /* to a stack that was not copied */
	bool is_in_goroutine; /* it has gone back to that from the thread's own stack */
};

static inline bool opd_is_anonymous(const struct opd_mapping *mapping)
{
	return mapping->image->known.kind == OP_IMAGE_ANON;
}

/* Takes any signature off `pc`. */
struct opd_place opd_walk_locate(const struct opd_walk *walk, uint64_t pc, bool in_call);
/* The answer always has a rule: a dead end if nothing can be told. */
struct opd_site opd_walk_ask(const struct opd_walk *walk, const struct opd_place *place,
			     enum opd_question question, uint64_t other);
/* Readies the code at a place to be followed, and gives the place's address in it. */
bool opd_walk_open_text(const struct opd_walk *walk, const struct opd_place *place,
			struct opd_text *ret, uint64_t *ret_pc);
/* Each is 0 if it is not known. */
static inline uint64_t opd_place_function(const struct opd_place *place)
{
	return place->site.has_table ? place->pc - place->in_call - place->site.function_distance :
				       0;
}

uint64_t opd_place_callee(const struct opd_place *place);

/*
 * Whether a return address was put there when the stack was made, as makecontext() does: it follows
 * no call, and leads to code that never returns. `ret` is then that place as a root.
 */
bool opd_walk_find_stack_end(const struct opd_walk *walk, const struct opd_place *place,
			     struct opd_place *ret);

/* Adds a frame. Returns OPD_GO_ON, or how the stack ends there. */
enum op_counter opd_walk_enter(struct opd_walk *walk, const struct opd_place *place, uint64_t sp);
/* The same, for the return address in the record to which the frame pointer led. */
enum op_counter opd_walk_enter_from_record(struct opd_walk *walk, const struct opd_place *place,
					   uint64_t sp);

/* Steps through as many plain frames as come next, which may be none. It returns likewise. */
enum op_counter opd_walk_plain_frames(struct opd_walk *walk);

/* For the anonymous code that the walk is at, as that is now; NULL if it tells nothing. */
const struct opd_rule *opd_walk_generated_rule(const struct opd_walk *walk);
/* Says whether the frame that this rule has just left had a record. */
void opd_walk_note_record(struct opd_walk *walk, bool has_record);
/* Whether a return address lies below the record, which may then be some caller's. */
bool opd_walk_may_hide_caller(const struct opd_walk *walk);

/*
 * For a rule that reads below the copy: the caller's registers, if the frame gives just one answer.
 */
bool opd_walk_step_over_red_zone(const struct opd_walk *walk, struct opd_regs *ret);

/* At one of Go's switches, steps to its caller on the goroutine's stack. False if it cannot. */
bool opd_walk_enter_goroutine(struct opd_walk *walk, enum op_counter *ret);

/* Goes on along the kernel's chain, once a word is needed that was not copied. */
enum op_counter opd_walk_leave_copy(struct opd_walk *walk);
/* For a sample that has nothing but that chain. */
enum op_counter opd_walk_take_chain(struct opd_walk *walk);

/* Makes the interrupt's stack, which ended so, into that of a precise sample's own address. */
enum op_counter opd_walk_undo_skid(struct opd_walk *walk, enum op_counter end);
/* The same where it is not known where the interrupt came, so the walk began at that address. */
enum op_counter opd_walk_check_skid(struct opd_walk *walk, enum op_counter end);
/* Whether two addresses are known to be in one function. */
bool opd_walk_share_function(const struct opd_walk *walk, const struct opd_place *a,
			     const struct opd_place *b);

#endif
