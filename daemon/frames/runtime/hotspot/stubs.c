/* The parts of the blobs that hold many routines: the interpreter, and the JVM's stubs. */
#include "daemon/frames/runtime/hotspot/jvm.h"
#include "libop/base/text.h"

enum { MAX_CODELETS = 1024, MAX_STUBS = 2048 };

/* StubCodeDesc is not in the tables. Its ranges are believed only if they lie in the blob. */
enum { STUB_NEXT = 0, STUB_NAME = 16, STUB_START = 24, STUB_END = 32, STUB_SIZE = 40 };

/* Its codelets lie end to end, and each begins with its size and a description. */
static void read_interpreter(struct opd_jvm *jvm, struct opd_jvm_blob *blob)
{
	const struct opd_jvm_layout *layout = &jvm->layout;
	struct opd_vm *vm = jvm->vm;
	uint64_t queue = opd_vm_read_uint(vm, layout->interpreter, 8);
	uint64_t at = opd_vm_read_uint(vm, queue + layout->queue_buffer, 8);
	uint64_t end = at + opd_vm_read_uint(vm, queue + layout->queue_end, 4);

	for (unsigned count = 0; count < MAX_CODELETS && at < end; count++) {
		struct opd_jvm_part part = { at, at + opd_vm_read_uint(
							      vm, at + layout->codelet_size, 4) };
		uint64_t description = opd_vm_read_uint(vm, at + layout->codelet_description, 8);

		if (part.end <= at)
			return;
		at = part.end;
		if (!opd_vm_read_string(vm, description, part.name, sizeof(part.name)))
			continue;
		if (op_starts_with(part.name, "method entry point"))
			part.kind = OPD_JVM_PART_METHOD_ENTRY;
		else if (op_ends_with(part.name, "return") ||
			 !strcmp(part.name, "return_register_finalizer"))
			part.kind = OPD_JVM_PART_METHOD_EXIT;
		else
			continue;
		op_vec_push(&blob->parts, part);
	}
}

static void read_stubs(struct opd_jvm *jvm, struct opd_jvm_blob *blob)
{
	const struct opd_jvm_symbols *symbols = jvm->vm->layout;
	uint64_t at = symbols->stub_list ?
			      opd_vm_read_uint(jvm->vm, jvm->vm->bias + symbols->stub_list, 8) :
			      0;
	struct opd_jvm_copy stub;

	for (unsigned count = 0; count < MAX_STUBS && opd_jvm_read_copy(jvm, at, STUB_SIZE, &stub);
	     count++) {
		struct opd_jvm_part part = { opd_jvm_field(&stub, STUB_START, 8),
					     opd_jvm_field(&stub, STUB_END, 8) };

		if (blob->code_start <= part.start && part.start < part.end &&
		    part.end <= blob->end &&
		    opd_vm_read_string(jvm->vm, opd_jvm_field(&stub, STUB_NAME, 8), part.name,
				       sizeof(part.name)))
			op_vec_push(&blob->parts, part);
		at = opd_jvm_field(&stub, STUB_NEXT, 8);
	}
}

void opd_jvm_read_parts(struct opd_jvm *jvm, struct opd_jvm_blob *blob)
{
	if (blob->kind == OPD_JVM_INTERPRETER)
		read_interpreter(jvm, blob);
	else if (op_starts_with(blob->name, "StubRoutines"))
		read_stubs(jvm, blob);
}

const struct opd_jvm_part *opd_jvm_part_at(const struct opd_jvm_blob *blob, uint64_t runtime_addr)
{
	op_for_each (part, &blob->parts)
		if (part->start <= runtime_addr && runtime_addr < part->end)
			return part;
	return NULL;
}
