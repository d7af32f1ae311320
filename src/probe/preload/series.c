#include "probe/preload/series.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "probe/recorder/recorder.h"
#include "probe/spool/segment-file.h"

/* Past this many, a thread's closed loops hand their series to its next ones: a program that makes
 * a loop for each request should not make a file for each. */
#define MOST_SERIES_PER_THREAD 32

/* On the heap: a library that is loaded late gets only a few hundred bytes of each thread. */
static LS_THREAD_LOCAL struct table {
    struct series {
        const uv_loop_t *loop;        /* NULL once closed. */
        struct ls_recorder *recorder; /* NULL if it could not be opened. */
    } series[MOST_SERIES_PER_THREAD];
    unsigned count, opened;
} * self;

static pthread_key_t exit_key;

static void forget(struct series *series) {
    struct ls_recorder *recorder = series->recorder;
    *series = self->series[--self->count];
    if (recorder)
        ls_recorder_close(recorder);
}

void ls_series_end_all(void) {
    while (self && self->count)
        forget(&self->series[0]);
}

static void on_thread_exit(void *unused LS_UNUSED) {
    ls_series_end_all();
    free(self);
    self = NULL;
}

static void make_key(void) {
    pthread_key_create(&exit_key, on_thread_exit);
}

static struct series *find(const uv_loop_t *loop) {
    for (unsigned i = 0; self && i < self->count; i++) {
        if (self->series[i].loop == loop)
            return &self->series[i];
    }
    return NULL;
}

static struct series *add(uv_loop_t *loop, const char *version) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    if (!self && (!(self = calloc(1, sizeof(*self))) || pthread_setspecific(exit_key, self) != 0))
        return NULL;
    if (self->count == MOST_SERIES_PER_THREAD) {
        ls_segment_leave_note("a thread has more than 32 loops open, and only 32 are recorded");
        return NULL;
    }
    char runtime[48];
    snprintf(runtime, sizeof(runtime), "libuv %s", version);
    struct ls_recorder_options options = {.source = LS_SOURCE_LIBUV,
                                          .loop = loop,
                                          .version = runtime,
                                          .measures = LS_MEASURES_TIMERS_EXACTLY};
    struct series *series = &self->series[self->count++];
    *series = (struct series){loop, ls_recorder_open(&options)};
    self->opened++;
    return series;
}

/* The address may since have become that of a loop of another copy of libuv. */
static bool fits(const struct series *series, const uv_loop_t *loop) {
    return !series->recorder || ls_libuv_made(loop);
}

struct ls_recorder *ls_series_of(uv_loop_t *loop, const char *(*libuv_version)(void)) {
    struct series *series = find(loop);
    if (!series && (series = find(NULL)))
        series->loop = loop;
    if (series && !fits(series, loop)) {
        forget(series);
        series = NULL;
    }
    if (!series) {
        int saved_errno = errno;
        series = add(loop, libuv_version ? libuv_version() : "");
        errno = saved_errno;
    }
    return series ? series->recorder : NULL;
}

void ls_series_end(const uv_loop_t *loop) {
    struct series *series = find(loop);
    if (series && series->recorder && self->opened >= MOST_SERIES_PER_THREAD)
        series->loop = NULL;
    else if (series)
        forget(series);
}
