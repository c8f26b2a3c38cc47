#include "libop/store/builder.h"

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/store/span.h"
#include "libop/store/spool.h"
#include "libop/store/tables.h"
#include "libop/store/trie.h"

enum {
	MAX_ROWS = 16 * 1024, /* of flat counts or totals in a block */
	MAX_GRAPH_ROWS = 192 * 1024, /* nodes, locations, counts and arcs together */
	MAX_NAMES_SIZE = 1024 * 1024,
	MAX_TABLES_SIZE = 1536 * 1024,
	MAX_HELD_SIZE = 8 * 1024 * 1024,
	MAX_LOSSES = 16,
	/* A block ends with an hour, so that others can be skipped, once it is worth its header. */
	MIN_BLOCK_ROWS = 256,
	/* With no more rows and images than these, the samples are as quick to read as totals. */
	FEW_ROWS = 32 * 1024,
	FEW_IMAGES = 128,
};

struct output {
	int fd;
	uint64_t size;
};

struct op_builder {
	struct op_head head;
	int dir_fd; /* -1 for a frame, all of whose sections gather in `bytes` */
	struct op_access access;
	int failure; /* the first errno */
	uint64_t work, row_count;

	struct op_pack *tables;
	/* Only their large tables, with the ids of `tables`. The graph has the load as well. */
	struct op_pack *graph, *names;
	union op_row_table rows, totals, summary;
	bool with_totals;
	struct op_string_vec losses;
	struct op_buf held; /* sections that wait for the index: load, and those that are unknown */
	bool has_parts;

	struct op_packer packer;
	struct op_buf bytes;
	struct op_spool spool;
	struct output index, stacks, symbols, samples;
	struct op_u64_vec file_sizes;
};

struct op_builder *op_builder_create(const struct op_head *head, int dir_fd,
				     struct op_access access)
{
	struct op_builder *builder = op_new(struct op_builder);

	builder->head = *head;
	builder->dir_fd = dir_fd;
	builder->access = access;
	builder->tables = op_pack_create();
	builder->graph = op_pack_create();
	builder->names = op_pack_create();
	builder->index.fd = builder->stacks.fd = builder->symbols.fd = builder->samples.fd = -1;
	op_spool_init(&builder->spool, dir_fd);
	return builder;
}

void op_builder_destroy(struct op_builder *builder)
{
	if (!builder)
		return;
	op_pack_destroy(builder->tables);
	op_pack_destroy(builder->graph);
	op_pack_destroy(builder->names);
	op_table_deinit(&builder->rows);
	op_table_deinit(&builder->totals);
	op_table_deinit(&builder->summary);
	op_string_vec_deinit(&builder->losses);
	op_packer_deinit(&builder->packer);
	op_vec_deinit(&builder->bytes);
	op_vec_deinit(&builder->held);
	op_spool_deinit(&builder->spool);
	op_cleanup_close(&builder->index.fd);
	op_cleanup_close(&builder->stacks.fd);
	op_cleanup_close(&builder->symbols.fd);
	op_cleanup_close(&builder->samples.fd);
	op_vec_deinit(&builder->file_sizes);
	free(builder);
}

static void check(struct op_builder *builder, bool succeeded)
{
	if (!succeeded && !builder->failure)
		builder->failure = errno;
}

static void check_size(struct op_builder *builder, bool fits)
{
	errno = EFBIG;
	check(builder, fits);
}

static void write_bytes(struct op_builder *builder, struct output *output)
{
	if (builder->dir_fd < 0)
		return;
	if (!builder->failure)
		check(builder,
		      op_write_all(output->fd, builder->bytes.items, builder->bytes.count));
	output->size += builder->bytes.count;
	builder->bytes.count = 0;
}

static void write_section(struct op_builder *builder, struct output *output,
			  enum op_section_type type, struct op_span scope)
{
	check_size(builder, op_section_write(&builder->bytes, &builder->packer, type, scope));
	write_bytes(builder, output);
}

static void need_file(struct op_builder *builder, struct output *output, enum op_file_kind kind,
		      uint32_t file)
{
	char name[OP_FILE_NAME_SIZE];

	if (builder->dir_fd < 0 || output->fd >= 0 || builder->failure)
		return;
	output->fd = op_folder_create_file(
		builder->dir_fd, op_file_name(builder->tables, file, name), builder->access);
	check(builder, output->fd >= 0);
	op_header_write(&builder->bytes, kind, op_head_owner(&builder->head) ^ file);
}

/* Writeback starts now, so that the syncs at the end find little to wait for. */
static void end_file(struct op_builder *builder, struct output *output, uint32_t file)
{
	if (output->fd < 0)
		return;
	sync_file_range(output->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
	check(builder, close(output->fd) == 0);
	builder->file_sizes.items[file] = output->size;
	*output = (struct output){ .fd = -1 };
}

static uint8_t slice_of(const struct op_builder *builder, uint32_t window)
{
	if (!builder->head.grain_ns)
		return 0;
	return (uint8_t)(builder->tables->windows.items[window].start_wall_ns / OP_HOUR);
}

/* Unlike op_span_hull(), it holds even a window at time 0. */
static void widen(const struct op_builder *builder, struct op_span *scope, uint32_t window)
{
	const struct op_span *span = &builder->tables->windows.items[window];

	scope->start_wall_ns = OP_MIN(scope->start_wall_ns, span->start_wall_ns);
	scope->end_wall_ns =
		OP_MAX(scope->end_wall_ns, OP_MAX(span->end_wall_ns, span->start_wall_ns + 1));
}

#define NO_SCOPE_YET ((struct op_span){ UINT64_MAX, 0 })

static void write_rows(struct op_builder *builder, union op_row_table *table, struct output *output,
		       enum op_section_type type)
{
	const struct op_row *rows = table->items;

	op_rows_sort(table);
	for (size_t first = 0, end = 0; first < table->count; first = end) {
		struct op_span scope = NO_SCOPE_YET;

		for (; end < table->count &&
		       (end - first < MIN_BLOCK_ROWS || rows[end].slice == rows[end - 1].slice);
		     end++)
			widen(builder, &scope, rows[end].window);
		op_rows_encode(builder->packer.columns, rows + first, end - first);
		write_section(builder, output, type,
			      type == OP_SECTION_SUMMARY ? (struct op_span){ 0 } : scope);
	}
	/* Clearing costs as much as the table was ever large, which thousands of images repeat. */
	if (table->count < MAX_ROWS / 16)
		op_table_deinit(table);
	else
		op_table_clear(table);
}

static void add_totals(struct op_builder *builder, struct op_row row)
{
	row.offset = row.slice = row.stacked = 0;
	if (builder->tables->windows.count > 1)
		op_rows_add(&builder->totals, &row);
	row.window = 0;
	op_rows_add(&builder->summary, &row);
	if (builder->totals.count == MAX_ROWS)
		write_rows(builder, &builder->totals, &builder->index, OP_SECTION_TOTALS);
	if (builder->summary.count == MAX_ROWS)
		write_rows(builder, &builder->summary, &builder->index, OP_SECTION_SUMMARY);
}

static void write_samples(struct op_builder *builder, uint32_t file)
{
	if (!builder->rows.count)
		return;
	if (builder->with_totals)
		op_for_each (row, &builder->rows)
			add_totals(builder, *row);
	need_file(builder, &builder->samples, OP_FILE_SAMPLES, file);
	write_rows(builder, &builder->rows, &builder->samples, OP_SECTION_SAMPLES);
}

static void write_totals(struct op_builder *builder)
{
	write_rows(builder, &builder->totals, &builder->index, OP_SECTION_TOTALS);
	write_rows(builder, &builder->summary, &builder->index, OP_SECTION_SUMMARY);
}

static void spill_rows(struct op_builder *builder)
{
	if (builder->dir_fd < 0) {
		write_samples(builder, 0);
		return;
	}
	op_rows_sort(&builder->rows);
	if (!builder->failure)
		check(builder, op_spool_put(&builder->spool, &builder->packer, builder->rows.items,
					    builder->rows.count));
	builder->row_count += builder->rows.count;
	op_table_clear(&builder->rows);
}

static void write_graph(struct op_builder *builder)
{
	struct op_pack *graph = builder->graph;
	struct op_span scope = NO_SCOPE_YET;

	op_for_each (count, &graph->counts)
		widen(builder, &scope, count->window);
	op_for_each (arc, &graph->arcs)
		widen(builder, &scope, arc->window);
	if (graph->counts.count || graph->arcs.count)
		need_file(builder, &builder->stacks, OP_FILE_STACKS, OP_STACKS_FILE);
	if (graph->arcs.count) {
		op_arcs_encode(builder->packer.columns, graph);
		write_section(builder, &builder->stacks, OP_SECTION_ARCS, scope);
	}
	if (graph->counts.count) {
		op_stacks_encode(builder->packer.columns, graph, builder->tables);
		write_section(builder, &builder->stacks, OP_SECTION_STACKS, scope);
	}
	op_table_deinit(&graph->locations);
	op_tree_deinit(&graph->stacks);
	op_table_deinit(&graph->counts);
	op_table_deinit(&graph->arcs);
}

static bool write_graph_if_full(void *context)
{
	struct op_builder *builder = context;
	const struct op_pack *graph = builder->graph;
	/* A count takes several times the memory of a node. */
	bool full = graph->locations.count + graph->stacks.count +
			    2 * (graph->counts.count + graph->arcs.count) >=
		    MAX_GRAPH_ROWS;

	if (full)
		write_graph(builder);
	return full;
}

static void write_names(struct op_builder *builder)
{
	if (!builder->names->symbols.count)
		return;
	need_file(builder, &builder->symbols, OP_FILE_NAMES, OP_NAMES_FILE);
	op_symbols_encode(builder->packer.columns, builder->names);
	write_section(builder, &builder->symbols, OP_SECTION_SYMBOLS, (struct op_span){ 0 });
	op_pack_destroy(builder->names);
	builder->names = op_pack_create();
}

static void hold_load(struct op_builder *builder)
{
	if (!builder->graph->load.count)
		return;
	struct op_span scope = op_load_encode(builder->packer.columns, builder->graph);

	check_size(builder,
		   op_section_write(&builder->held, &builder->packer, OP_SECTION_LOAD, scope));
	op_table_clear(&builder->graph->load);
}

static void write_held(struct op_builder *builder)
{
	hold_load(builder);
	op_buf_append(&builder->bytes, builder->held.items, builder->held.count);
	write_bytes(builder, &builder->index);
}

/* One input on its way in. */
struct feed {
	struct op_builder *builder;
	struct op_merger merger;
	struct op_error *error;
};

static void feed_init(struct feed *feed, struct op_builder *builder, const struct op_pack *from)
{
	*feed = (struct feed){ .builder = builder };
	op_merger_init(&feed->merger, builder->tables, from,
		       &(struct op_selection){ .window_ns = builder->head.grain_ns });
}

static void feed_row(struct feed *feed, struct op_row row)
{
	struct op_builder *builder = feed->builder;

	row.image = op_merger_image(&feed->merger, row.image);
	row.context = op_merger_context(&feed->merger, row.context);
	row.window = op_merger_window(&feed->merger, row.window);
	row.event = (uint16_t)feed->merger.events[row.event];
	row.slice = slice_of(builder, row.window);
	op_rows_add(&builder->rows, &row);
	builder->work++;
	if (builder->rows.count == MAX_ROWS)
		spill_rows(builder);
}

static void feed_rows(void *feed, const struct op_row_vec *rows)
{
	op_for_each (row, rows)
		feed_row(feed, *row);
}

static void feed_graph(void *context, const struct op_graph *graph)
{
	struct feed *feed = context;

	feed->builder->work += graph->stacks->count + graph->count_count + graph->arc_count;
	op_merger_graph(&feed->merger, graph, feed->builder->graph, write_graph_if_full,
			feed->builder);
}

static void feed_symbols(void *context, const struct op_pack *names)
{
	struct feed *feed = context;

	op_for_each (symbol, &names->symbols) {
		struct op_symbol row = *symbol;

		row.image = op_merger_image(&feed->merger, row.image);
		op_pack_symbol(feed->builder->names, &row);
		if (op_tables_size(feed->builder->names) >= MAX_NAMES_SIZE)
			write_names(feed->builder);
	}
}

static void feed_load_row(struct feed *feed, struct op_load row)
{
	op_merger_load(&feed->merger, row, feed->builder->graph);
	feed->builder->work++;
	if (feed->builder->graph->load.count == MAX_ROWS)
		hold_load(feed->builder);
}

static void feed_load(void *feed, const struct op_load_vec *rows)
{
	op_for_each (row, rows)
		feed_load_row(feed, *row);
}

static void feed_unknown(void *context, const struct op_cursor *section)
{
	struct feed *feed = context;

	op_buf_append(&feed->builder->held, section->bytes, section->size);
}

/* Sealing goes on past damage and past nothing else, so damage must not hide another error. */
static void feed_error(void *context, const char *file, struct op_error *error)
{
	struct feed *feed = context;

	if (feed->error && feed->error->code == OP_EDAMAGED && error->code != OP_EDAMAGED)
		op_error_destroy(op_steal(feed->error));
	if (feed->error)
		op_error_destroy(error);
	else
		feed->error = file ? op_error_prefix(error, "%s", file) : error;
}

void op_builder_add_pack(struct op_builder *builder, const struct op_pack *pack)
{
	OP_AUTO_VEC(struct op_count) stacked = { 0 };
	struct op_graph graph = op_graph_of(pack);
	size_t stacked_count = 0;
	struct feed feed;

	feed_init(&feed, builder, pack);
	op_for_each (count, &pack->counts) {
		const struct op_location *location = &pack->locations.items[count->location];
		struct op_row row = { .offset = location->offset,
				      .image = location->image,
				      .context = count->context,
				      .window = count->window,
				      .event = (uint16_t)count->event,
				      .stacked = count->callers != OP_STACK_UNRECORDED,
				      .samples = count->samples,
				      .period = count->period };

		feed_row(&feed, row);
		stacked_count += row.stacked;
	}
	/* A frame's rows are written out first, so that they and its graph are not held at once. */
	if (builder->dir_fd < 0) {
		spill_rows(builder);
		op_table_deinit(&builder->rows);
	}
	/* Nearly always, either all of the counts have stacks or none has. */
	if (stacked_count < pack->counts.count)
		op_for_each (count, &pack->counts)
			if (count->callers != OP_STACK_UNRECORDED)
				op_vec_push(&stacked, *count);
	graph.counts = stacked.items ?: graph.counts;
	graph.count_count = stacked_count;
	feed_graph(&feed, &graph);
	feed_symbols(&feed, pack);
	op_for_each (row, &pack->load)
		feed_load_row(&feed, *row);
	op_merger_deinit(&feed.merger);
}

struct op_error *op_builder_add_part(struct op_builder *builder, const struct op_part *part)
{
	struct feed feed;
	struct op_visitor visitor = { .rows = feed_rows,
				      .graph = feed_graph,
				      .symbols = feed_symbols,
				      .load = feed_load,
				      .carry = feed_unknown,
				      .fail = feed_error,
				      .context = &feed };

	if (part->has_newer_columns)
		return op_error_newer_columns();
	builder->head.written_wall_ns =
		OP_MAX(builder->head.written_wall_ns, part->head.written_wall_ns);
	op_recorder_merge(builder->head.recorder, part->head.recorder, !builder->has_parts);
	builder->has_parts = true;
	feed_init(&feed, builder, part->tables);
	op_part_visit(part, OP_SECTION_SAMPLES, &visitor);
	op_part_visit(part, OP_SECTION_STACKS, &visitor);
	op_part_visit(part, OP_SECTION_SYMBOLS, &visitor);
	op_part_visit(part, OP_SECTION_LOAD, &visitor);
	op_merger_deinit(&feed.merger);
	op_for_each (loss, &part->losses)
		op_builder_add_loss(builder, *loss);
	return feed.error;
}

void op_builder_add_loss(struct op_builder *builder, const char *text)
{
	op_for_each (loss, &builder->losses)
		if (!strcmp(*loss, text))
			return;
	if (builder->losses.count < MAX_LOSSES)
		op_vec_push(&builder->losses, op_strdup(text));
}

bool op_builder_is_full(const struct op_builder *builder)
{
	return builder->failure || op_tables_size(builder->tables) >= MAX_TABLES_SIZE ||
	       builder->held.count >= MAX_HELD_SIZE;
}

uint64_t op_builder_work(const struct op_builder *builder)
{
	return builder->work;
}

static struct op_span span_of(const struct op_pack *tables)
{
	struct op_span span = { 0 };

	op_for_each (window, &tables->windows)
		span = op_span_hull(span, *window);
	op_for_each (covered, &tables->coverage)
		span = op_span_hull(span, *covered);
	return span;
}

struct op_error *op_frame_build(const struct op_pack *pack, struct op_head *head,
				struct op_buf *ret)
{
	OP_AUTO(op_builder) *builder = op_builder_create(head, -1, (struct op_access){ 0 });
	OP_AUTO_BUF tables = { 0 };

	/* Totals by window can only be left out once it is known that there is one window. */
	builder->with_totals = pack->windows.count == 1 && pack->counts.count > FEW_ROWS / 16;
	op_builder_add_pack(builder, pack);
	write_totals(builder);
	write_graph(builder);
	write_names(builder);
	write_held(builder);
	check_size(builder, op_tables_write(&tables, &builder->packer, builder->tables));
	if (builder->failure)
		return op_error_new(EFBIG, "one flush holds more than the format has room for");
	head->span = span_of(builder->tables);
	head->body_size = tables.count + builder->bytes.count;
	op_head_write(ret, &builder->packer, OP_FILE_FRAME, head);
	op_buf_append(ret, tables.items, tables.count);
	op_buf_append(ret, builder->bytes.items, builder->bytes.count);
	return NULL;
}

static void gather_image(struct op_builder *builder, uint32_t image, uint32_t file)
{
	OP_AUTO_FREE struct op_row_vec run = { 0 };

	do {
		check(builder, op_spool_take(&builder->spool, builder->tables, image, &run));
		op_for_each (row, &run) {
			row->slice = slice_of(builder, row->window);
			op_rows_add(&builder->rows, row);
			if (builder->rows.count == MAX_ROWS)
				write_samples(builder, file);
		}
	} while (run.count && !builder->failure);
}

static void write_sample_files(struct op_builder *builder)
{
	const struct op_pack *tables = builder->tables;

	for (uint32_t image = 0; image < tables->images.count; image++) {
		uint32_t file = op_file_of_image(tables, image);

		if (file == OP_ANON_FILE)
			continue;
		gather_image(builder, image, file);
		write_samples(builder, file);
		end_file(builder, &builder->samples, file);
	}
	for (uint32_t image = 0; image < tables->images.count; image++)
		if (op_file_of_image(tables, image) == OP_ANON_FILE)
			gather_image(builder, image, OP_ANON_FILE);
	write_samples(builder, OP_ANON_FILE);
	end_file(builder, &builder->samples, OP_ANON_FILE);
}

static void begin_index(struct op_builder *builder)
{
	builder->index.fd = op_folder_create_file(builder->dir_fd, OP_INDEX_FILE, builder->access);
	check(builder, builder->index.fd >= 0);
	op_head_write(&builder->bytes, &builder->packer, OP_FILE_INDEX, &builder->head);
	check_size(builder, op_tables_write(&builder->bytes, &builder->packer, builder->tables));
	write_bytes(builder, &builder->index);
	op_for_each (loss, &builder->losses)
		op_buf_string(&builder->packer.columns[0], *loss);
	if (builder->losses.count)
		write_section(builder, &builder->index, OP_SECTION_LOSSES, (struct op_span){ 0 });
}

static void sync_files(struct op_builder *builder)
{
	char name[OP_FILE_NAME_SIZE];

	check(builder, builder->failure || fsync(builder->index.fd) == 0);
	for (uint32_t file = 0; file < builder->file_sizes.count && !builder->failure; file++) {
		if (!builder->file_sizes.items[file])
			continue;
		OP_AUTO_CLOSE int fd = op_folder_open_file(
			builder->dir_fd, op_file_name(builder->tables, file, name), O_RDONLY);

		check(builder, fd >= 0 && fsync(fd) == 0);
	}
	check(builder, builder->failure || fsync(builder->dir_fd) == 0);
}

bool op_builder_finish(struct op_builder *builder, uint64_t last_flush)
{
	while (builder->file_sizes.count < OP_FIRST_IMAGE_FILE + builder->tables->images.count)
		op_vec_push(&builder->file_sizes, 0);
	spill_rows(builder);
	op_table_deinit(&builder->rows);
	write_graph(builder);
	end_file(builder, &builder->stacks, OP_STACKS_FILE);
	write_names(builder);
	end_file(builder, &builder->symbols, OP_NAMES_FILE);

	builder->head.last = last_flush;
	builder->head.span = span_of(builder->tables);
	builder->with_totals =
		builder->row_count > FEW_ROWS || builder->tables->images.count > FEW_IMAGES;
	begin_index(builder);
	write_held(builder);
	write_sample_files(builder);
	write_totals(builder);
	op_for_each (size, &builder->file_sizes)
		op_buf_varint(&builder->packer.columns[0], *size);
	write_section(builder, &builder->index, OP_SECTION_FILES, (struct op_span){ 0 });
	sync_files(builder);
	errno = builder->failure;
	return !builder->failure;
}
