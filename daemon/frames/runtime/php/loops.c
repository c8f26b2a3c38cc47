/*
 * The native frames that run PHP. The JIT's code has no frame of its own: execute_ex() jumps to it
 * as to the handler of any op, and it jumps on to the next. So it is unwound by the rule of
 * execute_ex(), and takes the place of that in the stack.
 */
#include "daemon/frames/native/cfi.h"
#include "daemon/frames/native/entry.h"
#include "daemon/frames/runtime/php/php.h"
#include "libop/base/sort.h"
#include "libop/elf/entries.h"

/* The most that the JIT's code pushes, which is every register when it leaves a trace. */
enum { MAX_PUSHED = 640, RULE_PROBES = 4 };

/* Without the signature that a return address may have on arm64. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

static bool is_plain(const struct opd_rule_draft *draft)
{
	for (unsigned i = 0; i < draft->rule.save_count; i++)
		if (draft->saves[i].op_count)
			return false;
	return draft->rule.kind == OPD_RULE_STEP && !draft->rule.cfa_op_count;
}

/* All handlers have one rule. A probe that falls in an epilogue finds fewer registers saved. */
void opd_php_find_loop_rule(const struct opd_exports *file, struct opd_php_code *code)
{
	const struct opd_arch *arch = opd_arch_find(file->elf.machine, PERF_SAMPLE_REGS_ABI_64);
	OP_CLEANUP(opd_eh_frame_deinit) struct opd_eh_frame table = { 0 };
	OP_CLEANUP(opd_unwind_entry_deinit) struct opd_unwind_entry entry = { 0 };
	OP_CLEANUP(op_interner_deinit) struct op_interner pool = { 0 };
	struct opd_rule_draft *best = &code->loop_rule;

	opd_eh_frame_init(&table, &file->elf);
	opd_unwind_entry_init(&entry, &table, code->loop.elf_vaddr);
	for (unsigned probe = 1; arch && probe < RULE_PROBES; probe++) {
		uint64_t elf_vaddr = code->loop.elf_vaddr + code->loop.size / RULE_PROBES * probe;
		struct opd_rule_draft draft;

		if (!opd_cfi_decode(&entry, arch, elf_vaddr, &pool, &draft) || !is_plain(&draft) ||
		    draft.rule.save_count < best->rule.save_count ||
		    draft.rule.cfa_offset <= best->rule.cfa_offset)
			continue;
		best->rule = draft.rule;
		best->rule.saves = NULL;
		memcpy(best->saves, draft.saves, draft.rule.save_count * sizeof(*draft.saves));
		code->has_loop_rule = true;
	}
}

/* If there are too many, `text` stays empty, and nothing is taken for a handler. */
void opd_php_list_exports(struct opd_exports *file, struct opd_php_code *code)
{
	const struct op_elf_section *text = op_elf_section_named(&file->elf, ".text");
	OP_AUTO_SYMBOLS table = op_elf_symbols(text ? &file->elf : NULL, SHT_DYNSYM);

	if (!text || text->size > UINT32_MAX)
		return;
	for (GElf_Sym symbol; op_elf_next_symbol(&table, &symbol);) {
		if (symbol.st_value - text->elf_vaddr >= text->size)
			continue;
		if (code->export_count == OPD_PHP_MAX_EXPORTS)
			return;
		code->exports[code->export_count++] = (uint32_t)(symbol.st_value - text->elf_vaddr);
	}
	qsort(code->exports, code->export_count, sizeof(*code->exports), op_compare_u32);
	code->text = (struct opd_export){ text->elf_vaddr, text->size };
}

/* The handlers and their helpers are the only functions of its own that a loop calls unexported. */
bool opd_php_is_handler(const struct opd_vm *vm, const struct opd_native_frame *frame)
{
	const struct opd_php_code *code = vm->layout;
	uint32_t start = (uint32_t)(frame->function - vm->bias - code->text.elf_vaddr);

	return opd_vm_is_in(vm, frame->function, code->text) &&
	       !bsearch(&start, code->exports, code->export_count, sizeof(start), op_compare_u32);
}

/* Workers share the JIT's code, which tells it from that of PCRE and libffi. */
bool opd_php_is_jit(const struct opd_vm *vm, uint64_t runtime_addr)
{
	const struct opd_mapping *mapping = vm->maps ? opd_maps_find(vm->maps, runtime_addr) : NULL;

	return mapping && mapping->is_shared && mapping->image->known.kind == OP_IMAGE_ANON &&
	       !strstr(mapping->image->known.name, "memfd:");
}

static bool is_call_site(const struct opd_vm *vm, uint64_t runtime_addr)
{
	const struct opd_php_state *state = vm->state;

	for (uint32_t i = 0; i < state->call_site_count; i++)
		if (state->call_sites[i] == runtime_addr)
			return true;
	return false;
}

/* The cold part of execute_ex() has no symbol in a stripped file, but has the same callers. */
void opd_php_find_loops(struct opd_vm *vm, const struct opd_vm_sample *sample,
			struct op_u64_vec *ret)
{
	const struct opd_php_code *code = vm->layout;
	struct opd_php_state *state = vm->state;

	for (uint32_t i = 0; i < sample->native_count; i++) {
		const struct opd_native_frame *frame = &sample->native[i];
		uint64_t caller = i + 1 < sample->native_count ? frame[1].runtime_addr : 0;

		if (is_call_site(vm, caller)) {
			op_vec_push(ret, i);
		} else if (opd_vm_is_in(vm, frame->runtime_addr, code->loop) ||
			   (!frame->function && opd_php_is_jit(vm, frame->runtime_addr))) {
			op_vec_push(ret, i);
			if (caller && frame->function && sample->native_end == OP_STACK_WHOLE &&
			    state->call_site_count < OPD_PHP_CALL_SITES)
				state->call_sites[state->call_site_count++] = caller;
		}
	}
}

static bool calls_loops(const struct opd_vm *vm, uint64_t return_addr)
{
	const struct opd_php_code *code = vm->layout;
	uint64_t runtime_addr = (return_addr & ADDRESS_MASK) - 1;

	for (size_t i = 0; i < OPD_PHP_CALLERS; i++)
		if (opd_vm_is_in(vm, runtime_addr, code->callers[i]))
			return true;
	return is_call_site(vm, runtime_addr);
}

/* What the code has pushed is not known, so it is the least that leads to a caller of loops. */
enum op_counter opd_php_step(struct opd_vm *vm, const struct opd_arch *arch,
			     const struct opd_stack_copy *stack, bool in_call,
			     struct opd_regs *regs)
{
	const struct opd_php_code *code = vm->layout;
	struct opd_rule rule = code->loop_rule.rule;
	unsigned most = rule.cfa_reg == arch->sp ? MAX_PUSHED : 0;

	if (!code->has_loop_rule || !opd_php_is_jit(vm, regs->values[arch->pc] - in_call))
		return OPD_VM_NOT_MINE;
	rule.saves = code->loop_rule.saves;
	for (unsigned pushed = 0; pushed <= most; pushed += arch->word_size) {
		struct opd_regs caller = *regs;

		caller.values[arch->sp] += pushed;

		enum opd_step_result result = opd_step_by_rule(arch, stack, &rule, &caller);

		if (result == OPD_STEP_OUTSIDE_COPY && !pushed)
			return OP_STACK_COPY_END;
		if (result == OPD_STEPPED && calls_loops(vm, caller.values[arch->pc])) {
			*regs = caller;
			return OPD_VM_STEPPED;
		}
	}
	return OP_STACK_NO_RULE;
}
