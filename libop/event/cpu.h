/* This machine's CPUs: which there are, and what they are called. Lists are sorted and unique. */
#ifndef OP_EVENT_CPU_H
#define OP_EVENT_CPU_H

#include <stdbool.h>

#include "libop/base/error.h"
#include "libop/base/vec.h"

#define OP_MAX_CPUS 65536

/* Replaces `ret` with a list such as "0,2-5". Blank text is an empty list. */
OP_MUST_CHECK struct op_error *op_cpu_list_parse(const char *text, struct op_u32_vec *ret);
/* Replaces `ret` with the CPUs that are online now. `sysfs` may be NULL, for /sys. */
OP_MUST_CHECK struct op_error *op_cpu_list_online(const char *sysfs, struct op_u32_vec *ret);
/* How many could ever be online; 0 if that is not known. */
size_t op_cpu_count_possible(void);
bool op_cpu_list_has(const struct op_u32_vec *cpus, uint32_t cpu);

/* The model's name, never NULL. The caller frees it. */
char *op_cpu_name(void);
/* The highest clock rate, else the present one, else 0: arm64 guests do not say. */
double op_cpu_mhz(void);

/* The same name from the text of /proc/cpuinfo, or NULL. */
char *op_cpu_name_parse(const char *cpuinfo);

#endif
