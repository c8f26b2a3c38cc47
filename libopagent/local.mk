# This folder is under its own licence, and uses nothing from the rest of the tree.

opagentdir = $(libdir)/oprofile
opagentdocdir = $(docdir)/libopagent
pkgconfigdir = $(libdir)/pkgconfig

opagent_core = \
	libopagent/announce.c \
	libopagent/announce.h \
	libopagent/dump.c \
	libopagent/dump.h \
	libopagent/header.h \
	libopagent/records.c \
	libopagent/records.h \
	libopagent/sweep.c \
	libopagent/sweep.h
# They stay loaded, since the dump lasts as long as the process.
opagent_ldflags = $(AM_LDFLAGS) -Wl,-z,nodelete

opagent_LTLIBRARIES = libopagent/libopagent.la
libopagent_libopagent_la_SOURCES = $(opagent_core) libopagent/opagent.c
libopagent_libopagent_la_CFLAGS = $(AM_CFLAGS)
libopagent_libopagent_la_LDFLAGS = $(opagent_ldflags) -version-info 1:0:0 \
	-Wl,--version-script=$(srcdir)/libopagent/opagent.map
EXTRA_libopagent_libopagent_la_DEPENDENCIES = libopagent/opagent.map
include_HEADERS = libopagent/opagent.h

if HAVE_JVMTI
opagent_LTLIBRARIES += libopagent/libjvmti_oprofile.la
endif
libopagent_libjvmti_oprofile_la_SOURCES = $(opagent_core) \
	libopagent/java_names.c \
	libopagent/java_names.h \
	libopagent/jvmti.c
libopagent_libjvmti_oprofile_la_CFLAGS = $(AM_CFLAGS) $(JVMTI_CFLAGS)
libopagent_libjvmti_oprofile_la_LDFLAGS = $(opagent_ldflags) -module -avoid-version \
	-Wl,--version-script=$(srcdir)/libopagent/jvmti.map
EXTRA_libopagent_libjvmti_oprofile_la_DEPENDENCIES = libopagent/jvmti.map

pkgconfig_DATA = opagent.pc
opagent.pc: libopagent/opagent.pc.in Makefile
	$(AM_V_GEN)sed -e 's|@includedir[@]|$(includedir)|' -e 's|@libdir[@]|$(libdir)|' $< >$@
CLEANFILES += opagent.pc

dist_opagentdoc_DATA = libopagent/LICENSE
dist_man_MANS += doc/man/libopagent.3
dist_doc_DATA += doc/jit.md
EXTRA_DIST += libopagent/jvmti.map libopagent/opagent.map libopagent/opagent.pc.in
