#include "libop/store/merge.h"

#include "libop/store/graph.h"

void op_pack_merge(struct op_pack *into, const struct op_pack *from,
		   const struct op_selection *selection)
{
	struct op_graph graph = op_graph_of(from);
	OP_AUTO_MERGER merger = { 0 };
	struct op_selection by_window = selection ? *selection : (struct op_selection){ 0 };

	by_window.step_ns = 0;
	op_merger_init(&merger, into, from, &by_window);
	op_merger_graph(&merger, &graph, into, NULL, NULL);
	op_for_each (load, &from->load)
		op_merger_load(&merger, *load, into);
	if (merger.selection.detail == OP_DETAIL_IMAGES)
		return;
	op_for_each (symbol, &from->symbols) {
		struct op_symbol row = *symbol;

		/* A name may come later than the samples that it names. */
		if (!op_merger_knows_image(&merger, row.image))
			continue;
		row.image = op_merger_image(&merger, row.image);
		op_pack_symbol(into, &row);
	}
}
