#include "query/kind.h"

#define NOT_THE_CODE                                                                               \
    "No code is to blame. Look for a CPU limit, an overloaded host, SIGSTOP or a debugger."
#define TOO_MUCH_WORK                                                                              \
    "There is more work than one thread can do. Add processes or shed load; `loopscope run "       \
    "--sample-hz 99` shows where the time goes."
#define SHARED_POOL                                                                                \
    "File, DNS, crypto and zlib jobs share 4 threads by default. Limit how many long jobs run at " \
    "once, or raise UV_THREADPOOL_SIZE."
#define ONE_TURN                                                                                   \
    "Everything that is ready runs in one turn. Limit how much is started at once, or queue the "  \
    "work and do a batch each turn."
#define LIVE_HEAP "Pauses grow with the live heap. Bound caches, and stream large data."
#define ENDLESS_DRAIN                                                                              \
    "A queue is drained until it is empty, however much its jobs add. Continue in a later turn "   \
    "of the loop, or let the starvation guard yield."

const struct ls_kind_info ls_kinds[LS_KIND_COUNT] = {
    [LS_KIND_BLOCKED_CALLBACK] = {"blocked-callback", "Blocked callback", false,
                                  "Move this work to a worker thread, or cut it into slices of a "
                                  "few ms with await setImmediate() between them.",
                                  "Move this work to the thread pool with uv_queue_work(), or do a "
                                  "few ms of it in each turn of the loop."},
    [LS_KIND_TICK_STARVATION] = {"tick-starvation", "nextTick starvation", false,
                                 "A tick queued by a tick runs before any timer or I/O. Queue the "
                                 "next step with setImmediate() instead of process.nextTick().",
                                 ENDLESS_DRAIN},
    [LS_KIND_MICROTASK_STARVATION] = {"microtask-starvation", "Microtask starvation", false,
                                      "`await` on a settled promise does not yield, nor does "
                                      ".then(). Every few ms: await setImmediate(), from "
                                      "node:timers/promises.",
                                      ENDLESS_DRAIN},
    [LS_KIND_CALLBACK_FLOOD] = {"callback-flood", "Callback flood", false, ONE_TURN, ONE_TURN},
    [LS_KIND_GC] = {"gc", "Garbage collection", false,
                    LIVE_HEAP " If the objects are short-lived, raise --max-semi-space-size.",
                    LIVE_HEAP},
    [LS_KIND_SATURATED] = {"saturated", "Saturated loop", false, TOO_MUCH_WORK, TOO_MUCH_WORK},
    [LS_KIND_THREADPOOL] = {"threadpool", "Thread pool full", true, SHARED_POOL, SHARED_POOL},
    [LS_KIND_SUSPENDED] = {"suspended", "Suspended", true, NOT_THE_CODE, NOT_THE_CODE},
};
