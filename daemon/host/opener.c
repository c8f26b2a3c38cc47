#include "daemon/host/opener.h"

#include <errno.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/event/open.h"

enum { MAX_CHANNELS = 64, PARTING_LOOKS = 1000, THREAD_STACK_SIZE = 256 << 10 };

#define MAX_RING_SIZE (UINT64_C(1) << 30)
#define ZFS_MAGIC 0x2fc12fc1
#define BCACHEFS_MAGIC 0xca451a4e
#define PROCESS "/proc/[0-9]*"
#define THREAD PROCESS "/task/[0-9]*"

static const char *const entries[] = { "/proc/kallsyms", "/proc/modules",
				       "/proc/iomem",	 THREAD "/maps",
				       PROCESS "/mem",	 PROCESS "/fd",
				       PROCESS "/root",	 NULL };
static const char *const links[] = { PROCESS "/exe",	     THREAD "/exe",   PROCESS "/root",
				     PROCESS "/map_files/*", PROCESS "/fd/*", NULL };
static const char *const mapped_files[] = { PROCESS "/exe", PROCESS "/map_files/*", NULL };
static const char *const jit_files[] = { "perf-*.map", "jit-*.dump", NULL };

/* Regular files there are windows on the kernel: /proc/kcore even begins as a program does. */
static const uint32_t kernel_systems[] = { PROC_SUPER_MAGIC, SYSFS_MAGIC,      DEBUGFS_MAGIC,
					   TRACEFS_MAGIC,    SECURITYFS_MAGIC, 0 };
/* Any other kind may wait for a server. */
static const uint32_t local_systems[] = { EXT4_SUPER_MAGIC,
					  XFS_SUPER_MAGIC,
					  BTRFS_SUPER_MAGIC,
					  TMPFS_MAGIC,
					  RAMFS_MAGIC,
					  OVERLAYFS_SUPER_MAGIC,
					  SQUASHFS_MAGIC,
					  EROFS_SUPER_MAGIC_V1,
					  F2FS_SUPER_MAGIC,
					  HUGETLBFS_MAGIC,
					  ZFS_MAGIC,
					  BCACHEFS_MAGIC,
					  0 };

struct channel {
	struct opd_opener *opener;
	int fd;
	void *ring; /* the one that is lent, or NULL */
	size_t ring_size;
};

static int refuse(int code)
{
	errno = code;
	return -1;
}

static bool is_among(const char *const *patterns, const char *path)
{
	while (*patterns && fnmatch(*patterns, path, FNM_PATHNAME | FNM_PERIOD) != 0)
		patterns++;
	return *patterns;
}

static bool is_of_kind(const uint32_t *kinds, const struct statfs *system)
{
	while (*kinds && *kinds != (uint32_t)system->f_type)
		kinds++;
	return *kinds;
}

bool opd_is_local_system(const struct statfs *system)
{
	return is_of_kind(local_systems, system);
}

static bool was_chosen(const struct op_event_list *events, const struct perf_event_attr *attr)
{
	op_for_each (event, &events->events)
		op_for_each (target, &event->targets)
			if (attr->type == target->attr.type &&
			    attr->config == target->attr.config &&
			    attr->config1 == target->attr.config1 &&
			    attr->config2 == target->attr.config2)
				return true;
	return false;
}

#define STACK_FIELDS                                                              \
	(PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR | \
	 PERF_SAMPLE_CALLCHAIN)

/* Nothing but our programs writes to it, and they run only at the samples that were granted. */
static int open_bpf_output(const struct opd_opener *opener, const struct opd_request *request)
{
	bool is_of_waits = request->attr.config1 == OPD_OUTPUT_OF_WAITS;
	void *context = is_of_waits ? opener->waits.context : opener->bpf.context;
	bool (*connect_output)(void *, uint32_t, int) =
		is_of_waits ? opener->waits.connect_output : opener->bpf.connect_output;

	if (!context || request->attr.sigtrap || request->cpu < 0 ||
	    request->attr.sample_type & STACK_FIELDS)
		return refuse(EPERM);

	OP_AUTO_CLOSE int fd =
		op_perf_open(&request->attr, (struct op_perf_scope){ -1, request->cpu });

	if (fd >= 0 && !connect_output(context, (uint32_t)request->cpu, fd))
		return -1;
	return op_steal_fd(&fd);
}

/*
 * A cgroup that has been removed takes no new event. One that never fires stands in, so that a
 * worker can start, and wait for the cgroup to be made again.
 */
static int open_silent_event(struct perf_event_attr attr, int cpu)
{
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.mmap = attr.mmap2 = attr.mmap_data = attr.comm = attr.task = 0;
	attr.context_switch = attr.namespaces = attr.cgroup = attr.inherit = 0;
	return op_perf_open(&attr, (struct op_perf_scope){ getpid(), cpu });
}

static int open_event(const struct opd_opener *opener, const struct opd_request *request)
{
	const struct perf_event_attr *attr = &request->attr;
	struct op_perf_scope scope = { request->in_cgroup ? opener->cgroup_fd : request->pid,
				       request->cpu, request->in_cgroup };
	bool samples = attr->type != PERF_TYPE_SOFTWARE || attr->config != PERF_COUNT_SW_DUMMY;
	bool samples_others =
		samples && !request->in_cgroup && request->pid < 0 && !opener->samples_machine;
	bool has_stacks = attr->sample_type & STACK_FIELDS;
	int program_fd = samples_others ? opener->filter_fd : -1;

	if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT)
		return open_bpf_output(opener, request);
	if (samples && has_stacks && opener->bpf.context && opd_attr_suits_bpf(attr))
		program_fd = opener->bpf.program_fd;
	if (attr->sigtrap || (samples && opener->events && !was_chosen(opener->events, attr)) ||
	    (samples_others && has_stacks && opener->filter_fd < 0) ||
	    (samples_others && !attr->disabled))
		return refuse(EPERM);

	OP_AUTO_CLOSE int fd = op_perf_open(attr, scope);

	if (fd < 0 && errno == ENOENT && request->in_cgroup &&
	    op_cgroup_has_gone(opener->cgroup_fd))
		return open_silent_event(*attr, request->cpu);
	if (fd >= 0 && program_fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd))
		return -1;
	return op_steal_fd(&fd);
}

/* So that it is not to be had for /etc/shadow, or for a user's letters. */
static bool may_be_code(int fd, const struct stat *status, const struct opd_request *request)
{
	char magic[SELFMAG];
	/* It is read in any case, to learn here, and not in the worker, whether reading hangs. */
	bool is_elf = op_read_at(fd, magic, SELFMAG, 0) && !memcmp(magic, ELFMAG, SELFMAG);

	return is_elf || (status->st_mode & (S_IXUSR | S_IROTH)) ||
	       is_among(mapped_files, request->path) ||
	       (request->refuses_link && is_among(jit_files, op_basename(request->path)));
}

static int find_file(const struct opd_request *request, int root_fd)
{
	int flags = request->refuses_link ? O_NOFOLLOW : 0;

	if (request->owners.count > OP_MAX_OWNERS)
		return refuse(EINVAL);
	if (request->owners.count)
		return op_open_in_root_for(&request->owners, root_fd, request->path);
	return root_fd >= 0 ? op_file_find_in_root(root_fd, request->path, flags) :
			      open(request->path, O_PATH | O_CLOEXEC | flags);
}

static int open_file(struct opd_opener *opener, const struct opd_request *request, int root_fd,
		     struct opd_reply *reply)
{
	OP_AUTO_CLOSE int path_fd = find_file(request, root_fd);
	struct statfs system;
	struct stat status;

	if (path_fd < 0 || fstatfs(path_fd, &system) || fstat(path_fd, &status))
		return -1;
	if (S_ISLNK(status.st_mode))
		return refuse(ELOOP);
	if (is_of_kind(kernel_systems, &system))
		return refuse(EINVAL);
	if (!op_user_may_read(opener->reader, path_fd, &status))
		return refuse(EACCES);

	OP_AUTO_CLOSE int fd = op_file_reopen_regular(path_fd);

	if (fd >= 0 && !may_be_code(fd, &status, request))
		return refuse(EPERM);
	reply->is_remote = !opd_is_local_system(&system);
	reply->device = status.st_dev;
	if (reply->is_remote)
		opener->has_opened_remote = true;
	return op_steal_fd(&fd);
}

/* A link of /proc would lead to other processes' pipes and files. */
static int find_path(const struct opd_request *request, int dir_fd)
{
	struct open_how how = { O_PATH | O_CLOEXEC | (request->refuses_link ? O_NOFOLLOW : 0U),
				.resolve = RESOLVE_NO_MAGICLINKS };

	return (int)syscall(SYS_openat2, dir_fd < 0 ? AT_FDCWD : dir_fd, request->path, &how,
			    sizeof(how));
}

static int reopen_file(const struct opd_opener *opener, int path_fd)
{
	OP_AUTO_FREE char *path = op_file_path_of(path_fd);
	struct statfs system;
	struct stat status;

	if (!path || fstatfs(path_fd, &system) || fstat(path_fd, &status) ||
	    is_of_kind(kernel_systems, &system))
		return refuse(EACCES);

	bool is_input = opener->is_input(opener->context, path);

	if (is_input && S_ISDIR(status.st_mode))
		return openat(path_fd, ".", O_RDONLY | O_CLOEXEC);

	OP_AUTO_CLOSE int fd = op_file_reopen_regular(path_fd);

	if (fd >= 0 && !is_input && !may_be_code(fd, &status, &(struct opd_request){ 0 }))
		return refuse(EACCES);
	return op_steal_fd(&fd);
}

static int list_bpf(void)
{
	OP_AUTO_FREE struct opd_kernel_region_vec code = { 0 };
	OP_AUTO_CLOSE int fd = memfd_create("bpf", MFD_CLOEXEC);

	opd_list_bpf_functions(&code);
	return fd >= 0 && op_write_all(fd, code.items, code.count * sizeof(*code.items)) ?
		       op_steal_fd(&fd) :
		       -1;
}

/* The entry ends in these two, and the system call's arguments before them are left out. */
static int locate_thread(int32_t tid, struct opd_reply *reply)
{
	OP_AUTO_FREE char *text = op_proc_read(tid, "syscall");
	const char *pc = text ? strrchr(text, ' ') : NULL;
	const char *sp = pc ? memrchr(text, ' ', (size_t)(pc - text)) : NULL;

	if (!sp)
		return ESRCH;
	snprintf(reply->text, sizeof(reply->text), "%s", sp);
	return 0;
}

static int find_folder(int32_t pid, struct opd_reply *reply)
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/%d/cwd", pid);
	return readlink(link, reply->text, sizeof(reply->text) - 1) < 0 ? errno : 0;
}

/* For the requests that give no descriptor. Returns an errno value. */
static int tell(const struct opd_opener *opener, const struct opd_request *request, int given_fd,
		struct opd_reply *reply)
{
	struct statfs system;

	if (request->kind == OPD_READ_LINK && is_among(links, request->path))
		return readlink(request->path, reply->text, sizeof(reply->text) - 1) < 0 ? errno :
											   0;
	if (request->kind == OPD_PROBE_FILE)
		return fstatfs(given_fd, &system) ? errno : 0;
	if (request->kind == OPD_FIND_CGROUP) {
		OP_AUTO_FREE char *path = opd_find_cgroup(request->number);

		snprintf(reply->text, sizeof(reply->text), "%s", path ?: "");
		return path ? 0 : ENOENT;
	}
	if (request->kind == OPD_PLAN_CAPTURE && opener->bpf.context &&
	    opener->bpf.plan_capture(opener->bpf.context, request->pid, &request->capture))
		return 0;
	if (request->kind == OPD_LOCATE_THREAD && opener->locates_threads)
		return locate_thread(request->pid, reply);
	if (request->kind == OPD_FIND_FOLDER && opener->bpf.context && !opener->hides_processes)
		return find_folder(request->pid, reply);
	if (request->kind == OPD_OWN_LISTENER)
		return listen(given_fd, (int)request->number) ? errno : 0;
	return EPERM;
}

int opd_opener_answer(struct opd_opener *opener, struct opd_request *request, int given_fd,
		      struct opd_reply *reply)
{
	int fd = -1;

	*reply = (struct opd_reply){ 0 };
	request->path[sizeof(request->path) - 1] = '\0';
	if (opener->hides_processes && !fnmatch(PROCESS, request->path, 0))
		errno = EPERM;
	else if (request->kind == OPD_FIND_PATH && opener->is_input)
		fd = find_path(request, given_fd);
	else if (request->kind == OPD_REOPEN_FILE && opener->is_input)
		fd = reopen_file(opener, given_fd);
	else if (request->kind == OPD_OPEN_EVENT)
		fd = open_event(opener, request);
	else if (request->kind == OPD_OPEN_PROC && is_among(entries, request->path))
		fd = open(request->path,
			  O_CLOEXEC |
				  (strcmp(op_basename(request->path), "root") ? O_RDONLY : O_PATH));
	else if (request->kind == OPD_OPEN_FILE)
		fd = open_file(opener, request, given_fd, reply);
	else if (request->kind == OPD_LIST_BPF)
		fd = list_bpf();
	else if (request->kind == OPD_SWEEP_WAITS && opener->waits.context)
		fd = opener->waits.open_sweep(opener->waits.context);
	else
		errno = tell(opener, request, given_fd, reply);
	reply->error = fd < 0 ? errno : 0;
	return fd;
}

/* Returns an errno value. The pages are never touched here. */
static int lend_ring(struct channel *channel, int event_fd, uint64_t size)
{
	uint64_t id;

	if (channel->ring)
		munmap(op_steal(channel->ring), channel->ring_size);
	if (!size)
		return 0;
	if (size > MAX_RING_SIZE || ioctl(event_fd, PERF_EVENT_IOC_ID, &id))
		return EINVAL;

	void *ring = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, event_fd, 0);

	if (ring == MAP_FAILED)
		return errno;
	channel->ring = ring;
	channel->ring_size = (size_t)size;
	return 0;
}

static int open_channel(struct opd_opener *opener, struct opd_reply *reply)
{
	int ends[2] = { -1, -1 };

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ||
	    !opd_opener_serve(opener, ends[0])) {
		reply->error = errno;
		op_cleanup_close(&ends[1]);
	}
	return ends[1];
}

static bool serve_one(struct channel *channel)
{
	struct opd_request request;
	struct opd_reply reply = { 0 };
	OP_AUTO_CLOSE int given_fd = -1, fd = -1;

	if (!opd_message_receive(channel->fd, &request, sizeof(request), &given_fd))
		return false;
	if (request.kind == OPD_OPEN_CHANNEL)
		fd = open_channel(channel->opener, &reply);
	else if (request.kind == OPD_LEND_RING)
		reply.error = lend_ring(channel, given_fd, request.number);
	else
		fd = opd_opener_answer(channel->opener, &request, given_fd, &reply);
	return opd_message_send(channel->fd, &reply, sizeof(reply), fd);
}

static void *serve(void *context)
{
	OP_AUTO_FREE struct channel *channel = context;

	opd_message_send(channel->fd, &(pid_t){ gettid() }, sizeof(pid_t), -1);
	while (serve_one(channel))
		continue;
	lend_ring(channel, -1, 0);
	close(channel->fd);
	channel->opener->channel_count--;
	return NULL;
}

bool opd_opener_serve(struct opd_opener *opener, int socket_fd)
{
	OP_AUTO_FREE struct channel *channel = op_new(struct channel);
	pthread_attr_t attributes;
	pthread_t thread;

	*channel = (struct channel){ opener, socket_fd };
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	errno = ++opener->channel_count > MAX_CHANNELS ?
			EAGAIN :
			pthread_create(&thread, &attributes, serve, channel);
	pthread_attr_destroy(&attributes);
	if (!errno)
		return op_steal(channel);
	opener->channel_count--;
	close(socket_fd);
	return false;
}

bool opd_opener_is_busy(const struct opd_opener *opener)
{
	/* A thread takes a moment to notice that its socket has closed. */
	for (int i = 0; i < PARTING_LOOKS && opener->channel_count; i++)
		usleep(100);
	return opener->channel_count;
}
