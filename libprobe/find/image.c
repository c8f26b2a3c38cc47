#include "libprobe/find/image.h"

#include <errno.h>
#include <sys/stat.h>

#include "daemon/host/door.h"
#include "libop/base/bisect.h"
#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/elf/entries.h"
#include "libpp/symbol/demangle.h"
#include "libprobe/find/spec.h"

enum { MAX_KALLSYMS_SIZE = 256 << 20, MAX_KERNEL_FUNCTION_SIZE = 1 << 20 };

struct op_error *pr_image_create(int fd, const char *path, const struct pr_search *search,
				 struct pr_image **ret)
{
	OP_AUTO(pr_image) *image = op_new(struct pr_image);
	OP_AUTO(op_error) *error = op_elf_init(&image->elf, fd);
	struct stat status;

	image->elf.fd = fd;
	if (error || fstat(fd, &status))
		return op_error_new(ENOEXEC, "%s is not an ELF program or library", path);
	op_elf_load_sections(&image->elf);
	image->path = op_intern(&image->strings, path);
	image->device = status.st_dev;
	image->inode = status.st_ino;
	image->arch = pr_arch_find(image->elf.machine);
	image->search = search;
	*ret = op_steal(image);
	return NULL;
}

struct pr_image *pr_image_create_kernel(const struct pr_search *search)
{
	struct pr_image *image = op_new(struct pr_image);

	image->path = PR_KERNEL;
	image->is_kernel = true;
	image->elf.fd = -1;
	image->arch = pr_arch_find(OPD_NATIVE_MACHINE);
	image->search = search;
	return image;
}

void pr_image_destroy(struct pr_image *image)
{
	if (!image)
		return;
	if (image->units)
		image->destroy_units(image->units);
	if (image->frames)
		dwarf_cfi_end(image->frames);
	elf_end(image->frames_file);
	pp_binary_destroy(image->binary);
	op_pack_destroy(image->pack);
	op_cleanup_close(&image->elf.fd);
	op_elf_deinit(&image->elf);
	op_vec_deinit(&image->functions);
	op_interner_deinit(&image->strings);
	free(image);
}

static struct pp_binary *kernel_binary(struct pr_image *image)
{
	struct opd_kernel_info info;
	uint64_t elf_vaddr;

	opd_linux_host.describe_kernel(image->search->door, &info);
	image->pack = op_pack_create();

	uint32_t id =
		op_pack_image(image->pack, &(struct op_image){ .name = OP_KERNEL_NAME,
							       .kind = OP_IMAGE_KERNEL,
							       .id = info.boot_id,
							       .build_id = info.build_id,
							       .anchor = "_stext",
							       .anchor_addr = info.text_start });
	OP_AUTO(pp_binary) *binary = pp_binary_create(image->pack, id, &image->search->files);

	if (!pp_binary_dwarf(binary) || !pp_binary_address(binary, info.text_start, &elf_vaddr))
		return NULL;
	image->slide = info.text_start - elf_vaddr;
	return op_steal(binary);
}

/* NULL if it cannot be had. */
static struct pp_binary *binary_of(struct pr_image *image)
{
	struct stat status;

	if (image->is_kernel && !image->pack)
		image->binary = kernel_binary(image);
	if (image->binary || image->is_kernel)
		return image->binary;

	/* Its own path is better, since debug files are sought beside it. */
	bool is_there = !op_file_stat(image->path, &status) && status.st_dev == image->device &&
			status.st_ino == image->inode;
	OP_AUTO_FREE char *held = op_asprintf("/proc/self/fd/%d", image->elf.fd);

	op_error_destroy(pp_binary_open(is_there ? image->path : held, &image->search->files,
					&image->binary));
	return image->binary;
}

/* Returns the length of the name without its suffixes. */
static size_t classify(const char *raw_name, enum pr_function_role *ret)
{
	static const struct {
		const char *suffix;
		enum pr_function_role role;
	} suffixes[] = { { ".localalias", PR_WHOLE },	{ ".lto_priv.", PR_WHOLE },
			 { ".llvm.", PR_WHOLE },	{ ".__uniq.", PR_WHOLE },
			 { ".isra.", PR_CLONE },	{ ".constprop.", PR_CLONE },
			 { ".specialized.", PR_CLONE }, { ".part.", PR_PART },
			 { ".cold", PR_COLD } };
	size_t length = strcspn(raw_name, "@");

	*ret = PR_WHOLE;
	for (size_t i = 0; strchr(raw_name, '.') && i < OP_ARRAY_SIZE(suffixes); i++) {
		const char *at = strstr(raw_name, suffixes[i].suffix);

		if (!at || (suffixes[i].role == PR_COLD && !strchr(".", at[strlen(".cold")])))
			continue;
		length = OP_MIN(length, (size_t)(at - raw_name));
		*ret = suffixes[i].role;
	}
	return length;
}

const char *pr_image_name(struct pr_image *image, const char *raw_name)
{
	enum pr_function_role role;
	OP_AUTO_FREE char *plain = op_strndup(raw_name, classify(raw_name, &role));
	OP_AUTO_FREE char *name = pp_demangle_bare(plain);

	for (char *tag, *end; (tag = strstr(name, "[abi:")) && (end = strchr(tag, ']'));)
		memmove(tag, end + 1, strlen(end));
	return op_intern(&image->strings, name);
}

static void add_function(struct pr_image *image, struct pr_function function)
{
	if (function.raw_name) {
		function.name = pr_image_name(image, function.raw_name);
		if (function.role == PR_WHOLE)
			classify(function.raw_name, &function.role);
	}
	op_vec_push(&image->functions, function);
}

/* Public names come first. */
static int compare_functions(const void *left, const void *right)
{
	const struct pr_function *a = left, *b = right;

	return OP_COMPARE(a->address, b->address)			      ?:
		       OP_COMPARE(strspn(a->name, "_"), strspn(b->name, "_")) ?:
		       strcmp(a->name, b->name);
}

static void read_kallsyms(struct pr_image *image)
{
	struct pr_function_vec *all = &image->functions;
	OP_AUTO_BUF text = { 0 };

	opd_door_read_proc(image->search->door, "/proc/kallsyms", MAX_KALLSYMS_SIZE, &text);
	for (char *rest = op_buf_text(&text), *line; (line = op_next_line(&rest));) {
		uint64_t address = strtoull(line, &line, 16);

		if (strlen(line) < 4 || !strchr("tTwW", line[1]) || line[3] == '$' ||
		    op_starts_with(line + 3, "__pfx_"))
			continue;
		line += 3;
		line[strcspn(line, "\t")] = '\0';
		add_function(image,
			     (struct pr_function){ address,
						   .raw_name = op_intern(&image->strings, line) });
	}
	op_vec_sort(all, compare_functions);
	for (size_t i = all->count; i-- > 1;) {
		struct pr_function *next = &all->items[i], *function = next - 1;

		next->is_alias = next->address == function->address;
		function->size = next->is_alias ? next->size :
						  OP_MIN(next->address - function->address,
							 (uint64_t)MAX_KERNEL_FUNCTION_SIZE);
	}
}

static struct pr_function *last_at_or_before(struct pr_function_vec *all, uint64_t address)
{
	size_t above = op_bisect(i, all->count, all->items[i].address <= address);

	return above ? &all->items[above - 1] : NULL;
}

static void mark_ifuncs(struct pr_image *image)
{
	OP_AUTO_SYMBOLS symbols = op_elf_all_symbols(&image->elf);

	for (GElf_Sym symbol; op_elf_next_symbol(&symbols, &symbol);) {
		if (GELF_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC)
			continue;
		for (struct pr_function *function =
			     last_at_or_before(&image->functions, symbol.st_value);
		     function && function->address == symbol.st_value;
		     function = function->is_alias ? function - 1 : NULL)
			function->role = PR_IFUNC;
	}
}

const struct pr_function_vec *pr_image_functions(struct pr_image *image)
{
	if (image->functions_read)
		return &image->functions;
	image->functions_read = true;
	if (image->is_kernel) {
		read_kallsyms(image);
	} else if (binary_of(image)) {
		const struct pp_symbol_vec *symbols = pp_binary_symbols(image->binary);

		op_for_each (symbol, symbols)
			add_function(image, (struct pr_function){
						    .address = symbol->vma,
						    .size = symbol->size,
						    .raw_name = symbol->raw_name,
						    .role = symbol->is_stub ? PR_IMPORT : PR_WHOLE,
						    .is_alias = symbol->is_alias });
		mark_ifuncs(image);
	}
	return &image->functions;
}

const struct pr_function *pr_image_function_at(struct pr_image *image, uint64_t address)
{
	pr_image_functions(image);

	const struct pr_function *function = last_at_or_before(&image->functions, address);

	while (function && function->is_alias)
		function--;
	return function && address - function->address < OP_MAX(function->size, 1) ? function :
										     NULL;
}

Dwarf *pr_image_dwarf(struct pr_image *image)
{
	return binary_of(image) ? pp_binary_dwarf(image->binary) : NULL;
}

struct op_error *pr_image_lacks_dwarf(const struct pr_image *image, const char *what)
{
	return op_error_new(ENOENT, "%s needs debug data, and none was found for %s; %s", what,
			    image->is_kernel ? "the running kernel" : image->path,
			    image->is_kernel ? "install its debug package, or give its --vmlinux" :
					       "build it with -g, or install its debug package");
}

Dwarf_Frame *pr_image_frame(struct pr_image *image, uint64_t address)
{
	Dwarf_Frame *frame;

	if (!image->frames_read && binary_of(image) && pp_binary_elf(image->binary))
		image->frames = dwarf_getcfi_elf(
			image->frames_file = op_elf_begin(pp_binary_elf(image->binary)));
	image->frames_read = true;
	if (image->frames && !dwarf_cfi_addrframe(image->frames, address - image->slide, &frame))
		return frame;

	Dwarf_CFI *debug = dwarf_getcfi(pr_image_dwarf(image));

	return debug && !dwarf_cfi_addrframe(debug, address - image->slide, &frame) ? frame : NULL;
}

bool pr_image_offset(const struct pr_image *image, uint64_t address, uint64_t *ret_file_offset)
{
	uint64_t size;

	return op_elf_locate(&image->elf, address, ret_file_offset, &size);
}

bool pr_image_address(const struct pr_image *image, uint64_t file_offset, uint64_t *ret_address)
{
	op_for_each (header, &image->elf.headers)
		if (header->type == PT_LOAD &&
		    file_offset - header->file_offset < header->file_size) {
			*ret_address = header->elf_vaddr + file_offset - header->file_offset;
			return true;
		}
	return false;
}
