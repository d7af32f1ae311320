#include "probe/recorder/hosted.h"

#include <dlfcn.h>

#include "probe/recorder/recorder.h"

static void count_jobs(const void *data, struct ls_counts *counts) {
    const struct ls_jobs *jobs = data;
    counts->ticks = LS_LOAD(jobs->ticks);
    counts->microtasks = LS_LOAD(jobs->microtasks);
    counts->yields = LS_LOAD(jobs->yields);
}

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
        .version = "libloopscope " PACKAGE_VERSION,
        .service = service,
        .measures = LS_MEASURES_CALLBACKS | LS_MEASURES_TICKS | LS_MEASURES_MICROTASKS |
                    LS_MEASURES_TIMERS_EXACTLY,
        .runtime = {.count = count_jobs, .data = jobs},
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
    return ls_recorder_run(recorder, unwrapped_run(), loop, mode);
}

int ls_hosted_alive(struct ls_recorder *recorder LS_UNUSED, const uv_loop_t *loop) {
    return ls_phases_ask(uv_loop_alive, loop);
}

int ls_hosted_timeout(struct ls_recorder *recorder LS_UNUSED, const uv_loop_t *loop) {
    return ls_phases_ask(uv_backend_timeout, loop);
}

void ls_hosted_drain(struct ls_recorder *recorder, enum ls_queue queue) {
    if (recorder)
        ls_timeline_switch_queue(ls_recorder_timeline(recorder), queue);
}

uint64_t ls_hosted_callback_end(struct ls_recorder *recorder) {
    if (!recorder)
        return 0;
    struct ls_timeline *timeline = ls_recorder_timeline(recorder);
    const struct ls_jobs *jobs = timeline->runtime.data;
    LS_STORE(timeline->ledger.segment->activity.counts.yields, jobs->yields);
    return ls_timeline_end_callback(timeline, jobs->ticks, jobs->microtasks);
}

void ls_hosted_timer(struct ls_recorder *recorder, uint64_t due_ns) {
    if (recorder)
        ls_ledger_timer_late(&ls_recorder_timeline(recorder)->ledger, due_ns);
}
