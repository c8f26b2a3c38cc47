#include "daemon/frames/native/site.h"

#include <unistd.h>

#include "libop/base/text.h"

enum {
	/* A program's entry has no rules, and makes its last call within this many bytes. */
	ENTRY_SIZE = 96,
	MAX_STEPS = 8000,
	MAX_FUNCTION_DISTANCE = (1 << 26) - 1,
};

bool opd_code_file_init(struct opd_code_file *file, int fd)
{
	OP_AUTO(op_error) *not_elf = op_elf_init(&file->elf, fd);

	file->segment_count = op_elf_segments(&file->elf, file->segments);
	if (not_elf || file->elf.big_endian || !op_elf_load_sections(&file->elf))
		return false;
	file->is_go = op_elf_read_go_table(&file->elf, &file->go);
	return true;
}

static size_t read_bytes(const void *context, uint64_t file_offset, void *ret, size_t size)
{
	const struct opd_code_file *file = context;
	ssize_t count = pread(file->elf.fd, ret, size, (off_t)file_offset);

	return count < 0 ? 0 : (size_t)count;
}

void opd_code_file_text(const struct opd_code_file *file, const struct opd_arch *arch,
			struct opd_text *ret)
{
	*ret = (struct opd_text){ arch, read_bytes, file, MAX_STEPS };
}

static void set_kind(struct opd_site_draft *draft, enum opd_rule_kind kind)
{
	opd_draft_init(&draft->rule, 0, 0);
	draft->rule.rule.kind = (uint16_t)kind;
}

static bool is_in_stubs(const struct op_elf *elf, uint64_t elf_vaddr)
{
	op_for_each (section, &elf->sections)
		if (elf_vaddr - section->elf_vaddr < section->size &&
		    (op_starts_with(section->name, ".plt") || !strcmp(section->name, ".iplt")))
			return true;
	return false;
}

void opd_site_draft_init(struct opd_site_draft *draft, const struct opd_code_file *file,
			 const struct opd_query *query)
{
	draft->site = (struct opd_site){ 0 };
	draft->file = file;
	draft->arch = query->arch;
	draft->file_offset = opd_mapping_offset(query->mapping, query->runtime_addr);
	draft->elf_vaddr = 0;
	op_segments_to_vaddr(file->segments, file->segment_count, draft->file_offset,
			     &draft->elf_vaddr);
	draft->site.is_stub = is_in_stubs(&file->elf, draft->elf_vaddr);
	set_kind(draft, OPD_RULE_FRAME_POINTER);
}

void opd_site_set_function(struct opd_site_draft *draft, uint64_t elf_vaddr)
{
	draft->site.has_table = true;
	draft->site.function_distance = (draft->elf_vaddr - elf_vaddr) & MAX_FUNCTION_DISTANCE;
}

/* For an address in the same segment. */
static uint64_t offset_of(const struct opd_site_draft *draft, uint64_t elf_vaddr)
{
	return elf_vaddr - draft->elf_vaddr + draft->file_offset;
}

static bool is_in_entry(const struct opd_site_draft *draft, struct opd_text *text)
{
	const struct opd_code_file *file = draft->file;

	if (!file->elf.entry_vaddr || draft->elf_vaddr - file->elf.entry_vaddr >= ENTRY_SIZE)
		return false;
	if (draft->arch->machine == EM_386)
		return !op_elf_header_of_type(&file->elf, PT_INTERP);
	return opd_flow_runs_into(text, offset_of(draft, file->elf.entry_vaddr),
				  draft->file_offset);
}

static bool decode_go(struct opd_site_draft *draft)
{
	const struct opd_code_file *file = draft->file;
	struct opd_go_function function;

	if (!file->is_go || !opd_go_find(&file->elf, &file->go, draft->elf_vaddr, &function) ||
	    !opd_go_decode(&file->elf, &file->go, draft->arch, &function, draft->elf_vaddr,
			   &draft->rule))
		return false;
	opd_site_set_function(draft, function.start_vaddr);
	draft->site.is_go = true;
	/* The runtime's signal handler makes calls appear at any instruction. */
	draft->site.follows_no_call = false;
	return true;
}

static void follow_code(struct opd_site_draft *draft, struct opd_text *text, bool in_call)
{
	const struct opd_arch *arch = draft->arch;
	uint64_t pc = draft->file_offset + in_call;
	struct opd_rule_draft from_start;

	if (opd_flow_to_return(text, pc, in_call, &draft->rule) == OPD_FLOW_FOUND) {
		const struct opd_save *fp = opd_rule_save(&draft->rule.rule, arch->fp);

		/* Only the prologue shows whether what is popped last was a frame pointer. */
		if (!draft->rule.rule.has_frame_record && in_call && fp &&
		    fp->cfa_offset == -2 * arch->word_size &&
		    opd_flow_from_start(text, 0, pc, in_call, &from_start))
			draft->rule.rule.has_frame_record = from_start.rule.has_frame_record;
	} else if (!opd_flow_from_start(text, 0, pc, in_call, &draft->rule)) {
		set_kind(draft, in_call && opd_flow_traps(text, pc) ? OPD_RULE_TRAMPOLINE :
								      OPD_RULE_FRAME_POINTER);
	}
}

static void find_rule(struct opd_site_draft *draft, const struct opd_query *query,
		      struct opd_text *text, const struct opd_code *code)
{
	const struct opd_arch *arch = draft->arch;
	bool in_call = query->in_call;
	/*
	 * Where arm64's vDSO has rules for its signal return, they leave out the interrupted frame.
	 */
	bool may_return =
		!draft->site.has_table || query->mapping->image->known.kind == OP_IMAGE_VDSO;

	if ((may_return && opd_match_signal_return(arch, code, in_call, &draft->rule)) ||
	    draft->site.has_table || decode_go(draft))
		return;
	if (draft->site.is_stub) {
		if (in_call || !opd_match_stub(arch, code, &draft->rule))
			set_kind(draft, OPD_RULE_DEAD_END);
	} else if (is_in_entry(draft, text) || (in_call && opd_match_stack_end(arch, code))) {
		set_kind(draft, OPD_RULE_ROOT);
	} else {
		follow_code(draft, text, in_call);
	}
}

static void find_second_opinion(struct opd_site_draft *draft, struct opd_text *text, bool in_call)
{
	uint64_t pc = draft->file_offset + in_call;
	bool has_table = draft->site.has_table;
	uint64_t function = has_table ? draft->file_offset - draft->site.function_distance : 0;

	draft->site.has_table = false;
	if (has_table && opd_flow_to_return(text, pc, in_call, &draft->rule) == OPD_FLOW_FOUND)
		return;
	if (!opd_flow_from_start(text, function, pc, in_call, &draft->rule))
		set_kind(draft, in_call && opd_flow_traps(text, pc) ? OPD_RULE_TRAMPOLINE :
								      OPD_RULE_DEAD_END);
}

static void find_call(struct opd_site_draft *draft, const struct opd_query *query,
		      struct opd_text *text)
{
	const struct opd_code_file *file = draft->file;
	bool is_between = query->question == OPD_ASK_FOR_CALL_BETWEEN;
	int32_t distance = is_between ? draft->site.callee_distance : -1;
	struct opd_go_function function;

	draft->site.callee_distance = 0;
	if (!distance || !file->is_go ||
	    !opd_go_find(&file->elf, &file->go, draft->elf_vaddr + 1 + (uint64_t)(int64_t)distance,
			 &function) ||
	    (!is_between && !opd_go_find_parent(&file->elf, &file->go, &function)))
		return;

	uint64_t found = opd_flow_find_call(text, offset_of(draft, function.start_vaddr),
					    offset_of(draft, function.end_vaddr),
					    opd_mapping_offset(query->mapping, query->other));

	if (found)
		draft->site.callee_distance = (int32_t)(found - draft->file_offset - 1);
}

void opd_site_read_code(struct opd_site_draft *draft, const struct opd_query *query)
{
	uint64_t pc = draft->file_offset + query->in_call;
	struct opd_site *site = &draft->site;
	struct opd_code code = { 0 };
	struct opd_text text;

	opd_code_file_text(draft->file, draft->arch, &text);
	if (pc >= OPD_CODE_BEFORE)
		read_bytes(draft->file, pc - OPD_CODE_BEFORE, code.bytes, sizeof(code.bytes));
	if (query->in_call) {
		site->follows_no_call =
			!opd_follows_call(draft->arch, &code, &site->callee_distance);
		site->follows_indirect_call = opd_follows_indirect_call(draft->arch, &code);
	}
	if (query->question == OPD_ASK_RULE) {
		find_rule(draft, query, &text, &code);
	} else if (query->question == OPD_ASK_SECOND_OPINION) {
		find_second_opinion(draft, &text, query->in_call);
	} else if (query->question == OPD_ASK_IF_STACK_END) {
		bool is_end = opd_match_stack_end(draft->arch, &code) ||
			      opd_flow_to_return(&text, pc, false, &draft->rule) ==
				      OPD_FLOW_NEVER_RETURNS;

		set_kind(draft, is_end ? OPD_RULE_ROOT : OPD_RULE_DEAD_END);
	} else {
		find_call(draft, query, &text);
	}
}
