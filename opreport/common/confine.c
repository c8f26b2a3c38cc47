#include "opreport/common/confine.h"

#include "libop/base/file.h"
#include "libop/confine/confine.h"
#include "libpp/symbol/debuginfod.h"

static struct op_error *confine(const struct op_reading *reading, int folder_fd, bool has_server)
{
	struct op_confinement confinement = { OP_READS_EVERYTHING };
	OP_AUTO_CLOSE int cache_fd = pp_debuginfod_open_cache();

	if (cache_fd >= 0)
		confinement.folder_fds[confinement.folder_count++] = cache_fd;
	if (folder_fd >= 0)
		confinement.folder_fds[confinement.folder_count++] = folder_fd;
	confinement.uses_network = has_server || cache_fd >= 0;
	return op_confine(&confinement, reading->notifier);
}

struct op_error *op_reading_confine(const struct op_reading *reading, struct op_output *output)
{
	if (!op_is_privileged())
		return NULL;
	OP_TRY(op_output_delegate(output));
	return confine(reading, output->folder_fd, reading->server.url);
}

struct op_error *op_sending_confine(const struct op_reading *reading, const char *state_dir)
{
	if (!op_is_privileged())
		return NULL;
	if (!state_dir)
		return confine(reading, -1, true);
	OP_TRY(op_make_dirs(state_dir, 0700));

	OP_AUTO_CLOSE int fd = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? op_error_errno("cannot open %s", state_dir) : confine(reading, fd, true);
}
