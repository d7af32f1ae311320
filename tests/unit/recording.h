/* A database written by hand, for testing queries on exactly known data. */
#ifndef LS_TEST_RECORDING_H
#define LS_TEST_RECORDING_H

#include "support.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "render/json/documents.h"
#include "store/write.h"

#define T0_NS (UINT64_C(1700000000) * LS_SECOND)

struct recording {
    char path[64];
    struct ls_store *store;  /* Inside a write transaction. */
    struct ls_origin origin; /* The latest loop. */
    uint64_t stalls;
    json_t *documents; /* Freed with it. */
};

static inline void add_loop(struct recording *recording, enum ls_source source) {
    struct ls_identity identity = {.source = source,
                                   .pid = 7,
                                   .start_wall_ns = T0_NS,
                                   .threshold_ns = 50 * LS_MS,
                                   .service = "api"};
    recording->origin.loop =
        ls_store_add_loop(recording->store, recording->origin.run, &identity, 0);
    ls_store_set_measures(recording->store, recording->origin.loop, 2 * LS_MEASURES_STACKS - 1, "");
}

static inline int open_recording(void **state) {
    struct recording *recording = *state = calloc(1, sizeof(*recording));
    snprintf(recording->path, sizeof(recording->path), "/tmp/loopscope-test-XXXXXX");
    close(mkstemp(recording->path));
    assert_int_equal(ls_store_open(recording->path, LS_STORE_WRITE, &recording->store, NULL), 0);
    ls_store_begin(recording->store, LS_STORE_WRITE);
    recording->documents = json_array();
    recording->origin.run = ls_store_open_run(recording->store, "run", "node a.js", "", T0_NS);
    ls_store_touch_run(recording->store, recording->origin.run, T0_NS + 20 * LS_SECOND);
    add_loop(recording, LS_SOURCE_NODE);
    return 0;
}

static inline int close_recording(void **state) {
    struct recording *recording = *state;
    int rc = ls_store_end(recording->store, NULL);
    ls_store_close(recording->store);
    unlink(recording->path);
    json_decref(recording->documents);
    free(recording);
    return rc;
}

#define RECORDING_TEST(name) cmocka_unit_test_setup_teardown(name, open_recording, close_recording)

/* One second with `work_ms` of poll, in which `count` iterations of `each_ms` ended. */
static inline void add_second(struct recording *recording, uint64_t second, uint64_t work_ms,
                              uint64_t count, uint64_t each_ms) {
    static struct ls_interval interval;
    ls_interval_clear(&interval);
    interval.start_ns = T0_NS + second * LS_SECOND;
    interval.end_ns = interval.start_ns + LS_SECOND;
    interval.time_ns[LS_PHASE_POLL][LS_QUEUE_CALLBACK] = work_ms * LS_MS;
    interval.wait_ns = LS_SECOND - work_ms * LS_MS;
    interval.counts.iterations = count;
    for (uint64_t i = 0; i < count; i++) {
        ls_histogram_add(&interval.metrics[LS_METRIC_BUSY], each_ms * LS_MS);
        ls_histogram_add(&interval.metrics[LS_PHASE_POLL], each_ms * LS_MS);
    }
    ls_store_add_interval(recording->store, recording->origin, &interval);
}

/* `callbacks` equal callbacks in the poll phase. Returns the stall's id. */
static inline int64_t add_stall(struct recording *recording, uint64_t start_ms, uint64_t ms,
                                uint64_t callbacks, enum ls_stall_state state) {
    struct ls_stall stall = {
        .id = ++recording->stalls,
        .state = state,
        .start_ns = T0_NS + start_ms * LS_MS,
        .duration_ns = ms * LS_MS,
        .counts = {.iterations = 5, .callbacks = callbacks},
        .callback = {ms * LS_MS / callbacks, LS_PHASE_POLL, LS_QUEUE_CALLBACK}};
    stall.time_ns[LS_PHASE_POLL][LS_QUEUE_CALLBACK] = stall.duration_ns;
    ls_store_put_stall(recording->store, recording->origin, &stall);
    return ls_store_find_stall(recording->store, recording->origin.loop, stall.id);
}

/* Parameters are NAME=VALUE, separated by spaces. */
static inline struct ls_selector selector_of(const char *parameters) {
    struct ls_selector selector = {0};
    char name[32], value[64];
    for (int used; sscanf(parameters, " %31[^=]=%63s%n", name, value, &used) == 2;
         parameters += used)
        assert_int_equal(ls_selector_set(&selector, name, value, NULL), 0);
    return selector;
}

static inline json_t *ask(struct recording *recording, ls_document_fn *query,
                          const char *parameters) {
    struct ls_selector selector = selector_of(parameters);
    struct ls_error err;
    json_t *document = NULL;
    if (query(recording->store, &selector, &document, &err) < 0)
        fail_msg("%s", err.message);
    json_array_append_new(recording->documents, document);
    return document;
}

/* Follows a path such as "findings.0.culprit.line". */
static inline json_t *at(json_t *value, const char *path) {
    for (size_t length; *path; path += length + (path[length] == '.')) {
        length = strcspn(path, ".");
        value = json_is_array(value) ? json_array_get(value, strtoul(path, NULL, 10))
                                     : json_object_getn(value, path, length);
    }
    return value;
}

static inline const char *text_at(json_t *value, const char *path) {
    return json_is_string(at(value, path)) ? json_string_value(at(value, path)) : "(none)";
}

#define assert_number(value, path, expected, tolerance)                                            \
    do {                                                                                           \
        assert_true(json_is_number(at(value, path)));                                              \
        assert_float_equal(json_number_value(at(value, path)), (expected), (tolerance));           \
    } while (0)

#endif
