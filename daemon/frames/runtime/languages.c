#include "daemon/frames/runtime/runtime.h"

const struct opd_language *const opd_languages[] = {
	NULL,
};
