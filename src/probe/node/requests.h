/* The C half of requests.cjs, which gives each HTTP request an id and keeps a table of recent
 * ones. V8 carries the id from a promise to its reactions, so any thread can tell by reading
 * alone which request the loop is working for.
 *
 * Unless noted, functions run on the loop's thread. */
#ifndef LS_REQUESTS_H
#define LS_REQUESTS_H

#include "probe/node/api.h"
#include "probe/sampler/sampler.h"

/* requests.cjs has the same numbers. */
enum { LS_REQUEST_SLOTS = 1 << 14, LS_WANTED_SLOTS = 16, LS_REQUEST_KEY = 0x2c0ffee1 };
enum {
    LS_ENTRY_ID,
    LS_ENTRY_REQUEST,
    LS_ENTRY_RESPONSE,
    LS_ENTRY_SOCKET,
    LS_ENTRY_METHOD,
    LS_ENTRY_URL,
    LS_ENTRY_HEADERS,
    LS_ENTRY_FIELDS
};

/* An Int32Array in requests.cjs. */
struct ls_request_memory {
    uint32_t entries; /* How often a request was entered since the last checkpoint, */
    uint32_t entered; /* and the last one's id. */
    uint32_t at_risk; /* The answer of ls_requests_ask. */
    struct ls_request_counts counts;
    uint32_t wanted[LS_WANTED_SLOTS]; /* The ids of sampled requests, by their slot. Each has a bit
                                         of `due`. */
};

struct ls_requests {
    struct ls_request_memory *memory; /* Never NULL once initialised. */
    struct ls_environment node;
    struct ls_sampler *sampler;
    napi_ref review, keep; /* The second is of `memory`. */
    bool is_off;           /* There are no checkpoints to end a context at. */
    bool is_too_old;       /* Node gives the probe no way to its channels. */
    bool owns_data;        /* The carried value is a bare id, which we set and clear. */
    uint64_t left_ns;      /* When a request was last left. */
    bool in_carried;       /* The id was entered for one tick. */
    uint64_t
        own_jobs; /* Microtasks not to count: ours, and those before us. Any thread reads it. */
    uint64_t *context; /* A global handle, where the carried value is the context's. */
    size_t data_field; /* Its offset in the context or the isolate. */
    uint64_t undefined;
    uint64_t *table; /* A global handle; NULL until requests are followed. Any thread reads it. */
    struct ls_request_memory unused;
};

/* For zeroed `requests`, which follows none until requests.cjs calls `follow`. */
void ls_requests_init(struct ls_requests *requests, struct ls_environment node,
                      struct ls_sampler *sampler);

/* Once the watchdog has let go. */
void ls_requests_stop(struct ls_requests *requests);

/* Before that, if Node is to run on. Needs a handle scope. */
void ls_requests_unlisten(const struct ls_requests *requests);

/* The functions that requests.cjs is given; its typedef describes them. */
napi_value ls_requests_follow(napi_env env, napi_callback_info info);
napi_value ls_requests_begin(napi_env env, napi_callback_info info);
napi_value ls_requests_describe(napi_env env, napi_callback_info info);
void ls_requests_enter(const void *info);
void ls_requests_ask(const void *info);
void ls_requests_enter_tick(const void *info);
void ls_requests_leave_tick(const void *info);
void ls_requests_enter_job(const void *info);
void ls_requests_leave_job(const void *info);

/* What holds the carried value. Any thread; a context may move in a GC. */
static inline uintptr_t ls_requests_holder(const struct ls_requests *requests) {
    return requests->context ? LS_LOAD(*requests->context) - 1 : (uintptr_t)requests->node.isolate;
}

/* The rare parts of the functions below. */
void ls_requests_leave(struct ls_requests *requests);
void ls_requests_review(struct ls_requests *requests);

static inline void ls_requests_before_checkpoint(struct ls_requests *requests) {
    if (requests->memory->entries)
        ls_requests_leave(requests);
}

/* If so, call ls_requests_review after the checkpoint, where JavaScript may run. Not before it: V8
 * takes a termination for served once it has left our call, and would go on to run the microtasks.
 */
static inline bool ls_requests_are_due(const struct ls_requests *requests) {
    return LS_LOAD(requests->memory->counts.due);
}

/* An id for the spool, where one that has come round again must not be taken for the old. */
static inline uint64_t ls_requests_widen(const struct ls_requests *requests, uint32_t id) {
    enum { SEQUENCES = (1U << 31) / LS_REQUEST_SLOTS };
    uint32_t started = LS_LOAD(requests->memory->counts.started);
    uint32_t sequence = started - (started - id / LS_REQUEST_SLOTS) % SEQUENCES;
    return (uint64_t)sequence * LS_REQUEST_SLOTS + id % LS_REQUEST_SLOTS;
}

/* Requests that were pipelined begin in one callback, and then their ticks cannot be told apart. */
static inline void ls_requests_before_ticks(struct ls_requests *requests) {
    if (LS_UNLIKELY(requests->memory->entries > 1))
        ls_requests_leave(requests);
}

/* On the watchdog, with each sample: says why requests are not followed, if the program may be a
 * server. */
void ls_requests_explain(struct ls_requests *requests);

#endif
