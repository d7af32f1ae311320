# Headers and other tracked files are not listed: the tarball takes whatever git tracks.
ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(builddir)/src
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden $(WARN_CFLAGS) $(app_cflags)

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST =

# ---- Code that runs inside the user's process

core_sources = \
	src/core/clock.c src/core/duration.c src/core/error.c src/core/histogram.c src/core/number.c \
	src/core/metric.c src/core/part.c src/core/request.c src/core/script-role.c \
	src/core/spool.c src/core/utf8.c
recorder_sources = \
	src/probe/host/claim.c src/probe/host/got.c src/probe/host/object.c src/probe/host/peek.c \
	src/probe/host/process.c src/probe/host/signal.c src/probe/host/thread.c \
	src/probe/ledger/alarm.c src/probe/ledger/cpu.c src/probe/ledger/holds.c \
	src/probe/ledger/ledger.c src/probe/ledger/stall.c src/probe/ledger/stopwatch.c \
	src/probe/ledger/timeline.c src/probe/ledger/traffic.c \
	src/probe/recorder/hosted.c src/probe/recorder/identity.c \
	src/probe/recorder/recorder.c src/probe/sampler/call-target.c \
	src/probe/sampler/native.c src/probe/sampler/rhythm.c src/probe/sampler/sampler.c \
	src/probe/sampler/served.c \
	src/probe/sampler/watchdog.c src/probe/spool/frames.c src/probe/spool/prune.c \
	src/probe/spool/ring.c src/probe/spool/room.c src/probe/spool/sample-ring.c \
	src/probe/spool/segment-file.c src/probe/uv/bind.c src/probe/uv/chain.c \
	src/probe/uv/ghosts.c src/probe/uv/hooks.c src/probe/uv/phases.c src/probe/uv/pool-job.c \
	src/probe/uv/pool-queue.c src/probe/uv/pool-search.c src/probe/uv/pool.c
preload_sources = \
	src/probe/preload/libc-calls.c src/probe/preload/libuv-calls.c \
	src/probe/preload/node-guard.c src/probe/preload/preload.c src/probe/preload/series.c
node_sources = \
	src/probe/node/addon.c src/probe/node/api.c src/probe/node/calls.c src/probe/node/entry.c \
	src/probe/node/js-stack.c src/probe/node/late.c src/probe/node/outside.c \
	src/probe/node/queues.c src/probe/preload/addons.c src/probe/preload/attachment.c \
	src/probe/node/request-reader.c src/probe/node/request-table.c src/probe/node/requests.c \
	src/probe/node/surroundings.c \
	src/probe/node/scripts.c src/probe/node/sighting.c src/probe/node/stacks.c \
	src/probe/node/trace.c
target_sources = \
	src/target/cache.c
v8_sources = \
	src/v8/awaiters.c src/v8/heap.c src/v8/inlining.c src/v8/jobs.c src/v8/positions.c \
	src/v8/values.c src/v8/walk.c
loop_sources = \
	src/loop/drain.c src/loop/fifo.c src/loop/ids.c src/loop/io.c src/loop/lanes.c \
	src/loop/loop.c src/loop/phases.c src/loop/post.c src/loop/slab.c src/loop/timers.c

# ---- The program. The tests link the same objects.

app_cflags = $(UV_CFLAGS) $(SQLITE_CFLAGS) $(MHD_CFLAGS) $(JANSSON_CFLAGS) $(DW_CFLAGS) \
	$(ZLIB_CFLAGS) $(SMARTCOLS_CFLAGS) $(CURSES_CFLAGS)
app_libs = $(UV_LIBS) $(SQLITE_LIBS) $(MHD_LIBS) $(JANSSON_LIBS) $(DW_LIBS) $(ZLIB_LIBS) \
	$(SMARTCOLS_LIBS) $(CURSES_LIBS) -liberty -lm

bin_PROGRAMS = bin/loopscope
bin_loopscope_SOURCES = src/cli/main.c
bin_loopscope_LDADD = libapp.a $(app_libs)

noinst_LIBRARIES = libapp.a
libapp_a_SOURCES = $(core_sources) $(recorder_sources) $(v8_sources) $(target_sources) \
	$(loop_sources) \
	src/core/fingerprint.c src/core/format.c src/core/size.c \
	src/core/maps.c src/core/user-file.c src/target/image.c src/v8/code.c src/v8/isolate.c src/v8/stopped.c \
	src/probe/node/js-stack.c src/probe/node/scripts.c

libapp_a_SOURCES += $(launch_sources)
launch_sources = \
	src/launch/child.c src/launch/environment.c src/launch/files.c src/launch/private-spool.c \
	src/launch/probes.c src/launch/program.c src/launch/tree.c src/launch/witness.c

libapp_a_SOURCES += $(attach_sources)
attach_sources = \
	src/attach/glimpse.c src/attach/hold.c src/attach/inject.c src/attach/loops.c \
	src/attach/names.c \
	src/attach/observer.c src/attach/proc.c src/attach/settings.c src/attach/stretch.c \
	src/attach/subject.c src/attach/tether.c src/attach/watcher.c

libapp_a_SOURCES += $(collector_sources)
collector_sources = \
	src/collector/batch.c src/collector/collector.c src/collector/context.c \
	src/collector/deaths.c \
	src/collector/differ.c src/collector/follower.c src/collector/gaps.c src/collector/notes.c \
	src/collector/pidfds.c src/collector/reader.c src/collector/records.c \
	src/collector/service-name.c src/collector/stacks.c src/collector/unseen.c

libapp_a_SOURCES += $(symbols_sources)
symbols_sources = \
	src/symbols/builder.c src/symbols/files/cache.c src/symbols/files/paths.c \
	src/symbols/native/address-space.c src/symbols/native/debug-info.c \
	src/symbols/native/demangle.c src/symbols/native/elf-file.c \
	src/symbols/native/frame-pointer.c src/symbols/native/module.c src/symbols/native/native.c \
	src/symbols/native/node-names.c src/symbols/native/phase.c \
	src/symbols/native/symbol-table.c \
	src/symbols/native/unwind.c src/symbols/raw-frames.c src/symbols/script/functions.c \
	src/symbols/script/lexer.c src/symbols/script/names.c src/symbols/script/outline.c \
	src/symbols/script/scripts.c src/symbols/script/stack.c src/symbols/script/version.c \
	src/symbols/source-map/base64.c src/symbols/source-map/json-reader.c \
	src/symbols/source-map/map-url.c src/symbols/source-map/mappings.c \
	src/symbols/source-map/source-file.c src/symbols/source-map/source-map.c \
	src/symbols/source-map/source-paths.c src/symbols/symbols.c src/symbols/syscalls.c

libapp_a_SOURCES += $(store_sources)
store_sources = \
	src/store/blob.c src/store/copy.c src/store/interval.c src/store/log.c src/store/read-intervals.c \
	src/store/read-runs.c src/store/read-stalls.c src/store/retention.c src/store/rollup.c \
	src/store/rows.c src/store/service-totals.c src/store/sql.c src/store/store.c \
	src/store/tiers.c src/store/withheld.c src/store/write-intervals.c src/store/write-runs.c \
	src/store/write-samples.c src/store/write-stalls.c

libapp_a_SOURCES += $(query_sources)
query_sources = \
	src/query/budget.c src/query/ignores.c src/query/instant.c src/query/intervals/delay.c \
	src/query/intervals/distribution.c src/query/intervals/lag.c \
	src/query/intervals/overhang.c src/query/intervals/overview.c src/query/intervals/series.c \
	src/query/intervals/sweep.c src/query/intervals/usage.c src/query/kind.c src/query/runs.c \
	src/query/scope.c src/query/selector.c

libapp_a_SOURCES += $(analysis_sources)
analysis_sources = \
	src/analysis/amount.c src/analysis/causes/advice.c src/analysis/causes/cause.c \
	src/analysis/causes/classify.c src/analysis/causes/clue.c src/analysis/causes/culprit.c \
	src/analysis/causes/diagnosis.c src/analysis/causes/explain.c src/analysis/causes/judge.c \
	src/analysis/causes/related.c src/analysis/causes/request.c \
	src/analysis/causes/source.c src/analysis/causes/split.c \
	src/analysis/check.c src/analysis/diff.c src/analysis/dump.c \
	src/analysis/findings/breakdown.c \
	src/analysis/findings/deaths.c src/analysis/findings/findings.c \
	src/analysis/findings/saturation.c src/analysis/findings/trend.c src/analysis/listing.c \
	src/analysis/phrase.c src/analysis/profile/flame.c src/analysis/profile/hot.c \
	src/analysis/profile/routes.c src/analysis/profile/samples.c \
	src/analysis/report.c src/analysis/settle.c src/analysis/stacks/catalogue.c \
	src/analysis/stacks/role.c src/analysis/stalls.c src/analysis/totals.c

libapp_a_SOURCES += $(render_sources)
render_sources = \
	src/render/json/cause.c src/render/json/charts.c src/render/json/documents.c \
	src/render/json/dump.c src/render/json/print.c src/render/json/lists.c \
	src/render/json/report.c src/render/json/stalls.c \
	src/render/json/stress.c src/render/json/values.c src/render/text/cause.c \
	src/render/text/check.c src/render/text/diff.c src/render/text/dump.c \
	src/render/text/histogram.c \
	src/render/text/hot.c src/render/text/list.c src/render/text/parts.c src/render/text/report.c \
	src/render/text/stalls.c src/render/text/stress.c src/render/text/table.c \
	src/render/text/terminal.c src/render/text/top.c

libapp_a_SOURCES += $(export_sources)
export_sources = \
	src/export/assets.c src/export/destination.c src/export/export.c src/export/formats/csv.c \
	src/export/formats/folded.c src/export/formats/hgrm.c src/export/formats/otlp.c \
	src/export/formats/pprof.c src/export/formats/sqlite.c src/export/formats/trace.c \
	src/export/html.c src/export/labels.c src/export/plain.c src/export/protobuf.c src/export/tally.c

libapp_a_SOURCES += $(http_sources)
http_sources = \
	src/http/connections/access.c src/http/connections/clients.c \
	src/http/connections/listener.c src/http/connections/peer.c src/http/download.c src/http/files.c src/http/health.c \
	src/http/metrics/exposition-protobuf.c src/http/metrics/exposition-text.c \
	src/http/metrics/exposition.c src/http/metrics/metrics.c src/http/parameters.c \
	src/http/readers.c src/http/request.c src/http/routes.c src/http/server.c src/http/start.c

libapp_a_SOURCES += $(stress_sources)
stress_sources = \
	src/stress/driver.c src/stress/plan.c src/stress/sweep.c src/stress/victims.c \
	src/stress/workload.c

libapp_a_SOURCES += $(daemon_sources)
daemon_sources = \
	src/daemon/claim.c src/daemon/daemon.c src/daemon/log.c src/daemon/serve.c \
	src/daemon/upkeep.c

libapp_a_SOURCES += $(session_sources)
session_sources = \
	src/session/attach.c src/session/choice.c src/session/dump.c src/session/progress.c \
	src/session/record.c src/session/session.c

libapp_a_SOURCES += $(cli_sources)
cli_sources = \
	src/cli/attach.c src/cli/check.c src/cli/daemon.c src/cli/diff.c src/cli/dump.c \
	src/cli/exec.c src/cli/export.c \
	src/cli/hist.c src/cli/list.c src/cli/options/command.c src/cli/options/process.c \
	src/cli/options/suggest.c \
	src/cli/reader.c src/cli/report.c src/cli/run.c src/cli/serve.c src/cli/stall.c \
	src/cli/stress/into.c src/cli/stress/measure.c src/cli/stress/stress.c src/cli/top.c

# Files are built in as lists of bytes, which unlike string literals have no limit on their length.
as_bytes = od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g'
generated = src/store/schema.inc src/store/format-2.inc src/http/openapi.inc src/symbols/syscall-list.inc \
	src/probe/node/install.inc
BUILT_SOURCES += $(generated)
CLEANFILES += $(generated)

src/store/schema.inc: src/store/schema.sql src/store/views.sql
src/store/format-2.inc: src/store/format-2.sql
src/store/schema.inc src/store/format-2.inc:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cat $^ | $(as_bytes) >$@

src/http/openapi.inc: src/http/openapi.json
	$(AM_V_GEN)$(MKDIR_P) $(@D) && <$< $(as_bytes) >$@

# Each file sets `module.exports`, and the first is called with the others.
src/probe/node/install.inc: src/probe/node/install.cjs src/probe/node/requests.cjs \
		src/probe/node/frameworks.cjs
	$(AM_V_GEN)$(MKDIR_P) $(@D) && (echo '((module, modules) => {' && for file in $^; do \
		cat "$$file" && echo "modules.$$(basename "$$file" .cjs) = module.exports;"; done && \
		echo 'return modules.install(modules); })({ exports: null }, { __proto__: null });' && \
		echo '//# sourceURL=node:loopscope') | $(as_bytes) >$@

# System calls differ by architecture, so their names come from the target's own headers.
src/symbols/syscall-list.inc:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && echo '#include <sys/syscall.h>' | $(CC) $(CPPFLAGS) -E -dM - | \
		sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/LS_SYSCALL(\1)/p' | LC_ALL=C sort >$@ && test -s $@

# ---- The probe. It links libc alone. It is built as a program to keep libtool from moving it, is
# never unloaded since libuv calls into it, and is bound at once since a signal handler runs in it.

# The build tree mirrors the installed one, so the program finds them the same way in both.
probedir = $(bindir)/../lib/loopscope
probe_cflags = -std=c11 -pthread -fPIC -fvisibility=hidden -ffunction-sections $(WARN_CFLAGS) \
	$(UV_CFLAGS)
probe_link = $(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -Wl,-z,nodelete,-z,now,--gc-sections -o $@
napi_cflags = -DNAPI_VERSION=8 -isystem $(srcdir)/node_modules/node-api-headers/include

probe_PROGRAMS = lib/loopscope/preload.so
lib_loopscope_preload_so_SOURCES = $(core_sources) $(recorder_sources) $(preload_sources)
if NODE_PROBE
lib_loopscope_preload_so_SOURCES += $(node_sources) $(v8_sources) $(target_sources)
probe_PROGRAMS += lib/loopscope/probe.node
lib_loopscope_probe_node_SOURCES = src/probe/node/loader.c
lib_loopscope_probe_node_CFLAGS = $(probe_cflags) $(napi_cflags)
lib_loopscope_probe_node_LDADD =
lib_loopscope_probe_node_LINK = $(probe_link)
endif
lib_loopscope_preload_so_CFLAGS = $(probe_cflags) $(napi_cflags)
lib_loopscope_preload_so_LDADD =
lib_loopscope_preload_so_LINK = $(probe_link)
# It is compiled differently under --disable-node-probe.
$(lib_loopscope_preload_so_OBJECTS): config.status

stress_scripts = lib/loopscope/stress-inject.cjs lib/loopscope/stress-storm.cjs \
	lib/loopscope/stress-workload.cjs
probe_DATA = lib/loopscope/register.cjs $(stress_scripts)
CLEANFILES += $(probe_DATA)

lib/loopscope/register.cjs: src/probe/node/register.cjs
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cp -f $< $@
$(stress_scripts): lib/loopscope/%: src/stress/%
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cp -f $< $@

# ---- libloopscope

include_HEADERS = src/loop/loopscope.h
lib_LTLIBRARIES = libloopscope.la
libloopscope_la_SOURCES = $(loop_sources) $(core_sources) $(recorder_sources)
# A job is a handful of jumps, and where they fall in a cache line is a tenth of its cost.
libloopscope_la_CFLAGS = $(AM_CFLAGS) -falign-functions=64 -fno-plt -fno-semantic-interposition
libloopscope_la_LIBADD = $(UV_LIBS) -lm
# The recorder leaves hooks in libuv and a thread running, so the library is never unloaded.
libloopscope_la_LDFLAGS = -version-info 0:0:0 -no-undefined -Wl,-z,nodelete,-z,now \
	-Wl,--version-script=$(srcdir)/src/loop/loopscope.map
EXTRA_libloopscope_la_DEPENDENCIES = src/loop/loopscope.map

pkgconfig_DATA = loopscope.pc
CLEANFILES += loopscope.pc
loopscope.pc: src/loop/loopscope.pc.in Makefile
	$(AM_V_GEN)sed -e 's|@prefix[@]|$(prefix)|' -e 's|@libdir[@]|$(libdir)|' \
		-e 's|@includedir[@]|$(includedir)|' -e 's|@version[@]|$(PACKAGE_VERSION)|' $< >$@

# For what is built as a user's program is: against the public header and the shared library.
public_cppflags = -D_GNU_SOURCE -I$(srcdir)/src/loop
public_libs = libloopscope.la $(UV_LIBS)

noinst_PROGRAMS = tools/examples/echo-server
tools_examples_echo_server_CPPFLAGS = $(public_cppflags)
tools_examples_echo_server_LDADD = $(public_libs)
tools_examples_echo_server_LDFLAGS = -no-install

# ---- The dashboard

# Each module comes after those that it imports.
web_modules = \
	dashboards/web/js/dom.js dashboards/web/js/format.js dashboards/web/js/instants.js \
	dashboards/web/js/state.js dashboards/web/js/storage.js dashboards/web/js/bundle.js \
	dashboards/web/js/server.js dashboards/web/js/source.js dashboards/web/js/widgets.js \
	dashboards/web/js/panel.js dashboards/web/js/chart.js dashboards/web/js/time-axis.js \
	dashboards/web/js/time-chart.js dashboards/web/js/routes.js \
	dashboards/web/js/metric-menu.js dashboards/web/js/heatmap.js dashboards/web/js/busy.js \
	dashboards/web/js/percentiles.js dashboards/web/js/distribution.js \
	dashboards/web/js/ranking.js dashboards/web/js/findings.js dashboards/web/js/hot.js \
	dashboards/web/js/tables.js dashboards/web/js/overview.js dashboards/web/js/subject.js \
	dashboards/web/js/stalls.js dashboards/web/js/stall-nav.js dashboards/web/js/timeline.js \
	dashboards/web/js/flame-tree.js dashboards/web/js/flame.js dashboards/web/js/stall.js \
	dashboards/web/js/window-dialog.js dashboards/web/js/selectors.js \
	dashboards/web/js/sides.js dashboards/web/js/compare.js dashboards/web/js/freshness.js \
	dashboards/web/js/failure.js dashboards/web/js/live.js dashboards/web/js/download.js \
	dashboards/web/js/theme.js dashboards/web/js/header.js dashboards/web/js/main.js
web_styles = \
	dashboards/web/css/theme.css dashboards/web/css/page.css dashboards/web/css/content.css \
	dashboards/web/css/charts.css
uplot = node_modules/uplot

EXTRA_DIST += $(uplot)/LICENSE $(uplot)/dist/uPlot.iife.min.js $(uplot)/dist/uPlot.min.css

web_out = src/export/web
web_files = $(web_out)/index.html $(web_out)/icon.svg $(web_out)/app.js $(web_out)/app.css \
	$(web_out)/report.html
BUILT_SOURCES += $(web_files:=.inc)
CLEANFILES += $(web_files) $(web_files:=.inc)

$(web_out)/index.html $(web_out)/icon.svg: $(web_out)/%: dashboards/web/%
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cp -f $< $@

# A file that works offline cannot import, so the modules are joined into one. A name that two of
# them declare is then a syntax error, which the browser tests meet at once.
$(web_out)/app.js: $(uplot)/LICENSE $(uplot)/dist/uPlot.iife.min.js $(web_modules)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && (cd $(srcdir) && \
		echo '/*! uPlot:' && cat $(uplot)/LICENSE && echo '*/' && cat $(uplot)/dist/uPlot.iife.min.js && \
		sed -e '/^import .*;$$/d' -e '/^import /,/;$$/d' -e 's/^export //' $(web_modules)) | tr -d '\r' >$@

$(web_out)/app.css: $(uplot)/dist/uPlot.min.css $(web_styles)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cat $^ | tr -d '\r' >$@

$(web_out)/report.html: dashboards/web/inline.sh $(web_out)/index.html $(web_out)/app.css \
		$(web_out)/app.js $(web_out)/icon.svg
	$(AM_V_GEN)$(SHELL) $^ >$@

$(web_out)/%.inc: $(web_out)/%
	$(AM_V_GEN)<$< $(as_bytes) >$@

# ---- Tests and benchmarks

# The default for every program without its own _SOURCES and _LDADD: a unit test.
LDADD = libapp.a $(app_libs) $(CMOCKA_LIBS)
unit_tests = \
	tests/unit/test-blob tests/unit/test-classify tests/unit/test-collector \
	tests/unit/test-culprit tests/unit/test-documents tests/unit/test-duration \
	tests/unit/test-histogram tests/unit/test-http tests/unit/test-lag \
	tests/unit/test-loop-guard tests/unit/test-loop-memory tests/unit/test-loop-order \
	tests/unit/test-loop-tasks tests/unit/test-native-stacks tests/unit/test-selector \
	tests/unit/test-size tests/unit/test-source-maps tests/unit/test-store \
	tests/unit/test-stress tests/unit/test-symbol-cache tests/unit/test-terminal \
	tests/unit/test-tiers tests/unit/test-user-file tests/unit/test-probe-facts \
	tests/unit/test-request tests/unit/test-script-stacks tests/unit/test-v8
TESTS = $(unit_tests)
check_PROGRAMS = $(unit_tests)
tests_unit_test_loop_memory_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
# These have their own lines read, whatever the build's flags.
tests_unit_test_native_stacks_CFLAGS = $(AM_CFLAGS) -g
tests_programs_libuv_cases_CFLAGS = $(AM_CFLAGS) -g

# What the end-to-end tests profile.
check_PROGRAMS += tests/e2e/hosted tests/e2e/order/play tests/programs/libuv-cases \
	tests/programs/libuv-fuzz tests/programs/libuv-legal tests/programs/host \
	tests/programs/libuv-stuck tests/programs/traced tests/programs/deny tests/programs/no-eventfd.so \
	tests/programs/bad-stack.so
tests_e2e_hosted_CPPFLAGS = $(public_cppflags)
tests_e2e_hosted_LDADD = $(public_libs)
tests_e2e_hosted_LDFLAGS = -no-install
tests_e2e_order_play_CPPFLAGS = $(public_cppflags)
tests_e2e_order_play_LDADD = $(public_libs)
tests_e2e_order_play_LDFLAGS = -no-install
tests_programs_libuv_cases_LDADD = $(UV_LIBS)
tests_programs_libuv_fuzz_LDADD = $(UV_LIBS)
tests_programs_libuv_stuck_LDADD = $(UV_LIBS)
tests_programs_libuv_legal_LDADD = $(UV_LIBS)
tests_programs_host_LDADD =
tests_programs_deny_LDADD =
tests_programs_no_eventfd_so_SOURCES = tests/programs/no-eventfd.c
tests_programs_no_eventfd_so_CFLAGS = $(probe_cflags)
tests_programs_no_eventfd_so_LDADD =
tests_programs_no_eventfd_so_LINK = $(probe_link)
tests_programs_bad_stack_so_SOURCES = tests/programs/bad-stack.c
tests_programs_bad_stack_so_CFLAGS = $(probe_cflags)
tests_programs_bad_stack_so_LDADD =
tests_programs_bad_stack_so_LINK = $(probe_link)

if NODE_PROBE
check_PROGRAMS += tests/programs/nested-run.node
endif
tests_programs_nested_run_node_SOURCES = tests/programs/nested-run.c
# Under clang, the header's own NAPI_MODULE_INIT has no prototype.
tests_programs_nested_run_node_CFLAGS = $(probe_cflags) $(napi_cflags) -Wno-missing-prototypes
tests_programs_nested_run_node_LDADD =
tests_programs_nested_run_node_LINK = $(probe_link)

noinst_PROGRAMS += tools/benchmarks/generate tools/benchmarks/libuv-turns \
	tools/benchmarks/loop-echo tools/benchmarks/loop-jobs tools/benchmarks/sleepers
tools_benchmarks_libuv_turns_LDADD = $(UV_LIBS)
tools_benchmarks_loop_echo_LDADD = $(UV_LIBS)
tools_benchmarks_loop_jobs_CPPFLAGS = $(public_cppflags)
tools_benchmarks_loop_jobs_LDADD = $(public_libs)
tools_benchmarks_loop_jobs_LDFLAGS = -no-install
tools_benchmarks_sleepers_LDADD = $(UV_LIBS)

# For tools/test. The last three are what its builds with sanitizers need.
.PHONY: test-programs unit-check probe-check fuzzers
test-programs: all
	$(MAKE) $(AM_MAKEFLAGS) $(check_PROGRAMS)

unit-check: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) $(unit_tests)
	$(MAKE) $(AM_MAKEFLAGS) check-TESTS check_PROGRAMS="$(unit_tests)"

probe-check: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) $(probe_PROGRAMS) tests/programs/libuv-cases tests/programs/libuv-fuzz \
		tests/programs/libuv-legal

fuzzers: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) libapp.a
	$(MKDIR_P) tests/fuzz
	for source in $(srcdir)/tests/fuzz/fuzz-*.c; do \
		$(COMPILE) -fsanitize=fuzzer -o tests/fuzz/$$(basename $$source .c) $$source \
			libapp.a $(app_libs) || exit; \
	done

# ---- Man pages and completions. All come from docs/cli.md, which `make cli-reference` writes from
# --help, so that a build never has to run the program.

commands := $(shell sed -n 's/^.. loopscope //p' $(srcdir)/docs/cli.md)
command_pages = $(commands:%=docs/man/loopscope-%.1)
completions = tools/packaging/completion/loopscope tools/packaging/completion/_loopscope
CLEANFILES += docs/man/loopscope.1 $(command_pages) docs/man/libloopscope.3 $(completions)

if MAN_PAGES
man1_MANS = docs/man/loopscope.1 $(command_pages)
man3_MANS = docs/man/libloopscope.3
endif

docs/man/loopscope.1 $(command_pages): docs/man/%.1: docs/man/from-markdown.awk docs/cli.md
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(AWK) -v page=$* -f $^ | $(SCDOC) >$@

docs/man/libloopscope.3: docs/man/libloopscope.3.scd
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SCDOC) <$< >$@

bashcompletiondir = $(datadir)/bash-completion/completions
bashcompletion_DATA = tools/packaging/completion/loopscope
zshcompletiondir = $(datadir)/zsh/site-functions
zshcompletion_DATA = tools/packaging/completion/_loopscope

completion_inputs = tools/packaging/completion/fill.awk tools/packaging/completion/values.txt docs/cli.md
tools/packaging/completion/loopscope: $(completion_inputs) tools/packaging/completion/template.bash
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(AWK) -f $^ >$@
tools/packaging/completion/_loopscope: $(completion_inputs) tools/packaging/completion/template.zsh
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(AWK) -f $^ >$@

cli-reference: program
	node $(srcdir)/tools/packaging/cli-reference.cjs bin/loopscope $(srcdir)/docs/cli.md

.DELETE_ON_ERROR:
.PHONY: cli-reference program install-program npm-package deb

# ---- Installing

packagingdir = $(pkgdatadir)/systemd
dist_packaging_DATA = tools/packaging/loopscope.service tools/packaging/loopscope.sysusers \
	tools/packaging/loopscope.tmpfiles
prometheusdir = $(pkgdatadir)/prometheus
dist_prometheus_DATA = dashboards/prometheus/alerts.yml
grafanadir = $(pkgdatadir)/grafana
dist_grafana_DATA = dashboards/grafana/fleet.json

install-data-hook:
	sed -i 's|^ExecStart=[^ ]*|ExecStart=$(bindir)/loopscope|' "$(DESTDIR)$(packagingdir)/loopscope.service"

# The program and its probes, without the library and the manual.
program: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) $(bin_PROGRAMS) $(probe_PROGRAMS) $(probe_DATA)

install-program: program
	$(MAKE) $(AM_MAKEFLAGS) install-binPROGRAMS install-probePROGRAMS install-probeDATA

# ---- The tarball: what git tracks, what autoreconf writes, and the bundled npm files. It carries
# its own list, so that it can be packed again without git.

EXTRA_DIST += node_modules/node-api-headers/LICENSE node_modules/node-api-headers/include

dist-hook:
	(cd $(srcdir) && if test -f MANIFEST; then cat MANIFEST; else git -c core.quotePath=off ls-files; fi) \
		>$(distdir)/MANIFEST
	tar -C $(srcdir) -cf - -T - <$(distdir)/MANIFEST | tar -C $(distdir) -xf - --skip-old-files

# ---- Binary packages

# The npm package's program looks for its libraries in the package first. An RPATH, unlike a
# RUNPATH, also holds for the libraries that those need.
EXTRA_PROGRAMS = tools/packaging/npm/loopscope
tools_packaging_npm_loopscope_SOURCES = $(bin_loopscope_SOURCES)
tools_packaging_npm_loopscope_LDADD = $(bin_loopscope_LDADD)
tools_packaging_npm_loopscope_LDFLAGS = $(bin_loopscope_LDFLAGS) \
	-Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib/bundled'
CLEANFILES += $(EXTRA_PROGRAMS) $(PACKAGE)-$(VERSION).tgz $(PACKAGE)_$(VERSION)_*.deb

npm-package: all
	$(MAKE) $(AM_MAKEFLAGS) $(EXTRA_PROGRAMS)
	$(srcdir)/tools/packaging/npm/pack $(EXTRA_PROGRAMS) $(probe_PROGRAMS) $(probe_DATA)

deb: all
	$(srcdir)/tools/packaging/debian/pack $(VERSION)
