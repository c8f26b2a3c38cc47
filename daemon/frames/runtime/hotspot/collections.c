/*
 * When the JVM last began a collection that can free code or classes. Its performance counters,
 * which jstat shows, tell those from the many young collections, and give their times. A JVM that
 * keeps none (-XX:-UsePerfData) only counts collections of all kinds.
 */
#include "daemon/frames/runtime/hotspot/jvm.h"
#include "libop/base/clock.h"

/* Offsets in PerfDataPrologue and PerfDataEntry, which other JVMs read, and so do not change. */
enum { FIRST_ENTRY = 24, ENTRY_NAME = 4, ENTRY_DATA = 16, MAX_COUNTERS_SIZE = 1 << 20 };

static uint32_t word_at(struct op_cursor cursor, uint64_t position)
{
	op_cursor_seek(&cursor, position);
	return op_cursor_u32(&cursor);
}

static void offer(struct opd_jvm_collections *collections, const char *name, uint64_t address)
{
	/* Collector 0 is the young one, 1 the full one, and 2 the pauses of a concurrent cycle. */
	const struct {
		const char *name;
		uint64_t *address;
	} wanted[] = {
		{ "sun.gc.collector.1.invocations", &collections->collectors[0].count },
		{ "sun.gc.collector.1.lastEntryTime", &collections->collectors[0].last_start },
		{ "sun.gc.collector.2.invocations", &collections->collectors[1].count },
		{ "sun.gc.collector.2.lastEntryTime", &collections->collectors[1].last_start },
		{ "java.cls.unloadedClasses", &collections->unloaded_classes },
		{ "sun.rt.createVmBeginTime", &collections->start_wall_ms },
		{ "sun.rt.javaCommand", &collections->command },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(wanted); i++)
		if (!strcmp(name, wanted[i].name))
			*wanted[i].address = address;
}

void opd_jvm_find_counters(struct opd_jvm *jvm)
{
	uint64_t start = opd_vm_read_uint(jvm->vm, jvm->layout.counters_start, 8);
	uint64_t size = opd_vm_read_uint(jvm->vm, jvm->layout.counters_top, 8) - start;
	OP_AUTO_BUF bytes = { 0 };

	if (!size || size > MAX_COUNTERS_SIZE ||
	    !opd_vm_read(jvm->vm, start, op_buf_extend(&bytes, (size_t)size), (size_t)size))
		return;

	struct op_cursor all = op_cursor_over(bytes.items, bytes.count);
	uint32_t length;

	for (uint64_t at = word_at(all, FIRST_ENTRY); (length = word_at(all, at)) > ENTRY_DATA;
	     at += length) {
		struct op_cursor rest = all;

		op_cursor_seek(&rest, at);

		struct op_cursor entry = op_cursor_slice(&rest, length), name = entry;

		op_cursor_seek(&name, word_at(entry, ENTRY_NAME));
		offer(&jvm->collections, op_cursor_string(&name),
		      start + at + word_at(entry, ENTRY_DATA));
	}
}

/* The command begins with the main class or jar, which is what jps shows. The rest is not kept. */
void opd_jvm_read_main(struct opd_vm *vm)
{
	struct opd_jvm *jvm = vm->state;
	char start[sizeof(vm->main)];

	if (!jvm->collections.command)
		opd_jvm_find_counters(jvm);
	if (!jvm->collections.command ||
	    !opd_vm_read(vm, jvm->collections.command, start, sizeof(start) - 1))
		return;
	start[sizeof(start) - 1] = '\0';
	snprintf(vm->main, sizeof(vm->main), "%.*s", (int)strcspn(start, " "), start);
}

/*
 * On the records' clock, and never too early; or `now_ns` if it is not known. The counters' clock
 * starts a little before the JVM notes the time of day.
 */
static uint64_t last_start_ns(const struct opd_jvm *jvm, uint64_t now_ns)
{
	const struct opd_jvm_collections *collections = &jvm->collections;
	const struct opd_host *host = jvm->vm->host;
	uint64_t wall_ms = opd_vm_read_uint(jvm->vm, collections->start_wall_ms, 8);
	uint64_t since_ns = 0;

	for (size_t i = 0; i < OP_ARRAY_SIZE(collections->collectors); i++) {
		uint64_t ns = opd_vm_read_uint(jvm->vm, collections->collectors[i].last_start, 8);

		since_ns = OP_MAX(since_ns, ns);
	}

	uint64_t time_ns = (wall_ms + 1) * OP_MILLISECOND + since_ns -
			   (uint64_t)host->wall_offset_ns(host->context);

	/* It began since the last reading, unless somebody has set the time of day. */
	return wall_ms && since_ns && collections->read_ns <= time_ns && time_ns < now_ns ?
		       time_ns :
		       now_ns;
}

static bool add_counter(const struct opd_jvm *jvm, uint64_t address, size_t size, uint64_t *sum)
{
	uint64_t value = 0;

	if (address && !opd_vm_read(jvm->vm, address, &value, size))
		return false;
	*sum += le64toh(value);
	return true;
}

static bool read_counts(struct opd_jvm *jvm, uint64_t *ret_count, uint64_t *ret_unloaded)
{
	const struct opd_jvm_collections *collections = &jvm->collections;
	uint64_t heap = 0, wholes = 0, pauses = 0;
	bool is_read;

	if (collections->unloaded_classes &&
	    (collections->collectors[0].count || collections->collectors[1].count)) {
		is_read = add_counter(jvm, collections->unloaded_classes, 8, ret_unloaded) &&
			  add_counter(jvm, collections->collectors[0].count, 8, &wholes) &&
			  add_counter(jvm, collections->collectors[1].count, 8, &pauses);
	} else {
		is_read = add_counter(jvm, jvm->layout.object_heap, 8, &heap) &&
			  (!heap ||
			   add_counter(jvm, heap + jvm->layout.total_collections, 4, &wholes));
		*ret_unloaded = wholes;
	}
	*ret_count = 2 * wholes + pauses;
	return is_read;
}

void opd_jvm_count_collections(struct opd_jvm *jvm)
{
	struct opd_jvm_collections *collections = &jvm->collections;
	const struct opd_host *host = jvm->vm->host;
	uint64_t before_ns = host->now_ns(host->context), count = 0, unloaded_count = 0;

	jvm->is_gone = !read_counts(jvm, &count, &unloaded_count);
	if (jvm->is_gone)
		return;
	if (count != collections->count) {
		/* A JVM that was still starting had not made all of its counters. */
		if (!collections->start_wall_ms)
			opd_jvm_find_counters(jvm);
		collections->code_doubt_ns = last_start_ns(jvm, host->now_ns(host->context));
	}
	if (unloaded_count != collections->unloaded_count)
		collections->class_doubt_ns = collections->code_doubt_ns;
	collections->epoch +=
		count != collections->count || unloaded_count != collections->unloaded_count;
	collections->count = count;
	collections->unloaded_count = unloaded_count;
	collections->read_ns = before_ns;
}
