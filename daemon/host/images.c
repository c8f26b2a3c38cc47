/*
 * Opening the files that processes have mapped, wherever their roots are and whatever became of the
 * paths.
 */
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "daemon/host/linux.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/elf/inspect.h"

enum { MAX_VDSO_SIZE = 1 << 20, MAX_SEARCHED_DESCRIPTORS = 1024, OWN_PROCESS = INT32_MIN };

static int open_path(struct opd_door *door, int root_fd, const char *path,
		     const struct opd_mmap *mapping)
{
	return opd_door_open_file(
		door, &(struct opd_file_request){ path, root_fd, .device = mapping->device });
}

static int open_in_root(struct opd_door *door, int32_t pid, const struct opd_mmap *mapping)
{
	OP_AUTO_CLOSE int root_fd = opd_linux_open_root(door, pid);

	return root_fd < 0 ? -1 : open_path(door, root_fd, mapping->path, mapping);
}

/* The device is not compared: on overlayfs and btrfs, stat() gives another than the mapping has. */
static bool is_mapped_file(int fd, const struct stat *status, const struct opd_mmap *mapping)
{
	struct op_elf_info elf;

	if (!mapping->build_id.size)
		return status->st_ino == mapping->inode;

	OP_AUTO(op_error) *error = op_elf_inspect(fd, &elf);

	return !error && op_id_equal(&elf.build_id, &mapping->build_id);
}

/* A change that is dated in the future tells only of another clock. */
static bool is_after(struct timespec time, uint64_t mapped_wall_ns)
{
	return op_timespec_ns(time) > mapped_wall_ns &&
	       op_timespec_ns(time) <= op_clock_ns(CLOCK_REALTIME);
}

/* Many kernels record the inode of the layer below, whose number stat() may not give. */
static bool is_on_overlay(int fd)
{
	struct statfs system;

	return !fstatfs(fd, &system) && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

/*
 * Through the process itself, which works for a deleted file too. Unlinking changes only the ctime.
 */
static int open_link(struct opd_door *door, const char *link, const struct opd_mmap *mapping,
		     uint64_t mapped_wall_ns)
{
	OP_AUTO_CLOSE int fd = open_path(door, -1, link, mapping);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -1;

	bool was_touched = is_after(status.st_ctim, mapped_wall_ns);

	if (is_mapped_file(fd, &status, mapping))
		return was_touched && is_after(status.st_mtim, mapped_wall_ns) ? -1 :
										 op_steal_fd(&fd);
	return !was_touched && is_on_overlay(fd) &&
			       opd_linux_link_leads_to(door, link, mapping->path) ?
		       op_steal_fd(&fd) :
		       -1;
}

/* For a file that was found by its path. The ctime guards against an inode given out again. */
static int checked(int fd, const struct opd_mmap *mapping, uint64_t mapped_wall_ns)
{
	struct stat status;

	if (fd >= 0 && (fstat(fd, &status) < 0 || !is_mapped_file(fd, &status, mapping) ||
			is_after(status.st_ctim, mapped_wall_ns)))
		op_cleanup_close(&fd);
	return fd;
}

/* A process often keeps open the memfd or unlinked file that it has mapped. */
static int open_descriptor(struct opd_door *door, int32_t pid, const struct opd_mmap *mapping,
			   uint64_t mapped_wall_ns)
{
	OP_AUTO_FREE char *folder = op_asprintf("/proc/%d/fd", pid);
	OP_AUTO_CLOSEDIR DIR *dir = fdopendir(opd_door_open_proc(door, "%s", folder));
	const struct dirent *entry;
	int fd = -1;

	for (int i = 0; dir && fd < 0 && i < MAX_SEARCHED_DESCRIPTORS && (entry = readdir(dir));
	     i++) {
		OP_AUTO_FREE char *link = op_asprintf("%s/%s", folder, entry->d_name);

		if (opd_linux_link_leads_to(door, link, mapping->path))
			fd = open_link(door, link, mapping, mapped_wall_ns);
	}
	return fd;
}

int opd_linux_open_image(void *context, int32_t pid, const struct opd_mmap *mapping,
			 uint64_t time_ns)
{
	uint64_t mapped_wall_ns = time_ns == OPD_ANY_TIME ?
					  UINT64_MAX :
					  time_ns + (uint64_t)opd_linux_wall_offset_ns(context);
	struct opd_door *door = context;
	char link[OPD_PROC_LINK_SIZE];

	opd_linux_mapping_link(pid, mapping, link);

	/* Only root may follow map_files. */
	int fd = open_link(door, link, mapping, mapped_wall_ns);

	if (fd < 0)
		fd = checked(open_in_root(door, pid, mapping), mapping, mapped_wall_ns);
	if (fd < 0)
		fd = checked(open_path(door, -1, mapping->path, mapping), mapping, mapped_wall_ns);
	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	if (fd < 0)
		fd = open_link(door, link, mapping, mapped_wall_ns);
	return fd < 0 ? open_descriptor(door, pid, mapping, mapped_wall_ns) : fd;
}

/* Unlike process_vm_readv(), this does not wait on a userfaultfd that the process never answers. */
bool opd_linux_read_memory(void *context, int32_t pid, uint64_t runtime_addr, void *ret,
			   size_t size)
{
	OP_AUTO_CLOSE int fd = pid == OWN_PROCESS ?
				       open("/proc/self/mem", O_RDONLY | O_CLOEXEC) :
				       opd_door_open_proc(context, "/proc/%d/mem", pid);

	return fd >= 0 && op_read_at(fd, ret, size, runtime_addr);
}

int opd_linux_open_vdso(void *context, int32_t pid, const struct opd_mmap *mapping)
{
	uint64_t size = mapping->end - mapping->start, own_addr = getauxval(AT_SYSINFO_EHDR);
	/* Every process of our own word size has the one that we have. */
	bool is_like_ours = (mapping->end >> 32 != 0) == (own_addr >> 32 != 0);

	if (size < SELFMAG || size > MAX_VDSO_SIZE)
		return -1;

	OP_AUTO_FREE void *bytes = op_malloc(size);
	OP_AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);
	bool found = opd_linux_read_memory(context, is_like_ours ? OWN_PROCESS : pid,
					   is_like_ours ? own_addr : mapping->start, bytes, size) &&
		     !memcmp(bytes, ELFMAG, SELFMAG);

	return found && fd >= 0 && op_write_all(fd, bytes, size) ? op_steal_fd(&fd) : -1;
}
