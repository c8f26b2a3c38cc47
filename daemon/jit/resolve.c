#include "daemon/jit/resolve.h"

#include "libop/base/clock.h"

/* A runtime may announce code this long after it has begun to run it, as the JVM does. */
#define GRACE_NS (500 * OP_MILLISECOND)

/* Hostile entries could each cover every address. */
enum { MAX_COMPARISONS = 1 << 24 };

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
	size_t low = 0, high = questions->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (questions->items[middle].runtime_addr < runtime_addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Takes the codes at the question's address in the order announced. */
static void weigh(const struct opd_jit_question *question, const struct opd_jit_code *code,
		  struct answer *answer)
{
	bool is_vacant = !answer->code || answer->code->file_offset == OPD_JIT_GONE;

	if (code->certain_ns <= question->first_ns) {
		*answer = (struct answer){ code };
	} else if (is_vacant && !answer->is_closed && !answer->is_ambiguous &&
		   code->possible_ns <= question->last_ns + GRACE_NS) {
		answer->code = code;
	} else if (code->possible_ns <= question->last_ns) {
		answer->is_ambiguous = true;
	} else {
		answer->is_closed = true;
	}
}

static enum opd_jit_verdict verdict_of(const struct opd_jit_source *source, bool is_last,
				       const struct opd_jit_question *question,
				       const struct answer *answer)
{
	bool has_name = answer->code && answer->code->file_offset != OPD_JIT_GONE;

	if (!is_last && source->known_until_ns < question->last_ns + (has_name ? 0 : GRACE_NS))
		return OPD_JIT_OPEN;
	if (answer->is_ambiguous)
		return OPD_JIT_AMBIGUOUS;
	return has_name ? OPD_JIT_NAMED : OPD_JIT_NAMELESS;
}

void opd_jit_resolve(const struct opd_jit_source *source, bool is_last,
		     struct opd_jit_question_vec *questions)
{
	OP_AUTO_FREE struct answer *answers = op_calloc(questions->count, sizeof(*answers));
	size_t comparisons = 0;

	op_for_each (code, &source->codes)
		for (size_t i = first_at(questions, code->start);
		     i < questions->count &&
		     questions->items[i].runtime_addr - code->start < code->size;
		     i++) {
			if (++comparisons > MAX_COMPARISONS)
				return;
			weigh(&questions->items[i], code, &answers[i]);
		}
	for (size_t i = 0; i < questions->count; i++) {
		struct opd_jit_question *question = &questions->items[i];
		enum opd_jit_verdict verdict =
			verdict_of(source, is_last || source->is_abandoned, question, &answers[i]);

		/* Of several sources, any may name it; and one that still might keeps it open. */
		if (question->verdict == OPD_JIT_NAMED ||
		    (question->source && verdict == OPD_JIT_NAMELESS) ||
		    (question->source && question->verdict == OPD_JIT_OPEN &&
		     verdict != OPD_JIT_NAMED))
			continue;
		question->verdict = verdict;
		question->source = source;
		question->code = answers[i].code;
	}
}
