/* A request has waited for a stall if it began late in the same iteration, or if the next poll
 * found it without sleeping. New connections take longer to show: libuv accepts one in each
 * iteration, and reads it in the next. So the kernel is asked how many are queued, and that many
 * first requests on a connection count too. */
#include "probe/ledger/traffic.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

/* The next poll may sleep for good, so a count is written before it. Of a backlog of thousands that
 * is done only each time it has grown by this part. */
enum { REWRITE_PART = 16 };

/* Well within the rest after which the watchdog sleeps, so that the last requests get one. */
#define REVIEW_EVERY_NS (50 * LS_MS)

void ls_traffic_look(struct ls_traffic_count *count, uint64_t now, uint64_t stretch_ns) {
    struct ls_request_counts *requests = LS_ACQUIRE(count->requests);
    if (!requests)
        return;
    uint32_t started = LS_LOAD(requests->started);
    bool holds_any = started != count->started_by_review || LS_LOAD(requests->in_flight);
    if (holds_any && now > count->reviewed_ns + REVIEW_EVERY_NS) {
        count->reviewed_ns = now;
        count->started_by_review = started;
        __atomic_fetch_or(&requests->due, LS_REVIEW_DUE, __ATOMIC_RELAXED);
    }
    if (stretch_ns && started)
        __atomic_fetch_or(&requests->due, LS_COUNT_DUE, __ATOMIC_RELAXED);
    if (stretch_ns && stretch_ns != count->stretch_ns) {
        LS_STORE(count->started_by_look, started);
        /* Pairs with ls_traffic_begin. */
        LS_RELEASE(count->stretch_ns, stretch_ns);
    }
}

void ls_traffic_counted(struct ls_traffic_count *count, uint64_t stretch_ns) {
    uint32_t before = count->counted_ns == stretch_ns ? count->most_in_flight : 0;
    count->most_in_flight = LS_MAX(before, count->requests->in_flight);
    count->counted_ns = stretch_ns;
}

static void write_record(struct ls_traffic_count *count, struct ls_ring_writer *ring) {
    ls_ring_write(ring, LS_RECORD_TRAFFIC, &count->record, sizeof(count->record));
    count->written = count->record.waited;
}

static void update(struct ls_traffic_count *count) {
    const struct ls_request_counts *requests = count->requests;
    if (count->polls <= 1) {
        count->record.waited += requests->started - count->started_before;
        count->started_before = requests->started;
    } else {
        uint32_t first = LS_MIN(requests->first - count->first_before, count->backlog);
        count->record.waited += first;
        count->backlog -= first;
    }
    count->first_before = requests->first;
}

void ls_traffic_end(struct ls_traffic_count *count, struct ls_ring_writer *ring) {
    if (!ls_traffic_is_counting(count))
        return;
    update(count);
    /* A program that has had no request may be no server. */
    if (count->record.waited != count->written && count->requests->started)
        write_record(count, ring);
    count->requests->counts_first = false;
    count->record.stall_id = 0;
}

void ls_traffic_begin(struct ls_traffic_count *count, struct ls_ring_writer *ring,
                      const struct ls_stall *stall) {
    const struct ls_request_counts *requests = count->requests;
    ls_traffic_end(count, ring);
    if (!requests || LS_ACQUIRE(count->stretch_ns) != stall->start_ns)
        return;
    bool is_counted = count->counted_ns == stall->start_ns;
    uint64_t in_flight = is_counted ? count->most_in_flight : requests->started ? LS_UNKNOWN : 0;
    count->record = (struct ls_traffic){stall->id, in_flight, 0};
    count->started_before = LS_LOAD(count->started_by_look);
    count->written = LS_UNKNOWN;
    count->polls = count->backlog = 0;
}

void ls_traffic_before_poll(struct ls_traffic_count *count, struct ls_ring_writer *ring) {
    if (count->polls > 0 && count->backlog == 0) {
        ls_traffic_end(count, ring);
        return;
    }
    update(count);
    count->requests->counts_first = count->polls > 0;
    if (count->requests->started &&
        (count->written == LS_UNKNOWN ||
         count->record.waited > count->written + count->written / REWRITE_PART))
        write_record(count, ring);
}

/* For a listening socket, Linux gives the length of its queue in this field. */
void ls_traffic_accepting(struct ls_traffic_count *count, int fd) {
    struct tcp_info info = {0};
    socklen_t size = sizeof(info);
    int saved_errno = errno;
    if (count->polls == 1 && !count->backlog &&
        getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 && info.tcpi_state == TCP_LISTEN)
        count->backlog = info.tcpi_unacked;
    errno = saved_errno;
}
