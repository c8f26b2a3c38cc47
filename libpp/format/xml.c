/* The XML format, in OProfile's schema 3.1. */
#include <errno.h>
#include <inttypes.h>

#include "libop/base/sort.h"
#include "libop/base/text.h"
#include "libpp/format/escape.h"
#include "libpp/format/report.h"
#include "libpp/query/tabulate.h"
#include "libpp/symbol/binary.h"

#define MAX_CODE_SIZE (1U << 20)

/* The elements that a count lies in, from the outside in; and last, its class. */
enum level { PROCESS, THREAD, BINARY, MODULE, SYMBOL, CLASS, LEVEL_COUNT };

/* One count. Sorted by their keys, those of one element stand together. */
struct entry {
	uint32_t keys[LEVEL_COUNT];
	uint32_t row, column;
};

struct entries OP_VEC_BODY(struct entry);

struct class
{
	uint32_t event;
	int32_t cpu;
};

/* A line of the symbol table. */
struct symbol {
	uint32_t function;

	uint32_t detail_count;
	struct op_buf details; /* its detaildata elements so far */
};

struct writer {
	const struct pp_report *report;
	const struct pp_table *table;
	FILE *out;
	struct op_buf buf;
	bool by_thread;
	OP_TABLE(struct class) classes;
	struct op_u32_vec class_of; /* by column */
	OP_TABLE(struct symbol) symbols;
};

static void add_attribute(struct op_buf *buf, const char *name, const char *value)
{
	op_buf_printf(buf, " %s=\"", name);
	pp_buf_xml(buf, value);
	op_buf_puts(buf, "\"");
}

static void add_list(struct op_buf *buf, const char *name, const struct op_string_vec *values)
{
	OP_AUTO_BUF list = { 0 };

	op_for_each (value, values)
		op_buf_printf(&list, "%s%s", list.count ? "," : "", *value);
	if (list.count)
		add_attribute(buf, name, op_buf_text(&list));
}

static void add_options(struct op_buf *buf, const struct pp_report *report)
{
	static const char *const merges[] = { "cpu", "tid", "tgid", "unitmask", "lib" };
	const struct pp_options *options = report->options;
	OP_AUTO_STRINGS merged = { 0 };

	for (size_t i = 0; i < OP_ARRAY_SIZE(merges); i++)
		if (options->merge & (1U << i))
			op_vec_push(&merged, op_strdup(merges[i]));
	op_buf_puts(buf, "<options");
	add_list(buf, "session", &report->spec->values[PP_TAG_SESSION]);
	add_attribute(buf, "debuginfo", report->view.debug_info ? "true" : "false");
	add_attribute(buf, "details",
		      report->view.table.shape == PP_SHAPE_ADDRESSES ? "true" : "false");
	add_attribute(buf, "excludedependent", options->exclude_dependent ? "true" : "false");
	add_list(buf, "excludesymbols", &options->exclude_symbols);
	add_list(buf, "includesymbols", &options->include_symbols);
	add_list(buf, "imagepath", &options->names.search.image_paths);
	add_list(buf, "merge", &merged);
	op_buf_puts(buf, "/>\n");
}

static void add_root(struct writer *writer)
{
	const struct op_pack *pack = writer->report->profile->pack;
	const char *arch = op_pack_fact(pack, OP_FACT_ARCH),
		   *name = op_pack_fact(pack, OP_FACT_CPU_NAME);
	const char *mhz = op_pack_fact(pack, OP_FACT_CPU_MHZ);
	int32_t last_cpu = OP_NOT_SEPARATED;

	op_for_each (class, &writer->classes)
		last_cpu = OP_MAX(last_cpu, class->cpu);
	op_buf_puts(&writer->buf,
		    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<profile schemaversion=\"3.1\"");
	add_attribute(&writer->buf, "cputype", arch ? arch : "unknown");
	add_attribute(&writer->buf, "processor", name ? name : "unknown");
	add_attribute(&writer->buf, "mhz", mhz && *mhz ? mhz : "0");
	add_attribute(&writer->buf, "title", writer->report->view.title);
	if (last_cpu >= 0)
		op_buf_printf(&writer->buf, " separatedcpus=\"%" PRId64 "\"",
			      (int64_t)last_cpu + 1);
	op_buf_puts(&writer->buf, ">\n");
}

static void add_setup(struct writer *writer)
{
	const struct pp_profile *profile = writer->report->profile;
	struct op_buf *buf = &writer->buf;
	OP_AUTO_TABLE(uint32_t) events = { 0 };

	op_for_each (class, &writer->classes)
		op_set_id(&events, class->event);
	op_buf_puts(buf, "<setup>\n");
	for (uint32_t id = 0; id < events.count; id++) {
		const struct op_event_info *event = &profile->pack->events.items[events.items[id]];
		struct pp_amount total = { 0 };

		op_for_each (column, &profile->columns)
			if (column->event == events.items[id])
				pp_amount_add(&total, column->total);
		op_buf_printf(buf, "<eventsetup id=\"%" PRIu32 "\"", id);
		add_attribute(buf, "eventname", event->name);
		/*
		 * Sampling by frequency has no count, and the mean period is what one would have
		 * been.
		 */
		op_buf_printf(buf, " unitmask=\"%" PRIu64 "\" setupcount=\"%" PRIu64 "\"/>\n",
			      event->unit_mask,
			      event->count ? event->count :
					     total.period / OP_MAX(total.samples, 1));
	}
	op_buf_puts(buf, "</setup>\n");
	if (writer->classes.count < 2)
		return;
	op_buf_puts(buf, "<classes>\n");
	for (uint32_t id = 0; id < writer->classes.count; id++) {
		const struct class *class = &writer->classes.items[id];
		uint64_t mask = profile->pack->events.items[class->event].unit_mask;

		op_buf_printf(buf, "<class name=\"c%" PRIu32 "\"", id);
		if (class->cpu >= 0)
			op_buf_printf(buf, " cpu=\"%" PRId32 "\"", class->cpu);
		if (events.count > 1)
			op_buf_printf(buf, " event=\"%" PRIu32 "\"",
				      op_set_find(&events, class->event));
		if (mask)
			op_buf_printf(buf, " mask=\"%" PRIu64 "\"", mask);
		op_buf_puts(buf, "/>\n");
	}
	op_buf_puts(buf, "</classes>\n");
}

/* The counts of `row` in the entries' columns or, with OP_NONE, of the entries themselves. */
static bool add_counts(struct writer *writer, struct op_buf *buf, struct entries run, uint32_t row)
{
	OP_AUTO_FREE uint64_t *sums = op_calloc(writer->classes.count, sizeof(*sums));
	bool any = false;

	op_for_each (entry, &run)
		sums[entry->keys[CLASS]] +=
			pp_table_cell(writer->table, row == OP_NONE ? entry->row : row,
				      entry->column)
				.now.self.samples;
	for (uint32_t id = 0; id < writer->classes.count; id++)
		any |= sums[id] != 0;
	for (uint32_t id = 0; id < writer->classes.count; id++) {
		if (any ? !sums[id] : id != run.items[0].keys[CLASS])
			continue;
		op_buf_puts(buf, "<count");
		if (writer->classes.count > 1)
			op_buf_printf(buf, " class=\"c%" PRIu32 "\"", id);
		op_buf_printf(buf, ">%" PRIu64 "</count>\n", sums[id]);
	}
	return any;
}

static uint32_t symbol_id(struct writer *writer, uint32_t row)
{
	return op_table_id(&writer->symbols, detail_count,
			   { .function = writer->table->rows.items[row].identity.function });
}

static uint32_t child_of(const struct pp_table *table, uint32_t row, uint32_t index)
{
	return table->children.items[table->rows.items[row].first_child + index];
}

static void add_arcs(struct writer *writer, struct entries run, enum pp_role role)
{
	const struct pp_table *table = writer->table;
	const char *element = role == PP_ROLE_CALLERS ? "callers" : "callees";
	uint32_t row = run.items[0].row;

	op_buf_printf(&writer->buf, "<%s>\n", element);
	for (uint32_t i = 0; i < table->rows.items[row].child_count; i++) {
		uint32_t side = child_of(table, row, i);

		for (uint32_t j = 0; table->rows.items[side].role == role &&
				     j < table->rows.items[side].child_count;
		     j++) {
			uint32_t other = child_of(table, side, j);
			bool is_self = table->rows.items[other].role == PP_ROLE_SELF;
			struct pp_description about = pp_table_describe(table, other);
			OP_AUTO_BUF counts = { 0 };

			if (!add_counts(writer, &counts, run, other) && !is_self)
				continue;
			op_buf_puts(&writer->buf, "<module");
			add_attribute(&writer->buf, "name",
				      about.function ? about.image.full : about.symbol);
			op_buf_printf(&writer->buf, ">\n%s<symbol idref=\"%" PRIu32 "\"%s>\n",
				      op_buf_text(&counts), symbol_id(writer, other),
				      is_self ? " self=\"true\"" : "");
			op_buf_printf(&writer->buf, "%s</symbol>\n</module>\n",
				      op_buf_text(&counts));
		}
	}
	op_buf_printf(&writer->buf, "</%s>\n", element);
}

static void add_line(struct op_buf *buf, const struct pp_description *about, const char *known_file)
{
	if (!about->file)
		return;
	if (!known_file || strcmp(known_file, about->file) != 0)
		add_attribute(buf, "file", about->file);
	op_buf_printf(buf, " line=\"%" PRIu32 "\"", about->line);
}

static void add_details(struct writer *writer, struct entries run, struct symbol *symbol)
{
	uint32_t row = run.items[0].row, first = symbol->detail_count;

	for (uint32_t i = 0; i < writer->table->rows.items[row].child_count; i++) {
		uint32_t address = child_of(writer->table, row, i);
		struct pp_description about = pp_table_describe(writer->table, address);
		uint64_t offset = about.vma - about.function->vma;
		OP_AUTO_BUF counts = { 0 };

		if (!add_counts(writer, &counts, run, address))
			continue;
		op_buf_printf(&symbol->details,
			      "<detaildata id=\"%" PRIu32 "\" vmaoffset=\"%0*" PRIx64 "\"",
			      symbol->detail_count++, offset > UINT32_MAX ? 16 : 8, offset);
		if (writer->report->view.debug_info)
			add_line(&symbol->details, &about, about.function->file);
		op_buf_printf(&symbol->details, ">\n%s</detaildata>\n", op_buf_text(&counts));
	}
	if (symbol->detail_count > first)
		op_buf_printf(&writer->buf, " detaillo=\"%" PRIu32 "\" detailhi=\"%" PRIu32 "\"",
			      first, symbol->detail_count - 1);
}

static void add_symbol(struct writer *writer, struct entries run)
{
	enum pp_shape shape = writer->table->options.shape;
	uint32_t id = symbol_id(writer, run.items[0].row);

	op_buf_printf(&writer->buf, "<symbol idref=\"%" PRIu32 "\"", id);
	if (shape == PP_SHAPE_ADDRESSES)
		add_details(writer, run, &writer->symbols.items[id]);
	op_buf_puts(&writer->buf, ">\n");
	if (shape == PP_SHAPE_CALL_GRAPH) {
		add_arcs(writer, run, PP_ROLE_CALLERS);
		add_arcs(writer, run, PP_ROLE_CALLEES);
	}
	add_counts(writer, &writer->buf, run, OP_NONE);
	op_buf_puts(&writer->buf, "</symbol>\n");
	pp_buf_flush(&writer->buf, writer->out);
}

/* NULL where the document has no element for this level. */
static const char *open_element(struct writer *writer, const struct entry *entry, enum level level)
{
	const struct pp_column *column = &writer->report->profile->columns.items[entry->column];
	struct pp_description about = pp_table_describe(writer->table, entry->row);
	const char *image = about.function ? about.image.full : about.symbol;
	struct op_buf *buf = &writer->buf;

	if (level == PROCESS && writer->by_thread) {
		op_buf_printf(buf, "<process pid=\"%" PRId32 "\"", column->tgid);
		add_attribute(buf, "name",
			      writer->report->profile->grouping == PP_BY_IMAGE ? column->comm :
										 about.group.full);
		return "process";
	}
	if (level == THREAD && writer->by_thread) {
		op_buf_printf(buf, "<thread tid=\"%" PRId32 "\"",
			      column->tid >= 0 ? column->tid : column->tgid);
		return "thread";
	}
	if (level == BINARY && !writer->by_thread) {
		op_buf_puts(buf, "<binary");
		add_attribute(buf, "name", *about.group.full ? about.group.full : image);
		return "binary";
	}
	if (level == MODULE && entry->keys[MODULE]) {
		op_buf_puts(buf, "<module");
		add_attribute(buf, "name", image);
		return "module";
	}
	return NULL;
}

static void add_level(struct writer *writer, struct entries all, enum level level)
{
	for (size_t first = 0, next = 0; first < all.count; first = next) {
		while (next < all.count &&
		       all.items[next].keys[level] == all.items[first].keys[level])
			next++;
		struct entries run = { all.items + first, next - first, 0 };

		if (level == SYMBOL) {
			add_symbol(writer, run);
			continue;
		}
		const char *element = open_element(writer, run.items, level);

		if (element) {
			op_buf_puts(&writer->buf, ">\n");
			add_counts(writer, &writer->buf, run, OP_NONE);
		}
		add_level(writer, run, level + 1);
		if (element)
			op_buf_printf(&writer->buf, "</%s>\n", element);
	}
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	for (size_t level = 0; level < LEVEL_COUNT; level++)
		if (a->keys[level] != b->keys[level])
			return OP_COMPARE(a->keys[level], b->keys[level]);
	return 0;
}

static void list_entries(struct writer *writer, struct entries *ret)
{
	struct pair {
		uint32_t level, first, second;
	};
	const struct pp_table *table = writer->table;
	OP_AUTO_FREE struct pp_cell_ids cells = { 0 };
	OP_AUTO_TABLE(struct pair) ranks = { 0 };

	pp_table_list_cells(table, &cells);
	op_for_each (cell, &cells) {
		const struct pp_row *row = &table->rows.items[cell->row];
		const struct pp_column *column = &table->profile->columns.items[cell->column];
		bool is_own =
			!writer->by_thread && pp_table_describe(table, cell->row).image_is_group;
		uint32_t group = writer->by_thread && table->profile->grouping == PP_BY_IMAGE ?
					 0 :
					 row->identity.group;
		struct entry entry = { .row = cell->row, .column = cell->column };

		if (row->depth)
			continue;
		entry.keys[PROCESS] = op_set_id(&ranks, { PROCESS, (uint32_t)column->tgid, group });
		entry.keys[THREAD] = (uint32_t)column->tid;
		entry.keys[MODULE] =
			is_own ? 0 : op_set_id(&ranks, { MODULE, group, row->identity.image });
		entry.keys[SYMBOL] = op_set_id(&ranks, { SYMBOL, cell->row, 0 });
		entry.keys[CLASS] = writer->class_of.items[cell->column];
		op_vec_push(ret, entry);
	}
	op_vec_sort(ret, compare_entries);
}

static void add_symbol_table(struct writer *writer)
{
	const struct pp_names *names = writer->report->profile->names;
	bool has_details = false;

	op_buf_puts(&writer->buf, "<symboltable>\n");
	for (uint32_t id = 0; id < writer->symbols.count; id++) {
		const struct symbol *symbol = &writer->symbols.items[id];
		struct pp_function function = { .name = PP_TRUNCATED_NAME };

		if (symbol->function != PP_TRUNCATED)
			function = names->functions.items[symbol->function];
		op_buf_printf(&writer->buf, "<symboldata id=\"%" PRIu32 "\"", id);
		add_attribute(&writer->buf, "name", function.name);
		if (writer->report->view.debug_info)
			add_line(&writer->buf,
				 &(struct pp_description){ .file = function.file,
							   .line = function.line },
				 NULL);
		op_buf_printf(&writer->buf, " startingaddr=\"%08" PRIx64 "\"", function.vma);
		if (symbol->detail_count)
			op_buf_printf(&writer->buf, " codelength=\"%" PRIu64 "\"", function.size);
		op_buf_puts(&writer->buf, "/>\n");
		has_details |= symbol->detail_count != 0;
	}
	op_buf_puts(&writer->buf,
		    has_details ? "</symboltable>\n<detailtable>\n" : "</symboltable>\n");
	for (uint32_t id = 0; id < writer->symbols.count; id++)
		if (writer->symbols.items[id].detail_count)
			op_buf_printf(&writer->buf,
				      "<symboldetails id=\"%" PRIu32 "\">\n%s</symboldetails>\n",
				      id, op_buf_text(&writer->symbols.items[id].details));
	op_buf_puts(&writer->buf, has_details ? "</detailtable>\n" : "");
}

static const struct pp_function *function_of(const struct writer *writer, uint32_t symbol)
{
	return &writer->report->profile->names->functions
			.items[writer->symbols.items[symbol].function];
}

/* The schema forbids an empty table, so there is none where no code can be read. */
static void add_bytes_table(struct writer *writer)
{
	const struct pp_profile *profile = writer->report->profile;
	struct pp_search search = pp_profile_search(profile, writer->report->options);
	OP_AUTO_FREE uint8_t *code = op_malloc(MAX_CODE_SIZE);
	OP_AUTO_VEC(struct op_keyed) by_image = { 0 };
	OP_AUTO(pp_binary) *binary = NULL;
	bool any = false;

	for (uint32_t id = 0; id < writer->symbols.count; id++)
		if (writer->symbols.items[id].detail_count && function_of(writer, id)->size &&
		    function_of(writer, id)->size <= MAX_CODE_SIZE)
			op_vec_push(&by_image, { function_of(writer, id)->image, id });
	op_sort_keyed(by_image.items, by_image.count);
	op_for_each (each, &by_image) {
		uint32_t id = (uint32_t)each->value;
		const struct pp_function *function = function_of(writer, id);

		if (each == by_image.items || each[-1].key != each->key) {
			pp_binary_destroy(binary);
			binary = pp_binary_create(profile->pack, function->image, &search);
		}
		size_t size =
			pp_binary_read_code(binary, function->offset, code, (size_t)function->size);

		if (!size)
			continue;
		op_buf_printf(&writer->buf, "%s<bytes id=\"%" PRIu32 "\">",
			      any ? "" : "<bytestable>\n", id);
		for (size_t i = 0; i < size; i++)
			op_buf_printf(&writer->buf, "%02X", code[i]);
		op_buf_puts(&writer->buf, "</bytes>\n");
		pp_buf_flush(&writer->buf, writer->out);
		any = true;
	}
	op_buf_puts(&writer->buf, any ? "</bytestable>\n" : "");
}

static struct op_error *write_xml(const struct pp_report *report, FILE *out)
{
	OP_AUTO(pp_table) *table = NULL;

	OP_TRY(pp_table_create(report->profile, NULL, &report->view.table, &table));

	OP_AUTO_FREE struct entries entries = { 0 };
	struct writer writer = { .report = report, .table = table, .out = out };

	if (!table->order.count)
		return op_error_new(ENOENT, "no symbol is left to write; lower --threshold");
	op_for_each (column, &report->profile->columns) {
		op_vec_push(&writer.class_of,
			    op_set_id(&writer.classes, { column->event, column->cpu }));
		writer.by_thread |= column->tgid != OP_NOT_SEPARATED;
	}
	add_root(&writer);
	add_options(&writer.buf, report);
	add_setup(&writer);
	list_entries(&writer, &entries);
	add_level(&writer, entries, PROCESS);
	add_symbol_table(&writer);
	if (table->options.shape == PP_SHAPE_ADDRESSES)
		add_bytes_table(&writer);
	op_buf_puts(&writer.buf, "</profile>\n");
	pp_buf_flush(&writer.buf, out);

	op_for_each (symbol, &writer.symbols)
		op_vec_deinit(&symbol->details);
	op_table_deinit(&writer.symbols);
	op_table_deinit(&writer.classes);
	op_vec_deinit(&writer.class_of);
	op_vec_deinit(&writer.buf);
	return NULL;
}

static struct op_error *prepare_xml(struct pp_view *view, struct pp_options *options)
{
	const char *refused = view->kind != PP_REPORT_TABLE	 ? "--stats or --timeline" :
			      view->differential		 ? "a difference" :
			      view->table.shape >= PP_SHAPE_TREE ? "--tree" :
			      view->table.inclusive		 ? "--inclusive" :
			      view->accumulated			 ? "--accumulated" :
			      view->table.global_percent	 ? "--global-percent" :
								   NULL;

	if (refused)
		return op_error_new(
			EINVAL, "XML has no place for %s; use text, --format=csv or --format=json",
			refused);
	if (view->table.sort_count || view->table.reverse)
		op_notify(options->names.notifier, OP_WARNING,
			  "XML is not sorted; --sort is ignored");
	view->table.sort_count = 0;
	view->table.reverse = false;
	view->table.shape = OP_MAX(view->table.shape, PP_SHAPE_SYMBOLS);
	options->detail = OP_MIN(options->detail, OP_DETAIL_OFFSETS);
	options->idle = options->idle ?: PP_IDLE_SHOW;
	options->even_samples = true;
	return NULL;
}

const struct pp_format pp_xml_format = { "xml", prepare_xml, write_xml };
