#include "probe/node/outside.h"

#include <pthread.h>
#include <string.h>

#include "core/clock.h"
#include "probe/host/peek.h"
#include "probe/node/api.h"
#include "target/arch.h"
#include "v8/jobs.h"

struct ls_outside ls_outside;

static size_t calibrate(void *isolate, const char *caller) {
    struct ls_heap *heap = &ls_outside.heap;
    struct ls_walk walk;
    struct ls_heap_function own;
    size_t field = ls_heap_open(heap, ls_peek_target(&ls_v8.node))
                       ? ls_walk_find_exit_field(heap, (uintptr_t)isolate, LS_FRAME_ADDRESS, caller)
                       : 0;
    bool works = field && ls_walk_start(&walk, heap, ls_peek_word((uintptr_t)isolate + field)) &&
                 ls_walk_exit_caller(&walk, &own) &&
                 ls_heap_find_source_url(heap, own.script, LS_OWN_SCRIPT);
    return works ? field : 0;
}

bool ls_outside_calibrate(void *isolate, const char *caller) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool tried;
    pthread_mutex_lock(&lock);
    if (!tried)
        ls_outside.exit_field = calibrate(isolate, caller);
    tried = true;
    pthread_mutex_unlock(&lock);
    return ls_outside.exit_field;
}

bool ls_outside_start_in_call(const void *isolate, struct ls_walk *walk) {
    uintptr_t frame = ls_outside.exit_field ? ls_outside_exit_frame(isolate) : 0;
    return frame && ls_walk_start(walk, &ls_outside.heap, frame) &&
           ls_outside_exit_frame(isolate) == frame;
}

bool ls_outside_start_in_copy(const struct ls_stack_copy *copy, struct ls_walk *walk) {
    return ls_outside.exit_field &&
           ls_walk_start_in_copy(walk, &ls_outside.heap,
                                 copy->snapshot.registers[LS_ARCH_FRAME_POINTER], copy->snapshot.sp,
                                 copy->bytes, copy->size);
}

struct ls_heap ls_outside_cached_heap(struct ls_target_cache *cache) {
    struct ls_heap heap = ls_outside.heap;
    heap.target = ls_target_cache_reset(cache, ls_outside.heap.target);
    return heap;
}

void ls_outside_read(struct ls_walk *walk, struct ls_js_stack *stack) {
    static struct ls_inlining_cache inlining;
    static struct ls_target_cache cache;
    static struct ls_heap cached_heap;
    cached_heap = ls_outside_cached_heap(&cache);
    walk->heap = &cached_heap;
    inlining.epoch = ls_monotonic_ns() / LS_SECOND;
    ls_js_stack_clear(stack);
    ls_walk_frames(walk, &inlining, ls_js_stack_add_frame, stack);
}

/* Between two jobs there is none, so a search for the field can miss. In a build that keeps the job
 * elsewhere every one would, so they are counted. */
enum { MOST_JOB_SEARCHES = 500 };

ls_tagged ls_outside_job(const struct ls_heap *heap, const void *isolate) {
    static size_t job_field, searches;
    size_t field = LS_LOAD(job_field);
    if (!field && ls_outside.exit_field &&
        __atomic_fetch_add(&searches, 1, __ATOMIC_RELAXED) < MOST_JOB_SEARCHES &&
        (field = ls_job_find_field(heap, (uintptr_t)isolate)))
        LS_STORE(job_field, field);
    return field ? ls_peek_word((uintptr_t)isolate + field) : 0;
}

void ls_outside_read_job(const void *isolate, struct ls_js_stack *stack) {
    enum { MOST_READS = 4 };
    static struct ls_heap_function function;
    const struct ls_heap *heap = &ls_outside.heap;
    ls_js_stack_clear(stack);
    for (int i = 0; i < MOST_READS && !stack->frames.count; i++)
        ls_js_stack_add_job(stack, heap, ls_outside_job(heap, isolate), &function);
}
