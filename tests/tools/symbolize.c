/*
 * symbolize ACTION [OPTION...] FILE: names addresses with no kernel, for tests. The image is FILE
 * as it is now, so a test that means "as it was" gives a copy, and --path.
 *
 *	list	its functions: ADDRESS SIZE NAME, and "alias" after those that are
 *	keep	keeps it in --session, by --mode and --quota, with debug files from the
 *		first --root
 *	name	for each address read (hexadecimal): ADDRESS NAME FILE LINE DISCRIMINATOR for
 *		each frame, with tabs between; then the image's state and advice on stderr
 *	code	for each address read, four bytes
 *	files	what an archive needs: PATH ARCHIVED_PATH
 *
 * With --kernel or --module=NAME (and --start), FILE only gives the build-id, addresses are as they
 * ran, and `keep` reads --kallsyms.
 */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>

#include "libop/base/file.h"
#include "libop/elf/inspect.h"
#include "libop/elf/keep.h"
#include "libpp/symbol/binary.h"

#define MODULE_SIZE 0x100000

struct request {
	struct pp_names_options names;
	struct op_keep_options keep;
	struct op_image image;
	struct op_elf_info info;
	const char *file, *kallsyms;
	struct op_pack *pack;
};

static void request_deinit(struct request *request)
{
	op_string_vec_deinit(&request->names.search.session_dirs);
	op_string_vec_deinit(&request->names.search.image_paths);
	op_string_vec_deinit(&request->names.search.roots);
	op_pack_destroy(request->pack);
}

static void print_warning(void *context OP_UNUSED, enum op_level level OP_UNUSED,
			  const char *message)
{
	fprintf(stderr, "warning: %s\n", message);
}

static struct op_error *take_option(struct request *request, int option, const char *value)
{
	struct pp_search *search = &request->names.search;
	struct op_image *image = &request->image;

	if (option == 's' || option == 'p' || option == 'R') {
		struct op_string_vec *paths = option == 'p' ? &search->image_paths : &search->roots;

		op_vec_push(option == 's' ? &search->session_dirs : paths, op_strdup(value));
	} else if (option == 'P' || option == 'M') {
		image->name = value;
		image->kind = option == 'M' ? OP_IMAGE_MODULE : OP_IMAGE_FILE;
	} else if (option == 'K') {
		image->name = OP_KERNEL_NAME;
		image->kind = OP_IMAGE_KERNEL;
	} else if (option == 'S') {
		image->start = strtoull(value, NULL, 16);
		image->end = image->start + MODULE_SIZE;
	} else if (option == 'A') {
		image->anchor = "_stext";
		image->anchor_addr = strtoull(value, NULL, 16);
	} else if (option == 'k') {
		request->kallsyms = value;
	} else if (option == 'v') {
		search->vmlinux = value;
	} else if (option == 'q') {
		request->keep.quota = strtoull(value, NULL, 10);
	} else if (option == 'D') {
		request->names.demangle = PP_DEMANGLE_NORMAL;
	} else if (option == 'g') {
		request->names.lines = true;
	} else {
		return option == 'm' ? op_keep_mode_parse(value, &request->keep.mode) :
				       op_error_new(EINVAL, "see the head of symbolize.c");
	}
	return NULL;
}

static struct op_error *identify(struct request *request, int fd)
{
	struct op_image *image = &request->image;

	op_error_destroy(op_elf_inspect(fd, &request->info));
	image->name = image->name ? image->name : request->file;
	image->id = image->build_id = request->info.build_id;
	image->machine = request->info.machine;
	if (image->kind == OP_IMAGE_FILE) {
		image->segments = request->info.segments;
		image->segment_count = request->info.segment_count;
	} else {
		image->id = op_id_from_hash(image->name, strlen(image->name));
	}
	if (!image->id.size)
		OP_TRY(op_file_content_id(fd, &image->id));
	op_pack_image(request->pack, image);
	return NULL;
}

static struct op_error *keep(const struct request *request, int fd)
{
	const struct pp_search *search = &request->names.search;
	OP_AUTO_CLOSE int root = open(search->roots.count ? search->roots.items[0] : "/", O_PATH);
	OP_AUTO(op_writer) *writer = NULL;

	if (!search->session_dirs.count)
		return op_error_new(EINVAL, "keep needs --session");
	OP_TRY(op_writer_create(
		&(struct op_writer_options){ .session_dir = search->session_dirs.items[0] },
		&writer));
	if (request->kallsyms)
		return op_keep_kallsyms(writer, &request->keep, &request->image, request->kallsyms);
	return op_keep_file(writer, &request->keep, &request->image, fd, root);
}

static void read_locations(const struct request *request, struct pp_binary *binary)
{
	const struct op_image *image = &request->image;
	char line[64];

	if (image->kind == OP_IMAGE_FILE && !image->segment_count)
		image = pp_binary_image(binary);
	while (fgets(line, sizeof(line), stdin)) {
		uint64_t offset = strtoull(line, NULL, 16) - image->start;

		op_segments_to_offset(image->segments, image->segment_count, offset, &offset);
		op_pack_location(request->pack, 0, offset);
	}
}

static void print_names(const struct request *request)
{
	static const char *const states[] = { "named",	 "stripped", "missing",
					      "changed", "damaged",  "nameless" };
	OP_AUTO(pp_names) *names = pp_names_create(request->pack, &request->names);

	op_for_each (place, &names->places)
		for (uint32_t i = 0; i < place->frame_count; i++) {
			const struct pp_frame *frame = &names->frames.items[place->first_frame + i];

			printf("%" PRIx64 "\t%s\t%s\t%u\t%u\n", place->vma,
			       names->functions.items[frame->function].name,
			       frame->file ? frame->file : "", frame->line, frame->discriminator);
		}
	op_for_each (status, &names->images)
		fprintf(stderr, "%s: %s\n", states[status->state],
			status->advice ? status->advice : "");
}

static struct op_error *print_code(const struct request *request, struct pp_binary *binary)
{
	uint8_t bytes[4];

	OP_TRY(pp_binary_require(binary));
	op_for_each (location, &request->pack->locations) {
		size_t size = pp_binary_read_code(binary, location->offset, bytes, sizeof(bytes));

		for (size_t i = 0; i < size; i++)
			printf("%02x", bytes[i]);
		putchar('\n');
	}
	return NULL;
}

static void print_functions(struct pp_binary *binary)
{
	const struct pp_symbol_vec *symbols = pp_binary_symbols(binary);

	op_for_each (symbol, symbols)
		printf("%" PRIx64 " %" PRIu64 " %s%s%s\n", symbol->vma, symbol->size,
		       symbol->raw_name ? symbol->raw_name : "-", symbol->is_stub ? "@plt" : "",
		       symbol->is_alias ? " alias" : "");
}

static struct op_error *act(struct request *request, const char *action)
{
	OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, request->file);

	if (fd < 0)
		return op_error_errno("cannot open %s", request->file);
	OP_TRY(identify(request, fd));
	if (!strcmp(action, "keep"))
		return keep(request, fd);
	OP_AUTO(pp_binary) *binary = pp_binary_create(request->pack, 0, &request->names.search);

	if (!strcmp(action, "list")) {
		print_functions(binary);
	} else if (!strcmp(action, "files")) {
		const struct pp_archived_file_vec *files = pp_binary_files(binary);

		op_for_each (file, files)
			printf("%s %s\n", file->path, file->archived_path);
	} else {
		read_locations(request, binary);
		if (!strcmp(action, "code"))
			return print_code(request, binary);
		print_names(request);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "session", 1, NULL, 's' },
		{ "image-path", 1, NULL, 'p' },
		{ "root", 1, NULL, 'R' },
		{ "path", 1, NULL, 'P' },
		{ "module", 1, NULL, 'M' },
		{ "kernel", 0, NULL, 'K' },
		{ "start", 1, NULL, 'S' },
		{ "stext", 1, NULL, 'A' },
		{ "kallsyms", 1, NULL, 'k' },
		{ "vmlinux", 1, NULL, 'v' },
		{ "quota", 1, NULL, 'q' },
		{ "demangle", 0, NULL, 'D' },
		{ "lines", 0, NULL, 'g' },
		{ "mode", 1, NULL, 'm' },
		{ 0 },
	};
	OP_CLEANUP(request_deinit)
	struct request request = {
		.names = { .demangle = PP_DEMANGLE_NONE, .notifier = { .notify = print_warning } },
		.image.kind = OP_IMAGE_FILE,
		.pack = op_pack_create(),
	};
	OP_AUTO(op_error) *error = NULL;

	for (int option; !error && (option = getopt_long(argc, argv, "", options, NULL)) != -1;)
		error = take_option(&request, option, optarg);
	request.file = argv[argc - 1];
	if (!error)
		error = optind + 2 == argc ? act(&request, argv[optind]) :
					     op_error_new(EINVAL, "give an action and a file");
	if (error)
		fprintf(stderr, "symbolize: %s\n", error->message);
	return error ? 1 : 0;
}
