/* The one place where settings become the options of a recorder and of its sampler. */
#ifndef OPD_SERVICE_SETTINGS_H
#define OPD_SERVICE_SETTINGS_H

#include "daemon/source/perf/sampler.h"
#include "libop/control/settings.h"

/*
 * As opd_recorder_create(), with what the settings decide of `options` filled in, and with their
 * facts. `image_filter` starts empty, and the caller releases it after the recorder.
 */
OP_MUST_CHECK struct op_error *opd_recorder_from_settings(const struct op_settings *settings,
							  struct opd_recorder_options options,
							  struct op_string_vec *image_filter,
							  struct opd_recorder **ret);
/* The same for opd_sampler_create(). The target and the flush interval are the caller's to set. */
OP_MUST_CHECK struct op_error *opd_sampler_from_settings(const struct op_settings *settings,
							 struct opd_sampler_options options,
							 struct opd_sampler **ret);

#endif
