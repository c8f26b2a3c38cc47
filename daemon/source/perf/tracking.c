#include "daemon/source/perf/tracking.h"

#include <errno.h>
#include <time.h>

#include "daemon/source/perf/leak.h"
#include "libop/base/file.h"
#include "libop/event/open.h"

void opd_attr_prepare(struct perf_event_attr *attr, const struct opd_features *features)
{
	attr->size = sizeof(*attr);
	attr->disabled = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
	attr->sample_id_all = 1;
	attr->sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
			    (features->lost_count ? PERF_FORMAT_LOST : 0);
}

struct perf_event_attr opd_tracking_attr(const struct opd_features *features)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.cgroup = features->cgroup,
		.ksymbol = features->ksymbol,
	};

	opd_attr_prepare(&attr, features);
	return attr;
}

static bool is_understood(struct opd_features features)
{
	struct perf_event_attr attr = opd_tracking_attr(&features);

	/* A kernel built without cgroup support takes the record, and refuses the sample field. */
	if (features.cgroup)
		attr.sample_type |= PERF_SAMPLE_CGROUP;

	OP_AUTO_CLOSE int fd = op_perf_open(&attr, (struct op_perf_scope){ .cpu = -1 });

	return fd >= 0 || errno != EINVAL;
}

static bool has_openat2(void)
{
	OP_AUTO_CLOSE int fd = op_file_find_in_root(AT_FDCWD, ".", 0);

	/* Older seccomp profiles refuse a call that they do not know with EPERM. */
	return fd >= 0 || (errno != ENOSYS && errno != EPERM);
}

struct opd_features opd_features_probe(void)
{
	struct opd_features features = { .lost_count = true, .cgroup = true };

	if (!is_understood(features))
		features = (struct opd_features){
			.lost_count = is_understood((struct opd_features){ .lost_count = true }),
			.cgroup = is_understood((struct opd_features){ .cgroup = true }),
		};
	features.ksymbol = opd_kernel_keeps_records_apart();
	features.openat2 = has_openat2();
	return features;
}

void opd_features_note(const struct opd_features *features, struct opd_pipeline *pipeline)
{
	if (!features->cgroup)
		opd_pipeline_note(
			pipeline,
			"this kernel gives samples no cgroup id (that takes Linux 5.7 and "
			"CONFIG_CGROUP_PERF), so reports cannot tell cgroups apart");
	if (!features->openat2)
		opd_pipeline_note(
			pipeline,
			"this kernel or sandbox has no openat2 (Linux 5.6), so files cannot "
			"be sought under a process's root: JIT code gets no names, nor do "
			"programs that /proc/PID/map_files does not give");
}

bool opd_totals_read(int fd, struct opd_totals *ret)
{
	*ret = (struct opd_totals){ 0 };
	return read(fd, ret, sizeof(*ret)) >= (ssize_t)offsetof(struct opd_totals, lost);
}
