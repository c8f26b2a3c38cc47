/* From a capture of PHP to named frames, each with the native frame that runs it. */
#include "daemon/frames/runtime/late.h"
#include "daemon/frames/runtime/php/php.h"
#include "libop/base/text.h"

struct call {
	struct opd_script_frame frame;
	uint64_t handler; /* the C function of a built-in; or 0 */
	uint32_t run; /* counted from the inside; a built-in has its caller's */
	bool is_destructor; /* and C called it */
};

struct reading {
	struct opd_vm *vm;
	const struct opd_vm_sample *sample;
	OP_VEC(struct call) calls; /* the innermost first */
	size_t delegates_at; /* where the next generator that delegates belongs */
	/* These count only what is on the sampled native stack, and not beyond a fiber's start. */
	size_t own_calls;
	uint32_t runs;
	bool has_left_fiber;
	struct op_u64_vec loops;
	struct opd_late_state *late;
};

static void reading_deinit(struct reading *reading)
{
	op_vec_deinit(&reading->calls);
	op_vec_deinit(&reading->loops);
	free(reading->late);
}

/* The name of an anonymous class goes on after a NUL, with the place where it is declared. */
static char *take_text(struct op_cursor *capture, size_t size)
{
	struct op_cursor text = op_cursor_padded(capture, size);

	return op_asprintf("%.*s", (int)text.size, text.bytes);
}

static const char *image_name(const struct opd_php_item *item, const char *file)
{
	if (item->flags & OPD_PHP_BUILT_IN)
		return "[PHP built-in]";
	if (op_ends_with(file, "eval()'d code"))
		return "[PHP eval]";
	if (!strcmp(file, "Command line code") || !strcmp(file, "Standard input code"))
		return "[PHP command]";
	return file;
}

static struct opd_function *take_names(struct opd_vm *vm, const struct opd_php_item *item,
				       struct op_cursor *capture)
{
	const void *bytes = op_cursor_bytes(capture, sizeof(struct opd_php_names));
	struct opd_php_names names;

	if (!bytes)
		return NULL;
	memcpy(&names, bytes, sizeof(names));

	OP_AUTO_FREE char *class = take_text(capture, names.class_size);
	OP_AUTO_FREE char *own = take_text(capture, names.name_size);
	OP_AUTO_FREE char *file = take_text(capture, names.file_size);
	const char *path = image_name(item, file);
	const char *nameless = strcmp(path, "[PHP eval]") ? "(top level)" : "(eval)";
	/* From 8.4 the name of a closure tells where it is declared. */
	bool needs_class = *class && !op_starts_with(own, "{closure:");
	OP_AUTO_FREE char *name =
		needs_class ? op_asprintf("%s::%s", class, own) : op_strdup(*own ? own : nameless);
	const struct opd_function_info info = { path, name, names.first_line };

	if (capture->failed || !*path)
		return NULL;
	if (item->stamp)
		return opd_vm_remember(vm, item->code, item->stamp, &info);
	return opd_vm_remember(vm, op_hash64(path, strlen(path)),
			       op_hash64(name, strlen(name)) + names.first_line, &info);
}

static struct opd_function *find_function(struct reading *reading, struct opd_php_item *item,
					  struct op_cursor *capture)
{
	struct opd_vm *vm = reading->vm;

	if (item->flags & OPD_PHP_NAMED)
		return take_names(vm, item, capture);

	struct opd_function *known =
		item->stamp ? opd_vm_recall(vm, item->code, item->stamp) : NULL;

	if (known)
		return known;
	reading->late = reading->late ?: op_malloc(sizeof(*reading->late));
	opd_late_begin(reading->late, vm, vm->tid, NULL);
	if (!opd_php_capture_names(reading->late, item))
		return NULL;

	struct op_cursor names = op_cursor_over(reading->late->bytes, reading->late->capture.size);

	return take_names(vm, item, &names);
}

static void add_call(struct reading *reading, struct opd_php_item *item, struct op_cursor *capture)
{
	struct call call = { { find_function(reading, item, capture), item->line },
			     .run = reading->runs };
	size_t at = item->flags & OPD_PHP_DELEGATES ? reading->delegates_at : reading->calls.count;

	if (item->flags & OPD_PHP_BUILT_IN)
		call.handler = item->code;
	else if (item->flags & OPD_PHP_ENTRY && call.frame.function)
		call.is_destructor = op_ends_with(call.frame.function->name, "::__destruct");
	if (!(item->flags & OPD_PHP_DELEGATES))
		reading->delegates_at = at + 1;
	else if (at)
		call.run = reading->calls.items[at - 1].run;
	op_vec_splice(&reading->calls, at, 0, 1);
	reading->calls.items[at] = call;
}

static void take_main(struct opd_vm *vm, const struct opd_php_item *item, struct op_cursor *capture)
{
	OP_AUTO_FREE char *path = take_text(capture, item->line);

	if (!*vm->main)
		snprintf(vm->main, sizeof(vm->main), "%s", image_name(item, path));
}

/* False if the capture makes no sense. */
static bool read_items(struct reading *reading, struct op_cursor capture)
{
	struct opd_php_item item;

	while (op_cursor_left(&capture)) {
		const void *bytes = op_cursor_bytes(&capture, sizeof(item));

		if (!bytes)
			return false;
		memcpy(&item, bytes, sizeof(item));
		if (item.flags & OPD_PHP_BROKEN)
			return false;
		if (item.flags & OPD_PHP_MAIN)
			take_main(reading->vm, &item, &capture);
		else if (item.flags & OPD_PHP_FIBER)
			reading->has_left_fiber = true;
		else if (!(item.flags & OPD_PHP_HIDDEN))
			add_call(reading, &item, &capture);
		if (reading->has_left_fiber)
			continue;
		reading->own_calls = reading->calls.count;
		reading->runs += item.flags & OPD_PHP_ENTRY && !(item.flags & OPD_PHP_BUILT_IN);
	}
	return !capture.failed;
}

/*
 * A built-in takes the place of its C function, unless that has yet to begin or made a tail call.
 */
static uint32_t place_built_in(const struct reading *reading, const struct call *call, size_t loop,
			       uint32_t caller)
{
	const struct op_u64_vec *loops = &reading->loops;
	uint64_t first = loop && loop <= loops->count ? loops->items[loop - 1] + 1 : 0;

	for (uint32_t i = OP_MIN(caller, reading->sample->native_count); i > first; i--)
		if (loop <= loops->count &&
		    reading->sample->native[i - 1].function == call->handler)
			return i - 1;
	return caller;
}

/*
 * Runs are matched with loops from the outside, where both stacks are whole. The innermost run may
 * have no loop yet, and is then left out. Returns how many calls that leaves out.
 *
 * A function leaves the chain before it frees its variables, so a loop may have no run. That is the
 * innermost, unless those variables have a destructor running.
 */
static size_t place_calls(struct reading *reading, size_t spare_runs, size_t spare_loops)
{
	uint32_t native = OPD_BEYOND_NATIVE;

	for (size_t i = reading->calls.count; i > 0; i--) {
		struct call *call = &reading->calls.items[i - 1];

		spare_loops -= spare_loops && call->is_destructor && i <= reading->own_calls;

		size_t loop = call->run + spare_loops - spare_runs;

		if (i > reading->own_calls)
			native = OPD_BEYOND_NATIVE;
		else if (call->run < spare_runs)
			return i;
		else if (call->handler)
			native = place_built_in(reading, call, loop, native);
		else if (loop < reading->loops.count)
			native = OP_MIN(native, (uint32_t)reading->loops.items[loop]);
		call->frame.native = native;
	}
	return 0;
}

/*
 * A loop calls a handler for many ops, and both give way to the loop's run. The run moves to the
 * handler's frame, and leaves a frame at the loop's that only hides it.
 */
static void hide_handlers(const struct reading *reading, size_t first,
			  struct opd_script_stack *frames)
{
	size_t at = first;

	op_for_each (loop, &reading->loops) {
		while (at < frames->count && frames->items[at].native + UINT64_C(1) < *loop)
			at++;
		/* A built-in may have the frame that the loop called. */
		if (!*loop || at == frames->count || frames->items[at].native != *loop ||
		    !opd_php_is_handler(reading->vm, &reading->sample->native[*loop - 1]))
			continue;
		for (; at < frames->count && frames->items[at].native == *loop; at++)
			frames->items[at].native--;
		op_vec_splice(frames, at, 0, 1);
		frames->items[at] = (struct opd_script_frame){ opd_vm_dispatch(reading->vm),
							       .native = (uint32_t)*loop };
	}
}

static enum op_counter find_frames(struct opd_vm *vm, const struct opd_vm_sample *sample,
				   struct opd_script_stack *ret)
{
	OP_CLEANUP(reading_deinit) struct reading reading = { vm, sample };
	const struct opd_capture *capture = sample->capture;
	enum op_counter outcome = capture->is_cut ? OP_SCRIPT_DEPTH : OP_SCRIPT_WHOLE;
	bool is_whole = sample->native_end == OP_STACK_WHOLE;
	size_t first = ret->count;

	if (!read_items(&reading, op_cursor_over(capture + 1, capture->size)))
		return OP_SCRIPT_CHANGED;
	/* The last frame of a full capture may lack its names. */
	if (capture->is_cut && reading.calls.count &&
	    !reading.calls.items[reading.calls.count - 1].frame.function)
		reading.calls.count--;
	opd_php_find_loops(vm, sample, &reading.loops);
	/* An extension's own thread sees the frames of the one that runs PHP. */
	if (!reading.calls.count || (!reading.loops.count && !reading.has_left_fiber && is_whole) ||
	    (!reading.loops.count && sample->record->tid != vm->pid))
		return 0;

	size_t common = OP_MIN(reading.runs, reading.loops.count);
	size_t spare_runs = is_whole && !capture->is_cut ? reading.runs - common : 0;
	size_t spare_loops = is_whole && !capture->is_cut ? reading.loops.count - common : 0;

	if (spare_runs > 1)
		return OP_SCRIPT_CHANGED;
	for (size_t i = place_calls(&reading, spare_runs, spare_loops); i < reading.calls.count;
	     i++) {
		struct opd_script_frame frame = reading.calls.items[i].frame;

		/* The JIT's code stores its place only when it calls a function. */
		if (!i && frame.native < sample->native_count &&
		    opd_php_is_jit(vm, sample->native[frame.native].runtime_addr))
			frame.line = 0;
		if (!frame.function && outcome == OP_SCRIPT_WHOLE)
			outcome = OP_SCRIPT_CHANGED;
		op_vec_push(ret, frame);
	}
	hide_handlers(&reading, first, ret);
	return outcome;
}

const struct opd_language opd_php = {
	.name = "PHP",
	.library = "libphp",
	.symbol = "zend_execute",
	.advice = "PHP 7.4 to 8.5 are, if they were built without threads, as distributions' are",
	.layout_size = sizeof(struct opd_php_code),
	.state_size = sizeof(struct opd_php_state),
	.inspect = opd_php_inspect,
	.step = opd_php_step,
	.frames = find_frames,
	.capture_late = opd_php_capture,
};
