#include "tests/unit/sessions.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "libop/base/file.h"
#include "libop/base/hash.h"

struct op_id test_image_id(uint32_t number)
{
	uint8_t bytes[20] = { (uint8_t)number, (uint8_t)(number >> 8), (uint8_t)(number >> 16),
			      0xab };

	return op_id_from_bytes(bytes, sizeof(bytes));
}

static uint32_t below(uint64_t *seed, uint32_t limit)
{
	return (uint32_t)test_random(seed, limit);
}

static uint32_t add_image(struct op_pack *pack, uint32_t number)
{
	static const struct op_segment segments[] = { { 0, 0x800, 0x400000 },
						      { 0x1000, 0x9000, 0x402000 } };
	const struct op_image images[] = {
		{ .name = "/usr/bin/a b\n\xff",
		  .kind = OP_IMAGE_FILE,
		  .id = test_image_id(0),
		  .build_id = test_image_id(0),
		  .segments = segments,
		  .segment_count = 2,
		  .machine = 62,
		  .address_size = 8,
		  .mtime_wall_ns = 1234567890123456789 },
		{ .name = "anon",
		  .kind = OP_IMAGE_ANON,
		  .id = test_image_id(1),
		  .start = 0x7f0000,
		  .end = 0x800000,
		  .tgid = 41 },
		{ .name = OP_KERNEL_NAME,
		  .kind = OP_IMAGE_KERNEL,
		  .id = test_image_id(2),
		  .build_id = test_image_id(99),
		  .anchor = "_text",
		  .anchor_addr = 0xffffffff81000000 },
		{ .name = "[heap]",
		  .kind = OP_IMAGE_ANON,
		  .start = 0x1000,
		  .end = 0x2000,
		  .tgid = 7 },
		{ .name = "[unknown]" },
	};

	return op_pack_image(pack, &images[number]);
}

static uint32_t add_location(struct op_pack *pack, uint64_t *seed, uint32_t size)
{
	uint32_t number = below(seed, OP_MIN(size, 5));
	uint64_t base = number == 2 ? 0xffffffff81000000 : 0;

	return op_pack_location(pack, add_image(pack, number), base + 3 * test_random(seed, size));
}

static void add_count(struct op_pack *pack, uint64_t *seed, uint32_t size)
{
	static const char *const names[] = { "/usr/bin/a", "[kernel]", "/opt/é" };
	uint32_t who = below(seed, 3), shape = below(seed, 4);
	struct op_count count = { .event = below(seed, 2) };

	count.context =
		op_pack_context(pack, &(struct op_context){ names[who], "/system.slice", "t",
							    (int32_t)who - 1, -1, 3, 0 });
	count.location = add_location(pack, seed, size);
	count.callers = !shape ? OP_STACK_UNRECORDED : shape == 1 ? OP_STACK_CUT : OP_STACK_ROOT;
	for (uint32_t depth = shape ? below(seed, 6) : 0; depth; depth--)
		count.callers =
			op_pack_stack(pack, count.callers, add_location(pack, seed, 1 + size / 4));
	count.samples = below(seed, 50) ? 1 + below(seed, 4) : UINT64_C(1) << 33;
	count.period = count.samples * 1000 + (count.event ? below(seed, 5000) : 0);
	op_pack_count(pack, &count);
	op_pack_tally(pack, &(struct op_tally){ 0, count.event, OP_STORED, 0, count.samples });
	if (!below(seed, 8))
		op_pack_arc(pack, &(struct op_arc){ 0, count.event, count.context,
						    add_location(pack, seed, size), count.location,
						    0, 2 });
}

struct op_pack *test_flush_create(uint64_t seed, uint64_t start_wall_ns, uint32_t size)
{
	static const struct op_line lines[] = { { "a.js", 0, 9 },
						{ "a.js", 1, 3 },
						{ "b.js", 2, 70 } };
	struct op_span window = { start_wall_ns, start_wall_ns + 10 * OP_SECOND };
	OP_AUTO_FREE char *name = op_asprintf("jit %" PRIu64, seed);
	struct op_pack *pack = op_pack_create();
	struct op_symbol symbol = { name, seed * 4, add_image(pack, 1), 4, NULL, NULL, 0 };

	op_pack_window(pack, window);
	op_pack_cover(pack, window);
	op_pack_event(pack,
		      &(struct op_event_info){ "cpu-clock", "cycles", "time", "", 0, 1000, 0, 7 });
	op_pack_event(pack, &(struct op_event_info){ "misses", "", "", "all", 0x41, 0, 99, 2 });
	if (seed % 2) {
		symbol.code = (const uint8_t *)"\x90\x00\x90\xc3";
		symbol.lines = lines;
		symbol.line_count = 3;
	}
	op_pack_symbol(pack, &symbol);
	op_pack_note(pack, 0, name);
	op_pack_set_fact(pack, OP_FACT_HOST, name);
	op_pack_set_fact(pack, OP_FACT_ARCH, "x86_64");
	op_pack_tally(pack, &(struct op_tally){ 0, OP_NONE, 699, 0, 5 });
	add_count(pack, &seed, size);
	struct op_count named = pack->counts.items[0];

	named.location = op_pack_location(pack, symbol.image, symbol.offset);
	op_pack_count(pack, &named);
	for (uint32_t i = 1; i < size; i++)
		add_count(pack, &seed, size);
	return pack;
}

static uint64_t mix(const uint64_t *values, size_t size)
{
	return op_hash64(values, size) | 1;
}

#define MIX(...) mix((uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

static uint64_t text(const char *string)
{
	return op_hash64(string, strlen(string));
}

static uint64_t hash_extra(const struct op_extra *extra)
{
	return extra ? op_hash64(extra->bytes, extra->size) : 0;
}

static uint64_t hash_image(const struct op_image *image)
{
	return MIX(text(image->name), op_hash64(&image->id, sizeof(image->id)), image->start,
		   image->end, (uint32_t)image->tgid, image->kind,
		   op_hash64(&image->build_id, sizeof(image->id)),
		   op_hash64(image->segments, image->segment_count * sizeof(*image->segments)),
		   image->machine, image->address_size, image->mtime_wall_ns, text(image->anchor),
		   image->anchor_addr, hash_extra(image->extra));
}

static uint64_t hash_location(const struct op_pack *pack, uint32_t id)
{
	const struct op_location *location = &pack->locations.items[id];

	return MIX(hash_image(&pack->images.items[location->image]), location->offset);
}

static uint64_t hash_stack(const struct op_pack *pack, uint32_t node)
{
	uint64_t hash = 0;

	for (; op_stack_is_node(node); node = op_pack_node(pack, node).parent)
		hash = MIX(hash, hash_location(pack, op_pack_node(pack, node).location));
	return MIX(hash, node);
}

static uint64_t hash_key(const struct op_pack *pack, uint32_t window, uint32_t event_id,
			 uint32_t context_id)
{
	uint64_t hash = 0;

	if (window != OP_NONE)
		hash = op_hash64(&pack->windows.items[window], sizeof(struct op_span));
	if (event_id != OP_NONE) {
		const struct op_event_info *event = &pack->events.items[event_id];

		hash = MIX(hash, text(event->name), text(event->requested),
			   text(event->description), text(event->unit_mask_description),
			   event->unit_mask, event->count, event->frequency_hz, event->flags,
			   hash_extra(event->extra));
	}
	if (context_id != OP_NONE) {
		const struct op_context *who = &pack->contexts.items[context_id];

		hash = MIX(hash, text(who->application), text(who->cgroup), text(who->comm),
			   (uint32_t)who->tgid, (uint32_t)who->tid, (uint32_t)who->cpu,
			   hash_extra(who->extra));
	}
	return hash;
}

uint64_t test_pack_sum(const struct op_pack *pack, bool with_windows)
{
	uint32_t hide = with_windows ? 0 : OP_NONE;
	uint64_t sum = 0;

	op_for_each (row, &pack->counts) {
		uint64_t key =
			MIX(hash_key(pack, row->window | hide, row->event, row->context),
			    hash_location(pack, row->location), hash_stack(pack, row->callers));

		sum += key * row->samples + MIX(key) * row->period;
	}
	op_for_each (row, &pack->arcs)
		sum += row->samples *
		       MIX(hash_key(pack, row->window | hide, row->event, row->context),
			   hash_location(pack, row->caller), hash_location(pack, row->callee));
	op_for_each (row, &pack->account)
		sum += row->value *
		       MIX(hash_key(pack, row->window | hide, row->event, OP_NONE), row->counter);
	return sum;
}

static uint64_t sum_of_the_rest(const struct op_pack *pack)
{
	uint64_t sum = 0;

	op_for_each (symbol, &pack->symbols) {
		uint64_t hash = MIX(text(symbol->name), symbol->offset, symbol->size,
				    hash_image(&pack->images.items[symbol->image]),
				    symbol->code ? op_hash64(symbol->code, symbol->size) : 0);

		for (uint32_t i = 0; i < symbol->line_count; i++)
			hash = MIX(hash, text(symbol->lines[i].file), symbol->lines[i].offset,
				   symbol->lines[i].line);
		sum += hash;
	}
	op_for_each (row, &pack->load)
		sum += MIX(row->wall_second, hash_key(pack, OP_NONE, row->event, row->context),
			   row->samples, row->period);
	op_for_each (note, &pack->notes)
		sum += MIX(text(note->text), hash_key(pack, note->window, OP_NONE, OP_NONE));
	op_for_each (fact, &pack->facts)
		sum += MIX(text(fact->key), text(fact->value));
	op_for_each (span, &pack->coverage)
		sum += MIX(span->start_wall_ns, span->end_wall_ns);
	return sum;
}

void assert_packs_equal(const struct op_pack *a, const struct op_pack *b)
{
	assert_int_equal(test_pack_samples(a), test_pack_samples(b));
	assert_int_equal(a->counts.count, b->counts.count);
	assert_int_equal(a->stacks.count, b->stacks.count);
	assert_int_equal(a->locations.count, b->locations.count);
	assert_int_equal(a->images.count, b->images.count);
	assert_int_equal(a->symbols.count, b->symbols.count);
	assert_int_equal(test_pack_sum(a, true), test_pack_sum(b, true));
	assert_int_equal(sum_of_the_rest(a), sum_of_the_rest(b));
}

uint64_t test_pack_samples(const struct op_pack *pack)
{
	uint64_t samples = 0;

	op_for_each (count, &pack->counts)
		samples += count->samples;
	return samples;
}

static void gather(void *warnings, enum op_level level, const char *message)
{
	if (level == OP_WARNING)
		op_buf_printf(warnings, "%s\n", message);
}

struct op_notifier test_notifier(struct op_buf *warnings)
{
	return (struct op_notifier){ gather, warnings };
}

struct op_pack *test_session_read(const char *dir, const char *session,
				  const struct op_selection *selection)
{
	OP_AUTO_BUF warnings = { 0 };
	struct op_read_options options = { .session_dir = dir,
					   .session = session,
					   .notifier = test_notifier(&warnings) };
	struct op_pack *pack = op_pack_create();

	if (selection)
		options.selection = *selection;
	OP_AUTO(op_error) *error = op_session_read(&options, pack);

	assert_string_equal(op_buf_text(&warnings), "");
	if (error && error->code != ENOENT)
		assert_ok(error);
	return pack;
}

uint64_t test_session_sum(const char *dir, const char *session)
{
	OP_AUTO(op_pack) *pack = test_session_read(dir, session, NULL);

	return test_pack_sum(pack, false);
}

struct op_writer *test_writer_create(const char *dir)
{
	struct op_writer *writer = NULL;

	assert_ok(op_writer_create(&(struct op_writer_options){ .session_dir = dir }, &writer));
	return writer;
}

uint64_t test_append(struct op_writer *writer, uint64_t seed, uint64_t start_wall_ns, uint32_t size,
		     struct op_pack *model)
{
	OP_AUTO(op_pack) *pack = test_flush_create(seed, start_wall_ns, size);

	assert_ok(op_writer_append(writer, pack));
	if (model)
		op_pack_merge(model, pack, NULL);
	return test_pack_sum(pack, false);
}

static struct op_error *fill(void *size, int fd)
{
	OP_AUTO_FREE char *bytes = op_calloc(*(size_t *)size, 1);

	return op_write_all(fd, bytes, *(size_t *)size) ? NULL : op_error_errno("cannot fill");
}

struct op_error *test_keep(struct op_writer *writer, struct op_id id, size_t size)
{
	return op_writer_keep(writer, &id, "sym", fill, &size);
}

void test_file_write(const char *dir, const char *path, const void *bytes, size_t size)
{
	OP_AUTO_FREE char *full = op_asprintf("%s/%s", dir, path);
	OP_AUTO_FREE char *parent = op_strndup(full, (size_t)(op_basename(full) - full));

	assert_ok(op_make_dirs(parent, 0700));
	OP_AUTO_CLOSE int fd = open(full, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	assert_true(fd >= 0 && op_write_all(fd, bytes, size) && ftruncate(fd, (off_t)size) == 0);
}

bool test_file_exists(const char *dir, const char *path)
{
	OP_AUTO_FREE char *full = op_asprintf("%s/%s", dir, path);

	return access(full, F_OK) == 0;
}

void test_files_list(const char *dir, const char *path, struct op_string_vec *ret)
{
	OP_AUTO_FREE char *full = op_asprintf("%s/%s", dir, path);
	OP_AUTO_STRINGS names = { 0 };
	OP_AUTO(op_error) *error = op_list_dir(AT_FDCWD, full, &names);

	if (error && error->code == ENOTDIR)
		op_vec_push(ret, op_strdup(path));
	op_for_each (name, &names) {
		OP_AUTO_FREE char *below_it = op_asprintf("%s/%s", path, *name);

		test_files_list(dir, below_it, ret);
	}
}

struct op_now test_now(uint64_t wall_ns)
{
	return (struct op_now){ .wall_ns = wall_ns, .time_ns = wall_ns, .boot = 1 };
}

struct op_error *test_wait(struct op_writer *writer, uint64_t from_wall_ns, uint64_t to_wall_ns)
{
	OP_TRY(op_writer_maintain(writer, test_now(from_wall_ns)));
	return op_writer_maintain(writer, test_now(to_wall_ns));
}
