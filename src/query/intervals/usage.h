/* How loops spent their time, and which parts of that they could measure. */
#ifndef LS_QUERY_INTERVALS_USAGE_H
#define LS_QUERY_INTERVALS_USAGE_H

#include "store/interval.h"

/* Where the work of a loop that cannot tell its phases apart is counted. */
enum { LS_PHASE_MERGED = LS_PHASE_COUNT };

static inline bool ls_metric_is_measured(unsigned metric, unsigned measures) {
    unsigned needs = ls_metrics[metric].needs;
    return needs ? (measures & needs) == needs : !(measures & LS_MEASURES_FROM_OUTSIDE);
}

static inline bool ls_phase_is_measured(unsigned phase, unsigned measures) {
    return phase >= LS_PHASE_OUTSIDE || (measures & LS_MEASURES_PHASES);
}

/* Where the time that was booked under `phase` is counted. */
static inline unsigned ls_usage_phase_of(unsigned phase, unsigned measures) {
    return ls_phase_is_measured(phase, measures) ? phase : LS_PHASE_MERGED;
}

/* Whether this queue's share of a phase is known. */
static inline bool ls_queue_is_measured(unsigned queue, unsigned measures) {
    return (measures & ls_queue_needs(queue)) == ls_queue_needs(queue);
}

/* As ls_phase_name, and LS_PHASE_MERGED too. */
const char *ls_usage_phase_name(unsigned phase);

/* The counts, with LS_UNKNOWN for those that are not measured. */
struct ls_counts ls_measured_counts(struct ls_counts counts, unsigned measures);

static inline uint64_t ls_split_ns(const uint64_t time_ns[LS_QUEUE_COUNT]) {
    uint64_t total_ns = 0;
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
        total_ns += time_ns[queue];
    return total_ns;
}

struct ls_usage {
    uint64_t wait_ns;
    uint64_t suspended_ns;             /* Of the busy time: stopped, or waiting for a CPU. */
    uint64_t held_ns, longest_hold_ns; /* Of the wait: kept from waking. Found along with lag. */
    uint64_t time_ns[LS_PHASE_MERGED + 1][LS_QUEUE_COUNT];
    struct ls_counts counts;
    unsigned measures; /* What any of the loops measures. */
};

void ls_usage_add(struct ls_usage *into, const struct ls_usage *from);

/* Adds the times that a loop with these measures booked. */
void ls_usage_add_phases(struct ls_usage *into,
                         const uint64_t time_ns[LS_PHASE_COUNT][LS_QUEUE_COUNT], unsigned measures);

/* Adds one of that loop's intervals. */
void ls_usage_add_interval(struct ls_usage *into, const struct ls_interval *interval,
                           unsigned measures);

uint64_t ls_usage_phase_ns(const struct ls_usage *usage, unsigned phase);
uint64_t ls_usage_busy_ns(const struct ls_usage *usage); /* Without start-up and outside. */
uint64_t ls_usage_wall_ns(const struct ls_usage *usage);

/* Whether the phase's time is known. LS_PHASE_MERGED is there only if it has any. */
bool ls_usage_has_phase(const struct ls_usage *usage, unsigned phase);

/* Of the busy time, the part that was the code's own. */
double ls_usage_own_share(const struct ls_usage *usage);

/* Of the time that the loop was running, the part that was its work's own time; NAN if it never
 * ran. */
double ls_usage_busy_share(const struct ls_usage *usage);

/* The phase with the most of a stall's time. */
unsigned ls_stall_phase(const struct ls_stall *stall);

#endif
