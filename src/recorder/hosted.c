#include "recorder/hosted.h"

#include <dlfcn.h>

#include "recorder/recorder.h"

static void count_jobs(const struct ls_recorder *recorder, struct ls_counts *counts) {
    const struct ls_jobs *jobs = recorder->native.jobs;
    counts->ticks = LS_LOAD(jobs->ticks);
    counts->microtasks = LS_LOAD(jobs->microtasks);
    counts->yields = LS_LOAD(jobs->yields);
}

static const struct ls_engine engine = {
    .sample = ls_native_sample, .settle = ls_native_settle, .count = count_jobs};

/* Under `loopscope run` the preloaded probe wraps uv_run too, and would record the loop twice. */
static __typeof__(uv_run) *unwrapped_run(void) {
    static __typeof__(uv_run) *run;
    if (!LS_LOAD(run)) {
        __typeof__(uv_run) *unrecorded = dlsym(RTLD_DEFAULT, "loopscope_uv_run_unrecorded");
        LS_STORE(run, unrecorded ? unrecorded : uv_run);
    }
    return LS_LOAD(run);
}

struct ls_recorder *ls_hosted_open(uv_loop_t *loop, const struct ls_jobs *jobs,
                                   const char *service) {
    struct ls_recorder_options options = {
        .source = LS_SOURCE_LOOPSCOPE,
        .loop = loop,
        .runtime = "libloopscope " PACKAGE_VERSION,
        .service = service,
        .measures = LS_MEASURES_CALLBACKS | LS_MEASURES_TICKS | LS_MEASURES_MICROTASKS |
                    LS_MEASURES_TIMERS_EXACTLY,
        .engine = &engine,
        .jobs = jobs,
    };
    struct ls_recorder *recorder = ls_recorder_open(&options);
    if (recorder)
        ls_recorder_watch(recorder);
    return recorder;
}

void ls_hosted_close(struct ls_recorder *recorder) {
    if (recorder)
        ls_recorder_close(recorder);
}

int ls_hosted_run(struct ls_recorder *recorder, uv_loop_t *loop, uv_run_mode mode) {
    ls_phases_look_back(loop, LS_CALLER_STACK);
    return ls_phases_run(recorder, unwrapped_run(), loop, mode);
}

int ls_hosted_alive(struct ls_recorder *recorder LS_UNUSED, const uv_loop_t *loop) {
    return ls_phases_ask(uv_loop_alive, loop);
}

int ls_hosted_timeout(struct ls_recorder *recorder LS_UNUSED, const uv_loop_t *loop) {
    return ls_phases_ask(uv_backend_timeout, loop);
}

void ls_hosted_drain(struct ls_recorder *recorder, enum ls_queue queue) {
    if (recorder)
        ls_ledger_switch_queue(&recorder->ledger, queue, ls_recorder_now(recorder));
}

uint64_t ls_hosted_callback_end(struct ls_recorder *recorder) {
    if (!recorder)
        return 0;
    struct ls_ledger *ledger = &recorder->ledger;
    const struct ls_jobs *jobs = recorder->native.jobs;
    ls_ledger_end_callback(ledger, ls_recorder_now(recorder), jobs->ticks, jobs->microtasks);
    LS_STORE(ledger->segment->activity.counts.yields, jobs->yields);
    return ledger->since_ns;
}

void ls_hosted_timer(struct ls_recorder *recorder, uint64_t due_ns) {
    if (recorder)
        ls_ledger_timer_late(&recorder->ledger, due_ns);
}
