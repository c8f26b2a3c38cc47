/*
 * The account: what became of every sample. For each event and window,
 *
 *	received = stored + the dropped counters
 *
 * A counter's number is stored, and its hundred is its class, so a reader can still add up
 * counters that a later release brings. Numbers are never reused.
 */
#ifndef OP_STORE_ACCOUNT_H
#define OP_STORE_ACCOUNT_H

#include <stdbool.h>
#include <stdint.h>

enum op_counter_class {
	OP_CLASS_TOTAL = 0,
	OP_CLASS_DROPPED_BY_CHOICE = 1, /* received, and not wanted */
	OP_CLASS_DROPPED = 2, /* received, and lost by us */
	OP_CLASS_KERNEL = 3, /* never received */
	OP_CLASS_UNKNOWN = 4, /* stored, but as [unknown] or in an overflow row */
	OP_CLASS_STACK = 5, /* stored, with a stack that ended so */
	OP_CLASS_MEASURE = 6, /* not a number of samples */
	OP_CLASS_SCRIPT = 7, /* stored, from a language's runtime, whose frames were found so */
};

/* X(constant, number, name for scripts, description) */
#define OP_COUNTERS(X)                                                                             \
	X(OP_RECEIVED, 0, "received", "samples received")                                          \
	X(OP_STORED, 1, "stored", "samples stored")                                                \
	X(OP_DROPPED_IDLE, 100, "dropped.idle", "the CPU was idle")                                \
	X(OP_DROPPED_FILTERED, 101, "dropped.filtered", "outside the image filter")                \
	X(OP_DROPPED_MALFORMED, 200, "dropped.malformed", "the record could not be read")          \
	X(OP_DROPPED_UNWRITTEN, 201, "dropped.unwritten", "the disk was full or failed")           \
	X(OP_DROPPED_BACKLOG, 202, "dropped.backlog", "the disk could not keep up")                \
	X(OP_DROPPED_BY_OPROFILE, 220, "dropped.oprofile", "lost by OProfile, as its log says")    \
	X(OP_KERNEL_LOST, 300, "kernel.lost", "samples lost to a full ring")                       \
	X(OP_KERNEL_MISSED, 301, "kernel.missed", "samples due by the counter, but never taken")   \
	X(OP_KERNEL_SKIPPED, 302, "kernel.skipped", "due while other BPF work was under way")      \
	X(OP_UNKNOWN_NO_MAPPING, 400, "unknown.no_mapping", "in no known mapping")                 \
	X(OP_UNKNOWN_MAPS_LOST, 401, "unknown.maps_lost", "the process's records were lost")       \
	X(OP_UNKNOWN_KERNEL, 402, "unknown.kernel", "in kernel code of no known module")           \
	X(OP_UNKNOWN_GUEST, 403, "unknown.guest", "in a guest or the hypervisor")                  \
	X(OP_OVERFLOW_CONTEXT, 404, "overflow.context", "beyond the limit on contexts")            \
	X(OP_OVERFLOW_ANON, 405, "overflow.anon", "beyond the limit on anonymous regions")         \
	X(OP_UNKNOWN_OUTSIDE, 406, "unknown.outside", "outside the recorder's PID namespace")      \
	X(OP_UNKNOWN_UNCONFIRMED, 407, "unknown.unconfirmed", "other code may have been there")    \
	X(OP_UNKNOWN_UNSAMPLED, 420, "unsampled", "periods that were measured, but had no sample") \
	X(OP_STACK_WHOLE, 500, "stack.whole", "reached its root")                                  \
	X(OP_STACK_DEPTH, 501, "stack.depth", "deeper than the call-graph depth")                  \
	X(OP_STACK_COPY_END, 502, "stack.copy_end", "larger than the copy; raise --stack-size")    \
	X(OP_STACK_NO_RULE, 503, "stack.no_rule", "code with no unwind rule or frame pointer")     \
	X(OP_STACK_NO_MAPPING, 504, "stack.no_mapping", "a frame in no known mapping")             \
	X(OP_STACK_NO_FILE, 505, "stack.no_file", "a frame in a file that could not be read")      \
	X(OP_STACK_BAD_FRAME, 506, "stack.bad_frame", "a frame that could not be right")           \
	X(OP_STACK_NO_USER_STATE, 507, "stack.no_user_state", "the kernel gave no user stack")     \
	X(OP_STACK_SHED, 508, "stack.shed", "shed under overload")                                 \
	X(OP_STACK_ABSENT_PAGE, 509, "stack.absent_page", "the copy stopped at an untouched page") \
	X(OP_STACK_SWITCHED, 510, "stack.switched", "its callers are on another stack")            \
	X(OP_STACK_SKID, 511, "stack.skid", "the code had moved on by the interrupt")              \
	X(OP_RECORDS_LOST, 600, "records.lost", "process and mapping records lost to a full ring") \
	X(OP_RECORDS_MALFORMED, 601, "records.malformed", "other records that could not be read")  \
	X(OP_THROTTLES, 602, "throttles", "times that the kernel throttled the event")             \
	X(OP_TIME_CPU_NS, 620, "time.cpu_ns", "nanoseconds of CPU time that the target used")      \
	X(OP_TIME_ENABLED_NS, 603, "time.enabled_ns", "nanoseconds that the event was enabled")    \
	X(OP_TIME_RUNNING_NS, 604, "time.running_ns", "nanoseconds that it had a counter")         \
	X(OP_SCRIPT_WHOLE, 700, "script.whole", "all script frames were named")                    \
	X(OP_SCRIPT_APPROXIMATE, 701, "script.approximate", "read just after the sample")          \
	X(OP_SCRIPT_VERSION, 702, "script.version", "the runtime's version is not known")          \
	X(OP_SCRIPT_STARTING, 703, "script.starting", "the runtime had only just been found")      \
	X(OP_SCRIPT_NO_CAPTURE, 704, "script.no_capture", "nothing was captured at the sample")    \
	X(OP_SCRIPT_UNREADABLE, 705, "script.unreadable", "the process had gone, or is private")   \
	X(OP_SCRIPT_CHANGED, 706, "script.changed", "the runtime's memory was changing")           \
	X(OP_SCRIPT_DEPTH, 707, "script.depth", "more script frames than are captured")            \
	X(OP_SCRIPT_NO_THREAD, 708, "script.no_thread", "the runtime's thread was not found")      \
	X(OP_SCRIPT_INLINED, 709, "script.inlined", "what a JIT inlined is approximate")

/* The image under which OP_UNKNOWN_UNSAMPLED is stored. */
#define OP_UNSAMPLED_NAME "[unsampled]"

enum op_counter {
#define X(constant, number, name, description) constant = (number),
	OP_COUNTERS(X)
#undef X
};

/* Every counter of this release is below this. */
enum { OP_COUNTER_LIMIT = 1000 };

static inline enum op_counter_class op_counter_class(uint32_t counter)
{
	return (enum op_counter_class)(counter / 100);
}

/* NULL for a number that this release does not know. */
const char *op_counter_name(uint32_t counter);
const char *op_counter_description(uint32_t counter);

#endif
