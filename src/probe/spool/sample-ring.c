#include "probe/spool/sample-ring.h"

#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/hash.h"
#include "probe/host/file.h"

/* Reading the maps holds up the program's own calls to mmap, so it is done sparingly. */
#define MAPS_FRESH_NS (250 * LS_MS)

void ls_sample_ring_init(struct ls_sample_ring *ring, struct ls_segment *segment) {
    ls_ring_writer_init(&ring->writer, segment, LS_RING_SAMPLES);
    ring->maps = LS_NO_RECORD;
    ring->maps_path = "/proc/thread-self/maps";
}

uint64_t ls_sample_ring_share(struct ls_sample_ring *ring, enum ls_record_type type,
                              const void *payload, size_t size) {
    if (size == 0)
        return LS_NO_RECORD;
    uint64_t hash = ls_hash(type, payload, size);
    __typeof__(&*ring->written) entry =
        &ring->written[ls_hash_slot(hash, LS_COUNTOF(ring->written))];
    if (entry->hash != hash || !ls_ring_is_recent(&ring->writer, entry->position)) {
        entry->hash = hash;
        entry->position = ls_ring_write(&ring->writer, type, payload, size);
    }
    return entry->position;
}

/* Shared mappings are data, our own segment among them. */
static bool may_hold_code(const char *line, size_t length) {
    const char *permissions = memchr(line, ' ', length);
    return permissions && permissions[4] == 'p' &&
           (memmem(line, length, " /", 2) || memmem(line, length, "[vdso]", 6));
}

/* Filters as it reads: a large heap has tens of thousands of anonymous mappings. */
static size_t read_maps(const char *path, char *text, size_t size) {
    int fd = ls_raw_open(path);
    if (fd < 0)
        return 0;
    size_t kept = 0, filled = 0;
    for (ssize_t got; (got = ls_raw_read(fd, text + filled, LS_MIN(size - filled, 4096U))) > 0;) {
        filled += (size_t)got;
        char *line = text + kept;
        for (char *end; (end = memchr(line, '\n', (size_t)(text + filled - line)));
             line = end + 1) {
            size_t length = (size_t)(end + 1 - line);
            if (may_hold_code(line, length)) {
                memmove(text + kept, line, length);
                kept += length;
            }
        }
        size_t partial = (size_t)(text + filled - line);
        memmove(text + kept, line, partial);
        filled = kept + partial;
    }
    ls_raw_close(fd);
    return kept;
}

uint64_t ls_sample_ring_maps(struct ls_sample_ring *ring) {
    static char text[LS_RECORD_MOST_BYTES];
    uint64_t now = ls_monotonic_ns();
    if (now - ring->maps_read_ns > MAPS_FRESH_NS || !ls_ring_is_recent(&ring->writer, ring->maps)) {
        ring->maps = ls_sample_ring_share(ring, LS_RECORD_MAPS, text,
                                          read_maps(ring->maps_path, text, sizeof(text)));
        ring->maps_read_ns = now;
    }
    return ring->maps;
}
