#include "query/intervals/usage.h"

#include <math.h>

const char *ls_usage_phase_name(unsigned phase) {
    return phase == LS_PHASE_MERGED ? "merged" : ls_phase_name(phase);
}

struct ls_counts ls_measured_counts(struct ls_counts counts, unsigned measures) {
    if (measures & LS_MEASURES_FROM_OUTSIDE)
        counts.iterations = LS_UNKNOWN;
    if (!(measures & LS_MEASURES_CALLBACKS))
        counts.callbacks = LS_UNKNOWN;
    if (!(measures & LS_MEASURES_TICKS))
        counts.ticks = LS_UNKNOWN;
    if (!(measures & LS_MEASURES_MICROTASKS))
        counts.microtasks = LS_UNKNOWN;
    return counts;
}

static void add_counts(struct ls_counts *into, const struct ls_counts *from) {
    into->iterations += from->iterations;
    into->callbacks += from->callbacks;
    into->ticks += from->ticks;
    into->microtasks += from->microtasks;
    into->yields += from->yields;
}

static void add_split(uint64_t into[LS_QUEUE_COUNT], const uint64_t from[LS_QUEUE_COUNT]) {
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
        into[queue] += from[queue];
}

void ls_usage_add(struct ls_usage *into, const struct ls_usage *from) {
    into->wait_ns += from->wait_ns;
    into->suspended_ns += from->suspended_ns;
    into->held_ns += from->held_ns;
    into->longest_hold_ns = LS_MAX(into->longest_hold_ns, from->longest_hold_ns);
    into->measures |= from->measures;
    add_counts(&into->counts, &from->counts);
    for (unsigned phase = 0; phase <= LS_PHASE_MERGED; phase++)
        add_split(into->time_ns[phase], from->time_ns[phase]);
}

void ls_usage_add_phases(struct ls_usage *into,
                         const uint64_t time_ns[LS_PHASE_COUNT][LS_QUEUE_COUNT],
                         unsigned measures) {
    into->measures |= measures;
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++)
        add_split(into->time_ns[ls_usage_phase_of(phase, measures)], time_ns[phase]);
}

void ls_usage_add_interval(struct ls_usage *into, const struct ls_interval *interval,
                           unsigned measures) {
    into->wait_ns += interval->wait_ns;
    into->suspended_ns += interval->suspended_ns;
    add_counts(&into->counts, &interval->counts);
    ls_usage_add_phases(into, interval->time_ns, measures);
}

uint64_t ls_usage_phase_ns(const struct ls_usage *usage, unsigned phase) {
    return ls_split_ns(usage->time_ns[phase]);
}

uint64_t ls_usage_busy_ns(const struct ls_usage *usage) {
    uint64_t total_ns = ls_usage_phase_ns(usage, LS_PHASE_MERGED);
    for (unsigned phase = 0; phase < LS_PHASE_OUTSIDE; phase++)
        total_ns += ls_usage_phase_ns(usage, phase);
    return total_ns;
}

uint64_t ls_usage_wall_ns(const struct ls_usage *usage) {
    return usage->wait_ns + ls_usage_busy_ns(usage) + ls_usage_phase_ns(usage, LS_PHASE_OUTSIDE) +
           ls_usage_phase_ns(usage, LS_PHASE_STARTUP);
}

bool ls_usage_has_phase(const struct ls_usage *usage, unsigned phase) {
    return phase == LS_PHASE_MERGED ? ls_usage_phase_ns(usage, phase) > 0
                                    : ls_phase_is_measured(phase, usage->measures);
}

double ls_usage_own_share(const struct ls_usage *usage) {
    uint64_t busy_ns = ls_usage_busy_ns(usage);
    return busy_ns ? (double)ls_minus(busy_ns, usage->suspended_ns) / (double)busy_ns : 1;
}

double ls_usage_busy_share(const struct ls_usage *usage) {
    uint64_t busy_ns = ls_usage_busy_ns(usage), running_ns = busy_ns + usage->wait_ns;
    return running_ns ? (double)ls_minus(busy_ns, usage->suspended_ns) / (double)running_ns : NAN;
}

unsigned ls_stall_phase(const struct ls_stall *stall) {
    unsigned longest = LS_PHASE_POLL;
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++) {
        if (ls_split_ns(stall->time_ns[phase]) > ls_split_ns(stall->time_ns[longest]))
            longest = phase;
    }
    return longest;
}
