#include "collector/differ.h"

#include <errno.h>
#include <string.h>

/* The split of each phase, and then wait. */
enum { CELL_COUNT = LS_SPLIT_COUNT + 1 };

static uint64_t *cell_of(struct ls_interval *interval, unsigned cell) {
    if (cell == LS_SPLIT_COUNT)
        return &interval->wait_ns;
    return &interval->time_ns[cell / LS_QUEUE_COUNT][cell % LS_QUEUE_COUNT];
}

static unsigned cell_index(unsigned phase, unsigned queue) {
    return phase == LS_PHASE_WAIT ? LS_SPLIT_COUNT : phase * LS_QUEUE_COUNT + queue;
}

/* The recorder's totals, with the time that it has not booked yet. Returns their sum. */
static uint64_t total_time(const struct ls_header *header, uint64_t until_ns, bool final,
                           uint64_t cells[CELL_COUNT]) {
    const struct ls_activity *activity = &header->activity;
    uint64_t sum_ns = 0;
    for (unsigned phase = 0; phase <= LS_PHASE_WAIT; phase++) {
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++) {
            cells[cell_index(phase, queue)] += activity->time_ns[phase][queue];
            sum_ns += activity->time_ns[phase][queue];
        }
    }
    /* The two differ when the read fell between the recorder's stores. */
    uint64_t pending_ns = ls_minus(until_ns, header->identity.start_ns + sum_ns);
    if (!final)
        pending_ns = LS_MIN(pending_ns, ls_minus(until_ns, activity->since_ns));
    cells[cell_index(activity->phase, activity->queue)] += pending_ns;
    return sum_ns + pending_ns;
}

static void diff_time(const struct ls_header *header, uint64_t until_ns, bool final,
                      struct ls_interval *booked, struct ls_interval *delta) {
    uint64_t cells[CELL_COUNT] = {0};
    uint64_t elapsed_ns =
        ls_minus(total_time(header, until_ns, final, cells), ls_interval_wall_ns(booked));
    for (unsigned i = 0; i < CELL_COUNT; i++)
        *cell_of(delta, i) = ls_minus(cells[i], *cell_of(booked, i));

    /* Time that we gave to the work in progress may since have been booked elsewhere. It cannot be
     * taken back, so the largest cells wait for it. */
    for (uint64_t excess_ns = ls_interval_wall_ns(delta) - elapsed_ns; excess_ns;) {
        uint64_t *largest = &delta->wait_ns;
        for (unsigned i = 0; i < CELL_COUNT; i++)
            largest = *cell_of(delta, i) > *largest ? cell_of(delta, i) : largest;
        uint64_t cut_ns = LS_MIN(excess_ns, *largest);
        *largest -= cut_ns;
        excess_ns -= cut_ns;
    }
}

static struct ls_counts diff_counts(const struct ls_counts *now, const struct ls_counts *before) {
    return (struct ls_counts){
        ls_minus(now->iterations, before->iterations), ls_minus(now->callbacks, before->callbacks),
        ls_minus(now->ticks, before->ticks), ls_minus(now->microtasks, before->microtasks),
        ls_minus(now->yields, before->yields)};
}

/* The longest of the new values, which is in bucket `top`. */
static uint64_t longest_ns(int fd, unsigned metric, unsigned top, uint64_t ever_ns,
                           const struct ls_histogram *booked, const struct ls_histogram *delta) {
    if (ever_ns > booked->max_ns && ls_bucket_of(ever_ns) == top)
        return ever_ns;
    if (delta->count == 1 && ls_bucket_of(delta->sum_ns) == top)
        return LS_MIN(delta->sum_ns, ever_ns);
    double lower_ns = ls_bucket_lower_ns(top), upper_ns = ls_bucket_upper_ns(top);
    double ns = upper_ns >= (double)LS_EXACT_FROM_NS ? ls_read_latest_ns(fd, metric, top) : 0;
    if (!(ns > lower_ns &&
          (ns <= upper_ns || (top == LS_BUCKET_COUNT - 1 && ns <= (double)ever_ns))))
        ns = ls_bucket_middle_ns(top);
    return (double)ever_ns > lower_ns ? LS_MIN((uint64_t)ns, ever_ns) : (uint64_t)ns;
}

static bool diff_metric(int fd, unsigned metric, const struct ls_metric_summary *summary,
                        const struct ls_histogram *booked, struct ls_histogram *delta) {
    uint32_t counts[LS_BUCKET_COUNT];
    if (!ls_read_counts(fd, metric, counts))
        return false;
    uint64_t count = 0;
    for (unsigned i = 0; i < LS_BUCKET_COUNT; i++)
        count += delta->buckets[i] = (uint32_t)(counts[i] - (uint32_t)booked->buckets[i]);
    delta->count = count;
    if (!count)
        return true;
    unsigned top = LS_BUCKET_COUNT - 1;
    while (!delta->buckets[top])
        top--;
    delta->sum_ns = summary->sum_ns - booked->sum_ns;
    delta->max_ns = longest_ns(fd, metric, top, summary->max_ns, booked, delta);
    return delta->sum_ns < LS_PLAUSIBLE_MOST;
}

static void book(uint64_t start_ns, struct ls_interval *booked, struct ls_interval *delta) {
    delta->start_ns = start_ns + ls_interval_wall_ns(booked);
    delta->end_ns = delta->start_ns + ls_interval_wall_ns(delta);
    ls_interval_merge(booked, delta);
}

int ls_differ_advance(int fd, const struct ls_header *header, uint64_t until_ns, bool final,
                      struct ls_interval *booked, struct ls_interval *delta, struct ls_error *err) {
    ls_interval_clear(delta);
    diff_time(header, until_ns, final, booked, delta);
    /* The watchdog learns of a wait for a CPU only afterwards, so some may be an earlier row's. */
    delta->suspended_ns =
        ls_minus(LS_MIN(header->suspended_ns, ls_minus(until_ns, header->identity.start_ns)),
                 booked->suspended_ns);
    delta->counts = diff_counts(&header->activity.counts, &booked->counts);

    /* Nothing happens more than once a nanosecond; a bucket that went down reads as billions. */
    uint64_t most = ls_interval_wall_ns(delta) + LS_SECOND;
    for (unsigned i = 0; i < LS_METRIC_RECORDED; i++) {
        if (header->summaries[i].sum_ns == booked->metrics[i].sum_ns)
            continue;
        if (!diff_metric(fd, i, &header->summaries[i], &booked->metrics[i], &delta->metrics[i]) ||
            delta->metrics[i].count > most)
            return ls_fail(err, -EBADMSG, "its histograms are damaged or truncated");
    }
    book(header->identity.start_ns, booked, delta);
    return 0;
}

void ls_differ_wait(uint64_t start_ns, uint64_t until_ns, struct ls_interval *booked,
                    struct ls_interval *delta) {
    ls_interval_clear(delta);
    delta->wait_ns = ls_minus(until_ns, start_ns + ls_interval_wall_ns(booked));
    book(start_ns, booked, delta);
}
