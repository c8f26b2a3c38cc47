#include "daemon/frames/jit/naming.h"

#include <inttypes.h>

#include "libop/base/owners.h"

/*
 * The versions of an offset. 0 is for code of a process that has announced nothing. The others are
 * a class in the top two bits and a number below.
 */
enum {
	NUMBER_MASK = (1 << 22) - 1,
	VERSION_OF_CODE = 0, /* numbered by its file and its place there */
	VERSION_OF_PAGE = 1 << 22, /* by a hash of the saved page */
	VERSION_OF_GENERATION = 2 << 22, /* by the generation in which it was left open */
	VERSION_NEVER_NAMED = 3 << 22,
};

/* One symbol of the pack. */
struct written {
	const struct opd_jit_code *code;
	uint32_t image, version;
	bool has_name;
};

struct writer {
	const struct opd_naming *naming;
	struct op_pack *pack;
	OP_TABLE(struct written) written;
};

static uint64_t offset_of(const struct opd_jit_question *question, uint32_t version,
			  uint64_t runtime_addr)
{
	return (uint64_t)version << OP_ANON_OFFSET_BITS | (runtime_addr - question->region_start);
}

static uint32_t image_of(const struct writer *writer, const struct opd_jit_question *question)
{
	const struct opd_jit_process *jitted = writer->naming->jitted;
	struct op_image region = { .name = question->region_name,
				   .start = question->region_start,
				   .end = question->region_end,
				   .tgid = jitted->owner.pid,
				   .kind = OP_IMAGE_ANON,
				   .id = jitted->region_id,
				   .machine = jitted->owner.host->machine };

	if (question->location != OP_NONE)
		return writer->pack->locations.items[question->location].image;
	return op_pack_image(writer->pack, &region);
}

/* For code that came with no bytes, if all of its pages were saved. */
static void take_saved_code(const struct opd_naming *naming, const struct opd_jit_code *code,
			    struct op_buf *ret)
{
	for (uint64_t at = code->start, end = at + code->size; at < end;) {
		const uint8_t *page =
			opd_code_pages_find(naming->pages, naming->jitted->exec_id, at);
		size_t skipped = at % OPD_CODE_PAGE_SIZE;
		size_t size = (size_t)OP_MIN(end - at, OPD_CODE_PAGE_SIZE - skipped);

		if (!page)
			return;
		op_buf_append(ret, page + skipped, size);
		at += size;
	}
}

/*
 * Reports read the source files that a JIT names only if its user could. Anybody can be root in a
 * container, so one that has a /tmp of its own gets no record, and stands for anybody.
 */
static void note_owners(struct writer *writer, const struct opd_jit_file *file, uint32_t image)
{
	const struct opd_jit_owner *owner = &writer->naming->jitted->owner;
	char hex[OP_ID_HEX_SIZE];
	OP_AUTO_FREE char *key = op_asprintf(
		OP_FACT_OWNERS "%s", op_id_format(&writer->pack->images.items[image].id, hex));
	struct op_owners owners = OP_TRUSTED;
	struct stat status;

	if (!owner->shares_our_tmp || op_pack_fact(writer->pack, key) ||
	    !owner->host->stat_file(owner->host->context, file->fd, &status, NULL))
		return;
	op_owners_add(&owners, owner->uid);
	op_owners_add_writers(&owners, &status);
	OP_AUTO_FREE char *text = op_owners_format(&owners);

	op_pack_set_fact(writer->pack, key, text);
}

static bool write_symbol(struct writer *writer, const struct opd_jit_question *question,
			 uint32_t image, uint32_t version)
{
	OP_CLEANUP(opd_jit_details_deinit) struct opd_jit_details details = { 0 };
	const struct opd_jit_code *code = question->code;
	uint64_t start = OP_MAX(code->start, question->region_start);
	uint64_t end = OP_MIN(code->start + code->size, question->region_end);

	if (!opd_jit_file_fetch(question->file, code, &details) || !details.name.count)
		return false;
	/* A page that was saved before the code came holds other code. */
	if (!details.code.count && question->location != OP_NONE &&
	    code->certain_ns <= writer->naming->jitted->intervals.items[0].first_ns)
		take_saved_code(writer->naming, code, &details.code);

	bool is_whole = start == code->start;

	if (details.lines.count)
		note_owners(writer, question->file, image);
	op_pack_symbol(writer->pack,
		       &(struct op_symbol){
			       .name = op_buf_text(&details.name),
			       .offset = offset_of(question, version, start),
			       .image = image,
			       .size = (uint32_t)(end - start),
			       .code = details.code.count == code->size ?
					       details.code.items + (start - code->start) :
					       NULL,
			       .lines = details.lines.items,
			       .line_count = is_whole ? (uint32_t)details.lines.count : 0,
		       });
	return true;
}

/* False if the name can no longer be had. */
static bool give_name(struct writer *writer, const struct opd_jit_question *question,
		      uint32_t version)
{
	uint32_t image = image_of(writer, question), known = writer->written.count;
	uint32_t id = op_table_id(&writer->written, has_name, { question->code, image, version });

	if (id == known)
		writer->written.items[id].has_name = write_symbol(writer, question, image, version);
	return writer->written.items[id].has_name;
}

static uint32_t version_of_code(const struct opd_jit_question *question)
{
	uint32_t number = question->code->serial * OPD_MAX_JIT_FILES + question->file->number;

	return VERSION_OF_CODE + 1 + number % NUMBER_MASK;
}

/* Returns the version under which the pack now has the saved page; 0 if there is none. */
static uint32_t keep_page(struct writer *writer, const struct opd_jit_question *question)
{
	const struct opd_naming *naming = writer->naming;
	const uint8_t *page =
		opd_code_pages_find(naming->pages, naming->jitted->exec_id, question->runtime_addr);
	uint64_t start = question->runtime_addr - question->runtime_addr % OPD_CODE_PAGE_SIZE;

	if (!page || start < question->region_start)
		return 0;

	uint32_t version = VERSION_OF_PAGE | (op_hash64(page, OPD_CODE_PAGE_SIZE) & NUMBER_MASK);

	op_pack_symbol(writer->pack,
		       &(struct op_symbol){ "", offset_of(question, version, start),
					    image_of(writer, question), OPD_CODE_PAGE_SIZE, page });
	return version;
}

static void settle_location(struct writer *writer, struct opd_jit_question *question)
{
	const struct opd_naming *naming = writer->naming;
	uint32_t version = 0;

	if (question->verdict == OPD_JIT_NAMED) {
		version = version_of_code(question);
		if (!give_name(writer, question, version))
			question->verdict = OPD_JIT_NAMELESS;
	}
	if (question->verdict != OPD_JIT_NAMED)
		version = question->verdict == OPD_JIT_AMBIGUOUS ? 0 : keep_page(writer, question);
	if (!version && question->verdict != OPD_JIT_OPEN)
		version = VERSION_NEVER_NAMED;
	else if (!version && (naming->jitted->file_count || naming->jitted->has_forgotten))
		version = VERSION_OF_GENERATION | (question->generation & NUMBER_MASK);
	question->version = version;
	/* The index goes stale, and two locations may now be equal; merging joins them. */
	writer->pack->locations.items[question->location].offset =
		offset_of(question, version, question->runtime_addr);
}

static int compare_by_version(const void *a, const void *b)
{
	const struct opd_jit_question *left = a, *right = b;

	return left->version != right->version ?
		       OP_COMPARE(left->version, right->version) :
		       OP_COMPARE(left->runtime_addr, right->runtime_addr);
}

/*
 * Earlier packs have fixed these offsets, and a symbol names all of them that it covers. So it is
 * written only if all that it covers are its own. `first` and what follows are of one version.
 */
static const struct opd_jit_question *name_late(struct writer *writer,
						const struct opd_jit_question *all,
						const struct opd_jit_question *first,
						const struct opd_jit_question *end)
{
	const struct opd_jit_code *code = first->code;
	const struct opd_jit_question *next = first;
	bool is_alone = first == all || first[-1].version != first->version ||
			first[-1].runtime_addr < code->start;

	for (; next < end && next->version == first->version &&
	       next->runtime_addr - code->start < code->size;
	     next++)
		is_alone &= next->verdict == OPD_JIT_NAMED && next->code == code;
	for (const struct opd_jit_question *question = first; is_alone && question < next;
	     question++)
		if (question->region_name)
			give_name(writer, question, question->version);
	return next;
}

/* Keeps the open questions, one for each stored offset. */
static void keep_open(struct opd_jit_question_vec *questions)
{
	size_t kept = 0;

	op_for_each (question, questions) {
		struct opd_jit_question *last = kept ? &questions->items[kept - 1] : NULL;

		if (question->verdict != OPD_JIT_OPEN)
			continue;
		if (last && !compare_by_version(last, question) &&
		    last->region_start == question->region_start &&
		    last->region_end == question->region_end) {
			last->first_ns = OP_MIN(last->first_ns, question->first_ns);
			last->last_ns = OP_MAX(last->last_ns, question->last_ns);
		} else {
			question->location = OP_NONE;
			question->file = NULL;
			questions->items[kept++] = *question;
		}
	}
	questions->count = kept;
}

static void report(const struct opd_naming *naming, const char *reason)
{
	const struct opd_jit_process *jitted = naming->jitted;
	char *text = op_asprintf("some samples in the generated code of %s (pid %" PRId32
				 ") have no name: %s",
				 jitted->program, jitted->owner.pid, reason);

	op_vec_push(naming->notes, text);
}

void opd_jit_name_process(const struct opd_naming *naming)
{
	struct opd_jit_process *jitted = naming->jitted;
	struct opd_jit_question_vec *questions = &jitted->open;
	struct writer writer = { naming, naming->pack };
	const struct opd_jit_file *unclear = NULL;

	opd_jit_sort_questions(questions);
	for (size_t i = 0; i < jitted->file_count; i++)
		if (!opd_jit_resolve(jitted->files[i], naming->is_last, questions))
			report(naming, "their addresses were announced over a million times");
	op_for_each (question, questions) {
		if (question->verdict == OPD_JIT_AMBIGUOUS)
			unclear = question->file;
		if (question->location != OP_NONE)
			settle_location(&writer, question);
	}
	op_vec_sort(questions, compare_by_version);

	const struct opd_jit_question *all = questions->items, *end = all + questions->count;

	for (const struct opd_jit_question *at = all; at < end;)
		at = at->verdict == OPD_JIT_NAMED && at->location == OP_NONE ?
			     name_late(&writer, all, at, end) :
			     at + 1;
	keep_open(questions);
	op_table_deinit(&writer.written);
	if (unclear)
		report(naming,
		       unclear->has_times ?
			       "it reused their addresses, and its jitdump came too late to tell when" :
			       "it reused their addresses, and a perf map does not say when; a jitdump does");
	/* All or none: a late name could cover the offsets that were forgotten. */
	if (questions->count > naming->max_open) {
		op_vec_deinit(questions);
		jitted->generation++;
		jitted->has_forgotten = true;
		if (jitted->file_count)
			report(naming, "too many waited for it to write their names");
	}
}
