/* What a stall meant for the events that were waiting. A probe's histograms hold only a stall's own
 * time, in whatever phase it ran, so lag is put right from the stall's record. */
#ifndef LS_QUERY_INTERVALS_DELAY_H
#define LS_QUERY_INTERVALS_DELAY_H

#include "query/intervals/usage.h"

/* Whether it is start-up although the probe saw the first drain begin, as an ES module's is. */
bool ls_stall_is_loading(const struct ls_stall *stall, uint64_t threshold_ns);

/* For a stall between two runs of the loop, how long code ran in it. Otherwise 0. */
uint64_t ls_stall_between_runs_ns(const struct ls_stall *stall, uint64_t threshold_ns);

/* The longest that an event can have waited because of it, up to its end. 0 for start-up, for the
 * way out and for the thread pool. */
uint64_t ls_stall_delay_ns(const struct ls_stall *stall, uint64_t threshold_ns);

#endif
