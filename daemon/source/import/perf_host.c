#include "daemon/source/import/perf_host.h"

#include <elf.h>
#include <errno.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "daemon/source/import/search.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/elf/inspect.h"

static uint16_t machine_of(const char *arch)
{
	static const struct {
		const char *prefix;
		uint16_t machine;
	} machines[] = {
		{ "x86_64", EM_X86_64 }, { "aarch64", EM_AARCH64 }, { "arm64", EM_AARCH64 },
		{ "arm", EM_ARM },	 { "i", EM_386 },	    { "ppc64", EM_PPC64 },
		{ "riscv", EM_RISCV },	 { "mips", EM_MIPS },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(machines); i++)
		if (op_starts_with(arch, machines[i].prefix))
			return machines[i].machine;
	return EM_NONE;
}

/* A file of perf's build-id cache, or NULL. */
static char *cache_path(const struct opd_perf_host *host, const struct op_id *build_id,
			const char *file)
{
	char hex[OP_ID_HEX_SIZE];

	if (!host->options->build_id_cache || !build_id->size)
		return NULL;
	op_id_format(build_id, hex);
	return op_asprintf("%s/.build-id/%.2s/%s/%s", host->options->build_id_cache, hex, hex + 2,
			   file);
}

/* Returns `fd` if it has the build-id, and otherwise closes it. */
static int keep_if_build(int fd, const struct op_id *build_id)
{
	OP_AUTO_CLOSE int guarded = fd;
	struct op_elf_info elf;

	if (fd < 0)
		return -1;

	OP_AUTO(op_error) *error = op_elf_inspect(fd, &elf);

	return !error && op_id_equal(&elf.build_id, build_id) ? op_steal_fd(&guarded) : -1;
}

static int open_by_build_id(const struct opd_perf_host *host, const struct opd_mmap *mapping,
			    const char *cached_as)
{
	OP_AUTO_STRINGS paths = { 0 };
	char *cached = cache_path(host, &mapping->build_id, cached_as);

	opd_search_paths(host->options, mapping->path, &paths);
	if (cached)
		op_vec_push(&paths, cached);
	op_for_each (path, &paths) {
		int fd = keep_if_build(op_file_open_regular(AT_FDCWD, *path), &mapping->build_id);

		if (fd >= 0)
			return fd;
	}
	return -1;
}

/* Overlays and subvolumes show stat() another device, and not every file system has generations. */
static bool is_same_inode(const struct opd_perf_host *host, int fd, const struct stat *status,
			  const struct opd_mmap *mapping)
{
	long generation = 0;

	if (!mapping->inode || mapping->inode != status->st_ino)
		return false;
	if (mapping->inode_generation && !ioctl(fd, FS_IOC_GETVERSION, &generation))
		return (uint32_t)generation == (uint32_t)mapping->inode_generation;
	return host->clock.is_this_boot ||
	       (host->header->hostname && mapping->device == status->st_dev);
}

static int open_by_inode(const struct opd_perf_host *host, const struct opd_mmap *mapping,
			 uint64_t time_ns)
{
	struct stat status;

	if (!host->clock.may_be_local)
		return -1;

	OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, mapping->path);

	if (fd < 0 || fstat(fd, &status) || !is_same_inode(host, fd, &status, mapping) ||
	    op_timespec_ns(status.st_ctim) > opd_perf_clock_wall_ns(&host->clock, time_ns))
		return -1;
	return op_steal_fd(&fd);
}

/*
 * The user's word is not taken for a file that is not ELF, or that ends before the mapping begins.
 */
static int open_on_trust(const struct opd_perf_host *host, const struct opd_mmap *mapping)
{
	OP_AUTO_STRINGS paths = { 0 };
	struct op_elf_info elf;
	struct stat status;

	opd_search_forced_paths(host->options, mapping->path, &paths);
	op_for_each (path, &paths) {
		OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, *path);

		if (fd < 0 || fstat(fd, &status) ||
		    (uint64_t)status.st_size <= mapping->file_offset)
			continue;

		OP_AUTO(op_error) *error = op_elf_inspect(fd, &elf);

		if (!error)
			return op_steal_fd(&fd);
	}
	return -1;
}

static int open_image(void *context, int32_t pid OP_UNUSED, const struct opd_mmap *mapping,
		      uint64_t time_ns)
{
	struct opd_perf_host *host = context;

	if (mapping->build_id.size)
		return open_by_build_id(host, mapping, "elf");
	if (*mapping->path != '/')
		return -1;

	struct opd_perf_file *file = op_table_row(
		&host->files, inode, { .path = op_intern(&host->header->strings, mapping->path) });
	int fd = open_by_inode(host, mapping, time_ns);

	/* The user can vouch for one file under a path, and we cannot tell for which. */
	if (fd < 0 && !file->is_several)
		fd = open_on_trust(host, mapping);
	file->is_missing |= fd < 0;
	return fd;
}

static int open_own_vdso(const struct opd_perf_host *host, const struct opd_mmap *mapping)
{
	struct opd_mmap own = { .path = mapping->path, .start = getauxval(AT_SYSINFO_EHDR) };

	own.end = own.start + (mapping->end - mapping->start);
	if (!host->local || !host->local->open_vdso ||
	    (mapping->end >> 32 != 0) != (own.end >> 32 != 0))
		return -1;
	return host->local->open_vdso(host->local->context, getpid(), &own);
}

static int open_vdso(void *context, int32_t pid OP_UNUSED, const struct opd_mmap *mapping)
{
	const struct opd_perf_host *host = context;

	if (!mapping->build_id.size)
		return host->clock.is_this_boot ? open_own_vdso(host, mapping) : -1;

	int fd = open_by_build_id(host, mapping, "vdso");

	return fd >= 0 ? fd : keep_if_build(open_own_vdso(host, mapping), &mapping->build_id);
}

static int open_root(void *context, int32_t pid OP_UNUSED)
{
	const struct opd_perf_host *host = context;
	const char *root = host->options->root;

	if (!root && !host->clock.is_this_boot)
		return -1;
	return op_file_find(AT_FDCWD, root ?: "/", O_DIRECTORY);
}

static int64_t wall_offset_ns(void *context)
{
	return ((const struct opd_perf_host *)context)->clock.wall_offset_ns;
}

static void describe_kernel(void *context, struct opd_kernel_info *ret)
{
	*ret = ((const struct opd_perf_host *)context)->kernel;
}

/* The mapping's path ends in a symbol, and its offset is where that lay. */
static bool has_recorded_text(const struct opd_perf_host *host, const char *kallsyms_path)
{
	const struct opd_mmap *text = &host->kernel_text;

	return kallsyms_path && text->path && text->file_offset &&
	       opd_search_kallsyms(host->options->door, kallsyms_path,
				   text->path + strlen(OPD_PERF_KERNEL_PATH)) == text->file_offset;
}

static bool offer_running_kernel(struct opd_perf_host *host)
{
	struct opd_kernel_info running = { 0 };

	if (!host->local)
		return false;
	host->local->describe_kernel(host->options->door, &running);
	if (host->kernel.build_id.size ? !op_id_equal(&host->kernel.build_id, &running.build_id) :
					 !host->clock.is_this_boot)
		return false;
	if (!has_recorded_text(host, host->local->kallsyms_path))
		return false;
	host->kernel.boot_id = running.boot_id;
	host->kernel.build_id = running.build_id;
	host->kallsyms_path = op_strdup(host->local->kallsyms_path);
	return true;
}

static struct op_error *offer_given_kallsyms(struct opd_perf_host *host, const char *path)
{
	OP_AUTO_CLOSE int fd = opd_search_open_kallsyms(host->options->door, path);

	if (fd < 0)
		return op_error_errno("cannot open %s", path);
	if (!has_recorded_text(host, path))
		return op_error_new(EINVAL,
				    "%s does not have the kernel where the recording does; copy "
				    "/proc/kallsyms as root, in the boot that was recorded",
				    path);
	host->kallsyms_path = op_strdup(path);
	return host->kernel.build_id.size ? NULL : op_file_content_id(fd, &host->kernel.boot_id);
}

static struct op_error *choose_kallsyms(struct opd_perf_host *host)
{
	const struct opd_perf_binary *listed =
		opd_perf_binary_find(host->header, OPD_PERF_KERNEL_PATH);

	/* With no word of where the kernel lay, its text is empty and its samples are unknown. */
	if (!host->kernel_text.path)
		host->kernel.text_start = host->kernel.text_end = 1;
	host->kernel.build_id = host->kernel_text.build_id;
	if (!host->kernel.build_id.size && listed && !listed->doubtful)
		host->kernel.build_id = listed->build_id;
	if (host->options->kallsyms)
		return offer_given_kallsyms(host, host->options->kallsyms);
	if (offer_running_kernel(host))
		return NULL;

	OP_AUTO_FREE char *cached = cache_path(host, &host->kernel.build_id, "kallsyms");

	if (has_recorded_text(host, cached))
		host->kallsyms_path = op_steal(cached);
	return NULL;
}

static void doubt_changed_files(struct opd_perf_host *host)
{
	uint64_t start_wall_ns = opd_perf_clock_wall_ns(&host->clock, 0);
	/* perf's cache links to each file, which changes its ctime, just before the last write. */
	uint64_t end_wall_ns =
		OP_MAX(opd_perf_clock_wall_ns(&host->clock, host->clock.last_time_ns),
		       host->clock.written_wall_ns);
	struct stat status;

	op_for_each (binary, &host->header->binaries) {
		if (!binary->mapped || op_file_stat(binary->path, &status))
			continue;

		uint64_t change_wall_ns = op_timespec_ns(status.st_ctim);

		if (change_wall_ns <= start_wall_ns || change_wall_ns > end_wall_ns)
			continue;

		/* One that was built, and only then run, is what perf read. */
		if (status.st_ino != binary->inode ||
		    op_timespec_ns(status.st_mtim) >
			    opd_perf_clock_wall_ns(&host->clock, binary->first_time_ns))
			binary->doubtful = true;
	}
}

struct op_error *opd_perf_host_init(struct opd_perf_host *host)
{
	const char *arch = host->header->arch;

	if (host->clock.may_be_local)
		host->local = &opd_linux_host;
	if (host->clock.is_this_boot)
		doubt_changed_files(host);
	OP_TRY(choose_kallsyms(host));
	host->host = (struct opd_host){
		.context = host,
		.machine = host->local ? host->local->machine : machine_of(arch ? arch : ""),
		.kallsyms_path = host->kallsyms_path,
		.wall_offset_ns = wall_offset_ns,
		.open_image = open_image,
		.open_vdso = open_vdso,
		.open_root = open_root,
		.describe_kernel = describe_kernel,
	};
	return NULL;
}

void opd_perf_host_deinit(struct opd_perf_host *host)
{
	free(op_steal(host->kallsyms_path));
	op_table_deinit(&host->files);
}

void opd_perf_host_advise(const struct opd_perf_host *host)
{
	const struct opd_import_options *options = host->options;
	const char *example = NULL;
	size_t count = 0;

	op_for_each (file, &host->files) {
		if (file->is_missing && file->is_several && options->force) {
			op_notify(options->notifier, OP_WARNING,
				  "%s was more than one file during the recording, so --force does "
				  "not name it; record with perf record --buildid-mmap",
				  file->path);
		} else if (file->is_missing && !file->is_several) {
			example = example ?: file->path;
			count++;
		}
	}
	if (count)
		op_notify(
			options->notifier, OP_INFO,
			"%zu sampled file%s no names, such as %s, since perf recorded no build-id; %s",
			count, count == 1 ? " has" : "s have", example,
			options->force ? "put the builds that ran under --root or in --image-path" :
					 "to vouch for the builds that ran, import again with "
					 "--force and --root or --image-path");
}
