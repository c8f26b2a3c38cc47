#include "libop/event/cpu.h"

#include <errno.h>
#include <sys/utsname.h>

#include "libop/base/file.h"
#include "libop/base/sort.h"
#include "libop/base/text.h"

static bool parse_range(char *text, uint64_t *first, uint64_t *last)
{
	char *dash = strchr(text, '-');

	if (dash)
		*dash = '\0';
	return op_parse_u64(op_trim(text), first) &&
	       op_parse_u64(dash ? op_trim(dash + 1) : text, last) && *first <= *last &&
	       *last < OP_MAX_CPUS;
}

struct op_error *op_cpu_list_parse(const char *text, struct op_u32_vec *ret)
{
	OP_AUTO_STRINGS ranges = { 0 };
	OP_AUTO_FREE bool *named = op_calloc(OP_MAX_CPUS, sizeof(*named));
	uint64_t end = 0;

	op_split(text, ',', &ranges);
	op_for_each (range, &ranges) {
		uint64_t first, last;

		if (!parse_range(*range, &first, &last))
			return op_error_new(EINVAL, "\"%s\" is not a list of CPUs, such as 0,2-5",
					    text);
		memset(named + first, true, last - first + 1);
		end = OP_MAX(end, last + 1);
	}
	ret->count = 0;
	for (uint32_t cpu = 0; cpu < end; cpu++)
		if (named[cpu])
			op_vec_push(ret, cpu);
	return NULL;
}

struct op_error *op_cpu_list_online(const char *sysfs, struct op_u32_vec *ret)
{
	OP_AUTO_FREE char *path = op_asprintf("%s/devices/system/cpu/online", sysfs ?: "/sys");
	OP_AUTO_FREE char *text = op_file_read_value(AT_FDCWD, path);

	/* A chroot may have no /sys. */
	if (!text)
		text = op_asprintf("0-%ld", OP_MAX(sysconf(_SC_NPROCESSORS_ONLN), 1) - 1);
	return op_error_prefix(op_cpu_list_parse(text, ret), "%s", path);
}

size_t op_cpu_count_possible(void)
{
	OP_AUTO_FREE char *text = op_file_read_value(AT_FDCWD, "/sys/devices/system/cpu/possible");
	OP_AUTO_FREE struct op_u32_vec cpus = { 0 };
	OP_AUTO(op_error) *error = op_cpu_list_parse(text ?: "", &cpus);

	return error ? 0 : cpus.count;
}

bool op_cpu_list_has(const struct op_u32_vec *cpus, uint32_t cpu)
{
	return cpus->count && bsearch(&cpu, cpus->items, cpus->count, sizeof(cpu), op_compare_u32);
}

/* The value of the first "KEY : VALUE" line, or NULL. */
static char *cpuinfo_field(const char *cpuinfo, const char *key)
{
	OP_AUTO_FREE char *copy = op_strdup(cpuinfo);
	char *rest = copy;

	for (char *line; (line = op_next_line(&rest));) {
		char *colon = strchr(line, ':');

		if (!colon)
			continue;
		*colon = '\0';
		if (strcmp(op_trim(line), key) == 0)
			return op_strdup(op_trim(colon + 1));
	}
	return NULL;
}

/* Only the start: the whole file takes long to make on a machine with hundreds of CPUs. */
static char *read_cpuinfo(void)
{
	enum { SIZE = 4096 };
	char *text = op_calloc(SIZE + 1, 1);
	OP_AUTO_FCLOSE FILE *file = fopen("/proc/cpuinfo", "re");

	if (file)
		text[fread(text, 1, SIZE, file)] = '\0';
	return text;
}

/* arm64 gives only the implementer and part fields of MIDR_EL1. */
static char *arm_name(uint64_t implementer, uint64_t part)
{
	static const struct {
		uint32_t id;
		const char *name;
	} cores[] = {
		{ 0x41d03, "ARM Cortex-A53" },	{ 0x41d04, "ARM Cortex-A35" },
		{ 0x41d05, "ARM Cortex-A55" },	{ 0x41d07, "ARM Cortex-A57" },
		{ 0x41d08, "ARM Cortex-A72" },	{ 0x41d09, "ARM Cortex-A73" },
		{ 0x41d0a, "ARM Cortex-A75" },	{ 0x41d0b, "ARM Cortex-A76" },
		{ 0x41d0c, "ARM Neoverse N1" }, { 0x41d0d, "ARM Cortex-A77" },
		{ 0x41d40, "ARM Neoverse V1" }, { 0x41d41, "ARM Cortex-A78" },
		{ 0x41d44, "ARM Cortex-X1" },	{ 0x41d49, "ARM Neoverse N2" },
		{ 0x41d4f, "ARM Neoverse V2" }, { 0x41d84, "ARM Neoverse V3" },
		{ 0x41d8e, "ARM Neoverse N3" }, { 0x430af, "Cavium ThunderX2" },
		{ 0x46001, "Fujitsu A64FX" },	{ 0x48d01, "HiSilicon Kunpeng 920" },
		{ 0xc0ac3, "AmpereOne" },	{ 0xc0ac4, "AmpereOne" },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(cores); i++)
		if (cores[i].id == (implementer << 12 | part))
			return op_strdup(cores[i].name);
	return op_asprintf("ARM implementer 0x%02x part 0x%03x", (unsigned)implementer,
			   (unsigned)part);
}

char *op_cpu_name_parse(const char *cpuinfo)
{
	/* x86, POWER, MIPS and RISC-V. */
	static const char *const keys[] = { "model name", "cpu", "cpu model", "uarch" };
	OP_AUTO_FREE char *implementer = cpuinfo_field(cpuinfo, "CPU implementer");
	OP_AUTO_FREE char *part = cpuinfo_field(cpuinfo, "CPU part");
	uint64_t implementer_id, part_id;

	if (implementer && part && op_parse_u64(implementer, &implementer_id) &&
	    op_parse_u64(part, &part_id))
		return arm_name(implementer_id, part_id);
	for (size_t i = 0; i < OP_ARRAY_SIZE(keys); i++) {
		OP_AUTO_FREE char *name = cpuinfo_field(cpuinfo, keys[i]);

		if (name && *name)
			return op_steal(name);
	}
	return NULL;
}

char *op_cpu_name(void)
{
	OP_AUTO_FREE char *cpuinfo = read_cpuinfo();
	struct utsname system;

	return op_cpu_name_parse(cpuinfo) ?:
		       op_strdup(uname(&system) == 0 ? system.machine : "unknown");
}

double op_cpu_mhz(void)
{
	OP_AUTO_FREE char *khz = op_file_read_value(
		AT_FDCWD, "/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq");

	if (khz)
		return strtod(khz, NULL) / 1000;
	OP_AUTO_FREE char *cpuinfo = read_cpuinfo();
	OP_AUTO_FREE char *mhz =
		cpuinfo_field(cpuinfo, "cpu MHz") ?: cpuinfo_field(cpuinfo, "clock");

	return mhz ? strtod(mhz, NULL) : 0;
}
