#include "daemon/frames/runtime/hotspot/jvm.h"
#include "daemon/frames/runtime/perl/perl.h"
#include "daemon/frames/runtime/php/php.h"
#include "daemon/frames/runtime/python/python.h"
#include "daemon/frames/runtime/ruby/ruby.h"
#include "daemon/frames/runtime/runtime.h"
#include "daemon/frames/runtime/v8/v8.h"

const struct opd_language *const opd_languages[] = {
	&opd_hotspot, &opd_perl, &opd_php, &opd_python, &opd_ruby, &opd_v8, NULL,
};
