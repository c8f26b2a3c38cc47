/*
 * The kernel's address space: its own text, its modules, and the code that it generates.
 *
 * No record tells of modules, so when a sample lands outside the text and is newer than their list,
 * the list is read again or confirmed by the host's stamp. A sample between two lists belongs to
 * the one module that either has at its address; if they name two, it is unknown. Generated code
 * that no record announced is treated alike, but its list may be up to a second old. A recording
 * brings records of the kernel's mappings instead.
 *
 * A session that root records for a user must not tell where the kernel lies, which is random so as
 * to hinder attacks. There the text and each module are stored as if they began at a fixed address,
 * and only an image's `file.start`, which is never stored, has the true one.
 */
#ifndef OPD_TRACK_KERNEL_H
#define OPD_TRACK_KERNEL_H

#include "daemon/track/files.h"

struct opd_kernel_list {
	struct opd_maps *before, *now;
	uint64_t before_time_ns, read_time_ns; /* when each was last known to be right */
	uint64_t next_time_ns; /* until which it is too dear to read again on a mere chance */
};

struct opd_kernel_range {
	uint64_t start, end;
};

/* Where two of the kernel's symbols lie; 0 if unknown. It reads all of kallsyms up to them. */
struct opd_kernel_range opd_kernel_find_range(const struct opd_host *host, const char *start_symbol,
					      const char *end_symbol);

struct opd_kernel {
	const struct opd_host *host;
	bool is_concealed;
	struct opd_kernel_info info;
	struct opd_image *text; /* NULL until the first sample */
	struct opd_maps *announced;
	struct opd_kernel_list modules, generated;
	struct opd_kernel_region_vec idle_routines;
	uint64_t module_stamp; /* taken just before their list was read */
};

void opd_kernel_deinit(struct opd_kernel *kernel);

void opd_kernel_mmap(struct opd_kernel *kernel, struct opd_files *files,
		     const struct opd_mmap *mapping);
void opd_kernel_ksymbol(struct opd_kernel *kernel, const struct opd_record *record);

/* Sets the frame's image and offset from its address. False if nothing is known to be there. */
bool opd_kernel_locate(struct opd_kernel *kernel, uint64_t time_ns, struct opd_frame *frame);

/* False if the host does not tell. */
bool opd_kernel_find_idle_routines(struct opd_kernel *kernel);
bool opd_kernel_is_idle_routine(const struct opd_kernel *kernel, uint64_t runtime_addr);

#endif
