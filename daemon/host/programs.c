/* Where the BPF programs lie. Asking the kernel takes privilege, so the opener does it. */
#include <bpf/bpf.h>
#include <stdio.h>

#include "daemon/host/opener.h"
#include "libop/base/file.h"

enum { MAX_BPF_PROGRAMS = 1 << 14, MAX_BPF_FUNCTIONS = 256 };

/*
 * Named as kallsyms names them, but for the names of a program's inner functions, which need BTF.
 */
static void add_program(int fd, struct opd_kernel_region_vec *ret)
{
	uint64_t addresses[MAX_BPF_FUNCTIONS] = { 0 };
	uint32_t sizes[MAX_BPF_FUNCTIONS] = { 0 };
	uint8_t tags[MAX_BPF_FUNCTIONS][BPF_TAG_SIZE] = { 0 };
	struct bpf_prog_info info = {
		.nr_jited_ksyms = MAX_BPF_FUNCTIONS,
		.jited_ksyms = (uintptr_t)addresses,
		.nr_jited_func_lens = MAX_BPF_FUNCTIONS,
		.jited_func_lens = (uintptr_t)sizes,
		.nr_prog_tags = MAX_BPF_FUNCTIONS,
		.prog_tags = (uintptr_t)tags,
	};

	if (bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) }))
		return;
	for (uint32_t i = 0; i < OP_MIN(info.nr_jited_ksyms, MAX_BPF_FUNCTIONS); i++) {
		struct opd_kernel_region code = { .start = addresses[i],
						  .end = addresses[i] + sizes[i] };
		struct op_id tag = op_id_from_bytes(tags[i], BPF_TAG_SIZE);
		char hex[OP_ID_HEX_SIZE];

		snprintf(code.name, sizeof(code.name), "bpf_prog_%s%s%.*s", op_id_format(&tag, hex),
			 *info.name ? "_" : "", (int)sizeof(info.name), info.name);
		op_vec_push(ret, code);
	}
}

void opd_list_bpf_functions(struct opd_kernel_region_vec *ret)
{
	uint32_t id = 0;

	for (int count = 0; count < MAX_BPF_PROGRAMS && !bpf_prog_get_next_id(id, &id); count++) {
		OP_AUTO_CLOSE int fd = bpf_prog_get_fd_by_id(id);

		if (fd >= 0)
			add_program(fd, ret);
	}
}
