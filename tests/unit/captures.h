/* Builds what a probe would hand to the symbolizer, and files for it to find. */
#ifndef LS_TEST_CAPTURES_H
#define LS_TEST_CAPTURES_H

#include "support.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/segment.h"
#include "launch/files.h"
#include "symbols/symbols.h"

struct fixture {
    struct ls_symbols *symbols;
    struct ls_capture capture;
    char folder[64];
    char path[PATH_MAX];
    struct ls_raw_frame *last; /* In `frames`. */
    _Alignas(8) char frames[64 * 1024];
};

static inline int set_up(void **state) {
    struct fixture *fixture = *state = calloc(1, sizeof(*fixture));
    if (!fixture)
        return -1;
    fixture->symbols = ls_symbols_new();
    fixture->capture =
        (struct ls_capture){.frames.data = fixture->frames, .owner = geteuid(), .group = getegid()};
    snprintf(fixture->folder, sizeof(fixture->folder), "/tmp/loopscope-test-XXXXXX");
    return fixture->symbols && mkdtemp(fixture->folder) ? 0 : -1;
}

static inline int tear_down(void **state) {
    struct fixture *fixture = *state;
    ls_remove_tree(fixture->folder);
    ls_symbols_free(fixture->symbols);
    free(fixture);
    return 0;
}

#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

/* Valid until the next call. */
static inline const char *path_of(struct fixture *fixture, const char *name) {
    snprintf(fixture->path, sizeof(fixture->path), "%s/%s", fixture->folder, name);
    return fixture->path;
}

static inline void add_frame(struct fixture *fixture, struct ls_raw_frame frame, const char *name,
                             const char *file) {
    frame.name_size = (uint16_t)strlen(name);
    frame.file_size = (uint16_t)strlen(file);
    char *at = fixture->frames + fixture->capture.frames.size;
    fixture->last = (struct ls_raw_frame *)at;
    fixture->capture.frames.size += ls_raw_frame_bytes(&frame);
    assert_true(fixture->capture.frames.size <= sizeof(fixture->frames));
    memcpy(mempcpy(mempcpy(at, &frame, sizeof(frame)), name, frame.name_size), file,
           frame.file_size);
}

/* To the frame that was added last. */
static inline void add_extra(struct fixture *fixture, struct ls_raw_script script,
                             const char *callee) {
    struct ls_raw_frame *frame = fixture->last;
    script.callee_size = (uint16_t)strlen(callee);
    frame->extra_size = sizeof(script) + script.callee_size;
    fixture->capture.frames.size += ls_raw_frame_bytes(frame) - ls_raw_frame_extra_offset(frame);
    assert_true(fixture->capture.frames.size <= sizeof(fixture->frames));
    memcpy(mempcpy((char *)frame + ls_raw_frame_extra_offset(frame), &script, sizeof(script)),
           callee, script.callee_size);
}

/* Also forgets the frames that were added. */
static inline const struct ls_stack *resolve(struct fixture *fixture) {
    const struct ls_stack *stack = ls_symbols_resolve(fixture->symbols, &fixture->capture);
    fixture->capture.frames.size = 0;
    return stack;
}

#endif
