#include "probe/node/requests.h"

#include <errno.h>

#include "probe/host/peek.h"
#include "probe/node/outside.h"

/* The value lies among the isolate's thread-local fields, or a context's first slots. */
enum { DATA_WITHIN_WORDS = 8192 };

/* A request that comes this long after the last may be the last for as long again. It is let go at
 * once, so that it is not kept alive while the server sleeps. */
#define QUIET_NS (20 * LS_MS)

/* This thread's, or NULL. */
static LS_THREAD_LOCAL struct ls_requests *current;

/* Promises from an earlier recording still carry its ids, so the next does not use them again. */
static LS_THREAD_LOCAL uint32_t started_before;

void ls_requests_init(struct ls_requests *requests, struct ls_environment node,
                      struct ls_sampler *sampler) {
    current = requests;
    requests->memory = &requests->unused;
    requests->node = node;
    requests->sampler = sampler;
}

void ls_requests_stop(struct ls_requests *requests) {
    if (current != requests)
        return;
    current = NULL;
    started_before = requests->memory->counts.started;
    if (requests->table)
        ls_v8.dispose_global(requests->table);
    if (requests->context)
        ls_v8.dispose_global(requests->context);
}

static uint64_t *globalize(void *isolate, void *handle) {
    return ls_v8.globalize ? ls_v8.globalize(isolate, handle)
                           : ls_v8.globalize_word(isolate, *(uint64_t *)handle);
}

static void set_data(const struct ls_requests *requests, const uint64_t *value) {
    if (requests->context)
        ls_v8.set_context_data(requests->context, value);
    else
        ls_v8.set_isolate_data(requests->node.isolate, value);
}

/* Sets one number and searches for it, then proves the place with another. The script puts back
 * any value that was there. */
static size_t find_data_field(const struct ls_requests *requests) {
    const uint64_t first = ls_tagged_of_integer(LS_REQUEST_KEY), second = ls_tagged_of_integer(1);
    uint64_t words[256];
    size_t field = 0;
    set_data(requests, &first);
    for (size_t at = 0; !field && at < DATA_WITHIN_WORDS; at += LS_COUNTOF(words)) {
        size_t size =
            ls_peek(ls_requests_holder(requests) + at * sizeof(*words), words, sizeof(words));
        for (size_t i = 0; !field && i < size / sizeof(*words); i++)
            field = words[i] == first ? (at + i) * sizeof(*words) : 0;
    }
    set_data(requests, &second);
    bool proved = ls_peek_word(ls_requests_holder(requests) + field) == second;
    set_data(requests, NULL);
    return proved ? field : 0;
}

static napi_value give_up(struct ls_requests *requests, enum ls_gap gap) {
    ls_timeline_give_up(requests->sampler->timeline, LS_MEASURES_REQUESTS, gap);
    return NULL;
}

/* follow(table, review) */
napi_value ls_requests_follow(napi_env env, napi_callback_info info) {
    struct ls_requests *requests = current;
    napi_value arguments[2], buffer, nothing;
    size_t count = LS_COUNTOF(arguments);
    void *memory;
    if (!requests || requests->is_off || requests->review ||
        ls_napi.get_cb_info(env, info, &count, arguments, NULL, NULL) != napi_ok)
        return NULL;
    if (count == 0) {
        LS_STORE(requests->is_too_old, true);
        return NULL;
    }
    if (!ls_outside.exit_field || !(ls_v8.globalize || ls_v8.globalize_word) ||
        !ls_v8.dispose_global || !ls_v8.terminate || !ls_v8.add_message_listener ||
        !(ls_v8.set_isolate_data || ls_v8.set_context_data) ||
        ls_napi.get_undefined(env, &nothing) != napi_ok ||
        ls_napi.create_reference(env, arguments[1], 1, &requests->review) != napi_ok ||
        ls_napi.create_arraybuffer(env, sizeof(*requests->memory), &memory, &buffer) != napi_ok ||
        ls_napi.create_reference(env, buffer, 1, &requests->keep) != napi_ok)
        return give_up(requests, LS_GAP_REQUESTS_FAILED);
    void *isolate = requests->node.isolate;
    requests->undefined = *(const uint64_t *)nothing;
    if (!ls_v8.set_isolate_data)
        requests->context = globalize(isolate, ls_v8.current_context(isolate));
    if (!(requests->data_field = find_data_field(requests)))
        return give_up(requests, LS_GAP_REQUESTS_FAILED);

    struct ls_timeline *timeline = requests->sampler->timeline;
    ((struct ls_request_memory *)memory)->counts.started = started_before;
    LS_RELEASE(requests->memory, (struct ls_request_memory *)memory);
    /* These pair with the watchdog's loads, in ls_request_read and ls_traffic_look. */
    LS_RELEASE(requests->table, globalize(isolate, arguments[0]));
    LS_RELEASE(timeline->traffic.requests, &requests->memory->counts);
    __atomic_fetch_or(&timeline->ledger.segment->status.measures, LS_MEASURES_REQUESTS,
                      __ATOMIC_RELAXED);
    return buffer;
}

/* After an uncaught exception Node skips the checkpoint. If the program lives on, its next callback
 * would run as the request that threw. */
static void on_uncaught(void *message LS_UNUSED, void *error LS_UNUSED) {
    if (current && current->table)
        ls_requests_leave(current);
}

void ls_requests_unlisten(const struct ls_requests *requests) {
    ls_v8.remove_message_listener(requests->node.isolate, on_uncaught);
}

/* begin(ownsData, works) */
napi_value ls_requests_begin(napi_env env, napi_callback_info info) {
    napi_value arguments[2];
    size_t count = LS_COUNTOF(arguments);
    bool works = false;
    if (!current || ls_napi.get_cb_info(env, info, &count, arguments, NULL, NULL) != napi_ok)
        return NULL;
    ls_napi.get_value_bool(env, arguments[0], &current->owns_data);
    ls_napi.get_value_bool(env, arguments[1], &works);
    if (works && current->owns_data)
        ls_v8.add_message_listener(current->node.isolate, on_uncaught, NULL);
    return works ? NULL : give_up(current, LS_GAP_REQUESTS_FAILED);
}

static uint64_t data_of(const struct ls_requests *requests) {
    return *(const uint64_t *)(ls_requests_holder(requests) + requests->data_field);
}

static uint32_t id_of(const struct ls_requests *requests) {
    return requests->owns_data && !(data_of(requests) & 1)
               ? (uint32_t)ls_tagged_integer(data_of(requests))
               : 0;
}

/* An addon may have a use of its own for the value, and then it is left alone. */
static void set_id(const struct ls_requests *requests, uint32_t id) {
    if (requests->owns_data &&
        (data_of(requests) == requests->undefined || !(data_of(requests) & 1)))
        set_data(requests,
                 id ? &(uint64_t){ls_tagged_of_integer((int32_t)id)} : &requests->undefined);
}

void ls_requests_enter(const void *info LS_UNUSED) {
    if (current)
        set_id(current, current->memory->entered);
}

/* A tick that the request's first callback queues runs before the id is cleared. */
void ls_requests_ask(const void *info LS_UNUSED) {
    struct ls_requests *requests = current;
    if (requests)
        requests->memory->at_risk =
            requests->in_carried ||
                    ls_timeline_queue(requests->sampler->timeline) == LS_QUEUE_MICROTASK
                ? id_of(requests)
                : 0;
}

void ls_requests_enter_tick(const void *info) {
    if (current)
        current->in_carried = true;
    ls_requests_enter(info);
}

void ls_requests_leave_tick(const void *info LS_UNUSED) {
    if (current)
        ls_requests_leave(current);
}

static void run_marker(void *id) {
    if (!current)
        return;
    set_id(current, (uint32_t)(uintptr_t)id);
    LS_ADD(current->own_jobs, 1);
}

void ls_requests_enter_job(const void *info LS_UNUSED) {
    struct ls_requests *requests = current;
    if (requests && (requests->memory->at_risk = id_of(requests)))
        ls_v8.enqueue_microtask(requests->node.isolate, run_marker,
                                (void *)(uintptr_t)requests->memory->at_risk);
}

void ls_requests_leave_job(const void *info LS_UNUSED) {
    if (current)
        ls_v8.enqueue_microtask(current->node.isolate, run_marker, NULL);
}

/* Without async context frames Node never puts the value back, and whatever ran next would seem to
 * be the request's. */
void ls_requests_leave(struct ls_requests *requests) {
    LS_STORE(requests->memory->entries, 0);
    requests->in_carried = false;
    set_id(requests, 0);
    uint64_t now = requests->sampler->timeline->ledger.since_ns;
    if (LS_UNLIKELY(now - requests->left_ns > QUIET_NS))
        __atomic_fetch_or(&requests->memory->counts.due, LS_REVIEW_DUE, __ATOMIC_RELAXED);
    requests->left_ns = now;
}

void ls_requests_review(struct ls_requests *requests) {
    napi_env env = requests->node.env;
    struct ls_timeline *timeline = requests->sampler->timeline;
    napi_handle_scope scope;
    napi_value review, due, result;
    int saved_errno = errno;
    uint32_t bits = __atomic_exchange_n(&requests->memory->counts.due, 0, __ATOMIC_ACQUIRE);
    if (ls_node_is_ending(env) || ls_napi.open_handle_scope(env, &scope) != napi_ok)
        return;
    if (ls_napi.get_reference_value(env, requests->review, &review) != napi_ok ||
        ls_napi.create_uint32(env, bits, &due) != napi_ok ||
        ls_napi.call_function(env, review, review, 1, &due, &result) != napi_ok) {
        ls_napi.get_and_clear_last_exception(env, &result);
        /* A worker's termination has landed in our call, and was meant for the program. */
        if (ls_node_is_ending(env))
            ls_v8.terminate(requests->node.isolate);
    } else if (bits & LS_COUNT_DUE) {
        ls_traffic_counted(&timeline->traffic, timeline->ledger.stretch_ns);
    }
    ls_napi.close_handle_scope(env, scope);
    errno = saved_errno;
}

/* describe(id, method, url, path, template, traceparent) */
napi_value ls_requests_describe(napi_env env, napi_callback_info info) {
    enum { ID, METHOD, URL, PATH, TEMPLATE, TRACEPARENT, ARGUMENTS };
    napi_value arguments[ARGUMENTS];
    size_t count = ARGUMENTS;
    uint32_t id;
    char texts[ARGUMENTS][LS_URL_BYTES] = {""};
    if (!current || ls_napi.get_cb_info(env, info, &count, arguments, NULL, NULL) != napi_ok ||
        ls_napi.get_value_uint32(env, arguments[ID], &id) != napi_ok)
        return NULL;
    for (size_t i = METHOD; i < ARGUMENTS; i++)
        ls_napi.get_value_string_utf8(env, arguments[i], texts[i], sizeof(*texts), NULL);
    struct ls_request_facts facts = {ls_requests_widen(current, id),
                                     .trace = ls_trace_context_parse(texts[TRACEPARENT])};
    if (!ls_route_begin(facts.route, texts[METHOD]))
        return NULL;
    if (!*texts[TEMPLATE] || *texts[PATH])
        ls_route_add_path(facts.route, texts[*texts[PATH] ? PATH : URL]);
    ls_route_add_template(facts.route, texts[TEMPLATE]);
    ls_served_post(&current->sampler->served, &facts);
    return NULL;
}

void ls_requests_explain(struct ls_requests *requests) {
    if (LS_LOAD(requests->is_too_old) && LS_LOAD(ls_timeline_has_clients))
        give_up(requests, LS_GAP_REQUESTS_OLD_NODE);
}
