/*
 * From a capture of Ruby to frames, each with the native frame that runs it.
 *
 * Whenever C calls Ruby, it marks the new control frame and calls rb_vm_exec(). So the marks cut
 * the control frames into *runs*, and each run belongs to one native frame of that function:
 *
 *	native, the innermost first                  control frames
 *	  vm_exec_core, rb_vm_exec                     spin, block in heavy (marked)
 *	  rb_yield, rb_ary_each, vm_call_cfunc
 *	  vm_exec_core, rb_vm_exec                     each (in C), heavy, <main> (marked)
 */
#include "daemon/frames/native/walk.h"
#include "daemon/frames/runtime/ruby/ruby.h"
#include "libop/base/file.h"
#include "libop/base/text.h"

/* YJIT's code is called by rb_vm_exec(), by the dispatch loop, or by a helper of that. */
enum { MAX_CALLS_TO_JIT = 3 };

struct step {
	struct opd_script_frame frame;
	uint64_t id; /* of a C method */
	uint32_t run;
	bool is_c;
};

struct reading {
	struct opd_vm *vm;
	const struct opd_vm_sample *sample;
	OP_VEC(struct step) steps;
	struct op_u64_vec entries; /* the native frames of rb_vm_exec() */
	uint64_t tag_addr;
	uint32_t runs;
};

static void reading_deinit(struct reading *reading)
{
	op_vec_deinit(&reading->steps);
	op_vec_deinit(&reading->entries);
}

/* False if the capture makes no sense. */
static bool read_items(struct reading *reading, struct op_cursor capture)
{
	struct opd_ruby_item item;

	op_vec_reserve(&reading->steps, op_cursor_left(&capture) / sizeof(item));
	while (op_cursor_left(&capture)) {
		const void *bytes = op_cursor_bytes(&capture, sizeof(item));

		if (!bytes)
			return false;
		memcpy(&item, bytes, sizeof(item));

		struct step step = { .run = reading->runs, .is_c = item.kind == OPD_RUBY_C_METHOD };

		if (item.kind >= OPD_RUBY_BROKEN)
			return false;
		if (item.kind == OPD_RUBY_THREAD) {
			reading->tag_addr = item.key;
			continue;
		}
		if (step.is_c)
			step.id = item.key;
		else
			step.frame = (struct opd_script_frame){
				opd_ruby_name_code(reading->vm, &item, &capture), item.line
			};
		op_vec_push(&reading->steps, step);
		reading->runs += item.is_entry != 0;
	}
	return !capture.failed;
}

/* A C method that is left without a name is left out, and its native frames stand for it. */
static enum op_counter name_c_methods(struct reading *reading)
{
	const struct opd_script_frame *caller = NULL;
	enum op_counter outcome = OP_SCRIPT_WHOLE;

	for (size_t i = reading->steps.count; i--;) {
		struct step *step = &reading->steps.items[i];

		if (!step->is_c) {
			caller = &step->frame;
			if (!caller->function)
				outcome = OP_SCRIPT_CHANGED;
		} else if (caller && caller->function) {
			step->frame = (struct opd_script_frame){
				opd_ruby_name_c_method(reading->vm, step->id, caller->function),
				caller->line
			};
			if (!step->frame.function)
				outcome = OP_MAX(outcome, OP_SCRIPT_UNREADABLE);
		}
	}
	return outcome;
}

static uint64_t learn_entry(const struct reading *reading)
{
	const struct opd_ruby_build *ruby = reading->vm->layout;
	uint32_t holder = opd_native_frame_holding(reading->sample, 0, reading->tag_addr);
	uint64_t function =
		holder == OPD_BEYOND_NATIVE ? 0 : reading->sample->native[holder].function;

	for (size_t i = 0; i < ruby->entry_count; i++)
		if (ruby->entry_count == 1 || function == reading->vm->bias + ruby->entry_vaddrs[i])
			return reading->vm->bias + ruby->entry_vaddrs[i];
	return 0;
}

/* False if it is not yet known which function is rb_vm_exec(). */
static bool find_entries(struct reading *reading)
{
	struct opd_ruby_state *state = reading->vm->state;

	state->entry_addr = state->entry_addr ?: learn_entry(reading);
	for (uint32_t i = 0; state->entry_addr && i < reading->sample->native_count; i++)
		if (reading->sample->native[i].function == state->entry_addr)
			op_vec_push(&reading->entries, i);
	return state->entry_addr;
}

static const struct opd_mapping *mapping_of(const struct opd_vm_sample *sample, uint32_t native)
{
	return sample->space->find(sample->space->context, sample->native[native].runtime_addr);
}

/* Other anonymous code, such as a closure of libffi, lies deep inside a C method. */
static bool is_compiled(const struct opd_vm_sample *sample, uint32_t native, uint32_t entry)
{
	const struct opd_mapping *mapping = mapping_of(sample, native);

	/* MJIT, up to 3.2, compiles methods into libraries. */
	if (mapping && !opd_is_anonymous(mapping))
		return op_starts_with(op_basename(mapping->image->known.name), "_ruby_mjit_p");
	/* ZJIT's methods call each other. */
	for (; mapping && opd_is_anonymous(mapping); mapping = mapping_of(sample, ++native))
		if (entry - native <= MAX_CALLS_TO_JIT)
			return true;
	return false;
}

/*
 * Places the run that begins at `step`, and returns its end. A JIT's code can only be the innermost
 * part of a run, so each frame of it takes one of Ruby's, and the dispatch loop takes the rest.
 */
static struct step *place_run(const struct reading *reading, struct step *step, size_t entry_index)
{
	const struct step *first = reading->steps.items, *end = first + reading->steps.count;
	uint32_t entry = (uint32_t)reading->entries.items[entry_index], run = step->run;
	uint32_t native = entry_index ? (uint32_t)reading->entries.items[entry_index - 1] + 1 : 0;
	uint32_t loop = native < entry ? entry - 1 : entry;

	for (; step < end && step->run == run; step++) {
		while (native < loop && !is_compiled(reading->sample, native, entry))
			native++;
		step->frame.native = native;
		/* Compiled code stores its place only before it calls a method. */
		if (step == first && !step->is_c && is_compiled(reading->sample, native, entry))
			step->frame.line = 0;
		if (!step->is_c && native < loop)
			native++;
	}
	return step;
}

/*
 * Runs are matched with entries from the outside, where both stacks are whole. The innermost run
 * may be about to be entered, or its entry about to return. False if they differ by more.
 */
static bool place_runs(struct reading *reading, struct opd_script_stack *ret)
{
	const struct opd_vm_sample *sample = reading->sample;
	bool is_whole = sample->native_end == OP_STACK_WHOLE && !sample->capture->is_cut;
	int64_t entry_count = (int64_t)reading->entries.count;
	int64_t spare = is_whole ? reading->runs - entry_count : 0;
	const struct step *placed = NULL;

	if (spare < -1 || spare > 1)
		return false;
	/* While fibers switch, the context is already the new one's and the C stack is not. */
	if (is_whole && reading->tag_addr && entry_count &&
	    sample->native[reading->entries.items[0]].sp &&
	    opd_native_frame_holding(sample, 0, reading->tag_addr) == OPD_BEYOND_NATIVE)
		return false;
	op_for_each (step, &reading->steps) {
		int64_t entry = step->run - spare;

		if (entry < 0 || (is_whole && entry >= entry_count))
			continue;
		if (entry >= entry_count)
			step->frame.native = OPD_BEYOND_NATIVE;
		else if (!placed || step == placed)
			placed = place_run(reading, step, (size_t)entry);
		if (step->frame.function || !step->is_c)
			op_vec_push(ret, step->frame);
	}
	return true;
}

enum op_counter opd_ruby_frames(struct opd_vm *vm, const struct opd_vm_sample *sample,
				struct opd_script_stack *ret)
{
	const struct opd_capture *capture = sample->capture;
	OP_CLEANUP(reading_deinit) struct reading reading = { vm, sample };
	size_t first = ret->count;

	if (!read_items(&reading, op_cursor_over(capture + 1, capture->size)))
		return OP_SCRIPT_CHANGED;
	if (!find_entries(&reading))
		return reading.runs ? OP_SCRIPT_STARTING : 0;
	if (!capture->size)
		return reading.entries.count ? OP_SCRIPT_NO_THREAD : 0;
	/* The last frame of a full capture may lack its name. */
	if (capture->is_cut && reading.steps.count)
		reading.steps.count--;

	enum op_counter outcome = name_c_methods(&reading);

	if (!place_runs(&reading, ret))
		return OP_SCRIPT_CHANGED;
	if (ret->count == first)
		return 0;
	return capture->is_cut ? OP_SCRIPT_DEPTH : outcome;
}
