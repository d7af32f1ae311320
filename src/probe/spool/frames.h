/* The payload of a FRAMES record, as it is built. */
#ifndef LS_FRAMES_H
#define LS_FRAMES_H

#include "core/segment.h"

struct ls_frames {
    size_t size, count;
    _Alignas(8) char bytes[48 * 1024];
};

static inline void ls_frames_clear(struct ls_frames *frames) {
    frames->size = frames->count = 0;
}

/* Appends `frame` with the bytes whose sizes it gives. Returns false when there is no room. */
bool ls_frames_add(struct ls_frames *frames, const struct ls_raw_frame *frame, const char *name,
                   const char *file, const void *extra);

/* The frame after `frame`, or the first if that is NULL; NULL after the last. */
struct ls_raw_frame *ls_frames_next(struct ls_frames *frames, struct ls_raw_frame *frame);

#endif
