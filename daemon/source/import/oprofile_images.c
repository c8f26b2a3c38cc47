#include "daemon/source/import/oprofile_images.h"

#include <errno.h>
#include <sys/stat.h>

#include "daemon/source/import/search.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/elf/entries.h"
#include "libop/elf/inspect.h"
#include "libopagent/java_names.h"

/* Kernel offsets count from this symbol. Where it lay is not recorded, so any address will do. */
#define KERNEL_ANCHOR "_text"
#define NOMINAL_KERNEL_ADDR UINT64_C(0xffffffff81000000)
#define MAX_WARNINGS 10

static void warn_unnamed(struct opd_oprofile_images *images, const char *name, const char *why)
{
	if (images->unnamed_count++ < MAX_WARNINGS)
		op_notify(images->options->notifier, OP_WARNING,
			  "the samples of %s will have no names: %s", name, why);
	else if (images->unnamed_count == MAX_WARNINGS + 1)
		op_notify(images->options->notifier, OP_WARNING,
			  "nor will those of more images, which opreport --stats lists");
}

static bool identify(int fd, struct op_image *image, struct op_elf_info *elf)
{
	OP_AUTO(op_error) *error = op_elf_inspect(fd, elf);

	if (error)
		return false;
	image->id = image->build_id = elf->build_id;
	image->segments = elf->segments;
	image->segment_count = elf->segment_count;
	image->machine = elf->machine;
	image->address_size = elf->address_size;
	if (!image->id.size)
		error = op_file_content_id(fd, &image->id);
	return !error;
}

/* Fills in the image from the first file that has the recorded mtime. */
static void find_binary(struct opd_oprofile_images *images, struct opd_oprofile_image *row,
			struct op_image *image, struct op_elf_info *elf)
{
	OP_AUTO_STRINGS checked = { 0 };
	OP_AUTO_STRINGS forced = { 0 };
	bool exists = false;
	struct stat status;

	opd_search_paths(images->options, row->name, &checked);
	opd_search_forced_paths(images->options, row->name, &forced);
	for (int trusting = 0; trusting <= 1; trusting++) {
		op_for_each (path, trusting ? &forced : &checked) {
			OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, *path);

			if (fd < 0 || fstat(fd, &status))
				continue;
			exists = true;
			if ((trusting || (uint64_t)status.st_mtime == row->mtime_s) &&
			    identify(fd, image, elf)) {
				row->found_path = op_intern(&images->pack->strings, *path);
				return;
			}
		}
	}
	/* A callee that is in no other file has no samples, and no mtime to go by. */
	if (row->mtime_s)
		warn_unnamed(
			images, row->name,
			exists ? "its mtime is not the recorded one; give --root or --image-path "
				 "for the build that ran, or --force if this is it" :
				 "it is not here; give --root or --image-path");
}

static void describe_kernel(struct opd_oprofile_images *images, struct opd_oprofile_image *row,
			    struct op_image *image, struct op_elf_info *elf)
{
	const char *kallsyms = images->options->kallsyms;
	struct op_image vmlinux = { 0 };

	row->base =
		kallsyms ? opd_search_kallsyms(images->options->door, kallsyms, KERNEL_ANCHOR) : 0;
	if (row->base) {
		OP_AUTO_CLOSE int fd = opd_search_open_kallsyms(images->options->door, kallsyms);

		op_notify_error(images->options->notifier, op_file_content_id(fd, &image->id));
	} else if (op_starts_with(op_basename(row->name), "vmlinu") && *row->name == '/') {
		find_binary(images, row, &vmlinux, elf);
	} else {
		warn_unnamed(images, "the kernel",
			     "OProfile kept no symbols of it; give --kallsyms=FILE of that kernel");
	}
	if (row->found_path) {
		OP_AUTO_FREE char *path = op_file_real_path(row->found_path);

		op_pack_set_fact(images->pack, OP_FACT_VMLINUX, path);
		image->build_id = vmlinux.build_id;
	}
	row->base = row->base ? row->base : NOMINAL_KERNEL_ADDR;
	image->name = OP_KERNEL_NAME;
	image->anchor = KERNEL_ANCHOR;
	image->anchor_addr = row->base;
}

static enum op_image_kind kind_of(const struct opd_oprofile_source *source)
{
	const struct opd_oprofile_place *place = source->place;
	const char *name = op_basename(place->name);

	if (place->kind == OPD_OPROFILE_ANON)
		return strcmp(place->name, "[vdso]") != 0 ? OP_IMAGE_ANON : OP_IMAGE_VDSO;
	if (!strcmp(place->name, OP_KERNEL_NAME) || !strcmp(name, "no-vmlinux"))
		return OP_IMAGE_KERNEL;
	if (!source->is_kernel && place->kind == OPD_OPROFILE_FILE)
		return OP_IMAGE_FILE;
	return op_starts_with(name, "vmlinu") || !strcmp(name, "kallsyms") ? OP_IMAGE_KERNEL :
									     OP_IMAGE_MODULE;
}

static void add_image(struct opd_oprofile_images *images, struct opd_oprofile_image *row)
{
	struct op_image image = { .name = row->name, .kind = row->kind };
	const char *base_name = op_basename(row->name);
	OP_AUTO_FREE char *module = op_strndup(base_name, strcspn(base_name, "."));
	OP_AUTO_BUF life = { 0 };
	struct op_elf_info elf;

	if (row->kind == OP_IMAGE_FILE) {
		image.mtime_wall_ns = row->mtime_s * OP_SECOND;
		find_binary(images, row, &image, &elf);
	} else if (row->kind == OP_IMAGE_KERNEL) {
		describe_kernel(images, row, &image, &elf);
	} else if (row->kind == OP_IMAGE_MODULE) {
		image.name = module;
	} else if (row->kind == OP_IMAGE_ANON) {
		op_buf_append(&life, &images->session_id, sizeof(images->session_id));
		op_buf_uint(&life, (uint32_t)row->tgid, 4);
		image.id = op_id_from_hash(life.items, life.count);
		image.start = row->start;
		image.end = row->end;
		image.tgid = row->tgid;
	}
	row->id = op_pack_image(images->pack, &image);
}

const struct opd_oprofile_image *opd_oprofile_image(struct opd_oprofile_images *images,
						    const struct opd_oprofile_source *source)
{
	const struct opd_oprofile_place *place = source->place;
	enum op_image_kind kind = kind_of(source);
	/* Two builds may have run under one path, so the mtime is part of a file's key. */
	struct opd_oprofile_image *row =
		op_table_row(&images->rows, id,
			     { .name = op_intern(&images->pack->strings, place->name),
			       .start = kind == OP_IMAGE_FILE ? source->mtime_s : place->start,
			       .end = place->end,
			       .tgid = place->tgid,
			       .kind = kind,
			       .id = OP_NONE,
			       .mtime_s = source->mtime_s });

	if (row->id == OP_NONE)
		add_image(images, row);
	return row;
}

/*
 * OProfile's Java agent ran three signatures together, as in "Ljava/lang/String;charAt(I)C", and
 * opjitconv added ~N or %N to code that was compiled again or overlapped. Returns the name that our
 * own agent would give, or NULL for what is not a Java method.
 */
static char *decode_java_name(const char *raw)
{
	const char *semicolon = *raw == 'L' ? strchr(raw, ';') : NULL;
	const char *parameters = semicolon ? strchr(semicolon, '(') : NULL;

	if (!parameters || parameters == semicolon + 1 || !strchr(parameters, ')'))
		return NULL;

	OP_AUTO_FREE char *method = op_strndup(semicolon + 1, (size_t)(parameters - semicolon - 1));
	char *name = opa_java_method_name(raw, method, parameters);

	if (!name)
		op_out_of_memory();
	return name;
}

static void add_jit_name(struct op_pack *pack, int32_t tgid, const GElf_Sym *symbol,
			 const char *raw_name)
{
	OP_AUTO_FREE char *java_name = decode_java_name(raw_name);
	const char *name = java_name ?: raw_name;

	for (uint32_t id = 0; id < pack->images.count; id++) {
		const struct op_image *image = &pack->images.items[id];

		if (image->kind == OP_IMAGE_ANON && image->tgid == tgid &&
		    symbol->st_value >= image->start && symbol->st_value < image->end)
			op_pack_symbol(pack, &(struct op_symbol){
						     .name = name,
						     .offset = symbol->st_value - image->start,
						     .image = id,
						     .size = (uint32_t)symbol->st_size,
					     });
	}
}

static int compare_symbols(const void *a, const void *b)
{
	return OP_COMPARE(((const GElf_Sym *)a)->st_value, ((const GElf_Sym *)b)->st_value);
}

/* The file's symbols have no sizes: each runs to the next, or to the end of its section. */
void opd_oprofile_add_jit_names(struct opd_oprofile_images *images, int32_t tgid, int fd)
{
	OP_AUTO_VEC(GElf_Sym) symbols = { 0 };
	OP_AUTO_ELF elf = { 0 };
	OP_AUTO(op_error) *error = op_elf_init(&elf, fd);
	OP_AUTO_SYMBOLS table =
		op_elf_symbols(!error && op_elf_load_sections(&elf) ? &elf : NULL, SHT_SYMTAB);

	for (GElf_Sym found; op_elf_next_symbol(&table, &found);) {
		if (GELF_ST_TYPE(found.st_info) != STT_FUNC || found.st_shndx >= elf.sections.count)
			continue;

		const struct op_elf_section *section = &elf.sections.items[found.st_shndx];

		if (found.st_value < section->elf_vaddr)
			found.st_value += section->elf_vaddr;
		if (found.st_value - section->elf_vaddr >= section->size)
			continue;
		if (!found.st_size)
			found.st_size = section->elf_vaddr + section->size - found.st_value;
		op_vec_push(&symbols, found);
	}
	op_vec_sort(&symbols, compare_symbols);
	op_for_each (symbol, &symbols) {
		const char *name = op_elf_symbol_name(&table, symbol);

		if (symbol + 1 < symbols.items + symbols.count)
			symbol->st_size =
				OP_MIN(symbol->st_size, symbol[1].st_value - symbol->st_value);
		if (*name && symbol->st_size && symbol->st_size <= UINT32_MAX)
			add_jit_name(images->pack, tgid, symbol, name);
	}
}

static struct op_error *keep_image(const struct opd_oprofile_images *images,
				   const struct opd_oprofile_image *row, struct op_writer *writer)
{
	const struct opd_import_options *options = images->options;
	const struct op_image *image = &images->pack->images.items[row->id];

	if (image->kind == OP_IMAGE_KERNEL && image->id.size)
		return op_keep_kallsyms(writer, &options->keep, image, options->kallsyms);
	if (image->kind != OP_IMAGE_FILE || !row->found_path)
		return NULL;

	OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, row->found_path);
	OP_AUTO_CLOSE int root_fd = op_file_find(AT_FDCWD, options->root ?: "/", O_DIRECTORY);
	struct op_image now = { 0 };
	struct op_elf_info elf;

	if (fd < 0 || !identify(fd, &now, &elf) || !op_id_equal(&now.id, &image->id))
		return op_error_new(ESTALE, "%s changed during the import", row->found_path);
	return op_keep_file(writer, &options->keep, image, fd, root_fd);
}

void opd_oprofile_keep_images(const struct opd_oprofile_images *images, struct op_writer *writer)
{
	op_for_each (row, &images->rows) {
		op_progress_report(images->options->progress, "Keeping symbols",
				   (uint64_t)(row - images->rows.items), images->rows.count);
		op_notify_error(images->options->notifier, keep_image(images, row, writer));
	}
}
