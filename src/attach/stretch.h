/* What looks and samples from outside add up to, for one stretch of work between two polls. */
#ifndef LS_ATTACH_STRETCH_H
#define LS_ATTACH_STRETCH_H

#include "attach/glimpse.h"

struct ls_stretch {
    uint64_t start_ns;             /* 0 while the loop waits. */
    uint64_t first_ns, seen_ns;    /* The first look and the last. */
    uint64_t first_cpu_ns, cpu_ns; /* The thread's totals then. */
    uint64_t blocked_ns;

    uint64_t sampled_ns, covered_ns;
    uint64_t time_ns[LS_PHASE_COUNT][LS_QUEUE_COUNT];
    bool has_scripts;
    uint64_t step, steps[LS_QUEUE_COUNT];
    struct ls_piece this_step, top_step;
    uint64_t first_microtasks, microtasks;
};

void ls_stretch_begin(struct ls_stretch *stretch, uint64_t start_ns, uint64_t now,
                      const struct ls_thread_status *status);

/* The loop has not polled since the last look. */
void ls_stretch_look(struct ls_stretch *stretch, uint64_t now,
                     const struct ls_thread_status *status, bool is_stopped);

/* Returns the time that the sample stands for, which is at most `most_ns`. */
uint64_t ls_stretch_add(struct ls_stretch *stretch, uint64_t now, uint64_t most_ns,
                        const struct ls_glimpse *glimpse, unsigned phase);

/* All but the id. The samples stand for the whole of it. */
struct ls_stall ls_stretch_describe(const struct ls_stretch *stretch, uint64_t end_ns,
                                    enum ls_stall_state state);

#endif
