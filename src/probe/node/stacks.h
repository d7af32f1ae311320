/* Takes a Node loop's samples: by interrupt while it runs JavaScript, and from outside while it
 * does not.  */
#ifndef LS_STACKS_H
#define LS_STACKS_H

#include "probe/node/api.h"
#include "probe/node/js-stack.h"
#include "probe/node/scripts.h"
#include "probe/node/sighting.h"
#include "probe/node/surroundings.h"
#include "probe/sampler/sampler.h"

/* A thread's totals at one instant. */
struct ls_effort {
    uint64_t cpu_ns, gc_ns, gc_count;
};

struct ls_stacks {
    struct ls_environment node;
    struct ls_sampler *sampler;
    const struct ls_queues *queues;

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
    uint64_t rough_request;  /* The id of the request that it ran for, or 0. */
    uint64_t snapshot_position, snapshot_frames, snapshot_ns;

    struct {
        struct ls_moment moment;
        uint64_t gc_count;
        bool unanswered;
    } signalled;

    struct ls_sighting sighting;
    ls_tagged served_in; /* The function whose code served the last interrupt. */
    struct ls_sent_scripts scripts;
    struct ls_js_stack answer;
    struct ls_request_facts answer_request;
    struct ls_walk answer_walk; /* Too large for the loop's stack. */
    struct ls_surroundings answer_scratch;
};

/* Its data is a `struct ls_stacks`. */
extern const struct ls_engine ls_stacks_engine;

/* For zeroed `stacks`. Must be called from the function `caller` of the probe's own script. */
void ls_stacks_init(struct ls_stacks *stacks, struct ls_environment environment,
                    struct ls_sampler *sampler, const struct ls_queues *queues, const char *caller);

/* On the loop's thread, once the watchdog has let go. */
void ls_stacks_stop(const struct ls_stacks *stacks);

#endif
