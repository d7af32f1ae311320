/* Moves what the probes leave in a spool into one run of a store. `run` and `daemon` are this, on
 * different schedules. A collector belongs to one thread, and a spool to one collector.
 *
 * A pass first reads the segments' records and resolves their stacks, which can be slow and keeps
 * no other writer waiting. It then stores them, and how far it read, in one transaction, so a
 * collector can be killed at any moment and another carry on. Segments that cannot be right are
 * renamed to NAME.bad. Those that another collector might read are left in place, and named in a
 * note. */
#ifndef LS_COLLECTOR_H
#define LS_COLLECTOR_H

#include "store/store.h"

/* More wait in the spool for their turn. */
enum { LS_COLLECTOR_MOST_LOOPS = 20000 };

struct ls_collector;
struct ls_symbols;

struct ls_collector_options {
    struct ls_store *store; /* Open for writing. Outlives the collector, as does `spool`. */
    int64_t run;
    const char *spool;
    unsigned top_tier;          /* The coarsest to roll up into. */
    struct ls_symbols *symbols; /* One that has read some of the files already, or NULL. */

    /* For a collector that is always on: a loop that only waits gets a row every 10 s, and each
     * pass has a limit on the time spent on stacks. */
    bool frugal;

    /* All are optional and are called inside the transaction, which may yet fail. */
    void *context;
    void (*on_long)(void *context, int64_t stall); /* Has just passed 1 s. */
    void (*on_problem)(void *context, const char *message);
};

enum ls_pass {
    LS_PASS_RINGS,     /* New loops, ended loops, stalls, samples and iterations. */
    LS_PASS_INTERVALS, /* Those, and an interval for each loop. Once a second, on the second. */
    LS_PASS_PAUSE,     /* The same before a stop, holding nothing back. */
    LS_PASS_LAST,      /* The same for a run's end: no death is left to explain later. */
};

/* The wall clock minus the monotonic one. */
int64_t ls_clock_offset_ns(void);

int ls_collector_open(const struct ls_collector_options *options, struct ls_collector **out,
                      struct ls_error *err);

/* For a spool that has been made again. Loops whose files went with the old one are still read. */
int ls_collector_reopen(struct ls_collector *collector);

/* Accepts NULL. Writes nothing. */
void ls_collector_close(struct ls_collector *collector);

/* Stores times with `offset_ns` added. Call it outside a transaction. After a failure nothing has
 * been stored or lost, and a later pass may succeed. */
int ls_collector_pass(struct ls_collector *collector, enum ls_pass pass, int64_t offset_ns,
                      struct ls_error *err);

/* This process has just reaped `pid`, which died of `signal`. The next pass stores it. Accepts
 * NULL. */
void ls_collector_add_death(struct ls_collector *collector, uint32_t pid, int signal);

/* The run's time is up, and the loops that were running at the last pass are about to be sent
 * signals for that. Accepts NULL. */
void ls_collector_time_out(struct ls_collector *collector);

struct ls_census {
    size_t live;  /* Loops that were running at the last pass. */
    bool traced;  /* One of them keeps every iteration, so passes should come often. */
    bool backlog; /* Files in the spool, or their records, are waiting for their turn. */
};

/* Accepts NULL, which has seen nothing. */
struct ls_census ls_collector_census(const struct ls_collector *collector);

#endif
