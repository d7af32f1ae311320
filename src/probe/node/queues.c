/* After every callback Node runs the tick queue, if it is not empty, and then calls the virtual
 * function v8::MicrotaskQueue::PerformCheckpoint, over and over until both queues are empty. Giving
 * the queue a private copy of its vtable therefore shows where microtasks begin and end, and where
 * each callback ends. Ticks have no such call, so the wrapper of process.nextTick puts a marker at
 * the head of their queue. */
#include "probe/node/queues.h"

#include <string.h>

#include "probe/host/process.h"
#include "probe/node/calls.h"
#include "probe/node/outside.h"
#include "v8/isolate.h"

/* As in V8 10 to 14. Calling a wrong slot cannot be tested safely, so other versions are not
 * hooked. The queue's words are tested. */
enum { CHECKPOINT_SLOT = 6 };

enum { ALL_GC_TYPES = 31 };

#define NO_MARKER (-1.0)

/* This thread's, or NULL. V8 can run a callback after the Environment has ended, so callbacks look
 * here rather than carry a pointer. */
static LS_THREAD_LOCAL struct ls_queues *current;

/* A CommonJS entry script has returned by the first drain. The loop is not followed before that: if
 * the script runs it, that is part of the script. An ES module is evaluated later, and whether a
 * later stall was start-up too is judged from its stacks. */
static __attribute__((noinline)) void on_first_drain(struct ls_queues *queues) {
    if (queues->has_drained)
        return;
    queues->has_drained = true;
    ls_calls_stop(queues->isolate);
    ls_phases_attach(queues->phases, &ls_v8.node);
    ls_timeline_end_startup(&queues->phases->timeline);
}

static __attribute__((noinline)) void end_callback(struct ls_queues *queues,
                                                   const uintptr_t *words) {
    struct ls_timeline *timeline = &queues->phases->timeline;
    struct ls_ticks *ticks = queues->ticks;
    if (LS_LIKELY(queues->microtasks))
        ticks->mark_at = ticks->queued;
    ls_timeline_end_callback(timeline, (uint64_t)(int64_t)ticks->queued,
                             words[LS_MICROTASKS_FINISHED] - queues->requests->own_jobs);
    if (LS_UNLIKELY(ls_timeline_is_outside(timeline)))
        ls_phases_expect_run(queues->phases);
}

static __attribute__((noinline)) void drain(struct ls_queues *queues, void *queue, void *isolate) {
    struct ls_timeline *timeline = &queues->phases->timeline;
    const uintptr_t *words = queue;
    if (LS_UNLIKELY(ls_timeline_is_starting(timeline)))
        on_first_drain(queues);
    double queued = queues->ticks->queued;
    if (words[LS_MICROTASKS_SIZE]) {
        ls_timeline_switch_queue(timeline, LS_QUEUE_MICROTASK);
        queues->ticks->mark_at = NO_MARKER;
    }
    queues->in_checkpoint = true;
    queues->checkpoint(queue, isolate);
    if (LS_UNLIKELY(ls_requests_are_due(queues->requests)))
        ls_requests_review(queues->requests);
    queues->in_checkpoint = false;
    /* Node runs the ticks that microtasks have queued at once, so the drain goes on. */
    if (queues->ticks->queued != queued)
        ls_timeline_switch_queue(timeline, LS_QUEUE_TICK);
    else
        end_callback(queues, words);
}

static void on_checkpoint(void *queue, void *isolate) {
    const uintptr_t *words = queue;
    struct ls_queues *queues = LS_CONTAINER_OF(
        (void **)words[LS_MICROTASKS_VTABLE] - LS_VTABLE_PREFIX, struct ls_queues, vtable);
    struct ls_timeline *timeline = &queues->phases->timeline;
    if (LS_UNLIKELY(queues->in_checkpoint || queues != current)) {
        /* V8 will do nothing, or an embedder has lent the isolate to another thread. */
        queues->checkpoint(queue, isolate);
        return;
    }
    ls_requests_before_checkpoint(queues->requests);
    if (words[LS_MICROTASKS_SIZE] || ls_timeline_phase(timeline) == LS_PHASE_STARTUP) {
        drain(queues, queue, isolate);
        return;
    }
    if (ls_timeline_phase(timeline) != LS_PHASE_CHECK ||
        ls_timeline_queue(timeline) != LS_QUEUE_CALLBACK || ls_outside_may_be_in_call(isolate)) {
        end_callback(queues, words);
    } else if (ls_phases_has_idle_handles(queues->phases)) {
        /* Between immediates Node comes here from JavaScript. From C++ it comes after the last, and
         * in some versions also before the first, even if there is none. It keeps an idle handle
         * while there are any. */
        ls_timeline_end_last_callback(timeline);
    }
    if (LS_LIKELY(!ls_requests_are_due(queues->requests))) {
        queues->checkpoint(queue, isolate);
        return;
    }
    queues->checkpoint(queue, isolate);
    ls_requests_review(queues->requests);
}

void ls_queues_ticks_begin(const void *info LS_UNUSED) {
    struct ls_queues *queues = current;
    if (queues && LS_UNLIKELY(ls_timeline_is_starting(&queues->phases->timeline)))
        on_first_drain(queues);
    if (!queues || LS_UNLIKELY(!queues->microtasks))
        return;
    ls_requests_before_ticks(queues->requests);
    ls_timeline_switch_queue(&queues->phases->timeline, LS_QUEUE_TICK);
}

static void on_gc_begins(void *isolate LS_UNUSED, int type LS_UNUSED, int flags LS_UNUSED,
                         void *data) {
    struct ls_queues *queues = data;
    if (queues->gc_depth++)
        return;
    __atomic_add_fetch(&queues->gc_count, 1, __ATOMIC_SEQ_CST);
    if (queues == current)
        queues->queue_before_gc = ls_timeline_begin_gc(&queues->phases->timeline);
}

static void on_gc_ends(void *isolate LS_UNUSED, int type LS_UNUSED, int flags LS_UNUSED,
                       void *data) {
    struct ls_queues *queues = data;
    if (!queues->gc_depth || --queues->gc_depth)
        return;
    __atomic_add_fetch(&queues->gc_count, 1, __ATOMIC_SEQ_CST);
    if (queues == current)
        LS_ADD(queues->gc_ns,
               ls_timeline_end_gc(&queues->phases->timeline, queues->queue_before_gc));
}

void ls_queues_wait_begins(const void *info LS_UNUSED) {
    if (current)
        current->queue_before_wait = ls_timeline_begin_sleep(&current->phases->timeline);
}

void ls_queues_wait_ends(const void *info LS_UNUSED) {
    if (current)
        ls_timeline_end_sleep(&current->phases->timeline, current->queue_before_wait);
}

void ls_queues_count(const struct ls_queues *queues, struct ls_counts *counts) {
    const uintptr_t *words = LS_ACQUIRE(queues->microtasks);
    if (!words)
        return;
    double queued;
    __atomic_load(&queues->ticks->queued, &queued, __ATOMIC_RELAXED);
    counts->ticks = (uint64_t)queued;
    uint64_t own_jobs = LS_LOAD(queues->requests->own_jobs);
    counts->microtasks = LS_LOAD(words[LS_MICROTASKS_FINISHED]) - own_jobs;
}

static void restore_vtable(struct ls_queues *queues) {
    if (queues->microtasks)
        queues->microtasks[LS_MICROTASKS_VTABLE] = queues->original_vtable;
    LS_STORE(queues->microtasks, NULL);
    queues->ticks->mark_at = NO_MARKER;
}

static void give_up(struct ls_queues *queues, enum ls_gap gap) {
    restore_vtable(queues);
    LS_STORE(queues->requests->is_off, true);
    ls_timeline_give_up(&queues->phases->timeline, LS_MEASURES_OF_QUEUES | LS_MEASURES_REQUESTS,
                        gap);
}

/* Two microtasks of our own complete the self-test. Running a checkpoint to test it at once would
 * run the program's microtasks early. */
static void first_test(void *data LS_UNUSED) {
    struct ls_queues *queues = current;
    if (queues && queues->microtasks)
        queues->finished_at_test = queues->microtasks[LS_MICROTASKS_FINISHED];
}

static void second_test(void *data LS_UNUSED) {
    struct ls_queues *queues = current;
    if (!queues)
        return;
    if (queues->microtasks &&
        (!(queues->in_checkpoint || queues->hooked_late) ||
         queues->microtasks[LS_MICROTASKS_FINISHED] != queues->finished_at_test + 1))
        give_up(queues, LS_GAP_QUEUES_FAILED);
    if (!queues->microtasks || queues->hooked_late) {
        on_first_drain(queues);
        if (ls_timeline_is_outside(&queues->phases->timeline))
            ls_phases_expect_run(queues->phases);
    }
}

static uintptr_t *queue_of(void *isolate) {
    return ls_v8.microtask_queue(ls_v8.current_context(isolate));
}

bool ls_queues_are_taken(void *isolate) {
    struct ls_object holder;
    return !ls_object_find((void *)queue_of(isolate)[LS_MICROTASKS_VTABLE], &holder);
}

void ls_queues_hook(struct ls_queues *queues, struct ls_phases *phases,
                    struct ls_requests *requests, struct ls_ticks *ticks) {
    current = queues;
    queues->phases = phases;
    queues->requests = requests;
    queues->isolate = requests->node.isolate;
    queues->ticks = ticks;
    queues->hooked_late = ls_v8.running_microtasks(queues->isolate);
    ls_v8.add_gc_prologue(queues->isolate, on_gc_begins, queues, ALL_GC_TYPES);
    ls_v8.add_gc_epilogue(queues->isolate, on_gc_ends, queues, ALL_GC_TYPES);

    uintptr_t *words = queue_of(queues->isolate), size = words[LS_MICROTASKS_SIZE];
    ls_v8.enqueue_microtask(queues->isolate, first_test, NULL);
    ls_v8.enqueue_microtask(queues->isolate, second_test, NULL);
    if (!ls_process_wants(LS_PART_QUEUES) || ls_v8.major > LS_NEWEST_V8) {
        give_up(queues, ls_process_wants(LS_PART_QUEUES) ? LS_GAP_QUEUES_UNTESTED
                                                         : (enum ls_gap)LS_PART_QUEUES);
        return;
    }
    if (words[LS_MICROTASKS_SIZE] != size + 2) {
        give_up(queues, LS_GAP_QUEUES_FAILED);
        return;
    }

    requests->own_jobs = words[LS_MICROTASKS_FINISHED];
    queues->original_vtable = words[LS_MICROTASKS_VTABLE];
    memcpy(queues->vtable, (void **)queues->original_vtable - LS_VTABLE_PREFIX,
           sizeof(queues->vtable));
    void **slots = queues->vtable + LS_VTABLE_PREFIX;
    queues->checkpoint = slots[CHECKPOINT_SLOT];
    slots[CHECKPOINT_SLOT] = on_checkpoint;
    words[LS_MICROTASKS_VTABLE] = (uintptr_t)slots;
    /* Pairs with ls_queues_count on the watchdog. */
    LS_RELEASE(queues->microtasks, words);
}

void ls_queues_unhook(struct ls_queues *queues) {
    if (current == queues)
        current = NULL;
    restore_vtable(queues);
    ls_v8.remove_gc_prologue(queues->isolate, on_gc_begins, queues);
    ls_v8.remove_gc_epilogue(queues->isolate, on_gc_ends, queues);
}
