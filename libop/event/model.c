#include "libop/event/model.h"

#include <dlfcn.h>
#include <errno.h>
#include <perfmon/pfmlib_perf_event.h>

#include "libop/base/text.h"
#include "libop/event/names.h"
#include "libop/event/spelling.h"

#define LIBRARY "libpfm.so.4"
/* The installed library may know more PMUs than the header's PFM_PMU_MAX. */
#define MAX_PMU_ID 4096
/* Without this in its environment, the library encodes only for the CPU that it runs on. */
#define ENCODE_INACTIVE "LIBPFM_ENCODE_INACTIVE"

#define FUNCTIONS(X)           \
	X(initialize)          \
	X(terminate)           \
	X(strerror)            \
	X(get_pmu_info)        \
	X(get_event_next)      \
	X(get_event_info)      \
	X(get_event_attr_info) \
	X(get_os_event_encoding)

struct pmu_vec OP_VEC_BODY(pfm_pmu_info_t);

struct op_model {
	void *library;
	bool initialized;
#define DECLARE(name) __typeof__(pfm_##name) *(name);
	FUNCTIONS(DECLARE)
	struct op_interner *strings;
	struct pmu_vec pmus; /* the model's core PMUs, most specific first */
};

static void list_core_pmus(const struct op_model *model, struct pmu_vec *ret)
{
	for (int id = 1; id < MAX_PMU_ID; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

		if (model->get_pmu_info((pfm_pmu_t)id, &pmu) == PFM_SUCCESS &&
		    pmu.type == PFM_PMU_TYPE_CORE && pmu.nevents > 0)
			op_vec_push(ret, pmu);
	}
}

/* Intel's few architectural events are present beside the model's, and yield to them. */
static int compare_specificity(const void *left, const void *right)
{
	const pfm_pmu_info_t *a = left, *b = right;

	return OP_COMPARE(a->pmu == PFM_PMU_INTEL_X86_ARCH, b->pmu == PFM_PMU_INTEL_X86_ARCH) ?:
		       OP_COMPARE(a->pmu, b->pmu);
}

static struct op_error *choose_pmus(struct op_model *model, const char *cpu_type)
{
	const struct op_cpu_type_alias *alias = cpu_type ? op_cpu_type_alias_find(cpu_type) : NULL;
	const char *wanted = alias ? alias->model : cpu_type;
	OP_AUTO_FREE struct pmu_vec all = { 0 };

	list_core_pmus(model, &all);
	op_for_each (pmu, &all)
		if (wanted ? strcasecmp(pmu->name, wanted) == 0 : pmu->is_present)
			op_vec_push(&model->pmus, *pmu);
	op_vec_sort(&model->pmus, compare_specificity);
	if (!wanted || model->pmus.count)
		return NULL;
	if (alias)
		return op_error_new(
			ENOENT,
			"this build of libpfm4 has no table for %s; `ophelp --list-cpu-types` "
			"lists those that it has",
			alias->name);
	return op_error_new(ENOENT, "unknown CPU type \"%s\"; `ophelp --list-cpu-types` lists them",
			    cpu_type);
}

static struct op_error *load(struct op_model *model, bool any_cpu)
{
	bool complete = true;

	model->library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	if (!model->library)
		return op_error_new(ENOTSUP, "each CPU model's own events need libpfm4 (%s)",
				    dlerror());
#define LOAD(name) complete &= (model->name = dlsym(model->library, "pfm_" #name)) != NULL;
	FUNCTIONS(LOAD)
	if (!complete)
		return op_error_new(ENOTSUP, LIBRARY " lacks a function; install libpfm4 again");

	if (any_cpu)
		setenv(ENCODE_INACTIVE, "1", 1);
	int result = model->initialize();

	if (any_cpu)
		unsetenv(ENCODE_INACTIVE);
	if (result != PFM_SUCCESS)
		return op_error_new(ENOTSUP, "libpfm4 cannot start: %s", model->strerror(result));
	model->initialized = true;
	return NULL;
}

struct op_error *op_model_create(const char *cpu_type, struct op_interner *strings,
				 struct op_model **ret)
{
	OP_AUTO(op_model) *model = op_new(struct op_model);

	model->strings = strings;
	OP_TRY(load(model, cpu_type));
	OP_TRY(choose_pmus(model, cpu_type));
	*ret = op_steal(model);
	return NULL;
}

void op_model_destroy(struct op_model *model)
{
	if (!model)
		return;
	if (model->initialized)
		model->terminate();
	if (model->library)
		dlclose(model->library);
	op_vec_deinit(&model->pmus);
	free(model);
}

const char *op_model_description(const struct op_model *model)
{
	return model->pmus.count ? op_intern(model->strings, model->pmus.items[0].desc) : NULL;
}

void op_model_list_types(const struct op_model *model, struct op_cpu_type_vec *ret)
{
	OP_AUTO_FREE struct pmu_vec all = { 0 };

	list_core_pmus(model, &all);
	op_for_each (pmu, &all)
		op_vec_push(ret, { op_intern(model->strings, pmu->name),
				   op_intern(model->strings, pmu->desc) });
}

static void list_pmu_events(const struct op_model *model, const pfm_pmu_info_t *pmu,
			    struct op_model_event_vec *ret)
{
	for (int id = pmu->first_event; id >= 0; id = model->get_event_next(id)) {
		pfm_event_info_t info = { .size = sizeof(info) };

		if (model->get_event_info(id, PFM_OS_NONE, &info) == PFM_SUCCESS)
			op_vec_push(ret, { op_intern(model->strings, info.name),
					   op_intern(model->strings, info.desc), info.code,
					   info.is_precise, id });
	}
}

void op_model_list_events(const struct op_model *model, struct op_model_event_vec *ret)
{
	op_for_each (pmu, &model->pmus)
		list_pmu_events(model, pmu, ret);
}

/* Of those with one mask byte, the one that brings no counter mask. */
static const char *lowest_mask(const struct op_unit_mask_vec *masks)
{
	const struct op_unit_mask *lowest = NULL;

	op_for_each (mask, masks) {
		if (mask->is_default)
			return NULL;
		if (!lowest || (OP_COMPARE(mask->value & 0xff, lowest->value & 0xff) ?:
					OP_COMPARE(mask->value, lowest->value)) < 0)
			lowest = mask;
	}
	return lowest ? lowest->name : NULL;
}

/* Where OProfile's default is not the library's, marks it and returns it as a name or a number. */
static const char *mark_default(const char *model_name, const char *event,
				struct op_unit_mask_vec *masks)
{
	const char *wanted = op_spell_default(model_name, event);
	uint64_t value = 0;

	if (wanted && !*wanted)
		wanted = lowest_mask(masks);
	if (!wanted)
		return NULL;
	bool is_number = op_parse_u64(wanted, &value);

	op_for_each (mask, masks)
		mask->is_default =
			is_number ? !(mask->value & ~value) : !strcmp(mask->name, wanted);
	return wanted;
}

/* Returns the mask to give the library if the user gives none, or NULL. */
static const char *list_masks(const struct op_model *model, const struct op_model_event *event,
			      struct op_unit_mask_vec *ret)
{
	pfm_event_info_t info = { .size = sizeof(info) };
	pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

	if (model->get_event_info(event->id, PFM_OS_NONE, &info) != PFM_SUCCESS ||
	    model->get_pmu_info(info.pmu, &pmu) != PFM_SUCCESS)
		return NULL;
	for (int i = 0; i < info.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (model->get_event_attr_info(event->id, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
		    mask.type == PFM_ATTR_UMASK)
			op_vec_push(ret, { op_intern(model->strings, mask.name),
					   op_intern(model->strings, mask.desc), mask.code,
					   mask.is_dfl });
	}
	return mark_default(pmu.name, info.name, ret);
}

void op_model_list_masks(const struct op_model *model, const struct op_model_event *event,
			 struct op_unit_mask_vec *ret)
{
	list_masks(model, event, ret);
}

/* Appends the names of the masks that make up `value`: one if it can be, else several. */
static bool name_masks(const struct op_unit_mask_vec *masks, uint64_t value,
		       struct op_string_vec *ret)
{
	uint64_t covered = 0;

	op_for_each (mask, masks) {
		if (mask->value == value) {
			op_vec_push(ret, op_strdup(mask->name));
			return true;
		}
	}
	op_for_each (mask, masks) {
		if (!(mask->value & ~value) && mask->value & ~covered) {
			op_vec_push(ret, op_strdup(mask->name));
			covered |= mask->value;
		}
	}
	return covered == value;
}

static void describe_masks(const struct op_model *model, const struct op_unit_mask_vec *masks,
			   const struct op_string_vec *words, struct op_model_encoding *encoding)
{
	OP_AUTO_BUF text = { 0 };
	size_t named = 0;

	op_for_each (word, words) {
		const char *description = *word;

		op_for_each (mask, masks) {
			if (strcasecmp(mask->name, *word) == 0) {
				encoding->unit_mask |= mask->value;
				description = mask->description;
				named++;
			}
		}
		op_buf_printf(&text, "%s%s", text.count ? "; " : "", description);
	}
	op_for_each (mask, masks) {
		if (!named && mask->is_default) {
			encoding->unit_mask |= mask->value;
			op_buf_printf(&text, "%s%s", text.count ? "; " : "", mask->description);
		}
	}
	encoding->unit_mask_description = op_intern(model->strings, op_buf_text(&text));
}

static struct op_error *mask_error(const struct op_model_event *event,
				   const struct op_unit_mask_vec *masks, const char *unit_mask)
{
	enum { MOST_SHOWN = 12 };
	OP_AUTO_BUF names = { 0 };

	if (!masks->count)
		return op_error_new(EINVAL, "%s takes no unit mask, so leave out \"%s\"",
				    event->name, unit_mask);
	for (size_t i = 0; i < OP_MIN(masks->count, MOST_SHOWN); i++)
		op_buf_printf(&names, "%s%s", i ? ", " : "", masks->items[i].name);
	if (masks->count > MOST_SHOWN)
		op_buf_puts(&names, " and more that `ophelp` lists");
	if (!*unit_mask)
		return op_error_new(EINVAL, "%s needs a unit mask; it has %s", event->name,
				    op_buf_text(&names));
	return op_error_new(EINVAL, "%s cannot take the unit mask \"%s\"; it has %s", event->name,
			    unit_mask, op_buf_text(&names));
}

static bool encode_words(const struct op_model *model, const pfm_pmu_info_t *pmu, const char *name,
			 const struct op_string_vec *words, struct op_event_code *ret)
{
	OP_AUTO_BUF text = { 0 };
	struct perf_event_attr attr = { 0 };
	pfm_perf_encode_arg_t request = { .attr = &attr, .size = sizeof(request) };

	op_buf_printf(&text, "%s::%s", pmu->name, name);
	op_for_each (word, words)
		op_buf_printf(&text, ":%s", *word);
	if (model->get_os_event_encoding(op_buf_text(&text), PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
					 &request) != PFM_SUCCESS)
		return false;
	*ret = (struct op_event_code){ { attr.config, attr.config1, attr.config2 }, attr.type };
	/* A mode among the masks would be dropped in silence. */
	return !attr.exclude_user && !attr.exclude_kernel;
}

/*
 * On x86 but for the Pentium 4, a code's first byte selects the event and its second is the mask.
 */
static bool has_mask_byte(const pfm_pmu_info_t *pmu OP_UNUSED)
{
#if defined(__x86_64__) || defined(__i386__)
	return !op_starts_with(pmu->name, "netburst");
#else
	return false;
#endif
}

/*
 * The library encodes only masks that it lists, and some of those bring a counter mask or another
 * event with them. So it encodes the event and the modifiers with any mask that it takes, and that
 * one is then replaced. False for an event whose masks lie in another register, or whose own code
 * fills the byte.
 */
static bool encode_literal(const struct op_model *model, const pfm_pmu_info_t *pmu,
			   const struct op_unit_mask_vec *masks, uint8_t value,
			   const struct op_string_vec *modifiers,
			   struct op_model_encoding *encoding)
{
	const struct op_unit_mask *least = NULL;
	struct op_event_code *code = &encoding->code;
	const char *description = "";

	op_for_each (mask, masks) {
		if (!least || mask->value < least->value)
			least = mask;
		if (mask->value == value && !*description)
			description = mask->description;
	}
	OP_AUTO_FREE char *name = least ? op_asprintf("%s:%s", encoding->event.name, least->name) :
					  op_strdup(encoding->event.name);

	if (!encode_words(model, pmu, name, modifiers, code) || code->config[1] ||
	    (!least && (code->config[0] & 0xff00)))
		return false;
	code->config[0] &= ~((least ? least->value << 8 : 0) | 0xffff);
	code->config[0] |= (encoding->event.number & 0xff) | (uint64_t)value << 8;
	encoding->unit_mask = value;
	encoding->unit_mask_description = *description ? description : "Given as a number";
	return true;
}

/* The one number among the words, if there is no named mask beside it; the rest are modifiers. */
static bool take_literal(const struct op_unit_mask_vec *masks, const struct op_string_vec *parts,
			 uint8_t *ret_value, struct op_string_vec *ret_modifiers)
{
	uint64_t all = 0, value;

	op_for_each (part, parts) {
		op_for_each (mask, masks)
			if (strcasecmp(mask->name, *part) == 0)
				return false;
		if (op_parse_u64(*part, &value))
			all |= value;
		else
			op_vec_push(ret_modifiers, op_strdup(*part));
	}
	*ret_value = (uint8_t)all;
	return all && all <= UINT8_MAX;
}

/* Puts `wanted` among the words if they hold no mask but 0. */
static void add_default(const char *wanted, const struct op_unit_mask_vec *masks,
			struct op_string_vec *parts)
{
	char **zero = NULL;
	uint64_t value;

	op_for_each (part, parts) {
		op_for_each (mask, masks)
			if (strcasecmp(mask->name, *part) == 0)
				return;
		if (!op_parse_u64(*part, &value))
			continue;
		if (value)
			return;
		zero = part;
	}
	if (zero) {
		free(*zero);
		*zero = op_strdup(wanted);
	} else {
		op_vec_push(parts, op_strdup(wanted));
	}
}

static struct op_error *encode_event(const struct op_model *model, const pfm_pmu_info_t *pmu,
				     const char *unit_mask, struct op_model_encoding *encoding)
{
	const struct op_model_event *event = &encoding->event;
	OP_AUTO_FREE struct op_unit_mask_vec masks = { 0 };
	OP_AUTO_STRINGS parts = { 0 };
	OP_AUTO_STRINGS words = { 0 };
	OP_AUTO_STRINGS modifiers = { 0 };
	const char *usual = list_masks(model, event, &masks);
	uint8_t literal;

	op_split(unit_mask, '+', &parts);
	if (usual)
		add_default(usual, &masks, &parts);
	if (has_mask_byte(pmu) && take_literal(&masks, &parts, &literal, &modifiers) &&
	    encode_literal(model, pmu, &masks, literal, &modifiers, encoding))
		return NULL;
	op_for_each (part, &parts) {
		uint64_t value;

		if (!op_parse_u64(*part, &value))
			op_vec_push(&words, op_steal(*part));
		else if (!name_masks(&masks, value, &words))
			return mask_error(event, &masks, unit_mask);
	}
	if (!encode_words(model, pmu, event->name, &words, &encoding->code))
		return mask_error(event, &masks, unit_mask);
	describe_masks(model, &masks, &words, encoding);
	return NULL;
}

static bool find_event(const struct op_model *model, const pfm_pmu_info_t *pmu, const char *name,
		       struct op_model_event *ret)
{
	OP_AUTO_FREE struct op_model_event_vec events = { 0 };
	const char *colons = strstr(name, "::");

	if (colons) {
		size_t length = (size_t)(colons - name);

		if (strncasecmp(pmu->name, name, length) != 0 || pmu->name[length])
			return false;
		name = colons + 2;
	}
	list_pmu_events(model, pmu, &events);
	op_for_each (event, &events) {
		if (strcasecmp(event->name, name) == 0) {
			*ret = *event;
			return true;
		}
	}
	return false;
}

static bool has_mask(const struct op_model *model, const struct op_model_event *event,
		     const char *name)
{
	OP_AUTO_FREE struct op_unit_mask_vec masks = { 0 };

	op_model_list_masks(model, event, &masks);
	op_for_each (mask, &masks)
		if (strcasecmp(mask->name, name) == 0)
			return true;
	return false;
}

/*
 * OProfile joins an event that has one mask to that mask's name. Returns the mask, within `name`.
 */
static const char *find_joined(const struct op_model *model, const pfm_pmu_info_t *pmu,
			       const char *name, struct op_model_event *ret)
{
	for (const char *at = strchr(name, '_'); at; at = strchr(at + 1, '_')) {
		OP_AUTO_FREE char *event = op_strndup(name, (size_t)(at - name));

		if (find_event(model, pmu, event, ret) && has_mask(model, ret, at + 1))
			return at + 1;
	}
	return NULL;
}

/* Finds the event under either spelling. Returns its masks as the library has them, or NULL. */
static char *respell(const struct op_model *model, const pfm_pmu_info_t *pmu, const char *name,
		     const char *masks, struct op_model_encoding *encoding)
{
	static const char pebs[] = "_pebs";
	const char *meaning = op_spell_mask(pmu->name, name, masks), *joined;
	struct op_model_event *event = &encoding->event;
	size_t length = strlen(masks);
	uint64_t value = 0;

	if (meaning) {
		OP_AUTO_FREE char *other = op_strndup(meaning, strcspn(meaning, "."));

		if (find_event(model, pmu, other, event))
			return op_strdup(strchr(meaning, '.') ? strchr(meaning, '.') + 1 : "");
	}
	if (find_event(model, pmu, name, event) ||
	    (op_spell_event(name) && find_event(model, pmu, op_spell_event(name), event))) {
		encoding->precise = length > strlen(pebs) && !has_mask(model, event, masks) &&
				    !strcasecmp(masks + length - strlen(pebs), pebs);
		return op_strndup(masks, length - (encoding->precise ? strlen(pebs) : 0));
	}
	joined = find_joined(model, pmu, name, event);
	if (!joined)
		return NULL;
	if (!*masks || !strcasecmp(masks, joined) || (op_parse_u64(masks, &value) && !value))
		return op_strdup(joined);
	return value ? op_strdup(masks) : op_asprintf("%s+%s", joined, masks);
}

static bool has_type(const struct op_model_encoding_vec *encodings, uint32_t type)
{
	op_for_each (encoding, encodings)
		if (encoding->code.type == type)
			return true;
	return false;
}

struct op_error *op_model_encode(const struct op_model *model, const char *name,
				 const char *unit_mask, struct op_model_encoding_vec *ret)
{
	const char *dot = strchr(name, '.');
	OP_AUTO_FREE char *event = op_strndup(name, strcspn(name, "."));
	bool more = *unit_mask && strcmp(unit_mask, "0") != 0;
	OP_AUTO_FREE char *masks =
		dot ? op_asprintf("%s%s%s", dot + 1, more ? "+" : "", more ? unit_mask : "") :
		      op_strdup(unit_mask);
	OP_AUTO(op_error) *first_error = NULL;

	op_for_each (pmu, &model->pmus) {
		struct op_model_encoding encoding = { 0 };
		OP_AUTO_FREE char *spelled = respell(model, pmu, event, masks, &encoding);

		if (!spelled)
			continue;
		OP_AUTO(op_error) *error = encode_event(model, pmu, spelled, &encoding);

		if (!error && !has_type(ret, encoding.code.type))
			op_vec_push(ret, encoding);
		if (!first_error)
			first_error = op_steal(error);
	}
	return ret->count ? NULL : op_steal(first_error);
}
