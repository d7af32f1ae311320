#include "query/kind.h"

#include "core/metric.h"

const struct ls_kind_info ls_kinds[LS_KIND_COUNT] = {
    [LS_KIND_BLOCKED_CALLBACK] = {"blocked-callback", .title = "Blocked callback"},
    [LS_KIND_TICK_STARVATION] = {"tick-starvation", "nextTick starvation",
                                 .needs = LS_MEASURES_TICKS},
    [LS_KIND_MICROTASK_STARVATION] = {"microtask-starvation", "Microtask starvation",
                                      .needs = LS_MEASURES_MICROTASKS},
    [LS_KIND_CALLBACK_FLOOD] = {"callback-flood", .title = "Callback flood"},
    [LS_KIND_GC] = {"gc", "Garbage collection", .needs = LS_MEASURES_GC},
    [LS_KIND_SATURATED] = {"saturated", .title = "Saturated loop"},
    [LS_KIND_THREADPOOL] = {"threadpool", "Thread pool full", .note = true,
                            .needs = LS_MEASURES_THREADPOOL},
    [LS_KIND_SUSPENDED] = {"suspended", "Suspended", .note = true},
};
