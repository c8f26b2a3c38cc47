/* opreport --format=svg: a flame graph for each event, with no script. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "libop/base/text.h"
#include "libpp/format/escape.h"
#include "libpp/format/quantity.h"
#include "libpp/page/fold.h"
#include "libpp/query/summary.h"

#define WIDTH 1200
#define MARGIN 10
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define ROW 17
#define CHARACTER_WIDTH 6.7
#define NARROWEST 0.5
/* For the frames of all the graphs together. */
#define MAX_BYTES 2000000
/* Allowed for with each frame: its children that are not drawn. */
#define STRIPE_BYTES 150

struct painter {
	struct op_buf *buf;
	const struct pp_flame *flame;
	const struct pp_flame_links *links;
	const struct pp_scale *scale; /* NULL unless it is a difference */
	const struct pp_amount *now, *old; /* by node */
	const uint64_t *now_runs, *old_runs; /* periods, by node and run */
	bool *is_drawn; /* by node */
	bool is_inverted;
	unsigned top, bottom;
};

struct box {
	uint32_t node, depth;
	double x;
	enum pp_state state; /* of the wait whose frame it lies under */
};

struct boxes OP_VEC_BODY(struct box);

struct colour {
	double hue, saturation, lightness;
};

/* These are the light theme's of web/colours.js. */
static const struct {
	const char *name;
	struct colour colour;
} kinds[] = {
	[PP_CODE_PROGRAM] = { "program", { 34, 92, 70 } },
	[PP_CODE_LIBRARY] = { "library", { 158, 44, 68 } },
	[PP_CODE_KERNEL] = { "kernel", { 212, 74, 75 } },
	[PP_CODE_JIT] = { "script/JIT", { 284, 56, 79 } },
	[PP_CODE_OTHER] = { "other", { 220, 12, 84 } },
};

static const struct colour wait_colours[] = {
	[PP_ASLEEP] = { 190, 22, 74 },
	[PP_UNINTERRUPTIBLE] = { 352, 78, 74 },
	[PP_RUNNABLE] = { 56, 82, 60 },
};

/* In RGB, since not every program that reads SVG knows hsl(). */
static void add_fill(struct op_buf *buf, struct colour colour)
{
	double light = colour.lightness / 100;
	double reach = colour.saturation / 100 * fmin(light, 1 - light);

	op_buf_puts(buf, " fill=\"#");
	for (int channel = 0; channel < 3; channel++) {
		double k = fmod(12 - 4 * channel + colour.hue / 30, 12);
		double value = light - reach * fmax(-1, fmin(fmin(k - 3, 9 - k), 1));

		op_buf_printf(buf, "%02lx", (unsigned long)lround(255 * value));
	}
	op_buf_puts(buf, "\"");
}

static struct colour change_colour(double change)
{
	return change == 0 ? kinds[PP_CODE_OTHER].colour :
			     (struct colour){ change > 0 ? 4 : 214, 85, 90 - 26 * fabs(change) };
}

static struct pp_change change_of(const struct painter *painter, uint32_t node)
{
	size_t first = (size_t)node * painter->flame->runs;

	return pp_change_of(painter->scale,
			    (struct pp_observed){ painter->old[node], painter->old_runs + first },
			    (struct pp_observed){ painter->now[node], painter->now_runs + first });
}

static void add_change(struct op_buf *buf, const struct painter *painter, uint32_t node)
{
	struct pp_change change = change_of(painter, node);

	pp_buf_quantity(buf, painter->scale->unit, change.old);
	op_buf_puts(buf, " to ");
	pp_buf_quantity(buf, painter->scale->unit, change.now);
	op_buf_puts(buf, ", ");
	pp_buf_growth(buf, change);
	op_buf_puts(buf, "; ");
}

static struct colour colour_of(const struct painter *painter, uint32_t node, enum pp_state state)
{
	const struct pp_flame *flame = painter->flame;
	const struct pp_flame_frame *frame = &flame->frames.items[pp_flame_frame_at(flame, node)];

	if (painter->scale) {
		struct pp_change change = change_of(painter, node);

		return change_colour(change.sigmas > PP_ROW_SIGMAS ?
					     (change.now - change.old) /
						     fmax(change.now, change.old) :
					     0);
	}
	if (frame->role == PP_FLAME_WAIT)
		return wait_colours[frame->identity];
	if (state != PP_ON_CPU) {
		struct colour colour = wait_colours[state];

		colour.lightness += 12;
		return colour;
	}
	if (frame->image == OP_NONE)
		return kinds[PP_CODE_OTHER].colour;

	struct colour colour = kinds[flame->images.items[frame->image].kind].colour;
	uint32_t hash = 0;

	for (const char *at = frame->name; *at; at++)
		hash = hash * 31 + (uint8_t)*at;
	colour.lightness += (double)(hash % 9) - 4;
	return colour;
}

static double width_of(const struct painter *painter, struct pp_amount amount)
{
	return pp_percent(amount, painter->now[0]) * GRAPH_WIDTH / 100;
}

/* As much of `name` as fits. */
static void add_label(struct op_buf *buf, const char *name, double x, unsigned y, double width)
{
	OP_AUTO_FREE char *text = op_printable(name);
	size_t room = (size_t)fmax(0, (width - 6) / CHARACTER_WIDTH), last = 0, end = 0;
	uint32_t character;

	if (room < 3)
		return;
	for (; room && text[end]; room--) {
		last = end;
		end += OP_MAX(op_utf8_decode(text + end, &character), 1);
	}
	bool is_cut = text[end] != '\0';

	text[is_cut ? last : end] = '\0';
	op_buf_printf(buf, "<text x=\"%.1f\" y=\"%u\">", x + 3, y + 12);
	pp_buf_xml(buf, text);
	op_buf_puts(buf, is_cut ? "\u2026</text>" : "</text>");
}

/* Ends the title that the caller began, and leaves the rectangle's tag open. */
static unsigned add_rectangle(struct painter *painter, struct box box, struct pp_amount amount)
{
	unsigned y = painter->top + box.depth * ROW;
	double width = width_of(painter, amount);

	op_buf_printf(painter->buf,
		      "%" PRIu64 " samples, %.2f%%</title>"
		      "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\"",
		      amount.samples, pp_percent(amount, painter->now[0]), box.x, y,
		      width > 2 ? width - 0.5 : width, ROW - 1);
	painter->bottom = OP_MAX(painter->bottom, y + ROW);
	return y;
}

static void add_box(struct painter *painter, struct box box)
{
	const struct pp_flame *flame = painter->flame;
	const struct pp_flame_frame *frame =
		&flame->frames.items[pp_flame_frame_at(flame, box.node)];
	struct op_buf *buf = painter->buf;
	OP_AUTO_FREE char *name = op_strndup(frame->name, PP_PAGE_MAX_NAME);

	op_buf_puts(buf, "<g><title>");
	pp_buf_xml(buf, name);
	op_buf_puts(buf, frame->name[strlen(name)] ? "\u2026" : "");
	if (frame->role >= PP_FLAME_OTHERS) {
		op_buf_puts(buf, " in ");
		pp_buf_xml(buf, flame->images.items[frame->image].label.brief);
	}
	op_buf_puts(buf, ": ");
	if (painter->scale)
		add_change(buf, painter, box.node);

	unsigned y = add_rectangle(painter, box, painter->now[box.node]);

	add_fill(buf, colour_of(painter, box.node, box.state));
	op_buf_puts(buf, "/>");
	add_label(buf, name, box.x, y, width_of(painter, painter->now[box.node]));
	op_buf_puts(buf, "</g>\n");
}

static int compare_boxes(const void *left, const void *right, void *context)
{
	const struct pp_amount *amounts = context;
	uint32_t a = ((const struct box *)left)->node, b = ((const struct box *)right)->node;

	return OP_COMPARE(amounts[b].period, amounts[a].period) ?: OP_COMPARE(a, b);
}

/* Queues the children that were chosen, and draws the rest as one. */
static void add_children(struct painter *painter, struct box parent, struct boxes *queue)
{
	const struct pp_flame_links *links = painter->links;
	const struct pp_flame *flame = painter->flame;
	const struct pp_flame_frame *frame =
		&flame->frames.items[pp_flame_frame_at(flame, parent.node)];
	bool begins_wait = frame->role == PP_FLAME_WAIT && !painter->is_inverted;
	struct box next = { 0, parent.depth + 1, parent.x,
			    begins_wait ? frame->identity : parent.state };
	struct pp_amount narrow = { 0 };
	size_t first = queue->count, narrow_count = 0;

	for (uint32_t id = links[parent.node].first_child; id; id = links[id].next) {
		if (painter->is_drawn[id]) {
			op_vec_push(queue, { id, next.depth, .state = next.state });
		} else if (painter->now[id].samples) {
			pp_amount_add(&narrow, painter->now[id]);
			narrow_count++;
		}
	}
	qsort_r(queue->items + first, queue->count - first, sizeof(struct box), compare_boxes,
		(void *)painter->now);
	for (size_t i = first; i < queue->count; i++) {
		queue->items[i].x = next.x;
		next.x += width_of(painter, painter->now[queue->items[i].node]);
	}
	if (!narrow_count)
		return;
	op_buf_printf(painter->buf, "<g><title>%zu too narrow to draw: ", narrow_count);
	add_rectangle(painter, next, narrow);
	op_buf_puts(painter->buf, " fill=\"url(#narrow)\"/></g>\n");
}

/* The widest first and, of equals, the shallowest: so a frame comes after its caller. */
static int compare_claims(const void *left, const void *right, void *context)
{
	const struct pp_amount *amounts = context;
	const struct box *a = left, *b = right;

	if (amounts[a->node].period == amounts[b->node].period && a->depth != b->depth)
		return OP_COMPARE(a->depth, b->depth);
	return compare_boxes(left, right, context);
}

/* Chooses as many of the frames that can be seen as fit in `bytes`. Returns whether all did. */
static bool choose_frames(const struct painter *painter, size_t bytes)
{
	OP_AUTO_FREE struct boxes boxes = { 0 };
	OP_AUTO_BUF trial = { 0 };
	struct painter measurer = *painter;

	op_vec_push(&boxes, { 0, 0, MARGIN });
	for (size_t i = 0; i < boxes.count; i++) {
		struct box parent = boxes.items[i];

		for (uint32_t id = painter->links[parent.node].first_child; id;
		     id = painter->links[id].next)
			if (width_of(painter, painter->now[id]) >= NARROWEST)
				op_vec_push(&boxes, { id, parent.depth + 1, GRAPH_WIDTH });
	}
	qsort_r(boxes.items, boxes.count, sizeof(struct box), compare_claims, (void *)painter->now);
	measurer.buf = &trial;
	for (size_t i = 0; i < boxes.count; i++) {
		add_box(&measurer, boxes.items[i]);
		if (trial.count + (i + 1) * STRIPE_BYTES > bytes)
			return false;
		painter->is_drawn[boxes.items[i].node] = true;
	}
	return true;
}

static void add_graph(struct painter *painter)
{
	OP_AUTO_FREE struct boxes queue = { 0 };

	op_vec_push(&queue, { 0, 0, MARGIN });
	while (queue.count) {
		struct box box = queue.items[--queue.count];

		add_box(painter, box);
		add_children(painter, box, &queue);
	}
}

static void add_key(struct op_buf *buf, unsigned place, const char *name, struct colour colour)
{
	unsigned x = WIDTH - 75 * (place + 1);

	op_buf_printf(buf, "<rect x=\"%u\" y=\"11\" width=\"10\" height=\"10\"", x);
	add_fill(buf, colour);
	op_buf_printf(buf, "/><text x=\"%u\" y=\"20\">%s</text>\n", x + 14, name);
}

static void add_legend(struct op_buf *buf, const struct pp_report *report)
{
	add_label(buf, report->view.title, MARGIN - 3, 8, WIDTH - 400);
	if (report->pairing) {
		add_key(buf, 2, "grew", change_colour(0.8));
		add_key(buf, 1, "shrank", change_colour(-0.8));
		add_key(buf, 0, "same", change_colour(0));
		return;
	}
	for (unsigned kind = 0; kind <= PP_CODE_OTHER; kind++)
		add_key(buf, PP_CODE_OTHER - kind, kinds[kind].name, kinds[kind].colour);
}

/* As pp_flame_totals(), but just the periods, by node and run. */
static uint64_t *sum_runs(const struct pp_flame *flame, uint32_t series)
{
	size_t runs = flame->runs;
	uint64_t *periods = op_calloc(flame->nodes.count * runs, sizeof(*periods));

	op_for_each (leaf, &flame->leaves)
		if (leaf->series == series)
			periods[leaf->node * runs + leaf->run] += leaf->amount.period;
	for (uint32_t id = flame->nodes.count - 1; id; id--)
		for (size_t run = 0; run < runs; run++)
			periods[pp_flame_parent(flame, id) * runs + run] +=
				periods[id * runs + run];
	return periods;
}

/* Draws a series below `painter.bottom`, and returns the new bottom. */
static unsigned add_event(struct painter painter, const struct pp_report *report, uint32_t id)
{
	const struct pp_flame *flame = painter.flame;
	const struct op_pack *pack = report->profile->pack;
	const struct pp_pairing *pairing = report->pairing;
	const struct pp_flame_series *series = &flame->series.items[id];
	OP_AUTO_FREE struct pp_amount *now = pp_flame_totals(flame, id);
	OP_AUTO_FREE struct pp_amount *old = pairing ? pp_flame_totals(flame, id + 1) : NULL;
	OP_AUTO_FREE uint64_t *now_runs = pairing ? sum_runs(flame, id) : NULL;
	OP_AUTO_FREE uint64_t *old_runs = pairing ? sum_runs(flame, id + 1) : NULL;
	OP_AUTO_FREE bool *is_drawn = op_calloc(flame->nodes.count, sizeof(*is_drawn));

	painter.scale = pairing ? &pairing->scales[id / flame->sides] : NULL;
	painter.now = now;
	painter.old = old;
	painter.now_runs = now_runs;
	painter.old_runs = old_runs;
	painter.is_drawn = is_drawn;
	painter.is_inverted = report->view.table.shape == PP_SHAPE_CALLERS_TREE;
	painter.top = painter.bottom + 28;

	bool is_whole = choose_frames(&painter, MAX_BYTES / report->profile->columns.count);

	op_buf_printf(painter.buf, "<text x=\"%d\" y=\"%u\" font-weight=\"bold\">", MARGIN,
		      painter.bottom + 20);
	pp_buf_xml(painter.buf, pack->events.items[series->event].name);
	op_buf_puts(painter.buf, ": ");
	if (painter.scale)
		add_change(painter.buf, &painter, 0);
	op_buf_printf(
		painter.buf,
		"%" PRIu64 " samples, %" PRIu64 " lost, %" PRIu64 " unnamed%s</text>\n",
		series->amount.samples,
		pp_losses_of(pack, pack->events.items[series->event].flags & PP_EVENT_SUM ?
					   OP_NONE :
					   series->event)
			.lost,
		series->unnamed,
		is_whole ? "" :
			   "; the narrowest frames are striped to fit, and --format=html has them");
	add_graph(&painter);
	return painter.bottom;
}

static struct op_error *write_svg(const struct pp_report *report, FILE *out)
{
	OP_AUTO(pp_flame) *flame =
		pp_flame_create(report, report->view.table.shape == PP_SHAPE_CALLERS_TREE);
	OP_AUTO_BUF buf = { 0 };
	unsigned bottom = 22;

	/* Half of what can be seen leaves room for the rounding of weights. */
	if (report->view.threshold_is_default)
		pp_flame_trim(flame, 100 * NARROWEST / GRAPH_WIDTH / 2);
	else
		pp_flame_fold(flame, report->view.table.threshold);

	OP_AUTO_FREE struct pp_flame_links *links = pp_flame_link(flame);

	add_legend(&buf, report);
	for (uint32_t id = 0; id < flame->series.count; id += flame->sides)
		bottom = add_event((struct painter){ &buf, flame, links, .bottom = bottom }, report,
				   id);
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		"viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"11\" fill=\"#1b2028\">\n"
		"<pattern id=\"narrow\" width=\"2\" height=\"1\" patternUnits=\"userSpaceOnUse\">"
		"<rect width=\"1\" height=\"1\" fill=\"#c4c9d2\"/></pattern>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		WIDTH, bottom + MARGIN, WIDTH, bottom + MARGIN);
	op_buf_puts(&buf, "</svg>\n");
	pp_buf_flush(&buf, out);
	return NULL;
}

static struct op_error *prepare(struct pp_view *view, struct pp_options *options)
{
	if (view->kind == PP_REPORT_TIMELINE)
		return op_error_new(
			EINVAL,
			"--format=svg is the flame graph alone; --format=html has the timeline");
	return pp_flame_prepare(view, options);
}

const struct pp_format pp_svg_format = { "svg", prepare, write_svg };
