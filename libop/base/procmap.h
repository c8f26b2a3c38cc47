/* PROCMAP_QUERY, the ioctl of /proc/PID/maps in Linux 6.11, which older headers lack. */
#ifndef OP_BASE_PROCMAP_H
#define OP_BASE_PROCMAP_H

#include <stdint.h>
#include <sys/ioctl.h>

struct op_procmap_query {
	uint64_t size, query_flags, query_addr;
	uint64_t start, end, flags, page_size, file_offset, inode;
	uint32_t major, minor, name_size, build_id_size;
	uint64_t name_addr, build_id_addr;
};

#define OP_PROCMAP_QUERY _IOWR('f', 17, struct op_procmap_query)

#endif
