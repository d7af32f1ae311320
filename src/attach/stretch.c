#include "attach/stretch.h"

/* The kernel adds to a running thread's CPU time only at its ticks, and sleeps are only sampled.
 * Less than this much time that neither explains is not a wait for a CPU. */
#define UNEXPLAINED_NS (10 * LS_MS)
#define UNEXPLAINED_PARTS 10

void ls_stretch_begin(struct ls_stretch *stretch, uint64_t start_ns, uint64_t now,
                      const struct ls_thread_status *status) {
    *stretch = (struct ls_stretch){
        start_ns, now, now, status->times.cpu_ns, status->times.cpu_ns, .covered_ns = start_ns};
}

void ls_stretch_look(struct ls_stretch *stretch, uint64_t now,
                     const struct ls_thread_status *status, bool is_stopped) {
    if (status->state == LS_STATE_BLOCKED && !is_stopped)
        stretch->blocked_ns += now - stretch->seen_ns;
    stretch->seen_ns = now;
    stretch->cpu_ns = status->times.cpu_ns;
}

uint64_t ls_stretch_add(struct ls_stretch *stretch, uint64_t now, uint64_t most_ns,
                        const struct ls_glimpse *glimpse, unsigned phase) {
    uint64_t ns = LS_MAX(LS_MIN(ls_minus(now, stretch->covered_ns), most_ns), 1);
    stretch->covered_ns = now;
    stretch->sampled_ns += ns;
    stretch->time_ns[phase][glimpse->queue] += ns;
    stretch->has_scripts |= glimpse->scripts.frames.count > 0;
    stretch->microtasks = LS_MAX(stretch->microtasks, glimpse->microtasks);
    if (!stretch->first_microtasks)
        stretch->first_microtasks = glimpse->microtasks;

    struct ls_piece *step = &stretch->this_step;
    if (glimpse->queue == LS_QUEUE_GC)
        return ns;
    if (step->ns && glimpse->step == stretch->step && glimpse->queue == step->queue) {
        step->ns += ns;
    } else {
        /* A step that only one sample saw may have been short. */
        *step = (struct ls_piece){1, phase, glimpse->queue};
        stretch->step = glimpse->step;
        stretch->steps[glimpse->queue]++;
    }
    stretch->top_step = step->ns > stretch->top_step.ns ? *step : stretch->top_step;
    return ns;
}

/* Without samples all of it goes under poll, as for any loop whose phases are unknown. */
static void share_out(const struct ls_stretch *stretch, struct ls_stall *stall) {
    uint64_t left_ns = stall->duration_ns,
             *largest = &stall->time_ns[LS_PHASE_POLL][LS_QUEUE_CALLBACK];
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++) {
        uint64_t *split = stall->time_ns[phase];
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++) {
            split[queue] =
                LS_MIN(left_ns, ls_scaled(stall->duration_ns, stretch->time_ns[phase][queue],
                                          stretch->sampled_ns));
            left_ns -= split[queue];
            largest = split[queue] > *largest ? &split[queue] : largest;
        }
        if (split[LS_QUEUE_TICK] + split[LS_QUEUE_MICROTASK] >
            stall->drain.tick_ns + stall->drain.microtask_ns)
            stall->drain =
                (struct ls_drain){split[LS_QUEUE_TICK], split[LS_QUEUE_MICROTASK], .phase = phase};
    }
    *largest += left_ns;
    stall->drain.ticks = stretch->steps[LS_QUEUE_TICK];
    stall->drain.microtasks =
        LS_MAX(stretch->steps[LS_QUEUE_MICROTASK], stretch->microtasks - stretch->first_microtasks);
}

/* Of a stall that was under way long before the first look, this is not known. */
static void split_cpu(const struct ls_stretch *stretch, struct ls_stall *stall) {
    uint64_t watched_ns = stretch->seen_ns - stretch->first_ns, length_ns = stall->duration_ns;
    if (watched_ns < length_ns / 2 || !stretch->cpu_ns)
        return;
    stall->cpu_ns =
        ls_scaled(length_ns, ls_minus(stretch->cpu_ns, stretch->first_cpu_ns), watched_ns);
    stall->blocked_ns =
        LS_MIN(ls_scaled(length_ns, stretch->blocked_ns, watched_ns), length_ns - stall->cpu_ns);
    uint64_t rest_ns = length_ns - stall->cpu_ns - stall->blocked_ns;
    if (rest_ns > LS_MAX(UNEXPLAINED_NS, length_ns / UNEXPLAINED_PARTS))
        stall->suspended_ns = stall->queued_ns = rest_ns;
    else if (stall->blocked_ns > stall->cpu_ns)
        stall->blocked_ns += rest_ns;
    else
        stall->cpu_ns += rest_ns;
}

struct ls_stall ls_stretch_describe(const struct ls_stretch *stretch, uint64_t end_ns,
                                    enum ls_stall_state state) {
    uint64_t length_ns = end_ns - stretch->start_ns;
    struct ls_stall stall = {
        .state = state,
        .start_ns = stretch->start_ns,
        .duration_ns = length_ns,
        .sampled_ns = stretch->sampled_ns ? length_ns : 0,
        .job = stretch->top_step,
        .cpu_ns = LS_UNKNOWN,
        .timer_late_ns = LS_UNKNOWN,
        .system_ns = LS_UNKNOWN,
    };
    stall.job.ns = ls_scaled(length_ns, stall.job.ns, stretch->sampled_ns);
    share_out(stretch, &stall);
    split_cpu(stretch, &stall);
    /* Only whether there has been any is read. */
    stall.counts.iterations = stall.job.phase != LS_PHASE_STARTUP;
    return stall;
}
