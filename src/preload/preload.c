/* The probe for unmodified libuv programs. LD_PRELOAD puts it in front of libuv's uv_run.
 *
 * A series is one loop on one thread. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#include "preload/libuv-calls.h"
#include "preload/node-guard.h"
#include "recorder/recorder.h"

#define EXPORT __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

/* Past this many, a thread's closed loops hand their series to its next ones: a program that makes
 * a loop for each request should not make a file for each. */
#define MOST_SERIES_PER_THREAD 32

EXPORT int loopscope_uv_run_unrecorded(uv_loop_t *loop, uv_run_mode mode);

static const struct ls_engine engine = {.sample = ls_native_sample, .settle = ls_native_settle};

static LS_THREAD_LOCAL struct {
    struct series {
        uv_loop_t *loop;              /* NULL once closed. */
        struct ls_recorder *recorder; /* NULL if it could not be opened. */
    } series[MOST_SERIES_PER_THREAD];
    unsigned count, opened;
} self;

static pthread_key_t exit_key;
static bool is_node;

static void forget(struct series *series) {
    struct ls_recorder *recorder = series->recorder;
    *series = self.series[--self.count];
    if (recorder)
        ls_recorder_close(recorder);
}

static void on_thread_exit(void *unused LS_UNUSED) {
    while (self.count)
        forget(&self.series[0]);
}

static struct series *find(const uv_loop_t *loop) {
    for (unsigned i = 0; i < self.count; i++) {
        if (self.series[i].loop == loop)
            return &self.series[i];
    }
    return NULL;
}

static struct ls_recorder *open_recorder(const struct ls_libuv_calls *calls, uv_loop_t *loop) {
    char runtime[48];
    snprintf(runtime, sizeof(runtime), "libuv %s",
             calls->version_string ? calls->version_string() : "");
    struct ls_recorder_options options = {.source = LS_SOURCE_LIBUV,
                                          .loop = loop,
                                          .runtime = runtime,
                                          .measures = LS_MEASURES_TIMERS_EXACTLY,
                                          .engine = &engine};
    /* The recorder serves one copy of libuv. */
    if (ls_libuv_bind(calls->library) && !ls_object_holds(&ls_libuv.object, (uintptr_t)calls->run))
        return NULL;
    self.opened++;
    pthread_setspecific(exit_key, &self);
    return ls_recorder_open(calls->library, &options);
}

static struct ls_recorder *recorder_for(const struct ls_libuv_calls *calls, uv_loop_t *loop) {
    struct series *series = find(loop);
    if (!series && (series = find(NULL)))
        series->loop = loop;

    if (!series && self.count < MOST_SERIES_PER_THREAD) {
        series = &self.series[self.count++];
        *series = (struct series){loop, open_recorder(calls, loop)};
    }
    return series ? series->recorder : NULL;
}

EXPORT int uv_run(uv_loop_t *loop, uv_run_mode mode) {
    struct ls_libuv_calls calls = ls_libuv_calls_for(CALLER);
    if (is_node)
        return calls.run(loop, mode);
    struct ls_recorder *recorder = ls_phases_current() ? NULL : recorder_for(&calls, loop);
    return ls_phases_run(recorder, calls.run, loop, mode);
}

/* libloopscope records its loops itself. */
int loopscope_uv_run_unrecorded(uv_loop_t *loop, uv_run_mode mode) {
    return ls_phases_run(NULL, ls_libuv_calls_for(CALLER).run, loop, mode);
}

EXPORT int uv_loop_close(uv_loop_t *loop) {
    int rc = ls_libuv_calls_for(CALLER).loop_close(loop);
    struct series *series = rc == 0 ? find(loop) : NULL;
    if (series && self.opened >= MOST_SERIES_PER_THREAD)
        series->loop = NULL;
    else if (series && series->recorder != ls_phases_current())
        forget(series);
    return rc;
}

EXPORT int uv_loop_alive(const uv_loop_t *loop) {
    return ls_phases_ask(ls_libuv_calls_for(CALLER).loop_alive, loop);
}

EXPORT int uv_backend_timeout(const uv_loop_t *loop) {
    return ls_phases_ask(ls_libuv_calls_for(CALLER).backend_timeout, loop);
}

/* glibc passes a constructor the arguments of main. */
static __attribute__((constructor)) void start(int argc, char **argv) {
    int saved_errno = errno;
    pthread_key_create(&exit_key, on_thread_exit);
    is_node = ls_node_guard(argc, argv, &engine);
    /* Now, because jobs are often queued before the loop first runs. */
    if (!is_node && ls_libuv_calls_global())
        ls_libuv_bind(ls_libuv_calls_global()->library);
    errno = saved_errno;
}
