#include "libpp/page/processes.h"

#include "libpp/query/processes.h"

#define MAX_PROCESSES 100

struct ranked {
	uint32_t group, zero;

	double weight; /* its shares of all the columns, summed */
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return OP_COMPARE(b->weight, a->weight) ?: OP_COMPARE(a->group, b->group);
}

struct pp_page_processes *pp_page_processes_create(const struct pp_report *report)
{
	const struct pp_profile *profile = report->profile;
	struct pp_page_processes *processes = op_new(struct pp_page_processes);
	OP_AUTO_FREE uint32_t *places = op_calloc(profile->groups.count, sizeof(*places));
	OP_AUTO_TABLE(struct ranked) ranks = { 0 };

	if (!report->options->keeps_processes || !pp_has_processes(profile->pack))
		return processes;
	op_for_each (count, &profile->pack->counts) {
		uint32_t column = pp_profile_column(profile, count->event, count->context);

		op_table_row(&ranks, weight, { profile->contexts.items[count->context].process })
			->weight +=
			pp_percent(pp_amount_of(count), profile->columns.items[column].total);
	}
	op_vec_sort(&ranks, compare_ranked);
	for (uint32_t i = 0; i < ranks.count; i++) {
		struct pp_label label = profile->groups.items[ranks.items[i].group].label;

		places[ranks.items[i].group] = OP_MIN(i, MAX_PROCESSES);
		if (i < MAX_PROCESSES)
			op_vec_push(&processes->names,
				    report->view.long_filenames ? label.full : label.brief);
	}
	if (ranks.count > MAX_PROCESSES)
		op_vec_push(&processes->names, "[other processes]");
	processes->by_context = op_calloc(profile->contexts.count, sizeof(uint32_t));
	for (size_t id = 0; id < profile->contexts.count; id++)
		processes->by_context[id] = places[profile->contexts.items[id].process];
	return processes;
}

void pp_page_processes_destroy(struct pp_page_processes *processes)
{
	if (!processes)
		return;
	op_vec_deinit(&processes->names);
	free(processes->by_context);
	free(processes);
}
