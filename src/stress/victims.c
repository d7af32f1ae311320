#include "stress/victims.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/histogram.h"

#define PERIOD_NS LS_MS
/* At one wait each period, this is the least that gives a p99. */
#define CALM_NS (100 * LS_MS)
/* A storm may be shorter than a period, and must still have victims to count. */
#define LEAST_WINDOW_NS (20 * LS_MS)
/* The deadline only ends a workload that has hung, so it allows far more than a start or the
 * queueing of a job takes, even on a loaded machine. */
#define PATIENCE_NS (30 * LS_SECOND)
#define PATIENCE_PER_JOB_NS (10 * LS_US)

_Static_assert((int)LS_EVENT_TIMER == LS_VICTIM_TIMER && (int)LS_EVENT_POOL == LS_VICTIM_POOL,
               "an event names its victim");

/* Waits count if they fell due in the window, which ends with the storm. */
struct window {
    uint64_t begin_ns, end_ns;
    uint64_t sent, answered; /* Echo requests: one byte each, the nth due n periods in. */
    struct ls_histogram waits[LS_VICTIM_COUNT];
};

static uint64_t requests_due(const struct window *window, uint64_t now_ns) {
    return (LS_MIN(now_ns, window->end_ns) - window->begin_ns) / PERIOD_NS + 1;
}

static int send_requests(struct window *window, int fd, uint64_t now_ns) {
    static const char bytes[1024];
    uint64_t count = LS_MIN(ls_minus(requests_due(window, now_ns), window->sent), sizeof(bytes));
    ssize_t sent = count ? send(fd, bytes, count, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
    if (sent < 0)
        return errno == EAGAIN ? 0 : -EPIPE;
    window->sent += sent;
    return 0;
}

static int read_answers(struct window *window, int fd) {
    char bytes[16384];
    ssize_t size = recv(fd, bytes, sizeof(bytes), 0);
    uint64_t now_ns = ls_monotonic_ns();
    for (ssize_t i = 0; i < size; i++) {
        uint64_t due_ns = window->begin_ns + window->answered++ * PERIOD_NS;
        ls_histogram_add(&window->waits[LS_VICTIM_ECHO], now_ns - due_ns);
    }
    return size > 0 ? 0 : -EPIPE;
}

/* A victim that ran at `at_ns` was due a period after its last run, and at each period since. */
static void add_waits(struct window *window, unsigned victim, uint64_t last_ns, uint64_t at_ns) {
    uint64_t end_ns = LS_MIN(at_ns, window->end_ns);
    for (uint64_t due_ns = LS_MIN(last_ns + PERIOD_NS, at_ns); due_ns <= end_ns;
         due_ns += PERIOD_NS) {
        if (due_ns >= window->begin_ns)
            ls_histogram_add(&window->waits[victim], at_ns - due_ns);
    }
}

static int read_events(struct ls_observer *observer, struct window *window,
                       struct ls_trial *trial) {
    uint64_t words[512];
    ssize_t size = read(observer->channels.events, words, sizeof(words));
    for (ssize_t i = 0; i < size / (ssize_t)sizeof(*words); i++) {
        uint64_t event = words[i] & ((1U << LS_EVENT_BITS) - 1), value = words[i] >> LS_EVENT_BITS;
        if (event >= LS_EVENT_DONE) {
            trial->storm_ns = ls_monotonic_ns() - window->begin_ns;
            trial->yields = value;
            window->end_ns = window->begin_ns + LS_MAX(trial->storm_ns, LEAST_WINDOW_NS);
            continue;
        }
        if (observer->last_ns[event])
            add_waits(window, event, observer->last_ns[event], value);
        observer->last_ns[event] = value;
    }
    return size > 0 ? 0 : -EPIPE;
}

static bool all_came_back(const struct ls_observer *observer, const struct window *window) {
    bool pool = observer->plan->storm == LS_STORM_THREADPOOL;
    return observer->last_ns[LS_VICTIM_TIMER] >= window->end_ns &&
           (!pool || observer->last_ns[LS_VICTIM_POOL] >= window->end_ns) &&
           window->answered >= LS_MAX(window->sent, requests_due(window, window->end_ns));
}

static int watch(struct ls_observer *observer, struct window *window, struct ls_trial *trial) {
    uint64_t deadline_ns = window->begin_ns + PATIENCE_NS + trial->load.jobs * PATIENCE_PER_JOB_NS +
                           4 * ls_stress_storm_ns(observer->plan, trial->load);
    struct pollfd fds[] = {{.fd = observer->channels.events, .events = POLLIN},
                           {.fd = observer->channels.echo, .events = POLLIN}};
    int rc = 0;
    while (rc == 0 && !all_came_back(observer, window)) {
        uint64_t now_ns = ls_monotonic_ns();
        if (now_ns > deadline_ns)
            return -ETIMEDOUT;
        rc = send_requests(window, fds[1].fd, now_ns);
        struct timespec to_next =
            ls_ns_timespec(PERIOD_NS - (now_ns - window->begin_ns) % PERIOD_NS);
        if (rc < 0 || ppoll(fds, LS_COUNTOF(fds), &to_next, NULL) <= 0)
            continue;
        if (fds[0].revents)
            rc = read_events(observer, window, trial);
        if (rc == 0 && fds[1].revents)
            rc = read_answers(window, fds[1].fd);
    }
    return rc;
}

int ls_stress_observe(struct ls_observer *observer, struct ls_load load, struct ls_trial *trial) {
    *trial = (struct ls_trial){.load = load};
    struct window window = {.begin_ns = ls_monotonic_ns(), .end_ns = UINT64_MAX};
    if (load.jobs == 0)
        window.end_ns = window.begin_ns + CALM_NS;
    else if (write(observer->channels.orders, &load, sizeof(load)) < 0)
        return -EPIPE;
    int rc = watch(observer, &window, trial);

    for (size_t victim = 0; victim < LS_VICTIM_COUNT; victim++) {
        const struct ls_histogram *waits = &window.waits[victim];
        trial->victims[victim] = (struct ls_suffering){
            .count = waits->count,
            .p50_ns = ls_histogram_quantile_ns(waits, 0.5),
            .p90_ns = ls_histogram_quantile_ns(waits, 0.9),
            .p99_ns = ls_histogram_quantile_ns(waits, 0.99),
            .max_ns = (double)waits->max_ns,
        };
    }
    return rc;
}

double ls_trial_p99_ns(const struct ls_trial *trial) {
    double worst_ns = 0;
    for (size_t victim = 0; victim < LS_VICTIM_COUNT; victim++)
        worst_ns = LS_MAX(worst_ns, trial->victims[victim].p99_ns);
    return worst_ns;
}
