/* Turns a segment's growing counters into intervals.
 *
 * `booked` is the sum of all the intervals given out so far. Its wall time is exactly the time from
 * the loop's start to the end of the last one, whatever a torn read or a guess about work in
 * progress made of the split. */
#ifndef LS_COLLECTOR_DIFFER_H
#define LS_COLLECTOR_DIFFER_H

#include "collector/reader.h"
#include "store/interval.h"

/* Fills `delta` with what has happened up to `until_ns`, and adds it to `booked`. `start_ns` and
 * `end_ns` are on the segment's clock. With `final`, nothing is left for a later call. Fails with
 * -EBADMSG if the buckets cannot be right, and `booked` is then useless. */
int ls_differ_advance(int fd, const struct ls_header *header, uint64_t until_ns, bool final,
                      struct ls_interval *booked, struct ls_interval *delta, struct ls_error *err);

/* The same for a loop that started at `start_ns` and is known to have only waited. */
void ls_differ_wait(uint64_t start_ns, uint64_t until_ns, struct ls_interval *booked,
                    struct ls_interval *delta);

#endif
