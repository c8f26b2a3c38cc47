/*
 * Which of the methods that were inlined into an nmethod is running at an instruction.
 *
 * With -XX:+DebugNonSafepoints or an agent, each run of instructions ends with a place, which is
 * then the answer. By default there are places only at safepoints: at calls, and at the *poll* that
 * ends most loops. A method that has neither is inlined without a trace. So the code between two
 * places is certain only if both are in one frame, and the bytecode between them calls nothing.
 * Elsewhere the answer is the likeliest one, and the sample is counted as approximate.
 */
#include "daemon/frames/runtime/hotspot/jvm.h"

#include "libop/base/bisect.h"

/* Of a poll, and of the comparison and the branch with which its loop ends. */
enum { LOOP_TAIL_SIZE = 12 };

/* HotSpot rewrites some bytecodes into its own, which come after BREAKPOINT (bytecodes.cpp). */
enum {
	IINC = 132,
	TABLESWITCH = 170,
	LOOKUPSWITCH = 171,
	INVOKEVIRTUAL = 182,
	INVOKEDYNAMIC = 186,
	WIDE = 196,
	FAST_INVOKEVFINAL = 227,
	FAST_LINEARSWITCH = 228,
	FAST_BINARYSWITCH = 229,
	INVOKEHANDLE = 233,
};

/*
 * By opcode, twenty to a line. It is 0 for a switch, `wide`, a breakpoint, and what is no bytecode.
 */
static const char lengths[] = "11111111111111112323"
			      "32222211111111111111"
			      "11111111111111222221"
			      "11111111111111111111"
			      "11111111111111111111"
			      "11111111111111111111"
			      "11111111111131111111"
			      "11111111111113333333"
			      "33333333320011111133"
			      "33333553231133110433"
			      "55033333333333333333"
			      "14442433002313331";

static bool is_call(unsigned opcode)
{
	return (opcode >= INVOKEVIRTUAL && opcode <= INVOKEDYNAMIC) ||
	       opcode == FAST_INVOKEVFINAL || opcode == INVOKEHANDLE;
}

static int32_t take_int(struct op_cursor *bytecode)
{
	return (int32_t)__builtin_bswap32(op_cursor_u32(bytecode));
}

/* Each case is one word of a table, or two of a list. */
static void skip_switch(struct op_cursor *bytecode, unsigned opcode)
{
	op_cursor_bytes(bytecode, -bytecode->position % 4 + 4);

	int64_t first = take_int(bytecode);

	op_cursor_array(
		bytecode,
		(uint64_t)(opcode == TABLESWITCH ? take_int(bytecode) - first + 1 : 2 * first), 4);
}

bool opd_jvm_may_call(struct op_cursor bytecode, int32_t after, int32_t before)
{
	while (op_cursor_left(&bytecode) && (int64_t)bytecode.position < before) {
		bool is_within = (int64_t)bytecode.position > after;
		unsigned opcode = op_cursor_u8(&bytecode);
		unsigned length =
			opcode < sizeof(lengths) - 1 ? (unsigned)(lengths[opcode] - '0') : 0;

		if (is_within && is_call(opcode))
			return true;
		if (length)
			op_cursor_bytes(&bytecode, length - 1);
		else if (opcode == WIDE)
			op_cursor_bytes(&bytecode, op_cursor_u8(&bytecode) == IINC ? 4 : 2);
		else if (opcode == TABLESWITCH || opcode == LOOKUPSWITCH ||
			 opcode == FAST_LINEARSWITCH || opcode == FAST_BINARYSWITCH)
			skip_switch(&bytecode, opcode);
		else
			return true;
	}
	return bytecode.failed;
}

static bool method_may_call(struct opd_jvm *jvm, uint64_t address, int32_t after, int32_t before)
{
	const struct opd_jvm_method *method = opd_jvm_method_at(jvm, address);
	size_t size = method ? method->bytecode_size : 0;
	OP_AUTO_FREE void *bytes = op_malloc(size + 1);

	return !method || (size && !opd_vm_read(jvm->vm, method->bytecode, bytes, size)) ||
	       opd_jvm_may_call(op_cursor_over(bytes, size), after, before);
}

/* The first place at or after `pc`. */
static size_t place_from(const struct opd_jvm_blob *blob, uint64_t pc)
{
	return op_bisect(i, blob->places.count,
			 blob->code_start + blob->places.items[i].code_offset < pc);
}

uint32_t opd_jvm_scope_of_call(const struct opd_jvm_blob *blob, uint64_t pc)
{
	size_t at = place_from(blob, pc);

	return at < blob->places.count &&
			       blob->code_start + blob->places.items[at].code_offset == pc ?
		       blob->places.items[at].scope :
		       OP_NONE;
}

/* The outermost comes last. Returns how many there are. */
static size_t list_scopes(const struct opd_jvm_blob *blob, uint32_t scope,
			  uint32_t ret[OPD_JVM_MAX_INLINE_DEPTH])
{
	size_t count = 0;

	for (; scope != OP_NONE && count < OPD_JVM_MAX_INLINE_DEPTH;
	     scope = blob->scopes.items[scope].caller)
		ret[count++] = scope;
	return count;
}

/* The innermost of the scopes around `later` whose method was already running at `earlier`. */
static uint32_t shared_scope(const struct opd_jvm_blob *blob, uint32_t earlier, uint32_t later)
{
	uint32_t before[OPD_JVM_MAX_INLINE_DEPTH], after[OPD_JVM_MAX_INLINE_DEPTH];
	size_t left = list_scopes(blob, earlier, before), right = list_scopes(blob, later, after);
	const struct opd_jvm_scope *scopes = blob->scopes.items;

	if (!right)
		return OP_NONE;
	while (left > 1 && right > 1 &&
	       scopes[before[left - 2]].method == scopes[after[right - 2]].method) {
		left--;
		right--;
	}
	return after[right - 1];
}

/* Whether two scopes are of one method, which the same calls have led to. */
static bool are_one_frame(const struct opd_jvm_blob *blob, struct opd_jvm_scope a,
			  struct opd_jvm_scope b)
{
	while (a.method == b.method && a.caller != OP_NONE && b.caller != OP_NONE) {
		a = blob->scopes.items[a.caller];
		b = blob->scopes.items[b.caller];
		if (a.bytecode_index != b.bytecode_index)
			return false;
	}
	return a.method == b.method && a.caller == b.caller;
}

/* A safepoint lists its method's locals, so a place that leaves them out is none. */
static bool has_other_places(struct opd_jvm *jvm, const struct opd_jvm_blob *blob)
{
	op_for_each (place, &blob->places) {
		const struct opd_jvm_method *method =
			place->has_values ?
				NULL :
				opd_jvm_method_at(jvm, blob->scopes.items[place->scope].method);

		if (method && method->local_count)
			return true;
	}
	return false;
}

static void examine_blob(struct opd_jvm *jvm, struct opd_jvm_blob *blob)
{
	if (blob->inlining)
		return;
	if (has_other_places(jvm, blob))
		blob->inlining = OPD_JVM_INLINING_RECORDED;
	else if (method_may_call(jvm, blob->method, -1, INT32_MAX))
		blob->inlining = OPD_JVM_INLINING_AT_SAFEPOINTS;
	else
		blob->inlining = OPD_JVM_INLINING_NONE;
}

static void examine_place(struct opd_jvm *jvm, const struct opd_arch *arch,
			  const struct opd_jvm_blob *blob, struct opd_jvm_place *place)
{
	if (place->is_examined)
		return;

	struct opd_jvm_scope entry = { blob->method, OP_NONE, -1 };
	struct opd_jvm_scope from =
		place == blob->places.items ? entry : blob->scopes.items[place[-1].scope];
	struct opd_jvm_scope to = blob->scopes.items[place->scope];
	/* Code that leads to an earlier bytecode may have come by any other. */
	bool is_onward = from.bytecode_index < to.bytecode_index;

	place->is_examined = true;
	place->is_poll = !opd_jvm_may_follow_call(jvm, arch, blob->code_start + place->code_offset);
	place->ends_certain_code =
		blob->inlining == OPD_JVM_INLINING_AT_SAFEPOINTS && are_one_frame(blob, from, to) &&
		!method_may_call(jvm, to.method, is_onward ? from.bytecode_index : -1,
				 is_onward ? to.bytecode_index : INT32_MAX);
}

static struct opd_jvm_running between_safepoints(struct opd_jvm *jvm, const struct opd_arch *arch,
						 struct opd_jvm_blob *blob, uint64_t pc, size_t at)
{
	struct opd_jvm_place *last = at ? &blob->places.items[at - 1] : NULL;
	struct opd_jvm_place *next = at < blob->places.count ? &blob->places.items[at] : NULL;
	bool is_certain = blob->inlining == OPD_JVM_INLINING_NONE;
	uint64_t past_last = last ? pc - blob->code_start - last->code_offset : UINT64_MAX;

	if (next) {
		examine_place(jvm, arch, blob, next);
		is_certain |= next->ends_certain_code;
	}
	if (past_last < LOOP_TAIL_SIZE) {
		examine_place(jvm, arch, blob, last);
		if (last->is_poll)
			return (struct opd_jvm_running){ last->scope, is_certain || !past_last };
	}
	if (!next)
		return (struct opd_jvm_running){ OP_NONE, is_certain };
	/* A poll describes the loop that it ends, but a call says nothing of the code before it. */
	return (struct opd_jvm_running){
		next->is_poll ? next->scope :
				shared_scope(blob, last ? last->scope : OP_NONE, next->scope),
		is_certain
	};
}

struct opd_jvm_running opd_jvm_running_at(struct opd_jvm *jvm, const struct opd_arch *arch,
					  struct opd_jvm_blob *blob, uint64_t pc)
{
	size_t at = place_from(blob, pc + 1);

	if (pc < blob->code_start + blob->prologue_size)
		return (struct opd_jvm_running){ OP_NONE, true };
	examine_blob(jvm, blob);
	if (blob->inlining != OPD_JVM_INLINING_RECORDED)
		return between_safepoints(jvm, arch, blob, pc, at);
	return (struct opd_jvm_running){ at < blob->places.count ? blob->places.items[at].scope :
								   OP_NONE,
					 true };
}
