#include "daemon/track/kernel.h"

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/text.h"

enum {
	/* With no sign of a change, a list waits this many times the cost of reading it. */
	LIST_BACKOFF = 500,
	MAX_ANNOUNCED = 1 << 16,
};

#define MAX_BACKOFF_NS OP_SECOND
/* Over a longer time, other code could have come and gone where the earlier list has some. */
#define MAX_BEFORE_AGE_NS (2 * OP_SECOND)
#define RECORDED_KERNEL "[kernel.kallsyms]"
#define CONCEALED_TEXT_START UINT64_C(0xffffffff81000000)
#define CONCEALED_MODULE_START UINT64_C(0xffffffffc0000000)

void opd_kernel_deinit(struct opd_kernel *kernel)
{
	opd_image_unref(kernel->text);
	op_vec_deinit(&kernel->idle_routines);
	opd_maps_unref(kernel->announced);
	opd_maps_unref(kernel->modules.before);
	opd_maps_unref(kernel->modules.now);
	opd_maps_unref(kernel->generated.before);
	opd_maps_unref(kernel->generated.now);
}

static void set_text(struct opd_kernel *kernel, const char *anchor, uint64_t anchor_addr)
{
	struct op_image text = { .name = OP_KERNEL_NAME,
				 .kind = OP_IMAGE_KERNEL,
				 .id = kernel->info.boot_id,
				 .build_id = kernel->info.build_id,
				 .machine = kernel->host->machine,
				 .anchor = anchor,
				 .anchor_addr = anchor_addr };

	opd_image_unref(kernel->text);
	kernel->text = opd_image_create(&text);
}

struct opd_kernel_range opd_kernel_find_range(const struct opd_host *host, const char *start_symbol,
					      const char *end_symbol)
{
	OP_AUTO_FCLOSE FILE *kallsyms =
		host->kallsyms_path ?
			fdopen(host->open_kallsyms(host->context, host->kallsyms_path), "r") :
			NULL;
	OP_AUTO_FREE char *line = NULL;
	struct opd_kernel_range range = { 0 };

	for (size_t size = 0; kallsyms && getline(&line, &size, kallsyms) > 0;) {
		const char *space = strrchr(op_trim(line), ' '), *name = space ? space + 1 : "";

		if (!strcmp(name, start_symbol))
			range.start = strtoull(line, NULL, 16);
		if (!strcmp(name, end_symbol)) {
			range.end = strtoull(line, NULL, 16);
			break;
		}
	}
	return range;
}

static void describe(struct opd_kernel *kernel)
{
	if (kernel->text)
		return;
	if (kernel->host->describe_kernel)
		kernel->host->describe_kernel(kernel->host->context, &kernel->info);
	if (!kernel->is_concealed) {
		set_text(kernel, NULL, 0);
		return;
	}
	/* Only an address that is known to lie in the text can be moved with it. */
	if (!kernel->info.text_end)
		kernel->info.text_end = opd_kernel_find_range(kernel->host, "_stext", "_etext").end;
	/* Another id, or a report would take this boot's symbols for the right ones. */
	kernel->info.boot_id = op_id_from_hash(&kernel->info.boot_id, sizeof(kernel->info.boot_id));
	set_text(kernel, "_stext", CONCEALED_TEXT_START);
	kernel->text->file.start = kernel->info.text_start;
}

static struct op_image image_of(const struct opd_kernel *kernel, enum op_image_kind kind,
				const struct opd_kernel_region *region)
{
	struct op_image image = { .name = region->name,
				  .kind = kind,
				  .machine = kernel->host->machine };
	OP_AUTO_BUF identity = { 0 };

	op_buf_string(&identity, region->name);
	op_buf_uint(&identity, region->end - region->start, 8);
	if (kind == OP_IMAGE_MODULE) {
		image.start = kernel->is_concealed ? CONCEALED_MODULE_START : region->start;
		image.end = image.start + (region->end - region->start);
		image.build_id = region->build_id;
		op_buf_uint(&identity, image.start, 8);
		op_buf_append(&identity, &region->build_id, sizeof(region->build_id));
		op_buf_append(&identity, &kernel->info.boot_id, sizeof(kernel->info.boot_id));
	}
	image.id = op_id_from_hash(identity.items, identity.count);
	return image;
}

static void insert(struct opd_maps **maps, const struct opd_kernel_region *region,
		   struct opd_image *image)
{
	image->file.start = region->start;
	image->file.end = region->end;
	opd_maps_insert(maps, &image->file, image, 0);
}

/* "[nf_nat]" from that, or from the path of nf-nat.ko.xz. */
static void name_module(const char *path, struct opd_kernel_region *ret)
{
	const char *name = *path == '[' ? path + 1 : op_basename(path);

	snprintf(ret->name, sizeof(ret->name), "%.*s", (int)strcspn(name, ".]"), name);
	for (char *dash = ret->name; (dash = strchr(dash, '-'));)
		*dash = '_';
}

static void follow_text_mapping(struct opd_kernel *kernel, struct opd_files *files,
				const struct opd_mmap *mapping)
{
	struct opd_kernel_info *info = &kernel->info;
	struct op_id build_id = mapping->build_id;

	if (!build_id.size)
		build_id = opd_files_build_id(files, RECORDED_KERNEL);
	if (build_id.size)
		info->build_id = build_id;
	/* The offset is where the named symbol lay, and old recordings begin the mapping at 0. */
	info->text_start = mapping->start;
	info->text_end = mapping->start < mapping->end ? mapping->end : 0;
	if (!info->boot_id.size && info->build_id.size)
		info->boot_id = op_id_from_hash(info, sizeof(*info));
	set_text(kernel, strchr(mapping->path, ']') + 1, mapping->file_offset);
}

void opd_kernel_mmap(struct opd_kernel *kernel, struct opd_files *files,
		     const struct opd_mmap *mapping)
{
	struct opd_kernel_region region = { .start = mapping->start, .end = mapping->end };

	describe(kernel);
	if (op_starts_with(mapping->path, RECORDED_KERNEL)) {
		follow_text_mapping(kernel, files, mapping);
		return;
	}
	if ((*mapping->path != '/' && *mapping->path != '[') || region.start >= region.end ||
	    opd_maps_count(kernel->announced) >= MAX_ANNOUNCED)
		return;
	name_module(mapping->path, &region);
	region.build_id = mapping->build_id.size ? mapping->build_id :
						   opd_files_build_id(files, mapping->path);

	struct op_image module = image_of(kernel, OP_IMAGE_MODULE, &region);

	module.anchor = *mapping->path == '/' ? mapping->path : NULL;
	insert(&kernel->announced, &region, opd_image_create(&module));
}

void opd_kernel_ksymbol(struct opd_kernel *kernel, const struct opd_record *record)
{
	struct opd_kernel_region region = { .start = record->ksymbol.addr,
					    .end = record->ksymbol.addr + record->ksymbol.size };

	if (region.start >= region.end)
		return;
	if (record->ksymbol.removed) {
		opd_maps_remove(&kernel->announced, region.start, region.end);
		opd_maps_remove(&kernel->generated.before, region.start, region.end);
		if (record->time_ns >= kernel->generated.read_time_ns)
			opd_maps_remove(&kernel->generated.now, region.start, region.end);
		return;
	}
	if (opd_maps_count(kernel->announced) >= MAX_ANNOUNCED)
		opd_maps_unref(op_steal(kernel->announced));
	snprintf(region.name, sizeof(region.name), "%s", record->ksymbol.name);

	struct op_image code = image_of(kernel, OP_IMAGE_BPF, &region);

	insert(&kernel->announced, &region, opd_image_create(&code));
}

static int compare_regions(const void *a, const void *b)
{
	return OP_COMPARE(((const struct opd_kernel_region *)a)->start,
			  ((const struct opd_kernel_region *)b)->start);
}

typedef void list_function(void *context, struct opd_kernel_region_vec *ret);

static void read_list(struct opd_kernel *kernel, struct opd_kernel_list *list,
		      enum op_image_kind kind, list_function *read_regions)
{
	const struct opd_host *host = kernel->host;
	OP_AUTO_FREE struct opd_kernel_region_vec regions = { 0 };
	uint64_t began_ns = host->now_ns(host->context);

	read_regions(host->context, &regions);
	opd_maps_unref(list->before);
	list->before = op_steal(list->now);
	list->before_time_ns = list->read_time_ns;
	/*
	 * A module's size counts its data, which may lie apart, so the next module cuts it short.
	 */
	op_vec_sort(&regions, compare_regions);
	op_for_each (region, &regions) {
		if (!region->start || region->start >= region->end)
			continue;
		struct op_image found = image_of(kernel, kind, region);
		struct opd_mapping *old = opd_maps_find(list->before, region->start);
		bool same = old && op_id_equal(&old->image->known.id, &found.id) &&
			    old->made_start == region->start;
		struct opd_image *image =
			same ? opd_image_ref(old->image) : opd_image_create(&found);

		if (!same)
			image->listed_ns = host->now_ns(host->context);
		insert(&list->now, region, image);
	}
	list->read_time_ns = host->now_ns(host->context);
	list->next_time_ns = list->read_time_ns +
			     OP_MIN(LIST_BACKOFF * (list->read_time_ns - began_ns), MAX_BACKOFF_NS);
}

static struct opd_mapping *find_listed(const struct opd_kernel_list *list, uint64_t runtime_addr,
				       uint64_t time_ns)
{
	struct opd_mapping *now = opd_maps_find(list->now, runtime_addr);
	struct opd_mapping *before =
		time_ns < list->read_time_ns ? opd_maps_find(list->before, runtime_addr) : NULL;

	if (now)
		return !before || now->image == before->image ? now : NULL;
	return time_ns < list->before_time_ns + MAX_BEFORE_AGE_NS ? before : NULL;
}

static struct opd_mapping *find_generated(struct opd_kernel *kernel, uint64_t runtime_addr,
					  uint64_t time_ns)
{
	list_function *read_regions = kernel->host->list_generated_code;

	if (read_regions && time_ns > kernel->generated.next_time_ns)
		read_list(kernel, &kernel->generated, OP_IMAGE_BPF, read_regions);
	return find_listed(&kernel->generated, runtime_addr, time_ns);
}

static void renew_modules(struct opd_kernel *kernel, uint64_t runtime_addr, uint64_t time_ns)
{
	const struct opd_host *host = kernel->host;
	struct opd_kernel_list *list = &kernel->modules;
	uint64_t now_ns = host->now_ns(host->context);
	uint64_t stamp = host->module_stamp ? host->module_stamp(host->context) : 0;
	/* The stamp changes only once a module's init function has returned. */
	bool may_be_loading =
		time_ns > list->next_time_ns && !opd_maps_find(list->now, runtime_addr);

	if (!stamp || stamp != kernel->module_stamp || may_be_loading) {
		kernel->module_stamp = stamp;
		read_list(kernel, list, OP_IMAGE_MODULE, host->list_modules);
		return;
	}
	opd_maps_unref(op_steal(list->before));
	list->read_time_ns = now_ns;
}

static struct opd_mapping *find_module(struct opd_kernel *kernel, uint64_t runtime_addr,
				       uint64_t time_ns)
{
	if (kernel->host->list_modules && time_ns > kernel->modules.read_time_ns)
		renew_modules(kernel, runtime_addr, time_ns);
	return find_listed(&kernel->modules, runtime_addr, time_ns);
}

bool opd_kernel_locate(struct opd_kernel *kernel, uint64_t time_ns, struct opd_frame *frame)
{
	uint64_t addr = frame->runtime_addr;

	describe(kernel);

	const struct opd_kernel_info *info = &kernel->info;
	bool in_text = addr >= info->text_start && addr < info->text_end;
	const struct opd_mapping *mapping = opd_maps_find(kernel->announced, addr);

	if (!mapping && !in_text)
		mapping = find_generated(kernel, addr, time_ns);
	if (!mapping && !in_text)
		mapping = find_module(kernel, addr, time_ns);
	if (mapping) {
		frame->image = mapping->image;
		frame->offset = opd_mapping_offset(mapping, addr);
		return true;
	}
	frame->image = kernel->text;
	frame->offset =
		kernel->is_concealed ? addr - info->text_start + CONCEALED_TEXT_START : addr;
	return in_text || (!info->text_end && !kernel->is_concealed);
}

bool opd_kernel_find_idle_routines(struct opd_kernel *kernel)
{
	const struct opd_host *host = kernel->host;

	if (host->list_idle_routines && !kernel->idle_routines.count)
		host->list_idle_routines(host->context, &kernel->idle_routines);
	return kernel->idle_routines.count > 0;
}

bool opd_kernel_is_idle_routine(const struct opd_kernel *kernel, uint64_t runtime_addr)
{
	op_for_each (routine, &kernel->idle_routines)
		if (runtime_addr >= routine->start && runtime_addr < routine->end)
			return true;
	return false;
}
