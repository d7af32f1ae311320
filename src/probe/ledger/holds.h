/* Sorts out a loop's waits for a CPU. One in the middle of work makes that work look longer than it
 * was. One that follows a wake-up is booked as the loop's own wait, though an event is waiting: a
 * container whose other threads have used up its CPU limit spends most of its time like that. The
 * kernel counts both together, and only once they are over. */
#ifndef LS_HOLDS_H
#define LS_HOLDS_H

#include "probe/host/thread.h"
#include "probe/ledger/ledger.h"

/* The longest wait that has ended since the watchdog's last look. The loop's thread writes it. */
struct ls_long_wait {
    uint64_t end_ns, ns;
    bool is_recorded; /* As a stall, since its timeout showed the hold. */
};

void ls_long_wait_note(struct ls_long_wait *wait, uint64_t seen_ns, uint64_t now, uint64_t ns,
                       bool is_recorded);

/* The watchdog's own, as of its last look. Starts zeroed. */
struct ls_holds {
    uint64_t seen_ns, waited_ns, wait_end_ns;
    struct ls_thread_times times;
    uint64_t away_ns; /* Work off the CPU that the kernel may yet count as a wait for one. */
    bool was_running; /* It was in the loop, and past start-up. */
};

struct ls_hold {
    uint64_t end_ns, ns;
};

/* Adds to the segment's `suspended_ns`. Returns the hold in a wait since the last look, if any. */
struct ls_hold ls_holds_look(struct ls_holds *holds, const struct ls_ledger *ledger,
                             const struct ls_long_wait *wait, uint64_t now,
                             struct ls_thread_times times);

#endif
