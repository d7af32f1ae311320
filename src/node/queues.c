/* After every callback Node runs the tick queue, if it is not empty, and then calls the virtual
 * function v8::MicrotaskQueue::PerformCheckpoint, over and over until both queues are empty. Giving
 * the queue a private copy of its vtable therefore shows where microtasks begin and end, and where
 * each callback ends. Ticks have no such call, so the wrapper of process.nextTick puts a marker at
 * the head of their queue. */
#include "node/queues.h"

#include <string.h>

#include "node/node.h"
#include "node/walk.h"
#include "recorder/process.h"

/* v8::internal::MicrotaskQueue, as in V8 10 to 14. Calling a wrong slot cannot be tested safely, so
 * other versions are not hooked. The words are tested. */
enum { CHECKPOINT_SLOT = 6 };
enum { WORD_VTABLE = 0, WORD_SIZE = 1, WORD_FINISHED = 5 };

enum { ALL_GC_TYPES = 31 };

#define NO_MARKER (-1.0)

static void switch_queue(struct ls_recorder *recorder, enum ls_queue queue) {
    ls_ledger_switch_queue(&recorder->ledger, queue, ls_recorder_now(recorder));
}

static __attribute__((noinline)) void end_callback(struct ls_node *node, const uintptr_t *words) {
    struct ls_recorder *recorder = node->recorder;
    struct ls_ticks *ticks = node->queues.ticks;
    if (LS_LIKELY(node->queues.microtasks))
        ticks->mark_at = ticks->queued;
    ls_ledger_end_callback(&recorder->ledger, ls_recorder_now(recorder),
                           (uint64_t)(int64_t)ticks->queued, words[WORD_FINISHED]);
    if (LS_UNLIKELY(recorder->loop_phase == LS_PHASE_OUTSIDE))
        ls_phases_expect_run(recorder);
}

static __attribute__((noinline)) void drain(struct ls_node *node, void *queue, void *isolate) {
    struct ls_queues *queues = &node->queues;
    const uintptr_t *words = queue;
    if (LS_UNLIKELY(node->recorder->starting))
        ls_startup_drain_begins(node);
    double queued = queues->ticks->queued;
    if (words[WORD_SIZE]) {
        switch_queue(node->recorder, LS_QUEUE_MICROTASK);
        queues->ticks->mark_at = NO_MARKER;
    }
    queues->in_checkpoint = true;
    queues->checkpoint(queue, isolate);
    queues->in_checkpoint = false;
    /* Node runs the ticks that microtasks have queued at once, so the drain goes on. */
    if (queues->ticks->queued != queued)
        switch_queue(node->recorder, LS_QUEUE_TICK);
    else
        end_callback(node, words);
}

static void on_checkpoint(void *queue, void *isolate) {
    const uintptr_t *words = queue;
    struct ls_node *node = LS_CONTAINER_OF((void **)words[WORD_VTABLE] - LS_VTABLE_PREFIX,
                                           struct ls_node, queues.vtable);
    struct ls_queues *queues = &node->queues;
    struct ls_ledger *ledger = &node->recorder->ledger;
    if (LS_UNLIKELY(queues->in_checkpoint || node != ls_node)) {
        /* V8 will do nothing, or an embedder has lent the isolate to another thread. */
    } else if (words[WORD_SIZE] || ledger->phase == LS_PHASE_STARTUP) {
        drain(node, queue, isolate);
        return;
    } else if (ledger->phase != LS_PHASE_CHECK || ledger->queue != LS_QUEUE_CALLBACK ||
               ls_walk_may_be_in_call(isolate)) {
        end_callback(node, words);
    } else {
        /* Between immediates Node comes here from JavaScript. From C++ it comes after the last, and
         * in some versions also before the first, even if there is none. It keeps an idle handle
         * while there are any. The phase's end, on a reading that libuv makes anyway, will do. */
        ledger->job_ends_with_span |=
            !ls_link_is_alone(LS_LINK(node->recorder->phases.loop->idle_handles));
    }
    queues->checkpoint(queue, isolate);
}

void ls_queues_ticks_begin(struct ls_node *node) {
    if (LS_UNLIKELY(node->recorder->starting))
        ls_startup_drain_begins(node);
    if (LS_LIKELY(node->queues.microtasks))
        switch_queue(node->recorder, LS_QUEUE_TICK);
}

static void on_gc_begins(void *isolate LS_UNUSED, int type LS_UNUSED, int flags LS_UNUSED,
                         void *data) {
    struct ls_node *node = data;
    struct ls_queues *queues = &node->queues;
    if (queues->gc_depth++)
        return;
    __atomic_add_fetch(&queues->gc_count, 1, __ATOMIC_SEQ_CST);
    queues->queue_before_gc = node->recorder->ledger.queue;
    if (node->recorder->ledger.phase != LS_PHASE_WAIT)
        switch_queue(node->recorder, LS_QUEUE_GC);
}

static void on_gc_ends(void *isolate LS_UNUSED, int type LS_UNUSED, int flags LS_UNUSED,
                       void *data) {
    struct ls_node *node = data;
    struct ls_queues *queues = &node->queues;
    struct ls_ledger *ledger = &node->recorder->ledger;
    if (!queues->gc_depth || --queues->gc_depth)
        return;
    __atomic_add_fetch(&queues->gc_count, 1, __ATOMIC_SEQ_CST);
    if (ledger->queue != LS_QUEUE_GC)
        return;
    uint64_t began_ns = ledger->since_ns;
    switch_queue(node->recorder, queues->queue_before_gc);
    ls_ledger_note_gc(ledger, ledger->since_ns - began_ns);
    LS_ADD(queues->gc_ns, ledger->since_ns - began_ns);
}

void ls_queues_wait_begins(struct ls_node *node) {
    struct ls_recorder *recorder = node->recorder;
    if (recorder->ledger.phase == LS_PHASE_WAIT)
        return;
    uint64_t now = ls_recorder_now(recorder);
    struct ls_counts counts = {0};
    ls_queues_count(node, &counts);
    node->queues.queue_before_wait = recorder->ledger.queue;
    ls_ledger_end_callback(&recorder->ledger, now, counts.ticks, counts.microtasks);
    ls_recorder_wait(recorder, now);
    recorder->victims_of = 0;
}

void ls_queues_wait_ends(struct ls_node *node) {
    struct ls_recorder *recorder = node->recorder;
    if (recorder->ledger.phase != LS_PHASE_WAIT)
        return;
    ls_recorder_enter(recorder, recorder->loop_phase, ls_recorder_now(recorder));
    ls_ledger_set_queue(&recorder->ledger, node->queues.queue_before_wait);
}

void ls_queues_count(const struct ls_node *node, struct ls_counts *counts) {
    const uintptr_t *words = LS_ACQUIRE(node->queues.microtasks);
    if (!words)
        return;
    double queued;
    __atomic_load(&node->queues.ticks->queued, &queued, __ATOMIC_RELAXED);
    counts->ticks = (uint64_t)queued;
    counts->microtasks = LS_LOAD(words[WORD_FINISHED]);
}

static void restore_vtable(struct ls_queues *queues) {
    if (queues->microtasks)
        queues->microtasks[WORD_VTABLE] = queues->original_vtable;
    LS_STORE(queues->microtasks, NULL);
    queues->ticks->mark_at = NO_MARKER;
}

static void give_up(struct ls_node *node, enum ls_gap gap) {
    restore_vtable(&node->queues);
    ls_recorder_give_up(node->recorder, LS_MEASURES_OF_QUEUES, gap);
}

/* Two microtasks of our own complete the self-test. Running a checkpoint to test it at once would
 * run the program's microtasks early. */
static void first_test(void *data LS_UNUSED) {
    struct ls_node *node = ls_node;
    if (node && node->queues.microtasks)
        node->queues.finished_at_test = node->queues.microtasks[WORD_FINISHED];
}

static void second_test(void *data LS_UNUSED) {
    struct ls_node *node = ls_node;
    if (!node)
        return;
    struct ls_queues *queues = &node->queues;
    if (queues->microtasks && (!(queues->in_checkpoint || queues->hooked_late) ||
                               queues->microtasks[WORD_FINISHED] != queues->finished_at_test + 1))
        give_up(node, LS_GAP_QUEUES_FAILED);
    if (!queues->microtasks || queues->hooked_late) {
        ls_startup_drain_begins(node);
        ls_phases_expect_run(node->recorder);
    }
}

static uintptr_t *queue_of(void *isolate) {
    return ls_v8.microtask_queue(ls_v8.current_context(isolate));
}

bool ls_queues_are_taken(void *isolate) {
    struct ls_object holder;
    return !ls_object_find((void *)queue_of(isolate)[WORD_VTABLE], &holder);
}

void ls_queues_hook(struct ls_node *node, struct ls_ticks *ticks) {
    struct ls_queues *queues = &node->queues;
    queues->ticks = ticks;
    queues->hooked_late = ls_v8.running_microtasks(node->isolate);
    ls_v8.add_gc_prologue(node->isolate, on_gc_begins, node, ALL_GC_TYPES);
    ls_v8.add_gc_epilogue(node->isolate, on_gc_ends, node, ALL_GC_TYPES);

    uintptr_t *words = queue_of(node->isolate), size = words[WORD_SIZE];
    ls_v8.enqueue_microtask(node->isolate, first_test, NULL);
    ls_v8.enqueue_microtask(node->isolate, second_test, NULL);
    if (!ls_process_wants(LS_PART_QUEUES) || ls_v8.major > LS_NEWEST_V8) {
        give_up(node, ls_process_wants(LS_PART_QUEUES) ? LS_GAP_QUEUES_UNTESTED
                                                       : (enum ls_gap)LS_PART_QUEUES);
        return;
    }
    if (words[WORD_SIZE] != size + 2) {
        give_up(node, LS_GAP_QUEUES_FAILED);
        return;
    }

    queues->original_vtable = words[WORD_VTABLE];
    memcpy(queues->vtable, (void **)queues->original_vtable - LS_VTABLE_PREFIX,
           sizeof(queues->vtable));
    void **slots = queues->vtable + LS_VTABLE_PREFIX;
    queues->checkpoint = slots[CHECKPOINT_SLOT];
    slots[CHECKPOINT_SLOT] = on_checkpoint;
    words[WORD_VTABLE] = (uintptr_t)slots;
    /* Pairs with ls_queues_count on the watchdog. */
    LS_RELEASE(queues->microtasks, words);
}

void ls_queues_unhook(struct ls_node *node) {
    restore_vtable(&node->queues);
    ls_v8.remove_gc_prologue(node->isolate, on_gc_begins, node);
    ls_v8.remove_gc_epilogue(node->isolate, on_gc_ends, node);
}
