#include "probe/uv/phases.h"

#include <errno.h>
#include <unistd.h>

#include "probe/host/peek.h"
#include "probe/host/process.h"

void ls_phases_init(struct ls_phases *phases, uv_loop_t *loop, enum ls_source source) {
    phases->loop = loop;
    phases->chained = ls_libuv.has_phases;
    phases->each_timer = source == LS_SOURCE_LIBUV;
    phases->ghosts = &ls_no_ghosts;
    phases->timeline.timer_late_ns = ls_chain_timer_late_ns;
}

static void begin(struct ls_phases *phases) {
    ls_running = ls_outermost = phases;
    if (phases->chained && !ls_chain_begin(phases)) {
        phases->chained = false;
        ls_timeline_give_up(&phases->timeline, LS_MEASURES_OF_PHASES, LS_GAP_NO_GHOSTS);
    }
}

static void end(struct ls_phases *phases) {
    phases->expect = LS_EXPECT_NOTHING;
    phases->tentative = false;
    phases->fresh_ns = 0;
    if (phases->timeline.loop_phase != LS_PHASE_OUTSIDE ||
        phases->timeline.ledger.phase == LS_PHASE_WAIT)
        ls_chain_enter(phases, LS_PHASE_OUTSIDE);
    ls_running = ls_outermost = NULL;
}

void ls_phases_close(struct ls_phases *phases) {
    if (ls_outermost == phases)
        ls_running = ls_outermost = NULL;
    ls_chain_let_go(phases);
}

bool ls_phases_run_goes_on(const struct ls_phases *phases, uintptr_t stack) {
    return stack < (uintptr_t)phases->token &&
           (ls_peek_word((uintptr_t)phases->token) == ls_run_serial || !ls_peek_works());
}

/* A run that was left cannot always be told from one that has called us back: its frame may lie
 * above ours and be intact. Only the measure depends on the answer. */
void ls_phases_look_back(const uv_loop_t *loop, uintptr_t stack) {
    struct ls_phases *phases = ls_outermost;
    if (phases && ls_process_is_clone()) {
        ls_running = ls_outermost = NULL;
    } else if (phases && !phases->attached) {
        int saved_errno = errno;
        if (!ls_phases_run_goes_on(phases, stack)) {
            ls_running = NULL;
            ls_chain_let_go(phases);
            ls_timeline_give_up(&phases->timeline, 0, LS_GAP_RUN_LEFT);
            ls_timeline_was_left(&phases->timeline);
            end(phases);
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
    struct ls_phases *outer = ls_running;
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
__attribute__((no_sanitize("address"))) int ls_phases_run(struct ls_phases *phases,
                                                          __typeof__(uv_run) *run, uv_loop_t *loop,
                                                          uv_run_mode mode) {
    if (!phases)
        return run_nested(run, loop, mode);

    const volatile uintptr_t serial = next_serial();
    LS_STORE(phases->loop, loop);
    phases->mode = (uint8_t)mode;
    phases->token = &serial;
    phases->expect_from = (uintptr_t)&serial;
    begin(phases);
    ls_timeline_end_startup(&phases->timeline);
    if (!phases->chained) {
        ls_chain_enter(phases, LS_PHASE_POLL);
    } else if (ls_chain_is_alive(loop) && !loop->stop_flag) {
        phases->first_timers = !ls_libuv.timers_after_poll || mode == UV_RUN_DEFAULT;
        if (phases->first_timers)
            phases->expect = LS_EXPECT_TIMERS;
        else
            ls_chain_at_pending(phases);
    }

    int rc = run(loop, mode);

    /* A coroutine may return from a run that was given up for left, and whose `phases` are gone. */
    if (LS_LIKELY(ls_outermost && ls_run_serial == serial)) {
        ls_chain_end(phases);
        ls_running = phases;
        end(phases);
        ls_timeline_yield_to_host(&phases->timeline, rc != 0);
    }
    return rc;
}

void ls_phases_adopt(struct ls_phases *phases) {
    ls_outermost = phases;
    phases->attached = true;
}

void ls_phases_attach(struct ls_phases *phases, const struct ls_object *quiet) {
    phases->quiet = quiet;
    phases->mode = UV_RUN_DEFAULT;
    begin(phases);
    /* A worker's script runs from a message, in a loop that has registered its descriptors. */
    if (!phases->chained) {
        ls_chain_enter(phases, LS_PHASE_POLL);
    } else if (phases->loop->async_io_watcher.events) {
        ls_chain_enter(phases, LS_PHASE_POLL);
        ls_chain_mark_poll_end(phases);
    }
}

/* An embedder may pump Node's loop in another mode, and do other things in between. Every run gets
 * this frame, since a poll from deeper in the stack than the others is taken for a nested one. */
int ls_phases_run_adopted(__typeof__(uv_run) *run, uv_loop_t *loop, uv_run_mode mode) {
    struct ls_phases *phases = ls_running;
    volatile bool pumped = mode != UV_RUN_DEFAULT && phases && phases->loop == loop &&
                           ls_timeline_is_outside(&phases->timeline);
    if (pumped)
        phases->mode = (uint8_t)mode;
    int rc = run(loop, mode);
    if (pumped && ls_running == phases) {
        phases->mode = UV_RUN_DEFAULT;
        end(phases);
        ls_timeline_yield_to_host(&phases->timeline, rc != 0);
        ls_running = ls_outermost = phases;
    }
    return rc;
}

void ls_phases_detach(struct ls_phases *phases) {
    static uv_loop_t no_loop = {.backend_fd = -1};
    ls_chain_end(phases);
    LS_STORE(phases->loop, &no_loop);
}
