#include "libop/control/settings.h"

#include "libop/base/clock.h"
#include "libop/elf/keep.h"
#include "libop/store/reader.h"

#define FIELD(kind_name, field) \
	.kind = OP_SETTING_##kind_name, .offset = offsetof(struct op_settings, field)
#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

static const char *const unwind_choices[] = { "dwarf", "fp", NULL };
static const char *const keep_choices[] = {
	[OP_KEEP_SYMBOLS] = "symbols",
	[OP_KEEP_BINARIES] = "binaries",
	[OP_KEEP_NONE] = "none",
	NULL,
};

/* In the order of --status, which has OProfile's lines first. */
const struct op_setting op_setting_table[] = {
	{ "session-dir", "SESSION_DIR", "Session-dir", "DIR", "where the samples go",
	  OP_DEFAULT_SESSION_DIR, FIELD(TEXT, session_dir), .always_stored = true },
	{ "event", "CHOSEN_EVENTS", "Event", "SPEC",
	  "NAME[:COUNT[:UNITMASK[:KERNEL[:USER]]]] to sample; may be repeated", "default",
	  FIELD(EVENTS, events), .letter = 'e', .always_stored = true },
	{ "separate", "SEPARATE", "Separate options", "LIST",
	  "keep apart by lib, kernel, thread, cpu, all or none", "none", FIELD(SEPARATE, separate),
	  .letter = 'p', .always_stored = true },
	{ "vmlinux", "VMLINUX", "vmlinux file", "FILE",
	  "the kernel's image, for its lines and code", "", FIELD(TEXT, vmlinux), .letter = 'k',
	  .always_stored = true },
	{ "image", "IMAGE_FILTER", "Image filter", "PATH,...",
	  "record only these programs and libraries", "all", FIELD(TEXT, image_filter),
	  .letter = 'i', .always_stored = true },
	{ "callgraph", "CALLGRAPH", "Call-graph depth", "DEPTH",
	  "record stacks of up to DEPTH frames", "0", FIELD(NUMBER, callgraph),
	  .max = OP_SETTING_MAX_DEPTH, .letter = 'c', .always_stored = true },

	{ "frequency", "FREQUENCY", "Frequency", "HZ",
	  "samples a second on each CPU, for events without a COUNT", "999",
	  FIELD(NUMBER, frequency_hz), .min = 1, .max = 1000000 },
	{ "wall", "WALL", "Wall time", "yes|no", "record waiting beside CPU time, with stacks",
	  "no", FIELD(SWITCH, wall) },
	{ "cgroup", "CGROUP", "Cgroup", "PATH", "sample only this cgroup and those below it", "all",
	  FIELD(TEXT, cgroup) },
	{ "flush-interval", "FLUSH_INTERVAL", "Flush interval", "SECONDS",
	  "how often samples are written to disk", "10s", FIELD(DURATION, flush_interval_ns),
	  .min = 100 * OP_MILLISECOND, .max = OP_HOUR },
	{ "unwind", "UNWIND", "Unwind", "dwarf|fp",
	  "find callers by unwind rules or frame pointers", "dwarf", unwind_choices,
	  FIELD(CHOICE, unwind_fp) },
	{ "stack-size", "STACK_SIZE", "Stack size", "SIZE",
	  "how much of the stack --unwind=dwarf looks at", "default", FIELD(SIZE, stack_size),
	  .min = 256, .max = OP_SETTING_MAX_STACK_SIZE },
	{ "ring-size", "RING_SIZE", "Ring size", "SIZE", "the kernel's buffer on each CPU",
	  "default", FIELD(SIZE, ring_size), .min = 4 * KIB, .max = 1024 * MIB },
	{ "keep", "KEEP", "Keep", "symbols|binaries|none",
	  "what the session keeps of each sampled image", "symbols", keep_choices,
	  FIELD(CHOICE, keep) },
	{ "keep-quota", "KEEP_QUOTA", "Keep quota", "SIZE", "the most that --keep may store", "1G",
	  FIELD(SIZE, keep_quota), .min = 1, .max = INT64_MAX },
	{ "keep-code", "KEEP_CODE", "Keep code", "yes|no", "save the hot pages of anonymous code",
	  "no", FIELD(SWITCH, keep_code) },
	{ "max-age", "MAX_AGE", "Maximum age", "TIME", "drop samples older than this, such as 30d",
	  "none", FIELD(DURATION, max_age_ns), .min = OP_SECOND, .max = 36500 * OP_DAY },
	{ "max-size", "MAX_SIZE", "Maximum size", "SIZE",
	  "drop the oldest samples beyond this, such as 2G", "none", FIELD(SIZE, max_size),
	  .min = 4 * KIB, .max = INT64_MAX },
	{ "group", "GROUP", "Group", "NAME", "let this group read the session and dump", "none",
	  FIELD(TEXT, group) },
};

const struct op_ignored_setting op_ignored_settings[] = {
	{ "buffer-size", "BUF_SIZE" },
	{ "buffer-watershed", "BUF_WATERSHED" },
	{ "cpu-buffer-size", "CPU_BUF_SIZE" },
	{ "note-table-size", "NOTE_SIZE" },
	{ "kernel-range", "KERNEL_RANGE", 'r' },
	{ "xen", "XENIMAGE" },
	{ "xen-range", "XEN_RANGE" },
	{ "active-domains", "ACTIVE_DOMAINS" },
	{ "s390hwsampbufsize", "S390_HW_SAMPLER_BUFSIZE" },
	{ "attach-jvm", "ATTACH_JVM", .is_retired = true },
};

_Static_assert(OP_SETTING_COUNT <= 32, "a mask has a bit for each setting");
