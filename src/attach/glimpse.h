/* One sample of another process's thread. A thread that is blocked is only read. One that runs is
 * stopped while its stack is decoded, since a GC could otherwise move what the stack points to. */
#ifndef LS_ATTACH_GLIMPSE_H
#define LS_ATTACH_GLIMPSE_H

#include "attach/loops.h"
#include "probe/node/js-stack.h"
#include "probe/sampler/call-target.h"

struct ls_glimpse {
    struct ls_thread_status status;
    int phase; /* `enum ls_phase`, or -1 if unknown. */
    enum ls_queue queue;
    uint64_t step;       /* The same for two samples of one tick or microtask. */
    uint64_t microtasks; /* How many its queue has ever run; 0 if unknown. */
    bool is_resting;     /* A worker waits in Atomics.wait, as those of a pool do for work. */
    uint64_t paused_ns;

    struct ls_js_stack scripts;
    struct ls_stack_copy native; /* Up to the innermost script frame; its size may be 0. */
    struct ls_call_record call;
    size_t call_size;
};

struct ls_glimpser;
struct ls_symbols;

/* For the caller to free; NULL when out of memory. The arguments must outlive it. */
struct ls_glimpser *ls_glimpser_new(const struct ls_subject *subject, struct ls_symbols *symbols);

/* Node's heap, or NULL if the subject has none that is understood. */
const struct ls_heap *ls_glimpser_heap(const struct ls_glimpser *glimpser);

/* Returns NULL if the thread could not be sampled just now. The result lasts until the next call.
 */
struct ls_glimpse *ls_glimpse_take(struct ls_glimpser *glimpser, const struct ls_loop_site *site);

#endif
