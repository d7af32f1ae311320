/* Single stalls: a page of them, one in brief, and one in full. */
#ifndef LS_ANALYSIS_STALLS_H
#define LS_ANALYSIS_STALLS_H

#include "analysis/causes/diagnosis.h"
#include "analysis/profile/flame.h"

struct ls_stall_page {
    struct ls_scope scope;
    size_t count;
    struct ls_incident *stalls;
    uint64_t next_offset; /* LS_UNKNOWN on the last page. */
};

/* Uses the selector's `kind`, `phase`, `route`, `order`, `limit` and `offset`. */
int ls_stall_page_read(struct ls_store *store, const struct ls_selector *selector,
                       struct ls_stall_page *page, struct ls_error *err);

struct ls_stall_brief {
    struct ls_scope scope;
    struct ls_incident stall;
};

int ls_stall_brief_read(struct ls_store *store, int64_t id, struct ls_stall_brief *brief,
                        struct ls_error *err);

/* One pass through a phase. Offsets are from the stall's start. */
struct ls_nearby_span {
    unsigned phase; /* May be LS_PHASE_MERGED. */
    int64_t offset_ns;
    uint64_t time_ns[LS_QUEUE_COUNT];
    struct ls_nearby_span *next;
};

struct ls_nearby_iteration {
    uint64_t number, duration_ns;
    int64_t offset_ns;
    bool stalled; /* It is the stall. */
    struct ls_nearby_span *spans;
};

enum { LS_ITERATIONS_AROUND = 8 };

/* Times that are unknown, or were too short to have been noted, are NAN. */
struct ls_stall_detail {
    struct ls_scope scope;
    struct ls_incident stall;
    struct ls_diagnosis *causes; /* One for each of the stall's. */
    const struct ls_diagnosis *lead;
    double cpu_ns, system_ns, blocked_ns; /* The second is part of the first. */
    struct ls_counts counts;              /* All that ran in it, or LS_UNKNOWN. */
    struct {
        double callback_ns, drain_ns, job_ns, gc_ns;
    } longest;
    struct ls_usage usage; /* Only its phases and measures are filled in. */
    size_t iteration_count;
    struct ls_nearby_iteration iterations[2 * LS_ITERATIONS_AROUND + 1];
    struct ls_flame_node flame;
};

/* Needs the selector's `stall`. */
int ls_stall_detail_read(struct ls_store *store, const struct ls_selector *selector,
                         struct ls_stall_detail *detail, struct ls_error *err);

#endif
