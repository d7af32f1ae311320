/* The totals that only ever grow, their examples, and what is alive now. The rules of read.h apply.
 */
#ifndef LS_STORE_SERVICE_TOTALS_H
#define LS_STORE_SERVICE_TOTALS_H

#include "store/read.h"

struct ls_service_row {
    const char *name;
    unsigned measures;
    uint64_t suspended_ns;
};

/* In order of name. Each step replaces the contents of `sum`. */
struct ls_rows ls_read_services(struct ls_store *store);
bool ls_next_service(struct ls_rows *rows, struct ls_service_row *service, struct ls_interval *sum);

/* A name and a number. Services are named as they are counted, so past the limit on their number
 * many share one name. */
struct ls_tally_row {
    const char *name;
    uint64_t number;
};

/* The labels of one family of a service's counters, with their values. */
struct ls_rows ls_read_counters(struct ls_store *store, const char *family, const char *service);

/* What can be dropped, with how many have been; 0 included. */
struct ls_rows ls_read_drop_counts(struct ls_store *store);

/* Services, with how many of their loops are running. */
struct ls_rows ls_read_live_loops(struct ls_store *store);

/* Services, with the id of a stall in progress; a row for each stall. */
struct ls_rows ls_read_live_stalls(struct ls_store *store);

bool ls_next_tally(struct ls_rows *rows, struct ls_tally_row *tally);

/* A service remembers one stall in each of a few slots, so that a scrape need not search for them.
 * A slot refers to the stall and its request, and is empty again once retention has deleted those.
 */
struct ls_example_row {
    unsigned slot;
    int64_t stall;
    struct ls_trace_context trace;
    uint64_t lag_ns;
    uint64_t end_ns; /* The stall's. Only read. */
};

/* Whether any request that the stall's samples ran for is in a trace. */
bool ls_read_has_trace(struct ls_store *store, int64_t stall);

/* Replaces what the stall's service had in that slot. Call it in a write transaction, once the
 * stall has been counted. */
void ls_store_put_example(struct ls_store *store, const struct ls_example_row *example);

/* Those whose stall ended at `since_ns` or later. */
struct ls_rows ls_read_examples(struct ls_store *store, const char *service, uint64_t since_ns);
bool ls_next_example(struct ls_rows *rows, struct ls_example_row *example);

#endif
