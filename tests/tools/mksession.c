/*
 * mksession SESSION_DIR [NAME] <ROWS: adds one flush to the current session, made from text, and
 * saves it as NAME if one is given. Tests use it to get exact reports with no kernel.
 *
 *	fact KEY VALUE
 *	event NAME [count=N] [frequency=HZ] [mask=N] [requested=NAME] [kernel=0]
 *	event off-cpu mask=1|2|4	a wait, whose periods are nanoseconds
 *	window START LENGTH		in seconds since 1970; sampling was on throughout
 *	app PATH [cgroup=PATH] [comm=NAME] [tgid=N] [tid=N] [cpu=N] [idle=1] [started=SECOND]
 *[main=PATH] second START			later samples are in the load too, at that second
 *	tally COUNTER VALUE		as --stats names it; stored samples are tallied for you
 *	note TEXT
 *	SAMPLES[xPERIOD] FRAME...	from the root to the sampled one; "..." first is a cut stack
 *	arc SAMPLES CALLER CALLEE
 *
 * The event, window and app hold until the next. A FRAME is [IMAGE!]FUNCTION[+OFFSET], in the
 * application unless IMAGE is a path, PATH@BUILD, kernel, kernel@BOOT, anon@TGID or unknown. The
 * function ? has no name. In a file that exists, functions are its own; elsewhere they are made up,
 * 0x100 bytes each from 0x1000 on, with two lines. NAME#2 is a second function called NAME.
 * In any word, %XX is a byte.
 */
#include <errno.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/cli/cli.h"
#include "libop/event/waits.h"
#include "libop/store/process.h"
#include "libop/store/writer.h"
#include "libpp/symbol/binary.h"

#define FUNCTION_SIZE 0x100
#define DEFAULT_START UINT64_C(1700000000)

struct made_up {
	const char *name;
	uint32_t image;

	uint32_t offset;
};

struct maker {
	struct op_pack *pack;
	uint32_t window, event, context; /* or OP_NONE */
	OP_TABLE(struct made_up) functions;
	uint64_t wall_second; /* or 0 */
};

static void unescape(char *word)
{
	char *to = word;

	for (const char *at = word; *at; at++) {
		if (*at == '%' && strspn(at + 1, "0123456789abcdefABCDEF") >= 2) {
			*to++ = (char)strtoul((char[]){ at[1], at[2], 0 }, NULL, 16);
			at += 2;
		} else {
			*to++ = *at;
		}
	}
	*to = '\0';
}

static const char *setting(const struct op_string_vec *words, const char *key, const char *absent)
{
	op_for_each (word, words)
		if (op_starts_with(*word, key) && (*word)[strlen(key)] == '=')
			return *word + strlen(key) + 1;
	return absent;
}

static int32_t number(const struct op_string_vec *words, const char *key, const char *absent)
{
	return (int32_t)strtol(setting(words, key, absent), NULL, 0);
}

static void set_event(struct maker *maker, const char *name, const struct op_string_vec *words)
{
	bool is_wait = !strcmp(name, "off-cpu"), is_clock = is_wait || op_ends_with(name, "-clock");
	struct op_event_info event = {
		.name = name,
		.requested = setting(words, "requested", ""),
		.description = is_wait	? "time off the CPU" :
			       is_clock ? "CPU time" :
					  "a counter",
		.unit_mask = (uint64_t)number(words, "mask", "0"),
		.frequency_hz = (uint32_t)number(words, "frequency", "0"),
		.flags = OP_EVENT_USER | (number(words, "kernel", "1") ? OP_EVENT_KERNEL : 0U) |
			 (is_clock ? OP_EVENT_CLOCK : 0U) | (is_wait ? OP_EVENT_WAIT : 0U),
	};

	if (!event.frequency_hz)
		event.count = (uint64_t)number(words, "count", "1000000");
	maker->event = op_pack_event(maker->pack, &event);
}

static void set_window(struct maker *maker, long double start, long double length)
{
	struct op_span span = { (uint64_t)(start * OP_SECOND),
				(uint64_t)((start + length) * OP_SECOND) };

	maker->window = op_pack_window(maker->pack, span);
	op_pack_cover(maker->pack, span);
}

static void set_application(struct maker *maker, const char *path,
			    const struct op_string_vec *words)
{
	struct op_context context = { .application = path,
				      .cgroup = setting(words, "cgroup", "/"),
				      .comm = setting(words, "comm", op_basename(path)),
				      .tgid = number(words, "tgid", "-1"),
				      .tid = number(words, "tid", "-1"),
				      .cpu = number(words, "cpu", "-1") };

	if (number(words, "idle", "0"))
		context.extra = op_extra_from_labels(&maker->pack->strings,
						     &(struct op_label){ "idle", "1" }, 1);
	op_context_enter_process(
		&maker->pack->strings, &context,
		&(struct op_process){ context.tgid,
				      strtoull(setting(words, "started", "0"), NULL, 10) *
					      OP_SECOND,
				      setting(words, "main", NULL) });
	maker->context = op_pack_context(maker->pack, &context);
}

static void fill_defaults(struct maker *maker)
{
	const struct op_string_vec none = { 0 };

	if (maker->event == OP_NONE)
		set_event(maker, "cpu-clock", &none);
	if (maker->window == OP_NONE)
		set_window(maker, DEFAULT_START, 10);
	if (maker->context == OP_NONE)
		set_application(maker, "/src/demo/app", &none);
}

static uint32_t made_up_image(struct maker *maker, const char *text)
{
	static const struct op_segment everything = { .file_size = 1 << 30 };
	const char *version = strchrnul(text, '@');
	OP_AUTO_FREE char *name = op_strndup(text, (size_t)(version - text));
	struct op_image image = { .name = name, .id = op_id_from_hash(text, strlen(text)) };

	if (!strcmp(name, "unknown")) {
		image = (struct op_image){ .name = "[unknown]" };
	} else if (!strcmp(name, "kernel")) {
		image.kind = OP_IMAGE_KERNEL;
		image.name = OP_KERNEL_NAME;
		image.build_id = op_id_from_hash(name, strlen(name));
	} else if (!strcmp(name, "anon")) {
		image.kind = OP_IMAGE_ANON;
		image.tgid = (int32_t)strtol(*version ? version + 1 : "1", NULL, 10);
		image.start = 0x40000000;
		image.end = 0x40100000;
	} else {
		image.kind = OP_IMAGE_FILE;
		image.build_id = image.id;
		image.segments = &everything;
		image.segment_count = 1;
	}
	return op_pack_image(maker->pack, &image);
}

static uint64_t made_up_function(struct maker *maker, uint32_t image, const char *name)
{
	struct made_up *function =
		op_table_row(&maker->functions, offset,
			     { .name = op_intern(&maker->pack->strings, name), .image = image });

	if (function->offset)
		return function->offset;
	uint32_t offset = 0x1000;

	op_for_each (other, &maker->functions)
		offset += other->image == image && other->offset ? FUNCTION_SIZE : 0;

	uint32_t line = offset / FUNCTION_SIZE;
	struct op_line lines[] = { { "/src/demo/demo.c", 0, line * 10 },
				   { "/src/demo/demo.c", 8, line * 10 + 1 } };

	OP_AUTO_FREE char *shown = op_strndup(name, strcspn(name, "#"));

	if (strcmp(name, "?") != 0)
		op_pack_symbol(maker->pack, &(struct op_symbol){ shown, offset, image,
								 FUNCTION_SIZE, NULL, lines, 2 });
	return function->offset = offset;
}

static struct op_error *real_function(struct maker *maker, const char *path, const char *name,
				      struct op_location *ret)
{
	OP_AUTO(pp_binary) *binary = NULL;

	OP_TRY(pp_binary_open(path, NULL, &binary));
	ret->image = op_pack_image(maker->pack, pp_binary_image(binary));
	op_for_each (symbol, pp_binary_symbols(binary))
		if (symbol->raw_name && !symbol->is_stub && !strcmp(symbol->raw_name, name)) {
			ret->offset = symbol->offset;
			return NULL;
		}
	return op_error_new(ENOENT, "%s has no function %s", path, name);
}

static struct op_error *locate(struct maker *maker, char *frame, uint32_t *ret_location)
{
	const char *image = maker->pack->contexts.items[maker->context].application;
	char *name = strchr(frame, '!'), *plus = strrchr(frame, '+');
	struct op_location location = { 0 };
	uint64_t offset = 0;

	if (plus && op_parse_u64(plus + 1, &offset))
		*plus = '\0';
	if (name) {
		*name++ = '\0';
		image = frame;
	} else {
		name = frame;
	}
	if (*image == '/' && access(image, F_OK) == 0) {
		OP_TRY(real_function(maker, image, name, &location));
	} else {
		location.image = made_up_image(maker, image);
		location.offset = made_up_function(maker, location.image, name);
	}
	*ret_location = op_pack_location(maker->pack, location.image, location.offset + offset);
	return NULL;
}

static void tally(struct maker *maker, uint32_t counter, uint64_t value)
{
	enum op_counter_class class = op_counter_class(counter);

	op_pack_tally(maker->pack,
		      &(struct op_tally){ maker->window, maker->event, counter, 0, value });
	if (counter == OP_STORED || class == OP_CLASS_DROPPED ||
	    class == OP_CLASS_DROPPED_BY_CHOICE)
		tally(maker, OP_RECEIVED, value);
}

static struct op_error *add_tally(struct maker *maker, const char *name, const char *value)
{
	for (uint32_t counter = 0; counter < 1000; counter++)
		if (op_counter_name(counter) && !strcmp(op_counter_name(counter), name)) {
			tally(maker, counter, strtoull(value, NULL, 10));
			return NULL;
		}
	return op_error_new(EINVAL, "no counter is called %s", name);
}

static struct op_error *add_count(struct maker *maker, const struct op_string_vec *words)
{
	bool is_cut = words->count > 2 && !strcmp(words->items[1], "...");
	struct op_count count = { .window = maker->window,
				  .event = maker->event,
				  .context = maker->context };
	char *end;

	count.samples = strtoull(words->items[0], &end, 10);
	if (!count.samples)
		return op_error_new(EINVAL, "cannot read the row that begins %s", words->items[0]);
	count.period =
		count.samples *
		(*end == 'x' ? strtoull(end + 1, NULL, 10) :
			       (maker->pack->events.items[maker->event].count ?: OP_MILLISECOND));
	count.callers = is_cut		 ? OP_STACK_CUT :
			words->count > 2 ? OP_STACK_ROOT :
					   OP_STACK_UNRECORDED;
	for (size_t i = is_cut ? 2 : 1; i < words->count; i++) {
		OP_TRY(locate(maker, words->items[i], &count.location));
		if (i + 1 < words->count)
			count.callers = op_pack_stack(maker->pack, count.callers, count.location);
	}
	op_pack_count(maker->pack, &count);
	if (maker->wall_second)
		op_pack_load(maker->pack,
			     &(struct op_load){ maker->wall_second, count.event, count.context,
						count.samples, count.period });
	tally(maker, OP_STORED, count.samples);
	return NULL;
}

static struct op_error *add_arc(struct maker *maker, char **words)
{
	struct op_arc arc = { .window = maker->window,
			      .event = maker->event,
			      .context = maker->context,
			      .samples = strtoull(words[1], NULL, 10) };

	OP_TRY(locate(maker, words[2], &arc.caller));
	OP_TRY(locate(maker, words[3], &arc.callee));
	op_pack_arc(maker->pack, &arc);
	return NULL;
}

static struct op_error *add_row(struct maker *maker, const struct op_string_vec *row)
{
	char **words = row->items;

	if (row->count < 2)
		return op_error_new(EINVAL, "%s needs more words", words[0]);
	if (!strcmp(words[0], "fact") && row->count == 3) {
		op_pack_set_fact(maker->pack, words[1], words[2]);
	} else if (!strcmp(words[0], "event")) {
		set_event(maker, words[1], row);
	} else if (!strcmp(words[0], "window") && row->count == 3) {
		set_window(maker, strtold(words[1], NULL), strtold(words[2], NULL));
	} else if (!strcmp(words[0], "second")) {
		maker->wall_second = strtoull(words[1], NULL, 10);
	} else if (!strcmp(words[0], "app")) {
		set_application(maker, words[1], row);
	} else {
		fill_defaults(maker);
		if (!strcmp(words[0], "tally") && row->count == 3)
			return add_tally(maker, words[1], words[2]);
		if (!strcmp(words[0], "arc") && row->count == 4)
			return add_arc(maker, words);
		if (strcmp(words[0], "note") != 0)
			return add_count(maker, row);
		op_pack_note(maker->pack, maker->window, words[1]);
	}
	return NULL;
}

static struct op_error *read_rows(struct maker *maker)
{
	OP_AUTO_FREE char *line = NULL;
	size_t size = 0;

	while (getline(&line, &size, stdin) > 0) {
		OP_AUTO_STRINGS words = { 0 };

		op_split(line, ' ', &words);
		op_for_each (word, &words)
			unescape(*word);
		if (words.count && *words.items[0] != '#')
			OP_TRY(add_row(maker, &words));
	}
	return NULL;
}

/* As the recorder does, in a flush that has waits. */
static void mark_beside_waits(struct op_pack *pack)
{
	bool has_waits = false;

	op_for_each (event, &pack->events)
		has_waits |= event->flags & OP_EVENT_WAIT;
	op_for_each (event, &pack->events)
		if (has_waits && !(event->flags & OP_EVENT_WAIT))
			event->flags |= OP_EVENT_BESIDE_WAITS;
}

static struct op_error *run(int argc, char **argv)
{
	OP_AUTO(op_pack) *pack = op_pack_create();
	OP_AUTO(op_writer) *writer = NULL;
	struct maker maker = {
		.pack = pack, .window = OP_NONE, .event = OP_NONE, .context = OP_NONE
	};
	bool saved;

	if (argc < 2 || argc > 3)
		return op_error_new(EINVAL, "usage: mksession SESSION_DIR [NAME] <ROWS");
	op_pack_set_fact(pack, OP_FACT_CPU_NAME, "Test CPU");
	op_pack_set_fact(pack, OP_FACT_CPU_MHZ, "2000");
	op_pack_set_fact(pack, OP_FACT_GROUPING, "kernel");

	struct op_error *error = read_rows(&maker);

	op_table_deinit(&maker.functions);
	OP_TRY(error);
	mark_beside_waits(pack);
	OP_TRY(op_writer_create(&(struct op_writer_options){ .session_dir = argv[1] }, &writer));
	OP_TRY(op_writer_append(writer, pack));
	return argc == 3 ? op_writer_save(writer, argv[2], &saved) : NULL;
}

int main(int argc, char **argv)
{
	return op_cli_finish(run(argc, argv));
}
