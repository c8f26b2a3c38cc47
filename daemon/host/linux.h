/* The parts of opd_linux_host. Each is the member of that name in struct opd_host. */
#ifndef OPD_HOST_LINUX_H
#define OPD_HOST_LINUX_H

#include <stdio.h>

#include "daemon/host/door.h"

int64_t opd_linux_wall_offset_ns(void *context);

void opd_linux_list_processes(void *context, struct op_u32_vec *ret);
bool opd_linux_snapshot(void *context, int32_t pid, struct opd_snapshot *ret);
bool opd_linux_describe_process(void *context, int32_t pid, int32_t tid,
				struct opd_process_info *ret);
bool opd_linux_has_v1_cgroups(void);
bool opd_linux_is_outside_cgroup(void *context, int32_t pid, const char *path);
/* Its path for that, which the caller frees; NULL if /proc does not show paths from its mount. */
char *opd_linux_cgroup_path_of(int folder_fd);
char *opd_linux_v1_cgroup(void *context, int32_t pid);
bool opd_linux_cpu_time(void *context, int32_t pid, uint64_t *ret_ns);
uint64_t opd_linux_children_time_ns(void *context, int32_t pid);
void opd_linux_list_unused_times(void *context, bool with_idle, struct op_u64_vec *ret_ns);

int opd_linux_open_image(void *context, int32_t pid, const struct opd_mmap *mapping,
			 uint64_t time_ns);
enum opd_mapping_state opd_linux_check_mapping(void *context, int32_t pid,
					       const struct opd_mmap *mapping);
enum opd_holding opd_linux_may_hold(void *context, int32_t pid, int fd);
int opd_linux_open_vdso(void *context, int32_t pid, const struct opd_mmap *mapping);
int opd_linux_open_root(void *context, int32_t pid);
bool opd_linux_read_memory(void *context, int32_t pid, uint64_t runtime_addr, void *ret,
			   size_t size);

void opd_linux_describe_kernel(void *context, struct opd_kernel_info *ret);
void opd_linux_list_modules(void *context, struct opd_kernel_region_vec *ret);
uint64_t opd_linux_module_stamp(void *context);
void opd_linux_list_generated_code(void *context, struct opd_kernel_region_vec *ret);
void opd_linux_list_kernel_functions(void *context, struct op_u64_vec *ret);
void opd_linux_list_idle_routines(void *context, struct opd_kernel_region_vec *ret);

enum { OPD_PROC_LINK_SIZE = 96 };

/* The mapping's entry in /proc/PID/map_files. */
void opd_linux_mapping_link(int32_t pid, const struct opd_mmap *mapping,
			    char ret[OPD_PROC_LINK_SIZE]);
/* Whether a link in /proc names that path. If not, errno is 0 where it names another. */
bool opd_linux_link_leads_to(struct opd_door *door, const char *link, const char *path);

/*
 * From the text of /proc/PID/cgroup: the path that says the most, which the caller frees; or NULL.
 */
char *opd_choose_v1_cgroup(const char *lines);
/* These two parse the text of /proc/PID/maps and /proc/modules, which they overwrite. */
void opd_parse_maps(char *text, struct opd_snapshot *ret);
void opd_parse_idle_routines(FILE *kallsyms, struct opd_kernel_region_vec *ret);
void opd_parse_modules(char *text, struct opd_kernel_region_vec *ret);

#endif
