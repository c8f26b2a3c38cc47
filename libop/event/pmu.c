/* The formats are those of Documentation/ABI/testing/sysfs-bus-event_source-devices-*. */
#include "libop/event/pmu.h"

#include <errno.h>
#include <inttypes.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/event/cpu.h"

/* AMD's core PMU has no precision of its own, and hands precise events to IBS. */
#define IBS_PRECISION 2
#define ARM_COMMON_EVENTS 0x40

static char *read_value(const struct op_pmu *pmu, const char *folder, const char *file,
			const char *suffix)
{
	OP_AUTO_FREE char *path = op_asprintf("%s/%s/%s%s", pmu->path, folder, file, suffix);

	return op_file_read_value(AT_FDCWD, path);
}

static void list_folder(const struct op_pmu *pmu, const char *folder, struct op_string_vec *ret)
{
	OP_AUTO_FREE char *path = op_asprintf("%s/%s", pmu->path, folder);

	op_error_destroy(op_list_dir(AT_FDCWD, path, ret));
}

/* The file's name as it is spelt there, or NULL. */
static char *find_file(const struct op_pmu *pmu, const char *folder, const char *name)
{
	OP_AUTO_STRINGS files = { 0 };

	list_folder(pmu, folder, &files);
	op_for_each (file, &files)
		if (strcasecmp(*file, name) == 0)
			return op_strdup(*file);
	return NULL;
}

static void pmu_deinit(struct op_pmu *pmu)
{
	free(pmu->name);
	free(pmu->path);
	op_vec_deinit(&pmu->cpus);
}

static bool read_pmu(struct op_pmu *pmu)
{
	OP_AUTO_FREE char *type = read_value(pmu, ".", "type", "");
	OP_AUTO_FREE char *cpus = read_value(pmu, ".", "cpus", "");
	OP_AUTO_FREE char *mask = read_value(pmu, ".", "cpumask", "");
	uint64_t number;

	if (!type || !op_parse_u64(type, &number) || number > UINT32_MAX)
		return false;
	pmu->type = (uint32_t)number;
	pmu->core = cpus || strcmp(pmu->name, "cpu") == 0;
	/* Arm's SPE has a cpumask too, which says where it exists. */
	pmu->shared = mask && !pmu->core && !op_starts_with(pmu->name, "arm_spe");
	if (!cpus && !mask)
		return true;
	OP_AUTO(op_error) *error = op_cpu_list_parse(cpus ?: mask, &pmu->cpus);

	return !error && pmu->cpus.count;
}

void op_pmus_init(struct op_pmus *pmus, const char *sysfs)
{
	OP_AUTO_FREE char *folder = op_asprintf("%s/bus/event_source/devices", sysfs ?: "/sys");
	OP_AUTO_STRINGS names = { 0 };
	size_t kinds_of_core = 0;

	*pmus = (struct op_pmus){ 0 };
	op_error_destroy(op_list_dir(AT_FDCWD, folder, &names));
	op_for_each (name, &names) {
		struct op_pmu pmu = {
			.name = op_strdup(*name),
			.path = op_asprintf("%s/%s", folder, *name),
		};
		bool usable = read_pmu(&pmu);

		kinds_of_core += pmu.core;
		pmus->core_count += usable && pmu.core;
		if (usable)
			op_vec_push(&pmus->all, pmu);
		else
			pmu_deinit(&pmu);
	}
	/* The only kind is everywhere, on CPUs that come online later too. */
	op_for_each (pmu, &pmus->all)
		if (pmu->core && kinds_of_core == 1)
			op_vec_deinit(&pmu->cpus);
}

void op_pmus_deinit(struct op_pmus *pmus)
{
	op_for_each (pmu, &pmus->all)
		pmu_deinit(pmu);
	op_vec_deinit(&pmus->all);
}

bool op_pmu_matches(const struct op_pmu *pmu, const char *name)
{
	size_t length = strlen(name);

	if (pmu->core && strcasecmp(name, "cpu") == 0)
		return true;
	if (strncasecmp(pmu->name, name, length) != 0)
		return false;
	const char *rest = pmu->name + length;

	return !*rest || (*rest == '_' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

unsigned op_pmu_max_precision(const struct op_pmus *pmus, const struct op_pmu *pmu)
{
	OP_AUTO_FREE char *text = read_value(pmu, "caps", "max_precise", "");
	uint64_t precision;

	if (text && op_parse_u64(text, &precision) && precision)
		return (unsigned)OP_MIN(precision, UINT8_MAX);
	op_for_each (other, &pmus->all)
		if (strcmp(other->name, "ibs_op") == 0)
			return IBS_PRECISION;
	return 0;
}

/* Beside an event lie NAME.scale, NAME.unit and the like. */
static bool is_event_name(const char *name)
{
	return !strchr(name, '.');
}

void op_pmu_list_events(const struct op_pmu *pmu, struct op_string_vec *ret)
{
	OP_AUTO_STRINGS files = { 0 };

	list_folder(pmu, "events", &files);
	op_for_each (file, &files)
		if (is_event_name(*file))
			op_vec_push(ret, op_steal(*file));
}

bool op_pmu_has_event(const struct op_pmu *pmu, const char *name)
{
	OP_AUTO_FREE char *file = is_event_name(name) ? find_file(pmu, "events", name) : NULL;

	return file;
}

void op_pmu_event_deinit(struct op_pmu_event *event)
{
	free(event->label);
	free(event->unit);
}

static int config_word(const char *name)
{
	static const char *const words[OP_CONFIG_WORDS] = { "config", "config1", "config2" };

	for (int i = 0; i < OP_CONFIG_WORDS; i++)
		if (strcasecmp(name, words[i]) == 0)
			return i;
	return -1;
}

/* Spreads `value` over the bits of a format such as "config:0-7,32-35", low bits first. */
static struct op_error *place_bits(char *format, const char *term, uint64_t value,
				   struct op_event_code *code)
{
	int word = config_word(strsep(&format, ":"));
	OP_AUTO_FREE struct op_u32_vec bits = { 0 };
	OP_AUTO(op_error) *error = op_cpu_list_parse(format ?: "", &bits);

	if (word < 0 || error || !bits.count || bits.items[bits.count - 1] >= 64)
		return op_error_new(ENOTSUP, "the term %s has a format that is not supported",
				    term);
	if (bits.count < 64 && value >> bits.count)
		return op_error_new(EINVAL, "%s is at most 0x%" PRIx64, term,
				    (UINT64_C(1) << bits.count) - 1);
	for (size_t i = 0; i < bits.count; i++) {
		code->config[word] &= ~(UINT64_C(1) << bits.items[i]);
		code->config[word] |= (value >> i & 1) << bits.items[i];
	}
	return NULL;
}

static struct op_error *unknown_term(const struct op_pmu *pmu, const char *term)
{
	OP_AUTO_STRINGS terms = { 0 };
	OP_AUTO_BUF list = { 0 };

	list_folder(pmu, "format", &terms);
	op_for_each (known, &terms)
		op_buf_printf(&list, "%s, ", *known);
	return op_error_new(ENOENT,
			    "%s has no event or term \"%s\"; its terms are %sconfig, config1 and "
			    "config2, and `ophelp` lists its events",
			    pmu->name, term, op_buf_text(&list));
}

static struct op_error *apply_term(const struct op_pmu *pmu, char *text, struct op_pmu_event *event)
{
	const char *term = op_trim(strsep(&text, "="));
	const char *value = text ? op_trim(text) : "1";
	int word = config_word(term);
	uint64_t number;

	if (strcasecmp(term, "name") == 0 && text && *value) {
		free(event->label);
		event->label = op_strdup(value);
		return NULL;
	}
	if (!op_parse_u64(value, &number))
		return op_error_new(EINVAL, "%s needs a number, not \"%s\"", term, value);
	if (word >= 0) {
		event->code.config[word] = number;
		return NULL;
	}
	if (strcasecmp(term, "period") == 0 && number <= INT64_MAX) {
		event->period = number;
		return NULL;
	}
	OP_AUTO_FREE char *file = find_file(pmu, "format", term);
	OP_AUTO_FREE char *format = file ? read_value(pmu, "format", file, "") : NULL;

	return format ? place_bits(format, term, number, &event->code) : unknown_term(pmu, term);
}

/* `all_terms` are the user's, which must supply each TERM=? of the event. */
static struct op_error *apply_event(const struct op_pmu *pmu, const char *name,
				    const char *all_terms, struct op_pmu_event *event)
{
	OP_AUTO_FREE char *file = find_file(pmu, "events", name);
	OP_AUTO_FREE char *text = file ? read_value(pmu, "events", file, "") : NULL;
	OP_AUTO_STRINGS terms = { 0 };

	if (!text)
		return unknown_term(pmu, name);
	op_split(text, ',', &terms);
	op_for_each (term, &terms) {
		if (!op_ends_with(*term, "=?")) {
			OP_TRY(apply_term(pmu, *term, event));
			continue;
		}
		(*term)[strlen(*term) - 1] = '\0';
		if (!strcasestr(all_terms, *term))
			return op_error_new(EINVAL, "%s needs %sNUMBER after it", file, *term);
	}
	OP_AUTO_FREE char *scale = read_value(pmu, "events", file, ".scale");

	event->scale = scale ? strtod(scale, NULL) : 1;
	free(event->unit);
	event->unit = read_value(pmu, "events", file, ".unit");
	return NULL;
}

struct op_error *op_pmu_encode(const struct op_pmu *pmu, const char *terms,
			       struct op_pmu_event *ret)
{
	OP_AUTO_STRINGS parts = { 0 };

	*ret = (struct op_pmu_event){ .code.type = pmu->type, .scale = 1 };
	op_split(terms, ',', &parts);
	op_for_each (part, &parts)
		OP_TRY(op_pmu_has_event(pmu, *part) ? apply_event(pmu, *part, terms, ret) :
						      apply_term(pmu, *part, ret));
	return NULL;
}

/* An Arm core says in PMCEID which common events it has, and sysfs lists only those. */
bool op_pmu_lacks_code(const struct op_pmu *pmu, uint64_t config)
{
	OP_AUTO_STRINGS names = { 0 };

	if (config >= ARM_COMMON_EVENTS ||
	    !(op_starts_with(pmu->name, "armv8") || op_starts_with(pmu->name, "armv9")))
		return false;
	op_pmu_list_events(pmu, &names);
	op_for_each (name, &names) {
		OP_AUTO_PMU_EVENT event = { .code.type = pmu->type };
		OP_AUTO(op_error) *error = apply_event(pmu, *name, "", &event);

		if (!error && event.code.config[0] == config)
			return false;
	}
	return names.count;
}
