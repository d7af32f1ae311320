/* What queries read. Call these inside a transaction, to which their failures stick (store.h).
 *
 * Rows come through cursors: open one, then call its `next` until that returns false. A cursor
 * needs no closing, but only one of each kind can be in use at once. A row's strings last until
 * the next call. Instants are nanoseconds since the Unix epoch. */
#ifndef LS_STORE_READ_H
#define LS_STORE_READ_H

#include "store/interval.h"
#include "store/tiers.h"

struct sqlite3_stmt;

struct ls_rows {
    struct ls_store *store;
    struct sqlite3_stmt *statement;
};

/* What overlaps since_ns <= t < until_ns. */
struct ls_filter {
    int64_t run;
    int64_t loop;        /* 0 for any. */
    const char *service; /* NULL for any. Only runs and loops are filtered by it. */
    uint64_t since_ns, until_ns;
};

struct ls_run_row {
    int64_t id;
    const char *kind, *command, *host;
    bool daemon, timed_out;
    uint64_t start_ns, seen_ns, end_ns; /* `end_ns` is 0 while it is being collected. */
    int exit_status, exit_signal;       /* -1 when absent. */
};

/* Latest first. A `run` of 0 matches any. */
struct ls_rows ls_read_runs(struct ls_store *store, const struct ls_filter *filter);
bool ls_next_run(struct ls_rows *rows, struct ls_run_row *run);

/* How many loops a run has. */
uint64_t ls_read_loop_count(struct ls_store *store, int64_t run);

struct ls_loop_row {
    int64_t id, run;
    const char *service, *runtime, *program, *script, *note;
    unsigned source, thread, measures;
    uint32_t pid, parent_pid, tid, uid, sample_hz;
    bool traced, killed;
    int exit_signal;                         /* -1 if there was none, or none is known. */
    bool timed_out;                          /* The signal came after --duration had run out. */
    uint64_t threshold_ns, start_ns, end_ns; /* `end_ns` is 0 while it lives. */
};

/* In order of id. With a `loop`, the filter's `run` is not used. */
struct ls_rows ls_read_loops(struct ls_store *store, const struct ls_filter *filter);
bool ls_next_loop(struct ls_rows *rows, struct ls_loop_row *loop);

/* Processes that could not be probed, one row for each program and reason. */
struct ls_note_row {
    uint32_t pid; /* Of one of them. */
    uint64_t count;
    const char *program, *reason;
};

struct ls_rows ls_read_notes(struct ls_store *store, const struct ls_filter *filter);
bool ls_next_note(struct ls_rows *rows, struct ls_note_row *note);

struct ls_drop_row {
    int64_t loop; /* 0 if none is known. */
    const char *what;
    uint64_t count;
};

struct ls_rows ls_read_drops(struct ls_store *store, int64_t run);
bool ls_next_drop(struct ls_rows *rows, struct ls_drop_row *drop);

/* Names a row of `intervals`, which is wide and so is read apart. */
struct ls_interval_key {
    int64_t id, loop;
    uint64_t time_ns; /* The cell that it is filed under. */
};

/* The rows of one piece of a cover, in no order. The filter's window is not used. */
struct ls_rows ls_read_interval_keys(struct ls_store *store, const struct ls_filter *filter,
                                     const struct ls_tier_range *piece);
bool ls_next_interval_key(struct ls_rows *rows, struct ls_interval_key *key);

/* Readies the reading of rows with the histograms whose bits are set in `metrics`. */
struct ls_rows ls_read_intervals(struct ls_store *store, unsigned metrics);

/* Adds one row to `into`. `metrics` are some of those that `rows` is ready for. */
void ls_add_interval(struct ls_rows *rows, int64_t id, unsigned metrics, struct ls_interval *into);

/* The little of a row that says how busy the loop was. */
struct ls_load_row {
    int64_t loop;
    uint64_t start_ns, end_ns, wall_ns;
    uint64_t busy_ns, longest_ns; /* Of the iterations that ended in it. */
};

/* The rows of a piece's own tier that are over 80% busy, in order of time. */
struct ls_rows ls_read_busy_loads(struct ls_store *store, const struct ls_filter *filter,
                                  const struct ls_tier_range *piece);
bool ls_next_load(struct ls_rows *rows, struct ls_load_row *load);

struct ls_stall_row {
    struct ls_stall stall; /* With the database's id. */
    int64_t run, loop;
    uint64_t number;                       /* The probe's id. */
    uint64_t io_events, in_flight, waited; /* Each may be LS_UNKNOWN. */
};

enum ls_stall_set {
    LS_STALLS_OLDEST_FIRST,
    LS_STALLS_NEWEST_FIRST,
    LS_STALLS_LONGEST_FIRST,
    LS_STALLS_UNEVEN,  /* Those that `busy` has at another length than events waited, or not at all.
                        */
    LS_STALLS_LOADING, /* Those of them in which the module loader was seen. */
    LS_STALLS_OPEN,
    LS_STALLS_CUT, /* Of the filter's one loop. */
};

/* Those of the set that last at least `least_ns`. */
struct ls_rows ls_read_stalls(struct ls_store *store, const struct ls_filter *filter,
                              enum ls_stall_set set, uint64_t least_ns);
bool ls_next_stall(struct ls_rows *rows, struct ls_stall_row *stall);
bool ls_read_stall(struct ls_store *store, int64_t id, struct ls_stall_row *stall);

/* Of a stall that has `long_jobs`, in order. Some may have been lost. */
struct ls_rows ls_read_jobs(struct ls_store *store, const struct ls_stall_row *stall);
bool ls_next_job(struct ls_rows *rows, struct ls_long_job *job);

/* The weight of one of those jobs' samples that have this sign. */
uint64_t ls_read_sign_ns(struct ls_store *store, int64_t stall, uint64_t job,
                         enum ls_sample_sign sign);

/* Samples that agree in everything but their time. */
struct ls_sample_row {
    int64_t stack; /* 0 if none could be read. */
    unsigned phase, queue, state;
    const char *syscall;
    uint64_t count, weight_ns;
    const char *route; /* With its method, or empty. */

    /* In a stall's samples; 0 or empty if unknown. */
    uint64_t job, request;
    const char *target;

    /* In samples of busy time. */
    int64_t loop;
    bool stalled;
};

struct ls_rows ls_read_stall_samples(struct ls_store *store, int64_t stall);
/* Those of busy time, for each second. */
struct ls_rows ls_read_profile_samples(struct ls_store *store, const struct ls_filter *filter);
bool ls_next_sample(struct ls_rows *rows, struct ls_sample_row *sample);

/* Of a request that one of the stall's samples has. */
struct ls_trace_context ls_read_trace_context(struct ls_store *store, int64_t stall,
                                              uint64_t request);

/* Returns how many frames the stack has. They are innermost first. */
size_t ls_read_stack(struct ls_store *store, int64_t id, int64_t frames[LS_STACK_MOST_FRAMES]);
bool ls_read_frame(struct ls_store *store, int64_t id, struct ls_frame *frame);

struct ls_iteration_row {
    uint64_t number, start_ns, end_ns;
    struct ls_blob spans; /* For ls_spans_next. */
};

/* Those of the filter's one loop that start in its window, and `before` earlier ones, in order. */
struct ls_rows ls_read_iterations(struct ls_store *store, const struct ls_filter *filter,
                                  unsigned before);
bool ls_next_iteration(struct ls_rows *rows, struct ls_iteration_row *iteration);

#endif
