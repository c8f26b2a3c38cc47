/* A specification, one word to a line: parsed, and then matched against a small pack. */
#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libpp/query/match.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void match(const struct pp_spec *spec)
{
	OP_AUTO(op_pack) *pack = op_pack_create();
	OP_AUTO_STRINGS misses = { 0 };

	op_pack_event(pack, &(struct op_event_info){ .name = "cycles" });
	op_pack_context(
		pack, &(struct op_context){ .application = "/bin/app", .cgroup = "/a/b.service" });
	op_pack_image(pack, &(struct op_image){ .name = "anon", .kind = OP_IMAGE_ANON, .end = 1 });
	op_pack_count(pack,
		      &(struct op_count){ .location = op_pack_location(pack, 0, 0), .samples = 1 });

	struct pp_listing listing = pp_listing_of(pack, NULL);

	pp_spec_list_misses(spec, &listing, pack, &misses);
	/* The store's own choice must never drop what the exact one keeps. */
	if (pp_spec_wants_count(spec, &listing, pack->contexts.items, pack->images.items) &&
	    !pp_spec_wants_count(spec, NULL, pack->contexts.items, pack->images.items))
		abort();
	if (spec->span.end_wall_ns && spec->span.end_wall_ns <= spec->span.start_wall_ns)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	OP_AUTO_FREE char *text = op_strndup((const char *)bytes, size);
	OP_AUTO_VEC(const char *) words = { 0 };
	PP_AUTO_QUERY query = { 0 };
	char *rest = text;

	for (const char *word; (word = op_next_line(&rest));)
		op_vec_push(&words, word);
	op_vec_push(&words, NULL);

	OP_AUTO(op_error) *error = pp_query_parse(words.items, 20000 * OP_DAY, &query);

	if (!error) {
		match(&query.spec);
		match(&query.old);
	}
	return 0;
}
