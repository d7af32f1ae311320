#include "query/kind.h"

#include "core/metric.h"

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
    [LS_KIND_BLOCKED_CALLBACK] = {.name = "blocked-callback",
                                  .title = "Blocked callback",
                                  .advice =
                                      "Move this work to a worker thread, or cut it into slices of "
                                      "a few ms with await setImmediate() between them.",
                                  .native_advice =
                                      "Move this work to the thread pool with uv_queue_work(), or "
                                      "do a few ms of it in each turn of the loop."},
    [LS_KIND_TICK_STARVATION] =
        {.name = "tick-starvation",
         .title = "nextTick starvation",
         .needs = LS_MEASURES_TICKS,
         .advice = "A tick queued by a tick runs before any timer or I/O. Queue the next step with "
                   "setImmediate() instead of process.nextTick().",
         .native_advice = ENDLESS_DRAIN},
    [LS_KIND_MICROTASK_STARVATION] =
        {.name = "microtask-starvation",
         .title = "Microtask starvation",
         .needs = LS_MEASURES_MICROTASKS,
         .advice = "`await` on a settled promise does not yield, nor does .then(). Every few ms: "
                   "await setImmediate(), from node:timers/promises.",
         .native_advice = ENDLESS_DRAIN},
    [LS_KIND_CALLBACK_FLOOD] = {.name = "callback-flood",
                                .title = "Callback flood",
                                .advice = ONE_TURN,
                                .native_advice = ONE_TURN},
    [LS_KIND_GC] = {.name = "gc",
                    .title = "Garbage collection",
                    .needs = LS_MEASURES_GC,
                    .advice =
                        LIVE_HEAP " If the objects are short-lived, raise --max-semi-space-size.",
                    .native_advice = LIVE_HEAP},
    [LS_KIND_SATURATED] = {.name = "saturated",
                           .title = "Saturated loop",
                           .advice = TOO_MUCH_WORK,
                           .native_advice = TOO_MUCH_WORK},
    [LS_KIND_THREADPOOL] = {.name = "threadpool",
                            .title = "Thread pool full",
                            .note = true,
                            .needs = LS_MEASURES_THREADPOOL,
                            .advice = SHARED_POOL,
                            .native_advice = SHARED_POOL},
    [LS_KIND_SUSPENDED] = {.name = "suspended",
                           .title = "Suspended",
                           .note = true,
                           .advice = NOT_THE_CODE,
                           .native_advice = NOT_THE_CODE},
};
