#include "probe/node/request-reader.h"

#include <strings.h>

#include "v8/values.h"

#define TRACEPARENT "traceparent"

enum {
    MOST_HEADERS = 64,
    /* A callback's request is a variable of its own call, or of the few around it. */
    MOST_OUTER_SCOPES = 3,
    MOST_LOOKS = 160, /* At objects, each about a microsecond. */
    /* The table has a few times as many as there are requests in flight. */
    MOST_SEARCHED_SLOTS = 1024,
};

struct entry {
    ls_tagged fields[LS_ENTRY_FIELDS];
};

static bool read_slot(const struct ls_heap *heap, ls_tagged table, size_t slot,
                      struct entry *entry) {
    ls_tagged value;
    return ls_array_read(heap, table, slot, &value, 1) &&
           ls_array_read(heap, value, 0, entry->fields, LS_ENTRY_FIELDS) == LS_ENTRY_FIELDS;
}

/* An id has its slot in its low bits. Once the request has finished, the slot may be another's. */
static bool read_entry(const struct ls_heap *heap, ls_tagged table, uint32_t id,
                       struct entry *entry) {
    return id && read_slot(heap, table, id % LS_REQUEST_SLOTS, entry) &&
           entry->fields[LS_ENTRY_ID] == ls_tagged_of_integer((int32_t)id);
}

static struct ls_trace_context read_trace(const struct ls_heap *heap, ls_tagged headers) {
    ls_tagged list[2 * MOST_HEADERS];
    char text[128] = "";
    size_t count = ls_array_read(heap, headers, 0, list, LS_COUNTOF(list));
    for (size_t i = 0; i + 1 < count; i += 2) {
        if (ls_heap_string_length(heap, list[i]) != strlen(TRACEPARENT))
            continue;
        ls_heap_read_text(heap, list[i], text, sizeof(text));
        if (strcasecmp(text, TRACEPARENT) == 0) {
            ls_heap_read_text(heap, list[i + 1], text, sizeof(text));
            return ls_trace_context_parse(text);
        }
    }
    return (struct ls_trace_context){0};
}

static bool describe(const struct ls_heap *heap, const struct entry *entry,
                     struct ls_request_facts *facts) {
    char text[LS_URL_BYTES];
    ls_heap_read_text(heap, entry->fields[LS_ENTRY_METHOD], text, sizeof(text));
    if (!ls_route_begin(facts->route, text) ||
        !ls_heap_read_text(heap, entry->fields[LS_ENTRY_URL], text, sizeof(text)))
        return false;
    ls_route_add_path(facts->route, text);
    facts->trace = read_trace(heap, entry->fields[LS_ENTRY_HEADERS]);
    return true;
}

/* Node takes the socket from a response as soon as it has finished, and its session from a stream.
 */
static bool is_open(const struct ls_heap *heap, const struct entry *entry) {
    return ls_tagged_is_object(entry->fields[LS_ENTRY_SOCKET]) &&
           ls_object_has_value(heap, entry->fields[LS_ENTRY_RESPONSE],
                               entry->fields[LS_ENTRY_SOCKET]);
}

static bool holds(const struct entry *entry, ls_tagged value) {
    return value == entry->fields[LS_ENTRY_REQUEST] || value == entry->fields[LS_ENTRY_RESPONSE];
}

static bool is_in_flight(const struct ls_heap *heap, ls_tagged table, ls_tagged value) {
    struct entry entry;
    ls_tagged unused;
    for (size_t slot = 0;
         slot < MOST_SEARCHED_SLOTS && ls_array_read(heap, table, slot, &unused, 1); slot++) {
        if (read_slot(heap, table, slot, &entry) && holds(&entry, value))
            return is_open(heap, &entry);
    }
    return false;
}

struct dispute {
    const struct ls_heap *heap;
    const struct entry *entry;
    ls_tagged sorts[2]; /* The prototypes of its request and its response. */
    unsigned looks_left;
    bool has_own;
    ls_tagged other; /* The first that is of one of those sorts, but not its own. */
};

static void consider(struct dispute *dispute, const ls_tagged *values, size_t count) {
    for (const ls_tagged *value = values; value < values + count; value++) {
        dispute->has_own |= holds(dispute->entry, *value);
        if (dispute->has_own || dispute->other || !dispute->looks_left ||
            !ls_tagged_is_object(*value))
            continue;
        dispute->looks_left--;
        ls_tagged sort = ls_prototype_of(dispute->heap, *value);
        dispute->other =
            sort && (sort == dispute->sorts[0] || sort == dispute->sorts[1]) ? *value : 0;
    }
}

/* Fastify, Koa and http2 give a handler objects of their own, which hold Node's. */
static void consider_scope(struct dispute *dispute, const struct ls_variables *scope) {
    dispute->other = 0;
    consider(dispute, scope->values, scope->count);
    for (size_t i = 0; i < scope->count && !dispute->has_own && dispute->looks_left; i++) {
        ls_tagged fields[LS_MOST_FIELDS];
        dispute->looks_left--;
        consider(dispute, fields, ls_fields_read(dispute->heap, scope->values[i], fields));
    }
}

/* When one request releases a lock and calls the next in line, that one's code runs in the context
 * of the first. Its closures still hold its own request, though. So the innermost scope that has
 * any request must have this one. */
static bool is_disputed(const struct ls_heap *heap, ls_tagged table, const struct entry *entry,
                        const ls_tagged *scopes, size_t scope_count) {
    struct dispute dispute = {
        .heap = heap,
        .entry = entry,
        .sorts = {ls_prototype_of(heap, entry->fields[LS_ENTRY_REQUEST]),
                  ls_prototype_of(heap, entry->fields[LS_ENTRY_RESPONSE])},
        .looks_left = MOST_LOOKS,
    };
    struct ls_variables scope;
    for (size_t i = 0; i < scope_count; i++) {
        ls_tagged context = scopes[i];
        for (int depth = 0; depth < MOST_OUTER_SCOPES && ls_variables_read(heap, context, &scope) &&
                            scope.is_local;
             depth++, context = scope.outer) {
            consider_scope(&dispute, &scope);
            if (dispute.other && !dispute.has_own && is_in_flight(heap, table, dispute.other))
                return true;
            if (dispute.has_own || !dispute.looks_left)
                return false;
        }
    }
    return false;
}

/* With async context frames, Node also hands the value on to timers and sockets. A pooled
 * connection would then work for the request that opened it, for as long as that lasts. So beside
 * microtasks, only the callback in which a request was entered counts. */
static uint32_t current_id(const struct ls_requests *requests, const struct ls_heap *heap) {
    const struct ls_request_memory *memory = requests->memory;
    ls_tagged value =
        ls_target_word(&heap->target, ls_requests_holder(requests) + requests->data_field);
    if (ls_tagged_is_object(value))
        value = ls_entry_find(heap, value, ls_tagged_of_integer(LS_REQUEST_KEY));
    uint32_t id = value & 1 ? 0 : (uint32_t)ls_tagged_integer(value);
    const struct ls_ledger *ledger = &requests->sampler->timeline->ledger;
    bool counts = LS_LOAD(ledger->queue) == LS_QUEUE_MICROTASK ||
                  (LS_LOAD(memory->entries) && LS_LOAD(memory->entered) == id);
    return counts ? id : 0;
}

void ls_request_read_current(struct ls_requests *requests, const struct ls_heap *heap,
                             const ls_tagged *scopes, size_t scope_count,
                             struct ls_request_facts *facts) {
    const uint64_t *handle = LS_ACQUIRE(requests->table);
    struct ls_request_memory *memory = LS_LOAD(requests->memory);
    facts->id = 0;
    if (!handle || !LS_LOAD(memory->counts.started) || LS_LOAD(requests->is_off))
        return;
    ls_tagged table = LS_LOAD(*handle);
    uint32_t id = current_id(requests, heap), wanted = id % LS_WANTED_SLOTS;
    struct entry entry;
    if (!read_entry(heap, table, id, &entry) || !is_open(heap, &entry) ||
        is_disputed(heap, table, &entry, scopes, scope_count) || !describe(heap, &entry, facts))
        return;
    facts->id = ls_requests_widen(requests, id);
    LS_STORE(memory->wanted[wanted], id);
    /* Pairs with ls_requests_review. */
    __atomic_fetch_or(&memory->counts.due, 1U << wanted, __ATOMIC_RELEASE);
}
