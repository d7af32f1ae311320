/* The watchdog's work on one loop: it decides when to sample, weighs the samples and publishes the
 * open stall. How a stack is taken is the engine's business.
 *
 * Unless noted, functions run under the watchdog's lock. */
#ifndef LS_SAMPLER_H
#define LS_SAMPLER_H

#include "probe/host/signal.h"
#include "probe/ledger/timeline.h"
#include "probe/sampler/rhythm.h"
#include "probe/sampler/served.h"
#include "probe/spool/sample-ring.h"

/* What takes a loop's stacks. Its functions get the `data` that it was given with. */
struct ls_engine {
    /* Submits any sample that is ready and starts the next, without waiting. Runs while the loop is
     * busy. Returns true to be called again in a moment, with a NULL status. */
    bool (*sample)(void *data, const struct ls_thread_status *status);

    /* The stretch has ended: submits or drops what is under way. */
    void (*settle)(void *data);

    /* Whether a debugger holds the blocked thread. May be NULL. */
    bool (*is_paused)(void *data);
};

struct ls_observation {
    struct ls_moment moment;
    enum ls_thread_state state;
    int syscall;
    uint64_t frames, snapshot; /* Positions in the sample ring. */
    bool has_addresses;        /* The frames need the maps. */
    bool answered, witnessed;  /* These are as in `struct ls_sample`. */
    uint64_t served_by, running, running_name;
    uint64_t request; /* The id of one that `served` has learnt, or 0. */
};

struct ls_sampler {
    /* For the engine. */
    struct ls_timeline *timeline;
    const struct ls_thread_handle *thread;
    struct ls_sample_ring ring;
    struct ls_stack_request request; /* Cancelled when the loop is no longer watched. */
    struct ls_served_table served;
    uint64_t cost_ns; /* What the last sample cost the loop. */

    const struct ls_engine *engine;
    void *data;
    uint64_t stretch_ns;        /* The stretch being sampled, or 0. */
    uint64_t covered_ns;        /* Its samples so far stand for the time up to here. */
    uint64_t published_ns;      /* When it was last written as an open stall, or 0. */
    uint64_t frozen_covered_ns; /* How much of its frozen time lies before that. */
    uint64_t queued_covered_ns; /* The same for its waits for a CPU. */
    uint64_t due_ns, period_ns; /* Of the next sample. */
    uint64_t spans_seen;
    uint64_t target; /* What the thread was last seen blocked on. */
    bool revisit;

    struct ls_rhythm rhythm;

    /* The callback or drain of a recent look, and since when the work has been of that sort. */
    struct ls_seen_work {
        uint64_t id, seen_ns, since_ns;
        bool is_long;
    } work;

    uint64_t step;
    struct ls_piece this_step;
    struct ls_holds holds;

    /* Samples wait here until their stretch proves a stall, or not. Until then their `request` is
     * an id. */
    struct ls_held {
        size_t count;
        struct ls_sample samples[64];
    } held, held_busy;
};

/* Before the watchdog knows the loop, and after its timeline has begun. */
void ls_sampler_init(struct ls_sampler *sampler, struct ls_timeline *timeline,
                     const struct ls_thread_handle *thread, const struct ls_engine *engine,
                     void *data);

/* Looks at the loop. Returns when to look again, and sets `*active` unless the loop has been at
 * rest since the last look. */
uint64_t ls_sampler_step(struct ls_sampler *sampler, uint64_t now, bool *active);

/* The loop is no longer watched: writes out what is held, if its stretch became a stall. */
void ls_sampler_stop(struct ls_sampler *sampler);

/* Asks the running thread for its stack, as ls_signal_request_stack does. If it cannot be asked,
 * says why and returns false. */
bool ls_sampler_request(struct ls_sampler *sampler, struct ls_stack_request *request,
                        void (*observe)(void *), void *data);

/* An observation stands for the time since the one before it. */
void ls_sampler_submit(struct ls_sampler *sampler, const struct ls_observation *observation);

/* The native call of this stall's samples that used `frames` has returned, to `later`. */
void ls_sampler_return(struct ls_sampler *sampler, uint64_t frames, uint64_t later);

/* Whether a sample is wanted even if its stretch is over. */
static inline bool ls_sampler_is_profiling(const struct ls_sampler *sampler) {
    return ls_rhythm_awaits_sample(&sampler->rhythm);
}

#endif
