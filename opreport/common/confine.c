#include "opreport/common/confine.h"

#include "libop/confine/confine.h"
#include "libpp/symbol/debuginfod.h"

struct op_error *op_reading_confine(const struct op_reading *reading, struct op_output *output)
{
	struct op_confinement confinement = { OP_READS_EVERYTHING };

	if (!op_is_privileged())
		return NULL;

	OP_AUTO_CLOSE int cache_fd = pp_debuginfod_open_cache();

	if (cache_fd >= 0)
		confinement.folder_fds[confinement.folder_count++] = cache_fd;
	if (output->folder_fd >= 0)
		confinement.folder_fds[confinement.folder_count++] = output->folder_fd;
	confinement.uses_network = reading->server.url || cache_fd >= 0;
	OP_TRY(op_output_delegate(output));
	return op_confine(&confinement, reading->notifier);
}
