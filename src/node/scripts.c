#include "node/scripts.h"

#include <string.h>

#include "node/heap.h"
#include "recorder/hash.h"

#define INLINE_MAP "sourceMappingURL=data:"

/* A script's text has long left the young generation, so only a full GC since the frame was taken
 * can have moved it. Then this reads something else, which has no map. */
static uint64_t write_script(struct ls_sample_ring *ring, ls_tagged source) {
    static char text[LS_RECORD_MOST_BYTES];
    size_t size = ls_heap_string_length(source) < sizeof(text)
                      ? ls_heap_read_text(source, text, sizeof(text))
                      : 0;
    bool whole = size + 8 < sizeof(text);
    if (!whole || !memmem(text, size, INLINE_MAP, strlen(INLINE_MAP)))
        return LS_NO_RECORD;
    return ls_ring_write(&ring->writer, LS_RECORD_SCRIPT, text, size);
}

static uint64_t position_of(struct ls_scripts *scripts, struct ls_sample_ring *ring,
                            const struct ls_raw_frame *frame) {
    uint64_t key =
        ls_hash(ls_heap_string_length(frame->address), ls_raw_frame_file(frame), frame->file_size);
    __typeof__(&*scripts->known) entry =
        &scripts->known[ls_hash_slot(key, LS_COUNTOF(scripts->known))];
    if (entry->key != key ||
        (entry->position != LS_NO_RECORD && !ls_ring_is_recent(&ring->writer, entry->position))) {
        entry->key = key;
        entry->position = write_script(ring, frame->address);
    }
    return entry->position;
}

void ls_scripts_publish(struct ls_scripts *scripts, struct ls_sample_ring *ring,
                        struct ls_frames *frames) {
    ls_tagged previous = 0;
    uint64_t position = LS_NO_RECORD;
    for (const struct ls_raw_frame *frame = NULL; (frame = ls_frames_next(frames, frame));) {
        if (!frame->address)
            continue;
        if (frame->address != previous)
            position = position_of(scripts, ring, frame);
        previous = frame->address;
        ((struct ls_raw_frame *)frame)->address = position == LS_NO_RECORD ? 0 : position + 1;
    }
}
