/* The input is the value of every parameter in turn. Each is either taken or refused with a reason.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/metric.h"
#include "query/kind.h"
#include "query/selector.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {"run",  "loop",  "service", "since", "metric", "phase",
                                        "kind", "stall", "step",    "limit", "offset", "order"};
    char *value = strndup((const char *)data, size);
    for (size_t i = 0; value && i < LS_COUNTOF(names); i++) {
        struct ls_selector selector = {0};
        struct ls_error err = {""};
        int rc = ls_selector_set(&selector, names[i], value, &err);
        if (rc != 0 && (rc != -EINVAL || !*err.message))
            abort();
        if (rc == 0 && (selector.metric >= LS_METRIC_COUNT || selector.kind >= LS_KIND_COUNT ||
                        selector.limit > LS_MOST_LIMIT || selector.since.ns > INT64_MAX))
            abort();
    }
    free(value);
    return 0;
}
