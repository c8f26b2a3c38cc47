#include "libpp/fleet/pieces.h"

#include "libop/base/hash.h"
#include "libop/store/span.h"
#include "libpp/export/pprof.h"
#include "libpp/fleet/cpu_time.h"

/* Room for the times, which differ between measuring a piece and sending it. */
#define SIZE_MARGIN 64

struct sorted {
	struct op_span window;
	const char *application;
	uint64_t event, stack; /* hashes, as ids depend on the order of reading */
	struct op_count count;
};

static int compare_groups(const struct sorted *a, const struct sorted *b)
{
	return OP_COMPARE(a->window.end_wall_ns, b->window.end_wall_ns)		    ?:
		       OP_COMPARE(a->window.start_wall_ns, b->window.start_wall_ns) ?:
		       strcmp(a->application, b->application)			    ?:
		       OP_COMPARE(a->event, b->event);
}

static int compare_sorted(const void *left, const void *right)
{
	const struct sorted *a = left, *b = right;

	return compare_groups(a, b) ?: OP_COMPARE(a->stack, b->stack);
}

static uint64_t hash_event(const struct op_event_info *event)
{
	const uint64_t words[] = { op_hash64(event->name, strlen(event->name)), event->unit_mask,
				   event->flags };

	return op_hash64(words, sizeof(words));
}

static uint64_t hash_stack(const struct op_pack *pack, const uint64_t *nodes, uint32_t callers,
			   uint32_t location)
{
	const struct op_location *at = &pack->locations.items[location];
	const uint64_t words[] = { op_stack_is_node(callers) ? nodes[callers] : callers, at->offset,
				   op_hash64(&pack->images.items[at->image].id,
					     sizeof(struct op_id)) };

	return op_hash64(words, sizeof(words));
}

void pp_piece_encode(const struct pp_piece *piece, const struct pp_profile *profile,
		     uint64_t start_wall_ns, struct op_buf *ret)
{
	struct pp_pprof_part part = {
		.counts = piece->counts,
		.count_count = piece->count_count,
		.span = { start_wall_ns, start_wall_ns + op_span_length(piece->window) },
		/* Pyroscope would make a series of each value. */
		.without_labels = true,
		.time_type = piece->time_type,
	};

	pp_buf_pprof(ret, profile, &part);
}

static size_t size_of(const struct pp_piece *piece, const struct pp_profile *profile)
{
	OP_AUTO_BUF message = { 0 };

	pp_piece_encode(piece, profile, piece->window.start_wall_ns, &message);
	return message.count + SIZE_MARGIN;
}

static void cut(struct pp_pieces *pieces, const struct pp_profile *profile, struct pp_piece rest)
{
	for (size_t size = PP_PYROSCOPE_MAX_SAMPLES; rest.count_count;) {
		struct pp_piece piece = rest;

		piece.count_count = OP_MIN(size, rest.count_count);

		size_t bytes = size_of(&piece, profile);

		piece.is_too_large = bytes > PP_PYROSCOPE_MAX_SIZE;
		if (bytes > PP_PYROSCOPE_USUAL_SIZE && piece.count_count > 1) {
			size = (piece.count_count + 1) / 2;
			continue;
		}
		for (size_t i = 0; i < piece.count_count; i++)
			piece.samples += piece.counts[i].samples;
		op_vec_push(&pieces->list, piece);
		rest.counts += piece.count_count;
		rest.count_count -= piece.count_count;
		size = OP_MIN(2 * size, PP_PYROSCOPE_MAX_SAMPLES);
	}
}

void pp_pieces_init(struct pp_pieces *pieces, const struct pp_profile *profile, struct op_span ends)
{
	const struct op_pack *pack = profile->pack;
	OP_AUTO_FREE uint64_t *nodes = op_calloc(pack->stacks.count, sizeof(*nodes));
	OP_AUTO_VEC(struct sorted) all = { 0 };
	OP_CLEANUP(pp_cpu_time_deinit) struct pp_cpu_time cpu_time;

	*pieces = (struct pp_pieces){ 0 };
	pp_cpu_time_init(&cpu_time, pack);
	for (uint32_t id = 0; id < pack->stacks.count; id++)
		nodes[id] = hash_stack(pack, nodes, op_pack_node(pack, id).parent,
				       op_pack_node(pack, id).location);
	op_for_each (count, &pack->counts) {
		const struct op_context *who = &pack->contexts.items[count->context];
		struct op_span window = pack->windows.items[count->window];

		if (window.end_wall_ns > ends.start_wall_ns &&
		    window.end_wall_ns <= ends.end_wall_ns)
			op_vec_push(&all,
				    { window, who->application,
				      hash_event(&pack->events.items[count->event]) +
					      pp_is_marked_idle(pack, count),
				      hash_stack(pack, nodes, count->callers, count->location),
				      *count });
	}
	op_vec_sort(&all, compare_sorted);
	/* Threads and cgroups are summed, so that no two samples tie in the order. */
	op_vec_reserve(&pieces->counts, all.count);
	for (size_t next = 0; next < all.count;) {
		const struct sorted *first = &all.items[next];
		size_t start = pieces->counts.count;

		for (; next < all.count && !compare_groups(first, &all.items[next]); next++) {
			const struct sorted *row = &all.items[next];

			if (row == first || row->stack != row[-1].stack) {
				op_vec_push(&pieces->counts, row->count);
				continue;
			}
			pieces->counts.items[pieces->counts.count - 1].samples +=
				row->count.samples;
			pieces->counts.items[pieces->counts.count - 1].period += row->count.period;
		}

		const char *time_type = pp_cpu_time_convert(&cpu_time, pieces->counts.items + start,
							    pieces->counts.count - start);

		cut(pieces, profile,
		    (struct pp_piece){ first->window, first->application, time_type,
				       pieces->counts.items + start,
				       pieces->counts.count - start });
	}
}

void pp_pieces_deinit(struct pp_pieces *pieces)
{
	op_vec_deinit(&pieces->counts);
	op_vec_deinit(&pieces->list);
}
