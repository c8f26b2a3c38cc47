/* The walk of walk.h, for a thread that is blocked. */
#include "daemon/frames/runtime/blocked.h"

#include "daemon/frames/runtime/ruby/ruby.h"
#include "daemon/frames/runtime/ruby/walk.h"

OPD_BLOCKED_CAPTURE(opd_ruby_capture_blocked)
