#include "daemon/collect/modules.h"

#include <sys/mman.h>

#include "libop/base/file.h"

void opd_module_listing_deinit(struct opd_module_listing *listing)
{
	if (listing->copy)
		fclose(listing->copy);
	*listing = (struct opd_module_listing){ 0 };
}

static FILE *copy_modules(const struct opd_host *host)
{
	int fd = host->open_kallsyms(host->context, host->kallsyms_path);
	OP_AUTO_FCLOSE FILE *kallsyms = fd < 0 ? NULL : fdopen(fd, "r");
	OP_AUTO_FCLOSE FILE *copy =
		kallsyms ? fdopen(memfd_create("modules", MFD_CLOEXEC), "w") : NULL;
	OP_AUTO_FREE char *line = NULL;

	if (!copy)
		return NULL;
	for (size_t size = 0; getline(&line, &size, kallsyms) > 0;)
		if (strchr(line, '['))
			fputs(line, copy);
	return ferror(kallsyms) || fflush(copy) || ferror(copy) ? NULL : op_steal(copy);
}

int opd_module_listing_open(struct opd_module_listing *listing, const struct opd_host *host,
			    const struct opd_image *module)
{
	/* An earlier copy may have another build of it at the same address. */
	if (!listing->copy || module->listed_ns >= listing->began_ns) {
		opd_module_listing_deinit(listing);
		listing->began_ns = host->now_ns(host->context);
		listing->copy = copy_modules(host);
	}
	listing->was_used = true;
	if (!listing->copy || lseek(fileno(listing->copy), 0, SEEK_SET))
		return -1;
	return fcntl(fileno(listing->copy), F_DUPFD_CLOEXEC, 0);
}

void opd_module_listing_age(struct opd_module_listing *listing)
{
	if (!listing->was_used)
		opd_module_listing_deinit(listing);
	listing->was_used = false;
}
