ACLOCAL_AMFLAGS = -I m4

# The build tree mirrors the installed one (bin/, lib/loopscope/), so the program finds its
# probes the same way in both.
probedir = $(bindir)/../lib/loopscope

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(builddir)/src
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden $(WARN_CFLAGS) $(app_cflags)

app_cflags = $(UV_CFLAGS) $(SQLITE_CFLAGS) $(MHD_CFLAGS) $(JANSSON_CFLAGS) $(DW_CFLAGS) \
	$(ZLIB_CFLAGS) $(SMARTCOLS_CFLAGS) $(CURSES_CFLAGS)
app_libs = $(UV_LIBS) $(SQLITE_LIBS) $(MHD_LIBS) $(JANSSON_LIBS) $(DW_LIBS) $(ZLIB_LIBS) \
	$(SMARTCOLS_LIBS) $(CURSES_LIBS) -lm

# Linked by the program and by the tests, so both run the same objects.
noinst_LIBRARIES = libapp.a
libapp_a_SOURCES = $(core_sources) $(recorder_sources)

# The part of the core that code inside the user's process needs.
core_sources = \
	src/core/base.h src/core/clock.c src/core/clock.h src/core/duration.c src/core/duration.h \
	src/core/error.c src/core/error.h src/core/histogram.c src/core/histogram.h \
	src/core/metric.c src/core/metric.h src/core/segment.h src/core/spool.c src/core/spool.h \
	src/core/stack.h

bin_PROGRAMS =
check_PROGRAMS = $(unit_tests)
noinst_PROGRAMS =
unit_tests =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE

# The default for every program without its own _SOURCES and _LDADD: a unit test.
LDADD = libapp.a $(app_libs) $(CMOCKA_LIBS)
TESTS = $(unit_tests)

include src/recorder/probes.am
include src/symbols/symbols.am
include src/store/store.am
include src/cli/cli.am
include src/loop/loop.am
include src/http/http.am
include src/export/export.am
include dashboards/web/web.am
include tools/packaging/packaging.am

# Under clang, the header's own NAPI_MODULE_INIT draws this warning.
lib_loopscope_probe_node_CFLAGS += -Wno-missing-prototypes
# It is compiled differently under --disable-node-probe.
$(lib_loopscope_preload_so_OBJECTS): config.status

# For tools/test. `unit-check` leaves out the probes, which cannot be built with sanitizers.
.PHONY: test-programs unit-check fuzzers
test-programs: all
	$(MAKE) $(AM_MAKEFLAGS) $(check_PROGRAMS)

unit-check: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) $(unit_tests)
	$(MAKE) $(AM_MAKEFLAGS) check-TESTS check_PROGRAMS="$(unit_tests)"

fuzzers: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) libapp.a
	$(MKDIR_P) tests/fuzz
	for source in $(srcdir)/tests/fuzz/fuzz-*.c; do \
		$(COMPILE) -fsanitize=fuzzer -o tests/fuzz/$$(basename $$source .c) $$source \
			libapp.a $(app_libs) || exit; \
	done
