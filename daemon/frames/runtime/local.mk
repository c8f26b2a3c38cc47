dist_doc_DATA += doc/runtimes.md

libopd_a_SOURCES += \
	daemon/frames/runtime/blocked.h \
	daemon/frames/runtime/builds.c \
	daemon/frames/runtime/builds.h \
	daemon/frames/runtime/exports.c \
	daemon/frames/runtime/exports.h \
	daemon/frames/runtime/hotspot/blobs.c \
	daemon/frames/runtime/hotspot/collections.c \
	daemon/frames/runtime/hotspot/edges.c \
	daemon/frames/runtime/hotspot/hotspot.c \
	daemon/frames/runtime/hotspot/inlining.c \
	daemon/frames/runtime/hotspot/jvm.h \
	daemon/frames/runtime/hotspot/layout.c \
	daemon/frames/runtime/hotspot/layout.h \
	daemon/frames/runtime/hotspot/methods.c \
	daemon/frames/runtime/hotspot/nmethod.c \
	daemon/frames/runtime/hotspot/step.c \
	daemon/frames/runtime/hotspot/stubs.c \
	daemon/frames/runtime/languages.c \
	daemon/frames/runtime/late.c \
	daemon/frames/runtime/late.h \
	daemon/frames/runtime/main_script.c \
	daemon/frames/runtime/main_script.h \
	daemon/frames/runtime/perl/layout.h \
	daemon/frames/runtime/perl/main_script.c \
	daemon/frames/runtime/perl/perl.c \
	daemon/frames/runtime/perl/blocked.c \
	daemon/frames/runtime/perl/perl.h \
	daemon/frames/runtime/perl/walk.h \
	daemon/frames/runtime/php/capture.c \
	daemon/frames/runtime/php/frames.c \
	daemon/frames/runtime/php/layout.h \
	daemon/frames/runtime/php/loops.c \
	daemon/frames/runtime/php/php.h \
	daemon/frames/runtime/php/versions.c \
	daemon/frames/runtime/php/walk.h \
	daemon/frames/runtime/prompt.c \
	daemon/frames/runtime/prompt.h \
	daemon/frames/runtime/python/capture.c \
	daemon/frames/runtime/python/frames.c \
	daemon/frames/runtime/python/layout.h \
	daemon/frames/runtime/python/lines.c \
	daemon/frames/runtime/python/python.h \
	daemon/frames/runtime/python/versions.c \
	daemon/frames/runtime/python/walk.h \
	daemon/frames/runtime/read_cache.c \
	daemon/frames/runtime/read_cache.h \
	daemon/frames/runtime/ruby/frames.c \
	daemon/frames/runtime/ruby/layout.h \
	daemon/frames/runtime/ruby/names.c \
	daemon/frames/runtime/ruby/blocked.c \
	daemon/frames/runtime/ruby/ruby.h \
	daemon/frames/runtime/ruby/walk.h \
	daemon/frames/runtime/ruby/versions.c \
	daemon/frames/runtime/runtime.c \
	daemon/frames/runtime/runtime.h \
	daemon/frames/runtime/scripts.c \
	daemon/frames/runtime/scripts.h \
	daemon/frames/runtime/v8/capture.h \
	daemon/frames/runtime/v8/code.c \
	daemon/frames/runtime/v8/frames.c \
	daemon/frames/runtime/v8/functions.c \
	daemon/frames/runtime/v8/heap.c \
	daemon/frames/runtime/v8/layout.c \
	daemon/frames/runtime/v8/maglev.c \
	daemon/frames/runtime/v8/positions.c \
	daemon/frames/runtime/v8/safepoints.c \
	daemon/frames/runtime/v8/blocked.c \
	daemon/frames/runtime/v8/v8.h \
	daemon/frames/runtime/v8/walk.h \
	daemon/frames/runtime/vms.c \
	daemon/frames/runtime/vms.h

libtest_a_SOURCES += tests/unit/jvm_model.c tests/unit/jvm_model.h
unit_tests += tests/unit/hotspot_test
