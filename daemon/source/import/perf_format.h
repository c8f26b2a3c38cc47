/* The numbers of the perf.data format, as perf.data-file-format.txt in Linux's source has them. */
#ifndef OPD_SOURCE_IMPORT_PERF_FORMAT_H
#define OPD_SOURCE_IMPORT_PERF_FORMAT_H

#define OPD_PERF_MAGIC "PERFILE2"

enum { OPD_PERF_PIPE_HEADER_SIZE = 16, OPD_PERF_FILE_HEADER_SIZE = 104 };

/* Records that perf adds to the kernel's. */
enum opd_perf_record_type {
	OPD_PERF_FIRST_OWN_TYPE = 64,
	OPD_PERF_ATTR = 64,
	OPD_PERF_TRACING_DATA = 66,
	OPD_PERF_BUILD_ID = 67,
	OPD_PERF_FINISHED_ROUND = 68,
	OPD_PERF_AUXTRACE = 71,
	OPD_PERF_EVENT_UPDATE = 78,
	OPD_PERF_FEATURE = 80,
	OPD_PERF_COMPRESSED = 81,
	OPD_PERF_FINISHED_INIT = 82,
	OPD_PERF_COMPRESSED2 = 83,
	/* Far beyond any that is in use, so it is not a later perf's but damage. */
	OPD_PERF_IMPOSSIBLE_TYPE = 256,
};

enum opd_perf_feature {
	OPD_FEATURE_BUILD_ID = 2,
	OPD_FEATURE_HOSTNAME = 3,
	OPD_FEATURE_OSRELEASE = 4,
	OPD_FEATURE_ARCH = 6,
	OPD_FEATURE_NRCPUS = 7,
	OPD_FEATURE_CPUDESC = 8,
	OPD_FEATURE_CMDLINE = 11,
	OPD_FEATURE_EVENT_DESC = 12,
	OPD_FEATURE_DIR_FORMAT = 24,
	OPD_FEATURE_CLOCK_DATA = 29,
	OPD_FEATURE_BITS = 256,
};

#define OPD_PERF_KERNEL_PATH "[kernel.kallsyms]"

#endif
