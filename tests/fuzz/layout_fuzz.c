/* A kernel's BTF, searched for the fields of one structure. */
#include "daemon/source/bpf/layout.h"
#include "tests/fuzz/symtab_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	OP_AUTO_CLOSE int fd = file_holding(data, size);
	struct btf *own = btf__new_empty();
	int number = btf__add_int(own, "int", 4, BTF_INT_SIGNED);
	int unnamed = btf__add_struct(own, NULL, 4);

	btf__add_field(own, "base", number, 0, 0);
	btf__add_struct(own, "task", 8);
	btf__add_field(own, "pid", number, 0, 0);
	btf__add_field(own, "thread", unnamed, 32, 0);
	btf__free(opd_btf_lay_out(own, fd));
	btf__free(own);
	return 0;
}
