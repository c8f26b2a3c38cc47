/*
 * slow_mount FOLDER FILE: a FUSE file system in which every name is a copy of FILE. It speaks the
 * kernel's protocol itself. Stop it with SIGSTOP, and the mount hangs.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MAX_READ = 1 << 17, FILE_NODE = 2 };

static char request[2 * MAX_READ], contents[MAX_READ];

static void answer(int fd, int error, const void *body, size_t size)
{
	struct fuse_out_header header = { (uint32_t)(sizeof(header) + size), -error,
					  ((struct fuse_in_header *)request)->unique };

	writev(fd, (struct iovec[]){ { &header, sizeof(header) }, { (void *)body, size } }, 2);
}

int main(int argc, char **argv)
{
	int fd = open("/dev/fuse", O_RDWR), file = open(argv[argc - 1], O_RDONLY);
	const struct fuse_in_header *header = (void *)request;
	const struct fuse_read_in *part = (const void *)(header + 1);
	char options[128];
	struct stat status;

	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0", fd);
	if (fstat(file, &status) || mount("slow", argv[1], "fuse", 0, options))
		return perror("slow_mount"), 1;

	struct fuse_attr folder = { .ino = FUSE_ROOT_ID, .mode = S_IFDIR | 0755, .nlink = 2 };
	struct fuse_attr copy = { .ino = FILE_NODE,
				  .size = (uint64_t)status.st_size,
				  .mode = S_IFREG | 0755,
				  .nlink = 1 };

	while (read(fd, request, sizeof(request)) > 0 || errno == EINTR || errno == ENOENT) {
		switch (header->opcode) {
		case FUSE_INIT:
			answer(fd, 0, &(struct fuse_init_out){ FUSE_KERNEL_VERSION, 23 },
			       sizeof(struct fuse_init_out));
			break;
		case FUSE_LOOKUP:
			answer(fd, 0, &(struct fuse_entry_out){ FILE_NODE, .attr = copy },
			       sizeof(struct fuse_entry_out));
			break;
		case FUSE_GETATTR:
			answer(fd, 0,
			       &(struct fuse_attr_out){
				       .attr = header->nodeid == FILE_NODE ? copy : folder },
			       sizeof(struct fuse_attr_out));
			break;
		case FUSE_OPEN:
			answer(fd, 0, &(struct fuse_open_out){ .open_flags = FOPEN_KEEP_CACHE },
			       sizeof(struct fuse_open_out));
			break;
		case FUSE_READ:
			answer(fd, 0, contents,
			       (size_t)pread(file, contents, part->size, (off_t)part->offset));
			break;
		case FUSE_STATFS:
			answer(fd, 0, &(struct fuse_statfs_out){ 0 },
			       sizeof(struct fuse_statfs_out));
			break;
		case FUSE_FLUSH:
		case FUSE_RELEASE:
			answer(fd, 0, NULL, 0);
			break;
		case FUSE_FORGET:
		case FUSE_BATCH_FORGET:
		case FUSE_INTERRUPT:
			break;
		default:
			answer(fd, ENOSYS, NULL, 0);
		}
	}
	return 0;
}
