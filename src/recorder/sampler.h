/* The watchdog's work on one loop: it decides when to sample, weighs the samples and publishes the
 * open stall. How a stack is taken is the engine's business.
 *
 * Unless noted, functions run under the watchdog's lock. */
#ifndef LS_SAMPLER_H
#define LS_SAMPLER_H

#include "recorder/cpu.h"
#include "recorder/sample-ring.h"

struct ls_recorder;

/* Where a loop was at one instant. */
struct ls_moment {
    uint64_t time_ns, stretch_ns;
    uint32_t phase, queue;
    uint64_t job; /* Equal for two moments in the same callback, tick or microtask. */
};

struct ls_observation {
    struct ls_moment moment;
    enum ls_thread_state state;
    int syscall;
    uint64_t frames, snapshot; /* Positions in the sample ring. */
    bool has_addresses;        /* The frames need the maps. */
    bool answered, witnessed;  /* These are as in `struct ls_sample`. */
    uint64_t served_by, running, running_name;
};

struct ls_sampler {
    struct ls_sample_ring ring;
    struct ls_cpu_use cpu;
    uint64_t stretch_ns;        /* The stretch being sampled, or 0. */
    uint64_t covered_ns;        /* Its samples so far stand for the time up to here. */
    uint64_t published_ns;      /* When it was last written as an open stall, or 0. */
    uint64_t frozen_covered_ns; /* How much of its frozen time lies before that. */
    uint64_t due_ns, period_ns; /* Of the next sample. */
    uint64_t cost_ns;           /* What the last sample cost the loop. */
    uint64_t spans_seen;
    bool revisit;

    /* For `sample_hz`: busy time that no sample stands for yet, and the last and next look. */
    uint64_t profile_ns, profiled_ns, profile_due_ns;

    uint64_t sampled_ns, job;
    struct ls_stretch this_job, top_job;

    /* Samples wait here until their stretch proves a stall. */
    size_t held_count;
    struct ls_sample held[64];
};

/* Before the watchdog knows the loop. */
void ls_sampler_init(struct ls_sampler *sampler, struct ls_segment *segment);

/* Looks at the loop. Returns when to look again, and sets `*active` unless the loop has been at
 * rest since the last look. */
uint64_t ls_sampler_step(struct ls_recorder *recorder, uint64_t now, bool *active);

/* Writes out what is held for the stretch being sampled, if it became a stall. */
void ls_sampler_settle(struct ls_recorder *recorder);

/* Safe on any thread and in a signal handler. */
struct ls_moment ls_sampler_moment(const struct ls_recorder *recorder);

/* An observation stands for the time since the one before it. */
void ls_sampler_submit(struct ls_recorder *recorder, const struct ls_observation *observation);

/* The native call of this stall's samples that used `frames` has returned, to `later`. */
void ls_sampler_return(struct ls_recorder *recorder, uint64_t frames, uint64_t later);

/* Adds what sampling knows to a stall's record. Any thread, without the lock. */
void ls_sampler_describe(const struct ls_recorder *recorder, struct ls_stall *stall);

#endif
