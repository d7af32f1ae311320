#include "analysis/settle.h"

#include "analysis/totals.h"
#include "store/write.h"

void ls_settling_list(struct ls_settling *settling) {
    ls_store_begin(settling->store, LS_STORE_READ);
    settling->count =
        ls_store_list_unsettled(settling->store, settling->run, settling->due, LS_SETTLE_MOST);
    ls_store_end(settling->store, NULL);
}

int ls_settle_listed(struct ls_settling *settling, struct ls_error *err) {
    if (!settling->count)
        return 0;
    ls_store_begin(settling->store, LS_STORE_WRITE);
    for (size_t i = 0; i < settling->count; i++) {
        if (ls_totals_add_stall(settling->store, settling->due[i]) && settling->on_finding)
            settling->on_finding(settling->context, settling->due[i]);
        ls_store_settle_stall(settling->store, settling->due[i]);
    }
    settling->count = 0;
    return ls_store_end(settling->store, err);
}

int ls_settle_all(struct ls_settling *settling, struct ls_error *err) {
    int rc = 0;
    for (bool more = true; more && rc == 0;) {
        ls_settling_list(settling);
        more = settling->count == LS_SETTLE_MOST;
        rc = ls_settle_listed(settling, err);
    }
    return rc;
}
