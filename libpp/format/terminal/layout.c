#include "libpp/format/terminal/layout.h"

#include <inttypes.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libpp/format/escape.h"
#include "libpp/format/fields.h"
#include "libpp/format/terminal/figures.h"
#include "libpp/format/terminal/headline.h"
#include "libpp/format/waits.h"

/* What is shown under a row, unless a number of rows was asked for. */
#define IMAGES_OF_ONE 15
#define IMAGES_OF_EACH 3
#define LEAST_IMAGE_PERCENT 3
#define NEIGHBOURS 5

void pp_layout_prepare(struct pp_view *view, struct pp_options *options)
{
	static const uint32_t tops[] = {
		[PP_SHAPE_GROUPS] = 15,	      [PP_SHAPE_IMAGES] = 20,	 [PP_SHAPE_SYMBOLS] = 20,
		[PP_SHAPE_ADDRESSES] = 5,     [PP_SHAPE_CALL_GRAPH] = 5, [PP_SHAPE_TREE] = 50,
		[PP_SHAPE_CALLERS_TREE] = 50,
	};

	/* A threshold or a list of names says which rows are wanted. */
	view->top_is_default &= view->threshold_is_default && !options->include_symbols.count;
	if (view->top_is_default)
		view->table.top = tops[view->table.shape];
	view->table.global_percent = view->table.by_change = true;
	options->plain_labels = options->tasks_as_rows = true;
}

struct layout {
	const struct pp_view *view;
	const struct pp_table *table;
	struct pp_grid grid;
	struct pp_figures figures;
	/* Columns of the grid. */
	size_t address, name, state, place, image, group;
	bool shows_image, shows_group;
	bool has_left_out;
};

static const struct pp_row *row_at(const struct layout *layout, uint32_t id)
{
	return &layout->table->rows.items[id];
}

static const uint32_t *children_of(const struct layout *layout, uint32_t id)
{
	return layout->table->children.items + row_at(layout, id)->first_child;
}

/*
 * A column that would say the same in every row is left out. Of a command, so is the application
 * while the rows that are shown have only one, as where a script has started the real program.
 */
static void choose_labels(struct layout *layout)
{
	const struct pp_table *table = layout->table;
	bool is_command = op_pack_fact(table->profile->pack, OP_FACT_COMMAND) &&
			  table->profile->grouping == PP_BY_APPLICATION;
	OP_AUTO_FREE bool *is_shown = op_calloc(table->rows.count, sizeof(bool));
	uint32_t image = OP_NONE, group = OP_NONE;

	op_for_each (id, &table->order)
		is_shown[*id] = true;
	op_for_each (row, &table->rows) {
		if (row->ids.image == OP_NONE || row->ids.function == OP_NONE)
			continue;
		layout->shows_image |= image != OP_NONE && image != row->identity.image;
		image = row->identity.image;
		if (row->ids.group == OP_NONE || !row->profile->groups.items[row->ids.group].name ||
		    (is_command && !is_shown[row - table->rows.items]))
			continue;
		layout->shows_group |= group != OP_NONE && group != row->identity.group;
		group = row->identity.group;
	}
	layout->shows_group &= table->options.shape < PP_SHAPE_TREE;
}

static void add_columns(struct layout *layout)
{
	const struct pp_table *table = layout->table;
	const char *noun = pp_grouping_noun(table->profile->grouping);
	struct pp_grid *grid = &layout->grid;

	pp_figures_init(&layout->figures, table, layout->view->accumulated, grid);
	layout->address = pp_grid_add_column(grid, (struct pp_grid_column){ .title = "address" });
	layout->name = pp_grid_add_column(
		grid, (struct pp_grid_column){
			      PP_GRID_NAME,
			      table->options.shape < PP_SHAPE_SYMBOLS ? noun : "function" });
	layout->state = pp_grid_add_column(grid, (struct pp_grid_column){ PP_GRID_NAME, "state" });
	layout->place =
		pp_grid_add_column(grid, (struct pp_grid_column){ PP_GRID_LABEL, "source" });
	/*
	 * Beside the states there is less room, and the time and the bar say more than the image.
	 */
	layout->image = pp_grid_add_column(
		grid,
		(struct pp_grid_column){ PP_GRID_LABEL, "image",
					 table->profile->waits.are_shown ? PP_GRID_IF_ROOM : 0 });
	layout->group = pp_grid_add_column(grid, (struct pp_grid_column){ PP_GRID_LABEL, noun });
}

static void set_text(struct layout *layout, size_t column, const char *text, enum pp_ink ink)
{
	pp_grid_set(&layout->grid, column, (struct pp_grid_cell){ .text = text, .ink = ink });
}

static void add_function_name(struct op_buf *name, const struct layout *layout,
			      const struct pp_description *about)
{
	const struct pp_function *function = about->function;

	if (function && function->kind == PP_FUNCTION_UNNAMED) {
		op_buf_puts(name, "[unnamed]");
		if (!layout->shows_image)
			op_buf_printf(name, " in %s", about->image.brief);
		return;
	}
	op_buf_puts(name, about->symbol);
	if (function && function->has_namesakes)
		op_buf_printf(name, " [%s]", function->origin);
	if (function && function->kind == PP_FUNCTION_INLINED)
		op_buf_puts(name, " [inlined]");
}

static void set_code(struct layout *layout, const struct pp_description *about)
{
	const struct pp_view *view = layout->view;
	OP_AUTO_FREE char *address = op_asprintf("%" PRIx64, about->vma);

	if (view->show_address && about->function)
		set_text(layout, layout->address, address, PP_INK_PLAIN);
	if (!view->debug_info || !about->file)
		return;
	OP_AUTO_FREE char *place = op_asprintf(
		"%s:%" PRIu32, view->long_filenames ? about->file : op_basename(about->file),
		about->line);

	set_text(layout, layout->place, place, PP_INK_PLAIN);
}

static void set_states(struct layout *layout, uint32_t id)
{
	static const enum pp_ink inks[] = { PP_INK_DIM, PP_INK_CYAN, PP_INK_RED, PP_INK_YELLOW };
	struct pp_states states = pp_table_states(layout->table, id);
	OP_AUTO_BUF text = { 0 };

	pp_buf_row_states(&text, states);
	if (text.count)
		set_text(layout, layout->state, op_buf_text(&text), inks[pp_states_main(&states)]);
}

static void add_row(struct layout *layout, uint32_t id, const char *lead, enum pp_ink ink)
{
	const struct pp_row *row = row_at(layout, id);
	struct pp_description about = pp_table_describe(layout->table, id);
	const char *image = pp_text_label(layout->view, about.image);
	const char *group = pp_text_label(layout->view, about.group);
	OP_AUTO_BUF name = { 0 };

	pp_grid_add_row(&layout->grid);
	pp_figures_set_row(&layout->figures, id);
	set_code(layout, &about);
	set_states(layout, id);
	if (row->ids.location != OP_NONE)
		return;
	if (row->ids.function == OP_NONE)
		op_buf_puts(&name, row->depth ? image : group);
	else
		add_function_name(&name, layout, &about);
	pp_grid_set(&layout->grid, layout->name,
		    (struct pp_grid_cell){ .text = op_buf_text(&name),
					   .lead = lead,
					   .ink = ink,
					   .is_function = about.function });
	if (layout->shows_image && about.function)
		set_text(layout, layout->image, image, PP_INK_DIM);
	/* An image that is listed by itself was run by no one application. */
	if (layout->shows_group && !row->depth && row->ids.group != OP_NONE &&
	    row->profile->groups.items[row->ids.group].name)
		set_text(layout, layout->group, group, PP_INK_DIM);
}

static void add_rest(struct layout *layout, const uint32_t *rows, size_t count, const char *lead,
		     const char *noun)
{
	OP_AUTO_BUF text = { 0 };

	if (!count)
		return;
	layout->has_left_out = true;
	pp_buf_grouped(&text, count);
	op_buf_printf(&text, " more %s%s", noun,
		      count == 1	      ? "" :
		      op_ends_with(noun, "s") ? "es" :
						"s");
	pp_grid_add_row(&layout->grid);
	pp_figures_set_rest(&layout->figures, rows, count);
	pp_grid_set(&layout->grid, layout->name,
		    (struct pp_grid_cell){ op_buf_text(&text), lead, PP_INK_DIM, .spills = true });
}

/* One that is left over takes no more room than a count of it would. */
static void add_nested(struct layout *layout, const uint32_t *rows, size_t count, size_t usual,
		       const char *lead, const char *noun)
{
	size_t limit =
		layout->table->options.top ? OP_MAX(layout->table->options.top, usual) : count;
	size_t shown = count <= limit + 1 ? count : limit;

	for (size_t i = 0; i < shown; i++)
		add_row(layout, rows[i], lead, PP_INK_PLAIN);
	add_rest(layout, rows + shown, count - shown, lead, noun);
}

static bool is_large(const struct pp_table *table, uint32_t id)
{
	struct pp_shares shares = pp_table_shares(table, id, table->columns.items[0]);

	return pp_percent(shares.now.part, shares.now.whole) >= LEAST_IMAGE_PERCENT ||
	       pp_percent(shares.old.part, shares.old.whole) >= LEAST_IMAGE_PERCENT;
}

/* Among several applications only the large images are listed, and among threads none. */
static void add_images(struct layout *layout, uint32_t id, bool is_alone)
{
	const struct pp_table *table = layout->table;
	const uint32_t *images = children_of(layout, id);
	uint32_t count = row_at(layout, id)->child_count;

	if (!count || (count == 1 && pp_table_describe(table, *images).image_is_group))
		return;
	if (is_alone || !layout->view->top_is_default) {
		add_nested(layout, images, count, IMAGES_OF_ONE, "  ", "image");
		return;
	}
	layout->has_left_out = true;
	for (uint32_t i = 0; i < OP_MIN(count, IMAGES_OF_EACH); i++)
		if (table->profile->grouping != PP_BY_THREAD && is_large(table, images[i]))
			add_row(layout, images[i], "  ", PP_INK_PLAIN);
}

static void add_neighbours(struct layout *layout, uint32_t id)
{
	for (uint32_t i = 0; i < row_at(layout, id)->child_count; i++) {
		uint32_t side = children_of(layout, id)[i],
			 count = row_at(layout, side)->child_count;
		bool are_callers = row_at(layout, side)->role == PP_ROLE_CALLERS;
		OP_AUTO_FREE struct op_u32_vec rows = { 0 };

		/* Callers are sorted for a list above the function, with the largest last. */
		for (uint32_t j = 0; j < count; j++) {
			uint32_t other = children_of(layout, side)[are_callers ? count - 1 - j : j];

			if (row_at(layout, other)->role != PP_ROLE_SELF)
				op_vec_push(&rows, other);
		}
		if (rows.count)
			add_nested(layout, rows.items, rows.count, NEIGHBOURS,
				   are_callers ? "  from  " : "  calls ",
				   are_callers ? "caller" : "callee");
	}
	pp_grid_add_row(&layout->grid);
}

static void add_list(struct layout *layout)
{
	const struct pp_table *table = layout->table;
	enum pp_shape shape = table->options.shape;
	bool nests = shape != PP_SHAPE_SYMBOLS && table->profile->grouping != PP_BY_IMAGE;
	size_t count = 0;

	op_for_each (id, &table->order)
		count += !row_at(layout, *id)->depth;
	op_for_each (id, &table->order) {
		if (row_at(layout, *id)->depth) {
			if (shape == PP_SHAPE_ADDRESSES)
				add_row(layout, *id, NULL, PP_INK_PLAIN);
			continue;
		}
		add_row(layout, *id, NULL, nests ? PP_INK_BOLD : PP_INK_PLAIN);
		if (shape == PP_SHAPE_GROUPS)
			add_images(layout, *id, count == 1);
		else if (shape == PP_SHAPE_CALL_GRAPH)
			add_neighbours(layout, *id);
	}
	add_rest(layout, table->beyond_top.items, table->beyond_top.count, NULL,
		 shape < PP_SHAPE_SYMBOLS ? pp_grouping_noun(table->profile->grouping) :
					    "function");
}

/*
 * Each level is indented while the tree is shallow. In a deep one, only a branching indents, and a
 * function with one callee has it directly below.
 */
static void add_tree(struct layout *layout)
{
	static const char *const lines[2][4] = { { "|-", "`-", "| ", "  " },
						 { "├ ", "└ ", "│ ", "  " } };
	const char *const *line = lines[layout->view->screen.is_utf8];
	const struct pp_table *table = layout->table;
	/* By depth: how much of the lead its rows share. No tree is deeper than it has rows. */
	OP_AUTO_FREE size_t *ends = op_calloc(table->order.count + 1, sizeof(*ends));
	OP_AUTO_BUF lead = { 0 };
	bool is_deep = false;

	op_for_each (id, &table->order)
		is_deep |= row_at(layout, *id)->depth > layout->view->screen.width / 10;
	op_for_each (id, &table->order) {
		const struct pp_row *row = row_at(layout, *id);
		uint32_t siblings = row->depth ? row_at(layout, row->parent)->child_count : 0;
		bool indents = siblings > is_deep;
		bool is_last = indents && children_of(layout, row->parent)[siblings - 1] == *id;
		size_t shared = ends[row->depth];

		lead.count = shared;
		op_buf_puts(&lead, indents ? line[is_last] : "");
		add_row(layout, *id, op_buf_text(&lead), row->depth ? PP_INK_PLAIN : PP_INK_BOLD);
		lead.count = shared;
		op_buf_puts(&lead, indents ? line[2 + is_last] : "");
		ends[row->depth + 1] = lead.count;
	}
}

static void write_note(const struct layout *layout, const char *text, FILE *out)
{
	OP_AUTO_BUF line = { 0 };

	pp_buf_inked(&line, &layout->view->screen, PP_INK_DIM, text);
	op_buf_puts(&line, "\n");
	pp_buf_flush(&line, out);
}

static void write_notes(const struct layout *layout, FILE *out)
{
	const struct pp_table *table = layout->table;
	const struct pp_view *view = layout->view;
	bool is_tree = table->options.shape >= PP_SHAPE_TREE;
	OP_AUTO_BUF text = { 0 };

	if (layout->figures.has_star)
		write_note(layout, "A star marks a change that is larger than noise.", out);
	if (is_tree && table->beyond_top.count) {
		pp_buf_grouped(&text, table->beyond_top.count);
		op_buf_printf(&text, " more %s; --top=all shows them.",
			      table->beyond_top.count > 1 ? "branches" : "branch");
	} else if (is_tree && view->threshold_is_default &&
		   (table->is_pruned || table->order.count < table->rows.count)) {
		op_buf_printf(&text, "Branches below %g%% are left out; --threshold=0 shows them.",
			      table->options.threshold);
	} else if (layout->has_left_out && view->top_is_default) {
		op_buf_puts(&text, "--top=all shows every row.");
	}
	if (text.count)
		write_note(layout, op_buf_text(&text), out);
}

void pp_layout_write(const struct pp_report *report, const struct pp_table *table, FILE *out)
{
	const struct pp_view *view = &report->view;
	struct layout layout = { .view = view, .table = table };

	choose_labels(&layout);
	add_columns(&layout);
	if (table->options.shape >= PP_SHAPE_TREE)
		add_tree(&layout);
	else
		add_list(&layout);
	if (!view->no_header)
		pp_headline_write(report, out);
	pp_grid_write(&layout.grid, &view->screen, !view->no_header, out);
	if (!view->no_header)
		write_notes(&layout, out);
	pp_figures_deinit(&layout.figures);
	pp_grid_deinit(&layout.grid);
}
