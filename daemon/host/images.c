/* Opening the files that processes have mapped, wherever their roots are and whatever became of the
 * paths. */
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/host/linux.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/elf/inspect.h"

enum { MAX_VDSO_SIZE = 1 << 20, OWN_PROCESS = INT32_MIN };

int opd_linux_open_root(void *context OP_UNUSED, int32_t pid)
{
	return op_proc_open_root(pid);
}

static int open_in_root(int32_t pid, const char *path)
{
	OP_AUTO_CLOSE int root_fd = op_proc_open_root(pid);

	return root_fd < 0 ? -1 : op_file_open_in_root(root_fd, path);
}

/*
 * The device is not compared: on overlayfs and btrfs, stat() gives another than the mapping has.
 * `changed_by_wall_ns` guards against an inode that was written over or given out again.
 */
static bool is_mapped_file(int fd, const struct opd_mmap *mapping, uint64_t changed_by_wall_ns)
{
	struct op_elf_info elf;
	struct stat status;

	if (mapping->build_id.size) {
		OP_AUTO(op_error) *error = op_elf_inspect(fd, &elf);

		return !error && op_id_equal(&elf.build_id, &mapping->build_id);
	}
	return fstat(fd, &status) == 0 && status.st_ino == mapping->inode &&
	       op_timespec_ns(status.st_ctim) <= changed_by_wall_ns;
}

static int checked(int fd, const struct opd_mmap *mapping, uint64_t changed_by_wall_ns)
{
	if (fd >= 0 && !is_mapped_file(fd, mapping, changed_by_wall_ns))
		op_cleanup_close(&fd);
	return fd;
}

/* Through the process itself, which works for a deleted file too. Unlinking changes only the ctime.
 */
static int open_held(const char *link, const struct opd_mmap *mapping, uint64_t mapped_wall_ns)
{
	OP_AUTO_CLOSE int fd = checked(op_file_open_regular(AT_FDCWD, link), mapping, UINT64_MAX);
	struct stat status;

	if (fd < 0 || mapping->build_id.size)
		return op_steal_fd(&fd);
	if (fstat(fd, &status) < 0 || (op_timespec_ns(status.st_mtim) > mapped_wall_ns &&
				       op_timespec_ns(status.st_ctim) > mapped_wall_ns))
		return -1;
	return op_steal_fd(&fd);
}

/* A change that is dated in the future tells only of another clock. */
static bool may_have_new_names(int fd, uint64_t mapped_wall_ns)
{
	struct stat status;

	return fstat(fd, &status) == 0 && op_timespec_ns(status.st_ctim) > mapped_wall_ns &&
	       op_timespec_ns(status.st_ctim) <= op_clock_ns(CLOCK_REALTIME) &&
	       op_file_has_loose_names(fd);
}

static int open_by_path(int32_t pid, const struct opd_mmap *mapping, uint64_t mapped_wall_ns)
{
	OP_AUTO_CLOSE int fd = checked(open_in_root(pid, mapping->path), mapping, mapped_wall_ns);

	if (fd < 0)
		fd = checked(op_file_open_regular(AT_FDCWD, mapping->path), mapping,
			     mapped_wall_ns);
	return fd >= 0 && may_have_new_names(fd, mapped_wall_ns) ? OPD_FILE_REPLACED :
								   op_steal_fd(&fd);
}

int opd_linux_open_image(void *context, int32_t pid, const struct opd_mmap *mapping,
			 uint64_t time_ns)
{
	uint64_t mapped_wall_ns = time_ns + (uint64_t)opd_linux_wall_offset_ns(context);
	char link[96];

	snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
		 mapping->end);

	int fd = open_held(link, mapping, mapped_wall_ns);

	if (fd < 0)
		fd = open_by_path(pid, mapping, mapped_wall_ns);
	if (fd >= 0)
		return fd;
	/* Only root may follow map_files. */
	snprintf(link, sizeof(link), "/proc/%d/exe", pid);

	int program_fd = open_held(link, mapping, mapped_wall_ns);

	return program_fd >= 0 ? program_fd : fd;
}

/* Unlike process_vm_readv(), this does not wait on a userfaultfd that the process never answers. */
bool opd_linux_read_memory(void *context OP_UNUSED, int32_t pid, uint64_t runtime_addr, void *ret,
			   size_t size)
{
	char path[32];

	if (pid == OWN_PROCESS)
		snprintf(path, sizeof(path), "/proc/self/mem");
	else
		snprintf(path, sizeof(path), "/proc/%d/mem", pid);

	OP_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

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
