#include "query/kind.h"

#include <strings.h>

const struct ls_kind_info ls_kinds[LS_KIND_COUNT] = {
    [LS_KIND_BLOCKED_CALLBACK] = {"blocked-callback", "Blocked callback", false,
                                  "Move this work to a worker thread, or cut it into slices of a "
                                  "few ms with await setImmediate() between them."},
    [LS_KIND_TICK_STARVATION] = {"tick-starvation", "nextTick starvation", false,
                                 "A tick queued by a tick runs before any timer or I/O. Queue the "
                                 "next step with setImmediate() instead of process.nextTick()."},
    [LS_KIND_MICROTASK_STARVATION] = {"microtask-starvation", "Microtask starvation", false,
                                      "`await` or .then() on a settled promise does not yield. "
                                      "Every few ms: await setImmediate() (node:timers/promises)."},
    [LS_KIND_CALLBACK_FLOOD] = {"callback-flood", "Callback flood", false,
                                "Everything that is ready runs in one turn. Limit how much is "
                                "started at once, or queue the work and do a batch per turn."},
    [LS_KIND_GC] = {"gc", "Garbage collection", false,
                    "Pauses grow with the live heap. Bound caches and stream large data; if the "
                    "objects are short-lived, raise --max-semi-space-size."},
    [LS_KIND_SATURATED] = {"saturated", "Saturated loop", false,
                           "There is more work than one thread can do. Add processes or shed "
                           "load; `loopscope run --sample-hz 99` shows where the time goes."},
    [LS_KIND_THREADPOOL] = {"threadpool", "Thread pool full", true,
                            "File, DNS, crypto and zlib jobs share 4 threads by default. Limit "
                            "how many long jobs run at once, or raise UV_THREADPOOL_SIZE."},
    [LS_KIND_SUSPENDED] = {"suspended", "Suspended", true,
                           "No code is to blame. Look for a CPU limit, an overloaded host, "
                           "SIGSTOP or a debugger."},
};

int ls_kind_find(const char *name) {
    for (int i = 0; i < LS_KIND_COUNT; i++) {
        if (strcasecmp(ls_kinds[i].name, name) == 0)
            return i;
    }
    return -1;
}
