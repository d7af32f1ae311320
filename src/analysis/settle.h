/* Adds each stall to its service's totals, once, when it is over and complete.
 *
 * A stall's last samples and its victims follow its final record. So the stalls are listed before a
 * pass of the collector, and settled after it. */
#ifndef LS_ANALYSIS_SETTLE_H
#define LS_ANALYSIS_SETTLE_H

#include "store/store.h"

/* Bounds one transaction. More wait for the next. */
enum { LS_SETTLE_MOST = 8192 };

struct ls_settling {
    struct ls_store *store;
    int64_t run;
    /* Optional. Called inside the transaction, which may yet fail, for each that is a finding. */
    void (*on_finding)(void *context, int64_t stall);
    void *context;

    size_t count;
    int64_t due[LS_SETTLE_MOST];
};

/* Call these outside a transaction. What they fail to settle is listed again the next time. */
void ls_settling_list(struct ls_settling *settling);
int ls_settle_listed(struct ls_settling *settling, struct ls_error *err);

/* For a run's end, when nothing more can follow. */
int ls_settle_all(struct ls_settling *settling, struct ls_error *err);

#endif
