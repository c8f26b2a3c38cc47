/*
 * Where the running kernel has the fields that a BPF object reads. libbpf would load all of the
 * kernel's BTF to learn that, which takes twice its 6 MB and as long as the rest of a recorder's
 * start. So it is given a copy of the object's own BTF instead, in which each field of a kernel's
 * structure has been moved to its true offset. That takes one pass over the kernel's.
 *
 * A field that the kernel lacks, or has in another size, loses its name in the copy. A program
 * that reads one is then refused, and is never left to read the wrong place.
 */
#ifndef OPD_SOURCE_BPF_LAYOUT_H
#define OPD_SOURCE_BPF_LAYOUT_H

#include <bpf/btf.h>

#define OPD_KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* `kernel_fd` holds raw BTF. The caller frees the result, which is NULL if that cannot be read. */
struct btf *opd_btf_lay_out(const struct btf *own, int kernel_fd);

#endif
