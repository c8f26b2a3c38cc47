/* From a capture of Perl to named frames, each with the native frame that runs it. */
#include "daemon/frames/runtime/perl/perl.h"

#include <gelf.h>
#include <stdio.h>

#include "daemon/frames/runtime/paths.h"
#include "libop/base/text.h"

enum { FIRST_VERSION = 36, LAST_VERSION = 44, KEY_IS_UTF8 = 1, ARM64_TCB_SIZE = 16 };

struct reading {
	struct opd_vm *vm;
	const struct opd_vm_sample *sample;
	struct opd_script_stack *frames;
	/* Where its frames begin; until they are placed, `native` numbers their runs. */
	size_t first;
	uint32_t runs;
	bool has_main;
	enum op_counter outcome;
};

/* Only a program's own thread-local variables lie at a fixed distance from the thread pointer. */
static int64_t find_context_offset(struct opd_exports *file)
{
	const struct op_elf_header *tls = op_elf_header_of_type(&file->elf, PT_TLS);
	struct opd_export context = opd_exports_find(file, "PL_current_context");
	OP_AUTO_LIBELF *handle = op_elf_begin(&file->elf);
	GElf_Phdr header;

	if (!tls || !context.size || tls->align != 8 ||
	    !op_elf_header_of_type(&file->elf, PT_INTERP) ||
	    !gelf_getphdr(handle, (int)(tls - file->elf.headers.items), &header))
		return 0;
	/* The variables lie after a control block on arm64, and just before it on x86-64. */
	return (int64_t)(context.elf_vaddr + (file->elf.machine == EM_AARCH64 ?
						      ARM64_TCB_SIZE :
						      -((header.p_memsz + 7) & ~7ULL)));
}

static bool inspect(struct opd_exports *file, struct opd_vm_build *build)
{
	struct opd_perl_layout *layout = (void *)build->plan.layout;
	struct opd_perl_code *code = build->layout;
	uint64_t version_vaddr = opd_exports_find(file, "PL_version").elf_vaddr;
	uint64_t key_vaddr = opd_exports_find(file, "PL_thr_key").elf_vaddr;
	uint8_t version;

	if (!version_vaddr || !opd_exports_read(file, version_vaddr, &version, 1))
		return false;
	snprintf(build->version, sizeof(build->version), "5.%u%s", version,
		 key_vaddr ? "" : " without threads");
	*layout = (struct opd_perl_layout){ opd_exports_find(file, "PL_curinterp").elf_vaddr,
					    find_context_offset(file),
					    file->elf.machine == EM_X86_64 ? key_vaddr : 0 };
	*code = (struct opd_perl_code){ opd_exports_find(file, "Perl_runops_standard"),
					opd_exports_find(file, "Perl_runops_debug"),
					opd_exports_find(file, "perl_run") };
	if (version < FIRST_VERSION || version > LAST_VERSION || !key_vaddr || !layout->first_vaddr)
		return false;
	build->plan.program = OPD_CAPTURE_PERL;
	return true;
}

/* A key is in Latin-1 unless its flags say otherwise. */
static void append_key(struct op_buf *name, struct op_cursor key)
{
	bool is_utf8 = key.bytes[key.size - 1] & KEY_IS_UTF8;

	for (size_t i = 0; i + 2 < key.size; i++) {
		uint8_t byte = key.bytes[i];

		if (byte >= 0x80 && !is_utf8) {
			op_vec_push(name, (uint8_t)(0xc0 | byte >> 6));
			byte &= 0xbf;
		}
		op_vec_push(name, byte);
	}
}

/* NULL if its name or its file could not be read. */
static struct opd_function *take_function(struct opd_vm *vm, const struct opd_perl_item *item,
					  struct op_cursor *capture)
{
	struct op_cursor package = op_cursor_padded(capture, item->package_size);
	struct op_cursor key = op_cursor_padded(capture, item->name_size);
	struct op_cursor file = op_cursor_padded(capture, item->file_size);
	const char *path = (const char *)file.bytes;
	OP_AUTO_BUF name = { 0 };

	if (capture->failed || file.size < 2 || path[file.size - 1] ||
	    (item->kind == OPD_PERL_SUB && key.size < 3))
		return NULL;

	/* Each eval of a string has a number, which would make each an image. */
	bool is_eval = op_starts_with(path, "(eval ");

	if (is_eval || !strcmp(path, "-e"))
		path = is_eval ? "[Perl eval]" : "[Perl -e]";
	path = opd_paths_resolve(vm, path);
	if (item->kind != OPD_PERL_SUB) {
		op_buf_puts(&name, is_eval ? "(eval)" : "(top level)");
	} else {
		if (package.size > 2) {
			append_key(&name, package);
			op_buf_puts(&name, "::");
		}
		append_key(&name, key);
	}

	const char *text = op_buf_text(&name);

	return opd_vm_remember(vm, op_hash64(path, strlen(path)),
			       op_hash64(text, strlen(text)) + item->first_line,
			       &(struct opd_function_info){ path, text, item->first_line });
}

/* False if the capture makes no sense. */
static bool read_items(struct reading *reading, struct op_cursor capture)
{
	struct opd_script_frame frame = { 0 };
	struct opd_perl_item item;

	while (op_cursor_left(&capture)) {
		const void *bytes = op_cursor_bytes(&capture, sizeof(item));

		if (!bytes || reading->has_main)
			return false;
		memcpy(&item, bytes, sizeof(item));
		if (item.kind >= OPD_PERL_BROKEN)
			return false;
		if (item.kind == OPD_PERL_ENTRY) {
			reading->runs++;
			continue;
		}
		if (item.kind != OPD_PERL_SAME)
			frame = (struct opd_script_frame){
				take_function(reading->vm, &item, &capture), item.line
			};
		frame.native = reading->runs;
		op_vec_push(reading->frames, frame);
		reading->has_main = item.kind == OPD_PERL_MAIN;
	}
	return !capture.failed;
}

static bool frame_is_in(const struct reading *reading, uint32_t native, struct opd_export function)
{
	const struct opd_vm_sample *sample = reading->sample;

	return native < sample->native_count &&
	       opd_vm_is_in(reading->vm, sample->native[native].runtime_addr, function);
}

static bool is_loop(const struct reading *reading, uint32_t native)
{
	const struct opd_perl_code *code = reading->vm->layout;

	return frame_is_in(reading, native, code->loop) ||
	       frame_is_in(reading, native, code->debug_loop);
}

/*
 * Lists the native frames that each have a run, and says whether the last runs the program. To
 * catch a `die`, a loop hands its run on to another through one function, and the inner one counts.
 */
static bool find_loops(const struct reading *reading, struct op_u64_vec *ret)
{
	const struct opd_perl_code *code = reading->vm->layout;
	bool runs_program = false;

	for (uint32_t native = 0; native < reading->sample->native_count; native++) {
		if (!is_loop(reading, native))
			continue;
		if (native < 2 || !is_loop(reading, native - 2))
			op_vec_push(ret, native);
		runs_program = frame_is_in(reading, native + 1, code->run) ||
			       frame_is_in(reading, native + 2, code->run);
	}
	return runs_program;
}

/*
 * Runs are matched with loops from the outside, where both stacks are whole. The innermost may
 * have no loop: it is about to begin, or is a block that C calls again and again.
 */
static void place_runs(struct reading *reading)
{
	struct opd_script_stack *frames = reading->frames;
	OP_AUTO_FREE struct op_u64_vec loops = { 0 };
	bool runs_program = find_loops(reading, &loops);
	bool is_whole = reading->sample->native_end == OP_STACK_WHOLE && reading->has_main;
	int64_t spare = is_whole ? reading->runs + runs_program - (int64_t)loops.count : 0;
	size_t kept = reading->first;

	for (size_t i = reading->first; i < frames->count; i++) {
		struct opd_script_frame frame = frames->items[i];
		int64_t loop = frame.native - spare;

		/* The program's top level has no loop in BEGIN and END blocks, or in a thread. */
		if (loop < 0 || (is_whole && loop >= (int64_t)loops.count))
			continue;
		frame.native = loop < (int64_t)loops.count ? (uint32_t)loops.items[loop] :
							     OPD_BEYOND_NATIVE;
		if (!frame.function)
			reading->outcome = OP_SCRIPT_CHANGED;
		frames->items[kept++] = frame;
	}
	frames->count = kept;
}

static enum op_counter find_frames(struct opd_vm *vm, const struct opd_vm_sample *sample,
				   struct opd_script_stack *ret)
{
	const struct opd_capture *capture = sample->capture;
	struct reading reading = { vm, sample, ret, ret->count, .outcome = OP_SCRIPT_WHOLE };

	if (!capture->size) {
		for (uint32_t native = 0; native < sample->native_count; native++)
			if (is_loop(&reading, native))
				return OP_SCRIPT_NO_THREAD;
		return 0;
	}
	if (!read_items(&reading, op_cursor_over(capture + 1, capture->size))) {
		ret->count = reading.first;
		return OP_SCRIPT_CHANGED;
	}
	/* The last frame of a full capture may lack its names. */
	if (capture->is_cut && ret->count > reading.first) {
		ret->count--;
		reading.has_main = false;
	}
	place_runs(&reading);
	if (ret->count == reading.first)
		return 0;
	return capture->is_cut ? OP_SCRIPT_DEPTH : reading.outcome;
}

const struct opd_language opd_perl = {
	.name = "Perl",
	.library = "libperl",
	.symbol = "Perl_runops_standard",
	.advice = "Perl 5.36 to 5.44 are, if they were built with threads, as distributions' are",
	.layout_size = sizeof(struct opd_perl_code),
	.has_relative_paths = true,
	.inspect = inspect,
	.frames = find_frames,
	.capture_blocked = opd_perl_capture_blocked,
	.read_main = opd_perl_read_main,
};
