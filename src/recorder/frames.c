#include "recorder/frames.h"

#include <string.h>

bool ls_frames_add(struct ls_frames *frames, const struct ls_raw_frame *frame, const char *name,
                   const char *file) {
    size_t size = ls_raw_frame_bytes(frame);
    if (size > sizeof(frames->bytes) - frames->size)
        return false;
    char *at = frames->bytes + frames->size;
    /* Equal stacks are found by their bytes, padding included. */
    memset(at + size - 8, 0, 8);
    at = mempcpy(at, frame, sizeof(*frame));
    at = mempcpy(at, name, frame->name_size);
    memcpy(at, file, frame->file_size);
    frames->size += size;
    frames->count++;
    return true;
}

void ls_frames_copy(struct ls_frames *into, const struct ls_frames *from) {
    memcpy(into, from, offsetof(struct ls_frames, bytes) + from->size);
}

const struct ls_raw_frame *ls_frames_next(const struct ls_frames *frames,
                                          const struct ls_raw_frame *frame) {
    const char *next = frame ? (const char *)frame + ls_raw_frame_bytes(frame) : frames->bytes;
    return next < frames->bytes + frames->size ? (const struct ls_raw_frame *)next : NULL;
}
