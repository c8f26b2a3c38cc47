/* The running kernel: where its text, its modules and its BPF programs lie. */
#include "daemon/host/linux.h"
#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/elf/inspect.h"

enum { MAX_LIST_SIZE = 4 << 20 };

static struct op_id read_build_id(const char *notes_path)
{
	OP_AUTO_BUF notes = { 0 };

	op_error_destroy(op_file_read(AT_FDCWD, notes_path, MAX_LIST_SIZE, &notes));
	return op_elf_notes_build_id(op_buf_text(&notes), notes.count);
}

/* The text's first symbol is among the first in kallsyms; reading on to its last would be slow. */
static uint64_t read_text_start(struct opd_door *door)
{
	OP_AUTO_CLOSE int fd = opd_door_open_proc(door, "/proc/kallsyms");
	OP_AUTO_BUF text = { 0 };
	char chunk[4096];

	/* Older x86 kernels list some hundreds of per-CPU variables first. */
	for (ssize_t got; text.count < 64 * 1024 && (got = read(fd, chunk, sizeof(chunk))) > 0;) {
		op_buf_append(&text, chunk, (size_t)got);

		const char *start = op_buf_text(&text), *line = strstr(start, " _stext\n");

		while (line && line > start && line[-1] != '\n')
			line--;
		if (line)
			return strtoull(line, NULL, 16);
	}
	return 0;
}

static uint64_t read_text_size(struct opd_door *door)
{
	OP_AUTO_BUF text = { 0 };

	opd_door_read_proc(door, "/proc/iomem", MAX_LIST_SIZE, &text);
	for (char *rest = op_buf_text(&text), *line; (line = op_next_line(&rest));)
		if (op_ends_with(line, ": Kernel code")) {
			uint64_t first = strtoull(line, &line, 16),
				 last = strtoull(line + 1, NULL, 16);

			return last > first ? last - first + 1 : 0;
		}
	return 0;
}

void opd_linux_describe_kernel(void *context, struct opd_kernel_info *ret)
{
	OP_AUTO_FREE char *boot = op_file_read_value(AT_FDCWD, "/proc/sys/kernel/random/boot_id");
	uint64_t size = read_text_size(context);

	*ret = (struct opd_kernel_info){ .build_id = read_build_id("/sys/kernel/notes"),
					 .text_start = read_text_start(context) };
	if (boot)
		ret->boot_id = op_id_from_hash(boot, strlen(boot));
	if (ret->text_start && size)
		ret->text_end = ret->text_start + size;
}

/*
 * The kernel gathers its ways of waiting in one section. But a timer's interrupt is taken where
 * interrupts are enabled again, which is in their callers or in a hypervisor's way of halting.
 */
static bool is_idle_routine(const char *symbol)
{
	static const char *const names[] = {
		"arch_cpu_idle",     "cpu_do_idle",   "cpu_idle_poll",
		"cpu_startup_entry", "cpuidle_enter", "cpuidle_enter_state",
		"cpuidle_idle_call", "default_idle",  "default_idle_call",
		"do_idle",	     "poll_idle",     "xen_hypercall_sched_op",
	};
	/* The compiler adds such endings as .constprop.0. */
	OP_AUTO_FREE char *name = op_strndup(symbol, strcspn(symbol, "."));

	for (size_t i = 0; i < OP_ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return op_ends_with(name, "_safe_halt");
}

void opd_parse_idle_routines(FILE *kallsyms, struct opd_kernel_region_vec *ret)
{
	OP_AUTO_FREE char *line = NULL;
	uint64_t routine_start = 0, section_start = 0;

	for (size_t size = 0; getline(&line, &size, kallsyms) > 0;) {
		char *type;
		uint64_t addr = strtoull(line, &type, 16);

		/* A module's line has a tab, and those come last. */
		if (strlen(type) < 4 || strchr(type, '\t'))
			break;

		char *name = type + strlen(" T ");

		name[strcspn(name, "\n")] = '\0';
		if (routine_start && addr > routine_start) {
			op_vec_push(ret, { .start = routine_start, .end = addr });
			routine_start = 0;
		}
		if (!strcmp(name, "__cpuidle_text_start"))
			section_start = addr;
		else if (!strcmp(name, "__cpuidle_text_end") && section_start)
			op_vec_push(ret, { .start = section_start, .end = addr });
		else if (!op_starts_with(name, "__") && is_idle_routine(name))
			routine_start = addr;
	}
}

/* NULL where addresses are hidden, since the whole list would be read for nothing. */
static FILE *open_kallsyms(void *context)
{
	return read_text_start(context) ?
		       fdopen(opd_door_open_proc(context, "/proc/kallsyms"), "r") :
		       NULL;
}

void opd_linux_list_kernel_functions(void *context, struct op_u64_vec *ret)
{
	OP_AUTO_FCLOSE FILE *kallsyms = open_kallsyms(context);
	OP_AUTO_FREE char *line = NULL;

	for (size_t size = 0; kallsyms && getline(&line, &size, kallsyms) > 0;) {
		char *type;
		uint64_t addr = strtoull(line, &type, 16);

		if (type[0] == ' ' && type[1] && strchr("tTwW", type[1]))
			op_vec_push(ret, addr);
	}
}

void opd_linux_list_idle_routines(void *context, struct opd_kernel_region_vec *ret)
{
	OP_AUTO_FCLOSE FILE *kallsyms = open_kallsyms(context);

	if (kallsyms)
		opd_parse_idle_routines(kallsyms, ret);
}

void opd_parse_modules(char *text, struct opd_kernel_region_vec *ret)
{
	for (char *line; (line = op_next_line(&text));) {
		struct opd_kernel_region module = { 0 };
		const char *name = strsep(&line, " "), *address = line ? strstr(line, " 0x") : NULL;

		if (!address)
			continue;
		snprintf(module.name, sizeof(module.name), "%s", name);
		module.start = strtoull(address, NULL, 16);
		module.end = module.start + strtoull(line, NULL, 10);
		/* 0 where addresses are hidden, or the module has no code. */
		if (module.start)
			op_vec_push(ret, module);
	}
}

void opd_linux_list_modules(void *context, struct opd_kernel_region_vec *ret)
{
	OP_AUTO_BUF text = { 0 };

	opd_door_read_proc(context, "/proc/modules", MAX_LIST_SIZE, &text);
	opd_parse_modules(op_buf_text(&text), ret);
	op_for_each (module, ret) {
		OP_AUTO_FREE char *path =
			op_asprintf("/sys/module/%s/notes/.note.gnu.build-id", module->name);

		module->build_id = read_build_id(path);
	}
}

/* Each load and unload sends a uevent, even of a rebuilt module that /proc/modules shows alike. */
uint64_t opd_linux_module_stamp(void *context OP_UNUSED)
{
	OP_AUTO_FREE char *text = op_file_read_value(AT_FDCWD, "/sys/kernel/uevent_seqnum");

	return text ? strtoull(text, NULL, 10) : 0;
}

void opd_linux_list_generated_code(void *context, struct opd_kernel_region_vec *ret)
{
	struct opd_request request = { OPD_LIST_BPF };
	struct opd_reply reply;
	struct opd_kernel_region code;
	OP_AUTO_CLOSE int fd = opd_door_ask(context, &request, -1, 0, &reply);

	for (uint64_t at = 0; op_read_at(fd, &code, sizeof(code), at); at += sizeof(code))
		op_vec_push(ret, code);
}
