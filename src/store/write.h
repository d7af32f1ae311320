/* Writing a recording. Every function runs inside a write transaction, to which its failures stick
 * (see store.h); those that return an id then return 0. Instants are since the Unix epoch, and
 * text must be valid UTF-8. The `find` and `has` functions need only a read transaction. */
#ifndef LS_STORE_WRITE_H
#define LS_STORE_WRITE_H

#include "store/drop.h"
#include "store/interval.h"
#include "store/store.h"

#define LS_RUN_KIND_DAEMON "daemon"

/* Totals and counters are kept for so many services. Further ones share one name. */
enum { LS_SERVICES_MOST = 1000 };
#define LS_OTHER_SERVICES "(other)"

struct ls_origin {
    int64_t run, loop;
};

/* Runs and loops */

/* A run of kind LS_RUN_KIND_DAEMON is added once, and after that reopened. */
int64_t ls_store_open_run(struct ls_store *store, const char *kind, const char *command,
                          const char *spool, uint64_t now_ns);
void ls_store_touch_run(struct ls_store *store, int64_t run, uint64_t now_ns);
void ls_store_set_exit(struct ls_store *store, int64_t run, int status, int signal, bool timed_out);

/* It ends at `now_ns`, or with its last loop if that is later. */
void ls_store_close_run(struct ls_store *store, int64_t run, uint64_t now_ns);

/* Ends the unfinished runs of this host whose spool `is_collected` denies, and their loops and
 * stalls, where they were last seen. */
void ls_store_close_abandoned(struct ls_store *store, bool (*is_collected)(const char *spool));

/* Whether it has neither a loop nor a note. */
bool ls_store_run_is_empty(struct ls_store *store, int64_t run);

/* `identity->start_wall_ns` is its start. */
int64_t ls_store_add_loop(struct ls_store *store, int64_t run, const struct ls_identity *identity,
                          uint32_t uid);
void ls_store_set_measures(struct ls_store *store, int64_t loop, uint32_t measures,
                           const char *note);
void ls_store_end_loop(struct ls_store *store, int64_t loop, uint64_t end_ns, bool killed);

/* The loop's process died of `signal`; with `timed_out`, after --duration had run out. */
void ls_store_set_exit_signal(struct ls_store *store, int64_t loop, int signal, bool timed_out);

struct ls_note {
    const char *name; /* A second note of the same name is ignored. */
    uint64_t time_ns;
    uint32_t pid;
    const char *program, *reason;
};

void ls_store_add_note(struct ls_store *store, int64_t run, const struct ls_note *note);
bool ls_store_has_note(struct ls_store *store, int64_t run, const char *name);

/* Intervals and totals */

void ls_store_add_interval(struct ls_store *store, struct ls_origin origin,
                           const struct ls_interval *interval);

/* Adds to a service's cumulative totals. */
void ls_store_add_totals(struct ls_store *store, const char *service, uint32_t measures,
                         const struct ls_interval *interval);

/* Counts a finished stall for its loop's service. */
void ls_store_count_stall(struct ls_store *store, int64_t stall, const char *kind);

/* Counts time for which a loop's process was not running, for its service. */
void ls_store_add_suspension(struct ls_store *store, int64_t loop, uint64_t ns);

/* Lag is to count an iteration of `lag_ns` where `busy` has one of `busy_ns`. Either may be 0. */
void ls_store_correct_lag(struct ls_store *store, int64_t loop, uint64_t busy_ns, uint64_t lag_ns);

/* This much of the time that was waited or suspended is not time without lag. */
void ls_store_move_to_lag(struct ls_store *store, int64_t loop, uint64_t ns);

/* `origin.loop` may be 0. */
void ls_store_add_drops(struct ls_store *store, struct ls_origin origin, enum ls_drop drop,
                        uint64_t count);

/* Stalls, samples and iterations */

/* Adds or updates the stall whose probe calls it `stall->id`. A final one changes only to
 * `resumed`. Its phases and queues must be in range. Returns whether anything changed. */
bool ls_store_put_stall(struct ls_store *store, struct ls_origin origin,
                        const struct ls_stall *stall);

/* The database's id for it, or 0. */
int64_t ls_store_find_stall(struct ls_store *store, int64_t loop, uint64_t number);
void ls_store_set_victims(struct ls_store *store, int64_t loop, const struct ls_victims *victims);
void ls_store_set_traffic(struct ls_store *store, int64_t loop, const struct ls_traffic *traffic);

/* Ends the open stalls that a later stall shows to be over, for when final records were lost. */
void ls_store_end_overtaken_stalls(struct ls_store *store, struct ls_origin origin);

/* Makes a loop's open stalls cut. The one that it was busy in lasted until `end_ns`, in `phase`
 * (which may be LS_PHASE_WAIT) and `queue`. */
void ls_store_cut_stalls(struct ls_store *store, struct ls_origin origin, uint64_t end_ns,
                         unsigned phase, unsigned queue);

/* Its stall need not be stored yet. */
void ls_store_add_job(struct ls_store *store, int64_t loop, const struct ls_long_job *job);

/* Lists up to `most` stalls that are over but not settled, and returns how many. */
size_t ls_store_list_unsettled(struct ls_store *store, int64_t run, int64_t *stalls, size_t most);
void ls_store_settle_stall(struct ls_store *store, int64_t stall);

/* Returns 0 for an empty stack. An id stays valid until the transaction ends. */
int64_t ls_store_intern_stack(struct ls_store *store, const struct ls_stack *stack);

struct ls_stored_sample {
    int64_t stall; /* 0 for a sample of busy time. */
    int64_t stack;
    uint64_t time_ns, weight_ns, job;
    uint32_t phase, queue, state;
    enum ls_sample_sign sign;
    const char *syscall;
    const char *target;                     /* What that call waited on, or NULL. */
    const struct ls_request_facts *request; /* Or NULL. */
    bool stalled;                           /* As in `struct ls_sample`. */
};

void ls_store_add_sample(struct ls_store *store, struct ls_origin origin,
                         const struct ls_stored_sample *sample);

/* Adds or replaces what is known of one of a stall's requests. */
void ls_store_put_request(struct ls_store *store, int64_t stall,
                          const struct ls_request_facts *request);

/* In a stall's samples whose outer frames are the stack `from`, puts `to` in their place. */
void ls_store_refine_samples(struct ls_store *store, int64_t stall, int64_t from, int64_t to);

/* Spans in order of time, with phases in range. They may continue the loop's last iteration. */
void ls_store_add_spans(struct ls_store *store, int64_t loop, const struct ls_span *spans,
                        size_t count);

/* Cursors */

struct ls_stored_cursor {
    int64_t loop;
    bool ended;
    bool was_lost;           /* It was ended for want of its segment, and is to be revived. */
    struct ls_blob position; /* Valid until the next call on the store. */
};

bool ls_store_find_cursor(struct ls_store *store, int64_t run, const char *segment,
                          struct ls_stored_cursor *cursor);
void ls_store_put_cursor(struct ls_store *store, struct ls_origin origin, const char *segment,
                         struct ls_blob position);
void ls_store_delete_cursor(struct ls_store *store, int64_t loop);

/* Undoes what the next function did to a loop, whose segment has come back. */
void ls_store_revive_loop(struct ls_store *store, int64_t loop, const char *segment);

/* Ends the run's loops whose segment `exists` denies, and their stalls, where they were last seen.
 */
void ls_store_close_lost_loops(struct ls_store *store, int64_t run,
                               bool (*exists)(void *context, const char *segment), void *context);

#endif
