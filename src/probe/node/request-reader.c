/* There are two witnesses. One is the id that V8 carries along promises. The other is the code
 * itself, whose closures and suspended calls hold the request and the response that it was given.
 */
#include "probe/node/request-reader.h"

#include "v8/values.h"

/* A callback's request is a variable of its own call, or of the few around it. */
enum { MOST_OUTER_SCOPES = 3, MOST_WRAPPERS = 48 };

enum { HAS_REQUEST = 1, HAS_RESPONSE = 2, HAS_BOTH = 3 };

struct inquiry {
    struct ls_request_table table;
    struct ls_request_list *list;
    bool is_listed;
    uint32_t carried;              /* 0 if there is none to be trusted. */
    struct ls_request_entry entry; /* Of that. */
    unsigned wrappers_left;
    ls_tagged witness; /* The last scope that settled the matter. */

    /* What the scope in hand holds. */
    bool has_carried, has_several;
    uint32_t other;
    unsigned other_parts;
};

static void consider_others(struct inquiry *inquiry, const ls_tagged *values, size_t count) {
    const struct ls_request_list *list = inquiry->list;
    struct ls_request_entry entry;
    if (!inquiry->is_listed)
        ls_request_table_list(&inquiry->table, inquiry->list);
    inquiry->is_listed = true;
    for (const struct ls_listed_request *each = list->all; each < list->all + list->count; each++) {
        unsigned parts = 0;
        for (size_t i = 0; i < count; i++)
            parts |= (values[i] == each->request ? HAS_REQUEST : 0) |
                     (values[i] == each->response ? HAS_RESPONSE : 0);
        if (!parts || (each->id != inquiry->other &&
                       !ls_request_table_find(&inquiry->table, each->id, &entry)))
            continue;
        inquiry->has_several |= inquiry->other && inquiry->other != each->id;
        inquiry->other = each->id;
        inquiry->other_parts |= parts;
    }
}

static void consider(struct inquiry *inquiry, const ls_tagged *values, size_t count) {
    const ls_tagged *own = inquiry->entry.fields;
    for (size_t i = 0; i < count && inquiry->carried; i++)
        inquiry->has_carried |=
            values[i] == own[LS_ENTRY_REQUEST] || values[i] == own[LS_ENTRY_RESPONSE];
    if (count && !inquiry->has_carried)
        consider_others(inquiry, values, count);
}

/* Fastify, Koa and http2 give a handler objects of their own, which hold Node's. Returns whether
 * the variables settle the matter. */
static bool consider_variables(void *context, const ls_tagged *values, size_t count) {
    struct inquiry *inquiry = context;
    inquiry->other = inquiry->other_parts = 0;
    consider(inquiry, values, count);
    bool is_direct = inquiry->other_parts == HAS_BOTH;
    for (size_t i = 0; i < count && !is_direct && !inquiry->has_carried && inquiry->wrappers_left;
         i++) {
        ls_tagged fields[LS_MOST_FIELDS];
        size_t field_count = ls_fields_read(inquiry->table.heap, values[i], fields);
        inquiry->wrappers_left -= field_count > 0;
        consider(inquiry, fields, field_count);
    }
    /* Half of a request is enough to doubt another. But `let last = request` is in reach of all the
     * server's closures, so to name one it takes both halves. */
    return inquiry->has_carried || inquiry->has_several ||
           (inquiry->carried ? inquiry->other : inquiry->other_parts == HAS_BOTH);
}

/* From the frame `from` outwards. Returns the number of the next after the one that settles it, or
 * 0. */
static size_t consider_scopes(struct inquiry *inquiry, const struct ls_running_job *running,
                              size_t from) {
    struct ls_variables scope;
    for (size_t i = from; i < running->scope_count; i++) {
        ls_tagged context = running->scopes[i];
        for (int depth = 0;
             depth < MOST_OUTER_SCOPES && ls_variables_read(inquiry->table.heap, context, &scope) &&
             scope.is_local;
             depth++, context = scope.outer) {
            if (context != inquiry->witness &&
                consider_variables(inquiry, scope.values, scope.count)) {
                inquiry->witness = context;
                return i + 1;
            }
        }
    }
    return 0;
}

/* With async context frames, Node also hands the value on to timers and sockets. A pooled
 * connection would then work for the request that opened it, for as long as that lasts. So beside
 * microtasks, only the callback in which a request was entered counts. */
static uint32_t carried_id(const struct ls_requests *requests, const struct ls_heap *heap,
                           bool in_job) {
    const struct ls_request_memory *memory = requests->memory;
    ls_tagged value =
        ls_target_word(&heap->target, ls_requests_holder(requests) + requests->data_field);
    if (ls_tagged_is_object(value))
        value = ls_entry_find(heap, value, ls_tagged_of_integer(LS_REQUEST_KEY));
    uint32_t id = value & 1 ? 0 : (uint32_t)ls_tagged_integer(value);
    return in_job || (LS_LOAD(memory->entries) && LS_LOAD(memory->entered) == id) ? id : 0;
}

/* A request may start an interval for good, and the closure of that holds it. But if a timer's
 * callback has passed the request on to other functions, as middleware does, then it is working on
 * it. */
static bool is_held_twice(struct inquiry *inquiry, const struct ls_running_job *running) {
    size_t next = consider_scopes(inquiry, running, 0);
    uint32_t first = inquiry->other;
    return next && consider_scopes(inquiry, running, next) && inquiry->other == first;
}

/* When one request releases a lock and calls the next in line, that one's code has the first's id,
 * but holds its own request: then neither is believed. After express.static has looked for a file,
 * the handlers run in its callback and have no id, but they hold their request. */
static uint32_t decide(struct inquiry *inquiry, const struct ls_running_job *running,
                       bool in_timer) {
    if (inquiry->carried)
        return !consider_scopes(inquiry, running, 0) || inquiry->has_carried ? inquiry->carried : 0;
    bool is_held = in_timer ? is_held_twice(inquiry, running)
                            : consider_scopes(inquiry, running, 0) ||
                                  ls_awaiters_find_arguments(inquiry->table.heap, running,
                                                             consider_variables, inquiry);
    return is_held && !inquiry->has_several &&
                   ls_request_table_find(&inquiry->table, inquiry->other, &inquiry->entry)
               ? inquiry->other
               : 0;
}

void ls_request_read_current(struct ls_requests *requests, const struct ls_heap *heap,
                             const struct ls_running_job *running, struct ls_request_list *list,
                             struct ls_request_facts *facts) {
    const uint64_t *handle = LS_ACQUIRE(requests->table);
    struct ls_request_memory *memory = LS_LOAD(requests->memory);
    facts->id = 0;
    if (!handle || !LS_LOAD(memory->counts.started) || LS_LOAD(requests->is_off))
        return;
    const struct ls_ledger *ledger = &requests->sampler->timeline->ledger;
    bool in_job = LS_LOAD(ledger->queue) == LS_QUEUE_MICROTASK;
    struct inquiry inquiry = {{heap, LS_LOAD(*handle)},
                              list,
                              .carried = carried_id(requests, heap, in_job),
                              .wrappers_left = MOST_WRAPPERS};
    if (!ls_request_table_find(&inquiry.table, inquiry.carried, &inquiry.entry))
        inquiry.carried = 0;
    uint32_t id = decide(&inquiry, running, !in_job && LS_LOAD(ledger->phase) == LS_PHASE_TIMERS);
    if (!id || !ls_request_table_describe(&inquiry.table, &inquiry.entry, facts))
        return;
    facts->id = ls_requests_widen(requests, id);
    LS_STORE(memory->wanted[id % LS_WANTED_SLOTS], id);
    /* Pairs with ls_requests_review. */
    __atomic_fetch_or(&memory->counts.due, 1U << id % LS_WANTED_SLOTS, __ATOMIC_RELEASE);
}
