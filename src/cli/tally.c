#include "cli/tally.h"

#include "analysis/totals.h"
#include "render/json/documents.h"
#include "store/write.h"

json_t *ls_tally_stall(struct ls_store *store, int64_t stall) {
    ls_totals_settle(store, stall);
    json_t *summary;
    if (ls_query_stall_summary(store, stall, &summary, NULL) < 0)
        return NULL;
    const char *kind = json_string_value(json_object_get(summary, "kind"));
    if (!kind || json_is_false(json_object_get(summary, "counts"))) {
        json_decref(summary);
        return NULL;
    }
    ls_store_count_stall(store, stall, kind);
    json_object_del(summary, "counts");
    return summary;
}
