#include "recorder/phases.h"

#include <errno.h>
#include <unistd.h>

#include "recorder/chain.h"
#include "recorder/peek.h"
#include "recorder/process.h"

void ls_phases_init(struct ls_phases *phases, uv_loop_t *loop, enum ls_source source) {
    *phases = (struct ls_phases){.loop = loop,
                                 .chained = ls_libuv.has_phases,
                                 .each_timer = source == LS_SOURCE_LIBUV,
                                 .ghosts = &ls_no_ghosts};
}

struct ls_recorder *ls_phases_current(void) {
    return ls_outermost;
}

static void begin(struct ls_recorder *recorder) {
    struct ls_phases *phases = &recorder->phases;
    ls_running = ls_outermost = recorder;
    if (phases->chained && !ls_chain_begin(recorder)) {
        phases->chained = false;
        ls_recorder_give_up(recorder, LS_MEASURES_OF_PHASES, LS_GAP_NO_GHOSTS);
    }
}

static void end(struct ls_recorder *recorder) {
    struct ls_phases *phases = &recorder->phases;
    phases->expect = LS_EXPECT_NOTHING;
    phases->tentative = false;
    phases->fresh_ns = 0;
    if (recorder->loop_phase != LS_PHASE_OUTSIDE || recorder->ledger.phase == LS_PHASE_WAIT)
        ls_chain_enter(recorder, LS_PHASE_OUTSIDE);
    ls_running = ls_outermost = NULL;
}

void ls_phases_close(struct ls_recorder *recorder) {
    if (ls_outermost == recorder)
        ls_running = ls_outermost = NULL;
    ls_chain_let_go(&recorder->phases);
}

bool ls_phases_run_goes_on(const struct ls_phases *phases, uintptr_t stack) {
    return stack < (uintptr_t)phases->token &&
           (ls_peek_word((uintptr_t)phases->token) == ls_run_serial || !ls_peek_works());
}

/* A run that was left cannot always be told from one that has called us back: its frame may lie
 * above ours and be intact. Only the measure depends on the answer. */
void ls_phases_look_back(const uv_loop_t *loop, uintptr_t stack) {
    struct ls_recorder *recorder = ls_outermost;
    if (recorder && ls_process_is_clone()) {
        ls_running = ls_outermost = NULL;
    } else if (recorder && !recorder->phases.attached) {
        int saved_errno = errno;
        if (!ls_phases_run_goes_on(&recorder->phases, stack)) {
            ls_running = NULL;
            ls_chain_let_go(&recorder->phases);
            ls_recorder_give_up(recorder, 0, LS_GAP_RUN_LEFT);
            end(recorder);
        }
        errno = saved_errno;
    }
    if (loop)
        ls_ghosts_sweep((uv_loop_t *)loop, NULL);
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
    /* With coroutines, the outer run can have ended first. */
    if (ls_outermost == outer && ls_run_serial == hidden.serial)
        ls_running = outer;
    ls_chain_restore(hidden);
    return rc;
}

/* The numbers are unlike another thread's, and unlike anything that a stack holds by chance. */
static uintptr_t next_serial(void) {
    uintptr_t last =
        ls_run_serial ? ls_run_serial : (uintptr_t)&ls_run_serial * (uintptr_t)gettid();
    return ls_run_serial = last + UINT64_C(0x9e3779b97f4a7c15);
}

/* The token must be on the real stack, where a sanitizer would not put it. */
__attribute__((no_sanitize("address"))) int ls_phases_run(struct ls_recorder *recorder,
                                                          __typeof__(uv_run) *run, uv_loop_t *loop,
                                                          uv_run_mode mode) {
    if (ls_outermost || !recorder || ls_process_is_clone())
        return run_nested(run, loop, mode);

    struct ls_phases *phases = &recorder->phases;
    const volatile uintptr_t serial = next_serial();
    ls_recorder_watch(recorder);
    LS_STORE(phases->loop, loop);
    phases->mode = (uint8_t)mode;
    phases->token = &serial;
    phases->expect_from = (uintptr_t)&serial;
    begin(recorder);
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

    /* A coroutine may return from a run that was given up for left, and whose recorder is gone. */
    if (LS_LIKELY(ls_outermost && ls_run_serial == serial)) {
        ls_chain_end(phases);
        ls_running = recorder;
        end(recorder);
    }
    return rc;
}

void ls_phases_adopt(struct ls_recorder *recorder) {
    ls_outermost = recorder;
    recorder->phases.attached = true;
}

void ls_phases_attach(struct ls_recorder *recorder, const struct ls_object *quiet) {
    struct ls_phases *phases = &recorder->phases;
    phases->quiet = quiet;
    phases->mode = UV_RUN_DEFAULT;
    begin(recorder);
    /* A worker's script runs from a message, in a loop that has registered its descriptors. */
    if (!phases->chained) {
        ls_chain_enter(recorder, LS_PHASE_POLL);
    } else if (phases->loop->async_io_watcher.events) {
        ls_chain_enter(recorder, LS_PHASE_POLL);
        ls_chain_mark_poll_end(phases);
    }
}

void ls_phases_detach(struct ls_recorder *recorder) {
    ls_chain_end(&recorder->phases);
}
