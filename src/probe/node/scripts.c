#include "probe/node/scripts.h"

#include <string.h>

#include "core/clock.h"
#include "core/script-role.h"

#define INLINE_MAP "sourceMappingURL=data:"

/* A script with an inline map is always sent, since nothing else explains its positions. Others
 * would push samples out of the ring, and get 8 KB a second, saved up for at most a minute. */
#define NS_PER_BYTE (LS_SECOND / 8192)
#define SAVED_UP_NS (60 * LS_SECOND)

static bool can_pay(const struct ls_sent_scripts *scripts, size_t bytes, uint64_t *paid_until_ns) {
    uint64_t now = ls_monotonic_ns() + SAVED_UP_NS;
    *paid_until_ns = LS_MAX(scripts->paid_until_ns, now - SAVED_UP_NS) + bytes * NS_PER_BYTE;
    return *paid_until_ns <= now;
}

static void send(struct ls_sent_scripts *scripts, struct ls_sample_ring *ring,
                 struct ls_known_script *known, ls_tagged source, size_t length, bool needed) {
    static char text[LS_RECORD_MOST_BYTES];
    uint64_t paid_until_ns;
    needed = needed && can_pay(scripts, length, &paid_until_ns);
    known->position = LS_NO_RECORD;
    if (length >= sizeof(text) || (known->has_no_map && !needed))
        return;
    size_t size = ls_heap_read_text(scripts->heap, source, text, sizeof(text));
    bool whole = size && size + 8 < sizeof(text);
    known->has_no_map = !whole || !memmem(text, size, INLINE_MAP, strlen(INLINE_MAP));
    if (known->has_no_map && needed)
        scripts->paid_until_ns = paid_until_ns;
    if (whole && (!known->has_no_map || needed))
        known->position = ls_ring_write(&ring->writer, LS_RECORD_SCRIPT, text, size);
}

/* Text is needed to find a frame's line, and for a script that has no file. */
static uint64_t position_of(struct ls_sent_scripts *scripts, struct ls_sample_ring *ring,
                            const struct ls_raw_frame *frame, uint32_t length) {
    const char *file = (const char *)(frame + 1) + frame->name_size;
    bool has_file = *file == '/' || strncmp(file, "file:", strlen("file:")) == 0;
    uint64_t key = ls_hash(length, file, frame->file_size);
    struct ls_known_script *known = &scripts->known[ls_hash_slot(key, LS_COUNTOF(scripts->known))];
    if (known->key != key)
        *known = (struct ls_known_script){.key = key, .position = LS_NO_RECORD};
    if (!ls_ring_is_recent(&ring->writer, known->position))
        send(scripts, ring, known, frame->address, length, !frame->line || !has_file);
    return frame->line && has_file && known->has_no_map ? LS_NO_RECORD : known->position;
}

void ls_scripts_publish(struct ls_sent_scripts *scripts, struct ls_sample_ring *ring,
                        struct ls_frames *frames) {
    ls_tagged previous = 0;
    uint64_t position = LS_NO_RECORD;
    uint32_t length = 0;
    for (struct ls_raw_frame *frame = NULL; (frame = ls_frames_next(frames, frame));) {
        if (!frame->address || ls_script_is_nodes((const char *)(frame + 1) + frame->name_size)) {
            frame->address = 0;
            continue;
        }
        struct ls_raw_script *script = (void *)((char *)frame + ls_raw_frame_extra_offset(frame));
        if (frame->address != previous) {
            /* A GC since the frame was taken may have moved the text. What lies there now is then
             * not of the length that V8 gave. */
            length = ls_heap_string_length(scripts->heap, frame->address);
            bool moved = script->length && script->length != length;
            position = moved ? LS_NO_RECORD : position_of(scripts, ring, frame, length);
        }
        previous = frame->address;
        frame->address = position == LS_NO_RECORD ? 0 : position + 1;
        script->length = script->length ? script->length : length;
    }
}
