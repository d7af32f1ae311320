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

/* Appends `frame` with the strings whose sizes it gives. Returns false when there is no room. */
bool ls_frames_add(struct ls_frames *frames, const struct ls_raw_frame *frame, const char *name,
                   const char *file);

void ls_frames_copy(struct ls_frames *into, const struct ls_frames *from);

/* The frame after `frame`, or the first if that is NULL; NULL after the last. */
const struct ls_raw_frame *ls_frames_next(const struct ls_frames *frames,
                                          const struct ls_raw_frame *frame);

static inline const char *ls_raw_frame_name(const struct ls_raw_frame *frame) {
    return (const char *)(frame + 1);
}

static inline const char *ls_raw_frame_file(const struct ls_raw_frame *frame) {
    return ls_raw_frame_name(frame) + frame->name_size;
}

/* Appends a frame of another list. */
static inline void ls_frames_append(struct ls_frames *frames, const struct ls_raw_frame *frame) {
    ls_frames_add(frames, frame, ls_raw_frame_name(frame), ls_raw_frame_file(frame));
}

#endif
