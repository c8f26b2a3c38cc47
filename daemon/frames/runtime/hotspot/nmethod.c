/*
 * What a compiler recorded of an nmethod: places (PcDesc) and scopes (ScopeDesc). Of a scope only
 * the method, the bytecode's index and the caller are kept.
 */
#include "daemon/frames/runtime/hotspot/jvm.h"

enum { MAX_TABLE_SIZE = 4 << 20 };

struct range {
	uint64_t start, end;
};

struct decoded_scope {
	uint32_t offset;

	uint32_t scope;
	uint32_t has_values; /* it says where locals are, as it must at a safepoint */
};

struct decoder {
	const struct opd_jvm *jvm;
	struct opd_jvm_blob *blob;
	struct op_buf places, scopes, metadata;
	OP_TABLE(struct decoded_scope) decoded;
};

/* Pack200's UNSIGNED5. From JDK 20 on no byte is 0, and so each is one more. */
uint32_t opd_jvm_decode_uint(const struct opd_jvm *jvm, struct op_cursor *cursor)
{
	uint32_t excess = jvm->layout.release >= 20, sum = 0;

	for (unsigned i = 0; i < 5; i++) {
		uint32_t byte = op_cursor_u8(cursor);

		sum += (byte - excess) << 6 * i;
		if (byte < 192)
			break;
	}
	return sum;
}

static void decoder_deinit(struct decoder *decoder)
{
	op_vec_deinit(&decoder->places);
	op_vec_deinit(&decoder->scopes);
	op_vec_deinit(&decoder->metadata);
	op_table_deinit(&decoder->decoded);
}

static bool read_range(const struct opd_jvm *jvm, struct range range, struct op_buf *ret)
{
	uint64_t size = range.end - range.start;

	return !size ||
	       (size <= MAX_TABLE_SIZE &&
		opd_vm_read(jvm->vm, range.start, op_buf_extend(ret, (size_t)size), (size_t)size));
}

/* Up to JDK 21 the tables follow the code. */
static bool read_inner_tables(struct decoder *decoder, const struct opd_jvm_copy *header)
{
	const struct opd_jvm *jvm = decoder->jvm;
	const struct opd_jvm_layout *layout = &jvm->layout;
	struct opd_jvm_blob *blob = decoder->blob;
	uint64_t metadata = blob->start + opd_jvm_field(header, layout->metadata_offset, 4);
	uint64_t scopes = opd_jvm_field(header, layout->scopes_begin, 8);
	uint64_t places = blob->start + opd_jvm_field(header, layout->places_offset, 4);
	uint64_t end = blob->start + opd_jvm_field(header, layout->dependencies_offset, 4);

	blob->method = opd_jvm_field(header, layout->compiled_method, 8);
	blob->deopt_handlers[0] = opd_jvm_field(header, layout->deopt_begin, 8);
	blob->deopt_handlers[1] = opd_jvm_field(header, layout->deopt_handle_begin, 8);
	return places == end ||
	       (read_range(jvm, (struct range){ metadata, scopes }, &decoder->metadata) &&
		read_range(jvm, (struct range){ scopes, places }, &decoder->scopes) &&
		read_range(jvm, (struct range){ places, end }, &decoder->places));
}

/* In JDK 25 they are on the C heap, and the places and the scopes end the block that has them. */
static bool read_outer_tables(struct decoder *decoder, const struct opd_jvm_copy *header)
{
	const struct opd_jvm *jvm = decoder->jvm;
	const struct opd_jvm_layout *layout = &jvm->layout;
	struct opd_jvm_blob *blob = decoder->blob;
	uint64_t changing = opd_jvm_field(header, layout->blob_mutable, 8);
	uint64_t fixed = opd_jvm_field(header, layout->immutable, 8);
	uint64_t end = fixed + opd_jvm_field(header, layout->immutable_size, 4);
	uint64_t places = fixed + opd_jvm_field(header, layout->places_offset, 4);
	uint64_t scopes = fixed + opd_jvm_field(header, layout->scopes_offset, 4);
	struct range metadata = { changing + opd_jvm_field(header, layout->blob_relocation_size, 4),
				  changing + opd_jvm_field(header, layout->blob_mutable_size, 4) };

	blob->method = opd_jvm_field(header, layout->nmethod_method, 8);
	blob->deopt_handlers[0] = blob->start + opd_jvm_field(header, layout->deopt_offset, 4);
	blob->deopt_handlers[1] =
		blob->start + opd_jvm_field(header, layout->deopt_handle_offset, 4);
	return end == fixed ||
	       (read_range(jvm, metadata, &decoder->metadata) &&
		read_range(jvm, (struct range){ scopes, scopes < places ? places : end },
			   &decoder->scopes) &&
		read_range(jvm, (struct range){ places, places < scopes ? scopes : end },
			   &decoder->places));
}

/* Its `scope` is OP_NONE if it is garbled. */
static struct decoded_scope decode_scope(struct decoder *decoder, uint32_t offset, unsigned depth)
{
	struct decoded_scope decoded = { offset, OP_NONE };
	uint32_t id = op_table_find(&decoder->decoded, scope, decoded);
	struct op_cursor record = op_cursor_over(decoder->scopes.items, decoder->scopes.count);
	struct op_cursor methods = op_cursor_over(decoder->metadata.items, decoder->metadata.count);

	if (id != OP_NONE)
		return decoder->decoded.items[id];
	op_cursor_seek(&record, offset);

	uint32_t caller_offset = opd_jvm_decode_uint(decoder->jvm, &record);
	struct opd_jvm_scope scope = { .caller = OP_NONE };

	/* Methods count from 1, and bytecodes from -1, which is a method's entry. */
	op_cursor_seek(&methods, ((uint64_t)opd_jvm_decode_uint(decoder->jvm, &record) - 1) * 8);
	scope.method = op_cursor_u64(&methods);
	scope.bytecode_index = (int32_t)(opd_jvm_decode_uint(decoder->jvm, &record) - 1);
	for (unsigned list = 0; list < 3; list++) /* locals, operands, monitors */
		decoded.has_values |= opd_jvm_decode_uint(decoder->jvm, &record) != 0;
	if (record.failed || methods.failed || depth == OPD_JVM_MAX_INLINE_DEPTH)
		return decoded;
	if (caller_offset) {
		struct decoded_scope caller = decode_scope(decoder, caller_offset, depth + 1);

		if (caller.scope == OP_NONE)
			return decoded;
		scope.caller = caller.scope;
		decoded.has_values |= caller.has_values;
	}
	decoded.scope = (uint32_t)decoder->blob->scopes.count;
	op_vec_push(&decoder->blob->scopes, scope);
	op_table_id(&decoder->decoded, scope, decoded);
	return decoded;
}

static bool decode_places(struct decoder *decoder)
{
	const struct opd_jvm_layout *layout = &decoder->jvm->layout;
	struct op_cursor all = op_cursor_over(decoder->places.items, decoder->places.count);
	struct opd_jvm_blob *blob = decoder->blob;

	if (layout->sizeof_place < 8)
		return false;
	while (op_cursor_left(&all) >= layout->sizeof_place) {
		struct op_cursor place = op_cursor_slice(&all, layout->sizeof_place);

		op_cursor_seek(&place, layout->place_pc);

		uint32_t code_offset = op_cursor_u32(&place);

		op_cursor_seek(&place, layout->place_scope);

		uint32_t scope_offset = op_cursor_u32(&place);

		/* The first and the last few only mark the ends. */
		if (!scope_offset)
			continue;

		struct decoded_scope decoded = decode_scope(decoder, scope_offset, 0);

		if (decoded.scope == OP_NONE ||
		    (blob->places.count &&
		     code_offset < blob->places.items[blob->places.count - 1].code_offset))
			return false;
		op_vec_push(&blob->places, { code_offset, decoded.scope, decoded.has_values });
	}
	return true;
}

bool opd_jvm_read_nmethod(struct opd_jvm *jvm, const struct opd_jvm_copy *header,
			  struct opd_jvm_blob *blob)
{
	OP_CLEANUP(decoder_deinit) struct decoder decoder = { jvm, blob };

	blob->original_pc_offset =
		(uint32_t)opd_jvm_field(header, jvm->layout.original_pc_offset, 4);
	return (jvm->layout.release >= 25 ? read_outer_tables(&decoder, header) :
					    read_inner_tables(&decoder, header)) &&
	       decode_places(&decoder);
}
