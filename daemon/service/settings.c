#include "daemon/service/settings.h"

#include "daemon/source/perf/grant.h"
#include "daemon/source/waits/hooked.h"
#include "daemon/source/waits/polled.h"
#include "libop/base/clock.h"
#include "libop/base/text.h"

_Static_assert(OP_SETTING_MAX_DEPTH == OPD_MAX_STACK_DEPTH, "--callgraph has the same limit");
_Static_assert(OP_SETTING_USUAL_DEPTH == OPD_DEFAULT_STACK_DEPTH, "--wall has the depth of -g");
_Static_assert(OP_SETTING_MAX_STACK_SIZE == OPD_MAX_STACK_SIZE, "--stack-size has the same limit");

static enum opd_unwind_mode unwind_mode(const struct op_settings *settings)
{
	return settings->unwind_fp ? OPD_UNWIND_FP : OPD_UNWIND_DWARF;
}

struct op_error *opd_recorder_from_settings(const struct op_settings *settings,
					    struct opd_recorder_options options,
					    struct op_string_vec *image_filter,
					    struct opd_recorder **ret)
{
	if (settings->image_filter)
		op_split(settings->image_filter, ',', image_filter);
	options.collect = (struct opd_collect_options){
		.separate_thread = settings->separate & OP_SEPARATE_THREAD,
		.separate_cpu = settings->separate & OP_SEPARATE_CPU,
		.stack_depth = op_settings_stack_depth(settings),
		.unwind = unwind_mode(settings),
		.keep_code = settings->keep_code,
		.conceals_kernel = options.collect.conceals_kernel,
		.image_filter = *image_filter,
		/* So that sealing moves no sample into another minute. */
		.window_ns = OP_MINUTE,
	};
	options.keep =
		(struct op_keep_options){ (enum op_keep_mode)settings->keep, settings->keep_quota };
	OP_TRY(opd_recorder_create(&options, ret));

	struct opd_pipeline *pipeline = opd_recorder_pipeline(*ret);

	opd_pipeline_set_fact(pipeline, OP_FACT_GROUPING,
			      settings->separate & OP_SEPARATE_KERNEL ? "kernel" :
			      settings->separate & OP_SEPARATE_LIB    ? "lib" :
									"none");
	if (settings->vmlinux)
		opd_pipeline_set_fact(pipeline, OP_FACT_VMLINUX, settings->vmlinux);
	return NULL;
}

struct op_error *opd_sampler_from_settings(const struct op_settings *settings,
					   struct opd_sampler_options options,
					   struct opd_sampler **ret)
{
	options.stack_depth = op_settings_stack_depth(settings);
	options.unwind = unwind_mode(settings);
	options.stack_size = (uint32_t)settings->stack_size;
	options.ring_size = (size_t)settings->ring_size;
	options.create_waits =
		options.grant->wait_hooks ? opd_hooked_waits_create : opd_polled_waits_create;
	return opd_sampler_create(&options, ret);
}
