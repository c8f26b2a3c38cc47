#include "opcontrol/ophelp/listing.h"

#include <inttypes.h>

#include "libop/base/text.h"

#define LINE_WIDTH 99
#define TAB_WIDTH 8
#define MASK_INDENT 6

static const char *const group_titles[] = {
	[OP_GROUP_GENERIC] = "Generic events",
	[OP_GROUP_MODEL] = "This CPU model's own events",
	[OP_GROUP_ALIAS] = "Other names, from perf and OProfile",
	[OP_GROUP_OTHER_PMU] = "Events of other units",
};

/* False if the event must be given a mask. */
static bool default_mask(const struct op_catalog_entry *entry, uint64_t *ret)
{
	bool found = false;

	*ret = 0;
	op_for_each (mask, &entry->masks) {
		*ret |= mask->is_default ? mask->value : 0;
		found |= mask->is_default;
	}
	return found;
}

/* Prints a paragraph after a TAB; its later lines hang by `indent` more. */
static void print_wrapped(const char *text, int indent, FILE *out)
{
	OP_AUTO_STRINGS words = { 0 };
	size_t column = 0;

	op_split(text, ' ', &words);
	op_for_each (word, &words) {
		if (!column) {
			fputc('\t', out);
			column = TAB_WIDTH;
		} else if (column + 1 + strlen(*word) > LINE_WIDTH) {
			fprintf(out, "\n\t%*s", indent, "");
			column = TAB_WIDTH + (size_t)indent;
		} else {
			fputc(' ', out);
			column++;
		}
		fputs(*word, out);
		column += strlen(*word);
	}
	fputc('\n', out);
}

static void print_masks(const struct op_catalog_entry *entry, FILE *out)
{
	uint64_t value;

	if (default_mask(entry, &value))
		fprintf(out, "\tUnit masks (default 0x%" PRIx64 ")\n", value);
	else
		fputs("\tUnit masks (no default)\n", out);
	fputs("\t----------\n", out);
	op_for_each (mask, &entry->masks) {
		OP_AUTO_FREE char *line = op_asprintf("0x%02" PRIx64 ": (name=%s) %s", mask->value,
						      mask->name, mask->description);

		print_wrapped(line, MASK_INDENT, out);
	}
}

static void print_entry(const struct op_catalog_entry *entry, FILE *out)
{
	OP_AUTO_BUF text = { 0 };

	op_buf_printf(&text, "%s%s%s", entry->description, entry->precise ? " (precise)" : "",
		      entry->shared ? " (system-wide only)" : "");
	if (entry->can_sample)
		op_buf_printf(&text, " (min count: %" PRIu64 ")", entry->min_count);
	else
		op_buf_puts(&text, " (ocount only)");
	fprintf(out, "%s: (counter: all)\n", entry->name);
	print_wrapped(op_buf_text(&text), 0, out);
	if (entry->masks.count)
		print_masks(entry, out);
}

static const char *counters_note(const struct op_catalog *catalog)
{
	if (catalog->has_counters || !catalog->entries.count)
		return "";
	return "This machine has no hardware counters. Cycles, under any name, fall back to "
	       "cpu-clock.\n";
}

void ophelp_print_text(const struct op_catalog *catalog, FILE *out)
{
	fprintf(out, "oprofile: available events for CPU type \"%s\"\n\n", catalog->cpu_name);
	fputs("Write an event as NAME[:COUNT[:UNITMASK[:KERNEL[:USER]]]], in either letter case.\n",
	      out);
	fputs(counters_note(catalog), out);
	if (catalog->obstacle)
		fprintf(out, "Some events are left out: %s.\n", catalog->obstacle);
	op_for_each (entry, &catalog->entries) {
		if (entry == catalog->entries.items || entry->group != entry[-1].group)
			fprintf(out, "\n%s\n\n", group_titles[entry->group]);
		print_entry(entry, out);
	}
}

static void print_attribute(const char *name, const char *value, FILE *out)
{
	OP_AUTO_FREE char *text = op_printable(value);

	fprintf(out, " %s=\"", name);
	for (const char *c = text; *c; c++) {
		if (strchr("<>&\"", *c))
			fprintf(out, "&#%d;", *c);
		else
			fputc(*c, out);
	}
	fputc('"', out);
}

static void print_xml_masks(const struct op_catalog_entry *entry, FILE *out)
{
	uint64_t value;

	default_mask(entry, &value);
	fprintf(out, "<unit_masks default=\"%" PRIu64 "\" category=\"bitmask\">\n", value);
	op_for_each (mask, &entry->masks) {
		fputs("<unit_mask", out);
		print_attribute("name", mask->name, out);
		fprintf(out, " mask=\"%" PRIu64 "\"", mask->value);
		print_attribute("desc", mask->description, out);
		fputs("/>\n", out);
	}
	fputs("</unit_masks>\n", out);
}

void ophelp_print_xml(const struct op_catalog *catalog, FILE *out)
{
	/* The kernel assigns counters, so any will do. */
	enum { ANY_COUNTER = 0xff };
	OP_AUTO_FREE char *title =
		op_asprintf("oprofile: available events for CPU type \"%s\"", catalog->cpu_name);

	fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
	fputs("<help_events schemaversion=\"1.1\">\n<header", out);
	print_attribute("title", title, out);
	print_attribute("doc", "See ophelp(1)", out);
	fputs("/>\n", out);
	op_for_each (entry, &catalog->entries) {
		fputs("<event", out);
		print_attribute("event_name", entry->name, out);
		print_attribute("desc", entry->description, out);
		fprintf(out, " counter_mask=\"%d\" min_count=\"%" PRIu64 "\">\n", ANY_COUNTER,
			entry->min_count);
		if (entry->masks.count)
			print_xml_masks(entry, out);
		fputs("</event>\n", out);
	}
	fputs("</help_events>\n", out);
}
