/* A symbol's name, through each style of demangling. */
#include "libpp/symbol/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	OP_AUTO_FREE char *name = op_strndup((const char *)data, size);

	free(pp_demangle_name(name, PP_DEMANGLE_SMART));
	free(pp_demangle_bare(name));
	return 0;
}
