/* Counts the requests that were in flight during a stall, and those that waited for it to end. */
#ifndef LS_TRAFFIC_H
#define LS_TRAFFIC_H

#include "probe/spool/ring.h"

/* The runtime's counts of requests, which wrap. The loop's thread writes them. */
struct ls_request_counts {
    uint32_t due; /* Except these bits, which any thread sets: what the runtime should look at. */
    uint32_t started;
    uint32_t in_flight; /* As of its last review. */
    uint32_t first; /* Those that were their connection's first, while `counts_first` was set. */
    uint32_t counts_first;
};

/* At the end of its next callback, the runtime should review its requests: let go of those that are
 * over, and count the rest. For the second it then calls ls_traffic_counted. Lower bits are its
 * own. */
enum { LS_REVIEW_DUE = 1 << 16, LS_COUNT_DUE = 1 << 17 };

/* Zero-initialised counts nothing. Unless noted, functions run on the loop's thread. */
struct ls_traffic_count {
    struct ls_request_counts *requests; /* Or NULL. */

    /* The watchdog writes these. */
    uint64_t stretch_ns, reviewed_ns;
    uint32_t started_by_look, started_by_review;

    uint64_t counted_ns; /* The stretch that `most_in_flight` is of. */
    uint32_t most_in_flight;

    struct ls_traffic record; /* Of the last stall, until its waiters have been counted. */
    uint64_t written;         /* The count of those that a record last had. */
    uint32_t started_before, first_before, backlog;
    unsigned polls;
};

/* On the watchdog, at each look. `stretch_ns` is 0 unless the stretch may become a stall. */
void ls_traffic_look(struct ls_traffic_count *count, uint64_t now, uint64_t stretch_ns);

void ls_traffic_counted(struct ls_traffic_count *count, uint64_t stretch_ns);

/* The stretch has ended as a stall, whose final record is in `ring`. */
void ls_traffic_begin(struct ls_traffic_count *count, struct ls_ring_writer *ring,
                      const struct ls_stall *stall);

static inline bool ls_traffic_is_counting(const struct ls_traffic_count *count) {
    return count->record.stall_id;
}

/* The rest are for while it is counting. The loop is about to poll. */
void ls_traffic_before_poll(struct ls_traffic_count *count, struct ls_ring_writer *ring);

/* The poll found I/O without sleeping. */
static inline void ls_traffic_found_io(struct ls_traffic_count *count) {
    count->polls++;
}

/* The loop is about to accept a connection on `fd`. */
void ls_traffic_accepting(struct ls_traffic_count *count, int fd);

/* Nothing more has waited. Safe to repeat. */
void ls_traffic_end(struct ls_traffic_count *count, struct ls_ring_writer *ring);

#endif
