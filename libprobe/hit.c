#include "libprobe/hit.h"

#include "libop/base/file.h"
#include "libprobe/arm/programs.h"

void pr_hit_reader_deinit(struct pr_hit_reader *reader)
{
	pr_calls_deinit(&reader->calls);
	pr_turns_deinit(&reader->turns);
	op_vec_deinit(&reader->routes);
	op_vec_deinit(&reader->frames);
	op_table_deinit(&reader->images);
}

/* Returns how many could not be read. */
static size_t read_from_sample(const struct pr_site *site, const struct opd_sample *sample,
			       struct pr_value *slots)
{
	struct pr_machine_state state = { sample->user_regs_mask, sample->user_regs,
					  .stack = sample->user_stack,
					  .stack_size = sample->user_stack_size };
	const struct opd_arch *arch = site->image->arch->base;
	struct pr_op read_sp = { PR_OP_REGISTER, arch->perf_numbers[arch->sp] };
	uint64_t raw = 0;
	size_t unread = 0;

	pr_fetch_run(&(struct pr_fetch){ .ops = { &read_sp, 1, 1 } }, &state, &state.stack_addr);
	for (size_t i = 0; i < site->fetches.count; i++) {
		const struct pr_fetch *fetch = &site->fetches.items[i];
		bool was_read = pr_fetch_run(fetch, &state, &raw);

		slots[i] = was_read ? pr_value_of(fetch->type, raw) : (struct pr_value){ 0 };
		unread += !was_read;
	}
	return unread;
}

static bool read_from_file(const struct op_elf *elf, uint64_t elf_vaddr, char ret[PR_STRING_SIZE])
{
	op_for_each (section, &elf->sections) {
		uint64_t offset = elf_vaddr - section->elf_vaddr;

		if ((section->flags & (SHF_ALLOC | SHF_WRITE)) != SHF_ALLOC ||
		    offset >= section->size)
			continue;

		size_t size = (size_t)OP_MIN(section->size - offset, (uint64_t)PR_STRING_SIZE - 1);

		ret[size] = '\0';
		return op_read_at(elf->fd, ret, size, section->file_offset + offset);
	}
	return false;
}

/*
 * A string in a read-only part of a file. The kernel's probes cannot wait for a page, and that of a
 * literal which is on its way to a system call has often never been touched.
 */
static bool read_constant(struct pr_catalog *catalog, const struct opd_observed *sample,
			  uint64_t runtime_addr, char ret[PR_STRING_SIZE])
{
	for (size_t i = 0; i < opd_maps_count(sample->maps); i++) {
		struct opd_mmap mapping = opd_mapping_describe(sample->maps->mappings.items[i]);
		const struct pr_image *image =
			pr_catalog_mapped(catalog, sample->record->pid, &mapping);
		const struct op_elf_section *text =
			image ? op_elf_section_named(&image->elf, ".text") : NULL;
		uint64_t offset = text ? text->file_offset - mapping.file_offset : UINT64_MAX;

		if (text && offset < mapping.end - mapping.start &&
		    read_from_file(&image->elf,
				   runtime_addr - (mapping.start + offset - text->elf_vaddr), ret))
			return true;
	}
	return false;
}

/* Returns how many lay outside what came with a breakpoint's sample. */
static size_t read_values(const struct pr_hit_reader *reader, const struct pr_site *site,
			  const struct opd_sample *sample, struct pr_value *slots)
{
	if (!reader->plan->is_privileged)
		return read_from_sample(site, sample, slots);
	pr_record_read(site, op_cursor_over(sample->raw, sample->raw_size), slots);
	return 0;
}

static void read_constants(struct pr_hit_reader *reader, const struct pr_site *site,
			   const struct opd_observed *sample, struct pr_value *slots,
			   char (*texts)[PR_STRING_SIZE])
{
	for (struct pr_value *value = slots; value < slots + site->fetches.count; value++)
		if (!value->known && value->format == PR_STRING && value->number &&
		    read_constant(reader->plan->catalog, sample, value->number, *texts)) {
			value->known = true;
			value->text = *texts++;
			value->cut = strlen(value->text) == PR_STRING_SIZE - 1;
		}
}

static struct pr_frame name_frame(struct pr_hit_reader *reader, int32_t pid,
				  const struct opd_frame *frame)
{
	const struct op_image *known = &frame->image->known;
	struct pr_frame named = { .image = known->name, .address = frame->runtime_addr };
	struct pr_image *image = NULL;

	if (op_image_is_kernel(known)) {
		image = pr_catalog_kernel(reader->plan->catalog);
		named.image = known->kind == OP_IMAGE_KERNEL ? PR_KERNEL : known->name;
	} else if (known->kind == OP_IMAGE_FILE) {
		struct pr_known_image *row =
			op_table_row(&reader->images, image, { frame->image->serial, NULL });

		row->image =
			row->image ?:
				pr_catalog_mapped(reader->plan->catalog, pid, &frame->image->file);
		named.address = frame->offset;
		if (row->image && pr_image_address(row->image, frame->offset, &named.address))
			image = row->image;
	}

	const struct pr_function *function =
		image ? pr_image_function_at(image, named.address) : NULL;

	named.symbol = function ? function->name : NULL;
	return named;
}

/* The leaf goes by the name that the probe used, and an inlined copy gets a frame of its own. */
static void name_stack(struct pr_hit_reader *reader, const struct opd_observed *sample,
		       struct pr_hit *hit)
{
	const struct pr_place *place = &hit->binding->place;

	reader->frames.count = 0;
	hit->stack_cut = sample->stack_cut;
	for (uint32_t i = 0; i < sample->frame_count; i++) {
		struct pr_frame frame = name_frame(reader, hit->pid, &sample->frames[i]);

		/*
		 * A return probe has replaced this address, and only the kernel knows the true one.
		 */
		if (!strcmp(frame.image, "[uprobes]")) {
			hit->stack_cut = true;
			break;
		}
		if (!i && place->instance && place->instance->inlined)
			op_vec_push(&reader->frames,
				    { place->function, frame.image, frame.address, true });
		else if (!i && place->function)
			frame.symbol = place->function;
		op_vec_push(&reader->frames, frame);
	}
	hit->frames = reader->frames.items;
	hit->frame_count = OP_MIN(reader->frames.count, (size_t)reader->stack_depth);
	hit->stack_cut |= hit->frame_count < reader->frames.count;
}

/* A child of vfork shares its parent's memory, where some kernels run the probes of both. */
static bool is_meant_for(const struct opd_record *record)
{
	struct op_cursor raw = op_cursor_over(record->sample.raw, record->sample.raw_size);
	int32_t pid = (int32_t)(op_cursor_u64(&raw) >> 32);

	return !pid || pid == record->pid;
}

static void set_facts(const struct pr_hit *hit, struct pr_value *slots)
{
	slots[PR_SLOT_PID] = (struct pr_value){ .known = true, .number = (uint64_t)hit->pid };
	slots[PR_SLOT_TID] = (struct pr_value){ .known = true, .number = (uint64_t)hit->tid };
	slots[PR_SLOT_CPU] = (struct pr_value){ .known = true, .number = (uint64_t)hit->cpu };
	slots[PR_SLOT_COMM] =
		(struct pr_value){ .known = true, .format = PR_STRING, .text = hit->comm };
	slots[PR_SLOT_DURATION] = (struct pr_value){ .known = true, .number = hit->duration_ns };
	slots[PR_SLOT_NONE] = (struct pr_value){ 0 };
}

static bool is_of_target(const struct pr_hit_reader *reader, const struct opd_record *record)
{
	return !reader->waiting_pid && (!reader->plan->is_privileged || is_meant_for(record));
}

static bool is_all_armed(const struct pr_hit_reader *reader, uint64_t time_ns)
{
	return time_ns >= reader->armed_ns &&
	       (!reader->disarmed_ns || time_ns <= reader->disarmed_ns);
}

static bool admit(void *context, const struct opd_record *record)
{
	struct pr_hit_reader *reader = context;

	if (record->type != PERF_RECORD_SAMPLE)
		return true;

	struct pr_route route = reader->routes.items[record->stream];
	const struct pr_channel *channel = &reader->plan->channels->items[route.channel];
	struct pr_call_step step = { route.site, route.channel, record };
	struct pr_value slots[PR_MAX_VALUES];

	if (!route.site->entry || !is_of_target(reader, record))
		return !route.site->entry;
	if (channel->times_calls && !is_all_armed(reader, record->time_ns))
		return false;

	size_t unread = read_values(reader, route.site, &record->sample, slots);

	if (route.site->roles & PR_CALL_LOOPS)
		return pr_turns_follow(&reader->turns, step, slots) &&
		       is_all_armed(reader, record->time_ns);

	OP_AUTO_FREE struct pr_call *call = pr_calls_follow(&reader->calls, step, slots);

	reader->unread += route.site->roles & PR_CALL_BEGINS ? unread : 0;
	if (!call || !channel->times_calls)
		return call != NULL;
	if (pr_calls_doubt(&reader->calls, call)) {
		call->site->untimed[PR_UNTIMED_DOUBTED]++;
		return false;
	}
	if (channel->slower_than_ns && record->time_ns - call->begin_ns <= channel->slower_than_ns)
		return false;
	pr_calls_hold(&reader->calls, step, op_steal(call));
	return true;
}

/* Returns whether the sample is to be stored. One that weighs nothing would count as one. */
static bool weigh(struct pr_hit_reader *reader, const struct pr_hit *hit, uint64_t *ret_weight)
{
	const struct pr_value *weight = &hit->slots[hit->binding->weight];

	if (!reader->plan->channels->items[hit->binding->channel].weight.count)
		return true;
	if (!weight->known || (int64_t)weight->number < 0) {
		reader->unweighed++;
		return false;
	}
	*ret_weight = weight->number;
	return weight->number;
}

/* Gives the hit to each binding of the site that takes it. Returns whether it is to be stored. */
static bool deliver(struct pr_hit_reader *reader, struct pr_route route,
		    const struct opd_observed *sample, struct pr_hit *hit)
{
	bool is_stored = false;

	op_for_each (binding, &route.site->bindings) {
		if (binding->channel != route.channel ||
		    !pr_plan_takes(reader->plan, route.site, binding, hit->slots))
			continue;
		binding->hits++;
		hit->binding = binding;
		is_stored = is_stored || weigh(reader, hit, sample->weight);
		if (reader->sink.take && reader->stack_depth)
			name_stack(reader, sample, hit);
		hit->stack_cut |= route.is_brief;
		if (reader->sink.take)
			reader->sink.take(reader->sink.context, hit);
	}
	return is_stored;
}

static bool take_sample(void *context, const struct opd_observed *sample)
{
	struct pr_hit_reader *reader = context;
	const struct opd_record *record = sample->record;
	struct pr_route route = reader->routes.items[record->stream];
	bool is_timed = reader->plan->channels->items[route.channel].times_calls;
	OP_AUTO_FREE struct pr_call *call =
		is_timed ? pr_calls_release(
				   &reader->calls,
				   (struct pr_call_step){ route.site, route.channel, record }) :
			   NULL;
	char texts[2][PR_MAX_STRINGS][PR_STRING_SIZE];
	struct pr_value slots[PR_SLOTS], *own = slots + (is_timed ? PR_SLOT_AT_RETURN : 0);
	struct pr_hit hit = { record->time_ns + (uint64_t)reader->wall_offset_ns,
			      record->pid,
			      record->tid,
			      record->cpu,
			      sample->comm,
			      .slots = slots };

	if (!is_of_target(reader, record) || (is_timed && !call))
		return false;
	reader->unread += read_values(reader, route.site, &record->sample, own);
	read_constants(reader, route.site, sample, own, texts[0]);
	if (call) {
		route.site = call->site;
		hit.duration_ns = record->time_ns - call->begin_ns;
		memcpy(slots, call->values, call->site->fetches.count * sizeof(*slots));
		read_constants(reader, call->site, sample, slots, texts[1]);
	}
	set_facts(&hit, slots);
	return deliver(reader, route, sample, &hit);
}

/* Where a site in a file is in a process, or 0. */
static uint64_t locate(struct pr_catalog *catalog, int32_t pid, const struct opd_maps *maps,
		       const struct pr_site *site)
{
	for (size_t i = 0; i < opd_maps_count(maps); i++) {
		struct opd_mmap mapping = opd_mapping_describe(maps->mappings.items[i]);
		uint64_t offset = site->file_offset - mapping.file_offset;

		if (offset < mapping.end - mapping.start &&
		    pr_catalog_mapped(catalog, pid, &mapping) == site->image)
			return mapping.start + offset;
	}
	return 0;
}

static uint64_t returned_from(void *context, const struct opd_record *record,
			      const struct opd_maps *maps)
{
	struct pr_hit_reader *reader = context;
	const struct pr_site *site = reader->routes.items[record->stream].site;

	if (site->kind != PR_SITE_RETURN && site->kind != PR_SITE_CALL_LANDING &&
	    !site->reads_caller)
		return 0;
	if (site->image->is_kernel)
		return site->address;

	uint64_t runtime_addr = locate(reader->plan->catalog, record->pid, maps, site);

	return runtime_addr && site->entry ? runtime_addr + (site->entry - site->address) :
					     runtime_addr;
}

static void take_other(void *context, const struct opd_record *record)
{
	struct pr_hit_reader *reader = context;

	if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC &&
	    record->pid == reader->waiting_pid)
		reader->waiting_pid = 0;
}

struct opd_gate pr_hit_reader_gate(struct pr_hit_reader *reader)
{
	return (struct opd_gate){ admit, reader };
}

struct opd_observer pr_hit_reader_observer(struct pr_hit_reader *reader)
{
	return (struct opd_observer){ .sample = take_sample,
				      .returned_from = returned_from,
				      .other = take_other,
				      .context = reader };
}
