#include "libpp/annotate/code.h"

#include <errno.h>

#include "libop/base/file.h"
#include "libpp/symbol/tables.h"

static struct op_error *open_kcore(struct pp_code *code, const char *path, int open_fd)
{
	if (!pp_kernel_is_this_boot(pp_binary_image(code->binary)))
		return op_error_new(ESTALE, "%s is not of the boot that was sampled", path);
	OP_AUTO_CLOSE int fd = open_fd > 0 ? fcntl(open_fd, F_DUPFD_CLOEXEC, 0) :
					     op_file_open_regular(AT_FDCWD, path);

	if (fd < 0)
		return op_error_errno("cannot open %s", path);
	OP_TRY(op_error_prefix(op_elf_init(&code->kcore, fd), "cannot read %s", path));
	op_steal_fd(&fd);
	return NULL;
}

static struct pp_architecture find_architecture(struct pp_code *code)
{
	const struct op_image *image = pp_binary_image(code->binary);
	const struct op_elf *elf = pp_binary_elf(code->binary);
	struct pp_architecture recorded =
		pp_architecture_named(op_pack_fact(code->annotator->profile->pack, OP_FACT_ARCH));

	if (!image->machine || !image->address_size)
		return recorded;
	return (struct pp_architecture){ image->machine, image->address_size,
					 elf ? elf->big_endian : recorded.big_endian };
}

struct pp_code *pp_code_create(const struct pp_annotator *annotator, uint32_t image)
{
	const struct op_pack *pack = annotator->profile->pack;
	struct pp_code *code = op_new(struct pp_code);

	code->annotator = annotator;
	code->image = image;
	code->binary = pp_binary_create(pack, image, &annotator->naming.search);
	code->architecture = find_architecture(code);
	if (pack->images.items[image].kind == OP_IMAGE_SCRIPT)
		code->unsupported = op_error_new(
			ENOEXEC, "a script has no machine code; --frames=native shows what ran it");
	else
		code->unsupported = pp_disassembler_create(code->architecture,
							   annotator->options.disassembler_options,
							   &code->disassembler);
	bool wants_kcore =
		annotator->options.kcore && pack->images.items[image].kind == OP_IMAGE_KERNEL;

	if (wants_kcore)
		code->kcore_refusal =
			open_kcore(code, annotator->options.kcore, annotator->options.kcore_fd);
	if (!wants_kcore || code->kcore_refusal)
		code->kcore.fd = -1;
	return code;
}

void pp_code_destroy(struct pp_code *code)
{
	if (!code)
		return;
	op_cleanup_close(&code->kcore.fd);
	op_elf_deinit(&code->kcore);
	op_error_destroy(code->kcore_refusal);
	pp_targets_destroy(code->targets);
	op_error_destroy(code->unsupported);
	pp_disassembler_destroy(code->disassembler);
	pp_binary_destroy(code->binary);
	free(code);
}

static size_t read_some(struct pp_code *code, uint64_t offset, void *ret, size_t size)
{
	uint64_t file_offset, available;

	if (code->kcore.fd < 0)
		return pp_binary_read_code(code->binary, offset, ret, size);
	if (!op_elf_locate(&code->kcore, offset, &file_offset, &available))
		return 0;
	size = (size_t)OP_MIN(size, available);
	return op_read_at(code->kcore.fd, ret, size, file_offset) ? size : 0;
}

void pp_code_read(struct pp_code *code, uint64_t offset, size_t size, struct op_buf *ret)
{
	op_vec_reserve(ret, size);
	ret->count = 0;
	for (size_t got = 1; got && ret->count < size; ret->count += got)
		got = read_some(code, offset + ret->count, ret->items + ret->count,
				size - ret->count);
}

char *pp_code_explain(struct pp_code *code)
{
	const struct op_image *image = pp_binary_image(code->binary);

	if (code->unsupported)
		return op_strdup(code->unsupported->message);
	if (image->kind == OP_IMAGE_ANON)
		return op_strdup("the session has no copy of this code; record with --keep-code, "
				 "or have the runtime write a jitdump");
	if (image->kind == OP_IMAGE_BPF)
		return op_strdup(
			"the session has no copy of this code; see bpftool prog dump jited");
	OP_AUTO(op_error) *error = pp_binary_require(code->binary);

	if (!error && image->kind == OP_IMAGE_KERNEL)
		return op_strdup(
			"these addresses are not in vmlinux, or the recording does not say "
			"where the kernel lay");
	if (!error)
		return op_asprintf("%s has no code at these addresses",
				   pp_binary_path(code->binary));
	if (code->kcore_refusal)
		return op_asprintf("%s, and %s", code->kcore_refusal->message, error->message);
	if (image->kind == OP_IMAGE_KERNEL && pp_kernel_is_this_boot(image))
		return op_asprintf("%s; opannotate --kcore reads the running kernel instead",
				   error->message);
	return op_strdup(error->message);
}
