/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The frames of V8, at the moment of a sample. */
#include "daemon/source/bpf/capture.bpf.h"

#include "daemon/frames/runtime/v8/walk.h"
