#include "daemon/source/bpf/object.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "daemon/host/host.h"
#include "daemon/source/bpf/layout.h"
#include "daemon/source/bpf/waits.h"
#include "libop/base/file.h"
#include "libop/base/text.h"

enum { KERNEL_MINOR_BITS = 20, LOG_SIZE = 4 << 20, LOG_END_SIZE = 1000 };

/* Each has a source of that name, which local.mk lists. The number is the runtime's, if any. */
#ifdef HAVE_BPF_PROGRAMS
#define OBJECTS(X)                    \
	X(filter, OPD_CAPTURE_NONE)   \
	X(perl, OPD_CAPTURE_PERL)     \
	X(php, OPD_CAPTURE_PHP)       \
	X(python, OPD_CAPTURE_PYTHON) \
	X(ruby, OPD_CAPTURE_RUBY)     \
	X(sample, OPD_CAPTURE_NONE)   \
	X(v8, OPD_CAPTURE_V8)         \
	X(waits, OPD_CAPTURE_NONE)
#else
#define OBJECTS(X)
#endif

#define EMBED(name, program)                                                                 \
	__asm__(".pushsection .rodata.bpf_" #name ", \"a\"\n.balign 8\n"                     \
		"opd_bpf_" #name "_start: .incbin \"daemon/source/bpf/" #name ".bpf.elf\"\n" \
		"opd_bpf_" #name "_end:\n.popsection");                                      \
	extern const char opd_bpf_##name##_start[] __attribute__((visibility("hidden"))),    \
		opd_bpf_##name##_end[] __attribute__((visibility("hidden")));
#define DESCRIBE(name, program) { #name, program, opd_bpf_##name##_start, opd_bpf_##name##_end },

OBJECTS(EMBED)

static const struct embedded {
	const char *name;
	uint32_t program;
	const char *start, *end;
} objects[] = { OBJECTS(DESCRIBE){ NULL } };

const char *opd_bpf_capture_name(uint32_t program)
{
	const struct embedded *object = objects;

	while (object->name && (!program || object->program != program))
		object++;
	return object->name;
}

static int prepare_map(struct bpf_map *map, const struct opd_bpf_object_options *options)
{
	const char *name = bpf_map__name(map);

	if (!strcmp(name, ".rodata.settings"))
		return bpf_map__set_initial_value(map, options->settings,
						  sizeof(*options->settings));
	if (!strcmp(name, ".rodata.wait_settings"))
		return bpf_map__set_initial_value(map, options->wait_settings,
						  sizeof(*options->wait_settings));
	if (bpf_map__is_internal(map))
		return 0;

	bool is_shared = options->lender && (!options->shares_only_table || !strcmp(name, "table"));
	const struct bpf_map *lent =
		is_shared ? bpf_object__find_map_by_name(options->lender, name) : NULL;

	if (lent)
		return bpf_map__reuse_fd(map, bpf_map__fd(lent));
	if (!strcmp(name, "copies") || !strcmp(name, "gaps"))
		return bpf_map__set_max_entries(map, (uint32_t)libbpf_num_possible_cpus());
	if (!strcmp(name, "members") && (options->wait_settings || !options->settings->has_filter))
		return bpf_map__set_max_entries(map, 1);
	return 0;
}

static bool samples(const struct bpf_program *program)
{
	return op_starts_with(bpf_program__name(program), OPD_BPF_SAMPLER) ||
	       op_starts_with(bpf_program__name(program), OPD_BPF_CAPTURER);
}

static int prepare(struct bpf_object *object, const struct opd_bpf_object_options *options)
{
	struct bpf_program *finder = bpf_object__find_program_by_name(object, OPD_BPF_FINDER);
	struct bpf_program *program;
	struct bpf_map *map;
	int failure = 0;

	if (finder &&
	    libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_find_vma, NULL) <= 0)
		failure = bpf_program__set_autoload(finder, false);
	bpf_object__for_each_program (program, object) {
		if (options->sampler_type && samples(program))
			bpf_program__set_type(program, options->sampler_type);
	}
	bpf_object__for_each_map (map, object)
		failure = failure ?: prepare_map(map, options);
	return failure;
}

static bool write_layout(const struct bpf_object *object, int fd)
{
	OP_AUTO_CLOSE int kernel_fd = open(OPD_KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	struct btf *layout = opd_btf_lay_out(bpf_object__btf(object), kernel_fd);
	uint32_t size;
	const void *bytes = layout ? btf__raw_data(layout, &size) : NULL;
	bool is_written = bytes && op_write_all(fd, bytes, size);

	btf__free(layout);
	return is_written;
}

/* `layout_fd` is an empty file for the layout, or -1 to have libbpf read all the kernel's types. */
static struct op_error *load(const struct embedded *embedded,
			     const struct opd_bpf_object_options *options, int layout_fd,
			     struct bpf_object **ret)
{
	/* The verifier writes to it only if it refuses a program. */
	OP_AUTO_FREE char *log = op_malloc(LOG_SIZE);
	OP_AUTO_FREE char *layout_path = op_asprintf("/proc/self/fd/%d", layout_fd);
	struct bpf_object_open_opts open_options = {
		.sz = sizeof(open_options),
		.object_name = "oplens",
		.btf_custom_path = layout_fd < 0 ? NULL : layout_path,
		.kernel_log_buf = log,
		.kernel_log_size = LOG_SIZE,
	};

	*log = '\0';
	libbpf_set_print(NULL);

	struct bpf_object *object = bpf_object__open_mem(
		embedded->start, (uintptr_t)embedded->end - (uintptr_t)embedded->start,
		&open_options);
	int failure = (int)libbpf_get_error(object);

	if (!failure && layout_fd >= 0 && !write_layout(object, layout_fd))
		failure = -ENOENT;
	failure = failure ?: prepare(object, options);
	failure = failure ?: bpf_object__load(object);
	if (!failure) {
		*ret = object;
		return NULL;
	}
	bpf_object__close(object);

	char reason[128];
	size_t length = strlen(log);

	libbpf_strerror(failure, reason, sizeof(reason));
	return op_error_new(-failure, "cannot load the BPF program '%s': %s%s%s", options->name,
			    reason, length ? "\n" : "",
			    log + length - OP_MIN(length, LOG_END_SIZE));
}

struct op_error *opd_bpf_object_load(const struct opd_bpf_object_options *options,
				     struct bpf_object **ret)
{
	const struct embedded *embedded = objects;

	while (embedded->name && strcmp(embedded->name, options->name) != 0)
		embedded++;
	if (!embedded->name)
		return op_error_new(ENOTSUP, "this build has no BPF programs");

	OP_AUTO_CLOSE int layout_fd =
		options->needs_only_layout ? memfd_create("layout", MFD_CLOEXEC) : -1;
	struct op_error *error = load(embedded, options, layout_fd, ret);

	if (!error || layout_fd < 0 || error->code == EPERM)
		return error;
	/* libbpf can adapt to more than a layout says, such as a field that has grown. */
	op_error_destroy(error);
	return load(embedded, options, -1, ret);
}

int opd_bpf_object_program(const struct bpf_object *object)
{
	struct bpf_program *program;

	bpf_object__for_each_program (program, object) {
		if (bpf_program__type(program) == BPF_PROG_TYPE_PERF_EVENT || samples(program))
			return bpf_program__fd(program);
	}
	return -1;
}

static uint64_t kernel_device(dev_t device)
{
	return major(device) << KERNEL_MINOR_BITS | minor(device);
}

struct opd_bpf_settings opd_bpf_settings_here(void)
{
	struct opd_bpf_settings settings = { .page_size = (uint32_t)sysconf(_SC_PAGESIZE) };
	struct stat status;

	if (opd_linux_host_from_here(NULL).hides_processes && !stat("/proc/self/ns/pid", &status)) {
		settings.namespace_device = kernel_device(status.st_dev);
		settings.namespace_inode = status.st_ino;
	}
	if (!stat("/", &status)) {
		settings.root_device = kernel_device(status.st_dev);
		settings.root_inode = status.st_ino;
	}
	return settings;
}
