#include "daemon/source/import/perf_deferred.h"

#include "libop/base/hash.h"

/* Beyond this, the samples that have waited longest go on without their chain. */
#define MAX_HELD_SIZE ((size_t)16 << 20)
#define RECORD_CALLCHAIN_DEFERRED 22
#define ATTR_DEFER_CALLCHAIN (UINT64_C(1) << 38)

/* One stay of a thread in the kernel. */
struct opd_perf_cookie {
	uint64_t value;
	int32_t tid;
	uint64_t chain_round;
	bool has_chain;
	struct op_buf chain; /* its addresses */
	struct op_buf samples; /* each a word with the offset of its chain, and then the record */
	UT_hash_handle hh;
};

bool opd_perf_defers_chains(const struct perf_event_attr *attr)
{
	uint64_t flags;

	/* Older headers have no name for the bit. The flags follow read_format. */
	memcpy(&flags, (const char *)attr + offsetof(struct perf_event_attr, read_format) + 8, 8);
	return (flags & ATTR_DEFER_CALLCHAIN) && (attr->sample_type & PERF_SAMPLE_CALLCHAIN);
}

/* `chain_at` is the offset of the word that holds the length of the sample's own chain. */
static void append_joined(const struct opd_perf_cookie *cookie, struct op_cursor sample,
			  size_t chain_at, struct op_buf *ret)
{
	size_t start = ret->count;
	uint16_t size;

	if (!cookie->chain.count || sample.size + cookie->chain.count - 8 > UINT16_MAX) {
		op_buf_append(ret, sample.bytes, sample.size);
		return;
	}
	op_cursor_seek(&sample, chain_at);

	uint64_t kernel_words = op_cursor_u64(&sample) - 2;

	op_buf_append(ret, sample.bytes, chain_at);
	op_buf_uint(ret, kernel_words + 1 + cookie->chain.count / 8, 8);
	op_buf_append(ret, op_cursor_array(&sample, kernel_words, 8), kernel_words * 8);
	op_buf_uint(ret, (uint64_t)PERF_CONTEXT_USER, 8);
	op_buf_append(ret, cookie->chain.items, cookie->chain.count);
	op_cursor_bytes(&sample, 16); /* the mark and the cookie */
	op_buf_append(ret, sample.bytes + sample.position, op_cursor_left(&sample));
	size = (uint16_t)(ret->count - start);
	memcpy(ret->items + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

static void release_samples(struct opd_perf_deferred *deferred, struct opd_perf_cookie *cookie,
			    struct op_buf *ret)
{
	struct op_cursor held = op_cursor_over(cookie->samples.items, cookie->samples.count);

	while (op_cursor_left(&held)) {
		size_t chain_at = op_cursor_u32(&held), size = op_cursor_u32(&held);

		append_joined(cookie, op_cursor_slice(&held, size), chain_at, ret);
	}
	deferred->held_size -= cookie->samples.count;
	op_vec_deinit(&cookie->samples);
	cookie->samples = (struct op_buf){ 0 };
}

static void forget(struct opd_perf_deferred *deferred, struct opd_perf_cookie *cookie,
		   struct op_buf *ret)
{
	release_samples(deferred, cookie, ret);
	deferred->held_size -= sizeof(*cookie) + cookie->chain.count;
	HASH_DEL(deferred->cookies, cookie);
	op_vec_deinit(&cookie->chain);
	free(cookie);
}

static struct opd_perf_cookie *find_or_add(struct opd_perf_deferred *deferred, uint64_t value,
					   int32_t tid, struct op_buf *ret)
{
	struct opd_perf_cookie *cookie;

	while (deferred->cookies && deferred->held_size > MAX_HELD_SIZE)
		forget(deferred, deferred->cookies, ret);
	HASH_FIND(hh, deferred->cookies, &value, sizeof(value), cookie);
	if (cookie && cookie->tid == tid)
		return cookie;
	if (cookie)
		forget(deferred, cookie, ret);
	cookie = op_new(struct opd_perf_cookie);
	cookie->value = value;
	cookie->tid = tid;
	HASH_ADD(hh, deferred->cookies, value, sizeof(value), cookie);
	deferred->held_size += sizeof(*cookie);
	return cookie;
}

static void add_chain(struct opd_perf_deferred *deferred, int32_t tid, struct op_cursor record,
		      struct op_buf *ret)
{
	op_cursor_bytes(&record, sizeof(struct perf_event_header));

	uint64_t value = op_cursor_u64(&record), length = op_cursor_u64(&record);
	const void *addresses = op_cursor_array(&record, length, 8);

	if (record.failed)
		return;

	struct opd_perf_cookie *cookie = find_or_add(deferred, value, tid, ret);

	/* Each event that asks for them gets a copy. */
	if (cookie->has_chain)
		return;
	cookie->has_chain = true;
	cookie->chain_round = deferred->round;
	op_buf_append(&cookie->chain, addresses, length * 8);
	deferred->held_size += cookie->chain.count;
	release_samples(deferred, cookie, ret);
}

/* Returns false if the sample's chain is not deferred. */
static bool add_sample(struct opd_perf_deferred *deferred, const struct opd_record *record,
		       struct op_cursor raw, struct op_buf *ret)
{
	const struct opd_sample *sample = &record->sample;
	struct op_cursor chain = op_cursor_over(sample->callchain, sample->callchain_length * 8UL);

	if (sample->callchain_length < 2)
		return false;
	op_cursor_seek(&chain, chain.size - 16);
	if (op_cursor_u64(&chain) != OPD_CONTEXT_USER_DEFERRED)
		return false;

	struct opd_perf_cookie *cookie =
		find_or_add(deferred, op_cursor_u64(&chain), record->tid, ret);

	op_buf_uint(&cookie->samples, (size_t)(chain.bytes - raw.bytes) - 8, 4);
	op_buf_uint(&cookie->samples, raw.size, 4);
	op_buf_append(&cookie->samples, raw.bytes, raw.size);
	deferred->held_size += 8 + raw.size;
	if (cookie->has_chain)
		release_samples(deferred, cookie, ret);
	return true;
}

void opd_perf_deferred_add(struct opd_perf_deferred *deferred, const struct perf_event_attr *attr,
			   const uint8_t *bytes, size_t size, struct op_buf *ret)
{
	struct opd_record record;
	bool is_sound = opd_perf_decode(attr, bytes, size, &record);

	if (is_sound && record.type == RECORD_CALLCHAIN_DEFERRED) {
		add_chain(deferred, record.tid, op_cursor_over(bytes, size), ret);
		return;
	}
	if (is_sound && record.type == PERF_RECORD_SAMPLE &&
	    add_sample(deferred, &record, op_cursor_over(bytes, size), ret))
		return;
	if (is_sound && record.type == PERF_RECORD_EXIT)
		op_set_id(&deferred->exited, record.tid);
	op_buf_append(ret, bytes, size);
}

/* What was written before a record is in that record's pass, or at the latest in the next. */
void opd_perf_deferred_end_round(struct opd_perf_deferred *deferred, struct op_buf *ret)
{
	struct opd_perf_cookie *cookie, *next;

	HASH_ITER (hh, deferred->cookies, cookie, next)
		if (cookie->has_chain ?
			    cookie->chain_round < deferred->round :
			    op_set_find(&deferred->exited_before, cookie->tid) != OP_NONE)
			forget(deferred, cookie, ret);
	op_table_deinit(&deferred->exited_before);
	deferred->exited_before.untyped = deferred->exited.untyped;
	deferred->exited.untyped = (struct op_table){ 0 };
	deferred->round++;
}

void opd_perf_deferred_finish(struct opd_perf_deferred *deferred, struct op_buf *ret)
{
	while (deferred->cookies)
		forget(deferred, deferred->cookies, ret);
	op_table_deinit(&deferred->exited);
	op_table_deinit(&deferred->exited_before);
	*deferred = (struct opd_perf_deferred){ 0 };
}
