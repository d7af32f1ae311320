#include "probe/spool/frames.h"

#include <string.h>

bool ls_frames_add(struct ls_frames *frames, const struct ls_raw_frame *frame, const char *name,
                   const char *file, const void *extra) {
    size_t size = ls_raw_frame_bytes(frame);
    if (size > sizeof(frames->bytes) - frames->size)
        return false;
    char *at = frames->bytes + frames->size;
    /* Equal stacks are found by their bytes, padding included. */
    memset(at, 0, size);
    memcpy(mempcpy(mempcpy(at, frame, sizeof(*frame)), name, frame->name_size), file,
           frame->file_size);
    if (extra)
        memcpy(at + ls_raw_frame_extra_offset(frame), extra, frame->extra_size);
    frames->size += size;
    frames->count++;
    return true;
}

struct ls_raw_frame *ls_frames_next(struct ls_frames *frames, struct ls_raw_frame *frame) {
    char *next = frame ? (char *)frame + ls_raw_frame_bytes(frame) : frames->bytes;
    return next < frames->bytes + frames->size ? (struct ls_raw_frame *)next : NULL;
}
