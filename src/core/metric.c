#include "core/metric.h"

#include <strings.h>

const struct ls_metric_info ls_metrics[LS_METRIC_COUNT] = {
    [LS_PHASE_TIMERS] = {"timers", "one timers phase that had work", LS_MEASURES_PHASES},
    [LS_PHASE_PENDING] = {"pending", "one round of deferred I/O callbacks", LS_MEASURES_PHASES},
    [LS_PHASE_IDLE] = {"idle", "one idle phase that had work", LS_MEASURES_PHASES},
    [LS_PHASE_PREPARE] = {"prepare", "one prepare phase that had work", LS_MEASURES_PHASES},
    [LS_PHASE_POLL] = {"poll", "the I/O callbacks of one poll", LS_MEASURES_PHASES},
    [LS_PHASE_CHECK] = {"check", "one check phase (immediates)", LS_MEASURES_PHASES},
    [LS_PHASE_CLOSE] = {"close", "one round of close callbacks", LS_MEASURES_PHASES},
    [LS_PHASE_OUTSIDE] = {"outside", "one stretch between runs of the loop", LS_MEASURES_PHASES},
    [LS_PHASE_STARTUP] = {"startup", "one stretch of loading the program", 0},
    [LS_METRIC_BUSY] = {"busy", "one iteration's work, without its waits", 0},
    [LS_METRIC_CALLBACK] = {"callback", "one macrotask with its drains", LS_MEASURES_CALLBACKS},
    [LS_METRIC_TICK] = {"tick", "the nextTick jobs of one drain", LS_MEASURES_TICKS},
    [LS_METRIC_MICROTASK] = {"microtask", "the microtasks of one drain", LS_MEASURES_MICROTASKS},
    [LS_METRIC_GC] = {"gc", "one garbage collection pause", LS_MEASURES_GC},
    [LS_METRIC_TIMER_LATENESS] = {"timer-lateness", "how long after its time a timer ran",
                                  LS_MEASURES_TIMERS},
    [LS_METRIC_THREADPOOL_WAIT] = {"threadpool-wait", "a job's wait for a pool thread",
                                   LS_MEASURES_THREADPOOL},
    [LS_METRIC_LAG] = {"lag", "the wait of an event that arrives at a random instant", 0},
};

static const struct {
    const char *name;
    unsigned needs;
} queues[LS_QUEUE_COUNT] = {
    [LS_QUEUE_CALLBACK] = {"callback", 0},
    [LS_QUEUE_TICK] = {"tick", LS_MEASURES_TICKS},
    [LS_QUEUE_MICROTASK] = {"microtask", LS_MEASURES_MICROTASKS},
    [LS_QUEUE_GC] = {"gc", LS_MEASURES_GC},
};

int ls_metric_find(const char *name) {
    for (int i = 0; i < LS_METRIC_COUNT; i++) {
        if (strcasecmp(ls_metrics[i].name, name) == 0)
            return i;
    }
    return -1;
}

const char *ls_phase_name(unsigned phase) {
    if (phase == LS_PHASE_WAIT)
        return "wait";
    return phase < LS_PHASE_COUNT ? ls_metrics[phase].name : "unknown";
}

const char *ls_queue_name(unsigned queue) {
    return queue < LS_QUEUE_COUNT ? queues[queue].name : "unknown";
}

unsigned ls_queue_needs(enum ls_queue queue) {
    return queues[queue].needs;
}
