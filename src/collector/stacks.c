#include "collector/stacks.h"

#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "symbols/symbols.h"

/* A file stays parsed for one to two of these after its last use, which spans a burst of stalls. */
#define TRIM_PERIOD_NS (30 * LS_SECOND)

enum {
    SLOT_COUNT = 256,
    /* What each loop may resolve even when the pass is out of time, so that a storm of stacks in
     * one does not cost the others their culprits. */
    ASSURED_STACKS = 32,
};

struct ls_stack_cache {
    struct ls_symbols *symbols; /* Made on first use, unless borrowed. */
    bool has_borrowed;
    struct ls_stack_source source;
    struct ls_batch *batch;
    uint64_t generation, trim_ns, start_wall_ns;
    unsigned resolved;
    struct slot {
        struct ls_stack_key key;
        uint64_t generation;
        struct ls_kept_stack *stack;
    } slots[SLOT_COUNT];
    struct ls_record_buffer frames, snapshot, maps, later, script;
};

struct ls_stack_cache *ls_stacks_new(struct ls_symbols *symbols) {
    struct ls_stack_cache *cache = calloc(1, sizeof(*cache));
    if (!cache)
        return NULL;
    cache->start_wall_ns = ls_wall_ns();
    cache->symbols = symbols;
    cache->has_borrowed = symbols;
    return cache;
}

void ls_stacks_free(struct ls_stack_cache *cache) {
    if (cache && !cache->has_borrowed)
        ls_symbols_free(cache->symbols);
    free(cache);
}

void ls_stacks_begin(struct ls_stack_cache *cache, struct ls_stack_source source,
                     struct ls_batch *batch) {
    cache->source = source;
    cache->batch = batch;
    cache->generation++;
    cache->resolved = 0;
}

void ls_stacks_tidy(struct ls_stack_cache *cache) {
    uint64_t now_ns = ls_monotonic_ns();
    if (now_ns < cache->trim_ns)
        return;
    ls_symbols_trim(cache->symbols);
    cache->trim_ns = now_ns + TRIM_PERIOD_NS;
}

static struct ls_bytes fetch(const struct ls_ring_copy *ring, uint64_t position,
                             enum ls_record_type type, struct ls_record_buffer *buffer) {
    const struct ls_record *record = ls_ring_fetch(ring, position, type, buffer);
    return record ? (struct ls_bytes){record + 1, ls_record_body_size(record)}
                  : (struct ls_bytes){0};
}

const struct ls_record *ls_stacks_fetch(struct ls_stack_cache *cache, uint64_t position,
                                        enum ls_record_type type) {
    return ls_ring_fetch(cache->source.ring, position, type, &cache->frames);
}

static struct ls_bytes fetch_script(void *data, uint64_t position) {
    struct ls_stack_cache *cache = data;
    return fetch(cache->source.ring, position, LS_RECORD_SCRIPT, &cache->script);
}

static struct ls_kept_stack *resolve(struct ls_stack_cache *cache, struct ls_stack_key key) {
    const struct ls_stack_source *source = &cache->source;
    const struct ls_ring_copy *ring = source->ring;
    if (++cache->resolved > ASSURED_STACKS && ls_monotonic_ns() > source->deadline_ns)
        return NULL;
    if (!cache->symbols && !(cache->symbols = ls_symbols_new()))
        return NULL;

    struct ls_capture capture = {
        .frames = fetch(ring, key.frames, LS_RECORD_FRAMES, &cache->frames),
        .snapshot = fetch(ring, key.snapshot, LS_RECORD_SNAPSHOT, &cache->snapshot),
        .maps = fetch(ring, key.maps, LS_RECORD_MAPS, &cache->maps),
        .later = fetch(ring, key.later, LS_RECORD_FRAMES, &cache->later),
        .unseen = key.unseen,
        .owner = source->owner,
        .group = source->group,
        .start_wall_ns = source->start_wall_ns,
        .collector_start_wall_ns = cache->start_wall_ns,
        .script = fetch_script,
        .data = cache,
    };
    /* Native frames without the script frames around them would point at the wrong code. */
    if (key.frames != LS_NO_RECORD ? !capture.frames.data : !capture.snapshot.data)
        return NULL;
    return ls_batch_keep_stack(cache->batch, ls_symbols_resolve(cache->symbols, &capture));
}

struct ls_kept_stack *ls_stacks_resolve(struct ls_stack_cache *cache, struct ls_stack_key key) {
    if (ls_stack_key_is_empty(key))
        return NULL;
    struct slot *slot = &cache->slots[ls_hash_slot(ls_hash(0, &key, sizeof(key)), SLOT_COUNT)];
    if (slot->generation != cache->generation || memcmp(&slot->key, &key, sizeof(key)) != 0)
        *slot = (struct slot){key, cache->generation, resolve(cache, key)};
    return slot->stack;
}
