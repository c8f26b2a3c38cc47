/* Bytes as a path, as a line of source, and as anonymous code with samples in it. */
#include "libpp/annotate/annotate.h"
#include "libpp/annotate/sources.h"
#include "libpp/annotate/tree.h"

#define MAX_CODE_SIZE 512

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void try_text(const char *text)
{
	OP_AUTO_FREE char *place = pp_path_in_tree(text);
	OP_AUTO_FREE char *framed = op_asprintf("/%s/", place);
	OP_AUTO_BUF line = { 0 };

	if (*place == '/' || strstr(framed, "/../"))
		abort();
	pp_buf_source_line(&line, (struct pp_source_text){ text, strlen(text) });
}

/* Every seventh byte, if odd, says where a sample is. Returns how many there are. */
static uint64_t fill_pack(struct op_pack *pack, const uint8_t *bytes, uint32_t size)
{
	uint64_t samples = 0;

	op_pack_window(pack, (struct op_span){ 1, 2 });
	op_pack_event(pack, &(struct op_event_info){ .name = "cycles", .count = 1 });
	op_pack_context(pack, &(struct op_context){ .application = "/bin/app" });
	op_pack_image(pack, &(struct op_image){ .name = "anon",
						.start = 0xf80,
						.end = 0x9000,
						.kind = OP_IMAGE_ANON });
	op_pack_symbol(pack, &(struct op_symbol){ bytes[0] & 2 ? "f" : "", 0, 0, size, bytes });
	for (uint32_t i = 0; i < size; i += 7) {
		samples += bytes[i] & 1;
		op_pack_count(pack,
			      &(struct op_count){ .location = op_pack_location(pack, 0, bytes[i]),
						  .callers = OP_STACK_UNRECORDED,
						  .samples = bytes[i] & 1 });
	}
	return samples;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	OP_AUTO_FREE char *text = op_strndup((const char *)bytes, size);
	OP_AUTO(op_pack) *pack = op_pack_create();
	OP_AUTO(pp_profile) *profile = NULL;
	OP_AUTO_FREE struct op_u32_vec functions = { 0 };
	const struct pp_options options = { .allow_empty = true };

	try_text(text);
	uint64_t left = size ? fill_pack(pack, bytes, (uint32_t)OP_MIN(size, MAX_CODE_SIZE)) : 0;

	if (!left)
		return 0;
	if (pp_profile_from_pack(pack, &(struct pp_spec){ 0 }, &options, &profile))
		abort();
	for (uint32_t id = 0; id < profile->names->functions.count; id++)
		op_vec_push(&functions, id);
	OP_AUTO(pp_annotator) *annotator = pp_annotator_create(profile, &options, NULL);
	OP_AUTO(pp_annotations) *all =
		pp_annotations_create(annotator, &functions, PP_ANNOTATE_ALL);

	op_for_each (annotation, &all->list)
		op_for_each (instruction, &annotation->instructions)
			left -= instruction->amounts ? instruction->amounts->samples : 0;
	if (left)
		abort();
	return 0;
}
