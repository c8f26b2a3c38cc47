#include "libpp/symbol/finder.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/elf/extract.h"
#include "libop/elf/identity.h"
#include "libop/elf/inspect.h"
#include "libop/elf/keep.h"
#include "libop/elf/member.h"
#include "libpp/symbol/debuginfod.h"
#include "libpp/symbol/named.h"

#define MAX_WALKED_ENTRIES 500000

enum stage {
	STAGE_CODE = 1,
	STAGE_DEBUG = 2,
	STAGE_REMOTE_DEBUG = 4,
	STAGE_REMOTE_CODE = 8,
};

/* What a path is expected to hold. */
enum role { ROLE_IMAGE, ROLE_GUESS, ROLE_DEBUG, ROLE_KEPT };

struct op_owners pp_finder_owners(const struct pp_finder *finder)
{
	struct op_owners owners = OP_TRUSTED;

	if (finder->code)
		op_owners_join(&owners, &finder->code->owners);
	if (finder->dwarf)
		op_owners_join(&owners, &finder->dwarf->owners);
	if (finder->code || finder->dwarf || op_image_is_kernel(finder->image))
		return owners;
	return (struct op_owners){ 0 };
}

/* With the binary gone, whoever could have put it there stands for its owner, in that folder. */
static struct op_owners owners_for(const struct pp_finder *finder, const char *path)
{
	const char *name = finder->image->name;
	OP_AUTO_FREE char *folder = op_strndup(name, (size_t)(op_basename(name) - name));
	struct op_owners owners = OP_TRUSTED;
	struct stat status;

	if (finder->code || finder->dwarf || !op_starts_with(path, folder) ||
	    op_file_stat(folder, &status))
		return pp_finder_owners(finder);
	op_owners_add_writers(&owners, &status);
	return owners;
}

int pp_finder_open_named(struct pp_finder *finder, const char *path)
{
	struct op_owners owners = owners_for(finder, path);
	int fd = pp_open_named(finder->search, NULL, &owners, path);

	if (fd < 0 && errno == OP_EREFUSED && !finder->denial) {
		finder->denial = op_owners_refusal(&owners, path);
		errno = OP_EREFUSED;
	}
	return fd;
}

struct op_error *pp_finder_open(struct pp_finder *finder, const char *path,
				enum pp_path_origin origin, struct pp_file **ret)
{
	int fd = origin == PP_PATH_NAMED ? pp_finder_open_named(finder, path) :
		 origin == PP_PATH_SAMPLED ?
					   pp_open_named(finder->search, NULL, &OP_TRUSTED, path) :
					   op_file_open_regular(AT_FDCWD, path);

	OP_TRY(pp_file_from_open(path, fd, ret));
	/* The cache is ours, which says nothing of who built what is in it. */
	(*ret)->owners = origin == PP_PATH_FETCHED ?
				 pp_finder_owners(finder) :
				 pp_file_owners(finder->search, &finder->image->id, path, fd);
	return NULL;
}

void pp_finder_deinit(struct pp_finder *finder)
{
	op_for_each (file, &finder->files)
		pp_file_destroy(*file);
	op_vec_deinit(&finder->files);
	op_interner_deinit(&finder->tried);
	op_interner_deinit(&finder->paths);
	op_error_destroy(finder->denial);
	op_error_destroy(finder->refusal);
}

void pp_finder_adopt(struct pp_finder *finder, struct pp_file *file)
{
	struct op_id build_id = op_elf_build_id(&file->elf);

	op_vec_push(&finder->files, file);
	if (!op_elf_is_hollow(&file->elf)) {
		if (!finder->code || file->richness > finder->code->richness ||
		    (finder->code->damaged && !file->damaged))
			finder->code = file;
		op_debuglink_read(&file->elf, &finder->link);
	}
	if (!finder->link.build_id.size)
		finder->link.build_id = build_id;
	if (!finder->symbols || file->richness > finder->symbols->richness)
		finder->symbols = file;
	if (!finder->dwarf && (op_elf_section_named(&file->elf, ".debug_info") ||
			       op_elf_section_named(&file->elf, ".zdebug_info")))
		finder->dwarf = file;
}

/* Sizes are not compared, since older versions of perf padded build-ids with zeros. */
static bool same_id(const struct op_id *a, const struct op_id *b)
{
	return a->size && b->size && !memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}

static bool is_the_image(const struct pp_finder *finder, struct pp_file *file, enum role role)
{
	const struct op_image *image = finder->image;
	struct op_id found = op_elf_build_id(&file->elf);

	if (image->build_id.size)
		return same_id(&found, &image->build_id) &&
		       (role == ROLE_DEBUG || role == ROLE_KEPT ?
				op_elf_has_layout_of(&file->elf, image) :
				op_elf_is_build_of(&file->elf, image));
	/* Nothing identifies such a kernel, so only the user's word can. */
	if (op_image_is_kernel(image))
		return image->kind == OP_IMAGE_KERNEL && role == ROLE_IMAGE && pp_file_is_elf(file);
	if (same_id(&found, &image->id))
		return true;
	if (role == ROLE_DEBUG || image->id.size != 16)
		return false;
	OP_AUTO(op_error) *error = op_file_content_id(file->elf.fd, &found);

	return !error && op_id_equal(&found, &image->id);
}

static bool is_the_debug_file(const struct pp_finder *finder, struct pp_file *file)
{
	return (is_the_image(finder, file, ROLE_DEBUG) ||
		op_debuglink_matches(&finder->link, &file->elf)) &&
	       op_elf_is_debug_file_of(&file->elf, finder->code ? &finder->code->elf : NULL,
				       finder->image);
}

static struct op_error *check_proof(const struct pp_finder *finder, const struct pp_file *file,
				    enum role role)
{
	const struct op_elf *binary = finder->code ? &finder->code->elf : NULL;

	if (!finder->shares_build_id || (role == ROLE_KEPT && !finder->doubts_kept) ||
	    !op_elf_rests_on_build_id(&file->elf, binary, finder->image) ||
	    op_elf_has_link_checksum(&file->elf, binary, finder->image))
		return NULL;
	return op_error_new(
		ESTALE,
		"%s may be the debug file of another program with the same build-id (objcopy --add-gnu-debuglink would tell them apart)",
		file->path);
}

static struct op_error *check_file(struct pp_finder *finder, struct pp_file *file, enum role role)
{
	if (finder->takes_any)
		return NULL;
	if (role == ROLE_KEPT && !op_kept_copy_is_whole(file->elf.fd, &finder->image->id))
		return op_error_new(EBADMSG, "%s is damaged", file->path);
	/*
	 * It was checked when it was kept, and its trailer has since changed its link's checksum.
	 */
	if (role == ROLE_KEPT && !finder->image->build_id.size)
		return NULL;
	if (role == ROLE_DEBUG ? is_the_debug_file(finder, file) : is_the_image(finder, file, role))
		return check_proof(finder, file, role);
	if (!pp_file_is_elf(file) && (finder->image->machine || op_image_is_kernel(finder->image)))
		return op_error_new(ENOEXEC, "%s is not an ELF file", file->path);
	return op_error_new(ESTALE, "%s is %s", file->path,
			    role == ROLE_DEBUG ? "the debug file of another build" :
						 "not the build that was sampled");
}

static bool has_all(const struct pp_finder *finder)
{
	return !finder->takes_any && finder->code && finder->dwarf &&
	       finder->symbols->richness >= OP_RICHNESS_FULL;
}

/* Takes over `path`, which may be NULL. */
static void consider_from(struct pp_finder *finder, char *path, enum role role,
			  enum pp_path_origin origin)
{
	OP_AUTO_FREE char *owned = path;
	uint32_t tried = finder->tried.entries.count;
	OP_AUTO(pp_file) *file = NULL;

	if (!owned || has_all(finder) || op_intern_id(&finder->tried, owned, strlen(owned)) < tried)
		return;
	OP_AUTO(op_error) *error = pp_finder_open(finder, owned, origin, &file);

	if (!error)
		error = check_file(finder, file, role);
	if (!error)
		pp_finder_adopt(finder, op_steal(file));
	else if (!finder->refusal && role != ROLE_GUESS && error->code != ENOENT &&
		 error->code != ENOTDIR && (error->code != OP_EREFUSED || origin != PP_PATH_NAMED))
		finder->refusal = op_steal(error);
}

static void consider(struct pp_finder *finder, char *path, enum role role)
{
	enum pp_path_origin origin = role == ROLE_DEBUG ? PP_PATH_NAMED : PP_PATH_SAMPLED;

	consider_from(finder, path, role, role == ROLE_KEPT ? PP_PATH_KEPT : origin);
}

static void consider_under_roots(struct pp_finder *finder, const char *path, enum role role)
{
	op_for_each (root, &finder->search->roots)
		consider(finder, op_asprintf("%s/%s", *root, path + (path[0] == '/')), role);
	consider(finder, op_strdup(path), role);
}

static bool names_image(const struct op_image *image, const char *name)
{
	const char *wanted = op_basename(image->name);

	if (image->kind != OP_IMAGE_MODULE)
		return !strcmp(name, image->kind == OP_IMAGE_KERNEL ? "vmlinux" : wanted);
	for (; *wanted && *wanted != '.'; wanted++, name++)
		if (*name != *wanted && !(*name == '-' && *wanted == '_'))
			return false;
	return !strcmp(name, ".ko") || !strcmp(name, ".ko.debug");
}

static int is_below(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int compare_entries(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

/* Depth first, in the order of the names. Links to folders are not followed below `path`. */
static void walk_within(struct pp_finder *finder, const char *path, unsigned *budget)
{
	OP_AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(path, &entries, is_below, compare_entries);

	for (int i = 0; i < count; i++) {
		OP_AUTO_FREE struct dirent *entry = entries[i];
		struct stat status;

		if (!*budget || has_all(finder))
			continue;
		--*budget;

		OP_AUTO_FREE char *inner = op_asprintf(
			"%s%s%s", path, op_ends_with(path, "/") ? "" : "/", entry->d_name);

		if (entry->d_type == DT_DIR || (entry->d_type == DT_UNKNOWN &&
						!lstat(inner, &status) && S_ISDIR(status.st_mode)))
			walk_within(finder, inner, budget);
		else if (names_image(finder->image, entry->d_name))
			consider(finder, op_steal(inner), ROLE_GUESS);
	}
}

static void walk_folder(struct pp_finder *finder, const char *folder)
{
	unsigned budget = MAX_WALKED_ENTRIES;

	if (!has_all(finder) && names_image(finder->image, op_basename(folder)))
		consider(finder, op_strdup(folder), ROLE_GUESS);
	if (!has_all(finder))
		walk_within(finder, folder, &budget);
}

const char *pp_finder_vmlinux(const struct pp_finder *finder)
{
	const char *path = finder->search->vmlinux;

	if (!path && finder->pack)
		path = op_pack_fact(finder->pack, OP_FACT_VMLINUX);
	return path && *path && strcmp(path, "none") != 0 ? path : NULL;
}

static const char *kernel_release(const struct pp_finder *finder)
{
	return finder->pack ? op_pack_fact(finder->pack, OP_FACT_KERNEL) : NULL;
}

static void seek_vmlinux(struct pp_finder *finder)
{
	static const char *const places[][2] = {
		{ OP_DEBUG_DIR "/boot/vmlinux-", "" },
		{ OP_DEBUG_DIR "/lib/modules/", "/vmlinux" },
		{ "/boot/vmlinux-", "" },
		{ "/lib/modules/", "/build/vmlinux" },
	};
	const char *release = kernel_release(finder);

	if (pp_finder_vmlinux(finder))
		consider_under_roots(finder, pp_finder_vmlinux(finder), ROLE_IMAGE);
	/* Where archives put it. */
	op_for_each (root, &finder->search->roots)
		consider(finder, op_asprintf("%s/vmlinux", *root), ROLE_GUESS);
	for (size_t i = 0; release && i < OP_ARRAY_SIZE(places); i++) {
		OP_AUTO_FREE char *path =
			op_asprintf("%s%s%s", places[i][0], release, places[i][1]);

		consider_under_roots(finder, path, ROLE_GUESS);
	}
}

static void walk_modules(struct pp_finder *finder, const char *root)
{
	OP_AUTO_FREE char *plain = op_asprintf("%s/lib/modules/%s", root, kernel_release(finder));
	OP_AUTO_FREE char *debug =
		op_asprintf("%s" OP_DEBUG_DIR "/lib/modules/%s", root, kernel_release(finder));

	walk_folder(finder, debug);
	walk_folder(finder, plain);
}

static void seek_module(struct pp_finder *finder)
{
	const char *path = finder->image->anchor;

	if (!finder->image->build_id.size)
		return;
	if (path && path[0] == '/')
		consider_under_roots(finder, path, ROLE_GUESS);
	op_for_each (root, &finder->search->roots)
		consider(finder, op_asprintf("%s/%s.ko", *root, finder->image->name), ROLE_GUESS);
	if (!kernel_release(finder))
		return;
	op_for_each (root, &finder->search->roots)
		walk_modules(finder, *root);
	walk_modules(finder, "");
}

/* The size of the image at `header`, which ends with its section table. */
static size_t vdso_size(const void *header)
{
	const Elf64_Ehdr *wide = header;
	const Elf32_Ehdr *narrow = header;

	return sizeof(void *) == 8 ? wide->e_shoff + wide->e_shnum * sizeof(Elf64_Shdr) :
				     narrow->e_shoff + narrow->e_shnum * sizeof(Elf32_Shdr);
}

/* Takes the descriptor, of a file in memory. */
static void consider_unnamed(struct pp_finder *finder, int fd)
{
	OP_AUTO_FREE char *path = op_asprintf("/proc/self/fd/%d", fd);
	OP_AUTO(pp_file) *file = NULL;
	OP_AUTO(op_error) *error = fd < 0 ? NULL : pp_file_from_fd(path, fd, &file);

	if (file && is_the_image(finder, file, ROLE_GUESS))
		pp_finder_adopt(finder, op_steal(file));
}

static void consider_own_vdso(struct pp_finder *finder)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands it over as a number. */
	const void *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);
	OP_AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (vdso && fd >= 0 && op_write_all(fd, vdso, vdso_size(vdso)))
		consider_unnamed(finder, op_steal_fd(&fd));
}

/* Takes over `path`. */
static void consider_members(struct pp_finder *finder, char *path, const char *wanted)
{
	OP_AUTO_FREE char *owned = path;
	OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, owned);
	struct op_member member = { 0 };

	while (fd >= 0 && !finder->code && op_member_next(fd, &member)) {
		OP_AUTO_FREE char *name = op_member_name(fd, &member);

		if (!strcmp(name, wanted))
			consider_unnamed(finder, op_member_copy(fd, &member));
	}
}

static void seek_in_container(struct pp_finder *finder)
{
	const char *name = finder->image->name, *separator = strstr(name, OP_MEMBER_SEPARATOR);

	if (!separator)
		return;

	OP_AUTO_FREE char *path = op_strndup(name, (size_t)(separator - name));
	const char *wanted = separator + strlen(OP_MEMBER_SEPARATOR);

	op_for_each (folder, &finder->search->image_paths)
		consider_members(finder, op_asprintf("%s/%s", *folder, op_basename(path)), wanted);
	op_for_each (root, &finder->search->roots)
		consider_members(finder, op_asprintf("%s/%s", *root, path), wanted);
	consider_members(finder, op_steal(path), wanted);
}

/* Ids of one size that differ may still be those of a stripped and an unstripped copy. */
static bool may_be_same_build(const struct op_image *image, const struct op_image *other)
{
	return op_id_equal(&other->id, &image->id) || op_images_share_code(image, other) ||
	       (same_id(&other->build_id, &image->build_id) &&
		(image->id.size != other->id.size || image->id.size <= 20));
}

static void seek_program(struct pp_finder *finder)
{
	const struct op_image *image = finder->image;

	op_for_each (folder, &finder->search->image_paths) {
		consider(finder, op_asprintf("%s/%s", *folder, op_basename(image->name)),
			 ROLE_IMAGE);
		consider(finder, op_asprintf("%s/%s", *folder, image->name), ROLE_IMAGE);
	}
	if (image->kind == OP_IMAGE_VDSO) {
		op_for_each (root, &finder->search->roots)
			consider(finder, op_asprintf("%s/%s", *root, image->name), ROLE_GUESS);
		return;
	}
	consider_under_roots(finder, image->name, ROLE_IMAGE);
	seek_in_container(finder);
	if (!finder->pack || (finder->code && !finder->link.build_id.size))
		return;
	/* The same build may have run under another path, and unstripped. */
	pp_for_each_kin (id, finder->search->kin, finder->pack, finder->image_index) {
		const struct op_image *other = &finder->pack->images.items[id];

		if (other->kind == OP_IMAGE_FILE && may_be_same_build(image, other))
			consider_under_roots(finder, other->name, ROLE_GUESS);
	}
}

static void consider_build_id_folders(struct pp_finder *finder, const char *suffix, enum role role)
{
	const struct op_id *build_id = &finder->link.build_id;

	if (!build_id->size)
		return;
	OP_AUTO_FREE char *path = op_build_id_path(OP_DEBUG_DIR, build_id, suffix);

	op_for_each (folder, &finder->search->image_paths)
		consider(finder, op_build_id_path(*folder, build_id, suffix), role);
	consider_under_roots(finder, path, role);
}

static void consider_kept(struct pp_finder *finder, const char *suffix)
{
	op_for_each (folder, &finder->search->session_dirs)
		consider(finder, pp_kept_path(*folder, &finder->image->id, suffix), ROLE_KEPT);
}

/* True the first time only. */
static bool begin_stage(struct pp_finder *finder, enum stage stage)
{
	bool done = finder->stages_done & stage;

	finder->stages_done |= stage;
	return !done && finder->image->id.size;
}

void pp_finder_seek_local(struct pp_finder *finder)
{
	const struct op_image *image = finder->image;

	if (!begin_stage(finder, STAGE_CODE))
		return;
	if (!finder->link.build_id.size)
		finder->link.build_id = image->build_id;
	if (image->kind == OP_IMAGE_KERNEL)
		seek_vmlinux(finder);
	else if (image->kind == OP_IMAGE_MODULE)
		seek_module(finder);
	else if (image->kind == OP_IMAGE_FILE || image->kind == OP_IMAGE_VDSO)
		seek_program(finder);
	else
		return;
	consider_kept(finder, OP_KEPT_BINARY);
	if (!finder->code && image->kind == OP_IMAGE_VDSO)
		consider_own_vdso(finder);
	if (!finder->code)
		consider_build_id_folders(finder, "", ROLE_GUESS);
	op_for_each (folder, &finder->search->image_paths)
		if (!finder->code || image->kind == OP_IMAGE_MODULE)
			walk_folder(finder, *folder);
}

static void consider_debug_places(struct pp_finder *finder, const char *root, const char *path)
{
	OP_AUTO_STRINGS places = { 0 };

	op_debuglink_places(&finder->link, root, path, &places);
	op_for_each (place, &places)
		consider(finder, op_steal(*place), ROLE_DEBUG);
}

static void seek_debug(struct pp_finder *finder)
{
	const char *name = finder->image->name;

	if (!begin_stage(finder, STAGE_DEBUG))
		return;
	/* Through a link, the debug file is beside the real one. */
	OP_AUTO_FREE char *real = finder->code ? op_file_real_path(finder->code->path) : NULL;

	consider_build_id_folders(finder, ".debug", ROLE_DEBUG);
	if (real)
		consider_debug_places(finder, "", real);
	op_for_each (folder, &finder->search->image_paths) {
		OP_AUTO_FREE char *path = op_asprintf("%s/%s", *folder, op_basename(name));

		consider_debug_places(finder, "", path);
	}
	if (finder->image->kind == OP_IMAGE_FILE) {
		op_for_each (root, &finder->search->roots)
			consider_debug_places(finder, *root, name);
		consider_debug_places(finder, "", name);
	}
	consider_kept(finder, OP_KEPT_DEBUG);
}

bool pp_finder_may_find_richer(const struct pp_finder *finder, uint64_t richness)
{
	const struct op_image *image = finder->image;
	OP_CLEANUP(pp_finder_deinit)
	struct pp_finder scout = { image, finder->pack, finder->search, finder->image_index,
				   .takes_any = true };

	if (image->kind != OP_IMAGE_FILE || finder->stages_done || finder->shares_build_id ||
	    !pp_debuginfod_advice() || finder->search->image_paths.count ||
	    finder->search->roots.count)
		return true;
	pp_finder_seek_local(&scout);
	consider_build_id_folders(&scout, "", ROLE_GUESS);
	seek_debug(&scout);
	if (scout.files.count != 1 || !scout.code || scout.refusal || scout.denial)
		return true;

	struct op_id build_id = op_elf_build_id(&scout.files.items[0]->elf);

	return scout.code->richness > richness ||
	       (image->build_id.size && !same_id(&build_id, &image->build_id));
}

static bool satisfied(const struct pp_finder *finder, enum pp_want want)
{
	if (want == PP_WANT_SYMBOLS)
		return finder->symbols && finder->symbols->richness >= OP_RICHNESS_FULL;
	return want == PP_WANT_CODE ? finder->code : finder->dwarf;
}

void pp_finder_seek(struct pp_finder *finder, enum pp_want want)
{
	const struct op_id *build_id = &finder->link.build_id;

	pp_finder_seek_local(finder);
	if (!satisfied(finder, want))
		seek_debug(finder);
	if (!satisfied(finder, want) && want != PP_WANT_CODE &&
	    begin_stage(finder, STAGE_REMOTE_DEBUG))
		consider_from(
			finder,
			pp_debuginfod_fetch(build_id, PP_DEBUGINFOD_DEBUG, &finder->remote_failure),
			ROLE_DEBUG, PP_PATH_FETCHED);
	if (!satisfied(finder, want) && want != PP_WANT_DWARF && !finder->code &&
	    begin_stage(finder, STAGE_REMOTE_CODE))
		consider_from(
			finder,
			pp_debuginfod_fetch(build_id, PP_DEBUGINFOD_CODE, &finder->remote_failure),
			ROLE_IMAGE, PP_PATH_FETCHED);
}
