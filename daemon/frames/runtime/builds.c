#include "daemon/frames/runtime/builds.h"

#include "libop/base/file.h"
#include "libop/base/text.h"

enum { MAX_BUILDS = 1024, MAX_IMAGES = 16384 };

static void build_destroy(struct opd_vm_build *build)
{
	free(build->layout);
	free(build);
}

void opd_builds_deinit(struct opd_builds *builds)
{
	op_for_each (build, &builds->all)
		build_destroy(*build);
	op_vec_deinit(&builds->all);
	op_table_deinit(&builds->images);
}

bool opd_may_be_runtime(const struct opd_mapping *mapping, const char *program)
{
	const struct op_image *image = &mapping->image->known;

	if (image->kind != OP_IMAGE_FILE)
		return false;
	for (const struct opd_language *const *language = opd_languages; *language; language++)
		if ((*language)->library &&
		    op_starts_with(op_basename(image->name), (*language)->library))
			return true;
	return program && strlen(image->name) == opd_path_length(program) &&
	       op_starts_with(program, image->name);
}

static bool are_equal(const struct opd_vm_build *a, const struct opd_vm_build *b)
{
	return a->language == b->language && a->is_known == b->is_known &&
	       !strcmp(a->version, b->version) && a->plan.file_size == b->plan.file_size &&
	       !memcmp(a->plan.layout, b->plan.layout, sizeof(a->plan.layout)) &&
	       !memcmp(a->layout, b->layout, a->language->layout_size);
}

static const struct opd_vm_build *add_build(struct opd_builds *builds, struct opd_exports *file,
					    const struct opd_language *language)
{
	struct opd_vm_build *build = op_new(struct opd_vm_build);

	build->language = language;
	build->layout = op_calloc(1, language->layout_size ?: 1);
	build->is_known = language->inspect(file, build);
	build->plan.file_size = file->elf.file_size;
	build->plan.tag = (uint32_t)builds->all.count + 1;
	op_for_each (other, &builds->all)
		if (are_equal(*other, build)) {
			build_destroy(build);
			return *other;
		}
	if (builds->all.count == MAX_BUILDS) {
		build_destroy(build);
		return NULL;
	}
	op_vec_push(&builds->all, build);
	return build;
}

static void inspect(struct opd_builds *builds, int fd, const char *path, uint16_t machine,
		    struct opd_inspected_image *ret)
{
	OPD_AUTO_EXPORTS file = { .path = path };
	OP_AUTO(op_error) *not_elf = op_elf_init(&file.elf, fd);

	if (not_elf || file.elf.machine != machine)
		return;
	op_for_each (header, &file.elf.headers)
		if (header->type == PT_LOAD && header->flags & PF_X && !ret->text.file_size)
			ret->text = (struct op_segment){ header->file_offset, header->file_size,
							 header->elf_vaddr };
	for (const struct opd_language *const *language = opd_languages; *language && !ret->build;
	     language++)
		if (opd_exports_find(&file, (*language)->symbol).elf_vaddr)
			ret->build = add_build(builds, &file, *language);
}

const struct opd_vm_build *opd_builds_find(struct opd_builds *builds, struct opd_files *files,
					   int32_t tid, const struct opd_mapping *mapping,
					   uint64_t *ret_bias)
{
	struct opd_inspected_image image = { mapping->image->serial };
	uint32_t id = op_table_find(&builds->images, build, image);

	if (id == OP_NONE) {
		OP_AUTO_CLOSE int fd = opd_files_open(files, tid, mapping);

		if (fd < 0)
			return NULL;
		inspect(builds, fd, mapping->image->known.name, files->host->machine, &image);
		if (builds->images.count == MAX_IMAGES)
			op_table_clear(&builds->images);
		id = op_table_id(&builds->images, build, image);
	}
	image = builds->images.items[id];
	if (mapping->file_offset >= image.text.file_offset + image.text.file_size ||
	    opd_mapping_offset(mapping, mapping->made_end) <= image.text.file_offset)
		return NULL;
	*ret_bias = mapping->made_start - mapping->file_offset + image.text.file_offset -
		    image.text.elf_vaddr;
	return image.build;
}
