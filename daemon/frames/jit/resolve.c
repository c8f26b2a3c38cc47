#include "daemon/frames/jit/resolve.h"

#include "libop/base/bisect.h"
#include "libop/base/clock.h"
#include "libop/base/text.h"

/* A JIT may announce code this long after it has begun to run it, as the JVM does. */
#define GRACE_NS (500 * OP_MILLISECOND)

/* Hostile entries could each cover every address. */
enum { MAX_CLAIMS = 1 << 20 };

/* A code that covers an address, which is given as the first question about it. */
struct claim {
	uint32_t question, code;
};

struct claim_vec OP_VEC_BODY(struct claim);

struct answer {
	const struct opd_jit_code *code;
	bool is_ambiguous, is_closed;
};

static int compare_questions(const void *a, const void *b)
{
	const struct opd_jit_question *left = a, *right = b;

	return left->runtime_addr != right->runtime_addr ?
		       OP_COMPARE(left->runtime_addr, right->runtime_addr) :
		       OP_COMPARE(left->first_ns, right->first_ns);
}

void opd_jit_sort_questions(struct opd_jit_question_vec *questions)
{
	op_vec_sort(questions, compare_questions);
}

static size_t first_at(const struct opd_jit_question_vec *questions, uint64_t runtime_addr)
{
	return op_bisect(i, questions->count, questions->items[i].runtime_addr < runtime_addr);
}

/*
 * A map that is written anew has the same lines again. And libopagent announces code again, with
 * its first time, when it is given the lines.
 */
static bool repeats(const struct opd_jit_file *file, const struct opd_jit_code *code,
		    const struct opd_jit_code *earlier)
{
	if (code->start != earlier->start || code->size != earlier->size ||
	    code->file_offset == OPD_JIT_GONE)
		return false;
	if (file->format == &opd_perf_map_format)
		return code->check == earlier->check;
	return code->possible_ns == code->certain_ns && code->certain_ns == earlier->certain_ns;
}

/* Regions with other names than these are shared with forks, as PHP's code is. */
static bool is_in_private_memory(const struct opd_jit_question *question)
{
	const char *name = question->region_name;

	return !name || !strcmp(name, "anon") || !strcmp(name, "[heap]") ||
	       !strcmp(name, "[stack]") || op_starts_with(name, "[anon:");
}

/* The stretch of time for which a file is asked about an address. */
struct span {
	uint64_t first_ns, last_ns, grace_ns;
};

/*
 * A child's private memory holds what its parent's did at the fork, whatever the parent announces
 * later.
 */
static struct span span_of(const struct opd_jit_file *file, const struct opd_jit_question *question)
{
	if (file->forked_ns && is_in_private_memory(question))
		return (struct span){ file->forked_ns, file->forked_ns, 0 };
	return (struct span){ question->first_ns, question->last_ns, GRACE_NS };
}

/* Takes the codes at the question's address in the order announced. */
static void weigh(const struct opd_jit_file *file, struct span span,
		  const struct opd_jit_code *code, struct answer *answer)
{
	bool is_vacant = !answer->code || answer->code->file_offset == OPD_JIT_GONE;

	if (!is_vacant && repeats(file, code, answer->code)) {
		answer->code = code;
	} else if (code->certain_ns <= span.first_ns) {
		*answer = (struct answer){ code };
	} else if (is_vacant && code->possible_ns <= span.last_ns + span.grace_ns) {
		answer->code = code;
	} else if (code->possible_ns <= span.last_ns) {
		answer->is_ambiguous = true;
	} else {
		answer->is_closed = true;
	}
}

static enum opd_jit_verdict verdict_of(const struct opd_jit_file *file, bool is_last,
				       struct span span, const struct answer *answer)
{
	bool has_name = answer->code && answer->code->file_offset != OPD_JIT_GONE;

	if (!is_last && file->known_until_ns < span.last_ns + (has_name ? 0 : span.grace_ns))
		return OPD_JIT_OPEN;
	if (answer->is_ambiguous)
		return OPD_JIT_AMBIGUOUS;
	return has_name ? OPD_JIT_NAMED : OPD_JIT_NAMELESS;
}

static int compare_claims(const void *a, const void *b)
{
	const struct claim *left = a, *right = b;

	return left->question != right->question ? OP_COMPARE(left->question, right->question) :
						   OP_COMPARE(left->code, right->code);
}

static bool find_claims(const struct opd_jit_file *file,
			const struct opd_jit_question_vec *questions, struct claim_vec *ret)
{
	op_for_each (code, &file->codes)
		for (size_t i = first_at(questions, code->start);
		     i < questions->count &&
		     questions->items[i].runtime_addr - code->start < code->size;
		     i = first_at(questions, questions->items[i].runtime_addr + 1)) {
			if (ret->count == MAX_CLAIMS)
				return false;
			if (!code->is_of_fork || !is_in_private_memory(&questions->items[i]))
				op_vec_push(ret,
					    { (uint32_t)i, (uint32_t)(code - file->codes.items) });
		}
	op_vec_sort(ret, compare_claims);
	return true;
}

/*
 * An ancestor's name holds unless nearer files say, or may yet, that other code had come by then.
 */
static bool is_overruled(const struct opd_jit_question *question)
{
	const struct opd_jit_file *file = question->file;

	if (question->last_ns < file->created_ns && !file->has_times)
		return false;
	return question->verdict == OPD_JIT_OPEN ||
	       (question->code && question->code->possible_ns <= question->last_ns);
}

/* Of several files, any may name it; and one that still might keeps it open. */
static void give_verdict(struct opd_jit_question *question, const struct opd_jit_file *file,
			 enum opd_jit_verdict verdict, const struct opd_jit_code *code)
{
	if (question->file && question->file->forked_ns != file->forked_ns) {
		if (verdict == OPD_JIT_NAMELESS || is_overruled(question))
			return;
	} else if (question->verdict == OPD_JIT_NAMED ||
		   (question->file && verdict == OPD_JIT_NAMELESS) ||
		   (question->file && question->verdict == OPD_JIT_OPEN &&
		    verdict != OPD_JIT_NAMED)) {
		return;
	}
	question->verdict = verdict;
	question->file = file;
	question->code = code;
}

bool opd_jit_resolve(const struct opd_jit_file *file, bool is_last,
		     struct opd_jit_question_vec *questions)
{
	OP_AUTO_FREE struct claim_vec claims = { 0 };
	const struct opd_jit_code *codes = file->codes.items;
	size_t first = 0, end = 0; /* the claims that can matter to the question */

	if (!find_claims(file, questions, &claims))
		return false;
	for (size_t i = 0; i < questions->count; i++) {
		struct opd_jit_question *question = &questions->items[i];
		struct span span = span_of(file, question);
		struct answer answer = { 0 };

		if (!i || question[-1].runtime_addr != question->runtime_addr)
			for (first = end; end < claims.count && claims.items[end].question == i;)
				end++;
		/*
		 * The questions about an address are in time order, so replaced code stays behind.
		 */
		while (first + 1 < end &&
		       codes[claims.items[first + 1].code].certain_ns <= span.first_ns)
			first++;
		for (size_t at = first; at < end && !answer.is_closed && !answer.is_ambiguous; at++)
			weigh(file, span, &codes[claims.items[at].code], &answer);
		give_verdict(question, file,
			     verdict_of(file, is_last || file->is_abandoned, span, &answer),
			     answer.code);
	}
	return true;
}
