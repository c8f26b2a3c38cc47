#include "libop/store/summary.h"

#include "libop/store/scan.h"
#include "libop/store/span.h"

enum { MAX_ATTEMPTS = 200 };

static void add_part(struct op_scan *scan, struct op_part *part)
{
	struct op_summary *summary = scan->context;
	const struct op_head *head = &part->head;

	op_recorder_merge(summary->recorder, head->recorder, !summary->part_count++);
	summary->id = head->session;
	summary->written_wall_ns = OP_MAX(summary->written_wall_ns, head->written_wall_ns);
	summary->span = op_span_hull(summary->span, head->span);
	if (!op_scan_load(scan, part))
		return;
	summary->samples += op_pack_total(part->tables, OP_NONE, OP_STORED);
	summary->unsampled += op_pack_total(part->tables, OP_NONE, OP_UNKNOWN_UNSAMPLED);
	op_for_each (event, &part->tables->events)
		op_pack_event(summary->tables, event);
	op_for_each (image, &part->tables->images)
		if (image->kind != OP_IMAGE_ANON)
			op_pack_image(summary->tables, image);
	op_for_each (fact, &part->tables->facts)
		op_pack_set_fact(summary->tables, fact->key, fact->value);
}

void op_summary_init(struct op_summary *summary, int samples_fd, const char *folder,
		     const char *shown)
{
	for (unsigned attempt = 1;; attempt++) {
		OP_CLEANUP(op_scan_deinit)
		struct op_scan scan = { .samples_fd = samples_fd,
					.folder = folder,
					.shown = shown,
					.visit = add_part,
					.context = summary };

		*summary = (struct op_summary){ .tables = op_pack_create() };
		op_scan_run(&scan);
		if (scan.stale && attempt < MAX_ATTEMPTS) {
			op_summary_deinit(summary);
			continue;
		}
		summary->size = op_folder_size(samples_fd, folder);
		if (scan.stale)
			summary->problem = op_asprintf("%s changes too fast to be read", shown);
		else if (scan.error)
			summary->problem = op_strdup(scan.error->message);
		else if (scan.warnings.count)
			summary->problem = op_strdup(scan.warnings.items[0]);
		return;
	}
}

void op_summary_deinit(struct op_summary *summary)
{
	op_pack_destroy(op_steal(summary->tables));
	free(op_steal(summary->problem));
}
