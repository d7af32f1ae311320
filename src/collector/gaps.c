#include "collector/gaps.h"

#include <stdio.h>
#include <string.h>

#include "core/gap.h"
#include "core/utf8.h"

#define ON_CPU "native stacks on the CPU are unknown: "
#define NO_JAVASCRIPT                                                                              \
    ", so JavaScript stacks, nextTick, microtasks, GC, start-up and workers are not measured"
#define NO_QUEUES ", so nextTick and microtasks are not measured"

static const char *const reasons[LS_GAP_COUNT] = {
    [LS_GAP_POOL_UNSEEN] = "libuv's thread pool could not be observed",
    [LS_GAP_POOL_OVERFLOW] =
        "over 100,000 jobs waited for the thread pool at once, and not all of them were timed",
    [LS_GAP_NO_GHOSTS] = "the process has had over 1,024 loops open or left in mid-run, so this "
                         "one's phases are merged and its timers are not measured",
    [LS_GAP_RUN_LEFT] = "the program left uv_run by an exception, a jump or a switch of "
                        "coroutine, and the time until its next call counts as that callback's",
    [LS_GAP_THREAD_LEFT] = "the program changed its capabilities or namespaces in a way that the "
                           "probe's thread would have upset, so later stalls have no stacks",
    [LS_GAP_NO_THREAD] =
        "the probe could not start its thread, so there are no stacks, and hangs are missed",
    [LS_GAP_NO_READS] = "the probe may call neither process_vm_readv nor pipe2, so native stacks, "
                        "the callers of native calls and the thread pool are unknown",
    [LS_GAP_OLD_KERNEL] = ON_CPU "the kernel is too old to take them without harm",
    [LS_GAP_SIGNAL_TAKEN] = ON_CPU "the program has reset the C library's own signals",
    [LS_GAP_SIGNAL_STACK] = ON_CPU
    "the thread's alternate signal stack is switched off, too small or perhaps in other use",
    [LS_GAP_SIGNAL_ADDON] =
        ON_CPU "an addon might replace the signal stack, which `attach` cannot see",
    [LS_GAP_SIGNAL_SLOTS] = "some " ON_CPU "over 128 loops of the process stalled at once",
    [LS_GAP_SANITIZER] = ON_CPU "ThreadSanitizer cannot be interrupted to take them",
    [LS_GAP_NO_TIMER] = ON_CPU "timer_create was refused",
    [LS_GAP_QUEUES_UNTESTED] = "this version of V8 is not tested" NO_QUEUES,
    [LS_GAP_QUEUES_FAILED] = "V8's microtask queue failed the probe's self-test" NO_QUEUES,
    [LS_GAP_HEAP_FAILED] =
        "this build of V8 failed the probe's self-test, so the callers of native calls are unknown",
    [LS_GAP_REQUESTS_OLD_NODE] = "requests are unknown before Node 20.16 and 22.3",
    [LS_GAP_REQUESTS_FAILED] =
        "this build of Node failed the probe's self-test, so requests are unknown",
    [LS_GAP_NODE_UNTESTED] = "this version of V8 is not tested" NO_JAVASCRIPT,
    [LS_GAP_NODE_SNAPSHOT] = "Node is building a snapshot" NO_JAVASCRIPT,
    [LS_GAP_NODE_NOT_BUILT] = "loopscope was built without its Node probe" NO_JAVASCRIPT,
    [LS_GAP_NODE_FAILED] = "the probe could not enter this build of Node" NO_JAVASCRIPT,
};

static void add(struct ls_gaps_text *gaps, const char *separator, const char *words) {
    size_t length = strlen(gaps->text);
    snprintf(gaps->text + length, sizeof(gaps->text) - length, "%s%s", length ? separator : "",
             words);
}

struct ls_gaps_text ls_gaps_describe(const struct ls_status *status) {
    struct ls_gaps_text gaps;
    ls_utf8_repair(gaps.text, sizeof(status->note), status->note,
                   strnlen(status->note, sizeof(status->note)));
    for (unsigned gap = LS_PART_COUNT; gap < LS_GAP_COUNT; gap++) {
        if (status->gaps >> gap & 1)
            add(&gaps, "; ", reasons[gap]);
    }
    if ((uint64_t)status->gaps >> LS_GAP_COUNT)
        add(&gaps, "; ", "something was not measured, for a reason that needs a newer loopscope");
    unsigned parts = 0;
    for (unsigned part = 0; part < LS_PART_COUNT; part++) {
        if (!(status->gaps >> part & 1))
            continue;
        if (parts++ == 0)
            add(&gaps, "; ", "switched off by --without:");
        add(&gaps, parts > 1 ? ", " : " ", ls_part_names[part]);
    }
    return gaps;
}
