/* Events on machines that are made up: a folder stands for sysfs, and a function for the kernel. */
#include "libop/event/event.h"

#include <errno.h>

#include "config.h"
#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/event/catalog.h"
#include "libop/event/cpu.h"
#include "libop/event/spec.h"
#include "tests/unit/test.h"

enum { TYPE_ATOM = 10, TYPE_POWER = 20, TYPE_LITTLE = 8, TYPE_BIG = 9 };

/* PATH=TEXT, under bus/event_source/devices. */
static const char *const no_pmu[] = { "software/type=1", NULL };
static const char *const plain_pmu[] = {
	"cpu/type=4",
	"cpu/caps/max_precise=3",
	"cpu/format/event=config:0-7,32-35",
	"cpu/format/umask=config:8-15",
	"cpu/format/inv=config:23",
	"cpu/format/ldlat=config1:0-15",
	"cpu/events/mem-loads=event=0xcd,umask=0x1,ldlat=3",
	"cpu/events/asking=event=0x1,umask=?",
	"power/type=20",
	"power/cpumask=0,4",
	"power/format/event=config:0-7",
	"power/events/energy-pkg=event=0x02",
	"power/events/energy-pkg.scale=0.25",
	"power/events/energy-pkg.unit=Joules",
	NULL,
};
static const char *const hybrid_pmu[] = {
	"cpu_core/type=4",
	"cpu_core/cpus=0-3",
	"cpu_core/format/event=config:0-7",
	"cpu_core/events/slots=event=0x4",
	"cpu_atom/type=10",
	"cpu_atom/cpus=4-7",
	"cpu_atom/format/event=config:0-7",
	NULL,
};
static const char *const arm_pmu[] = {
	"armv8_cortex_a53/type=8",
	"armv8_cortex_a53/cpus=0-1",
	"armv8_cortex_a53/format/event=config:0-15",
	"armv8_cortex_a53/events/br_pred=event=0x0012",
	"armv8_cortex_a72/type=9",
	"armv8_cortex_a72/cpus=2-3",
	"armv8_cortex_a72/format/event=config:0-15",
	"armv8_cortex_a72/events/br_pred=event=0x0012",
	NULL,
};

static int without_counters(const struct perf_event_attr *attr,
			    struct op_perf_scope scope OP_UNUSED)
{
	return attr->type == PERF_TYPE_SOFTWARE ? 0 : ENOENT;
}

static int for_plain_user(const struct perf_event_attr *attr, struct op_perf_scope scope)
{
	return !attr->exclude_kernel || scope.pid == -1 ? EACCES : without_counters(attr, scope);
}

/* It has no generic cache events, is precise up to level 2, and its small cores lack bus cycles. */
static int with_counters(const struct perf_event_attr *attr, struct op_perf_scope scope OP_UNUSED)
{
	if (attr->type == PERF_TYPE_HW_CACHE ||
	    attr->config == ((uint64_t)TYPE_ATOM << 32 | PERF_COUNT_HW_BUS_CYCLES))
		return ENOENT;
	if (attr->type == TYPE_POWER && attr->sample_period)
		return EINVAL;
	return attr->precise_ip > 2 ? EOPNOTSUPP : 0;
}

static int without_interrupts(const struct perf_event_attr *attr,
			      struct op_perf_scope scope OP_UNUSED)
{
	return attr->type != PERF_TYPE_SOFTWARE && attr->sample_period ? EOPNOTSUPP : 0;
}

static int as_older_arm(const struct perf_event_attr *attr, struct op_perf_scope scope OP_UNUSED)
{
	return attr->config >> 32 ? ENOENT : 0;
}

static int as_older_apple(const struct perf_event_attr *attr, struct op_perf_scope scope)
{
	return as_older_arm(attr, scope) ?: attr->exclude_guest ? 0 : EOPNOTSUPP;
}

/* Precise events go to IBS, which cannot tell a guest from its host. */
static int as_amd(const struct perf_event_attr *attr, struct op_perf_scope scope OP_UNUSED)
{
	return attr->precise_ip && attr->exclude_guest ? EINVAL : 0;
}

struct machine {
	char *sysfs;
	struct op_event_options options;
	struct op_buf notices;
	struct op_event_list *list;
	const struct op_event *event; /* the list's first */
	const struct perf_event_attr *attr; /* of its first target */
};

static void hear(void *notices, enum op_level level, const char *message)
{
	if (level == OP_WARNING)
		op_buf_printf(notices, "%s\n", message);
}

static void machine_init(struct machine *machine, const char *const *files,
			 int (*kernel)(const struct perf_event_attr *, struct op_perf_scope))
{
	machine->sysfs = test_dir_create();
	machine->options = (struct op_event_options){ .sysfs = machine->sysfs,
						      .cpu_mhz = 2000,
						      .try_open = kernel,
						      .notifier = { hear, &machine->notices } };
	for (; *files; files++) {
		const char *text = strchr(*files, '=') + 1;
		OP_AUTO_FREE char *path =
			op_asprintf("%s/bus/event_source/devices/%.*s", machine->sysfs,
				    (int)(text - 1 - *files), *files);
		OP_AUTO_FREE char *folder = op_strndup(path, (size_t)(op_basename(path) - path));

		assert_ok(op_make_dirs(folder, 0700));
		OP_AUTO_FCLOSE FILE *file = fopen(path, "we");

		assert_non_null(file);
		fprintf(file, "%s\n", text);
	}
}

static void machine_deinit(struct machine *machine)
{
	op_event_list_destroy(machine->list);
	op_vec_deinit(&machine->notices);
	test_dir_remove(&machine->sysfs);
}

#define MACHINE(name, files, kernel)                            \
	OP_CLEANUP(machine_deinit) struct machine name = { 0 }; \
	machine_init(&(name), files, kernel)

static struct op_error *ask(struct machine *machine, const char *spec)
{
	struct op_event_options options = machine->options;

	op_event_list_destroy(op_steal(machine->list));
	machine->notices.count = 0;
	options.specs = &spec;
	options.spec_count = !!spec;
	OP_TRY(op_event_list_create(&options, &machine->list));
	machine->event = machine->list->events.items;
	machine->attr = &machine->event->targets.items[0].attr;
	return NULL;
}

#define assert_said(machine, part) assert_non_null(strstr(op_buf_text(&(machine).notices), part))

TEST(default_is_cycles_or_else_the_timer)
{
	MACHINE(real, plain_pmu, with_counters);
	MACHINE(virtual, no_pmu, without_counters);

	assert_ok(ask(&real, NULL));
	assert_string_equal(real.event->info.name, "cycles");
	assert_true(real.attr->freq && real.attr->type == PERF_TYPE_HARDWARE);
	assert_in_range(real.attr->sample_freq, 1, OP_DEFAULT_FREQUENCY_HZ);
	assert_ok(ask(&virtual, "default"));
	assert_string_equal(virtual.event->info.name, "cpu-clock");
	assert_string_equal(virtual.event->info.requested, "");
	assert_int_equal(virtual.event->info.flags,
			 OP_EVENT_KERNEL | OP_EVENT_USER | OP_EVENT_CLOCK);
	assert_int_equal(virtual.notices.count, 0);
}

TEST(guests_are_left_out_wherever_the_pmu_can)
{
	MACHINE(intel, plain_pmu, with_counters);
	MACHINE(amd, plain_pmu, as_amd);
	MACHINE(apple, arm_pmu, as_older_apple);

	assert_ok(ask(&intel, "cycles:p"));
	assert_true(intel.attr->exclude_guest);
	assert_ok(ask(&intel, "cpu-clock"));
	assert_false(intel.attr->exclude_guest);
	assert_ok(ask(&amd, "instructions"));
	assert_true(amd.attr->exclude_guest);
	assert_ok(ask(&amd, "cycles:p"));
	assert_true(amd.attr->precise_ip && !amd.attr->exclude_guest);
	assert_ok(ask(&apple, "instructions"));
	assert_int_equal(apple.event->targets.count, 2);
	assert_true(apple.attr->exclude_guest && apple.attr->config == PERF_COUNT_HW_INSTRUCTIONS);
}

TEST(a_refusal_names_the_capability_that_would_do)
{
	const struct perf_event_attr attr = { 0 };
	const struct op_perf_scope cpu = { .pid = -1 };
	OP_AUTO(op_error) *upstream = op_perf_permission_error(EACCES, "cycles", &attr, cpu, 2);
	OP_AUTO(op_error) *debian = op_perf_permission_error(EACCES, "cycles", &attr, cpu, 3);

	assert_non_null(strstr(upstream->message, "CAP_PERFMON"));
	assert_non_null(strstr(debian->message, "CAP_SYS_ADMIN"));
	assert_null(strstr(debian->message, "CAP_PERFMON"));
}

TEST(cycles_fall_back_at_the_like_rate_and_say_so)
{
	MACHINE(virtual, no_pmu, without_counters);
	MACHINE(mute, plain_pmu, without_interrupts);

	assert_ok(ask(&virtual, "cpu_clk_unhalted:4000000:0:0:1"));
	assert_string_equal(virtual.event->info.requested, "CPU_CLK_UNHALTED:4000000");
	assert_string_equal(virtual.event->spec, "cpu-clock:2000000:0:0:1");
	assert_true(virtual.attr->exclude_kernel && !virtual.attr->freq);
	assert_said(virtual, "cpu-clock at 500 Hz");
	assert_ok(ask(&virtual, "PM_CYC_GRP12:50000"));
	assert_int_equal(virtual.attr->sample_period, 250000);
	assert_ok(ask(&virtual, "RTC_INTERRUPTS:1024"));
	assert_int_equal(virtual.attr->sample_period, 976562);
	assert_ok(ask(&virtual, "cycles,cpu-clock"));
	assert_int_equal(virtual.list->events.count, 1);
	assert_ok(ask(&mute, "cycles"));
	assert_string_equal(mute.event->info.name, "cpu-clock");
}

TEST(nothing_else_falls_back)
{
	MACHINE(virtual, no_pmu, without_counters);
	MACHINE(real, plain_pmu, with_counters);
	MACHINE(mute, plain_pmu, without_interrupts);

	assert_error(ask(&virtual, "cycles,INST_RETIRED:6000"), "cannot count INST_RETIRED");
	assert_error(ask(&virtual, "ref-cycles"), "no hardware counters");
	assert_error(ask(&virtual, "L2_RQSTS:6000"), "cannot count L2_RQSTS");
	assert_error(ask(&virtual, "IBS_OP_ALL:50000"), "cannot count IBS_OP_ALL");
	assert_error(ask(&real, "llc-loads"), "cannot count LLC-loads");
	assert_error(ask(&mute, "instructions"), "can count instructions but not sample it");
}

TEST(a_plain_user_gets_user_space_and_is_told_once)
{
	MACHINE(machine, no_pmu, for_plain_user);

	assert_ok(ask(&machine, "cpu-clock,faults:1:0:1:1"));
	assert_true(machine.attr->exclude_kernel && !machine.attr->exclude_user);
	assert_int_equal(machine.event[1].info.flags, OP_EVENT_USER);
	assert_said(machine, "user space only");
	assert_int_equal(strchr(op_buf_text(&machine.notices), '\n')[1], '\0');
	assert_ok(ask(&machine, "cycles:u"));
	assert_null(strstr(op_buf_text(&machine.notices), "user space only"));
	assert_error(ask(&machine, "cpu-clock:k"), "no permission");
	assert_error(ask(&machine, "context-switches"), "no permission");
	machine.options.whole_cpus = true;
	assert_error(ask(&machine, NULL), "on the whole machine");
}

TEST(bad_specifications_name_their_fault)
{
	static const char *const cases[][2] = {
		{ " , ", "is empty" },
		{ ":1000", "no name" },
		{ "cycles:0", "above 0" },
		{ "cycles:-5", "above 0" },
		{ "cycles:9223372036854775808", "above 0" },
		{ "cycles:10", "at least 500" },
		{ "cpu-clock:999", "at least 10000 nanoseconds" },
		{ "cycles:1000:3", "no unit mask \"3\"" },
		{ "cycles:1000:0:2", "KERNEL must be 0 or 1" },
		{ "cycles:1000:0:0:0", "count nothing" },
		{ "cycles:1000:0:1:1:1", "too many fields" },
		{ "cycles:pppp", "most precise" },
		{ "cs:u", "only in the kernel" },
		{ "cpu/event=1", "second slash" },
		{ "cpu/event=1/x", "cannot follow" },
		{ "cpu/evnet=1/", "its terms are event, inv, ldlat, umask" },
		{ "cpu/umask=0x100/", "umask is at most 0xff" },
		{ "cpu/event=one/", "needs a number" },
		{ "cpu/asking/", "needs umask=NUMBER" },
		{ "pwoer/energy-pkg/", "did you mean power?" },
		{ "instrutcions", "did you mean instructions?" },
		{ "mem-laods", "did you mean mem-loads?" },
		{ "energy-pkg", "did you mean power/energy-pkg/?" },
		{ "cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs",
		  "at most 24" },
	};
	MACHINE(machine, plain_pmu, with_counters);

	for (size_t i = 0; i < OP_ARRAY_SIZE(cases); i++)
		assert_error(ask(&machine, cases[i][0]), cases[i][1]);
}

TEST(sysfs_terms_and_raw_codes_land_in_their_bits)
{
	MACHINE(machine, plain_pmu, with_counters);

	assert_ok(
		ask(&machine, "CPU/event=0x1c2,umask=3,inv/u, cpu/mem-loads,ldlat=30/:7, R0x1A8"));
	assert_int_equal(machine.list->events.count, 3);
	assert_int_equal(machine.attr->config, 0x1008003c2);
	assert_true(machine.attr->exclude_kernel);
	assert_int_equal(machine.event[1].targets.items[0].attr.config, 0x1cd);
	assert_int_equal(machine.event[1].targets.items[0].attr.config1, 30);
	assert_int_equal(machine.event[1].info.count, 7);
	assert_string_equal(machine.event[2].info.name, "r1a8");
	assert_ok(ask(&machine, "r2e:1000:0x41"));
	assert_int_equal(machine.attr->config, 0x412e);
	assert_ok(ask(&machine, "cpu/asking,umask=2,name=mine,period=5000/"));
	assert_string_equal(machine.event->info.name, "mine");
	assert_true(machine.attr->config == 0x201 && machine.attr->sample_period == 5000);
}

TEST(a_sockets_counter_is_for_whole_cpus)
{
	MACHINE(machine, plain_pmu, with_counters);

	machine.options.counting = true;
	assert_error(ask(&machine, "power/energy-pkg/"), "--system-wide");
	machine.options.whole_cpus = true;
	assert_ok(ask(&machine, "power/energy-pkg/"));
	assert_string_equal(machine.event->unit, "Joules");
	assert_int_equal(machine.event->scale * 100, 25);
	assert_int_equal(machine.event->targets.items[0].cpus.count, 2);
}

TEST(precision_is_what_the_cpu_has)
{
	MACHINE(x86, plain_pmu, with_counters);
	MACHINE(arm, arm_pmu, with_counters);

	assert_ok(ask(&x86, "cycles:100000:P"));
	assert_true(x86.attr->precise_ip == 2 && x86.event->info.flags & OP_EVENT_PRECISE);
	assert_ok(ask(&x86, "cycles:up"));
	assert_int_equal(x86.attr->precise_ip, 1);
	assert_error(ask(&x86, "cycles:ppp"), "as precisely as :ppp");
	assert_error(ask(&arm, "cycles:p"), "as precisely as :p");
	assert_ok(ask(&arm, "cycles:P"));
	assert_false(arm.event->info.flags & OP_EVENT_PRECISE);
}

TEST(a_hybrid_cpu_counts_on_each_kind_of_core)
{
	MACHINE(machine, hybrid_pmu, with_counters);

	assert_ok(ask(&machine, "instructions,r3c,cpu/event=5/,cpu-clock"));
	const struct op_event_target *targets = machine.event->targets.items;

	assert_int_equal(targets[0].attr.config, (uint64_t)TYPE_ATOM << 32 | 1);
	assert_int_equal(targets[1].attr.config, (uint64_t)PERF_TYPE_RAW << 32 | 1);
	assert_true(op_cpu_list_has(&targets[0].cpus, 7) && !op_cpu_list_has(&targets[0].cpus, 3));
	assert_true(op_cpu_list_has(&targets[1].cpus, 3) && !op_cpu_list_has(&targets[1].cpus, 4));
	assert_int_equal(machine.event[1].targets.items[0].attr.type, TYPE_ATOM);
	assert_int_equal(machine.event[1].targets.count, 2);
	assert_int_equal(machine.event[2].targets.count, 2);
	assert_int_equal(machine.event[3].targets.count, 1);
	assert_int_equal(machine.notices.count, 0);

	assert_ok(ask(&machine, "bus-cycles,slots"));
	assert_said(machine, "bus-cycles is counted only on the cpu_core cores");
	assert_said(machine, "slots is counted only on the cpu_core cores");
}

TEST(arm_keeps_its_own_meanings_and_older_kernels_work)
{
	MACHINE(machine, arm_pmu, as_older_arm);

	assert_ok(ask(&machine, "CPU_CYCLES,BR_PRED:1000"));
	assert_int_equal(machine.event->targets.count, 2);
	assert_int_equal(machine.attr->config, PERF_COUNT_HW_CPU_CYCLES);
	assert_int_equal(machine.event[1].targets.items[0].attr.type, TYPE_LITTLE);
	assert_int_equal(machine.event[1].targets.items[1].attr.type, TYPE_BIG);
	assert_int_equal(machine.event[1].targets.items[1].attr.config, 0x12);
}

/* The codes are those of Intel's Software Developer's Manual. */
TEST(a_models_events_take_masks_by_name_and_number)
{
#if defined(HAVE_PFM) && defined(__x86_64__)
	static const char *const same[] = { "L2_RQSTS:5000:MISS", "l2_rqsts:5000:0x3f",
					    "l2_rqsts.miss", "skl::L2_RQSTS:miss" };
	MACHINE(machine, no_pmu, without_counters);

	machine.options.cpu_type = "i386/skylake";
	for (size_t i = 0; i < OP_ARRAY_SIZE(same); i++) {
		assert_ok(ask(&machine, same[i]));
		assert_int_equal(machine.attr->config & 0xffff, 0x3f24);
		assert_int_equal(machine.event->info.unit_mask, 0x3f);
		assert_true(*machine.event->info.unit_mask_description);
	}
	assert_ok(ask(&machine, "UOPS_ISSUED:ANY+c=1+i"));
	assert_int_equal(machine.attr->config & 0xff80ffff, 0x0180010e);
	assert_error(ask(&machine, "L2_RQSTS:5000:NONE"), "it has DEMAND_DATA_RD_MISS");
	assert_error(ask(&machine, "L2_RQSTS:5000:MISS+u=1"), "cannot take");
	assert_error(ask(&machine, "UOPS_ISUED"), "did you mean UOPS_ISSUED?");
	machine.options.cpu_type = "x86-64/hammer";
	assert_ok(ask(&machine, "DATA_CACHE_REFILLS:5000:0x06"));
	assert_int_equal(machine.attr->config & 0xffff, 0x0642);
#else
	print_message("needs libpfm4's tables for x86\n");
	skip();
#endif
}

/* The codes are those that OProfile 1.4 programs, less the bits that enable a counter. */
TEST(oprofiles_names_and_numeric_masks_keep_their_codes)
{
#if defined(HAVE_PFM) && defined(__x86_64__)
	static const struct {
		const char *cpu_type, *spec;
		uint64_t code;
	} cases[] = {
		{ "i386/skylake", "l2_rqsts:200003:0x42", 0x4224 },
		{ "i386/skylake", "l2_rqsts:200003:0x41", 0x4124 },
		{ "i386/skylake", "l2_rqsts:200003:0x99", 0x9924 },
		{ "i386/skylake", "cycle_activity:200003:0x4", 0x04a3 },
		{ "i386/skylake", "uops_issued:200003:0x1+c=1+i", 0x0180010e },
		{ "i386/skylake", "l1d_replacement:200003", 0x0151 },
		{ "i386/skylake", "l1d_replacement:200003:0x1", 0x0151 },
		{ "i386/skylake", "fp_assist_any:200003:any", 0x01001eca },
		{ "i386/skylake", "itlb_itlb_flush:200003", 0x01ae },
		{ "i386/skylake", "idq:200003:ms_cycles", 0x01003079 },
		{ "i386/skylake", "cpu_clk_unhalted:200003:0x3", 0x0300 },
		{ "i386/skylake", "mem_inst_retired:200003:all_loads_pebs", 0x81d0 },
		{ "i386/skylake", "l2_rqsts:200003", 0x2124 },
		{ "i386/skylake", "dtlb_load_misses:200003", 0x0108 },
		{ "i386/skylake", "idq:200003:0", 0x0479 },
		{ "i386/skylake", "idq:200003:c=1", 0x01000479 },
		{ "i386/skylake", "cycle_activity:200003", 0x040004a3 },
		{ "i386/skylake", "offcore_requests:200003", 0x80b0 },
		{ "i386/skylake", "uops_retired:200003", 0x02c2 },
		{ "i386/haswell", "icache:200003", 0x0280 },
		{ "i386/haswell", "mem_uops_retired:200003", 0x11d0 },
		{ "x86-64/family10", "DATA_CACHE_REFILLS_FROM_L2_OR_NORTHBRIDGE:5000", 0x1e42 },
		{ "x86-64/family10", "MAB_REQS:5000", 0x0068 },
		{ "i386/haswell", "l2_rqsts:200003:0x30", 0x3024 },
		{ "i386/haswell", "UNHALTED_REFERENCE_CYCLES:200003:0x1",
		  PERF_COUNT_HW_REF_CPU_CYCLES },
		{ "i386/haswell", "l2_demand_rqsts_wb_hit:200003:0x50", 0x5027 },
		{ "x86-64/family10", "DISPATCHED_FPU_OPS:5000:0x3f", 0x3f00 },
		{ "x86-64/family10", "READ_REQUEST_L3_CACHE:5000:0x17", 0x4000017e0 },
		{ "x86-64/family10", "DR0_BREAKPOINTS:5000:0", 0x00dc },
	};
	MACHINE(machine, no_pmu, without_counters);

	for (size_t i = 0; i < OP_ARRAY_SIZE(cases); i++) {
		machine.options.cpu_type = cases[i].cpu_type;
		assert_ok(ask(&machine, cases[i].spec));
		assert_int_equal(machine.attr->config & ~UINT64_C(0x530000), cases[i].code);
		assert_int_equal(machine.attr->precise_ip > 0, !!strstr(cases[i].spec, "_pebs"));
	}
	machine.options.cpu_type = "i386/skylake";
	assert_error(ask(&machine, "l2_rqsts:200003:0x142"), "cannot take");
	assert_error(ask(&machine, "l1d_replaced:200003"), "unknown event");
#else
	print_message("needs libpfm4's tables for x86\n");
	skip();
#endif
}

TEST(the_catalog_holds_only_what_opens)
{
	MACHINE(machine, plain_pmu, with_counters);
	OP_AUTO(op_catalog) *catalog = NULL;

	assert_ok(op_catalog_create(&machine.options, &catalog));
	assert_true(catalog->has_counters);
	assert_non_null(op_catalog_find(catalog, "CPU_CLK_UNHALTED"));
	assert_non_null(op_catalog_find(catalog, "mem-loads"));
	assert_null(op_catalog_find(catalog, "LLC-loads"));
	const struct op_catalog_entry *energy = op_catalog_find(catalog, "power/energy-pkg/");

	assert_true(energy && energy->shared && !energy->can_sample);
}

TEST(a_formatted_specification_parses_to_the_same)
{
	static const char *const names[] = { "cycles", "cpu/a=1,b/", "skl::X", "X.Y" };
	static const char *const masks[] = { "0", "0x41", "MISS", "A+c=1" };
	OP_AUTO_INTERNER strings = { 0 };
	uint64_t seed = 1;

	for (int i = 0; i < 2000; i++) {
		bool counting = test_random(&seed, 2);
		uint64_t modes = 1 + test_random(&seed, 3);
		struct op_event_spec again, spec = {
			.name = names[test_random(&seed, OP_ARRAY_SIZE(names))],
			.unit_mask = masks[test_random(&seed, OP_ARRAY_SIZE(masks))],
			.count = counting ? 0 : test_random(&seed, 3),
			.kernel = modes & 1,
			.user = modes & 2,
			.precision = (unsigned)test_random(&seed, 4),
			.best_precision = test_random(&seed, 2),
		};
		OP_AUTO_FREE char *text = op_event_spec_format(&spec, counting);

		assert_ok(op_event_spec_parse(text, counting, &strings, &again));
		assert_string_equal(again.name, spec.name);
		assert_string_equal(again.unit_mask, spec.unit_mask);
		assert_true(again.count == spec.count && again.kernel == spec.kernel &&
			    again.user == spec.user && again.precision == spec.precision &&
			    again.best_precision == spec.best_precision);
	}
}

TEST(cpu_lists_and_names)
{
	static const char *const bad[] = { "a", "3-1", "1-", "-1", "0-65536", "1-2-3" };
	OP_AUTO_FREE struct op_u32_vec cpus = { 0 };
	OP_AUTO_FREE char *x86 = op_cpu_name_parse("cpu family\t: 6\nmodel name\t: A CPU: fast\n");
	OP_AUTO_FREE char *arm = op_cpu_name_parse("CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n");

	assert_ok(op_cpu_list_parse("5, 0,2-3,3\n", &cpus));
	assert_int_equal(cpus.count, 4);
	assert_memory_equal(cpus.items, ((uint32_t[]){ 0, 2, 3, 5 }), 4 * sizeof(uint32_t));
	for (size_t i = 0; i < OP_ARRAY_SIZE(bad); i++)
		assert_error(op_cpu_list_parse(bad[i], &cpus), "not a list of CPUs");
	assert_string_equal(x86, "A CPU: fast");
	assert_string_equal(arm, "ARM Neoverse N1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(default_is_cycles_or_else_the_timer),
		cmocka_unit_test(guests_are_left_out_wherever_the_pmu_can),
		cmocka_unit_test(a_refusal_names_the_capability_that_would_do),
		cmocka_unit_test(cycles_fall_back_at_the_like_rate_and_say_so),
		cmocka_unit_test(nothing_else_falls_back),
		cmocka_unit_test(a_plain_user_gets_user_space_and_is_told_once),
		cmocka_unit_test(bad_specifications_name_their_fault),
		cmocka_unit_test(sysfs_terms_and_raw_codes_land_in_their_bits),
		cmocka_unit_test(a_sockets_counter_is_for_whole_cpus),
		cmocka_unit_test(precision_is_what_the_cpu_has),
		cmocka_unit_test(a_hybrid_cpu_counts_on_each_kind_of_core),
		cmocka_unit_test(arm_keeps_its_own_meanings_and_older_kernels_work),
		cmocka_unit_test(a_models_events_take_masks_by_name_and_number),
		cmocka_unit_test(oprofiles_names_and_numeric_masks_keep_their_codes),
		cmocka_unit_test(the_catalog_holds_only_what_opens),
		cmocka_unit_test(a_formatted_specification_parses_to_the_same),
		cmocka_unit_test(cpu_lists_and_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
