/* One loop's share of a pass. For the files of this folder only.
 *
 * The loop and the collector may each be in a time namespace. A follower works on its loop's clock,
 * and converts an instant as it stores it. */
#ifndef LS_COLLECTOR_FOLLOWER_H
#define LS_COLLECTOR_FOLLOWER_H

#include <sys/types.h>
#include <uthash.h>

#include "collector/collector.h"
#include "collector/deaths.h"
#include "collector/records.h"
#include "core/clock.h"
#include "store/write.h"

enum { LS_CURSOR_NUMBERS = sizeof(struct ls_cursor) / sizeof(uint64_t) };

/* What the reading half of a pass found wrong with a file, for the storing half to act on. */
struct ls_fault {
    int code; /* -EBADMSG, -EACCES or -EPROTO. */
    struct ls_error reason;
};

enum ls_follower_state {
    LS_FOLLOWER_LIVE,
    LS_FOLLOWER_NOTE,    /* A note that has yet to be stored. */
    LS_FOLLOWER_DONE,    /* The file is to be deleted once the pass has been committed. */
    LS_FOLLOWER_BAD,     /* The same, to be set aside. */
    LS_FOLLOWER_IGNORED, /* A file that stays: we cannot read it, or cannot remove it. */
};

struct ls_follower {
    enum ls_follower_state state;
    int fd; /* Or -1. */
    uid_t owner;
    gid_t group;
    uint64_t start_wall_ns;
    int64_t skew_ns; /* The loop's clock minus the host's. */
    struct ls_process_name process;
    struct ls_watch *watch; /* On what seems to be its process, or NULL. */
    struct ls_origin origin;
    char service[sizeof(((struct ls_identity *)0)->service)];
    struct ls_cursor cursor; /* Ahead of the stored one while there is a batch. */
    struct ls_batch *batch;  /* Or NULL. */
    struct ls_fault *fault;  /* Or NULL. */
    uint8_t *booked;         /* The differ's, packed. */
    size_t booked_size;

    struct ls_unseen unseen;
    bool was_lost;     /* The store has it as ended. */
    bool has_withheld; /* The store may have some for its next interval. */
    uint32_t measures;
    uint64_t gaps_hash;
    bool traced;
    uint64_t seen_live_ns; /* The last pass that found it running. */
    uint64_t fingerprint;  /* Changes when the loop does anything but wait. */
    uint64_t waited_to_ns; /* It has only waited from the last interval until this; or 0. */
    uint64_t long_stall;   /* The probe's id for the last stall given to `on_long`. */
    uint64_t listed_in;    /* The last scan that found the file. */
    UT_hash_handle hh;
    char name[]; /* In the spool. */
};

/* What the followers share during a pass. */
struct ls_pass_state {
    struct ls_collector_options options;
    int directory; /* The spool. */
    enum ls_pass pass;
    int64_t offset_ns;
    int64_t skew_ns;             /* Our own clock minus the host's. */
    bool flush_waits;            /* Loops that only wait get their row in this pass. */
    bool short_of_space;         /* Traces would fill the disk within seconds. */
    uint64_t stacks_deadline_ns; /* After this each loop may resolve only a few more stacks. */
    size_t batch_bytes;          /* Of all followers. */
    bool left_records;           /* For want of room in the batches. */
    struct ls_stack_cache *stacks;
    struct ls_deaths deaths;
    size_t most_watches; /* What the segments leave of the descriptors. */

    /* The intervals of neighbouring followers of one service, to be added to its totals at once. */
    const struct ls_follower *totals_of;
    uint32_t totals_measures;
    struct ls_interval totals;

    struct ls_interval booked, delta;
    uint8_t packed[LS_CURSOR_NUMBERS * LS_VARINT_MOST_BYTES + LS_INTERVAL_MOST_BYTES];
};

static inline uint64_t ls_pass_wall_ns(const struct ls_pass_state *state, uint64_t monotonic_ns) {
    return monotonic_ns + (uint64_t)state->offset_ns;
}

/* Now, on the monotonic clock outside any time namespace. */
static inline uint64_t ls_pass_host_ns(const struct ls_pass_state *state) {
    return ls_monotonic_ns() - (uint64_t)state->skew_ns;
}

/* An instant of the loop's clock, on the host's. One from before the host started is huge. */
static inline uint64_t ls_follower_host_ns(const struct ls_follower *follower, uint64_t ns) {
    return ns - (uint64_t)follower->skew_ns;
}

/* The same on the wall clock. */
static inline uint64_t ls_follower_wall_ns(const struct ls_pass_state *state,
                                           const struct ls_follower *follower, uint64_t ns) {
    return ls_pass_wall_ns(state, ls_follower_host_ns(follower, ns) + (uint64_t)state->skew_ns);
}

/* These three fail with -EBADMSG when the segment cannot be right, or with -ENOMEM. The first two
 * need only a read transaction. */

/* Learns who the loop is, and where an earlier collector stopped. `fd` and the owner must be set.
 * Also fails with -EPROTO, for a segment that is too new; its service and pid are then set. */
int ls_follower_attach(struct ls_pass_state *state, struct ls_follower *follower,
                       struct ls_error *err);

/* Adds the rings' new records to the batch. This is the part that can be slow. */
int ls_follower_read(struct ls_pass_state *state, struct ls_follower *follower,
                     struct ls_error *err);

/* Stores the loop if it is new, the batch, any interval that is due, and the cursor. */
int ls_follower_store(struct ls_pass_state *state, struct ls_follower *follower,
                      struct ls_error *err);

/* Ends a loop whose segment has gone bad, keeping what it gave before. */
void ls_follower_abandon(struct ls_pass_state *state, struct ls_follower *follower);

/* Call after the last follower of a pass. */
void ls_pass_flush_totals(struct ls_pass_state *state);

#endif
