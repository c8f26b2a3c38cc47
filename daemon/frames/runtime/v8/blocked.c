/* The walk of walk.h, for a thread that is blocked. */
#include "daemon/frames/runtime/blocked.h"

#include "daemon/frames/runtime/v8/v8.h"
#include "daemon/frames/runtime/v8/walk.h"

OPD_BLOCKED_CAPTURE(opd_v8_capture_blocked)
