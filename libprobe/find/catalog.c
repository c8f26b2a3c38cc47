#include "libprobe/find/catalog.h"

#include <errno.h>
#include <sys/stat.h>

#include "daemon/host/host.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libprobe/find/library.h"

enum { MAX_LIST_SIZE = 64 << 20 };

void pr_catalog_deinit(struct pr_catalog *catalog)
{
	op_for_each (image, &catalog->all)
		pr_image_destroy(*image);
	pr_image_destroy(catalog->kernel);
	op_vec_deinit(&catalog->all);
	op_vec_deinit(&catalog->programs);
	op_vec_deinit(&catalog->libraries);
	op_vec_deinit(&catalog->by_mapping);
	op_interner_deinit(&catalog->mapping_keys);
}

bool pr_image_refs_has(const struct pr_image_refs *images, const struct pr_image *image)
{
	op_for_each (known, images)
		if (*known == image)
			return true;
	return false;
}

static void add_ref(struct pr_image_refs *images, struct pr_image *image)
{
	if (image && !pr_image_refs_has(images, image))
		op_vec_push(images, image);
}

/* Takes the descriptor. */
static struct op_error *adopt(struct pr_catalog *catalog, int fd, const char *path,
			      struct pr_image **ret)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	op_for_each (image, &catalog->all)
		if ((*image)->device == status.st_dev && (*image)->inode == status.st_ino) {
			close(fd);
			*ret = *image;
			return NULL;
		}
	OP_TRY(pr_image_create(fd, path, catalog->search, ret));
	op_vec_push(&catalog->all, *ret);
	return NULL;
}

static struct op_error *open_path(struct pr_catalog *catalog, const char *path,
				  struct pr_image_refs *ret)
{
	OP_AUTO_FREE char *real = op_file_real_path(path);
	int fd = op_file_open_regular(AT_FDCWD, path);
	struct pr_image *image;

	if (fd < 0)
		return errno == EINVAL ? op_error_new(EINVAL, "%s is not a regular file", path) :
					 op_error_errno("cannot open %s", path);
	OP_TRY(adopt(catalog, fd, real ?: path, &image));
	add_ref(ret, image);
	return NULL;
}

struct op_error *pr_catalog_add_command(struct pr_catalog *catalog, const char *path)
{
	OP_AUTO_FREE char *program = pr_program_behind(path);

	catalog->has_script = strcmp(program, path) != 0;
	catalog->needs_listing = true;
	return open_path(catalog, program, &catalog->programs);
}

struct op_error *pr_catalog_add_process(struct pr_catalog *catalog, int32_t pid)
{
	OP_CLEANUP(opd_snapshot_deinit) struct opd_snapshot now = { 0 };
	OP_AUTO_FREE char *folder = op_asprintf("/proc/%d", pid);

	if (!opd_linux_host.snapshot(catalog->search->door, pid, &now))
		return access(folder, F_OK) ?
			       op_error_new(ESRCH, "there is no process %d", pid) :
			       op_error_new(EPERM, "probing process %d needs root: it is not yours",
					    pid);
	op_for_each (mapping, &now.mappings)
		add_ref(now.program && op_starts_with(mapping->path, now.program) ?
				&catalog->programs :
				&catalog->libraries,
			pr_catalog_mapped(catalog, pid, mapping));
	return NULL;
}

struct pr_image *pr_catalog_kernel(struct pr_catalog *catalog)
{
	if (!catalog->kernel)
		catalog->kernel = pr_image_create_kernel(catalog->search);
	return catalog->kernel;
}

struct pr_image *pr_catalog_mapped(struct pr_catalog *catalog, int32_t pid,
				   const struct opd_mmap *mapping)
{
	OP_AUTO_BUF key = { 0 };

	if (!mapping->build_id.size && !mapping->inode)
		return NULL;
	op_buf_string(&key, mapping->path);
	op_buf_append(&key, &mapping->build_id, sizeof(mapping->build_id));
	op_buf_uint(&key, mapping->build_id.size ? 0 : mapping->inode, 8);

	uint32_t id = op_intern_id(&catalog->mapping_keys, key.items, key.count);

	if (id == catalog->by_mapping.count)
		op_vec_push(&catalog->by_mapping, NULL);

	struct pr_image **image = &catalog->by_mapping.items[id];
	int fd = *image ? -1 :
			  opd_linux_host.open_image(catalog->search->door, pid, mapping,
						    op_clock_ns(CLOCK_MONOTONIC));

	if (fd >= 0)
		op_error_destroy(adopt(catalog, fd, mapping->path, image));
	return *image;
}

bool pr_spec_names_kernel(const struct pr_spec *spec)
{
	return spec->kind == PR_SPEC_TRACEPOINT ||
	       (spec->image &&
		(!strcmp(spec->image, PR_KERNEL) || !strcmp(spec->image, "vmlinux")));
}

static bool names_path(const struct pr_spec *spec)
{
	struct stat status;

	return spec->image && strchr(spec->image, '/') &&
	       (!pr_is_glob(spec->image) || !op_file_stat(spec->image, &status));
}

bool pr_spec_is_open_ended(const struct pr_spec *spec)
{
	return spec->image ? !pr_spec_names_kernel(spec) && !names_path(spec) :
			     spec->kind == PR_SPEC_USDT;
}

bool pr_spec_wants_file(const struct pr_spec *spec, const char *path)
{
	return pr_spec_is_open_ended(spec) &&
	       (!spec->image || pr_library_matches(spec->image, path));
}

bool pr_kernel_has_kprobes(void)
{
	return !access("/sys/bus/event_source/devices/kprobe", F_OK);
}

static bool knows_name(struct pr_image *image, const char *name)
{
	const struct pr_function_vec *functions = pr_image_functions(image);

	op_for_each (function, functions)
		if (function->name && pr_function_matches(name, function->name))
			return true;
	return false;
}

/* The kernel stands in where there is no program, and for a name that only it has. */
static void choose_default(struct pr_catalog *catalog, const struct pr_spec *spec,
			   struct pr_image_refs *ret)
{
	bool is_known = false;

	op_for_each (program, &catalog->programs) {
		add_ref(ret, *program);
		is_known = is_known || knows_name(*program, spec->name);
	}
	if (!ret->count ||
	    (!is_known && !pr_is_glob(spec->name) && !geteuid() && pr_kernel_has_kprobes() &&
	     knows_name(pr_catalog_kernel(catalog), spec->name)))
		add_ref(ret, pr_catalog_kernel(catalog));
}

static void list_libraries(struct pr_catalog *catalog)
{
	OP_AUTO_STRINGS paths = { 0 };

	if (catalog->needs_listing && catalog->programs.count)
		pr_library_list_needed(catalog->programs.items[0]->path, &paths);
	catalog->needs_listing = false;
	op_for_each (path, &paths)
		op_error_destroy(open_path(catalog, *path, &catalog->libraries));
}

struct op_error *pr_catalog_choose(struct pr_catalog *catalog, const struct pr_spec *spec,
				   struct pr_image_refs *ret)
{
	if (pr_spec_names_kernel(spec)) {
		add_ref(ret, pr_catalog_kernel(catalog));
		return NULL;
	}
	if (names_path(spec))
		return open_path(catalog, spec->image, ret);
	if (!pr_spec_is_open_ended(spec)) {
		choose_default(catalog, spec, ret);
		return NULL;
	}
	list_libraries(catalog);
	op_for_each (image, &catalog->programs)
		if (pr_spec_wants_file(spec, (*image)->path))
			add_ref(ret, *image);
	op_for_each (image, &catalog->libraries)
		if (pr_spec_wants_file(spec, (*image)->path))
			add_ref(ret, *image);
	if (ret->count || !spec->image || pr_is_glob(spec->image))
		return NULL;
	/* A file of that name in the working folder, or else an installed library. */
	op_error_destroy(open_path(catalog, spec->image, ret));

	OP_AUTO_FREE char *installed = ret->count ? NULL : pr_library_find_installed(spec->image);

	return installed ? open_path(catalog, installed, ret) : NULL;
}

void pr_cgroup_processes(int cgroup_fd, struct op_u32_vec *ret)
{
	OP_AUTO_STRINGS entries = { 0 };
	OP_AUTO_BUF text = { 0 };
	uint64_t pid;

	op_error_destroy(op_file_read(cgroup_fd, "cgroup.procs", MAX_LIST_SIZE, &text));
	for (char *rest = op_buf_text(&text), *line; (line = op_next_line(&rest));)
		if (op_parse_u64(line, &pid) && pid && pid != (uint64_t)getpid())
			op_vec_push(ret, (uint32_t)pid);
	op_error_destroy(op_list_dir(cgroup_fd, ".", &entries));
	op_for_each (entry, &entries) {
		OP_AUTO_CLOSE int fd =
			openat(cgroup_fd, *entry, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		if (fd >= 0)
			pr_cgroup_processes(fd, ret);
	}
}
