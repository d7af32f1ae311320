/* Takes a Node loop's samples: by interrupt while it runs JavaScript, and from outside while it
 * does not. These are the recorder's engine functions. */
#ifndef LS_STACKS_H
#define LS_STACKS_H

#include "node/js-stack.h"
#include "node/scripts.h"
#include "node/witness.h"
#include "recorder/sampler.h"

struct ls_node;

/* A thread's totals at one instant. */
struct ls_effort {
    uint64_t cpu_ns, gc_ns, gc_count;
};

struct ls_stacks {
    /* The watchdog moves it from idle to asked and from answered to idle; the loop does the rest.
     */
    uint32_t request;
    struct ls_moment asked, answered;
    struct ls_effort at_ask, at_answer;
    uint64_t answer_cost_ns;
    uint64_t async_id; /* As of the last answer. It tells one tick from the next. */
    unsigned retries;
    size_t limit_index; /* Of the word in the isolate that shows a pending interrupt, plus 1. */

    /* While one request is unanswered: */
    bool was_native; /* The thread has been seen in native code, so the answer comes late. */

    bool in_doubt;  /* It was in a call when asked, which may or may not turn out long. */
    bool has_pause; /* `pause` is a moment in GC that no sample stands for yet. */
    struct ls_moment pause;
    uint64_t rough_position; /* Of the stack last read from outside, or LS_NO_RECORD. */
    uint64_t snapshot_position, snapshot_frames, snapshot_ns;

    struct {
        struct ls_moment moment;
        uint64_t gc_count;
        bool unanswered;
    } signalled;

    struct ls_witness witness;
    ls_tagged served_in; /* The function whose code served the last interrupt. */
    struct ls_scripts scripts;
    struct ls_js_stack answer;
};

/* Must be called from the JavaScript function `caller` in the probe's own script, for the
 * self-test. */
void ls_stacks_init(struct ls_node *node, const char *caller);

bool ls_stacks_sample(struct ls_recorder *recorder, const struct ls_thread_status *status);
void ls_stacks_settle(struct ls_recorder *recorder);
bool ls_stacks_is_paused(const struct ls_recorder *recorder);

#endif
