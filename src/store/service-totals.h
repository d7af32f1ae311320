/* The totals that only ever grow, and what is alive now. The rules of read.h apply. */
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

#endif
