/* From an address to its blob, through the code heaps' segment maps, and the cache of blobs. */
#include "daemon/frames/runtime/hotspot/jvm.h"
#include "libop/base/bisect.h"
#include "libop/base/clock.h"

enum {
	MAX_BLOBS_SIZE = 16 << 20,
	MAX_BLOB_SIZE = 64 << 20,
	MAX_FRAME_WORDS = 1 << 16,
	MAX_HOPS = 1024,
	FREE_SEGMENT = 0xff,
};

/* Up to JDK 19 a sweeper also frees code, with no collection. It takes longer than this. */
#define CONTEST_NS (300 * OP_MILLISECOND)

bool opd_jvm_find_heaps(struct opd_jvm *jvm)
{
	const struct opd_jvm_layout *layout = &jvm->layout;
	struct opd_vm *vm = jvm->vm;
	uint64_t array = opd_vm_read_uint(vm, layout->heaps, 8);
	uint64_t count = opd_vm_read_uint(vm, array, 4);
	uint64_t items = opd_vm_read_uint(vm, array + layout->array_data, 8);

	if (!count || count > OPD_JVM_MAX_HEAPS)
		return false;
	for (size_t i = 0; i < count; i++) {
		uint64_t at = opd_vm_read_uint(vm, items + 8 * i, 8);
		struct opd_jvm_heap heap = {
			opd_vm_read_uint(vm, at + layout->heap_memory + layout->space_start, 8),
			opd_vm_read_uint(vm, at + layout->heap_memory + layout->space_end, 8),
			opd_vm_read_uint(vm, at + layout->heap_segment_map + layout->space_start,
					 8),
			(unsigned)opd_vm_read_uint(vm, at + layout->heap_segment_shift, 4),
		};

		if (!heap.start || heap.start >= heap.end || heap.end > INT64_MAX ||
		    !heap.segment_shift || heap.segment_shift > 16)
			return false;
		jvm->heaps[i] = heap;
	}
	jvm->heap_count = (size_t)count;
	return true;
}

static const struct opd_jvm_heap *heap_at(const struct opd_jvm *jvm, uint64_t runtime_addr)
{
	for (size_t i = 0; i < jvm->heap_count; i++)
		if (jvm->heaps[i].start <= runtime_addr && runtime_addr < jvm->heaps[i].end)
			return &jvm->heaps[i];
	return NULL;
}

bool opd_jvm_owns(const struct opd_jvm *jvm, uint64_t runtime_addr)
{
	return heap_at(jvm, runtime_addr);
}

/* Each segment's byte says how many segments to go back, until the first of the block has 0. */
static uint64_t find_start(const struct opd_jvm *jvm, const struct opd_jvm_heap *heap,
			   uint64_t runtime_addr)
{
	uint64_t segment = (runtime_addr - heap->start) >> heap->segment_shift;
	uint8_t back;

	for (unsigned hops = 0; hops < MAX_HOPS; hops++, segment -= back) {
		if (!opd_vm_read(jvm->vm, heap->segment_map + segment, &back, 1) ||
		    back == FREE_SEGMENT || back > segment)
			return 0;
		if (!back)
			return heap->start + (segment << heap->segment_shift) +
			       jvm->layout.sizeof_block;
	}
	return 0;
}

/* Reads as much as an nmethod's header. False if the block is free. */
static bool read_header(const struct opd_jvm *jvm, uint64_t start, struct opd_jvm_copy *ret)
{
	const struct opd_jvm_layout *layout = &jvm->layout;
	uint64_t block = start - layout->sizeof_block;
	uint64_t size = layout->sizeof_block + layout->sizeof_nmethod;

	/* A small blob may be the last in the memory that the heap has so far. */
	if ((!opd_jvm_read_copy(jvm, block, size, ret) &&
	     !opd_jvm_read_copy(jvm, block, OP_MIN(size, 4096 - block % 4096), ret)) ||
	    ret->size < layout->sizeof_block || !opd_jvm_field(ret, layout->block_used, 1))
		return false;
	ret->size -= (size_t)layout->sizeof_block;
	memmove(ret->bytes, ret->bytes + layout->sizeof_block, ret->size);
	return true;
}

static uint64_t stamp_of(const struct opd_jvm *jvm, const struct opd_jvm_copy *header,
			 enum opd_jvm_blob_kind kind)
{
	const struct opd_jvm_layout *layout = &jvm->layout;
	const uint64_t identity[] = {
		opd_jvm_field(header, layout->blob_name, 8),
		opd_jvm_field(header, layout->blob_size, 4),
		kind == OPD_JVM_NMETHOD ? opd_jvm_field(header, layout->compile_id, 4) : 0,
	};

	return op_hash64(identity, sizeof(identity));
}

static bool is_still_there(const struct opd_jvm *jvm, const struct opd_jvm_blob *blob)
{
	struct opd_jvm_copy header;

	return read_header(jvm, blob->start, &header) &&
	       stamp_of(jvm, &header, blob->kind) == blob->stamp;
}

static size_t size_of(const struct opd_jvm_blob *blob)
{
	return sizeof(*blob) + blob->parts.capacity * sizeof(*blob->parts.items) +
	       blob->places.capacity * sizeof(*blob->places.items) +
	       blob->scopes.capacity * sizeof(*blob->scopes.items);
}

static void destroy(struct opd_jvm_blob *blob)
{
	op_vec_deinit(&blob->parts);
	op_vec_deinit(&blob->places);
	op_vec_deinit(&blob->scopes);
	free(blob);
}

static void take_shape(const struct opd_jvm *jvm, const struct opd_jvm_copy *header,
		       struct opd_jvm_blob *blob)
{
	const struct opd_jvm_layout *layout = &jvm->layout;
	uint64_t frame_words = opd_jvm_field(header, layout->blob_frame_words, 4);
	/* It is -1 where the frame is never said to be complete, and has 16 bits in JDK 25. */
	int16_t complete = (int16_t)opd_jvm_field(header, layout->blob_frame_complete, 2);

	blob->end = blob->start + opd_jvm_field(header, layout->blob_size, 4);
	blob->code_start =
		layout->release >= 25 ?
			blob->start + opd_jvm_field(header, layout->blob_code_offset, 4) :
			opd_jvm_field(header, layout->blob_code_begin, 8);
	if (frame_words >= 2 && frame_words <= MAX_FRAME_WORDS)
		blob->frame_size = (uint32_t)frame_words * 8;
	blob->prologue_size = (uint32_t)OP_MAX(complete, 0);
}

static bool read_blob(struct opd_jvm *jvm, uint64_t runtime_addr, struct opd_jvm_blob *blob)
{
	const struct opd_jvm_heap *heap = heap_at(jvm, runtime_addr);
	struct opd_jvm_copy header;

	blob->start = find_start(jvm, heap, runtime_addr);
	if (!blob->start || !read_header(jvm, blob->start, &header))
		return false;
	take_shape(jvm, &header, blob);
	if (blob->code_start < blob->start || runtime_addr < blob->code_start ||
	    runtime_addr >= blob->end || blob->end > heap->end ||
	    blob->end - blob->start > MAX_BLOB_SIZE ||
	    !opd_vm_read_string(jvm->vm, opd_jvm_field(&header, jvm->layout.blob_name, 8),
				blob->name, sizeof(blob->name)))
		return false;
	if (!strcmp(blob->name, "nmethod") || !strcmp(blob->name, "native nmethod"))
		blob->kind = OPD_JVM_NMETHOD;
	else if (!strcmp(blob->name, "Interpreter"))
		blob->kind = OPD_JVM_INTERPRETER;
	blob->stamp = stamp_of(jvm, &header, blob->kind);
	if (blob->kind != OPD_JVM_NMETHOD)
		opd_jvm_read_parts(jvm, blob);
	else if (!opd_jvm_read_nmethod(jvm, &header, blob))
		return false;
	return is_still_there(jvm, blob);
}

/* The first blob that ends after an address. */
static size_t index_of(const struct opd_jvm *jvm, uint64_t runtime_addr)
{
	return op_bisect(i, jvm->blobs.count, jvm->blobs.items[i]->end <= runtime_addr);
}

/* It takes the place of those that it overlaps. */
static void insert(struct opd_jvm *jvm, struct opd_jvm_blob *blob)
{
	size_t first = index_of(jvm, blob->start), end = first;

	for (; end < jvm->blobs.count && jvm->blobs.items[end]->start < blob->end; end++) {
		struct opd_jvm_blob *old = jvm->blobs.items[end];

		if (old->stamp != blob->stamp &&
		    old->confirmed_ns + CONTEST_NS > blob->confirmed_ns)
			blob->contested_ns = blob->confirmed_ns;
		jvm->blobs_size -= size_of(old);
		op_vec_push(&jvm->retired, old);
	}
	op_vec_splice(&jvm->blobs, first, end - first, 1);
	jvm->blobs.items[first] = blob;
	jvm->blobs_size += size_of(blob);
}

static void confirm(const struct opd_jvm *jvm, struct opd_jvm_blob *blob)
{
	blob->confirmed_round = jvm->round;
	blob->confirmed_ns = jvm->collections.read_ns;
}

struct opd_jvm_blob *opd_jvm_blob_at(struct opd_jvm *jvm, uint64_t runtime_addr)
{
	size_t index = index_of(jvm, runtime_addr);
	struct opd_jvm_blob *known = index < jvm->blobs.count ? jvm->blobs.items[index] : NULL;

	if (known && known->code_start > runtime_addr)
		known = NULL;
	if (known && known->confirmed_round == jvm->round)
		return known;
	if (!opd_jvm_owns(jvm, runtime_addr))
		return NULL;
	if (!jvm->is_gone) {
		/* One that was never proved may have been read while it was half made. */
		if (known && known->proved_ns && is_still_there(jvm, known)) {
			confirm(jvm, known);
			return known;
		}

		struct opd_jvm_blob *blob = op_new(struct opd_jvm_blob);
		bool is_read = read_blob(jvm, runtime_addr, blob);

		opd_jvm_count_collections(jvm);
		if (is_read && !jvm->is_gone) {
			confirm(jvm, blob);
			insert(jvm, blob);
			return blob;
		}
		destroy(blob);
	}
	if (!jvm->is_gone || !known || !known->proved_ns)
		return NULL;
	return known->kind != OPD_JVM_NMETHOD ||
			       known->confirmed_ns >= jvm->collections.code_doubt_ns ?
		       known :
		       NULL;
}

bool opd_jvm_prove_blob(struct opd_jvm *jvm, struct opd_jvm_blob *blob, uint64_t time_ns)
{
	/* Where there are several heaps, stubs have their own, in which no method ever was. */
	bool is_lasting = blob->kind == OPD_JVM_INTERPRETER ||
			  (blob->kind == OPD_JVM_STUBS && jvm->heap_count > 1);

	if (!is_lasting && time_ns <= OP_MAX(jvm->collections.code_doubt_ns, blob->contested_ns))
		return blob->proved_ns && blob->proved_ns <= time_ns;
	if (!blob->proved_ns)
		blob->proved_ns = time_ns;
	return true;
}

void opd_jvm_trim_blobs(struct opd_jvm *jvm)
{
	op_for_each (blob, &jvm->retired)
		destroy(*blob);
	jvm->retired.count = 0;
	if (jvm->blobs_size > MAX_BLOBS_SIZE)
		opd_jvm_forget_blobs(jvm);
}

void opd_jvm_forget_blobs(struct opd_jvm *jvm)
{
	op_for_each (blob, &jvm->retired)
		destroy(*blob);
	op_for_each (blob, &jvm->blobs)
		destroy(*blob);
	op_vec_deinit(&jvm->retired);
	op_vec_deinit(&jvm->blobs);
	jvm->blobs_size = 0;
}
