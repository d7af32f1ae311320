/* The requests that recent samples ran for. A sample learns little more than a path; the loop's own
 * thread adds a framework's template or a tracer's span a moment later. So samples name a request
 * by its id, and its record is made only when they are written.
 *
 * Unless noted, functions run under the watchdog's lock. Zero-initialised is empty. */
#ifndef LS_SERVED_H
#define LS_SERVED_H

#include "probe/spool/ring.h"

struct ls_served_table {
    struct ls_known_request {
        struct ls_request_facts facts;
        uint64_t position; /* Of its record, or LS_NO_RECORD. */
        uint64_t stall_id; /* The last that has been written with it, or 0. */
    } known[64];
    size_t next;

    /* From the loop's thread to the watchdog. */
    struct ls_request_facts posted[16];
    uint32_t post_count, taken_count;
};

/* Adds to what is known, but replaces nothing. An id of 0 is passed over. */
void ls_served_learn(struct ls_served_table *table, const struct ls_request_facts *facts);

/* On the loop's thread: replaces what is known. If the watchdog is far behind, this is lost. */
void ls_served_post(struct ls_served_table *table, const struct ls_request_facts *facts);

/* Takes what was posted, and passes it on for stalls that are written already. */
void ls_served_collect(struct ls_served_table *table, struct ls_ring_writer *ring);

/* Returns the position of the request's record, for a sample of `stall_id`; or LS_NO_RECORD. */
uint64_t ls_served_write(struct ls_served_table *table, struct ls_ring_writer *ring, uint64_t id,
                         uint64_t stall_id);

#endif
