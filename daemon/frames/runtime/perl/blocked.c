/* The walk of walk.h, for a thread that is blocked. */
#include "daemon/frames/runtime/blocked.h"

#include "daemon/frames/runtime/perl/perl.h"
#include "daemon/frames/runtime/perl/walk.h"

OPD_BLOCKED_CAPTURE(opd_perl_capture_blocked)
