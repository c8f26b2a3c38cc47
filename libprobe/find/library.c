#include "libprobe/find/library.h"

#include <ctype.h>
#include <limits.h>

#include "daemon/host/host.h"
#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/elf/entries.h"
#include "libop/elf/file.h"
#include "libprobe/find/spec.h"

enum { MAX_TABLE_SIZE = 16 << 20, MAX_LIBRARIES = 1024 };

static bool is_stem_of(const char *name, const char *file)
{
	const char *rest = file + strlen(name);

	return op_starts_with(file, name) &&
	       (!*rest || *rest == '.' || (*rest == '-' && isdigit((unsigned char)rest[1])));
}

bool pr_library_matches(const char *name, const char *path)
{
	const char *file = op_basename(path);

	return pr_glob_matches(name, strchr(name, '/') ? path : file) || is_stem_of(name, file) ||
	       (op_starts_with(file, "lib") && is_stem_of(name, file + strlen("lib")));
}

/* With its word size, since x32 has the machine of x86-64. */
#define MACHINE(number, address_size) ((uint32_t)(address_size) << 16 | (number))
#define NATIVE_MACHINE MACHINE(OPD_NATIVE_MACHINE, sizeof(void *))

static uint32_t machine_of(const char *path)
{
	OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, path);
	OP_AUTO_ELF elf = { 0 };

	if (fd >= 0)
		op_error_destroy(op_elf_init(&elf, fd));
	return MACHINE(elf.machine, elf.address_size);
}

/* glibc's cache: a header, and entries that hold the offsets of a name and of a path. */
static char *find_cached(const char *name, uint32_t machine)
{
	enum { COUNT_OFFSET = 20, HEADER_SIZE = 48, ENTRY_SIZE = 24 };
	static const char magic[] = "glibc-ld.so.cache1.1";
	OP_AUTO_BUF file = { 0 };

	op_error_destroy(op_file_read(AT_FDCWD, "/etc/ld.so.cache", MAX_TABLE_SIZE, &file));

	const char *text = op_buf_text(&file),
		   *start = memmem(text, file.count, magic, strlen(magic));
	struct op_cursor cache =
		op_cursor_over(start, start ? file.count - (size_t)(start - text) : 0);

	op_cursor_seek(&cache, COUNT_OFFSET);
	for (uint64_t i = 0, count = op_cursor_u32(&cache); i < count && !cache.failed; i++) {
		op_cursor_seek(&cache, HEADER_SIZE + i * ENTRY_SIZE + 8);
		op_cursor_seek(&cache, op_cursor_u32(&cache));

		const char *path = op_cursor_string(&cache);

		if (pr_library_matches(name, path) && machine_of(path) == machine)
			return op_strdup(path);
	}
	return NULL;
}

static char *find_in(const char *folders, const char *origin, const char *name, uint32_t machine)
{
	OP_AUTO_STRINGS parts = { 0 };

	op_split(folders ?: "", ':', &parts);
	op_for_each (folder, &parts) {
		size_t variable = op_starts_with(*folder, "$ORIGIN")   ? strlen("$ORIGIN") :
				  op_starts_with(*folder, "${ORIGIN}") ? strlen("${ORIGIN}") :
									 0;
		OP_AUTO_FREE char *path =
			op_asprintf("%s%s/%s", variable ? origin : "", *folder + variable, name);

		if (machine_of(path) == machine)
			return op_steal(path);
	}
	return NULL;
}

char *pr_library_find_installed(const char *name)
{
	return find_cached(name, NATIVE_MACHINE);
}

struct needs {
	struct op_buf strings; /* first, so that OP_AUTO_FREE guards it */
	const char *rpath, *runpath;
	uint32_t machine;
};

static void read_needs(const char *path, struct needs *needs, struct op_u64_vec *ret_names)
{
	OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, path);
	OP_AUTO_ELF elf = { 0 };
	OP_AUTO(op_error) *error = op_elf_init(&elf, fd);
	OP_AUTO_FREE struct op_elf_entries table = op_elf_dynamic(&elf);
	const struct op_elf_section *dynamic = !error && op_elf_load_sections(&elf) ?
						       op_elf_section_of_type(&elf, SHT_DYNAMIC) :
						       NULL;

	if (!dynamic || dynamic->link >= elf.sections.count ||
	    !op_elf_read_section(&elf, &elf.sections.items[dynamic->link], MAX_TABLE_SIZE,
				 &needs->strings))
		return;
	needs->machine = MACHINE(elf.machine, elf.address_size);

	const char *strings = op_buf_text(&needs->strings);

	for (GElf_Dyn entry; op_elf_next_dynamic(&table, &entry);) {
		uint64_t tag = (uint64_t)entry.d_tag, value = entry.d_un.d_val;

		if (value >= needs->strings.count)
			continue;
		if (tag == DT_NEEDED)
			op_vec_push(ret_names, value);
		else if (tag == DT_RPATH || tag == DT_RUNPATH)
			*(tag == DT_RPATH ? &needs->rpath : &needs->runpath) = strings + value;
	}
}

/* In the loader's order. */
static char *find_needed(const struct needs *needs, const char *origin, const char *name)
{
	if (strchr(name, '/'))
		return op_strdup(name);
	return find_in(needs->runpath ? NULL : needs->rpath, origin, name, needs->machine) ?:
		       find_in(getenv("LD_LIBRARY_PATH"), origin, name, needs->machine) ?:
		       find_in(needs->runpath, origin, name, needs->machine)		?:
		       find_cached(name, needs->machine)				?:
		       find_in("/lib:/usr/lib:/lib64:/usr/lib64", origin, name, needs->machine);
}

static void add_needed(const char *path, struct op_interner *seen, struct op_string_vec *ret)
{
	OP_AUTO_FREE struct needs needs = { 0 };
	OP_AUTO_FREE struct op_u64_vec names = { 0 };
	OP_AUTO_FREE char *origin = op_file_real_path(path);

	if (!origin)
		return;
	*strrchr(origin, '/') = '\0';
	read_needs(path, &needs, &names);
	op_for_each (offset, &names) {
		const char *name = (const char *)needs.strings.items + *offset;
		uint32_t count = seen->entries.count;
		char *found =
			count < MAX_LIBRARIES && op_intern_id(seen, name, strlen(name)) == count ?
				find_needed(&needs, origin, name) :
				NULL;

		if (found)
			op_vec_push(ret, found);
	}
}

void pr_library_list_needed(const char *program, struct op_string_vec *ret)
{
	OP_AUTO_INTERNER seen = { 0 };
	size_t next = ret->count;

	add_needed(program, &seen, ret);
	for (; next < ret->count; next++)
		add_needed(ret->items[next], &seen, ret);
}

char *pr_program_behind(const char *path)
{
	OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, path);
	char line[256] = "", *rest = line + 2;

	if (fd < 0 || read(fd, line, sizeof(line) - 1) < 2 || !op_starts_with(line, "#!"))
		return op_strdup(path);
	line[strcspn(line, "\r\n")] = '\0';

	const char *interpreter = strtok_r(rest, " \t", &rest) ?: path;
	const char *argument = strtok_r(NULL, " \t", &rest);

	if (argument && !strcmp(op_basename(interpreter), "env"))
		return find_in(getenv("PATH"), "", argument, NATIVE_MACHINE) ?:
									       op_strdup(interpreter);
	return op_strdup(interpreter);
}
