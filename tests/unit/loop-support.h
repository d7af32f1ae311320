/* What the tests of libloopscope share: a loop, and a trace of the words that its tasks say. */
#ifndef LS_TEST_LOOP_SUPPORT_H
#define LS_TEST_LOOP_SUPPORT_H

#include "support.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "core/base.h"
#include "loop/loopscope.h"

static char trace[4096];

static inline void say(loopscope_loop *loop LS_UNUSED, void *word) {
    size_t used = strlen(trace);
    snprintf(trace + used, sizeof(trace) - used, "%s%s", used ? " " : "", (const char *)word);
}

static inline void count_run(loopscope_loop *loop LS_UNUSED, void *counter) {
    ++*(int *)counter;
}

static inline void no_work(void *data LS_UNUSED) {}

static inline loopscope_loop *open_with(struct loopscope_options options) {
    loopscope_loop *loop = NULL;
    options.size = sizeof(options);
    assert_int_equal(loopscope_create(&options, &loop), 0);
    trace[0] = '\0';
    return loop;
}

#define OPEN(...) open_with((struct loopscope_options){__VA_ARGS__})

/* Runs the loop to its end, destroys it and checks the trace. */
#define FINISH(loop, entry, expected)                                                              \
    do {                                                                                           \
        assert_int_equal(loopscope_run(loop, entry, NULL), 0);                                     \
        assert_int_equal(loopscope_destroy(loop), 0);                                              \
        assert_string_equal(trace, expected);                                                      \
    } while (0)

/* A group set-up that keeps these loops out of any real spool. */
static inline int record_nothing(void **state LS_UNUSED) {
    return setenv("LOOPSCOPE_SPOOL", "/dev/null/none", 1);
}

#endif
