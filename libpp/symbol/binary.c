#include <errno.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/elf/identity.h"
#include "libpp/symbol/named.h"
#include "libpp/symbol/private.h"

static void look_for_clash(struct pp_finder *finder)
{
	struct pp_tables kept = { 0 };

	pp_for_each_kin (id, finder->search->kin, finder->pack, finder->image_index)
		finder->shares_build_id |=
			op_images_clash(finder->image, &finder->pack->images.items[id]);
	if (!finder->shares_build_id)
		return;
	pp_tables_load_kept(&kept, finder->search, &finder->image->id);
	finder->doubts_kept = kept.count && kept.items[0].header.rests_on_build_id;
	pp_tables_deinit(&kept);
}

struct pp_binary *pp_binary_create(const struct op_pack *pack, uint32_t image,
				   const struct pp_search *search)
{
	struct pp_binary *binary = op_new(struct pp_binary);

	pp_binary_move(binary, pack, image, search);
	if (binary->image.kind == OP_IMAGE_FILE && binary->image.build_id.size)
		look_for_clash(&binary->finder);
	return binary;
}

void pp_binary_move(struct pp_binary *binary, const struct op_pack *pack, uint32_t image,
		    const struct pp_search *search)
{
	binary->image = pack->images.items[image];
	binary->finder.image_index = image;
	binary->pack_lacks_code = false;
	binary->finder.image = &binary->image;
	binary->finder.pack = pack;
	binary->finder.search = search ? search : &binary->no_search;
}

struct op_error *pp_binary_open(const char *path, const struct pp_search *search,
				struct pp_binary **ret)
{
	OP_AUTO(pp_binary) *binary = op_new(struct pp_binary);
	struct op_image *image = &binary->image;
	OP_AUTO(pp_file) *file = NULL;

	OP_TRY(pp_file_open(path, &file));
	if (!pp_file_is_elf(file))
		return op_error_new(ENOEXEC, "%s is not an ELF file", path);
	image->name = op_intern(&binary->strings, path);
	image->anchor = "";
	image->kind = OP_IMAGE_FILE;
	image->id = image->build_id = op_elf_build_id(&file->elf);
	if (!image->id.size)
		OP_TRY(op_error_prefix(op_file_content_id(file->elf.fd, &image->id),
				       "cannot identify %s", path));
	binary->finder = (struct pp_finder){
		.image = image,
		.search = search ? search : &binary->no_search,
	};
	op_intern(&binary->finder.tried, path);
	file->owners = pp_file_owners(binary->finder.search, &image->id, path, file->elf.fd);
	/* It has a name, but not here: anybody can make a container's files root's. */
	if (op_starts_with(path, "/proc/") && file->status.st_nlink)
		file->owners = (struct op_owners){ 0 };
	pp_finder_adopt(&binary->finder, op_steal(file));
	*ret = op_steal(binary);
	return NULL;
}

void pp_binary_destroy(struct pp_binary *binary)
{
	if (!binary)
		return;
	pp_debug_destroy(binary->debug);
	op_vec_deinit(&binary->placed);
	pp_symbol_index_deinit(&binary->index);
	pp_tables_deinit(&binary->kept);
	pp_tables_deinit(&binary->from_files);
	pp_finder_deinit(&binary->finder);
	op_vec_deinit(&binary->symbols);
	op_vec_deinit(&binary->files);
	op_interner_deinit(&binary->strings);
	free(binary);
}

static bool has_files(const struct op_image *image)
{
	return image->id.size && (op_image_is_linked(image) || image->kind == OP_IMAGE_KERNEL ||
				  image->kind == OP_IMAGE_MODULE);
}

/* The same program may have run unstripped too, which gave it another id. */
static void load_kept_of_twin(struct pp_binary *binary)
{
	const struct pp_finder *finder = &binary->finder;

	if (!finder->pack || binary->image.kind != OP_IMAGE_FILE)
		return;
	pp_for_each_kin (id, finder->search->kin, finder->pack, finder->image_index) {
		const struct op_image *other = &finder->pack->images.items[id];

		if (pp_tables_richness(&binary->kept) >= OP_RICHNESS_FULL)
			return;
		if (op_id_equal(&other->id, &binary->image.id) ||
		    !op_images_share_code(&binary->image, other))
			continue;

		struct pp_tables twin = { 0 }, own = binary->kept;

		pp_tables_load_kept(&twin, binary->finder.search, &other->id);
		/* Anyone can give a copy of a system library other names. */
		if (pp_tables_richness(&twin) >= OP_RICHNESS_FULL &&
		    (twin.items[0].header.trusted || !own.count || !own.items[0].header.trusted)) {
			binary->kept = twin;
			twin = own;
			binary->kept_is_borrowed = pp_tables_are_trimmed(&binary->kept);
			if (binary->kept_is_borrowed && own.count)
				pp_tables_join(&binary->kept, &own);
		}
		pp_tables_deinit(&twin);
	}
}

static void load_kept(struct pp_binary *binary)
{
	if (binary->kept_loaded || !has_files(&binary->image))
		return;
	binary->kept_loaded = true;
	if (!binary->finder.doubts_kept)
		pp_tables_load_kept(&binary->kept, binary->finder.search, &binary->image.id);
	load_kept_of_twin(binary);
	if (!binary->kept.count)
		pp_tables_load_running_kernel(&binary->kept, &binary->image);
	if (binary->kept.count)
		binary->tables = &binary->kept;
}

static void find_slide(struct pp_binary *binary)
{
	const struct op_image *image = &binary->image;
	const char *anchor = image->anchor_addr ? image->anchor : "_stext";
	uint64_t runtime_addr = image->anchor_addr, elf_vaddr;

	if (!runtime_addr && !pp_tables_find_name(&binary->kept, anchor, &runtime_addr)) {
		/* A recording that says nothing at all of its kernel has link addresses. */
		binary->slide_known = !image->build_id.size && binary->from_files.count;
		return;
	}
	binary->slide_known = pp_tables_find_name(&binary->from_files, anchor, &elf_vaddr);
	if (binary->slide_known)
		binary->slide = runtime_addr - elf_vaddr;
}

static void load_files(struct pp_binary *binary)
{
	if (binary->files_loaded)
		return;
	binary->files_loaded = true;
	pp_tables_load_files(&binary->from_files, &binary->finder);
	if (binary->image.kind == OP_IMAGE_KERNEL)
		find_slide(binary);
}

static void use_files(struct pp_binary *binary)
{
	const struct op_image *image = &binary->image;

	load_files(binary);
	if (!binary->from_files.count || (image->kind == OP_IMAGE_KERNEL && !binary->slide_known))
		return;
	binary->tables = &binary->from_files;
	binary->table_bias = image->kind == OP_IMAGE_MODULE ? image->start : binary->slide;
}

void pp_binary_load_tables(struct pp_binary *binary, bool thorough)
{
	const struct op_image *image = &binary->image;
	const struct pp_tables *kept = &binary->kept;
	struct pp_finder *finder = &binary->finder;

	load_kept(binary);
	bool full = pp_tables_richness(kept) >= OP_RICHNESS_FULL;

	if (!has_files(image) || (full && (!thorough || !op_image_is_linked(image))))
		return;
	if (binary->spares_search && kept->count && !binary->kept_is_borrowed &&
	    !binary->kept_is_best)
		binary->kept_is_best = !pp_finder_may_find_richer(finder, pp_tables_richness(kept));
	if (binary->kept_is_best)
		return;
	if (full)
		pp_finder_seek_local(finder);
	else
		pp_finder_seek(finder, PP_WANT_SYMBOLS);
	/* A borrowed table may lack what a file that is just as rich has. */
	if (!finder->symbols ||
	    (kept->count &&
	     finder->symbols->richness + binary->kept_is_borrowed <= pp_tables_richness(kept)))
		return;
	use_files(binary);
}

void pp_binary_load_whole_tables(struct pp_binary *binary)
{
	struct pp_tables running = { 0 };

	pp_binary_load_tables(binary, true);
	if (binary->tables != &binary->kept || !pp_tables_are_trimmed(&binary->kept))
		return;
	pp_tables_load_running_kernel(&running, &binary->image);
	if (running.count) {
		pp_tables_deinit(&binary->kept);
		binary->kept = running;
		return;
	}
	pp_finder_seek(&binary->finder, PP_WANT_SYMBOLS);
	if (!binary->finder.symbols ||
	    binary->finder.symbols->richness < pp_tables_richness(&binary->kept))
		return;
	use_files(binary);
}

static void take_segments(struct pp_binary *binary, const struct pp_tables *tables)
{
	if (binary->image.segment_count || !tables->count)
		return;
	binary->image.segments = binary->segments;
	binary->image.segment_count =
		op_symtab_segments(&tables->items[0], binary->segments, OP_MAX_SEGMENTS);
}

static void need_segments(struct pp_binary *binary)
{
	const struct pp_finder *finder = &binary->finder;
	struct op_image *image = &binary->image;

	if (image->segment_count || !op_image_is_linked(image))
		return;
	load_kept(binary);
	take_segments(binary, &binary->kept);
	if (image->segment_count)
		return;
	pp_finder_seek(&binary->finder, PP_WANT_CODE);
	if (finder->code && pp_file_is_elf(finder->code)) {
		image->segments = binary->segments;
		image->segment_count = op_elf_segments(&finder->code->elf, binary->segments);
	} else if (finder->code) {
		load_files(binary);
		take_segments(binary, &binary->from_files);
	}
}

static const struct pp_file *code_file(struct pp_binary *binary)
{
	if (has_files(&binary->image))
		pp_finder_seek(&binary->finder, PP_WANT_CODE);
	return binary->finder.code;
}

const struct op_image *pp_binary_image(struct pp_binary *binary)
{
	need_segments(binary);
	if (!binary->image.machine && code_file(binary)) {
		binary->image.machine = binary->finder.code->elf.machine;
		binary->image.address_size = binary->finder.code->elf.address_size;
	}
	return &binary->image;
}

const char *pp_binary_path(struct pp_binary *binary)
{
	return code_file(binary) ? binary->finder.code->path : NULL;
}

const struct op_elf *pp_binary_elf(struct pp_binary *binary)
{
	const struct pp_file *file = code_file(binary);

	return file && pp_file_is_elf(file) ? &file->elf : NULL;
}

const struct pp_debug *pp_binary_debug(struct pp_binary *binary, enum pp_debug_scope scope)
{
	if (has_files(&binary->image))
		pp_finder_seek(&binary->finder, PP_WANT_DWARF);
	if (!binary->debug && binary->finder.dwarf)
		binary->debug = pp_debug_create(&binary->finder, scope);
	return binary->debug && binary->debug->dwarf ? binary->debug : NULL;
}

const char *pp_binary_debug_path(struct pp_binary *binary)
{
	if (has_files(&binary->image))
		pp_finder_seek(&binary->finder, PP_WANT_DWARF);
	return binary->finder.dwarf ? binary->finder.dwarf->path : NULL;
}

Dwarf *pp_binary_dwarf(struct pp_binary *binary)
{
	const struct pp_debug *debug = pp_binary_debug(binary, PP_DEBUG_ALL);

	return debug ? debug->dwarf : NULL;
}

bool pp_binary_split_unit(struct pp_binary *binary, Dwarf_Die *unit, Dwarf_Die *ret)
{
	*ret = pp_debug_split_unit(binary->debug, unit).root;
	return ret->addr;
}

struct op_owners pp_binary_owners(struct pp_binary *binary)
{
	struct op_owners owners = pp_finder_owners(&binary->finder);

	if (binary->debug && binary->debug->shared_file)
		op_owners_join(&owners, &binary->debug->shared_file->owners);
	return owners;
}

struct op_error *pp_binary_denial(const struct pp_binary *binary)
{
	const struct op_error *denial = binary->finder.denial;

	return denial ? op_error_new(
				denial->code,
				"%s; let that user read it, or give its folder with --image-path",
				denial->message) :
			NULL;
}

bool pp_binary_vma(struct pp_binary *binary, uint64_t offset, uint64_t *ret_vma)
{
	const struct op_image *image = &binary->image;

	need_segments(binary);
	*ret_vma = offset;
	if (image->kind == OP_IMAGE_ANON)
		*ret_vma = image->start + (offset & OP_ANON_OFFSET_MASK);
	else if (image->kind == OP_IMAGE_MODULE)
		*ret_vma = image->start + offset;
	else if (image->kind == OP_IMAGE_SCRIPT)
		*ret_vma = offset & OP_SCRIPT_LINE_MASK;
	return !op_image_is_linked(image) ||
	       op_segments_to_vaddr(image->segments, image->segment_count, offset, ret_vma);
}

bool pp_binary_offset(struct pp_binary *binary, uint64_t vma, uint64_t *ret_offset)
{
	const struct op_image *image = &binary->image;

	need_segments(binary);
	*ret_offset = image->kind == OP_IMAGE_MODULE ? vma - image->start : vma;
	return !op_image_is_linked(image) ||
	       op_segments_to_offset(image->segments, image->segment_count, vma, ret_offset);
}

void pp_binary_lookup(struct pp_binary *binary, const struct op_u64_vec *vmas, struct pp_match *ret)
{
	OP_AUTO_FREE struct op_u64_vec addresses = { 0 };
	uint64_t bias = binary->table_bias;
	size_t first = 0;

	memset(ret, 0, vmas->count * sizeof(*ret));
	if (!binary->tables)
		return;
	op_for_each (vma, vmas) {
		/* Those that wrapped around lie below the image. */
		if (addresses.count && *vma - bias < addresses.items[addresses.count - 1]) {
			first = addresses.count;
			addresses.count = 0;
		}
		op_vec_push(&addresses, *vma - bias);
	}
	if (binary->indexed == binary->tables)
		pp_lookup_indexed(&binary->index, &addresses, ret + first);
	else
		pp_lookup(binary->tables->items, binary->tables->count, &addresses, ret + first);
	for (size_t i = first; i < vmas->count; i++)
		ret[i].entry.address += bias;
}

static const char *locate_in_module(struct pp_binary *binary, uint64_t offset, uint64_t *ret_into)
{
	if (!binary->placed_known) {
		binary->placed_known = true;
		pp_binary_load_tables(binary, false);
		pp_finder_seek(&binary->finder, PP_WANT_SYMBOLS);
		if (binary->finder.symbols)
			pp_module_place(&binary->placed, &binary->finder.symbols->elf,
					&binary->kept, binary->image.start);
	}
	return pp_module_locate(&binary->placed, offset, ret_into);
}

static bool address_in_module(struct pp_binary *binary, uint64_t offset, uint64_t *ret_address)
{
	const char *name = locate_in_module(binary, offset, ret_address);
	const struct pp_debug *debug = name ? pp_binary_debug(binary, PP_DEBUG_ALL) : NULL;
	GElf_Shdr header;

	if (debug && gelf_getshdr(pp_elf_section(debug->elf, name), &header))
		*ret_address += header.sh_addr;
	return name;
}

bool pp_binary_address(struct pp_binary *binary, uint64_t offset, uint64_t *ret_elf_vaddr)
{
	if (op_image_is_linked(&binary->image))
		return pp_binary_vma(binary, offset, ret_elf_vaddr);
	if (!has_files(&binary->image))
		return false;
	if (binary->image.kind == OP_IMAGE_MODULE)
		return address_in_module(binary, offset, ret_elf_vaddr);
	if (!binary->files_loaded) {
		load_kept(binary);
		pp_finder_seek(&binary->finder, PP_WANT_SYMBOLS);
		load_files(binary);
	}
	*ret_elf_vaddr = offset - binary->slide;
	return binary->slide_known;
}

static size_t read_pack_code(struct pp_binary *binary, uint64_t offset, void *ret, size_t size)
{
	const struct op_symbol *best = NULL;

	if (!binary->finder.pack || binary->pack_lacks_code)
		return 0;
	binary->pack_lacks_code = true;
	op_for_each (symbol, &binary->finder.pack->symbols) {
		if (symbol->image != binary->finder.image_index || !symbol->code)
			continue;
		binary->pack_lacks_code = false;
		if (offset - symbol->offset < symbol->size &&
		    (!best || symbol->offset >= best->offset))
			best = symbol;
	}
	if (!best)
		return 0;
	size = (size_t)OP_MIN(size, best->size - (offset - best->offset));
	memcpy(ret, best->code + (offset - best->offset), size);
	return size;
}

static bool locate_code(struct pp_binary *binary, uint64_t offset, uint64_t *ret_file_offset,
			uint64_t *ret_size)
{
	const struct pp_file *file = binary->finder.code;
	uint64_t elf_vaddr;

	if (!pp_file_is_elf(file)) {
		*ret_file_offset = offset;
		*ret_size = file->elf.file_size - offset;
		return offset < file->elf.file_size;
	}
	if (binary->image.kind == OP_IMAGE_MODULE) {
		uint64_t into = 0;
		const char *name = locate_in_module(binary, offset, &into);
		const struct op_elf_section *section =
			name ? op_elf_section_named(&file->elf, name) : NULL;

		if (!section || into >= section->size)
			return false;
		*ret_file_offset = section->file_offset + into;
		*ret_size = section->size - into;
		return true;
	}
	/* By address, since another file of the same build may be laid out differently. */
	return pp_binary_address(binary, offset, &elf_vaddr) &&
	       op_elf_locate(&file->elf, elf_vaddr, ret_file_offset, ret_size);
}

size_t pp_binary_read_code(struct pp_binary *binary, uint64_t offset, void *ret, size_t size)
{
	size_t copied = read_pack_code(binary, offset, ret, size);
	uint64_t file_offset, available;

	if (copied || !code_file(binary) || !locate_code(binary, offset, &file_offset, &available))
		return copied;
	size = (size_t)OP_MIN(size, available);
	return op_read_at(binary->finder.code->elf.fd, ret, size, file_offset) ? size : 0;
}
