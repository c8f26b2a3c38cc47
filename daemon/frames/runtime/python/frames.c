/* From a capture of CPython to named frames, each with the native frame that runs it. */
#include "daemon/frames/runtime/late.h"
#include "daemon/frames/runtime/python/python.h"

/* Names as a capture has them. */
struct names {
	struct opd_python_names head;
	struct op_cursor name, file, lines;
};

struct reading {
	struct opd_vm *vm;
	const struct opd_vm_sample *sample;
	struct opd_script_stack *frames;
	size_t first, run; /* where its frames begin, and those that have no place yet */
	uint32_t next_native;
	enum op_counter outcome;
};

static bool take(struct op_cursor *capture, void *ret, size_t size)
{
	const void *bytes = op_cursor_bytes(capture, size);

	return bytes && memcpy(ret, bytes, size);
}

static bool is_width(uint8_t width)
{
	return width == 1 || width == 2 || width == 4;
}

static bool take_names(struct op_cursor *capture, struct names *ret)
{
	if (!take(capture, &ret->head, sizeof(ret->head)))
		return false;
	ret->name = op_cursor_padded(capture, ret->head.name_size);
	ret->file = op_cursor_padded(capture, ret->head.file_size);
	ret->lines = op_cursor_padded(capture, ret->head.has_lines ? ret->head.lines_size : 0);
	return !capture->failed && is_width(ret->head.name_width) && is_width(ret->head.file_width);
}

/* As UTF-8. Python keeps a byte of a path that is not UTF-8 as U+DC80 to U+DCFF. */
static char *decode_text(struct op_cursor text, uint8_t width, struct op_buf *ret)
{
	while (op_cursor_left(&text) >= width) {
		uint32_t point = (uint32_t)op_cursor_uint(&text, width) & 0x1fffff;
		unsigned more = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;

		if (point < 0x80 || point >> 7 == 0xdc80 >> 7) {
			op_vec_push(ret, (uint8_t)point);
			continue;
		}
		op_vec_push(ret, (uint8_t)(0xff80 >> more | point >> 6 * more));
		while (more--)
			op_vec_push(ret, (uint8_t)(0x80 | (point >> 6 * more & 63)));
	}
	return op_buf_text(ret);
}

static struct opd_function *remember(struct opd_vm *vm, const struct opd_python_item *item,
				     const struct names *names)
{
	OP_AUTO_FREE struct opd_python_lines lines = { 0 };
	OP_AUTO_BUF name = { 0 }, file = { 0 };

	if (names->head.has_lines || !names->head.lines_size)
		opd_python_decode_lines(opd_python_layout(vm)->minor, names->lines,
					names->head.first_line, &lines);
	return opd_vm_remember(vm, item->address, item->stamp,
			       &(struct opd_function_info){
				       decode_text(names->file, names->head.file_width, &file),
				       decode_text(names->name, names->head.name_width, &name),
				       names->head.first_line, lines.items,
				       lines.count * sizeof(*lines.items) });
}

/* From the code object as it is now, if that is still the one that was captured. */
static struct opd_function *name_late(struct opd_vm *vm, const struct opd_python_item *item)
{
	OP_AUTO_FREE struct opd_late_state *state = op_malloc(sizeof(*state));
	uint64_t compared = item->stamp & 1 ? UINT64_MAX : UINT64_MAX << 32;
	struct opd_python_item now;
	struct names names;

	opd_late_begin(state, vm, 0, NULL);
	if (!opd_python_capture_code(state, item->address))
		return NULL;

	struct op_cursor capture = op_cursor_over(state->bytes, state->capture.size);

	if (!take(&capture, &now, sizeof(now)) || (now.stamp ^ item->stamp) & compared ||
	    !take_names(&capture, &names))
		return NULL;
	return remember(vm, item, &names);
}

/* `names` is NULL if none came with the frame. A long table of lines never does. */
static void add_frame(struct reading *reading, const struct opd_python_item *item,
		      const struct names *names)
{
	struct opd_vm *vm = reading->vm;
	struct opd_function *function = opd_vm_recall(vm, item->address, item->stamp);

	if (!function && !(names && names->head.has_lines))
		function = name_late(vm, item);
	if (!function && names)
		function = remember(vm, item, names);
	if (!function)
		reading->outcome = opd_vm_read(vm, item->address, &(char){ 0 }, 1) ?
					   OP_SCRIPT_CHANGED :
					   OP_SCRIPT_UNREADABLE;
	op_vec_push(reading->frames,
		    { function, function ? opd_python_line_of(function, item->instruction) : 0 });
}

static bool is_evaluator(const struct reading *reading, uint32_t native)
{
	const struct opd_python_evaluator *evaluator = reading->vm->layout;
	uint64_t elf_vaddr = reading->sample->native[native].runtime_addr - reading->vm->bias;

	return elf_vaddr - evaluator->hot.elf_vaddr < evaluator->hot.size ||
	       elf_vaddr - evaluator->cold.elf_vaddr < evaluator->cold.size;
}

static uint32_t next_evaluator(const struct reading *reading, uint32_t from)
{
	for (uint32_t native = from; native < reading->sample->native_count; native++)
		if (is_evaluator(reading, native))
			return native;
	return OPD_BEYOND_NATIVE;
}

/* Whether a late capture has a call of the interpreter that began after the sample. */
static bool began_since(const struct reading *reading, uint64_t stack_addr, uint32_t native)
{
	const struct opd_vm_sample *sample = reading->sample;

	if (!sample->is_late || !stack_addr || reading->run != reading->first)
		return false;
	return native == OPD_BEYOND_NATIVE ? stack_addr < sample->stack.start :
					     !is_evaluator(reading, native);
}

/* Gives the frames that have no place yet to the call of the interpreter that left this object. */
static void place_run(struct reading *reading, uint64_t stack_addr)
{
	const struct opd_vm_sample *sample = reading->sample;
	struct opd_script_stack *frames = reading->frames;
	uint32_t native = opd_native_frame_holding(sample, reading->next_native, stack_addr);

	if (reading->run == frames->count)
		return;
	if (began_since(reading, stack_addr, native)) {
		frames->count = reading->run;
		return;
	}
	/* Before 3.10, or in a chain of frame pointers, only their order tells the calls apart. */
	if (native == OPD_BEYOND_NATIVE)
		native = next_evaluator(reading, reading->next_native);
	if (native == OPD_BEYOND_NATIVE && sample->native_end == OP_STACK_WHOLE) {
		if (reading->run == reading->first) {
			frames->count = reading->run;
			return;
		}
		native = frames->items[reading->run - 1].native;
	}
	for (; reading->run < frames->count; reading->run++)
		frames->items[reading->run].native = native;
	reading->next_native = native + (native != OPD_BEYOND_NATIVE);
}

/*
 * Before 3.10 each frame has an evaluator of its own. The innermost evaluator may be just beginning
 * or ending, and so have no frame; or a late capture may have frames that began since.
 */
static void place_by_count(struct reading *reading)
{
	struct opd_script_stack *frames = reading->frames;
	size_t evaluators = 0, count = frames->count - reading->first;
	bool is_whole =
		reading->sample->native_end == OP_STACK_WHOLE && !reading->sample->capture->is_cut;
	uint32_t native = next_evaluator(reading, 0);

	for (uint32_t i = 0; i < reading->sample->native_count; i++)
		evaluators += is_evaluator(reading, i);
	if (is_whole && evaluators == count + 1)
		native = next_evaluator(reading, native + 1);
	if (is_whole && evaluators < count) {
		op_vec_splice(frames, reading->first, count - evaluators, 0);
		if (!reading->sample->is_late)
			reading->outcome = OP_SCRIPT_CHANGED;
	}
	for (; reading->run < frames->count; reading->run++) {
		frames->items[reading->run].native = native;
		if (native != OPD_BEYOND_NATIVE)
			native = next_evaluator(reading, native + 1);
	}
}

/* False if the capture makes no sense. */
static bool read_items(struct reading *reading, struct op_cursor capture)
{
	struct opd_python_item item;
	struct names names;

	while (op_cursor_left(&capture)) {
		if (!take(&capture, &item, sizeof(item)) || item.kind >= OPD_PYTHON_BROKEN ||
		    (item.kind == OPD_PYTHON_NAMED_FRAME && !take_names(&capture, &names)))
			return false;
		if (item.kind != OPD_PYTHON_ENTRY)
			add_frame(reading, &item, item.kind == OPD_PYTHON_FRAME ? NULL : &names);
		else
			place_run(reading, item.address);
	}
	return true;
}

static enum op_counter find_frames(struct opd_vm *vm, const struct opd_vm_sample *sample,
				   struct opd_script_stack *ret)
{
	const struct opd_capture *capture = sample->capture;
	struct reading reading = { vm, sample, ret, ret->count, ret->count, 0, OP_SCRIPT_WHOLE };

	if (!capture->size)
		return capture->is_cut ? OP_SCRIPT_NO_THREAD : 0;
	if (!read_items(&reading, op_cursor_over(capture + 1, capture->size))) {
		ret->count = reading.first;
		return OP_SCRIPT_CHANGED;
	}
	if (opd_python_layout(vm)->minor < 10)
		place_by_count(&reading);
	else
		place_run(&reading, 0);
	if (ret->count == reading.first)
		return 0;
	return capture->is_cut ? OP_SCRIPT_DEPTH : reading.outcome;
}

const struct opd_language opd_python = {
	.name = "Python",
	.library = "libpython",
	.symbol = "PyEval_EvalCode",
	.advice = "CPython 3.8 to 3.15 are, and a later one can name its functions itself with "
		  "python -X perf",
	.layout_size = sizeof(struct opd_python_evaluator),
	.inspect = opd_python_inspect,
	.frames = find_frames,
	.top_level = "<module>",
	.launcher = "*[ /]runpy[>.]*",
	.capture_late = opd_python_capture,
};
