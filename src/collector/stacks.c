#include "collector/stacks.h"

#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "symbols/symbols.h"

#define TRIM_PERIOD_NS (30 * LS_SECOND)

enum {
    SLOT_COUNT = 256,
    /* What each loop may resolve even when the pass is out of time, so that a storm of stacks in
     * one does not cost the others their culprits. */
    ASSURED_STACKS = 32,
};

struct ls_stack_cache {
    struct ls_symbols *symbols; /* Made on first use. */
    uint64_t generation, trim_ns;
    unsigned resolved;
    struct slot {
        struct ls_stack_key key;
        uint64_t generation;
        int64_t stack;
    } slots[SLOT_COUNT];
    struct ls_record_buffer frames, snapshot, maps, later, script;
};

struct ls_stack_cache *ls_stacks_new(void) {
    return calloc(1, sizeof(struct ls_stack_cache));
}

void ls_stacks_free(struct ls_stack_cache *cache) {
    if (cache)
        ls_symbols_free(cache->symbols);
    free(cache);
}

void ls_stacks_begin(struct ls_stack_cache *cache) {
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
    return record ? (struct ls_bytes){record + 1, record->size} : (struct ls_bytes){0};
}

struct script_source {
    const struct ls_ring_copy *ring;
    struct ls_record_buffer *buffer;
};

static struct ls_bytes fetch_script(void *data, uint64_t position) {
    const struct script_source *source = data;
    return fetch(source->ring, position, LS_RECORD_SCRIPT, source->buffer);
}

static int64_t resolve(struct ls_pass_state *state, const struct ls_follower *follower,
                       const struct ls_ring_copy *ring, struct ls_stack_key key) {
    struct ls_stack_cache *cache = state->stacks;
    if (++cache->resolved > ASSURED_STACKS && ls_monotonic_ns() > state->stacks_deadline_ns)
        return LS_STACK_DROPPED;
    if (!cache->symbols && !(cache->symbols = ls_symbols_new()))
        return LS_STACK_DROPPED;

    struct ls_capture capture = {
        .frames = fetch(ring, key.frames, LS_RECORD_FRAMES, &cache->frames),
        .snapshot = fetch(ring, key.snapshot, LS_RECORD_SNAPSHOT, &cache->snapshot),
        .maps = fetch(ring, key.maps, LS_RECORD_MAPS, &cache->maps),
        .later = fetch(ring, key.later, LS_RECORD_FRAMES, &cache->later),
        .unseen = key.unseen,
        .owner = follower->owner,
        .group = follower->group,
        .start_wall_ns = follower->start_wall_ns,
        .script = fetch_script,
        .data = &(struct script_source){ring, &cache->script},
    };
    /* Native frames without the script frames around them would point at the wrong code. */
    if (key.frames != LS_NO_RECORD ? !capture.frames.data : !capture.snapshot.data)
        return LS_STACK_DROPPED;
    return ls_store_intern_stack(state->options.store,
                                 ls_symbols_resolve(cache->symbols, &capture));
}

int64_t ls_stacks_resolve(struct ls_pass_state *state, const struct ls_follower *follower,
                          const struct ls_ring_copy *ring, struct ls_stack_key key) {
    if (key.frames == LS_NO_RECORD && key.snapshot == LS_NO_RECORD)
        return 0;
    struct ls_stack_cache *cache = state->stacks;
    struct slot *slot =
        &cache->slots[(key.frames / 8 + key.snapshot / 8 * 31 + key.later / 8 * 7 + !key.unseen) %
                      SLOT_COUNT];
    if (slot->generation != cache->generation || memcmp(&slot->key, &key, sizeof(key)) != 0)
        *slot = (struct slot){key, cache->generation, resolve(state, follower, ring, key)};
    return slot->stack;
}
