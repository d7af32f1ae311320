#include "recorder/phases.h"

#include "recorder/chain.h"

struct ls_recorder *ls_phases_current(void) {
    return ls_outermost;
}

int ls_phases_ask(int (*question)(const uv_loop_t *), const uv_loop_t *loop) {
    struct ls_hidden_ghosts hidden = ls_chain_hide(loop);
    int answer = question(loop);
    ls_chain_restore(hidden);
    return answer;
}

static int run_nested(__typeof__(uv_run) *run, uv_loop_t *loop, uv_run_mode mode) {
    struct ls_recorder *outer = ls_running;
    struct ls_hidden_ghosts hidden = ls_chain_hide(loop);
    ls_running = NULL;
    int rc = run(loop, mode);
    ls_running = outer;
    ls_chain_restore(hidden);
    return rc;
}

int ls_phases_run(struct ls_recorder *recorder, __typeof__(uv_run) *run, uv_loop_t *loop,
                  uv_run_mode mode) {
    if (ls_outermost || !recorder)
        return run_nested(run, loop, mode);

    struct ls_phases *phases = &recorder->phases;
    ls_recorder_watch(recorder);
    ls_running = ls_outermost = recorder;
    LS_STORE(phases->loop, loop);
    phases->timers_end.loop = loop;
    phases->mode = (uint8_t)mode;
    ls_recorder_end_startup(recorder);
    if (!phases->chained) {
        ls_chain_enter(recorder, LS_PHASE_POLL);
    } else if (ls_chain_is_alive(loop) && !loop->stop_flag) {
        phases->first_timers = !ls_libuv.timers_after_poll || mode == UV_RUN_DEFAULT;
        if (phases->first_timers)
            phases->expect = LS_EXPECT_TIMERS;
        else
            ls_chain_at_pending(recorder);
    }

    int rc = run(loop, mode);

    ls_chain_remove(phases);
    phases->fresh_ns = 0;
    if (recorder->loop_phase != LS_PHASE_OUTSIDE || recorder->ledger.phase == LS_PHASE_WAIT)
        ls_chain_enter(recorder, LS_PHASE_OUTSIDE);
    ls_running = ls_outermost = NULL;
    return rc;
}

void ls_phases_attach(struct ls_recorder *recorder, const struct ls_object *quiet) {
    struct ls_phases *phases = &recorder->phases;
    ls_running = ls_outermost = recorder;
    phases->attached = true;
    phases->each_timer = false;
    phases->quiet = quiet;
    phases->mode = UV_RUN_DEFAULT;
    /* A worker's script runs from a message, in a loop that has registered its descriptors. */
    if (!phases->chained) {
        ls_chain_enter(recorder, LS_PHASE_POLL);
    } else if (phases->loop->async_io_watcher.events) {
        ls_chain_enter(recorder, LS_PHASE_POLL);
        ls_chain_mark_poll_end(phases);
    }
}

void ls_phases_detach(struct ls_recorder *recorder) {
    ls_chain_remove(&recorder->phases);
    if (ls_outermost == recorder)
        ls_running = ls_outermost = NULL;
}
