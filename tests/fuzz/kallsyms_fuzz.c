/*
 * A kallsyms listing, for the kernel and for a module, and for where the kernel idles; and /proc's
 * list of a process's cgroups.
 */
#include "daemon/host/linux.h"
#include "libop/elf/kallsyms.h"
#include "tests/fuzz/symtab_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct op_image images[] = {
		{ .name = OP_KERNEL_NAME, .kind = OP_IMAGE_KERNEL },
		{ .name = "a-b", .kind = OP_IMAGE_MODULE, .start = 0xc000, .end = 0xd000 },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(images); i++) {
		OP_AUTO_CLOSE int fd = file_holding(data, size);
		OP_AUTO_SYMTAB_WRITER writer = { 0 };

		op_symtab_writer_init(&writer, -1, UINT64_MAX, &(struct op_symtab_header){ 0 });
		op_error_destroy(op_kallsyms_extract(fd, &images[i], &writer));
		check_written(&writer);
	}

	OP_AUTO_FCLOSE FILE *listing = fdopen(file_holding(data, size), "r");
	OP_AUTO_FREE struct opd_kernel_region_vec routines = { 0 };

	rewind(listing);
	opd_parse_idle_routines(listing, &routines);

	OP_AUTO_FREE char *lines = op_strndup((const char *)data, size);

	free(opd_choose_v1_cgroup(lines));
	return 0;
}
